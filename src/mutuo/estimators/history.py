"""Which of a series' past values help to predict it, alone or jointly with a source.

Series lie on a regular grid, with zeros between groups and at missing times. A lag is then an
offset, and the products with every lag are one cross-correlation.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mutuo.estimators import linalg
from mutuo.inputs.times import find_earlier_rows
from mutuo.preprocessing.ranks import Ranks
from mutuo.preprocessing.row_order import get_tracks
from mutuo.runtime.jit import reduction_kernel

_MAX_LAG, _MAX_LAG_COUNT, _MAX_ROWS = 64, 12, 20_000
_MIN_ROWS = 20
_MAX_COMPONENTS, _MAX_JOINT_COMPONENTS, _MAX_SOURCE_LAGS = 4, 2, 4
_FUNCTION_COUNT = 3  # of each component
_JOINT_FALSE_POSITIVE_RATE = 1e-3
_SCREENING_SHARE = 0.5  # of the threshold, from which a χ² is recomputed with robust errors
_MAX_PRODUCT_VALUES = 2_000_000  # that exist at a time


class Sources(NamedTuple):
    features: np.ndarray  # (source, feature, position), standardized; padded with zeros
    precisions: np.ndarray  # the pseudo-inverse of each one's covariance
    feature_counts: np.ndarray


class _Fit(NamedTuple):
    """The regression of a series on some of its lags, at the positions that have them all."""

    lags: list[int]
    is_used: np.ndarray
    basis: np.ndarray  # orthonormal
    loadings: np.ndarray  # (function, lag, basis vector)
    powers: np.ndarray  # (function, lag): the sum of squares that `basis` does not explain
    residuals: np.ndarray


class HistorySelector:
    """Attributes:
    row_count: How many of a series' first rows are read.
    """

    def __init__(
        self, steps: np.ndarray, groups: np.ndarray, source_lags: Sequence[int] = ()
    ) -> None:
        typical_length = int(np.median(np.bincount(groups)[groups])) if len(groups) else len(steps)
        self._max_lag = max_lag = max(min(_MAX_LAG, typical_length // 3, len(steps) // 20), 1)
        self._rows = (steps >= max_lag).nonzero()[0][:_MAX_ROWS]
        self.row_count = int(self._rows[-1]) + 1 if len(self._rows) else len(steps)
        steps, groups = steps[: self.row_count], groups[: self.row_count]
        gaps = np.diff(steps, prepend=steps[0] - min(steps[0], max_lag))
        if len(groups):
            gaps[1:][groups[1:] != groups[:-1]] = max_lag + 1
        self._positions = np.minimum(gaps, max_lag + 1).cumsum()
        self._length = max(int(self._positions[-1]) + 1, max_lag + 1)
        self._is_used = self._lay_out(steps[None] >= max_lag)[0, max_lag:]
        self._earlier = [
            find_earlier_rows(steps, groups, lag) for lag in source_lags[:_MAX_SOURCE_LAGS]
        ]
        squared_lags = np.arange(1, max_lag + 1) ** 2
        # A near lag needs less evidence than a far one, of which there are many.
        self._lag_penalties = 2 * np.log(squared_lags)

    def _lay_out(self, values: np.ndarray) -> np.ndarray:
        """From rows to positions. The first `_max_lag` positions serve only as past values."""
        grid = np.zeros((len(values), self._length), values.dtype)
        is_contiguous = self._length == self.row_count
        grid[:, slice(None) if is_contiguous else self._positions] = values[:, : self.row_count]
        return grid

    def _shift(self, grid: np.ndarray, lag: int) -> np.ndarray:
        return grid[..., self._max_lag - lag : self._length - lag]

    def _correlate(self, grid: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(row of `grid`, lag, target): the sums of products, from lag 1."""
        sums = np.empty((len(targets), len(grid), self._max_lag))
        _correlate_lags(grid, targets, sums)
        return sums.transpose(1, 2, 0)

    def prepare_sources(self, sources: Sequence[Ranks]) -> Sources:
        """For `select_jointly`."""
        parts = [_get_components(source)[:_MAX_JOINT_COMPONENTS] for source in sources]
        counts = np.array([len(part) for part in parts])
        padded = np.zeros((len(parts), max(counts.max(), 1), self.row_count + 1), np.float32)
        for rows, part in zip(padded, parts, strict=True):
            rows[: len(part), :-1] = part[:, : self.row_count]
        lagged = np.stack([padded.take(rows[self._rows], axis=2) for rows in self._earlier], axis=2)
        flat = np.zeros((math.prod(lagged.shape[:3]), self.row_count), np.float32)
        if len(self._rows):
            flat[:, self._rows] = linalg.standardize(lagged.reshape(len(flat), -1))
        features = self._shift(self._lay_out(flat), 0).copy()
        features = features.reshape(len(parts), -1, features.shape[1])
        covariances = features @ features.swapaxes(1, 2) / max(len(self._rows), 1)
        precisions = np.linalg.pinv(covariances, 1e-5, hermitian=True)
        return Sources(features, precisions, counts * len(self._earlier))

    def select(self, target: Ranks) -> tuple[int, ...]:
        """The target's lags that predict it."""
        fit = self._select_own_lags(target, is_linear=False)
        return (1,) if fit is None else tuple(sorted(fit[0].lags))

    def select_jointly(
        self, target: Ranks, sources: Sources, is_linear: bool
    ) -> list[tuple[int, ...]]:
        """For each source: those lags, and any that predicts the target together with it.

        `is_linear`: whether the estimator detects only linear effects, and so no product.
        """
        if (selected := self._select_own_lags(target, is_linear)) is None:
            return [(1,)] * len(sources.features)
        fit, components = selected
        own, joint = tuple(sorted(fit.lags)), []
        size = max(_MAX_PRODUCT_VALUES // sources.features[0].size, 1)
        for start in range(0, len(sources.features), size):
            part = Sources(*(field[start : start + size] for field in sources))
            joint += self._find_joint_lags(fit, components, part, not is_linear).tolist()
        return [tuple(sorted({*own, lag})) if lag else own for lag in joint]

    def _select_own_lags(self, target: Ranks, is_linear: bool) -> tuple[_Fit, np.ndarray] | None:
        """Forward selection from lag 1. It returns the leading components too."""
        series = _get_components(target)[:, : self.row_count]
        if len(self._rows) < _MIN_ROWS or not len(series):
            return None
        is_present = (target.levels[:, : self.row_count] >= 0).all(axis=0)
        functions = series
        if not is_linear and (target.column_count > 1 or target.level_counts[0] > 2):
            functions = np.concatenate([series, np.minimum(series**2, 6), np.sin(2 * series)])
        functions = self._lay_out(linalg.center(functions) * is_present)
        is_present = self._lay_out(is_present[None])[0]
        test_count, width = _FUNCTION_COUNT * len(series) ** 2, target.column_count
        thresholds = self._lag_penalties + 2 * math.log(test_count) + 2
        fit, lag = None, 1
        while True:
            fit = self._add_lag(fit, lag, functions, len(series), is_present)
            used_count = max(np.count_nonzero(fit.is_used), 1)
            variances = linalg.dot_rows(fit.residuals, fit.residuals) / used_count
            powers = np.where(fit.powers > 1e-7 * len(self._rows), fit.powers, np.inf)
            chi_squares = self._correlate(functions, fit.residuals) ** 2 / (variances + 1e-12)
            scores = (chi_squares.max(axis=2) / powers).max(axis=0) - thresholds
            scores[np.array(fit.lags) - 1] = -1
            lag = int(scores.argmax()) + 1
            is_full = len(fit.lags) * width >= _MAX_LAG_COUNT * math.sqrt(width)
            if scores[lag - 1] < 0 or is_full or variances.mean() < 1e-9:
                return fit, functions[: min(len(series), _MAX_JOINT_COMPONENTS)]

    def _add_lag(
        self, fit: _Fit | None, lag: int, functions: np.ndarray, count: int, is_present: np.ndarray
    ) -> _Fit:
        """The first `count` functions are the series. A change of rows starts the fit anew."""
        # A row without this lag would look as if a farther one were needed.
        is_used = fit.is_used if fit else self._is_used & self._shift(is_present, 0)
        is_used, lags, added = (
            is_used & self._shift(is_present, lag),
            [*(fit.lags if fit else ()), lag],
            [lag],
        )
        if fit is None or not np.array_equal(is_used, fit.is_used):
            added, weights = lags, is_used[None] * 1.0
            basis = weights / math.sqrt(max(int(is_used.sum()), 1))
            loadings = self._correlate(functions, basis)
            powers = self._correlate(functions**2, weights)[..., 0] - loadings[..., 0] ** 2
            residuals = self._shift(functions[:count], 0) * weights
            fit = _Fit(
                [], is_used, basis, loadings, powers, residuals - residuals @ basis.T @ basis
            )
        features = np.concatenate([self._shift(functions, lag) for lag in added]) * is_used
        features -= features @ fit.basis.T @ fit.basis
        powers, axes = np.linalg.eigh(features @ features.T)
        is_kept = powers > 1e-11 * len(self._rows)
        basis = (axes[:, is_kept] / np.sqrt(powers[is_kept])).T @ features
        loadings = self._correlate(functions, basis)
        return _Fit(
            lags,
            is_used,
            np.concatenate([fit.basis, basis]),
            np.concatenate([fit.loadings, loadings], axis=2),
            fit.powers - (loadings**2).sum(axis=2),
            fit.residuals - fit.residuals @ basis.T @ basis,
        )

    def _find_joint_lags(
        self, fit: _Fit, components: np.ndarray, sources: Sources, has_products: bool
    ) -> np.ndarray:
        """By source, 0 or the lag that predicts the target given it, or in a product with it."""
        n, residuals = len(self._rows), fit.residuals[:_MAX_JOINT_COMPONENTS]
        scales = np.sqrt(linalg.dot_rows(residuals, residuals) / n + 1e-60)
        residuals, features = (residuals / scales[:, None]).astype(np.float32), sources.features
        # Each test is of one series, by its source, against every past value.
        covariances = (features @ residuals.T).swapaxes(1, 2) / n
        slopes = covariances @ sources.precisions
        # A source that explains less than chance would leaves the target's own tests unchanged.
        owners, indexes = (n * (slopes * covariances).sum(axis=2) > 1).nonzero()
        remainders = np.einsum("ij,ijk->ik", slopes[owners, indexes], features[owners])
        remainders = (residuals[indexes] - remainders) * fit.is_used
        basis, value_count = fit.basis.astype(np.float32), len(owners)
        series = np.empty(
            (value_count + covariances.size * has_products, len(fit.is_used)), np.float32
        )
        np.subtract(remainders, remainders @ basis.T @ basis, out=series[:value_count])
        if has_products:
            products = series[value_count:].reshape(*covariances.shape, -1)
            np.multiply(features[:, None], residuals[:, None], out=products)
            products -= covariances[..., None]
            if not fit.is_used.all():
                products *= fit.is_used
            owners = np.append(owners, np.arange(len(features)).repeat(covariances[0].size))
        sums = np.empty((len(series), len(components), self._max_lag), np.float32)
        _correlate_lags(components.astype(np.float32), series, sums)

        # A test with constant variances screens for the test with robust ones.
        loadings, powers = fit.loadings[: len(components)], fit.powers[: len(components)]
        is_product = np.arange(len(series))[:, None, None] >= value_count
        powers = np.where(is_product, powers + (loadings**2).sum(axis=2), powers)
        floors = np.where(is_product, 1e-6, 1e-3 * n)
        variances = linalg.dot_rows(series, series)[:, None, None] / n * powers + floors
        test_counts = len(components) * len(residuals) * (sources.feature_counts[owners] + 1)
        thresholds = 2 * np.log(test_counts / _JOINT_FALSE_POSITIVE_RATE)
        thresholds = thresholds[:, None, None] + self._lag_penalties
        lags, best = np.zeros(len(features), int), np.zeros(len(features))
        for test, component, index in np.argwhere(
            sums**2 > _SCREENING_SHARE * thresholds * variances
        ).tolist():
            past, tested = self._shift(components[component], index + 1), series[test]
            if test < value_count:
                past, tested = past - loadings[component, index] @ fit.basis, remainders[test]
            terms = past * tested
            chi_square = sums[test, component, index] ** 2 / (terms @ terms + floors[test, 0, 0])
            if (score := chi_square - thresholds[test, 0, index]) > best[owners[test]]:
                best[owners[test]], lags[owners[test]] = score, index + 1
        return lags


@reduction_kernel
def _correlate_lags(grid: np.ndarray, series: np.ndarray, sums: np.ndarray) -> None:
    """sums[i, j, lag - 1] is the product of series[i] with grid[j], shifted by lag."""
    max_lag, length = sums.shape[2], series.shape[1]
    for i in range(len(series)):
        for j in range(len(grid)):
            for first in range(0, max_lag, 4):  # four lags share each load of the series
                last, values = max_lag - 1 - first, series[i]
                p, q = grid[j, last:], grid[j, max(last - 1, 0) :]
                r, s = grid[j, max(last - 2, 0) :], grid[j, max(last - 3, 0) :]
                a = b = c = d = sums.dtype.type(0)
                for position in range(length):
                    value = values[position]
                    a, b = a + value * p[position], b + value * q[position]
                    c, d = c + value * r[position], d + value * s[position]
                for step in range(min(4, max_lag - first)):
                    sums[i, j, first + step] = (a, b, c, d)[step]


def _get_components(ranks: Ranks) -> np.ndarray:
    tracks = get_tracks(ranks)
    if ranks.level_counts.max() < 2:
        return tracks[:0]
    return linalg.whiten(tracks, _MAX_COMPONENTS)
