"""Forward selection by conditional information (Brown, Pocock, Zhao and Luján).

It looks ahead for pairs that are informative only jointly. At each step a linear screen proposes
a few candidates, and conditional estimates decide among them.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mutuo.api.ranking import MissingRule
from mutuo.inputs.columns import Column
from mutuo.inputs.variables import Variable, get_missing_mask
from mutuo.pairwise.dataset import Dataset
from mutuo.runtime import progress
from mutuo.runtime.blas import limit_blas_threads
from mutuo.runtime.errors import InputError
from mutuo.sklearn.scores import MAX_SCORE, compute_scores
from mutuo.sklearn.screen import Screen

# Candidates at each step: by the screen, by an interaction, by their last estimate, and pairs.
_SCREENED_COUNT, _INTERACTION_COUNT, _CARRIED_COUNT, _PAIR_COUNT = 5, 2, 2, 2
_MAX_CONDITION_SIZE = 12  # beyond it, the screen's regression is more powerful than an estimate
_ROW_COUNT_RANGE, _MAX_VALUES = (2000, 10_000), 5e7
_SCREEN_WEIGHT = 0.1  # of the screen's score, beside the estimate
_MAX_CLASS_COUNT = 12  # a target with so few values loses little when read as classes


class Step(NamedTuple):
    features: list[int]
    gains: list[float]  # each one's information, given all before it
    merit: float


def select_jointly(
    dataset: Dataset, relevance: np.ndarray, count: int, missing: MissingRule
) -> tuple[np.ndarray, np.ndarray]:
    """The selected features in order, and each one's information given those before it."""
    with limit_blas_threads():
        search = _ForwardSearch(_sample_rows(dataset), relevance, missing)
        with progress.display.bar("selecting", count) as advance:
            while len(search.selected) < count:
                advance(search.take_step(count - len(search.selected)))
    gains = np.array(search.gains)
    return np.array(search.selected, np.intp), np.where(gains > MAX_SCORE / 1e3, math.inf, gains)


def _sample_rows(dataset: Dataset) -> Dataset:
    """The design's rows that have a target or, of very many, a random sample."""
    design, missing = dataset.design, get_missing_mask(dataset.variables[-1:])
    rows = np.arange(design.row_count)
    if missing is not None:
        rows = rows[~missing[slice(None) if design.rows is None else design.rows]]
    max_count = int(np.clip(_MAX_VALUES / len(dataset.variables), *_ROW_COUNT_RANGE))
    if len(rows) > max_count:
        random = np.random.default_rng(dataset.options.seed)
        rows = np.sort(random.choice(rows, max_count, replace=False))
    if len(rows) == design.row_count:
        return dataset
    return replace(dataset, design=design.take_rows(rows), block=None)


