"""The sparse incidence matrix of two covers, by community and by item."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from mutuo.clustering.contingency.kernels import compute_bucket_offsets
from mutuo.clustering.labels.covers import Cover, encode_members
from mutuo.runtime.jit import kernel


class Incidence(NamedTuple):
    """Two matrices in CSR form. The communities of b are numbered after those of a."""

    member_starts: np.ndarray  # by community
    members: np.ndarray
    community_starts: np.ndarray  # by item
    communities: np.ndarray  # ascending for each item
    a_community_count: int

    @property
    def item_count(self) -> int:
        return len(self.community_starts) - 1


def build_incidence(a: Cover, b: Cover) -> Incidence:
    members, item_count = encode_members(a, b)
    starts = np.array(list(accumulate(a.sizes + b.sizes, initial=0)))
    members = members[: _remove_duplicates(starts, members, np.zeros(item_count, np.int64))]
    return Incidence(starts, members, *_transpose(starts, members, item_count), len(a.sizes))


def merge_equivalent_items(incidence: Incidence) -> tuple[Incidence, np.ndarray]:
    """Keep one of the items that have the same communities. Also return their multiplicities.

    The members of each community are then in ascending order.
    """
    classes = np.zeros(incidence.item_count, np.int64)
    _refine_classes(*incidence[:2], classes, np.zeros(len(incidence.members) + 1, np.int64))
    _, items, multiplicities = np.unique(classes, return_index=True, return_counts=True)
    degrees = np.diff(incidence.community_starts)[items]
    starts = np.concatenate([[0], degrees.cumsum()])
    offsets = np.repeat(incidence.community_starts[items] - starts[:-1], degrees)
    communities = incidence.communities[np.arange(starts[-1]) + offsets]
    by_community = _transpose(starts, communities, len(incidence.member_starts) - 1)
    merged = Incidence(*by_community, starts, communities, incidence.a_community_count)
    return merged, multiplicities


def _transpose(
    starts: np.ndarray, indices: np.ndarray, column_count: int
) -> tuple[np.ndarray, np.ndarray]:
    transposed = np.empty(column_count + 1, np.int64), np.empty(len(indices), np.int64)
    _fill_transpose(starts, indices, *transposed)
    return transposed


@kernel
def _fill_transpose(
    starts: np.ndarray, indices: np.ndarray, column_starts: np.ndarray, rows: np.ndarray
) -> None:
    cursors = column_starts[1:]  # each advances from its column's start to that of the next
    column_starts[0] = 0
    compute_bucket_offsets(indices, 0, cursors)
    for row in range(len(starts) - 1):
        for column in indices[starts[row] : starts[row + 1]]:
            rows[cursors[column]] = row
            cursors[column] += 1


@kernel
def _remove_duplicates(starts: np.ndarray, indices: np.ndarray, last_row: np.ndarray) -> int:
    """Remove repeated indices from each row of a CSR matrix in place, and return the new length."""
    length, start = 0, 0
    for row in range(1, len(starts)):
        for index in indices[start : starts[row]]:
            if last_row[index] != row:
                last_row[index], indices[length] = row, index
                length += 1
        start, starts[row] = starts[row], length
    return length


@kernel
def _refine_classes(
    starts: np.ndarray, members: np.ndarray, classes: np.ndarray, successors: np.ndarray
) -> None:
    """Partition refinement: each community moves its members of a class to a new class."""
    class_count = 1
    for community in range(len(starts) - 1):
        first_new_class = class_count
        for item in members[starts[community] : starts[community + 1]]:
            if successors[classes[item]] < first_new_class:
                successors[classes[item]] = class_count
                class_count += 1
            classes[item] = successors[classes[item]]
