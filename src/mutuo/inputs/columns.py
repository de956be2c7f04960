"""Whatever users hold (lists, NumPy, pandas, polars, Arrow, tensors) as plain typed columns."""

import datetime
import math
import re
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np

from mutuo.inputs.periods import get_period
from mutuo.runtime.errors import InputError
from mutuo.runtime.memory import require_memory

Label = Any  # a value out of a user's container
_DECIMAL = re.compile(r"\s*[-+]?[0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?\s*")


@dataclass(frozen=True, eq=False)
class Column:
    name: Hashable
    values: np.ndarray  # numbers (dates are counted in ticks), or indices into `labels`
    missing: np.ndarray | None = None
    labels: Sequence[Label] | None = None
    period: float | None = None
    declared: bool = False  # categories on the user's word, whatever they look like
    is_time: bool = False  # whether the values are ticks of dates, periods or durations
    is_declared_numeric: bool = False  # never read as class codes

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray | slice) -> Column:
        missing = None if self.missing is None else _compact_mask(self.missing[rows])
        return self._copy(values=self.values[rows], missing=missing)

    def rename(self, name: Hashable) -> Column:
        return self._copy(name=name)

    def replace_values(self, values: np.ndarray) -> Column:
        return self._copy(values=values)

    def _copy(self, **changes: object) -> Column:
        """`replace`, at a fifth of its cost, for what is done to each column of a wide table."""
        column = object.__new__(Column)
        vars(column).update(vars(self), **changes)
        return column

    def without(self, rows: np.ndarray) -> Column:
        """The same column with the rows of this mask missing too."""
        return self._copy(
            missing=_compact_mask(rows if self.missing is None else rows | self.missing)
        )

    def as_labels(self) -> Column:
        """The same column with every distinct value a label of its own."""
        coded = self if self.labels is not None else encode(self.name, self.values.tolist())
        return replace(coded, missing=self.missing, declared=True)

    def holds_decimals(self) -> bool:
        """Whether the labels are mostly numbers with a fraction, as text or as they are."""
        first = () if self.labels is None else self.labels[:200]
        decimals = [text for label in first if _DECIMAL.fullmatch(text := str(label))]
        return sum(float(text.replace(",", ".")) % 1 > 0 for text in decimals) > len(first) / 2


def merge_masks(masks: Iterable[np.ndarray | None]) -> np.ndarray | None:
    """The logical OR of the masks that are not None; None if all are."""
    given = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, given) if given else None


def is_pandas(data: object, *types: str) -> bool:
    pandas = sys.modules.get("pandas")  # nothing can be a pandas object before it is imported
    return bool(pandas) and isinstance(data, tuple(getattr(pandas, name) for name in types))


def get_named_parts(data: Any) -> list[tuple[Hashable, Any]] | None:
    """The (name, values) of a data frame, a mapping or a record array; None for anything else."""
    if is_pandas(data, "DataFrame"):
        return list(data.items())
    if isinstance(data, Mapping):
        return list(data.items())
    if _get_library(data) == "pyarrow" and hasattr(data, "column_names"):
        return list(zip(data.column_names, data.columns, strict=True))
    if isinstance(data, np.ndarray):
        return [(name, data[name]) for name in data.dtype.names] if data.dtype.names else None
    if hasattr(type(data), "columns") or hasattr(data, "columns"):  # a lazy one would warn
        import narwhals

        frame = narwhals.from_native(data, pass_through=True)
        if isinstance(frame, narwhals.LazyFrame):
            frame = frame.collect()
        if isinstance(frame, narwhals.DataFrame):
            return [(column.name, column.to_native()) for column in frame.iter_columns()]
    return None


