"""Detecting rows that summarize other rows, in a table of data or of counts.

A company may be named Total, so a label only proposes a row, and its numbers must confirm it.
"""

import re
from collections.abc import Callable

import numpy as np

TOTAL = r"(sub|grand |row |column )?totals?"
SUM = r"totale|totaal|sum|summe|gesamt|all|overall|σ"
MEAN = r"mean|average|avg|mittelwert"
SIZE = r"n"
# The statistics that a row may hold, by keyword: the pattern of its label.
_STATISTICS: dict[str, tuple[Callable[[np.ndarray], float | np.floating], ...]] = {
    TOTAL: (np.sum, np.mean),
    SUM: (np.sum, np.mean),
    MEAN: (np.mean,),
    SIZE: (len,),
    r"count": (len,),
    r"median": (np.median,),
    r"sd|std|stdev|std\.? ?dev": (np.std, lambda values: np.std(values, ddof=1)),
    r"min|minimum": (np.min,),
    r"max|maximum": (np.max,),
}
_ANY_KEYWORD = re.compile("|".join(_STATISTICS))
_SUBTOTAL = re.compile(rf"\b{TOTAL}\b")
_MAX_SUBTOTAL_WORDS = 4
_SUM_TOLERANCE = 1e-5  # relative
_ROUNDED_SUM_TOLERANCE = 0.02  # relative; allows for rounded percentages

# Whether a row, with this keyword, summarizes a block of rows.
type SummaryTest = Callable[[np.ndarray, np.ndarray, str], bool]


def normalize_label(label: object) -> str:
    return str(label).strip(" :").casefold()


def match_keyword(label: object) -> str | None:
    """Return the keyword of a label such as "Total", "North total" or "Mean"."""
    text = normalize_label(label)
    if _ANY_KEYWORD.fullmatch(text):
        return next(keyword for keyword in _STATISTICS if re.fullmatch(keyword, text))
    is_subtotal = _SUBTOTAL.search(text) and len(text.split()) <= _MAX_SUBTOTAL_WORDS
    return TOTAL if is_subtotal else None


def confirm_rows(
    values: np.ndarray,
    rows: list[int],
    data_rows: np.ndarray,
    keyword: str,
    test: SummaryTest,
    stride: int = 1,
) -> list[bool]:
    """Return whether `rows[::stride]` summarize the data rows above, below or as a whole."""
    splits = np.searchsorted(data_rows, rows)
    confirmations = []
    for row, split in zip(rows[::stride], splits[::stride], strict=True):
        above = data_rows[splits[splits < split].max(initial=0) : split]
        below = data_rows[split : splits[splits > split].min(initial=len(data_rows))]
        blocks = (values[block] for block in (above, below, data_rows) if len(block))
        confirmations.append(any(test(values[row], block, keyword) for block in blocks))
    return confirmations


def ends_in_sum(values: np.ndarray) -> bool:
    """Whether the last value, or row, is the non-zero sum of the others."""
    if np.isinf(values).any():
        return False
    error = np.abs(np.nansum(values[:-1], axis=0) - values[-1])
    return bool(error.max() < _SUM_TOLERANCE * np.abs(values[-1]).max())


def is_sum_of_counts(row: np.ndarray, block: np.ndarray, keyword: str) -> bool:
    """The `SummaryTest` for counts: every cell is its column's sum, whatever the keyword."""
    tolerance = _ROUNDED_SUM_TOLERANCE * row.max() if row.dtype.kind == "f" else 0
    return bool((np.abs(block.sum(axis=0) - row) <= tolerance).all())


def is_summary_of_data(row: np.ndarray, block: np.ndarray, keyword: str) -> bool:
    """The `SummaryTest` for data: half of the filled cells hold the keyword's statistic."""
    filled = np.flatnonzero(np.isfinite(row))
    match_count = sum(_matches_statistic(row[i], block[:, i], keyword) for i in filled)
    return 0 < len(filled) <= match_count * (2 if len(block) > 2 else 1)


def _matches_statistic(value: float, block: np.ndarray, keyword: str) -> bool:
    if not len(block := block[np.isfinite(block)]):
        return False
    # A few values, or equal ones, match their own mean or maximum by coincidence.
    spread = float(np.ptp(block)) if len(block) > 2 else 0.0
    decimal_count = len(f"{value:.12g}".partition(".")[2])
    tolerance = min(0.51 * 10.0**-decimal_count, 0.02 * spread) + 1e-3 * spread
    return any(
        abs(value - float(statistic(block)))
        <= tolerance + 1e-3 * abs(value) * (statistic is np.sum)
        for statistic in _STATISTICS[keyword]
        if spread or statistic is np.sum
    )
