"""Lower bounds from the share R² of one column's normal scores that the other explains.

Normal scores are Gaussian, and Gaussian noise is the worst case, so I(X; Y) >= -ln(1 - R²) / 2
for any regression of Y's scores on X. These estimates have the lowest variance, and so carry
small samples and weak effects.
"""

import math

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch, ColumnPairs
from mutuo.estimators.estimate import Estimate, Values
from mutuo.estimators.packed_tables import PackedTables, is_packed, sum_products
from mutuo.estimators.polynomials import BASIS_SIZE
from mutuo.preprocessing.bitsets import MAX_PACKED_LEVELS
from mutuo.preprocessing.ranks import NOMINAL, UNDECLARED, Ranks, find_level_end
from mutuo.runtime.jit import inline_kernel, kernel, reduction_kernel
from mutuo.runtime.loops import dot

_MIN_BIAS_ROWS = 20  # a series with fewer effective rows is limited by `null_error`, not by bias
_MAX_R_SQUARED = 0.999  # beyond it, rounding to single precision decides
# These estimates are so precise that shrinking them less lowers their error.
_NULL_ERROR_DISCOUNT, _EXCESS_SHARE = 0.6, 0.7
_NO_BASES = (np.empty((0, 0, 0), np.float32),) * 2


def estimate_copula(batch: ColumnBatch, floor: Values = 0.0) -> Estimate:
    """The linear regression: the Gaussian copula estimate."""
    estimates = np.zeros((4, len(batch)))
    _regress_linear(batch.kernel_arguments, batch.tables, estimates)
    return Estimate(*estimates[:3])


def estimate_polynomial(batch: ColumnBatch, floor: Values = 0.0) -> Estimate:
    """The regression on a few smooth functions, in the better of the two directions."""
    estimates = np.zeros((4, len(batch)))
    level_bases = bases = _NO_BASES
    if len(batch.tables.counts):
        level_bases = batch.x.level_basis, batch.y.level_basis
    if not len(batch.tables.counts) or batch.level_counts.max() > MAX_PACKED_LEVELS:
        bases = batch.x.basis, batch.y.basis
    _regress_on_basis(batch.kernel_arguments, bases, batch.tables.counts, level_bases, estimates)
    return Estimate(*estimates)


def estimate_anova(batch: ColumnBatch, floor: Values = 0.0) -> Estimate:
    """The regression on classes. Numbers that repeat are also tried as class codes."""
    estimates = np.zeros((4, len(batch)))
    _regress_on_classes(batch.kernel_arguments, estimates)
    return Estimate(*estimates)


@inline_kernel
def _store_estimate(
    r_squared: float,
    variance: float,
    degrees: int,
    n: int,
    fraction: float,
    estimate: np.ndarray,
    discount: float = _NULL_ERROR_DISCOUNT,
) -> None:
    """Keep the higher of `estimate` and this regression's bound.

    `variance` is that of the target's scores. It is below 1 under ties, whose share of the
    variance no regression explains.
    """
    effective_count = n * fraction
    # Equal ranks show that R² is near 1, and not that it is 1.
    unexplained = max(1 - r_squared, 4 / n**3)
    bias_count = max(min(n, effective_count + _MIN_BIAS_ROWS), degrees + 2.0)
    unexplained *= (bias_count - 1.5) / max(bias_count - 1.5 - degrees, 0.5)
    explained = variance * (1 - unexplained)
    mi = -0.5 * math.log(1 - explained)
    if not estimate[0] >= mi:
        spread = variance * math.sqrt(degrees / 2)
        null_count = n * fraction / (2 - fraction)  # an effective sample size is itself uncertain
        estimate[0], estimate[2] = mi, spread / max(null_count - degrees - 1.5, 0.5)
        estimate[1] = math.sqrt(
            max(explained, 0.0) / effective_count + (spread / effective_count) ** 2
        )
        estimate[3] = estimate[2] * (degrees > 1) * _EXCESS_SHARE
        estimate[2] -= discount * spread / n


@inline_kernel
def _has_scores(ranks: Ranks, column: int) -> bool:
    statistics = ranks.statistics[column]
    return bool(statistics.kind != NOMINAL and statistics.level_count > 1)