def to_columns(data: Any, name: Hashable) -> list[Column]:
    """The columns of a table, of an (N,) array or of an (N, d) array."""
    if (
        type(data) is np.ndarray
        and not data.dtype.names
        and data.shape[1:] in ((), (1,))
        and data.ndim
    ):
        return [_from_array(data.reshape(-1), name)]
    if isinstance(data, Column):
        return [data if data.name is not None else replace(data, name=name)]
    if isinstance(data, list | tuple) and data and all(isinstance(part, Column) for part in data):
        return [to_columns(part, name)[0] for part in data]
    if _is_series(data):
        vectors = _stack_vectors(data, name)
        return [to_column(data, name)] if vectors is None else to_columns(vectors, name)
    if (parts := get_named_parts(data)) is not None:
        if is_pandas(data, "DataFrame") and hasattr(data, "sparse"):  # only if every column is
            _require_dense_memory(data.shape, 8, "A sparse data frame")
        return [column for key, values in parts for column in to_columns(values, key)]
    array = to_array(data, name)
    if array.ndim == 1:
        return [to_column(array, name)]
    if array.ndim != 2:
        raise InputError(f"{name} has shape {array.shape}; it must be (rows,) or (rows, columns).")
    if array.shape[1] == 1:
        return [to_column(array[:, 0], name)]
    names = [f"{name}[{i}]" for i in range(array.shape[1])]
    kind = array.dtype.kind if type(array) is np.ndarray else ""
    if kind in ("i", "u") or (kind == "f" and not np.isnan(array).any()):
        return [Column(*fields) for fields in zip(names, array.T, strict=True)]
    return [
        to_column(values, column_name) for column_name, values in zip(names, array.T, strict=True)
    ]


def to_column(data: Any, name: Hashable) -> Column:
    if is_pandas(data, "Series") and "periods" in data.attrs:
        column = _from_pandas(data, name)
        if column.labels is not None:
            return column
        return replace(column, period=get_period(data.attrs, data.name, column.values))
    if _is_series(data):
        convert = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
        return convert[_get_library(data)](data, name)
    return _from_array(to_array(data, name), name)


def _from_array(array: np.ndarray, name: Hashable) -> Column:
    if type(array) is not np.ndarray:  # masked
        return to_column(np.ma.getdata(array), name).without(np.ma.getmaskarray(array))
    kind = array.dtype.kind
    if kind in "iu":
        return Column(name, array)
    if kind == "f":
        return Column(name, array, _compact_mask(np.isnan(array)))
    if kind in "mM":
        return Column(name, array.view(np.int64), _compact_mask(np.isnat(array)), is_time=True)
    if kind == "b":
        return Column(name, array.astype(np.intp), labels=[False, True])
    if kind == "c":
        raise InputError(f"{name} is complex; give its real and imaginary parts as two columns.")
    return _infer_type(encode(name, array.tolist()))


def to_array(data: Any, name: Hashable) -> np.ndarray:
    """As a NumPy array, which is masked if any of the data is."""
    if isinstance(data, np.ndarray):
        return data if is_masked(data) else np.asarray(data)
    if hasattr(data, "detach"):  # a tensor, perhaps with a gradient or in a type NumPy lacks
        data = data.detach().cpu()
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
    elif hasattr(data, "toarray"):
        _require_dense_memory(data.shape, data.dtype.itemsize, f"{name}, which is sparse,")
        data = data.toarray()
    elif _get_library(data) == "dask" and hasattr(data, "compute_chunk_sizes"):
        data = data if is_stored(data) else data.copy().compute_chunk_sizes()
        _require_dense_memory(data.shape, data.dtype.itemsize, name)
        data = data.compute()
    elif is_stored(data):
        _require_dense_memory(data.shape, data.dtype.itemsize, name)
        data = data[...]
    if not isinstance(data, list | tuple):
        array = data if is_masked(data) else np.asarray(data)
    elif data and is_masked(data[0]) and all(np.shape(row) == data[0].shape for row in data):
        array = np.ma.stack(data)
    elif data and isinstance(data[0], str):
        array = np.fromiter(data, object, len(data))
    else:
        try:
            array = np.asarray(data)
        except ValueError:
            if hasattr(data[0], "__len__"):
                raise InputError(f"The rows of {name} differ in length.") from None
            array = np.fromiter(data, object, len(data))
        rounded = array.dtype.kind == "f" and array.ndim == 1 and (np.abs(array) > 2**53).any()
        if array.dtype.kind in "US" or rounded:  # NumPy would merge 1 with "1", and large ids
            array = np.array(data, object)
    if array.ndim == 0:
        raise InputError(f"{name} must hold one value per row; got {type(data).__name__}.")
    return array


