"""Reading a cross-tabulation: a grid with labels and totals, or a row per cell."""

from dataclasses import replace

import numpy as np
import pandas

from mutuo.clustering.contingency.crosstab import Crosstab, from_long_form, is_long_form
from mutuo.inputs.columns import Column
from mutuo.io.cells import format_cell
from mutuo.io.conversion import to_cluster_labels, to_floats, to_variable
from mutuo.io.dispatch import open_file, resolve_path, to_clean_table
from mutuo.io.formats import arrays
from mutuo.io.formats.grid import Grid, Row
from mutuo.io.formats.workbook import NumericCell
from mutuo.io.label_columns import exclude_keys, find_keys
from mutuo.io.layout.crosstab import (
    ZERO_TOKENS,
    crop_to_crosstab,
    has_column_labels,
    has_row_labels,
)
from mutuo.io.layout.header import count_filled
from mutuo.io.options import ReadOptions
from mutuo.io.parsing import numbers
from mutuo.io.selection import select_columns
from mutuo.io.table import Role, SourceTable
from mutuo.runtime.errors import InputError, format_count

_EMPTY_TOKENS = frozenset([*ZERO_TOKENS, "NA", "NaN", "nan"])
_LABEL_DESCRIPTIONS = {
    (True, True): "labels above and beside",
    (True, False): "labels above",
    (False, True): "labels beside",
    (False, False): "no labels",
}


