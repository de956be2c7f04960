"""Dividing pairs of single columns, given a condition, into batches by what they need."""

from collections.abc import Iterator

import numpy as np

from mutuo.estimators.column_batch import MIN_ROWS_PER_CELL, ColumnBatch
from mutuo.estimators.conditional.condition import Condition
from mutuo.estimators.conditional.conditioner import Conditioner
from mutuo.estimators.conditional.linear import LinearBatch
from mutuo.estimators.conditional.pair import ConditionalBatch
from mutuo.estimators.conditional.residuals import Residuals
from mutuo.estimators.conditional.stratified import MAX_CLASS_COUNT, StratifiedBatch
from mutuo.estimators.pair import Settings
from mutuo.estimators.selection import ConditionalColumns
from mutuo.pairwise.blocks import Selection
from mutuo.preprocessing.bitsets import MAX_PACKED_LEVELS
from mutuo.runtime.threads import check_cancelled, split_range

_MAX_BATCH_VALUES = 400_000  # rows of all its pairs, so that it is short enough to interrupt
_MAX_BATCH_PAIRS = 4096  # of a batch whose cost hardly depends on the rows


def select_columns(x: Selection, y: Selection, settings: Settings) -> ColumnBatch:
    """The pairs without their condition, and as if the rows were independent."""
    blocks = x.block.columns, y.block.columns
    indexes = x.column_indexes, y.column_indexes
    return ColumnBatch(*blocks, *indexes, x.block.design, k=settings.k, method=settings.method)


def make_batches(
    sides: list[Selection], settings: Settings
) -> Iterator[tuple[np.ndarray, ConditionalColumns]]:
    """Sets of pairs, each with its batch. Any other pair needs a `ConditionalPair` of its own.

    `sides` are x, y and the condition, without missing values.
    """
    x, y, z = sides
    is_open = (x.block.widths[x.indexes] == 1) & (y.block.widths[y.indexes] == 1)
    if not np.count_nonzero(is_open):
        return
    columns, is_linear = select_columns(x, y, settings), settings.method == "gaussian"
    level_counts = columns.level_counts
    is_open &= (level_counts[0] > 1) & (level_counts[1] > 1)
    is_simple = is_open
    if not is_linear:
        is_class = columns.is_nominal | (
            level_counts**2 * MIN_ROWS_PER_CELL <= max(columns.design.row_count, 20)
        )
        is_simple = is_open & (is_class & (level_counts <= MAX_PACKED_LEVELS)).all(axis=0)

    simple_sets: list[np.ndarray] = []
    conditions: list[Condition] = []
    for index in dict.fromkeys(z.indexes[is_open].tolist()):
        conditioner, is_own = z.block.get_conditioner(index, settings), z.indexes == index
        if _is_simple(conditioner) and len(pairs := (is_own & is_simple).nonzero()[0]):
            simple_sets.append(pairs)
            conditions.append(conditioner.condition)
            is_own &= ~is_simple
        if not is_linear and len(pairs := (is_own & is_open).nonzero()[0]):
            yield from _make_residual_batches(pairs, x, y, conditioner)
    if not conditions:
        return
    pairs = np.concatenate(simple_sets)
    indexes = np.repeat(np.arange(len(conditions)), list(map(len, simple_sets)))
    size = min(_MAX_BATCH_PAIRS, 500 * _MAX_BATCH_VALUES / columns.design.row_count)
    for span in split_range(len(pairs), size):
        check_cancelled()
        part, own = pairs[span.start : span.stop], indexes[span.start : span.stop]
        i, j = columns.x_indexes[part], columns.y_indexes[part]
        given = conditions[own[0] : own[-1] + 1], own - own[0]
        if is_linear:
            yield part, LinearBatch(columns.take_pairs(part), *given)
        else:
            batch = ColumnBatch.from_columns(columns.x, columns.y, i, j, settings.k)
            yield part, StratifiedBatch(batch, *given)


def _is_simple(conditioner: Conditioner) -> bool:
    """Whether the regression on it is the same for every column."""
    condition = conditioner.condition
    if not conditioner.uses_all_rows:
        return False
    if condition.is_linear:
        return not condition.is_truncated
    return condition.is_discrete and condition.class_count <= MAX_CLASS_COUNT


def _make_residual_batches(
    pairs: np.ndarray, x: Selection, y: Selection, conditioner: Conditioner
) -> Iterator[tuple[np.ndarray, ConditionalBatch]]:
    # Residuals take many times the memory of their columns, so those of a batch are limited too.
    for span in split_range(len(pairs), _MAX_BATCH_VALUES / x.block.design.row_count):
        part = pairs[span.start : span.stop]
        positions: dict[Residuals, int] = {}
        indexes = np.empty((2, len(part)), np.intp)
        for side_indexes, (block, variables) in zip(indexes, (x, y), strict=True):
            lookup = np.full(len(block.variables), -1)
            for index in set(variables[part].tolist()):
                check_cancelled()
                if side := conditioner.get_batch_side(block.get_ranked(index)):
                    lookup[index] = positions.setdefault(side, len(positions))
            side_indexes[:] = lookup[variables[part]]
        if len(kept := ((indexes[0] >= 0) & (indexes[1] >= 0)).nonzero()[0]):
            batch = ConditionalBatch.from_sides(list(positions), indexes.take(kept, 1), conditioner)
            yield part[kept], batch
