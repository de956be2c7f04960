"""The one error and the one warning, and the checks that raise them."""

from collections.abc import Collection, Iterable
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, the place and the remedy."""


class EstimateWarning(UserWarning):
    """A value that follows its formula but should not be trusted."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name}={value!r} is not known; choose from {', '.join(choices)}.")


def check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more; got {value!r}.")


def check_confidence(level: float | None) -> None:
    if level is not None and not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"confidence must lie between 0 and 1, as 0.95 does; got {level!r}.")


def make_unknown_name_error(what: str, name: object, names: Iterable[object]) -> InputError:
    """The error for a name that is not among `names`, pointing to the nearest that is."""
    from difflib import get_close_matches

    known = {choice.casefold(): choice for choice in map(str, names)}
    nearest = get_close_matches(str(name).casefold(), known, n=1, cutoff=0.5)
    hint = (
        f"did you mean {known[nearest[0]]!r}?"
        if nearest
        else f"there are {format_list(known.values())}."
    )
    return InputError(f"There is no {what} {name!r}; {hint}")


def format_list(names: Iterable[object], max_count: int = 6) -> str:
    """A list short enough for a sentence.

    >>> format_list("abcd", max_count=2)
    'a, b and 2 more'
    """
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - max_count:,} more" if len(listed) > max_count else ""
    return ", ".join(listed[:max_count]) + rest


def format_count(number: float, noun: str) -> str:
    """A number with its noun, such as '1 row' or '2,000 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"This needs {module}, which comes with mutuo's '{extra}' extra: "
            f'run pip install ".[{extra}]" in the mutuo directory.'
        ) from None
