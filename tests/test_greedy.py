import re

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import OrthogonalMatchingPursuit

import koksma
from koksma._native import core
from oracles import rms, surface

KERNEL = koksma.Gaussian(0.25)
ATOMS = ["translates", "gaussians", "sigmoids"]


def mixture(seed, delta=0.05, n=120):
    """A function whose weights have total size 2, seen through errors of size δ."""
    rng = np.random.default_rng(seed)
    d, weights, errors = 1 + seed % 3, rng.standard_normal(4), rng.standard_normal(n)
    X = rng.random((n, d))
    f = koksma.Model(KERNEL, rng.uniform(0.1, 0.9, (4, d)), 2 * weights / np.abs(weights).sum())
    return f, X, f.predict(X) + delta * errors / rms(errors)


@pytest.mark.parametrize("seed", range(6))
def test_proposition_14_and_theorem_15(seed):
    (f, X, y), eta, delta, b = mixture(seed), [1, 0.5][seed % 2], 0.05, 2
    solver = koksma.Greedy(b, eta=eta, step="relaxed")
    g = koksma.fit(X, y, noise=koksma.RmsBound(delta), kernel=KERNEL, solver=solver)
    history, steps = g.history, np.arange(1, len(g.weights) + 1)

    grid = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (20_000, X.shape[1]))
    largest = np.mean(KERNEL(grid, X) ** 2, axis=1).max()
    assert pytest.approx(b**2 * largest - rms(y) ** 2 + 2 * delta * rms(y), rel=0.01) == history.M0
    assert pytest.approx((1 + eta) * history.M0) == history.M
    assert history.k_star == len(steps) == np.ceil(eta**2 * history.M0 / (4 * delta**2 * (1 + eta)))
    partial = np.cumsum(KERNEL(X, g.centers) * g.weights * len(steps), axis=1) / steps
    assert history.residuals == pytest.approx(np.sqrt(np.mean((y[:, None] - partial) ** 2, axis=0)))
    assert np.all(history.residuals**2 <= history.M / steps)
    assert history.residuals[-1] <= 2 * delta * (1 + eta) / eta

    assert g.offset == 0
    assert np.abs(g.weights).max() * len(steps) <= b * (1 + 1e-12)
    h = koksma.Model(KERNEL, np.vstack([f.centers, g.centers]), np.append(f.weights, -g.weights))
    assert rms(h.predict(X)) <= (3 + 2 / eta) * delta
    assert h.norm <= 2 * b


@pytest.mark.parametrize("atoms", ATOMS)
def test_the_relaxed_method_finds_a_budget(atoms):
    _, X, y = mixture(1, delta=0.1)
    solver = koksma.Greedy(step="relaxed", atoms=atoms)
    model = koksma.fit(X, y, noise=0.1, kernel=KERNEL, solver=solver)
    assert rms(y - model.predict(X)) <= 0.4
    assert np.abs(model.weights).sum() <= model.history.budget * (1 + 1e-12)


@pytest.mark.parametrize("step", ["relaxed", "corrective"])
def test_data_within_the_noise_need_no_atoms(noisy, step):
    model = koksma.fit(*noisy, noise=5, kernel=KERNEL, solver=koksma.Greedy(1, step=step))
    assert len(model.weights) == 0
    assert model(noisy[0][0]) == pytest.approx(0 if step == "relaxed" else noisy[1].mean())


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("budget", [2, None])
def test_corrective_stays_in_the_budget_and_reaches_the_noise(seed, budget):
    f, X, y = mixture(seed, delta=0.01)
    model = koksma.fit(X, y, noise=0.01, kernel=KERNEL, solver=koksma.Greedy(budget))
    assert rms(y - model.predict(X)) == pytest.approx(model.history.residuals[-1])
    assert model.history.residuals[-1] <= 0.011
    assert np.abs(model.weights).sum() <= model.history.budget <= (budget or 8) * (1 + 1e-15)
    assert len(model.weights) < 40
    assert rms(model.predict(X) - f.predict(X)) <= 0.021


@pytest.mark.parametrize("atoms", ATOMS)
def test_default_greedy_fits_are_short_and_accurate(atoms, queries):
    rng = np.random.default_rng(0)
    X = rng.random((1500, 2))
    y = surface(X) + 0.01 * rng.standard_normal(1500)
    model = koksma.fit(X * [1e-3, 1e5], y, solver=koksma.Greedy(atoms=atoms))
    assert len(model.weights) < 60
    assert rms(model.predict(queries * [1e-3, 1e5]) - surface(queries)) < 0.008
    assert np.all((model.centers >= 0) & (model.centers <= [1e-3, 1e5]))


def test_refinement_finds_an_atom_between_the_data_points():
    X = np.random.default_rng(0).random((40, 3))
    y = KERNEL(X, [[0.5, 0.4, 0.6]])[:, 0]
    model = koksma.fit(X, y, noise=0, kernel=KERNEL, solver=koksma.Greedy(size=1))
    assert model.centers[0] == pytest.approx([0.5, 0.4, 0.6], abs=0.02)


