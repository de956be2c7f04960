"""Compiled moves of items between the clusters of a consensus.

With f(c) = c ln c, the VI between the consensus and a run of n items is a constant plus
[Σ f(cluster) - 2 Σ f(cell)] / n, so a move changes only the cells that its items leave and enter.
The tables of all runs are stacked: a row is a cluster of a run, and a column one of the consensus.
"""

import math
from typing import NamedTuple

import numpy as np

from mutuo.clustering.consensus.cell_index import SparseTable, add_to_cell, find_position
from mutuo.clustering.contingency.runs import MISSING, SINGLETON
from mutuo.runtime.jit import helper_kernel, inline_kernel, kernel

# Only the largest cells of a row propose a target, which bounds the cost of a move.
SEARCH_DEPTH = 16
_SCREENING_DEPTH = 6  # enough to show that most groups should stay
_CELLS_PER_LOOKUP = 4  # that can be scanned in the time of one hash lookup
_NEW_CLUSTER = -3
_NOT_CANDIDATE = -1.0
_MAX_TABULATED_COUNT = 1 << 16


class Atoms(NamedTuple):
    """Sets of items that have the same label in every run.

    A support is a set of items that some runs label. Without missing labels there is only one.
    """

    rows: np.ndarray  # by atom and run: a row of the table, MISSING or SINGLETON
    weights: np.ndarray  # integers
    row_scales: np.ndarray  # 1 / n of the row's run
    support_runs: np.ndarray  # by support: one run that has it
    support_scales: np.ndarray  # by support: the sum of 1 / n over its runs
    f_table: np.ndarray  # f of small counts


class Consensus(NamedTuple):
    labels: np.ndarray  # by atom; MISSING until it is assigned
    sizes: np.ndarray  # by cluster and support
    atom_counts: np.ndarray  # by cluster
    free_clusters: np.ndarray  # the number of empty clusters, followed by a stack of them


class Group(NamedTuple):
    """Workspace for the atoms that move together."""

    rows: np.ndarray  # those that hold the atoms
    row_weights: np.ndarray
    support_weights: np.ndarray
    candidates: np.ndarray  # clusters to which the group might move
    gains: np.ndarray  # by cluster: the change in Σ f(cell) / n if the group joins it


def allocate_group(row_count: int, support_count: int, cluster_count: int) -> Group:
    return Group(
        rows=np.empty(row_count, np.int64),
        row_weights=np.zeros(row_count, np.int64),
        support_weights=np.zeros(support_count, np.int64),
        candidates=np.empty(cluster_count, np.int64),
        gains=np.full(cluster_count, _NOT_CANDIDATE),
    )


def tabulate_f(max_count: int) -> np.ndarray:
    _fill_f_table(f_table := np.empty(min(max_count + 1, _MAX_TABULATED_COUNT)))
    return f_table


@kernel
def _fill_f_table(f_table: np.ndarray) -> None:
    for count in range(len(f_table)):
        f_table[count] = count * math.log(max(count, 1))


@inline_kernel
def _f(count: int, f_table: np.ndarray) -> float:
    return float(f_table[np.uint64(count)]) if count < len(f_table) else count * math.log(count)


@inline_kernel
def _compute_join_gain(count: int, added: int, f_table: np.ndarray) -> float:
    return _f(count + added, f_table) - _f(count, f_table) - _f(added, f_table)


@kernel
def move_groups(
    order: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    allow_singletons: bool,
    min_saving: float,
    atoms: Atoms,
    consensus: Consensus,
    table: SparseTable,
    group: Group,
) -> float:
    """Move each group to its entry of `targets` or, if that is empty, to its best cluster.

    Group i is order[starts[i]:starts[i + 1]], whose atoms share a cluster. Returns the decrease
    in the sum of VI over the runs.
    """
    total_saving = 0.0
    for index in range(len(starts) - 1):
        members = order[starts[index] : starts[index + 1]]
        source = consensus.labels[members[0]]
        rows = group.rows[: _load_group(members, atoms, group)]
        if len(targets):
            target = targets[index]
        else:
            for depth in (_SCREENING_DEPTH, SEARCH_DEPTH):
                candidate_count = _find_candidates(source, rows, depth, atoms, table, group)
                if depth == SEARCH_DEPTH:
                    _complete_gains(source, rows, candidate_count, atoms, table, group)
                target, saving = _choose_target(
                    source, rows, candidate_count, allow_singletons, atoms, consensus, group
                )
                if saving <= min_saving:
                    target, saving = source, 0.0
                    break
            total_saving += saving if source != MISSING else 0.0
        if target == _NEW_CLUSTER:
            target = consensus.free_clusters[consensus.free_clusters[0]]
            consensus.free_clusters[0] -= 1
        if target != source:
            _update_cluster(source, -1, len(members), rows, consensus, table, group)
            _update_cluster(target, 1, len(members), rows, consensus, table, group)
            for atom in members:
                consensus.labels[atom] = target
        for row in rows:
            group.row_weights[row] = 0
    return total_saving


