"""Which columns of a clustering's file hold the ids, and which the labels."""

import re
from collections.abc import Sequence

import numpy as np

from mutuo.inputs.columns import Column
from mutuo.io.cells import get_missing_mask
from mutuo.io.keys import Key
from mutuo.io.layout.free_text import check_not_free_text
from mutuo.io.layout.roles import get_declared_id_column, has_id_name, infer_role
from mutuo.io.table import Role, SourceTable
from mutuo.runtime.errors import InputError, format_count, format_list

_LABEL_NAME = re.compile(r"(clusters?|labels?|communit(y|ies)|partition)([ _.]?id)?", re.I)


def find_keys(table: SourceTable, labels: Sequence[Column], min_label_count: int) -> list[Key]:
    """Return the columns that may be ids, leaving `min_label_count` others for labels."""
    if len(table.columns) <= min_label_count:
        return []
    declared, keys = get_declared_id_column(table), []
    for column in table.columns:
        if column is declared or not (column in labels or has_label_name(column)):
            role = infer_role(table, column)
            if role is None and min_label_count == 1:
                role = _infer_role_with_repeats(column)
            if role and (declared is None or column is declared or role is Role.INDEX):
                keys.append(Key(table, column, role))
    # If every column could be ids, the last ones are labels.
    keys.sort(key=lambda key: (key.role is Role.DISTINCT_INTEGERS, key.role is Role.DISTINCT_TEXT))
    return keys[: len(table.columns) - max(min_label_count, len(labels))]


def exclude_keys(table: SourceTable, keys: Sequence[Key]) -> list[Column]:
    return [column for column in table.columns if not any(column is key.column for key in keys)]


def choose_label_column(table: SourceTable, keys: Sequence[Key], id_key: Key | None) -> Column:
    """Return the one column of labels. `keys` are all that may be ids, and `id_key` is in use."""
    columns, non_keys = exclude_keys(table, [id_key] if id_key else []), exclude_keys(table, keys)
    for is_preferred in (non_keys.__contains__, _varies, has_label_name, _has_no_fractions):
        columns = list(filter(is_preferred, columns)) or columns
    check_not_free_text(table, column := require_one_column(table, columns))
    return column


def require_one_column(table: SourceTable, columns: list[Column]) -> Column:
    if len(columns) != 1:
        raise InputError(
            f"{table.source}: which of {format_list(column.name for column in columns)} holds the "
            "labels? Pass --columns, or --separator none if each whole line is a label."
        )
    return columns[0]


def summarize_labels(
    table: SourceTable, labels: list[Column], keys: Sequence[Key], key_description: str = "ids"
) -> list[str]:
    parts = [format_count(len(table), "row"), *([] if table.has_header else ["no header"])]
    parts.append(f"labels in {format_list(column.name for column in labels)}")
    if keys:
        parts.append(f"{key_description}: {format_list(key.column.name for key in keys)}")
    return [f"Read {table.source}: {'; '.join(parts)}.", *dict.fromkeys(table.notes)]


def has_label_name(column: Column) -> bool:
    return bool(_LABEL_NAME.fullmatch(str(column.name)))


def _infer_role_with_repeats(column: Column) -> Role | None:
    """Ids that repeat are still ids: they are refused, and no reason to pair by position."""
    distinct_fraction = _count_distinct(column) / len(column)
    if has_id_name(column) and distinct_fraction > 0.3:
        return Role.ID if distinct_fraction > 0.9 else Role.DISTINCT_INTEGERS
    is_mostly_distinct = distinct_fraction >= 0.8 and _has_no_fractions(column)
    return Role.DISTINCT_INTEGERS if is_mostly_distinct else None


def _count_distinct(column: Column) -> int:
    return len(np.unique(column.values) if column.labels is None else column.labels)


def _varies(column: Column) -> bool:
    return _count_distinct(column) > 1


def _has_no_fractions(column: Column) -> bool:
    if column.values.dtype.kind != "f":
        return not column.holds_decimals()
    values = column.values[~get_missing_mask(column)]
    return bool((values == np.floor(values)).all())
