"""A cheap screen for nonlinear dependence: Li's principal Hessian directions."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.variable import RankedVariable
from mutuo.runtime.batches import Stack, map_groups
from mutuo.runtime.distributions import compute_threshold
from mutuo.runtime.jit import reduction_kernel
from mutuo.runtime.threads import split_range

_MIN_CORRELATION = 0.12  # a fit adds nothing for a weaker one
_CLIP = 4.0  # standard deviations
_MAX_FLOPS = 1e9  # of one test
_MAX_TABULATED_INPUTS = 8  # whose products are kept
_MAX_TARGET_VALUES = 200_000  # that exist at a time, so that they stay in the cache


class HessianInputs:
    """Whitened features, with what every search for their Hessian directions shares."""

    def __init__(self, whitened: np.ndarray) -> None:
        self.whitened = whitened
        self.clipped = clipped = np.clip(whitened, -_CLIP, _CLIP).astype(np.float32)
        squares = clipped * clipped
        self.fourth_moments = linalg.compute_covariance(squares, squares)

    @classmethod
    def from_variable(cls, side: RankedVariable, rows: np.ndarray | None = None) -> HessianInputs:
        return cls(side.kernel_inputs if rows is None else side.kernel_inputs.take(rows, axis=1))

    @cached_property
    def products(self) -> np.ndarray:
        """Of every two features, each pair once."""
        first, second = _list_products(len(self.clipped))
        return np.asarray(self.clipped[first] * self.clipped[second])


@lru_cache(maxsize=16)
def _list_products(width: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(width)
    return first, second


def find_hessian_metrics(
    inputs: Sequence[HessianInputs],
    outcomes: Sequence[np.ndarray],
    effective_counts: Sequence[float],
    min_correlation: float = _MIN_CORRELATION,
) -> list[np.ndarray | None]:
    """For each item, a metric on the inputs along which the mean or the spread of the outcomes is
    nonlinear; None if neither is."""
    keys = [(len(x.whitened), y.shape) for x, y in zip(inputs, outcomes, strict=True)]
    find = partial(_find_like_metrics, min_correlation=min_correlation)
    return map_groups(find, keys, inputs, outcomes, effective_counts)


def _find_like_metrics(
    inputs: Sequence[HessianInputs],
    outcomes: Sequence[np.ndarray],
    effective_counts: Sequence[float],
    min_correlation: float,
) -> list[np.ndarray | None]:
    (width, row_count), n = inputs[0].whitened.shape, np.array(effective_counts)[:, None]
    hessians, slopes = _compute_moments(inputs, outcomes)
    # Each entry is scaled by its own standard error, since neither side need be normal.
    fourth_moments = np.array([side.fourth_moments for side in inputs])
    hessians = hessians / np.sqrt(fourth_moments / n[:, None] + 1e-12)[:, None]
    threshold = compute_threshold(hessians.shape[1])
    # The largest eigenvalue of a random matrix, which its most extreme rows raise.
    edge = 2 * math.sqrt(width - 1) + 2.2 * width / math.sqrt(row_count)
    edges = np.maximum(edge + 0.8 * threshold * width ** (-1 / 6), min_correlation * np.sqrt(n))
    is_nonlinear = np.einsum("...jk,...jk", hessians, hessians) > edges**2  # bounds the eigenvalues
    if np.count_nonzero(is_nonlinear):
        largest = np.abs(np.linalg.eigvalsh(hessians[is_nonlinear])).max(axis=1)
        is_nonlinear[is_nonlinear] = largest > edges[is_nonlinear.nonzero()[0], 0]
    # Failing that, the spread may still change along a line.
    chance = width + 2 * threshold * math.sqrt(width) + threshold**2
    is_sloped = (slopes**2).sum(axis=2) > np.maximum(chance / n, min_correlation**2)

    metrics: list[np.ndarray | None] = [None] * len(inputs)
    for item in np.flatnonzero(is_nonlinear.any(axis=1) | is_sloped.any(axis=1)).tolist():
        if is_nonlinear[item].any():
            values, vectors = np.linalg.eigh(hessians[item, is_nonlinear[item]])
            scaled = vectors * np.sqrt(np.maximum(values**2 - edges[item] ** 2, 0))[:, None]
            metrics[item] = (scaled @ scaled.mT).sum(axis=0)
        else:
            significant = slopes[item, is_sloped[item]].astype(float)
            metrics[item] = significant.T @ significant
    return metrics


def _compute_moments(
    inputs: Sequence[HessianInputs], outcomes: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """By item, for the outcomes' linear residuals and their magnitudes, the covariances with the
    inputs' products; and for the magnitudes, those with the inputs."""
    width, row_count = inputs[0].whitened.shape
    count = min(len(outcomes[0]), int(max(_MAX_FLOPS / 2 / (width**2 * row_count), 1)))
    x, y = Stack.from_arrays([side.whitened for side in inputs]), Stack.from_arrays(outcomes)
    y = y._replace(values=np.ascontiguousarray(y.values[:, :count]))
    z = Stack.from_arrays([side.clipped for side in inputs])
    is_tabulated = width <= _MAX_TABULATED_INPUTS
    products = Stack.from_arrays([side.products for side in inputs]) if is_tabulated else None
    loadings, (first, second) = linalg.compute_covariances(y, x), _list_products(width)
    hessians = np.empty((len(inputs), 2 * count, width, width), np.float32)
    slopes = np.empty((len(inputs), count, width), np.float32)
    for span in split_range(len(inputs), _MAX_TARGET_VALUES / (2 * count * row_count)):
        items, indexes = slice(span.start, span.stop), np.arange(len(span))
        targets = np.empty((len(span), 2 * count, row_count), np.float32)
        _fill_targets(*x.take(items), *y.take(items), loadings[items], np.empty(row_count), targets)
        magnitudes = Stack(targets.reshape(-1, count, row_count), 2 * indexes + 1)
        slopes[items] = linalg.compute_covariances(magnitudes, z.take(items))
        if products:
            entries = linalg.compute_covariances(Stack(targets, indexes), products.take(items))
            hessians[items, :, first, second] = hessians[items, :, second, first] = entries
            continue
        for item, item_targets in zip(span, targets, strict=True):
            features = inputs[item].clipped
            for index, target in enumerate(item_targets):
                hessians[item, index] = linalg.compute_covariance(features * target, features)
    return hessians, slopes


@reduction_kernel
def _fill_targets(
    x: np.ndarray,
    x_indexes: np.ndarray,
    y: np.ndarray,
    y_indexes: np.ndarray,
    loadings: np.ndarray,
    residuals: np.ndarray,
    targets: np.ndarray,
) -> None:
    """The residuals of y on x, and then their magnitudes, each standardized and clipped."""
    count, limit = y.shape[1], np.float32(_CLIP)
    for item in range(len(targets)):
        for index in range(count):
            source = y[y_indexes[item], index]
            for term in range(x.shape[1]):
                feature, loading = x[x_indexes[item], term], loadings[item, index, term]
                if term:
                    for row in range(len(residuals)):
                        residuals[row] -= loading * feature[row]
                else:
                    for row in range(len(residuals)):
                        residuals[row] = source[row] - loading * feature[row]
            signed, magnitudes = targets[item, index], targets[item, count + index]
            for row in range(len(residuals)):
                signed[row], magnitudes[row] = residuals[row], abs(residuals[row])
        linalg.standardize_in_place(targets[item])
        for index in range(2 * count):
            target = targets[item, index]
            for row in range(len(target)):
                target[row] = min(max(target[row], -limit), limit)
