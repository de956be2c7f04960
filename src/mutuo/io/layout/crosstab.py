"""Finding a cross-tabulation among a file's rows, and which of its edges are labels."""

import re
from itertools import pairwise, takewhile

import numpy as np

from mutuo.inputs.totals import ends_in_sum
from mutuo.io.formats.grid import Row
from mutuo.io.layout.header import count_filled
from mutuo.io.parsing import numbers
from mutuo.runtime.errors import InputError

ZERO_TOKENS = ("", "-", "–", "—", ".")
_CORNER_NAME = re.compile(
    r"type|cluster|class|label|truth|true|actual|group|category|_0|[/\\]", re.IGNORECASE
)


def crop_to_crosstab(path: str, rows: list[Row]) -> list[Row]:
    """Return the table's rectangle, without the titles above it or the remarks below it."""
    rows = _drop_remarks(_pad_rows(rows))
    grid = [row.cells for row in rows]
    count_rows = [
        index
        for index, cells in enumerate(grid)
        if any(map(numbers.is_number, cells[_is_word(cells[0]) :]))
    ]
    if not count_rows:
        raise InputError(f"{path}: the table is empty; it holds no counts.")
    # Lines such as "Items, 700" belong to the title if a row of column labels follows them.
    first, last, width = count_rows[0], count_rows[-1], len(grid[0])
    label_rows = [i for i in range(last) if sum(map(_is_word, grid[i][1:])) >= width - 2 > 1]
    if label_rows:
        first = next(index for index in count_rows if index > label_rows[0])
    if first and _is_header_of(grid[first - 1], grid[first]):
        first -= 1
    rows = rows[first : last + 1]
    used_columns = [index for index in range(width) if any(row.cells[index] for row in rows)]
    grid = [[row.cells[index] for index in used_columns] for row in rows]
    for _ in ("columns", "rows"):
        grid = _label_total_row([list(cells) for cells in zip(*grid, strict=True)])
    return [Row(row.line_number, cells) for row, cells in zip(rows, grid, strict=True)]


def has_column_labels(path: str, grid: list[list[str]]) -> bool:
    corner, top, left = grid[0][0], grid[0][1:], [cells[0] for cells in grid[1:]]
    if any(map(_is_word, top)):
        return True
    if not _are_distinct(top) or not left:
        return False
    left_has_words = any(map(_is_word, left))
    if _is_word(corner) and (not left_has_words or _CORNER_NAME.search(corner)):
        return True
    if numbers.is_number(corner):
        is_ambiguous = corner == "0" and _are_cluster_numbers(grid[0]) and _are_increasing(grid[0])
        is_ambiguous = is_ambiguous and len(top) > 1
    elif _are_cluster_numbers(top) or (not corner and left_has_words):
        return True
    else:
        is_ambiguous = _are_increasing(top) and _are_distinct(left)
    if is_ambiguous:
        raise InputError(
            f"{path}: the first row may hold cluster numbers or counts. "
            "Pass --header or --no-header."
        )
    return False


def has_row_labels(path: str, grid: list[list[str]], has_header: bool) -> bool:
    corner, left = grid[0][0], [cells[0] for cells in grid[has_header:]]
    if any(map(_is_word, left)):
        return True
    if not has_header or numbers.is_number(corner) or not _are_distinct(left):
        return False
    # A corner heading unlike the other columns' headings names the row labels.
    is_alike = re.sub(r"\d+", "", corner) in {re.sub(r"\d+", "", cell) for cell in grid[0][1:]}
    is_named = not any(map(_is_word, grid[0][1:2])) or (
        _CORNER_NAME.search(corner) and not is_alike
    )
    is_increasing = _are_increasing(left)
    if not corner or is_named or _are_cluster_numbers(left) or (is_increasing and len(left) > 4):
        return True
    if is_increasing:
        raise InputError(
            f"{path}: the first column may hold cluster numbers or counts. "
            "Pass --id 0 if they are labels, or --id none."
        )
    return False


