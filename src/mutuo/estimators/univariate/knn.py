"""The KSG estimator on normal scores, averaged analytically over the ways to break ties.

Without ties this is eq. 5. Against classes it is Ross's estimator, and in a well-filled table it
is Grassberger's. docs/methods.md has the formula.
"""

import math
from typing import NamedTuple

import numpy as np

from mutuo.estimators.column_batch import ColumnBatch, ColumnPairs
from mutuo.estimators.estimate import Estimate, Values
from mutuo.estimators.ksg import compute_serial_error, remove_window_bias
from mutuo.estimators.univariate.marginals import (
    GridCache,
    allocate_cache,
    count_marginal,
    find_row_windows,
    get_grid_column,
)
from mutuo.estimators.univariate.terms import MarginalCounts, allocate_buffers, sum_terms
from mutuo.neighbors import shared_scan, strips
from mutuo.preprocessing.ranks import NOMINAL
from mutuo.runtime.jit import inline_kernel, kernel
from mutuo.runtime.threads import run_tasks

_MAX_WINDOW_WORK, _MIN_QUERIES = 2e7, 4000  # under a long window, only some rows are queried
_MAX_TASK_WORK = 4e9  # rows times k², so that a task can be interrupted
_RELATIVE_ERROR = 0.03  # against a regression on the same rows; `accuracy.py --grid` measures it
_TERM_CORRELATION = 1.26  # the null variance of the mean over that of independent terms; simulated


class _Workspace(NamedTuple):
    search: strips.Workspace
    scan: shared_scan.Workspace  # for no rows if the batch does not suit it
    x_cache: GridCache
    y_cache: GridCache
    counts: MarginalCounts
    times: np.ndarray  # of the design's rows; empty if no pair has a window
    kept_times: np.ndarray
    window_bounds: np.ndarray
    terms: np.ndarray
    buffers: np.ndarray  # of `sum_terms`


def estimate_knn(batch: ColumnBatch, floor: Values = 0.0) -> Estimate:
    part_count = math.ceil(batch.design.row_count * batch.k**2 / _MAX_TASK_WORK)
    parts = run_tasks(lambda part: _run_search(batch, (part, part_count))[0], range(part_count))
    count, total, sum_of_squares, null_sum = sum(parts[1:], parts[0])
    n, fractions = np.maximum(batch.row_counts, 1), batch.effective_fractions
    mi, null_variances = total / count, null_sum / count
    variances = np.maximum(
        sum_of_squares / count - mi**2 - null_variances, 0
    )  # of the pointwise MI
    null_errors = np.sqrt(_TERM_CORRELATION * null_variances / count)
    standard_errors = np.sqrt(variances / (n * fractions) + null_errors**2)
    if not batch.design.is_independent:
        mi = remove_window_bias(mi, n, fractions)
        null_errors = np.hypot(null_errors, compute_serial_error(n, fractions))
    if batch.has_discrete_columns:
        mi = np.minimum(mi, batch.get_statistic("entropy").min(axis=0))
    return Estimate(mi, standard_errors, null_errors, np.hypot(null_errors, _RELATIVE_ERROR * mi))


def compute_knn_terms(batch: ColumnBatch) -> np.ndarray:
    """Each row's term of the estimate, for a batch of one pair."""
    workspace, n = _run_search(batch, (0, 1), math.inf)[1], int(batch.row_counts[0])
    terms = np.empty(n)
    terms[workspace.search.queries.rows[:n]] = workspace.terms[:n]
    return terms


def _run_search(
    batch: ColumnBatch, part: tuple[int, int], max_window_work: float = _MAX_WINDOW_WORK
) -> tuple[np.ndarray, _Workspace]:
    """For one part of the queries: by pair, their number and the sums of `sum_terms`."""
    n, pairs, windows = batch.design.row_count, batch.kernel_arguments, batch.windows
    times = batch.design.times if np.count_nonzero(windows) else np.empty(0)
    is_reused = batch.is_kept is None and len(batch) > 1
    if is_reused and _count_runs(pairs.y_indexes) < _count_runs(pairs.x_indexes):
        pairs = ColumnPairs(pairs.y, pairs.x, pairs.y_indexes, pairs.x_indexes, *pairs[4:])
    workspace = _Workspace(
        strips.allocate_workspace(n, batch.k),
        shared_scan.allocate_workspace(n if is_reused and _suits_scan(batch) else 0, batch.k),
        allocate_cache(pairs.x, is_reused),
        allocate_cache(pairs.y, is_reused),
        MarginalCounts(*np.empty((5, n), np.int32)),
        times,
        np.empty(len(times)),
        np.empty((2, len(times)), np.int64),
        np.empty(n, np.float32),
        allocate_buffers(),
    )
    is_kept = np.empty((len(batch), 0), bool) if batch.is_kept is None else batch.is_kept
    results = np.full((len(batch), 4), math.nan)
    _estimate_pairs(pairs, is_kept, windows, batch.k, part, max_window_work, workspace, results)
    return results.T, workspace


