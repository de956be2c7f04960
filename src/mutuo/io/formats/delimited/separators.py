"""Choosing what separates a text file's columns: a character, whitespace, or nothing."""

import re
from collections import Counter

from mutuo.io.parsing import numbers
from mutuo.runtime.errors import InputError

WHITESPACE = " "
MULTIPLE_SPACES = "  "  # for aligned text whose cells contain single spaces
NO_SEPARATOR = "\x1f"
_SEPARATORS_BY_NAME = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "none": NO_SEPARATOR}
QUOTED_TEXT = re.compile(r'"[^"]*"')
_DECIMAL_COMMA_NUMBER = re.compile(r"(?<![^\s;|])-?[\d.]+,\d+(e[-+]?\d+)?(?![^\s;|])", re.I)


def parse_separator_option(name: str | None) -> str | None:
    separator = _SEPARATORS_BY_NAME.get(name or "", name)
    if separator and (len(separator.encode()) != 1 or separator in '"\r\n0'):
        raise InputError(
            f"{name!r} cannot be a separator; use a punctuation mark, tab, space or none."
        )
    return separator


def detect_separator(lines: list[str], path: str) -> str:
    """`lines` are the file's first. Their lower half is taken to be below any titles.

    CleverCSV prefers any split to none, so it would cut a single column at "T cell" or "1,5". It
    is therefore offered only the characters that separate cells in most lines.
    """
    if not lines:
        return NO_SEPARATOR
    unquoted = [QUOTED_TEXT.sub("_", line).partition(" # ")[0] for line in lines]
    body = unquoted[len(lines) // 2 :]
    candidates = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in body) > len(body)]
    if "," in candidates and _are_commas_decimal(unquoted):
        candidates.remove(",")
    if "\t" in candidates and _are_tabs_padding(body):
        candidates.remove("\t")
    if len(candidates) > 1:
        from clevercsv import Detector

        if dialect := Detector().detect("\n".join(lines) + "\n", delimiters=candidates):
            return str(dialect.delimiter or NO_SEPARATOR)
        choices = " or ".join(map(repr, candidates))
        raise InputError(f"{path}: the separator may be {choices}; pass --separator.")
    return candidates[0] if candidates else _detect_alignment(unquoted, path)


def _are_commas_decimal(lines: list[str]) -> bool:
    if all(_DECIMAL_COMMA_NUMBER.fullmatch(line.strip()) for line in lines[:1] + lines[-1:]):
        return False  # two columns of integers, with no header
    remainders = [_DECIMAL_COMMA_NUMBER.sub("", line) for line in lines]
    in_body = any("," in line for line in remainders[len(lines) // 2 :])
    return not in_body and not any(re.search(r",(\S|$)", line) for line in remainders)


def _are_tabs_padding(lines: list[str]) -> bool:
    if not _are_numbers(lines) or all(len(line.split()) < 2 for line in lines):
        return False
    varies = len({line.count("\t") for line in lines}) > 1
    return varies or any(re.search(r"\d +-?\d+\.", line) for line in lines)


def _detect_alignment(lines: list[str], path: str) -> str:
    """Return the kind of whitespace that gives most lines the same number of cells."""
    body = lines[len(lines) // 2 :]
    is_numeric = _are_numbers(body)
    if is_numeric and all(len(line.split()) < 2 for line in body):
        return NO_SEPARATOR
    # A CSV file without a separator is one column of text, whose cells may contain spaces.
    is_csv = re.search(r"\.[ct]sv\b", path.lower())
    if is_csv and not is_numeric and not any("  " in line for line in body):
        return NO_SEPARATOR
    best, best_count = WHITESPACE if is_numeric else NO_SEPARATOR, 0.8 * (len(lines) - 3)
    for separator, pattern in ((WHITESPACE, r"\s+"), (MULTIPLE_SPACES, r"\s\s+|\t")):
        widths = Counter(len(re.split(pattern, line.strip())) for line in lines)
        [(width, count)] = widths.most_common(1)
        if width > 1 and count > best_count:
            best, best_count = separator, count
    return best


def _are_numbers(lines: list[str]) -> bool:
    return all(numbers.is_number(word) for line in lines for word in line.split()[:8])
