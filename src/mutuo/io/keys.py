"""Choosing what pairs the rows of several files: their ids, their clocks or their position."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mutuo.inputs.alignment import align_ids
from mutuo.inputs.columns import Column
from mutuo.io.conversion import to_floats, to_ids
from mutuo.io.parsing import numbers
from mutuo.io.table import Role, SourceTable
from mutuo.runtime.errors import InputError, format_count

_POSITION_REMEDY = "Pass --id none to pair the rows in their order"


@dataclass(frozen=True, eq=False)
class Key:
    """A column by which a file's rows might be found in another file."""

    table: SourceTable
    column: Column
    role: Role

    @cached_property
    def ids(self) -> list[str]:
        """The ids as text, in which 7, 7.0 and 7.000e+00 are equal. A missing id is empty."""
        column = to_ids(self.column)
        values = column.values
        texts = list(
            map(str, column.labels or (values if values.dtype.kind in "mM" else values.tolist()))
        )
        are_floats = not all(map(str.isdecimal, texts)) and all(
            map(numbers.is_float_literal, texts)
        )
        if are_floats and (self.role is Role.CLOCK or all(float(e).is_integer() for e in texts)):
            texts = [text if numbers.is_integer(text) else f"{float(text):.17g}" for text in texts]
        ids = np.array(texts, object)[values if column.labels else slice(None)]
        return list(ids if column.missing is None else np.where(column.missing, "", ids))

    @cached_property
    def id_set(self) -> set[str]:
        return set(self.ids)

    @cached_property
    def first_number(self) -> int | None:
        """0 or 1, if the ids are the consecutive integers from there, in any order."""
        first = int("0" not in self.id_set)
        is_complete = all(str(i) in self.id_set for i in range(first, first + len(self.ids)))
        return first if is_complete else None

    @cached_property
    def is_row_number(self) -> bool:
        first = self.first_number
        return first is not None and self.ids == _make_row_numbers(first, len(self.ids))

    @property
    def is_default_index(self) -> bool:
        """Whether the key says no more than the order of the rows does."""
        return self.role is Role.INDEX and self.is_row_number

    def overlaps(self, other: Key) -> bool:
        shared_count = len(self.id_set & other.id_set)
        if Role.DISTINCT_INTEGERS in (self.role, other.role):  # these also coincide by chance
            return 2 * shared_count >= min(len(self.ids), len(other.ids))
        return shared_count > 0


def choose_keys(candidates: Sequence[list[Key]]) -> list[Key | None]:
    """Of each file's candidates, return the likeliest whose ids occur in the other files."""
    ranked = [sorted(keys, key=lambda key: -key.role) for keys in candidates]
    best = [keys[0] if keys else None for keys in ranked]
    if not all(ranked):
        return best
    indexes = [next((key for key in keys if key.role is Role.INDEX), keys[0]) for keys in ranked]
    if any(keys[0].role is Role.INDEX and keys[0].ids[0].isdecimal() for keys in ranked):
        return list(indexes)
    for key in ranked[0]:
        partners = [next(filter(key.overlaps, keys), None) for keys in ranked[1:]]
        if key.role is not Role.INDEX and all(partners):
            _check_not_ranks([key, *filter(None, partners)], indexes)
            return [key, *partners]
    # Real ids that do not match are an error, and no reason to use row numbers.
    has_same_name = len({keys[0].column.name for keys in ranked}) == 1
    are_ids = has_same_name or all(keys[0].role >= Role.CLOCK for keys in ranked)
    return best if are_ids else list(indexes)


def resolve_ids(keys: Sequence[Key | None], lengths: Sequence[int]) -> list[list[str]] | None:
    """Return each file's ids, or None if the rows are paired by position."""
    id_keys = [key for key in keys if key and not key.is_default_index]
    if len(id_keys) < len(keys):
        return _resolve_row_numbers(keys, id_keys, lengths)
    if all(key.role is Role.INDEX and key.ids == id_keys[0].ids for key in id_keys):
        return None
    source_by_first = {key.first_number: key.table.source for key in id_keys}
    if len(set(lengths)) == 1 and source_by_first.keys() == {0, 1}:
        raise InputError(
            f"The ids count from 0 in {source_by_first[0]} and from 1 in {source_by_first[1]}. "
            f"{_POSITION_REMEDY}, or renumber them."
        )
    return [key.ids for key in id_keys]


def align_by_position(
    tables: Sequence[SourceTable], other_lengths: Sequence[int] = ()
) -> list[np.ndarray | None]:
    """Return each table's rows with -1 for an empty one, if that makes all lengths equal."""
    lengths = {len(e if e.rows_with_blanks is None else e.rows_with_blanks) for e in tables}
    is_aligned = len(lengths.union(other_lengths)) == 1
    return [table.rows_with_blanks if is_aligned else None for table in tables]