def _count_runs(indexes: np.ndarray) -> int:
    return int(np.count_nonzero(indexes[1:] != indexes[:-1]))


def _suits_scan(batch: ColumnBatch) -> bool:
    is_short = batch.k < batch.design.row_count <= shared_scan.MAX_ROWS
    has_short_windows = batch.windows.max() < shared_scan.MAX_TIME
    return bool(is_short and has_short_windows and len(batch) >= shared_scan.MIN_PARTNERS)


@kernel
def _estimate_pairs(
    pairs: ColumnPairs,
    is_kept: np.ndarray,
    windows: np.ndarray,
    k: int,
    part: tuple[int, int],
    max_window_work: float,
    workspace: _Workspace,
    results: np.ndarray,
) -> None:
    search, scan, x_cache, y_cache, counts, times, kept_times, all_bounds, terms, buffers = (
        workspace
    )
    queries, lane, lane_count = search.queries, 0, 0
    for pair in range(len(results)):
        i, j = pairs.x_indexes[pair], pairs.y_indexes[pair]
        a, b = pairs.x.statistics[i], pairs.y.statistics[j]
        n, are_nominal = a.row_count, a.kind == NOMINAL and b.kind == NOMINAL
        if n <= k or are_nominal or min(a.level_count, b.level_count) < 2:
            continue
        x = get_grid_column(pairs.x, i, x_cache)
        if lane == lane_count and len(scan.results):
            lane, lane_count = 0, _count_partners(pairs, pair)
            for partner in range(lane_count):
                y = get_grid_column(pairs.y, pairs.y_indexes[pair + partner], y_cache)
                shared_scan.load_partner(
                    y.coordinates, x.order, windows[pair + partner], partner, scan
                )
            if lane_count:
                shared_scan.scan(x.coordinates, x.order, times, scan)
        y = get_grid_column(pairs.y, j, y_cache)

        bounds, stride = all_bounds[:, : n if windows[pair] else 0], 1
        if windows[pair]:
            mean_size = find_row_windows(times, is_kept[pair], windows[pair], kept_times, bounds)
            stride = max(min(int(n * mean_size / max_window_work), n // _MIN_QUERIES), 1)
        if lane < lane_count:
            shared_scan.copy_results(scan, lane, x.order, queries)
            query_count, lane = n, lane + 1
        else:
            # Classes go first. Otherwise any fixed order makes a sample of queries symmetric.
            if (a.kind == NOMINAL, -a.level_count, a.key) < (
                b.kind == NOMINAL,
                -b.level_count,
                b.key,
            ):
                x, y = y, x
            query_count = strips.search_strips(
                x.coordinates,
                y.coordinates,
                x.order,
                y.order,
                x.classes,
                min(x.max_tie_count, y.max_tie_count),
                bounds,
                k,
                (part[0], stride * part[1]),
                search,
            )
        count_marginal(queries, query_count, x, bounds, counts.x_closer, counts.x_within)
        count_marginal(queries, query_count, y, bounds, counts.y_closer, counts.y_within)
        for query in range(query_count):
            counts.candidates[query] = n - 1
        for query in range(query_count if windows[pair] else 0):
            row = np.uint32(queries.rows[query])
            counts.candidates[query] = n - (bounds[1, row] - bounds[0, row])
        sums = sum_terms(queries, counts, terms[:query_count], buffers)
        results[pair, 0] = query_count
        results[pair, 1], results[pair, 2], results[pair, 3] = sums


@inline_kernel
def _count_partners(pairs: ColumnPairs, first: int) -> int:
    """How many pairs from `first` to scan together: numbers that share an x with few ties."""
    i, count = pairs.x_indexes[first], 0
    shared = pairs.x.statistics[i]
    if shared.kind == NOMINAL or shared.max_level_size**2 > shared.row_count:
        return 0
    for pair in range(first, min(first + shared_scan.LANE_COUNT, len(pairs.x_indexes))):
        partner = pairs.y.statistics[pairs.y_indexes[pair]]
        if pairs.x_indexes[pair] != i or partner.kind == NOMINAL or partner.level_count < 2:
            break
        count += 1
    return count if count >= shared_scan.MIN_PARTNERS else 0
