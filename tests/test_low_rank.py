"""Low-rank fits, against dense linear algebra on the same centers."""

import pickle

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import koksma
from koksma import Tikhonov, _machine
from koksma._large.basis import Basis, choose_centers
from koksma._native import core
from oracles import dense_solve, dense_variance, gram, restricted_likelihood, rms, surface

KERNEL = koksma.Matern(2.5, 0.4)


def runs(n, noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 2))
    return X, surface(X) + noise * rng.standard_normal(n)


def nystrom(centers, X, Z):
    """The low-rank kernel, from its definition."""
    among = gram(2.5, 0.4, centers, centers)
    return gram(2.5, 0.4, X, centers) @ np.linalg.solve(among, gram(2.5, 0.4, centers, Z))


def least_squares(centers, X, y, weights, alpha, offset=True):
    """Minimize the weighted mean square plus alpha times the squared norm, by an SVD."""
    roots = np.sqrt(weights / weights.sum())
    design = np.column_stack([gram(2.5, 0.4, X, centers), np.full(len(X), offset)])
    penalty = np.sqrt(alpha) * np.linalg.cholesky(gram(2.5, 0.4, centers, centers)).T
    matrix = np.vstack([design * roots[:, None], np.pad(penalty, ((0, 0), (0, 1)))])
    solution = np.linalg.lstsq(matrix, np.pad(y * roots, (0, len(centers))))[0]
    return lambda Z: gram(2.5, 0.4, Z, centers) @ solution[:-1] + solution[-1]


@pytest.fixture(scope="module")
def small():
    X, y = runs(400)
    return X, y, koksma.fit(X, y, kernel=KERNEL, solver=Tikhonov(rank=40))


