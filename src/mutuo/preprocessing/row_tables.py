"""What all columns of one length share: the normal score of each rank, and a hash of each row."""

import math
from functools import lru_cache

import numpy as np

from mutuo.runtime.jit import helper_kernel, inline_kernel, kernel

_MAX_CACHED_ROWS = 100_000


def get_row_tables(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles, as `fill_quantiles` leaves them, and the hashes. Both may be shared."""
    is_cached = row_count <= _MAX_CACHED_ROWS
    return (_get_cached_row_tables if is_cached else _make_row_tables)(row_count)


def _make_row_tables(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    quantiles, row_hashes = np.empty(row_count + 1), np.empty(row_count, np.uint64)
    _fill_row_tables(quantiles, row_hashes)
    return quantiles, row_hashes


_get_cached_row_tables = lru_cache(8)(_make_row_tables)


@kernel
def _fill_row_tables(quantiles: np.ndarray, row_hashes: np.ndarray) -> None:
    fill_quantiles(quantiles, len(row_hashes))
    for row in range(len(row_hashes)):
        row_hashes[row] = hash_integer(row + 1)


@inline_kernel
def hash_integer(number: int) -> np.uint64:
    """The SplitMix finalizer of Steele, Lea and Flood."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline_kernel
def _compute_upper_quantile(tail: float) -> float:
    """Of the standard normal, to three decimals (Abramowitz and Stegun, 26.2.23)."""
    t = math.sqrt(-2 * math.log(tail))
    numerator = 2.515517 + t * (0.802853 + t * 0.010328)
    return t - numerator / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))


@helper_kernel
def fill_quantiles(quantiles: np.ndarray, n: int) -> None:
    """Van der Waerden's scores, scaled to unit variance."""
    quantiles[n // 2], offset, sum_of_squares = 0.0, _compute_upper_quantile(0.5), 1e-300
    for rank in range(n // 2):
        quantiles[rank] = offset - _compute_upper_quantile((rank + 1) / (n + 1))
        sum_of_squares += 2 * quantiles[rank] ** 2
    scale = math.sqrt(n / sum_of_squares)
    for rank in range(n // 2):
        quantiles[rank] *= scale
        quantiles[n - 1 - rank] = -quantiles[rank]
    quantiles[-1] = n
