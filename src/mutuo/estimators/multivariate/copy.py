"""Variables that determine each other in some direction share infinite information."""

import math

import numpy as np

from mutuo.estimators.estimate import Estimate, Values, stack_estimates
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.pca import CrossCorrelation
from mutuo.estimators.univariate.copy import MIN_ROWS_FOR_COPY
from mutuo.estimators.variable import RankedVariable
from mutuo.estimators.variable_batch import VariableBatch

_TOLERANCE = 1e-12  # of a direction's variance: what single precision leaves unexplained


def estimate_linear_copy(batch: VariableBatch, floor: Values = 0.0) -> Estimate:
    shared_counts = {pair: _count_shared_columns(pair) for pair in batch.pairs}
    unshared = [pair for pair, count in shared_counts.items() if not count]
    CrossCorrelation.svd.get_all([pair.value_correlation for pair in unshared])
    return stack_estimates(
        Estimate(math.inf, direction_count=count) if count else _find_exact_directions(pair)
        for pair, count in shared_counts.items()
    )


def _count_shared_columns(pair: VariablePair) -> int:
    x_keys, y_keys = pair.x.get_cached(_collect_keys), pair.y.get_cached(_collect_keys)
    return len(x_keys & y_keys) * (pair.row_count >= MIN_ROWS_FOR_COPY)


def _collect_keys(side: RankedVariable) -> set[int]:
    """Of its continuous columns."""
    is_continuous = (3 * side.ranks.level_counts > 2 * side.row_count) & ~side.ranks.is_nominal
    return set(side.ranks.statistics["key"][is_continuous].tolist())


def _find_exact_directions(pair: VariablePair) -> Estimate:
    left, correlations, _ = pair.value_correlation.svd
    if not (count := sum(1 - r * r < _TOLERANCE for r in correlations.tolist())):
        return Estimate(math.nan)
    # A sum of integers, or an indicator, is exact too, and holds only its entropy.
    steps = np.diff(np.sort(left[:count].sum(axis=0) @ pair.x.value_pca.whitened))
    return Estimate(math.inf if np.mean(steps > 1e-9) > 2 / 3 else math.nan, direction_count=count)
