"""Columns as arrays of floats."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mutuo.inputs.columns import Column
from mutuo.runtime.threads import run_tasks, split_range

_TASK_VALUES = 200_000


def stack_columns(columns: Sequence[Column]) -> np.ndarray:
    """(column_count, row_count) floats in the columns' order; infinite where missing."""
    stacked = np.empty((len(columns), len(columns[0])))

    def fill_span(span: range) -> None:
        part = columns[span.start : span.stop]
        sources = gather_adjacent([get_values(column) for column in part])
        rows = stacked[span.start : span.stop]
        if isinstance(sources, np.ndarray) and _fits_float(sources):
            rows[:] = sources
        else:
            for row, values in zip(rows, sources, strict=True):
                row[:] = values if _fits_float(values) else _keep_distinct(values)
        for row, column in zip(rows, part, strict=True):
            if column.missing is not None:
                row[column.missing] = np.inf

    run_tasks(fill_span, split_range(len(columns), _TASK_VALUES / max(stacked.shape[1], 1)))
    return stacked


def get_values(column: Column) -> np.ndarray:
    """The column's numbers, unwrapped if it is periodic."""
    return _unwrap(column, column.period) if column.period else column.values


def subtract_offset(values: np.ndarray) -> np.ndarray:
    """64-bit integers less their minimum, so that conversion to float keeps the low digits."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        return np.asarray((values - values.min()).view(np.uint64))
    return values


def _fits_float(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" or max(-int(values.min()), int(values.max())) < 2**53


def _keep_distinct(values: np.ndarray) -> np.ndarray:
    """Integers that float64 would merge are replaced by their ranks."""
    values = subtract_offset(values)
    return values if values.max() < 2**53 else np.unique(values, return_inverse=True)[1]


def gather_adjacent(columns: Sequence[np.ndarray]) -> Sequence[np.ndarray] | np.ndarray:
    """Copy adjacent columns of one wide array together: three times faster than one by one."""
    first, size = columns[0], columns[0].itemsize
    if first.strides[0] < 16 * size or len(first) < 200:
        return columns
    for index, column in enumerate(columns):
        is_same_array = column.base is first.base and column.dtype == first.dtype
        is_same_array = is_same_array and column.strides == first.strides
        if not is_same_array or column.ctypes.data != first.ctypes.data + index * size:
            return columns
    return as_strided(first, (len(first), len(columns)), (first.strides[0], size)).copy().T


def _unwrap(column: Column, period: float) -> np.ndarray:
    """Cut the circle where the density is lowest, which separates the fewest neighbours."""
    present = slice(None) if column.missing is None else ~column.missing
    if not len(values := column.values[present]):
        return column.values
    # Rounding merges values, such as 0 and 360, that differ only by the arithmetic of wrapping.
    turns = np.mod(np.round(np.mod(values.astype(float) / period, 1), 13), 1)
    ascending, span = np.sort(turns), math.isqrt(len(turns))
    ascending = np.concatenate([ascending, ascending[:span] + 1])
    start = int((ascending[span:] - ascending[:-span]).argmax())
    first = ascending[start + 1 + np.diff(ascending[start : start + span + 1]).argmax()] % 1
    unwrapped = np.zeros(len(column))
    unwrapped[present] = np.where(turns < first - 1e-14, turns + 1, turns) * period
    return unwrapped
