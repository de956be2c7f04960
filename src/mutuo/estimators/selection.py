"""The table of estimators, and the rule that combines their estimates.

Every estimator has the signature `estimate(batch, floor=0.0) -> Estimate`, and may return NaN
once it cannot exceed `floor`. A new one is a function, and a row of ESTIMATORS.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mutuo.estimators import discrete, gaussian, paper
from mutuo.estimators import skip_rules as rules
from mutuo.estimators.column_batch import ColumnBatch
from mutuo.estimators.conditional import (
    chain,
    difference,
    linear,
    partial,
    residual_mi,
    strata,
    stratified,
)
from mutuo.estimators.conditional.knn import estimate_conditional_knn
from mutuo.estimators.conditional.linear import LinearBatch
from mutuo.estimators.conditional.pair import ConditionalBatch, ConditionalPair
from mutuo.estimators.conditional.stratified import StratifiedBatch
from mutuo.estimators.estimate import (
    ESTIMATOR_INDEX,
    Estimate,
    find_doubtful_candidates,
    split_estimates,
    stack_estimates,
    update_estimates,
)
from mutuo.estimators.multivariate import (
    cells,
    directions,
    discriminant,
    kernel,
    manifold,
    matched,
    mixture,
    radii,
    related,
)
from mutuo.estimators.multivariate.copy import estimate_linear_copy
from mutuo.estimators.multivariate.knn import estimate_joint_knn
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.paper import PaperPair
from mutuo.estimators.univariate import copy, curve, knn, regression
from mutuo.estimators.variable_batch import VariableBatch
from mutuo.runtime.threads import check_cancelled

type Batch = ColumnBatch | VariablePair | ConditionalPair | PaperPair
type ConditionalColumns = ConditionalBatch | StratifiedBatch | LinearBatch


class Estimator(NamedTuple):
    name: str  # as a result's `method` reports it
    estimate: Callable[[Any, Any], Estimate]
    applies: Callable[[Any, Estimate], Any] = rules.always


def _map_pairs(estimate: Callable[[Any, float], Estimate]) -> Callable[..., Estimate]:
    """An estimator of batches, from one that takes a pair at a time."""

    def estimate_batch(batch: ConditionalBatch | VariableBatch, floor: Any = 0.0) -> Estimate:
        if isinstance(batch, ConditionalPair):
            return estimate(batch, floor)
        estimates = []
        for pair, pair_floor in enumerate((np.zeros(len(batch)) + floor).tolist()):
            check_cancelled()
            estimates.append(estimate(batch.get_pair(pair), pair_floor))
        return stack_estimates(estimates)

    return estimate_batch


# By method and kind of batch, in order of variance and then of cost.
ESTIMATORS: dict[tuple[str, type], list[Estimator]] = {
    ("auto", ColumnBatch): [
        Estimator("copy", copy.estimate_copy, rules.has_equal_ranks),
        Estimator("copula", regression.estimate_copula),
        Estimator("regression", regression.estimate_polynomial, rules.has_numeric_sides),
        Estimator("anova", regression.estimate_anova, rules.has_classes),
        Estimator("knn", knn.estimate_knn, rules.needs_neighbors),
        Estimator("table", discrete.estimate_table, rules.needs_table),
        Estimator("curve", curve.estimate_curve, rules.may_be_curve),
    ],
    ("auto", VariableBatch): [
        Estimator("copy", estimate_linear_copy),
        Estimator("copula", gaussian.estimate_normal_model, rules.has_numeric_target),
        Estimator("table", _map_pairs(cells.estimate_on_cells), rules.has_few_cells),
        Estimator("chain", _map_pairs(chain.estimate_by_chain_rule), rules.is_tabular),
        Estimator("knn", estimate_joint_knn, rules.is_searchable),
        Estimator(
            "classifier", _map_pairs(discriminant.estimate_discriminant), rules.has_class_target
        ),
        Estimator("pairs", matched.estimate_matched_columns, rules.has_matches),
        Estimator(
            "related", _map_pairs(related.estimate_related_columns), rules.may_have_noise_columns
        ),
        Estimator("radii", _map_pairs(radii.estimate_from_norms), rules.may_share_scale),
        Estimator(
            "directions", _map_pairs(directions.estimate_directions), rules.may_be_mixed_linearly
        ),
        Estimator("manifold", _map_pairs(manifold.estimate_on_manifold), rules.may_be_manifold),
        Estimator("mixture", _map_pairs(mixture.estimate_mixture), rules.has_non_normal_noise),
        Estimator("kernel", _map_pairs(kernel.estimate_kernel_cca), rules.has_nonlinear_directions),
    ],
    ("auto", ConditionalBatch): [
        Estimator("copula", partial.estimate_partial_correlation),
        Estimator("table", _map_pairs(strata.estimate_stratified_table), rules.has_discrete_sides),
        Estimator("residuals", residual_mi.estimate_residual_mi, rules.has_residuals),
        Estimator("strata", _map_pairs(strata.estimate_within_classes), rules.has_large_classes),
        Estimator("knn", _map_pairs(estimate_conditional_knn), rules.is_conditionally_searchable),
        Estimator("difference", _map_pairs(difference.estimate_difference), rules.suits_chain_rule),
    ],
    ("auto", StratifiedBatch): [
        Estimator("copula", stratified.estimate_partial_correlation),
        Estimator("table", stratified.estimate_table),
    ],
    ("gaussian", ColumnBatch): [
        Estimator("copy", copy.estimate_copy, rules.has_equal_ranks),
        Estimator("copula", regression.estimate_copula),
    ],
    ("gaussian", VariableBatch): [
        Estimator("copy", estimate_linear_copy),
        Estimator("copula", gaussian.estimate_gaussian),
    ],
    ("gaussian", ConditionalBatch): [Estimator("copula", partial.estimate_partial_gaussian)],
    ("gaussian", LinearBatch): [Estimator("copula", linear.estimate_partial_gaussian)],
}


def select_estimate(batch: Batch | ConditionalColumns) -> Estimate:
    """With a number in each field for a pair, and otherwise an array."""
    if isinstance(batch, ColumnBatch):
        return _run_estimators(batch, (batch.method, ColumnBatch))
    if isinstance(batch, PaperPair):
        return paper.estimate_paper(batch)
    if isinstance(batch, LinearBatch):
        return _run_estimators(batch, ("gaussian", LinearBatch))
    if isinstance(batch, StratifiedBatch):
        estimate = _run_estimators(batch, ("auto", StratifiedBatch))
        return estimate._replace(mi=np.minimum(estimate.mi, batch.max_mi))
    method, excluded = batch.settings.method, batch.settings.excluded
    if isinstance(batch, ConditionalBatch):
        estimate = _run_estimators(batch, (method, ConditionalBatch), excluded)
        mi = batch.limit_estimate(estimate.mi) if method == "auto" else estimate.mi
        return estimate._replace(mi=float(mi) if isinstance(batch, ConditionalPair) else mi)
    if not (batch.x.column_count and batch.y.column_count) or batch.row_count <= batch.settings.k:
        return Estimate(0.0)
    if batch.as_batch:
        return select_estimate(batch.as_batch).get_pair(0)
    return select_estimates(VariableBatch([batch]))[0]


def select_estimates(batch: VariableBatch) -> list[Estimate]:
    """For each pair. None is of two single columns, and there are more rows than k."""
    method = batch.settings.method
    if method == "auto" and len(batch) > 1:
        batch.run_screens()
    estimate = _run_estimators(batch, (method, VariableBatch), batch.settings.excluded)
    if method == "auto":
        np.minimum(estimate.mi, [pair.max_mi for pair in batch.pairs], out=estimate.mi)
    return split_estimates(estimate)


def _run_estimators(
    batch: ColumnBatch | VariableBatch | ConditionalColumns,
    key: tuple[str, type],
    excluded: tuple[str, ...] = (),
) -> Estimate:
    """Those of ESTIMATORS[key]."""
    method, state = key[0], np.zeros((len(Estimate._fields), len(batch)))
    arrays = Estimate(*state)  # of views, which follow `state`
    arrays.direction_count.fill(1)
    current, evidence = _view_estimates(batch, arrays), None
    if method == "auto" and isinstance(batch, ColumnBatch | VariableBatch):
        evidence = None if batch.design.is_independent else _SerialEvidence(batch)
    for name, estimate, applies in ESTIMATORS[key]:
        if name in excluded or not len(pairs := _find_applicable(batch, applies, current)):
            continue
        if len(pairs) < len(batch):
            assert isinstance(batch, ColumnBatch | ConditionalBatch | VariableBatch)
            candidate = estimate(batch.take_pairs(pairs), arrays.mi[pairs])
        else:
            candidate = estimate(batch, arrays.mi if isinstance(current, list) else current.mi)
        if isinstance(candidate.mi, float) and math.isnan(candidate.mi):
            continue
        candidates, min_significance = candidate.to_array(len(pairs)), np.zeros(len(pairs))
        candidates[-1] = ESTIMATOR_INDEX[name]
        if method == "gaussian":
            min_significance.fill(1)
        elif evidence:
            evidence.add_significance(state, candidates, pairs, min_significance)
        update_estimates(state, candidates, pairs, min_significance)
        current = _view_estimates(batch, arrays)
    return arrays if isinstance(current, list) else current


def _view_estimates(batch: object, arrays: Estimate) -> Estimate | list[Estimate]:
    """As the skip rules for this kind of batch take them."""
    if isinstance(batch, ConditionalPair):
        return arrays.get_pair(0)
    return split_estimates(arrays) if isinstance(batch, VariableBatch) else arrays


def _find_applicable(
    batch: Any, applies: Callable[[Any, Estimate], Any], current: Estimate | list[Estimate]
) -> np.ndarray:
    """The indexes of the pairs for which a skip rule holds."""
    if isinstance(current, list):
        cases = zip(batch.pairs, current, strict=True)
        holds = [
            estimate.mi < math.inf and bool(applies(pair, estimate)) for pair, estimate in cases
        ]
        return np.flatnonzero(holds)
    is_final = isinstance(batch, ConditionalPair) and current.mi == math.inf
    mask = not is_final and applies(batch, current)
    if isinstance(mask, np.ndarray):
        return np.asarray(mask.nonzero()[0])
    return np.arange(len(batch) if mask else 0)


class _SerialEvidence:
    """An estimate that only few effective rows make insignificant stands if the innovations
    prove a dependence."""

    def __init__(self, batch: ColumnBatch | VariableBatch) -> None:
        self._batch, self._weights = batch, np.full(len(batch), math.nan)
        self._fractions = np.zeros(len(batch)) + batch.dependence.effective_sample_fraction

    def add_significance(
        self, state: np.ndarray, candidates: np.ndarray, pairs: np.ndarray, significance: np.ndarray
    ) -> None:
        if find_doubtful_candidates(state, candidates, pairs, self._fractions, significance):
            doubtful = pairs[is_doubtful := significance > 0]
            if pending := doubtful[np.isnan(self._weights[doubtful])].tolist():
                self._weights[pending] = self._batch.compute_evidence(pending)
            significance[is_doubtful] *= self._weights[doubtful]
