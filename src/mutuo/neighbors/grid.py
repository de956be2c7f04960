"""All distances between a few thousand points in a few columns, on a grid of 15 bits.

A vector holds one query in each lane, and visits every candidate, so nothing branches. The results
are exact for the rounded coordinates. Strict counts miss half a step of each radius, so they suit
an estimator only where the radii span many steps.
"""

from typing import NamedTuple

import numpy as np

from mutuo.neighbors.simd import (
    SHORT_LANES,
    Vector,
    absolute_difference,
    add,
    broadcast,
    keep_smallest,
    load,
    load_broadcast,
    maximum,
    select_less,
    store,
)
from mutuo.runtime.jit import inline_kernel, kernel

_LANES, _UNROLL = SHORT_LANES, 4
_CHUNK = 4096 // _LANES  # candidates whose distances are still in the L1 cache when selected
_MAX_COORDINATE, _EXCLUDED = 16_000, 32_767
_MAX_DIMS, _MAX_K = 8, 16
_MAX_ROWS, _ROWS_PER_DIM = 8000, 2000  # beyond them, a k-d tree is faster


class Workspace(NamedTuple):
    coordinates: np.ndarray  # (axis, row)
    distances: np.ndarray  # (side, candidate, lane)
    nearest: np.ndarray  # (slot, lane): the k smallest joint distances
    # By row: for the k-th neighbour and for the first, the radius and the counts in x and in y.
    results: np.ndarray


def is_faster_than_tree(row_count: int, dims: int, k: int) -> bool:
    return (
        dims <= _MAX_DIMS
        and k <= _MAX_K
        and row_count <= min(_ROWS_PER_DIM * (dims - 2), _MAX_ROWS)
    )


def allocate_workspace(row_count: int, dims: int, k: int) -> Workspace:
    length = row_count + _LANES
    return Workspace(
        np.zeros((dims, length), np.int16),
        np.empty((2, length, _LANES), np.int16),
        np.empty((k, _LANES), np.int16),
        np.empty((2, 3, length), np.int16),
    )


@kernel
def search_grid(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, window_bounds: np.ndarray, workspace: Workspace
) -> None:
    """Fill `workspace.results` for these `rows` of the (axis, row) coordinates x and y.

    window_bounds[:, i] is the range of indexes into `rows` that are not neighbours of index i.
    """
    coordinates, distances, nearest, _ = workspace
    n, dims = len(rows), len(coordinates)
    _round_to_grid(x, y, rows, coordinates)
    padded_count = (n + _UNROLL - 1) // _UNROLL * _UNROLL
    for first in range(0, n, _LANES):
        for slot in range(len(nearest)):
            store(nearest, slot * _LANES, broadcast(np.int16(_EXCLUDED)))
        for start in range(0, padded_count, _CHUNK):
            stop = min(start + _CHUNK, padded_count)
            for side in range(2):
                axes = (len(x), dims) if side else (0, len(x))
                _measure_distances(coordinates, axes, first, start, stop, distances[side])
            last = min(first + _LANES, n) - 1
            if start < window_bounds[1, last] and stop > window_bounds[0, first]:
                for query in range(first, last + 1):
                    low, high = window_bounds[0, query], window_bounds[1, query]
                    _exclude(distances, max(low, start), min(high, stop), query - first)
            for lane in range(_LANES if stop > n else 0):
                _exclude(distances, n, stop, lane)
            _keep_nearest(distances, start, stop, nearest)
        _count_marginals(first, n, workspace)


@inline_kernel
def _round_to_grid(x: np.ndarray, y: np.ndarray, rows: np.ndarray, coordinates: np.ndarray) -> None:
    magnitude = 1e-300
    for axis in range(len(coordinates)):
        values = x[axis] if axis < len(x) else y[axis - len(x)]
        for row in rows:
            magnitude = max(magnitude, abs(values[np.uint64(row)]))
    scale = _MAX_COORDINATE / magnitude
    for axis in range(len(coordinates)):
        values = x[axis] if axis < len(x) else y[axis - len(x)]
        for index in range(len(rows)):
            coordinates[axis, index] = np.int32(np.rint(values[np.uint64(rows[index])] * scale))


@inline_kernel
def _measure_distances(
    coordinates: np.ndarray,
    axes: tuple[int, int],
    first: int,
    start: int,
    stop: int,
    distances: np.ndarray,
) -> None:
    """From the queries at `first` to these candidates. Three axes at a time stay in registers."""
    length = coordinates.shape[1]
    for axis in range(axes[0], axes[1], 3):
        a, b, c = (
            axis * length,
            min(axis + 1, axes[1] - 1) * length,
            min(axis + 2, axes[1] - 1) * length,
        )
        u, v, w = (
            load(coordinates, a + first),
            load(coordinates, b + first),
            load(coordinates, c + first),
        )
        for other in range(start, stop):
            distance = maximum(
                maximum(
                    absolute_difference(u, load_broadcast(coordinates, a + other)),
                    absolute_difference(v, load_broadcast(coordinates, b + other)),
                ),
                absolute_difference(w, load_broadcast(coordinates, c + other)),
            )
            if axis > axes[0]:
                distance = maximum(distance, load(distances, other * _LANES))
            store(distances, other * _LANES, distance)


@inline_kernel
def _exclude(distances: np.ndarray, start: int, stop: int, lane: int) -> None:
    for other in range(start, stop):
        distances[0, np.uint64(other), lane] = distances[1, np.uint64(other), lane] = _EXCLUDED


@inline_kernel
def _load_joint_distance(distances: np.ndarray, other: int) -> Vector:
    distance: Vector = maximum(
        load(distances, other * _LANES), load(distances, (distances.shape[1] + other) * _LANES)
    )
    return distance


@inline_kernel
def _keep_nearest(distances: np.ndarray, start: int, stop: int, nearest: np.ndarray) -> None:
    for other in range(start, stop, _UNROLL):
        a, b = _load_joint_distance(distances, other), _load_joint_distance(distances, other + 1)
        c, d = (
            _load_joint_distance(distances, other + 2),
            _load_joint_distance(distances, other + 3),
        )
        for slot in range(len(nearest)):
            kept, a, b, c, d = keep_smallest(load(nearest, slot * _LANES), a, b, c, d)
            store(nearest, slot * _LANES, kept)


@inline_kernel
def _count_marginals(first: int, n: int, workspace: Workspace) -> None:
    _, distances, nearest, results = workspace
    outer, inner = load(nearest, (len(nearest) - 1) * _LANES), load(nearest, 0)
    length, one = results.shape[2], broadcast(np.int16(1))
    store(results, first, outer)
    store(results, 3 * length + first, inner)
    for side in range(2):
        outer_count = inner_count = broadcast(np.int16(0))
        for other in range(n):
            distance = load(distances, (side * length + other) * _LANES)
            outer_count = select_less(distance, outer, add(outer_count, one), outer_count)
            inner_count = select_less(distance, inner, add(inner_count, one), inner_count)
        store(results, (1 + side) * length + first, outer_count)
        store(results, (4 + side) * length + first, inner_count)
