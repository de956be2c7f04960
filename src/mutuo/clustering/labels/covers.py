"""Covers: sets of communities that may overlap, and need not include every item."""

from collections.abc import Collection, Hashable, Set
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from mutuo.clustering.labels import member_lists
from mutuo.clustering.labels.integers import to_integer_array
from mutuo.clustering.labels.labelling import to_labelling
from mutuo.inputs.alignment import encode_ids
from mutuo.inputs.columns import is_pandas, to_array
from mutuo.inputs.numbering import argsort_codes, encode_sorted
from mutuo.runtime.errors import InputError

Ids = np.ndarray | list[Any]  # an array holds integers


class Cover(NamedTuple):
    name: Hashable
    sizes: list[int]  # by community
    members: Ids  # of each community in turn
    items: Ids | None = None  # all of them, if the input also lists those in no community
    is_positional: bool = False  # whether the ids are row numbers


def to_cover(data: Any, name: Hashable) -> Cover:
    if isinstance(data, Cover):
        return data
    if isinstance(data, str | PathLike):
        raise InputError(
            f"{name} is the path {data!r}; pass its communities, or run "
            "mutuo compare --overlapping on the files."
        )
    if type(data) is not list:
        data = member_lists.unwrap_clustering(data)
    if hasattr(data, "__len__") and not hasattr(data, "shape") and not len(data):
        raise InputError(f"{name} is empty: there are no communities to compare.")
    if (groups := member_lists.get_nested_collections(data)) is not None:
        if not (isinstance(data, list | tuple) and _is_nested_matrix(groups.values())):
            return _member_lists_to_cover(groups.values(), name)
        data = np.array(data)
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if len(shape) > 2:
        raise InputError(f"{name} has shape {shape}; a membership matrix is items × communities.")
    if len(shape) == 2 and not (hasattr(data, "columns") and shape[1] == 1):
        return _matrix_to_cover(data, name)
    labelling = to_labelling(data, name).load()
    rows = np.arange(len(labelling.codes))
    rows = rows if labelling.missing is None else rows[~labelling.missing]
    return _group_rows(name, rows, labelling.codes[rows], len(labelling.codes), labelling.ids)


def encode_members(a: Cover, b: Cover) -> tuple[np.ndarray, int]:
    """Return the members of a and then of b as item indices, and the number of distinct items."""
    _check_positions(a, b)
    parts = [a.members, b.members, *(cover.items for cover in (a, b) if cover.items is not None)]
    arrays = [ids for ids in parts if isinstance(ids, np.ndarray)]
    # int64 and uint64 would be promoted to float64.
    if len(arrays) == len(parts) and (joined := np.concatenate(arrays)).dtype.kind in "iu":
        indices, distinct = encode_sorted(joined)
        return indices[: len(a.members) + len(b.members)], len(distinct)
    id_lists = [ids.tolist() if isinstance(ids, np.ndarray) else ids for ids in parts]
    ids, index_lists = encode_ids(id_lists, [a.name, b.name])
    return np.concatenate(index_lists[:2]), len(ids)


def _is_nested_matrix(rows: Collection[Collection[Any]]) -> bool:
    """Whether nested lists hold only 0 and 1, and cannot be distinct subsets of those two ids."""
    try:
        if not all(value == 0 or value == 1 for row in rows for value in row):
            return False
    except TypeError, ValueError:  # pandas.NA or an array, which are refused as ids
        return False
    if any(isinstance(row, Set) for row in rows):
        return False
    subsets = set(map(frozenset, rows))
    is_rectangular = len(set(map(len, rows))) == 1
    return is_rectangular and sum(map(len, subsets)) < sum(map(len, rows))


def _member_lists_to_cover(groups: Collection[Collection[Any]], name: Hashable) -> Cover:
    members: list[Any] = []
    for group in groups:
        members += group.tolist() if isinstance(group, np.ndarray) else group
    if members and isinstance(members[0], float) and any(map(_is_fraction, members)):
        raise _make_fractional_membership_error(name)
    integers = to_integer_array(members)
    return Cover(name, list(map(len, groups)), members if integers is None else integers)


def _matrix_to_cover(data: Any, name: Hashable) -> Cover:
    if hasattr(data, "tocoo"):
        entries = data.tocoo()
        rows, columns, values = entries.row, entries.col, entries.data
    else:
        matrix = to_array(data.to_numpy() if hasattr(data, "columns") else data, name)
        if matrix.dtype.kind in "iuU" and not hasattr(data, "columns"):
            rows_as_lists = matrix.tolist() if matrix.dtype.kind == "U" or matrix.max() > 1 else []
            if rows_as_lists and member_lists.are_sets(rows_as_lists):
                return _member_lists_to_cover(rows_as_lists, name)
        try:
            rows, columns = np.nonzero(matrix)
            values = matrix[rows, columns].astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} must hold only 0 and 1 to be a membership matrix ({error}); "
                "move the ids to the index, and fill missing values with 0."
            ) from None
    if (is_invalid := (values != 0) & (values != 1)).any():
        entry = is_invalid.argmax()
        location = f"{values[entry]:g} in row {rows[entry]}, column {columns[entry]}"
        raise _make_fractional_membership_error(name, location)
    ids = data.index if is_pandas(data, "DataFrame") else None
    return _group_rows(name, rows[values != 0], columns[values != 0], data.shape[0], ids)


def _group_rows(
    name: Hashable, rows: np.ndarray, communities: np.ndarray, row_count: int, ids: Any
) -> Cover:
    """Convert parallel arrays of row numbers and communities. `ids` names the rows, or is None."""
    codes, distinct = encode_sorted(communities)
    sizes, rows = np.bincount(codes).tolist(), rows[argsort_codes(codes, len(distinct))]
    if ids is None:
        return Cover(name, sizes, rows, np.arange(row_count), is_positional=True)
    items = ids if isinstance(ids, list) else ids.tolist()
    if (integers := to_integer_array(items)) is not None:
        return Cover(name, sizes, integers[rows], integers)
    return Cover(name, sizes, [items[row] for row in rows.tolist()], items)


def _check_positions(a: Cover, b: Cover) -> None:
    """If a cover has a row for each item and no ids, the other must refer to those rows."""
    for cover, other in ((a, b), (b, a)):
        if not len(cover.members):
            raise InputError(f"{cover.name} is empty: none of its communities has a member.")
        if not cover.is_positional or cover.items is None:
            continue
        row_count = len(cover.items)
        if other.is_positional and other.items is not None and len(other.items) != row_count:
            raise InputError(
                f"{cover.name} has {row_count:,} rows and {other.name} has {len(other.items):,}; "
                "both need a row for each item. Transpose a matrix whose rows are communities."
            )
        ids = np.asarray(other.members) if _are_integers(other.members) else np.array([-1])
        if ((ids < 0) | (ids >= row_count)).any():
            raise InputError(
                f"{cover.name} has no ids, so the members of {other.name} must be its row numbers, "
                f"0 to {row_count - 1:,}; give {cover.name} ids as the index of a DataFrame."
            )


def _are_integers(ids: Ids) -> bool:
    return isinstance(ids, np.ndarray) or all(isinstance(item, int | np.integer) for item in ids)


def _is_fraction(value: object) -> bool:
    return isinstance(value, float) and 0 < value < 1


def _make_fractional_membership_error(name: Hashable, location: str = "fractions") -> InputError:
    return InputError(
        f"{name} holds {location}; a membership matrix holds only 0 and 1. "
        f"Threshold graded memberships first, as in {name} > 0.5."
    )
