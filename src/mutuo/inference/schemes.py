"""Permutation schemes: row orders that break the dependence under test, and keep the rest."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.variable import RankedVariable
from mutuo.preprocessing.row_tables import hash_integer
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.runtime.jit import kernel

MIN_PERMUTED_GROUPS = 8  # fewer have too few permutations, and are shifted as well
_MIN_STRATUM_GROUPS = 10  # groups of similar size, among which groups are exchanged
_MAX_POSITION_SHARE = 0.95  # of a variable's variance; beyond it, all groups have the same values
_MIN_BIN_SIZE, _MAX_BIN_COUNT = 16, 64
_MIN_Z_SCORE = 2.0
_MIN_DISCRETE_AUTOCORRELATION = 0.5  # classes in long runs are sorted more often than they trend


@dataclass(frozen=True, eq=False)
class PermutationScheme:
    design: SamplingDesign
    shifts: bool = False  # circularly, within each group
    swaps_groups: bool = False
    cells: np.ndarray | None = None  # a shuffle keeps each row in its cell

    def draw_orders(self, random: np.random.Generator, count: int) -> np.ndarray:
        """`count` results of `draw_order`, as rows."""
        if self.shifts or self.swaps_groups:
            return np.array([self._draw_group_order(random) for _ in range(count)])
        n = self.design.row_count
        cells = np.zeros(n, np.intp) if self.cells is None else self.cells
        rows, orders = np.argsort(cells, kind="stable"), np.empty((count, n), np.intp)
        _shuffle_cells(rows, cells[rows], random.integers(2**62, size=count), orders)
        return orders

    def draw_order(self, random: np.random.Generator) -> np.ndarray:
        """For each row, the row whose value it gets. Groups of unequal size repeat some."""
        return np.asarray(self.draw_orders(random, 1)[0])

    def _draw_group_order(self, random: np.random.Generator) -> np.ndarray:
        n = self.design.row_count
        starts, sizes = self.design.group_starts, self.design.group_sizes
        by_size = np.lexsort((random.random(len(sizes)), sizes))
        strata = np.arange(len(sizes)) * max(len(sizes) // _MIN_STRATUM_GROUPS, 1) // len(sizes)
        donors = np.empty(len(sizes), np.intp)
        donors[by_size] = by_size[np.lexsort((random.random(len(sizes)), strata))]
        offsets = random.integers(len(sizes) == 1, sizes[donors]) if self.shifts else 0
        positions = np.arange(n) + np.repeat(offsets - starts, sizes)
        return np.asarray(
            np.repeat(starts[donors], sizes) + positions % np.repeat(sizes[donors], sizes)
        )


@kernel
def _shuffle_cells(
    rows: np.ndarray, cells: np.ndarray, seeds: np.ndarray, orders: np.ndarray
) -> None:
    """Fisher and Yates's shuffle within each cell. `rows` are sorted by cell, as `cells` is."""
    for index in range(len(seeds)):
        order, start = orders[index], 0
        for position in range(len(rows)):
            start = start if cells[position] == cells[np.uint64(start)] else position
            uniform = np.int64(hash_integer(seeds[index] + position) >> np.uint64(11)) * 2.0**-53
            other = np.uint64(rows[np.uint64(start + int(uniform * (position - start + 1)))])
            order[np.uint64(rows[position])] = order[other]
            order[other] = rows[position]


def choose_scheme(
    x: RankedVariable, y: RankedVariable, null: str, is_serial: bool
) -> PermutationScheme:
    """`is_serial`: whether the design is a series in which both variables are autocorrelated."""
    design = x.design
    if null == "shuffle":
        return PermutationScheme(design)
    if design.has_groups and len(design.group_starts) > 1:
        # Unshifted groups keep what is locked to their start, such as a response to a stimulus.
        shifts = null == "shift" or len(design.group_starts) < MIN_PERMUTED_GROUPS
        shifts = (
            shifts
            or max(compute_position_share(x), compute_position_share(y)) > _MAX_POSITION_SHARE
        )
        return PermutationScheme(design, shifts, swaps_groups=True)
    if null == "shift" or is_serial:
        return PermutationScheme(design, shifts=True)
    if (
        design.is_series is None
        and _has_autocorrelated_residuals(x, y)
        and _has_autocorrelated_residuals(y, x)
    ):
        return PermutationScheme(replace(design, is_series=True), shifts=True)
    return PermutationScheme(design)


def get_positions(design: SamplingDesign) -> np.ndarray:
    """Each row's index within its group."""
    return np.asarray(
        np.arange(design.row_count) - np.repeat(design.group_starts, design.group_sizes)
    )


def compute_position_share(variable: RankedVariable) -> float:
    """The adjusted R² of its scores on the position within the group."""
    positions, n = get_positions(variable.design), variable.row_count
    sizes = np.bincount(positions)
    share = np.mean(
        [(np.bincount(positions, score) ** 2 / sizes).sum() / n for score in variable.scores[:8]]
    )
    return float(1 - (1 - share) * n / max(n - len(sizes), 1))


def _has_autocorrelated_residuals(target: RankedVariable, source: RankedVariable) -> bool:
    """Durbin and Watson's check. In a table sorted by `source`, the residuals are white."""
    if not (
        target.as_columns.is_autocorrelated.any() and source.as_columns.is_autocorrelated.any()
    ):
        return False
    n, residuals = target.row_count, target.scores[:8]
    for column in np.flatnonzero(source.as_columns.is_autocorrelated)[:8].tolist():
        bins = source.ranks.levels[column].astype(np.int64)
        if not source.ranks.is_nominal[column]:
            bin_count = min(max(n // _MIN_BIN_SIZE, 1), _MAX_BIN_COUNT, bins.max() + 1)
            bins = bins * bin_count // (bins.max() + 1)
        sizes = np.maximum(np.bincount(bins), 1)
        residuals = residuals - np.array(
            [(np.bincount(bins, residual) / sizes)[bins] for residual in residuals]
        )
    correlations = linalg.correlate_rows(residuals[:, 1:], residuals[:, :-1])
    threshold = _MIN_Z_SCORE + math.sqrt(math.log(len(residuals)))
    if target.is_discrete or source.is_discrete:
        return bool(
            correlations.max() > max(threshold / math.sqrt(n), _MIN_DISCRETE_AUTOCORRELATION)
        )
    # A faint trend shows in the slope over all rows before it shows between adjacent ones.
    slopes = linalg.standardize(residuals) @ np.linspace(-(3**0.5), 3**0.5, n) / n
    return bool(max(correlations.max(), np.abs(slopes).max()) * math.sqrt(n) > threshold)
