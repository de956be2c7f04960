"""Score the default on rows that are not independent draws.

    python benchmarks/series.py [SEED]

Independent series pass at 0.07 nat or less. Coupled series pass within max(0.1 nat, 10%) of the
truth, and a sorted table within the same of what it gives shuffled.
"""

import sys
from functools import partial

import numpy as np
from scipy.signal import lfilter

import mutuo

_SETTLING = 3000


def autoregressive(rng, n, d, memory):
    noise = rng.normal(size=(n + _SETTLING, d))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[_SETTLING:]


def oscillating(rng, n, d, period, memory):
    poles = [1, -2 * memory * np.cos(2 * np.pi / period), memory**2]
    values = lfilter([1], poles, rng.normal(size=(n + _SETTLING, d)), axis=0)[_SETTLING:]
    return values / values.std(axis=0)


def hopping(rng, n, states, rate):
    return rng.integers(states, size=n)[np.cumsum(rng.random(n) < rate) % n]


def noisy(rng, n, d, memory, noise):
    return autoregressive(rng, n, d, memory) + noise * rng.normal(size=(n, d))


def in_states(rng, n, d, states, rate, memory, path=None):
    path = hopping(rng, n, states, rate) if path is None else path
    return 6 * rng.normal(size=(states, d))[path] + autoregressive(rng, n, d, memory)


def sines(rng, n, d):
    phases = np.arange(n)[:, None] * rng.uniform(0.01, 0.3, d) + rng.uniform(0, 7, d)
    return np.sin(phases) + 0.2 * rng.normal(size=(n, d))


VECTORS = {
    **{f"AR({each})": partial(autoregressive, memory=each) for each in (0.6, 0.93, 0.985, 0.997)},
    **{
        f"AR({a}) + {b} noise": partial(noisy, memory=a, noise=b)
        for a, b in ((0.98, 0.4), (0.99, 1), (0.997, 0.6))
    },
    **{
        f"oscillating by {each}": partial(oscillating, period=each, memory=0.985)
        for each in (7, 30, 120)
    },
    **{
        f"{states} states, rate {rate}": partial(in_states, states=states, rate=rate, memory=memory)
        for states, rate, memory in ((2, 0.015, 0.7), (6, 0.01, 0.4), (3, 0.02, 0))
    },
    "walk": lambda rng, n, d: rng.normal(size=(n, d)).cumsum(axis=0),
    "noisy walk": lambda rng, n, d: (
        rng.normal(size=(n, d)).cumsum(axis=0) + 3 * rng.normal(size=(n, d))
    ),
    "sines": sines,
    "slow spread": lambda rng, n, d: (
        np.exp(autoregressive(rng, n, 1, 0.98)) * rng.normal(size=(n, d))
    ),
    "rounded": lambda rng, n, d: autoregressive(rng, n, d, 0.99).round(1),
    "angles": lambda rng, n, d: mutuo.periodic(
        (0.15 * rng.normal(size=(n, d))).cumsum(axis=0) % 6.28, 6.28
    ),
}


def independent(rng):
    for n in (1500, 6000):
        for d in (1, 2, 8, 30):
            for name, draw in VECTORS.items():
                yield f"{name}, {d} columns, N = {n}", draw(rng, n, d), draw(rng, n, d), 0.0
        for states, rate in ((2, 0.01), (6, 0.02), (25, 0.05)):
            x, y = (hopping(rng, n, states, rate).astype(str) for _ in "xy")
            yield f"{states} categories, N = {n}", x, y, 0.0


def coupled(rng, n=10_000):
    kinds = [partial(autoregressive, memory=each) for each in (0.6, 0.93, 0.985)]
    kinds += [partial(noisy, memory=0.96, noise=0.5), partial(oscillating, period=30, memory=0.97)]
    for d in (1, 3, 8):
        for number, draw in enumerate(kinds):
            for rho in (0.5, 0.85):
                x, other = draw(rng, n, d), draw(rng, n, d)
                y = rho * x + np.sqrt(1 - rho**2) * other
                yield f"kind {number}, {d} columns, ρ = {rho}", x, y, -d / 2 * np.log1p(-(rho**2))
    for states in (2, 4):
        path = hopping(rng, n, states, 0.02)
        x, y = (in_states(rng, n, 5, states, 0, 0.7, path) for _ in "xy")
        yield f"{states} shared states", x, y, np.log(states)


def sorted_tables(rng):
    for n in (600, 4000):
        for d in (1, 2, 8):
            hidden, cases = rng.normal(size=(n, 1)), []
            for noise in (1.2, 0.5, 0.15):
                a, b = noise * rng.normal(size=(2, n, d))
                x, y = hidden + a, hidden + b
                cases += [
                    (f"x, noise {noise}", x, y, x[:, 0]),
                    (f"a hidden key, noise {noise}", x, y, hidden[:, 0]),
                ]
                cases += [
                    (
                        f"a curve's key, noise {noise}",
                        np.cos(2 * hidden) + a,
                        abs(hidden) + b,
                        hidden[:, 0],
                    )
                ]
                cases += [(f"rounded x, noise {noise}", x, y, (2 * x[:, 0]).round())]
            for count in (2, 5, 15, 80):
                which = rng.integers(count, size=n)
                for spread in (1, 4):
                    x, y = (
                        spread * rng.normal(size=(count, d))[which] + rng.normal(size=(n, d))
                        for _ in "xy"
                    )
                    cases += [(f"{count} classes, spread {spread}", x, y, which)]
                cases += [(f"{count} classes and x", x, y, 1000 * which + x[:, 0])]
            for name, x, y, key in cases:
                rows = np.argsort(key, kind="stable")
                yield (
                    f"by {name}, {d} columns, N = {n}",
                    x[rows],
                    y[rows],
                    mutuo.mutual_info(x, y).mi,
                )


if __name__ == "__main__":
    rng = np.random.default_rng(int([*sys.argv, 0][1]))
    for cases, tolerance in ((independent, 0.07), (coupled, 0.1), (sorted_tables, 0.1)):
        passes = []
        for name, x, y, truth in cases(rng):
            found = mutuo.mutual_info(x, y).mi
            passes.append(abs(found - truth) <= max(tolerance, truth / 10))
            if not passes[-1]:
                print(f"  {name}: {found:.2f} for {truth:.2f}", flush=True)
        print(f"{cases.__name__}: {sum(passes)} of {len(passes)} pass")
