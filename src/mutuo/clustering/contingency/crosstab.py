"""Cross-tabulations as users hold them: wide or long, possibly with labels and totals."""

import math
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mutuo.clustering.contingency.counting import Cells, count_cells, grid_to_cells
from mutuo.clustering.labels.labelling import Labels
from mutuo.clustering.labels.weights import MAX_INTEGER_TOTAL
from mutuo.inputs import totals
from mutuo.inputs.columns import Column, is_pandas, to_array, to_columns
from mutuo.runtime.errors import InputError

_COUNT_NAMES = ("freq", "frequency", "count", "counts")
_AXIS_NAMES = ("row", "column")
_TOTAL_KEYWORDS = (totals.TOTAL, totals.SUM, totals.SIZE)  # the least ambiguous first
_POSSIBLE_COUNT_NAMES = ("n", "size", "len", "weight")


class Crosstab(NamedTuple):
    counts: Any
    rows: Labels = None
    columns: Labels = None
    names: tuple[Hashable, Hashable] = ("a", "b")


def to_crosstab(data: Any) -> Crosstab:
    if isinstance(data, Crosstab):
        return data
    if is_pandas(data, "Series") and data.index.nlevels == 2:  # as from value_counts()
        return from_long_form(to_columns(data.rename("count").reset_index(), "counts"))
    if not hasattr(data, "columns"):
        return Crosstab(data)
    if not is_pandas(data, "DataFrame") or is_pandas(data.index, "RangeIndex"):
        if len(data.columns) == 3 and is_long_form(columns := to_columns(data, "counts")):
            return from_long_form(columns)
        _refuse_label_column(list(data.columns))
    if not is_pandas(data, "DataFrame"):
        return Crosstab(data)
    names = (data.index.name or "a", data.columns.name or "b")
    is_sparse = hasattr(data, "sparse")  # only if every column is sparse
    counts = data.sparse.to_coo() if is_sparse else data.fillna(0).to_numpy()
    return Crosstab(counts, list(data.index), list(data.columns), names)


def is_named_as_counts(columns: Sequence[Column]) -> bool:
    """Whether the third column is named like a count. Ambiguous names need long-form keys too."""
    a, b, counts = columns
    name = str(counts.name).lower()
    has_cell_keys = len(np.unique(a.values)) < len(counts) == _count_distinct_pairs(a, b)
    return name in _COUNT_NAMES or (has_cell_keys and name in _POSSIBLE_COUNT_NAMES)


def is_long_form(columns: Sequence[Column], named: bool = True) -> bool | None:
    """Whether three columns are two labels and a count rather than a grid; None if ambiguous."""
    a, b, counts = columns
    if counts.labels is not None:
        return False
    if b.labels is not None:
        return True
    if is_named_as_counts(columns):  # unless it is the total of a grid with two columns
        return a.labels is not None or not (a.values + b.values == counts.values).all()
    levels = [np.unique(column.values) for column in (a, b)]
    level_counts, row_count = [len(values) for values in levels], len(counts)
    labelled_count = row_count if a.missing is None else row_count - np.count_nonzero(a.missing)
    has_repeats = _count_distinct_pairs(a, b) < row_count
    if has_repeats or not 1 < min(level_counts) <= level_counts[0] < labelled_count:
        return False
    if a.labels is not None or row_count == math.prod(level_counts):
        return True
    are_indices = row_count > 3 and all(
        values[0] in (0, 1) and (np.diff(values) == 1).all() for values in levels
    )
    if are_indices and named:
        return True
    return None if are_indices or 3 * max(level_counts) <= row_count else False


def from_long_form(columns: Sequence[Column]) -> Crosstab:
    """Convert a row for each cell. Rows with a missing label or count are dropped."""
    from scipy.sparse import coo_array

    a, b, counts = columns[0].as_labels(), columns[1].as_labels(), columns[2]
    if counts.labels is not None:
        raise InputError(f"{counts.name} must hold numbers.")
    is_complete = np.ones(len(a), bool)
    for column in columns:
        is_complete &= True if column.missing is None else ~column.missing
    shape = len(a.labels or ()), len(b.labels or ())
    coordinates = a.values[is_complete], b.values[is_complete]
    matrix = coo_array((_validate_counts(counts.values[is_complete]), coordinates), shape)
    return Crosstab(matrix, a.labels, b.labels, (a.name, b.name))


def crosstab_to_cells(crosstab: Crosstab) -> tuple[Cells, list[str]]:
    """Return the non-zero cells without any totals, and notes on the totals."""
    if hasattr(crosstab.counts, "tocoo"):
        return _sparse_to_cells(crosstab)
    grid = to_array(crosstab.counts, "counts")
    if not grid.size:
        raise InputError("The table is empty: it has no cells.")
    if grid.ndim != 2:
        raise InputError(f"counts has shape {grid.shape}; it must be a table of rows and columns.")
    grid, notes = _validate_counts(grid), []
    if not grid.any():
        raise InputError("The table is empty: every count is zero.")
    views = grid, grid.T
    indices = [_find_totals(grid, crosstab.rows), _find_totals(grid.T, crosstab.columns)]
    _check_totals(grid, crosstab.rows, indices[0])
    _check_totals(grid.T, crosstab.columns, indices[1])
    ends_in_sums = [len(view) > 2 and totals.ends_in_sum(view) for view in views]
    for view, total_indices, ends_in_sum, axis_name in zip(
        views, indices, ends_in_sums, _AXIS_NAMES, strict=True
    ):
        if total_indices or all(ends_in_sums):  # both margins are unlikely by chance
            view[total_indices or -1] = 0
            notes.append(f"Left out the totals {axis_name}.")
        elif ends_in_sum:
            notes.append(
                f"The last {axis_name} is the sum of the others; label it Total if it is one."
            )
    return grid_to_cells(grid), notes


