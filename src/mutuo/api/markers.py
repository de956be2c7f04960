"""The features that mark each class against the rest."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas

from mutuo.api.ranking import estimate_features
from mutuo.estimators import linalg
from mutuo.estimators.information import NATS_PER_UNIT
from mutuo.estimators.markers import Entries, score_markers
from mutuo.inference.fdr import compute_q_values
from mutuo.inputs.blocks import Blocks, SparseColumn, split_named_columns
from mutuo.inputs.columns import Column, merge_masks
from mutuo.inputs.tables import Table, select_anndata_matrix, to_table
from mutuo.inputs.variables import Variable, check_lengths, check_same_order
from mutuo.network.basis import make_basis, orthonormalize
from mutuo.pairwise.dataset import ROW_OPTIONS, Dataset
from mutuo.pairwise.options import Keywords, Options
from mutuo.pairwise.records import convert_records
from mutuo.runtime.blas import limit_blas_threads
from mutuo.runtime.errors import InputError
from mutuo.runtime.threads import limit_threads

_MIN_MEAN_CLASS_SIZE = 2

type _Statistics = dict[str, np.ndarray]  # each is (feature, class)


def rank_markers(
    data: Any,
    labels: Any,
    *,
    blocks: Blocks | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    **options: Unpack[Keywords],
) -> "pandas.DataFrame":
    """Each feature's information about each class against the rest, best first within a class.

    The columns are `label`, `feature`, `mi` and `direction`: +1 if the feature is higher in the
    class than in the rest, and -1 if it is lower. A feature without an order has +1.
    `permutations` adds `p_value` and `q_value`, and `confidence` adds `low` and `high`.

    Args:
        data: The features, in any form that `mutual_info_matrix` takes.
        labels: Each row's class, or the name of that column in `data` or in an AnnData's `.obs`.
            A row without a label is dropped.
        blocks: As in `mutual_info_matrix`.
        layer: As in `mutual_info_matrix`.
        use_raw: As in `mutual_info_matrix`.
        **options: See `Keywords`. Any but `unit`, `seed` and `threads` costs a `rank_features`
            for each class, where otherwise all classes share one sort of each numeric feature.

    Examples:
        >>> kinds = np.repeat(["B", "T", "NK"], 100)
        >>> a, b = np.random.default_rng(0).normal(size=(2, 300))
        >>> genes = {"a": a + 3 * (kinds == "B"), "b": b + 3 * (kinds == "T")}
        >>> markers = rank_markers(genes, kinds)
        >>> markers.query("label == 'B'")[["feature", "direction"]].values.tolist()
        [['a', 1], ['b', -1]]
    """
    settings = Options.from_keywords(options)
    check_same_order({"data": data, "labels": labels})
    table = to_table(select_anndata_matrix(data, layer, use_raw), blocks)
    features, labels = split_named_columns(table.variables, labels, "labels", table.annotations)
    target = Variable.from_input(labels, "labels")
    check_lengths([target, *features])
    classes, class_names = _encode_classes(target)

    is_plain = (
        replace(settings, unit="nats", seed=0) == Options()
        and all(options.get(name) is None for name in (*ROW_OPTIONS, "executor"))
        and not table.origin.series
    )
    is_sortable = np.array([is_plain and _is_sortable(feature) for feature in features])
    parts = []
    with limit_threads(options.get("threads")):
        if sortable := [features[index] for index in np.flatnonzero(is_sortable)]:
            parts.append(_score_by_sorting(sortable, classes, settings.unit))
        if others := [features[index] for index in np.flatnonzero(~is_sortable)]:
            parts.append(_score_by_class(replace(table, variables=others), classes, options))
    markers = _tabulate_markers(parts, class_names)
    markers.attrs["unit"] = settings.unit
    return markers


def _encode_classes(target: Variable) -> tuple[np.ndarray, list[Hashable]]:
    """Each row's class index, or -1; and the classes that occur, sorted."""
    if target.width > 1:
        raise InputError(f"labels must be one column; got {target.width}.")
    column = target.columns[0].as_labels()
    names = list(column.labels or ())
    codes = column.values if column.missing is None else np.where(column.missing, -1, column.values)
    present = np.flatnonzero(np.bincount(codes + 1)[1:]).tolist()
    if len(present) < 2:
        raise InputError(f"labels must have at least two classes; got {len(present)}.")
    if len(present) * _MIN_MEAN_CLASS_SIZE > np.count_nonzero(codes >= 0):
        raise InputError(
            f"labels has {len(present):,} distinct values in {len(codes):,} rows, so they are not "
            "classes; for a numeric target use rank_features."
        )
    with suppress(TypeError):  # labels of mixed types stay in order of appearance
        present = sorted(present, key=names.__getitem__)
    with suppress(TypeError, ValueError):  # so that "10" follows "9"
        present = sorted(present, key=lambda index: float(names[index]))
    indexes = np.full(len(names) + 1, -1, np.int32)
    indexes[present] = np.arange(len(present))
    return indexes[codes], [names[index] for index in present]


