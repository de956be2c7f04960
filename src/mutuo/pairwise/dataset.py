"""From a call's arguments to variables on common rows, with their sampling design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mutuo.inputs.blocks import Blocks, split_named_columns
from mutuo.inputs.columns import Column, to_columns
from mutuo.inputs.groups import read_groups
from mutuo.inputs.origins import UNKNOWN, Origin, get_origin, get_title
from mutuo.inputs.tables import to_table
from mutuo.inputs.times import (
    Clock,
    find_clock_column,
    find_file_clock,
    find_index_clock,
    read_clock,
    read_declared_time,
)
from mutuo.inputs.variables import Deferred, Variable, check_lengths, check_same_order, to_condition
from mutuo.inputs.weights import (
    expand_frequencies,
    is_table_of_cells,
    validate_frequencies,
    validate_weights,
)
from mutuo.pairwise.blocks import VariableBlock
from mutuo.pairwise.diagnostics import Flag
from mutuo.pairwise.options import Keywords, Options
from mutuo.preprocessing.sampling_design import SamplingDesign, infer_design
from mutuo.runtime.errors import InputError
from mutuo.runtime.threads import Executor, limit_threads

ROW_OPTIONS = ("given", "groups", "weights", "time", "frequencies")  # a value for each row
MAX_PREPARED_VALUES = 8_000_000  # whose ranks are kept for a whole call
_MAX_SAMPLED_VARIABLES = 64  # from which the design of a larger table is inferred


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows are in order of group, and then of time."""

    variables: list[Variable]
    condition: Variable | None
    design: SamplingDesign
    options: Options
    threads: int | None = None
    executor: Executor | None = None
    input_rows: np.ndarray | None = None  # each row's index in the input, if they differ
    time_steps: np.ndarray | None = None  # None if a lag counts rows
    row_scale: float = 1.0  # the observations that a row represents, under very large frequencies
    flags: int = 0  # diagnostics that hold for every pair
    block: VariableBlock | None = None  # the variables and then the condition, if already prepared
    is_lagged: bool = False  # so some missing values are only the ends of a series
    origin: Origin = UNKNOWN
    inputs: Mapping[str, Any] = field(default_factory=dict)  # as the user passed them

    def get_title(self, role: str) -> str | None:
        """The user's own name for an input, such as the "target" or what is "given"."""
        return get_title(self.inputs.get(role))

    def replace_variables(self, variables: list[Variable], condition: Variable | None) -> Dataset:
        """Others on the same rows, under the same design."""
        return replace(self, variables=variables, condition=condition, block=None)

    def select_variables(self, indexes: list[int]) -> Dataset:
        """Some of them, without the condition. Their ranks are not computed again."""
        dataset = self.replace_variables([self.variables[index] for index in indexes], None)
        return replace(dataset, block=self.block and self.block.select_variables(indexes))

    @classmethod
    def from_variables(
        cls, inputs: Mapping[str, Any], keywords: Keywords, is_lagged: bool = False
    ) -> Dataset:
        named = {**inputs, **{name: keywords.get(name) for name in ROW_OPTIONS}}
        check_same_order(named)
        variables = [Variable.from_input(data, name) for name, data in inputs.items()]
        return _build(variables, named, keywords, get_origin(inputs.values()), [], is_lagged)

    @classmethod
    def from_table(
        cls,
        data: Any,
        blocks: Blocks | None,
        keywords: Keywords,
        is_lagged: bool = False,
        **others: Any,
    ) -> Dataset:
        """`others`, such as a target, come last. They and ROW_OPTIONS may be column names."""
        named = {**others, **{name: keywords.get(name) for name in ROW_OPTIONS}}
        check_same_order({"data": data, **named})
        table = to_table(data, blocks)
        variables = table.variables
        for name, value in named.items():
            variables, named[name] = split_named_columns(variables, value, name, table.annotations)
        columns = [
            variable.columns[0]
            for variable in variables
            if type(variable) is Variable and variable.width == 1
        ]
        variables = variables + [Variable.from_input(named[name], name) for name in others]
        return _build(
            variables, {"data": data, **named}, keywords, table.origin, columns, is_lagged
        )