def is_masked(data: object) -> bool:
    return isinstance(data, np.ndarray) and hasattr(data, "mask")  # numpy.ma loads on demand


def is_stored(data: Any) -> bool:
    """A numeric array that is read by the slice: a memory map, HDF5, zarr or Dask."""
    lazy = isinstance(data, np.memmap) or hasattr(data, "chunks")
    if not lazy or not isinstance(getattr(data, "dtype", None), np.dtype):
        return False
    # After boolean indexing a Dask array has a NaN in its shape, and cannot be sliced.
    return data.dtype.kind in "biuf" and not math.isnan(sum(data.shape))


def _require_dense_memory(shape: Sequence[int], item_size: int, name: object) -> None:
    sizes = " × ".join(f"{size:,}" for size in shape)
    work = f"{name} as a whole array of {sizes}"
    require_memory(math.prod(shape) * item_size, work, "use fewer rows or columns")


def encode(name: Hashable, values: Sequence[Label]) -> Column:
    """Values as labels, numbered in order of appearance."""
    try:
        numbers = dict.fromkeys(values, -1)
    except TypeError as error:
        raise InputError(f"{name} holds values that cannot be labels ({error}).") from None
    labels = [value for value in numbers if not _is_missing(value)]
    numbers.update(zip(labels, range(len(labels)), strict=True))
    return _from_codes(
        name, np.fromiter(map(numbers.__getitem__, values), np.intp, len(values)), labels
    )


def _from_codes(name: Hashable, codes: np.ndarray, labels: Sequence[Label]) -> Column:
    return Column(name, np.maximum(codes, 0), _compact_mask(codes < 0), labels)


def _infer_type(column: Column) -> Column:
    """Python objects that are all numbers, or all dates, are not labels."""
    labels = column.labels
    if not labels or isinstance(labels[0], str | bool | np.bool_):
        return column
    if all(map(_is_whole, labels)):
        if max(abs(int(label)) for label in labels) >= 2**63:
            return replace(column, labels=[int(label) for label in labels])
        numbers = np.array([int(label) for label in labels], np.int64)
    elif all(_is_real(label) for label in labels):
        numbers = np.array(labels, float)
    elif (ticks := _to_ticks(labels)) is not None:
        return Column(column.name, ticks[column.values], column.missing, is_time=True)
    else:
        return column
    return Column(column.name, numbers[column.values], column.missing)


def _to_ticks(labels: Sequence[Label]) -> np.ndarray | None:
    """Return the labels as numbers if they are all dates, all durations or all periods."""
    if all(isinstance(label, datetime.date) for label in labels):
        return np.array([seconds(label) for label in labels])
    if all(isinstance(label, datetime.timedelta) for label in labels):
        return np.array([label / datetime.timedelta(seconds=1) for label in labels])
    if all(is_pandas(label, "Period") and label.freq == labels[0].freq for label in labels):
        return np.array([label.ordinal for label in labels])
    if set(map(type, labels)) in ({np.datetime64}, {np.timedelta64}):
        return np.array(labels).view(np.int64)
    return None


def _is_whole(label: object) -> bool:
    """Databases hand out their 64-bit ids as decimals, which floats would merge."""
    if isinstance(label, Decimal):
        return label.is_finite() and label == int(label)
    return isinstance(label, Integral) and _is_real(label)


def _is_real(label: object) -> bool:
    return isinstance(label, Real | Decimal) and not isinstance(label, np.timedelta64)


