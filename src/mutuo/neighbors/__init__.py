"""Exact Chebyshev neighbour search: radii and counts, equal to float64 brute force.

The search is chosen by the shape of the data; every choice gives the same answer.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from mutuo.neighbors import brute_force, line, plane
from mutuo.neighbors.kdtree import Tree, compute_spatial_order
from mutuo.neighbors.points import Points
from mutuo.preprocessing.window import Window
from mutuo.runtime.threads import get_thread_count, run_tasks

__all__ = [
    "Points",
    "Window",
    "assign_cells",
    "count_within",
    "is_small",
    "iterate_searches",
    "search",
]

_MIN_THREADED_ROWS = 4000  # rows


def search(
    parts: list[Points], spaces: list[tuple[int, ...]], k: int, window: Window | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each point's distance to its k-th neighbour in the joint space of up to three parts,
    and how many other points are strictly within it in each space, a tuple of part numbers.
    """
    return next(iterate_searches(parts, spaces, [k], window))


def iterate_searches(
    parts: list[Points], spaces: list[tuple[int, ...]], ks: list[int], window: Window | None
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """`search` for each k in turn, sharing what work they can."""
    n, dims = parts[0].n, sum(part.dims for part in parts)
    if dims == 2 and spaces == [(0,), (1,)] and is_small(n) and not window:
        yield from (plane.search(parts[0], parts[1], k) for k in ks)
        return
    if _too_wide_to_prune(n, dims) and _radii_span_steps(
        parts, brute_force.compute_grid_step(parts)
    ):
        yield from (brute_force.search(parts, spaces, k, window) for k in ks)
        return

    def count(radii: np.ndarray, space: tuple[int, ...]) -> np.ndarray:
        return count_within([parts[i] for i in space], radii, window)

    side_by_side = _MIN_THREADED_ROWS < n < 100_000 and dims <= 4  # larger counts split themselves
    for radii in Tree(parts).find_kth_distances(ks, window):
        yield radii, run_tasks(partial(count, radii), spaces, threaded=side_by_side)


def is_small(n: int) -> bool:
    """Whether a search of two columns is better done in one compiled call than in many tasks."""
    return n <= _MIN_THREADED_ROWS or (n <= 200_000 and get_thread_count() == 1)


def count_within(parts: Sequence[Points], radii: np.ndarray, window: Window | None) -> np.ndarray:
    """How many other points, outside the window, are strictly within each point's radius."""
    if len(parts) > 1:
        counts = Tree(parts).count_within(radii)
    elif parts[0].dims > 1:
        counts = parts[0].index(_own_tree).count_within(radii)
    else:
        counts = line.count_on_line(parts[0], radii)
    return counts - line.count_in_window(parts, radii, window) if window else counts


def _own_tree(points: Points) -> Tree:
    return Tree([points])


def _too_wide_to_prune(n: int, dims: int) -> bool:
    """Per point, a tree's cost multiplies with each dimension and the dense search's with N."""
    return dims > 6 and n < 2 * 3 ** min(dims, 20)


def _radii_span_steps(parts: list[Points], step: float) -> bool:
    """False when an outlier leaves the bulk of the points within a few steps of the grid."""
    return step > 0 and max(max(part.widths) for part in parts) > 300 * step


def assign_cells(points: Points, size: int) -> np.ndarray:
    """For each point, the number of a compact cell of `size` points, a power of two."""
    numbers = np.empty(points.n, np.intp)
    numbers[compute_spatial_order([points], size)] = np.arange(points.n) // size
    return numbers
