import clustering_mi
import igraph
import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from skimage.metrics import adapted_rand_error, variation_of_information
from sklearn import metrics

import mutuo
from mutuo import InputError, compare, compare_many, compare_table, vi

SIMILARITIES = [
    "nmi",
    "ami",
    "ari",
    "rmi",
    "rmi_flat",
    "homogeneity",
    "completeness",
    "fowlkes_mallows",
]
EXAMPLE = np.array([[40, 10], [10, 40]])


def draw_partitions(count):
    def of_length(n):
        return st.tuples(*[st.lists(st.integers(0, 7), min_size=n, max_size=n)] * count)

    return st.integers(1, 30).flatmap(of_length)


def test_the_worked_example():
    c = compare_table(EXAMPLE)
    assert (c.h_a, c.h_b, c.h_ab, c.mi, c.vi, c.nvi) == approx(
        (1, 1, 1.7219, 0.2781, 1.4439, 0.8385), abs=5e-5
    )
    assert compare_table([[0, 50], [50, 0]]).vi == 0
    assert compare_table(EXAMPLE, unit="nats").vi == approx(c.vi * np.log(2))


@given(draw_partitions(3))
def test_vi_and_nvi_are_metrics_equal_to_the_naive_ones(three):
    a, b, c = three
    for name in ("vi", "nvi"):
        ab, ba, bc, ac = (
            getattr(compare(*pair), name) for pair in ((a, b), (b, a), (b, c), (a, c))
        )
        assert ab == ba == approx(getattr(naive, name)(a, b), abs=1e-12)
        assert 0 <= ac <= ab + bc + 1e-12


@given(draw_partitions(2))
def test_every_similarity_is_at_most_one_and_ignores_names(two):
    a, b = two
    plain, renamed = compare(a, b), compare([f"c{9 - label}" for label in a], b)
    for score in SIMILARITIES:
        assert getattr(plain, score) == getattr(renamed, score) <= 1 + 1e-9


@pytest.mark.parametrize("a", [[0, 0, 1, 1, 2, 2, 2], [3] * 5, list(range(9)), [1]])
def test_a_partition_against_itself_relabelled(a):
    c = compare(a, [str(100 - label) for label in a])
    assert (c.vi, c.nvi) == (0, 0)
    assert [getattr(c, score) for score in SIMILARITIES] == [1] * len(SIMILARITIES)


@pytest.mark.parametrize(
    ("n", "clusters", "changed"), [(60, 4, 0.3), (500, 30, 0.5), (2000, 3, 1.0)]
)
def test_equals_the_peers(rng, n, clusters, changed):
    a = rng.integers(clusters, size=n)
    b = np.where(rng.random(n) < changed, rng.integers(clusters + 2, size=n), a)
    c = compare(a, b)
    for norm in ("arithmetic", "geometric", "min", "max"):
        ours = compare(a, b, norm=norm)
        assert ours.nmi == approx(metrics.normalized_mutual_info_score(a, b, average_method=norm))
        assert ours.ami == approx(
            metrics.adjusted_mutual_info_score(a, b, average_method=norm), abs=1e-10
        )
    assert (
        c.ari
        == approx(metrics.adjusted_rand_score(a, b))
        == approx(naive.ari(a.tolist(), b.tolist()))
    )
    assert c.fowlkes_mallows == approx(metrics.fowlkes_mallows_score(a, b))
    assert (c.homogeneity, c.completeness) == approx(
        metrics.homogeneity_completeness_v_measure(a, b)[:2]
    )
    assert (c.split, c.merge) == approx(tuple(variation_of_information(a, b)))
    assert vi(a, b, unit="nats") == approx(igraph.compare_communities(a.tolist(), b.tolist(), "vi"))
    # clustering-mi does not search for concentrations below 1e-4.
    for score, encoding, variation, tolerance in (
        ("rmi", "dirichlet", "reduced", 5e-4),
        ("rmi_flat", "flat", "reduced_flat", 1e-6),
    ):
        bits = clustering_mi.mutual_information(b, a, variation=variation)
        assert c.reduced_mi(encoding) == approx(bits / n, abs=tolerance)
        for norm, theirs in (("arithmetic", "mean"), ("x", "second")):
            peer = clustering_mi.normalized_mutual_information(
                b, a, variation=variation, normalization=theirs
            )
            assert getattr(compare(a, b, norm=norm), score) == approx(peer, abs=tolerance)


def test_ami_that_is_zero_over_zero():
    c = compare(range(8), [0, 0, 1, 1, 2, 2, 3, 3], norm="min")
    assert c.ami == 0 and "0/0" in c.notes[0]


@pytest.mark.parametrize("scale", [10**8, 10**13, 2.5e13])
def test_huge_counts(scale):
    c = compare_table(EXAMPLE * scale)
    assert (c.mi, c.ami, c.rmi, c.ari) == approx((0.278072, 0.278072, 0.278072, 0.36), abs=1e-6)


