"""Warps, varying noise, missing values, and what a model does with its rows."""

import pickle

import numpy as np
import pandas as pd
import pytest

import koksma
from koksma._sites import Sites
from oracles import rms, surface

KERNEL = koksma.Matern(2.5, [0.5, 1])


def logarithmic(X):
    return np.sin(2 * np.log(X[:, 0] + 0.003)) + X[:, 1]


@pytest.fixture(scope="module")
def warped():
    rng = np.random.default_rng(0)
    X = rng.random((300, 2)) ** [3, 1]
    y = logarithmic(X) + 0.02 * rng.standard_normal(300)
    return X, y, koksma.fit(X, y)


def test_a_warp_is_learned_where_it_helps(warped, queries):
    X, y, model = warped
    assert model.kernel.warps[:, 2] == pytest.approx([np.log(1.003 / 0.003), 0], abs=0.7)
    Z, plain = queries ** [3, 1], koksma.fit(X, y, kernel=koksma.Matern(1.5))
    assert rms(model.predict(Z) - logarithmic(Z)) < 0.3 * rms(plain.predict(Z) - logarithmic(Z))
    assert koksma.fit(X, y, kernel=model.kernel).predict(Z) == pytest.approx(
        model.predict(Z), abs=0.01
    )


def test_warps_follow_the_units(warped, queries):
    X, y, model = warped
    factors, shifts = np.array([1e7, 1e-3]), [5, 0]
    converted = koksma.fit(X * factors + shifts, y)
    assert converted.kernel.lengths == pytest.approx(model.kernel.lengths * factors, rel=1e-12)
    assert np.array_equal(converted.kernel.warps[:, 2], model.kernel.warps[:, 2])
    rounding = np.finfo(float).eps * np.abs(model.weights).sum()
    assert converted.predict(queries * factors + shifts) == pytest.approx(
        model.predict(queries), abs=rounding
    )


def test_warped_models_extrapolate_with_growing_doubt(warped):
    _, y, model = warped
    mean, std = model.predict([[x, 0.5] for x in (1e-3, -1e-3, -0.1, 1.5, -1e9)], return_std=True)
    assert np.all(np.abs(mean[:4] - y.mean()) < 2 * np.ptp(y))
    assert std[0] < std[1] < std[2] < std[4]
    assert np.all(np.abs(mean - y.mean()) < np.ptp(y) + 3 * std)


def test_stationary_functions_get_no_warps():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.random((200, 3))
        assert (
            koksma.fit(X, np.sin(6 * X).sum(axis=1) + 0.2 * rng.standard_normal(200)).kernel.warps
            is None
        )


def test_varying_noise_is_found_from_replicates(queries):
    rng = np.random.default_rng(1)
    X = np.repeat(rng.random((80, 2)), 5, axis=0)
    y = surface(X) + 0.003 * 100 ** X[:, 0] * rng.standard_normal(400)
    model = pickle.loads(pickle.dumps(koksma.fit(X, y, noise="varying")))
    assert not model.noise_is_stated
    assert model.noise == pytest.approx(model.noise_at(X))
    assert rms(np.log(model.noise_at(queries) / (0.003 * 100 ** queries[:, 0]))) < 0.2
    errors = [rms(m.predict(queries) - surface(queries)) for m in (model, koksma.fit(X, y))]
    assert errors[0] < errors[1]
    assert 0.4 < koksma.certify(model, X, y).estimate / errors[0] < 2.5
    assert model.add_runs([[1, 0.5]], [0.4]).noise[-1] == model.noise_at([[1, 0.5]])[0]
    with pytest.raises(ValueError, match="needs replicates"):
        koksma.fit(X[::5], y[::5], noise="varying")


@pytest.mark.core
@pytest.mark.parametrize("noise", [0, 0.05, None])
def test_two_hundred_added_runs_match_a_fresh_fit(noise, queries):
    rng = np.random.default_rng(2)
    X = rng.random((264, 2))
    X[100] = X[3]
    y = surface(X) + (noise != 0) * 0.05 * rng.standard_normal(264)
    first = model = koksma.fit(X[:64], y[:64], noise=noise, kernel=KERNEL)
    for i in range(64, 264):
        model = model.add_runs(X[[i]], y[i])
    fresh = koksma.fit(X, y, noise=noise, kernel=KERNEL, solver=koksma.Tikhonov(model.alpha))
    assert model.predict(queries) == pytest.approx(fresh.predict(queries), abs=1e-8)
    copy = pickle.loads(pickle.dumps(model))
    # At an exact row the std is the root of the smallest ridge, which merging a repeat changes.
    std = model.predict(queries, True)[1]
    assert copy.predict(queries, True)[1] == pytest.approx(std, rel=1e-4, abs=1e-7)
    assert model.leave_one_out() == pytest.approx(fresh.leave_one_out(), abs=1e-7)
    assert len(first.centers) == 64


