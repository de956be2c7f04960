"""The test of conditional independence: generalized covariances of residuals (Shah and Peters)."""

import math
from dataclasses import replace

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.conditional.conditioner import Conditioner
from mutuo.estimators.conditional.pair import ConditionalPair
from mutuo.estimators.conditional.residuals import Residuals
from mutuo.estimators.estimate import ESTIMATOR_INDEX, Estimate
from mutuo.estimators.ksg import compute_null_error
from mutuo.estimators.variable import RankedVariable
from mutuo.inference.permutation import NullDistribution
from mutuo.inference.schemes import PermutationScheme, compute_position_share, get_positions
from mutuo.inference.statistics import (
    NONLINEAR_PENALTY,
    combine_z_scores,
)
from mutuo.preprocessing.ranks import NOMINAL, concatenate_ranks, rank_values
from mutuo.runtime.distributions import convert_chi_square
from mutuo.runtime.threads import check_cancelled, split_range

_CELL_SIZE = 16  # rows with nearly the same condition
_MAX_FEATURES = 16
_TASK_VALUES = 100_000  # so that the permuted features stay in the cache
_ESTIMATE_PENALTY = 1.5  # in z-scores: a conditional estimate has a bias that permutations lack


def run_conditional_test(
    pair: ConditionalPair, estimate: Estimate, scheme: PermutationScheme, count: int
) -> float:
    """The p-value. Independent rows are shuffled within cells of similar condition (Runge)."""
    if scheme.swaps_groups and not scheme.shifts:
        pair, original = _condition_on_position(pair), pair
        estimate = estimate if pair is original else pair.settings.select(pair)
    is_shuffled = not (scheme.shifts or scheme.swaps_groups)
    is_linear = pair.condition.is_linear
    cells = np.zeros(pair.row_count, np.intp) if is_linear else pair.assign_cells(_CELL_SIZE)
    scheme = replace(scheme, design=pair.design, cells=cells if is_shuffled else None)
    (u, u_count), (v, v_count) = (
        _get_features(side, cells, is_linear) for side in (pair.x, pair.y)
    )
    coarse = 0 * cells if is_linear else pair.interaction_cells
    by_cell, starts = np.argsort(coarse, kind="stable"), np.r_[0, np.bincount(coarse).cumsum()[:-1]]
    u = u.take(by_cell, axis=1)

    def compute_statistics(orders: np.ndarray, scale: float = 1.0) -> np.ndarray:
        permuted = v.take(orders.take(by_cell, axis=1), axis=1)
        flat = permuted.reshape(-1, pair.row_count)
        z_scores = scale * (flat @ u.T) / np.sqrt(flat**2 @ (u**2).T + 1e-9)
        z_scores = z_scores.reshape(len(v), len(orders), len(u)).swapaxes(0, 1)
        statistics = combine_z_scores(z_scores, z_scores[:, :v_count, :u_count])
        if not 1 < len(starts) <= pair.row_count / 8:
            return statistics
        # A covariance may change sign with the condition, and cancel in the sum.
        products = permuted[0] * u[0]
        squares = np.add.reduceat(products, starts, 1) ** 2 / (
            np.add.reduceat(products**2, starts, 1) + 1e-9
        )
        return np.asarray(
            np.maximum(
                statistics,
                convert_chi_square(scale**2 * squares.sum(axis=1), len(starts)) - NONLINEAR_PENALTY,
            )
        )

    random, statistics = np.random.default_rng(pair.settings.seed), []
    for span in split_range(count, _TASK_VALUES / v.size):
        check_cancelled()
        statistics.append(compute_statistics(scheme.draw_orders(random, len(span))))
    # Residuals lie in a common subspace, which a permutation leaves unless it keeps to the cells.
    free_share = pair.free_share * (1 if is_shuffled else 1 - (cells.max() + 1) / pair.row_count)
    if not is_shuffled:  # a degree of freedom costs an effective row
        free_share *= max(
            1
            - max(pair.x.degrees, pair.y.degrees)
            / pair.row_count
            * (1 / pair.dependence.effective_sample_fraction - 1),
            0.5,
        )
    if is_shuffled and pair.condition.is_discrete:
        free_share = 1.0
    observed = compute_statistics(np.arange(pair.row_count)[None], math.sqrt(free_share))[0]
    observed -= (pair.max_confounding + pair.smoothing_bias) * math.sqrt(
        pair.row_count * free_share
    )
    if estimate.mi and not is_linear:
        observed = max(observed, _compute_nonlinear_statistic(pair, estimate))
    return float(NullDistribution(np.sort(np.concatenate(statistics))).compute_p_values(observed))


def _compute_nonlinear_statistic(pair: ConditionalPair, estimate: Estimate) -> float:
    """The z-score of what the estimate adds to the partial correlation."""
    linear = linalg.compute_gaussian_mi(
        linalg.compute_svd(linalg.compute_covariance(pair.x.whitened, pair.y.whitened))[1]
    ).sum()
    error = estimate.null_error
    if estimate.estimator != ESTIMATOR_INDEX["table"]:
        error = max(
            error,
            compute_null_error(
                pair.row_count, pair.settings.k, pair.effective_count / pair.row_count
            ),
        )
    return float((estimate.mi - linear) / (error + 1e-100) - _ESTIMATE_PENALTY)


def _get_features(side: Residuals, cells: np.ndarray, is_linear: bool) -> tuple[np.ndarray, int]:
    """Leading residuals and one nonlinear feature, centered by cell; and the linear count."""
    features = linear = side.whitened[:_MAX_FEATURES]
    if not is_linear and not side.variable.is_discrete:
        log_sizes = np.log(linalg.compute_squared_norms(linear) / len(linear) + 0.5)
        features = np.vstack([linear, side.project_out(log_sizes[None])])
    sizes = np.maximum(np.bincount(cells), 1)
    centered = [feature - (np.bincount(cells, feature) / sizes)[cells] for feature in features]
    return np.array(centered, np.float32), len(linear)


def _condition_on_position(pair: ConditionalPair) -> ConditionalPair:
    """Means that are locked to a trial's start bias the regressions, so they are given too."""
    positions, sides = get_positions(pair.design), (pair.x.original, pair.y.original)
    position_count = positions.max() + 1
    threshold = 3 * math.sqrt(2 * position_count) / pair.row_count
    if position_count < 3 or min(map(compute_position_share, sides)) < threshold:
        return pair
    ranks = concatenate_ranks(
        [pair.condition.variable.ranks, rank_values(positions[None], NOMINAL)]
    )
    extended = Conditioner(RankedVariable(ranks, pair.design), pair.settings).make_pair(*sides)
    return extended if isinstance(extended, ConditionalPair) else pair