def test_fractional_and_sparse_tables():
    shares = compare_table(EXAMPLE / 100)
    assert (
        shares.vi == approx(compare_table(sparse.csr_array(EXAMPLE)).vi) == approx(1.4439, abs=1e-4)
    )
    with pytest.raises(InputError, match="fractional"):
        _ = shares.ami


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([], "empty"),
        ([[0, 0]], "empty"),
        ([[1, -1]], "negative"),
        ([[1, np.nan]], "finite"),
        ([1, 2], "shape"),
        ([["a"]], "numbers"),
        ([[2**62, 2**61]], "scale them down"),
        (pd.DataFrame([[5.5, 1], [2, 7], [9, 8]], ["x", "y", "Total"]), "not the sum"),
    ],
)
def test_bad_tables(counts, cause):
    with pytest.raises(InputError, match=cause):
        compare_table(counts)


def test_totals_are_left_out_and_lookalikes_kept(rng):
    a, b = rng.integers(3, size=(2, 200))
    with_totals = pd.crosstab(a, b, margins=True)
    for table in (with_totals, with_totals.to_numpy(), with_totals.iloc[:, :-1]):
        c = compare_table(table)
        assert c.vi == vi(a, b) and "totals" in c.notes[0]
    assert compare_table([[25, 25], [25, 25]]).n == 100
    assert compare_table(pd.DataFrame(EXAMPLE, ["AML", "ALL"])).n == 100


def test_the_explanation_sums_to_vi():
    c = compare(list("AAAABBCC"), [1, 1, 2, 2, 3, 3, 3, 3])
    rows = c.explain()
    assert rows[["kind", "cluster", "parts"]].values.tolist() == [
        ["split", "A", {1: 2, 2: 2}],
        ["merge", 3, {"B": 2, "C": 2}],
    ]
    assert (rows.vi.sum(), rows.share.sum()) == approx((c.vi, 1))
    assert compare([1, 2], [2, 1]).explain().empty


@pytest.mark.parametrize("n", [200, 40_000])
@pytest.mark.parametrize(
    "options", [{}, {"noise": 0, "noise_as": "drop"}, {"noise": 0, "noise_as": "singletons"}]
)
def test_many_runs_equal_their_pairs(rng, n, options):
    centre = rng.integers(6, size=n)
    runs = {
        f"run {i}": np.where(rng.random(n) < abs(i - 2) / 5, rng.integers(9, size=n), centre)
        for i in range(4)
    }
    many = compare_many(pd.DataFrame(runs), **options)
    pairs = [[compare(a, b, **options) for b in runs.values()] for a in runs.values()]
    assert many.vi.tolist() == [[pair.vi for pair in row] for row in pairs]
    assert many.nvi.tolist() == [[pair.nvi for pair in row] for row in pairs]
    assert many.medoid == "run 2" and many.mean_vi == approx(many.vi.sum(axis=1) / 3)


@given(draw_partitions(2))
def test_the_adapted_rand_error_equals_the_naive_one(two):
    assert compare(*two).adapted_rand_error == approx(naive.adapted_rand_error(*two))


def test_the_adapted_rand_error_is_scikit_images(rng):
    a = rng.integers(5, size=(30, 40))
    b = np.where(rng.random(a.shape) < 0.3, rng.integers(7, size=a.shape), a)
    assert compare(a, b, ignore=0).adapted_rand_error == approx(adapted_rand_error(a, b)[0])
    every = adapted_rand_error(a, b, ignore_labels=())[0]
    assert compare(a, b).adapted_rand_error == approx(every)


@pytest.mark.parametrize(
    ("low", "labels"), [(0, 4), (-3, 300), (2**62, 1400), (-(2**63), 9), (0, 2**63 - 1)]
)
def test_short_labellings_equal_the_general_count_to_the_bit(rng, low, labels):
    a, b = low + rng.integers(labels, size=200)[rng.integers(200, size=(2, 500))]
    fast, general = compare(a, b), compare(a, b, ignore=[])
    assert np.array_equal(fast.table.cells, general.table.cells)
    assert (fast.nmi, fast.ari, fast.ami) == (general.nmi, general.ari, general.ami)
    assert vi(a, b) == vi(a.tolist(), b.tolist()) == general.vi == approx(naive.vi(a, b))


@pytest.mark.parametrize("call", [compare, vi, compare_many, compare_table])
def test_a_misspelt_option_is_answered_with_the_nearest(call):
    with pytest.raises(InputError, match="did you mean 'ignore'"):
        call([0, 1], ingore=0) if call in (compare_many, compare_table) else call(
            [0], [1], ingore=0
        )


def test_part_of_a_table_holds_no_count_of_the_rest():
    table = mutuo.compare_table([[5, 1, 2], [3, 7, 4], [6, 8, 9]]).table
    assert table.to_dense([1, 0], [0, 1]).tolist() == [[3, 7], [5, 1]]


