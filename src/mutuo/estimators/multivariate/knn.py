"""The KSG estimator on all the columns at once, while they are few."""

import math

import numpy as np

from mutuo.estimators.estimate import Estimate, Values, stack_estimates
from mutuo.estimators.multivariate.search import Sample, search_samples
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.variable_batch import VariableBatch

_MIN_PILOT_ROWS, _MAX_PILOT_ROWS = 400, 2500


def estimate_joint_knn(batch: VariableBatch, floor: Values = 0.0) -> Estimate:
    """For a large Gaussian sample, a pilot search first shows whether it can exceed `floor`."""
    floors = dict(zip(batch.pairs, (np.zeros(len(batch)) + floor).tolist(), strict=True))
    pilots = {pair: sample for pair in floors if (sample := _draw_pilot(pair, floors[pair]))}
    searches = search_samples(list(pilots.values()), batch.settings.k)
    for (pair, pilot), search in zip(pilots.items(), searches, strict=True):
        if search.mi < floors[pair] + 1.5 / math.sqrt(pilot.row_count):
            del floors[pair]
    VariablePair.search.get_all(list(floors))
    return stack_estimates(
        pair.search.estimate(min_extrapolated=max(floors[pair] + 0.03, 0.25))
        if pair in floors
        else Estimate(math.nan)
        for pair in batch.pairs
    )


def _draw_pilot(pair: VariablePair, floor: float) -> Sample | None:
    """With a `floor` of 0, only a pilot that has the power of the whole search may decide."""
    count = int(max(2 * pair.effective_count, _MIN_PILOT_ROWS))
    count = min(count, _MAX_PILOT_ROWS) if floor else count
    if pair.row_count > 2 * count and pair.is_gaussian:
        return Sample(*pair.points, pair.sampler, pair.sample_rows(count))
    return None
