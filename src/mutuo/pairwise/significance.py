"""Adding p-values and intervals to a batch's records."""

import math

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch
from mutuo.estimators.conditional.pair import ConditionalPair
from mutuo.estimators.estimate import Estimate
from mutuo.estimators.pair import Settings, VariablePair
from mutuo.estimators.paper import PaperPair
from mutuo.estimators.selection import Batch, select_estimate
from mutuo.estimators.variable import RankedVariable
from mutuo.inference import permutation
from mutuo.inference.conditional import run_conditional_test
from mutuo.inference.intervals import compute_interval_radius
from mutuo.inference.schemes import choose_scheme
from mutuo.inference.shared_nulls import find_shared_nulls
from mutuo.inference.statistics import compute_column_statistics
from mutuo.pairwise.diagnostics import UNESTIMATED, Flag
from mutuo.pairwise.options import Options
from mutuo.runtime.blas import limit_blas_threads
from mutuo.runtime.threads import Executor

type Pair = VariablePair | ConditionalPair | PaperPair


def add_inference(
    batch: Batch,
    estimate: Estimate,
    records: np.ndarray,
    settings: Settings,
    options: Options,
    executor: Executor | None,
    tested: Batch | None = None,
) -> None:
    """`tested` is a pair to test in place of `batch`."""
    if not (options.permutations or options.confidence):
        return
    is_estimated = records["flags"] & UNESTIMATED == 0
    needs_test = is_estimated & bool(options.permutations)
    if isinstance(batch, ColumnBatch) and options.permutations:
        needs_test &= ~_test_with_shared_nulls(batch, estimate, records, options)
    for index in np.flatnonzero(is_estimated if options.confidence else needs_test).tolist():
        record, own = records[index], estimate.get_pair(index)
        pair = (
            VariablePair.from_batch(batch, index, settings)
            if isinstance(batch, ColumnBatch)
            else batch
        )
        with limit_blas_threads():
            if needs_test[index] and tested is not None and not isinstance(tested, ColumnBatch):
                _test_pair(tested, select_estimate(tested), record, options, executor)
            elif needs_test[index]:
                _test_pair(pair, own, record, options, executor)
        if options.confidence:
            record["interval_radius"] = radius = compute_interval_radius(
                pair, own.mi, options.confidence
            )
            record["flags"] |= Flag.NO_INTERVAL * math.isnan(radius)


def _test_with_shared_nulls(
    batch: ColumnBatch, estimate: Estimate, records: np.ndarray, options: Options
) -> np.ndarray:
    """Test the pairs whose rows are exchangeable, and return which those are."""
    is_exchangeable = (records["flags"] & (UNESTIMATED | Flag.ORDER_IGNORED) == 0) & (
        batch.windows == 0
    )
    is_exchangeable &= options.null != "shift" and not batch.design.has_groups
    is_exchangeable |= (records["flags"] & UNESTIMATED == 0) & (options.null == "shuffle")
    is_tested = np.zeros(len(batch), bool)
    if is_exchangeable.any():
        statistics = compute_column_statistics(batch, estimate)
        for pairs, null, is_tied in find_shared_nulls(
            batch, is_exchangeable, options.permutations, options.seed
        ):
            records["p_value"][pairs], is_tested[pairs] = (
                null.compute_p_values(statistics[pairs]),
                True,
            )
            if (
                not is_tied
            ):  # the estimate's null, unlike the statistic's, depends on the table's size
                records["null_level"][pairs] = null.get_null_level()
    records["flags"][is_tested] |= Flag.SHUFFLE_NULL
    return is_tested


def _test_pair(
    pair: Pair, estimate: Estimate, record: np.void, options: Options, executor: Executor | None
) -> None:
    x, y = _get_sides(pair)
    if not (x.column_count and y.column_count):
        record["p_value"], record["null_level"] = 1, 0  # a constant is the same in every order
        return
    scheme = choose_scheme(x, y, options.null, is_serial=pair.dependence.window > 0)
    shuffle_flag = (
        Flag.LOCAL_SHUFFLE_NULL if isinstance(pair, ConditionalPair) else Flag.SHUFFLE_NULL
    )
    record["flags"] |= (
        Flag.SHIFT_NULL * scheme.shifts | Flag.GROUP_NULL * scheme.swaps_groups or shuffle_flag
    )
    if permutation.needs_prewhitening(x, y, scheme):
        record["p_value"] = permutation.run_innovation_test(
            x, y, scheme, options.permutations, options.seed
        )
        record["flags"] |= Flag.PREWHITENED
    elif isinstance(pair, ConditionalPair):
        record["p_value"] = run_conditional_test(pair, estimate, scheme, options.permutations)
    else:
        null = permutation.permute_pair(pair, scheme, options.permutations, executor)
        record["p_value"] = null.compute_p_values(permutation.compute_statistic(pair, estimate))
        record["null_level"] = null.get_null_level()


def _get_sides(pair: Pair) -> tuple[RankedVariable, RankedVariable]:
    if isinstance(pair, ConditionalPair):
        return pair.x.variable, pair.y.variable
    if isinstance(pair, VariablePair):
        return pair.x, pair.y
    empty = np.zeros((1, pair.row_count))
    x, y = (
        RankedVariable.from_values(side.columns[:8] if side else empty, pair.design)
        for side in (pair.x, pair.y)
    )
    return (y, x) if x.sort_key < y.sort_key else (x, y)
