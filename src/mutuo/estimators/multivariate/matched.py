"""The sum over single columns that match one to one."""

from collections.abc import Sequence

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch
from mutuo.estimators.estimate import Estimate, Values, stack_estimates
from mutuo.estimators.multivariate.summation import sum_pairs
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.variable_batch import VariableBatch
from mutuo.preprocessing.autocorrelation import SerialDependence
from mutuo.runtime.batches import map_groups


def estimate_matched_columns(batch: VariableBatch, floor: Values = 0.0) -> Estimate:
    keys = [
        (pair.x.location.table, pair.y.location.table, pair.is_gaussian) for pair in batch.pairs
    ]
    return stack_estimates(
        sum_pairs(
            mi,
            (pair.x.ranks.scores, pair.y.ranks.scores),
            pair.matches[:2],
            pair,
            1.02 * pair_floor,
            has_own_columns=True,
        )
        for pair, mi, pair_floor in zip(
            batch.pairs,
            map_groups(_estimate_columns, keys, batch.pairs),
            (np.zeros(len(batch)) + floor).tolist(),
            strict=True,
        )
    )


def _estimate_columns(pairs: Sequence[VariablePair]) -> list[np.ndarray]:
    """By pair, the MI of each match. All are one batch of the same two tables."""
    first, counts = pairs[0], [len(pair.matches.x) for pair in pairs]
    dependence = VariableBatch(pairs).dependence
    columns = ColumnBatch(
        first.x.location.table,
        first.y.location.table,
        np.concatenate([pair.x.location.indexes[pair.matches.x] for pair in pairs]),
        np.concatenate([pair.y.location.indexes[pair.matches.y] for pair in pairs]),
        first.design,
        SerialDependence(*(field.repeat(counts) for field in dependence)),
        first.settings.k,
        "gaussian" if first.is_gaussian else "auto",  # the screens have ruled out anything else
    )
    mi, stops = first.settings.select(columns).mi, np.cumsum(counts).tolist()
    return [mi[stop - count : stop] for count, stop in zip(counts, stops, strict=True)]
