"""A cheap screen for the single columns of two variables that depend on each other."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.variable import RankedVariable
from mutuo.runtime.batches import Stack, map_groups
from mutuo.runtime.distributions import compute_threshold
from mutuo.runtime.jit import kernel

_CLIP = 4.0  # standard deviations
_COINCIDENCE_COUNT = 4  # rows in which two sparse columns may be extreme together by chance
_MAX_GAP_COUNT = 2e7  # of one pair
_NORMAL_GAP = 2 / math.sqrt(math.pi)  # Gini's mean difference


class Matches(NamedTuple):
    """Pairs of significantly dependent columns, strongest first, with no column twice."""

    x: np.ndarray
    y: np.ndarray
    nonlinear_count: int
    is_related: tuple[np.ndarray, np.ndarray]  # by side and column: whether it has any partner


class MatchInputs(NamedTuple):
    features: np.ndarray  # the scores and their magnitudes
    feature_columns: np.ndarray | None  # None if each column has one feature
    peaks: np.ndarray  # how far each feature's extreme is beyond `_CLIP`
    scores_by_row: np.ndarray  # on all the rows
    gap_deficits: np.ndarray  # by column: how far ties lower the relative gap between any two rows

    @classmethod
    def from_variable(cls, side: RankedVariable, rows: np.ndarray | None = None) -> MatchInputs:
        scores = (side.scores if rows is None else side.scores.take(rows, 1)).astype(np.float32)
        features = linalg.standardize(np.concatenate([scores, np.abs(scores)]))
        ranks, n, deficits = side.ranks, side.row_count, np.zeros(side.column_count)
        if side.has_ties:
            ascending = np.take_along_axis(ranks.scores, ranks.order, axis=1)
            weights = (4 * np.arange(n) + 2 - 2 * n) / n**2
            deficits = 1 - np.einsum("ij,j->i", ascending, weights) / _NORMAL_GAP
        return cls(
            features,
            None if side.is_numeric else side.feature_columns,
            np.maximum(np.abs(features).max(axis=1) - _CLIP, 0),
            ranks.scores.T.astype(np.float32, order="C"),
            deficits,
        )


def match_columns(
    x: Sequence[MatchInputs],
    y: Sequence[MatchInputs],
    orders: Sequence[tuple[np.ndarray, np.ndarray]],
    effective_counts: Sequence[float],
) -> list[Matches]:
    """For each pair. Its `orders` sort the columns of x and of y, with their ties broken."""
    keys = [(_get_shape(a), _get_shape(b)) for a, b in zip(x, y, strict=True)]
    return map_groups(_match_like_pairs, keys, x, y, orders, effective_counts)


def _get_shape(side: MatchInputs) -> object:
    return side.features.shape if side.feature_columns is None else id(side)


def _match_like_pairs(
    x: Sequence[MatchInputs],
    y: Sequence[MatchInputs],
    orders: Sequence[tuple[np.ndarray, np.ndarray]],
    effective_counts: Sequence[float],
) -> list[Matches]:
    (n, x_width), y_width = x[0].scores_by_row.shape, y[0].scores_by_row.shape[1]
    row_count, counts = x[0].features.shape[1], np.array(effective_counts)[:, None, None]
    features = (Stack.from_arrays([side.features for side in sides]) for sides in (x, y))
    x_peaks, y_peaks = (np.array([side.peaks for side in sides]) for sides in (x, y))
    r = np.abs(linalg.compute_covariances(*features))
    r -= _COINCIDENCE_COUNT / row_count * x_peaks[:, :, None] * y_peaks[:, None]
    z_score = compute_threshold(r[0].size)
    r = r.reshape(len(r), 2, r.shape[1] // 2, 2, -1)
    linear = _max_by_column(r[:, 0, :, 0], x[0], y[0])
    largest = _max_by_column(np.maximum(r[:, 0], r[:, 1]).max(axis=2), x[0], y[0])

    # The gap between neighbours, plus its sampling error, as the correlation that would give it.
    steps = _sample_steps(n - 1, int(min(n - 1, 1000, max(_MAX_GAP_COUNT / x_width / y_width, 48))))
    x_orders, y_orders = zip(*orders, strict=True)
    gaps = np.minimum(_measure_gaps(x_orders, y, steps), _measure_gaps(y_orders, x, steps).mT)
    gaps += 0.85 * z_score / np.sqrt(np.minimum(len(steps), counts))
    strengths = np.maximum(largest, np.sqrt(np.maximum(1 - gaps**2, 0)))

    thresholds = z_score / np.sqrt(np.minimum(row_count, counts))
    is_related, is_nonlinear = strengths > thresholds, strengths > linear + thresholds / 2
    x_columns = np.argsort(-strengths.max(axis=2), kind="stable")
    y_columns, totals = np.empty_like(x_columns), np.zeros((len(r), 2), np.intp)
    _match_greedily(
        np.ascontiguousarray(strengths * is_related),
        np.ascontiguousarray(is_nonlinear),
        x_columns,
        y_columns,
        totals,
    )
    masks = zip(is_related.any(axis=2), is_related.any(axis=1), strict=True)
    return [
        Matches(i[:count], j[:count], nonlinear_count, mask)
        for i, j, (count, nonlinear_count), mask in zip(
            x_columns, y_columns, totals.tolist(), masks, strict=True
        )
    ]


@kernel
def _match_greedily(
    strengths: np.ndarray,
    is_nonlinear: np.ndarray,
    x_columns: np.ndarray,
    y_columns: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Give each of `x_columns` in turn its strongest free partner, and move the matches first.

    `totals` counts the matches, and the nonlinear ones.
    """
    for pair in range(len(strengths)):
        for i in x_columns[pair]:
            j, count = 0, totals[pair, 0]
            for other in range(strengths.shape[2]):
                j = other if strengths[pair, i, other] > strengths[pair, i, j] else j
            if strengths[pair, i, j] > 0:
                x_columns[pair, count], y_columns[pair, count] = i, j
                totals[pair, 0] += 1
                totals[pair, 1] += is_nonlinear[pair, i, j]
                for other in range(strengths.shape[1]):
                    strengths[pair, other, j] = 0


