"""`method="gaussian"` for single columns: partial correlations from covariances alone."""

from collections.abc import Sequence

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.column_batch import ColumnBatch
from mutuo.estimators.conditional.condition import Condition
from mutuo.estimators.conditional.residuals import MIN_RESIDUAL_VARIANCE
from mutuo.estimators.estimate import Estimate, Values
from mutuo.estimators.gaussian import estimate_from_correlations
from mutuo.preprocessing.autocorrelation import (
    INDEPENDENT,
    Autocorrelation,
    SerialDependence,
    compute_serial_dependence,
    concatenate_autocorrelations,
    measure_autocorrelation,
)
from mutuo.preprocessing.ranks import Ranks
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.runtime.jit import kernel
from mutuo.runtime.loops import dot
from mutuo.runtime.threads import split_range

_MAX_RESIDUAL_VALUES = 100_000  # that exist at a time


class LinearBatch:
    """The pairs of `columns`, each given conditions[condition_indexes[pair]]."""

    def __init__(
        self, columns: ColumnBatch, conditions: Sequence[Condition], condition_indexes: np.ndarray
    ) -> None:
        bases, design = [condition.linear_basis for condition in conditions], columns.design
        sizes = np.array([len(basis) for basis in bases])
        shared = np.concatenate(bases), np.concatenate([(0,), sizes.cumsum()]), condition_indexes
        x = _Regressions(columns.x.ranks, columns.x_indexes, *shared)
        y = _Regressions(columns.y.ranks, columns.y_indexes, *shared)
        covariances = linalg.compute_paired_covariances(
            x.ranks.scores, y.ranks.scores, columns.x_indexes, columns.y_indexes
        )
        x_loadings, y_loadings = x.loadings[x.indexes], y.loadings[y.indexes]
        covariances -= (x_loadings * y_loadings).cumsum(axis=1)[:, -1]  # in a fixed order
        variances = np.array([x.variances[x.indexes], y.variances[y.indexes]])
        is_free = variances > MIN_RESIDUAL_VARIANCE * columns.get_statistic("score_variance")
        is_free = is_free[0] & is_free[1]
        self.correlations = covariances / np.sqrt(
            np.where(is_free, variances[0] * variances[1], np.nan)
        )
        self.dependence = (
            INDEPENDENT if design.is_independent else _measure_dependence(x, y, is_free, design)
        )
        self.free_counts = design.row_count - sizes[condition_indexes]

    def __len__(self) -> int:
        return len(self.correlations)


def estimate_partial_gaussian(batch: LinearBatch, floor: Values = 0.0) -> Estimate:
    effective_counts = batch.free_counts * batch.dependence.effective_sample_fraction
    estimate = estimate_from_correlations(batch.correlations[:, None], (1, 1), effective_counts)
    return estimate._replace(null_error=0.0)


class _Regressions:
    """One for each distinct column and condition on a side. `indexes` has each pair's."""

    def __init__(
        self,
        ranks: Ranks,
        columns: np.ndarray,
        basis: np.ndarray,
        starts: np.ndarray,
        conditions: np.ndarray,
    ) -> None:
        """The whitened features of condition i are basis[starts[i]:starts[i + 1]]."""
        keys, self.indexes = np.unique(conditions * ranks.column_count + columns, False, True)
        conditions, self._columns = np.divmod(keys, ranks.column_count)
        self.ranks, self._basis = ranks, basis
        self._starts, self._stops = starts[conditions], starts[conditions + 1]
        self.loadings = np.zeros((len(keys), (self._stops - self._starts).max()))
        _regress(ranks.scores, self._columns, basis, self._starts, self._stops, self.loadings)
        self.variances = ranks.statistics["score_variance"][self._columns]
        self.variances -= (self.loadings**2).cumsum(axis=1)[:, -1]

    def measure_autocorrelation(self, pairs: np.ndarray, design: SamplingDesign) -> Autocorrelation:
        """Of these pairs' residuals."""
        distinct, indexes = np.unique(self.indexes[pairs], return_inverse=True)
        parts, ranks = [], self.ranks
        for span in split_range(len(distinct), _MAX_RESIDUAL_VALUES / design.row_count):
            fits = distinct[span.start : span.stop]
            columns = self._columns[fits]
            residuals = ranks._replace(
                levels=ranks.levels[columns],
                scores=ranks.scores[columns],
                statistics=ranks.statistics[columns],
            )
            _subtract_fits(
                residuals.scores,
                self._basis,
                self._starts[fits],
                self._stops[fits],
                self.loadings[fits],
            )
            parts.append(measure_autocorrelation(residuals, design))
        return concatenate_autocorrelations(parts).select(indexes)


def _measure_dependence(
    x: _Regressions, y: _Regressions, is_free: np.ndarray, design: SamplingDesign
) -> SerialDependence:
    """White residuals of y, such as those on its own past, make those of x irrelevant."""
    window = np.full(len(is_free), min(design.theiler, design.total_count))
    fraction, pairs = np.ones(len(is_free)), np.flatnonzero(is_free)
    if len(pairs):
        of_y = y.measure_autocorrelation(pairs, design)
        is_serial = (of_y.decorrelation_lag > 0) | (of_y.intraclass_correlation > 0)
        if len(pairs := pairs[is_serial]):
            window[pairs], fraction[pairs] = compute_serial_dependence(
                x.measure_autocorrelation(pairs, design),
                of_y.select(is_serial),
                design,
                design.row_count,
            )
    return SerialDependence(window, fraction)


@kernel
def _regress(
    scores: np.ndarray,
    columns: np.ndarray,
    basis: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    loadings: np.ndarray,
) -> None:
    for fit in range(len(columns)):
        for term in range(stops[fit] - starts[fit]):
            product = dot(scores[columns[fit]], basis[starts[fit] + term])
            loadings[fit, term] = product / scores.shape[1]


@kernel
def _subtract_fits(
    scores: np.ndarray,
    basis: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    loadings: np.ndarray,
) -> None:
    for fit in range(len(scores)):
        for term in range(stops[fit] - starts[fit]):
            residuals, feature, loading = (
                scores[fit],
                basis[starts[fit] + term],
                loadings[fit, term],
            )
            for row in range(len(residuals)):
                residuals[row] -= loading * feature[row]