class _ForwardSearch:
    def __init__(self, dataset: Dataset, relevance: np.ndarray, missing: MissingRule) -> None:
        self.selected: list[int] = []
        self.gains: list[float] = []
        self._dataset, self._relevance, self._missing = dataset, relevance, missing
        *self._features, target = dataset.variables
        self._target = Variable(target.name, list(map(_read_as_classes, target.columns)))
        rows = dataset.design.rows
        *features, target = (
            variable if rows is None else variable.take(rows)
            for variable in (*self._features, self._target)
        )
        self._screen = Screen(features, target.columns)
        # Under missing="drop" a score is of the rows present, and the others tell nothing.
        masks = (feature.missing if missing == "drop" else None for feature in features)
        self._present_shares = np.array([1 if mask is None else 1 - mask.mean() for mask in masks])
        self._last_estimates = relevance * self._present_shares
        self._gains_by_condition: dict[frozenset[int], dict[int, float]] = {}
        self._screen_scores = self._penalties = np.zeros(len(features))  # at the current step

    def take_step(self, remaining_count: int) -> int:
        """Select one feature, or a pair that tells more than any two. Returns how many."""
        screen = self._screen
        scores, interactions = screen.score_features(), screen.score_interactions()
        tolerances, threshold = screen.compute_tolerances(), screen.compute_threshold(len(scores))
        # Where no feature adds anything, a near copy must not win by sampling error.
        self._penalties = (1 - tolerances) ** 4 * threshold
        self._screen_scores = np.maximum(scores, 0) + interactions
        carried = self._last_estimates * tolerances
        carried[self.selected] = 0
        is_noise = max(scores.max(), interactions.max(), carried.max()) < threshold
        candidates = self._list_candidates(
            (scores - self._penalties, 2 if is_noise else _SCREENED_COUNT),
            (interactions, _INTERACTION_COUNT),
            (carried, 1 if is_noise else _CARRIED_COUNT),
        )
        best = self._find_best_feature(candidates, self.selected)
        pairs = screen.find_pairs(_PAIR_COUNT * (remaining_count > 1))
        pair = max(
            (self._score_pair(*candidate) for candidate in pairs),
            key=lambda step: step.merit,
            default=None,
        )
        if pair and pair.merit > best.merit:
            others = [index for index in candidates if index not in best.features]
            given = self.selected + best.features
            next_merit = self._find_best_feature(others, given).merit if others else 0
            best = pair if pair.merit > best.merit + next_merit else best
        for feature in best.features if remaining_count > len(best.features) else ():
            screen.select(feature)
        self.selected += best.features
        self.gains += best.gains
        return len(best.features)

    def _list_candidates(self, *rankings: tuple[np.ndarray, int]) -> list[int]:
        unselected = np.setdiff1d(np.arange(len(self._features)), self.selected)
        candidates: list[int] = []
        for scores, count in rankings:
            leaders = unselected[np.argsort(-scores[unselected], kind="stable")[:count]].tolist()
            candidates += [index for index in leaders if scores[index] > 0 or not candidates]
        return sorted(set(candidates))

    def _find_best_feature(self, candidates: list[int], given: list[int]) -> Step:
        gains = self._last_estimates[candidates] = self._estimate_gains(candidates, given)
        merits = gains + (_SCREEN_WEIGHT * self._screen_scores - self._penalties)[candidates]
        best = int(merits.argmax())
        return Step([candidates[best]], [float(gains[best])], float(merits[best]))

    def _score_pair(self, first: int, second: int, screen_score: float) -> Step:
        """By the chain rule, with the one that tells more alone going first."""
        pair = sorted((first, second), key=lambda index: -self._screen_scores[index])
        gains = [
            float(self._estimate_gains(pair[:1], self.selected)[0]),
            float(self._estimate_gains(pair[1:], self.selected + pair[:1])[0]),
        ]
        if len(self.selected) >= _MAX_CONDITION_SIZE:
            gains[1] += screen_score
        merit = sum(gains) + _SCREEN_WEIGHT * screen_score - self._penalties[pair].sum()
        return Step(pair, gains, merit)

    def _estimate_gains(self, candidates: list[int], given: list[int]) -> np.ndarray:
        if len(given) > _MAX_CONDITION_SIZE:
            return np.asarray(self._screen_scores[candidates])
        if not given:
            return np.asarray((self._relevance * self._present_shares)[candidates])
        known = self._gains_by_condition.setdefault(frozenset(given), {})
        if pending := [index for index in candidates if index not in known]:
            columns = [self._features[index].columns[0] for index in given]
            dataset = self._dataset.replace_variables(
                [*(self._features[index] for index in pending), self._target],
                Variable("given", [part for column in columns for part in _impute(column)]),
            )
            try:
                gains = compute_scores(dataset, self._missing) * self._present_shares[pending]
            except InputError:  # none of these has enough rows, though other features had
                gains = np.zeros(len(pending))
            known.update(zip(pending, gains.tolist(), strict=True))
        return np.array([known[index] for index in candidates])


def _read_as_classes(column: Column) -> Column:
    if column.labels is not None or column.is_declared_numeric:
        return column
    count = len(np.unique(column.values))
    return column.as_labels() if count <= min(_MAX_CLASS_COUNT, len(column) / 5) else column


def _impute(column: Column) -> list[Column]:
    """Complete columns with its information. Dropping rows would starve the later features."""
    if column.missing is None:
        return [column]
    if column.labels is not None:
        codes = np.where(column.missing, len(column.labels), column.values)
        return [replace(column, values=codes, missing=None, labels=[*column.labels, object()])]
    values = column.values.astype(float)
    median = np.median(values[~column.missing]) if not column.missing.all() else 0.0
    filled = replace(column, values=np.where(column.missing, median, values), missing=None)
    return [filled, Column(None, column.missing.astype(np.intp), labels=[False, True])]
