"""Two variables of any width, and what several multivariate estimators share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch, RankedColumns
from mutuo.estimators.estimate import Estimate
from mutuo.estimators.multivariate.hessians import HessianInputs, find_hessian_metrics
from mutuo.estimators.multivariate.matching import Matches, MatchInputs, match_columns
from mutuo.estimators.multivariate.search import NeighborSearch, Sample, search_samples
from mutuo.estimators.pca import CrossCorrelation
from mutuo.estimators.variable import RankedVariable
from mutuo.neighbors import Points
from mutuo.preprocessing.autocorrelation import (
    INDEPENDENT,
    SerialDependence,
    compute_serial_dependence,
    concatenate_autocorrelations,
)
from mutuo.preprocessing.ranks import Ranks
from mutuo.preprocessing.resampling import RowSampler
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.runtime.batches import batched_property

MAX_SEARCHED_COLUMNS = 7  # in both variables together
MAX_SCREENED_ROWS = 5000
_MAX_TRAINING_ROWS = 20_000  # more would cost time and change little
_FIRST = np.zeros(1, np.int64)


@dataclass(frozen=True)
class Settings:
    # The selection rule, for estimators that reduce their pair to simpler ones.
    select: Callable[[Any], Estimate]
    method: str = "auto"
    k: int = 5
    seed: int = 0
    excluded: tuple[str, ...] = ()  # names of estimators that are not to run

    def exclude(self, name: str) -> Settings:
        return replace(self, excluded=(*self.excluded, name))


@dataclass(frozen=True, eq=False)
class VariablePair:
    x: RankedVariable
    y: RankedVariable  # `from_variables` makes it the narrower
    design: SamplingDesign
    dependence: SerialDependence
    settings: Settings

    @classmethod
    def from_variables(
        cls,
        x: RankedVariable,
        y: RankedVariable,
        settings: Settings,
        dependence: SerialDependence | None = None,
    ) -> VariablePair:
        """In a canonical order, so that swapping x and y changes no bit."""
        dependence = dependence or measure_dependence(x, y)
        x, y = (y, x) if x.sort_key < y.sort_key else (x, y)
        return cls(x, y, x.design, dependence, settings)

    @classmethod
    def from_batch(cls, batch: ColumnBatch, pair: int, settings: Settings) -> VariablePair:
        design = batch.get_design(pair)
        x, y = (RankedVariable(ranks, design) for ranks in batch.get_ranks(pair))
        dependence = SerialDependence(batch.windows[pair], batch.effective_fractions[pair])
        return cls.from_variables(x, y, settings, dependence)

    def __len__(self) -> int:
        return 1

    @property
    def row_count(self) -> int:
        return self.x.row_count

    @cached_property
    def effective_count(self) -> float:
        return self.sampler.effective_count

    @cached_property
    def sampler(self) -> RowSampler:
        x, y = self.x, self.y
        return RowSampler(self.design, self.dependence, lambda: x.row_keys + math.e * y.row_keys)

    @property
    def max_mi(self) -> float:
        return min(self.x.max_mi, self.y.max_mi)

    def estimate_between(self, x: RankedVariable, y: RankedVariable) -> Estimate:
        """The selected estimate for two other variables on the same rows."""
        return self.settings.select(self.from_variables(x, y, self.settings, self.dependence))

    def make_batch(
        self,
        x: Ranks | RankedColumns,
        y: Ranks | RankedColumns,
        x_indexes: np.ndarray,
        y_indexes: np.ndarray,
    ) -> ColumnBatch:
        """Of other columns on the same rows."""
        return ColumnBatch(
            RankedColumns(x, self.design) if isinstance(x, Ranks) else x,
            RankedColumns(y, self.design) if isinstance(y, Ranks) else y,
            x_indexes,
            y_indexes,
            self.design,
            self.dependence,
            self.settings.k,
            self.settings.method,
        )

    @cached_property
    def as_batch(self) -> ColumnBatch | None:
        """If it is two single columns."""
        if not self.x.column_count == self.y.column_count == 1:
            return None
        sides, settings = (self.x.as_columns, self.y.as_columns), self.settings
        return ColumnBatch(
            *sides, _FIRST, _FIRST, self.design, self.dependence, settings.k, settings.method
        )

    def take_rows(self, rows: np.ndarray) -> VariablePair:
        design = self.design.take_rows(rows)
        x, y = self.x.take_rows(rows, design), self.y.take_rows(rows, design)
        return replace(self, x=x, y=y, design=design)

    def reorder_y(self, order: np.ndarray) -> VariablePair:
        return replace(self, y=RankedVariable(self.y.ranks.reorder_rows(order[None]), self.design))

    def sample_rows(self, max_count: int) -> np.ndarray:
        """In ascending order."""
        if self.row_count <= max_count:
            return np.arange(self.row_count)
        return np.sort(self._shuffled_rows[:max_count])

    @cached_property
    def _shuffled_rows(self) -> np.ndarray:
        return self.sampler.shuffle_rows(self.settings.seed)

    @cached_property
    def training_sample(self) -> VariablePair:
        if self.row_count <= _MAX_TRAINING_ROWS:
            return self
        sample = self.take_rows(self.sample_rows(_MAX_TRAINING_ROWS))
        return sample if sample.x.column_count and sample.y.column_count else self

    @cached_property
    def points(self) -> tuple[Points, Points]:
        seed = 2 * self.settings.seed  # sides with the same tie-breaking would share information
        x, y = (
            side.get_points(lambda: self._shuffled_rows, seed + index)
            for index, side in enumerate((self.x, self.y))
        )
        return x, y

    @batched_property
    @staticmethod
    def search(pairs: Sequence[VariablePair]) -> list[NeighborSearch]:
        samples = [Sample(*pair.points, pair.sampler) for pair in pairs]
        return search_samples(samples, pairs[0].settings.k)

    @cached_property
    def value_correlation(self) -> CrossCorrelation:
        return CrossCorrelation(self.x.value_pca, self.y.value_pca)

    @cached_property
    def score_correlation(self) -> CrossCorrelation:
        return CrossCorrelation(self.x.score_pca, self.y.score_pca)

    def _prepare_screen[Inputs](self, prepare: Callable[..., Inputs]) -> tuple[Inputs, Inputs]:
        """prepare(side, rows) for each side. Its pairs share that if they use all the rows."""
        if self.row_count <= MAX_SCREENED_ROWS:
            return self.x.get_cached(prepare), self.y.get_cached(prepare)
        rows = self.sample_rows(MAX_SCREENED_ROWS)
        return prepare(self.x, rows), prepare(self.y, rows)

    @batched_property
    @staticmethod
    def matches(pairs: Sequence[VariablePair]) -> list[Matches]:
        x, y = zip(
            *(pair._prepare_screen(MatchInputs.from_variable) for pair in pairs), strict=True
        )
        orders = [(pair.points[0].orders, pair.points[1].orders) for pair in pairs]
        return match_columns(x, y, orders, [pair.effective_count for pair in pairs])

    @batched_property
    @staticmethod
    def hessian_metrics(
        pairs: Sequence[VariablePair],
    ) -> list[tuple[np.ndarray | None, np.ndarray | None]]:
        """For each side, the directions in which the other depends on it nonlinearly."""
        x, y = zip(
            *(pair._prepare_screen(HessianInputs.from_variable) for pair in pairs), strict=True
        )
        counts = [min(MAX_SCREENED_ROWS, pair.effective_count) for pair in pairs]
        metrics = find_hessian_metrics(x + y, [side.whitened for side in y + x], counts + counts)
        return list(zip(metrics[: len(pairs)], metrics[len(pairs) :], strict=True))

    @property
    def is_searchable(self) -> bool:
        column_count = self.x.column_count + self.y.column_count
        return column_count <= MAX_SEARCHED_COLUMNS and self.x.is_numeric and self.y.is_numeric

    @cached_property
    def is_gaussian(self) -> bool:
        """Whether both sides pass for jointly normal, with no nonlinear dependence."""
        if not (self.x.score_pca.is_normal and self.y.score_pca.is_normal):
            return False
        return not self.matches.nonlinear_count and all(
            metric is None for metric in self.hessian_metrics
        )


def measure_dependence(x: RankedVariable, y: RankedVariable) -> SerialDependence:
    return measure_dependences([x], [y])[0] if x.column_count and y.column_count else INDEPENDENT


def measure_dependences(
    x: Sequence[RankedVariable], y: Sequence[RankedVariable]
) -> list[SerialDependence]:
    """Of x[i] with y[i]. All have some column, and the same design."""
    if x[0].design.is_independent:
        return [INDEPENDENT] * len(x)
    a, b = (
        concatenate_autocorrelations([side.autocorrelation for side in sides]) for sides in (x, y)
    )
    windows, fractions = compute_serial_dependence(a, b, x[0].design, x[0].row_count)
    return list(map(SerialDependence, windows.tolist(), fractions.tolist(), strict=True))
