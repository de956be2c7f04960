"""Linear algebra on features, which are stored as (feature_count, row_count)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from mutuo.runtime.batches import Stack, map_groups
from mutuo.runtime.jit import inline_kernel, kernel, reduction_kernel
from mutuo.runtime.threads import check_cancelled, split_range

_MAX_LOOP_PRODUCTS = 54  # up to which a loop is faster than BLAS
_MAX_SMALL_MATRIX = 24  # rows; SciPy's LAPACK wrappers hold the GIL
_CHUNK_FLOPS = 4e9  # multiplications between checks for cancellation
_RANK_TOLERANCE = 1e-11  # of the largest variance: what single precision leaves of a true zero


def center(features: np.ndarray) -> np.ndarray:
    return np.asarray(features - features.sum(axis=1, keepdims=True) / max(features.shape[1], 1))


def standardize(features: np.ndarray) -> np.ndarray:
    """Single precision is preserved."""
    result: np.ndarray = features.astype(np.float32 if features.dtype == np.float32 else float, "C")
    standardize_in_place(result)
    return result


@reduction_kernel
def standardize_in_place(features: np.ndarray) -> None:
    for index in range(len(features)):
        feature, total, sum_of_squares = features[index], 0.0, 0.0
        for row in range(len(feature)):
            total += feature[row]
        mean = total / len(feature)
        for row in range(len(feature)):
            sum_of_squares += (feature[row] - mean) ** 2
        scale = 1 / max(math.sqrt(sum_of_squares / len(feature)), 1e-30)
        for row in range(len(feature)):
            feature[row] = (feature[row] - mean) * scale


def dot_rows(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of each row of a with the same row of b."""
    return np.asarray(np.einsum("ij,ij->i", a, b))


def compute_squared_norms(features: np.ndarray) -> np.ndarray:
    """Of each observation."""
    return np.asarray(np.einsum("ij,ij->j", features, features))


def compute_variances(features: np.ndarray) -> np.ndarray:
    features = center(features)
    return np.asarray(dot_rows(features, features) / features.shape[1])


