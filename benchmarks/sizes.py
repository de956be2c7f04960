"""Time each call on variables at 200, 2,000 and 200,000 rows, beside its fastest peer.

python benchmarks/sizes.py [PATTERN]
"""

from functools import partial

import ennemi
import infomeasure
import numpy as np
import pandas as pd
from series import autoregressive
from sklearn import feature_selection
from speed import make_libksg_peer, normi
from timing import CASES, FOLDER, Part, case, main, python

import mutuo

CASES.clear()  # those of speed.py


def skewed(rng, n, columns):
    """Heavy-tailed columns with a common cause."""
    return np.exp(0.5 * (rng.standard_t(5, (n, columns)) + rng.normal(size=(n, 1))))


def by_ennemi(x, y, **options):
    return {"ennemi": partial(ennemi.estimate_mi, y, x, k=5, **options)}


def make_pair_peers(x, y):
    return by_ennemi(x, y) | make_libksg_peer(x, y)


def pair(rng, n):
    x, y = skewed(rng, n, 2).T.copy()
    return partial(mutuo.mutual_info, x, y), make_pair_peers(x, y)


def pair_of_series(rng, n):
    x, noise = autoregressive(rng, n, 2, 0.9).T.copy()
    return partial(mutuo.mutual_info, pd.Series(x), pd.Series(x + noise)), make_pair_peers(
        x, x + noise
    )


def grouped(rng, n):
    who = rng.integers(n // 10, size=n)
    x, y = (skewed(rng, n // 10, 2)[who] + 0.3 * rng.normal(size=(n, 2))).T.copy()
    return partial(mutuo.mutual_info, x, y, groups=who), make_pair_peers(x, y)


def weighted(rng, n):
    x, y = skewed(rng, n, 2).T.copy()
    return partial(mutuo.mutual_info, x, y, weights=rng.random(n)), make_pair_peers(x, y)


def vectors(rng, n):
    data = skewed(rng, n, 6)
    return partial(mutuo.mutual_info, data[:, :3], data[:, 3:]), {"NorMI": normi(data, 3)}


def given(rng, n, columns):
    x, y, *z = skewed(rng, n, 2 + columns).T.copy()
    return partial(mutuo.mutual_info, x, y, given=z), by_ennemi(x, y, cond=np.transpose(z))


def interval(rng, n):
    x, y = skewed(rng, n, 2).T.copy()
    peers = {"ennemi on 32 halves": Part(by_ennemi(x[::2], y[::2])["ennemi"], 1 / 32)}
    return partial(mutuo.mutual_info, x, y, confidence=0.95), peers


def ranking(rng, n):
    data = skewed(rng, n, 21)
    peer = partial(feature_selection.mutual_info_regression, data[:, 1:], data[:, 0], n_jobs=-1)
    peers = by_ennemi(data[:, 1:], data[:, 0]) | {"scikit-learn": peer}
    return partial(mutuo.rank_features, pd.DataFrame(data), 0), peers


def driven(rng, n):
    x, own = autoregressive(rng, n, 2, 0.7).T.copy()
    return x, own + np.roll(x, 1)


def lags(rng, n):
    x, y = driven(rng, n)
    return partial(mutuo.lagged_mutual_info, x, y, range(10)), by_ennemi(x, y, lag=np.arange(10))


def transfer(rng, n):
    x, y = driven(rng, n)
    peers = by_ennemi(x, y, lag=1, cond=y, cond_lag=1)
    peers["infomeasure"] = partial(infomeasure.transfer_entropy, x, y, approach="ksg")
    return partial(mutuo.transfer_entropy, x, y), peers


def pointwise(rng, n):
    x, y = skewed(rng, n, 2).T.copy()

    def local_values():
        return infomeasure.estimator(x, y, measure="mi", approach="ksg").local_vals()

    return partial(mutuo.pointwise_mutual_info, x, y), {"infomeasure": local_values}


def entropy(rng, n):
    x = skewed(rng, n, 1)[:, 0]
    return partial(mutuo.entropy, x), {"ennemi": partial(ennemi.estimate_entropy, x, k=5)}


def command(rng, n, words, peer):
    """Beside a script that reads the file with pandas and calls ennemi."""
    pd.DataFrame(skewed(rng, n, 6), columns=list("abcdef")).to_csv(
        path := FOLDER / "t.csv", index=False
    )
    script = f"import ennemi, pandas; t = pandas.read_csv({str(path)!r}); print(ennemi.{peer})"
    verb, *options = words.split()
    return python("-m", "mutuo", verb, path, *options), {"ennemi": python("-c", script)}


CALLS = {
    "pair": pair,
    "pair of Series in time": pair_of_series,
    "pair in groups": grouped,
    "pair with weights": weighted,
    "pair of 3+3": vectors,
    "pair given 1": partial(given, columns=1),
    "pair given 5": partial(given, columns=5),
    "interval": interval,
    "ranking 20 features": ranking,
    "10 lags": lags,
    "transfer entropy": transfer,
    "pointwise": pointwise,
    "entropy": entropy,
    **{
        f"mutuo {words.split()[0]}": partial(command, words=words, peer=peer)
        for words, peer in {
            "mi --x a --y b": "estimate_mi(t.a, t.b)",
            "matrix": "pairwise_mi(t)",
            "rank --target a": "estimate_mi(t.a, t.iloc[:, 1:])",
            "lags --x a --y b --lags 0..9": "estimate_mi(t.b, t.a, range(10))",
            "transfer --x a --y b": "estimate_mi(t.b, t.a, 1, cond=t.b, cond_lag=1)",
        }.items()
    },
}
for name, build in CALLS.items():
    for n in (200, 2000, 200_000):
        case(f"{name}, N = {n:,}", partial(build, n=n))

if __name__ == "__main__":
    main()
