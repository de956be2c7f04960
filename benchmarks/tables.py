"""Time whole tables beside the fastest peer, under default settings.

python benchmarks/tables.py [PATTERN]

A peer that works pair by pair is timed on some of the pairs, and its time is scaled up.
"""

from functools import partial
from itertools import permutations

import ennemi
import fast_select
import numpy as np
import pandas as pd
import pyinform
from scipy import sparse, special, stats
from series import autoregressive
from sklearn import feature_selection
from sklearn.feature_extraction.text import TfidfTransformer
from speed import make_libksg_peer, normi, table
from timing import CASES, FOLDER, Part, case, main, python

import mutuo
from mutuo.sklearn import SelectByInformation

CASES.clear()  # those of speed.py
_SAMPLED = 16  # variables, among which the peer measures every pair


def pairs(count):
    return count * (count - 1) / 2


def factors(rng, n, columns):
    """Three hidden causes, so that a pair's dependence runs from none to strong."""
    return rng.normal(size=(n, 3)) @ rng.normal(size=(3, columns)) * 0.6 + rng.normal(
        size=(n, columns)
    )


def counts(rng, n, columns):
    return rng.poisson(np.exp(0.5 * factors(rng, n, columns) + rng.uniform(0, 2, columns))) * 1.0


def with_gaps(rng, n, columns):
    return np.where(rng.random((n, columns)) < 0.04, np.nan, factors(rng, n, columns))


