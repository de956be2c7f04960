"""Excel and OpenDocument workbooks."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from typing import Any, Self
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from mutuo.io.cells import get_missing_mask, make_typed_column, rename_columns
from mutuo.io.errors import translate_errors
from mutuo.io.formats.grid import Row, drop_empty_rows, infer_decimal_mark
from mutuo.io.options import ReadOptions, get_suffix
from mutuo.io.selection import select_name
from mutuo.io.table import SourceTable
from mutuo.runtime.errors import InputError, format_list
from mutuo.runtime.memory import require_memory

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_BYTES_PER_CELL = 120
_MAX_EXACT_INTEGER = 2**53
_TABLE_MEMBER = re.compile(r"xl/tables/[^/]+\.xml")
_LARGE_MEMBERS = re.compile(r"xl/worksheets/[^/]+\.xml|xl/sharedStrings\.xml|content\.xml")


class NumericCell(str):
    """A numeric cell as text, for finding the layout. Its `value` is never parsed from that."""

    value: float

    def __new__(cls, value: float) -> Self:
        cell = super().__new__(cls, value)
        cell.value = value
        return cell


class Sheet:
    """The requested sheet, or else the largest visible one, as a `Grid`."""

    def __init__(self, path: str, options: ReadOptions) -> None:
        self.name = path
        self.separator: str | None = ","  # text such as 1,234 has a thousands comma by default
        self.notes: list[str] = []
        self.comment_names: list[str] = []
        with translate_errors(path, "a workbook"):
            _require_sheet_memory(path)
            sheet = self._open_sheet(options.sheet)
            rows = [list(map(_normalize_cell, row)) for row in sheet.to_python()]
            if get_suffix(path) != ".ods":
                _fill_merged_rows(sheet, rows)
            for row in _find_declared_totals(path, sheet) if options.totals != "keep" else ():
                rows[row - sheet.start[0]] = [""] * sheet.width
                self.notes.append(f"Left out the table's totals row, line {row + 1}.")
        skipped_count = max(options.skip - sheet.start[0], 0)
        self._rows: list[list[Any]] = [
            row if not _is_comment(row) else [""] * len(row) for row in rows
        ]
        self._rows = self._rows[skipped_count:]
        self._first_line_number = sheet.start[0] + skipped_count + 1

    def iterate_rows(self) -> Iterator[Row]:
        for line_number, row in enumerate(self._rows, self._first_line_number):
            cells = [NumericCell(e) if type(e) in (int, float) else str(e) for e in row]
            if any(cells):
                yield Row(line_number, cells)

    def read_body(
        self, sample: list[Row], names: list[str], options: ReadOptions, as_text: bool
    ) -> SourceTable:
        start = sample[0].line_number - self._first_line_number
        while start and set(self._rows[start - 1]) == {""}:  # empty cells are rows too
            start -= 1
        columns = [make_typed_column("", cells) for cells in zip(*self._rows[start:], strict=True)]
        line_numbers = self._first_line_number + np.arange(start, len(self._rows))
        texts = [["" if isinstance(e, NumericCell) else e for e in row.cells] for row in sample]
        table = SourceTable(
            self.name,
            rename_columns(columns, names),
            options,
            line_numbers=line_numbers,
            has_text_labels=True,
            separator=self.separator,
            decimal_mark=infer_decimal_mark(texts, self.separator),
        )
        return drop_empty_rows(table, ~np.all(list(map(get_missing_mask, columns)), axis=0))

    def _open_sheet(self, requested: str | None) -> Any:
        with open(self.name, "rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        names = [e.name for e in book.sheets_metadata if e.visible == SheetVisibleEnum.Visible]
        if requested is not None:
            names = [select_name(requested, book.sheet_names, "sheet")]
        has_merges = get_suffix(self.name) != ".ods"  # calamine does not read them there
        sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
        if not (sheets := [sheet for sheet in sheets if sheet.start]):
            raise InputError(f"{self.name} is empty.")
        largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        if others := [sheet.name for sheet in sheets if sheet is not largest]:
            self.notes.append(
                f"Read the largest sheet, {largest.name!r}; --sheet chooses among the others: "
                f"{format_list(others)}."
            )
        return largest


def _normalize_cell(cell: object) -> Any:
    """A workbook stores every number as a float, and a time of day apart from a duration."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < _MAX_EXACT_INTEGER else cell
    if isinstance(cell, str):
        return " ".join(cell.split())
    if isinstance(cell, datetime.time):
        return datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    return cell


def _is_comment(row: list[Any]) -> bool:
    return isinstance(row[0], str) and row[0].startswith("# ") and set(row[1:]) == {""}


def _fill_merged_rows(sheet: Any, rows: list[list[Any]]) -> None:
    top, left = sheet.start
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges:
        if first_row >= top and 0 <= column - left < sheet.width:
            for row in rows[first_row - top + 1 : last_row - top + 1]:
                row[column - left] = rows[first_row - top][column - left]


def _find_declared_totals(path: str, sheet: Any) -> list[int]:
    """The totals rows of the sheet's Excel tables. Unless Excel saved them, they hold zeros."""
    if get_suffix(path) not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        members = (name for name in archive.namelist() if _TABLE_MEMBER.fullmatch(name))
        definitions = [ElementTree.fromstring(archive.read(name)) for name in members]
    names = [
        table.attrib["displayName"] for table in definitions if table.get("totalsRowCount") == "1"
    ]
    if not names:
        return []
    book = CalamineWorkbook.from_path(path, load_tables=True)
    tables = (table for table in map(book.get_table_by_name, names) if table.sheet == sheet.name)
    return [table.end[0] + 1 for table in tables if table.end and table.end[0] < sheet.end[0]]


def _require_sheet_memory(path: str) -> None:
    """calamine fills the rectangle around a sheet's cells, and aborts if that does not fit."""
    if not zipfile.is_zipfile(path):
        return  # an .xls sheet has at most 65,536 rows of 256 cells
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if _LARGE_MEMBERS.fullmatch(member.filename):
                require_memory(3 * member.file_size, f"Unpacking {path}", "save the table as CSV")
                height, width = _find_extent(archive.read(member))
                require_memory(
                    height * width * _BYTES_PER_CELL,
                    f"{path} has a sheet of {height:,} rows by {width:,} columns, which",
                    "delete the stray cells far from the table, or save it as CSV",
                )


def _find_extent(xml: bytes) -> tuple[int, int]:
    """Return the last row and column with a value. Cells that are only styled do not count."""
    references = re.findall(rb'<(?:\w+:)?c [^>]*?r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>', xml)
    if not references:
        return 0, 0
    last = max({letters for letters, _ in references}, key=lambda letters: (len(letters), letters))
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
    return max(int(row) for _, row in references), width