def _sparse_to_cells(crosstab: Crosstab) -> tuple[Cells, list[str]]:
    """Sum duplicate entries. Only labelled totals are recognised, by their marginal counts."""
    entries = crosstab.counts.tocoo()
    cells, notes = count_cells(entries.row, entries.col, _validate_counts(entries.data)), []
    for axis, labels in enumerate((crosstab.rows, crosstab.columns)):
        if labels and len(labels) > 2:  # two clusters often have equal sizes
            margin = np.zeros((len(labels), 1), cells.counts.dtype)
            np.add.at(margin[:, 0], cells[axis], cells.counts)
            if total_indices := _find_totals(margin, labels, (totals.TOTAL, totals.SUM)):
                cells = cells.select(~np.isin(cells[axis], total_indices))
                notes.append(f"Left out the totals {_AXIS_NAMES[axis]}.")
    return cells, notes


def _find_totals(
    grid: np.ndarray, labels: Labels, keywords: Sequence[str] = _TOTAL_KEYWORDS
) -> list[int]:
    """Return the labelled rows that sum the others.

    A label such as "N" or "ALL" may name a cluster, so ever fewer labels are tried as totals.
    """
    matches = enumerate(map(totals.match_keyword, labels or ()))
    ranks = {row: keywords.index(keyword) for row, keyword in matches if keyword in keywords}
    limits = sorted(set(ranks.values()), reverse=True)
    row_sets = [[row for row in ranks if ranks[row] <= limit] for limit in limits]
    for rows in (*row_sets, *([row] for row in ranks)):
        is_size = any(keywords[ranks[row]] == totals.SIZE for row in rows)
        if len(grid) - len(rows) > is_size and _are_totals(grid, rows):  # not N beside Y
            return rows
    return []


def _are_totals(grid: np.ndarray, rows: list[int]) -> bool:
    """Whether each row sums a block, and one of them or all together sum every other row."""
    data, grand_totals = np.delete(grid, rows, 0), (*grid[rows], grid[rows].sum(axis=0))
    is_covered = any(totals.is_sum_of_counts(row, data, totals.SUM) for row in grand_totals)
    return is_covered and all(_confirm_sums(grid, rows))


def _confirm_sums(grid: np.ndarray, rows: list[int]) -> list[bool]:
    data_rows = np.delete(np.arange(len(grid)), rows)
    return totals.confirm_rows(grid, rows, data_rows, totals.SUM, totals.is_sum_of_counts)


def _check_totals(grid: np.ndarray, labels: Labels, total_rows: list[int]) -> None:
    """Refuse a remaining row named Total, or one like "North total" if some such row is a sum."""
    labels = labels or ()
    remaining = {row: label for row, label in enumerate(labels) if row not in total_rows}
    rows = [row for row, label in remaining.items() if totals.match_keyword(label) == totals.TOTAL]
    is_sum = _confirm_sums(grid, rows) if not total_rows else []
    suspects = [row for _, row in sorted(zip(is_sum, rows, strict=True))] if any(is_sum) else []
    pattern = re.compile(f"{totals.TOTAL}|sum")
    suspects += [row for row in remaining if pattern.fullmatch(totals.normalize_label(labels[row]))]
    if suspects:
        raise InputError(
            f"{labels[suspects[0]]!r} is not the sum of the other counts; correct it or remove it."
        )


def _count_distinct_pairs(a: Column, b: Column) -> int:
    return len(set(zip(a.values, b.values, strict=True)))


def _refuse_label_column(names: list[Hashable]) -> None:
    is_integer = [str(name).lstrip("-").isdecimal() for name in names]
    if len(names) > 2 and not is_integer[0] and all(is_integer[1:]):
        raise InputError(f"The column {names[0]!r} holds labels, not counts; make it the index.")


def _validate_counts(values: np.ndarray) -> np.ndarray:
    """Return a copy: int64 if all values are integers, and otherwise float64."""
    are_natural = values.dtype.kind in "iu" and values.size and values.min() >= 0
    if are_natural and int(values.max()) * values.size < MAX_INTEGER_TOTAL:
        return values.astype(np.int64)
    try:
        floats = values.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"counts must be numbers ({error}).") from None
    if (is_invalid := ~np.isfinite(floats) | (floats < 0)).any():
        index = tuple(np.argwhere(is_invalid)[0].tolist())
        raise InputError(
            f"counts holds {floats[index]} at {index}; a count is finite and not negative."
        )
    if floats.sum() > MAX_INTEGER_TOTAL:
        raise InputError(
            f"The counts add up to more than {MAX_INTEGER_TOTAL:.1e}; scale them down."
        )
    if values.dtype.kind in "iub":
        return values.astype(np.int64)
    return floats.astype(np.int64) if (floats == np.floor(floats)).all() else floats
