"""Validation rows, other predictors, several outputs, forecasts and reports."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor

import koksma
from known_functions import random_function
from oracles import rms

KERNEL = koksma.Gaussian(0.6)
RNG = np.random.default_rng(5)
F = random_function(KERNEL, RNG.random((30, 2)), RNG)
X, V, Z = RNG.random((120, 2)), RNG.random((500, 2)), RNG.random((5000, 2))
Y, W = (F.predict(points) + 0.02 * RNG.standard_normal(len(points)) for points in (X, V))


@pytest.fixture(scope="module")
def fitted():
    return koksma.fit(X, Y, noise=0.02, kernel=KERNEL, inputs=2)


@pytest.fixture(scope="module")
def unstated(fitted):
    return koksma.certify(fitted, X, Y)


def by_name(certificate):
    return {bound.name: bound for bound in certificate.bounds}


def test_without_a_norm_the_bound_is_a_function_of_it(fitted, unstated):
    curve = unstated.by_norm
    assert (unstated.error, unstated.bounds) == (None, ())
    assert [curve(norm) for norm, _ in curve.table] == [error for _, error in curve.table]
    assert rms(fitted.predict(Z) - F.predict(Z)) < curve(1.01) < curve(2) < curve(20)
    assert curve(2) == pytest.approx(koksma.certify(fitted, X, Y, norm=2).error, rel=0.2)
    assert "If the norm is at most" in str(unstated)
    assert repr(KERNEL) in str(unstated)
    with pytest.raises(ValueError, match="at least"):
        curve(0.01)


def test_a_band_needs_a_norm(fitted, unstated):
    with pytest.raises(ValueError, match="Pass norm="):
        unstated.band(Z)
    assert np.all(np.abs(fitted.predict(Z) - F.predict(Z)) <= unstated.band(Z, norm=1.01))
    assert unstated.band(np.empty((0, 2)), norm=2).shape == (0,)
    assert np.all(np.isfinite(unstated.band([[1e200, -1e200]], norm=2)))


@pytest.mark.parametrize("kind", [float, koksma.RmsBound])
def test_a_refutation_names_the_values_that_would_do(fitted, kind):
    model = koksma.Model(KERNEL, fitted.centers, fitted.weights, fitted.offset)
    refuted = koksma.certify(model, X, Y, norm=0.2, noise=kind(0.025))
    assert (refuted.error, refuted.norm) == (None, None)
    norm, noise = map(float, re.findall(r"at least (?:RmsBound\()?([\d.]*\d)", refuted.notes[0]))
    for options, allowed in [
        ({"norm": 1.002 * norm, "noise": kind(0.025)}, True),
        ({"norm": 0.2, "noise": kind(noise)}, True),
        ({"norm": 0.2, "noise": kind(0.99 * noise)}, False),
    ]:
        assert (koksma.certify(model, X, Y, **options).error is not None) == allowed


def test_refuted_replicates_name_the_noise_that_would_do():
    x, y = [0, 1, 1, 2], [0, 2, 4, 6]
    model = koksma.fit(x, y, kernel=koksma.Matern(0.5, 1.0))
    note = koksma.certify(model, x, y, noise=0.01).notes[0]
    noise = float(re.search(r"noise of at least ([\d.]*\d)", note)[1])
    assert koksma.certify(model, x, y, noise=noise).min_norm < np.inf
    assert koksma.certify(model, x, y, noise=0.99 * noise).min_norm == np.inf


def test_validation_covers_new_runs_without_a_norm(fitted):
    certificate = koksma.certify(fitted, X, Y, validation=(V, W))
    ordered = np.sort(np.abs(W - fitted.predict(V)))
    assert certificate.error is None
    assert [bound.share for bound in certificate.bounds] == [0.5, 0.9, 0.99]
    for bound in certificate.bounds:
        assert bound.value == ordered[int(stats.binom.ppf(0.95, 500, bound.share))]
    assert "299 validation rows" in str(koksma.certify(fitted, X, Y, validation=(V[:99], W[:99])))


def test_a_range_gives_an_rms_bound_and_can_be_refuted(fitted):
    bound = by_name(koksma.certify(fitted, X, Y, validation=(V, W), residual_range=0.15))
    assert 0.02 < bound["Validation and range"].value < 0.04
    refuted = koksma.certify(fitted, X, Y, validation=(V, W), residual_range=0.01)
    assert "Validation and range" not in by_name(refuted)
    assert "refute residual_range" in str(refuted)


def test_validation_tightens_a_generous_norm():
    kernel, rng = koksma.Matern(2.5, 1.5), np.random.default_rng(0)
    f, (x, v, z) = random_function(kernel, rng.random((30, 5)), rng), rng.random((3, 2000, 5))
    model = koksma.fit(x[:100], f.predict(x[:100]), noise=0, kernel=kernel, inputs=5)
    alone, both = (
        koksma.certify(model, x[:100], f.predict(x[:100]), norm=5, validation=validation)
        for validation in (None, (v[:500], f.predict(v[:500])))
    )
    true = rms(model.predict(z) - f.predict(z))
    assert true < both.error < 0.5 * alone.error
    assert true < by_name(both)["Validation and norm"].value < alone.error
    assert both.estimate == pytest.approx(true, rel=0.15)


def test_validation_rows_can_refute_the_norm(fitted):
    certificate = koksma.certify(fitted, X, Y, norm=2, validation=(V, W + np.sin(30 * V[:, 0])))
    assert certificate.error is None
    assert "refute" in certificate.notes[0]


def test_a_scikit_learn_model_gets_a_band_and_validation():
    frames = [pd.DataFrame(points, columns=["a", "b"]) for points in (X, V, Z)]
    forest = RandomForestRegressor(10, random_state=0).fit(frames[0], Y)
    certificate = koksma.certify(
        forest, frames[0], Y, norm=1.1, noise=0.02, kernel=KERNEL, inputs=2,
        validation=(frames[1][["b", "a"]], W),
    )  # fmt: skip
    errors = np.abs(forest.predict(frames[2]) - F.predict(Z))
    assert np.all(errors <= certificate.band(frames[2][["b", "a"]]))
    assert certificate.estimate == pytest.approx(rms(errors), rel=0.2)
    assert certificate.error is None
    assert [bound.share for bound in certificate.bounds] == [0.5, 0.9, 0.99]
    assert "Except on a share" in str(certificate)


def test_any_function_has_an_rms_bound_over_given_draws():
    def plane(points):
        return 0.3 * points[:, 0]

    certificate = koksma.certify(
        plane, X, Y, norm=1.1, noise=koksma.RmsBound(0.03), kernel=KERNEL, inputs=koksma.Samples(V)
    )
    assert 1 < certificate.error / rms(plane(V) - F.predict(V)) < 1.3
    assert certificate.confidence == 1


def test_a_sigmoid_network_gets_a_band_given_a_kernel():
    network = koksma.fit(X, Y, noise=0.02, solver=koksma.Greedy(atoms="sigmoids"))
    assert "Pass kernel=" in koksma.certify(network, X, Y, norm=1.1).notes[0]
    band = koksma.certify(network, X, Y, norm=1.1, kernel=KERNEL).band(Z)
    assert np.all(np.abs(network.predict(Z) - F.predict(Z)) <= band)


def test_several_outputs_hold_together():
    y = pd.DataFrame({"low": Y, "<b>$high$": 100 * Y})
    model = koksma.fit(X, y, noise=[[0.02, 2]], kernel=KERNEL, inputs=2)
    both = koksma.certify(model, X, y[y.columns[::-1]], norm=[1.1, 110])
    alone = koksma.certify(model.output(0), X, Y, norm=1.1, confidence=0.975)
    assert both["low"].error == both[0].error == pytest.approx(alone.error)
    assert both.error[1] == pytest.approx(100 * both.error[0], rel=0.1)
    assert both.band(Z[:7]) == pytest.approx(np.outer(alone.band(Z[:7]), [1, 100]), rel=1e-4)
    assert both.runs_needed([1, 0.1]) == both[1].runs_needed(0.1)
    assert "<b>$high" not in both._repr_html_()
    assert "&lt;b&gt;$high$" in both._repr_html_()
    assert [entry["name"] for entry in json.loads(both.to_json())["outputs"]] == list(y.columns)
    assert koksma.certify(model, X, y, norm=1.1).error is None


def test_a_certificate_survives_pickling(fitted):
    certificate = koksma.certify(fitted, X, Y, norm=2)
    band = certificate.band(Z[:5])
    copy = pickle.loads(pickle.dumps(certificate))
    assert copy == certificate
    assert np.array_equal(copy.band(Z[:5]), band)
    assert pickle.loads(pickle.dumps(copy.runs_needed(1e-3))).noise_share > 0


def test_the_forecast_comes_true(unstated):
    forecast = unstated.runs_needed(unstated.estimate / 2)
    assert "an estimate, not a bound" in str(forecast)
    assert forecast.noise_share > 0.8
    assert unstated.forecast([120])[0] == pytest.approx(unstated.estimate)
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.random((forecast, 2))
        y = F.predict(x) + 0.02 * rng.standard_normal(forecast)
        errors.append(rms(koksma.fit(x, y, noise=0.02, kernel=KERNEL).predict(Z) - F.predict(Z)))
    assert rms(errors) == pytest.approx(forecast.target, rel=0.35)
    assert unstated.runs_needed(1e-200) == 10**15


def test_exact_runs_have_no_noise_to_blame():
    model = koksma.fit(X, F.predict(X), noise=0, kernel=koksma.Matern(1.5, 1.0))
    certificate = koksma.certify(model, X, F.predict(X))
    assert certificate.runs_needed(certificate.estimate / 10).noise_share < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation": (np.vstack([V, X[7:8]]), np.append(W, Y[7]))}, "Row 500 .* as row 7"),
        ({"validation": (X, Y + 0.01)}, "also fitted"),
        ({"validation": (V[:, :1], W)}, r"validation has shape \(500, 1\)"),
        ({"validation": (V, W[:9])}, "validation has 500 rows"),
        ({"validation": V}, r"Pass \(X, y\)"),
        ({"residual_range": 1}, "Pass validation="),
        ({"kernel": koksma.Gaussian()}, "no lengths"),
        ({"kernel": "gaussian"}, "Pass one such as"),
        ({"norm": [1, 2]}, "norm has 2 numbers"),
        ({"confidence": 1}, "confidence is 1"),
        ({"X": X[:, :1]}, r"shape \(n, 2\)"),
        ({"y": np.column_stack([Y, Y])}, "2 columns"),
        ({"model": 3}, "predict method"),
        ({"model": np.sin}, r"gave shape \(\d+, 2\)"),
        ({"model": lambda x: x[:, 0] * np.nan}, "The prediction at row 0"),
        ({"model": np.sin, "norm": 1}, "Pass kernel="),
    ],
)
def test_bad_input_is_explained(fitted, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        koksma.certify(**{"model": fitted, "X": X, "y": Y} | options)


def test_copies_of_noisy_rows_add_no_precision():
    x, y = X[:30], F.predict(X[:30]) + 0.1 * np.random.default_rng(0).standard_normal(30)
    many = np.tile(x, (20, 1)), np.tile(y, 20)
    model = koksma.fit(*many, noise=0.1, kernel=KERNEL, inputs=2)
    certificate = koksma.certify(model, *many, norm=3)
    assert certificate.error == pytest.approx(koksma.certify(model, x, y, norm=3).error, rel=0.05)
    assert np.all(np.abs(model.predict(Z) - F.predict(Z)) <= certificate.band(Z))
    assert "570 identical rows" in str(certificate)


@pytest.mark.parametrize("first", [koksma.RmsBound(0.001), 0, 0.001])
def test_added_runs_keep_their_own_noise(first):
    y = F.predict(X) + 0.1 * (np.arange(120) >= 2)
    model = koksma.fit(X[:2], y[:2], noise=first, kernel=KERNEL, inputs=2)
    model = model.add_runs(X[2:], y[2:], noise=koksma.RmsBound(0.1))
    error = koksma.certify(model, X, y, norm=2).error
    # A standard deviation and an RmsBound make no one statement.
    assert error is None if first == 0.001 else error > rms(model.predict(Z) - F.predict(Z))


def test_error_is_never_taken_from_another_distribution():
    line = np.repeat(np.linspace(0, 1, 40)[:, None], 2, axis=1)
    fresh = np.repeat(V[:, :1], 2, axis=1)
    model = koksma.fit(line, F.predict(line), noise=0, kernel=KERNEL)
    certificate = koksma.certify(
        model, line, F.predict(line), norm=1.1, validation=(fresh, F.predict(fresh)),
        residual_range=0.01,
    )  # fmt: skip
    on_the_line = by_name(certificate)["Validation and range"]
    assert not on_the_line.for_inputs
    assert on_the_line.value < rms(model.predict(Z) - F.predict(Z)) < certificate.error


def test_draws_stand_for_their_source_only_if_they_can(fitted):
    def names(draws, **options):
        inputs = koksma.Samples(draws)
        return set(by_name(koksma.certify(fitted, X, Y, norm=50, inputs=inputs, **options)))

    assert "Optimal recovery beyond the draws" in names(V)
    assert "Optimal recovery beyond the draws" not in names(X)
    assert names(V, kernel=koksma.Anchored(box=[(0, 1)])) == {"Optimal recovery"}


def test_norms_with_names_follow_the_outputs():
    y = pd.DataFrame({"p": Y, "q": Y})
    model = koksma.fit(X, y, noise=0.02, kernel=KERNEL)
    for norm in {"q": 2, "p": 50}, pd.Series({"q": 2, "p": 50}):
        found = koksma.certify(model, X, y, norm=norm, confidence=np.float32(0.9))
        assert [entry["norm"] for entry in json.loads(found.to_json())["outputs"]] == [50, 2]


def test_a_few_poor_rows_do_not_spoil_precise_ones():
    y = F.predict(X)
    model = koksma.fit(X, y, noise=0, kernel=KERNEL, inputs=2)
    exact = koksma.certify(model, X, y, norm=2).error
    assert koksma.certify(model, X, y, norm=2, validation=(V, W, 0.02)).error < 1.2 * exact
    assert koksma.certify(model, X, y, norm=2, noise=[0.1] + [0] * 119).error < 3 * exact


def test_the_estimator_is_certified_as_its_model():
    estimator = koksma.sklearn.KoksmaRegressor(kernel=KERNEL, noise=0.02).fit(X, Y)
    assert koksma.certify(estimator, X, Y, norm=2) == koksma.certify(estimator.model_, X, Y, norm=2)


def test_rounded_replicates_are_not_taken_for_copies():
    x = np.repeat(X[:10], 60, axis=0)
    y = (F.predict(x) + 0.1 * np.random.default_rng(0).standard_normal(600)).round(1)
    model = koksma.fit(x, y, noise=0.11, kernel=KERNEL)
    certificate = koksma.certify(model, x, y, norm=2)
    distinct = koksma.certify(model, x, y + 1e-9 * np.arange(600), norm=2, noise=0.11)
    assert certificate.error == pytest.approx(distinct.error, rel=0.15)


def test_the_estimate_alone_is_that_of_the_certificate(fitted):
    for options in {}, {"validation": (V, W), "inputs": [(0, 2)] * 2, "rng": 3}:
        expected = koksma.certify(fitted, X, Y, **options).estimate
        assert koksma.estimate_error(fitted, X, Y, **options) == expected
    y = np.column_stack([Y, Y**2])
    both = koksma.fit(X, y, kernel=KERNEL)
    assert np.array_equal(koksma.estimate_error(both, X, y), koksma.certify(both, X, y).estimate)


def test_the_report_lists_shared_assumptions_once(fitted):
    text = str(koksma.certify(fitted, X, Y, norm=2, noise=koksma.RmsBound(0.03)))
    assert text.count("has norm at most 2") == 1
    assert "for certain, under the same assumptions." in text


def test_outputs_never_get_more_failure_than_there_is_to_share():
    y = np.tile(Y[:20, None], 5)
    model = koksma.fit(X[:20], y, noise=0.02, kernel=KERNEL, inputs=2)
    found = koksma.certify(model, X[:20], y, confidence=1 - 1e-15)
    assert sum(1 - found[k].confidence for k in range(5)) <= 1 - found.confidence
    with pytest.raises(ValueError, match="too near 1 to share among 5 outputs"):
        koksma.certify(model, X[:20], y, confidence=1 - 2.0**-52)
