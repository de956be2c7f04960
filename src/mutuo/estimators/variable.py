"""A ranked variable without missing values. Each representation is computed on first use."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtri

from mutuo.estimators import linalg
from mutuo.estimators.column_batch import MIN_ROWS_PER_CELL, RankedColumns
from mutuo.estimators.information import compute_shannon_entropy
from mutuo.estimators.pca import MIN_COMPONENT_COUNT, Pca, find_component_scales
from mutuo.inputs.numbering import encode_by_appearance
from mutuo.neighbors import Points
from mutuo.preprocessing.autocorrelation import (
    Autocorrelation,
    compute_serial_dependence,
    concatenate_autocorrelations,
    measure_autocorrelation,
)
from mutuo.preprocessing.prewhitening import Innovations
from mutuo.preprocessing.ranks import NOMINAL, NUMERIC, UNDECLARED, Ranks, encode_rows, rank_values
from mutuo.preprocessing.row_order import compute_lag_one_autocorrelations
from mutuo.preprocessing.sampling_design import SamplingDesign

MAX_KERNEL_INPUTS = 128  # components
ROWS_PER_COMPONENT = 2.5
_INDICATOR_RANGE, _ROWS_PER_INDICATOR = (32, 400), 12  # for one nominal column
_MAX_INDICATOR_VALUES = 5e6
_MAX_LOWER_RANGE = (
    0.2  # from the extreme to the median, over the rest, in a column fit for logarithms
)
_MAX_KURTOSIS = 6  # of components whose values are preferred to their ranks
_MAX_FOLLOWED_COLUMNS = 30  # for autocorrelation
_ATOM_GAP = 2.0  # in scores: farther than a k-th neighbour


class Location(NamedTuple):
    table: RankedColumns
    indexes: np.ndarray  # of a variable's columns


class RankedVariable:
    def __init__(
        self, ranks: Ranks, design: SamplingDesign, location: Location | None = None
    ) -> None:
        """Constant columns, and monotone copies of other columns, are left out.

        `location` is that of these columns in a wider table, which other variables share.
        """
        keys, level_counts = ranks.statistics["key"].tolist(), ranks.level_counts.tolist()
        varying = [column for column, count in enumerate(level_counts) if count > 1]
        kept = sorted({keys[column]: column for column in reversed(varying)}.values())
        self.constant_count, self.copy_count = len(keys) - len(varying), len(varying) - len(kept)
        self.ranks = ranks if len(kept) == len(keys) else ranks.select_columns(kept)
        self.design, self.row_count, self.column_count = design, ranks.row_count, len(kept)
        self.is_numeric = NOMINAL not in self.ranks.statistics["kind"].tolist()
        self.min_level_count = min((level_counts[column] for column in kept), default=0)
        self.max_level_count = max(level_counts, default=0)
        self.has_ties = 0 < self.min_level_count < self.row_count
        self._location = location and Location(location.table, location.indexes[kept])
        self._cache: dict[object, object] = {}

    @classmethod
    def from_values(
        cls, values: np.ndarray, design: SamplingDesign, kind: int = NUMERIC
    ) -> RankedVariable:
        return cls(rank_values(values, kind), design)

    def get_cached[Value](self, compute: Callable[[RankedVariable], Value]) -> Value:
        """`compute(self)`, which all the variable's pairs share."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        return cast(Value, self._cache[compute])

    def select_columns(self, columns: np.ndarray | list[int]) -> RankedVariable:
        """`columns` are in ascending order."""
        if len(columns) == self.column_count:
            return self
        return RankedVariable(self.ranks.select_columns(columns), self.design)

    def take_rows(self, rows: np.ndarray, design: SamplingDesign) -> RankedVariable:
        return RankedVariable(self.ranks.take_rows(rows), design)

    def to_nominal(self, columns: tuple[int, ...]) -> RankedVariable:
        statistics = self.ranks.statistics.copy()
        statistics["kind"][list(columns)] = NOMINAL
        return RankedVariable(self.ranks._replace(statistics=statistics), self.design)

    def decode_one_hot(self) -> RankedVariable:
        """One nominal column in place of indicators that take no more patterns than it would."""
        if self.column_count < 2 or self.max_level_count > 2:
            return self
        if self.joint_levels is None or self.joint_levels.max() > self.column_count:
            return self
        classes = encode_by_appearance(self.joint_levels)[0]
        return RankedVariable.from_values(classes[None], self.design, NOMINAL)

    @cached_property
    def as_columns(self) -> RankedColumns:
        return RankedColumns(self.ranks, self.design)

    @cached_property
    def location(self) -> Location:
        return self._location or Location(self.as_columns, np.arange(self.column_count))

    @cached_property
    def is_discrete(self) -> bool:
        """Whether it is one column of classes, or of few values."""
        if self.column_count != 1:
            return False
        cell_count = self.ranks.level_counts[0] ** 2
        return not self.is_numeric or bool(
            cell_count * MIN_ROWS_PER_CELL <= max(self.row_count, 20)
        )

    @cached_property
    def may_be_classes(self) -> bool:
        """Whether it is discrete, or one column of repeated numbers that may be class codes."""
        if self.is_discrete or self.column_count != 1:
            return self.is_discrete
        statistics = self.ranks.statistics[0]
        is_repeated = (
            statistics["singleton_count"] < self.row_count / 20 > statistics["level_count"] / 4
        )
        return bool(statistics["kind"] == UNDECLARED and is_repeated)

    @cached_property
    def joint_levels(self) -> np.ndarray | None:
        """An index for each distinct row, if the rows repeat."""
        if not self.has_ties or self.max_level_count > self.row_count / 2:
            return None
        codes = encode_rows(self.ranks, max_count=self.row_count / 2)
        return codes if codes.max() < self.row_count / 2 else None

    @cached_property
    def max_mi(self) -> float:
        """Its entropy, if its rows repeat enough to estimate that."""
        if self.joint_levels is None or self.joint_levels.max() > self.row_count / 5:
            return math.inf
        return compute_shannon_entropy(np.bincount(self.joint_levels))

    @property
    def has_few_cells(self) -> bool:
        """Whether it has several columns, and few distinct rows."""
        return self.column_count > 1 and self.max_mi < math.inf

    @cached_property
    def row_keys(self) -> np.ndarray:
        """A number for each row that depends on its ranks, and not on its index."""
        scores = self.scores[:32]
        return np.asarray((np.abs(scores + 0.01 * self.has_ties * scores**2)).sum(axis=0).round(9))

    @cached_property
    def sort_key(self) -> tuple[float, ...]:
        """Orders two variables, by width first, whichever was passed first."""
        spread = round(float(self.row_keys.var()), 7) if self.column_count > 1 else 0.0
        return self.column_count, spread, *self.ranks.statistics["key"][:2].tolist()

    @cached_property
    def autocorrelation(self) -> Autocorrelation:
        """Of its slowest columns and of their sum, in which a faint slow mode adds up."""
        if self.column_count == 1:
            return self.as_columns.autocorrelation
        if not self.column_count:
            return self.as_columns.autocorrelation.merge()
        slowest = np.argsort(-compute_lag_one_autocorrelations(self.ranks), kind="stable")
        ranks = self.ranks.select_columns(slowest[:_MAX_FOLLOWED_COLUMNS])
        signs = np.sign(np.einsum("ij,j->i", ranks.scores[:, 1:], ranks.scores[0, :-1]))
        total = rank_values(np.einsum("i,ij->j", signs, ranks.scores)[None])
        parts = [measure_autocorrelation(column_set, self.design) for column_set in (ranks, total)]
        return concatenate_autocorrelations(parts).merge()

    @cached_property
    def innovations(self) -> Innovations:
        if self.column_count > 3:
            return Innovations(rank_values(self.robust_pca.whitened[:3]), self.design)
        return Innovations(self.ranks, self.design)

    @cached_property
    def _numeric_ranks(self) -> Ranks:
        return self.ranks if self.is_numeric else self.ranks.select_columns(~self.ranks.is_nominal)

    @cached_property
    def _indicators(self) -> tuple[np.ndarray, np.ndarray]:
        """One for each frequent class but the last, and the column of every feature."""
        indicators, columns = (
            [np.empty((0, self.row_count))],
            np.flatnonzero(~self.ranks.is_nominal),
        )
        max_count = int(
            np.clip(
                min(self.row_count / _ROWS_PER_INDICATOR, _MAX_INDICATOR_VALUES / self.row_count),
                *_INDICATOR_RANGE,
            )
        )
        for column in np.flatnonzero(self.ranks.is_nominal):
            levels = self.ranks.levels[column]
            largest = np.argsort(-np.bincount(levels), kind="stable")[:-1][:max_count]
            indicators.append(linalg.standardize(1.0 * (levels == largest[:, None])))
            columns = np.r_[columns, [column] * len(largest)]
        return np.concatenate(indicators), columns

    @cached_property
    def feature_columns(self) -> np.ndarray:
        """The column behind each row of `scores` and of `standardize_values()`."""
        return np.arange(self.column_count) if self.is_numeric else self._indicators[1]

    @cached_property
    def scores(self) -> np.ndarray:
        """The standardized normal scores of its numbers, and then the indicators."""
        if self.is_numeric and not self.has_ties:
            return self.ranks.scores
        return np.concatenate([linalg.standardize(self._numeric_ranks.scores), self._indicators[0]])

    def standardize_values(self) -> np.ndarray:
        """The standardized numbers themselves, and then the indicators."""
        values = self._numeric_ranks.values
        values = linalg.standardize(values / np.abs(values).max(axis=1, keepdims=True))
        return values if self.is_numeric else np.concatenate([values, self._indicators[0]])

    @cached_property
    def feature_weights(self) -> np.ndarray:
        """From 0 to 1. Standardizing would magnify a feature that is nearly constant."""
        weights = np.ones(len(self.feature_columns))
        mode_shares = (self._numeric_ranks.statistics["max_level_size"] - 1) / self.row_count
        weights[: len(mode_shares)] = np.minimum(2 * (1 - mode_shares), 1)
        return weights

    def _apply_weights(self, features: np.ndarray) -> np.ndarray:
        if self._component_scales is not None:
            return np.asarray(features * self._component_scales[:, None])
        return (
            features * np.maximum(self.feature_weights, 0.01)[:, None]
            if self.has_ties
            else features
        )

    @cached_property
    def _component_scales(self) -> np.ndarray | None:
        if self.column_count < MIN_COMPONENT_COUNT:
            return None
        is_continuous = self.is_numeric and (
            not self.has_ties or np.median(self.ranks.level_counts) > self.row_count / 2
        )
        return find_component_scales(self.ranks.values) if is_continuous else None

    @cached_property
    def _moment_fraction(self) -> float:
        """The effective share of the rows for a third or fourth moment."""
        if self.design.is_independent:
            return 1.0
        own = self.autocorrelation
        fraction = compute_serial_dependence(own, own, self.design, self.row_count)[1][0]
        return float(2 * fraction / (1 + fraction))  # higher powers decorrelate sooner

    @cached_property
    def value_pca(self) -> Pca:
        """Ranking each column would distort a linear mixture, so the values are kept too."""
        max_count = max(int(self.row_count / ROWS_PER_COMPONENT), 1)
        return Pca(self._apply_weights(self.standardize_values()), max_count, self._moment_fraction)

    @cached_property
    def score_pca(self) -> Pca:
        """With no more components than the values have: the rest are artefacts of ranking."""
        pca = Pca(
            self._apply_weights(self.scores), len(self.value_pca.variances), self._moment_fraction
        )
        pca.spectrum = pca.spectrum[: len(self.value_pca.spectrum)]
        return pca

    @cached_property
    def has_light_tails(self) -> bool:
        return self.value_pca.kurtosis < _MAX_KURTOSIS

    @cached_property
    def log_pca(self) -> Pca | None:
        """Of the logarithms, if every column is strongly skewed, as probabilities are."""
        if (
            not self.is_numeric
            or self.ranks.statistics["max_level_size"].max() > self.row_count / 20
        ):
            return None
        ascending = np.take_along_axis(self.ranks.values, self.ranks.order, axis=1)
        first, median, last = ascending.T[[0, self.row_count // 2, -1], :, None]
        if (
            np.minimum(abs(median - first), abs(last - median))
            > _MAX_LOWER_RANGE * np.maximum(abs(median - first), abs(last - median))
        ).any():
            return None
        # Measured from the extreme value, so that neither an offset nor the sign matters.
        distances = abs(
            self.ranks.values - np.where(abs(median - first) < abs(last - median), first, last)
        )
        offsets = np.min(distances, axis=1, where=distances > 0, initial=np.inf, keepdims=True)
        logs = linalg.standardize(np.log(distances + offsets))
        return Pca(logs, max(int(self.row_count / ROWS_PER_COMPONENT), 1), self._moment_fraction)

    @property
    def robust_pca(self) -> Pca:
        if self.has_light_tails and not (
            self.log_pca and self.log_pca.kurtosis < self.value_pca.kurtosis
        ):
            return self.value_pca
        return (
            self.log_pca
            if self.log_pca and self.log_pca.kurtosis < _MAX_KURTOSIS
            else self.score_pca
        )

    @property
    def direction_count(self) -> float:
        """How many principal components hold its variance."""
        return self.score_pca.direction_count if len(self.feature_columns) > 1 else 1.0

    @cached_property
    def kernel_inputs(self) -> np.ndarray:
        """The leading components and, among several, their log norm, which none shows alone."""
        whitened = self.robust_pca.whitened
        leading = np.asarray(whitened[:MAX_KERNEL_INPUTS])
        if len(whitened) < 4 or self.is_discrete:
            return leading
        log_norms = np.log(linalg.compute_squared_norms(whitened) / len(whitened) + 0.1)
        residual = linalg.project_out(linalg.standardize(log_norms[None]), leading)
        if residual.var() <= 0.05:
            return leading
        return np.concatenate([linalg.standardize(residual), leading])

    @cached_property
    def _has_distinct_rows(self) -> bool:
        return not self.has_ties or len(np.unique(self.row_keys)) == self.row_count

    def get_points(self, shuffle_rows: Callable[[], np.ndarray], seed: int) -> Points:
        """The scores for a neighbour search.

        Ties are broken at random, in an order that the variable's other columns determine or, if
        whole rows are equal, in that of `shuffle_rows()`. Classes are set apart, and so are atoms,
        at whose edges the density jumps.
        """
        if not self._has_distinct_rows:
            return self._make_points(shuffle_rows(), seed)
        if (key := (Points, seed * self.has_ties)) not in self._cache:
            rows = self.row_keys.argsort() if self.has_ties else np.empty(0, np.intp)
            self._cache[key] = self._make_points(rows, seed)
        return cast(Points, self._cache[key])

    def _make_points(self, shuffled_rows: np.ndarray, seed: int) -> Points:
        n, random = self.row_count, np.random.default_rng(seed)
        coordinates, orders = np.empty(self.ranks.scores.shape), self.ranks.order.copy()
        for column, levels in enumerate(self.ranks.levels):
            is_tied = self.ranks.level_counts[column] < n
            if is_tied:
                rows = random.permutation(shuffled_rows)
                orders[column] = rows[levels[rows].argsort(kind="stable")]
            coordinates[column, orders[column]] = _get_irregular_quantiles(n)
            if is_tied:
                is_atom = np.bincount(levels) ** 2 > (
                    0 if self.ranks.is_nominal[column] else 50 * n
                )
                gaps = _ATOM_GAP * np.cumsum(is_atom | np.r_[False, is_atom[:-1]])
                coordinates[column] += gaps[levels]
        return Points(coordinates, orders)


@lru_cache(maxsize=4)
def _get_irregular_quantiles(n: int) -> np.ndarray:
    """Normal scores, antisymmetric but off the lattice, on which distances would tie."""
    quantiles = ndtri((np.arange(n) + np.random.default_rng(0).uniform(0.7, 1.3, n)) / (n + 1))
    return np.asarray((quantiles - quantiles[::-1]) / 2)
