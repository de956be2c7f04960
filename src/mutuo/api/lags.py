"""Mutual information across time."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any, Unpack

import numpy as np
import pandas

from mutuo.api.frame import ScanFrame, scan_variables
from mutuo.inputs.blocks import join_variables
from mutuo.inputs.origins import describe_time_step
from mutuo.inputs.times import find_earlier_rows
from mutuo.inputs.variables import Deferred, Variable
from mutuo.pairwise.dataset import Dataset
from mutuo.pairwise.options import Keywords
from mutuo.runtime.errors import InputError, check_count

MAX_LAG_COUNT = 1_000_000
_MAX_CACHED_LAGS = 4


def lagged_mutual_info(
    x: Any,
    y: Any,
    lags: int | Iterable[int],
    *,
    given_lag: int | Iterable[int] = 0,
    **options: Unpack[Keywords],
) -> ScanFrame:
    """The information between y[t] and x[t - lag], for each lag. `.plot()` draws the curve.

    Args:
        x: A series, of one column or several.
        y: Another, on the same rows.
        lags: A whole number or several; a positive lag means that x comes first. Lags count
            steps of `time`, or else rows, and never cross from one group to another.
        given_lag: What is `given` is taken this much before t, or at each of several such times.
        **options: See `Keywords`.

    Examples:
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
        >>> int(lagged_mutual_info(x, np.roll(x, 3) + noise, range(6)).mi.idxmax())
        3
    """
    dataset = Dataset.from_variables({"x": x, "y": y}, options, is_lagged=True)
    lag_list, given_lags = to_lag_list(lags, "lags"), to_lag_list(given_lag, "given_lag", minimum=0)
    if any(given_lags) and dataset.condition is None:
        raise InputError("given_lag shifts what is given; pass given too.")
    check_lag_span(dataset, max(*lag_list, *given_lags) - min(*lag_list, 0))
    source, target = dataset.variables
    shifter = Shifter(dataset)
    condition = dataset.condition and shifter.make_lagged(dataset.condition, given_lags)
    dataset = dataset.replace_variables(
        [*(shifter.make_lagged(source, [lag]) for lag in lag_list), target], condition
    )
    unit = (
        "frames"
        if dataset.origin.series
        else describe_time_step(x) or ("rows" if dataset.time_steps is None else "time steps")
    )
    labels = (
        dataset.get_title("y"),
        f"Lag ({unit} by which {dataset.get_title('x') or 'x'} comes first)",
    )
    return ScanFrame.from_records(
        dataset, *scan_variables(dataset, "lags"), pandas.Index(lag_list, name="lag"), labels
    )


def to_lag_list(lags: int | Iterable[int], name: str, minimum: int | None = None) -> list[int]:
    values = list(islice(lags, MAX_LAG_COUNT + 1)) if isinstance(lags, Iterable) else [lags]
    if not 0 < len(values) <= MAX_LAG_COUNT:
        raise InputError(
            f"{name} is limited to {MAX_LAG_COUNT:,} values." if values else f"{name} is empty."
        )
    for lag in values:
        if minimum is not None:
            check_count(name, lag, minimum)
        elif not isinstance(lag, Integral):
            raise InputError(f"{name} must be whole numbers of time steps; got {lag!r}.")
    return [int(lag) for lag in values]


def get_time_steps(dataset: Dataset) -> np.ndarray:
    """Each row's time step within its group."""
    design = dataset.design
    if dataset.time_steps is not None:
        return dataset.time_steps
    if not design.has_groups:
        return np.arange(design.row_count)
    return np.asarray(
        np.arange(design.row_count) - np.repeat(design.group_starts, design.group_sizes)
    )


def check_lag_span(dataset: Dataset, span: int) -> None:
    if np.count_nonzero(get_time_steps(dataset) >= min(span, 2**62)) <= dataset.options.k:
        raise InputError(
            f"A lag of {span} leaves too few of the {dataset.design.row_count:,} rows; use shorter "
            "lags."
        )


class Shifter:
    """Makes lagged copies of a dataset's variables, which share the search for earlier rows."""

    def __init__(self, dataset: Dataset) -> None:
        self._steps, self._groups = get_time_steps(dataset), dataset.design.groups
        self._earlier_rows: dict[int, np.ndarray] = {}

    def make_lagged(self, variable: Variable, lags: Sequence[int]) -> Variable:
        """Its values at each of these lags, side by side."""
        make = partial(self._shift, variable, lags)
        return Deferred(variable.name, variable.n, variable.width * len(lags), make)

    def _shift(self, variable: Variable, lags: Sequence[int]) -> Variable:
        shifted = [variable.take_or_missing(self._get_earlier_rows(lag)) for lag in lags]
        return join_variables(variable.name, shifted)

    def _get_earlier_rows(self, lag: int) -> np.ndarray:
        if (rows := self._earlier_rows.get(lag)) is None:
            rows = find_earlier_rows(self._steps, self._groups, lag)
            if len(self._earlier_rows) < _MAX_CACHED_LAGS:
                self._earlier_rows[lag] = rows
        return rows
