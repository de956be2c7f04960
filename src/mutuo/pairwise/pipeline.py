"""A tile of pairs, from prepared variables to records.

Pairs form batches by kind: single columns, vectors, and single columns given a condition. Any other
pair is a batch of one. Every batch takes the same steps: estimate, normalize, flag, test.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch
from mutuo.estimators.conditional.pair import ConditionalPair
from mutuo.estimators.ksg import count_candidates
from mutuo.estimators.pair import Settings, VariablePair, measure_dependence, measure_dependences
from mutuo.estimators.paper import PaperPair
from mutuo.estimators.selection import ConditionalColumns, select_estimate, select_estimates
from mutuo.estimators.variable import RankedVariable
from mutuo.estimators.variable_batch import VariableBatch
from mutuo.pairwise import conditioning, description
from mutuo.pairwise.blocks import Selection, VariableBlock, split_by_complete_rows
from mutuo.pairwise.diagnostics import Flag
from mutuo.pairwise.options import Options
from mutuo.pairwise.records import allocate_records, mark_unestimated
from mutuo.pairwise.significance import add_inference
from mutuo.preprocessing.autocorrelation import INDEPENDENT
from mutuo.preprocessing.bitsets import MAX_PACKED_LEVELS
from mutuo.runtime.blas import limit_blas_threads
from mutuo.runtime.threads import Executor, check_cancelled, run_tasks, split_range

_MAX_BATCH_VALUES = 400_000  # short enough to interrupt, and to keep its copies small
_MAX_BATCHED_COLUMNS, _MAX_VECTOR_PAIRS = 32, 512

type Inputs = tuple[RankedVariable, RankedVariable]  # x and y, as they came


class Member(NamedTuple):
    """One variable of a block."""

    block: VariableBlock
    index: int  # type: ignore[assignment]


def estimate_tile(
    sides: list[Selection], options: Options, executor: Executor | None
) -> np.ndarray:
    """The record of each pair. `sides` are x, y and any condition."""
    x, y = sides[:2]
    records, design = allocate_records(len(x.indexes)), x.block.design
    settings = Settings(select_estimate, options.method, options.k, options.seed)
    is_single = (x.block.widths[x.indexes] == 1) & (y.block.widths[y.indexes] == 1)
    is_single &= options.method != "ksg" and len(sides) == 2 and design.row_count > options.k

    if len(singles := is_single.nonzero()[0]):
        columns = x.block.columns, y.block.columns
        is_cheap = not any(table.has_missing_values for table in columns) and (
            options.method == "gaussian"
            or max(table.ranks.level_counts.max() for table in columns) <= MAX_PACKED_LEVELS
        )
        for span in split_range(
            len(singles),
            _MAX_BATCH_VALUES * (50 if is_cheap else min(400 / options.k**2, 1)) / design.row_count,
        ):
            check_cancelled()
            pairs = singles[span.start : span.stop]
            i, j = (side.block.offsets[side.indexes[pairs]] for side in (x, y))
            batch = ColumnBatch.from_columns(*columns, i, j, options.k, options.method)
            records[pairs] = _estimate_columns(batch, settings, options, executor)
    if len(singles) < len(records):
        others = (~is_single).nonzero()[0]
        uses_blas = options.method != "ksg" or options.permutations
        with limit_blas_threads() if uses_blas else nullcontext():
            for pairs, complete in split_by_complete_rows([side.take(others) for side in sides]):
                records[others[pairs]] = _estimate_complete(complete, settings, options, executor)
    description.flag_missing_values(records, x.block, y.block, x.indexes, y.indexes)
    return records


def _estimate_columns(
    batch: ColumnBatch, settings: Settings, options: Options, executor: Executor | None
) -> np.ndarray:
    estimate = select_estimate(batch)
    records = description.describe_columns(batch, estimate, options)
    add_inference(batch, estimate, records, settings, options, executor)
    return records


def _estimate_complete(
    sides: list[Selection], settings: Settings, options: Options, executor: Executor | None
) -> np.ndarray:
    """The records of pairs that have no missing values."""
    records, row_count = allocate_records(len(sides[0].indexes)), sides[0].block.design.row_count
    if row_count <= options.k:
        records[:] = _refuse(row_count, 0, Flag.TOO_FEW_ROWS)
        return records
    is_pending = np.ones(len(records), bool)
    if len(sides) > 2 and options.method != "ksg":
        for pairs, batch in conditioning.make_batches(sides, settings):
            part, is_pending[pairs] = [side.take(pairs) for side in sides], False
            records[pairs] = _estimate_conditional_columns(batch, part, settings, options, executor)
    if len(sides) == 2 and options.method != "ksg":
        for indexes, inputs in _split_vector_batches(sides, settings):
            check_cancelled()
            is_pending[indexes] = False
            records[indexes] = _estimate_vectors(inputs, settings, options, executor)
    estimate_pair = _estimate_paper_pair if options.method == "ksg" else _estimate_pair
    for pair in is_pending.nonzero()[0].tolist():
        check_cancelled()
        members = _get_members(sides, pair)
        records[pair : pair + 1] = estimate_pair(members, settings, options, executor)
    return records


def _split_vector_batches(
    sides: list[Selection], settings: Settings
) -> Iterator[tuple[list[int], list[Inputs]]]:
    """The pairs of narrow vectors, with their variables. Wide ones gain nothing from a batch."""
    columns = (
        [_get_variable(Member(block, index), settings) for index in indexes.tolist()]
        for block, indexes in sides
    )
    inputs = list(zip(*columns, strict=True))
    pairs = [
        pair
        for pair, (x, y) in enumerate(inputs)
        if x.column_count
        and y.column_count
        and 2 < x.column_count + y.column_count <= _MAX_BATCHED_COLUMNS
    ]
    size = min(_MAX_BATCH_VALUES / sides[0].block.design.row_count, _MAX_VECTOR_PAIRS)
    for span in split_range(len(pairs), size):
        part = pairs[span.start : span.stop]
        yield part, [inputs[pair] for pair in part]


def _estimate_vectors(
    inputs: list[Inputs], settings: Settings, options: Options, executor: Executor | None
) -> np.ndarray:
    pairs = [
        VariablePair.from_variables(*variables, settings, dependence)
        for variables, dependence in zip(
            inputs, measure_dependences(*zip(*inputs, strict=True)), strict=True
        )
    ]
    estimates = select_estimates(VariableBatch(pairs))
    records = description.describe_variables(pairs, estimates, inputs, options)
    for index, (pair, estimate) in enumerate(zip(pairs, estimates, strict=True)):
        add_inference(pair, estimate, records[index : index + 1], settings, options, executor)
    return records


def _estimate_pair(
    members: list[Member], settings: Settings, options: Options, executor: Executor | None
) -> np.ndarray:
    batch, (x, y) = _make_batch(members, settings)
    if isinstance(batch, ColumnBatch):
        records = _estimate_columns(batch, settings, options, executor)
        for side in (x, y):
            records["flags"] |= description.flag_omitted_columns(side)
        return records
    estimate = select_estimate(batch)
    records = description.describe_variables([batch], [estimate], [(x, y)], options)
    add_inference(batch, estimate, records, settings, options, executor)
    return records


def _get_variable(member: Member, settings: Settings) -> RankedVariable:
    variable = member.block.get_ranked(member.index)
    return variable.decode_one_hot() if settings.method == "auto" else variable


def _get_members(sides: list[Selection], pair: int) -> list[Member]:
    return [Member(side.block, side.indexes.item(pair)) for side in sides]


def _estimate_conditional_columns(
    batch: ConditionalColumns,
    sides: list[Selection],
    settings: Settings,
    options: Options,
    executor: Executor | None,
) -> np.ndarray:
    estimate = select_estimate(batch)
    columns = conditioning.select_columns(sides[0], sides[1], settings)
    records = description.describe_conditional_columns(
        replace(columns, dependence=batch.dependence), estimate, options
    )
    for index in range(len(records) if options.permutations or options.confidence else 0):
        pair, own = _make_batch(_get_members(sides, index), settings)[0], estimate.get_pair(index)
        add_inference(pair, own, records[index : index + 1], settings, options, executor)
    return records


def _estimate_paper_pair(
    members: list[Member], settings: Settings, options: Options, executor: Executor | None
) -> np.ndarray:
    paper, flags = _make_paper_pair(members, settings)
    if count_candidates(paper.row_count, paper.sampler.window).min() < options.k:
        return _refuse(paper.row_count, paper.dependence.window, Flag.WINDOW_TOO_WIDE)
    # The paper has no conditional test, so that of the default method serves.
    needs_test = len(members) > 2 and options.permutations
    tested = _make_batch(members, replace(settings, method="auto"))[0] if needs_test else None
    estimate = select_estimate(paper)
    records = description.describe_paper_pair(paper, estimate, options)
    add_inference(paper, estimate, records, settings, options, executor, tested)
    records["flags"] |= flags
    return records


def _make_batch(
    members: list[Member], settings: Settings
) -> tuple[ColumnBatch | VariablePair | ConditionalPair, Inputs]:
    x, y = (_get_variable(member, settings) for member in members[:2])
    if len(members) > 2:
        block, index = members[2]
        return block.get_conditioner(index, settings).make_pair(x, y), (x, y)
    if x.column_count == y.column_count == 1:
        first = np.zeros(1, np.int64)
        batch = ColumnBatch.from_columns(
            x.as_columns, y.as_columns, first, first, settings.k, settings.method
        )
        return batch, (x, y)
    return VariablePair.from_variables(x, y, settings), (x, y)


def _make_paper_pair(members: list[Member], settings: Settings) -> tuple[PaperPair, int]:
    design = members[0].block.design
    threaded = design.row_count > 4000 and all(block.widths[index] <= 3 for block, index in members)
    sides = run_tasks(
        lambda member: member.block.get_standardized(member.index, settings.seed),
        members,
        threaded=threaded,
    )
    dependence = INDEPENDENT
    if not design.is_independent:
        dependence = measure_dependence(*(block.get_ranked(index) for block, index in members[:2]))
    x, y, condition, *_ = *(points for _, points in sides), None
    flags = description.flag_standardization([standardized for standardized, _ in sides], design)
    return PaperPair(x, y, condition, design, dependence, settings), flags


def _refuse(row_count: int, window: int, flag: int) -> np.ndarray:
    records = allocate_records(1)
    records["n"], records["n_effective"], records["window"] = row_count, row_count, window
    mark_unestimated(records, 0, flag)
    return records
