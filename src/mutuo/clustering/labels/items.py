"""Aligning the items of several clusterings and their weights, by id or by position."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mutuo.clustering.labels.integers import is_same_index
from mutuo.clustering.labels.labelling import REPEATED_ID_REMEDY, Labelling
from mutuo.clustering.labels.weights import to_weights
from mutuo.inputs.alignment import align_ids
from mutuo.inputs.columns import merge_masks
from mutuo.runtime.errors import InputError, format_count


class AlignedItems(NamedTuple):
    labellings: list[Labelling]
    weights: np.ndarray | None  # flat; 0 for an item without a weight
    unmatched: np.ndarray | None  # whether a clustering, or the weights, lacks the item's id
    notes: list[str]

    @property
    def ids(self) -> Any:
        return next((run.ids for run in self.labellings if run.ids is not None), None)


def align_items(labellings: list[Labelling], weights: Any) -> AlignedItems:
    """Put the same items in the same order. `weights` is any container, or None."""
    values = None
    if weights is None:
        aligned, notes = _align_labellings(labellings)
    else:
        indices, values = to_weights(weights)
        aligned, notes = _align_labellings([*labellings, indices])
        indices = aligned[-1]
        if indices.ids is not None or indices.missing is not None:  # else the order is unchanged
            values = values[indices.codes]
        if indices.missing is not None:
            values[indices.missing] = 0
    unmatched = merge_masks([labelling.unmatched for labelling in aligned])
    return AlignedItems(aligned[: len(labellings)], values, unmatched, notes)


def _align_labellings(labellings: list[Labelling]) -> tuple[list[Labelling], list[str]]:
    keyed = [labelling for labelling in labellings if labelling.ids is not None]
    positional = [labelling for labelling in labellings if labelling.ids is None]
    notes = [note for labelling in labellings for note in labelling.notes]
    if positional and any(isinstance(labelling.ids, list) for labelling in keyed):
        # Sets and mappings are unordered, so their ids must be positions in the other inputs.
        _check_ids_are_positions(keyed, positional)
        labellings = [
            replace(run, ids=list(range(run.codes.shape[0]))) if run.ids is None else run
            for run in labellings
        ]
    elif all(_have_same_ids(keyed[0], other) for other in keyed[1:]):
        _check_shapes(labellings)
        return labellings, notes
    elif positional:
        raise InputError(
            f"{positional[0].name} has no ids, and the others list theirs in different orders."
        )
    aligned, alignment_notes = _align_by_id(labellings)
    return aligned, notes + alignment_notes


def _check_ids_are_positions(keyed: list[Labelling], positional: list[Labelling]) -> None:
    name, item_count = positional[0].name, positional[0].codes.shape[0]
    are_integers = all(isinstance(item, int | np.integer) for run in keyed for item in run.ids)
    if not are_integers or any(len(run.codes.shape) > 1 for run in positional):
        raise InputError(
            f"{keyed[0].name} names its items and {name} does not; "
            "give both ids, as mappings or Series."
        )
    for run in keyed:
        if len(run.ids) and min(run.ids) > 0 and max(run.ids) == item_count:
            raise InputError(
                f"{run.name} numbers its items from 1, and positions in {name} start at 0; "
                f"give {name} ids too, as dict(enumerate(labels, 1))."
            )


def _have_same_ids(first: Labelling, second: Labelling) -> bool:
    a, b = first.ids, second.ids
    return a is b if isinstance(a, list) or isinstance(b, list) else is_same_index(a, b)


def _check_shapes(labellings: list[Labelling]) -> None:
    first = labellings[0]
    for other in labellings:
        if tuple(other.codes.shape) != tuple(first.codes.shape):
            shapes = [" × ".join(f"{size:,}" for size in run.codes.shape) for run in (first, other)]
            raise InputError(
                f"{first.name} has {shapes[0]} items and {other.name} has {shapes[1]}; "
                "they must label the same items, or carry ids to match them by."
            )
    if 0 in first.codes.shape:
        raise InputError(f"{first.name} is empty: there are no items to compare.")


def _align_by_id(labellings: list[Labelling]) -> tuple[list[Labelling], list[str]]:
    id_lists = [run.ids if isinstance(run.ids, list) else run.ids.tolist() for run in labellings]
    alignment = align_ids(id_lists, [run.name for run in labellings], REPEATED_ID_REMEDY)
    aligned, notes = [], []
    for run, ids, rows in zip(labellings, id_lists, alignment.rows, strict=True):
        aligned.append(replace(run.take(rows), ids=alignment.ids))
        if absent_count := len(rows) - len(ids):
            absent = format_count(absent_count, "item")
            notes.append(f"Left out {absent} with no such id in {run.name}.")
    return aligned, notes
