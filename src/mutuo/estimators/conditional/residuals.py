"""One variable's residuals on the condition.

Subtracting a function of Z changes no conditional information, and leaves less for neighbours to
blur. The regression is a projection, so the degrees of freedom that it uses are known.
"""

import math
from functools import cached_property

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.conditional.condition import Condition
from mutuo.estimators.estimate import Estimate
from mutuo.estimators.variable import RankedVariable
from mutuo.preprocessing.ranks import NOMINAL, Ranks, concatenate_ranks, rank_values
from mutuo.runtime.distributions import compute_threshold

_MAX_TARGETS = 4  # principal components, from which the basis is chosen
MIN_RESIDUAL_VARIANCE = 1e-10  # below it, the condition determines the column
_MAX_OMITTED_SHARE = 0.95
_MIN_CONTINUOUS_ENTROPY = 2.5  # nats; the residuals of fewer values trace curves in the condition
_MAX_ATOM_SHARE = 0.2
_CLIP = 4.0  # standard deviations


class Residuals:
    """Attributes:
    features: The standardized residual of each of the variable's features.
    variable: The residuals of its continuous columns, and its discrete columns unchanged.
    degrees: The degrees of freedom that the regression used.
    omitted_share: See `Condition.estimate_omitted_share`.
    """

    def __init__(self, variable: RankedVariable, condition: Condition) -> None:
        given_keys = set(condition.variable.ranks.statistics["key"].tolist())
        keys = variable.ranks.statistics["key"].tolist()
        variable = variable.select_columns(
            [i for i, key in enumerate(keys) if key not in given_keys]
        )
        self.original, self.condition, self.variable = variable, condition, variable
        self.features = self._fitted = self._basis = np.empty((0, variable.row_count))
        self.degrees, self.omitted_share, self.is_adjusted = 0, 0.0, False
        # Caches of the MI with the condition: of `variable`, and as a target of the chain rule.
        self.leak: float | None = None
        self.baselines: dict[object, Estimate] = {}
        if variable.column_count:
            self._fit()

    def _fit(self) -> None:
        variable, condition, n = self.original, self.condition, self.original.row_count
        is_continuous = _find_continuous(variable.ranks)[variable.feature_columns]
        # A cause may add to the values or to the scores, so both are regressed.
        forms = [variable.scores]
        if is_continuous.any() and not condition.is_linear:
            forms.append(
                np.where(is_continuous[:, None], variable.standardize_values(), variable.scores)
            )
        targets = (
            np.concatenate(forms)
            if len(variable.scores) == 1
            else variable.robust_pca.whitened[:_MAX_TARGETS]
        )
        if (
            len(targets) == 2 == len(forms)
            and len(condition.linear_basis) > 1
            and not variable.has_light_tails
        ):
            targets = targets[:1]
        targets, sparse_terms = condition.remove_class_means(targets), np.empty((0, n))
        if condition.is_truncated:
            sparse_terms = condition.select_sparse_terms(targets)
            self.omitted_share = condition.estimate_omitted_share(
                linalg.project_out(targets, sparse_terms)
            )
        self._basis = condition.fit_basis(linalg.standardize(targets), sparse_terms)
        self.degrees = len(self._basis) + condition.class_count - 1

        candidates = [self.project_out(form) for form in forms]
        variances = [linalg.dot_rows(candidate, candidate) / n for candidate in candidates]
        uses_values = (variances[-1] < 0.97 * variances[0])[:, None]
        residuals = np.where(uses_values, candidates[-1], candidates[0])
        variance = np.where(uses_values[:, 0], variances[-1], variances[0])
        is_free = (variance > MIN_RESIDUAL_VARIANCE) & (self.omitted_share < _MAX_OMITTED_SHARE)
        self._fitted = np.where(uses_values, forms[-1], forms[0]) - residuals
        self._is_predictable = self.is_significant(1 - variance, len(variance))
        self._variances = variance[is_free]
        self._feature_columns = variable.feature_columns[is_free]
        self.features = linalg.standardize(residuals[is_free])

        # An insignificant fit would only add noise.
        self.is_adjusted = bool((self._is_predictable & is_continuous).any()) or condition.is_linear
        self._is_replaced = (is_continuous & self.is_adjusted)[is_free]
        self._replacements = residuals[is_free][self._is_replaced]
        if variable.has_ties and not condition.is_linear:
            features = (self._fitted + residuals)[is_free][self._is_replaced]
            columns = self._feature_columns[self._is_replaced]
            for residual, feature, column in zip(
                self._replacements, features, columns, strict=True
            ):
                residual += _draw_dither(
                    variable.ranks.get_column(column), feature, condition.shuffled_rows
                )
        unchanged = sorted(set(self._feature_columns[~self._is_replaced].tolist()))
        self._unchanged = variable.select_columns(unchanged)
        self.variable = self._unchanged
        if self._is_replaced.any():
            leverage = (
                0.0 if condition.classes is None else 1 / condition.class_sizes[condition.classes]
            )
            self.variable = self._assemble(
                self._unchanged, self._replacements / np.sqrt(1 - leverage)
            )

    @staticmethod
    def _assemble(unchanged: RankedVariable, residuals: np.ndarray) -> RankedVariable:
        parts = [unchanged.ranks] * bool(unchanged.column_count) + [rank_values(residuals)]
        return RankedVariable(concatenate_ranks(parts), unchanged.design)

    @property
    def is_discrete(self) -> bool:
        return self.variable.is_discrete

    @property
    def is_coarse(self) -> bool:
        """Whether every column of `variable` has many ties."""
        return bool(self.variable.ranks.level_counts.max() <= self.variable.row_count / 5)

    @property
    def entropy(self) -> float:
        """The Shannon entropy of its first column."""
        return float(self.variable.ranks.statistics["entropy"][0])

    @property
    def unexplained_share(self) -> float:
        """Of the variance of its most predictable feature."""
        return float(self._variances.min())

    @property
    def value_count(self) -> int:
        """About how many floats it holds."""
        return self._basis.size + 12 * self._fitted.size

    def project_out(self, features: np.ndarray) -> np.ndarray:
        return linalg.project_out(self.condition.remove_class_means(features), self._basis)

    def is_significant(self, r_squared: np.ndarray, test_count: int) -> np.ndarray:
        """By the F test, through Wilson and Hilferty's approximation."""
        degrees, free_count = (
            max(self.degrees, 1),
            max(self.original.row_count - 1 - self.degrees, 1),
        )
        root = np.cbrt(r_squared / degrees / (np.maximum(1 - r_squared, 1e-300) / free_count))
        a, b = 2 / (9 * degrees), 2 / (9 * free_count)
        z_scores = ((1 - b) * root - (1 - a)) / np.sqrt(a + b * root**2)
        return np.asarray(z_scores > compute_threshold(test_count / 10))

    @cached_property
    def whitened(self) -> np.ndarray:
        """The leading components of `features`, clipped so that no outlier decides."""
        max_count = max(int((self.original.row_count - self.degrees) / 4), 1)
        return linalg.whiten(np.minimum(np.maximum(self.features, -_CLIP), _CLIP), max_count)

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """Of `whitened`, by row."""
        return linalg.compute_squared_norms(self.whitened)

    @cached_property
    def resolved_share(self) -> float:
        """The share of a jittered residual's variance that is not jitter; 0 for classes."""
        statistics = self.original.ranks.statistics[self._feature_columns]
        variances = self._variances * statistics["score_variance"]
        shares = variances / (variances + np.maximum(1 - statistics["score_variance"], 0))
        return float(shares[statistics["kind"] != NOMINAL].sum()) / len(shares)

    @cached_property
    def summary(self) -> np.ndarray:
        """The few functions of the condition that predict its mean and its spread."""
        parts = [np.empty((0, self.original.row_count))]
        if len(self.features):
            if self._is_predictable.any():
                parts.append(linalg.whiten(self._fitted[self._is_predictable], 2))
            log_sizes = np.log(self.squared_norms / len(self.whitened) + 0.1)
            parts.append(self.predict_if_significant(log_sizes))
        return np.vstack(parts)

    def predict_if_significant(self, target: np.ndarray) -> np.ndarray:
        """The standardized fit as one row, or no rows."""
        targets = linalg.standardize(target[None])
        fitted = targets - self.project_out(targets)
        return linalg.standardize(fitted[self.is_significant(linalg.compute_variances(fitted), 10)])

    def decorrelate_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Theil's BLUS residuals of the replaced columns, and the rows that keep one.

        Least-squares residuals lie in one subspace, so those of two wide variables correlate.
        BLUS residuals are uncorrelated between rows, at the cost of a row per degree of freedom.
        """
        condition, rows = self.condition, self.condition.shuffled_rows
        classes = np.zeros(len(rows), int) if condition.classes is None else condition.classes
        pivots = np.unique(classes[rows], return_index=True)[1]
        pivot_rows, rows = rows[pivots], np.delete(rows, pivots)
        shares = 1 / (1 + np.sqrt(condition.class_sizes[classes[rows]]))
        residuals, basis = (
            array[:, rows] - shares * array[:, pivot_rows[classes[rows]]]
            for array in (self._replacements, self._basis / math.sqrt(len(classes)))
        )
        count = len(basis)
        left, values, right = np.linalg.svd(basis[:, :count])
        correction = residuals[:, :count] @ (right.T / (1 + values)) @ left.T @ basis[:, count:]
        decorrelated = np.full((len(residuals), len(classes)), np.nan)
        decorrelated[:, rows[count:]] = residuals[:, count:] - correction
        return decorrelated, ~np.isnan(decorrelated[0])

    def take_decorrelated(self, decorrelated: np.ndarray, rows: np.ndarray) -> RankedVariable:
        design = self.original.design.take_rows(rows)
        unchanged = self._unchanged.take_rows(rows, design)
        return self._assemble(unchanged, decorrelated[:, rows])


def _draw_dither(column: Ranks, feature: np.ndarray, shuffled_rows: np.ndarray) -> np.ndarray:
    """Uniform noise over the step between tied values, which loses no information.

    Without it, the residuals of counts lie on a lattice that reveals the condition exactly.
    """
    levels, sizes = column.levels[0], np.bincount(column.levels[0])
    steps = np.abs(np.diff(np.bincount(levels, feature) / sizes))
    widths = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]]) * (sizes > 1)
    uniforms = np.empty(len(levels))
    uniforms[shuffled_rows] = np.random.default_rng(int(column.statistics["key"][0])).random(
        len(levels)
    )
    return np.asarray(widths[levels] * (uniforms - 0.5))


def _find_continuous(ranks: Ranks) -> np.ndarray:
    statistics, n = ranks.statistics, ranks.row_count
    is_fine = statistics["entropy"] > min(_MIN_CONTINUOUS_ENTROPY, 0.8 * math.log(n))
    return np.asarray(
        ~ranks.is_nominal & is_fine & (statistics["max_level_size"] <= max(_MAX_ATOM_SHARE * n, 1))
    )
