"""The solver and the likelihood against dense NumPy algebra."""

import numpy as np
import pytest
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import koksma
from koksma._native import core
from koksma._tuning.problem import Output, Problem
from oracles import (
    SMOOTHNESSES,
    dense_solve,
    dense_variance,
    gram,
    make_kernel,
    restricted_likelihood,
    surface,
)

pytestmark = pytest.mark.core
LENGTHS = np.array([0.3, 0.8, 2.0])


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 3))
    return X, 5 + surface(X) + 0.1 * rng.standard_normal(n)


@pytest.mark.parametrize("nu", SMOOTHNESSES)
@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize("n", [2, 13, 48, 49, 331])
def test_fixed_alpha_matches_a_dense_solve(nu, offset, n):
    X, y = rows(n)
    Z, noise, alpha = rows(53, seed=1)[0], np.linspace(0.05, 0.3, n), 1e-4
    solver = koksma.Tikhonov(alpha, offset=offset)
    model = koksma.fit(X, y, noise=noise, kernel=make_kernel(nu, LENGTHS), solver=solver)

    precision = np.sum(noise**-2)
    A = gram(nu, LENGTHS, X, X) + np.diag(alpha * precision * noise**2)
    weights, constant = dense_solve(A, y, offset)
    cross = gram(nu, LENGTHS, X, Z)
    mean, std = model.predict(Z, return_std=True)
    assert model.weights == pytest.approx(weights, rel=1e-8, abs=1e-9)
    assert mean == pytest.approx(constant + weights @ cross, rel=1e-10)
    assert std**2 == pytest.approx(dense_variance(A, cross, offset) / alpha / precision, rel=1e-8)
    assert model.predict(Z[:1], return_std=True)[1] == pytest.approx(std[:1], rel=1e-8)
    assert model.norm**2 == pytest.approx(weights @ gram(nu, LENGTHS, X, X) @ weights, rel=1e-8)


def test_outputs_that_share_a_factorization_match_their_own_fits():
    (X, y), Z = rows(60), rows(5, seed=1)[0]
    Y = np.column_stack([y, 1e3 * np.cos(y)])
    options = {"kernel": koksma.Matern(2.5, LENGTHS), "solver": koksma.Tikhonov(1e-4)}
    together = np.array(koksma.fit(X, Y, **options).predict(Z, return_std=True))
    for k in range(2):
        alone = koksma.fit(X, Y[:, k], **options).predict(Z, return_std=True)
        assert together[..., k] == pytest.approx(np.array(alone), rel=1e-12)


def test_merged_replicates_match_a_solve_with_every_row():
    X, _ = rows(20)
    X = X[np.random.default_rng(3).integers(20, size=70)]
    y = rows(70)[1]
    model = koksma.fit(X, y, kernel=koksma.Matern(2.5, LENGTHS), solver=koksma.Tikhonov(1e-3))
    G = gram(2.5, LENGTHS, X, X)
    weights, constant = dense_solve(G + 70e-3 * np.eye(70), y)
    assert len(model.centers) <= 20
    assert model.predict(X) == pytest.approx(constant + G @ weights, rel=1e-11)
    assert model.noise**2 == pytest.approx(70e-3 * (y @ weights) / 69, rel=1e-9)


@pytest.mark.parametrize("nu", [*SMOOTHNESSES, 0.8])
@pytest.mark.parametrize("noise", [None, 0.2])
@pytest.mark.parametrize("plain", [True, False])
def test_gradient_matches_central_differences(nu, noise, plain):
    X, y = rows(107)
    rng = np.random.default_rng(4)
    replicated = np.full(107, float(noise is None))
    outputs = [
        Output(values, rng.uniform(0.5, 2, 107), 0.01 * replicated, replicated, noise, None)
        for values in (y - 5, np.cos(y))
    ]
    ends = np.tile([0.0, 1], (3, 1))
    problem = Problem(X, outputs, plain, None, not plain, ends).native(107, [] if plain else [0, 2])
    at = np.concatenate([np.log(LENGTHS), [] if plain else [2, -1], [-3, -2]])

    def value(parameters):
        return core.Likelihood(problem, nu, parameters).value

    exact = core.Likelihood(problem, nu, at).slopes(107)
    differences = [(value(at + step) - value(at - step)) / 2e-5 for step in 1e-5 * np.eye(len(at))]
    assert exact.gradient == pytest.approx(differences, rel=1e-5, abs=1e-6)
    assert np.linalg.eigvalsh(exact.curvature).min() > 0


@pytest.mark.parametrize("nu", SMOOTHNESSES)
def test_a_gradient_from_few_probes_is_far_closer_than_the_data_can_resolve(nu):
    rng, losses, none = np.random.default_rng(6), [], np.zeros(300)
    for _ in range(10):
        X = rng.random((300, 3))
        root = np.linalg.cholesky(gram(nu, LENGTHS, X, X) + 1e-3 * np.eye(300))
        output = Output(root @ rng.standard_normal(300), none + 1, none, none, None, None)
        problem = Problem(X, [output], True, None, False, np.empty((3, 2))).native(300, [])
        likelihood = core.Likelihood(problem, nu, np.log([*LENGTHS, 1e-3]))
        exact = likelihood.slopes(300)
        error = likelihood.slopes(24).gradient - exact.gradient
        losses.append(error @ np.linalg.solve(exact.curvature, error) / 2)
    # Plain random signs would lose parameters / (2 probes) units of log likelihood on average.
    assert 0 < np.mean(losses) < 4 / 48


def test_a_large_factorization_is_the_same_on_any_number_of_threads():
    X, y = rows(700)
    options = {"kernel": koksma.Matern(2.5, LENGTHS), "solver": koksma.Tikhonov(1e-6)}
    weights = []
    for threads in (1, 3):
        with threadpool_limits(threads, "openmp"):
            weights.append(koksma.fit(X, y, **options).weights)
    assert np.array_equal(*weights)


@pytest.mark.parametrize("noise", [None, 0.1])
def test_the_fit_reaches_the_likelihoods_peak_over_all_families(noise):
    X, y = rows(100)
    X = np.vstack([X, X[:30]])[:, :2]
    y = np.append(y, 5 + surface(X[:30]) + 0.1 * np.random.default_rng(5).standard_normal(30))

    def objective(logs, nu):
        lengths, amplitude, sigma = np.exp(logs[:2]), np.exp(logs[2]), noise or np.exp(logs[3])
        covariance = amplitude**2 * gram(nu, lengths, X, X) + sigma**2 * np.eye(len(y))
        return restricted_likelihood(covariance, y)

    peak = min(
        minimize(objective, [0, 0, 0, -2], args=(nu,), bounds=[(-5, 6)] * 4).fun
        for nu in SMOOTHNESSES
    )
    model = koksma.fit(X, y, noise=noise)
    assert model.kernel.warps is None
    amplitude = model._contents.posterior.amplitudes[0]
    found = objective(np.log([*model.kernel.lengths, amplitude, model.noise]), model.kernel.nu)
    # The search stops when a step gains under half a unit, far below what the data can resolve.
    assert found <= peak + 1


def test_a_ridge_below_rounding_is_raised():
    X = np.linspace(0, 1, 400)
    model = koksma.fit(X, X**2, kernel=koksma.Gaussian(1), solver=koksma.Tikhonov(0))
    assert model.predict(X) == pytest.approx(X**2, abs=1e-6)
