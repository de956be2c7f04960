"""Neighbour search for one column against several partners, one to a SIMD lane.

Each row visits the others in order of the shared column, and one load gives a visited row in all
the partners. A row has about sqrt(N) visits, so on short columns this beats `strips`, whose
results it equals.
"""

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
    select_less,
    store,
)
from mutuo.neighbors.strips import MAX_COORDINATE, NO_NEIGHBOR, Queries
from mutuo.runtime.jit import helper_kernel, inline_kernel

LANE_COUNT = NARROW_LANES
MAX_ROWS, MIN_PARTNERS = 700, 8  # beyond them, `strips` is faster
MAX_TIME = 32_767  # and so the widest window
_FAR_X = 3 * MAX_COORDINATE + 2  # of the rows in the margins: beyond any radius
_MARGIN = 4  # rows visited at a time


class Workspace(NamedTuple):
    # By position: in order of the shared column, with a margin at either end.
    x: np.ndarray
    times: np.ndarray
    y: np.ndarray  # (position, lane)
    windows: np.ndarray  # by lane
    nearest: np.ndarray  # (slot, lane): the k smallest distances
    distances: np.ndarray  # (visit, lane)
    results: np.ndarray  # (query, field, lane): the radius, and the rows closer than and within it


def allocate_workspace(row_count: int, k: int) -> Workspace:
    length = row_count + 2 * _MARGIN
    return Workspace(
        np.empty(length, np.int16),
        np.zeros(length, np.int32),
        np.zeros((length, LANE_COUNT), np.int16),
        np.empty(LANE_COUNT, np.int16),
        np.empty((k, LANE_COUNT), np.int16),
        np.empty((length, LANE_COUNT), np.int16),
        np.empty((row_count, 3, LANE_COUNT), np.int16),
    )


@inline_kernel
def load_partner(
    y: np.ndarray, x_order: np.ndarray, window: int, lane: int, workspace: Workspace
) -> None:
    """`y` holds int16 coordinates by row. Lane 0 is loaded first."""
    for other in range(lane, lane + 1 if lane else LANE_COUNT):
        workspace.windows[other] = window
    for index in range(len(x_order)):
        coordinate = y[np.uint32(x_order[index])]
        if lane:
            workspace.y[_MARGIN + index, lane] = coordinate
        else:  # unused lanes repeat this one, so that they lengthen no scan
            store(workspace.y, (_MARGIN + index) * LANE_COUNT, broadcast_narrow(coordinate))


@helper_kernel
def scan(x: np.ndarray, x_order: np.ndarray, times: np.ndarray, workspace: Workspace) -> None:
    """Fill `workspace.results`, with the rows in `x_order` as the queries.

    `times` is empty if no lane has a window.
    """
    n, nearest, has_window = len(x_order), workspace.nearest, len(times) > 0
    for index in range(n):
        workspace.x[_MARGIN + index] = x[np.uint32(x_order[index])]
    for index in range(len(times)):
        workspace.times[_MARGIN + index] = times[np.uint32(x_order[index])]
    for index in range(_MARGIN):
        workspace.x[index], workspace.x[_MARGIN + n + index] = -_FAR_X, _FAR_X
    zero, one = broadcast_narrow(np.int16(0)), broadcast_narrow(np.int16(1))
    for query in range(n):
        position, radius = _MARGIN + query, broadcast_narrow(np.int16(NO_NEIGHBOR))
        point = (
            load_broadcast_narrow(workspace.x, position),
            load_narrow(workspace.y, position * LANE_COUNT),
            workspace.times[position],
        )
        for slot in range(len(nearest)):
            store(nearest, slot * LANE_COUNT, radius)
        left, right, visit_count = position - 1, position + 1, 0
        center = workspace.x[position]
        while True:
            left_gap, right_gap = (
                center - workspace.x[np.uint64(left)],
                workspace.x[np.uint64(right)] - center,
            )
            gap = broadcast_narrow(np.int16(min(left_gap, right_gap)))
            if compare_less(radius, gap) == (1 << LANE_COUNT) - 1:
                break
            is_left = left_gap < right_gap
            first = right + is_left * (left - 3 - right)
            left, right = left - 4 * is_left, right + 4 - 4 * is_left
            a = _measure(point, first, has_window, visit_count, workspace)
            b = _measure(point, first + 1, has_window, visit_count + 1, workspace)
            c = _measure(point, first + 2, has_window, visit_count + 2, workspace)
            d = _measure(point, first + 3, has_window, visit_count + 3, workspace)
            for slot in range(len(nearest)):
                radius, a, b, c, d = keep_smallest(
                    load_narrow(nearest, slot * LANE_COUNT), a, b, c, d
                )
                store(nearest, slot * LANE_COUNT, radius)
            visit_count += 4
        closer = within = zero
        for slot in range(len(nearest)):
            distance = load_narrow(nearest, slot * LANE_COUNT)
            closer = select_less(distance, radius, add(closer, one), closer)
        limit = add(radius, one)
        for visit in range(visit_count):
            distance = load_narrow(workspace.distances, visit * LANE_COUNT)
            within = select_less(distance, limit, add(within, one), within)
        store(workspace.results, 3 * query * LANE_COUNT, radius)
        store(workspace.results, (3 * query + 1) * LANE_COUNT, closer)
        store(workspace.results, (3 * query + 2) * LANE_COUNT, within)


@inline_kernel
def copy_results(workspace: Workspace, lane: int, x_order: np.ndarray, queries: Queries) -> None:
    """Those of one partner, as `strips` gives them. The lanes are copied in order."""
    for query in range(0 if lane else len(x_order)):
        queries.rows[query], queries.k[query] = x_order[query], len(workspace.nearest)
    for query in range(len(x_order)):
        queries.radii[query] = workspace.results[query, 0, lane]
        queries.joint_closer[query] = workspace.results[query, 1, lane]
        queries.joint_within[query] = workspace.results[query, 2, lane]


@inline_kernel
def _measure(
    point: tuple[Vector, Vector, int],
    other: int,
    has_window: bool,
    visit: int,
    workspace: Workspace,
) -> Vector:
    """The distance from the query to one position in each lane, which is also logged."""
    distance: Vector = maximum(
        absolute_difference(point[0], load_broadcast_narrow(workspace.x, other)),
        absolute_difference(point[1], load_narrow(workspace.y, other * LANE_COUNT)),
    )
    if has_window:
        lag = min(abs(workspace.times[np.uint64(other)] - point[2]), MAX_TIME)
        windows, excluded = load_narrow(workspace.windows, 0), broadcast_narrow(np.int16(MAX_TIME))
        distance = select_less(windows, broadcast_narrow(np.int16(lag)), distance, excluded)
    store(workspace.distances, visit * LANE_COUNT, distance)
    return distance
