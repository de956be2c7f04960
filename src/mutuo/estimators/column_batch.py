"""Pairs of single columns, the unit of compiled work. One pair is a batch of one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mutuo.estimators.packed_tables import NO_TABLES, PackedTables, count_tables
from mutuo.estimators.polynomials import compute_level_basis, compute_row_basis
from mutuo.preprocessing.autocorrelation import (
    INDEPENDENT,
    Autocorrelation,
    SerialDependence,
    compute_serial_dependence,
    measure_autocorrelation,
)
from mutuo.preprocessing.bitsets import MAX_PACKED_LEVELS, PackedColumns, pack_levels
from mutuo.preprocessing.prewhitening import Innovations, compute_dependence_evidence
from mutuo.preprocessing.ranks import NOMINAL, Ranks
from mutuo.preprocessing.row_order import find_autocorrelated_columns
from mutuo.preprocessing.sampling_design import SamplingDesign

MIN_ROWS_PER_CELL = 5  # of a contingency table, by Cochran's rule


class RankedColumns:
    """Ranked columns, with what all their pairs share. Each part is computed on first use."""

    def __init__(self, ranks: Ranks, design: SamplingDesign) -> None:
        self.ranks, self.design = ranks, design
        self._innovations: dict[int, Innovations] = {}

    @cached_property
    def has_missing_values(self) -> bool:
        return bool(np.count_nonzero(self.ranks.statistics["row_count"] < self.ranks.row_count))

    @cached_property
    def is_autocorrelated(self) -> np.ndarray:
        return find_autocorrelated_columns(self.ranks)

    @cached_property
    def autocorrelation(self) -> Autocorrelation:
        return measure_autocorrelation(self.ranks, self.design)

    @cached_property
    def basis(self) -> np.ndarray:
        return compute_row_basis(self.ranks)

    @cached_property
    def has_packed_columns(self) -> bool:
        return bool(self.ranks.level_counts.min() <= MAX_PACKED_LEVELS)

    @cached_property
    def packed(self) -> PackedColumns:
        """A column of more than MAX_PACKED_LEVELS has only empty levels."""
        counts = self.ranks.level_counts
        row_counts = self.ranks.statistics["row_count"] if self.has_missing_values else None
        return pack_levels(self.ranks.levels, counts * (counts <= MAX_PACKED_LEVELS), row_counts)

    @cached_property
    def level_scores(self) -> np.ndarray:
        """(column, level), for the levels of `packed`."""
        sizes = self.packed.sizes
        columns, starts = (
            np.arange(len(sizes))[:, None],
            (sizes.cumsum(axis=1) - sizes) * (sizes > 0),
        )
        rows = np.where(sizes > 0, self.ranks.order[columns, starts], 0)
        return np.asarray(self.ranks.scores[columns, rows])

    @cached_property
    def level_basis(self) -> np.ndarray:
        """`basis` on the levels of `packed`."""
        return compute_level_basis(self.ranks, self.level_scores, self.packed.sizes)

    def compact(self, columns: np.ndarray, is_kept: np.ndarray) -> RankedColumns:
        """See `Ranks.compact_columns`."""
        compacted = RankedColumns(self.ranks.compact_columns(columns, is_kept), self.design)
        compacted.is_autocorrelated = self.is_autocorrelated[columns]
        return compacted

    def get_innovations(self, column: int, design: SamplingDesign) -> Innovations:
        if column not in self._innovations:
            ranks = self.ranks.get_column(column).truncate_rows(design.row_count)
            self._innovations[column] = Innovations(ranks, design)
        return self._innovations[column]


class ColumnPairs(NamedTuple):
    """What kernels read of a batch."""

    x: Ranks
    y: Ranks
    x_indexes: np.ndarray
    y_indexes: np.ndarray
    effective_fractions: np.ndarray


@dataclass(frozen=True, eq=False)
class ColumnBatch:
    """Columns x[x_indexes[i]] against y[y_indexes[i]], which are present in the same first rows."""

    x: RankedColumns
    y: RankedColumns
    x_indexes: np.ndarray
    y_indexes: np.ndarray
    design: SamplingDesign
    dependence: SerialDependence = INDEPENDENT
    k: int = 5
    method: str = "auto"
    is_kept: np.ndarray | None = None  # by pair, the design's rows that it has

    @classmethod
    def from_columns(
        cls,
        x: RankedColumns,
        y: RankedColumns,
        x_indexes: np.ndarray,
        y_indexes: np.ndarray,
        k: int = 5,
        method: str = "auto",
    ) -> ColumnBatch:
        """Each pair on its complete rows, with the serial dependence of its two columns."""
        design, dependence, is_kept = x.design, INDEPENDENT, None
        if x.has_missing_values or y.has_missing_values:
            is_kept = (x.ranks.levels[x_indexes] >= 0) & (y.ranks.levels[y_indexes] >= 0)
        if not design.is_independent:
            row_counts = design.row_count if is_kept is None else is_kept.sum(axis=1)
            x_part, y_part = (
                x.autocorrelation.select(x_indexes),
                y.autocorrelation.select(y_indexes),
            )
            dependence = compute_serial_dependence(x_part, y_part, design, row_counts)
        if is_kept is not None:
            x, y = x.compact(x_indexes, is_kept), y.compact(y_indexes, is_kept)
            x_indexes = y_indexes = np.arange(len(is_kept))
        return cls(x, y, x_indexes, y_indexes, design, dependence, k, method, is_kept)

    def __len__(self) -> int:
        return len(self.x_indexes)

    def take_pairs(self, pairs: np.ndarray) -> ColumnBatch:
        part = replace(
            self,
            x_indexes=self.x_indexes[pairs],
            y_indexes=self.y_indexes[pairs],
            dependence=SerialDependence(self.windows[pairs], self.effective_fractions[pairs]),
            is_kept=None if self.is_kept is None else self.is_kept[pairs],
        )
        if len((tables := vars(self).get("tables", NO_TABLES)).counts):
            vars(part)["tables"] = tables._replace(counts=tables.counts.take(pairs, axis=0))
        return part

    @cached_property
    def tables(self) -> PackedTables:
        if not (self.x.has_packed_columns and self.y.has_packed_columns):
            return NO_TABLES
        counts = count_tables(self.x.packed, self.y.packed, self.x_indexes, self.y_indexes)
        return PackedTables(counts, self.x.level_scores, self.y.level_scores)

    @cached_property
    def kernel_arguments(self) -> ColumnPairs:
        return ColumnPairs(
            self.x.ranks, self.y.ranks, self.x_indexes, self.y_indexes, self.effective_fractions
        )

    def get_statistic(self, name: str) -> np.ndarray:
        """(side, pair): a field of COLUMN_STATISTICS."""
        x, y = self.x.ranks.statistics[name], self.y.ranks.statistics[name]
        return np.array((x[self.x_indexes], y[self.y_indexes]))

    @cached_property
    def row_counts(self) -> np.ndarray:
        return np.asarray(self.x.ranks.statistics["row_count"][self.x_indexes])

    @cached_property
    def level_counts(self) -> np.ndarray:
        return self.get_statistic("level_count")

    @cached_property
    def is_nominal(self) -> np.ndarray:
        return np.asarray(self.get_statistic("kind") == NOMINAL)

    @cached_property
    def is_discrete(self) -> np.ndarray:
        """By side and pair: whether it is nominal, or its values repeat."""
        return np.asarray(self.is_nominal | (2 * self.level_counts <= self.row_counts))

    @cached_property
    def has_discrete_columns(self) -> bool:
        return bool(np.count_nonzero(self.is_discrete))

    @cached_property
    def is_dense_table(self) -> np.ndarray:
        """By pair: whether the contingency table has enough rows per cell."""
        x, y = self.level_counts
        return np.asarray(x * y * MIN_ROWS_PER_CELL <= np.maximum(self.row_counts, 20))

    @cached_property
    def windows(self) -> np.ndarray:
        return np.asarray(np.zeros(len(self), np.int64) + self.dependence.window)

    @cached_property
    def effective_fractions(self) -> np.ndarray:
        return np.asarray(np.zeros(len(self)) + self.dependence.effective_sample_fraction)

    def get_design(self, pair: int) -> SamplingDesign:
        """On the rows that this pair has."""
        if self.is_kept is None:
            return self.design
        return self.design.take_rows(np.flatnonzero(self.is_kept[pair]))

    def get_ranks(self, pair: int) -> tuple[Ranks, Ranks]:
        row_count = int(self.row_counts[pair])
        return (
            self.x.ranks.get_column(self.x_indexes[pair]).truncate_rows(row_count),
            self.y.ranks.get_column(self.y_indexes[pair]).truncate_rows(row_count),
        )

    def compute_evidence(self, pairs: list[int]) -> list[float]:
        designs = list(map(self.get_design, pairs))
        x, y = (
            list(map(side.get_innovations, indexes[pairs].tolist(), designs, strict=True))
            for side, indexes in ((self.x, self.x_indexes), (self.y, self.y_indexes))
        )
        return compute_dependence_evidence(x, y)
