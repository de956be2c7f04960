"""Time mutuo beside the fastest peer, warm, with every core for each.

python benchmarks/speed.py            # everything: about ten minutes, most of it NorMI's
python benchmarks/speed.py 'ksg 3'    # the cases whose names match a pattern
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import ennemi
import infomeasure
import numpy as np
import pandas as pd
from causallearn.utils.RCIT.RCIT import RCIT
from genieclust import compare_partitions
from normi import NormalizedMI
from samplers import FAMILIES, clusters, gaussian, manifold, student
from skimage.metrics import variation_of_information
from sklearn import feature_selection, metrics
from timing import FOLDER, case, main, python

import mutuo


def normi(data, dims, k=5):
    model = NormalizedMI(n_dims=dims, k=k, invariant_measure="volume_stable", verbose=False)
    return partial(model.fit, np.asarray(data, float))


def make_libksg_peer(x, y, k=5):
    """Every row of x with every row of y, or two series. libKSG runs only on Linux."""
    if sys.platform != "linux":
        return {}
    from libKSG import KSG

    return {"libKSG": partial(KSG().mi, np.asarray(x, float), np.asarray(y, float), k)}


def pair(rng, n, d, method="ksg", k=5, sampler=None, change=None):
    x, y, _ = sampler(rng, n) if sampler else gaussian(rng, n, d, 0.6)
    x, y = change(x, y) if change else (x, y)
    peers = {"NorMI": normi(np.c_[x, y], np.array([x.shape[1], y.shape[1]]), k)}
    if x.shape[1] == y.shape[1] == 1:
        peers["ennemi"] = partial(ennemi.estimate_mi, y[:, 0], x[:, 0], k=k)
        peers |= make_libksg_peer(x.T, y.T, k)
        peers["scikit-learn"] = partial(
            feature_selection.mutual_info_regression, x, y[:, 0], n_neighbors=k
        )
    return partial(mutuo.mutual_info, x, y, method=method, k=k), peers


def correlated_columns(rng, n, d=256):
    """Eight latent directions behind every column."""
    latent = rng.normal(size=(n, 8))
    x, y = (latent @ rng.normal(size=(8, d)) + 0.5 * rng.normal(size=(n, d)) for _ in "xy")
    return x, y, None


for size, d in [
    (10**4, 1), (10**6, 1), (10**4, 3), (10**5, 3),
    (10**4, 8), (10**4, 32), (10**4, 512), (100, 1), (100, 64),
]:  # fmt: skip
    case(f"ksg {d}+{d}, N = {size:,}", partial(pair, n=size, d=d))
case(
    "ksg 256+256 strongly correlated, N = 5,000",
    partial(pair, n=5000, d=256, sampler=correlated_columns),
)
for k in (1, 50):
    case(f"ksg 1+1, k = {k}", partial(pair, n=10**4, d=1, k=k))
    case(f"ksg 3+3, k = {k}", partial(pair, n=10**4, d=3, k=k))
for d in (1, 3, 16):
    case(
        f"ksg {d}+{d} skewed",
        partial(pair, n=10**4, d=d, change=lambda x, y: (np.exp(2 * x), y**5)),
    )
    case(
        f"ksg {d}+{d} tied",
        partial(pair, n=10**4, d=d, change=lambda x, y: (x.round(1), y.round(1))),
    )
case("ksg 8+8 clustered", partial(pair, n=10**4, d=8, sampler=partial(clusters, d=8, count=20)))
case("ksg 1+768, N = 3,000", partial(pair, n=3000, d=768, change=lambda x, y: (x[:, :1], y)))
case(
    "ksg 384+384 embedding-like, N = 2,000",
    partial(pair, n=2000, d=384, sampler=partial(manifold, latent=16, d=384, rho=0.8)),
)
for size, d in [
    (100, 1),
    (10**4, 1),
    (10**6, 1),
    (100, 3),
    (100, 8),
    (10**4, 3),
    (1000, 8),
    (10**4, 8),
    (10**4, 32),
]:
    case(f"auto {d}+{d}, N = {size:,}", partial(pair, n=size, d=d, method="auto"))


def cost_of_auto(rng, sampler):
    x, y, _ = sampler(rng, 10**4)
    return partial(mutuo.nmi, x, y), {"our ksg": partial(mutuo.nmi, x, y, method="ksg")}


def lopsided(rng, n, d):
    x, y, mi = gaussian(rng, n, d, 0.6)
    return x[:, :1], y, mi


for name, sampler in {
    "1+1": partial(gaussian, d=1, rho=0.6),
    "1+2": partial(lopsided, d=2),
    "1+5": partial(lopsided, d=5),
    "2+2": partial(gaussian, d=2, rho=0.6),
    "3+3": partial(gaussian, d=3, rho=0.9),
    "3+3 Student's t": partial(student, d=3, df=3),
    "3+3 squares": FAMILIES["square, 3 of 3"],
    "3+3 clusters": FAMILIES["4 clusters in 3"],
    "512+512": partial(gaussian, d=512, rho=0.6),
}.items():
    case(f"cost of auto, {name}", partial(cost_of_auto, sampler=sampler))


def table(rng, n, columns):
    return rng.normal(size=(n, columns)) + rng.normal(size=(n, 1))


def matrix(rng, method, variables=30, block=1, n=10**4, frame=False):
    data = table(rng, n, variables * block)
    peers = {"NorMI": normi(data, block)}
    if block == 1:
        peers["ennemi"] = partial(ennemi.pairwise_mi, data, k=5)
    return partial(
        mutuo.mutual_info_matrix, pd.DataFrame(data) if frame else data, blocks=block, method=method
    ), peers


case("matrix of 30 columns, ksg", partial(matrix, method="ksg"))
case("matrix of 30 columns, auto, DataFrame", partial(matrix, method="auto", frame=True))
case("matrix of 20 blocks of 3, ksg", partial(matrix, method="ksg", variables=20, block=3))
case("matrix of 20 blocks of 3, auto", partial(matrix, method="auto", variables=20, block=3))
case("matrix of 50 columns, auto, N = 500", partial(matrix, method="auto", variables=50, n=500))


def ranking(rng, classes):
    data = table(rng, 10**4, 50)
    target = data[:, 0] + rng.normal(size=len(data))
    peer = (
        feature_selection.mutual_info_classif
        if classes
        else feature_selection.mutual_info_regression
    )
    target = np.array(["low", "mid", "high"])[np.digitize(target, [-1, 1])] if classes else target
    peers = {"scikit-learn": partial(peer, data, target, n_neighbors=5, n_jobs=-1)}
    return partial(mutuo.rank_features, pd.DataFrame(data), target), peers


case("rank 50 features, numeric target", partial(ranking, classes=False))
case("rank 50 features, text target", partial(ranking, classes=True))


def permutations(rng, n):
    x, y = table(rng, n, 2).T.copy()

    def loop():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda _: ennemi.estimate_mi(y, rng.permutation(x), k=5), range(999)))

    def test():
        estimator = infomeasure.estimator(x, y, measure="mi", approach="ksg", k=5)
        estimator.statistical_test(n_tests=999, method="permutation_test")

    seeds = iter(range(1000))  # so that no permutations are remembered from the last timing
    peers = {"ennemi": loop, "infomeasure": test}
    return lambda: mutuo.mutual_info(x, y, permutations=999, seed=next(seeds)), peers


def conditional(rng):
    x, y, z = table(rng, 10**4, 3).T.copy()
    peers = {"ennemi": partial(ennemi.estimate_mi, y, x, cond=z, k=5)}
    return partial(mutuo.mutual_info, x, y, given=z), peers


def conditional_test(rng, columns):
    data = table(rng, 1000, 2 + columns)
    x, y, z = data[:, :1], data[:, 1:2], data[:, 2:]
    peers = {"causal-learn's RCIT": partial(RCIT().compute_pvalue, x, y, z)}
    return partial(mutuo.mutual_info, x, y, given=z, permutations=199), peers


def lags(rng):
    x, y = table(rng, 10**4, 2).T.copy()
    peers = {"ennemi": partial(ennemi.estimate_mi, y, x, np.arange(50), k=5)}
    return partial(mutuo.lagged_mutual_info, x, y, range(50)), peers


def entropy(rng):
    x = rng.normal(size=10**5)
    return partial(mutuo.entropy, x), {"ennemi": partial(ennemi.estimate_entropy, x, k=5)}


case("999 permutations", partial(permutations, n=10**4))
case("999 permutations, N = 2,000", partial(permutations, n=2000))
case("conditional 1+1 given 1", conditional)
for count in (1, 3):
    case(f"199 permutations given {count}, N = 1,000", partial(conditional_test, columns=count))
case("50 lags", lags)
case("entropy, N = 100,000", entropy)


def similar_labels(rng, n, count):
    a = rng.integers(count, size=n)
    return a, np.where(rng.random(n) < 0.3, rng.integers(count, size=n), a)


def labels(rng, n, count):
    a, b = similar_labels(rng, n, count)
    peers = {"scikit-image": partial(variation_of_information, a, b)}
    if n <= 10**5:  # it takes about 10 µs for each label
        peers["genieclust"] = partial(compare_partitions.normalized_mi_score, a, b)
    return partial(mutuo.vi, a, b), peers


def text_labels(rng):
    a, b = (pd.Series(each).map("type {}".format) for each in similar_labels(rng, 10**6, 50))
    return partial(mutuo.vi, a, b), {
        "scikit-learn": partial(metrics.normalized_mutual_info_score, a, b)
    }


def sparse_ids(rng):
    a, b = (rng.integers(2**60, size=1000)[each] for each in similar_labels(rng, 10**6, 1000))
    return partial(mutuo.vi, a, b), {
        "scikit-learn": partial(metrics.normalized_mutual_info_score, a, b)
    }


def volume(rng):
    def segmentation(side):
        coarse = rng.permutation(side**3).reshape(side, side, side).astype(np.uint32)
        return coarse[np.ix_(*[np.sort(rng.integers(side, size=300)) for _ in "xyz"])]

    a, b = segmentation(15), segmentation(20)
    return partial(mutuo.vi, a, b), {"scikit-image": partial(variation_of_information, a, b)}


def adjusted(rng):
    a, b = rng.choice(1000, size=(2, 10**5), p=rng.dirichlet(np.ones(1000)))
    peers = {"scikit-learn": partial(metrics.adjusted_mutual_info_score, a, b)}
    peers["genieclust"] = partial(compare_partitions.adjusted_mi_score, a, b)
    return lambda: mutuo.compare(a, b).ami, peers


def many_runs(rng):
    base = rng.integers(30, size=10**5)
    runs = [
        np.where(rng.random(10**5) < 0.3, rng.integers(30, size=10**5), base) for _ in range(100)
    ]

    def loop():
        return [variation_of_information(a, b) for i, a in enumerate(runs) for b in runs[:i]]

    return partial(mutuo.compare_many, runs), {"scikit-image": loop}


case("VI of 10,000,000 labels in 100 clusters", partial(labels, n=10**7, count=100))
case("VI of 10,000,000 labels in 1,000,000 clusters", partial(labels, n=10**7, count=10**6))
case("VI of a 300³ volume", volume)
case("VI of 100 labels", partial(labels, n=100, count=5))
case("VI of 1,000,000 text labels", text_labels)
case("VI of 1,000,000 60-bit ids", sparse_ids)
case("AMI, 100,000 items in 1,000 uneven clusters", adjusted)
case("100 runs of 100,000 items", many_runs)


def command(rng, n, columns):
    np.savetxt(path := FOLDER / "small.dat", table(rng, n, columns))
    peers = {"NorMI": python("-m", "normi", "-i", path, "-o", FOLDER / "out")}
    return python("-m", "mutuo", "matrix", path, "-o", FOLDER / "out.csv"), peers


def large_csv(rng):
    np.savetxt(path := FOLDER / "large.csv", table(rng, 530_000, 20), "%.6f", ",")
    ours = f"import mutuo; mutuo.read({str(path)!r})"
    return python("-c", ours), {
        "pandas": python("-c", f"import pandas; pandas.read_csv({str(path)!r})")
    }


case("command: matrix of 5 columns, N = 1,000", partial(command, n=1000, columns=5))
case("command: matrix of 30 columns, N = 10,000", partial(command, n=10**4, columns=30))
case("process: read a 100 MB CSV", large_csv)


if __name__ == "__main__":
    main()
