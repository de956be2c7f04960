"""Files in which an item may belong to several clusters."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NoReturn

import numpy as np

from mutuo.inputs.columns import Column
from mutuo.io.cells import find_label_rows, get_missing_mask
from mutuo.io.conversion import to_cluster_labels
from mutuo.io.dispatch import read_tables
from mutuo.io.keys import Key
from mutuo.io.label_columns import (
    choose_label_column,
    exclude_keys,
    find_keys,
    has_label_name,
    summarize_labels,
)
from mutuo.io.options import ReadOptions
from mutuo.io.table import SourceTable
from mutuo.runtime.errors import InputError

_FLAG_VALUES = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
_LABEL_SEPARATOR = re.compile(r"\s*[,;|]\s*|(?<=\d)\s+(?=\d)")


def read_memberships(argument: str, options: ReadOptions) -> tuple[list[list[str]], list[str]]:
    """Return the members of each cluster, with overlap allowed, and a summary of the file.

    The file holds member lists, an MCL clustering, a 0/1 matrix with a row per item, or labels.
    Ids are text. Items without ids are numbered from "0", in row order.
    """
    [table] = read_tables([argument], options, as_labels=True)
    keys = find_keys(table, [], min_label_count=1)
    key = max(keys, key=lambda key: key.role, default=None)
    ids = np.array(key.ids if key else list(map(str, range(len(table)))), object)
    if matrix := find_membership_matrix(table, keys):
        columns, flags = matrix
        member_lists = [ids[is_member].tolist() for is_member in flags.T]
    else:
        columns = [choose_label_column(table, keys, key)]
        labels = to_cluster_labels(table, columns[0]).as_labels()
        parts_by_code = _split_multiple_labels(labels)
        members_by_label = defaultdict(list)
        for row in np.flatnonzero(~get_missing_mask(labels)).tolist():
            code = labels.values[row]
            for label in parts_by_code.get(code) or [str((labels.labels or ())[code])]:
                members_by_label[label].append(ids[row])
        member_lists = list(members_by_label.values())
    summary = summarize_labels(table, columns, [key] if key else [])
    return [list(dict.fromkeys(members)) for members in member_lists if members], summary


def find_membership_matrix(
    table: SourceTable, keys: list[Key]
) -> tuple[list[Column], np.ndarray] | None:
    """Return the columns and their flags, if all the columns besides the ids hold only 0 and 1."""
    columns, flags = exclude_keys(table, keys), []
    if len(columns) < 2 or any(map(has_label_name, columns)):
        return None
    for column in columns:
        if len(column.labels or np.unique(column.values)) > 3:
            return None
        coded = column.as_labels()
        values = [_FLAG_VALUES.get(str(label).lower()) for label in coded.labels or ()]
        if None in values:
            return None
        flags.append(np.array([*values, False])[coded.values] & ~get_missing_mask(column))
    return columns, np.column_stack(flags)


def convert_matrix_to_labels(
    table: SourceTable, columns: list[Column], flags: np.ndarray
) -> Column:
    """Return the label of each row of a one-hot matrix. A row of zeros has none."""
    counts = flags.sum(axis=1)
    for row in np.flatnonzero(counts > 1)[:1]:
        problem = f"{table.describe_row(row)} of this 0/1 matrix is in {counts[row]} clusters"
        _refuse_overlap(table, problem, "pass --columns if one column holds the labels")
    table.notes.append("Taken as one-hot: the 1 marks each item's label.")
    labels = Column("one-hot columns", flags.argmax(axis=1), labels=[e.name for e in columns])
    return replace(labels.without(counts == 0), declared=True)


def check_disjoint(table: SourceTable, labels: Column, key: Key | None) -> None:
    """Raise if an id has two labels, or a cell lists several."""
    if key and len(key.id_set) < len(key.ids):
        label_by_id: dict[str, object] = {}
        for item, label in zip(key.ids, labels.values.tolist(), strict=True):
            if item and label_by_id.setdefault(item, label) != label:
                _refuse_overlap(table, f"it repeats the id {item!r}", "give each id one label")
    for code in () if labels.declared else _split_multiple_labels(labels):
        location = table.describe_row(find_label_rows(labels, code)[0])
        problem = f"{location} has the labels {(labels.labels or ())[code]!r}"
        _refuse_overlap(table, problem, "pass --categorical if that is one label")


def _split_multiple_labels(column: Column) -> dict[int, list[str]]:
    """Return the parts of each label such as "2 5" or "A;B", if all of them also occur alone."""
    texts = list(map(str, column.labels or ()))
    single_labels = set(texts)
    parts_by_code = dict(enumerate(map(_LABEL_SEPARATOR.split, texts)))
    return {
        code: parts
        for code, parts in parts_by_code.items()
        if len(set(parts)) > 1 and single_labels.issuperset(parts)
    }


def _refuse_overlap(table: SourceTable, problem: str, alternative: str) -> NoReturn:
    raise InputError(
        f"{table.source} has overlapping clusters: {problem}. Pass --overlapping "
        f"(mutuo.compare_overlapping in Python), or {alternative}."
    )
