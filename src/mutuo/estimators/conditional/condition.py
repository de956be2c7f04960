"""The conditioning variable as a regression design: classes, and a basis of smooth functions."""

import math
from functools import cached_property

import numpy as np

from mutuo.estimators import kernel_ridge, linalg
from mutuo.estimators.multivariate.hessians import HessianInputs, find_hessian_metrics
from mutuo.estimators.pair import MAX_SCREENED_ROWS
from mutuo.estimators.variable import MAX_KERNEL_INPUTS, RankedVariable
from mutuo.preprocessing.resampling import RowSampler
from mutuo.runtime.distributions import compute_threshold

_MIN_CLASS_SIZE, _MIN_LEVEL_SIZE = 20, 60  # mean rows, for categories and for numbers as classes
_MAX_INDICATED_CLASSES = 12  # a column with more has its class means removed instead
_MAX_RANK_SHARE, _TRUNCATED_RANK_SHARE = 0.75, 0.5  # of the rows, that linear terms may use
_MAX_KERNEL_SHARE = 0.25
_MAX_UNSCREENED_INPUTS = 4  # a kernel fit in so few dimensions is always tried
_MIN_CORRELATION = 0.06  # of a nonlinear effect; two such leave a correlation of 0.004
_MAX_SPLINE_VALUES = _MAX_KERNEL_VALUES = 2e7
_MIN_CENTER_COUNT = 60
_UNDERSMOOTHING = 1.5  # a fit's bias is shared by both residuals, and its variance is not


