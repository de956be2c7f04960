"""Principal components of one variable's features, and their correlation with another's."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mutuo.estimators import linalg
from mutuo.runtime.batches import batched_property, map_groups
from mutuo.runtime.jit import reduction_kernel

_MAX_NORMALITY_Z_SCORE = 4.5
_MAX_TESTED_COMPONENTS, _FULL_WEIGHT_COUNT = 16, 32
_MIN_TAPER = 0.1
MIN_COMPONENT_COUNT, _MAX_SCALE_RATIO = 8, 10
_CHI_SQUARE_MEDIAN = 0.455


def find_component_scales(values: np.ndarray) -> np.ndarray | None:
    """The columns' relative standard deviations, if the columns are principal components.

    Those share one unit, and standardizing them would whiten the variable. They are less
    correlated than chance allows or, if the axes came from other rows, in order of variance.
    """
    column_count, n = values.shape
    if column_count < MIN_COMPONENT_COUNT:
        return None
    scales = np.sqrt(linalg.compute_variances(values / np.abs(values).max()))
    order = np.argsort(-scales, kind="stable")
    leading = linalg.standardize(
        values[order[: max(min(_MAX_TESTED_COMPONENTS, n // 4), 2)]] / np.abs(values).max()
    )
    correlations = linalg.compute_covariance(leading, leading)[
        np.tri(len(leading), k=-1, dtype=bool)
    ]
    excess = n * correlations**2  # 1 on average, by chance
    if excess.mean() < 0.15 or (
        column_count >= 32
        and abs(np.corrcoef(order, np.arange(column_count))[0, 1]) > 0.9
        and scales[order[0]] < _MAX_SCALE_RATIO * scales[order[len(leading) - 1]]
        and np.median(excess) / _CHI_SQUARE_MEDIAN < 2 + n / 200
    ):
        return np.asarray(scales / scales.max())
    return None


class Pca:
    def __init__(
        self, features: np.ndarray, max_count: int, effective_fraction: float = 1.0
    ) -> None:
        self._effective_fraction = effective_fraction
        self.spectrum, axes = linalg.compute_pca(features)
        self.variances, axes = self.spectrum[:max_count], axes[:max_count]
        self.whitened = axes / np.sqrt(self.variances)[:, None] @ features

    @cached_property
    def weights(self) -> np.ndarray:
        """How far each component holds variance: fully from twice a floor, not from half of it.

        At the floor, 1/(2πe) of the mean variance above it, a normal's entropy is 0.
        """
        floor, variances = 0.0, self.spectrum.tolist()
        while (raised := sum(variances) / len(variances) / (2 * math.pi * math.e)) > floor:
            floor, variances = raised, [variance for variance in variances if variance > raised]
        return np.asarray(np.minimum(np.maximum(np.log2(self.spectrum / floor) / 2 + 0.5, 0), 1))

    @cached_property
    def tapered_weights(self) -> np.ndarray:
        """The tail of a long spectrum counts by its variance: only many rows would reach it."""
        reference = self.spectrum[:_FULL_WEIGHT_COUNT][-1]
        # A nearly flat spectrum varies by sampling error, which would favour correlated directions.
        steepness = reference / self.spectrum[len(self.spectrum) // 2] - 1
        reference *= min(max(steepness / 2, _MIN_TAPER), 1)
        return np.asarray(self.weights * np.minimum(self.spectrum / reference, 1) ** 2)

    @cached_property
    def cumulative_weights(self) -> list[float]:
        """Of the `tapered_weights`, which descend, as far as they are positive."""
        return list(self.tapered_weights[self.tapered_weights > 0].cumsum().tolist())

    @cached_property
    def direction_count(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def kurtosis(self) -> float:
        """The mean over the leading components; 3 if they are normal."""
        squares = self.whitened[: 2 * _MAX_TESTED_COMPONENTS] ** 2
        return float(np.einsum("ij,ij", squares, squares) / squares.size)

    @cached_property
    def is_normal(self) -> bool:
        return passes_normality_test(self.whitened, self._effective_fraction)


def passes_normality_test(whitened: np.ndarray, effective_fraction: float) -> bool:
    """By the skewness and kurtosis of the components, and Mardia's kurtosis."""
    z_score = _measure_non_normality(whitened, np.zeros(whitened.shape[1]))
    return z_score * math.sqrt(effective_fraction) < _MAX_NORMALITY_Z_SCORE


@reduction_kernel
def _measure_non_normality(whitened: np.ndarray, squared_norms: np.ndarray) -> float:
    (count, n), z_score, variance = whitened.shape, 0.0, 0.0
    for index in range(count):
        component, third, fourth = whitened[index], 0.0, 0.0
        for row in range(n):
            square = component[row] * component[row]
            squared_norms[row] += square
            third, fourth = third + square * component[row], fourth + square * square
        if index < _MAX_TESTED_COMPONENTS:
            skewness, kurtosis = third / math.sqrt(6 * n), math.log(fourth / (3 * n))
            z_score = max(z_score, abs(skewness), abs(kurtosis) * math.sqrt(3 * n / 8))
    for row in range(n):
        variance += (squared_norms[row] - count) ** 2 / n
    log_ratio = math.log(variance * (n + 1) / (n - 1 - count) / (2 * count) + 1e-9)
    return max(z_score, abs(log_ratio) / math.sqrt((2 + 12 / count) / n))


class CrossCorrelation:
    """Between the whitened components of two variables."""

    def __init__(self, x: Pca, y: Pca) -> None:
        self.x, self.y = x, y

    @batched_property
    @staticmethod
    def matrix(crosses: Sequence[CrossCorrelation]) -> list[np.ndarray]:
        x, y = [cross.x.whitened for cross in crosses], [cross.y.whitened for cross in crosses]
        return linalg.list_covariances(x, y)

    @batched_property
    @staticmethod
    def svd(crosses: Sequence[CrossCorrelation]) -> list[tuple[np.ndarray, ...]]:
        """The singular values are the canonical correlations."""
        matrices = CrossCorrelation.matrix.get_all(crosses)
        return map_groups(
            lambda group: zip(*linalg.compute_svd(np.array(group)), strict=True),
            [matrix.shape for matrix in matrices],
            matrices,
        )
