"""Whether each pair's MI differs between two independent samples.

An estimate's bias depends on its sample size, and its standard error covers neither that nor the
variation between replicas. So both matrices are estimated again on subsamples of one size, within
each replica. A difference must be significant both in all rows and in the subsamples.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr

from mutuo.api.subsamples import get_input_rows, split_rows, take_rows
from mutuo.inference.fdr import compute_q_values
from mutuo.inputs.variables import Variable
from mutuo.pairwise.batching import estimate_pairs
from mutuo.pairwise.dataset import MAX_PREPARED_VALUES, Dataset

_MAX_SUBSAMPLES = 10  # of one sample; more replicas than this are merged into as many batches
_HETEROGENEITY_LEVEL = 0.01  # the false discovery rate of Cochran's Q over all pairs

type Conditions = tuple[list[Variable], np.ndarray]


@dataclass(frozen=True, eq=False)
class MatrixInput:
    """The arguments of `estimate_pairs` that gave a matrix."""

    dataset: Dataset
    size: int
    conditions: Conditions | None

    @classmethod
    def capture(
        cls, dataset: Dataset, size: int, conditions: Conditions | None
    ) -> MatrixInput | None:
        """None where subsamples would add nothing to the standard errors."""
        design = dataset.design
        if dataset.row_scale != 1 or (
            dataset.options.method == "gaussian" and not design.has_groups
        ):
            return None
        kept = replace(
            dataset,
            executor=None,
            block=None,
            inputs={},
            options=dataset.options.remove_inference(),
        )
        if dataset.block and conditions is None:
            copies, count = dataset.block.copy_variables(), len(dataset.variables)
            return cls(
                kept.replace_variables(copies[:count], copies[-1] if copies[count:] else None),
                size,
                None,
            )
        whole = cls(kept, size, conditions)
        value_count = design.row_count * sum(variable.width for variable in dataset.variables)
        # A copy is safe from later changes to the user's arrays.
        is_copied = value_count <= MAX_PREPARED_VALUES
        return whole.take_rows(np.arange(design.row_count)) if is_copied else whole

    def take_rows(self, rows: np.ndarray) -> MatrixInput:
        conditions, input_rows = self.conditions, get_input_rows(self.dataset.design, rows)
        if conditions:
            conditions = [condition.take(input_rows) for condition in conditions[0]], conditions[1]
        return MatrixInput(take_rows(self.dataset, rows), self.size, conditions)

    def list_replicas(self) -> list[np.ndarray]:
        """The rows of each group or batch of groups, without those of under half the median."""
        design = self.dataset.design
        rows, starts = np.arange(design.row_count), design.group_starts
        batches = np.array_split(starts, min(len(starts), _MAX_SUBSAMPLES))
        replicas = np.split(rows, [batch[0] for batch in batches[1:]])
        min_size = np.median([len(replica) for replica in replicas]) / 2
        replicas = [replica for replica in replicas if len(replica) >= min_size]
        return replicas if len(replicas) > 1 else [rows]

    def estimate_squares(self) -> np.ndarray:
        """MI in nats, and then its squared standard error."""
        squares = np.empty((2, self.size, self.size))

        def store(records: np.ndarray, i: np.ndarray, j: np.ndarray) -> None:
            values = records["mi"], records["standard_error"] ** 2
            squares[:, i, j] = values
            if self.size == len(self.dataset.variables):
                squares[:, j, i] = values

        estimate_pairs(self.dataset, self.size, store, "subsamples", self.conditions)
        return squares


class Sample(NamedTuple):
    """One condition. The arrays hold a value for each tested pair, in nats."""

    mi: np.ndarray
    standard_error: np.ndarray
    source: MatrixInput | None
    cells: tuple[np.ndarray, np.ndarray]  # of those pairs in its matrix


class TestResult(NamedTuple):
    standard_error: np.ndarray
    p_value: np.ndarray
    notes: list[str]


class _Replicas(NamedTuple):
    """Each array is (replica, pair)."""

    mi: np.ndarray  # the mean over the replica's subsamples
    variance: np.ndarray  # of that mean, from the standard errors
    squared_deviations: np.ndarray  # summed over the subsamples
    counts: np.ndarray  # of subsamples

    @property
    def degrees(self) -> int:
        return len(self.mi) - 1

    def compute_spread(self) -> np.ndarray:
        """The variance between replicas; 0 for a single one."""
        return np.asarray(_zero_non_finite(self.mi.var(axis=0, ddof=min(self.degrees, 1))))

    def is_heterogeneous(self) -> bool:
        """Whether any pair varies more than sampling explains."""
        if not self.degrees:
            return False
        ratios = self.compute_spread() / self.variance.max(axis=0)
        q_values = compute_q_values(chdtrc(self.degrees, self.degrees * ratios))
        return bool((q_values <= _HETEROGENEITY_LEVEL).any())


def run_two_sample_test(first: Sample, second: Sample) -> TestResult:
    with np.errstate(invalid="ignore", divide="ignore"):
        replicas = _estimate_subsamples([first, second])
        is_heterogeneous = any(replica.is_heterogeneous() for replica in replicas)
        overall = subtract_values(first.mi, second.mi)
        matched = subtract_values(*(replica.mi.mean(axis=0) for replica in replicas))
        (error, overall_degrees), (matched_error, matched_degrees) = (
            _combine_variances(variances, replicas, is_heterogeneous)
            for variances in (
                [first.standard_error**2, second.standard_error**2],
                _compute_matched_variances(replicas),
            )
        )
        p_values = np.maximum(
            stdtr(overall_degrees, -np.abs(overall) / error),
            stdtr(matched_degrees, -matched * np.sign(overall) / matched_error),
        )
    p_values = np.where((overall == 0) | (matched == 0), 1, np.minimum(2 * p_values, 1))
    counts = " and ".join(str(len(replica.mi)) for replica in replicas)
    notes = {
        f"Standard errors include the spread over {counts} replicas.": (
            any(replica.degrees for replica in replicas)
        ),
        "The replicas differ by more than sampling error, so their number limits the test.": (
            is_heterogeneous
        ),
    }
    return TestResult(error, p_values, [note for note, applies in notes.items() if applies])


def subtract_values(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Equal infinities differ by 0."""
    return np.asarray(np.subtract(first, second, out=np.zeros_like(first), where=first != second))


