"""When each estimator runs. A rule sees the data and the current estimate, and costs little."""

import math
from typing import Any

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.codes import find_unordered_columns, is_unordered
from mutuo.estimators.column_batch import ColumnBatch
from mutuo.estimators.conditional.chain import has_mixed_types
from mutuo.estimators.conditional.pair import ConditionalBatch
from mutuo.estimators.conditional.partial import is_linear
from mutuo.estimators.conditional.strata import MIN_STRATUM_SIZE
from mutuo.estimators.estimate import ESTIMATOR_INDEX, Estimate
from mutuo.estimators.multivariate import cca, discriminant, manifold, mixture
from mutuo.estimators.multivariate.search import MIN_EFFECTIVE_FRACTION
from mutuo.estimators.pair import MAX_SCREENED_ROWS, MAX_SEARCHED_COLUMNS, VariablePair
from mutuo.estimators.pca import passes_normality_test

_MIN_ROWS_PER_CELL, _MIN_CODE_MI = 2, 0.03
_MIN_ROUGH_SHARE = 0.1  # von Neumann's ratio of the class means
_MAX_TABLE_SHORTFALL = 0.01  # nats
_MAX_RANK_MI = 0.4  # of ln N
_MAX_CHAINED_COLUMNS, _MAX_COARSE_LEVELS = 4, 20
_MIN_FITTED_ROWS = 100  # for a kernel or a graph
_MIN_MANIFOLD_COLUMNS = 17  # in fewer, neighbours among canonical variates do as well
_MAX_KERNEL_MI = 1.5  # nats in several directions, beyond which a kernel fit adds nothing
_MAX_CONDITIONAL_COLUMNS = 5  # of x and y together, for a neighbour search
_MIN_CONDITIONAL_MI = 0.02  # below it, the first-order estimate is accurate enough


def always(batch: Any, current: Estimate) -> bool:
    return True


def _is_from(current: Estimate, *names: str) -> Any:
    """Whether the current estimate comes from one of these estimators; by pair for a batch."""
    is_from = current.estimator == ESTIMATOR_INDEX[names[0]]
    for name in names[1:]:
        is_from = is_from | (current.estimator == ESTIMATOR_INDEX[name])
    return is_from


# Single columns. These rules return one boolean per pair.


def has_equal_ranks(batch: ColumnBatch, current: Estimate) -> np.ndarray:
    return np.asarray(np.equal(*batch.get_statistic("key")))


def has_numeric_sides(batch: ColumnBatch, current: Estimate) -> Any:
    return not batch.has_discrete_columns or ~(batch.is_nominal[0] | batch.is_nominal[1])


def has_classes(batch: ColumnBatch, current: Estimate) -> Any:
    return batch.has_discrete_columns and batch.is_discrete[0] | batch.is_discrete[1]


def needs_neighbors(batch: ColumnBatch, current: Estimate) -> np.ndarray:
    """Among codes, neighbouring values are unrelated, so the table replaces the search."""
    if not batch.has_discrete_columns:
        return np.asarray(current.mi < np.inf)
    x, y = batch.level_counts
    # The table subtracts the bias under independence, which is too much for a strong dependence.
    shortfall = (x - 1) * (y - 1) / (2 * batch.row_counts + 1) * -np.expm1(-current.mi)
    is_needed = ~_is_table_enough(batch) | (shortfall > _MAX_TABLE_SHORTFALL)
    is_needed &= current.mi < np.inf
    if np.count_nonzero(is_tied := batch.is_discrete[0] & batch.is_discrete[1] & is_needed):
        is_tied &= _is_from(current, "anova") & (current.mi > _MIN_CODE_MI)
        is_needed &= ~find_unordered_columns(batch, is_tied & ~batch.is_nominal).any(axis=0)
    return np.asarray(is_needed)


def _is_table_enough(batch: ColumnBatch) -> np.ndarray:
    """In a table with a few rows per cell, neighbours would smooth only the sparse cells."""
    x, y = batch.level_counts
    return np.asarray(x * y * _MIN_ROWS_PER_CELL <= np.maximum(batch.row_counts, 8))


def may_be_curve(batch: ColumnBatch, current: Estimate) -> np.ndarray:
    """A strong Gaussian dependence is none, unless the ranks are too coarse to tell."""
    is_resolved = (current.mi > 0.5) & (current.mi < _MAX_RANK_MI * np.log(batch.row_counts + 1))
    return np.asarray(~(is_resolved & _is_from(current, "copula", "regression")))


def needs_table(batch: ColumnBatch, current: Estimate) -> np.ndarray | bool:
    """Numbers are tabulated where the table is dense, or their order explains too little."""
    if not batch.has_discrete_columns:
        return False
    is_discrete = batch.is_discrete[0] & batch.is_discrete[1]
    is_unordered = batch.is_nominal[0] | batch.is_nominal[1] | _is_from(current, "anova", "knn")
    return np.asarray(is_discrete & (_is_table_enough(batch) | is_unordered))