def _build(
    variables: list[Variable],
    inputs: Mapping[str, Any],
    keywords: Keywords,
    origin: Origin,
    table_columns: list[Column],
    is_lagged: bool,
) -> Dataset:
    settled = origin.defaults(keywords)
    options, arguments = Options.from_keywords({**keywords, **settled}), {**inputs, **settled}
    condition = to_condition(arguments["given"])
    table = variables if condition is None else [*variables, condition]
    check_lengths(table)
    if options.method != "auto":
        _check_numeric(table, options.method)
    groups = read_groups(arguments["groups"], table[0])
    weights, frequencies = _read_weights(arguments, table)
    clock = _read_time(arguments, table[0], table_columns, groups) if frequencies is None else None

    if is_lagged and frequencies is None:
        clock = clock or find_file_clock(arguments.values(), groups)
    rows = clock.order if clock else np.argsort(groups, kind="stable") if len(groups) else None
    row_scale = 1.0
    if frequencies is not None:
        rows = (
            expand_frequencies(frequencies)
            if rows is None
            else rows[expand_frequencies(frequencies[rows])]
        )
        row_scale = frequencies.sum() / len(rows)
    if rows is not None and np.array_equal(rows, np.arange(table[0].n)):
        rows = None
    if rows is not None:
        table = [column.take(rows) for column in table]
        groups = groups[rows] if len(groups) else groups
        weights = None if weights is None else weights[rows]

    is_timed = bool(clock) or is_lagged
    theiler = options.theiler
    if theiler is not None or frequencies is not None:
        is_series: bool | None = bool(theiler)
    elif options.method == "ksg":  # the paper has no window
        is_series = True if len(groups) else None
    else:
        is_series = True if is_timed else None
    design = SamplingDesign(
        table[0].n, is_series, theiler if isinstance(theiler, int) else 0, groups, weights
    )
    block = None
    keep_copies = options.keep_copies or is_timed
    if (
        options.method != "ksg"
        and design.row_count > options.k
        and not (keep_copies and is_series is not None)
    ):
        with limit_threads(keywords.get("threads")):
            design, block = _complete_design(design, table, keep_copies)
    flags = Flag.DUPLICATE_ROWS * (design.rows is not None) | Flag.FREQUENCIES * (
        frequencies is not None
    )
    flags |= Flag.IRREGULAR_TIME * bool(is_lagged and clock and clock.steps is None)
    return Dataset(
        table[: len(variables)],
        None if condition is None else table[-1],
        design,
        options,
        keywords.get("threads"),
        keywords.get("executor"),
        rows,
        clock.steps if clock else None,
        row_scale,
        flags,
        block,
        is_lagged,
        origin,
        inputs,
    )


def _complete_design(
    declared: SamplingDesign, table: list[Variable], keep_copies: bool
) -> tuple[SamplingDesign, VariableBlock | None]:
    """The design and, if the whole table was ranked to infer it, that block."""
    value_count = declared.row_count * sum(variable.width for variable in table)
    is_sparse = any(isinstance(variable, Deferred) for variable in table)
    sample = table
    if len(table) > 3 and (is_sparse or value_count > MAX_PREPARED_VALUES):
        count = min(
            max(int(len(table) * MAX_PREPARED_VALUES / 2 / value_count), 3), _MAX_SAMPLED_VARIABLES
        )
        sample = [table[i] for i in np.unique(np.linspace(0, len(table) - 1, count).astype(int))]
    block = VariableBlock(sample, declared)
    design = infer_design(
        declared, table, block.columns.ranks, np.append(0, block.widths.cumsum()), keep_copies
    )
    if sample is not table or design.rows is not None:
        return design, None
    block.design = block.columns.design = design
    return design, block


def _check_numeric(variables: Sequence[Variable], method: str) -> None:
    for variable in variables:
        for column in () if isinstance(variable, Deferred) else variable.columns:
            if column.labels is not None and len(column.labels) > 2:
                raise InputError(
                    f"{column.name} is categorical, and method={method!r} takes numbers only; "
                    "use method='auto'."
                )


def _read_weights(
    arguments: Mapping[str, Any], table: list[Variable]
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The sampling weights, at most 1 and None if all are equal; and the frequencies."""
    weights = frequencies = None
    if arguments["frequencies"] is not None:
        if arguments["time"] is not None:
            raise InputError("time and frequencies exclude each other: a time has one observation.")
        check_lengths([table[0], *(columns := to_columns(arguments["frequencies"], "frequencies"))])
        frequencies = validate_frequencies(columns)
    if arguments["weights"] is not None:
        check_lengths([table[0], *(columns := to_columns(arguments["weights"], "weights"))])
        weights = validate_weights(columns)
        table_columns = (column for variable in table for column in variable.columns)
        if (
            frequencies is None
            and arguments["time"] is None
            and is_table_of_cells(table_columns, weights)
        ):
            return None, weights
        weights = None if weights.min() == weights.max() else weights / weights.max()
    return weights, frequencies


def _read_time(
    arguments: Mapping[str, Any], like: Variable, table_columns: list[Column], groups: np.ndarray
) -> Clock | None:
    if like.n < 2:
        return None
    if arguments["time"] is not None:
        variable = Variable.from_input(arguments["time"], "time")
        check_lengths([like, variable])
        if variable.width > 1:
            raise InputError(f"time must be one column; got {variable.width}.")
        return read_declared_time(variable.columns[0], groups)
    if clock := find_index_clock(arguments.values(), groups):
        return clock
    column = find_clock_column(table_columns, groups)
    return None if column is None else read_clock(column, groups)
