"""Many clusterings of the same items as one matrix of codes, and the tables of their pairs."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mutuo.clustering.contingency import kernels
from mutuo.clustering.contingency.counting import count_cells
from mutuo.clustering.contingency.noise import expand_singletons
from mutuo.clustering.contingency.table import Table
from mutuo.clustering.labels.items import AlignedItems
from mutuo.clustering.labels.labelling import Labels
from mutuo.clustering.labels.noise import NoiseOptions, format_labels, match_labels
from mutuo.clustering.labels.weights import make_fractional_counts_error
from mutuo.inputs.columns import merge_masks
from mutuo.inputs.numbering import encode_sorted
from mutuo.runtime.errors import InputError, format_count
from mutuo.runtime.memory import require_memory
from mutuo.runtime.threads import check_cancelled, limit_threads, run_tasks, split_range

MISSING, SINGLETON = -1, -2  # codes of an unlabelled item, and of noise that is its own cluster
MIN_THREADED_ITEMS = 20_000

_MAX_KERNEL_ITEMS = 1 << 20  # above this, cache misses make the kernel slower than count_cells
_ITEMS_PER_TASK, _MAX_PAIRS_PER_TASK = 4e6, 500


class TableSummary(NamedTuple):
    """The attributes of a `Table` that most scores need."""

    n: float
    entropies: Sequence[float]
    pair_counts: Sequence[int]


PairScorer = Callable[[int, int, Table | TableSummary], Sequence[float]]  # takes run indices


@dataclass(frozen=True, eq=False)
class Runs:
    names: list[Hashable]
    codes: np.ndarray  # by run and item: a cluster index, MISSING or SINGLETON
    decoders: list[tuple[np.ndarray, Labels]]  # by run: the arguments of decode_labels
    weights: np.ndarray | None
    shape: tuple[int, ...]  # of each input
    ids: Any  # a list or a pandas Index, if the items have ids
    is_image: bool
    threads: int | None

    @property
    def has_integer_weights(self) -> bool:
        return self.weights is None or self.weights.dtype.kind == "i"

    @cached_property
    def _min_code(self) -> int:
        return int(self.codes.min())

    @property
    def has_singletons(self) -> bool:
        return self._min_code == SINGLETON

    @cached_property
    def cluster_counts(self) -> np.ndarray:
        """For each run, an exclusive upper bound on its codes."""
        return np.array([len(distinct) for distinct, _ in self.decoders])

    @cached_property
    def totals(self) -> np.ndarray:
        """For each run, the total weight of the items that it labels."""
        if self.weights is not None:
            return np.array([self.weights[run != MISSING].sum() for run in self.codes])
        if self._min_code >= 0:
            return np.full(len(self.codes), self.codes.shape[1])
        return np.array([np.count_nonzero(run != MISSING) for run in self.codes])

    def tabulate(self, a: np.ndarray, b: np.ndarray) -> Table | None:
        """Return the table of two rows of codes, or None if no item is labelled in both."""
        cells = count_cells(a, b, self.weights)
        cells = cells.select((cells.a != MISSING) & (cells.b != MISSING))
        if not len(cells.counts):
            return None
        if self.has_singletons:
            masks = [codes == SINGLETON for codes in cells[:2]]
            cells = count_cells(*expand_singletons(cells[:2], masks, cells.counts))
        return Table(cells)

    def score_pairs(self, scorer: PairScorer, progress_label: str) -> np.ndarray:
        """Return a symmetric matrix with a zero diagonal for each value that `scorer` returns."""
        run_count, item_count = self.codes.shape
        rows, columns = np.nonzero(np.arange(run_count)[:, None] < np.arange(run_count))
        run_pairs = np.column_stack([rows, columns])
        use_kernel = self.weights is None and self._min_code >= 0
        use_kernel &= item_count <= _MAX_KERNEL_ITEMS

        def score_batch(span: range) -> np.ndarray:
            batch = run_pairs[span.start : span.stop]
            i, j = batch.T.tolist()
            tabulated = map(self._tabulate_pair, i, j, strict=True)
            tables = self._summarize(batch) if use_kernel else tabulated
            return np.array(list(map(scorer, i, j, tables, strict=True)))

        spans = split_range(len(rows), min(_ITEMS_PER_TASK / item_count, _MAX_PAIRS_PER_TASK))
        with limit_threads(self.threads):
            scores = np.concatenate(run_tasks(score_batch, spans, progress_label)).T
        matrices = np.zeros((len(scores), run_count, run_count))
        matrices[:, rows, columns] = matrices[:, columns, rows] = scores
        return matrices

    def _summarize(self, run_pairs: np.ndarray) -> list[TableSummary]:
        n, shape = self.codes.shape[1], (len(run_pairs), 3)
        entropies, pair_counts = np.empty(shape), np.empty(shape, np.int64)
        buffers = *kernels.allocate_buffers(n), entropies, pair_counts
        kernels.summarize_run_pairs(self.codes, self.cluster_counts, run_pairs, *buffers)
        sizes = [n] * len(run_pairs)
        return list(map(TableSummary, sizes, entropies.tolist(), pair_counts.tolist(), strict=True))

    def _tabulate_pair(self, i: int, j: int) -> Table:
        check_cancelled()
        if (table := self.tabulate(self.codes[i], self.codes[j])) is None:
            raise InputError(
                f"{self.names[i]} and {self.names[j]} have no labelled item in common."
            )
        return table


def encode_runs(
    items: AlignedItems, options: NoiseOptions, threads: int | None
) -> tuple[Runs, list[str]]:
    """Return the encoded runs, and notes on the items that were left out."""
    shape, run_count = tuple(items.labellings[0].codes.shape), len(items.labellings)
    require_memory(
        run_count * (4.0 * math.prod(shape) + 64 * run_count),
        f"Comparing {run_count:,} runs at once",
        "compare them two at a time (and check that each column is a run)",
    )
    labellings, weights = [labelling.load() for labelling in items.labellings], items.weights
    first, notes, is_ignored = labellings[0], list(items.notes), None
    if options.ignore is not None:
        is_ignored = match_labels(first.codes.ravel(), first.labels, options.ignore)
        total = is_ignored.sum() if weights is None else weights[is_ignored].sum()
        ignored = f"{format_count(total.item(), 'item')} labelled {format_labels(options.ignore)}"
        notes.append(f"Left out {ignored} in {first.name}.")
    is_excluded = merge_masks([is_ignored, None if weights is None else weights == 0])
    codes = np.empty((run_count, math.prod(shape)), np.int32)

    def encode_run(run: int) -> tuple[np.ndarray, Labels]:
        labelling = labellings[run]
        original = labelling.codes.ravel()
        codes[run], distinct = encode_sorted(original)
        if options.noise_as != "cluster":
            is_noise = match_labels(original, labelling.labels, options.noise)
            codes[run, is_noise] = MISSING if options.noise_as == "drop" else SINGLETON
        if (is_missing := merge_masks([labelling.missing, is_excluded])) is not None:
            codes[run, is_missing] = MISSING
        return distinct, labelling.labels

    with limit_threads(threads):
        threaded = codes.shape[1] > MIN_THREADED_ITEMS
        decoders = run_tasks(encode_run, range(run_count), "runs", threaded)
    names = [labelling.name for labelling in labellings]
    runs = Runs(names, codes, decoders, weights, shape, items.ids, first.is_image, threads)
    if not runs.has_integer_weights and runs.has_singletons:
        raise make_fractional_counts_error("noise_as='singletons'")
    return runs, notes