def _zero_non_finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)


def _estimate_subsamples(samples: list[Sample]) -> list[_Replicas]:
    """At the size of the smaller sample's typical replica, and as a series if either is one."""
    sources = [sample.source for sample in samples if sample.source]
    is_series = any(source.dataset.design.is_series for source in sources)
    sizes = []
    for replicas in (source.list_replicas() for source in sources):
        # A single replica is halved, since a subsample of all its rows would confirm nothing.
        sizes.append(int(np.median(list(map(len, replicas))) / (2 if len(replicas) == 1 else 1)))
    return [_estimate_replicas(sample, min(sizes, default=0), is_series) for sample in samples]


def _estimate_replicas(sample: Sample, size: int, is_series: bool) -> _Replicas:
    overall = np.array([sample.mi, sample.standard_error**2])
    subsamples = [overall[None]]
    if source := sample.source:
        dataset, replicas, subsamples = source.dataset, source.list_replicas(), []
        if is_series:
            design = replace(dataset.design, is_series=True)
            source = replace(source, dataset=replace(dataset, design=design))
        rng = np.random.default_rng(dataset.options.seed)
        for rows in replicas:
            count = max(min(len(rows) // size, _MAX_SUBSAMPLES // len(replicas)), 1)
            parts = split_rows(rows, size, count, is_series, rng)
            estimates = np.array(
                [source.take_rows(part).estimate_squares()[:, *sample.cells] for part in parts]
            )
            # Where a subsample has too few complete rows, the estimate on all rows stands in.
            subsamples.append(np.where(np.isnan(estimates), overall, estimates))
    return _Replicas(
        np.array([subsample[:, 0].mean(axis=0) for subsample in subsamples]),
        np.array([subsample[:, 1].mean(axis=0) / len(subsample) for subsample in subsamples]),
        _zero_non_finite(
            np.array([subsample[:, 0].var(axis=0) * len(subsample) for subsample in subsamples])
        ),
        np.array([[len(subsample)] for subsample in subsamples]),
    )


def _compute_matched_variances(replicas: list[_Replicas]) -> list[np.ndarray]:
    """Under the null hypothesis, the subsamples of both samples have one variance."""
    degrees = max(sum(int((replica.counts - 1).sum()) for replica in replicas), 1)
    pooled = sum(replica.squared_deviations.sum(axis=0) for replica in replicas) / degrees
    return [
        np.maximum(replica.variance, pooled / replica.counts).mean(axis=0) / len(replica.mi)
        for replica in replicas
    ]


def _combine_variances(
    sampling_variances: list[np.ndarray], replicas: list[_Replicas], is_heterogeneous: bool
) -> tuple[np.ndarray, np.ndarray | float]:
    """The standard error of the difference, and its degrees of freedom as in Welch's test."""
    variances = [
        np.maximum(variance, replica.compute_spread() / len(replica.mi))
        for variance, replica in zip(sampling_variances, replicas, strict=True)
    ]
    total = variances[0] + variances[1]
    if not is_heterogeneous:
        return np.sqrt(total), np.inf
    if not all(
        replica.degrees for replica in replicas
    ):  # a single run varies as the other's replicas do
        several = max(replicas, key=lambda replica: replica.degrees)
        excess = np.maximum(several.compute_spread() - several.variance.mean(axis=0), 0)
        return np.sqrt(total + excess), several.degrees
    reciprocal = sum(
        (variance / total) ** 2 / replica.degrees
        for variance, replica in zip(variances, replicas, strict=True)
    )
    return np.sqrt(total), np.nan_to_num(1 / reciprocal, nan=1.0)