def seconds(moment: datetime.date) -> float:
    """Seconds since 1970; a moment without a time zone is taken as UTC."""
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime(moment.year, moment.month, moment.day)
    return (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()


def _from_pandas(series: Any, name: Hashable) -> Column:
    dtype = series.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(_as_arrow(series), name)
    if (isinstance(dtype, np.dtype) and dtype.kind != "O") or dtype.name.startswith("Sparse"):
        return to_column(series.to_numpy(), name)
    if dtype.kind in "iuf":  # nullable, where NaN may be a value apart from NA
        numbers = series.to_numpy(dtype.numpy_dtype, na_value=0)
        return _from_array(numbers, name).without(np.asarray(series.isna()))
    if hasattr(ticks := getattr(series, "array", series), "asi8"):  # zoned dates and periods
        return Column(name, ticks.asi8, _compact_mask(series.isna()), is_time=True)
    try:
        codes, labels = series.factorize()
    except TypeError as error:
        raise InputError(f"{name} holds values that cannot be labels ({error}).") from None
    column = _from_codes(name, codes.astype(np.intp), list(labels))
    return replace(column, declared=True) if dtype.name == "category" else _infer_type(column)


def _from_arrow(array: Any, name: Hashable) -> Column:
    from pyarrow import types

    nulls = np.asarray(array.is_null())
    if types.is_integer(array.type):  # with nulls, NumPy would round large ids to floats
        return Column(name, np.asarray(array.fill_null(0)), _compact_mask(nulls))
    numeric = types.is_floating, types.is_timestamp, types.is_date, types.is_duration
    if any(is_kind(array.type) for is_kind in numeric):
        return _from_array(np.asarray(array), name).without(nulls)
    if types.is_string(array.type) or types.is_large_string(array.type):
        from pyarrow import compute

        labels = array.unique().drop_null()  # in order of appearance
        codes = np.asarray(compute.index_in(array, labels).fill_null(-1), np.intp)
        return _from_codes(name, codes, labels.to_pylist())
    column = encode(name, array.to_pylist())
    return (
        replace(column, declared=True) if types.is_dictionary(array.type) else _infer_type(column)
    )


def _from_polars(data: Any, name: Hashable) -> Column:
    import narwhals

    series = narwhals.from_native(data, series_only=True)
    if series.dtype.is_integer() and series.dtype not in (narwhals.Int128, narwhals.UInt128):
        return Column(
            name, series.fill_null(0).to_numpy(), _compact_mask(series.is_null().to_numpy())
        )
    if series.dtype.is_float() or series.dtype in (narwhals.Datetime, narwhals.Duration):
        return to_column(series.to_numpy(), name)
    column = encode(name, series.to_list())
    declared = series.dtype in (narwhals.Categorical, narwhals.Enum)
    return replace(column, declared=True) if declared else _infer_type(column)


def _stack_vectors(series: Any, name: Hashable) -> np.ndarray | None:
    """A series with a list or an array in each row, as embeddings are kept, as (rows, length)."""
    if isinstance(dtype := getattr(series, "dtype", None), np.dtype) and dtype.kind != "O":
        return None
    if hasattr(dtype, "pyarrow_dtype"):
        series = _as_arrow(series)
    kind = str(series.type if _get_library(series) == "pyarrow" else series.dtype)
    if not re.match(r"object|(\w+_)?list|array", kind, re.IGNORECASE):
        return None
    rows = np.asarray(series) if _get_library(series) == "pyarrow" else series.to_numpy()
    if rows.ndim == 2:
        return rows
    if not isinstance(next((row for row in rows if not _is_missing(row)), None), list | np.ndarray):
        return None
    present = np.array([not _is_missing(row) for row in rows])
    filled = to_array(list(rows[present]), name)
    if present.all():
        return filled
    vectors = np.ma.array(np.zeros((len(rows), *filled.shape[1:]), filled.dtype), mask=True)
    vectors[present] = filled
    return vectors


def _as_arrow(series: Any) -> Any:
    return getattr(series, "array", series).__arrow_array__()


def _is_series(data: object) -> bool:
    if _get_library(data) == "pandas":
        return getattr(data, "ndim", 1) == 1
    return _get_library(data) in ("polars", "pyarrow") and not hasattr(type(data), "columns")


def _get_library(data: object) -> str:
    return type(data).__module__.partition(".")[0]


def _is_missing(value: object) -> bool:
    try:
        return value is None or (not isinstance(value, np.ndarray) and bool(value != value))
    except TypeError:  # pandas.NA refuses to be true or false
        return True


def _compact_mask(missing: np.ndarray) -> np.ndarray | None:
    return np.asarray(missing) if np.count_nonzero(missing) else None
