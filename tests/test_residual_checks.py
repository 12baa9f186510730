"""A fit's residuals are consistent with the noise that it reports, or it raises."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import koksma
from koksma import Gaussian, Greedy, Tikhonov
from koksma._tuning.autocorrelation import find_autocorrelation
from oracles import rms, surface


def add_noise(values, level=0.05):
    return values + level * np.random.default_rng(0).standard_normal(values.shape)


@pytest.mark.core
@pytest.mark.parametrize("dimension", [1, 2, 7])
@pytest.mark.parametrize("row_count", [32, 1001])
def test_independent_residuals_raise_no_alarm(dimension, row_count):
    rng = np.random.default_rng(dimension)
    points = rng.lognormal(size=(row_count, dimension))
    points[:, -1] = points[:, -1].round(dimension == 1)
    levels = np.exp(-points[:, 0])
    residuals = rng.standard_t(2, (200, row_count)) * levels
    assert not any(find_autocorrelation(points, residuals, np.zeros(dimension), True))


@pytest.mark.core
@pytest.mark.parametrize("fraction", [0.2, 0.5, 0.9])
def test_the_correlation_is_the_fraction_of_signal(fraction):
    rng = np.random.default_rng(0)
    points = rng.random((20_000, 4)) * [1, 1e3, 1, 1e-3]
    points[:, 2] = 7
    signal = 2 * np.sin(40 * points[:, 1] / 1e3) * np.sin(40 * points[:, 3] / 1e-3)
    residuals = fraction**0.5 * signal + (1 - fraction) ** 0.5 * rng.standard_normal(20_000)
    [found] = find_autocorrelation(points, residuals[None], np.zeros(4), True)
    assert found.correlation == pytest.approx(fraction, abs=0.05)
    half_period = np.pi / 40
    assert np.all(found.radii[[0, 2]] == 0)
    assert np.all(np.abs(np.log(found.radii[[1, 3]] / [1e3, 1e-3] / half_period)) < 1.5)


@pytest.mark.core
def test_detail_finer_than_the_mean_spacing_is_detected():
    x = np.random.default_rng(0).uniform(0, 1e6, (20_000, 1))
    [found] = find_autocorrelation(x, np.sin(x.T), np.zeros(1))
    assert found.correlation > 0.8
    assert 0.3 < found.radii[0] < 3


def test_a_given_kernel_does_not_take_the_signal_for_noise():
    X = np.random.default_rng(1).random((6000, 2))
    values = np.sin(100 * X).prod(axis=1)
    model = koksma.fit(X, add_noise(values), kernel=Gaussian(0.02))
    assert rms(model.predict(X) - values) < 0.04
    assert model.noise == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize("options", [{}, {"kernel": Gaussian(4)}, {"noise": 0.05}])
def test_a_long_oscillation_gets_a_center_at_every_row(options):
    x = np.arange(12_000.0)
    y = add_noise(np.sin(x / 2))
    model = koksma.fit(x, y, **options)
    error = rms(model.predict(x[1:] - 0.5) - np.sin((x[1:] - 0.5) / 2))
    assert error < 0.033
    assert model.noise == pytest.approx(0.05, rel=0.1)
    assert 0.5 < koksma.estimate_error(model, x, y) / error < 2


def test_the_rank_grows_until_the_residuals_are_noise():
    x = np.arange(60_000.0)
    model = koksma.fit(x, add_noise(np.sin(x / 24)), kernel=Gaussian(50.0))
    assert model.rank >= 1024
    assert rms(model.predict(x) - np.sin(x / 24)) < 0.02


@pytest.mark.parametrize(("row_count", "frequency"), [(60, 1), (100, 1.3), (1000, 1.5)])
def test_an_oscillation_with_four_rows_per_period_is_resolved(row_count, frequency):
    x = np.arange(float(row_count))
    model, between = koksma.fit(x, add_noise(np.sin(frequency * x), 0.02)), x[5:-5] + 0.5
    assert rms(model.predict(between) - np.sin(frequency * between)) < 0.025


def test_an_oscillation_at_the_sampling_limit_is_not_reported_as_noise():
    x = np.arange(300.0)
    with pytest.raises(ValueError, match=r"not noise.*add runs between"):
        koksma.fit(x, np.sin(2.6 * x))


@pytest.mark.core
def test_an_outlier_is_not_signal():
    rng = np.random.default_rng(0)
    points, y = rng.random((300, 2)), 0.01 * rng.standard_normal(300)
    y[0] = 20
    [found] = find_autocorrelation(points, (y - y.mean())[None], np.zeros(2), True)
    assert found is None or found.correlation < 0.01


@pytest.mark.parametrize("seed", [0, 4, 6, 16, 19])
def test_an_outlier_causes_no_restart_at_short_length_scales(seed):
    rng = np.random.default_rng(seed)
    X, Z = rng.random((300, 2)), rng.random((500, 2))
    y = np.sin(4 * X[:, 0]) + X[:, 1] ** 2 + 0.05 * rng.standard_normal(300)
    y[0] += 20
    assert rms(koksma.fit(X, y).predict(Z) - np.sin(4 * Z[:, 0]) - Z[:, 1] ** 2) < 0.25


def test_fine_detail_beside_a_large_trend_is_resolved():
    x = np.arange(1500.0)
    values = x / 150 + 0.2 * np.sin(x)
    assert rms(koksma.fit(x, add_noise(values, 0.02)).predict(x) - values) < 0.025


def test_detail_that_a_subset_cannot_show_is_tuned_on_patches(monkeypatch):
    monkeypatch.setattr("koksma._tuning.kernel_search.MOST_TUNING_SITES", 300)
    x = np.arange(3000.0)
    for noise in (None, 0.05):
        model = koksma.fit(x, add_noise(np.sin(x)), noise=noise)
        assert rms(model.predict(x[1:] - 0.5) - np.sin(x[1:] - 0.5)) < 0.05


def test_a_greedy_fit_resolves_what_its_tuning_rows_do_not():
    x = np.arange(4000.0)
    values = np.exp(-(((x - 2000) / 100) ** 2)) * np.sin(x)
    model = koksma.fit(x, add_noise(values, 0.02), solver=Greedy())
    assert rms(model.predict(x) - values) < 0.04


def test_a_smooth_output_does_not_turn_another_into_noise():
    X, Z = np.random.default_rng(1).random((2, 800, 2))

    def evaluate_outputs(X):
        return np.column_stack([np.sin(X.sum(1)), np.sin(40 * X[:, 1]), np.sin(25 * X).prod(1)])

    assert rms(koksma.fit(X, evaluate_outputs(X)).predict(Z) - evaluate_outputs(Z)) < 0.005


@pytest.mark.parametrize("seed", range(6))
def test_no_output_is_left_as_noise(seed):
    def evaluate_outputs(X):
        return np.column_stack([X.sum(axis=1), np.sin(60 * X[:, 1]), np.abs(X[:, 2] - 0.4)])

    X, Z = np.random.default_rng(seed).random((2, 600, 3))
    expected = evaluate_outputs(Z)
    errors = koksma.fit(X, evaluate_outputs(X)).predict(Z) - expected
    assert np.all(errors.std(axis=0) < 0.25 * expected.std(axis=0))


def test_an_inverse_problem_resolves_an_oscillation():
    x = np.linspace(0, 1, 400)
    operator = np.exp(-(((x[:, None] - x) / 0.002) ** 2))
    operator /= operator.sum(axis=1, keepdims=True)
    values = 5 * x + np.sin(300 * x)
    model = koksma.fit(x, add_noise(operator @ values), operator=operator, kernel=Gaussian())
    assert rms(model.predict(x) - values) < 0.05


@pytest.fixture(scope="module")
def wave():
    X = np.random.default_rng(1).random((1000, 2))
    return X, add_noise(np.sin(30 * X).prod(axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": Gaussian(1)}, "not noise.*shorter lengths"),
        ({"kernel": Gaussian(1), "solver": Tikhonov("gcv")}, "not noise"),
        ({"kernel": Gaussian(1), "solver": Greedy()}, "not noise.*Tikhonov"),
        ({"kernel": Gaussian(1), "noise": 0.05}, "stated as 0.05.*shorter lengths"),
        ({"solver": Tikhonov(rank=20)}, "not noise.*higher rank"),
    ],
)
def test_a_fit_that_cannot_resolve_the_signal_raises(wave, options, message):
    with pytest.raises(ValueError, match=message) as raised:
        koksma.fit(*wave, **options)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_fit_to_a_subset_that_cannot_predict_the_other_rows_raises(monkeypatch):
    monkeypatch.setattr("koksma._large.plan.RANKS", (32, 64))
    monkeypatch.setattr("koksma._large.plan.MOST_ITERATIVE_SITES", 1000)
    x = np.arange(30_000.0)
    with pytest.raises(ValueError, match="detail that it cannot resolve"):
        koksma.fit(x, add_noise(np.sin(x / 2)), kernel=Gaussian(4))


@pytest.mark.parametrize("options", [{"noise": 0.5}, {"solver": Tikhonov(1e-3)}])
def test_the_caller_can_ask_for_a_smooth_fit(wave, options):
    X, y = wave
    model = koksma.fit(X, y, kernel=Gaussian(1), **options)
    assert rms(model.predict(X)) < 0.1


def test_the_estimate_counts_signal_that_an_estimated_noise_includes(wave):
    X, y = wave
    y = 10 * surface(X) + y
    model = koksma.fit(X, y, kernel=Gaussian(1))
    error = rms(model.predict(X) - 10 * surface(X) - np.sin(30 * X).prod(axis=1))
    assert error > 0.4
    assert koksma.estimate_error(model, X, y) == pytest.approx(error, rel=0.2)


def test_certify_reports_the_error_of_a_model_that_fit_would_refuse(wave):
    X, y = wave
    constant = koksma.Model(Gaussian(1), X[:1], [0.0])
    assert koksma.estimate_error(constant, X, y) == pytest.approx(0.5, rel=0.2)
    assert koksma.estimate_error(constant, X, y, noise=0.05) == pytest.approx(0.5, rel=0.25)


@pytest.mark.parametrize(("point_count", "repeat_count"), [(64, 4), (12_000, 1)])
def test_a_stated_noise_that_is_far_too_small_is_refuted(point_count, repeat_count):
    X = np.repeat(np.random.default_rng(1).random((point_count, 2)), repeat_count, axis=0)
    y = add_noise(surface(X), 0.1)
    with pytest.raises(ValueError, match=r"stated as 0\.005.*tate a larger noise"):
        koksma.fit(X, y, noise=0.005)
    assert koksma.fit(X, y, noise=0.05).noise == 0.05


@pytest.mark.parametrize(("max_dense_rows", "method"), [(40_000, "dense"), (100, "iterative")])
def test_a_stalled_iterative_solve_falls_back(monkeypatch, max_dense_rows, method):
    monkeypatch.setattr("koksma._fitting.fit.MOST_DENSE_SITES", 500)
    monkeypatch.setattr("koksma._large.plan.RANKS", (16, 16))
    monkeypatch.setattr("koksma._large.iterative._RANK", 32)
    monkeypatch.setattr("koksma._large.iterative_fit.MOST_SITES", max_dense_rows)
    X, Z = np.random.default_rng(0).random((2, 2500, 3))
    y = np.sin(7 * X).prod(axis=1)
    model = koksma.fit(X, y, kernel=Gaussian(0.35))
    assert model.method.startswith(method)
    assert rms(model.predict(X) - y) < 2 * model.noise
    assert rms(model.predict(Z) - np.sin(7 * Z).prod(axis=1)) < (
        1e-4 if method == "dense" else 0.01
    )


def test_threaded_greedy_fits_leave_the_warning_filters_unchanged(noisy):
    expected = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: koksma.fit(*noisy, solver=Greedy()), range(16)))
    assert warnings.filters == expected