def correlate_rows(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of each row of a with the same row of b."""
    return np.asarray(dot_rows(standardize(a), standardize(b)) / a.shape[1])


def compute_covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b.T / N, for centered features."""
    n = a.shape[1]
    if len(a) * len(b) <= _MAX_LOOP_PRODUCTS and a.dtype == b.dtype:
        return np.asarray(compute_covariances(Stack.from_array(a), Stack.from_array(b))[0])
    if a.size * len(b) < _CHUNK_FLOPS:
        return np.asarray(a @ b.T / n)
    total = np.zeros((len(a), len(b)), a.dtype)
    for span in split_range(n, max(_CHUNK_FLOPS / (len(a) * len(b)), 64)):
        check_cancelled()
        total += a[:, span.start : span.stop] @ b[:, span.start : span.stop].T
    return np.asarray(total / n)


def compute_covariances(a: Stack, b: Stack) -> np.ndarray:
    """`compute_covariance` of each item of a with the same item of b, which has the same dtype."""
    shape = len(a.indexes), a.values.shape[1], b.values.shape[1]
    if shape[1] * shape[2] > _MAX_LOOP_PRODUCTS:
        items = zip(a.indexes, b.indexes, strict=True)
        return np.array([compute_covariance(a.values[i], b.values[j]) for i, j in items])
    _multiply(*a, *b, covariances := np.empty(shape, a.values.dtype))
    return covariances


def list_covariances(a: Sequence[np.ndarray], b: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The same, for items of any shapes."""
    shapes = [(first.shape, second.shape) for first, second in zip(a, b, strict=True)]
    return map_groups(
        lambda *sides: compute_covariances(*map(Stack.from_arrays, sides)), shapes, a, b
    )


@reduction_kernel
def _multiply(
    a: np.ndarray, a_indexes: np.ndarray, b: np.ndarray, b_indexes: np.ndarray, products: np.ndarray
) -> None:
    for item in range(len(products)):
        for i in range(a.shape[1]):
            for j in range(b.shape[1]):
                u, v, total = a[a_indexes[item], i], b[b_indexes[item], j], a.dtype.type(0)
                for row in range(len(u)):
                    total += u[row] * v[row]
                products[item, i, j] = total / len(u)


def compute_paired_covariances(
    a: np.ndarray, b: np.ndarray, a_indexes: np.ndarray, b_indexes: np.ndarray
) -> np.ndarray:
    """Of the single features a[a_indexes[i]] and b[b_indexes[i]]."""
    return compute_covariances(Stack(a[:, None], a_indexes), Stack(b[:, None], b_indexes)).ravel()


def project_out(features: np.ndarray, whitened: np.ndarray) -> np.ndarray:
    """The residuals of a least-squares regression on uncorrelated features of unit variance."""
    return np.asarray(features - compute_covariance(features, whitened) @ whitened)


def compute_eigenvectors(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.linalg.eigh`, without its overhead on a small matrix."""
    if symmetric.ndim == 2 and len(symmetric) <= _MAX_SMALL_MATRIX and symmetric.dtype == float:
        values, vectors, status = lapack.dsyevd(symmetric, lower=1)
        if not status:
            return values, vectors
    values, vectors = np.linalg.eigh(symmetric)
    return values, vectors


def compute_pca(
    features: np.ndarray, max_count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The variances and axes of the leading principal components of centered features."""
    feature_count, n = features.shape
    if feature_count == 1:
        variances = compute_covariance(features, features)[0]
        rank = int(variances[0] > 0)
        return variances[:rank][:max_count], np.ones((rank, 1))[:max_count]
    if feature_count <= n:
        variances, axes = compute_eigenvectors(compute_covariance(features, features))
    else:  # the same components from the Gram matrix, which is smaller
        variances, weights = np.linalg.eigh(features.T @ features / n)
        axes = features @ weights / np.sqrt(n * np.maximum(variances, 1e-300))
    rank = int(np.count_nonzero(variances > _RANK_TOLERANCE * variances[-1]))
    return variances[::-1][:rank][:max_count], axes.T[::-1][:rank][:max_count]


def whiten(features: np.ndarray, max_count: int | None = None) -> np.ndarray:
    """The leading principal components, each of unit variance."""
    if len(features) == 1 and features.min() < features.max():
        return standardize(features)
    variances, axes = compute_pca(features := center(features), max_count)
    return np.asarray(axes / np.sqrt(variances)[:, None] @ features)


def _invert_cholesky(covariance: np.ndarray) -> np.ndarray:
    padded = covariance + 1e-13 * covariance.trace() * np.eye(len(covariance))
    return np.asarray(lapack.dtrtri(np.linalg.cholesky(padded), lower=1)[0])


def compute_cca(
    xx: np.ndarray, yy: np.ndarray, xy: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From covariances: the canonical correlations, and the weights of x and of y."""
    x_whitener, y_whitener = _invert_cholesky(xx), _invert_cholesky(yy)
    left, values, right = compute_svd(x_whitener @ xy @ y_whitener.T)
    return values, left @ x_whitener, right @ y_whitener


def compute_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left vectors as rows, values and right vectors, of a matrix or of each of several.

    It goes through eigh, at a third of the cost.
    """
    if matrix.shape[-2] > matrix.shape[-1]:
        return compute_svd(matrix.mT)[::-1]
    squares, left = compute_eigenvectors(matrix @ matrix.mT)
    values, left = np.sqrt(np.maximum(squares[..., ::-1], 1e-18)), left.mT[..., ::-1, :]
    return left, values, left @ matrix / values[..., None]


def compute_singular_values(matrices: np.ndarray) -> np.ndarray:
    """In descending order, at half the cost of `compute_svd`."""
    is_wide = matrices.shape[-2] <= matrices.shape[-1]
    squares = np.linalg.eigvalsh(matrices @ matrices.mT if is_wide else matrices.mT @ matrices)
    return np.asarray(np.sqrt(np.maximum(squares[..., ::-1], 1e-18)))


def compute_gaussian_mi(correlations: np.ndarray) -> np.ndarray:
    """-ln(1 - r²) / 2 for each correlation (eq. 17)."""
    return np.asarray(-0.5 * np.log(np.maximum(1 - correlations**2, 1e-16)))


def compute_gaussian_biases(n: np.ndarray, dx: int, dy: int) -> np.ndarray:
    _fill_gaussian_biases(biases := np.array(n, float, ndmin=1), dx, dy)
    return biases.reshape(n.shape)


@kernel
def _fill_gaussian_biases(values: np.ndarray, dx: int, dy: int) -> None:
    for index in range(len(values)):
        values[index] = compute_gaussian_bias(values[index], dx, dy)


@kernel
def compute_gaussian_bias(n: float, dx: int, dy: int) -> float:
    """The bias of the sum of those over the canonical correlations (Ince and colleagues)."""
    total = 0.0
    for index in range(1, min(dx, dy) + 1):
        first, second = max(n - index, 1.0), max(n - max(dx, dy) - index, 1.0)
        total += _compute_digamma(first / 2) - _compute_digamma(second / 2)
    return total / 2


@inline_kernel
def _compute_digamma(x: float) -> float:
    """By the recurrence, and then the asymptotic series."""
    total = 0.0
    while x < 20:
        total, x = total - 1 / x, x + 1
    s = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240)))
