"""Situations that trouble users of similar libraries.

Cases that belong to one feature are tested with it: see test_discrepancy_kinds, test_design,
test_fit, test_fit_errors, test_kernels, test_model, test_model_file, test_export and test_threads.
"""

import sys

import numpy as np
import pytest
from scipy import special
from scipy.stats import qmc

import koksma
from koksma._native import core
from oracles import rms, run_python, surface

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_sobol_points_that_start_at_the_origin_can_be_measured():
    points = qmc.Sobol(32, scramble=False).random(1024)
    assert not points[0].any()
    square = koksma.discrepancy(points, kind="centered") ** 2
    assert square == pytest.approx(qmc.discrepancy(points), rel=1e-9)


def test_a_large_design_has_finite_normal_scores():
    assert np.isfinite(special.ndtri(koksma.design(65_536, 32, rng=1))).all()


def test_the_noise_is_a_deviation_in_the_units_of_y(noisy):
    X, y = noisy
    model = koksma.fit(X, 1000 * y, noise=50)
    assert model.noise == 50
    assert rms(model.predict(X) - 1000 * y) == pytest.approx(50, rel=0.3)
    assert "standard deviation" in koksma.fit.__doc__


def test_an_infinitely_smooth_matern_has_the_gaussians_value():
    values = koksma.Matern(np.inf, 1)([0], [0, 0.5])[0]
    assert values[0] == 1
    assert values[1] == pytest.approx(0.8824969026, abs=1e-10)


def test_a_gradient_in_unequal_units_matches_central_differences():
    widths, x = np.array([300, 0.02]), np.array([100, 0.01])
    X = qmc.Sobol(2, rng=0).random(64) * widths
    model = koksma.fit(X, np.sin(X[:, 0] / 100) + 50 * X[:, 1])
    # Smaller steps drown in the rounding of weights that cancel.
    differences = [(model(x + h) - model(x - h)) / (2 * h.sum()) for h in np.diag(5e-3 * widths)]
    assert model.gradient([x])[0] == pytest.approx([0.005403, 50], rel=1e-3)
    assert model.gradient([x])[0] == pytest.approx(differences, rel=1e-4)


@on_linux
def test_a_hundred_thousand_rows_take_little_memory():
    # ru_maxrss would include the peak of the parent process.
    code = """
import numpy as np, koksma
rng = np.random.default_rng(0)
X = rng.random((100_000, 2))
y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + 0.05 * rng.standard_normal(len(X))
model = koksma.fit(X, y, kernel=koksma.Gaussian(0.7))
print(model([0.5, 0.5]), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    value, kilobytes = map(float, run_python(code).split())
    assert value == pytest.approx(np.sin(1.5) + 0.25, abs=0.003)
    assert kilobytes < 1e6


def test_an_added_run_extends_the_factorization(noisy, queries, monkeypatch):
    def recording(kernel, points, ridge, offset, earlier):
        extended.append(earlier is not None)
        return factorize(kernel, points, ridge, offset, earlier)

    model = koksma.fit(*noisy, noise=0.05).add_runs(queries[:1], surface(queries[:1]))
    extended, factorize = [], core.TikhonovSystem
    monkeypatch.setattr(core, "TikhonovSystem", recording)
    for x in queries[1:, None]:
        model = model.add_runs(x, surface(x))
    assert extended == [True] * 199


@on_linux
def test_single_predictions_start_no_thread_and_factorize_nothing(tmp_path):
    X = np.random.default_rng(0).random((500, 2))
    koksma.fit(X, surface(X), kernel=koksma.Matern(2.5, 1)).save(tmp_path / "model")
    code = """
import os, sys, numpy as np, koksma
model, X = koksma.load(sys.argv[1]), np.random.default_rng(1).random((10_000, 2))
threads = len(os.listdir("/proc/self/task"))
values = [model(x) for x in X]
print(len(os.listdir("/proc/self/task")) - threads, len(model._contents.posterior.factored))
assert np.array_equal(values, model.predict(X))
"""
    assert run_python(code, tmp_path / "model", OMP_NUM_THREADS="2") == "0 0"
