"""Dividing many pairs into tiles, and running those on threads or an executor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mutuo.inputs.columns import merge_masks
from mutuo.inputs.variables import Variable
from mutuo.pairwise.blocks import Selection, VariableBlock
from mutuo.pairwise.dataset import MAX_PREPARED_VALUES, Dataset
from mutuo.pairwise.diagnostics import UNESTIMATED, DiagnosticLog, Flag
from mutuo.pairwise.options import Options
from mutuo.pairwise.pipeline import estimate_tile
from mutuo.pairwise.records import INFORMATION_FIELDS, allocate_records
from mutuo.preprocessing.bitsets import MAX_PACKED_LEVELS
from mutuo.preprocessing.resampling import draw_weighted_samples
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.runtime.threads import (
    Executor,
    distribute_tasks,
    get_thread_count,
    limit_threads,
    split_range,
)

_TILES_PER_THREAD, _MIN_REMOTE_TILES = 8, 256
_MAX_SIDE, _MAX_SIDE_VALUES = 128, 2e6  # variables, and values, on a side of a tile
# Rows of all the pairs in a compiled tile: with a neighbour search, and with sums or counts alone.
_MIN_SEARCHED_VALUES, _MIN_COUNTED_VALUES = 3e5, 2e7
_PROBED_VARIABLE_COUNT, _PROBED_ROW_COUNT = 4, 64

Consumer = Callable[[np.ndarray, np.ndarray, np.ndarray], object]


class Tile(NamedTuple):
    """Some variables against others or, if the ranges are equal, against each other once."""

    first: range
    second: range

    def list_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        i, j = _list_offsets(len(self.first), len(self.second), self.first == self.second)
        return i + self.first.start, j + self.second.start


@lru_cache(maxsize=32)
def _list_offsets(height: int, width: int, is_triangle: bool) -> tuple[np.ndarray, np.ndarray]:
    if is_triangle:
        i, j = np.triu_indices(height)
        return i, j
    return np.divmod(np.arange(height * width), width)


@dataclass(frozen=True, eq=False)
class Job:
    """What every tile needs. It is sent to each worker once."""

    variables: Sequence[Variable]  # the conditions come last
    design: SamplingDesign
    options: Options
    condition_indexes: np.ndarray | None  # into `variables`; broadcasts to (first, second)
    second_start: int
    cached: range  # the variables whose blocks are kept from tile to tile
    whole: VariableBlock | None
    _blocks: dict[range, VariableBlock] = field(default_factory=dict)

    def select(self, span: range, indexes: np.ndarray, design: SamplingDesign) -> Selection:
        """`indexes` lie in `span`."""
        if design is self.design and self.whole:
            return Selection(self.whole, indexes)
        block = self._blocks.get(span) if design is self.design else None
        if block is None:
            block = VariableBlock(self.variables[span.start : span.stop], design)
            is_only_condition = span.start == len(self.variables) - 1
            if design is self.design and (span.start in self.cached or is_only_condition):
                self._blocks[span] = block
        return Selection(block, indexes - span.start)

    def get_conditions(self, i: np.ndarray, j: np.ndarray) -> np.ndarray | None:
        indexes = self.condition_indexes
        if indexes is None:
            return None
        return np.asarray(indexes[i % len(indexes), (j - self.second_start) % indexes.shape[1]])


def estimate_pairs(
    dataset: Dataset,
    first_count: int,
    consume: Consumer,
    label: str = "",
    conditions: tuple[list[Variable], np.ndarray] | None = None,
) -> DiagnosticLog:
    """The first variables with the rest or, if they are all, with each other once.

    A pair that cannot be estimated is NaN.

    Args:
        dataset: The variables and their design.
        first_count: How many are on the first side.
        consume: Receives each tile's records, and each pair's index on either side.
        label: For the progress bar.
        conditions: In place of the dataset's: variables, and an index into them for each pair.
    """
    variables, options, design = dataset.variables, dataset.options, dataset.design
    second = range(first_count % len(variables), len(variables))
    if conditions is None and dataset.condition is not None:
        conditions = [dataset.condition], np.zeros((1, 1), int)
    is_cached = design.row_count * sum(variables[i].width for i in second) <= MAX_PREPARED_VALUES
    job = Job(
        [*variables, *(conditions[0] if conditions else ())],
        design,
        options,
        conditions[1] + len(variables) if conditions else None,
        second.start,
        second if is_cached or len(second) == 1 else range(0),
        None if dataset.executor else dataset.block,
    )
    names = [variable.name for variable in variables]
    log = DiagnosticLog(options, names, names[second.start :])
    hidden_flags = (
        Flag.MISSING_VALUES | Flag.X_MISSINGNESS | Flag.Y_MISSINGNESS
    ) * dataset.is_lagged

    def receive(tile: Tile, records: np.ndarray) -> None:
        (i, j), flags = tile.list_pairs(), records["flags"]
        j -= second.start
        if dataset.flags or hidden_flags:
            flags[:] = flags & ~hidden_flags | dataset.flags * (flags & UNESTIMATED == 0)
        if dataset.row_scale != 1:
            _scale_sample_size(records, dataset.row_scale)
        consume(records, i, j)
        if len(second) > 1 and np.count_nonzero(is_diagonal := i == j):
            records, i, j = records[~is_diagonal], i[~is_diagonal], j[~is_diagonal]
        log.add(records, i, j)

    with limit_threads(dataset.threads):
        tiles = _make_tiles(job, first_count, second, is_remote=dataset.executor is not None)
        if len(tiles) == 1:  # it has every thread, or the executor, to itself
            receive(tiles[0], _run_tile(job, tiles[0], dataset.executor))
        else:
            distribute_tasks(_run_tile, job, tiles, label, dataset.executor, receive)
    return log


def _make_tiles(job: Job, first_count: int, second: range, is_remote: bool) -> list[Tile]:
    """Large enough that preparing their variables is a small part, and many enough to share."""
    if first_count == len(second) == 1:
        return [Tile(range(1), second)]
    pair_count, n = (
        first_count * len(second) / (1 if second.start else 2),
        max(job.design.row_count, 1),
    )
    tile_count = _MIN_REMOTE_TILES if is_remote else _TILES_PER_THREAD * get_thread_count()
    max_width = max(variable.width for variable in job.variables[: second.stop])
    # A short job is still shared among the threads, in tiles down to a tenth of the usual size,
    # unless each tile would prepare conditions of its own.
    min_size = _get_min_tile_values(job, second, max_width) / n
    if job.condition_indexes is None or job.condition_indexes.size == 1:
        min_size = min(min_size, max(pair_count / get_thread_count(), min_size / 10))
    size = max(pair_count / tile_count, min_size, 1)
    max_side = min(max(_MAX_SIDE_VALUES / n / max_width, 1 if len(second) == 1 else 4), _MAX_SIDE)
    side = min(size if len(second) == 1 else math.sqrt(size), max_side)
    spans = [second[span.start : span.stop] for span in split_range(len(second), side)]
    return [Tile(a, b) for a in split_range(first_count, side) for b in spans if a.start <= b.start]


def _get_min_tile_values(job: Job, second: range, max_width: int) -> float:
    options, is_conditional = job.options, job.condition_indexes is not None
    if max_width > 1 or options.method == "ksg" or options.confidence:
        return 0
    if is_conditional and options.permutations:
        return 0
    heads = (
        job.variables[index].columns[0].values[:_PROBED_ROW_COUNT].tolist()
        for index in second[:: math.ceil(len(second) / _PROBED_VARIABLE_COUNT)]
    )
    is_discrete = len(second) > 1 and all(len(set(head)) <= MAX_PACKED_LEVELS for head in heads)
    if options.method == "gaussian" or is_discrete:
        return _MIN_COUNTED_VALUES
    has_own_fits = is_conditional and second.start > 0  # so a pair costs a regression
    return _MIN_SEARCHED_VALUES / (5 if has_own_fits else 1)


def _run_tile(job: Job, tile: Tile, executor: Executor | None = None) -> np.ndarray:
    """The records of `tile.list_pairs()`. An executor takes the permutations."""
    design, options = job.design, job.options
    if design.weights is None:
        records = _run_on_rows(job, tile, design, options, executor)
    else:
        first, *others = (
            replace(design.take_rows(rows), weights=None)
            for rows in draw_weighted_samples(design.weights, options.seed)
        )
        records = _run_on_rows(job, tile, first, options, executor)
        samples = [
            records,
            *(_run_on_rows(job, tile, other, options.remove_inference(), None) for other in others),
        ]
        for name in INFORMATION_FIELDS:
            values = np.array([sample[name] for sample in samples])
            is_used = ~np.isnan(values) | np.isnan(values[0])
            records[name] = np.where(is_used, values, 0).sum(axis=0) / is_used.sum(axis=0)
    if design.weights is not None or design.rows is not None:
        _count_input_rows(job, tile, records)
    return records


def _run_on_rows(
    job: Job, tile: Tile, design: SamplingDesign, options: Options, executor: Executor | None
) -> np.ndarray:
    i, j = tile.list_pairs()
    first, second = tile
    if (
        second == range(1, 2) and first == range(1) and design is not job.design
    ):  # one block is prepared faster than two
        first = second = range(first.start, second.stop)
    x = job.select(first, i, design)
    y = (
        Selection(x.block, j + (x.indexes - i))
        if first == second
        else job.select(second, j, design)
    )
    sides = [x, y]
    order = None
    if (conditions := job.get_conditions(i, j)) is not None:
        distinct, indexes = np.unique(conditions, return_inverse=True)
        if len(distinct) == 1:
            sides.append(job.select(range(distinct[0], distinct[0] + 1), conditions, design))
        else:
            sides.append(
                Selection(
                    VariableBlock([job.variables[index] for index in distinct], design), indexes
                )
            )
            order = np.argsort(indexes, kind="stable")  # so that each condition is prepared once
    parts = [(np.arange(len(i)) if order is None else order, options)]
    if tile.first == tile.second and (options.permutations or options.confidence):
        parts = [
            (np.flatnonzero(i == j), options.remove_inference()),
            (np.flatnonzero(i != j), options),
        ]
    elif order is None:
        return estimate_tile(sides, options, executor)
    records = allocate_records(len(i))
    for pairs, part_options in parts:
        records[pairs] = estimate_tile([side.take(pairs) for side in sides], part_options, executor)
    return records


def _count_input_rows(job: Job, tile: Tile, records: np.ndarray) -> None:
    """`n` counts duplicates too. Under weights, the effective sample size is Kish's."""
    design, (i, j) = job.design, tile.list_pairs()
    conditions, missing_masks = job.get_conditions(i, j), {}
    weights = np.ones(design.total_count)
    if design.weights is not None:
        weights[slice(None) if design.rows is None else design.rows] = design.weights
    for pair in np.flatnonzero(records["flags"] & UNESTIMATED == 0).tolist():
        indexes = [i[pair], j[pair], *(() if conditions is None else (conditions[pair],))]
        for index in indexes:
            if index not in missing_masks:
                missing_masks[index] = job.variables[index].missing
        missing, record = merge_masks(missing_masks[index] for index in indexes), records[pair]
        present = weights if missing is None else weights[~missing]
        if design.weights is not None:
            serial_loss = 1 / record["n_effective"] - 1 / record["n"]
            effective_count = 1 / (
                np.einsum("i,i", present, present) / present.sum() ** 2 + serial_loss
            )
            record["standard_error"] *= math.sqrt(min(record["n_effective"] / effective_count, 1))
            record["n_effective"], record["flags"] = effective_count, record["flags"] | Flag.WEIGHTS
        record["n"], record["missing_count"] = (
            np.count_nonzero(present),
            len(weights) - len(present),
        )


def _scale_sample_size(records: np.ndarray, scale: float) -> None:
    records["n"], records["missing_count"] = np.rint(
        [records["n"] * scale, records["missing_count"] * scale]
    )
    records["n_effective"] *= scale
    records["standard_error"] /= math.sqrt(scale)