def _is_sortable(feature: Variable) -> bool:
    if isinstance(feature, SparseColumn):
        return True
    if feature.width > 1:
        return False
    [column] = feature.columns
    return column.labels is None and column.missing is None and not column.period


def _score_by_sorting(
    features: list[Variable], classes: np.ndarray, unit: str
) -> tuple[list[Variable], _Statistics]:
    every_row = np.arange(len(classes), dtype=np.int32)

    def get_entries(feature: Variable) -> Entries:
        if isinstance(feature, SparseColumn):
            return feature.get_entries()
        return every_row, feature.columns[0].values

    mi, auc = score_markers(features, get_entries, classes)
    return features, {"mi": mi / NATS_PER_UNIT[unit], "shift": auc - 0.5}


def _score_by_class(
    table: Table, classes: np.ndarray, options: Keywords
) -> tuple[list[Variable], _Statistics]:
    """By the estimators of `rank_features`, under one sampling design."""
    class_count = classes.max() + 1
    target = Column("labels", np.maximum(classes, 0), labels=range(class_count))
    dataset = Dataset.from_table(table, None, options, labels=target.without(classes < 0))
    *features, ordered = dataset.variables
    [target] = ordered.columns
    indicators = (target.values == np.arange(class_count)[:, None]).astype(np.int8)

    def estimate_class(indicator: np.ndarray) -> _Statistics:
        column = replace(target, values=indicator, labels=[False, True])
        variables = [*features, Variable("labels", [column])]
        records, _ = estimate_features(
            dataset.replace_variables(variables, dataset.condition), "category"
        )
        return convert_records(records, dataset.options)

    by_class = [estimate_class(indicator) for indicator in indicators]
    statistics = {
        name: np.column_stack([clas[name] for clas in by_class])
        for name in ("mi", "p_value", "low", "high")
        if name in by_class[0]
    }
    with limit_blas_threads():
        return features, statistics | {"shift": _compute_shifts(dataset, indicators)}


def _compute_shifts(dataset: Dataset, indicators: np.ndarray) -> np.ndarray:
    """The covariance of each feature's ranks with each indicator's residual on what is given."""
    *features, target = dataset.variables
    design, condition = dataset.design, dataset.condition
    weights = np.zeros(design.total_count)
    weights[slice(None) if design.rows is None else design.rows] = (
        1 if design.weights is None else design.weights
    )
    regressors = [np.ones((1, design.total_count))]
    if condition is not None:
        regressors.append(make_basis(condition).regressors)
    missing = merge_masks([target.missing, condition.missing if condition else None])
    if missing is not None:
        weights[missing] = 0
    roots = np.sqrt(weights / weights.mean())
    basis = orthonormalize(np.concatenate(regressors) * roots)
    residuals = linalg.project_out(indicators * roots, basis) * roots
    return np.array([residuals @ _compute_midranks(feature) for feature in features])


def _compute_midranks(feature: Variable) -> np.ndarray:
    """Centered, and 0 where the feature is missing or has no order. Two labels are sorted."""
    column, *others = feature.columns
    if others or column.period or len(column.labels or ()) > 2:
        return np.zeros(feature.n)
    is_descending = column.labels and str(column.labels[0]) > str(column.labels[-1])
    rows = slice(None) if column.missing is None else ~column.missing
    _, levels, sizes = np.unique(column.values[rows], return_inverse=True, return_counts=True)
    midranks = np.zeros(feature.n)
    midranks[rows] = (sizes.cumsum() - (sizes + sizes.sum()) / 2)[levels]
    return -midranks if is_descending else midranks


def _tabulate_markers(
    parts: Sequence[tuple[list[Variable], _Statistics]], class_names: list[Hashable]
) -> "pandas.DataFrame":
    names = [feature.name for features, _ in parts for feature in features]
    statistics = {
        name: np.concatenate([statistic[name] for _, statistic in parts]).T for name in parts[0][1]
    }
    # Features of equal MI, as those with none, come by their shift of rank.
    order = np.lexsort([-np.abs(statistics["shift"]), -statistics["mi"]])
    columns = {
        name: np.take_along_axis(values, order, 1).ravel() for name, values in statistics.items()
    }
    if "p_value" in columns:
        columns["q_value"] = compute_q_values(columns["p_value"])
    return pandas.DataFrame(
        {
            "label": pandas.Index(class_names, tupleize_cols=False).repeat(len(names)),
            "feature": pandas.Index(names, tupleize_cols=False).take(order.ravel()),
            "mi": columns.pop("mi"),
            "direction": np.where(columns.pop("shift") < 0, -1, 1),
            **columns,
        }
    )
