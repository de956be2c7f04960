"""The estimate without the columns that show no dependence, which would only add noise."""

import math

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.estimate import Estimate
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.variable import RankedVariable
from mutuo.runtime.distributions import compute_threshold

_MAX_ROUNDS = 8
_MAX_RELATED_SHARE = 0.6  # of the columns; with more there is little to leave out


def estimate_related_columns(pair: VariablePair, floor: float = 0.0) -> Estimate:
    x, y = pair.x, pair.y
    in_x, in_y = (mask.copy() for mask in pair.matches.is_related)
    max_count = _MAX_RELATED_SHARE * (x.column_count + y.column_count) + 0.7
    if not in_x.any() or in_x.sum() + in_y.sum() > max_count:
        return Estimate(math.nan)
    _select_forward(x, in_x, y.scores[in_y[y.feature_columns]], pair.effective_count)
    _select_forward(y, in_y, x.scores[in_x[x.feature_columns]], pair.effective_count)
    if in_x.all() and in_y.all():
        return Estimate(math.nan)
    return pair.estimate_between(
        x.select_columns(np.flatnonzero(in_x)), y.select_columns(np.flatnonzero(in_y))
    )


def _select_forward(
    x: RankedVariable, is_selected: np.ndarray, targets: np.ndarray, n: float
) -> None:
    """Also select the columns that have a significant partial correlation with a target."""
    for _ in range(_MAX_ROUNDS):
        selected = linalg.whiten(x.scores[is_selected[x.feature_columns]], max(x.row_count // 4, 1))
        residuals = linalg.standardize(linalg.project_out(targets, selected))
        tolerances = 1 - (linalg.compute_covariance(x.scores, selected) ** 2).sum(axis=1)
        partial = np.abs(linalg.compute_covariance(x.scores, residuals)).max(axis=1)
        z_scores = partial / np.sqrt(tolerances.clip(1e-3)) * math.sqrt(max(n - len(selected), 1))
        columns = x.feature_columns[z_scores > compute_threshold(z_scores.size * len(residuals))]
        if is_selected[columns].all():
            return
        is_selected[columns] = True