@kernel
def _regress_linear(pairs: ColumnPairs, tables: PackedTables, estimates: np.ndarray) -> None:
    for pair in range(len(pairs.x_indexes)):
        i, j, estimates[0, pair] = pairs.x_indexes[pair], pairs.y_indexes[pair], np.nan
        if _has_scores(pairs.x, i) and _has_scores(pairs.y, j):
            x, y = pairs.x.statistics[i], pairs.y.statistics[j]
            if is_packed(x.level_count, y.level_count):
                u, v = tables.x_scores[i, : x.level_count], tables.y_scores[j, : y.level_count]
                is_transposed = x.key < y.key  # for symmetry to the bit
                if is_transposed:
                    u, v = v, u
                total = sum_products(tables.counts[pair], is_transposed, u, v)
            else:
                total = dot(pairs.x.scores[i, : x.row_count], pairs.y.scores[j])
            _store_estimate(
                (total / x.row_count) ** 2 / (x.score_variance * y.score_variance),
                max(x.score_variance, y.score_variance),
                1,
                x.row_count,
                pairs.effective_fractions[pair],
                estimates[:, pair],
            )


@reduction_kernel
def _compute_r_squared(basis: np.ndarray, target: np.ndarray, n: int) -> float:
    """`basis` has an even number of functions."""
    total = np.float32(0)
    for first in range(0, len(basis), 2):
        u, v, a, b = basis[first], basis[first + 1], np.float32(0), np.float32(0)
        for row in range(n):
            a, b = a + u[row] * target[0, row], b + v[row] * target[0, row]
        total += a * a + b * b
    return float(total / n**2)


@kernel
def _regress_on_basis(
    pairs: ColumnPairs,
    bases: tuple[np.ndarray, np.ndarray],
    tables: np.ndarray,
    level_bases: tuple[np.ndarray, np.ndarray],
    estimates: np.ndarray,
) -> None:
    for pair in range(len(pairs.x_indexes)):
        i, j, estimates[0, pair] = pairs.x_indexes[pair], pairs.y_indexes[pair], np.nan
        if not (_has_scores(pairs.x, i) and _has_scores(pairs.y, j)):
            continue
        statistics, columns = (pairs.x.statistics[i], pairs.y.statistics[j]), (i, j)
        for side in range(2):
            source, target = statistics[side], statistics[1 - side]
            if source.level_count <= 2:
                continue
            degrees, n = min(source.level_count - 1, BASIS_SIZE), source.row_count
            has_table = is_packed(source.level_count, target.level_count)
            functions = level_bases if has_table else bases
            basis, target_basis = (
                functions[side][columns[side]],
                functions[1 - side][columns[1 - side]],
            )
            if has_table:
                r_squared, v = 0.0, target_basis[0, : target.level_count]
                for degree in range(degrees):
                    u = basis[degree, : source.level_count]
                    r_squared += (sum_products(tables[pair], side == 1, u, v) / n) ** 2
            else:
                r_squared = _compute_r_squared(basis[: degrees + degrees % 2], target_basis, n)
            _store_estimate(
                min(r_squared, _MAX_R_SQUARED),
                target.score_variance,
                degrees,
                n,
                pairs.effective_fractions[pair],
                estimates[:, pair],
            )


@reduction_kernel
def _sum_between_classes(order: np.ndarray, levels: np.ndarray, scores: np.ndarray) -> float:
    start, total = 0, 0.0
    while start < len(order):
        stop, level_sum = find_level_end(order, levels, start), 0.0
        for row in order[start:stop]:
            level_sum += scores[np.uint32(row)]
        start, total = stop, total + level_sum**2 / (stop - start)
    return total


@kernel
def _regress_on_classes(pairs: ColumnPairs, estimates: np.ndarray) -> None:
    for pair in range(len(pairs.x_indexes)):
        estimates[0, pair] = np.nan
        sides = (pairs.x, pairs.x_indexes[pair]), (pairs.y, pairs.y_indexes[pair])
        for side in range(2):
            (source, i), (target, j) = sides[side], sides[1 - side]
            classes, variance = source.statistics[i], target.statistics[j].score_variance
            n, level_count = classes.row_count, classes.level_count
            may_be_codes = classes.kind == UNDECLARED and BASIS_SIZE + 1 < level_count <= n / 2
            is_nominal = classes.kind == NOMINAL and level_count < n - 2
            if (is_nominal or may_be_codes) and _has_scores(target, j):
                between = _sum_between_classes(
                    source.order[i, :n], source.levels[i], target.scores[j]
                )
                _store_estimate(
                    between / (n * variance),
                    variance,
                    level_count - 1,
                    n,
                    pairs.effective_fractions[pair],
                    estimates[:, pair],
                    _NULL_ERROR_DISCOUNT * is_nominal,  # a guess at codes needs full evidence
                )
