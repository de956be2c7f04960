"""A curve too thin or too fast for neighbours: H(Y) - H(Y - ŷ), with ŷ a local linear fit.

No row takes part in its own fit, so the studentized residual's entropy estimates H(Y | X).
"""

import math

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch, ColumnPairs
from mutuo.estimators.estimate import Estimate, Values
from mutuo.estimators.spacing import (
    compute_spacing_terms,
    estimate_spacing_entropy,
    standardize_untied,
)
from mutuo.preprocessing.ranks import NOMINAL, Ranks
from mutuo.runtime.jit import kernel

_HALF_WIDTHS = (2, 4, 10, 30)  # rows on either side in a fit
_MIN_ROWS = 16
_RESIDUAL_VARIANCE = 0.7  # of the spacing terms of normal residuals
_MAX_SAMPLED_STEPS = 256
_SATURATION = 0.2  # of ln N: from here on, neighbourhoods blur a curve
_INDEPENDENT_LOG_GAP = -0.289  # the mean of ln |a - b| for independent standard normal a and b


def estimate_curve(batch: ColumnBatch, floor: Values = 0.0) -> Estimate:
    """In each direction in which adjacent rows suggest more than `floor`."""
    is_promising = np.empty((2, len(batch)), bool)
    if not _screen(batch.kernel_arguments, np.zeros(len(batch)) + floor, is_promising):
        return Estimate(math.nan)
    mi, spreads = np.full(len(batch), math.nan), np.ones(len(batch))
    for side, pair in np.argwhere(is_promising).tolist():
        columns, window = batch.get_ranks(pair), int(batch.windows[pair])
        times = batch.get_design(pair).times if window else np.empty(0)
        fit = _fit_curve(columns[side], columns[1 - side], times, window)
        if not mi[pair] >= fit[0]:
            mi[pair], spreads[pair] = fit
    entropies = np.where(batch.is_discrete, batch.get_statistic("entropy"), math.inf)
    error = 1 / np.sqrt(np.maximum(batch.row_counts * batch.effective_fractions, 1))
    return Estimate(
        np.minimum(mi, entropies.min(axis=0)), spreads * error, 0.02 + 1.5 * error, 0.02 + error
    )


@kernel
def _screen(pairs: ColumnPairs, floor: np.ndarray, is_promising: np.ndarray) -> bool:
    """The log distance in one column between rows adjacent in the other is a rough estimate."""
    has_any = False
    for pair in range(len(floor)):
        sides = (pairs.x, pairs.x_indexes[pair]), (pairs.y, pairs.y_indexes[pair])
        for side in range(2):
            (source, i), (target, j) = sides[side], sides[1 - side]
            a, b, is_promising[side, pair] = source.statistics[i], target.statistics[j], False
            n = a.row_count
            if NOMINAL in (a.kind, b.kind) or min(a.level_count, b.level_count) ** 2 < 5 * n:
                continue
            if n < _MIN_ROWS or floor[pair] == np.inf:
                continue
            is_saturated = floor[pair] > _SATURATION * math.log(n)
            is_closer = False
            if 10 * max(a.max_level_size, b.max_level_size) < n and 2 * a.level_count > n:
                order, scores = source.order[i], target.scores[j]
                step_count, log_sum = min(n - 1, _MAX_SAMPLED_STEPS), 0.0
                stride, min_gap = ((n - 1) << 24) // step_count, 1 / b.level_count  # fixed point
                for start in range(0, step_count, 32):
                    product = 1.0
                    for step in range(start, min(start + 32, step_count)):
                        index = np.uint64((2 * step + 1) * stride >> 25)
                        following = scores[np.uint32(order[index + np.uint64(1)])]
                        product *= max(abs(following - scores[np.uint32(order[index])]), min_gap)
                    log_sum += math.log(product)
                closeness = _INDEPENDENT_LOG_GAP - log_sum / step_count
                is_closer = closeness - 3 / math.sqrt(step_count) > floor[pair] + 0.05
            is_promising[side, pair] = is_saturated or is_closer
            has_any |= is_promising[side, pair]
    return has_any


def _fit_curve(x: Ranks, y: Ranks, times: np.ndarray, window: int) -> tuple[float, float]:
    """The estimate and the spread of its terms. Ranks would roughen a curve, so it reads values."""
    canonical = np.lexsort((y.values[0], x.values[0]))  # so that row order changes no jitter
    u, v = standardize_untied(x, canonical), standardize_untied(y, canonical)
    order = u.argsort()
    u, v, residuals = u[order], v[order], np.empty(len(u))
    times = times[canonical][order] if window else times
    entropies: list[float] = []
    for half_width in _HALF_WIDTHS:
        if len(entropies) > 1 and entropies[-1] > entropies[-2]:
            break
        _fit_locally(u, v, times, window, half_width, residuals)
        entropies.append(estimate_spacing_entropy(residuals))
    terms = compute_spacing_terms(v)
    return float(terms.mean()) - min(entropies), math.sqrt(terms.var() + _RESIDUAL_VARIANCE)


@kernel
def _fit_locally(
    u: np.ndarray,
    v: np.ndarray,
    times: np.ndarray,
    window: int,
    half_width: int,
    residuals: np.ndarray,
) -> None:
    """Each v less the line through the nearest rows in u that are outside its Theiler window."""
    for row in range(len(u)):
        count = su = sv = suu = suv = 0.0
        for direction in (-1, 1):
            other, used_count = row + direction, 0
            while (
                0 <= other < len(u)
                and used_count < half_width
                and abs(other - row) < 30 * half_width
            ):
                if not window or abs(times[other] - times[row]) > window:
                    du, dv = u[other] - u[row], v[other] - v[row]
                    count, su, sv = count + 1, su + du, sv + dv
                    suu, suv = suu + du * du, suv + du * dv
                    used_count += 1
                other += direction
        determinant = count * suu - su * su
        is_solvable = determinant > 1e-9 * count * suu
        residuals[row] = v[row]
        if is_solvable:  # studentized, since the line has a sampling error of its own
            residuals[row] = (su * suv - suu * sv) / math.sqrt(determinant * (determinant + suu))
