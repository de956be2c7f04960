"""What every estimator returns, and how two estimates are combined."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mutuo.runtime.jit import inline_kernel, kernel

type Values = Any  # an array with one value per pair of a batch, or one number for all of them

# The names that follow "auto/" in a result's `method`. An estimate holds an index into this.
ESTIMATOR_NAMES = (
    *("none", "copy", "copula", "regression", "anova", "knn", "table", "curve", "chain"),
    *("classifier", "pairs", "related", "radii", "directions", "manifold", "kernel", "mixture"),
    *("residuals", "strata", "difference"),
)
ESTIMATOR_INDEX = {name: index for index, name in enumerate(ESTIMATOR_NAMES)}

# The two ramps of firm shrinkage. `benchmarks/small_samples.py` measures their effect.
SIGNIFICANCE_RAMP = 2.5, 4.5  # in units of `null_error`
IMPROVEMENT_RAMP = 0.0, 3.0  # in units of `excess_error`


class Estimate(NamedTuple):
    mi: Values  # nats; NaN for a pair that the estimator does not suit
    standard_error: Values = 0.0
    null_error: Values = 0.0  # the standard deviation of `mi` for independent variables
    excess_error: Values = 0.0  # that of its difference from the estimates before it
    direction_count: Values = 1.0  # dimensions per side that carry the dependence
    estimator: Values = 0.0

    def get_pair(self, index: int) -> Estimate:
        return Estimate(
            *[field.item(index) if getattr(field, "ndim", 0) else field for field in self]
        )

    def to_array(self, pair_count: int) -> np.ndarray:
        array = np.empty((len(self), pair_count))
        for index, field in enumerate(self):
            array[index] = field
        return array


def stack_estimates(estimates: Iterable[Estimate]) -> Estimate:
    """Those of single pairs, as one of arrays."""
    return Estimate(*np.array(list(estimates), float).T)


def split_estimates(estimate: Estimate) -> list[Estimate]:
    """The inverse of `stack_estimates`."""
    return list(map(Estimate._make, estimate.to_array(len(estimate.mi)).T.tolist()))


_MI, _STANDARD_ERROR, _NULL_ERROR, _EXCESS_ERROR, _DIRECTION_COUNT, _ESTIMATOR = range(6)


def combine_estimates(current: Estimate, candidate: Estimate) -> Estimate:
    """`update_estimates` for one pair."""
    state = current.to_array(1)
    update_estimates(state, candidate.to_array(1), np.zeros(1, np.int64), np.zeros(1))
    return Estimate(*state[:, 0].tolist())


@kernel
def update_estimates(
    current: np.ndarray, candidates: np.ndarray, pairs: np.ndarray, min_significance: np.ndarray
) -> None:
    """Move current[:, pairs] towards the candidates by firm shrinkage (Gao and Bruce).

    A candidate's weight is the product of two ramps: one in its significance, and one in its gain
    over the current estimate. So the result is continuous in both estimates, is 0 where none is
    significant, and equals the candidate where that is clearly higher.
    """
    for index in range(len(pairs)):
        old, new = current[:, pairs[index]], candidates[:, index]
        if old[_STANDARD_ERROR] == 0 and old[_MI] == 0 and not np.isnan(new[_MI]):
            old[_STANDARD_ERROR] = new[_STANDARD_ERROR]  # a zero has the first estimator's error
        gain = new[_MI] - old[_MI]
        if not gain > 0:
            continue
        weight = _compute_weight(new, gain, min_significance[index], 0.0)
        if weight == 0:
            continue
        if weight > 0.5 or old[_MI] == 0:
            for field in range(_NULL_ERROR, len(old)):
                old[field] = new[field]
        old[_MI] = new[_MI] if weight == 1 else old[_MI] + weight * gain
        old[_STANDARD_ERROR] += weight * (new[_STANDARD_ERROR] - old[_STANDARD_ERROR])
        # On a ramp, the weight has a sampling error too.
        high = _compute_weight(new, gain, min_significance[index], 1.0)
        low = _compute_weight(new, gain, min_significance[index], -1.0)
        old[_STANDARD_ERROR] = np.hypot(
            old[_STANDARD_ERROR], gain * (high - low) / 2 if high > low else 0.0
        )


@kernel
def find_doubtful_candidates(
    current: np.ndarray,
    candidates: np.ndarray,
    pairs: np.ndarray,
    effective_fractions: np.ndarray,
    significance: np.ndarray,
) -> int:
    """Those that only dependence between the rows keeps from their full weight. For them, store
    the `significance` that they would have on independent rows. Returns their number."""
    count = 0
    for index in range(len(pairs)):
        new, fraction = candidates[:, index], effective_fractions[pairs[index]]
        has_gain = new[_MI] - current[_MI, pairs[index]] > new[_EXCESS_ERROR] / 2
        if has_gain and fraction < 1 and new[_MI] < SIGNIFICANCE_RAMP[1] * new[_NULL_ERROR]:
            error = new[_NULL_ERROR] * fraction / (2 - fraction)
            significance[index] = _ramp(new[_MI], error, SIGNIFICANCE_RAMP)
            count += significance[index] > 0
    return count


@inline_kernel
def _compute_weight(
    candidate: np.ndarray, gain: float, min_significance: float, shift: float
) -> float:
    """`shift` moves the candidate by that many of its errors."""
    null_error, excess_error = candidate[_NULL_ERROR], candidate[_EXCESS_ERROR]
    significance = _ramp(candidate[_MI] + shift * null_error, null_error, SIGNIFICANCE_RAMP)
    return max(significance, min_significance) * _ramp(
        gain + shift * excess_error, excess_error, IMPROVEMENT_RAMP
    )


@inline_kernel
def _ramp(value: float, scale: float, ends: tuple[float, float]) -> float:
    if value >= ends[1] * scale:
        return 1.0
    return max((value / scale - ends[0]) / (ends[1] - ends[0]), 0.0)


def compute_gaussian_error(mi: Values, direction_count: Values, effective_count: Values) -> Values:
    """The standard error of a Gaussian estimate: the pointwise MI has variance Σ r²."""
    variance = direction_count * -np.expm1(-2 * np.maximum(mi, 0) / direction_count)
    return np.sqrt((variance + direction_count / 2 / effective_count) / effective_count)
