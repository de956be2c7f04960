"""`Labelling`, the internal form of a clustering, and its construction from any container."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mutuo.clustering.labels import channels, indicators, member_lists
from mutuo.clustering.labels.integers import to_integer_array
from mutuo.inputs.alignment import check_unique_ids
from mutuo.inputs.columns import Column, is_pandas, is_stored, to_array, to_column, to_columns
from mutuo.inputs.numbering import encode_sorted
from mutuo.runtime.errors import InputError

Labels = Sequence[Hashable] | None  # the label of each code; None if the codes are the labels

# Distinct fractions that are always accepted as labels, given as floats and as text.
_MAX_FLOAT_LABELS, _MAX_DECIMAL_TEXT_LABELS = 8, 12
REPEATED_ID_REMEDY = (
    f"each item must appear once, and {member_lists.OVERLAP_REMEDY} "
    "(on the command line, --overlapping)"
)


@dataclass(frozen=True, eq=False)
class Labelling:
    name: Hashable
    codes: Any  # an integer array of any shape, possibly on disk
    labels: Labels = None
    missing: np.ndarray | None = None
    ids: Any = None  # the items' ids as a list or a pandas Index, if they have any
    unmatched: np.ndarray | None = None  # missing because only other clusterings have the id
    notes: tuple[str, ...] = ()

    @property
    def is_image(self) -> bool:
        """Whether the items are pixels or voxels, and thus not independent samples."""
        return sum(size > 1 for size in self.codes.shape) > 1

    def load(self) -> Labelling:
        """Return the labelling in memory, with NaN and masked items marked as `missing`."""
        if type(self.codes) is np.ndarray:
            return self
        return _array_to_labelling(to_array(self.codes, self.name), self.name)

    def take(self, rows: np.ndarray) -> Labelling:
        """Select items by index. Index -1 gives a missing item."""
        loaded = self.load()
        missing = rows < 0 if loaded.missing is None else (rows < 0) | loaded.missing[rows]
        return replace(
            loaded,
            codes=loaded.codes[rows],
            missing=missing if missing.any() else None,
            ids=None,
            unmatched=rows < 0,
        )


def decode_labels(codes: np.ndarray, labels: Labels) -> list[Hashable]:
    values: list[Any] = codes.tolist()
    return values if labels is None else [labels[code] for code in values]


def to_labelling(data: Any, name: Hashable) -> Labelling:
    if isinstance(data, Labelling):
        return data
    if (codes := to_integer_array(data)) is not None:
        return Labelling(name, codes)
    data = member_lists.unwrap_clustering(data)
    if isinstance(data, list | tuple):
        member_lists.refuse_item_label_pairs(data, name)
    if (groups := member_lists.find_member_lists(data)) is not None:
        return _member_lists_to_labelling(groups, name)
    if isinstance(data, Mapping):
        return column_to_labelling(to_column(_to_object_array(data.values()), name), list(data))
    if isinstance(data, list | tuple) and data and isinstance(data[0], tuple):
        data = _to_object_array(data)
    if is_stored(data) and not (
        channels.has_channel_axis(data.shape) or indicators.may_be_indicator_matrix(data)
    ):
        return Labelling(name, _reopen_by_absolute_path(data))
    is_tabular = hasattr(data, "columns") or hasattr(data, "null_count")
    if is_tabular or isinstance(data, Column) or is_pandas(data, "Series", "Index", "Categorical"):
        return _table_to_labelling(data, name)
    if hasattr(data, "tocsr") and data.ndim == 2 and data.shape[0] > data.shape[1]:
        # Checked before densifying, which a large membership matrix would not survive.
        matrix = data.tocsr()
        if indicators.is_binary(matrix.data):
            indicators.refuse_overlap(matrix.count_nonzero(axis=1), name)
    return _decode_array(to_array(data, name), name)


def get_pair_names(a: Any, b: Any) -> list[str]:
    """Return the `name` attributes of two clusterings, with "a" and "b" as defaults."""
    attributes = getattr(a, "name", None), getattr(b, "name", None)
    if attributes[0] is None and attributes[1] is None:
        return ["a", "b"]
    # The root of a zarr store is named "/".
    names = [name if isinstance(name, str) and name != "/" else "" for name in attributes]
    return [
        default if not name else f"{name} ({default})" if names[0] == names[1] else name
        for name, default in zip(names, "ab", strict=True)
    ]


def column_to_labelling(column: Column, ids: Any = None) -> Labelling:
    values, labels = column.values, column.labels
    if values.dtype.kind == "f":
        values = values if column.missing is None else np.where(column.missing, 0, values)
        with np.errstate(invalid="ignore"):
            integers = values.astype(np.int64)
        if (integers == values).all():
            values = integers
        else:
            values, distinct = encode_sorted(values)
            labels = distinct.tolist()
            limit = min(max(len(values) - 1, 2), _MAX_FLOAT_LABELS)
            _refuse_measurements(column, len(labels), limit)
    elif labels is not None and not column.declared and column.holds_decimals():
        _refuse_measurements(column, len(labels), _MAX_DECIMAL_TEXT_LABELS)
    return Labelling(column.name, values, labels, column.missing, ids)


def _refuse_measurements(column: Column, distinct_count: int, min_limit: int) -> None:
    if distinct_count > max(min_limit, min(len(column) / 5, 1000)):
        raise InputError(
            f"{column.name} holds {distinct_count:,} different fractions: these are measurements, "
            "not labels. Use mutual_info for them, or mark them as categorical."
        )


def _table_to_labelling(data: Any, name: Hashable) -> Labelling:
    columns = to_columns(data, name)
    if len(columns) != 1:
        raise InputError(
            f"{name} has {len(columns)} columns; choose the one that holds the labels. "
            "If it is a membership matrix, use compare_overlapping."
        )
    ids = data.index if is_pandas(data, "Series", "DataFrame") else None
    return column_to_labelling(replace(columns[0], name=name), ids)


def _decode_array(array: np.ndarray, name: Hashable) -> Labelling:
    """Read a label for each element, or for each one-hot vector or colour along an axis."""
    member_lists.refuse_item_label_pairs(array, name)
    note = None
    if array.ndim > 1 and array.size:
        if (labels := indicators.decode_one_hot(array, name)) is not None:
            array, note = labels, f"Read {name} as one-hot: the 1 marks each item's label."
        elif channels.is_coloured(array):
            array = channels.pack_channels(array)
            note = f"Read {name} as a colour image: each colour is a label."
        else:
            member_lists.refuse_overlapping_rows(array, name)
    return replace(_array_to_labelling(array, name), notes=(note,) if note else ())


def _array_to_labelling(array: np.ndarray, name: Hashable) -> Labelling:
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.dtype.kind in "iu" and type(array) is np.ndarray:
        return Labelling(name, array)
    flat = column_to_labelling(to_column(array.ravel(), name))
    return replace(flat, codes=flat.codes.reshape(array.shape))


def _member_lists_to_labelling(groups: member_lists.MemberLists, name: Hashable) -> Labelling:
    ids = [item for members in groups.values() for item in members]
    check_unique_ids(ids, name, REPEATED_ID_REMEDY)
    codes = np.repeat(np.arange(len(groups)), [len(members) for members in groups.values()])
    return Labelling(name, codes, list(groups), None, ids)


def _reopen_by_absolute_path(stored: Any) -> Any:
    """A worker in another directory would read a zarr array with a relative path as zeros."""
    root = getattr(getattr(stored, "store", None), "root", None)
    if not isinstance(root, Path) or root.is_absolute():
        return stored
    import zarr

    return zarr.open_array(str(root.resolve()), path=stored.path, mode="r")


def _to_object_array(values: Any) -> np.ndarray:
    return np.fromiter(values, object, len(values))
