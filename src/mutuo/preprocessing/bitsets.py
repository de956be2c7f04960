"""Columns with few levels as one bit set per level, so that a cell's count is a popcount."""

from typing import NamedTuple

import numpy as np

MAX_PACKED_LEVELS = 8  # with more, a pass over the rows is faster than a popcount for each cell


class PackedColumns(NamedTuple):
    """By column and level."""

    bits: np.ndarray  # (column, level, word)
    sizes: np.ndarray


def pack_levels(
    levels: np.ndarray, level_counts: np.ndarray, row_counts: np.ndarray | None = None
) -> PackedColumns:
    """Of each column's first `row_counts`, or all. A level count of 0 skips the column."""
    n, columns = levels.shape[1], level_counts.nonzero()[0]
    bits = np.zeros((len(levels), level_counts.max(initial=0), 8 * ((n + 63) // 64)), np.uint8)
    codes = (levels if len(columns) == len(levels) else levels[columns]).astype(np.int16)
    if row_counts is not None:
        codes[np.arange(n) >= row_counts[columns, None]] = -1
    for level in range(bits.shape[1]):
        bits[columns, level, : (n + 7) // 8] = np.packbits(codes == level, axis=1)
    words = bits.view(np.uint64)
    return PackedColumns(words, np.bitwise_count(words).sum(axis=2, dtype=np.int32))