@inline_kernel
def _load_group(members: np.ndarray, atoms: Atoms, group: Group) -> int:
    """Fill the rows and weights of `group`, and return the number of rows."""
    row_count = 0
    for support in range(len(atoms.support_runs)):
        group.support_weights[support] = 0
    for atom in members:
        rows, weight = atoms.rows[atom], atoms.weights[atom]
        for row in rows:
            if row >= 0:
                if not group.row_weights[np.uint32(row)]:
                    group.rows[row_count] = row
                    row_count += 1
                group.row_weights[np.uint32(row)] += weight
        for support in range(len(atoms.support_runs)):
            is_labelled = rows[atoms.support_runs[support]] != MISSING
            group.support_weights[support] += weight * is_labelled
    return row_count


@inline_kernel
def _compute_cell_gain(count: int, weight: int, is_source: bool, f_table: np.ndarray) -> float:
    """Return the gain of a cell if `weight` joins it. The source's cell includes it already."""
    return max(_compute_join_gain(count - weight * is_source, weight, f_table), 0.0)


@inline_kernel
def _find_candidates(
    source: int, rows: np.ndarray, depth: int, atoms: Atoms, table: SparseTable, group: Group
) -> int:
    """List `source` and the clusters in the first `depth` cells of each row, with those gains."""
    count = 0
    if source >= 0:
        group.gains[source], group.candidates[0], count = 0.0, source, 1
    for row in rows:
        weight, scale, start = group.row_weights[row], atoms.row_scales[row], table.row_starts[row]
        for cell in range(np.uint64(start), np.uint64(start + min(table.row_lengths[row], depth))):
            cluster = np.uint32(table.columns[cell])
            if group.gains[cluster] < 0:
                group.gains[cluster], group.candidates[count] = 0.0, cluster
                count += 1
            gain = _compute_cell_gain(table.counts[cell], weight, cluster == source, atoms.f_table)
            group.gains[cluster] += scale * gain
    return count


@helper_kernel
def _complete_gains(
    source: int, rows: np.ndarray, count: int, atoms: Atoms, table: SparseTable, group: Group
) -> None:
    """Add the gains of the `count` candidates from the cells beyond SEARCH_DEPTH."""
    for row in rows:
        weight, scale, start = group.row_weights[row], atoms.row_scales[row], table.row_starts[row]
        remaining = table.row_lengths[row] - SEARCH_DEPTH
        use_lookups = remaining > _CELLS_PER_LOOKUP * count
        for index in range(count if use_lookups else remaining):
            position = SEARCH_DEPTH + index
            if use_lookups:
                position = find_position(table, row, group.candidates[index])
            if position >= SEARCH_DEPTH:
                cell = np.uint64(start + position)
                cluster = np.uint32(table.columns[cell])
                if group.gains[cluster] >= 0:
                    is_source = cluster == source
                    gain = _compute_cell_gain(table.counts[cell], weight, is_source, atoms.f_table)
                    group.gains[cluster] += scale * gain


@inline_kernel
def _choose_target(
    source: int,
    rows: np.ndarray,
    candidate_count: int,
    allow_singletons: bool,
    atoms: Atoms,
    consensus: Consensus,
    group: Group,
) -> tuple[int, float]:
    """Return the best target and its saving, and reset the gains. A new cluster costs 0."""
    singleton_cost = math.inf
    if allow_singletons:
        singleton_cost = 0.0
        for row in rows:
            singleton_cost += 2 * atoms.row_scales[row] * _f(group.row_weights[row], atoms.f_table)
        for support in range(len(group.support_weights)):
            weight = group.support_weights[support]
            singleton_cost -= atoms.support_scales[support] * _f(weight, atoms.f_table)
    best, best_cost = (SINGLETON, singleton_cost) if singleton_cost <= 0 else (_NEW_CLUSTER, 0.0)
    current_cost = singleton_cost if source == SINGLETON else math.inf
    for cluster in group.candidates[:candidate_count]:
        cost = -2 * group.gains[cluster]
        for support in range(len(group.support_weights)):
            weight = group.support_weights[support]
            other_weight = consensus.sizes[cluster, support] - weight * (cluster == source)
            join_gain = _compute_join_gain(other_weight, weight, atoms.f_table)
            cost += atoms.support_scales[support] * join_gain
        if cluster == source:
            current_cost = cost
        if cost < best_cost:
            best, best_cost = cluster, cost
        group.gains[cluster] = _NOT_CANDIDATE
    return best, current_cost - best_cost


@helper_kernel
def _update_cluster(
    cluster: int,
    sign: int,
    atom_count: int,
    rows: np.ndarray,
    consensus: Consensus,
    table: SparseTable,
    group: Group,
) -> None:
    """Add the group to `cluster` if `sign` is 1, and remove it if `sign` is -1."""
    if cluster < 0:
        return
    for row in rows:
        add_to_cell(table, row, cluster, sign * group.row_weights[row])
    for support in range(len(group.support_weights)):
        weight = group.support_weights[support]
        consensus.sizes[cluster, support] += sign * weight
    consensus.atom_counts[cluster] += sign * atom_count
    if not consensus.atom_counts[cluster]:
        consensus.free_clusters[0] += 1
        consensus.free_clusters[consensus.free_clusters[0]] = cluster