class Condition:
    def __init__(self, variable: RankedVariable, seed: int, is_linear: bool = False) -> None:
        """With `is_linear`, the design is the normal scores alone, as for `method="gaussian"`."""
        self.variable, self.seed, self.is_linear = variable, seed, is_linear
        self.classes, self.numeric = (None, variable) if is_linear else _split_classes(variable)
        self.class_count = 1 if self.classes is None else int(self.classes.max()) + 1

    @property
    def is_discrete(self) -> bool:
        return self.classes is not None and not self.numeric.column_count

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(
            np.zeros(self.variable.row_count, int) if self.classes is None else self.classes
        )

    @cached_property
    def shuffled_rows(self) -> np.ndarray:
        return RowSampler(
            self.variable.design, get_keys=lambda: self.variable.row_keys
        ).shuffle_rows(self.seed)

    def remove_class_means(self, features: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return linalg.center(features)
        sums = np.array([np.bincount(self.classes, feature) for feature in features])
        means = sums.reshape(len(features), self.class_count) / self.class_sizes
        return np.asarray(features - means.take(self.classes, axis=1))

    @cached_property
    def _inputs(self) -> np.ndarray:
        numeric = self.numeric
        if not numeric.column_count:
            return np.empty((0, numeric.row_count))
        use_values = not self.is_linear and numeric.has_light_tails
        return numeric.standardize_values() if use_values else numeric.scores

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances, and the whitened principal components, within the classes."""
        if not len(self._inputs):
            return np.empty(0), self._inputs
        variances, axes = linalg.compute_pca(features := self.remove_class_means(self._inputs))
        is_kept = variances > 1e-12
        return variances[is_kept], axes[is_kept] / np.sqrt(variances[is_kept])[:, None] @ features

    @cached_property
    def linear_basis(self) -> np.ndarray:
        """All the components or, if they would use up most of the rows, the leading ones."""
        components, free_count = self._spectrum[1], self.variable.row_count - self.class_count
        if len(components) <= _MAX_RANK_SHARE * free_count:
            return components
        return components[: int(_TRUNCATED_RANK_SHARE * free_count)]

    @property
    def is_truncated(self) -> bool:
        return len(self.linear_basis) < len(self._spectrum[0])

    def estimate_omitted_share(self, targets: np.ndarray) -> float:
        """An upper limit on the share of the residual variance that omitted components explain.

        Under random coefficients, the variance of a target along a component is linear in the
        component's own variance. The retained components give the slope.
        """
        (variances, components), count = self._spectrum, len(self.linear_basis)
        powers = (linalg.compute_covariance(targets, components) ** 2).mean(axis=0)
        ratio = powers[:count].mean() / (powers[count:].mean() + 1e-300)
        ratio *= math.exp(2 * math.sqrt((2 / count + 2 / len(powers[count:])) / len(targets)))
        return min(
            max((ratio - 1) / (variances[:count].mean() / variances[count:].mean() - 1), 0.0), 1.0
        )

    def select_sparse_terms(self, targets: np.ndarray) -> np.ndarray:
        """Single columns, by forward selection, for a design whose components are truncated."""
        inputs, terms = self.remove_class_means(self._inputs), np.empty((0, targets.shape[1]))
        threshold = compute_threshold(len(inputs) * len(targets) / 10) / math.sqrt(targets.shape[1])
        while len(terms) < targets.shape[1] / 8:
            candidates = linalg.standardize(linalg.project_out(inputs, terms))
            residuals = linalg.standardize(linalg.project_out(targets, terms))
            correlations = np.abs(linalg.compute_covariance(candidates, residuals)).max(axis=1)
            if correlations.max() < threshold or linalg.project_out(targets, terms).var() < 1e-10:
                break
            terms = np.vstack([terms, candidates[correlations.argmax()]])
        return terms

    def fit_basis(self, targets: np.ndarray, sparse_terms: np.ndarray) -> np.ndarray:
        """Whitened functions of the condition that predict these standardized targets."""
        basis = self._extend(self.linear_basis, sparse_terms)
        if self.is_linear or not len(basis):
            return basis
        if len(basis) == 1:
            return _truncate(basis, self._univariate_components, targets)
        residuals = linalg.standardize(linalg.project_out(targets, basis))
        z_squares = (
            linalg.compute_covariance(residuals, self._splines.reshape(-1, targets.shape[1])) ** 2
        )
        chi_squares = (
            z_squares.reshape(len(targets), -1, self._splines.shape[1]).sum(axis=2).max(axis=0)
        )
        is_curved = chi_squares * targets.shape[1] > 3.5 * self._splines.shape[1]
        splines = self._splines[is_curved].reshape(-1, targets.shape[1])[: targets.shape[1] // 5]
        inputs, rows = basis[:MAX_KERNEL_INPUTS], self.shuffled_rows[:MAX_SCREENED_ROWS]
        basis = self._extend(basis, splines)
        residuals = linalg.project_out(targets, basis).take(rows, axis=1)
        if residuals.var() < 1e-10:
            return basis
        [metric] = find_hessian_metrics(
            [HessianInputs(inputs.take(rows, axis=1))], [residuals], [len(rows)], _MIN_CORRELATION
        )
        if metric is None and len(inputs) > _MAX_UNSCREENED_INPUTS and not len(splines):
            return basis
        if metric is None and len(inputs) <= _MAX_UNSCREENED_INPUTS:
            if len(splines) or len(sparse_terms):
                return _truncate(
                    basis, self._orthogonalize(basis, self._isotropic_features), targets
                )
            return _truncate(basis, self._isotropic_components, targets)
        training = np.vstack([inputs, splines]).take(rows, axis=1)
        fit = kernel_ridge.learn_metric(
            training, targets.take(rows, axis=1), metric, 1.0, len(inputs)
        )
        features = _compute_kernel_features(fit.design.basis, inputs)
        return _truncate(basis, self._orthogonalize(basis, features), targets)

    @cached_property
    def _isotropic_features(self) -> np.ndarray:
        inputs = linalg.whiten(self._inputs)
        training = inputs.take(self.shuffled_rows[: kernel_ridge.MAX_TRAINING_ROWS], axis=1)
        kernel = kernel_ridge.RadialBasis.from_metric(training, np.eye(len(inputs)))
        return _compute_kernel_features(kernel, inputs)

    @cached_property
    def _isotropic_components(self) -> np.ndarray:
        return self._orthogonalize(self.linear_basis, self._isotropic_features)

    @cached_property
    def _univariate_components(self) -> np.ndarray:
        """With the value itself first, which ranks would bend if its tails are heavy."""
        basis = self._extend(self.linear_basis, self.numeric.standardize_values())
        return np.vstack([basis[1:], self._orthogonalize(basis, self._isotropic_features)])

    @cached_property
    def _splines(self) -> np.ndarray:
        """(column, function, row): smooth nonlinear functions of single columns."""
        ranks, n = self.numeric.ranks, self.numeric.row_count
        columns = np.flatnonzero(~ranks.is_nominal & (ranks.level_counts > 2))
        columns = columns[: int(min(MAX_KERNEL_INPUTS, max(_MAX_SPLINE_VALUES / 7 / n, 4)))]
        splines = np.zeros((len(columns), 7, n))
        for functions, column in zip(splines, columns.tolist(), strict=True):
            values = self.numeric.select_columns([column]).standardize_values()
            angles = np.pi * (np.tanh(ranks.scores[column] / 2) + 1) / 2
            features = np.vstack([np.cos(np.arange(2, 7)[:, None] * angles), values, values**2])
            features = self._orthogonalize(linalg.whiten(ranks.scores[column][None]), features)
            functions[: len(features)] = features
        return splines

    def _orthogonalize(self, basis: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The principal components of what `features` add to the classes and to `basis`."""
        residuals = self.remove_class_means(features)
        residuals -= linalg.compute_covariance(residuals, basis) @ basis
        variances, axes = linalg.compute_pca(residuals)
        mean_square = float(np.einsum("ij,ij", features, features)) / features.size
        is_kept = variances > 1e-9 * (mean_square - (features.sum() / features.size) ** 2)
        return np.asarray(axes[is_kept] / np.sqrt(variances[is_kept])[:, None] @ residuals)

    def _extend(self, basis: np.ndarray, features: np.ndarray) -> np.ndarray:
        return np.vstack([basis, self._orthogonalize(basis, features)]) if len(features) else basis


def _compute_kernel_features(kernel: kernel_ridge.RadialBasis, inputs: np.ndarray) -> np.ndarray:
    """With fewer centers for a very long table, which bounds the memory."""
    count = max(int(_MAX_KERNEL_VALUES / inputs.shape[1]), _MIN_CENTER_COUNT)
    return kernel._replace(centers=kernel.centers[:, :count]).compute_features(inputs)


def _truncate(basis: np.ndarray, components: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """`basis` and the leading components, whose number generalized cross-validation chooses."""
    n, components = (
        targets.shape[1],
        components[: int(_MAX_KERNEL_SHARE * (targets.shape[1] - len(basis)))],
    )
    residuals = linalg.project_out(targets, basis)
    gains = np.zeros((len(targets), len(components) + 1))
    (linalg.compute_covariance(residuals, components) ** 2).cumsum(axis=1, out=gains[:, 1:])
    variances = linalg.dot_rows(residuals, residuals)[:, None] / n - gains
    errors = (
        np.maximum(variances, 1e-12)
        / (1 - 1.2 * np.arange(len(components) + 1) / (n - len(basis))) ** 2
    )
    count = math.ceil(_UNDERSMOOTHING * errors.argmin(axis=1).max()) + 2
    return np.concatenate([basis, components[:count]])


def _split_classes(z: RankedVariable) -> tuple[np.ndarray | None, RankedVariable]:
    """The part of z that is best taken as one set of classes, and the other columns."""
    if not z.column_count:
        return None, z
    ranks = z.ranks
    joint = z.joint_levels if z.column_count > 1 or z.is_numeric else ranks.levels[0]
    is_categorical = bool((ranks.is_nominal | (ranks.level_counts <= 4)).all())
    min_size = _MIN_CLASS_SIZE if is_categorical else _MIN_LEVEL_SIZE * z.column_count
    if joint is not None and (z.is_discrete or joint.max() < z.row_count / min_size):
        return joint, z.select_columns([])
    finest = int(np.argmax(ranks.level_counts * ranks.is_nominal))
    if ranks.is_nominal[finest] and ranks.level_counts[finest] > _MAX_INDICATED_CLASSES:
        return ranks.levels[finest], z.select_columns(
            np.flatnonzero(np.arange(z.column_count) != finest)
        )
    return None, z