@pytest.mark.core
@pytest.mark.parametrize(("n", "rank"), [(1, 1), (7, 5), (100, 49), (1700, 61)])
def test_features_and_sums_match_their_definitions(n, rank):
    rng = np.random.default_rng(n)
    X, y, w = rng.random((n, 2)), rng.standard_normal((n, 2)), rng.random((n, 2))
    basis = Basis(KERNEL, choose_centers(KERNEL, X, rank))
    assert len(np.unique(basis.centers, axis=0)) == rank
    features = basis.features(X)
    assert features[:50] @ features.T == pytest.approx(nystrom(basis.centers, X[:50], X), abs=1e-9)

    terms, own = np.column_stack([features, np.ones(n), y]), w[:, 0].copy()
    parts = [basis.summarize(X[s], y[s], own[s]) for s in (slice(n // 3), slice(n // 3, n))]
    assert (parts[0] + parts[1]).moments == pytest.approx((terms.T * own) @ terms, abs=1e-11)
    assert core.gram(terms) == pytest.approx(terms.T @ terms, abs=1e-10)

    functions = rng.standard_normal((2, rank + 1))
    design = np.column_stack([gram(2.5, 0.4, X, basis.centers), np.ones(n)])
    residuals = y - design @ functions.T
    sums = core.residual_sums(KERNEL._native(2), basis.centers, functions, X, y, w)
    assert sums[:, :-1] == pytest.approx((w * residuals).T @ design, abs=1e-9)
    assert sums[:, -1] == pytest.approx((w * residuals**2).sum(axis=0))


@pytest.mark.core
@pytest.mark.parametrize("length", [0.1, 30.0])
def test_the_low_rank_kernel_never_exceeds_the_full_one(length):
    X, kernel = runs(300)[0], koksma.Gaussian(length)
    features = Basis(kernel, choose_centers(kernel, X, 100)).features(X)
    # The eigenvalues of a matrix of 300 rounded entries a side are known to about 300 ulps.
    assert np.linalg.eigvalsh(gram(np.inf, length, X, X) - features @ features.T).min() > -1e-13


def test_centers_find_small_distant_clusters():
    rng = np.random.default_rng(0)
    X = np.vstack([0.05 * rng.random((50_000, 2)), [[5, 5], [9, 0], [0, 9]]])
    assert (choose_centers(koksma.Gaussian(0.5), X, 12).max(axis=1) > 1).sum() == 3


@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize("n", [500, 120_000])
def test_the_fit_minimizes_the_objective_on_its_centers(n, offset, queries):
    X, y = runs(n)
    levels = 0.03 + 0.1 * X[:, 0]
    solver = Tikhonov(1e-6, rank=30, offset=offset)
    model = koksma.fit(X, y, noise=levels, kernel=KERNEL, solver=solver)
    expected = least_squares(model.centers, X, y, levels**-2, 1e-6, offset)
    # With many rows the solve stops at 3% of the error that the noise causes.
    assert rms(model.predict(queries) - expected(queries)) < (1e-9 if n == 500 else 2e-5)
    assert (model.rank, model.method) == (30, f"low rank 30 on {n:,} rows")
    assert model.alpha == pytest.approx(1e-6)


def test_a_few_heavy_rows_that_the_sample_misses_still_count(queries):
    X, y = runs(120_000)
    levels = np.full(len(y), 0.05)
    levels[::1500] = 10 ** np.random.default_rng(1).uniform(-6, -3, 80)
    model = koksma.fit(X, y, noise=levels, kernel=KERNEL, solver=Tikhonov(1e-12, rank=100))
    expected = least_squares(model.centers, X, y, levels**-2, 1e-12)
    assert rms(model.predict(queries) - expected(queries)) < 1e-4


def test_full_rank_is_the_dense_fit(noisy, queries):
    dense = koksma.fit(*noisy, kernel=KERNEL, noise=0.05, solver=Tikhonov(1e-4))
    low = koksma.fit(*noisy, kernel=KERNEL, noise=0.05, solver=Tikhonov(1e-4, rank=1000))
    assert (low.rank, dense.rank) == (64, None)
    assert np.array(low.predict(queries, True)) == pytest.approx(
        np.array(dense.predict(queries, True)), abs=1e-8
    )


def test_alpha_maximizes_the_likelihood_of_all_rows(small):
    X, y, model = small
    low = nystrom(model.centers, X, X)

    def score(log_ridge, variance=model.noise**2):
        return restricted_likelihood(variance * (low / np.exp(log_ridge) + np.eye(400)), y)

    best = minimize_scalar(score, bounds=(-12, 0), options={"xatol": 0.01})
    assert score(np.log(400 * model.alpha)) < best.fun + 0.02


def test_gcv_minimizes_its_score():
    X, y = runs(300)
    model = koksma.fit(X, y, kernel=KERNEL, solver=Tikhonov("gcv", rank=40, offset=False))
    low = nystrom(model.centers, X, X)

    def score(alpha):
        rest = np.eye(300) - np.linalg.solve(low + 300 * alpha * np.eye(300), low)
        return rms(rest @ y) / rest.trace()

    assert score(model.alpha) < 1.001 * min(map(score, np.geomspace(1e-8, 1e-2, 25)))


@pytest.mark.parametrize("n", [2000, 120_000])
def test_the_discrepancy_principle_meets_its_residual(n):
    X, y = runs(n)

    def fit(noise):
        solver = Tikhonov("discrepancy", factor=1.1, rank=40)
        return koksma.fit(X, y, noise=noise, kernel=KERNEL, solver=solver)

    assert rms(fit(0.05).predict(X) - y) == pytest.approx(0.055, rel=1e-3)
    assert not fit(50).weights.any()
    with pytest.raises(ValueError, match="too small for the discrepancy principle"):
        fit(0.01)


def test_the_deviation_adds_what_the_basis_misses(small, queries):
    X, _, model = small
    ridge = 400 * model.alpha
    system = nystrom(model.centers, X, X) + ridge * np.eye(400)
    expected = dense_variance(system, nystrom(model.centers, X, queries)) * model.noise**2 / ridge
    assert model.predict(queries, True)[1] == pytest.approx(np.sqrt(expected), rel=1e-5)


def test_leave_one_out_matches_refits(small):
    X, y, model = small
    system = nystrom(model.centers, X, X) + 400 * model.alpha * np.eye(400)
    for i in (0, 17, 399):
        rest = np.arange(400) != i
        weights, offset = dense_solve(system[rest][:, rest], y[rest])
        expected = y[i] - system[i, rest] @ weights - offset
        assert model.leave_one_out()[i] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("noise", [None, 0.01])
def test_added_runs_match_a_fit_on_the_same_centers(small, noise, queries):
    X, y, model = small
    new_X, new_y = runs(30, seed=1)
    grown = model.add_runs(new_X, new_y, noise=noise)
    weights = np.append(np.ones(400), np.full(30, (model.noise / (noise or model.noise)) ** 2))
    everything = np.vstack([X, new_X]), np.append(y, new_y)
    alpha = 400 * model.alpha / weights.sum()
    expected = least_squares(model.centers, *everything, weights, alpha)
    assert grown.predict(queries) == pytest.approx(expected(queries), abs=1e-8)
    assert grown._contents.posterior.has_rows(everything[0], everything[1][:, None])
    assert len(pickle.loads(pickle.dumps(grown)).leave_one_out()) == 430


@pytest.mark.parametrize("own_noise", [False, True])
def test_outputs_share_centers_and_nothing_else(own_noise, queries):
    X, y = runs(600)
    Y = np.column_stack([y, 500 * np.cos(4 * X[:, 0]) + 9 * runs(600, 1, 2)[1]])
    noise = np.column_stack([0.03 + X[:, 0] / 9, 5 + 9 * X[:, 1]]) if own_noise else None
    options = {"kernel": KERNEL, "solver": Tikhonov(1e-6, rank=30)}
    both = pickle.loads(pickle.dumps(koksma.fit(X, Y, noise=noise, **options)))
    for k in range(2):
        weights = noise[:, k] ** -2 if own_noise else np.ones(600)
        expected = least_squares(both.centers, X, Y[:, k], weights, 1e-6)(queries)
        mean, std = np.array(both.predict(queries, True))[..., k]
        assert mean == pytest.approx(expected, rel=1e-6)
        system = nystrom(both.centers, X, X) + np.diag(1e-6 * weights.sum() / weights)
        amplitudes = std / np.sqrt(dense_variance(system, nystrom(both.centers, X, queries)))
        assert amplitudes == pytest.approx(amplitudes[0], rel=1e-5)
        assert np.array(both.output(k).predict(queries, True)) == pytest.approx(
            np.array([mean, std])
        )


def test_a_given_rank_spends_its_centers_where_y_needs_them():
    X = runs(3000)[0]
    y, kernel = np.exp(-60 * ((X - 0.3) ** 2).sum(axis=1)), koksma.Matern(2.5, 0.4)
    model = koksma.fit(X, y, kernel=kernel, solver=Tikhonov(1e-10, rank=60))
    blind = least_squares(choose_centers(kernel, X, 60), X, y, np.ones(3000), 1e-10)
    assert rms(model.predict(X) - y) < 0.9 * rms(blind(X) - y)


def test_a_very_smooth_kernel_without_noise_loses_no_digits(queries):
    X, y = runs(3000, noise=0)
    options = {"kernel": koksma.Gaussian(1.0), "noise": 0}
    dense, low = (koksma.fit(X, y, **options, solver=Tikhonov(0, rank=r)) for r in ("full", 300))
    errors = [rms(model.predict(queries) - surface(queries)) for model in (dense, low)]
    assert errors[1] < min(2 * errors[0], 1e-6)


@pytest.mark.parametrize("n", [20_000, 120_000])
def test_a_smooth_kernel_without_a_penalty_stays_stable_on_noisy_rows(n, queries):
    model = koksma.fit(*runs(n), kernel=koksma.Gaussian(0.7), solver=Tikhonov(0, rank=200))
    # Plain least squares with 200 free weights would have about this error.
    assert rms(model.predict(queries) - surface(queries)) < 0.05 * np.sqrt(200 / n)
    assert model.noise == pytest.approx(0.05, rel=0.02)


def test_units_and_the_order_of_the_rows_do_not_matter(queries):
    X, y = runs(300)
    units, solver = np.array([1e-6, 1e8]), Tikhonov(rank=25)
    plain = koksma.fit(X, y, solver=solver).predict(queries)
    other = koksma.fit(X[::-1] * units, 1e100 * y[::-1], solver=solver).predict(queries * units)
    assert other / 1e100 == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize("n", [1, 2, 50])
def test_a_constant_is_fitted(n, queries):
    model = koksma.fit(runs(n)[0], np.full(n, 4.2), solver=Tikhonov(rank=10))
    mean, std = model.predict(queries, True)
    assert mean == pytest.approx(4.2)
    assert np.isfinite(std).all()


@pytest.mark.parametrize(
    "kernel",
    [koksma.Anchored(), koksma.Bessel(5), koksma.ProductMatern(1.5), koksma.Matern(0.8, 3.0)],
    ids=repr,
)
def test_every_kind_of_kernel_works(kernel, queries):
    model = koksma.fit(*runs(400), kernel=kernel, solver=Tikhonov(rank=120))
    assert rms(model.predict(queries) - surface(queries)) < 0.03


def test_constraints_hold(queries):
    X, y = runs(600, noise=0.3)
    rules = [koksma.Monotone(1), koksma.Linear([[0.5, 0.5]], low=1.5, high=1.5)]
    model = koksma.fit(X, y, kernel=KERNEL, solver=Tikhonov(1e-6, rank=40), constraints=rules)
    assert model([0.5, 0.5]) == pytest.approx(1.5, abs=1e-5)
    assert model.gradient(queries)[:, 1].min() > -0.02
    assert rms(model.predict(queries) - surface(queries)) < 0.15


def test_varying_noise_is_found():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.random((150, 2)), 8, axis=0)
    y = surface(X) + (0.02 + 0.2 * X[:, 0]) * rng.standard_normal(len(X))
    model = koksma.fit(X, y, noise="varying", solver=Tikhonov(rank=30))
    assert model.noise_at([[0.2, 0.5], [0.8, 0.5]]) == pytest.approx([0.06, 0.18], rel=0.2)


def test_exact_rows_that_a_low_rank_misses_are_refused():
    with pytest.raises(ValueError, match=r"low rank 5 on 200 rows\) cannot interpolate"):
        koksma.fit(*runs(200, noise=0), noise=0, kernel=KERNEL, solver=Tikhonov(rank=5))


@pytest.mark.parametrize("rank", [0, -1, 2.5, True, "half"])
def test_a_bad_rank_is_refused(rank):
    with pytest.raises((ValueError, TypeError), match="rank is"):
        Tikhonov(rank=rank)


def test_a_rank_beyond_the_memory_is_refused(monkeypatch):
    X, y = runs(30_000)
    with pytest.raises(ValueError, match=r"rank 25,000 needs [\d.]+ GB.*limit of 20,000"):
        koksma.fit(X, y, solver=Tikhonov(rank=25_000))
    monkeypatch.setattr(_machine, "memory_limit", lambda: 10**9)
    with pytest.raises(ValueError, match=r"rank 8,000 needs [\d.]+ GB.*lower rank"):
        koksma.fit(X, y, solver=Tikhonov(rank=8000))


def test_an_operator_has_no_rank():
    with pytest.raises(ValueError, match="Leave out rank"):
        koksma.fit([0, 1], [1], operator=[[1, 1]], solver=Tikhonov(rank=1))