def join_rows(tables: Sequence[SourceTable], keys: Sequence[Key | None]) -> list[np.ndarray | None]:
    """Return the rows of an inner join of two tables; None keeps a table as it is."""
    ids = resolve_ids(keys, list(map(len, tables)))
    if ids is None or ids[0] == ids[1] or _keep_row_order(*keys):
        return align_by_position(tables)
    id_names = [key.column.name if key else None for key in keys]
    name = next(name for name in id_names if name is not None)
    sources = [
        table.source if id_name is None else f"column {id_name!r} of {table.source}"
        for table, id_name in zip(tables, id_names, strict=True)
    ]
    # A row without an id matches no row, not even another without one.
    present_rows = [np.flatnonzero(list(map(bool, id_list))) for id_list in ids]
    alignment = align_ids(
        [list(filter(None, id_list)) for id_list in ids],
        sources,
        f"keep one row for each id, or {_POSITION_REMEDY.lower()}",
        f"identify the rows in the same way in both, or {_POSITION_REMEDY.lower()}",
    ).rows
    shared = alignment[:, (alignment >= 0).all(axis=0)]
    rows = np.array([present[i] for present, i in zip(present_rows, shared, strict=True)])
    for table in tables:
        count = len(table) - rows.shape[1]
        omitted = f"; left out {format_count(count, 'row')} that the other file lacks"
        table.notes.append(f"Matched the rows by {name!r}{omitted if count else ''}.")
    return list(rows)


def _check_not_ranks(keys: list[Key], indexes: list[Key]) -> None:
    are_permutations = all(
        key.role is Role.DISTINCT_INTEGERS
        and key.first_number is not None
        and not key.is_row_number
        for key in keys
    )
    if are_permutations and all(index.role is Role.INDEX for index in indexes):
        name = keys[0].column.name
        raise InputError(
            f"{keys[0].table.source}: {name!r} may hold ids or ranks. "
            f"Pass --id {name!r}, or --id 0 to go by the saved index."
        )


def _resolve_row_numbers(
    keys: Sequence[Key | None], id_keys: list[Key], lengths: Sequence[int]
) -> list[list[str]] | None:
    """Some files have only row numbers, or no key, and `id_keys` may refer to those rows."""
    if (key := next((key for key in id_keys if not key.is_row_number), None)) is None:
        return None
    table, default_indexes = key.table, [key for key in keys if key and key.is_default_index]
    is_subset = all(keys) and all(key.id_set <= index.id_set for index in default_indexes)
    is_numbering = key.role is Role.INDEX or key.first_number is not None
    if is_subset and is_numbering and len(key.id_set) == len(key.ids):
        return [key.ids for key in keys if key]
    if key.first_number is None:
        if table.is_unordered or any(other.ids != key.ids for other in id_keys):
            raise InputError(
                f"{table.source} names its items and another file does not; give it ids."
            )
        return None
    if not table.is_unordered and table.options.id is None:
        raise InputError(
            f"{table.source} numbers its rows out of order and another file has no ids. "
            f"{_POSITION_REMEDY}, or --id {key.column.name!r} if the numbers are that file's rows."
        )
    return [
        other.ids if other and other in id_keys else _make_row_numbers(key.first_number, length)
        for other, length in zip(keys, lengths, strict=True)
    ]


def _keep_row_order(first: Key | None, second: Key | None) -> bool:
    """Whether two keys that differ still pair the rows by position, as clocks in two units do."""
    if first is None or second is None:
        return False
    roles, names_differ = (first.role, second.role), first.column.name != second.column.name
    if Role.CLOCK not in roles:  # such as two columns of remarks
        return names_differ and Role.DISTINCT_TEXT in roles and not first.overlaps(second)
    a, b = (to_floats(key.table, key.column) for key in (first, second))
    if a is None or b is None:
        return False
    if len(a) == len(b) and np.ptp(a) and np.ptp(b):
        ratio, step = np.ptp(b) / np.ptp(a), np.ptp(b) / len(b)
        may_differ_in_unit = names_differ or abs(math.remainder(math.log10(ratio), 3)) < 1e-3
        if may_differ_in_unit and np.allclose(a * ratio, b, rtol=0, atol=step / 4):
            return True
    units = {str(key.column.name).partition("(")[2] or "ps)" for key in (first, second)}
    if len(units) > 1 or first.role != second.role:
        raise InputError(
            f"{first.table.source} counts {first.column.name!r} and {second.table.source} "
            f"{second.column.name!r}, and these are not proportional. {_POSITION_REMEDY}, or save "
            "both with one clock."
        )
    return False


def _make_row_numbers(first: int, count: int) -> list[str]:
    return list(map(str, range(first, first + count)))
