"""Dependence between rows, in time or within groups, and the effective sample size."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from mutuo.preprocessing.ranks import NOMINAL, TIME, Ranks
from mutuo.preprocessing.row_order import get_tracks
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.runtime.jit import inline_kernel, reduction_kernel

_NEGLIGIBLE_SHARE = 0.1  # of the strongest autocorrelation
_MIN_Z_SCORE = 2.5
_QUIET_LAG_COUNT = 3  # consecutive negligible lags; an oscillation passes through zero at one
_MIN_GROUP_EFFECT = 0.05  # the excess design effect from which a whole group is one window


class Autocorrelation(NamedTuple):
    """One entry per variable."""

    profile: np.ndarray  # |autocorrelation| by lag, scaled so that a dot product is Bartlett's sum
    decorrelation_lag: np.ndarray
    intraclass_correlation: np.ndarray

    def select(self, variables: np.ndarray) -> Autocorrelation:
        return Autocorrelation(*[array[variables] for array in self])

    def merge(self) -> Autocorrelation:
        """That of all the variables as one: the slowest sets the pace."""
        return Autocorrelation(*[array.max(axis=0, keepdims=True, initial=0) for array in self])


def concatenate_autocorrelations(parts: Sequence[Autocorrelation]) -> Autocorrelation:
    if len(parts) == 1:
        return parts[0]
    return Autocorrelation(*map(np.concatenate, zip(*parts, strict=True)))


class SerialDependence(NamedTuple):
    """Of one pair of variables, or as arrays of each pair of a batch."""

    window: Any = 0  # the Theiler window in rows; the row count excludes a whole group
    effective_sample_fraction: Any = 1.0


INDEPENDENT = SerialDependence()


def compute_serial_dependence(
    x: Autocorrelation, y: Autocorrelation, design: SamplingDesign, row_counts: np.ndarray | int
) -> SerialDependence:
    """For x[i] with y[i], which have row_counts[i] of the design's rows in common.

    The design effect is Bartlett's for series and Moulton's for groups, whichever is larger.
    """
    lag = np.minimum(x.decorrelation_lag, y.decorrelation_lag)
    window = np.ceil(lag * (design.total_count / max(design.row_count, 1))).astype(np.int64)
    if design.theiler:
        window[:] = min(design.theiler, design.total_count)
    present_share = row_counts / max(design.row_count, 1)
    excess = 2 * np.einsum("ij,ij->i", x.profile, y.profile) * present_share
    if design.has_groups:
        sizes = design.group_sizes
        companion_count = (sizes @ sizes / design.row_count - 1) * present_share
        group_excess = companion_count * x.intraclass_correlation * y.intraclass_correlation
        # Slow series differ between groups too, but their decorrelation lag is the better window.
        window[group_excess > np.maximum(excess, _MIN_GROUP_EFFECT)] = design.total_count
        excess = np.maximum(excess, group_excess * (group_excess > _MIN_GROUP_EFFECT))
    return SerialDependence(window, 1 / (1 + excess))


def measure_autocorrelation(ranks: Ranks, design: SamplingDesign) -> Autocorrelation:
    """Of each column: the strongest among its scores, their magnitudes and its classes.

    Only `levels`, `scores` and `statistics` are read.
    """
    (column_count, n), kinds = ranks.scores.shape, ranks.statistics["kind"]
    lags, lag_counts = _make_lag_grid(n)
    profile, intraclass = np.zeros((column_count, len(lags))), np.zeros(column_count)
    tested_lags, magnitudes = lags[: len(lags) * bool(design.is_series)], np.empty(n)
    shared = ranks.levels, design.groups, tested_lags, magnitudes, profile, intraclass
    # Time itself is set by the design, so it cannot correlate with anything by chance.
    is_random = (ranks.level_counts > 1) & ((kinds != TIME) | design.has_groups)
    columns = (is_random & (kinds != NOMINAL)).nonzero()[0]
    _measure_tracks(ranks.scores, columns, columns, *shared)
    for column in (is_random & (kinds == NOMINAL)).nonzero()[0].tolist():
        tracks = get_tracks(ranks.get_column(column))
        _measure_tracks(tracks, np.arange(len(tracks)), np.full(len(tracks), column), *shared)
    if design.has_groups and design.is_series:  # few rows have a partner at a long lag
        partner_counts = np.maximum(design.group_sizes[:, None] - lags, 0).sum(axis=0)
        lag_counts = lag_counts / np.maximum(partner_counts / (n - lags), 0.01)
    known_count = ((profile > 0) * np.arange(1, len(lags) + 1)).max(axis=1, initial=0)
    next_lag = lags[np.minimum(known_count, len(lags) - 1)]
    decorrelation_lag = np.maximum(next_lag - 1, 1) * (known_count > 0)
    return Autocorrelation(profile * np.sqrt(lag_counts), decorrelation_lag, intraclass)


@lru_cache(maxsize=8)
def _make_lag_grid(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Geometric lags up to a third of the rows, and how many lags each represents."""
    lags = np.unique(np.geomspace(1, max(n // 3, 2), 2 * n.bit_length() + 1).round().astype(int))
    return lags, np.gradient(np.r_[0, lags])[1:]


@reduction_kernel
def _measure_tracks(
    tracks: np.ndarray,
    track_indexes: np.ndarray,
    columns: np.ndarray,
    levels: np.ndarray,
    groups: np.ndarray,
    lags: np.ndarray,
    magnitudes: np.ndarray,
    profiles: np.ndarray,
    intraclass: np.ndarray,
) -> None:
    """tracks[track_indexes[i]] is of columns[i]. A column's first track adds its magnitudes."""
    for index in range(len(columns)):
        column, track = columns[index], tracks[track_indexes[index]]
        column_levels, present_count, total = levels[column], 0, 0.0
        for row in range(len(track)):
            present_count, total = (
                present_count + (column_levels[row] >= 0),
                total + abs(track[row]),
            )
        mean, share = total / present_count, present_count / len(track)
        for row in range(len(track)):
            magnitudes[row] = abs(track[row]) - mean * (column_levels[row] >= 0)
        for _ in range(1 + (index == 0 or columns[index - 1] != column)):
            _autocorrelate(track, groups, lags, share, profiles[column])
            correlation = _compute_intraclass(track, column_levels, groups)
            intraclass[column], track = max(intraclass[column], correlation), magnitudes


@inline_kernel
def _compute_intraclass(track: np.ndarray, levels: np.ndarray, groups: np.ndarray) -> float:
    """The correlation between two rows of one group, for a centered track that is 0 if missing."""
    products = sum_of_squares = group_sum = 0.0
    pair_count = present_count = group_size = 0
    for row in range(len(groups)):
        if row and groups[row] != groups[row - 1]:
            group_sum, group_size = 0.0, 0
        if levels[row] >= 0:
            products, pair_count = products + group_sum * track[row], pair_count + group_size
            sum_of_squares, present_count = sum_of_squares + track[row] ** 2, present_count + 1
            group_sum, group_size = group_sum + track[row], group_size + 1
    if not pair_count or sum_of_squares < 1e-9:
        return 0.0
    return min(products / pair_count / (sum_of_squares / present_count), 1.0)


@reduction_kernel
def _sum_lagged_products(track: np.ndarray, groups: np.ndarray, lag: int) -> float:
    earlier, later, total = track[: max(len(track) - lag, 0)], track[lag:], 0.0
    if len(groups):
        later_groups = groups[lag:]
        for row in range(len(earlier)):
            total += earlier[row] * later[row] * (groups[row] == later_groups[row])
    else:
        for row in range(len(earlier)):
            total += earlier[row] * later[row]
    return total


@inline_kernel
def _autocorrelate(
    track: np.ndarray, groups: np.ndarray, lags: np.ndarray, share: float, profile: np.ndarray
) -> None:
    """Raise `profile` to the track's |autocorrelation|, up to the last significant lag."""
    scale = share * _sum_lagged_products(track, groups, 0) + 1e-9
    white_error = _MIN_Z_SCORE / (share * math.sqrt(len(track)))
    strongest, inflation, last = 0.0, 1.0, -1
    for index in range(len(lags)):
        if index > last + _QUIET_LAG_COUNT:
            break
        size = min(abs(_sum_lagged_products(track, groups, lags[index])) / scale, 1.0)
        strongest = max(strongest, size)
        error = max(min(white_error * math.sqrt(inflation), strongest / 4), white_error)
        if size > max(_NEGLIGIBLE_SHARE * strongest, error):
            for skipped in range(last + 1, index):
                product = _sum_lagged_products(track, groups, lags[skipped])
                profile[skipped] = max(profile[skipped], min(abs(product) / scale, 1.0))
            profile[index], last = max(profile[index], size), index
        inflation += 2 * size * size * (lags[index] - (lags[index - 1] if index else 0))
