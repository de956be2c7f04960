"""The search for two single columns as one compiled call.

It runs the kernels of the k-d tree and of the counts on a line. With a few thousand rows, Python
between those steps would cost as much as they do, and would hold the GIL.
"""

from typing import NamedTuple

import numpy as np

from mutuo.neighbors import kdtree, line
from mutuo.neighbors.kdtree import LEAF, describe_nodes, find_radii, sort_runs, store_columns
from mutuo.neighbors.line import build_search_tree, count_sorted
from mutuo.neighbors.points import Points
from mutuo.runtime.jit import kernel

_LEAF_BITS = LEAF.bit_length() - 1


class _Workspace(NamedTuple):
    tiles: np.ndarray
    boxes: np.ndarray
    axes: np.ndarray
    sizes: np.ndarray
    search_tree: np.ndarray
    level_starts: np.ndarray
    layout: np.ndarray  # the cursors, positions and rows of `sort_runs`
    nearest: np.ndarray  # by lane, the k + 1 smallest distances
    indexes: np.ndarray  # a stack for the tree, and then the bounds of the counts


def search(x: Points, y: Points, k: int) -> tuple[np.ndarray, list[np.ndarray]]:
    workspace = _Workspace(
        *kdtree.allocate_nodes(x.n, 2),
        *line.allocate_search_tree(x.n),
        np.zeros((3, x.n), np.int32),
        np.empty((k + 1) * LEAF),
        np.empty((2, line.BATCH), np.int64),
    )
    radii, counts = np.empty((1, x.n)), np.empty((2, x.n), np.intp)
    columns = np.concatenate([x.columns, y.columns])
    _search(columns, (x.order(0), y.order(0)), k, workspace, radii, counts)
    return radii[0], list(counts)


@kernel
def _search(
    columns: np.ndarray,
    orders: tuple[np.ndarray, np.ndarray],
    k: int,
    workspace: _Workspace,
    radii: np.ndarray,
    counts: np.ndarray,
) -> None:
    tiles, boxes, axes, sizes, search_tree, level_starts, layout, nearest, indexes = workspace
    n, depth, rows = columns.shape[1], 0, layout[2]
    while LEAF << depth < n:
        depth += 1
    sort_runs(orders[0], depth + _LEAF_BITS, layout[0], layout[1], rows)
    strip_bits = (depth + 1) // 2 + _LEAF_BITS  # so that leaves are square
    sort_runs(orders[1], strip_bits, layout[0], layout[1], rows)
    store_columns(columns, rows, 0, tiles, boxes)
    describe_nodes(boxes, n, axes, sizes)

    slots, no_times = indexes[1, :1], nearest[:0]
    slots[0] = k  # the point itself takes slot 0
    find_radii(
        tiles, boxes, axes, rows, no_times, 0.0, 0, len(tiles), nearest, indexes[0], slots, radii
    )
    for axis in range(2):
        build_search_tree(columns[axis], orders[axis], search_tree, level_starts)
        count_sorted(search_tree, level_starts, columns[axis], radii[0], indexes, counts[axis])