def read_crosstab(
    argument: str, options: ReadOptions, selector: str | None = None
) -> tuple[Crosstab, list[str]]:
    """Return the counts and a summary. `selector` names two label columns and a count column."""
    path, file_options = resolve_path(argument, options)
    if arrays.is_array_file(path, file_options) and not selector:
        return Crosstab(np.ma.filled(arrays.read_volume(path, file_options)[...], 0)), []
    contents = open_file(argument, options, as_labels=False)
    if selector:
        return _read_long_form(to_clean_table(contents, options, as_text=True), selector)
    rows = _list_rows(contents)
    is_narrow = len(rows) > 2 and max(count_filled(e.cells) for e in rows[len(rows) // 2 :]) in (
        3,
        4,
    )
    if is_narrow and options.id is None and (table := _find_long_form(contents, options)):
        return _read_long_form(table, None)
    crosstab, summary = _read_wide_form(path, crop_to_crosstab(path, rows), options)
    return crosstab, [summary, *contents.notes]


def _list_rows(contents: SourceTable | Grid) -> list[Row]:
    if not isinstance(contents, SourceTable):
        return list(contents.iterate_rows())
    columns = sorted(contents.columns, key=lambda column: column.name not in contents.roles)
    rows = [[str(column.name) for column in columns]] if contents.has_header else []
    rows += [[_get_cell(column, row) for column in columns] for row in range(len(contents))]
    return [Row(line_number, cells) for line_number, cells in enumerate(rows, 1)]


def _get_cell(column: Column, row: int) -> str:
    text, value = format_cell(column, row), column.values[row].item()
    value = column.labels[value] if text and column.labels else value
    return NumericCell(value) if text and type(value) in (int, float) else text


def _find_long_form(contents: SourceTable | Grid, options: ReadOptions) -> SourceTable | None:
    """Return the table if it has two label columns and a count, perhaps beside a saved index."""
    try:
        table = to_clean_table(contents, options, as_text=True)
    except InputError:  # not a plain table; the reader of the wide form reports any error
        if options.totals != "keep":
            kept = replace(options, totals="keep")
            if isinstance(contents, SourceTable):
                contents = replace(contents, options=kept)
            if _find_long_form(contents, kept):
                raise  # only the totals of a long form are in doubt
        return None
    if len(table.columns) == 4:
        indexes = [key for key in find_keys(table, [], 3) if key.role is Role.INDEX]
        table = replace(table, columns=exclude_keys(table, indexes))
    if len(table.columns) != 3:
        return None
    is_long = is_long_form(
        [_to_counts(table, column) for column in table.columns], table.has_header
    )
    if is_long is None:
        raise InputError(
            f"{table.source} may be a grid of counts, or rows of two labels and a count. "
            "Pass --id none for the former or --columns 0,1,2 for the latter."
        )
    return table if is_long else None


def _to_counts(table: SourceTable, column: Column) -> Column:
    """Return the column as a grid's counts, unless it holds only words."""
    if (values := to_floats(table, column)) is not None:
        return Column(column.name, np.nan_to_num(values))
    is_empty = set(column.labels or ()) <= _EMPTY_TOKENS
    return Column(column.name, np.zeros(len(column))) if is_empty else column


def _read_long_form(table: SourceTable, selector: str | None) -> tuple[Crosstab, list[str]]:
    columns = select_columns(table, selector) if selector else table.columns
    if len(columns) != 3:
        raise InputError("With --table, --columns names two columns of labels and one of counts.")
    a, b, counts = columns[0], columns[1], to_variable(table, columns[2])
    if counts.values.dtype.kind not in "iuf" or counts.labels is not None:
        raise InputError(f"{table.source}: column {counts.name!r} does not hold counts.")
    crosstab = from_long_form([to_cluster_labels(table, a), to_cluster_labels(table, b), counts])
    cells = f"{format_count(len(table), 'cell')} of {a.name} by {b.name}, counted in {counts.name}"
    return crosstab, [f"Read {table.source}: {cells}.", *table.notes]


def _read_wide_form(path: str, rows: list[Row], options: ReadOptions) -> tuple[Crosstab, str]:
    grid = [row.cells for row in rows]
    has_header = has_column_labels(path, grid) if options.header is None else options.header
    has_index = (
        has_row_labels(path, grid, has_header) if options.id is None else options.id != "none"
    )
    body = [Row(line_number, cells[has_index:]) for line_number, cells in rows[has_header:]]
    if not body or not body[0].cells:
        raise InputError(f"{path}: the table is empty; it holds no counts.")
    crosstab = Crosstab(
        _parse_counts(path, body, has_index, options),
        [str(cells[0]) for cells in grid[has_header:]] if has_index else None,
        list(map(str, grid[0][has_index:])) if has_header else None,
        (str(grid[0][0]) if has_header and has_index and grid[0][0] else "rows", "columns"),
    )
    shape = " × ".join(map(str, crosstab.counts.shape))
    return (
        crosstab,
        f"Read {path}: {shape} cells, with {_LABEL_DESCRIPTIONS[has_header, has_index]}.",
    )


def _parse_counts(path: str, body: list[Row], has_index: bool, options: ReadOptions) -> np.ndarray:
    cells, empty_tokens = (
        [e for row in body for e in row.cells],
        _EMPTY_TOKENS.union(options.missing),
    )
    typed = {index: cell.value for index, cell in enumerate(cells) if isinstance(cell, NumericCell)}
    numerals = [
        "0" if index in typed or cell in empty_tokens else numbers.split_unit(cell)[0]
        for index, cell in enumerate(cells)
    ]
    mark = options.decimal or numbers.infer_decimal_mark([numerals])
    for numeral in () if mark else numerals:
        if "." in numeral and numbers.get_valid_marks(numeral):
            raise InputError(
                f"{path}: {numeral!r} may have a decimal point or a thousands point. "
                "Pass --decimal . or --decimal ,"
            )
    values, is_valid = numbers.parse_numerals(numerals, mark or ".")
    counts = pandas.to_numeric(values, errors="coerce").astype(float)
    counts[list(typed)] = list(typed.values())
    counts[numbers.match_sentinels(counts, options.missing)] = 0
    for index in np.flatnonzero(~is_valid | (counts < 0) | ~np.isfinite(counts))[:1].tolist():
        row, column = divmod(index, len(body[0].cells))
        raise InputError(
            f"{path}, line {body[row].line_number}, column {has_index + column + 1}: "
            f"{cells[index]!r} is not a count. Correct it or, if each row holds two labels and a "
            "count, name those with --columns."
        )
    return np.asarray(counts).reshape(len(body), -1)
