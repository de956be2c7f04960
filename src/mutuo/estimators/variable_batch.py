"""Pairs of variables of any width, on the same rows. One pair is a batch of one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mutuo.estimators.pair import VariablePair
from mutuo.preprocessing.autocorrelation import SerialDependence
from mutuo.preprocessing.prewhitening import compute_dependence_evidence


class VariableBatch:
    def __init__(self, pairs: Sequence[VariablePair]) -> None:
        """The pairs have the same design and settings, and no side without a column."""
        self.pairs, self.design, self.settings = pairs, pairs[0].design, pairs[0].settings

    def __len__(self) -> int:
        return len(self.pairs)

    def get_pair(self, index: int) -> VariablePair:
        return self.pairs[index]

    def take_pairs(self, indexes: np.ndarray) -> VariableBatch:
        return VariableBatch([self.pairs[index] for index in indexes.tolist()])

    @cached_property
    def dependence(self) -> SerialDependence:
        windows, fractions = zip(*(pair.dependence for pair in self.pairs), strict=True)
        return SerialDependence(np.array(windows, np.int64), np.array(fractions, float))

    def run_screens(self) -> None:
        """Compute at once what the skip rules of `auto` would otherwise request pair by pair."""
        VariablePair.matches.get_all(self.pairs)
        VariablePair.hessian_metrics.get_all(self.pairs)

    def compute_evidence(self, indexes: list[int]) -> list[float]:
        pairs = [self.pairs[index] for index in indexes]
        return compute_dependence_evidence(
            [pair.x.innovations for pair in pairs], [pair.y.innovations for pair in pairs]
        )
