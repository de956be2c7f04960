"""`mutuo.read`: the command's reader, for Python."""

import os
from collections.abc import Iterable, Mapping

import numpy as np
import pandas
from numpy.typing import ArrayLike

from mutuo.inputs.columns import Column
from mutuo.inputs.groups import NO_GROUPS
from mutuo.inputs.periods import Notes, Periods, compute_range
from mutuo.inputs.times import EmptyRows, find_clock_column
from mutuo.io import label_columns
from mutuo.io.cells import get_missing_mask
from mutuo.io.conversion import to_cluster_labels, to_index
from mutuo.io.dispatch import read_tables, resolve_path
from mutuo.io.formats import arrays
from mutuo.io.keys import Key
from mutuo.io.layout.roles import are_row_numbers
from mutuo.io.options import ReadOptions
from mutuo.io.selection import select_columns
from mutuo.io.table import Role, SourceTable
from mutuo.io.variables import VariableFile
from mutuo.runtime.errors import InputError

Selector = str | int | Iterable[str | int]


def read(
    path: str | os.PathLike[str],
    *,
    columns: Selector | None = None,
    id: str | int | None = None,
    labels: bool = False,
    categorical: Selector = (),
    periodic: Mapping[str, float | str] | str | None = None,
    missing: str | float | Iterable[str | float] = (),
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int = 0,
    sheet: str | int | None = None,
    dates: str | None = None,
    totals: str | None = None,
    verbatim: bool = False,
) -> pandas.DataFrame | ArrayLike:
    """Read a file as the command does. Where the command would stop, this raises `InputError`.

    Args:
        path: Any file that the command reads. "FILE:NAME" picks a sheet or an array.
        columns: The columns to return, as for `--columns`. By default all, but that ids, a saved
            index and a simulation's clock become the frame's index. Without those, a column of
            regular dates is the index as well as a column.
        id: The column that identifies the rows, if the file does not show it.
        labels: Read it as `mutuo compare` does: every column holds labels, which keep their
            spelling, and a line may list the members of a cluster.
        categorical: Columns that hold classes, whatever they look like.
        periodic: The period of each column that has one, such as `{"wind": 360}`.
        missing: Further values that stand for a missing one, such as -999.
        separator: One character, "tab", "space" or "none".
        decimal: The decimal mark, "." or ",".
        header: Whether a row names the columns.
        skip: The number of lines above the table.
        sheet: The sheet, dataset or array, by name or position.
        dates: "day-first" or "month-first".
        totals: Whether to "drop" or "keep" the rows that are labelled as totals.
        verbatim: Take labels as they are spelt: none is merged, and only a blank is missing.

    Returns:
        A DataFrame of numbers, dates and categories. `attrs["notes"]` is the command's summary,
        and `attrs["periods"]` holds the periods, which mutuo's other calls apply. An image, or
        an array of three dimensions or more, comes as an array; a large one stays on disk, and
        is read when it is sliced.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = pathlib.Path(directory, "birds.csv")
        ...     _ = path.write_text("Survey\\n\\nsex;mass\\nMale;3,75\\nfemale;-999\\nmale;4,2\\n")
        ...     birds = read(path, missing=-999)
        >>> list(birds.sex), list(birds.mass)
        (['Male', 'female', 'Male'], [3.75, nan, 4.2])
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file; got {type(path).__name__}.")
    options = ReadOptions(
        separator=separator,
        decimal=decimal,
        header=header,
        skip=skip,
        sheet=None if sheet is None else str(sheet),
        missing=_to_strings(missing),
        dates=dates,
        totals=totals,
        verbatim=verbatim,
        id=None if id is None else str(id),
    )
    argument, selector = os.fspath(path), ",".join(_to_strings(columns))
    file, file_options = resolve_path(argument, options)
    is_whole_array = not selector and arrays.is_array_file(file, file_options)
    if is_whole_array and (labels or arrays.is_volume(file, file_options)):
        return arrays.read_volume(file, file_options)
    [table] = read_tables([argument], options, labels)
    selected = select_columns(table, selector) if selector else []
    if labels:
        return _make_label_frame(table, selected)
    variables = VariableFile(table)
    for name in _to_strings(categorical):
        variables.mark_categorical(name)
    if isinstance(periodic, Mapping):
        settings = tuple(f"{name}={period}" for name, period in periodic.items())
    else:
        settings = _to_strings(periodic)
    for setting in settings:
        variables.mark_periodic(setting)
    others, keys = variables.split_keys({column.name for column in selected})
    converted = [variables.use_column(column) for column in selected or others]
    frame = _make_frame(converted, keys, variables.summarize())
    if isinstance(frame.index, pandas.RangeIndex):
        _attach_time(frame, variables)
    return frame


def _attach_time(frame: pandas.DataFrame, file: VariableFile) -> None:
    """So that each column, taken alone, still knows its times."""
    clock, rows = (
        find_clock_column(file.list_clock_candidates(), NO_GROUPS),
        file.table.rows_with_blanks,
    )
    if clock is not None and clock.is_time:
        [source] = (column for column in file.table.columns if column.name == clock.name)
        frame.index = pandas.Index(_to_array(to_index(file.table, source)))
    elif rows is not None and (np.diff(np.flatnonzero(rows >= 0)) > 1).any():
        positions = np.flatnonzero(rows < 0).tolist()
        frame.attrs["empty_rows"] = EmptyRows(positions=positions, row_count=len(frame))


def _make_label_frame(table: SourceTable, selected: list[Column]) -> pandas.DataFrame:
    keys = label_columns.find_keys(table, selected, min_label_count=1)
    selected = selected or label_columns.exclude_keys(table, keys)
    labels = [to_cluster_labels(table, column) for column in selected]
    keys = [max(keys, key=lambda key: key.role)] if keys else []
    return _make_frame(labels, keys, label_columns.summarize_labels(table, selected, keys))


def _make_frame(columns: list[Column], keys: list[Key], notes: list[str]) -> pandas.DataFrame:
    frame = pandas.DataFrame({column.name: _to_array(column) for column in columns}, copy=False)
    # Beside real ids, a saved index would only keep two files' rows from matching.
    keys = [key for key in keys if key.role is not Role.INDEX] or keys
    if levels := list(map(_make_index, keys)):
        frame.index = levels[0] if len(levels) == 1 else pandas.MultiIndex.from_arrays(levels)
    frame.attrs["notes"] = Notes(notes)
    for column in columns:
        if column.period:
            periods = frame.attrs.setdefault("periods", Periods())
            periods[column.name] = column.period
            periods.spans[column.name] = compute_range(column.values[~get_missing_mask(column)])
    return frame


def _make_index(key: Key) -> pandas.Index:
    name = key.column.name if isinstance(key.column.name, str) else None
    column = to_index(key.table, key.column)
    if column.labels is not None:
        codes = np.where(get_missing_mask(column), -1, column.values)
        return pandas.Index(column.labels or [np.nan], name=name).take(codes, fill_value=np.nan)
    if key.role is Role.INDEX and are_row_numbers(column.values):
        return pandas.RangeIndex(len(column), name=name)  # R counts from 1, and means the same
    return pandas.Index(_to_array(column), name=name)


def _to_array(column: Column) -> np.ndarray | pandas.api.extensions.ExtensionArray:
    values, missing = column.values, column.missing
    if column.labels is not None:
        codes = values if missing is None else np.where(missing, -1, values)
        return pandas.Categorical.from_codes(codes, pandas.Index(column.labels))
    if missing is None:
        return values
    if values.dtype.kind in "iu" and np.abs(values).max() >= 2**53:
        return pandas.arrays.IntegerArray(values, missing)
    fill_value = np.array("NaT", values.dtype) if values.dtype.kind in "mM" else np.nan
    return np.where(missing, fill_value, values)


def _to_strings(values: object) -> tuple[str, ...]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return () if values is None else (str(values),)
