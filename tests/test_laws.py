"""One set of laws, over a case that each estimator wins, each other method and each score."""

from functools import cache, partial
from typing import NamedTuple

import applied
import calibration
import nonlinear
import numpy as np
import pytest
import samplers
from pytest import approx

import mutuo
from mutuo.estimators.selection import ESTIMATORS


def copy(rng, n):
    x = rng.normal(size=n)
    return x, np.exp(x)


def channel(rng, n):
    x = rng.integers(5, size=n)
    return applied.to_labels(x), applied.to_labels(
        np.where(rng.random(n) < 0.7, x, rng.integers(5, size=n))
    )


def thin_line(rng, n):
    x = rng.random(n)
    return x, np.sin(9 * x) + 1e-4 * rng.normal(size=n)


def exact_sum(rng, n):
    x = rng.normal(size=(n, 3))
    return x, x.sum(axis=1)


def classes_beside_numbers(rng, n):
    (a, b), (u, v, _) = channel(rng, n), samplers.gaussian(rng, n, 4, 0.7)
    return {"a": a, **dict(enumerate(u.T))}, {"b": b, **dict(enumerate(v.T))}


def classes_in_many_columns(rng, n):
    classes = rng.integers(12, size=n)
    return 0.5 * rng.normal(size=(12, 30))[classes] + rng.normal(size=(n, 30)), applied.to_labels(
        classes
    )


def digit_like(rng, n):
    """Each class is a curve of its own, and the two sides share only the class."""
    classes = rng.integers(8, size=n)

    def side():
        phases = rng.uniform(0, 7, (8, 24))[classes]
        return np.sin(phases + rng.normal(size=(8, 24))[classes] * rng.uniform(-4, 4, (n, 1)))

    return side(), side()


def within_classes(rng, n):
    z, (x, y, _) = rng.integers(3, size=n), samplers.gaussian(rng, n, 4, 0.7)
    return x, np.where(z[:, None] == 0, -y, y), None, applied.to_labels(z)


def sign_given(rng, n):
    z, (x, y, _) = rng.normal(size=n), samplers.gaussian(rng, n, 1, 0.9)
    return x[:, 0], np.sign(z) * y[:, 0], None, z


def squares(**settings):
    return partial(samplers.function_pairs, function=np.square, noise=0.3, **settings)


def shifted_classes(rng, n):
    classes = rng.integers(4, size=n)
    return rng.normal(0.3 * classes), applied.to_labels(classes)


def parity(rng, n):
    bits = rng.integers(2, size=(n, 6))
    return bits, (bits.sum(axis=1) + (rng.random(n) < 0.1)) % 2


def mirrored_lines(rng, n):
    x = rng.normal(size=(n, 6))
    return x, rng.choice([-1, 1], n) * x.sum(axis=1) + 0.3 * rng.normal(size=n)


def product_of_sums(rng, n):
    x = rng.normal(size=(n, 12))
    u, v = x[:, :6].mean(axis=1), x[:, 6:].mean(axis=1)
    return x, np.c_[6 * u * v, np.cos(4 * u)] + 0.2 * rng.normal(size=(n, 2))


def channel_given(rng, n):
    return *channel(rng, n), None, applied.to_labels(rng.integers(3, size=n))


