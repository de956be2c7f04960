"""Eq. 5 in several columns, extrapolated to a radius of zero."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mutuo import neighbors
from mutuo.estimators import ksg
from mutuo.estimators.estimate import SIGNIFICANCE_RAMP, Estimate
from mutuo.neighbors import Points, grid
from mutuo.preprocessing.resampling import RowSampler
from mutuo.preprocessing.window import find_window_bounds
from mutuo.runtime.batches import Stack, map_groups
from mutuo.runtime.jit import kernel
from mutuo.runtime.threads import check_cancelled, split_range

MIN_EFFECTIVE_FRACTION = 0.4  # in a slower series the nearest neighbour is too noisy to extrapolate
_MAX_EXTRAPOLATION = 2.2
_MAX_GRID_BIAS = 0.005  # nats; half a step of the radius, in each dimension
_MAX_CALL_DISTANCES = 3e8  # of one compiled call, so that it can be interrupted


class _Means(NamedTuple):
    """Over the rows, for one k."""

    mi: float
    mean_square: float  # of the terms
    log_radius: float


class Sample(NamedTuple):
    """What to search: two variables, on all the sampler's rows or on some."""

    x: Points
    y: Points
    sampler: RowSampler
    rows: np.ndarray | None = None  # ascending

    @property
    def row_count(self) -> int:
        return self.x.n if self.rows is None else len(self.rows)

    @property
    def dims(self) -> int:
        return int(self.x.dims + self.y.dims)


class NeighborSearch:
    def __init__(self, sample: Sample, k: int, means: Iterator[_Means]) -> None:
        """`means` yields those for k, and then those for the nearest neighbour."""
        self._n, self._fraction = sample.row_count, sample.sampler.effective_fraction
        self._k, self._widths, self._pending = k, (sample.x.dims, sample.y.dims), means
        self._means = next(means)
        self.mi = self._means.mi  # NaN if a window leaves some row fewer than k candidates

    @cached_property
    def smoothing_bias(self) -> float:
        """A neighbourhood loses information in proportion to its squared radius, so the gain
        from k neighbours to one extrapolates to a radius of zero (Richardson).
        """
        k = self._k
        if k == 1 or self._fraction < MIN_EFFECTIVE_FRACTION or math.isnan(self.mi):
            return 0.0
        nearest = next(self._pending)
        gain = nearest.mi - self.mi - 2 * ksg.compute_null_error(self._n, 1)
        # The growth of the radii with k shows the intrinsic dimension (Levina and Bickel).
        log_ratio = self._means.log_radius - nearest.log_radius
        harmonic_number = sum(1 / rank for rank in range(1, k))
        power = min(max(2 * log_ratio / harmonic_number, 2 / sum(self._widths)), 2)
        squared_ratio = math.exp(math.lgamma(k + power) - math.lgamma(k) - math.lgamma(1 + power))
        return max(gain, 0) * min(squared_ratio / (squared_ratio - 1), _MAX_EXTRAPOLATION)

    def estimate(self, min_extrapolated: float) -> Estimate:
        """With the smoothing bias removed, if the plain estimate is above `min_extrapolated`."""
        if math.isnan(self.mi):
            return Estimate(math.nan)
        n, fraction, width = self._n, self._fraction, sum(self._widths)
        error = ksg.compute_null_error(n, self._k, fraction)
        null_error = error * (1.2 + min(max(width - 6, 0), 20) / 20)
        is_extrapolated = width > 3 and self.mi > max(
            SIGNIFICANCE_RAMP[1] * error, min_extrapolated
        )
        mi = self.mi + (self.smoothing_bias if is_extrapolated else 0)
        if fraction < 1:
            mi = ksg.remove_window_bias(mi, n, fraction)
        standard_error = ksg.compute_standard_error(*self._means[:2], n, self._k, fraction)
        return Estimate(mi, standard_error, null_error, 0.7 * error, min(self._widths))


def search_samples(samples: Sequence[Sample], k: int) -> list[NeighborSearch]:
    """The samples are of one design's rows."""

    def search_like_samples(group: Sequence[Sample]) -> list[Iterator[_Means]]:
        dims = group[0].dims
        if not grid.is_faster_than_tree(group[0].row_count, dims, k):
            return [_search_exactly(sample, k) for sample in group]
        min_log_radius = math.log(dims / 2 / _MAX_GRID_BIAS)
        return [
            _search_exactly(sample, k)
            if nearest[2] < min_log_radius
            else map(_Means._make, (outer, nearest))
            for sample, (outer, nearest) in zip(group, _search_on_grid(group, k), strict=True)
        ]

    keys = [
        (sample.x.dims, sample.y.dims, grid.is_faster_than_tree(sample.row_count, sample.dims, k))
        for sample in samples
    ]
    results = zip(samples, map_groups(search_like_samples, keys, samples), strict=True)
    return [NeighborSearch(sample, k, means) for sample, means in results]


