"""The numerator and the denominator of NMI.

Columns are redundant, so entropy is counted by direction that holds variance: eq. 19's 1.42 nats
for each. No direction gives the numerator more than it holds. Classes count their Shannon entropy.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.codes import find_unordered_columns, is_unordered
from mutuo.estimators.column_batch import ColumnBatch
from mutuo.estimators.estimate import ESTIMATOR_INDEX, Estimate, Values
from mutuo.estimators.information import NORMAL_ENTROPY, compute_shannon_entropy
from mutuo.estimators.linalg import compute_gaussian_bias
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.pca import CrossCorrelation
from mutuo.estimators.univariate.regression import estimate_polynomial
from mutuo.estimators.variable import ROWS_PER_COMPONENT, RankedVariable
from mutuo.preprocessing.ranks import UNDECLARED
from mutuo.runtime.batches import map_groups
from mutuo.runtime.jit import inline_kernel, kernel

_ROWS_PER_DIRECTION = 8


class Normalization(NamedTuple):
    shared_x: Values  # the part of h_x that y accounts for
    shared_y: Values
    h_x: Values
    h_y: Values
    has_codes: Values = False  # numbers were counted as classes


def normalize_columns(batch: ColumnBatch, estimate: Estimate) -> Normalization:
    """Eq. 19, or the Shannon entropy for classes and for values too few to hold that much."""
    shannon, is_class = batch.get_statistic("entropy"), batch.is_nominal
    has_codes: Values = False
    if batch.method == "auto" and batch.has_discrete_columns:
        may_be_codes = (
            batch.is_discrete
            & (batch.get_statistic("kind") == UNDECLARED)
            & (shannon > NORMAL_ENTROPY)
        )
        may_be_codes &= (estimate.mi > 0) & (estimate.estimator > ESTIMATOR_INDEX["regression"])
        if len(pairs := np.flatnonzero(may_be_codes.any(axis=0) & ~batch.is_nominal.any(axis=0))):
            # Where a smooth function explains most of the dependence, the order matters.
            may_be_codes[:, pairs] &= ~(
                estimate_polynomial(batch.take_pairs(pairs)).mi > estimate.mi[pairs] / 2
            )
        if np.count_nonzero(may_be_codes):
            may_be_codes = find_unordered_columns(batch, may_be_codes)
            is_class, has_codes = is_class | may_be_codes, may_be_codes.any(axis=0)
    shannon = np.where(
        estimate.estimator == ESTIMATOR_INDEX["copy"], np.fmin(shannon, estimate.mi), shannon
    )
    h_x, h_y = np.where(is_class, shannon, np.minimum(shannon, NORMAL_ENTROPY))
    return Normalization(estimate.mi, estimate.mi, h_x, h_y, has_codes)


def normalize_pairs(
    pairs: Sequence[VariablePair], estimates: Sequence[Estimate], is_conditional: bool = False
) -> list[Normalization]:
    """`pairs` hold the variables as they came, even if the estimates are conditional."""
    results = list(map(_normalize_total, pairs, estimates, strict=True))
    indexes = [
        index
        for index, (pair, result) in enumerate(zip(pairs, results, strict=True))
        if result.shared_x
        and not (is_conditional or result.has_codes)
        and _has_numeric_sides(pair)
        and pair.x.column_count + pair.y.column_count > 2
    ]
    items = [
        (cross, pairs[index].sampler.effective_fraction, estimates[index].mi)
        for index in indexes
        for cross in (pairs[index].score_correlation, _trim_outliers(pairs[index]))
    ]
    shares = np.reshape(_compute_shares(items), (-1, 2, 2)).tolist()
    for index, (by_scores, by_values) in zip(indexes, shares, strict=True):
        # The ranks stand unless the values do clearly better, as they do for a rotated copy.
        x_share, y_share = by_values if sum(by_values) > sum(by_scores) + 0.01 else by_scores
        shared, _, h_x, h_y, _ = results[index]
        results[index] = Normalization(
            max(shared, x_share * h_x), max(shared, y_share * h_y), h_x, h_y
        )
    return results


def _has_numeric_sides(pair: VariablePair) -> bool:
    return all(side.is_numeric and not side.is_discrete for side in (pair.x, pair.y))


def _normalize_total(pair: VariablePair, estimate: Estimate) -> Normalization:
    """From the estimate alone, without the share of each direction."""
    x, y = pair.x, pair.y
    h_x, h_y = x.get_cached(compute_entropy), y.get_cached(compute_entropy)
    has_codes = False
    if pair.settings.method == "auto" and estimate.mi > 0 and y.is_numeric and y.may_be_classes:
        statistics = y.ranks.statistics[0]
        if statistics["kind"] == UNDECLARED and statistics["entropy"] > h_y and is_unordered(y, x):
            h_y, has_codes = float(statistics["entropy"]), True
    shared = min(estimate.mi, h_x, h_y)
    if not shared or has_codes or not _has_numeric_sides(pair):
        return Normalization(shared, shared, h_x, h_y, has_codes)
    # With more columns than rows, it may be found in more directions than the rows can show.
    direction_count = min(estimate.direction_count, x.direction_count, y.direction_count)
    shared = min(
        shared, min(estimate.mi / estimate.direction_count, NORMAL_ENTROPY) * direction_count
    )
    return Normalization(shared, shared, h_x, h_y)


def _trim_outliers(pair: VariablePair) -> CrossCorrelation:
    """The correlation of the values, without the rows that would dominate their variance."""
    if pair.x.has_light_tails and pair.y.has_light_tails:
        return pair.value_correlation
    norms = np.array(
        [linalg.compute_squared_norms(side.value_pca.whitened) for side in (pair.x, pair.y)]
    )
    is_inlier = (norms <= np.sort(norms)[:, [int(0.95 * (pair.row_count - 1))]]).all(axis=0)
    trimmed = pair.take_rows(np.flatnonzero(is_inlier))
    return (
        trimmed.value_correlation
        if trimmed.x.column_count and trimmed.y.column_count
        else pair.score_correlation
    )


def compute_entropy(side: RankedVariable) -> float:
    """1.42 nats per direction, or less where the values are too few to hold that much."""
    shannon = side.ranks.statistics["entropy"]
    total = float(
        np.where(side.ranks.is_nominal, shannon, np.minimum(shannon, NORMAL_ENTROPY)).sum()
    )
    if side.column_count < 2:
        return total
    total *= min(side.direction_count / side.feature_weights.sum(), 1)
    if side.joint_levels is None:
        return total
    return min(total, compute_shannon_entropy(np.bincount(side.joint_levels)))


def _compute_shares(items: Sequence[tuple[CrossCorrelation, float, float]]) -> list[float]:
    """For x and then y of each item: the share of its leading directions that the other side's
    components predict. An item also holds the effective sample fraction and the MI."""
    CrossCorrelation.matrix.get_all([cross for cross, _, _ in items])
    matrices, weights, settings, scales = [], [], [], []
    for cross, fraction, mi in items:
        n = fraction * cross.x.whitened.shape[1]
        for pca, other, matrix in (
            (cross.x, cross.y, cross.matrix),
            (cross.y, cross.x, cross.matrix.T),
        ):
            totals = pca.cumulative_weights
            count = min(max(int(n / _ROWS_PER_DIRECTION), 4), len(matrix), len(totals))
            matrices.append(matrix[:count, : max(int(n / ROWS_PER_COMPONENT), 1)])
            weights.append(pca.tapered_weights[:count])
            settings.append((min(NORMAL_ENTROPY, mi), n))
            max_share = totals[min(len(other.spectrum), len(totals)) - 1] / totals[-1]
            scales.append((NORMAL_ENTROPY * totals[count - 1], max_share))
    shapes = [matrix.shape for matrix in matrices]
    sums = map_groups(_sum_directions, shapes, matrices, weights, settings)
    return [min(total / scale, limit) for total, (scale, limit) in zip(sums, scales, strict=True)]


def _sum_directions(
    matrices: Sequence[np.ndarray],
    weights: Sequence[np.ndarray],
    settings: Sequence[tuple[float, float]],
) -> list[float]:
    """By item, the information in the canonical directions, weighted as their components are."""
    left, correlations, _ = linalg.compute_svd(np.array(matrices))
    parts, sums = (
        (left**2 * np.array(weights)[:, None]).cumsum(axis=2)[..., -1],
        np.empty(len(left)),
    )
    dx, dy = matrices[0].shape
    _sum_items(correlations, parts.copy(), np.array(settings), dx, dy, sums)
    return list(sums.tolist())


@kernel
def _sum_items(
    correlations: np.ndarray,
    weights: np.ndarray,
    settings: np.ndarray,
    dx: int,
    dy: int,
    sums: np.ndarray,
) -> None:
    for item in range(len(sums)):
        cap, n = settings[item, 0], settings[item, 1]
        sums[item] = _sum_capped_terms(correlations[item], weights[item], cap, n, dx, dy)


@inline_kernel
def _sum_capped_terms(
    correlations: np.ndarray, weights: np.ndarray, cap: float, n: float, dx: int, dy: int
) -> float:
    """The weighted sum of the Gaussian MI of descending correlations, each less its bias or else
    at `cap`. The directions at `cap` add no bias to the others."""
    bias, capped_count, total = compute_gaussian_bias(n, dx, dy) / len(weights), 0, 0.0
    for index in range(len(weights)):
        term = -0.5 * math.log(max(1 - correlations[index] ** 2, 1e-16))
        if index == capped_count and term - bias >= cap:
            capped_count, total = capped_count + 1, total + cap * weights[index]
            continue
        if index == capped_count:
            bias = compute_gaussian_bias(n - index, dx - index, dy - index) / (len(weights) - index)
        total += (term - bias) * weights[index]
    return total
