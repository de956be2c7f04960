"""Reading the clusterings, and the item weights, that `mutuo compare` takes."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mutuo.clustering.contingency.crosstab import is_named_as_counts
from mutuo.clustering.labels.labelling import Labelling, column_to_labelling, to_labelling
from mutuo.clustering.labels.weights import Weights, to_weights
from mutuo.inputs.columns import Column
from mutuo.io import label_columns, memberships
from mutuo.io.cells import get_missing_mask
from mutuo.io.conversion import to_cluster_labels, to_variable
from mutuo.io.dispatch import read_tables, resolve_path
from mutuo.io.formats import arrays
from mutuo.io.keys import Key, align_by_position, choose_keys, resolve_ids
from mutuo.io.layout.free_text import check_not_free_text
from mutuo.io.options import ReadOptions
from mutuo.io.selection import select_columns
from mutuo.io.table import Role, SourceTable
from mutuo.runtime.errors import InputError, format_list


class Clusterings(NamedTuple):
    runs: list[Labelling]
    weights: Weights | None
    summary: list[str]


def read_runs(
    argument: str,
    options: ReadOptions,
    selector: str | None = None,
    categorical: bool = False,
    weights_selector: str | None = None,
) -> Clusterings:
    """Read several clusterings that are side by side in one file."""
    [table] = read_tables([argument], options, as_labels=True)
    columns, weights, weight_notes = select_columns(table, selector) if selector else [], None, []
    if weights_selector:
        column = _find_weights([table], weights_selector)[1]
        weights, weight_notes = _read_weights(table, column), [_describe_weights(column)]
        table = _drop_column(table, column.name)
        columns = [other for other in columns if other is not column]
    keys = label_columns.find_keys(table, columns, min_label_count=2)
    columns = columns if selector else label_columns.exclude_keys(table, keys)
    if len(columns) < 2 or table.is_unordered:
        raise InputError(f"{table.source} gives one clustering; name a second column or file.")
    if not selector and len(columns) == 3 and is_named_as_counts(columns):
        raise InputError(
            f"{table.source}: {columns[2].name!r} looks like counts of pairs of labels. "
            "Pass the file with --table, or name the clusterings with --columns."
        )
    runs = []
    for column in columns:
        if not selector:
            check_not_free_text(table, column)
        memberships.check_disjoint(table, labels := _to_labels(table, column, categorical), None)
        runs.append(column_to_labelling(labels))
    if len(runs) > 2 and (id_keys := [e for e in keys if e.role is not Role.DISTINCT_INTEGERS]):
        ids = max(id_keys, key=lambda key: key.role).ids  # to index their consensus
        runs = [replace(run, ids=ids) for run in runs]
        weights = weights and _transform_weights(weights, None, ids)
    omitted_keys = [] if selector else keys
    summary = label_columns.summarize_labels(table, columns, omitted_keys, "left out as ids")
    return Clusterings(runs, weights, summary + weight_notes)


def read_files(
    arguments: Sequence[str],
    options: ReadOptions,
    selector: str | None = None,
    categorical: bool = False,
    weights_selector: str | None = None,
) -> Clusterings:
    """Read a clustering from each file. `selector` names one column for all, or one for each."""
    selectors = (selector or "").split(",")
    if len(selectors) != len(arguments):
        selectors = [selector or ""] * len(arguments)
    volumes = [_read_volume(*source, options) for source in zip(arguments, selectors, strict=True)]
    volume_sizes = [math.prod(volume.codes.shape) for volume in volumes if volume]
    table_arguments = [e for e, volume in zip(arguments, volumes, strict=True) if not volume]
    tables = read_tables(table_arguments, options, as_labels=True, other_lengths=volume_sizes)
    weights_table, weights_column = (
        _find_weights(tables, weights_selector) if weights_selector else (None, None)
    )
    aligned_tables = zip(tables, align_by_position(tables, volume_sizes), strict=True)
    files = [
        volume or _LabelFile(*next(aligned_tables), file_selector, weights_column)
        for volume, file_selector in zip(volumes, selectors, strict=True)
    ]
    keys = choose_keys([file.keys if isinstance(file, _LabelFile) else [] for file in files])
    for file, key in zip(files, keys, strict=True):
        if isinstance(file, _LabelFile):
            file.read_labels(key, categorical)
    ids = None
    if options.id != "none" or any(table.is_unordered for table in tables):
        lengths = [len(e.table) if isinstance(e, _LabelFile) else e.codes.shape[0] for e in files]
        ids = resolve_ids(keys, lengths)

    runs, weights = [], None
    summary: list[str] = []
    base_names = [Path(argument).name for argument in arguments]
    for index, (argument, file) in enumerate(zip(arguments, files, strict=True)):
        file_ids = ids[index] if ids else None
        if isinstance(file, _LabelFile):
            run = file.make_labelling(keys[index] if ids else None, bool(ids), summary)
            if weights_column and file.full_table is weights_table:
                weights = _read_weights(file.full_table, weights_column)
                weights = _transform_weights(weights, None if ids else file.rows, file_ids)
                summary.append(_describe_weights(weights_column))
        else:
            run, shape = file, " × ".join(f"{size:,}" for size in file.codes.shape)
            summary.append(f"Read {argument}: {shape} labels.")
        name = base_names[index] if base_names.count(base_names[index]) == 1 else argument
        runs.append(replace(run, name=name, ids=file_ids))
    if tables and not ids:
        summary.append("Matched the items by position.")
    return Clusterings(runs, weights, summary)


class _LabelFile:
    def __init__(
        self, table: SourceTable, rows: np.ndarray | None, selector: str, weights: Column | None
    ) -> None:
        """`rows` has -1 for each empty row, and applies if the files are paired by position."""
        self.full_table, self.rows = table, rows
        self.table = _drop_column(table, weights.name) if weights else table
        self._selected = select_columns(table, selector) if selector else []
        self.keys = label_columns.find_keys(self.table, self._selected, min_label_count=1)

    def read_labels(self, key: Key | None, categorical: bool) -> None:
        table = self.table
        if self._selected:
            column = label_columns.require_one_column(table, self._selected)
        elif matrix := memberships.find_membership_matrix(table, self.keys):
            column = memberships.convert_matrix_to_labels(table, *matrix)
        else:
            column = label_columns.choose_label_column(table, self.keys, key)
        self._labels = _to_labels(table, column, categorical)
        has_ids = key and key.role is not Role.INDEX and table.options.id != "none"
        memberships.check_disjoint(table, self._labels, key if has_ids else None)

    def make_labelling(self, key: Key | None, is_by_id: bool, summary: list[str]) -> Labelling:
        table, labels = self.table, self._labels
        if key and "" in key.id_set:
            location = table.describe_cell(key.column, key.ids.index(""))
            raise InputError(f"{location} has no id; give it one.")
        run = column_to_labelling(replace(labels, name=f"{table.source}, column {labels.name!r},"))
        summary += label_columns.summarize_labels(table, [labels], [key] if key else [])
        return _insert_empty_rows(run, None if is_by_id else self.rows)


def _read_volume(argument: str, selector: str, options: ReadOptions) -> Labelling | None:
    path, options = resolve_path(argument, options)
    if selector or not arrays.is_array_file(path, options):
        return None
    return to_labelling(arrays.read_volume(path, options), argument)


def _to_labels(table: SourceTable, column: Column, categorical: bool) -> Column:
    labels = to_cluster_labels(table, column)
    return labels.as_labels() if categorical or labels.values.dtype.kind in "mM" else labels


def _insert_empty_rows(run: Labelling, rows: np.ndarray | None) -> Labelling:
    return run if rows is None else replace(run.take(rows), unmatched=None)


def _transform_weights(weights: Weights, rows: np.ndarray | None, ids: list[str] | None) -> Weights:
    indices, values = weights
    return Weights(replace(_insert_empty_rows(indices, rows), ids=ids), values)


def _find_weights(tables: Sequence[SourceTable], selector: str) -> tuple[SourceTable, Column]:
    """Return the first table that has the column, and the column."""
    errors = []
    for table in tables:
        try:
            columns = select_columns(table, selector)
        except InputError as error:
            errors.append(error)
            continue
        if len(columns) > 1:
            names = format_list(column.name for column in columns)
            raise InputError(f"--weights takes one column; got {names}.")
        if len(table.columns) == 1:
            raise InputError(f"{table.source} holds the weights and no labels; put them together.")
        return table, columns[0]
    raise errors[0] if errors else InputError("--weights names a column, and images have none.")


def _read_weights(table: SourceTable, column: Column) -> Weights:
    weights = to_variable(table, column)
    if weights.labels is not None or weights.values.dtype.kind not in "iuf":
        raise InputError(f"{table.source}: {column.name!r} must hold numbers to serve as weights.")
    for row in np.flatnonzero(get_missing_mask(weights) | (weights.values < 0))[:1]:
        location = table.describe_cell(column, row)
        raise InputError(f"{location} is missing or negative; give a weight of 0 or more.")
    return to_weights(weights)


def _describe_weights(column: Column) -> str:
    return f"The weights are in {column.name}."


def _drop_column(table: SourceTable, name: Hashable) -> SourceTable:
    """The weights, which other files may repeat, must be taken neither for labels nor for ids."""
    return replace(table, columns=[e for e in table.columns if e.name != name] or table.columns)