# Vectors. These rules take one pair of a batch.


def has_numeric_target(pair: VariablePair, current: Estimate) -> bool:
    return pair.y.is_numeric and not pair.y.is_discrete


def has_few_cells(pair: VariablePair, current: Estimate) -> bool:
    return pair.x.has_few_cells or pair.y.has_few_cells


def is_tabular(pair: VariablePair, current: Estimate) -> bool:
    """Whether a side mixes classes and numbers, or a few related columns have many ties."""
    if pair.x.get_cached(has_mixed_types) or pair.y.get_cached(has_mixed_types):
        return True
    has_ties = 2 * min(pair.x.min_level_count, pair.y.min_level_count) < pair.row_count
    is_fine = max(pair.x.max_level_count, pair.y.max_level_count) > _MAX_COARSE_LEVELS
    return (
        has_ties
        and is_fine
        and pair.x.column_count <= _MAX_CHAINED_COLUMNS
        and len(pair.matches.x) > 0
        and not pair.is_gaussian  # and so merely rounded
    )


def is_searchable(pair: VariablePair, current: Estimate) -> bool:
    return pair.is_searchable and not _is_tabulated(pair)


def _is_tabulated(pair: VariablePair) -> bool:
    """Whether the rows of both sides repeat so often that the table is complete."""
    return pair.x.has_few_cells and pair.y.max_mi < math.inf


def has_class_target(pair: VariablePair, current: Estimate) -> bool:
    """Many numbers whose means are smooth are only rounded, and the regressions cover them."""
    y = pair.y
    if not y.may_be_classes or pair.row_count < 2 * discriminant.FOLD_COUNT:
        return False
    has_few_levels = y.max_level_count <= discriminant.MAX_QUADRATIC_CLASSES
    return has_few_levels or not y.is_numeric or is_unordered(y, pair.x, _MIN_ROUGH_SHARE)


def has_matches(pair: VariablePair, current: Estimate) -> bool:
    matches = pair.matches
    return len(matches.x) > 0 and bool(
        matches.nonlinear_count or pair.is_gaussian or not _is_resolved(pair, current)
    )


def may_have_noise_columns(pair: VariablePair, current: Estimate) -> bool:
    is_precise = current.mi > 0 and current.null_error < 0.015 * max(current.mi, 0.3)
    return not _is_resolved(pair, current) and not (is_precise and pair.is_gaussian)


def may_share_scale(pair: VariablePair, current: Estimate) -> bool:
    if pair.x.max_level_count <= _MAX_COARSE_LEVELS and pair.x.joint_levels is not None:
        return False
    return (
        pair.x.column_count > 2
        and not (pair.is_searchable and pair.x.has_light_tails)
        and not pair.is_gaussian
    )


def may_be_mixed_linearly(pair: VariablePair, current: Estimate) -> bool:
    if pair.row_count < 4 * cca.FOLD_COUNT or _is_resolved(pair, current):
        return False
    return not (_is_from(current, "copula") and pair.is_gaussian)


def may_be_manifold(pair: VariablePair, current: Estimate) -> bool:
    return (
        pair.y.column_count >= _MIN_MANIFOLD_COLUMNS
        and pair.row_count >= _MIN_FITTED_ROWS
        and not pair.dependence.window
        and 0 < current.mi < math.log(manifold.COORDINATE_COUNT) + 0.3
        and not (pair.x.score_pca.is_normal or pair.y.score_pca.is_normal)
    )


def has_non_normal_noise(pair: VariablePair, current: Estimate) -> bool:
    if pair.y.column_count > 1 or not pair.y.is_numeric:
        return False
    if pair.y.ranks.statistics["max_level_size"].max() ** 2 >= 2 * pair.row_count:
        return False
    if mixture.ROWS_PER_FEATURE * (len(pair.x.kernel_inputs) + 1) > pair.effective_count:
        return False
    if pair.hessian_metrics[0] is not None:
        return True
    forms = pair.y.scores, pair.y.value_pca.whitened
    residuals = (linalg.project_out(form, pair.x.kernel_inputs) for form in forms)
    return current.mi > 0 and not any(
        passes_normality_test(linalg.standardize(residual), pair.sampler.effective_fraction)
        for residual in residuals
    )


def has_nonlinear_directions(pair: VariablePair, current: Estimate) -> bool:
    if _is_tabulated(pair):
        return False
    is_large = current.direction_count > 1 and current.mi > _MAX_KERNEL_MI
    if pair.y.column_count > 1 and (is_large or _is_resolved(pair, current)):
        return False
    if pair.effective_count < _MIN_FITTED_ROWS or (
        pair.is_searchable and _is_from(current, "related")
    ):
        return False
    return any(metric is not None for metric in pair.hessian_metrics)


