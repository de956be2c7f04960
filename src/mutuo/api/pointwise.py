"""Which rows carry the information."""

import math
from typing import Any, Literal

import numpy as np

from mutuo.api.pair import estimate_one_pair
from mutuo.estimators import pointwise
from mutuo.estimators.gaussian import estimate_gaussian
from mutuo.estimators.information import NATS_PER_UNIT
from mutuo.estimators.pair import Settings, VariablePair, measure_dependence
from mutuo.estimators.paper import PaperPair
from mutuo.estimators.selection import select_estimate
from mutuo.estimators.variable_batch import VariableBatch
from mutuo.inputs.variables import get_missing_mask
from mutuo.pairwise.blocks import VariableBlock
from mutuo.pairwise.dataset import Dataset
from mutuo.pairwise.options import Keywords, Options
from mutuo.runtime.blas import limit_blas_threads
from mutuo.runtime.choices import Method, Unit

_MIN_GAUSSIAN_SHARE = 0.9


def pointwise_mutual_info(
    x: Any,
    y: Any,
    *,
    method: Method = "auto",
    k: int = 5,
    theiler: int | Literal["auto"] | None = None,
    time: Any = None,
    groups: Any = None,
    unit: Unit = "nats",
    seed: int = 0,
) -> np.ndarray:
    """How much likelier each row's x and y are together than apart: ln p(x, y) / (p(x) p(y)).

    Their mean is `mutual_info(x, y).mi`. They come from the normal model where that explains
    the estimate, and otherwise from counts in cells or among neighbours, all moved by one amount to
    have that mean. Single values are noisy, so look at runs or groups of rows.

    Args:
        x: As in `mutual_info`.
        y: As in `mutual_info`.
        method: See `Keywords`. For "ksg", these are the terms of the paper's sum.
        k: See `Keywords`.
        theiler: See `Keywords`.
        time: See `Keywords`.
        groups: See `Keywords`.
        unit: See `Keywords`.
        seed: See `Keywords`.

    Returns:
        A value for each row, in the order given; NaN where a value is missing.

    Examples:
        >>> x, y = list("aaaabbbb") * 50, list("aaabbbba") * 50
        >>> pointwise_mutual_info(x, y, theiler=0)[:4].round(1)
        array([ 0.4,  0.4,  0.4, -0.7])
    """
    keywords = Keywords(
        method=method, k=k, theiler=theiler, time=time, groups=groups, unit=unit, seed=seed
    )
    dataset = Dataset.from_variables({"x": x, "y": y}, keywords)
    result, missing = estimate_one_pair(dataset), get_missing_mask(dataset.variables)
    rows = np.arange(dataset.design.total_count) if missing is None else np.flatnonzero(~missing)
    terms = np.zeros(len(rows))
    if result.mi and math.isfinite(result.mi):
        design = (
            dataset.design
            if dataset.design.rows is None
            else Dataset.from_variables({"x": x, "y": y}, keywords | {"keep_copies": True}).design
        )
        with limit_blas_threads():
            block = VariableBlock(dataset.variables, design.take_rows(rows))
            terms = (
                _compute_terms(block, dataset.options, result.mi * NATS_PER_UNIT[unit])
                / NATS_PER_UNIT[unit]
            )
    values = np.full(dataset.design.total_count, np.nan)
    values[rows if dataset.input_rows is None else dataset.input_rows[rows]] = (
        terms - terms.mean() + result.mi
    )
    return values


def _compute_terms(block: VariableBlock, options: Options, mi: float) -> np.ndarray:
    settings = Settings(select_estimate, options.method, options.k, options.seed)
    x, y = block.get_ranked(0), block.get_ranked(1)
    if options.method == "ksg":
        a, b = (block.get_standardized(index, options.seed)[1] for index in range(2))
        counts = PaperPair(a, b, None, block.design, measure_dependence(x, y), settings).counts
        assert counts
        return counts.compute_terms()
    pair = VariablePair.from_variables(x, y, settings)
    is_continuous = all(side.is_numeric and not side.is_discrete for side in (x, y))
    if options.method == "gaussian" or (
        is_continuous and estimate_gaussian(VariableBatch([pair])).mi[0] > _MIN_GAUSSIAN_SHARE * mi
    ):
        return pointwise.compute_gaussian_terms(pair)
    return pointwise.compute_counted_terms(
        VariablePair.from_variables(x.decode_one_hot(), y.decode_one_hot(), settings)
    )
