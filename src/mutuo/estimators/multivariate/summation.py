"""Adding up the information in pairs of single directions.

If u is independent of the u's before it, I(U, u; V, v) >= I(U; V) + I(u; v), and likewise for v.
So pairs are taken in turn, and each counts only as far as it is independent of the earlier ones
on one side. Clusters and curved manifolds reappear in pair after pair, and count once.
"""

import math

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.estimate import Estimate
from mutuo.estimators.multivariate.redundancy import MIN_Z_SCORE, RedundancyTest
from mutuo.estimators.pair import VariablePair
from mutuo.runtime.threads import check_cancelled

_MAX_TESTED_ROWS, _MAX_SINGLE_STEPS = 3000, 7
_ROWS_PER_PAIR = 30  # effective rows of a series; with fewer, redundancy could not be detected
_MAX_PRETESTED_PAIRS = 16  # whose linear redundancy is cheap to check first


def sum_pairs(
    mi: np.ndarray,
    scores: tuple[np.ndarray, np.ndarray],
    indexes: tuple[np.ndarray, np.ndarray],
    pair: VariablePair,
    floor: float,
    has_own_columns: bool = False,
) -> Estimate:
    """NaN as soon as the sum cannot exceed `floor`.

    mi[i] is between scores[0][indexes[0][i]] and scores[1][indexes[1][i]], which are the columns of
    `pair` or functions of them.
    """
    if sum(mi.tolist()) <= floor:
        return Estimate(math.nan)
    n, sampler = pair.effective_count, pair.sampler
    mi = np.where(mi == np.inf, 1.5 * math.log(pair.row_count), mi)
    order = (-mi).argsort(kind="stable")[: np.count_nonzero(2 * n * mi > MIN_Z_SCORE**2)]
    if pair.dependence.window:
        order = order[: max(int(n / _ROWS_PER_PAIR), 1)]
    if (gains := mi[order]).sum() <= floor:
        return Estimate(math.nan)
    if len(order) > 1:
        rank = max(min(pair.row_count, _MAX_TESTED_ROWS) // 2, 2)  # that a test can resolve
        rows = sampler.sample_rows(_MAX_TESTED_ROWS)
        selected = (
            side[columns[order]].take(rows, 1)
            for side, columns in zip(scores, indexes, strict=True)
        )
        sides = np.array(list(map(linalg.standardize, selected)), np.float32)
        if len(order) < _MAX_PRETESTED_PAIRS:
            linear = _GramSchmidtSum(sides, gains)
            linear.add(np.arange(len(order)), gains)
            if linear.gains.sum() <= floor:
                return Estimate(math.nan)
            # Between jointly normal columns, all redundancy is linear.
            if has_own_columns and n > _ROWS_PER_PAIR * pair.x.column_count and pair.is_gaussian:
                return _sum_gains(linear.gains, n)
        tested = _remove_redundancy(sides[:, :rank], gains[:rank], min(len(rows), n))
        is_independent = (
            len(order) > rank
            and np.mean(tested > 0) > 0.9
            and min(map(_test_correlations, sides)) < MIN_Z_SCORE
        )
        gains = np.r_[tested, gains[rank:] * is_independent]
    return _sum_gains(gains, n)


def _sum_gains(gains: np.ndarray, n: float) -> Estimate:
    error = math.sqrt(float(-np.expm1(-2 * gains).sum()) / n)
    return Estimate(float(gains.sum()), error, 0.0, error / 2, max(int(np.count_nonzero(gains)), 1))


def _test_correlations(variates: np.ndarray) -> float:
    """A z-score for the sum of all squared correlations (Schott), from the smaller Gram matrix."""
    (count, n), gram = variates.shape, (variates.T @ variates).astype(float)
    total = (np.einsum("ij,ij", gram, gram) / n**2 - count) / 2
    return float((total - count * (count - 1) / 2 / (n - 1)) * n / count)


def _remove_redundancy(sides: np.ndarray, mi: np.ndarray, n: float) -> np.ndarray:
    """What each pair adds. The tests are the cost, so they run only as the count grows by half."""
    total, test = _GramSchmidtSum(sides, mi), RedundancyTest(sides, mi, n)
    limits, pending = mi.copy(), np.arange(len(mi))
    while len(pending):
        check_cancelled()
        added, pending = np.split(
            pending, [total.count // 2 if total.count > _MAX_SINGLE_STEPS else 1]
        )
        total.add(added, limits)
        if len(pending := pending[~test.find_untestable_pairs(total.count)[pending]]):
            limits[pending] = np.minimum(limits[pending], test.limit_gains(added, pending))
            pending = pending[limits[pending] > mi[pending] / 4]
    return total.gains


class _GramSchmidtSum:
    """Each pair's information, less what the earlier pairs explain of it linearly."""

    def __init__(self, sides: np.ndarray, mi: np.ndarray) -> None:
        self._mi, self._row_count = mi, sides.shape[2]
        self._grams = sides @ sides.swapaxes(1, 2)
        self._grams /= self._row_count
        self.gains, self.count = np.zeros(len(mi)), 0

    def add(self, pairs: np.ndarray, limits: np.ndarray) -> None:
        for i in pairs.tolist():
            variances = self._grams[:, i, i : i + 1]
            unexplained = max(variances.max(), 1e-6) / max(1 - self.count / self._row_count, 1e-6)
            share = (limits[i] - max(-0.5 * math.log(unexplained), 0)) / self._mi[i]
            # Small differences of noisy estimates would add up, so they are shrunk.
            if (gain := self._mi[i] * min(share, 2 * share - 0.6)) > 0:
                self.gains[i], self.count = gain, self.count + 1
                pivots = (
                    self._grams[:, i, i:]
                    * (variances > 1e-3)
                    / np.sqrt(np.maximum(variances, 1e-3))
                )
                self._grams[:, i:, i:] -= pivots[:, :, None] * pivots[:, None, :]