def _is_resolved(pair: VariablePair, current: Estimate) -> bool:
    """Whether the joint neighbour search leaves a fitted model nothing to add."""
    if not pair.is_searchable:
        return False
    nonlinear_count = pair.matches.nonlinear_count
    is_narrow = pair.x.column_count + pair.y.column_count < MAX_SEARCHED_COLUMNS
    if current.mi < 0.07 * math.log(pair.row_count) and is_narrow and not nonlinear_count:
        return True  # neighbourhoods do not blur so weak and smooth a dependence
    if pair.row_count > MAX_SCREENED_ROWS and pair.is_gaussian:
        return True  # with so many rows, the normal model has passed a powerful test
    if pair.y.column_count == 1 or not current.mi:
        return False
    if (
        current.direction_count == nonlinear_count == pair.y.column_count
        and current.mi > pair.search.mi
    ):
        return True  # single columns have overtaken the joint search
    is_extrapolated = pair.sampler.effective_fraction >= MIN_EFFECTIVE_FRACTION
    return bool(is_extrapolated and pair.search.smoothing_bias < 0.03 * current.mi < 0.1)


# Conditional pairs. These rules return one boolean per pair.


def has_discrete_sides(batch: ConditionalBatch, current: Estimate) -> Any:
    return batch.is_discrete[0] & batch.is_discrete[1]


def has_residuals(batch: ConditionalBatch, current: Estimate) -> Any:
    """What a class shares with a wide condition is beyond the residuals' estimate of the leak."""
    if batch.is_univariate or batch.condition.is_discrete:
        return ~has_discrete_sides(batch, current)
    return ~_has_class_side(batch)


def _has_class_side(batch: ConditionalBatch) -> Any:
    return batch.is_discrete[0] | batch.is_discrete[1]


def _is_nonlinear(batch: ConditionalBatch, current: Estimate) -> Any:
    """Whether the estimate exceeds the partial correlations' by enough to pay for a costly one."""
    return ~is_linear(
        batch, current.mi, np.minimum(current.standard_error, _MIN_CONDITIONAL_MI / 2)
    )


def may_vary_with_condition(batch: ConditionalBatch, current: Estimate) -> Any:
    """Whether the residuals' own MI may fall short of the conditional MI."""
    # The stratified table is exact.
    is_open = ~(has_discrete_sides(batch, current) & batch.condition.is_discrete)
    is_open &= current.mi < np.inf
    if not (np.count_nonzero(is_open) and batch.summary.column_count):
        return False
    if not batch.is_univariate:
        return True
    is_weak = (current.mi < _MIN_CONDITIONAL_MI) & (batch.is_adjusted[0] | batch.is_adjusted[1])
    varies = batch.has_interaction | (
        is_weak & _is_from(current, "residuals") & _is_nonlinear(batch, current)
    )
    if np.count_nonzero(may_leak := is_open & ~varies & ~is_weak & (current.mi > 0)):
        varies = varies | (batch.estimate_leaks(may_leak).max(axis=0) > _MIN_CONDITIONAL_MI)
    return is_open & varies


def has_large_classes(batch: ConditionalBatch, current: Estimate) -> Any:
    if not batch.condition.is_discrete:
        return False
    sizes = batch.condition.class_sizes
    is_large = sizes @ sizes >= MIN_STRATUM_SIZE * batch.row_count
    return is_large and may_vary_with_condition(batch, current)


def is_conditionally_searchable(batch: ConditionalBatch, current: Estimate) -> Any:
    is_narrow = batch.is_univariate or (
        sum(side.variable.column_count for side in batch.sides) <= _MAX_CONDITIONAL_COLUMNS
    )
    return is_narrow and may_vary_with_condition(batch, current)


def suits_chain_rule(batch: ConditionalBatch, current: Estimate) -> Any:
    """Between numbers, a difference of two estimates is too noisy to be the first evidence."""
    has_class = _has_class_side(batch)
    is_strong = (current.mi > _MIN_CONDITIONAL_MI) & (current.mi < np.inf)
    suits = has_class & (
        is_strong & (not batch.condition.is_discrete) if batch.is_univariate else True
    )
    if np.count_nonzero(is_numeric := ~has_class & is_strong):
        column_count = batch.get_attribute("original.column_count").sum(axis=0)
        is_narrow = column_count + batch.condition.variable.column_count < MAX_SEARCHED_COLUMNS
        has_ties = batch.get_attribute("original.has_ties").any(axis=0)
        suits = suits | is_numeric & is_narrow & (has_ties | _is_nonlinear(batch, current))
    return suits
