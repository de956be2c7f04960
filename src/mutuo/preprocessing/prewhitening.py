"""Innovations: what a series' trend and its own past do not predict.

Two independent slow series often correlate by chance, and their innovations do not. So innovations
can prove a dependence that a few effective rows cannot (Haugh's test).
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import fft

from mutuo.preprocessing.ranks import Ranks
from mutuo.preprocessing.row_order import get_tracks
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.runtime.batches import Stack, map_groups
from mutuo.runtime.distributions import convert_chi_square
from mutuo.runtime.jit import reduction_kernel
from mutuo.runtime.loops import dot

_AUTOREGRESSIVE_ORDER = 6
_TREND_DEGREE = 3  # `_prewhiten` has powers up to the third
_ROWS_PER_COEFFICIENT = 12
_MAX_ROWS, _MAX_TRACKS = 8192, 3
_TAIL_SHARE = 0.01  # at each end; values far beyond it are clipped, so that none decides the fit
_MAX_TREND_SHARE = 0.5
# A shared season: the product of two series' shares of variance in one spectral line.
_MIN_CYCLE_COUNT, _SEASON_RAMP = 4, (0.14, 0.22)
# The z-score from which evidence counts, rising with the rows, and the ramp to its full weight.
_MIN_Z_SCORE_RANGE, _RAMP_WIDTH = (2.5, 4.0), 0.8


class Innovations:
    """Of one variable without missing values: a few bounded tracks, uncorrelated in time."""

    def __init__(self, ranks: Ranks, design: SamplingDesign) -> None:
        tracks, groups = _select_tracks(ranks), design.groups[:_MAX_ROWS]
        n, self._ranks = tracks.shape[1], ranks
        starts = np.array([0, n])
        order = min(_AUTOREGRESSIVE_ORDER, max(n // _ROWS_PER_COEFFICIENT, 1))
        order = order if design.is_series else 0
        degree, self.free_share = min(_TREND_DEGREE, order), 1.0
        if len(groups):
            starts = np.concatenate([(0,), (groups[1:] != groups[:-1]).nonzero()[0] + 1, (n,)])
            sizes = starts[1:] - starts[:-1]
            typical_size = int(np.sort(sizes.repeat(sizes))[(n - 1) // 2 : n // 2 + 1].mean())
            order, degree = min(order, typical_size // 4), 0
            self.free_share -= len(sizes) / n  # each group's mean uses a degree of freedom
        self.tracks = np.array(tracks, float, order="C")
        _prewhiten(self.tracks, starts, order, np.empty((order + degree + 1, n)))
        np.tanh(self.tracks, out=self.tracks)

    @cached_property
    def periodogram(self) -> np.ndarray:
        """Of the first column itself: the share of its variance at each frequency."""
        track = get_tracks(self._ranks.get_column(0))[0]
        n = len(track)
        powers = np.abs(fft.rfft(track, fft.next_fast_len(2 * n, real=True))) ** 2
        return np.asarray(powers[2 * _MIN_CYCLE_COUNT :] * 2 / (n * (track @ track) + 1e-9))

    @cached_property
    def peak_share(self) -> float:
        return float(self.periodogram.max(initial=0))

    @cached_property
    def spectra(self) -> np.ndarray:
        """Of the first track and its square, padded for a linear cross-correlation."""
        first = self.tracks[0].astype(np.float32)
        return np.asarray(fft.rfft([first, first**2], fft.next_fast_len(2 * len(first), real=True)))


def _select_tracks(ranks: Ranks) -> np.ndarray:
    """Values, since ranks would bend a trend. A single column adds its absolute deviation."""
    if ranks.column_count > _MAX_TRACKS:
        ranks = ranks.select_columns(slice(_MAX_TRACKS))
    if ranks.is_nominal.any():
        return get_tracks(ranks)[:_MAX_TRACKS, :_MAX_ROWS]
    values = ranks.values[:, :_MAX_ROWS]
    n, ascending = values.shape[1], np.sort(values)
    low, middle, high = ascending.T[[cut := int(_TAIL_SHARE * n), n // 2, -1 - cut], :, None]
    tracks = np.minimum(np.maximum((values - middle) / (high - low + 1e-300), -1), 1)
    if ranks.column_count > 1 or ranks.level_counts[0] <= 2:
        return np.asarray(tracks)
    # The absolute deviations of any two trends have their kink at the same time.
    track = tracks[0]
    slope = dot(track, np.arange(1.0 - n, n, 2)) * 3**0.5 / (n * max(n - 1, 1))
    is_trend = slope**2 > _MAX_TREND_SHARE * (dot(track, track) / n - (track.sum() / n) ** 2)
    return tracks if is_trend else np.concatenate([tracks, np.abs(tracks)])


@reduction_kernel
def _prewhiten(tracks: np.ndarray, starts: np.ndarray, order: int, terms: np.ndarray) -> None:
    """Replace each track by its standardized residuals, by Gram-Schmidt within the groups.

    `terms` has rows for `order` past values, for any powers of the time, and last for the track.
    """
    n, last = tracks.shape[1], len(terms) - 1
    for track in tracks:
        for index in range(len(terms)):
            term, lag = terms[index], index + 1 if index < order else 0
            for group in range(len(starts) - 1):
                stop, total = starts[group + 1], 0.0
                start = min(starts[group] + order, stop)  # earlier rows have no such past
                for row in range(starts[group], start):
                    term[row] = 0
                part = term[start:stop]
                if order <= index < last:
                    for row in range(len(part)):
                        time = 2 * (start + row) / n - 1
                        part[row] = (
                            time
                            * (time if index > order else 1)
                            * (time if index > order + 1 else 1)
                        )
                else:
                    source = track[start - lag :]
                    for row in range(len(part)):
                        part[row] = source[row]
                for row in range(len(part)):
                    total += part[row]
                for row in range(len(part)):
                    part[row] -= total / len(part)
            min_power = 1e-12 * dot(term, term)
            for earlier in terms[:index]:
                loading = dot(term, earlier)
                for row in range(n):
                    term[row] -= loading * earlier[row]
            power = dot(term, term)
            scale = 1 / math.sqrt(power) if power > min_power else 0.0
            if index == last:
                scale = 1 / (math.sqrt(power / n) + 1e-9)
            for row in range(n):
                term[row] *= scale
        for row in range(n):
            track[row] = terms[last, row]


def compute_innovation_statistics(x: Sequence[np.ndarray], y: Sequence[np.ndarray]) -> np.ndarray:
    """For each item, a z-score for the correlation of two sets of innovations at lag 0.

    Each sum of products is divided by the root of its own squares, which keeps its null
    distribution under heavy tails and shared changes of variance.
    """
    statistics = np.zeros(len(x))
    _sum_studentized_squares(*Stack.from_arrays(x), *Stack.from_arrays(y), statistics)
    return np.asarray(convert_chi_square(statistics, len(x[0]) * len(y[0])))


@reduction_kernel
def _sum_studentized_squares(
    x: np.ndarray, x_indexes: np.ndarray, y: np.ndarray, y_indexes: np.ndarray, sums: np.ndarray
) -> None:
    for item in range(len(sums)):
        for i in range(x.shape[1]):
            for j in range(y.shape[1]):
                u, v, total, sum_of_squares = x[x_indexes[item], i], y[y_indexes[item], j], 0.0, 0.0
                for row in range(len(u)):
                    product = u[row] * v[row]
                    total, sum_of_squares = total + product, sum_of_squares + product * product
                sums[item] += total**2 / (sum_of_squares + 1e-12)


def compute_dependence_evidence(x: Sequence[Innovations], y: Sequence[Innovations]) -> list[float]:
    """For each item, from 0 to 1: how surely the innovations correlate at some lag, or a season is
    shared."""
    keys = [(a.tracks.shape, b.tracks.shape, a.free_share) for a, b in zip(x, y, strict=True)]
    by_innovations = map_groups(_weigh_correlations, keys, x, y)
    return [
        max(weight, _weigh_season(*sides))
        for weight, *sides in zip(by_innovations, x, y, strict=True)
    ]


def _weigh_correlations(x: Sequence[Innovations], y: Sequence[Innovations]) -> list[float]:
    z_scores = compute_innovation_statistics([a.tracks for a in x], [b.tracks for b in y])
    (low, high), free_share = _MIN_Z_SCORE_RANGE, x[0].free_share
    # Few rows bound the z-score.
    threshold = min(max(0.4 * math.sqrt(x[0].tracks.shape[1]), low), high)
    for item in np.flatnonzero((z_scores < threshold + _RAMP_WIDTH) & (free_share == 1)).tolist():
        products, variances = fft.irfft(x[item].spectra * y[item].spectra.conj())
        largest = float((products**2 / (np.abs(variances) + 1e-6 * len(variances))).max())
        at_any_lag = math.sqrt(max(largest - 2 * math.log(2 * len(products)), 0))
        z_scores[item] = max(z_scores[item], at_any_lag)
    weights = (z_scores * math.sqrt(free_share) - threshold) / _RAMP_WIDTH
    return list(np.minimum(weights, 1.0).tolist())


def _weigh_season(x: Innovations, y: Innovations) -> float:
    low, high = _SEASON_RAMP
    if x.peak_share * y.peak_share <= low:
        return 0.0
    return min(max((float((x.periodogram * y.periodogram).max()) - low) / (high - low), 0.0), 1.0)