def _label_total_row(grid: list[list[str]]) -> list[list[str]]:
    """AutoSum leaves the label of its row blank."""
    if len(grid) < 3 or grid[-1][0] or not all(cells[0] for cells in grid[1:-1]):
        return grid
    values = np.array([float(e[-1]) if numbers.is_float_literal(e[-1]) else 0.0 for e in grid])
    is_total = ends_in_sum(values) or ends_in_sum(values[1:])
    return [*grid[:-1], ["Total", *grid[-1][1:]]] if is_total else grid


def _pad_rows(rows: list[Row]) -> list[Row]:
    lengths = [len(row.cells) for row in rows]
    width = max(lengths, default=0)
    padded = [Row(line_number, cells + [""] * (width - len(cells))) for line_number, cells in rows]
    top = next((index for index, length in enumerate(lengths) if length >= width - 1), 0)
    if rows and lengths[top] < width and set(lengths[top + 1 :]) == {width}:
        padded[top] = Row(rows[top].line_number, ["", *rows[top].cells])  # R omits the corner
    return padded


def _drop_remarks(rows: list[Row]) -> list[Row]:
    """Blank lines separate a summary above, as in mutuo's own workbooks, and remarks below."""
    breaks = [i for i in range(1, len(rows)) if rows[i].line_number > rows[i - 1].line_number + 1]
    title_count = len(list(takewhile(lambda row: _is_title(row.cells), rows)))
    start, stop = title_count if title_count in breaks else 0, len(rows)
    is_below_table = breaks and breaks[-1] - [0, *breaks][-2] > 2
    if is_below_table and all(_is_remark(row.cells) for row in rows[breaks[-1] :]):
        stop = breaks[-1]
    # Without a blank line, only its fraction distinguishes a final score from a row of counts.
    score_row = next((i for i in range(start, stop) if _has_fraction(rows[i].cells)), stop)
    if all(_is_remark(row.cells) for row in rows[score_row:stop]):
        stop = score_row
    return rows[start:stop]


def _is_header_of(above: list[str], cells: list[str]) -> bool:
    """Whether a row of words holds the column labels of the row below, rather than a title."""
    if count_filled(above) < count_filled(cells) and _are_cluster_numbers(cells[1:]):
        return False
    if len(above) > 3 and all(above[1:-1]):  # neither the corner nor the totals need a label
        return True
    minimum = max(count_filled(cells) - 1, count_filled(cells[1:]), 2 if above[0] else 1)
    return count_filled(above) >= minimum


def _is_word(cell: str) -> bool:
    is_count = numbers.is_number(cell) and numbers.split_unit(cell)[1] in ("", "%")
    return cell not in ZERO_TOKENS and not is_count


def _is_title(cells: list[str]) -> bool:
    return not cells[-1] and any(map(_is_word, cells[count_filled(cells) > 1 :]))


def _is_remark(cells: list[str]) -> bool:
    """Whether it is a final line such as "Accuracy, 0.76"."""
    is_short = _is_word(cells[0]) and count_filled(cells) <= 2 < len(cells)
    return is_short and (_has_fraction(cells) or count_filled(cells) == 1)


def _has_fraction(cells: list[str]) -> bool:
    return any(re.search(r"\d[.,](\d\d?|\d{4,})$|^0[.,]|%", cell) for cell in cells[1:])


def _are_cluster_numbers(cells: list[str]) -> bool:
    """Whether the cells are consecutive from -1, 0 or 1, perhaps followed by a total's label."""
    cells = cells[:-1] if cells and _is_word(cells[-1]) else cells
    if len(cells) < 2 or not all(map(numbers.is_float_literal, cells)):
        return False
    values = sorted(map(float, cells))
    return values[0] in (-1, 0, 1) and all(b == a + 1 for a, b in pairwise(values))


def _are_distinct(cells: list[str]) -> bool:
    return bool(cells) and all(cells) and len(set(cells)) == len(cells)


def _are_increasing(cells: list[str]) -> bool:
    are_integers = len(cells) > 1 and all(map(numbers.is_integer, cells))
    return are_integers and all(a < b for a, b in pairwise(map(int, cells)))