@pytest.mark.core
def test_atoms_follow_their_formulas(queries):
    rng = np.random.default_rng(0)
    centers, weights, slopes = rng.random((15, 2)), rng.random(15), rng.normal(0, 9, (15, 2))
    steps, widths = queries[:, None] - centers, rng.uniform(0.2, 3, 15)
    ridges = koksma.Model(koksma.Sigmoids(), centers, weights, shapes=slopes)
    assert ridges.predict(queries) == pytest.approx(
        special.expit((steps * slopes).sum(2)) @ weights
    )
    bumps = koksma.Model(koksma.WideGaussians([0.5, 2]), centers, weights, shapes=widths)
    expected = np.exp(-((steps / [0.5, 2]) ** 2).sum(2) / widths**2 / 2) @ weights
    assert bumps.predict(queries) == pytest.approx(expected)
    with pytest.raises(TypeError, match="needs a sum of kernel translates"):
        _ = ridges.norm


def test_the_residual_is_below_matching_pursuits():
    X = np.random.default_rng(0).random((1200, 4))
    y, kernel = np.sin(5 * X).prod(axis=1), koksma.Gaussian(0.3)
    peer = OrthogonalMatchingPursuit(n_nonzero_coefs=60, precompute=False).fit(kernel(X), y)
    model = koksma.fit(X, y, noise=0, kernel=kernel, solver=koksma.Greedy(size=60))
    assert len(model.weights) == 60
    assert rms(y - model.predict(X)) < rms(y - peer.predict(kernel(X)))


def test_several_outputs_have_their_own_histories(noisy):
    X, y = noisy
    Y = np.column_stack([y, 100 * X[:, 0] ** 2])
    model = koksma.fit(X, Y, noise=[[0.05, 1]], kernel=koksma.Gaussian(0.5), solver=koksma.Greedy())
    residuals = np.sqrt(np.mean((Y - model.predict(X)) ** 2, axis=0))
    assert residuals == pytest.approx([history.residuals[-1] for history in model.history])
    assert np.all(residuals <= [0.055, 1.1])


def test_a_refuted_budget_names_one_that_works():
    _, X, y = mixture(1, delta=0.01)
    with pytest.raises(ValueError, match=r"budget 0\.2 is too small") as error:
        koksma.fit(X, y, noise=0.01, kernel=KERNEL, solver=koksma.Greedy(0.2))
    least, enough = map(
        float, re.search(r"least (\S+)\. .* of (\S+) works", str(error.value)).groups()
    )
    assert 0.2 < least <= 2
    model = koksma.fit(X, y, noise=0.01, kernel=KERNEL, solver=koksma.Greedy(enough))
    assert rms(y - model.predict(X)) <= 0.011


@pytest.mark.parametrize(
    ("solver", "noise", "message"),
    [
        (koksma.Greedy(0.05, step="relaxed"), 0.01, "M₀ is .* budget of at least"),
        (koksma.Greedy(2, step="relaxed"), 0, "Pass size="),
        (koksma.Greedy(), 1e-5, "noise is too small .* at least"),
    ],
)
def test_refuted_assumptions_are_named(solver, noise, message):
    _, X, y = mixture(0)
    with pytest.raises(ValueError, match=message):
        koksma.fit(X, y, noise=noise, kernel=KERNEL, solver=solver)


@pytest.mark.parametrize(
    "options",
    [{"budget": 0}, {"budget": -1}, {"eta": 2}, {"step": "x"}, {"atoms": "x"}, {"size": 0}],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        koksma.Greedy(**options)


@pytest.mark.parametrize(
    "solver", [*(koksma.Greedy(atoms=a) for a in ATOMS), koksma.Greedy(size=3)]
)
def test_the_reported_error_covers_what_happens_between_exact_rows(solver, sobol, queries):
    model = koksma.fit(*sobol, solver=solver)
    mean, std = model.predict(queries, return_std=True)
    true = rms(mean - surface(queries))
    assert rms(std) / true == pytest.approx(1, abs=0.5)
    assert 0.25 < koksma.certify(model, *sobol).estimate / true < 4


def test_relaxed_steps_work_with_nothing_stated_but_the_noise(noisy, queries):
    model = koksma.fit(*noisy, noise=0.05, solver=koksma.Greedy(step="relaxed"))
    assert rms(model.predict(queries) - surface(queries)) < 0.2


@pytest.mark.core
@pytest.mark.parametrize("seed", range(12))
def test_weights_in_the_ball_match_scipys_nearest_point_of_the_hull(seed):
    rng = np.random.default_rng(seed)
    n, X = [1, 2, 7, 60][seed % 4], rng.random((80, 2))
    # Long Gaussians make the columns nearly dependent, and one is there twice.
    columns = koksma.Gaussian(rng.uniform(0.1, 2))(X[: n + seed % 3], X[np.r_[: n - 1, 0]])
    target = columns @ rng.standard_normal(n) + 10.0**-seed * rng.standard_normal(len(columns))
    for budget in (0.01, 1, 30, 1e4):
        corners = np.hstack([budget * columns, -budget * columns]) - target[:, None]
        system = np.vstack([corners / np.linalg.norm(target), np.ones(2 * n)])
        shares = optimize.nnls(system, np.eye(len(system))[-1], maxiter=10**4)[0]
        least = np.linalg.norm(corners @ shares / shares.sum())
        for start in (np.zeros(n), rng.standard_normal(n)):
            weights = core.nearest_in_ball(columns, target, budget, start)
            assert np.abs(weights).sum() <= budget * (1 + 1e-14)
            # Either sum rounds by a few ε of the budget in each row.
            assert np.linalg.norm(columns @ weights - target) <= least + 1e-14 * n * (1 + budget)
