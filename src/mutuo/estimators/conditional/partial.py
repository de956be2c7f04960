"""The partial correlation: the parametric estimate, which carries weak conditional effects."""

import math

import numpy as np

from mutuo.estimators import gaussian, linalg
from mutuo.estimators.conditional.pair import ConditionalBatch, ConditionalPair
from mutuo.estimators.estimate import Estimate, Values, compute_gaussian_error

_MIN_LINEAR_SHARE = 0.9


def estimate_partial_gaussian(pair: ConditionalPair, floor: float = 0.0) -> Estimate:
    """`method="gaussian"`: the Gaussian copula estimate on linear residuals."""
    x, y = linalg.whiten(pair.x.features), linalg.whiten(pair.y.features)
    return gaussian.estimate_from_components([x], [y], [pair.effective_count])[0]


def estimate_partial_correlation(batch: ConditionalBatch, floor: Values = 0.0) -> Estimate:
    """Residuals are uncorrelated under conditional independence whatever their distribution, so
    this also holds for counts and binary variables."""
    share = np.maximum(*batch.get_attribute("resolved_share"))
    if not np.count_nonzero(share):
        return Estimate(math.nan)
    squares = batch.partial_correlations**2
    total, (x, y) = squares.sum(axis=-1), batch.indexes.reshape(2, -1)[:, 0].tolist()
    estimate = estimate_first_order(
        total,
        batch.norm_product,
        np.where(share > 0, share, math.nan),
        batch.effective_count,
        batch.dependence.effective_sample_fraction,
        len(batch.sides[x].whitened) * len(batch.sides[y].whitened),
        # Among continuous columns, later directions may be nonlinear functions of the first.
        1.0 if squares.shape[-1] == 1 or batch.sides[x].is_coarse else squares[0] / total,
    )
    return estimate._replace(null_error=estimate.null_error + batch.max_confounding**2 / 2)


def estimate_first_order(
    sum_of_squares: Values,
    norm_product: Values,
    resolved_share: Values,
    effective_count: Values,
    effective_fraction: Values,
    degrees: int = 1,
    counted_share: Values = 1.0,
) -> Estimate:
    """Σ r² / 2, the first-order term of the MI, from `degrees` partial correlations r.

    `norm_product` is N times their sampling variance, which a shared spread raises.
    """
    bias = norm_product / effective_count
    mi = resolved_share * counted_share * (sum_of_squares - bias) / 2
    null_error = resolved_share * bias / math.sqrt(2 * degrees)
    standard_error = np.hypot(compute_gaussian_error(mi, 1, effective_count), null_error)
    return Estimate(mi, standard_error, null_error * (2 - effective_fraction))


def is_linear(batch: ConditionalBatch, mi: Values, tolerance: Values = 0.0) -> Values:
    """By pair: whether the partial correlations account for nearly all of `mi`."""
    linear_mi = linalg.compute_gaussian_mi(batch.partial_correlations).sum(axis=-1)
    return linear_mi + tolerance > _MIN_LINEAR_SHARE * mi
