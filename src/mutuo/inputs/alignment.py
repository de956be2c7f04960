"""Aligning the rows of several inputs by their ids."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mutuo.inputs.columns import encode
from mutuo.runtime.errors import InputError, format_list

_DISJOINT_REMEDY = "identify the items in the same way in both"


class Alignment(NamedTuple):
    """An outer join."""

    ids: Sequence[Any]  # in order of first appearance
    rows: np.ndarray  # (inputs, ids): the row that has each id, or -1


def align_ids(
    id_lists: Sequence[list[Any]],
    names: Sequence[Hashable],
    repeat_remedy: str,
    disjoint_remedy: str = _DISJOINT_REMEDY,
) -> Alignment:
    """Raise `InputError` if an input repeats an id, or shares none with the first."""
    ids, index_lists = encode_ids(id_lists, names, disjoint_remedy)
    rows = np.full((len(id_lists), len(ids)), -1)
    for input_rows, indices, id_list, name in zip(rows, index_lists, id_lists, names, strict=True):
        input_rows[indices] = np.arange(len(indices))
        if np.count_nonzero(input_rows >= 0) < len(indices):
            check_unique_ids(id_list, name, repeat_remedy)
    return Alignment(ids, rows)


def encode_ids(
    id_lists: Sequence[list[Any]], names: Sequence[Hashable], remedy: str = _DISJOINT_REMEDY
) -> tuple[Sequence[Any], list[np.ndarray]]:
    """Return the distinct ids, and each list as indices into them.

    Each list that has one of `names` must share an id with the first.
    """
    items = encode("The ids", [item for ids in id_lists for item in ids])
    if items.missing is not None:
        raise InputError("Some ids are missing; every item needs one.")
    index_lists = np.split(items.values, np.cumsum([len(ids) for ids in id_lists])[:-1])
    last_of_first = index_lists[0].max(initial=-1)
    for name, ids, indices in zip(names, id_lists, index_lists, strict=False):
        if not (indices <= last_of_first).any():
            first, second = (format_list(map(repr, part), 2) for part in (id_lists[0], ids))
            raise InputError(
                f"{names[0]} and {name} have no id in common ({first} against {second}); {remedy}."
            )
    return items.labels or (), index_lists


def check_unique_ids(ids: list[Any], name: Hashable, remedy: str) -> None:
    if len(set(ids)) < len(ids):
        repeated = [repr(item) for item, count in Counter(ids).items() if count > 1]
        raise InputError(f"{name} repeats the id {format_list(repeated, 3)}; {remedy}.")
