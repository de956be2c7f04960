"""The contingency table of two discrete columns, optionally within strata."""

import math
from typing import NamedTuple

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch, ColumnPairs
from mutuo.estimators.estimate import Estimate, Values
from mutuo.estimators.expected_mi import compute_expected_mi
from mutuo.estimators.packed_tables import is_packed
from mutuo.preprocessing.ranks import find_level_end
from mutuo.runtime.jit import helper_kernel, inline_kernel, kernel

_NEGLIGIBLE_BIAS = 0.005  # nats
_EXPECTED_MI_TOLERANCE = 1e-4
_LOSS_PER_CELL = 2.0  # nats over all rows: a few times the half that a parameter costs
# (discount, concentration) of the Pitman-Yor priors among which the held-out score chooses.
_PRIORS = ((0.0, 1e-3), (0.0, 0.5), (0.0, 2.0), (0.3, 0.5), (0.6, 0.5), (0.8, 0.5), (0.93, 0.5))


class TableWorkspace(NamedTuple):
    cells: np.ndarray  # (cell, 3): row, column and count of each cell that is not empty
    row_sums: np.ndarray
    column_sums: np.ndarray
    counters: np.ndarray  # (3, level): zero between uses, but for the last
    sizes: np.ndarray  # (4, level): the distinct sums of each margin, and how often each occurs


class TableShape(NamedTuple):
    cell_count: int  # that are not empty
    height: int
    width: int
    row_count: int  # the sum of the cells


class TableSummary(NamedTuple):
    plug_in: float
    expected: float  # the mean of `plug_in` over all tables with these margins
    held_out: float  # a leave-one-out log score; NaN where the bias is negligible
    variance: float  # of the pointwise MI
    learning_loss: float  # an upper limit on what `held_out` loses by estimating its model


def allocate_table_workspace(row_count: int) -> TableWorkspace:
    size = row_count + 1
    return TableWorkspace(
        np.empty((size, 3), np.int32),
        np.empty(size, np.int32),
        np.empty(size, np.int32),
        np.zeros((3, size), np.int32),
        np.empty((4, size)),
    )


def estimate_table(batch: ColumnBatch, floor: Values = 0.0) -> Estimate:
    """The plug-in MI less its expectation under independence, or the held-out score if higher."""
    summary = summarize_tables(batch)
    max_mi = batch.get_statistic("entropy").min(axis=0)
    return estimate_from_summary(summary, batch.row_counts, batch.effective_fractions, max_mi)


def summarize_tables(batch: ColumnBatch) -> TableSummary:
    """With an array in each field."""
    summaries = np.empty((len(TableSummary._fields), len(batch)))
    workspace = allocate_table_workspace(batch.design.row_count)
    _summarize_pairs(batch.kernel_arguments, batch.tables.counts, workspace, summaries)
    return TableSummary(*summaries)


def average_summaries(summaries: np.ndarray, weights: np.ndarray) -> TableSummary:
    """Over strata, the first axis of `weights` and the second of `summaries`.

    `held_out` is NaN unless every stratum shows dependence.
    """
    parts = TableSummary(*summaries)
    parts = parts._replace(variance=parts.variance + parts.plug_in**2)
    mean = TableSummary(*(np.array(parts) * weights).cumsum(axis=1)[:, -1])  # in a fixed order
    return mean._replace(variance=np.maximum(mean.variance - mean.plug_in**2, 0))


def estimate_from_summary(
    summary: TableSummary, row_counts: Values, fractions: Values, max_mi: Values
) -> Estimate:
    n = np.maximum(row_counts, 1)
    # Under independence 2 N MI follows a χ² law, whose variance is twice its mean.
    spread = np.sqrt(np.maximum(summary.expected, 0) / n) / fractions
    # The score has no bias to remove, except that which dependent rows add.
    serial_bias = summary.expected * (1 / np.minimum(fractions + 20 / n, 1) - 1)
    # Labels that are rare together have more bias than `expected`, and `held_out` exposes it.
    corrected = np.fmin(
        summary.plug_in - summary.expected, summary.held_out + summary.learning_loss
    )
    mi = np.minimum(np.fmax(corrected, summary.held_out), max_mi) - serial_bias
    # As in AMI, the bias falls to 0 as the estimate nears its maximum.
    scale = 1 - np.minimum(serial_bias / (max_mi + 1e-300), 0.5)
    mi, spread = mi / scale, spread / scale
    variance = np.maximum(summary.variance - 2 * summary.expected, summary.variance / 4)
    standard_error = np.sqrt(variance / (n * fractions) + spread**2)
    return Estimate(mi, standard_error, spread * (2 - fractions), spread / 2)


@kernel
def _summarize_pairs(
    pairs: ColumnPairs,
    tables: np.ndarray,
    workspace: TableWorkspace,
    summaries: np.ndarray,
) -> None:
    for pair in range(len(pairs.x_indexes)):
        x, y, i, j = pairs.x, pairs.y, pairs.x_indexes[pair], pairs.y_indexes[pair]
        a, b = x.statistics[i], y.statistics[j]
        # A canonical order makes the estimate symmetric to the bit.
        is_swapped = (a.max_level_size, a.key) < (b.max_level_size, b.key)
        if is_swapped:
            x, y, i, j, a, b = y, x, j, i, b, a
        if is_packed(a.level_count, b.level_count):
            shape = list_cells(tables[pair], is_swapped, a.level_count, b.level_count, workspace)
        else:
            order = x.order[i, : a.row_count]
            shape = count_sorted_cells(order, x.levels[i], y.levels[j], b.level_count, workspace)
        summary = summarize_table(shape, workspace)
        for field in range(len(summary)):
            summaries[field, pair] = summary[field]


