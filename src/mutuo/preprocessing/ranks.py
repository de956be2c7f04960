"""Columns as ranks and normal scores, which are invariant under monotone transformations.

Tied rows share one score, so nothing here depends on row order or on a seed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mutuo.inputs.columns import Column
from mutuo.inputs.values import stack_columns
from mutuo.preprocessing.row_tables import fill_quantiles, get_row_tables
from mutuo.runtime.jit import inline_kernel, kernel, reduction_kernel
from mutuo.runtime.threads import run_tasks, split_range

COLUMN_STATISTICS = np.dtype(
    [
        ("row_count", np.int64),  # rows that are not missing
        ("level_count", np.int64),  # distinct values
        ("max_level_size", np.int64),
        ("singleton_count", np.int64),  # levels of one row
        ("key", np.int64),  # equal for columns that are monotone functions of each other
        ("kind", np.int64),
        ("entropy", np.float64),  # Shannon entropy of the levels
        ("score_variance", np.float64),  # 1 without ties
    ]
)
# Values of `kind`. An UNDECLARED column of numbers may also be read as class codes.
UNDECLARED, NUMERIC, NOMINAL, TIME = range(4)

_MIN_TASK_VALUES, _MAX_TASK_VALUES = 9000, 60_000
_MAX_MOVES_PER_ROW = 8  # of the insertion sort that completes a sort of truncated values
_INFINITE_KEY = np.array(np.inf).view(np.int64).item()


class Ranks(NamedTuple):
    """Columns of equal length. Each array but `statistics` is (column_count, row_count)."""

    values: np.ndarray  # float64; infinite where missing
    order: np.ndarray  # the rows that are present, by level; tied rows in row order
    levels: np.ndarray  # index of each row's distinct value; -1 where missing
    scores: np.ndarray  # the mean normal score of the level's ranks; 0 where missing
    statistics: np.ndarray  # one COLUMN_STATISTICS record per column

    @property
    def column_count(self) -> int:
        return len(self.values)

    @property
    def row_count(self) -> int:
        return int(self.values.shape[1])

    @property
    def level_counts(self) -> np.ndarray:
        return self.statistics["level_count"]

    @property
    def is_nominal(self) -> np.ndarray:
        """By column. A binary column is never nominal, since either order is equivalent."""
        return np.asarray(self.statistics["kind"] == NOMINAL)

    def select_columns(self, columns: slice | np.ndarray | list[int]) -> Ranks:
        return Ranks(*[array[columns] for array in self])

    def get_column(self, index: int) -> Ranks:
        return self if self.column_count == 1 else self.select_columns(slice(index, index + 1))

    def truncate_rows(self, row_count: int) -> Ranks:
        """The first `row_count` rows, where `compact_columns` put all the values."""
        if row_count == self.row_count:
            return self
        values, order, levels, scores = (array[:, :row_count].copy() for array in self[:4])
        return Ranks(values, order, levels, scores, self.statistics)

    def take_rows(self, rows: np.ndarray) -> Ranks:
        return _rank_incomplete(self.values.take(rows, axis=1), self.statistics["kind"])

    def reorder_rows(self, orders: np.ndarray) -> Ranks:
        """One complete column in each of several row orders, or several columns in one."""
        levels = self.levels.take(orders, axis=1).reshape(-1, self.row_count)
        reordered = rank_values(levels, self.statistics["kind"])  # integers need no sort
        return reordered._replace(values=self.values.take(orders, axis=1).reshape(levels.shape))

    def compact_columns(self, columns: np.ndarray, is_kept: np.ndarray) -> Ranks:
        """columns[i] ranked on the rows is_kept[i], which move to the front. Nothing is sorted."""
        compacted = _allocate_ranks(np.empty(is_kept.shape))
        compacted.statistics[:] = self.statistics[columns]
        by_size = np.count_nonzero(is_kept, axis=1).argsort()  # equal sizes share their quantiles
        _compact(self, columns, is_kept, by_size, _allocate_workspace(self.row_count), compacted)
        return compacted


def rank_columns(columns: Sequence[Column]) -> Ranks:
    return _rank_incomplete(
        stack_columns(columns), np.array([_get_kind(column) for column in columns])
    )


def _get_kind(column: Column) -> int:
    if column.labels is not None:
        return NOMINAL
    return TIME if column.is_time else NUMERIC if column.is_declared_numeric else UNDECLARED


def rank_values(values: np.ndarray, kinds: np.ndarray | int = NUMERIC) -> Ranks:
    """Rank each row of computed values. None is missing: kernels rely on equal row counts."""
    is_finite = values.dtype.kind != "f" or np.isfinite(values).all()
    return _rank_incomplete(values if is_finite else np.nan_to_num(values), kinds)


def _rank_incomplete(values: np.ndarray, kinds: np.ndarray | int) -> Ranks:
    """Rank each row of `values`, in which infinity marks a missing value."""
    ranks = _allocate_ranks(np.ascontiguousarray(values, float))
    ranks.statistics["kind"] = kinds

    def rank_span(span: range) -> None:
        is_whole = len(span) == ranks.column_count
        part = ranks if is_whole else ranks.select_columns(slice(span.start, span.stop))
        # Sorting values with their row in the low bits is much faster than argsort.
        keys, key_counts = part.scores.view(np.int64), np.empty(len(span), np.int64)
        row_mask, workspace = (
            (1 << ranks.row_count.bit_length()) - 1,
            _allocate_workspace(ranks.row_count),
        )
        part.scores[:, : _make_keys(part.values, row_mask, keys, key_counts)].sort()
        index = 0
        while (index := _rank(part, keys, key_counts, row_mask, index, workspace)) < len(span):
            rows = keys[index, : key_counts[index]] & row_mask  # the low bits decided too often
            keys[index, : len(rows)] = rows[part.values[index, rows].argsort()]

    task_size = min(_MAX_TASK_VALUES, max(values.size / 2, _MIN_TASK_VALUES))
    run_tasks(rank_span, split_range(ranks.column_count, task_size / max(ranks.row_count, 1)))
    return ranks


def concatenate_ranks(parts: Sequence[Ranks]) -> Ranks:
    return parts[0] if len(parts) == 1 else Ranks(*map(np.concatenate, zip(*parts, strict=True)))


def encode_rows(ranks: Ranks, max_count: float = math.inf) -> np.ndarray:
    """An index for each distinct row. Later columns are ignored once there are `max_count`."""
    codes = ranks.levels[0].astype(np.int64) + (ranks.levels[0].min() < 0)
    count, is_dense = int(codes.max()) + 1, True
    for levels, radix in zip(ranks.levels[1:], (ranks.level_counts[1:] + 1).tolist(), strict=True):
        if count * radix >= 2**62:  # renumbering takes a sort, so it waits until it is needed
            codes, is_dense = _renumber(codes, count), True
            count = int(codes.max()) + 1
        if is_dense and count > max_count:
            break
        codes, count, is_dense = codes * radix + (levels + 1), count * radix, False
    return np.asarray(codes) if is_dense else _renumber(codes, count)


def _renumber(codes: np.ndarray, count: int) -> np.ndarray:
    """Codes below `count` as consecutive ones, in the same order."""
    if count > 4 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])


@inline_kernel
def find_level_end(order: np.ndarray, levels: np.ndarray, start: int) -> int:
    """The first index into `order` past the rows that are tied with order[start]."""
    level, low, step = levels[order[start]], start, 1
    while low + step < len(order) and levels[order[low + step]] == level:
        low, step = low + step, 2 * step
    while step > 1:
        step //= 2
        low += step * (low + step < len(order) and levels[order[low + step]] == level)
    return low + 1


def _allocate_ranks(values: np.ndarray) -> Ranks:
    return Ranks(
        values,
        np.empty(values.shape, np.int32),
        np.empty(values.shape, np.int32),
        np.empty(values.shape),
        np.empty(len(values), COLUMN_STATISTICS),
    )


class _Workspace(NamedTuple):
    level_sizes: np.ndarray
    cursors: np.ndarray
    level_scores: np.ndarray
    quantiles: np.ndarray  # the normal score of each rank, and last the row count that they are for
    row_hashes: np.ndarray


def _allocate_workspace(row_count: int) -> _Workspace:
    quantiles, row_hashes = get_row_tables(row_count)
    sizes, cursors = np.empty((2, row_count + 1), np.int32)
    return _Workspace(sizes, cursors, np.empty(row_count), quantiles.copy(), row_hashes)


@kernel
def _make_keys(values: np.ndarray, row_mask: int, keys: np.ndarray, key_counts: np.ndarray) -> int:
    """The bits of each value that is neither 0 nor missing, with its row in place of the lowest.

    A column of small non-negative integers needs no sort, and has a count of -1. Returns the
    largest count, to which the keys are padded.
    """
    max_count = 0
    for index in range(len(values)):
        column, column_keys, other_count, count = values[index], keys[index], 0, 0
        for row in range(len(column)):
            value = column[row]
            other_count += (value < 0) | (value >= len(column)) | (value != np.floor(value))
        for row in range(len(column) if other_count else 0):
            value = np.float64(column[row])
            column_keys[np.uint64(count)] = value.view(np.int64) & ~row_mask | row
            count += (value != 0) & (abs(value) < np.inf)
        key_counts[index], max_count = count if other_count else -1, max(max_count, count)
    for index in range(len(values)):
        for position in range(max(key_counts[index], 0), max_count):
            keys[index, np.uint64(position)] = _INFINITE_KEY
    return max_count


@inline_kernel
def _complete_sort(
    column: np.ndarray, keys: np.ndarray, row_mask: int, order: np.ndarray, ascending: np.ndarray
) -> bool:
    """Fill `order` and `ascending` from the sorted keys. False if that takes too many moves."""
    for rank in range(len(keys)):
        order[rank] = keys[rank] & row_mask
        ascending[rank] = column[np.uint32(order[rank])]
    move_count = 0
    for rank in range(1, len(keys)):
        position = np.uint64(rank)
        while position and ascending[position - np.uint64(1)] > ascending[position]:
            before = position - np.uint64(1)
            ascending[before], ascending[position] = ascending[position], ascending[before]
            order[before], order[position] = order[position], order[before]
            position, move_count = before, move_count + 1
        if move_count > _MAX_MOVES_PER_ROW * len(keys):
            return False
    return True


@kernel
def _rank(
    ranks: Ranks,
    keys: np.ndarray,
    key_counts: np.ndarray,
    row_mask: int,
    first: int,
    workspace: _Workspace,
) -> int:
    """The columns from `first`. Returns the index of one whose keys are too far from sorted, or
    else the column count."""
    sizes, lookup, ascending = workspace.level_sizes, workspace.cursors, workspace.level_scores
    for index in range(first, len(key_counts)):
        column, order, levels = ranks.values[index], ranks.order[index], ranks.levels[index]
        level_count, key_count = 0, key_counts[index]
        if key_count >= 0:
            if not _complete_sort(column, keys[index, :key_count], row_mask, order, ascending):
                return index
            zero_count = 0
            for row in range(len(column)):
                zero_count += column[row] == 0
            previous, size, zero_level = -np.inf, 0, -1
            for rank in range(key_count + 1):
                if zero_count and zero_level < 0 and (rank == key_count or ascending[rank] > 0):
                    zero_level, sizes[level_count] = level_count, zero_count
                    level_count += 1
                if rank < key_count:
                    is_new, previous = ascending[rank] != previous, ascending[rank]
                    level_count, size = level_count + is_new, 1 if is_new else size + 1
                    level = np.uint64(level_count - 1)
                    levels[np.uint32(order[rank])], sizes[level] = level, size
            for row in range(len(column) if key_count < len(column) else 0):
                level_if_special = zero_level if column[row] == 0 else -1
                is_special = (column[row] == 0) | (not abs(column[row]) < np.inf)
                levels[row] = level_if_special if is_special else levels[row]
        else:
            largest = np.int32(0)
            for row in range(len(column)):
                levels[row] = np.int32(column[row])
                largest = max(largest, levels[row])
            for value in range(largest + 1):
                lookup[value] = 0
            for value in levels:
                lookup[np.uint32(value)] += 1
            for value in range(largest + 1):
                sizes[level_count], lookup[value] = lookup[value], level_count
                level_count += sizes[level_count] > 0
            for row in range(len(column) if level_count <= largest else 0):
                levels[row] = lookup[np.uint32(levels[row])]
        _complete_column(ranks, index, len(column), level_count, workspace)
    return len(key_counts)


@kernel
def _compact(
    ranks: Ranks,
    columns: np.ndarray,
    is_kept: np.ndarray,
    indexes: np.ndarray,
    workspace: _Workspace,
    compacted: Ranks,
) -> None:
    sizes, lookup = workspace.level_sizes, workspace.cursors
    for index in indexes:
        column, keep = columns[index], is_kept[index]
        values, levels = compacted.values[index], compacted.levels[index]
        old_count, row_count, level_count = ranks.statistics[column].level_count, 0, 0
        for row in range(len(keep)):
            values[row_count], levels[row_count] = (
                ranks.values[column, row],
                ranks.levels[column, row],
            )
            row_count += keep[row]
        for level in range(old_count):
            lookup[level] = 0
        for row in range(row_count):
            lookup[np.uint32(levels[row])] += 1
        for level in range(old_count):
            sizes[level_count], lookup[level] = lookup[level], level_count
            level_count += sizes[level_count] > 0
        for row in range(row_count):
            levels[row] = lookup[np.uint32(levels[row])]
        _complete_column(compacted, index, row_count, level_count, workspace)


@inline_kernel
def _complete_column(
    ranks: Ranks, index: int, length: int, level_count: int, workspace: _Workspace
) -> None:
    """From the first `length` levels and the level sizes: the order, scores and statistics."""
    levels, order, scores = ranks.levels[index, :length], ranks.order[index], ranks.scores[index]
    sizes, cursors, quantiles = (
        workspace.level_sizes[:level_count],
        workspace.cursors,
        workspace.quantiles,
    )
    n, max_size, singleton_count, skew, size_entropy = 0, 0, 0, 0, 0.0
    for level in range(level_count):
        size = sizes[level]
        n, max_size, singleton_count = n + size, max(max_size, size), singleton_count + (size == 1)
        skew += size * (2 * level + 1 - level_count)
        size_entropy += size * math.log(size) if size > 1 else 0.0

    # A column and its negative get the same levels, and hence the same estimates to the bit.
    hashed = np.uint64(0)
    for row in range(length):
        centered = (2 * levels[row] + 1 - level_count) * (levels[row] >= 0)
        hashed += np.uint64(centered) * workspace.row_hashes[row]
    key = np.int64(hashed)
    if skew > 0 or (skew == 0 and key < 0):
        for row in range(length):
            levels[row] = level_count - 1 - levels[row] if levels[row] >= 0 else -1
        for level in range(level_count // 2):
            sizes[level], sizes[-1 - level] = sizes[-1 - level], sizes[level]

    if quantiles[-1] != n:
        fill_quantiles(quantiles, n)
    start, sum_of_squares, level_scores = 0, 0.0, workspace.level_scores
    for level in range(level_count):
        size, score = sizes[level], quantiles[np.uint64(start)]
        if size > 1:
            score = _sum(quantiles[start : start + size]) / size
        cursors[level], level_scores[level] = start, score
        start, sum_of_squares = start + size, sum_of_squares + size * score * score
    for row in range(length):
        scores[row] = 0.0
        if levels[row] >= 0:
            row_level = np.uint32(levels[row])
            order[np.uint32(cursors[row_level])], scores[row] = row, level_scores[row_level]
            cursors[row_level] += 1

    statistics = ranks.statistics[index]
    statistics.row_count, statistics.level_count = n, level_count
    statistics.max_level_size, statistics.singleton_count = max_size, singleton_count
    statistics.key = abs(key)
    if level_count <= 2:
        statistics.kind = NUMERIC
    statistics.entropy = max(math.log(n) - size_entropy / n, 0.0) if level_count > 1 else 0.0
    statistics.score_variance = sum_of_squares / max(n, 1)


@reduction_kernel
def _sum(values: np.ndarray) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total
