"""`add_runs` learns its new rows, by fitting again where they refute the model."""

import pickle

import numpy as np
import pytest

import koksma
from koksma import Gaussian, Matern, Tikhonov
from oracles import ROOT, rms, surface


def evaluate_plane_wave(X):
    return np.sin(5 * X[:, 0]) + 5 * (X[:, 1] - 0.3)


def make_runs(row_count, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, 2)) + np.array([shift, 0])
    return X, surface(X) + 0.02 * rng.standard_normal(row_count)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": 0},
        {"kernel": Matern(2.5)},
        {"solver": Tikhonov("gcv")},
        {"solver": Tikhonov(1e-14)},
        {"solver": Tikhonov(rank=40)},
    ],
)
def test_a_new_level_of_a_constant_input_is_learned(options):
    old, new = (np.column_stack([np.linspace(0, 1, 60), np.full(60, v)]) for v in (0.3, 1.3))
    saved = pickle.dumps(koksma.fit(old, evaluate_plane_wave(old), **options))
    model = pickle.loads(saved).add_runs(new, evaluate_plane_wave(new))
    X = np.vstack([old, new])
    expected = koksma.fit(X, evaluate_plane_wave(X), **options)
    assert model.kernel == expected.kernel
    assert model.predict([[0.3, 0.3], [0.3, 1.3]]) == pytest.approx([0.9975, 5.9975], abs=1e-4)


def test_a_model_from_an_older_file_is_fitted_again():
    model = koksma.load(ROOT / "tests/saved/format1_fitted.npz")
    X = np.random.default_rng(0).random((300, model.centers.shape[1])) + 2
    y = 50 + np.sin(20 * X[:, :2])
    updated = model.add_runs(X, y)
    assert rms((updated.predict(X) - y)[:, 0]) < model.noise[0, 0]
    assert np.array_equal(updated.noise, model.noise)


def test_a_given_kernel_is_retained_by_every_refit():
    kernel = Matern(1.5, 0.5)
    model = koksma.fit(*make_runs(100, 0), kernel=kernel).add_runs(*make_runs(5, 1))
    X, y = make_runs(200, 2)
    updated = model.add_runs(X, y + 0.5 * np.random.default_rng(3).standard_normal(200))
    assert updated.kernel == kernel
    assert updated.noise > 10 * model.noise


@pytest.mark.parametrize("batch_size", [1, 300])
def test_many_rows_refute_a_noise_that_was_signal(batch_size):
    rng = np.random.default_rng(2)
    x, y = rng.random(6), 0.01 * rng.standard_normal(6)
    model, new = koksma.fit(x, np.sin(25 * x) + y), rng.random(300)
    assert model.noise > 0.3
    for batch in np.split(new, 300 // batch_size):
        model = model.add_runs(batch, np.sin(25 * batch) + 0.01 * rng.standard_normal(batch_size))
    assert rms(model.predict(new) - np.sin(25 * new)) < 0.005


def test_rows_that_agree_with_the_model_cause_no_refit():
    first = model = koksma.fit(*make_runs(100, 0))
    for seed in range(1, 60):
        model = model.add_runs(*make_runs(seed % 7 + 1, seed))
    assert (model.kernel, model.noise) == (first.kernel, first.noise)


def test_a_surprising_exact_row_does_not_make_the_model_oscillate(sobol):
    X, y = sobol
    updated = koksma.fit(X, y, noise=0).add_runs(
        [[0.5, 0.5]], [surface(np.full((1, 2), 0.5))[0] + 1]
    )
    assert np.abs(updated.predict(np.random.default_rng(0).random((500, 2)))).max() < 3


def test_exact_rows_that_a_given_kernel_cannot_interpolate_are_refused(sobol):
    model = koksma.fit(*sobol, noise=0, kernel=Gaussian(1))
    with pytest.raises(ValueError, match="cannot interpolate"):
        model.add_runs(*make_runs(50, 0))


@pytest.mark.parametrize("row_count", [3000, 110_000])
def test_rows_beyond_the_centers_of_a_low_rank_model_are_learned(row_count, queries):
    model = koksma.fit(*make_runs(row_count, 0), kernel=Gaussian(0.5), solver=Tikhonov(rank=100))
    updated = pickle.loads(pickle.dumps(model.add_runs(*make_runs(500, 1, shift=3))))
    shifted = queries + np.array([3, 0])
    assert rms(updated.predict(shifted) - surface(shifted)) < 0.01
    errors = [rms(m.predict(queries) - surface(queries)) for m in (updated, model)]
    assert errors[0] < 1.2 * errors[1]


def test_a_refuted_model_without_all_its_rows_raises():
    model = koksma.fit(*make_runs(110_000, 0), kernel=Gaussian(0.5))
    X, y = make_runs(200, 1)
    with pytest.raises(ValueError, match=r"refute the model.*Call fit on all rows"):
        model.add_runs(X, y + 1)
    assert model.add_runs(X, y + 1, noise=1).rank == model.rank
