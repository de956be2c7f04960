"""Comparing two clusterings."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from mutuo.clustering.contingency import kernels
from mutuo.clustering.contingency.counting import Cells, count_cells
from mutuo.clustering.contingency.crosstab import crosstab_to_cells, to_crosstab
from mutuo.clustering.contingency.noise import apply_noise_options
from mutuo.clustering.contingency.table import Table
from mutuo.clustering.contingency.volumes import count_volumes
from mutuo.clustering.labels.integers import to_short_integer_pair
from mutuo.clustering.labels.items import align_items
from mutuo.clustering.labels.labelling import Labels, get_pair_names, to_labelling
from mutuo.clustering.labels.noise import NoiseOptions
from mutuo.clustering.labels.weights import make_fractional_counts_error
from mutuo.clustering.results.comparison import Comparison
from mutuo.estimators.information import (
    NATS_PER_UNIT,
    compute_conditional_entropies,
    compute_fraction,
    compute_normalizer,
    decompose_entropy,
)
from mutuo.inputs.columns import merge_masks
from mutuo.runtime.choices import NORMS, UNITS, NoiseRule, Norm, Unit
from mutuo.runtime.errors import InputError, check_choice, check_confidence, format_count
from mutuo.runtime.keywords import suggest_keyword_spelling
from mutuo.runtime.threads import Executor, limit_threads

_DEFAULT_NOISE_OPTIONS = NoiseOptions()


class CompareOptions(TypedDict, total=False):
    """The options of `compare`."""

    weights: Any
    noise: object
    noise_as: NoiseRule
    ignore: object
    confidence: float | None
    norm: Norm
    unit: Unit
    threads: int | None
    executor: Executor | None


@suggest_keyword_spelling
def compare(
    a: Any,
    b: Any,
    *,
    weights: Any = None,
    noise: object = None,
    noise_as: NoiseRule = "cluster",
    ignore: object = None,
    confidence: float | None = None,
    norm: Norm = "arithmetic",
    unit: Unit = "bits",
    threads: int | None = None,
    executor: Executor | None = None,
) -> Comparison:
    """Compare clustering b with the reference a, by Meilă's VI and related scores.

    Clusters must not overlap; for those that do, see `compare_overlapping`.

    Args:
        a: A list or array of labels of any type and shape, a Series or mapping (matched by id),
            the members of each cluster, one-hot rows, a colour image, or an HDF5, zarr or Dask
            array (read in blocks).
        b: The same.
        weights: One for each item, at least 0, matched as labels are. An integer weight stands
            for that many items. Fractional weights allow only the scores that depend on ratios.
        noise: The label, or labels, of items that belong to no cluster, on either side.
        noise_as: Whether those are one "cluster", are "singletons", or "drop" out.
        ignore: Labels of a, such as a background, whose items are left out.
        confidence: The level, such as 0.95, of an `interval` for the VI of the population that
            the items (in an image, the segments) were independently drawn from. It uses
            Zhang's entropy estimator and Fay and Feuer's gamma intervals.
        norm: What NMI, AMI and RMI divide by: the "arithmetic" or "geometric" mean of the
            entropies, their "min" or "max", the "joint" entropy, or that of "x" (a) or "y" (b).
        unit: "bits" or "nats".
        threads: By default, one for each core.
        executor: A Dask client or `concurrent.futures` executor for the blocks of volumes.

    Examples:
        >>> round(compare([0, 0, 1, 1, 2, 2], list("aaabbb")).ari, 3)
        0.242
        >>> c = compare([0, 0, 1, 1], [0, 1, 0, 1], weights=[400, 100, 100, 400], confidence=0.95)
        >>> [round(value, 2) for value in (c.vi, *c.interval)]
        [1.44, 1.34, 1.55]
    """
    options = _validate_options(noise, noise_as, ignore, confidence, norm, unit)
    if (
        options is _DEFAULT_NOISE_OPTIONS
        and (weights is None and threads is None and executor is None)
        and (labels := to_short_integer_pair(a, b))
        and (table := Table.from_short_labels(*labels, get_pair_names(a, b)))
    ):
        return _build_comparison(table, [], norm, unit, confidence)
    with limit_threads(threads):
        table, notes, is_image = _tabulate(a, b, weights, options, executor)
        return _build_comparison(table, notes, norm, unit, confidence, is_image)


def vi(a: Any, b: Any, **options: Unpack[CompareOptions]) -> float:
    """Meilă's variation of information, in bits by default.

    Args:
        a: As in `compare`.
        b: As in `compare`.
        **options: Those of `compare`.

    Examples:
        >>> vi([0, 0, 1, 1], [0, 1, 2, 3])
        1.0
    """
    if not options and (labels := to_short_integer_pair(a, b)):
        buffers = kernels.allocate_buffers(len(labels[0]))
        cell_count, entropies, _ = kernels.summarize_labels(*labels, *buffers)
        if cell_count:
            return sum(compute_conditional_entropies(*entropies)) / NATS_PER_UNIT["bits"]
    return compare(a, b, **options).vi


@suggest_keyword_spelling
def compare_table(
    counts: Any,
    *,
    noise: object = None,
    noise_as: NoiseRule = "cluster",
    ignore: object = None,
    confidence: float | None = None,
    norm: Norm = "arithmetic",
    unit: Unit = "bits",
) -> Comparison:
    """`compare`, from an r × c table of counts whose rows are the reference.

    Args:
        counts: Nested lists, an array, a sparse matrix or a DataFrame. Totals are recognised and
            left out. Labels are a DataFrame's own, or else positions. A DataFrame may also have
            a row per cell: two labels and a count.
        noise: As in `compare`.
        noise_as: As in `compare`.
        ignore: As in `compare`.
        confidence: As in `compare`.
        norm: As in `compare`.
        unit: As in `compare`.

    Examples:
        >>> c = compare_table([[40, 10], [10, 40]])
        >>> round(c.vi, 4), round(c.nvi, 4)
        (1.4439, 0.8385)
    """
    options = _validate_options(noise, noise_as, ignore, confidence, norm, unit)
    crosstab = to_crosstab(counts)
    cells, notes = crosstab_to_cells(crosstab)
    table = _build_table(cells, crosstab.names, [crosstab.rows, crosstab.columns], options, notes)
    return _build_comparison(table, notes, norm, unit, confidence)


def _validate_options(
    noise: object, noise_as: str, ignore: object, confidence: float | None, norm: str, unit: Unit
) -> NoiseOptions:
    check_choice("norm", norm, NORMS)
    check_choice("unit", unit, UNITS)
    check_confidence(confidence)
    if confidence is not None and noise_as == "singletons":
        raise InputError(
            "With noise_as='singletons', VI grows without bound as items are added, so it has "
            "no interval; use noise_as='drop' or 'cluster'."
        )
    if noise is None and ignore is None and noise_as == "cluster":
        return _DEFAULT_NOISE_OPTIONS
    return NoiseOptions(noise, noise_as, ignore)


def _tabulate(
    a: Any, b: Any, weights: Any, options: NoiseOptions, executor: Executor | None
) -> tuple[Table, list[str], bool]:
    """Return the table, notes on it, and whether the items are pixels."""
    labellings = list(map(to_labelling, (a, b), get_pair_names(a, b), strict=True))
    (first, second), weights, unmatched, notes = align_items(labellings, weights)
    names, is_image = (first.name, second.name), first.is_image
    codes, unlabelled_count = (first.codes, second.codes), 0
    if weights is not None or first.missing is not None or second.missing is not None:
        first, second = first.load(), second.load()
        codes = first.codes.ravel(), second.codes.ravel()
        if (missing := merge_masks([first.missing, second.missing])) is not None:
            is_unlabelled = missing if unmatched is None else missing & ~unmatched
            unlabelled_count = int(np.count_nonzero(is_unlabelled))
            codes = codes[0][~missing], codes[1][~missing]
            weights = None if weights is None else weights[~missing]
    labels, table = [first.labels, second.labels], None
    if weights is not None:
        cells = count_cells(*codes, weights)
    elif options is _DEFAULT_NOISE_OPTIONS and (short_codes := to_short_integer_pair(*codes)):
        table = Table.from_short_labels(*short_codes, names, labels)
    if weights is None and table is None:
        cells = count_volumes(*codes, executor)
        unlabelled_count += math.prod(codes[0].shape) - int(cells.counts.sum())
    if unlabelled_count:
        notes.append(f"Left out {format_count(unlabelled_count, 'item')} with no label.")
    return table or _build_table(cells, names, labels, options, notes), notes, is_image


def _build_table(
    cells: Cells,
    names: Sequence[Hashable],
    labels: Sequence[Labels],
    options: NoiseOptions,
    notes: list[str],
) -> Table:
    """Apply `options`, and append their effects to `notes`."""
    cells, labels, noise_notes = apply_noise_options(options, cells, labels)
    notes += noise_notes
    return Table(cells, names, labels)


def _build_comparison(
    table: Table,
    notes: list[str],
    norm: str,
    unit: str,
    confidence: float | None,
    is_image: bool = False,
) -> Comparison:
    h_a, h_b, h_ab = table.entropies
    split, merge, mi, nvi = decompose_entropy(h_a, h_b, h_ab)
    is_identical, scale, interval = table.is_identical, NATS_PER_UNIT[unit], None
    if not is_identical and table.is_trivial:
        notes.append(
            "One side is a single cluster or all singletons: AMI is 0, even where it is 0/0."
        )
    if confidence is not None:
        low, high = _compute_interval(table, confidence := float(confidence), is_image, notes)
        interval = low / scale, high / scale
    # The __init__ of a frozen dataclass takes longer than counting 200 items.
    result = object.__new__(Comparison)
    vars(result).update(
        vi=(split + merge) / scale,
        nvi=nvi,
        split=split / scale,
        merge=merge / scale,
        mi=mi / scale,
        nmi=1.0 if is_identical else compute_fraction(mi, compute_normalizer(norm, h_a, h_b, h_ab)),
        homogeneity=compute_fraction(mi, h_a) if merge else 1.0,
        completeness=compute_fraction(mi, h_b) if split else 1.0,
        h_a=h_a / scale,
        h_b=h_b / scale,
        h_ab=h_ab / scale,
        n=table.n,
        unit=unit,
        norm=norm,
        notes=tuple(notes),
        table=table,
        interval=interval,
        confidence=confidence,
    )
    return result


def _compute_interval(
    table: Table, level: float, is_image: bool, notes: list[str]
) -> tuple[float, float]:
    """Return the limits in nats, and append their assumptions to `notes`."""
    from mutuo.clustering.inference.interval import compute_interval  # imports SciPy

    if not table.has_integer_counts:
        raise make_fractional_counts_error("An interval")
    low, high = compute_interval(table, level, is_image)
    units = "segments" if is_image else "items"
    notes.append(
        f"The interval is for the VI of the population, if the {units} are independent draws from "
        "it. A sample's VI tends to be lower."
    )
    if math.isinf(high):
        notes.append(f"There are too few {units} for so many clusters to set an upper limit.")
    return low, high