def weak_effect_given_class(rng, n):
    x, z = rng.random(n) < 0.5, applied.to_labels(rng.integers(n // 25, size=n))
    return x * 1, (rng.random(n) < 0.42 + 0.16 * x) * 1, None, z


def wide_channel_given(rng, n):
    x = rng.integers(10, size=n)
    y = np.where(rng.random(n) < 0.7, x, rng.integers(10, size=n))
    return applied.to_labels(x), applied.to_labels(y), None, rng.random(n) < 0.5


def exposure_given(rng, n):
    data = calibration.exposure(rng, n, log_odds_ratio=1)
    return data["x"] * 1, data["y"] * 1, None, data["given"]


def class_given(rng, n):
    x, classes = classes_in_many_columns(rng, n)
    return x[:, :20], classes, None, x[:, 20:]


KINDS = {
    "ColumnBatch": "columns",
    "VariableBatch": "vectors",
    "ConditionalBatch": "conditional",
    "StratifiedBatch": "classes",
}
WON_BY = {
    "columns.copy": copy,
    "columns.copula": partial(samplers.gaussian, d=1, rho=0.6),
    "columns.regression": partial(
        samplers.function_pairs, d=1, related=1, function=np.square, noise=3
    ),
    "columns.anova": shifted_classes,
    "columns.table": channel,
    "columns.knn": squares(d=1, related=1),
    "columns.curve": thin_line,
    "vectors.copy": exact_sum,
    "vectors.copula": partial(samplers.rotated, d=10, rho=0.6),
    "vectors.table": parity,
    "vectors.chain": classes_beside_numbers,
    "vectors.knn": partial(nonlinear.angles, d=1, kappa=8),
    "vectors.classifier": classes_in_many_columns,
    "vectors.pairs": squares(d=8, related=8),
    "vectors.related": partial(nonlinear.response, d=8, function=nonlinear._ratio, noise=0.3),
    "vectors.radii": partial(samplers.student, d=12, df=2),
    "vectors.directions": partial(samplers.manifold, latent=6, d=30, rho=0.9),
    "vectors.manifold": digit_like,
    "vectors.mixture": mirrored_lines,
    "vectors.kernel": product_of_sums,
    "classes.copula": weak_effect_given_class,
    "classes.table": channel_given,
    "conditional.copula": exposure_given,
    "conditional.table": wide_channel_given,
    "conditional.strata": within_classes,
    "conditional.knn": sign_given,
    "conditional.residuals": partial(nonlinear.collider, idle=2),
    "conditional.difference": class_given,
}
METHODS = {
    f"{method} {d}+{d}": (partial(samplers.gaussian, d=d, rho=0.6), method)
    for method in ("ksg", "gaussian")
    for d in (1, 3, 12)
}
SCORES = ["vi", "nvi", "mi", "nmi", "ami", "ari", "fowlkes_mallows", "rmi", "rmi_flat"]
ON_VALUES = {"columns.curve", "vectors.copy", "ksg 1+1", "ksg 3+3", "ksg 12+12"}
ROWS = 1200


class Case(NamedTuple):
    x: object
    y: object
    given: object
    measure: object


def estimate_mi(x, y, given, method="auto", **options):
    return mutuo.mutual_info(x, y, given=given, method=method, theiler=0, **options).mi


def compute_score(a, b, given, name, **options):
    return getattr(mutuo.compare(a, b, **options), name)


@cache
def get_case(name):
    if name in SCORES:
        draw, measure = channel, partial(compute_score, name=name)
    else:
        draw, method = METHODS.get(name) or (WON_BY[name], "auto")
        measure = partial(estimate_mi, method=method)
    x, y, _, given = (*draw(np.random.default_rng(0), ROWS), None, None)[:4]
    return Case(x, y, given, measure)


@cache
def get_baseline(name):
    return get_case(name).measure(*get_case(name)[:3])


def transform(variable, numbers=lambda each: each, names=lambda each: each):
    if isinstance(variable, dict):
        return {key: transform(each, numbers, names) for key, each in variable.items()}
    if variable is None:
        return None
    return names(variable) if variable.dtype.kind == "U" else numbers(variable)


def take_rows(variable, rows):
    return transform(variable, lambda each: each[rows], lambda each: each[rows])


everything = pytest.mark.parametrize("name", [*WON_BY, *METHODS, *SCORES])


def test_every_estimator_has_a_case():
    tables = {
        KINDS[kind.__name__]: rows
        for (method, kind), rows in ESTIMATORS.items()
        if method == "auto"
    }
    assert {f"{kind}.{row.name}" for kind, rows in tables.items() for row in rows} == set(WON_BY)


@pytest.mark.parametrize("name", WON_BY)
def test_each_estimator_wins_its_case(name):
    x, y, given, _ = get_case(name)
    assert mutuo.mutual_info(x, y, given=given).method.split("/")[-1] == name.split(".")[1]


@everything
def test_symmetry(name):
    x, y, given, measure = get_case(name)
    assert measure(y, x, given) == (
        approx(get_baseline(name)) if name in SCORES else get_baseline(name)
    )


@everything
def test_row_order(rng, name):
    rows, measure = rng.permutation(ROWS), get_case(name).measure
    tolerance = 0.05 if name in WON_BY else 1e-9
    moved = [take_rows(each, rows) for each in get_case(name)[:3]]
    assert measure(*moved) == approx(get_baseline(name), rel=tolerance, abs=tolerance / 2)


@everything
def test_units_and_names(name):
    def convert(variable):
        return transform(variable, lambda each: 7 - 1000.0 * each, lambda each: np.char.upper(each))

    assert get_case(name).measure(*map(convert, get_case(name)[:3])) == approx(
        get_baseline(name), rel=0.01
    )


@pytest.mark.parametrize("name", [each for each in [*WON_BY, *METHODS] if each not in ON_VALUES])
def test_monotone_maps(name):
    """Those of vectors bend a linear mixture, which may hide a little and must add nothing."""
    x, y, given, measure = get_case(name)
    actual = measure(transform(x, np.arcsinh), transform(y, lambda each: np.exp(each / 2)), given)
    if name.startswith(("columns", "gaussian")):
        assert actual == get_baseline(name)
    else:
        assert 0.75 * get_baseline(name) < actual < 1.1 * get_baseline(name)


@everything
def test_nothing_is_shared_after_a_shuffle(rng, name):
    x, y, given, measure = get_case(name)
    actual = measure(x, take_rows(y, rng.permutation(ROWS)), given)
    independent = {"vi": 2 * np.log2(5), "nvi": 1, "fowlkes_mallows": 0.2}.get(name, 0)
    assert actual == approx(independent, abs=0.05)


@everything
def test_thread_count(name):
    x, y, given, measure = get_case(name)
    assert measure(x, y, given, threads=1) == measure(x, y, given, threads=5) == get_baseline(name)