@helper_kernel
def summarize_table(shape: TableShape, workspace: TableWorkspace) -> TableSummary:
    """Of the table that was last counted into `workspace`."""
    cell_count, x_count, y_count, row_count = shape
    cells, n = workspace.cells[:cell_count], float(row_count)
    row_sums, column_sums = workspace.row_sums[:x_count], workspace.column_sums[:y_count]
    mi = mean_square = learning_loss = 0.0
    for cell in range(cell_count):
        count = cells[cell, 2]
        term = math.log(count * n / row_sums[cells[cell, 0]] / column_sums[cells[cell, 1]])
        mi, mean_square = mi + count / n * term, mean_square + count / n * term**2
        learning_loss += (count > 1) * _LOSS_PER_CELL / n
    sizes, counter = workspace.sizes, workspace.counters[0]
    height = _tally(row_sums, counter, sizes[0], sizes[1])
    width = _tally(column_sums, counter, sizes[2], sizes[3])
    expected = compute_expected_mi(
        sizes[0, :height],
        sizes[1, :height],
        sizes[2, :width],
        sizes[3, :width],
        max(n, 1.0),
        _EXPECTED_MI_TOLERANCE,
    )
    held_out = np.nan
    # Dependent columns fill fewer cells, and so have less bias, than `expected` allows for.
    if expected > _NEGLIGIBLE_BIAS and mi > 1.1 * expected:
        held_out = max(
            _score_held_out(cells, row_sums, column_sums, n, 0, counter),
            _score_held_out(cells, column_sums, row_sums, n, 1, counter),
        )
    return TableSummary(mi, expected, held_out, max(mean_square - mi**2, 0.0), learning_loss)


@inline_kernel
def list_cells(
    table: np.ndarray, is_transposed: bool, height: int, width: int, workspace: TableWorkspace
) -> TableShape:
    """Fill the cells and margins from a dense table, or from its transpose."""
    cells, row_sums, column_sums = workspace.cells, workspace.row_sums, workspace.column_sums
    for column in range(width):
        column_sums[column] = 0
    cell_count = row_count = 0
    for row in range(height):
        row_sum = 0
        for column in range(width):
            count = table[column, row] if is_transposed else table[row, column]
            cell = cells[np.uint64(cell_count)]
            cell[0], cell[1], cell[2] = row, column, count
            column_sums[column] += count
            cell_count, row_sum = cell_count + (count > 0), row_sum + count
        row_sums[row], row_count = row_sum, row_count + row_sum
    return TableShape(cell_count, height, width, row_count)


@helper_kernel
def count_sorted_cells(
    order: np.ndarray, x: np.ndarray, y: np.ndarray, y_count: int, workspace: TableWorkspace
) -> TableShape:
    """Fill the cells and margins from the rows in `order`, which is sorted by the levels `x`."""
    cells, column_sums = workspace.cells, workspace.column_sums
    even, odd, columns = workspace.counters[0], workspace.counters[1], workspace.counters[2]
    for column in range(y_count):
        column_sums[column] = 0
    cell_count, x_count, start = 0, 0, 0
    while start < len(order):
        stop = find_level_end(order, x, start)
        if stop - start > 2 * y_count:  # two counters, so that no increment waits for the last
            for index in range(start, stop - 1, 2):
                even[np.uint32(y[np.uint32(order[index])])] += 1
                odd[np.uint32(y[np.uint32(order[index + 1])])] += 1
            even[y[order[stop - 1]]] += (stop - start) & 1
            column_count = y_count
            for column in range(y_count):
                columns[column] = column
        else:
            column_count = stop - start
            for index in range(column_count):
                columns[index] = y[order[start + index]]
                even[columns[index]] += 1
        for column in columns[:column_count]:
            count = even[column] + odd[column]
            if count:
                cells[cell_count, 0], cells[cell_count, 1] = x_count, column
                cells[cell_count, 2], even[column], odd[column] = count, 0, 0
                column_sums[column] += count
                cell_count += 1
        workspace.row_sums[x_count] = stop - start
        x_count, start = x_count + 1, stop
    return TableShape(cell_count, x_count, y_count, len(order))


@inline_kernel
def _tally(sums: np.ndarray, counter: np.ndarray, distinct: np.ndarray, counts: np.ndarray) -> int:
    distinct_count = 0
    for size in sums:
        counter[size] += 1
    for size in sums:
        if size and counter[size]:
            distinct[distinct_count], counts[distinct_count] = size, counter[size]
            distinct_count += 1
        counter[size] = 0
    return distinct_count


@helper_kernel
def _score_held_out(
    cells: np.ndarray,
    source_sums: np.ndarray,
    target_sums: np.ndarray,
    n: float,
    source_axis: int,
    cell_counts: np.ndarray,
) -> float:
    """The mean of ln p(target | source) / p(target), with each row left out of its own model.

    The model is absolute discounting (Ney, Essen and Kneser).
    """
    for cell in range(len(cells)):
        cell_counts[cells[cell, source_axis]] += 1
    best = 0.0
    for discount, concentration in _PRIORS:
        total = 0.0
        for cell in range(len(cells)):
            source, count = cells[cell, source_axis], cells[cell, 2]
            prior = (target_sums[cells[cell, 1 - source_axis]] - 1) / (n - 1)
            reserved = concentration + discount * (cell_counts[source] - (count == 1))
            # A level of one row has no prior, and is predicted by the reserved mass alone.
            ratio = reserved + ((count - 1 - discount) / prior if count > 1 else 0.0)
            total += count * math.log(ratio / (source_sums[source] - 1 + concentration))
        best = max(best, total / n)
    for source in range(len(source_sums)):
        cell_counts[source] = 0
    return best