def _max_by_column(by_feature: np.ndarray, x: MatchInputs, y: MatchInputs) -> np.ndarray:
    for axis, side in ((1, x), (2, y)):
        if side.feature_columns is not None:
            by_column = np.zeros((side.scores_by_row.shape[1], *np.delete(by_feature.shape, axis)))
            np.maximum.at(by_column, side.feature_columns, np.moveaxis(by_feature, axis, 0))
            by_feature = np.moveaxis(by_column, 0, axis)
    return by_feature


def _measure_gaps(
    x_orders: Sequence[np.ndarray], y: Sequence[MatchInputs], steps: np.ndarray
) -> np.ndarray:
    """The distance in each y between rows adjacent in each x, relative to chance (Chatterjee)."""
    scores = Stack.from_arrays([side.scores_by_row for side in y])
    gaps = np.zeros((len(y), len(x_orders[0]), scores.values.shape[2]), np.float32)
    _add_gaps(*Stack.from_arrays(x_orders), *scores, steps, gaps)
    deficits = np.array([side.gap_deficits for side in y])
    return np.asarray(gaps / (len(steps) * _NORMAL_GAP) + deficits[:, None])


@lru_cache(maxsize=8)
def _sample_steps(count: int, step_count: int) -> np.ndarray:
    """Symmetric under reversal, so that the orientation of a column does not matter."""
    steps = np.random.default_rng(0).choice(count // 2, step_count // 2, replace=False)
    middle = np.full(step_count % 2, count // 2)
    return np.sort(np.concatenate([steps, count - 1 - steps, middle])).astype(np.uint32)


@kernel
def _add_gaps(
    orders: np.ndarray,
    order_indexes: np.ndarray,
    scores: np.ndarray,
    score_indexes: np.ndarray,
    steps: np.ndarray,
    gaps: np.ndarray,
) -> None:
    for pair in range(len(gaps)):
        by_row = scores[score_indexes[pair]]
        for column in range(orders.shape[1]):
            order, totals = orders[order_indexes[pair], column], gaps[pair, column]
            for index in range(0, len(steps), 2):  # two steps for each store
                first, second = steps[index], steps[min(index + 1, len(steps) - 1)]
                a, b = by_row[np.uint32(order[first])], by_row[np.uint32(order[first + 1])]
                c = by_row[np.uint32(order[second])]
                d = by_row[np.uint32(order[second + (index + 1 < len(steps))])]
                for other in range(len(totals)):
                    totals[other] += abs(a[other] - b[other]) + abs(c[other] - d[other])
