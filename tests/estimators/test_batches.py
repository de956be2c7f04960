"""Each batched path against the call on one pair, and against the general path."""

from itertools import combinations, permutations

import naive
import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import digamma

import mutuo
from mutuo.estimators import history, linalg
from mutuo.estimators.column_batch import ColumnBatch, RankedColumns
from mutuo.estimators.discrete import summarize_tables
from mutuo.estimators.multivariate.search import Sample, search_samples
from mutuo.estimators.univariate import knn
from mutuo.inference.schemes import PermutationScheme
from mutuo.inputs.groups import NO_GROUPS
from mutuo.neighbors import Points, grid, shared_scan
from mutuo.pairwise import conditioning
from mutuo.preprocessing.autocorrelation import SerialDependence
from mutuo.preprocessing.ranks import rank_values
from mutuo.preprocessing.resampling import RowSampler
from mutuo.preprocessing.sampling_design import SamplingDesign

ROW_COUNT = 400


def draw_table(kind):
    """Four columns with a common cause, and the condition last."""
    rng = np.random.default_rng(3)
    table = rng.normal(size=(ROW_COUNT, 5)) + rng.normal(size=(ROW_COUNT, 1))
    if "series" in kind:
        for row in range(1, ROW_COUNT):
            table[row] += 0.6 * table[row - 1]
    if "nonlinear" in kind:
        table[:, 1] = table[:, 0] * np.sign(table[:, 4]) + table[:, 1] / 4
        table[:, 2] = table[:, 3] ** 2 + table[:, 2]
    if "classes" in kind:
        table = np.digitize(table, [-1, 1]) * 1.0
    if "mixed" in kind:
        table[:, 2:] = np.digitize(table[:, 2:], [-1, 1])
    if "missing" in kind:
        table[rng.random(ROW_COUNT) < 0.1, 1] = table[:9, 4] = np.nan
    return table


