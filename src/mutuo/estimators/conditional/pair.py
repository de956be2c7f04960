"""Pairs of variables given a third, and what the conditional estimators share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, cast

import numpy as np

from mutuo import neighbors
from mutuo.estimators import linalg
from mutuo.estimators.column_batch import ColumnBatch, RankedColumns
from mutuo.estimators.conditional.residuals import Residuals
from mutuo.estimators.estimate import Values
from mutuo.estimators.pair import VariablePair, measure_dependence
from mutuo.estimators.variable import RankedVariable
from mutuo.neighbors import Points
from mutuo.preprocessing.autocorrelation import SerialDependence
from mutuo.preprocessing.ranks import NOMINAL, concatenate_ranks
from mutuo.preprocessing.resampling import RowSampler
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.runtime.distributions import convert_chi_square
from mutuo.runtime.jit import reduction_kernel

if TYPE_CHECKING:
    from mutuo.estimators.conditional.conditioner import Conditioner

_BIAS_PER_DEGREE = 0.3  # fitted by `benchmarks/calibration.py`
_MAX_SUMMARY_COLUMNS = 3
_INTERACTION_CELL_COUNT = 12
_MAX_INTERACTION_FEATURES = 4
_MIN_INTERACTION_Z_SCORE = 3.0


class ConditionalBatch:
    """Pairs that share a condition: sides[indexes[0, pair]] against sides[indexes[1, pair]].

    Each side is one feature, and the condition is not reduced. A value "by pair" is an array here,
    and a number in a `ConditionalPair`, which has neither restriction.
    """

    def __init__(
        self, sides: Sequence[Residuals], indexes: np.ndarray, conditioner: Conditioner
    ) -> None:
        self.sides, self.indexes, self.conditioner = sides, indexes, conditioner
        self.condition, self.settings = conditioner.condition, conditioner.settings
        self.design: SamplingDesign = self.condition.variable.design
        self.row_count = self.design.row_count
        self.is_univariate = all(side.variable.column_count == 1 for side in sides)
        self._cache = {} if conditioner.is_reduced else conditioner.shared
        self._leaks = [None if conditioner.is_reduced else side.leak for side in sides]

    @staticmethod
    def from_sides(
        sides: Sequence[Residuals], indexes: np.ndarray, conditioner: Conditioner
    ) -> ConditionalBatch:
        """Each pair in the canonical order of `Conditioner.make_pair`."""
        keys = np.array([side.original.sort_key[-1] for side in sides])[indexes]
        return ConditionalBatch(
            sides, np.where(keys[0] < keys[1], indexes[::-1], indexes), conditioner
        )

    def __len__(self) -> int:
        return self.indexes.size // 2

    def take_pairs(self, pairs: np.ndarray) -> ConditionalBatch:
        return ConditionalBatch(self.sides, self.indexes.take(pairs, axis=1), self.conditioner)

    def get_pair(self, pair: int) -> ConditionalPair:
        x, y = self.indexes[:, pair].tolist()
        return ConditionalPair(self.sides[x], self.sides[y], self.conditioner)

    def get_attribute(self, name: str) -> np.ndarray:
        """By side and pair: an attribute of `Residuals`."""
        return np.asarray(np.array(list(map(attrgetter(name), self.sides)))[self.indexes])

    @cached_property
    def is_discrete(self) -> np.ndarray:
        """By side and pair."""
        return self.get_attribute("is_discrete")

    @cached_property
    def is_adjusted(self) -> np.ndarray:
        """By side and pair."""
        return self.get_attribute("is_adjusted")

    @cached_property
    def free_share(self) -> Values:
        """By pair: of the rows, the degrees of freedom that the regressions leave."""
        return self._get_free_share(np.maximum(*self.get_attribute("degrees")))

    def _get_free_share(self, degrees: Values) -> Values:
        return np.maximum(1 - degrees / self.row_count, 1 / self.row_count)

    @cached_property
    def _columns(self) -> RankedColumns:
        """Of the sides' `variable`, if `is_univariate`."""
        ranks = concatenate_ranks([side.variable.ranks for side in self.sides])
        return RankedColumns(ranks, self.design)

    @cached_property
    def _column_batch(self) -> ColumnBatch:
        i, j = self.indexes.reshape(2, -1)
        return ColumnBatch.from_columns(self._columns, self._columns, i, j, self.settings.k)

    @cached_property
    def dependence(self) -> SerialDependence:
        return self._column_batch.dependence

    @cached_property
    def residual_dependence(self) -> SerialDependence:
        """With the rows that two regressions use up."""
        window, fraction = self.dependence
        share = np.where(self.is_adjusted[0] & self.is_adjusted[1], self.free_share, 1.0)
        return SerialDependence(window, fraction * share)

    @property
    def residual_batch(self) -> ColumnBatch:
        """The sides' `variable` without the condition, if `is_univariate`."""
        return replace(self._column_batch, dependence=self.residual_dependence)

    @cached_property
    def effective_count(self) -> Values:
        return self.row_count * self.free_share * self.dependence.effective_sample_fraction

    @cached_property
    def max_confounding(self) -> Values:
        """By pair: the correlation that a truncated regression may have left in the residuals."""
        if not self.condition.is_truncated:
            return 0.0
        return np.sqrt(np.multiply(*self.get_attribute("omitted_share")))

    @cached_property
    def _features(self) -> np.ndarray:
        return np.concatenate([side.whitened for side in self.sides])

    def _compute_covariances(self, rows: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """By pair, a matrix: between x's components on some rows, and y's on others."""
        u, v = (
            (self._features,) * 2
            if rows is None
            else (self._features.take(side_rows, 1) for side_rows in rows)
        )
        return linalg.compute_paired_covariances(u, v, *self.indexes)[:, None, None]

    @cached_property
    def partial_correlations(self) -> np.ndarray:
        """By pair, the canonical correlations of the residuals, after subtracting any covariance
        that rows with a similar condition show too."""
        covariances = self._compute_covariances()
        if not self.condition.is_discrete and self.summary.column_count:
            confounded = self._compute_covariances(self._get_cached("partners", self._match_rows))
            size = math.prod(confounded.shape[-2:])
            statistic = (confounded**2).sum(axis=(-2, -1)) * self.effective_count
            covariances -= confounded * (statistic > size + 12 * math.sqrt(size))[..., None, None]
        if covariances.shape[-2:] == (1, 1):
            return np.abs(covariances[..., 0])
        return linalg.compute_svd(covariances)[1]

    def _match_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and for each a partner with a similar condition."""
        rows = np.argsort(self.assign_cells(2), kind="stable")[: self.row_count // 2 * 2]
        return rows, rows.reshape(-1, 2)[:, ::-1].ravel()

    @property
    def norm_product(self) -> Values:
        """By pair: the mean of |u|² |v|² over the rows, for the sides' components u and v."""
        norms = np.array([side.squared_norms for side in self.sides])
        products = linalg.compute_paired_covariances(norms, norms, *self.indexes.reshape(2, -1))
        return products.reshape(self.indexes.shape[1:])

    def _get_cached[Value](self, key: object, compute: Callable[[], Value]) -> Value:
        if key not in self._cache:
            self._cache[key] = compute()
        return cast(Value, self._cache[key])

    @property
    def summary(self) -> RankedVariable:
        """The condition as one column of classes, or as the few columns that matter here."""
        return self._get_cached("summary", self._summarize)

    def _summarize(self) -> RankedVariable:
        condition = self.condition
        if condition.is_discrete and condition.classes is not None:
            return RankedVariable.from_values(condition.classes[None], self.design, NOMINAL)
        return condition.variable

    @property
    def summary_points(self) -> Points:
        condition, seed = self.condition, self.settings.seed + 2
        return self._get_cached(
            "points", lambda: self.summary.get_points(lambda: condition.shuffled_rows, seed)
        )

    def assign_cells(self, size: int) -> np.ndarray:
        """For each row, its class, or a cell of about `size` rows with a similar condition."""
        if self.condition.is_discrete and self.condition.classes is not None:
            return self.condition.classes
        if not self.summary.column_count:
            return np.zeros(self.row_count, np.intp)
        size = 1 << max(size, 2).bit_length() - 1
        return self._get_cached(size, lambda: neighbors.assign_cells(self.summary_points, size))

    def estimate_leaks(self, is_needed: Values) -> np.ndarray:
        """By side and pair: I(residual; condition) where it `is_needed`, and 0 elsewhere.

        The residuals' MI may exceed the conditional MI by that much.
        """
        is_needed, leaks = is_needed | np.zeros(self.indexes.shape, bool), self._leaks
        needed = sorted(set(self.indexes[is_needed].tolist()))
        if pending := [index for index in needed if leaks[index] is None]:
            for index, leak in zip(pending, self._estimate_leaks(pending), strict=True):
                leaks[index] = leak
                if not self.conditioner.is_reduced:
                    self.sides[index].leak = leak
        return np.where(is_needed, np.array(leaks, float)[self.indexes], 0.0)

    def _estimate_leaks(self, indexes: list[int]) -> list[float]:
        sides, summary, settings = (
            [self.sides[index] for index in indexes],
            self.summary,
            self.settings,
        )
        shares = self._get_free_share(np.array([side.degrees * side.is_adjusted for side in sides]))
        if self.is_univariate and summary.column_count == 1:
            i = np.array(indexes)
            batch = ColumnBatch.from_columns(
                self._columns, summary.as_columns, i, 0 * i, settings.k
            )
            window, fraction = batch.dependence
            batch = replace(batch, dependence=SerialDependence(window, fraction * shares))
            return list(settings.select(batch).mi.tolist())
        leaks = []
        for side, share in zip(sides, shares.tolist(), strict=True):
            window, fraction = measure_dependence(side.variable, summary)
            dependence = SerialDependence(window, fraction * share)
            pair = VariablePair.from_variables(side.variable, summary, settings, dependence)
            leaks.append(float(settings.select(pair).mi))
        return leaks

    @property
    def interaction_cells(self) -> np.ndarray:
        return self.assign_cells(max(self.row_count // _INTERACTION_CELL_COUNT, 16))

    @cached_property
    def has_interaction(self) -> Values:
        """By pair: whether the covariance of the residuals changes with the condition."""
        cells = self.interaction_cells
        rows, starts = self._get_cached(
            "interaction",
            lambda: (np.argsort(cells, kind="stable"), np.append(0, np.bincount(cells).cumsum())),
        )
        parts = [side.whitened[:_MAX_INTERACTION_FEATURES] for side in self.sides]
        offsets = np.cumsum([0, *map(len, parts)])[self.indexes].reshape(2, -1, 1)
        grid = np.indices([len(parts[side]) for side in self.indexes.reshape(2, -1)[:, 0]])
        i, j = (offsets + grid.reshape(2, 1, -1)).reshape(2, -1)
        statistics = np.empty(len(i))
        _sum_cell_squares(np.concatenate(parts).take(rows, axis=1), starts, i, j, statistics)
        statistics = statistics.reshape(*self.indexes.shape[1:], -1)
        degrees = statistics.shape[-1] * (len(starts) - 1)
        return convert_chi_square(statistics.sum(axis=-1), degrees) > _MIN_INTERACTION_Z_SCORE

    def limit_estimate(self, mi: Values) -> Values:
        """To the conditional entropy of a discrete side."""
        if not np.count_nonzero(self.is_discrete):
            return mi
        entropies = self.get_attribute("entropy")
        # Shannon's entropy falls more slowly than the variance does, so lower estimates stand.
        may_exceed = self.is_discrete & (
            2 * mi > entropies * self.get_attribute("unexplained_share")
        )
        limits = np.where(may_exceed, entropies - self.estimate_leaks(may_exceed), math.inf)
        return np.minimum(mi, np.maximum(limits.min(axis=0), 0.0))


class ConditionalPair(ConditionalBatch):
    """One pair, with sides and a condition of any width."""

    def __init__(self, x: Residuals, y: Residuals, conditioner: Conditioner) -> None:
        super().__init__((x, y), np.arange(2), conditioner)
        self.x, self.y = x, y

    @cached_property
    def dependence(self) -> SerialDependence:
        return measure_dependence(self.x.variable, self.y.variable)

    @property
    def sampler(self) -> RowSampler:
        return self.residual_pair.sampler

    @cached_property
    def residual_pair(self) -> VariablePair:
        return VariablePair.from_variables(
            self.x.variable, self.y.variable, self.settings, self.residual_dependence
        )

    @property
    def smoothing_bias(self) -> float:
        """The correlation that both nonlinear fits may have left. At the best smoothing, a fit's
        squared bias is in proportion to its variance, which its degrees of freedom measure.
        """
        linear_count = len(self.condition.linear_basis) + self.condition.class_count - 1
        product = (self.x.degrees - linear_count) * (self.y.degrees - linear_count)
        return _BIAS_PER_DEGREE * math.sqrt(product) / self.row_count

    def _compute_covariances(self, rows: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        u, v = self.x.whitened, self.y.whitened
        return linalg.compute_covariance(
            *((u, v) if rows is None else (u.take(rows[0], 1), v.take(rows[1], 1)))
        )

    def _summarize(self) -> RankedVariable:
        if not self.conditioner.is_reduced:
            return super()._summarize()
        condition = self.condition
        interaction = self.x.predict_if_significant(
            np.tanh(self.x.whitened[0] * self.y.whitened[0])
        )
        features = np.vstack([self.x.summary, self.y.summary, interaction])
        if not len(features):
            return condition.variable.select_columns([])
        variances, axes = linalg.compute_pca(features, _MAX_SUMMARY_COLUMNS)
        return RankedVariable.from_values(
            axes[variances > variances[0] / 30] @ features, self.design
        )

    def take_rows(self, rows: np.ndarray) -> ConditionalPair | VariablePair:
        conditioner = self.conditioner.take_rows(rows)
        design = conditioner.condition.variable.design
        x, y = (side.original.take_rows(rows, design) for side in (self.x, self.y))
        return conditioner.make_pair(x, y)


@reduction_kernel
def _sum_cell_squares(
    features: np.ndarray, starts: np.ndarray, i: np.ndarray, j: np.ndarray, statistics: np.ndarray
) -> None:
    """A χ² for the hypothesis that features[i] * features[j] has one mean in all the cells."""
    for pair in range(len(statistics)):
        u, v, mean, statistics[pair] = features[i[pair]], features[j[pair]], 0.0, 0.0
        for row in range(len(u)):
            mean += u[row] * v[row]
        mean /= len(u)
        for cell in range(len(starts) - 1):
            total = sum_of_squares = 0.0
            for row in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                product = u[row] * v[row] - mean
                total, sum_of_squares = total + product, sum_of_squares + product * product
            statistics[pair] += total**2 / (sum_of_squares + 1e-9)
