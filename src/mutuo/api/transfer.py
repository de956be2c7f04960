"""Transfer entropy (Schreiber): what a source adds to the target's own past."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np

from mutuo.api.lags import Shifter, check_lag_span, get_time_steps, to_lag_list
from mutuo.api.matrix import MutualInfoMatrix, check_matrix_size, estimate_matrix
from mutuo.api.pair import MutualInfo, estimate_one_pair
from mutuo.estimators.history import HistorySelector
from mutuo.inputs.blocks import Blocks, join_variables
from mutuo.inputs.variables import Deferred, Variable
from mutuo.pairwise.blocks import VariableBlock
from mutuo.pairwise.dataset import Dataset
from mutuo.pairwise.diagnostics import Diagnostic
from mutuo.pairwise.options import Keywords
from mutuo.runtime.blas import limit_blas_threads
from mutuo.runtime.errors import check_count
from mutuo.runtime.threads import limit_threads, run_tasks

_MIN_THREADED_VALUES = 100_000  # of all the sources; with fewer, threads contend for the GIL


def transfer_entropy(
    source: Any,
    target: Any,
    lag: int | Iterable[int] = 1,
    history: int | Literal["auto"] = "auto",
    **options: Unpack[Keywords],
) -> MutualInfo:
    """The information between source[t - lag] and target[t], given the target's own past.

    Args:
        source: A series, of one column or several.
        target: Another, on the same rows.
        lag: By how many time steps the source comes first. Several lags are taken jointly.
        history: How many of the target's last values are given. "auto" chooses the past values
            that help to predict it, alone or jointly with the source.
        **options: See `Keywords`. What is `given` is taken at the source's time.

    Examples:
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
        >>> y = np.roll(x, 1) + 1.1 * noise
        >>> round(transfer_entropy(x, y).mi, 1), round(transfer_entropy(y, x).mi, 1)
        (0.3, 0.0)
    """
    dataset = Dataset.from_variables({"source": source, "target": target}, options, is_lagged=True)
    lags = _check_lags(dataset, lag, history)
    source, target = dataset.variables
    [[history_lags]] = _select_histories(dataset, [source], [target], lags, history)
    shifter = Shifter(dataset)
    condition = _make_condition(dataset, shifter, target, history_lags, lags)
    result = estimate_one_pair(
        dataset.replace_variables([shifter.make_lagged(source, lags), target], condition)
    )
    listed = ", ".join(map(str, history_lags))
    note = Diagnostic(
        "history", f"The target's past is given at lag{'s' * (len(history_lags) > 1)} {listed}."
    )
    return replace(
        result, notes=(*result.notes, note.message), diagnostics=(*result.diagnostics, note)
    )


def transfer_entropy_matrix(
    data: Any,
    lag: int | Iterable[int] = 1,
    history: int | Literal["auto"] = "auto",
    *,
    blocks: Blocks | None = None,
    **options: Unpack[Keywords],
) -> MutualInfoMatrix:
    """Transfer entropy between every two series. Rows are sources, and columns targets.

    Args:
        data: The series, in any form that `mutual_info_matrix` takes.
        lag: As in `transfer_entropy`.
        history: As in `transfer_entropy`, for each target.
        blocks: As in `mutual_info_matrix`.
        **options: See `Keywords`. Those with a value for each row may name columns of `data`.

    Examples:
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
        >>> transfer_entropy_matrix({"x": x, "y": np.roll(x, 1) + 1.1 * noise}).mi.round(1).tolist()
        [[0.0, 0.3], [0.0, 0.0]]
    """
    dataset = Dataset.from_table(data, blocks, options, is_lagged=True)
    variables, lags = dataset.variables, _check_lags(dataset, lag, history)
    check_matrix_size(len(variables), dataset.options)
    shifter = Shifter(dataset)
    conditions: list[Variable] = []
    indexes = np.empty((len(variables), len(variables)), int)
    for j, histories in enumerate(_select_histories(dataset, variables, variables, lags, history)):
        distinct = {
            history_lags: len(conditions) + i
            for i, history_lags in enumerate(dict.fromkeys(histories))
        }
        conditions += [
            _make_condition(dataset, shifter, variables[j], history_lags, lags)
            for history_lags in distinct
        ]
        indexes[:, j] = [distinct[history_lags] for history_lags in histories]
    sources = [shifter.make_lagged(variable, lags) for variable in variables]
    matrix = estimate_matrix(
        dataset.replace_variables(sources + variables, None), True, (conditions, indexes)
    )
    for square in (matrix.mi, matrix.nmi, matrix.correlation):
        np.fill_diagonal(square, 0.0)
    return matrix


def _check_lags(dataset: Dataset, lag: int | Iterable[int], history: int | str) -> list[int]:
    lags = sorted(set(to_lag_list(lag, "lag", minimum=1)))
    if history != "auto":
        check_count("history, unless 'auto',", history, 1)
    check_lag_span(dataset, max(*lags, 1 if isinstance(history, str) else history))
    return lags


def _select_histories(
    dataset: Dataset,
    sources: list[Variable],
    targets: list[Variable],
    lags: list[int],
    history: int | str,
) -> list[list[tuple[int, ...]]]:
    """By target and source, the lags of the target that are given."""
    if not isinstance(history, str):
        return [[tuple(range(1, history + 1))] * len(sources)] * len(targets)
    with limit_threads(dataset.threads), limit_blas_threads():
        selector = HistorySelector(get_time_steps(dataset), dataset.design.groups, lags)
        design, variables = dataset.design, list(dict.fromkeys(sources + targets))
        head = replace(design, rows=np.arange(selector.row_count))
        block = VariableBlock(variables, design if head.row_count == design.row_count else head)
        ranks = {variable: block.get_ranks(index) for index, variable in enumerate(variables)}
        prepared = selector.prepare_sources([ranks[source] for source in sources])
        is_long = prepared.features.size > _MIN_THREADED_VALUES
        select = partial(
            selector.select_jointly,
            sources=prepared,
            is_linear=dataset.options.method == "gaussian",
        )
        return run_tasks(select, [ranks[target] for target in targets], threaded=is_long)


def _make_condition(
    dataset: Dataset, shifter: Shifter, target: Variable, history: tuple[int, ...], lags: list[int]
) -> Variable:
    parts = [shifter.make_lagged(target, history)]
    parts += [shifter.make_lagged(dataset.condition, lags)] if dataset.condition else []
    return Deferred(
        "given",
        target.n,
        sum(part.width for part in parts),
        partial(join_variables, "given", parts),
    )