CASES = [
    ("numbers", {}),
    ("nonlinear", {}),
    ("mixed", {}),
    ("missing series", {"theiler": "auto"}),
    ("classes", {}),
    ("missing classes in series", {"theiler": "auto"}),
    ("missing", {"method": "gaussian"}),
    ("classes", {"method": "gaussian", "groups": np.arange(ROW_COUNT) // 20}),
]


@pytest.mark.parametrize(("kind", "options"), CASES)
def test_conditional_cell_equals_the_pair_and_the_general_path(kind, options, monkeypatch):
    table = draw_table(kind)
    options = {"given": table[:, 4], "keep_copies": True, **options}
    matrix = mutuo.mutual_info_matrix(table[:, :4], **options)
    for i, j in combinations(range(4), 2):
        pair = mutuo.mutual_info(table[:, j], table[:, i], **options)
        assert (pair.mi, pair.n) == (matrix.mi[i, j], matrix.n[i, j])
        assert pair.standard_error == matrix.standard_error[i, j]
    monkeypatch.setattr(conditioning, "make_batches", lambda sides, settings: ())
    general = mutuo.mutual_info_matrix(table[:, :4], **options)
    cells = np.triu_indices(4, 1)
    assert matrix.mi[cells] == pytest.approx(general.mi[cells], abs=1e-3)
    assert matrix.mi[cells].max() > 0.01


@pytest.mark.parametrize(("kind", "method"), [("classes", "auto"), ("numbers", "gaussian")])
def test_transfer_cell_equals_the_pair(kind, method):
    table = draw_table(f"{kind} in series")[:, :3]
    table[3:, 1] = np.where(np.arange(ROW_COUNT - 3) % 3, table[2:-1, 0], table[:-3, 1])
    matrix = mutuo.transfer_entropy_matrix(table, method=method)
    for i, j in permutations(range(3), 2):
        pair = mutuo.transfer_entropy(table[:, i], table[:, j], method=method)
        assert (pair.mi, pair.n_effective) == (matrix.mi[i, j], matrix.n_effective[i, j])
    assert matrix.mi[0, 1] > 0.1


@pytest.mark.parametrize("row_count", [63, 64, 200])
@pytest.mark.parametrize("level_count", [2, 8, 9])
def test_table_matches_direct_counts(row_count, level_count):
    x, y = np.random.default_rng(0).integers(level_count, size=(2, row_count))
    columns = RankedColumns(rank_values(np.array([x, y])), SamplingDesign(row_count))
    batch = ColumnBatch.from_columns(columns, columns, np.array([0]), np.array([1]))
    joint = np.histogram2d(x, y, np.arange(level_count + 1))[0] / row_count
    is_filled, product = joint > 0, np.outer(joint.sum(axis=1), joint.sum(axis=0))
    expected = joint[is_filled] @ np.log(joint[is_filled] / product[is_filled])
    assert summarize_tables(batch).plug_in[0] == pytest.approx(expected)


@pytest.mark.parametrize("max_lag", [1, 6, 8])
def test_lagged_products_match_a_direct_sum(max_lag):
    rng = np.random.default_rng(0)
    past, series = rng.normal(size=(2, 50 + max_lag)), rng.normal(size=(3, 50))
    history._correlate_lags(past, series, sums := np.empty((3, 2, max_lag)))
    for lag in range(1, max_lag + 1):
        assert sums[..., lag - 1] == pytest.approx(series @ past[:, max_lag - lag : -lag].T)


def test_shuffle_is_uniform_within_cells():
    cells = np.array([0, 1, 0, 2, 1, 0])
    scheme = PermutationScheme(SamplingDesign(6), cells=cells)
    orders = scheme.draw_orders(np.random.default_rng(0), 12_000)
    assert (cells[orders] == cells).all() and (np.sort(orders) == np.arange(6)).all()
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert counts == pytest.approx([1000] * 12, rel=0.12)


def test_gaussian_bias_matches_the_digamma_formula():
    psi = digamma((np.maximum(9.5 - np.arange(1, 12), 1)) / 2).cumsum()
    assert linalg.compute_gaussian_bias(9.5, 4, 7) == pytest.approx((psi[3] + psi[6] - psi[10]) / 2)


def draw_scan_table(kind, row_count):
    """Enough partners to fill the lanes once, and then in part."""
    rng = np.random.default_rng(4)
    table = rng.normal(size=(row_count, 27)) + rng.normal(size=(row_count, 1))
    table[:, 3] = np.cos(3 * table[:, 0]) + table[:, 3] / 9
    if "series" in kind:
        table = lfilter([1], [1, -0.8], table, axis=0)
    if "ties" in kind:
        table[:, ::2], table[:, 5] = table[:, ::2].round(1), table[:, 5].round()
    return table


@pytest.mark.parametrize("row_count", [12, 150])
@pytest.mark.parametrize("kind", ["numbers", "ties", "series", "series with ties in groups"])
def test_shared_scan_equals_the_strips_to_the_bit(kind, row_count, monkeypatch):
    groups = np.arange(row_count) // 50 if "groups" in kind else NO_GROUPS
    design = SamplingDesign(row_count, "series" in kind, groups=groups)
    columns = RankedColumns(rank_values(draw_scan_table(kind, row_count).T), design)
    batch = ColumnBatch.from_columns(columns, columns, *np.triu_indices(27, 1))
    assert knn._run_search(batch, (0, 1))[1].scan.y.any()
    scanned = knn.estimate_knn(batch)
    monkeypatch.setattr(shared_scan, "MAX_ROWS", 0)
    np.testing.assert_array_equal(scanned[:4], knn.estimate_knn(batch)[:4])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("numbers", {"theiler": 0}),
        ("nonlinear", {"theiler": 0}),
        ("series", {"theiler": "auto"}),
        ("series", {"theiler": "auto", "method": "gaussian"}),
        ("rounded", {"theiler": 0, "keep_copies": True}),
    ],
)
def test_vector_cell_equals_the_pair(kind, options):
    rng = np.random.default_rng(5)
    table = rng.normal(size=(900, 12)) + rng.normal(size=(900, 2)) @ rng.normal(size=(2, 12)) / 3
    if kind == "series":
        table = lfilter([1], [1, -0.85], table, axis=0)
    if kind == "nonlinear":
        table[:, 4] += table[:, 0] * table[:, 1]
    if kind == "rounded":
        table = table.round(1)
    blocks = np.split(table, [3, 6, 9, 11], axis=1)
    matrix = mutuo.mutual_info_matrix(table, blocks=[3, 3, 3, 2, 1], **options)
    for i, j in combinations(range(5), 2):
        pair = mutuo.mutual_info(blocks[j], blocks[i], **options)
        cell = matrix.mi[i, j], matrix.nmi[i, j], matrix.standard_error[i, j]
        assert (pair.mi, pair.nmi, pair.standard_error) == cell
    assert np.triu(matrix.mi, 1).max() > 0.02


@pytest.mark.parametrize(
    ("widths", "k", "theiler"), [((1, 2), 5, 0), ((3, 3), 1, 7), ((5, 2), 9, 0)]
)
def test_grid_search_matches_brute_force_on_its_rounded_coordinates(widths, k, theiler):
    points = np.random.default_rng(6).integers(-16_000, 16_000, (sum(widths), 150)) * 1.0
    points[0, 0] = 16_000  # so that a step of the grid is 1
    x, y, rows = points[: widths[0]], points[widths[0] :], np.arange(150)
    bounds = np.clip([rows - theiler, rows + theiler + 1], 0, 150)
    grid.search_grid(x, y, rows, bounds, workspace := grid.allocate_workspace(150, sum(widths), k))
    for rank, results in zip((k, 1), workspace.results[..., :150], strict=True):
        radii = naive.radii(points.T, rank, theiler)
        expected = [radii, *(naive.counts(side.T, radii, theiler) for side in (x, y))]
        np.testing.assert_array_equal(results, expected)


@pytest.mark.parametrize(("noise", "tolerance"), [(1.0, 0.005), (1e-4, 1e-12)])
def test_joint_search_follows_eq_5_and_is_exact_where_the_grid_is_too_coarse(noise, tolerance):
    rng = np.random.default_rng(7)
    source = rng.normal(size=400)
    x, y = source + noise * rng.normal(size=(2, 3, 400))
    sampler = RowSampler(SamplingDesign(400, True), SerialDependence(4, 0.5))
    [search] = search_samples([Sample(Points(x), Points(y), sampler)], 5)
    assert search.mi == pytest.approx(naive.compute_windowed_ksg(x.T, y.T, 5, 4), abs=tolerance)
