"""Columns with few levels given few classes: one table per class, counted from bit sets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch, ColumnPairs
from mutuo.estimators.conditional.condition import Condition
from mutuo.estimators.conditional.partial import estimate_first_order
from mutuo.estimators.discrete import (
    TableShape,
    TableSummary,
    TableWorkspace,
    allocate_table_workspace,
    average_summaries,
    estimate_from_summary,
    list_cells,
    summarize_table,
)
from mutuo.estimators.estimate import Estimate, Values
from mutuo.estimators.packed_tables import count_common_bits, count_table
from mutuo.preprocessing.bitsets import MAX_PACKED_LEVELS, pack_levels
from mutuo.runtime.jit import inline_kernel, kernel

MAX_CLASS_COUNT = 256


class _Moments(NamedTuple):
    """Means over the rows, with u and v the scores less their class means."""

    uu: np.ndarray
    vv: np.ndarray
    uv: np.ndarray
    uuvv: np.ndarray
    h_x: np.ndarray  # the conditional entropy
    h_y: np.ndarray


class StratifiedBatch:
    """The pairs of `columns`, each given conditions[condition_indexes[pair]]."""

    def __init__(
        self, columns: ColumnBatch, conditions: Sequence[Condition], condition_indexes: np.ndarray
    ) -> None:
        self.columns, self.dependence, n = columns, columns.dependence, columns.design.row_count
        class_counts = np.array([condition.class_count for condition in conditions])
        classes = np.array([condition.classes for condition in conditions], np.int32)
        summaries = np.zeros((len(TableSummary._fields), class_counts.max(), len(columns)))
        weights, moments = np.zeros(summaries.shape[1:]), np.zeros((6, len(columns)))
        _summarize_pairs(
            columns.kernel_arguments,
            (columns.x.packed.bits, columns.y.packed.bits),
            (columns.x.level_scores, columns.y.level_scores),
            pack_levels(classes, class_counts).bits,
            condition_indexes,
            allocate_table_workspace(n),
            np.empty((MAX_PACKED_LEVELS, (n + 63) // 64), np.uint64),
            np.empty((MAX_PACKED_LEVELS, MAX_PACKED_LEVELS), np.int32),
            summaries,
            weights,
            moments,
        )
        self.summary, self.moments = average_summaries(summaries, weights), _Moments(*moments / n)
        self.free_counts = n + 1 - class_counts[condition_indexes]
        self.max_mi = np.minimum(self.moments.h_x, self.moments.h_y)

    def __len__(self) -> int:
        return len(self.columns)


def estimate_partial_correlation(batch: StratifiedBatch, floor: Values = 0.0) -> Estimate:
    """The statistic of Cochran, Mantel and Haenszel, which has one degree of freedom."""
    columns, (uu, vv, uv, uuvv, _, _) = batch.columns, batch.moments
    variances, fractions = np.array([uu, vv]), columns.effective_fractions
    jitter = np.maximum(1 - columns.get_statistic("score_variance"), 1e-300)
    share = (variances / (variances + jitter) * ~columns.is_nominal).max(axis=0)
    product = np.maximum(uu * vv, 1e-100)
    return estimate_first_order(
        uv**2 / product,
        uuvv / product,
        np.where((share > 0) & (batch.max_mi > 0), share, math.nan),
        batch.free_counts * fractions,
        fractions,
    )


def estimate_table(batch: StratifiedBatch, floor: Values = 0.0) -> Estimate:
    columns = batch.columns
    return estimate_from_summary(
        batch.summary, columns.row_counts, columns.effective_fractions, math.inf
    )


@kernel
def _summarize_pairs(
    pairs: ColumnPairs,
    bits: tuple[np.ndarray, np.ndarray],
    level_scores: tuple[np.ndarray, np.ndarray],
    class_bits: np.ndarray,
    condition_indexes: np.ndarray,
    workspace: TableWorkspace,
    masked_bits: np.ndarray,
    table: np.ndarray,
    summaries: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
) -> None:
    for pair in range(len(condition_indexes)):
        sides = (pairs.x, pairs.x_indexes[pair]), (pairs.y, pairs.y_indexes[pair])
        keys = pairs.x.statistics[sides[0][1]].key, pairs.y.statistics[sides[1][1]].key
        first = int(keys[0] < keys[1])  # for symmetry to the bit
        (x, i), (y, j) = sides[first], sides[1 - first]
        x_sets, y_sets = bits[first][i], bits[1 - first][j]
        height, width = x.statistics[i].level_count, y.statistics[j].level_count
        scores = level_scores[first][i], level_scores[1 - first][j]
        row_sums, column_sums = workspace.row_sums[:height], workspace.column_sums[:width]
        for stratum in range(class_bits.shape[1]):
            mask = class_bits[condition_indexes[pair], stratum]
            for level in range(height):
                source, masked = x_sets[level], masked_bits[level]
                for word in range(len(mask)):
                    masked[word] = source[word] & mask[word]
                row_sums[level] = count_common_bits(source, mask)
            for level in range(width):
                column_sums[level] = count_common_bits(y_sets[level], mask)
            count_table(masked_bits, y_sets, row_sums, column_sums, table)
            shape = list_cells(table, False, height, width, workspace)
            if not shape.row_count:
                break  # another condition has more classes
            summary = summarize_table(shape, workspace)
            for field in range(len(summary)):
                summaries[field, stratum, pair] = summary[field]
            weights[stratum, pair] = shape.row_count / x.statistics[i].row_count
            _add_moments(shape, workspace, scores, first, moments[:, pair])


@inline_kernel
def _add_moments(
    shape: TableShape,
    workspace: TableWorkspace,
    level_scores: tuple[np.ndarray, np.ndarray],
    first: int,
    moments: np.ndarray,
) -> None:
    """Add one class's sums to the fields of `_Moments`. The table's rows are side `first`."""
    cells, n, row_mean, column_mean = workspace.cells, shape.row_count, 0.0, 0.0
    for row in range(shape.height):
        share = workspace.row_sums[row] / n
        row_mean += share * level_scores[0][row]
        moments[4 + first] -= n * share * math.log(share) if share else 0.0
    for column in range(shape.width):
        share = workspace.column_sums[column] / n
        column_mean += share * level_scores[1][column]
        moments[5 - first] -= n * share * math.log(share) if share else 0.0
    for cell in range(shape.cell_count):
        u = level_scores[0][cells[cell, 0]] - row_mean
        v, count = level_scores[1][cells[cell, 1]] - column_mean, cells[cell, 2]
        moments[first] += count * u * u
        moments[1 - first] += count * v * v
        moments[2] += count * u * v
        moments[3] += count * (u * v) ** 2
