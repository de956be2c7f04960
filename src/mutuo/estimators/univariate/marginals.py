"""Single columns on the integer grid of the searches, and counts of neighbours along them."""

from typing import NamedTuple

import numpy as np

from mutuo.neighbors.strips import MAX_COORDINATE, NO_NEIGHBOR, Queries, get_time_shift
from mutuo.preprocessing.ranks import NOMINAL, Ranks
from mutuo.preprocessing.window import find_window_bounds
from mutuo.runtime.jit import helper_kernel, inline_kernel

_MIN_SCALE, _MAX_SCALE = 250.0, 1400.0  # grid steps per unit of score; about one step per rank
_MAX_SCORE = 5.72  # at the highest scale, just beyond MAX_COORDINATE; at others, beyond any score
_MAX_CACHED_COLUMNS, _MAX_CACHED_ROWS = 128, 200_000
_MAX_WINDOW_RATIO = 10  # of the rows within the radius: inside the window to outside it


class GridCache(NamedTuple):
    """The columns of one table that were used last. Column c has slot c % slot_count."""

    columns: np.ndarray  # by slot; -1 if it is empty
    sizes: np.ndarray  # (slot, 2): the last two fields of `GridColumn`
    coordinates: np.ndarray  # (slot, row)
    cumulative: np.ndarray  # rows below each coordinate, from the lowest; or by class, its size


class GridColumn(NamedTuple):
    order: np.ndarray
    classes: np.ndarray  # empty for numbers
    coordinates: np.ndarray  # 0 for classes
    cumulative: np.ndarray
    limit: int  # of the coordinates' size
    max_tie_count: int  # other rows that have one row's coordinate


def allocate_cache(ranks: Ranks, is_reused: bool) -> GridCache:
    n = ranks.row_count
    count = max(min(ranks.column_count, _MAX_CACHED_COLUMNS, _MAX_CACHED_ROWS // n) * is_reused, 1)
    length = 2 * int(min(max(n / 2, _MIN_SCALE), _MAX_SCALE) * _MAX_SCORE) + 6
    return GridCache(
        np.full(count, -1),
        np.empty((count, 2), np.int64),
        np.empty((count, n), np.int16),
        np.empty((count, max(length, n)), np.int32),
    )


@inline_kernel
def get_grid_column(ranks: Ranks, column: int, cache: GridCache) -> GridColumn:
    """It is valid until another column takes its slot."""
    slot, statistics = column % len(cache.columns), ranks.statistics[column]
    n, cumulative, sizes = statistics.row_count, cache.cumulative[slot], cache.sizes[slot]
    coordinates, classes = (
        cache.coordinates[slot, :n],
        ranks.levels[column, : n * (statistics.kind == NOMINAL)],
    )
    if cache.columns[slot] != column:
        cache.columns[slot] = column
        sizes[0], sizes[1] = _round_to_grid(ranks.scores[column], classes, coordinates, cumulative)
    return GridColumn(ranks.order[column, :n], classes, coordinates, cumulative, sizes[0], sizes[1])


@helper_kernel
def _round_to_grid(
    scores: np.ndarray, classes: np.ndarray, coordinates: np.ndarray, cumulative: np.ndarray
) -> tuple[int, int]:
    """Fill the last two arrays. Returns the last two fields of `GridColumn`."""
    n = len(coordinates)
    if len(classes):
        for row in range(n):
            coordinates[row] = cumulative[row] = 0
        for level in classes:
            cumulative[np.uint32(level)] += 1
        return 0, n
    scale, largest = min(max(n / 2, _MIN_SCALE), _MAX_SCALE), np.int32(0)
    for row in range(n):
        coordinate = np.int32(np.rint(scores[row] * scale))
        coordinates[row] = min(max(coordinate, -MAX_COORDINATE), MAX_COORDINATE)
        largest = max(largest, np.int32(abs(coordinate)))
    limit = min(int(largest), MAX_COORDINATE) + 1
    for index in range(2 * limit + 2):
        cumulative[index] = 0
    for row in range(n):
        cumulative[np.uint32(coordinates[row] + limit + 1)] += 1
    total = max_count = np.int32(0)
    for index in range(2 * limit + 2):
        total, max_count = total + cumulative[index], max(max_count, cumulative[index])
        cumulative[index] = total
    return limit, int(max_count - 1)


@helper_kernel
def find_row_windows(
    times: np.ndarray, is_kept: np.ndarray, window: int, kept_times: np.ndarray, bounds: np.ndarray
) -> float:
    """Each row's window among the kept rows, or among all if `is_kept` is empty.

    Returns the mean size.
    """
    n, total = 0, 0
    for row in range(len(times)):
        if not len(is_kept) or is_kept[row]:
            kept_times[n], n = times[row], n + 1
    find_window_bounds(kept_times[:n], float(window), bounds[0], bounds[1])
    shift = get_time_shift(n)
    for row in range(n):
        bounds[0, row] = bounds[0, row] >> shift << shift
        bounds[1, row] = min(((bounds[1, row] - 1 >> shift) + 1) << shift, n)
        total += bounds[1, row] - bounds[0, row]
    return total / n


@helper_kernel
def count_marginal(
    queries: Queries,
    query_count: int,
    column: GridColumn,
    bounds: np.ndarray,
    closer_counts: np.ndarray,
    within_counts: np.ndarray,
) -> None:
    """Count the other rows, outside the window, along one column."""
    _, classes, coordinates, cumulative, limit, _ = column
    for query in range(query_count):
        row, radius = np.uint32(queries.rows[query]), queries.radii[query]
        if len(classes):
            closer = within = cumulative[np.uint32(classes[row])]
        else:
            center = coordinates[row] + limit
            low, high = (
                np.uint64(max(center - radius, 0)),
                np.uint64(min(center + radius, 2 * limit)),
            )
            closer = cumulative[high] - cumulative[low + np.uint64(1)]
            within = cumulative[high + np.uint64(1)] - cumulative[low]
        closer_counts[query], within_counts[query] = closer - 1, within - 1
    for query in range(query_count if bounds.shape[1] else 0):
        row, radius = queries.rows[query], np.int16(queries.radii[query])
        start, stop = bounds[0, row], bounds[1, row]
        closer = within = np.int32(-1)
        if len(classes):
            for other in classes[start:stop]:
                closer += other == classes[row]
            within = closer
        else:
            in_window, coordinate = coordinates[start:stop], coordinates[row]
            for index in range(len(in_window)):
                distance = np.int16(abs(np.int16(in_window[index] - coordinate)))
                closer = np.int32(closer + np.int32(distance < radius))
                within = np.int32(within + np.int32(distance <= radius))
        closer_counts[query] -= closer
        within_counts[query] -= within
        # Under a trend, the nearest rows outside the window are at its edge, and no neighbours.
        if radius and within > _MAX_WINDOW_RATIO * within_counts[query] and not len(classes):
            queries.radii[query] = NO_NEIGHBOR
