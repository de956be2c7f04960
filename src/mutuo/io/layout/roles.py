"""Detecting the columns that identify rows: a saved index, ids or a clock."""

import re

import numpy as np

from mutuo.inputs.columns import Column
from mutuo.io.cells import get_missing_mask
from mutuo.io.conversion import to_floats
from mutuo.io.parsing import numbers
from mutuo.io.selection import select_columns
from mutuo.io.table import Role, SourceTable

_INDEX_NAME = re.compile(r"unnamed: ?\d+|\.\.\.1|index|level_0|row|row[ _.]?names?|#|no\.?", re.I)
_COUNTER_NAME = re.compile(r"frame|step", re.IGNORECASE)
_SIMULATION_TIME_NAME = re.compile(r"t(ime)?\s*[(\[/_]\s*[fpn]s\s*[)\]]?", re.IGNORECASE)
_MEASUREMENT_NAME = re.compile(r"rank|score|count|size", re.IGNORECASE)
_ID_NAME = re.compile(
    r"(?i:(.*[ _.])?(ids?|barcodes?|node|vertex|item|name)|cell|sample|patient|subject|participant)"
    r"|.*[a-z]I[dD]"
)
_MIN_DISTINCT_FRACTION = 0.9


def infer_role(table: SourceTable, column: Column) -> Role | None:
    """Return the role that a column could have. Other columns or files decide whether it does."""
    if column is get_declared_id_column(table):
        return Role.ID
    if column.name in table.roles:
        return table.roles[column.name]
    if has_only_variables(table):
        return None
    name, is_unnamed = str(column.name), _is_unnamed(table, column)
    is_time, is_counter = _SIMULATION_TIME_NAME.fullmatch(name), _COUNTER_NAME.fullmatch(name)
    if column.holds_decimals() and not (is_unnamed or is_time or is_counter):
        return None
    values = _get_numbers(table, column)
    if values is None:
        present_count = np.count_nonzero(~get_missing_mask(column))
        if len(column.labels or ()) <= _MIN_DISTINCT_FRACTION * present_count:
            return None
        return Role.ID if has_id_name(column) or is_unnamed else Role.DISTINCT_TEXT
    if is_time or (is_counter and is_increasing(values)):
        return Role.CLOCK
    if is_unnamed:
        return Role.INDEX
    if not _are_distinct_integers(values):
        is_id = has_id_name(column) and _are_mostly_distinct_integers(
            values[~get_missing_mask(column)]
        )
        return Role.ID if is_id else None
    is_headerless = not table.has_header and column is table.columns[0] and len(table.columns) > 2
    if _INDEX_NAME.fullmatch(name) or (is_headerless and are_row_numbers(values)):
        return Role.INDEX
    if has_id_name(column):
        return Role.ID
    return None if _MEASUREMENT_NAME.search(name) else Role.DISTINCT_INTEGERS


def get_declared_id_column(table: SourceTable) -> Column | None:
    """Return the column that `--id` names."""
    selector = table.options.id
    if selector is None or selector == "none" or has_only_variables(table):
        return None
    return select_columns(table, selector)[0]


def has_only_variables(table: SourceTable) -> bool:
    """Whether the table is a single column or a plain array, neither of which has ids."""
    return len(table.columns) == 1 or (table.line_numbers is None and not table.has_header)


def has_id_name(column: Column) -> bool:
    return bool(_ID_NAME.fullmatch(str(column.name)))


def are_row_numbers(values: np.ndarray) -> bool:
    return bool(values.dtype.kind in "iuf" and values[0] in (0, 1) and (np.diff(values) == 1).all())


def is_increasing(values: np.ndarray) -> bool:
    return len(values) > 2 and bool((values[1:] > values[:-1]).all())


def _get_numbers(table: SourceTable, column: Column) -> np.ndarray | None:
    if column.labels is None:
        return column.values
    if not all(numbers.is_number(str(label)) for label in column.labels[:20]):
        return None
    return to_floats(table, column)


def _is_unnamed(table: SourceTable, column: Column) -> bool:
    """Whether the column is under one of the blank headings at the start of a header."""
    if isinstance(column.name, str):
        return bool(re.fullmatch(r"Unnamed: ?0(\.\d)?", column.name))
    named = (index for index, column in enumerate(table.columns) if isinstance(column.name, str))
    return column in table.columns[: next(named, 0)]


def _are_distinct_integers(values: np.ndarray) -> bool:
    # The first rows rule out most columns cheaply.
    return values.dtype.kind in "iuf" and all(
        (part == np.round(part)).all() and len(np.unique(part)) == len(part)
        for part in (values[:100], values)
    )


def _are_mostly_distinct_integers(values: np.ndarray) -> bool:
    """Numeric ids may be missing or repeated in a few rows, as text ids may."""
    if values.dtype.kind not in "iuf":
        return False
    values = values[~np.isnan(values)]
    is_mostly_distinct = len(np.unique(values)) > _MIN_DISTINCT_FRACTION * len(values)
    return is_mostly_distinct and bool((values == np.round(values)).all())
