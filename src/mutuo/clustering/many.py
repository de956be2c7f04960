"""Comparing many clusterings of the same items."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from mutuo.clustering.contingency.runs import TableSummary, encode_runs
from mutuo.clustering.contingency.table import Table
from mutuo.clustering.labels.items import align_items
from mutuo.clustering.labels.labelling import to_labelling
from mutuo.clustering.labels.noise import NoiseOptions
from mutuo.clustering.results.run_comparison import RunComparison
from mutuo.estimators.information import NATS_PER_UNIT, decompose_entropy
from mutuo.inputs.columns import get_named_parts, to_array
from mutuo.runtime.choices import NORMS, UNITS, NoiseRule, Norm, Unit
from mutuo.runtime.errors import InputError, check_choice, make_unknown_name_error
from mutuo.runtime.keywords import suggest_keyword_spelling


@suggest_keyword_spelling
def compare_many(
    runs: Any,
    *,
    weights: Any = None,
    noise: object = None,
    noise_as: NoiseRule = "cluster",
    ignore: object = None,
    norm: Norm = "arithmetic",
    unit: Unit = "bits",
    threads: int | None = None,
) -> RunComparison:
    """Meilă's VI and related scores between every two runs, their consensus and stability.

    Args:
        runs: A data frame with a column per run, a mapping of name to labelling, or a list or
            array of labellings.
        weights: As in `compare`, or the name of the column of `runs` that holds them.
        noise: As in `compare`.
        noise_as: As in `compare`.
        ignore: Labels of the first run, such as a background, whose items are left out.
        norm: What AMI divides by, as in `compare`; "x" is the row's run and "y" the column's.
        unit: "bits" or "nats".
        threads: By default, one for each core.

    Examples:
        >>> compare_many({"fine": [0, 1, 2, 3], "middle": [0, 0, 1, 1], "one": [0] * 4}).medoid
        'middle'
    """
    check_choice("norm", norm, NORMS)
    check_choice("unit", unit, UNITS)
    options, named_runs = NoiseOptions(noise, noise_as, ignore), _name_runs(runs)
    if isinstance(weights, str):
        if weights not in (names := [name for name, _ in named_runs]):
            raise make_unknown_name_error("column", weights, names)
        weights = named_runs.pop(names.index(weights))[1]
    if len(named_runs) < 2:
        raise InputError(f"compare_many needs at least two runs; got {len(named_runs)}.")
    items = align_items([to_labelling(data, name) for name, data in named_runs], weights)
    encoded, notes = encode_runs(items, options, threads)
    vi, nvi, n = encoded.score_pairs(_compute_distances, "pairs")
    np.fill_diagonal(n, encoded.totals)
    if n.min() < n.max() * (1 - 1e-12):  # sums of fractional weights differ by rounding
        notes.append("Each pair is compared on the items that both runs label; `n` counts them.")
    vi /= NATS_PER_UNIT[unit]
    mean_vi = np.sort(vi).sum(axis=1) / (len(named_runs) - 1)
    return RunComparison(
        names=encoded.names,
        vi=vi,
        nvi=nvi,
        n=n.astype(encoded.totals.dtype),
        mean_vi=mean_vi,
        medoid=encoded.names[int(mean_vi.argmin())],
        unit=unit,
        notes=tuple(notes),
        norm=norm,
        runs=encoded,
    )


def _compute_distances(i: int, j: int, table: Table | TableSummary) -> tuple[float, float, float]:
    """Return VI in nats, NVI and the number of items."""
    split, merge, _, nvi = decompose_entropy(*table.entropies)
    return split + merge, nvi, table.n


def _name_runs(runs: Any) -> list[tuple[Hashable, Any]]:
    if isinstance(runs, Mapping) or hasattr(runs, "columns"):
        return get_named_parts(runs) or []
    rows = runs if isinstance(runs, list | tuple) else to_array(runs, "runs")
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and len(rows) > max(10 * rows.shape[1], 200):
        raise InputError(
            f"runs has shape {rows.shape}, which is {len(rows):,} runs of {rows.shape[1]} "
            "items; if each column is a run, pass runs.T."
        )
    names = [getattr(run, "name", None) for run in rows]
    are_unique = len(set(names) - {None}) == len(names)
    return list(zip(names if are_unique else range(len(names)), rows, strict=True))
