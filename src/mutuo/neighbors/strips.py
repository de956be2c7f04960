"""Neighbour search for two columns of integer scores, with exact counts of ties.

The rows are cut into strips by x, and sorted by y within each strip. Sixteen consecutive rows of
a strip are searched at once, one to a SIMD lane, so the cost per row does not grow with N.
"""

import math
from typing import NamedTuple

import numpy as np

from mutuo.neighbors.simd import (
    NARROW_LANES,
    Vector,
    absolute_difference,
    add,
    broadcast_narrow,
    compare_less,
    keep_smallest,
    load_broadcast_narrow,
    load_narrow,
    maximum,
    minimum,
    select_less,
    store,
    subtract,
)
from mutuo.runtime.jit import helper_kernel, inline_kernel

MAX_COORDINATE = 8000  # in absolute value
NO_NEIGHBOR = 2 * MAX_COORDINATE + 1  # the radius of a row that has fewer than k neighbours
_PADDING = 3 * MAX_COORDINATE + 2  # the x of unused positions: farther than NO_NEIGHBOR from any
_LANES, _UNROLL = NARROW_LANES, 4
_MAX_SHORT = 32_767


class Queries(NamedTuple):
    """Results by query. A "closer" count is strictly inside the radius; "within" includes it."""

    rows: np.ndarray
    radii: np.ndarray
    k: np.ndarray  # lower than requested in a small class
    joint_closer: np.ndarray
    joint_within: np.ndarray


class Workspace(NamedTuple):
    queries: Queries
    sorted_rows: np.ndarray  # by y, then x, then row
    strip_of_row: np.ndarray
    cursors: np.ndarray
    # By strip.
    starts: np.ndarray
    sizes: np.ndarray
    min_x: np.ndarray
    max_x: np.ndarray
    # By position: strip after strip, each padded to a multiple of _UNROLL.
    rows: np.ndarray
    x: np.ndarray
    y: np.ndarray
    times: np.ndarray
    cell_counts: np.ndarray  # other rows at distance 0, outside the window
    # By lane.
    nearest: np.ndarray  # the k smallest distances
    distances: np.ndarray  # to every candidate visited
    lanes: np.ndarray


def allocate_workspace(row_count: int, k: int) -> Workspace:
    length = _UNROLL * row_count + _LANES
    by_row, by_position = (
        np.empty((10, row_count + _LANES), np.int32),
        np.empty((2, length), np.int32),
    )
    shorts = np.empty((5, length), np.int16)
    return Workspace(
        Queries(*by_row[:5]),
        sorted_rows=by_row[5],
        strip_of_row=by_row[6],
        cursors=by_row[7],
        starts=by_row[8],
        sizes=by_row[9],
        min_x=shorts[0],
        max_x=shorts[1],
        rows=by_position[0],
        x=shorts[2],
        y=shorts[3],
        times=shorts[4],
        cell_counts=by_position[1],
        nearest=np.empty((k + 1) * _LANES, np.int16),
        distances=np.empty(length * _LANES, np.int16),
        lanes=np.empty((4, _LANES), np.int16),
    )


@inline_kernel
def get_time_shift(row_count: int) -> int:
    """Row indexes are shifted right by this to fit int16. Window bounds are multiples of 2**it."""
    shift = 0
    while row_count >> shift >= _MAX_SHORT:
        shift += 1
    return shift


