"""The k-NN estimator of Kraskov, Stögbauer and Grassberger, and those derived from it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import digamma

from mutuo import neighbors
from mutuo.estimators.estimate import Values
from mutuo.estimators.radii import compute_log_scale
from mutuo.neighbors import Points, Window
from mutuo.runtime.jit import kernel

# The subspaces in which neighbours are counted, as indexes into [x, y, z].
MARGINAL_SPACES: list[tuple[int, ...]] = [(0,), (1,)]
CONDITIONAL_SPACES: list[tuple[int, ...]] = [(0, 2), (1, 2), (2,)]
_BLOCK_SIZE = 256


@dataclass(frozen=True, eq=False)
class NeighborCounts:
    """Each point's radius, and its neighbours within it: in x, in y and among all candidates."""

    k: int
    radii: np.ndarray
    n_x: np.ndarray
    n_y: np.ndarray
    n_all: np.ndarray

    def compute_mi(self) -> float:
        """Eq. 5."""
        psi_all, psi_k, psi_x, psi_y, _ = self._means
        return psi_all + psi_k - (psi_x + psi_y)

    @property
    def mean_square(self) -> float:
        """Of the terms."""
        return self._means[-1]

    def compute_terms(self) -> np.ndarray:
        """Each point's term of eq. 5."""
        psi = get_digamma_table(len(self.radii))
        return np.asarray(psi[self.n_all] + psi[self.k - 1] - (psi[self.n_x] + psi[self.n_y]))

    def compute_standard_error(self, effective_fraction: float) -> float:
        mi, n = self.compute_mi(), len(self.radii)
        return compute_standard_error(mi, self.mean_square, n, self.k, effective_fraction)

    def compute_entropies(self, dx: int, dy: int, measure: str) -> tuple[float, float, float]:
        """The relative entropies of x, of y and of both (eq. 9 and 10)."""
        (psi_all, psi_k, psi_x, psi_y, _), logs = self._means, np.log(self.radii)
        log_radius = _mean(logs) - compute_log_scale(logs, dx + dy, measure)
        return (
            psi_all - psi_x + dx * log_radius,
            psi_all - psi_y + dy * log_radius,
            psi_all - psi_k + (dx + dy) * log_radius,
        )

    @cached_property
    def _means(self) -> tuple[float, float, float, float, float]:
        psi = get_digamma_table(len(self.radii))
        return average_digammas(psi, self.k, self.n_x, self.n_y, self.n_all)


@kernel
def average_digammas(
    psi: np.ndarray, k: int, n_x: np.ndarray, n_y: np.ndarray, n_all: np.ndarray
) -> tuple[float, float, float, float, float]:
    """The means of ψ for all candidates, for k, in x and in y; and that of the squared terms.

    `n_all` may hold one count for all the points. Sums are by block, which limits rounding errors.
    """
    n, step = len(n_x), len(n_all) > 1
    all_sum = x_sum = y_sum = square_sum = 0.0
    for start in range(0, n, _BLOCK_SIZE):
        all_part = x_part = y_part = 0.0
        for row in range(np.uint64(start), np.uint64(min(start + _BLOCK_SIZE, n))):
            psi_all = psi[np.uint64(n_all[row if step else np.uint64(0)])]
            psi_x, psi_y = psi[np.uint64(n_x[row])], psi[np.uint64(n_y[row])]
            all_part, x_part, y_part = all_part + psi_all, x_part + psi_x, y_part + psi_y
            square_sum += (psi_all + psi[k - 1] - (psi_x + psi_y)) ** 2
        all_sum, x_sum, y_sum = all_sum + all_part, x_sum + x_part, y_sum + y_part
    return all_sum / n, psi[k - 1], x_sum / n, y_sum / n, square_sum / n


def count_neighbors(
    x: Points, y: Points, k: int, window: Window | None, z: Points | None = None
) -> NeighborCounts:
    """Given z, each point's neighbours in z take the place of N (Frenzel and Pompe)."""
    if z is not None:
        radii, counts = neighbors.search([x, y, z], CONDITIONAL_SPACES, k, window)
        return NeighborCounts(k, radii, *counts)
    radii, (n_x, n_y) = neighbors.search([x, y], MARGINAL_SPACES, k, window)
    return NeighborCounts(k, radii, n_x, n_y, count_candidates(x.n, window))


def count_candidates(n: int, window: Window | None) -> np.ndarray:
    """How many points each point may have as neighbours."""
    if window is None:
        return np.array([n - 1])
    starts, stops = window.bounds
    return np.asarray(n - (stops - starts))


def estimate_differential_entropy(x: Points, k: int) -> float:
    """H(X), after Kozachenko and Leonenko."""
    radii, _ = neighbors.search([x], [], k)
    psi = get_digamma_table(x.n)
    return float(psi[x.n - 1] - psi[k - 1] + x.dims * _mean(np.log(2 * radii)))


def compute_standard_error(
    mi: float, mean_square: float, n: int, k: int, effective_fraction: float
) -> float:
    """The terms vary with the pointwise MI, and by about 1 / k through the search itself."""
    variance = max(mean_square - mi**2 - 1 / (k - 0.4), 0)
    return math.sqrt(variance / (n * effective_fraction) + compute_null_error(n, k) ** 2)


def compute_null_error(n: int, k: int, effective_fraction: float = 1.0) -> float:
    """The standard deviation of eq. 5 for independent variables, fitted by simulation."""
    return math.hypot(1.5 / (k**0.65 * n**0.5), compute_serial_error(n, effective_fraction))


def compute_serial_error(n: Values, effective_fraction: Values) -> Values:
    """What dependence between rows adds to the null error, fitted by simulation."""
    return 1.3 * (1 - effective_fraction) / (n * effective_fraction) ** 0.85


def remove_window_bias(mi: Values, n: Values, effective_fraction: Values) -> Values:
    """A window removes more rows from a row's own state than from others, which biases upward."""
    state_count = np.expm1(np.minimum(np.maximum(mi, 0.0), 20.0))
    bias = state_count * (1 - effective_fraction) / np.maximum(n * effective_fraction, 1)
    return mi - np.minimum(bias, 0.1 * np.abs(mi))


@lru_cache(maxsize=8)
def get_digamma_table(n: int) -> np.ndarray:
    """ψ(i + 1) for i from 0 to n."""
    return np.asarray(digamma(np.arange(1.0, n + 2)))


def _mean(values: np.ndarray) -> float:
    return float(values.sum()) / len(values)
