import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import koksma
from oracles import gram, rms, surface


@pytest.mark.parametrize("offset", [True, False])
def test_the_fit_is_the_constrained_minimizer(offset):
    rng = np.random.default_rng(0)
    x, z, alpha = rng.random((15, 1)), np.linspace(0, 1, 6)[:, None], 1e-3
    y, matrix = np.sin(6 * x[:, 0]), np.vstack([np.diff(np.eye(6), axis=0), np.ones(6)])
    low, high = [-0.2] * 5 + [1], [0.3] * 5 + [1]
    model = koksma.fit(
        x,
        y,
        kernel=koksma.Matern(1.5, 0.3),
        solver=koksma.Tikhonov(alpha, offset=offset),
        constraints=koksma.Linear(z, matrix, low, high),
    )

    # In coordinates where the norm is Euclidean, with the constant last.
    root = np.linalg.cholesky(gram(1.5, 0.3, *[np.vstack([x, z])] * 2))
    values = np.column_stack([root, np.full(21, offset)])
    best = optimize.minimize(
        lambda u: np.mean((y - values[:15] @ u) ** 2) + alpha * u[:-1] @ u[:-1],
        np.zeros(22),
        method="SLSQP",
        constraints=[
            optimize.LinearConstraint(matrix[rows] @ values[15:], low[rows], high[rows])
            for rows in (slice(5), slice(5, 6))
        ],
        options={"ftol": 1e-15, "maxiter": 1000},
    )
    assert model.predict(np.vstack([x, z])) == pytest.approx(values @ best.x, abs=1e-5)
    assert np.array_equal(model.constraints[0].points, z)


def test_bounds_hold_everywhere_and_help():
    rng = np.random.default_rng(1)
    x, z = rng.random(80), np.linspace(0, 1, 2001)
    y = np.maximum(np.sin(9 * x), 0) + 0.1 * rng.standard_normal(80)
    free, bounded = koksma.fit(x, y), koksma.fit(x, y, constraints=[koksma.Bounds(0, 1)])
    assert free.predict(z).min() < -0.01
    values = bounded.predict(np.linspace(-5, 5, 9999))
    assert 0 <= values.min() < values.max() <= 1
    assert bounded.constraints[0].points is None
    truth = np.maximum(np.sin(9 * z), 0)
    assert rms(bounded.predict(z) - truth) < 1.1 * rms(free.predict(z) - truth)


@pytest.mark.parametrize(
    "kernel", [None, koksma.Matern(0.5), koksma.Matern(2.5), koksma.Gaussian()]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_monotone_in_one_dimension(kernel, sign):
    rng = np.random.default_rng(2)
    x = rng.random(60)
    y = sign * np.tanh(20 * (x - 0.5)) + 0.1 * rng.standard_normal(60)
    z = np.linspace(x.min(), x.max(), 513)
    assert np.min(sign * np.diff(koksma.fit(x, y, kernel=kernel).predict(z))) < -1e-3
    model = koksma.fit(x, y, kernel=kernel, constraints=koksma.Monotone(0, sign > 0))
    assert np.min(sign * np.diff(model.predict(z))) > -1e-6
    assert rms(model.predict(z) - sign * np.tanh(20 * (z - 0.5))) < 0.09


def test_monotone_by_name_holds_at_its_points_and_nearly_between():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.random((150, 3)), columns=["a", "b", "c"])
    y = np.maximum(X.b - 0.5, 0) * 4 + np.sin(3 * X.a) + 0.1 * rng.standard_normal(150)
    free, model = koksma.fit(X, y), koksma.fit(X, y, constraints=koksma.Monotone("b"))
    starts, step = model.constraints[0].points, [0, np.ptp(X.b) / 128, 0]
    assert np.min(model.predict(starts + step) - model.predict(starts)) > -1e-6
    Z = rng.uniform(0.02, 0.98, (3000, 3))
    assert model.gradient(Z)[:, 1].min() > 0.1 * free.gradient(Z)[:, 1].min()


def test_a_derivative_can_be_fixed(noisy):
    rule = koksma.Linear([[0.5, 0], [0.2, 0]], low=0, high=0, derivative=1)
    model = koksma.fit(*noisy, constraints=rule)
    assert model.gradient(rule.points)[:, 1] == pytest.approx(0, abs=1e-4)


def test_constraints_that_already_hold_change_nothing(noisy, model, queries):
    loose = koksma.fit(*noisy, constraints=koksma.Bounds(-9, 9))
    assert np.array_equal(loose.predict(queries), model.predict(queries))
    assert rms(loose.predict(queries) - surface(queries)) < 0.03


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (lambda: koksma.Bounds(2, 1), "low below high"),
        (lambda: [koksma.Bounds(low=2), koksma.Bounds(high=1)], "Bounds conflict"),
        (lambda: [koksma.Bounds(high=1), koksma.Linear([[0, 0]], low=3)], "widened by 1.001"),
        (lambda: koksma.Linear([[0, 0]] * 2, low=[1, -9], high=[9, 0]), "widened by 0.5"),
        (lambda: [koksma.Monotone(0), koksma.Linear([[0.5, 0.5]], high=-np.nan)], "No value"),
        (lambda: koksma.Linear([[0, 0]], np.ones((2, 3))), "one column per point"),
        (lambda: koksma.Monotone(2), "axis is 2"),
        (lambda: koksma.Monotone("a"), "no column 'a'"),
        (lambda: [(0, 1)], "Pass koksma.Bounds"),
    ],
)
def test_bad_constraints_are_explained(noisy, constraints, message):
    with pytest.raises((ValueError, TypeError), match=message):
        koksma.fit(*noisy, constraints=constraints())