@helper_kernel
def search_strips(
    x: np.ndarray,
    y: np.ndarray,
    x_order: np.ndarray,
    y_order: np.ndarray,
    classes: np.ndarray,
    max_tie_count: int,
    window_bounds: np.ndarray,
    k: int,
    part: tuple[int, int],
    workspace: Workspace,
) -> int:
    """Fill `workspace.queries`, and return their number.

    Args:
        x, y: int16 coordinates by row.
        x_order, y_order: The rows in ascending order of each.
        classes: Empty, or a class for each row, in `x_order`'s order; `x` is then all 0, and
            neighbours are of the same class.
        max_tie_count: A limit on how many other rows equal any one row.
        window_bounds: (2, 0), or for each row the range of rows that are not its neighbours.
        k: The neighbour whose distance is the radius.
        part: (offset, stride) of the vectors of rows that are queried.
    """
    has_cells = max_tie_count >= (1 if len(classes) else k)
    if has_cells:
        _sort_cells(x_order, y, y_order, workspace)
        y_order = workspace.sorted_rows[: len(y)]
    strip_count = _build_strips(x, y, x_order, y_order, classes, workspace)
    if window_bounds.shape[1]:
        shift = get_time_shift(len(x))
        for position in range(workspace.starts[strip_count - 1] + workspace.sizes[strip_count - 1]):
            workspace.times[position] = workspace.rows[position] >> shift
    queries, query_count, vector_count = workspace.queries, 0, 0
    for strip in range(strip_count):
        start, size = workspace.starts[strip], workspace.sizes[strip]
        strip_k = max(min(k, size // 2), 1) if len(classes) else k
        for position in range(np.uint64(start), np.uint64(start + size)):
            workspace.cell_counts[position] = 0
        if has_cells:
            _count_cells(start, start + size, window_bounds, workspace)
        for first in range(start, start + size, _LANES):
            vector_count += 1
            if part[1] > 1 and vector_count % part[1] != part[0]:
                continue
            lane_count = min(_LANES, start + size - first)
            strips = (strip, strip + 1) if len(classes) else (0, strip_count)
            _search_vector(first, lane_count, strip, strips, strip_k, window_bounds, workspace)
            for lane in range(lane_count):
                query, source = np.uint64(query_count + lane), np.uint64(first + lane)
                queries.rows[query], queries.k[query] = workspace.rows[source], strip_k
                queries.radii[query] = workspace.lanes[0, lane]
                queries.joint_closer[query] = workspace.lanes[1, lane]
                queries.joint_within[query] = workspace.lanes[2, lane]
                if has_cells and workspace.cell_counts[source] >= strip_k:
                    queries.radii[query] = queries.joint_closer[query] = 0
                    queries.joint_within[query] = workspace.cell_counts[source]
            query_count += lane_count
    return query_count


@inline_kernel
def _sort_cells(
    x_order: np.ndarray, y: np.ndarray, y_order: np.ndarray, workspace: Workspace
) -> None:
    """Fill `sorted_rows` by a counting sort, so that the rows of each cell are adjacent."""
    by_y, slot_of_row, slot = workspace.sorted_rows[: len(y)], workspace.rows, 0
    cursors = workspace.cursors
    for rank in range(len(y)):
        row = np.uint32(y_order[rank])
        slot = slot if y[row] == y[np.uint32(y_order[slot])] else rank
        slot_of_row[row], cursors[rank] = slot, rank
    for row in x_order:
        cell = np.uint32(slot_of_row[np.uint32(row)])
        by_y[np.uint32(cursors[cell])] = row
        cursors[cell] += 1


@inline_kernel
def _build_strips(
    x: np.ndarray,
    y: np.ndarray,
    x_order: np.ndarray,
    y_order: np.ndarray,
    classes: np.ndarray,
    workspace: Workspace,
) -> int:
    n, cursors = len(x_order), workspace.cursors
    # A vector's box is twice as high as wide, which visits the fewest candidates.
    strip_size = _LANES * max(round(math.sqrt(n / _LANES / 2)), 1)
    strip_count = start = position = 0
    while start < n:
        stop = start + 1 if len(classes) else min(start + strip_size, n)
        while stop < n and (
            classes[x_order[stop]] == classes[x_order[start]]
            if len(classes)
            else x[x_order[stop]] == x[x_order[stop - 1]]
        ):
            stop += 1
        for row in x_order[start:stop]:
            workspace.strip_of_row[np.uint32(row)] = strip_count
        workspace.starts[strip_count], workspace.sizes[strip_count] = position, stop - start
        workspace.min_x[strip_count] = x[x_order[start]]
        workspace.max_x[strip_count] = x[x_order[stop - 1]]
        position += stop - start
        while position % _UNROLL:
            workspace.x[position], workspace.y[position] = _PADDING, MAX_COORDINATE
            position += 1
        strip_count, start = strip_count + 1, stop

    for strip in range(strip_count):
        cursors[strip] = workspace.starts[strip]
    for signed_row in y_order:
        row = np.uint32(signed_row)
        own_strip = np.uint32(workspace.strip_of_row[row])
        index = np.uint32(cursors[own_strip])
        cursors[own_strip] += 1
        workspace.rows[index] = row
        workspace.x[index], workspace.y[index] = x[row], y[row]
    return strip_count


@inline_kernel
def _count_cells(start: int, stop: int, window_bounds: np.ndarray, workspace: Workspace) -> None:
    """Rows of a full cell have radius 0. Searching for them would take quadratic time."""
    x, y, rows, counts = workspace.x, workspace.y, workspace.rows, workspace.cell_counts
    while start < stop:
        end = start + 1
        while end < stop and (y[end] == y[start]) & (x[end] == x[start]):
            end += 1
        if end == start + 1 or not window_bounds.shape[1]:
            for position in range(start, end):
                counts[np.uint64(position)] = end - start - 1
        else:
            _sort_in_place(rows[start:end], workspace.times[start:end])
            low = high = start
            for position in range(start, end):
                while rows[low] < window_bounds[0, rows[position]]:
                    low += 1
                while high < end and rows[high] < window_bounds[1, rows[position]]:
                    high += 1
                counts[position] = end - start - (high - low)
        start = end


@inline_kernel
def _sort_in_place(rows: np.ndarray, times: np.ndarray) -> None:
    """Shell sort. A cell's rows are out of order only if distinct values share a coordinate."""
    gap = len(rows)
    while gap > 1:
        gap = max(gap // 3, 1)
        for index in range(gap, len(rows)):
            while index >= gap and rows[index - gap] > rows[index]:
                rows[index - gap], rows[index] = rows[index], rows[index - gap]
                times[index - gap], times[index] = times[index], times[index - gap]
                index -= gap


@inline_kernel
def _search_vector(
    first: int,
    lane_count: int,
    strip: int,
    strips: tuple[int, int],
    k: int,
    window_bounds: np.ndarray,
    workspace: Workspace,
) -> None:
    """Leave each lane's radius and its two counts in `workspace.lanes`."""
    lanes, nearest, has_window = workspace.lanes, workspace.nearest, window_bounds.shape[1] > 0
    for lane in range(_LANES):
        is_active = (lane < lane_count) & (workspace.cell_counts[np.uint64(first + lane)] < k)
        lanes[0, lane] = NO_NEIGHBOR if is_active else -1
    if has_window:
        shift = get_time_shift(window_bounds.shape[1])
        for lane in range(lane_count):
            row = workspace.rows[first + lane]
            lanes[1, lane] = window_bounds[0, row] >> shift
            lanes[2, lane] = (window_bounds[1, row] - 1) >> shift
    radius, zero, one = load_narrow(lanes, 0), _fill(0), _fill(1)
    if not compare_less(zero, radius):
        return
    window = load_narrow(lanes, _LANES), load_narrow(lanes, 2 * _LANES)
    # Inactive lanes repeat the first query, so that no difference overflows.
    x = select_less(zero, radius, load_narrow(workspace.x, first), _fill(workspace.x[first]))
    y = select_less(zero, radius, load_narrow(workspace.y, first), _fill(workspace.y[first]))
    slot_count = k + (not has_window)  # without a window, the row itself takes one slot
    for slot in range(slot_count):
        store(nearest, slot * _LANES, radius)

    # The own strip comes first, and then the others outward until no lane reaches them.
    visit_count, middle_y = 0, workspace.y[first + lane_count // 2]
    left, right, other = strip - 1, strip + 1, strip
    while True:
        x_gap = maximum(
            subtract(_fill(workspace.min_x[other]), x), subtract(x, _fill(workspace.max_x[other]))
        )
        if compare_less(radius, maximum(x_gap, zero)) == (1 << _LANES) - 1:
            left, right = (-1, right) if other < strip else (left, strips[1])
        else:
            low = workspace.starts[other]
            high = low + workspace.sizes[other]
            middle = _bisect(workspace.y, low, high, middle_y)
            for step in (_UNROLL, -_UNROLL):
                position = middle if step > 0 else middle - _UNROLL
                while low <= position < high:
                    y_gap = (
                        subtract(load_broadcast_narrow(workspace.y, position), y)
                        if step > 0
                        else subtract(y, load_broadcast_narrow(workspace.y, position + _UNROLL - 1))
                    )
                    if (
                        compare_less(radius, maximum(maximum(x_gap, y_gap), zero))
                        == (1 << _LANES) - 1
                    ):
                        break
                    a = _measure(x, y, window, has_window, position, visit_count, workspace)
                    b = _measure(x, y, window, has_window, position + 1, visit_count + 1, workspace)
                    c = _measure(x, y, window, has_window, position + 2, visit_count + 2, workspace)
                    d = _measure(x, y, window, has_window, position + 3, visit_count + 3, workspace)
                    for slot in range(slot_count):  # a branch-free insertion sort
                        radius = load_narrow(nearest, slot * _LANES)
                        radius, a, b, c, d = keep_smallest(radius, a, b, c, d)
                        store(nearest, slot * _LANES, radius)
                    position, visit_count = position + step, visit_count + _UNROLL
        if left >= strips[0] and (other >= strip or right >= strips[1]):
            other, left = left, left - 1
        elif right < strips[1]:
            other, right = right, right + 1
        else:
            break

    closer = within = _fill(0 if has_window else -1)
    for slot in range(slot_count):
        closer = select_less(load_narrow(nearest, slot * _LANES), radius, add(closer, one), closer)
    for chunk in range(0, visit_count, MAX_COORDINATE):
        within = minimum(within, _fill(_MAX_SHORT - MAX_COORDINATE))  # saturate, never wrap
        for visit in range(chunk, min(chunk + MAX_COORDINATE, visit_count)):
            distance = load_narrow(workspace.distances, visit * _LANES)
            within = select_less(radius, distance, within, add(within, one))
    store(lanes, 0, radius)
    store(lanes, _LANES, closer)
    store(lanes, 2 * _LANES, within)


@inline_kernel
def _fill(value: int) -> Vector:
    vector: Vector = broadcast_narrow(np.int16(value))
    return vector


@inline_kernel
def _bisect(values: np.ndarray, low: int, high: int, value: int) -> int:
    """The last multiple of _UNROLL from `low` whose value is below `value`, or else `low`."""
    count = (high - low + _UNROLL - 1) // _UNROLL
    while count > 1:
        half = count >> 1
        low += half * _UNROLL * (values[np.uint64(low + half * _UNROLL)] < value)
        count -= half
    return low


@inline_kernel
def _measure(
    x: Vector,
    y: Vector,
    window: tuple[Vector, Vector],
    has_window: bool,
    position: int,
    visit: int,
    workspace: Workspace,
) -> Vector:
    """The distance from each lane's query to one candidate, which is also logged."""
    distance: Vector = maximum(
        absolute_difference(x, load_broadcast_narrow(workspace.x, position)),
        absolute_difference(y, load_broadcast_narrow(workspace.y, position)),
    )
    if has_window:
        time = load_broadcast_narrow(workspace.times, position)
        outside = select_less(window[1], time, distance, _fill(_MAX_SHORT))
        distance = select_less(time, window[0], distance, outside)
    store(workspace.distances, visit * _LANES, distance)
    return distance
