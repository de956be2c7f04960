"""A file's columns as variables, with a summary of what was read and what was left out."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mutuo.inputs.columns import Column
from mutuo.inputs.periods import parse_period
from mutuo.inputs.times import has_clock_name
from mutuo.inputs.variables import to_numeric
from mutuo.io.cells import get_missing_mask
from mutuo.io.conversion import to_categories, to_index, to_variable
from mutuo.io.keys import Key, choose_keys, join_rows
from mutuo.io.layout import roles
from mutuo.io.selection import select_columns
from mutuo.io.table import Role, SourceTable
from mutuo.runtime.errors import InputError, format_count, format_list

_ROLE_DESCRIPTIONS = {
    Role.INDEX: "an index",
    Role.CLOCK: "a clock or an axis",
    Role.DISTINCT_TEXT: "ids",
    Role.ID: "ids",
}
_MIN_TEXT_ID_ROWS = 6


class VariableFile:
    def __init__(self, table: SourceTable) -> None:
        self.table = table
        self._categorical_names: set[Hashable] = set()
        self._numeric_names: set[Hashable] = set()
        self._declared_names: set[Hashable] = set()  # named by the user, so never left out
        self._converted: dict[Hashable, Column] = {}
        self._used: dict[Hashable, Column] = {}
        self._omitted_names: dict[str, list[Hashable]] = defaultdict(list)  # by reason

    def mark_categorical(self, selector: str) -> None:
        names = [column.name for column in select_columns(self.table, selector)]
        self._categorical_names.update(names)
        self._declared_names.update(names)

    def mark_periodic(self, setting: str) -> None:
        selector, _, text = setting.rpartition("=")
        if not selector or not 0 < (period := parse_period(text.strip())) < math.inf:
            raise InputError("--periodic takes COLUMNS=PERIOD, such as WindDir=360 or phi,psi=2pi.")
        for column in select_columns(self.table, selector):
            self.table.periods[column.name] = period
            self._declared_names.add(column.name)

    def join(self, other: VariableFile) -> None:
        """Reduce both files to the same rows in the same order."""
        files = self, other
        self._mark_shared_keys(other)
        keys: list[Key | None] = [None, None]
        if self.table.options.id != "none":
            keys = choose_keys([file._list_keys() for file in files])
        for file, rows in zip(files, join_rows([self.table, other.table], keys), strict=True):
            if rows is not None:
                file.table, file._converted = file.table.take(rows), {}

    def chosen(self, selector: str) -> list[Column]:
        """Return the selected columns, as the estimators take them."""
        return [_to_ticks(self.use_column(e)) for e in select_columns(self.table, selector)]

    def select_informative(
        self, excluded: list[Column], keeps_constants: bool, numeric_only: bool
    ) -> list[Column]:
        """Return every column that can carry information, other than those `excluded`."""
        selected = []
        for column in self.split_keys({column.name for column in excluded})[0]:
            reason = _find_omission_reason(self._convert(column), keeps_constants, numeric_only)
            if reason and column.name not in self._declared_names:
                self._omitted_names[reason].append(column.name)
            else:
                selected.append(_to_ticks(self.use_column(column)))
        if not selected:
            omissions = " ".join(self._describe_omissions())
            raise InputError(f"{self.table.source} has no usable column: {omissions}")
        return selected

    def list_clock_candidates(self) -> list[Column]:
        """Return the columns that may be a time axis, by their name or as the first column."""
        candidates = []
        for index, column in enumerate(self.table.columns):
            if not isinstance(column.name, str) and self.table.roles.get(column.name) is Role.CLOCK:
                column = replace(column, name="time")
            if index == 0 or has_clock_name(column):
                with suppress(InputError):  # a column that is not used cannot stop the job
                    candidates.append(_to_ticks(to_index(self.table, column)))
        return candidates

    def mark_numeric(self, selector: str) -> None:
        names = [column.name for column in select_columns(self.table, selector)]
        self._numeric_names.update(names)
        self._declared_names.update(names)

    def split_keys(self, excluded: Collection[Hashable]) -> tuple[list[Column], list[Key]]:
        """Return the columns that are variables, and those that only identify rows."""
        variables, keys = [], []
        for column in (column for column in self.table.columns if column.name not in excluded):
            if role := self._get_role(column):
                is_index = role is Role.ID and not isinstance(column.name, str)
                description = _ROLE_DESCRIPTIONS[Role.INDEX if is_index else role]
                self._omitted_names[description].append(column.name)
                keys.append(Key(self.table, column, role))
            else:
                variables.append(column)
        return variables, keys

    def use_column(self, column: Column) -> Column:
        """Return the column with its type, and list it in the summary."""
        self._used[column.name] = self._convert(column)
        return self._used[column.name]

    def summarize(self) -> list[str]:
        table, names_by_type, missing_counts = self.table, defaultdict(list), []
        for name, column in self._used.items():
            names_by_type[_describe_type(column)].append(name)
            if column.missing is not None:
                missing_counts.append(f"{name} ({column.missing.sum():,})")
        size = f"{format_count(len(table), 'row')}, {format_count(len(table.columns), 'column')}"
        return [
            f"Read {table.source}: {size}{'' if table.has_header else ', no header'}.",
            *(f"{kind}: {format_list(names, 12)}." for kind, names in names_by_type.items()),
            *([f"Missing values: {format_list(missing_counts)}."] if missing_counts else []),
            *self._describe_omissions(),
            *dict.fromkeys(table.notes),
        ]

    def _describe_omissions(self) -> list[str]:
        omissions = self._omitted_names.items()
        return [f"Left out as {reason}: {format_list(names)}." for reason, names in omissions]

    def _convert(self, column: Column) -> Column:
        if column.name not in self._converted:
            convert = to_categories if column.name in self._categorical_names else to_variable
            converted = convert(self.table, column)
            converted = to_numeric(converted) if column.name in self._numeric_names else converted
            is_numeric = converted.labels is None and converted.values.dtype.kind not in "mM"
            if not is_numeric and column.name in self.table.periods:
                raise InputError(
                    f"{self.table.source}: {column.name} is not numeric, so it has no period."
                )
            self._converted[column.name] = converted
        return self._converted[column.name]

    def _list_keys(self) -> list[Key]:
        table = self.table
        return [
            Key(table, column, role) for column in table.columns if (role := self._get_role(column))
        ]

    def _get_role(self, column: Column) -> Role | None:
        """Return a role only if this file alone shows that the column is not a variable."""
        is_declared_id = column is roles.get_declared_id_column(self.table)
        if column.name in self._declared_names and not is_declared_id:
            return None
        role = roles.infer_role(self.table, column)
        if role is Role.DISTINCT_TEXT:
            is_text = len(column) >= _MIN_TEXT_ID_ROWS and self._convert(column).labels is not None
            return role if is_text else None
        return None if role is Role.DISTINCT_INTEGERS else role

    def _mark_shared_keys(self, other: VariableFile) -> None:
        """A column of both files that increases, or has no repeats, is a key and not a variable."""
        other_columns = {column.name: column for column in other.table.columns}
        for column in (column for column in self.table.columns if column.name in other_columns):
            a, b = self._make_shared_key(column), other._make_shared_key(other_columns[column.name])
            if not a or not b or 2 * len(a.id_set & b.id_set) < min(len(a.ids), len(b.ids)):
                continue
            is_clock = a.role is b.role is Role.CLOCK
            if is_clock or a.first_number is None or a.ids == b.ids:  # else perhaps two rankings
                for table in (self.table, other.table):
                    table.roles[column.name] = Role.CLOCK if is_clock else Role.ID

    def _make_shared_key(self, column: Column) -> Key | None:
        table = self.table
        if roles.has_only_variables(table) or self._get_role(column):
            return None
        if column is table.columns[0]:
            converted = self._convert(column)
            if converted.labels is None and roles.is_increasing(converted.values):
                return Key(table, column, Role.CLOCK)
        is_key = table.has_header and roles.infer_role(table, column) is Role.DISTINCT_INTEGERS
        return Key(table, column, Role.DISTINCT_INTEGERS) if is_key else None


def _describe_type(column: Column) -> str:
    if column.period:
        return f"Periodic over {column.period:.6g}"
    if column.labels is not None:
        return "Category"
    return {"M": "Date", "m": "Time"}.get(column.values.dtype.kind, "Number")


def _to_ticks(column: Column) -> Column:
    if column.values.dtype.kind in "mM":
        column = replace(column, values=column.values.view(np.int64), is_time=True)
    return replace(column, declared=True)


def _find_omission_reason(column: Column, keeps_constants: bool, numeric_only: bool) -> str | None:
    values = column.values if column.missing is None else column.values[~get_missing_mask(column)]
    if not len(values):
        return "empty"
    if values[0] == values[-1] and values.min() == values.max():
        return None if keeps_constants else "constant"
    if numeric_only and len(column.labels or ()) > 2:
        return "categories, which only --method auto takes"
    return None
