"""Compiled counting of label pairs.

`summarize_labels` and `summarize_run_pairs` go from labels to entropies in one call, for inputs on
which the overhead of several NumPy calls would exceed the work.
"""

import numpy as np

from mutuo.estimators.information import compute_histogram_entropy
from mutuo.runtime.jit import helper_kernel, inline_kernel, kernel

Entropies = tuple[float, float, float]  # of a, of b and of both
PairCounts = tuple[int, int, int]  # pairs of items that share a cluster of a, of b and of both

_EXTRA_LABEL_RANGE = 1024  # labels may span this many values more than there are items


def allocate_buffers(item_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `cells` and `workspace` arguments of the `summarize` kernels."""
    workspace_size = 5 * item_count + 2 * _EXTRA_LABEL_RANGE + 2
    return np.empty((3, item_count), np.int64), np.empty(workspace_size, np.int64)


@kernel
def count_dense(
    a: np.ndarray,
    b: np.ndarray,
    weights: np.ndarray | None,
    a_min: int,
    b_min: int,
    width: int,
    grid: np.ndarray,
    check_range: bool,
) -> bool:
    """Add each item to the row-major `grid`. Return False if the check finds a label outside it."""
    row_count, column_count = np.uint64(len(grid) // width), np.uint64(width)
    for i in range(len(a)):
        row, column = np.uint64(np.int64(a[i]) - a_min), np.uint64(np.int64(b[i]) - b_min)
        if check_range and (row >= row_count or column >= column_count):
            return False
        grid[row * column_count + column] += 1 if weights is None else weights[i]
    return True


@kernel
def extract_cells(
    grid: np.ndarray,
    a_min: int,
    b_min: int,
    width: int,
    a: np.ndarray,
    b: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Write the non-zero cells of the row-major `grid`, and return their number."""
    cell_count = 0
    for row in range(len(grid) // width):
        for column in range(width):
            count = grid[np.uint64(row * width + column)]
            if count:
                a[cell_count], b[cell_count], counts[cell_count] = (
                    row + a_min,
                    column + b_min,
                    count,
                )
                cell_count += 1
    return cell_count


@kernel
def find_run_starts(a: np.ndarray, b: np.ndarray, starts: np.ndarray) -> int:
    """Write the index at which each run of equal label pairs starts, and return their number."""
    starts[0], run_count = 0, 1
    for i in range(1, len(a)):
        current, previous = np.uint64(i), np.uint64(i - 1)
        starts[np.uint64(run_count)] = i
        run_count += (a[current] != a[previous]) | (b[current] != b[previous])
    return run_count


@kernel
def summarize_labels(
    a: np.ndarray, b: np.ndarray, cells: np.ndarray, workspace: np.ndarray
) -> tuple[int, Entropies, PairCounts]:
    """Fill `cells` and return their number, which is 0 if the range of the labels is too wide."""
    a_min, a_max, b_min, b_max = a[0], a[0], b[0], b[0]
    for i in range(len(a)):
        a_min, a_max = min(a_min, a[i]), max(a_max, a[i])
        b_min, b_max = min(b_min, b[i]), max(b_max, b[i])
    if max(np.uint64(a_max - a_min), np.uint64(b_max - b_min)) >= len(a) + _EXTRA_LABEL_RANGE:
        return 0, (0.0, 0.0, 0.0), (0, 0, 0)
    return _summarize(a, b, a_min, b_min, a_max - a_min + 1, b_max - b_min + 1, cells, workspace)


@kernel
def summarize_run_pairs(
    codes: np.ndarray,
    cluster_counts: np.ndarray,
    run_pairs: np.ndarray,
    cells: np.ndarray,
    workspace: np.ndarray,
    entropies: np.ndarray,
    pair_counts: np.ndarray,
) -> None:
    """Fill a row of `entropies` and `pair_counts` for each pair of rows of non-negative `codes`."""
    for index in range(len(run_pairs)):
        i, j = run_pairs[index, 0], run_pairs[index, 1]
        _, pair_entropies, counts = _summarize(
            codes[i], codes[j], 0, 0, cluster_counts[i], cluster_counts[j], cells, workspace
        )
        for part in range(3):
            entropies[index, part], pair_counts[index, part] = pair_entropies[part], counts[part]


@inline_kernel
def _summarize(
    a: np.ndarray,
    b: np.ndarray,
    a_min: int,
    b_min: int,
    height: int,
    width: int,
    cells: np.ndarray,
    workspace: np.ndarray,
) -> tuple[int, Entropies, PairCounts]:
    rows, columns = workspace[:height], workspace[height : height + width]
    scratch = workspace[height + width :]
    if height * width <= 2 * len(a):
        grid = scratch[: height * width]
        _fill_zeros(grid)
        count_dense(a, b, None, a_min, b_min, width, grid, False)
        cell_count = extract_cells(grid, a_min, b_min, width, cells[0], cells[1], cells[2])
    else:
        cell_count = _count_by_radix_sort(a, b, a_min, b_min, rows, columns, scratch, cells)
    _fill_zeros(workspace[: height + width])
    for cell in range(cell_count):
        rows[cells[0, cell] - a_min] += cells[2, cell]
        columns[cells[1, cell] - b_min] += cells[2, cell]
    h_a, pairs_a = _summarize_counts(rows, scratch)
    h_b, pairs_b = _summarize_counts(columns, scratch)
    h_ab, pairs_ab = _summarize_counts(cells[2, :cell_count], scratch)
    return cell_count, (h_a, h_b, h_ab), (pairs_a, pairs_b, pairs_ab)


@inline_kernel
def _fill_zeros(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = 0


@inline_kernel
def _count_by_radix_sort(
    a: np.ndarray,
    b: np.ndarray,
    a_min: int,
    b_min: int,
    row_offsets: np.ndarray,
    column_offsets: np.ndarray,
    scratch: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Sort by b and then by a, write the cells, and return their number."""
    n = len(a)
    sorted_by_b, sorted_keys = scratch[:n], scratch[n : 2 * n]
    compute_bucket_offsets(a, a_min, row_offsets)
    compute_bucket_offsets(b, b_min, column_offsets)
    for item in range(n):
        column = np.uint64(b[item] - b_min)
        sorted_by_b[np.uint64(column_offsets[column])] = (a[item] - a_min) << 32 | (b[item] - b_min)
        column_offsets[column] += 1
    for key in sorted_by_b:
        row = np.uint64(key >> 32)
        sorted_keys[np.uint64(row_offsets[row])] = key
        row_offsets[row] += 1
    cell, previous, count = -1, -1, 0
    for key in sorted_keys:  # branchless, because the comparison is unpredictable
        count = count * (key == previous) + 1
        cell, previous = cell + (key != previous), key
        index = np.uint64(cell)
        cells[0, index], cells[1, index] = (key >> 32) + a_min, (key & 0xFFFFFFFF) + b_min
        cells[2, index] = count
    return cell + 1


@inline_kernel
def compute_bucket_offsets(keys: np.ndarray, minimum: int, offsets: np.ndarray) -> None:
    """Write the index at which each key would first occur if `keys` were sorted."""
    _fill_zeros(offsets)
    for key in keys:
        offsets[np.uint64(key - minimum)] += 1
    total = 0
    for bucket in range(len(offsets)):
        offsets[bucket], total = total, total + offsets[bucket]


@helper_kernel
def _summarize_counts(counts: np.ndarray, scratch: np.ndarray) -> tuple[float, int]:
    """Return the entropy of `counts`, and the number of pairs of items within them."""
    max_count = 0
    for count in counts:
        max_count = max(max_count, count)
    multiplicities, sizes = scratch[: max_count + 1], scratch[max_count + 1 :]
    _fill_zeros(multiplicities)
    for count in counts:
        multiplicities[np.uint64(count)] += 1
    length, pair_count = 0, 0
    for size in range(1, max_count + 1):
        multiplicity = multiplicities[np.uint64(size)]
        if multiplicity:
            sizes[length], multiplicities[length] = size, multiplicity
            pair_count += multiplicity * (size * (size - 1) // 2)
            length += 1
    return compute_histogram_entropy(sizes[:length], multiplicities[:length]), pair_count
