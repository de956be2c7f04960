"""The contingency tables of columns with few levels, counted from bit sets."""

from typing import NamedTuple

import numpy as np

from mutuo.neighbors.simd import count_bits
from mutuo.preprocessing.bitsets import MAX_PACKED_LEVELS, PackedColumns
from mutuo.runtime.jit import inline_kernel, kernel


class PackedTables(NamedTuple):
    """For the pairs of a batch that `is_packed`. Any sum over their rows follows from these."""

    counts: np.ndarray  # (pair, level of x, level of y)
    x_scores: np.ndarray  # (column, level)
    y_scores: np.ndarray


NO_TABLES = PackedTables(np.empty((0, 0, 0), np.int32), np.empty((0, 0)), np.empty((0, 0)))


@inline_kernel
def is_packed(x_level_count: int, y_level_count: int) -> bool:
    return (
        1
        < min(x_level_count, y_level_count)
        <= max(x_level_count, y_level_count)
        <= MAX_PACKED_LEVELS
    )


def count_tables(
    x: PackedColumns, y: PackedColumns, x_indexes: np.ndarray, y_indexes: np.ndarray
) -> np.ndarray:
    counts = np.zeros((len(x_indexes), x.sizes.shape[1], y.sizes.shape[1]), np.int32)
    heights, widths = (np.count_nonzero(side.sizes, axis=1) for side in (x, y))
    _count_tables(x, y, x_indexes, y_indexes, heights, widths, counts)
    return counts


@kernel
def _count_tables(
    x: PackedColumns,
    y: PackedColumns,
    x_indexes: np.ndarray,
    y_indexes: np.ndarray,
    heights: np.ndarray,
    widths: np.ndarray,
    counts: np.ndarray,
) -> None:
    for pair in range(len(counts)):
        i, j = x_indexes[pair], y_indexes[pair]
        if heights[i] and widths[j]:
            row_sums, column_sums = x.sizes[i, : heights[i]], y.sizes[j, : widths[j]]
            count_table(x.bits[i], y.bits[j], row_sums, column_sums, counts[pair])


@inline_kernel
def count_table(
    x: np.ndarray, y: np.ndarray, row_sums: np.ndarray, column_sums: np.ndarray, table: np.ndarray
) -> None:
    """From two (level, word) arrays of bit sets. The last row and column follow from the sums."""
    last_row, last_column = np.uint64(len(row_sums) - 1), np.uint64(len(column_sums) - 1)
    for column in range(len(column_sums)):
        table[last_row, column] = column_sums[column]
    for row in range(last_row):
        remainder = row_sums[row]
        for column in range(last_column):
            count = count_common_bits(x[row], y[column])
            table[row, column], remainder = count, remainder - count
            table[last_row, column] -= count
        table[row, last_column] = remainder
        table[last_row, last_column] -= remainder


@inline_kernel
def count_common_bits(a: np.ndarray, b: np.ndarray) -> int:
    count = 0
    for word in range(len(a)):
        count += count_bits(np.int64(a[word] & b[word]))
    return count


@inline_kernel
def sum_products(table: np.ndarray, is_transposed: bool, u: np.ndarray, v: np.ndarray) -> float:
    """Over the rows, for u by level of one side and v of the other; x first unless `is_transposed`.

    The order of the sum does not depend on which side is x.
    """
    total = 0.0
    for first in range(len(u)):
        partial_sum = 0.0
        for second in range(len(v)):
            partial_sum += v[second] * (
                table[second, first] if is_transposed else table[first, second]
            )
        total += u[first] * partial_sum
    return total
