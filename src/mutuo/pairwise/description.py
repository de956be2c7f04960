"""From a batch and its estimates to records: entropies, sample sizes and diagnostic flags."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import chdtri

from mutuo.estimators.column_batch import ColumnBatch
from mutuo.estimators.conditional.pair import ConditionalPair
from mutuo.estimators.estimate import (
    ESTIMATOR_NAMES,
    SIGNIFICANCE_RAMP,
    Estimate,
    Values,
    stack_estimates,
)
from mutuo.estimators.normalization import Normalization, normalize_columns, normalize_pairs
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.paper import PaperPair
from mutuo.estimators.variable import ROWS_PER_COMPONENT, RankedVariable
from mutuo.pairwise.blocks import VariableBlock
from mutuo.pairwise.diagnostics import UNESTIMATED, Flag
from mutuo.pairwise.options import Options
from mutuo.pairwise.records import allocate_records, mark_unestimated
from mutuo.preprocessing.autocorrelation import INDEPENDENT, SerialDependence
from mutuo.preprocessing.missingness import MIN_MISSING_COUNT, find_informative_missingness
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.preprocessing.standardization import Standardized

_NULL_LEVEL_RATE = 0.01  # of independent pairs exceed `null_level`; 0.05 with permutations
_MAX_TESTED_COLUMNS = 32
_MAX_ENTROPY_SHARE = 0.95  # beyond it, the entropy limits an estimate, and not the sample size
_ASSUMPTIONS = {
    "copy": Flag.COPY,
    "copula": Flag.GAUSSIAN_MODEL,
    "classifier": Flag.HELD_OUT_BOUND,
    "mixture": Flag.HELD_OUT_BOUND,
    "kernel": Flag.HELD_OUT_BOUND,
    "difference": Flag.HELD_OUT_BOUND,
    "pairs": Flag.SUM_OF_DIRECTIONS,
    "directions": Flag.SUM_OF_DIRECTIONS,
    "related": Flag.COLUMN_SUBSET,
}
_FLAG_BY_ESTIMATOR = np.array([_ASSUMPTIONS.get(name, 0) for name in ESTIMATOR_NAMES])


def describe_columns(batch: ColumnBatch, estimate: Estimate, options: Options) -> np.ndarray:
    records = _start_records(len(batch), estimate, batch.row_counts, batch.dependence)
    null_levels = _compute_column_null_levels(batch, _get_null_rate(options))
    records["null_level"] = null_levels / np.maximum(records["n_effective"], 1)
    records["flags"] = _flag_columns(batch, estimate)
    _finish_records(records, normalize_columns(batch, estimate), batch.design, options)
    if batch.is_kept is not None:
        mark_unestimated(records, records["n"] <= options.k, Flag.TOO_FEW_ROWS)
    return records


def describe_paper_pair(pair: PaperPair, estimate: Estimate, options: Options) -> np.ndarray:
    records = _start_records(1, estimate, pair.design.row_count, pair.dependence)
    records["null_level"] = SIGNIFICANCE_RAMP[1] * estimate.null_error
    _finish_records(
        records, _normalize_paper(pair, estimate, options, records), pair.design, options
    )
    return records


def describe_variables(
    pairs: Sequence[VariablePair | ConditionalPair],
    estimates: Sequence[Estimate],
    inputs: Sequence[tuple[RankedVariable, RankedVariable]],
    options: Options,
) -> np.ndarray:
    """`inputs` are x and y, which a pair may have put in another order or form.

    Either all the pairs are conditional, or none is.
    """
    design, rate = inputs[0][0].design, _get_null_rate(options)
    dependence = SerialDependence(*np.array([pair.dependence for pair in pairs]).T)
    records = _start_records(len(pairs), stack_estimates(estimates), design.row_count, dependence)
    originals = [
        pair
        if isinstance(pair, VariablePair) and {pair.x, pair.y} == {x, y}
        else VariablePair.from_variables(x, y, pair.settings, INDEPENDENT)
        for pair, (x, y) in zip(pairs, inputs, strict=True)
    ]
    normalizations = normalize_pairs(originals, estimates, isinstance(pairs[0], ConditionalPair))
    fields = np.array(normalizations, float)
    is_swapped = np.array([pair.x is not x for pair, (x, _) in zip(originals, inputs, strict=True)])
    fields = np.where(is_swapped[:, None], fields[:, [1, 0, 3, 2, 4]], fields).T
    degrees = (len(x.feature_columns) * len(y.feature_columns) for x, y in inputs)
    null_levels = [
        _compute_null_level(max(min(count, design.row_count), 1), rate) for count in degrees
    ]
    records["null_level"] = null_levels / np.maximum(records["n_effective"], 1)
    records["width"] = [max(min(x.column_count, y.column_count), 1) for x, y in inputs]
    records["flags"] = list(map(_flag_variables, pairs, estimates, inputs, strict=True))
    _finish_records(
        records, Normalization(*fields)._replace(has_codes=fields[4] > 0), design, options
    )
    return records


def _get_null_rate(options: Options) -> float:
    return 0.05 if options.permutations else _NULL_LEVEL_RATE


def _start_records(
    count: int, estimate: Estimate, n: Values, dependence: SerialDependence
) -> np.ndarray:
    records, effective_counts = allocate_records(count), n * dependence.effective_sample_fraction
    records["mi"], records["estimator"] = estimate.mi, estimate.estimator
    records["n"], records["n_effective"], records["window"] = n, effective_counts, dependence.window
    min_errors = 0.5 / np.maximum(effective_counts, 1)
    records["standard_error"] = np.maximum(estimate.standard_error, min_errors)
    return records


def _finish_records(
    records: np.ndarray, normalization: Normalization, design: SamplingDesign, options: Options
) -> None:
    shared_x, shared_y, h_x, h_y, has_codes = normalization
    records["shared_x"], records["shared_y"] = shared_x, shared_y
    records["h_x"], records["h_y"] = h_x, h_y
    mi, windows, flags = records["mi"], records["window"], records["flags"]
    flags |= Flag.CLASS_CODES * has_codes
    if options.method != "ksg":
        is_capped = (mi > 1.02 * np.maximum(h_x, h_y)) & (mi < np.inf)
        flags |= Flag.NMI_CAPPED * (is_capped & (shared_x >= h_x))
    if not design.is_independent:
        is_group = (windows >= design.total_count) & design.has_groups
        flags |= np.where(is_group, Flag.GROUP_EFFECT, Flag.AUTOCORRELATION) * (windows > 0)
        if design.theiler and not design.has_groups:
            is_short = records["n"] <= options.k + 2 * design.theiler
            mark_unestimated(records, is_short, Flag.WINDOW_TOO_WIDE)


def describe_conditional_columns(
    columns: ColumnBatch, estimate: Estimate, options: Options
) -> np.ndarray:
    """`columns` are the pairs as they came, with the serial dependence of their residuals."""
    records = describe_columns(columns, estimate, options)
    limits = np.where(columns.is_discrete, columns.get_statistic("entropy"), math.inf).min(axis=0)
    is_limited = _is_saturated(estimate.mi, records["n_effective"]) & (estimate.mi > 0)
    records["flags"] |= (records["flags"] & UNESTIMATED == 0) * (
        _FLAG_BY_ESTIMATOR[estimate.estimator.astype(np.intp)] & ~Flag.GAUSSIAN_MODEL
        | Flag.SAMPLE_SIZE_LIMIT * (is_limited & (estimate.mi < _MAX_ENTROPY_SHARE * limits))
    )
    return records


def _is_saturated(mi: Values, effective_count: Values) -> Values:
    return mi > np.log(np.maximum(effective_count, 1)) - 2


def _normalize_paper(
    pair: PaperPair, estimate: Estimate, options: Options, records: np.ndarray
) -> Normalization:
    if not (pair.counts and pair.x and pair.y):
        return Normalization(0.0, 0.0, 0.0, 0.0)
    h_x, h_y, h_xy = pair.counts.compute_entropies(
        pair.x.dims, pair.y.dims, options.measure or "volume"
    )
    records["width"] = min(pair.x.dims, pair.y.dims)
    records["flags"] |= Flag.NEGATIVE_ENTROPY * (
        min(h_x, h_y, h_xy if options.norm == "joint" else 1) <= 0
    )
    return Normalization(estimate.mi, estimate.mi, h_x, h_y)


@lru_cache(maxsize=1024)
def _compute_null_level(degrees: int, rate: float) -> float:
    """N times the MI that independent variables exceed at this rate. 2 N MI is a centered χ²."""
    return (float(chdtri(degrees, rate)) - degrees) / 2


def _compute_column_null_levels(batch: ColumnBatch, rate: float) -> np.ndarray | float:
    if not batch.has_discrete_columns:
        return _compute_null_level(1, rate)
    is_class = batch.is_nominal | batch.is_dense_table
    degrees = np.multiply(*np.where(is_class, batch.level_counts - 1, 1))
    degrees = np.maximum(np.minimum(degrees, batch.row_counts), 1)
    levels = np.bincount(degrees).astype(float)  # by number of degrees
    for count in levels.nonzero()[0].tolist():
        levels[count] = _compute_null_level(count, rate)
    return np.asarray(levels[degrees])


def _flag_columns(batch: ColumnBatch, estimate: Estimate) -> np.ndarray:
    flags = Flag.COPY * (estimate.estimator == ESTIMATOR_NAMES.index("copy"))
    if batch.has_discrete_columns:
        is_constant, is_identifier = (
            batch.level_counts < 2,
            batch.is_nominal & (2 * batch.level_counts > batch.row_counts),
        )
        flags |= Flag.X_CONSTANT * is_constant[0] | Flag.Y_CONSTANT * is_constant[1]
        flags |= Flag.X_IDENTIFIER * is_identifier[0] | Flag.Y_IDENTIFIER * is_identifier[1]
    if batch.design.is_series is None:
        is_serial = (
            batch.x.is_autocorrelated[batch.x_indexes] & batch.y.is_autocorrelated[batch.y_indexes]
        )
        flags |= Flag.ORDER_IGNORED * is_serial
    return np.asarray(flags)


def flag_omitted_columns(side: RankedVariable) -> int:
    flags = Flag.CONSTANT_COLUMNS * bool(side.constant_count)
    return (flags | Flag.COPIED_COLUMNS * bool(side.copy_count)) * bool(side.column_count)


def _is_identifier(side: RankedVariable) -> bool:
    return bool(2 * side.ranks.level_counts[side.ranks.is_nominal].max(initial=0) > side.row_count)


def _flag_variables(
    batch: VariablePair | ConditionalPair,
    estimate: Estimate,
    inputs: tuple[RankedVariable, RankedVariable],
) -> int:
    x, y = inputs
    flags: int = _FLAG_BY_ESTIMATOR.item(int(estimate.estimator))
    if isinstance(batch, ConditionalPair):
        flags = flags & ~Flag.GAUSSIAN_MODEL | Flag.WIDE_CONDITION * batch.condition.is_truncated
    if batch.settings.method != "auto":
        flags &= ~Flag.GAUSSIAN_MODEL
    for side, constant, identifier in (
        (x, Flag.X_CONSTANT, Flag.X_IDENTIFIER),
        (y, Flag.Y_CONSTANT, Flag.Y_IDENTIFIER),
    ):
        flags |= side.get_cached(flag_omitted_columns) | constant * (not side.column_count)
        flags |= identifier * side.get_cached(_is_identifier)
    if x.design.is_series is None and all(
        side.as_columns.is_autocorrelated.any() for side in (x, y)
    ):
        flags |= Flag.ORDER_IGNORED
    n = batch.effective_count
    is_truncated = max(x.column_count, y.column_count) > n / ROWS_PER_COMPONENT
    if 0 < estimate.mi < min(x.max_mi, y.max_mi) * _MAX_ENTROPY_SHARE and (
        is_truncated or (not flags & Flag.GAUSSIAN_MODEL and _is_saturated(estimate.mi, n))
    ):
        flags |= Flag.SAMPLE_SIZE_LIMIT
    return flags


def flag_standardization(sides: list[Standardized], design: SamplingDesign) -> int:
    """For `method="ksg"`. `sides` are x, y and any condition."""
    x, y = sides[:2]
    flags = Flag.X_CONSTANT * (not len(x.values)) | Flag.Y_CONSTANT * (not len(y.values))
    for side in sides:
        flags |= Flag.CONSTANT_COLUMNS * bool(side.constant_count and len(side.values))
        flags |= Flag.TIES_JITTERED * bool(side.tied_count)
    n = design.row_count
    if design.is_series is None and all(
        len(side.values)
        and np.einsum("i,i", side.values[0, 1:], side.values[0, :-1]) > max(n / 2, 3 * math.sqrt(n))
        for side in (x, y)
    ):
        flags |= Flag.ORDER_IGNORED
    return flags


def flag_missing_values(
    records: np.ndarray, x: VariableBlock, y: VariableBlock, i: np.ndarray, j: np.ndarray
) -> None:
    records["missing_count"] = missing_counts = x.design.row_count - records["n"]
    if not np.count_nonzero(missing_counts):
        return
    flags = Flag.MISSING_VALUES * (missing_counts > 0)
    for own, other, own_indexes, other_indexes, flag in (
        (x, y, i, j, Flag.X_MISSINGNESS),
        (y, x, j, i, Flag.Y_MISSINGNESS),
    ):
        (tested, rows), (others, columns) = (
            np.unique(index_list, return_inverse=True)
            for index_list in (own_indexes, other_indexes)
        )
        masks = [own.missing[index] for index in tested.tolist()]
        if all(mask is None or mask.sum() < MIN_MISSING_COUNT for mask in masks):
            continue
        missing = np.array(
            [np.zeros(x.design.row_count, bool) if mask is None else mask for mask in masks]
        )
        widths = np.minimum(other.widths[others], _MAX_TESTED_COLUMNS)
        starts = widths.cumsum() - widths
        selected = np.repeat(other.offsets[others] - starts, widths) + np.arange(widths.sum())
        is_informative = find_informative_missingness(
            missing, other.columns.ranks.select_columns(selected)
        )
        flags |= flag * np.logical_or.reduceat(is_informative, starts, axis=1)[rows, columns]
    records["flags"] |= flags * (records["flags"] & UNESTIMATED == 0)
