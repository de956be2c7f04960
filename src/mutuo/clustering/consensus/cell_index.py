"""A mutable sparse table whose rows stay sorted by count and are indexed by column.

Each row has a list of its non-zero cells, in descending order of count, and a hash table with
linear probing from column to cell, so neither a lookup nor an update scans the row.
"""

from typing import NamedTuple

import numpy as np

from mutuo.runtime.jit import helper_kernel, inline_kernel

BYTES_PER_CELL = 24
_EMPTY = 0  # a bucket holds its cell's position in the row plus 1
_HASH_MULTIPLIER = 2654435769  # 2³² over the golden ratio


class SparseTable(NamedTuple):
    row_starts: np.ndarray  # the row's first cell; its buckets start at twice this index
    row_lengths: np.ndarray
    columns: np.ndarray  # by cell
    counts: np.ndarray  # by cell
    cell_buckets: np.ndarray  # by cell: its bucket's position in the row's hash table
    buckets: np.ndarray


def allocate_table(row_capacities: np.ndarray) -> SparseTable:
    row_starts = np.concatenate([[0], np.cumsum(row_capacities)])
    capacity = int(row_starts[-1])
    return SparseTable(
        row_starts,
        row_lengths=np.zeros(len(row_capacities), np.int64),
        columns=np.empty(capacity, np.int32),
        counts=np.empty(capacity, np.int64),
        cell_buckets=np.empty(capacity, np.uint32),
        buckets=np.zeros(2 * capacity, np.int32),
    )


@inline_kernel
def find_position(table: SparseTable, row: int, column: int) -> int:
    """Return the position of the cell in its row, or -1 if its count is 0."""
    start = table.row_starts[row]
    return int(table.buckets[2 * start + _find_bucket(table, row, column)] - 1)


@inline_kernel
def add_to_cell(table: SparseTable, row: int, column: int, increment: int) -> None:
    start, counts = table.row_starts[row], table.counts
    bucket = _find_bucket(table, row, column)
    if table.buckets[2 * start + bucket] == _EMPTY:
        cell = start + table.row_lengths[row]
        table.row_lengths[row] += 1
        table.columns[cell], counts[cell] = column, 0
        _link(table, start, cell, bucket)
    cell, end = start + table.buckets[2 * start + bucket] - 1, start + table.row_lengths[row]
    count = counts[cell] + increment
    # Each swap passes a whole run of equal counts.
    while cell > start and counts[cell - 1] < count:
        cell = _swap(table, start, cell, _bisect(counts, start, cell, counts[cell - 1]))
    while cell + 1 < end and counts[cell + 1] > count:
        cell = _swap(table, start, cell, _bisect(counts, cell + 1, end, counts[cell + 1] - 1) - 1)
    counts[cell] = count
    if not count:
        table.row_lengths[row] -= 1
        _clear_bucket(table, row, bucket)


@inline_kernel
def _get_bucket_count(table: SparseTable, row: int) -> int:
    return int(2 * (table.row_starts[row + 1] - table.row_starts[row]))


@inline_kernel
def _hash(column: int, bucket_count: int) -> int:
    return (column * _HASH_MULTIPLIER & 0xFFFFFFFF) * bucket_count >> 32


@inline_kernel
def _find_bucket(table: SparseTable, row: int, column: int) -> int:
    """Return the bucket that holds `column`, or else the empty bucket that would."""
    start, bucket_count = table.row_starts[row], _get_bucket_count(table, row)
    bucket = _hash(column, bucket_count)
    while True:
        entry = table.buckets[np.uint64(2 * start + bucket)]
        if entry == _EMPTY or table.columns[np.uint64(start + entry - 1)] == column:
            return bucket
        bucket = bucket + 1 if bucket + 1 < bucket_count else 0


@inline_kernel
def _link(table: SparseTable, start: int, cell: int, bucket: int) -> None:
    table.cell_buckets[cell], table.buckets[2 * start + bucket] = bucket, cell - start + 1


@inline_kernel
def _swap(table: SparseTable, start: int, cell: int, other: int) -> int:
    """Exchange two cells of the row that begins at `start`, and return `other`."""
    columns, counts = table.columns, table.counts
    bucket, other_bucket = table.cell_buckets[cell], table.cell_buckets[other]
    columns[cell], columns[other] = columns[other], columns[cell]
    counts[cell], counts[other] = counts[other], counts[cell]
    _link(table, start, cell, other_bucket)
    _link(table, start, other, bucket)
    return other


@inline_kernel
def _bisect(counts: np.ndarray, low: int, high: int, limit: int) -> int:
    """Return the first index of the descending counts[low:high] whose count is at most `limit`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if counts[middle] > limit else (low, middle)
    return low


@helper_kernel
def _clear_bucket(table: SparseTable, row: int, bucket: int) -> None:
    """Delete an entry, and reinsert those after it whose probe sequence it may have interrupted."""
    start, bucket_count = table.row_starts[row], _get_bucket_count(table, row)
    table.buckets[2 * start + bucket] = _EMPTY
    while True:
        bucket = bucket + 1 if bucket + 1 < bucket_count else 0
        cell = start + table.buckets[2 * start + bucket] - 1
        if cell < start:
            return
        table.buckets[2 * start + bucket] = _EMPTY
        _link(table, start, cell, _find_bucket(table, row, table.columns[cell]))
