"""The terms of the KSG estimator, averaged analytically over the ways to break ties.

They are computed in single precision without branches or lookups, so that the loop is vectorized,
and summed as integers, so that the order of the rows changes no bit.
"""

import math
from typing import NamedTuple

import numpy as np

from mutuo.neighbors.strips import NO_NEIGHBOR, Queries
from mutuo.runtime.jit import helper_kernel, inline_kernel

_TERM_SCALE, _SQUARE_SCALE = 2.0**24, 2.0**18  # a term is below 64 in absolute value
_FIRST_EXCESS = math.exp(-np.euler_gamma) - 0.5
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
_CHUNK_SIZE = 512  # queries whose buffers stay in the L1 cache
_single = np.float32

# By query: the volume strictly inside the radius, that which includes it, and their difference.
type _Side = tuple[np.ndarray, np.ndarray, np.ndarray]


class MarginalCounts(NamedTuple):
    """By query, the other rows outside its window. See `Queries` for "closer" and "within"."""

    x_closer: np.ndarray
    x_within: np.ndarray
    y_closer: np.ndarray
    y_within: np.ndarray
    candidates: np.ndarray  # at any distance


def allocate_buffers() -> np.ndarray:
    return np.empty((8, _CHUNK_SIZE), np.float32)


@helper_kernel
def sum_terms(
    queries: Queries, counts: MarginalCounts, terms: np.ndarray, buffers: np.ndarray
) -> tuple[float, float, float]:
    """Fill `terms`. Returns the sums of the terms, their squares and their null variances."""
    total = sum_of_squares = null_variance = 0
    for start in range(0, len(terms), _CHUNK_SIZE):
        (a, b, c, d, e), (p, q, r, s, t) = queries, counts
        chunk = terms[start : start + _CHUNK_SIZE]
        _compute_terms(
            Queries(a[start:], b[start:], c[start:], d[start:], e[start:]),
            MarginalCounts(p[start:], q[start:], r[start:], s[start:], t[start:]),
            chunk,
            buffers,
        )
        for query in range(len(chunk)):
            total += _to_integer(chunk[query], _TERM_SCALE)
            sum_of_squares += _to_integer(chunk[query] * chunk[query], _SQUARE_SCALE)
            null_variance += _to_integer(buffers[0, query], _TERM_SCALE)
    return total / _TERM_SCALE, sum_of_squares / _SQUARE_SCALE, null_variance / _TERM_SCALE


@inline_kernel
def _compute_terms(
    queries: Queries, counts: MarginalCounts, terms: np.ndarray, buffers: np.ndarray
) -> None:
    """Their null variances are left in buffers[0].

    Each step has its own loop, since the processor overlaps only short iterations.
    """
    query_count, spreads, ranks = len(terms), buffers[0], buffers[1]
    x, y = (buffers[2], buffers[3], buffers[4]), (buffers[5], buffers[6], buffers[7])
    _measure_side(counts.x_closer, counts.x_within, query_count, x)
    _measure_side(counts.y_closer, counts.y_within, query_count, y)
    for query in range(query_count):
        boundary_count = counts.x_within[query] - counts.x_closer[query]
        boundary_count += counts.y_within[query] - counts.y_closer[query]
        terms[query], spreads[query], ranks[query] = _measure_volume(
            queries, x, y, _single(np.int32(boundary_count)), query
        )
    for query in range(query_count):
        candidates = _single(counts.candidates[query])
        terms[query] = _exp_digamma(ranks[query]) * _exp_digamma(candidates) / terms[query]
    for query in range(query_count):
        spread, has_term = spreads[query], queries.radii[query] != NO_NEIGHBOR
        term = _log(terms[query]) + spread * (_single(0.5) + spread * _single(1 / 12))
        variance = _single(1) / (ranks[query] + _single(0.5)) - spread
        terms[query], spreads[query] = (term, variance) if has_term else (_single(0), _single(0))


@inline_kernel
def _to_integer(value: np.float32, scale: float) -> int:
    return int(np.int32(np.rint(value * _single(scale))))


@inline_kernel
def _measure_side(closer: np.ndarray, within: np.ndarray, query_count: int, side: _Side) -> None:
    """A count n has the volume exp ψ(n + 1)."""
    for query in range(query_count):
        low, high = _single(closer[query]), _single(within[query])
        low_excess, high_excess = _compute_excess(low), _compute_excess(high)
        side[0][query] = low + _single(0.5) + low_excess
        side[1][query] = high + _single(0.5) + high_excess
        side[2][query] = _single(np.int32(within[query] - closer[query])) + (
            high_excess - low_excess
        )


@inline_kernel
def _measure_volume(
    queries: Queries, x: _Side, y: _Side, boundary_count: np.float32, query: int
) -> tuple[np.float32, np.float32, np.float32]:
    """That of the neighbourhood, its relative variance, and the rows inside. Swapping x and y
    changes no bit.

    With random tie-breaking, the k-th neighbour lies a Beta-distributed part of the way from the
    volume strictly inside the radius to the volume that includes it.
    """
    (x_inner, x_outer, x_step), one = (x[0][query], x[1][query], x[2][query]), _single(1)
    y_inner, y_outer, y_step = y[0][query], y[1][query], y[2][query]
    k, closer = _single(queries.k[query]), _single(queries.joint_closer[query])
    within = _single(queries.joint_within[query])
    difference = (x_step * (y_inner + y_outer) + y_step * (x_inner + x_outer)) * _single(0.5)
    per_row, tie_count = difference / boundary_count, within - closer
    # Of the joint neighbours on the boundary, a known number precede the k-th.
    shell, part = per_row * (boundary_count - tie_count), (k - closer) / (tie_count + one)
    volume = x_inner * y_inner + per_row * (k - closer - one) + part * shell
    spread = part * (one - part) * shell * shell / ((tie_count + one + one) * volume * volume)
    if queries.radii[query] == 0:  # all the rows of its cell are neighbours
        return x_outer * y_outer, _single(0), within
    return volume, spread, k - one


@inline_kernel
def _exp_digamma(count: np.float32) -> np.float32:
    return count + _single(0.5) + _compute_excess(count)


@inline_kernel
def _compute_excess(count: np.float32) -> np.float32:
    """exp ψ(count + 1) - count - 1/2, by a continued fraction that is accurate to 1e-6."""
    z = count + _single(0.5)
    denominator = z * z + _single(0.32)
    excess = denominator / (z * (_single(24) * denominator + _single(3.7)))
    return excess if count > 0 else _single(_FIRST_EXCESS)


@inline_kernel
def _log(value: np.float32) -> np.float32:
    """From the exponent, and the series of atanh for a mantissa near 1."""
    bits = _single(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (mantissa - _single(1)) / (mantissa + _single(1))
    square = s * s
    series = _single(2) + square * (
        _single(2 / 3) + square * (_single(2 / 5) + square * _single(2 / 7))
    )
    return s * series + _single(exponent) * _single(math.log(2))