@pytest.mark.parametrize(("cluster_count", "size"), [(2, 10), (5, 4000), (40, 5), (20_000, 4)])
def test_reduced_mi_uses_the_optimal_concentration(rng, cluster_count, size):
    a = np.arange(cluster_count).repeat(size)
    b = np.where(rng.random(len(a)) < 0.1, rng.integers(cluster_count, size=len(a)), a)
    about_a, about_b, self_a, self_b = (
        naive.compute_reduced_mi(x.tolist(), y.tolist())
        for x, y in ((a, b), (b, a), (a, a), (b, b))
    )
    mean = (about_a + about_b) / 2
    assert compare(a, b, unit="nats").reduced_mi() == approx(about_a / len(a), rel=1e-5)
    for norm, expected in (
        ("x", about_a / self_a),
        ("geometric", np.sqrt(about_a * about_b / self_a / self_b)),
        ("joint", mean / (self_a + self_b - mean)),
    ):
        assert compare(a, b, norm=norm).rmi == approx(expected, rel=1e-5)


def test_explained_parts_are_complete_and_largest_first(rng):
    a, b = rng.integers(12, size=(2, 500))
    c, table = compare(a, b), pd.crosstab(a, b)
    for row in c.explain().itertuples():
        counts = table.loc[row.cluster] if row.kind == "split" else table[row.cluster]
        assert row.parts == counts[counts > 0].to_dict()
        assert list(row.parts.values()) == sorted(row.parts.values(), reverse=True)
    assert c.explanation(3)["parts"] == c.explain().parts[:3].tolist()
    noise = compare([0, 0, 0], [1, -1, -1], noise=-1, noise_as="singletons")
    assert noise.explain().parts.tolist() == [{1: 1, "(noise)": 2}]


@pytest.mark.parametrize(
    ("counts", "total", "note"),
    [
        ([[5, 1, 6], [2, 7, 9], [7, 8, 15]], 15, "Left out the totals row"),
        ([[5, 1], [2, 7], [7, 8]], 30, "The last row is the sum"),
        (
            pd.DataFrame([[0.33, 0.07], [0.13, 0.47], [0.47, 0.53]], ["x", "y", "All"]),
            1,
            "totals row",
        ),
        (
            pd.DataFrame({"a": ["x", "y", "All"], "b": ["p", "q", "p"], "count": [5, 7, 12]}),
            12,
            "totals row",
        ),
        (pd.DataFrame({"a": [5, 2, 1], "b": [1, 7, 1], "count": [6, 9, 2]}), 34, "last column"),
        (pd.DataFrame({"a": [5, 2, 1], "b": [1, 7, 1], "count": [6, 9, 3]}), 18, ""),
        (pd.DataFrame({"a": [0, 0, 1, 2], "b": [0, 1, 1, 0], "c": [6, 9, 3, 1]}), 19, ""),
        (pd.DataFrame({"a": [0, 0, 1], "b": [0, 1, 1], "c": [6, 9, 3]}), 21, ""),
        (np.array([[2**61, 1], [3, 2**60]]), 2**61 + 2**60 + 4, ""),
    ],
)
def test_totals_and_long_form_are_told_from_counts(counts, total, note):
    c = compare_table(counts)
    assert c.n == approx(total, rel=1e-15) and note in " ".join(c.notes)


def test_subtotals_of_a_crosstab_are_left_out():
    counts = [[5, 1], [2, 7], [7, 8], [3, 3], [0, 4], [3, 7], [1, 1], [11, 16]]
    labels = ["a", "b", "North total", "c", "d", "South total", "N", "Grand Total"]
    with_totals = compare_table(pd.DataFrame(counts, labels))
    assert with_totals.vi == compare_table([[5, 1], [2, 7], [3, 3], [0, 4], [1, 1]]).vi


@pytest.mark.parametrize(
    ("counts", "labels"),
    [
        ([[10, 0, 5], [10, 0, 5], [0, 20, 10]], ["T", "N", "B"]),
        ([[20.5, 0.2], [20.4, 0.3], [0, 20]], ["AML", "ALL", "CLL"]),
        ([[25, 25], [25, 25]], ["Y", "N"]),
        ([[45, 5], [10, 40]], ["ALL", "AML"]),
        ([[24, 6], [5, 25], [15, 15]], ["B", "N", "T"]),
        ([[20, 5], [5, 45], [15, 10]], ["B", "N", "T"]),
    ],
)
def test_a_cluster_named_like_a_total_may_equal_its_neighbour(counts, labels):
    table = pd.DataFrame(counts, labels)
    assert compare_table(table).n == approx(np.sum(counts))
    assert compare_table(table.stack()).n == approx(np.sum(counts))


@pytest.mark.parametrize(
    ("counts", "labels", "culprit"),
    [
        (
            [[5, 1], [2, 7], [7, 9], [3, 3], [0, 4], [3, 7], [10, 15]],
            ["a", "b", "North total", "c", "d", "South total", "Grand Total"],
            "North total",
        ),
        ([[5, 1], [3, 7], [8, 8], [4, 4]], ["a", "b", "Total", "Mean"], "Total"),
    ],
)
def test_totals_must_account_for_every_other_row(counts, labels, culprit):
    with pytest.raises(InputError, match=f"'{culprit}' is not the sum"):
        compare_table(pd.DataFrame(counts, labels))