def test_added_runs_are_checked(sobol, noisy):
    exact = koksma.fit(*sobol, noise=0, kernel=KERNEL)
    with pytest.raises(ValueError, match="Rows 3 and 64"):
        exact.add_runs(sobol[0][[3]], [9])
    assert exact.add_runs(sobol[0][[3]], [9], noise=1)(sobol[0][3]) == pytest.approx(sobol[1][3])
    with pytest.raises(ValueError, match="Pass noise="):
        koksma.fit(*noisy, noise=np.linspace(0.04, 0.06, 64)).add_runs([[0, 0]], [0])
    with pytest.raises(ValueError, match="needs a Tikhonov fit"):
        koksma.fit(*noisy, solver=koksma.Greedy()).add_runs([[0, 0]], [0])


def test_leave_one_out_matches_refitting(noisy):
    X, y = np.vstack([noisy[0][:30], noisy[0][:4]]), noisy[1][:34]
    levels = np.linspace(0.05, 0.2, 34)

    def fit(rows):
        solver = koksma.Tikhonov(1 / np.sum(levels[rows] ** -2))
        return koksma.fit(X[rows], y[rows], noise=levels[rows], kernel=KERNEL, solver=solver)

    expected = [y[i] - fit(np.arange(34) != i)(X[i]) for i in range(34)]
    assert fit(slice(None)).leave_one_out() == pytest.approx(expected, abs=1e-10)


def test_outside_finds_the_edges_and_the_holes():
    X = np.random.default_rng(3).random((900, 2))
    X = X[np.hypot(*(X - 0.5).T) > 0.25] * [1, 1000]
    model = koksma.fit(X, X[:, 0], kernel=koksma.Gaussian([1, 1000]), noise=0.1)
    flags = model.outside([[0.1, 100], [0.5, 500], [1.01, 100], [0.1, -1]])
    assert flags.tolist() == [False, True, True, True]
    assert not model.outside(X).any()
    assert (
        model.outside(np.random.default_rng(4).uniform(0.01, 0.2, (500, 2)) * [1, 1000]).mean()
        < 0.02
    )


def test_outside_is_the_same_for_many_points_as_for_few():
    rng = np.random.default_rng(5)
    X, Z = rng.random((400, 2)), rng.random((9000, 2))
    X = X[np.hypot(*(X - 0.5).T) > 0.25]
    model = koksma.Model(KERNEL, X, X[:, 0])
    flags = model.outside(Z)
    assert flags[np.hypot(*(Z - 0.5).T) < 0.1].all()
    assert np.array_equal(flags, np.concatenate([model.outside(part) for part in np.split(Z, 9)]))


@pytest.mark.core
@pytest.mark.parametrize("d", [1, 3])
def test_sites_match_numpys_distinct_rows(d):
    X = np.random.default_rng(6).choice([-0.0, 0.0, 1, -1e300, 5e-324], (200, d))
    sites = Sites.find(X)
    distinct, first_rows = np.unique(X[:, ::-1] + 0.0, axis=0, return_index=True)
    assert np.array_equal(sites.points[sites.by_position], distinct[:, ::-1])
    assert np.array_equal(sites.first_rows, np.sort(first_rows))
    assert np.array_equal(sites.points[sites.of_row], X)


def test_missing_rows_are_dropped_on_request(noisy, queries):
    X, y = pd.DataFrame(noisy[0], columns=["u", "v"]).convert_dtypes(), noisy[1].copy()
    levels, kept = np.linspace(0.04, 0.06, 64), np.delete(np.arange(64), [5, 17])
    X.loc[5, "v"], y[17] = pd.NA, np.nan
    model = koksma.fit(X, y, noise=levels, missing="drop")
    clean = koksma.fit(noisy[0][kept], y[kept], noise=levels[kept])
    assert np.array_equal(model.predict(queries), clean.predict(queries))
    assert model.columns == ("u", "v")
    assert koksma.certify(model, X, y, missing="drop") == koksma.certify(
        clean, noisy[0][kept], y[kept]
    )
    y[40] = np.inf
    with pytest.raises(ValueError, match="row 40 is inf"):
        koksma.fit(X, y, missing="drop")


@pytest.mark.parametrize("rank", [None, 20])
def test_added_runs_join_their_noise_to_the_models(noisy, rank):
    X, y = noisy

    def joined(old, new):
        options = {"kernel": koksma.Matern(0.5, 1.0), "solver": koksma.Tikhonov(rank=rank)}
        return koksma.fit(X[:48], y[:48], noise=old, **options).add_runs(X[48:], y[48:], noise=new)

    bound = koksma.RmsBound(0.1)
    assert joined(bound, koksma.RmsBound(0.2)).noise.delta == pytest.approx(np.sqrt(0.0175))
    assert joined(bound, 0).noise.delta == pytest.approx(np.sqrt(0.0075))
    assert joined(bound, None).noise.delta == pytest.approx(0.1)
    assert not joined(bound, 0.05).noise_is_stated
    assert not joined(0.05, bound).noise_is_stated
    assert joined(0.05, 0.1).noise_is_stated
