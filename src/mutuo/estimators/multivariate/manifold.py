"""KSG in each side's own diffusion coordinates (Coifman and Lafon).

They straighten clusters and curved sheets, and are fitted without the other side.
"""

import numpy as np
from scipy import sparse

from mutuo.estimators import linalg
from mutuo.estimators.estimate import Estimate
from mutuo.estimators.multivariate.search import Sample, search_samples
from mutuo.estimators.pair import VariablePair
from mutuo.estimators.variable import RankedVariable
from mutuo.neighbors import Points
from mutuo.runtime.threads import run_tasks

COORDINATE_COUNT = 11
_MAX_ROWS = 2000
_EDGE_COUNT = 8  # for each row


def estimate_on_manifold(pair: VariablePair, floor: float = 0.0) -> Estimate:
    rows, sides = pair.sampler.sample_rows(_MAX_ROWS, pair.settings.seed), (pair.x, pair.y)
    # Each side has its own seed: shared jitter would be shared information.
    x, y = run_tasks(lambda side: _embed(sides[side], rows, [pair.settings.seed, side]), range(2))
    [search] = search_samples([Sample(x, y, pair.sampler.take_rows(rows))], pair.settings.k)
    return search.estimate(0.7 * floor)


def _embed(side: RankedVariable, rows: np.ndarray, seed: list[int]) -> Points:
    random, values, n = np.random.default_rng(seed), side.scores.take(rows, axis=1), len(rows)
    # Scaled by range: the standard deviation would magnify a column that is nearly constant.
    values = (values / (np.ptp(values, axis=1, keepdims=True) + 1e-9)).astype(np.float32)
    values += 1e-3 * random.random(values.shape, np.float32)
    similarities = values.T @ values
    similarities -= similarities.diagonal() / 2
    np.fill_diagonal(similarities, -np.inf)
    edges = np.empty((n, _EDGE_COUNT), np.intp)
    for targets in edges.T:
        targets[:] = similarities.argmax(axis=1)
        similarities[np.arange(n), targets] = -np.inf
    weights = np.tile(np.arange(1, _EDGE_COUNT + 1) ** -0.5, n)
    graph = sparse.csr_array((weights, edges.ravel(), np.arange(n + 1) * _EDGE_COUNT), (n, n))
    graph = graph + graph.T
    scale = graph.sum(axis=1) ** -0.5
    graph = (sparse.diags_array(scale) @ graph @ sparse.diags_array(scale)).astype(np.float32)

    # Subspace iteration with a Chebyshev filter finds the leading eigenvectors.
    basis = random.normal(size=(n, 2 * COORDINATE_COUNT)).astype(np.float32)
    for _ in range(2):
        previous, basis = basis, (graph @ basis + 0.1 * basis) / 0.9
        for _ in range(12):
            previous, basis = basis, 2 * (graph @ basis + 0.1 * basis) / 0.9 - previous
        basis = np.linalg.qr(basis).Q
    leading = (
        basis @ np.linalg.eigh(basis.T @ (graph @ basis))[1][:, -COORDINATE_COUNT:]
    ).T * scale
    return Points(
        linalg.standardize(leading[:-1]) + 1e-6 * random.random((COORDINATE_COUNT - 1, n))
    )
