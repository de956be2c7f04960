"""The information in fitted variates: summed over pairs, or by one joint neighbour search."""

import math

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.estimate import Estimate, combine_estimates
from mutuo.estimators.multivariate.cca import Variates
from mutuo.estimators.multivariate.ica import unmix_variates
from mutuo.estimators.multivariate.search import Sample, search_samples
from mutuo.estimators.multivariate.summation import sum_pairs
from mutuo.estimators.pair import VariablePair
from mutuo.neighbors import Points
from mutuo.preprocessing.ranks import rank_values

_MAX_JOINT_VARIATES, _MAX_JOINT_ROWS = 32, 4000
_MAX_VARIATES_PER_COLUMN = 3  # for its mean, its spread and one more
_MAX_LEARNING_CORRECTION = 0.07  # of the held-out estimate


def correct_learning_loss(held_out: float, in_sample: float) -> float:
    """A model's score with unlimited rows lies about midway between these two.

    Only a third of the gap is added, since an overfitted score says little.
    """
    return held_out + min(
        max(in_sample - held_out, 0) / 3, _MAX_LEARNING_CORRECTION * max(held_out, 0)
    )


def estimate_from_variates(variates: Variates, pair: VariablePair, floor: float) -> Estimate:
    """The variates are on the rows of `pair`. A y of one column is used in place of its own."""
    if not len(variates.u) or not pair.y.column_count:
        return Estimate(math.nan)
    rows = pair.sampler.sample_rows(_MAX_JOINT_ROWS)
    if pair.y.column_count == 1:
        estimate = _estimate_best_variate(variates, pair)
    else:
        estimate = _sum_variates(variates, pair, rows, floor)
    estimate = combine_estimates(Estimate(0.0), estimate._replace(excess_error=0.0))._replace(
        excess_error=estimate.excess_error
    )
    highest = max(floor, estimate.mi)
    if len(variates.u) < 2 or highest > math.log(len(rows)) + 1:  # more than neighbours can show
        return estimate
    points = _scale_variates(variates, pair, rows)
    [search] = search_samples([Sample(*points, pair.sampler.take_rows(rows))], pair.settings.k)
    return combine_estimates(estimate, search.estimate(min_extrapolated=0.6 * highest))


def _estimate_best_variate(variates: Variates, pair: VariablePair) -> Estimate:
    u = rank_values(variates.u[:_MAX_VARIATES_PER_COLUMN])
    indexes = np.arange(u.column_count)
    estimates = pair.settings.select(pair.make_batch(u, pair.y.ranks, indexes, 0 * indexes))
    best = estimates.get_pair(int(estimates.mi.argmax()))
    return best._replace(mi=best.mi - variates.optimism, excess_error=best.standard_error / 2)


def _sum_variates(
    variates: Variates, pair: VariablePair, rows: np.ndarray, floor: float
) -> Estimate:
    u, v = unmix_variates(variates.u, variates.v, rows)
    indexes = np.arange(len(u))
    x, y = rank_values(u), rank_values(v)
    terms = pair.settings.select(pair.make_batch(x, y, indexes, indexes)).mi
    total = sum_pairs(
        terms,
        (x.scores, y.scores),
        (indexes, indexes),
        pair,
        floor / (1 + _MAX_LEARNING_CORRECTION),
    )
    used = slice(int(total.direction_count))
    held_out = linalg.compute_gaussian_mi(linalg.correlate_rows(variates.u[used], variates.v[used]))
    gap = float((linalg.compute_gaussian_mi(variates.training_correlations[used]) - held_out).sum())
    # The leading pairs have most of the optimism.
    mi = total.mi - variates.optimism * min(2 * total.direction_count / len(variates.u), 1)
    return total._replace(mi=correct_learning_loss(mi, mi + gap))


def _scale_variates(
    variates: Variates, pair: VariablePair, rows: np.ndarray
) -> tuple[Points, Points]:
    """Each direction is scaled by its signal-to-noise ratio."""
    u, v = (
        linalg.standardize(side[:_MAX_JOINT_VARIATES].take(rows, axis=1)) for side in variates[:2]
    )
    r = np.clip(linalg.correlate_rows(u, v), 0.01, 0.999)[:, None]
    scales = r / np.sqrt(1 - r * r)
    jitter = 1e-6 * np.random.default_rng(0).random((2, *u.shape))  # equal rows would tie
    a, b = scales * u + jitter[0], scales * v + jitter[1]
    if pair.y.is_discrete:
        b = pair.y.ranks.levels.take(rows, axis=1) * 4 * np.abs(a).max()
    elif pair.y.column_count == 1:
        a, b = a[:_MAX_VARIATES_PER_COLUMN], pair.points[1].columns.take(rows, axis=1) * scales[0]
    return Points(a), Points(b)
