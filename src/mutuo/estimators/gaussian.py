"""The Gaussian estimate: eq. 17 over the canonical correlations, less its bias."""

import math
from collections.abc import Sequence

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.estimate import (
    Estimate,
    Values,
    compute_gaussian_error,
    split_estimates,
    stack_estimates,
)
from mutuo.estimators.pca import CrossCorrelation
from mutuo.estimators.variable import ROWS_PER_COMPONENT, RankedVariable
from mutuo.estimators.variable_batch import VariableBatch
from mutuo.runtime.batches import map_groups

# A series with fewer effective rows is limited by `null_error`, and not by truncation or bias.
_MIN_TRUNCATION_ROWS, _MIN_BIAS_ROWS = 10, 25
_MIN_VALUE_GAIN = 0.03  # nats and share, by which the values must beat their ranks


def estimate_gaussian(batch: VariableBatch, floor: Values = 0.0) -> Estimate:
    """`method="gaussian"`: the Gaussian copula, whatever the distribution."""
    x = [pair.x.get_cached(_whiten_scores) for pair in batch.pairs]
    y = [pair.y.get_cached(_whiten_scores) for pair in batch.pairs]
    counts = [pair.effective_count for pair in batch.pairs]
    return stack_estimates(estimate_from_components(x, y, counts))


def _whiten_scores(side: RankedVariable) -> np.ndarray:
    return linalg.whiten(side.scores)


def estimate_from_components(
    x: Sequence[np.ndarray], y: Sequence[np.ndarray], effective_counts: Sequence[float]
) -> list[Estimate]:
    """For each item, between whitened principal components; the leading ones if they are many."""
    matrices = [
        matrix[: (count := max(int(n / 4), 1)), :count] if 2 * sum(matrix.shape) > n else matrix
        for matrix, n in zip(linalg.list_covariances(x, y), effective_counts, strict=True)
    ]
    estimates = _estimate_from_matrices(matrices, effective_counts)
    return [estimate._replace(null_error=0.0) for estimate in estimates]


def estimate_normal_model(batch: VariableBatch, floor: Values = 0.0) -> Estimate:
    """Where a side passes for jointly normal, since the Gaussian is then a lower bound.

    The tests of normality are weak in many columns, so there both sides must pass.
    """
    candidates = [
        (pair, cross)
        for pair in batch.pairs
        for cross in (pair.score_correlation, pair.value_correlation)
        if cross.y.is_normal and (len(cross.y.whitened) == 1 or cross.x.is_normal)
    ]
    CrossCorrelation.matrix.get_all([cross for _, cross in candidates])
    matrices, counts = [], []
    for pair, cross in candidates:
        counts.append(n := max(pair.effective_count, min(pair.row_count, _MIN_BIAS_ROWS)))
        row_count = max(pair.effective_count, min(n, _MIN_TRUNCATION_ROWS))
        max_count = max(int(row_count / ROWS_PER_COMPONENT), 1)
        matrices.append(cross.matrix[:max_count, :max_count])
    best = dict.fromkeys(batch.pairs, Estimate(math.nan))
    estimates = _estimate_from_matrices(matrices, counts)
    for (pair, _), n, estimate in zip(candidates, counts, estimates, strict=True):
        if not estimate.mi <= (1 + _MIN_VALUE_GAIN) * best[pair].mi + _MIN_VALUE_GAIN:
            inflation = n / pair.effective_count * (2 - pair.sampler.effective_fraction)
            best[pair] = estimate._replace(null_error=estimate.null_error * inflation)
    return stack_estimates(best.values())


def _estimate_from_matrices(
    matrices: Sequence[np.ndarray], effective_counts: Sequence[float]
) -> list[Estimate]:
    """Each matrix correlates two sets of whitened features."""

    def estimate_like_matrices(group: Sequence[np.ndarray], n: Sequence[float]) -> list[Estimate]:
        correlations = linalg.compute_singular_values(np.array(group))
        return split_estimates(
            estimate_from_correlations(correlations, group[0].shape, np.array(n))
        )

    shapes = [matrix.shape for matrix in matrices]
    return map_groups(estimate_like_matrices, shapes, matrices, effective_counts)


def estimate_from_correlations(
    correlations: np.ndarray, widths: tuple[int, ...], n: Values
) -> Estimate:
    """From the canonical correlations, on the last axis, of two sets of features on n effective
    rows."""
    dx, dy = widths
    bias = linalg.compute_gaussian_biases(np.asarray(n), dx, dy)
    mi = linalg.compute_gaussian_mi(correlations).sum(axis=-1) - bias
    null_error, count = np.sqrt(dx * dy / 2 / n / np.maximum(n - dx - dy, 1)), min(dx, dy)
    standard_error = np.hypot(compute_gaussian_error(mi, count, n), null_error)
    # A χ² with few degrees of freedom has a long tail, which the null error must cover.
    return Estimate(mi, standard_error, 1.25 * null_error + 0.5 / n, 0.0, count)