def _search_exactly(sample: Sample, k: int) -> Iterator[_Means]:
    x, y, sampler, rows = sample
    if rows is not None:
        x, y, sampler = x.take(rows), y.take(rows), sampler.take_rows(rows)
    candidate_counts = ksg.count_candidates(x.n, sampler.window)
    if candidate_counts.min() < k:
        yield _Means(math.nan, math.nan, math.nan)
        return
    searches = neighbors.iterate_searches([x, y], ksg.MARGINAL_SPACES, [k, 1], sampler.window)
    for rank, (radii, (n_x, n_y)) in zip([k, 1], searches, strict=True):
        counts = ksg.NeighborCounts(rank, radii, n_x, n_y, candidate_counts)
        yield _Means(counts.compute_mi(), counts.mean_square, float(np.log(radii + 1e-300).mean()))


def _search_on_grid(samples: Sequence[Sample], k: int) -> list[list[list[float]]]:
    """By sample, the fields of `_Means` for k and for 1. Radii are in steps of the grid."""
    x = Stack.from_arrays([sample.x.columns for sample in samples])
    y = Stack.from_arrays([sample.y.columns for sample in samples])
    counts, design = [sample.row_count for sample in samples], samples[0].sampler.design
    n, every_row = max(counts), np.arange(max(counts))
    rows = np.concatenate([every_row[: s.x.n] if s.rows is None else s.rows for s in samples])
    starts = np.cumsum([0, *counts])
    windows = np.array([sample.sampler.dependence.window for sample in samples], float)
    times = design.times[rows] if np.count_nonzero(windows) else np.empty(0)
    workspace = grid.allocate_workspace(n, samples[0].dims, k)
    psi, means = ksg.get_digamma_table(n), np.full((len(samples), 2, 3), math.nan)
    for span in split_range(len(samples), _MAX_CALL_DISTANCES / n**2):
        check_cancelled()
        part = slice(span.start, span.stop)
        _average_terms(
            *x.take(part),
            *y.take(part),
            rows,
            times,
            starts[span.start :],
            windows[part],
            psi,
            workspace,
            np.empty((5, n), np.intp),
            means[part],
        )
    return list(means.tolist())


@kernel
def _average_terms(
    x: np.ndarray,
    x_indexes: np.ndarray,
    y: np.ndarray,
    y_indexes: np.ndarray,
    rows: np.ndarray,
    times: np.ndarray,
    starts: np.ndarray,
    windows: np.ndarray,
    psi: np.ndarray,
    workspace: grid.Workspace,
    integers: np.ndarray,
    means: np.ndarray,
) -> None:
    """Sample i has rows[starts[i]:starts[i + 1]], at those `times`."""
    k, bounds = len(workspace.nearest), integers[:2]
    for sample in range(len(means)):
        start, stop = starts[sample], starts[sample + 1]
        n, min_count = stop - start, k
        n_x, n_y, n_all = integers[2, :n], integers[3, :n], integers[4, :n]
        for row in range(n):
            bounds[0, row], bounds[1, row] = row, row + 1
        if windows[sample]:
            find_window_bounds(times[start:stop], windows[sample], bounds[0], bounds[1])
        for row in range(n):
            n_all[row] = n - (bounds[1, row] - bounds[0, row])
            min_count = min(min_count, n_all[row])
        if min_count < k:
            continue
        sides = x[x_indexes[sample]], y[y_indexes[sample]]
        grid.search_grid(sides[0], sides[1], rows[start:stop], bounds, workspace)
        for index in range(2):
            results, log_sum, product = workspace.results[index], 0.0, 1.0
            for row in range(n):
                n_x[row], n_y[row] = results[1, row], results[2, row]
                product *= max(results[0, row], 0.5)
                if row % 32 == 31:
                    log_sum, product = log_sum + math.log(product), 1.0
            psi_all, psi_k, psi_x, psi_y, mean_square = ksg.average_digammas(
                psi, 1 if index else k, n_x, n_y, n_all
            )
            means[sample, index, 0] = psi_all + psi_k - (psi_x + psi_y)
            means[sample, index, 1] = mean_square
            means[sample, index, 2] = (log_sum + math.log(product)) / n
