"""What the public functions must not depend on: units, origins, row order, layout and type."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import koksma
from oracles import rms

SEEDS = range(4)
KINDS = ["anchored", "centered", "wraparound", "mixture", "star"]
LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": lambda a: np.frombuffer(b"." + a.tobytes(), offset=1).reshape(a.shape),
    "masked": np.ma.array,
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
} | {
    dtype: lambda a, dtype=dtype: a.astype(dtype)
    for dtype in ("uint8", "int64", "float16", "float32", ">f8", "longdouble", "object")
}
SOLVERS = {
    "default": {},
    "gcv": {"solver": koksma.Tikhonov("gcv")},
    "discrepancy": {"solver": koksma.Tikhonov("discrepancy")},
    "low rank": {"solver": koksma.Tikhonov(rank=20)},
    "greedy": {"solver": koksma.Greedy()},
    "monotone": {"constraints": [koksma.Monotone(0)]},
}


class Case:
    """Noisy runs in the unit cube, and a random change of units.

    The seed sets the dimension. Every case has the magnitudes 1e-150 and 1e150.
    """

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.d = d = seed % 4 + 1
        self.X, self.Z = rng.random((50, d)), rng.random((20, d))
        self.y = np.tanh(3 * self.X @ rng.uniform(0.3, 1, d) / d) + 0.03 * rng.standard_normal(50)
        sign = (-1) ** seed
        self.units = 10 ** np.append(150 * sign, rng.uniform(-150, 150, d - 1))
        self.origins = self.units * rng.uniform(-100, 100, d)
        self.box = list(zip(self.origins, self.origins + self.units, strict=True))
        self.y_unit = 10.0 ** (-150 * sign)
        self.y_origin = self.y_unit * rng.uniform(-100, 100)
        self.order = rng.permutation(50)
        self.kernel = koksma.Matern(2.5, 0.8)
        self.moved_kernel = koksma.Matern(2.5, 0.8 * self.units)

    def moved(self, points):
        return points * self.units + self.origins

    @property
    def moved_runs(self):
        return self.moved(self.X), self.y * self.y_unit + self.y_origin

    def restored(self, values):
        return (values - self.y_origin) / self.y_unit


@pytest.fixture(params=SEEDS)
def case(request):
    return Case(request.param)


@pytest.mark.parametrize("solver", SOLVERS)
def test_fits_follow_the_units(case, solver):
    plain = koksma.fit(case.X, case.y, noise=0.03, **SOLVERS[solver])
    moved = koksma.fit(*case.moved_runs, noise=0.03 * case.y_unit, **SOLVERS[solver])
    mean, std = moved.predict(case.moved(case.Z), return_std=True)
    assert case.restored(mean) == pytest.approx(plain.predict(case.Z), abs=1e-6)
    assert std / case.y_unit == pytest.approx(plain.predict(case.Z, True)[1], abs=1e-6)
    slopes = moved.gradient(case.moved(case.Z)) * case.units / case.y_unit
    assert slopes == pytest.approx(plain.gradient(case.Z), abs=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_fits_ignore_the_order_of_the_rows(case, solver):
    noise, order = case.rng.uniform(0.025, 0.04, 50), case.order
    plain = koksma.fit(case.X, case.y, noise=noise, **SOLVERS[solver])
    shuffled = koksma.fit(case.X[order], case.y[order], noise=noise[order], **SOLVERS[solver])
    assert shuffled.predict(case.Z) == pytest.approx(plain.predict(case.Z), abs=1e-6)
    assert np.array_equal(plain.predict(case.X[order]), plain.predict(case.X)[order])


def certified(model, X, y, inputs, unit=1.0):
    result = koksma.certify(model, X, y, norm=10 * unit, noise=0.04 * unit, inputs=inputs)
    return np.array([result.estimate, result.error, result.min_norm]) / unit


def test_certificates_follow_the_units_and_ignore_the_order(case):
    model = koksma.fit(case.X, case.y, kernel=case.kernel, noise=0.04)
    moved = koksma.fit(*case.moved_runs, kernel=case.moved_kernel, noise=0.04 * case.y_unit)
    expected = pytest.approx(certified(model, case.X, case.y, case.d), rel=1e-4)
    assert certified(moved, *case.moved_runs, case.box, case.y_unit) == expected
    assert certified(model, case.X[case.order], case.y[case.order], case.d) == expected


@pytest.mark.parametrize("method", ["orthogonal", "herding"])
def test_compression_follows_the_units_and_ignores_the_order(case, method):
    weights, order = case.rng.standard_normal(50), case.order
    plain = koksma.Model(case.kernel, case.X, weights)
    moved = koksma.Model(
        case.moved_kernel, case.moved(case.X)[order], case.y_unit * weights[order], case.y_origin
    )
    # Moving centers amplifies rounding, so only the error without moves is comparable.
    still = {"moves": 0} if method == "orthogonal" else {}
    errors = [koksma.compress(f, n=8, method=method, **still).error for f in (plain, moved)]
    assert errors[1] / case.y_unit == pytest.approx(errors[0], rel=1e-3)
    result = koksma.compress(moved, n=8, method=method)
    values = case.restored(result.model.predict(case.moved(case.Z)))
    assert np.abs(values - plain.predict(case.Z)).max() <= result.error / case.y_unit


def test_designs_follow_the_units(case):
    def same(moved, plain):
        return (moved - case.origins) / case.units == pytest.approx(plain, abs=1e-9)

    assert same(koksma.design(16, case.box, rng=0), koksma.design(16, case.d, rng=0))
    normals = list(map(stats.norm, case.origins, case.units))
    assert same(koksma.design(9, normals, rng=0), koksma.design(9, [stats.norm()] * case.d, rng=0))
    more = koksma.design(10, case.box, existing=case.moved(case.X)[case.order], rng=0)
    assert same(more, koksma.design(10, case.d, existing=case.X, rng=0))
    draws = case.rng.random((300, case.d))
    picked = koksma.design(8, koksma.Samples(case.moved(draws)), rng=0)
    assert same(picked, koksma.design(8, koksma.Samples(draws), rng=0))


def test_a_models_design_follows_the_units(case):
    plain = koksma.fit(case.X, case.y, kernel=case.kernel, noise=0.03)
    moved = koksma.fit(*case.moved_runs, kernel=case.moved_kernel, noise=0.03 * case.y_unit)
    runs = (koksma.design(3, case.box, model=moved, rng=0) - case.origins) / case.units
    assert rms(runs - koksma.design(3, case.d, model=plain, rng=0)) < 1e-3


@pytest.mark.parametrize("kind", [*KINDS, "kernel"])
@pytest.mark.parametrize("law", [stats.uniform, stats.norm, stats.semicircular])
def test_discrepancies_ignore_units_and_order(case, kind, law):
    kinds = (case.kernel, case.moved_kernel) if kind == "kernel" else (kind, kind)
    weights, order = case.rng.dirichlet(np.ones(50)), case.order
    plain = koksma.discrepancy(case.X, [law()] * case.d, kind=kinds[0], weights=weights)
    inputs = list(map(law, case.origins, case.units))
    points = case.moved(case.X)[order]
    moved = koksma.discrepancy(points, inputs, kind=kinds[1], weights=weights[order])
    assert moved == pytest.approx(plain, rel=1e-8)


def results_for(layout):
    """The numbers are small integers, which every type holds exactly."""
    rng, box = np.random.default_rng(0), [(0, 255)] * 2
    X = rng.integers(256, size=(30, 2)).astype(float)
    y = np.round(100 + 90 * np.sin(X.sum(axis=1) / 150) + 2 * rng.standard_normal(30))
    X, y = layout(X), layout(y)
    model = koksma.fit(X, y, noise=layout(np.full(30, 2.0)))
    by_hand = koksma.Model(koksma.Gaussian(90), X, y)
    return [
        *model.predict(X, return_std=True),
        model.gradient(X),
        koksma.certify(model, X, y, inputs=box).estimate,
        koksma.compress(by_hand, n=3, rng=0).model.centers,
        koksma.design(4, box, existing=X, rng=0),
        koksma.discrepancy(X, box, weights=y),
    ]


@pytest.fixture(scope="module")
def plain_results():
    return results_for(np.array)


@pytest.mark.core
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_types_change_no_bit(plain_results, layout):
    for result, expected in zip(results_for(LAYOUTS[layout]), plain_results, strict=True):
        assert np.array_equal(result, expected)
