"""Each kind of model must work with everything that takes a model."""

import pickle

import numpy as np
import pytest
from scipy import stats

import koksma
from oracles import dense_solve, rms, surface

pytestmark = pytest.mark.core
KERNELS = [
    koksma.Matern(1.3, [0.8, 2]),
    koksma.ProductMatern(1.5, [0.8, 2]),
    koksma.ProductMatern(0.9, 3),
    koksma.Bessel(5, [0.5, 1]),
    koksma.Sobolev(2),
    koksma.Anchored([0.3, 1], [2, 0.5], [(0, 1), (0, 1)]),
    koksma.Gaussian([0.6, 1], [(0, 1, 1.5), (0.1, 0.9, -2)]),
]
OPTIONS = [
    *({"kernel": kernel} for kernel in KERNELS),
    *({"solver": koksma.Greedy(atoms=atoms)} for atoms in ("translates", "gaussians", "sigmoids")),
    {"solver": koksma.Greedy(3, step="relaxed", size=30), "kernel": koksma.Gaussian(0.4)},
    {"constraints": [koksma.Bounds(0.3, 1.5), koksma.Monotone(1)]},
    {"solver": koksma.Tikhonov("gcv")},
    {"solver": koksma.Tikhonov(rank=20)},
]


@pytest.fixture(scope="module", params=OPTIONS, ids=lambda options: str(options)[:60])
def fitted(request, noisy):
    return koksma.fit(*noisy, noise=0.05, inputs=2, **request.param)


def test_gradients_match_central_differences(fitted, queries):
    X = 1.2 * queries[:40] - 0.1
    steps = [(fitted.predict(X + h) - fitted.predict(X - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    assert fitted.gradient(X) == pytest.approx(np.transpose(steps), abs=2e-5)


def test_a_copy_is_the_same_model(fitted, queries):
    copy = pickle.loads(pickle.dumps(fitted))
    assert np.array_equal(copy.predict(queries, True), fitted.predict(queries, True))
    assert copy(queries[0]) == fitted.predict(queries)[0]
    for name in ("kernel", "alpha", "history", "constraints", "shapes"):
        assert repr(getattr(copy, name)) == repr(getattr(fitted, name))


def test_certificates_and_designs(fitted, noisy, queries):
    certificate = koksma.certify(fitted, *noisy, norm=1000)
    true = rms(fitted.predict(queries) - surface(queries))
    assert 0.4 < certificate.estimate / true < 2.5
    assert all(bound.value > true for bound in certificate.bounds)
    assert certificate.bounds or "does not apply" in " ".join(certificate.notes)
    runs = koksma.design(3, model=fitted, rng=0)
    assert np.all((runs >= 0) & (runs <= 1))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.family)
def test_the_solver_uses_the_kernel_at_its_own_height(kernel, noisy, queries):
    X, y = noisy
    model = koksma.fit(X, y, noise=0.05, kernel=kernel, solver=koksma.Tikhonov(1e-4))
    A, cross = kernel(X) + 64e-4 * np.eye(64), kernel(X, queries)
    weights, offset = dense_solve(A, y)
    assert model.weights == pytest.approx(weights, rel=1e-7)
    assert model.norm**2 == pytest.approx(weights @ kernel(X) @ weights)
    assert model.alpha == pytest.approx(1e-4)
    mean, std = model.predict(queries, return_std=True)
    assert mean == pytest.approx(offset + weights @ cross)
    pulled = np.linalg.solve(A, np.column_stack([np.ones(64), cross]))
    variance = kernel(queries).diagonal() - np.sum(cross * pulled[:, 1:], axis=0)
    variance += (1 - pulled[:, 1:].sum(axis=0)) ** 2 / pulled[:, 0].sum()
    assert std**2 == pytest.approx(variance * 0.05**2 / 64e-4, rel=1e-7)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.family)
def test_norms_and_bounds_are_in_the_kernels_units(kernel, sobol, queries):
    X = sobol[0]
    f = koksma.Model(kernel, X[:9], np.random.default_rng(0).standard_normal(9))
    model = koksma.fit(X, f.predict(X), noise=0, kernel=kernel)
    certificate = koksma.certify(model, X, f.predict(X), norm=1.01 * f.norm)
    assert certificate.min_norm == pytest.approx(model.norm, rel=0.01)
    assert certificate.min_norm <= f.norm
    assert all(
        b.value > rms(model.predict(queries) - f.predict(queries)) for b in certificate.bounds
    )


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.family)
def test_each_kernel_is_a_kind_of_discrepancy(kernel, queries):
    laws, points = [stats.beta(2, 2), stats.uniform()], queries[:6]
    grid = koksma.design(3000, laws, rng=0)
    square = kernel(grid).mean() - 2 * kernel(points, grid).mean() + kernel(points).mean()
    assert koksma.discrepancy(points, laws, kind=kernel) ** 2 == pytest.approx(square, rel=2e-3)
    step = 1e-5 * queries[6:12]
    up, down = (koksma.discrepancy(points + s, laws, kind=kernel) for s in (step, -step))
    gradient = koksma.discrepancy_gradient(points, laws, kind=kernel)
    assert np.sum(gradient * step) == pytest.approx((up - down) / 2, rel=1e-4)


@pytest.mark.parametrize(
    "kernel", [koksma.Matern(1.8), koksma.ProductMatern(2.5), koksma.Bessel(7), koksma.Anchored()]
)
def test_open_parameters_are_filled_in(kernel, noisy, queries):
    model = koksma.fit(noisy[0] * 50, noisy[1], kernel=kernel)
    assert model.kernel.family == kernel.family
    assert rms(model.predict(queries * 50) - surface(queries)) < 0.06


def test_the_gradient_is_in_the_users_units():
    X = koksma.design(64, [(0, 300), (0, 0.02)], rng=0)
    y = np.sin(X[:, 0] / 100) + 50 * X[:, 1]
    assert koksma.fit(X, y).gradient([[100, 0.01]])[0] == pytest.approx([0.005403, 50], rel=1e-3)
    both = koksma.fit(X, np.column_stack([y, -2 * y])).gradient(X[:5])
    assert both.shape == (5, 2, 2)
    assert both[:, 1] == pytest.approx(-2 * both[:, 0], rel=1e-4)