def mixed(rng, n, columns):
    kinds = (factors, counts, with_gaps, genotypes)
    return np.stack([each(rng, n, columns // 4) for each in kinds], axis=2).reshape(n, -1)


def genotypes(rng, n, columns):
    cuts = stats.norm.ppf(rng.uniform(0.05, 0.5, columns))
    return sum(factors(rng, n, columns) < cuts for _ in range(2))


def make_matrix_peers(data):
    sampled = partial(ennemi.pairwise_mi, data[:, :_SAMPLED], k=5, drop_nan=np.isnan(data).any())
    peers = {"ennemi": Part(sampled, pairs(_SAMPLED) / pairs(data.shape[1]))}
    if not np.isnan(data).any():
        halves = np.split(data.T[:_SAMPLED], 2)
        for name, call in make_libksg_peer(*halves).items():
            peers[name] = Part(call, len(halves[0]) ** 2 / pairs(data.shape[1]))
    return peers


def matrix(rng, draw, n, columns=120):
    data = draw(rng, n, columns)
    return partial(mutuo.mutual_info_matrix, data), make_matrix_peers(data)


def as_frame(data):
    frame = pd.DataFrame(data).add_prefix("column ")
    for name in frame.columns[3::4]:
        frame[name] = np.array(["AA", "Aa", "aa"])[frame[name].astype(int)]
    return frame


def mixed_frame(rng):
    data = mixed(rng, 1000, 120)
    return partial(mutuo.mutual_info_matrix, as_frame(data)), make_matrix_peers(data)


def mixed_file(rng):
    as_frame(data := mixed(rng, 1000, 400)).to_csv(path := FOLDER / "mixed.csv", index=False)
    return python("-m", "mutuo", "matrix", path, "-o", FOLDER / "out.csv"), make_matrix_peers(data)


def genotype_matrix(rng, n, columns):
    data = genotypes(rng, n, columns)

    def multiply_indicators():
        indicators = (data[:, :, None] == np.arange(3)).reshape(n, -1).astype(np.float32)
        terms = special.entr(indicators.T @ indicators / n)
        joint = terms.reshape(columns, 3, columns, 3).sum(axis=(1, 3))
        return joint.diagonal() + joint.diagonal()[:, None] - joint

    return partial(mutuo.mutual_info_matrix, data), {"one-hot product": multiply_indicators}


def binary_transfer(rng, n, count=24):
    """A ring, in which each series sometimes copies its predecessor or its own last value."""
    data = rng.integers(2, size=(n, count))
    for row in range(1, n):
        choices = data[row], data[row - 1], np.roll(data[row - 1], 1)
        data[row] = np.choose(rng.choice(3, count, p=[0.5, 0.2, 0.3]), choices)
    series = np.ascontiguousarray(data.T, np.int32)

    def loop_over_pairs():
        return [pyinform.transfer_entropy(x, y, k=1) for x, y in permutations(series, 2)]

    return partial(mutuo.transfer_entropy_matrix, data), {"pyinform": loop_over_pairs}


def gaussian_transfer(rng, n=2000, count=40):
    data = autoregressive(rng, n, count, 0.7)
    data[1:, 1::2] += 0.5 * data[:-1, ::2]

    def correlate_partially():
        scores = stats.norm.ppf(stats.rankdata(data, axis=0) / (n + 1))
        r = np.corrcoef(scores[:-1], scores[1:], rowvar=False)
        pasts, cross = r[:count, :count], r[:count, count:]
        own = cross.diagonal()
        squares = (cross - pasts * own) ** 2 / ((1 - pasts**2) * (1 - own**2) + 1e-12)
        return -0.5 * np.log1p(-squares)

    call = partial(mutuo.transfer_entropy_matrix, data, method="gaussian")
    return call, {"ranks and np.corrcoef": correlate_partially}


def selection(rng, **options):
    """The peer takes discrete features, so its time includes binning them."""
    data = factors(rng, 2000, 200)
    classes = (data[:, :5].sum(axis=1) + rng.normal(size=len(data)) > 0) * 1

    def bin_and_select():
        bins = (stats.rankdata(data, axis=0) * 8 / (len(data) + 1)).astype(int)
        return fast_select.mRMR(10, backend="cpu").fit(bins, classes)

    bin_and_select()  # it compiles first, and a slow call is timed only once
    call = partial(SelectByInformation(10, **options).fit, data, classes)
    return call, {"fast-select's mRMR": bin_and_select}


def copula(rng):
    data = factors(rng, 2000, 500)

    def by_hand():
        return np.corrcoef(stats.norm.ppf(stats.rankdata(data, axis=0) / 2001), rowvar=False)

    return partial(mutuo.mutual_info_matrix, data, method="gaussian"), {"np.corrcoef": by_hand}


def atoms(rng, n, count=30):
    slow = autoregressive(rng, n, 4, 0.95) @ rng.normal(size=(4, 3 * count)) * 0.4
    data = slow + autoregressive(rng, n, 3 * count, 0.8)
    peers = {"NorMI": Part(normi(data[:, :24], 3), pairs(8) / pairs(count))}
    return partial(mutuo.mutual_info_matrix, data, blocks=3), peers


def conditional(rng, n):
    data = factors(rng, n, 121)
    some = partial(ennemi.pairwise_mi, data[:, 1:11], k=5, cond=data[:, 0])
    peers = {"ennemi": Part(some, pairs(10) / pairs(120))}
    return partial(mutuo.mutual_info_matrix, data[:, 1:], given=data[:, 0]), peers


def sparse_ranking(rng, n=3000, columns=1500):
    classes = rng.integers(8, size=n)
    rates = rng.lognormal(-2.5, 1, columns) * rng.lognormal(0, 0.5, (8, columns))
    data = sparse.csr_matrix(rng.poisson(rates[classes]))
    peer = partial(feature_selection.mutual_info_classif, data, classes)
    return partial(mutuo.rank_features, data, classes), {"scikit-learn": peer}


def tfidf_ranking(rng, n=3000, columns=1500):
    classes = rng.integers(8, size=n)
    rates = rng.lognormal(-3.5, 1, columns) * rng.lognormal(0, 0.5, (8, columns))
    data = TfidfTransformer().fit_transform(sparse.csr_matrix(rng.poisson(rates[classes])))
    score = partial(feature_selection.mutual_info_classif, y=classes)
    peers = {
        "scikit-learn on the non-zeros": partial(score, data > 0),
        "scikit-learn on dense values": Part(
            partial(score, data[:, :100].toarray()), 100 / columns
        ),
    }
    return partial(mutuo.rank_features, data, classes), peers


def permuted(rng, draw):
    call = partial(mutuo.mutual_info_matrix, draw(rng, 1000, 120))
    seeds = iter(range(1, 1000))  # so that no permutations are remembered from the last timing
    return lambda: call(permutations=999, seed=next(seeds)), {"ours without": call}


for n in (300, 1100, 4200):
    case(f"matrix of 250 columns, N = {n:,}", partial(matrix, draw=factors, n=n, columns=250))
case("matrix of equal correlations, N = 1,000", partial(matrix, draw=table, n=1000))
case("matrix of Poisson counts", partial(matrix, draw=counts, n=1000))
case("matrix with 4% of cells missing", partial(matrix, draw=with_gaps, n=1000))
case("matrix of numbers, counts, missing values and text, DataFrame", mixed_frame)
case("matrix of 400 such columns, command", mixed_file)
case("matrix of 200 genotypes, N = 2,000", partial(genotype_matrix, n=2000, columns=200))
case("matrix of 500 columns, gaussian, N = 2,000", copula)
case("matrix of series", partial(matrix, draw=partial(autoregressive, memory=0.9), n=1000))
for n in (250, 1000):
    case(f"matrix given a column, N = {n:,}", partial(conditional, n=n))
for count, n in ((30, 2000), (30, 10_000), (100, 2000)):
    case(f"matrix of {count} atoms in a series, N = {n:,}", partial(atoms, n=n, count=count))
case("ranking 1,500 sparse columns against classes", sparse_ranking)
case("ranking 1,500 tf-idf columns against classes", tfidf_ranking)
for n in (1000, 10_000):
    case(f"transfer matrix of 24 binary series, N = {n:,}", partial(binary_transfer, n=n))
case("transfer matrix of 40 series, gaussian, N = 2,000", gaussian_transfer)
case("selecting 10 of 200 by mRMR, N = 2,000", partial(selection, redundancy=1.0))
case("selecting 10 of 200 jointly, N = 2,000", partial(selection, criterion="joint"))
for name, draw in (
    ("", factors),
    (" with missing values", with_gaps),
    (" of counts", counts),
    (" of genotypes", genotypes),
):
    case(f"999 permutations of a matrix{name}", partial(permuted, draw=draw))

if __name__ == "__main__":
    main()
