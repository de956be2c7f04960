"""Permutation tests of independence."""

import math
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from mutuo.estimators.estimate import Estimate, Values
from mutuo.estimators.pair import VariablePair, measure_dependence
from mutuo.estimators.paper import PaperPair
from mutuo.estimators.variable import RankedVariable
from mutuo.inference.schemes import PermutationScheme
from mutuo.inference.statistics import compute_column_statistics, compute_pair_statistic
from mutuo.preprocessing.prewhitening import compute_innovation_statistics
from mutuo.runtime.blas import limit_blas_threads
from mutuo.runtime.threads import Executor, gather_tasks, split_range

_TASK_VALUES = 200_000
_MAX_SHIFTED_WINDOW = 1 / 30  # of a series' length; a slower one has too few distinct shifts


class NullDistribution(NamedTuple):
    statistics: np.ndarray  # ascending
    estimates: np.ndarray | None = None  # ascending

    def compute_p_values(self, observed: Values) -> np.ndarray:
        """The observed order counts as one permutation, so p is never 0 (Phipson and Smyth)."""
        count = len(self.statistics)
        return np.asarray((1 + count - self.statistics.searchsorted(observed - 1e-4)) / (1 + count))

    def get_null_level(self) -> float:
        """The estimate that 95% of the permutations stay under."""
        assert self.estimates is not None
        return max(float(self.estimates[math.ceil(0.95 * (len(self.estimates) - 1))]), 0.0)


def compute_statistic(pair: VariablePair | PaperPair, estimate: Estimate) -> float:
    if isinstance(pair, PaperPair):
        return float(estimate.mi * pair.row_count)
    if pair.as_batch:
        return float(compute_column_statistics(pair.as_batch, Estimate(*estimate.to_array(1)))[0])
    return compute_pair_statistic(pair, estimate)


def permute_pair(
    pair: VariablePair | PaperPair, scheme: PermutationScheme, count: int, executor: Executor | None
) -> NullDistribution:
    is_batched = isinstance(pair, VariablePair) and pair.as_batch
    tasks = split_range(count, min(_TASK_VALUES / pair.row_count, count / 4) if is_batched else 1)
    return NullDistribution(
        *np.sort(
            np.hstack(
                gather_tasks(_run_permutations, (pair, scheme), tasks, "permutations", executor)
            )
        )
    )


def _run_permutations(
    shared: tuple[VariablePair | PaperPair, PermutationScheme], numbers: range
) -> np.ndarray:
    """The statistic, and the estimate, of each permutation."""
    pair, scheme = shared
    random, select = (
        np.random.default_rng([pair.settings.seed, numbers.start]),
        pair.settings.select,
    )
    orders = scheme.draw_orders(random, len(numbers))
    if isinstance(pair, VariablePair) and pair.as_batch:
        indexes = np.arange(len(orders))
        batch = pair.make_batch(
            pair.x.ranks, pair.y.ranks.reorder_rows(orders), 0 * indexes, indexes
        )
        estimates = select(batch)
        return np.array([compute_column_statistics(batch, estimates), estimates.mi])
    with limit_blas_threads():
        permuted = [(moved := pair.reorder_y(order), select(moved)) for order in orders]
        return np.array(
            [(compute_statistic(moved, estimate), estimate.mi) for moved, estimate in permuted]
        ).T


def needs_prewhitening(x: RankedVariable, y: RankedVariable, scheme: PermutationScheme) -> bool:
    """Under a trend or a unit root, the true order is the only shift without a break."""
    design = scheme.design
    if not (scheme.shifts and design.is_series):
        return False
    if design is not x.design or design.theiler:
        x, y = (RankedVariable(side.ranks, replace(design, theiler=0)) for side in (x, y))
    window = measure_dependence(x, y).window
    is_group_effect = design.has_groups and window >= design.total_count
    return not is_group_effect and bool(
        window >= _MAX_SHIFTED_WINDOW * design.group_sizes.mean() > 0
    )


def run_innovation_test(
    x: RankedVariable, y: RankedVariable, scheme: PermutationScheme, count: int, seed: int
) -> float:
    """The p-value for the correlation of the prewhitened series."""
    a, b = (RankedVariable(side.ranks, scheme.design).innovations.tracks for side in (x, y))
    scheme, random = (
        replace(scheme, design=scheme.design.take_rows(np.arange(a.shape[1]))),
        np.random.default_rng(seed),
    )
    orders = chain([np.arange(a.shape[1])], (scheme.draw_order(random) for _ in range(count)))
    observed, *statistics = (
        compute_innovation_statistics([a], [b.take(order, axis=1)]).item() for order in orders
    )
    return float(NullDistribution(np.sort(statistics)).compute_p_values(observed))
