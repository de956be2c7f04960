"""Expected mutual information under the permutation model (Vinh, Epps and Bailey 2010).

The count c of a cell with margins a and b among n items is hypergeometric, with mean ab / n.
Expected MI is the sum over cells of E[c ln(c / mean)], divided by n.
"""

import math

import numpy as np

from mutuo.estimators.information import SizeHistogram
from mutuo.runtime.jit import helper_kernel, inline_kernel, kernel
from mutuo.runtime.threads import run_tasks, split_range

_DOUBLE_PRECISION = 1e-17
_SIZE_PAIRS_PER_TASK = 8192
# Counts are summed only where the mean is below 40, so none of them comes near 256.
_LOG_TABLE = np.array([math.log(max(count, 1)) for count in range(256)])


def _compute_series_coefficients(term_count: int) -> np.ndarray:
    """Return |G(k)| (k - 1)! for k from 1, where G(k) are the Gregory coefficients."""
    gregory: list[float] = []
    for k in range(1, term_count + 1):
        gregory.append(1 / (k + 1) - sum(g / (k - j) for j, g in enumerate(gregory)))
    return np.array([g * math.factorial(j) for j, g in enumerate(gregory)])


_SERIES_COEFFICIENTS = _compute_series_coefficients(math.ceil(-math.log(_DOUBLE_PRECISION)))


def compute_exact_expected_mi(rows: SizeHistogram, columns: SizeHistogram, n: float) -> float:
    """Return expected MI in nats, to double precision, from float histograms of the margins."""

    def sum_rows(span: range) -> float:
        sizes, multiplicities = (field[span.start : span.stop] for field in rows)
        return compute_expected_mi(sizes, multiplicities, *columns, float(n), _DOUBLE_PRECISION)

    spans = split_range(len(rows.sizes), _SIZE_PAIRS_PER_TASK / len(columns.sizes))
    return math.fsum(run_tasks(sum_rows, spans))


@kernel
def compute_expected_mi(
    a: np.ndarray, a_times: np.ndarray, b: np.ndarray, b_times: np.ndarray, n: float, within: float
) -> float:
    """Return expected MI in nats, with a relative error of about `within`.

    `a` and `b` are the distinct row and column sizes; `a_times` and `b_times` their multiplicities.
    The cost of a pair of sizes is bounded, however large the counts are.
    """
    tolerance = max(within, _DOUBLE_PRECISION)
    min_series_mean = -math.log(tolerance)
    total = 0.0
    for i in range(len(a)):
        row_total = 0.0
        for j in range(len(b)):
            if a[i] * b[j] > min_series_mean * n:
                row_total += b_times[j] * _sum_factorial_series(a[i], b[j], n, tolerance)
            else:
                row_total += b_times[j] * _sum_over_counts(a[i], b[j], n, tolerance)
        total += a_times[i] * row_total
    return total / n


@inline_kernel
def _sum_factorial_series(a: float, b: float, n: float, tolerance: float) -> float:
    """Return E[c ln(c / mean)], with an error of order exp(-mean).

    With rising factorials (x)ₖ, ln x = ψ(x) + Σ |G(k)| (k - 1)! / (x)ₖ. Under the size-biased
    distribution of c, E[ψ(c)] = ψ(a) + ψ(b) - ψ(n) and E[1 / (c)ₖ] = (n)ₖ / ((a)ₖ (b)ₖ), up to
    that error. The same series for ln a, ln b and ln n then cancels the digamma terms.
    """
    mean = a * b / n
    cell_term, a_term, b_term, n_term, total = mean, mean, mean, mean, 0.0
    for k in range(len(_SERIES_COEFFICIENTS)):
        a_factor, b_factor = 1 / (a + k), 1 / (b + k)
        cell_term *= (n + k) * a_factor * b_factor
        a_term, b_term, n_term = a_term * a_factor, b_term * b_factor, n_term / (n + k)
        total += _SERIES_COEFFICIENTS[k] * ((cell_term - a_term) - (b_term - n_term))
        if _SERIES_COEFFICIENTS[k] * cell_term < tolerance:
            break
    return total


@helper_kernel
def _sum_over_counts(a: float, b: float, n: float, tolerance: float) -> float:
    """Return E[c ln(c / mean)], summed outwards from the mode by ratios of probabilities."""
    mean, remainder = a * b / n, n - a - b
    mode = min(np.floor((a + 1) * (b + 1) / (n + 2)), a, b)
    log_mean = math.log(mean) if mean > 0 else 0.0
    mass, total = 1.0, _compute_deviance(mode, mean, log_mean)
    count, weight = mode, 1.0
    while weight > tolerance:
        weight *= (a - count) * (b - count) / ((count + 1) * (remainder + count + 1))
        count += 1
        mass, total = mass + weight, total + weight * _compute_deviance(count, mean, log_mean)
    count, weight = mode, 1.0
    while weight > tolerance:
        weight *= count * (remainder + count) / ((a - count + 1) * (b - count + 1))
        count -= 1
        mass, total = mass + weight, total + weight * _compute_deviance(count, mean, log_mean)
    return float(total / mass)


@inline_kernel
def _compute_deviance(count: float, mean: float, log_mean: float) -> float:
    """Return c ln(c / mean) - (c - mean). The second term has mean 0 and prevents cancellation."""
    log_count = _LOG_TABLE[np.uint32(np.int32(max(count, 0.0)))]
    return float(count * (log_count - log_mean) - (count - mean))