@pytest.mark.parametrize("seed", range(3))
def test_noise_free_monotone_data_stay_accurate(seed, queries):
    def step(X):
        return np.tanh(10 * (X[:, 0] - 0.5)) + X[:, 1] ** 2

    X = np.random.default_rng(seed).random((40, 2))
    free, model = koksma.fit(X, step(X)), koksma.fit(X, step(X), constraints=koksma.Monotone(0))
    errors = [rms(m.predict(queries) - step(queries)) for m in (model, free)]
    assert errors[0] < 1.5 * errors[1]


def test_constraints_overrule_clean_data_unless_those_are_stated_exact(sobol):
    model = koksma.fit(*sobol, constraints=koksma.Linear([[0.5, 0.5]], low=1.3, high=1.3))
    assert model([0.5, 0.5]) == pytest.approx(1.3, abs=1e-4)
    x = np.linspace(0, 1, 20)
    clipped = koksma.fit(x, np.sin(6 * x), constraints=koksma.Bounds(-0.9, 0.9))
    assert rms(clipped.predict(x) - np.sin(6 * x)) < 0.1
    with pytest.raises(ValueError, match=r"Row 15 .* Widen them by 0\.9997"):
        koksma.fit(x, np.sin(6 * x), noise=0, constraints=koksma.Bounds(0))


def test_a_slope_can_be_fixed_against_the_data(noisy):
    rule = koksma.Linear([[0.3, 0.5]], low=0, high=0, derivative=0)
    assert koksma.fit(*noisy, constraints=rule).gradient(rule.points)[0, 0] == pytest.approx(
        0, abs=1e-3
    )


def find_largest_reversal(model, X, axis, sign):
    """Scan random lines, and refine the worst by SciPy's derivative-free search."""
    low, high = X.min(axis=0), X.max(axis=0)

    def compute_reversals(bases):
        points = np.repeat(np.atleast_2d(bases)[:, None], 257, axis=1)
        points[..., axis] = np.linspace(low[axis], high[axis], 257)
        values = sign * model.predict(points.reshape(-1, len(low))).reshape(-1, 257)
        return (np.maximum.accumulate(values, axis=1) - values).max(axis=1)

    bases = np.vstack([X, np.random.default_rng(9).uniform(low, high, (1000, len(low)))])
    return max(
        -optimize.minimize(
            lambda base: -compute_reversals(base)[0],
            start,
            method="Nelder-Mead",
            bounds=np.column_stack([low, high]),
        ).fun
        for start in bases[np.argsort(-compute_reversals(bases))[:5]]
    )


@pytest.mark.parametrize(
    ("seed", "dimension", "sign", "options"),
    [
        (2, 4, 1, {}),
        (1, 8, -1, {}),
        (3, 8, 1, {}),
        (3, 3, 1, {"solver": koksma.Tikhonov(rank=60)}),
    ],
)
def test_monotone_holds_between_its_points(seed, dimension, sign, options):
    def step(X):
        return sign * (X[:, 0] > 0.5) + 0.3 * np.sin(5 * X[:, 1:]).sum(axis=1)

    X, Z = np.random.default_rng(seed).random((2, 100, dimension))
    y = step(X)
    free = koksma.fit(X, y, **options)
    model = koksma.fit(X, y, constraints=koksma.Monotone(0, sign > 0), **options)
    assert find_largest_reversal(free, X, 0, sign) > 0.01 * np.ptp(y)
    assert find_largest_reversal(model, X, 0, sign) < 0.001 * np.ptp(y)
    assert rms(model.predict(Z) - step(Z)) < 1.15 * rms(free.predict(Z) - step(Z))
    starts, shift = model.constraints[0].points, np.ptp(X[:, 0]) / 128 * np.eye(dimension)[0]
    assert len(starts) > 2000
    assert np.min(sign * (model.predict(starts + shift) - model.predict(starts))) > -1e-5


def test_too_many_active_constraints_lead_to_a_smoother_fit_or_an_error(monkeypatch):
    monkeypatch.setattr("koksma._fitting.constrained_fit._MOST_ROWS", 450)
    X = np.random.default_rng(0).random((100, 4))
    y = (X[:, 0] > 0.5) + 0.3 * np.sin(5 * X[:, 1:]).sum(axis=1)
    model = koksma.fit(X, y, constraints=koksma.Monotone(0))
    assert model.kernel.nu > koksma.fit(X, y).kernel.nu
    assert find_largest_reversal(model, X, 0, 1) < 0.001 * np.ptp(y)
    with pytest.raises(ValueError, match="bind at more than 450"):
        koksma.fit(X, y, noise=0, kernel=koksma.Matern(0.5, 1), constraints=koksma.Monotone(0))
