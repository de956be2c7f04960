"""Which rows of a file's table to drop as totals, and when to ask the user instead."""

import re
from collections import defaultdict

import numpy as np

from mutuo.inputs import totals
from mutuo.io.cells import find_label_rows, format_cell
from mutuo.io.conversion import to_floats
from mutuo.io.parsing import is_number_or_date
from mutuo.io.table import SourceTable
from mutuo.runtime.errors import InputError

_SEARCHED_LABELS = 200  # the last of a column, unless one contains "total"
_TESTED_ROWS = 50
_CERTAIN_FRACTION, _AMBIGUOUS_FRACTION = 0.9, 0.5  # of a keyword's rows that the numbers confirm
_OUTDATED_TOTAL_RATIO = 1.5  # to the largest value of its column


def find_total_rows(table: SourceTable) -> list[int]:
    if table.options.totals == "keep" or len(table) < 3:
        return []
    if not (rows_by_keyword := _find_labeled_rows(table)):
        return [len(table) - 1] if _ends_in_unlabeled_sums(table) else []
    converted = (to_floats(table, column) for column in table.columns)
    columns = [values for values in converted if values is not None and _is_informative(values)]
    values = np.array(columns).T
    likely_totals = [
        row
        for keyword, rows in rows_by_keyword.items()
        if keyword == totals.TOTAL or len(rows) == 1
        for row in rows
    ]
    total_rows: set[int] = set()
    for keyword, rows in rows_by_keyword.items():
        data_rows = np.delete(np.arange(len(table)), likely_totals + rows)
        fraction, is_footer = 0.0, False
        if columns and len(data_rows):
            fraction = _compute_confirmed_fraction(values, rows, data_rows, keyword)
            is_footer = len(rows) == 1 and rows[0] > data_rows[-1]
        is_suspect = fraction >= _AMBIGUOUS_FRACTION or (
            is_footer and _has_only_keyword(table, rows[0])
        )
        is_forced = table.options.totals == "drop" and (is_suspect or keyword == totals.TOTAL)
        if fraction >= _CERTAIN_FRACTION or is_forced:
            total_rows.update(rows)
        elif is_suspect:
            raise InputError(
                f"{table.source}, {table.describe_row(rows[0])} is labelled as a summary of other "
                "rows, but its numbers do not confirm that. Pass --totals drop or --totals keep."
            )
    return sorted(total_rows)


def _find_labeled_rows(table: SourceTable) -> dict[str, list[int]]:
    rows_by_keyword: dict[str, set[int]] = defaultdict(set)
    for column in table.columns:
        labels = column.labels or ()
        has_total = "total" in "".join(map(str, labels)).lower()
        codes_by_keyword = defaultdict(list)
        for code in range(len(labels))[0 if has_total else -_SEARCHED_LABELS :]:
            if keyword := totals.match_keyword(labels[code]):
                codes_by_keyword[keyword].append(code)
        for keyword, codes in codes_by_keyword.items():
            rows_by_keyword[keyword].update(find_label_rows(column, codes).tolist())
    if rows_by_keyword.keys().isdisjoint([totals.TOTAL, totals.SUM, totals.MEAN]):
        return {}  # alone, Max and Min may be people
    return {keyword: sorted(rows) for keyword, rows in rows_by_keyword.items() if rows}


def _is_informative(values: np.ndarray) -> bool:
    """Constants and row numbers match their own statistics by coincidence."""
    varies = np.fmin.reduce(values) < np.fmax.reduce(values)
    return bool(varies and not (values[1:] == values[:-1] + 1).all())


def _compute_confirmed_fraction(
    values: np.ndarray, rows: list[int], data_rows: np.ndarray, keyword: str
) -> float:
    limits = _OUTDATED_TOTAL_RATIO * np.fmax.reduce(np.abs(values[data_rows]))

    def is_summary(row: np.ndarray, block: np.ndarray, keyword: str) -> bool:
        is_filled = np.isfinite(row)
        is_large = is_filled.any() and (np.abs(row) > limits)[is_filled].all()
        is_outdated_total = keyword == totals.TOTAL and len(block) > 2 and bool(is_large)
        return is_outdated_total or totals.is_summary_of_data(row, block, keyword)

    stride = len(rows) // _TESTED_ROWS + 1
    return float(np.mean(totals.confirm_rows(values, rows, data_rows, keyword, is_summary, stride)))


def _has_only_keyword(table: SourceTable, row: int) -> bool:
    """Whether a row holds only numbers besides one word such as Total."""
    cells = {format_cell(column, row) for column in table.columns}
    words = [totals.normalize_label(cell) for cell in cells if cell and not is_number_or_date(cell)]
    return len(words) == 1 and bool(re.fullmatch(f"{totals.TOTAL}|sum|{totals.MEAN}", words[0]))


def _ends_in_unlabeled_sums(table: SourceTable) -> bool:
    """Whether the last row holds only the sums of its columns, as AutoSum writes it."""
    filled_columns = [column for column in table.columns if format_cell(column, -1)]
    if len(table) < 6 or not filled_columns or len(table.columns) < 2:
        return False
    numeric_first = sorted(filled_columns, key=lambda column: column.labels is not None)
    for column in numeric_first:  # which are the cheapest to rule out
        values = to_floats(table, column) if is_number_or_date(format_cell(column, -1)) else None
        if values is None or np.count_nonzero(values > 0) < 4 or not totals.ends_in_sum(values):
            return False
    return True
