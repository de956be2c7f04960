"""The chain rule, I(L, C; Y) = I(L; Y) + I(C; Y | L), for columns of a table.

L holds a side's classes or, among a few numbers, the one that tells most.
"""

import math
from dataclasses import replace

import numpy as np

from mutuo.estimators.conditional.conditioner import Conditioner
from mutuo.estimators.estimate import Estimate
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.variable import RankedVariable
from mutuo.preprocessing.ranks import concatenate_ranks


def estimate_by_chain_rule(pair: VariablePair, floor: float = 0.0) -> Estimate:
    x_parts, y_parts, terms = _split_by_type(pair.x), _split_by_type(pair.y), []
    settings = pair.settings.exclude("chain")
    is_unmixed = len(x_parts) == len(y_parts) == 1
    if is_unmixed:
        is_first = np.arange(pair.x.column_count) == pair.matches.x[0]
        x_parts = [pair.x.select_columns(np.flatnonzero(mask)) for mask in (is_first, ~is_first)]
    if is_unmixed or not pair.y.is_discrete:
        settings = settings.exclude("difference")  # which would only return to this pair
    pair = replace(pair, settings=settings)
    for i, x in enumerate(x_parts):
        for j, y in enumerate(y_parts):
            if earlier := [part.ranks for part in x_parts[:i] + y_parts[:j]]:
                condition = RankedVariable(concatenate_ranks(earlier), pair.design)
                terms.append(
                    pair.settings.select(Conditioner(condition, pair.settings).make_pair(x, y))
                )
            else:
                terms.append(pair.estimate_between(x, y))
    terms = [term for term in terms if term.mi > 0]
    error = math.hypot(*(term.standard_error for term in terms))
    direction_count = max(sum(term.direction_count for term in terms), 1)
    null_error = math.hypot(*(term.null_error for term in terms))
    return Estimate(sum(term.mi for term in terms), error, null_error, error / 2, direction_count)


def has_mixed_types(side: RankedVariable) -> bool:
    is_class = _find_class_columns(side)
    return bool(
        is_class.any() and side.ranks.level_counts[~is_class].max(initial=0) > side.row_count / 10
    )


def _find_class_columns(side: RankedVariable) -> np.ndarray:
    return np.asarray(side.ranks.is_nominal | (side.ranks.level_counts == 2))


def _split_by_type(side: RankedVariable) -> list[RankedVariable]:
    if not has_mixed_types(side):
        return [side]
    is_class = _find_class_columns(side)
    return [side.select_columns(np.flatnonzero(mask)) for mask in (is_class, ~is_class)]
