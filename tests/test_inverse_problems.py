import pickle
import runpy

import numpy as np
import pytest

import koksma
from oracles import ROOT, gram, rms

Z = np.linspace(0, 1, 120)
BLUR = np.exp(-((np.linspace(0, 1, 50)[:, None] - Z) ** 2) / (2 * 0.05**2)) / 10
TRUTH = np.exp(-(((Z - 0.4) / 0.07) ** 2)) + 0.6 * np.exp(-(((Z - 0.62) / 0.07) ** 2))
Y = BLUR @ TRUTH + 0.005 * np.random.default_rng(0).standard_normal(50)


def test_matches_a_dense_solve():
    kernel, solver = koksma.Matern(1.5, 0.2), koksma.Tikhonov(1e-5)
    model = koksma.fit(Z, Y, operator=BLUR, noise=0.005, kernel=kernel, solver=solver)
    G, ones = gram(1.5, 0.2, Z[:, None], Z[:, None]), BLUR.sum(axis=1, keepdims=True)
    system = np.block([[BLUR @ G @ BLUR.T + 50e-5 * np.eye(50), ones], [ones.T, 0]])
    cross = np.vstack([BLUR @ G, np.ones(120)])
    variance = (1 - np.sum(cross * np.linalg.solve(system, cross), axis=0)) * 0.005**2 / 50e-5
    mean, std = pickle.loads(pickle.dumps(model)).predict(Z, return_std=True)
    assert mean == pytest.approx(np.linalg.solve(system, np.append(Y, 0)) @ cross, abs=1e-10)
    assert std**2 == pytest.approx(variance, rel=1e-7)


@pytest.mark.parametrize("alpha", ["likelihood", "gcv", "discrepancy"])
@pytest.mark.parametrize("noise", [None, 0.005])
def test_deconvolution_recovers_the_peaks(alpha, noise):
    model = koksma.fit(Z, Y, operator=BLUR, noise=noise, solver=koksma.Tikhonov(alpha))
    assert rms(model.predict(Z) - TRUTH) < 0.02
    assert model.noise == pytest.approx(0.005, rel=0.3)


def test_the_identity_gives_the_plain_fit(noisy, queries):
    plain = koksma.fit(*noisy, kernel=koksma.Matern(2.5))
    through = koksma.fit(*noisy, kernel=koksma.Matern(2.5), operator=np.eye(64))
    assert through.predict(queries) == pytest.approx(plain.predict(queries), abs=0.01)


def test_constraints_apply_to_the_function():
    options = {"operator": BLUR, "noise": 0.005}
    assert koksma.fit(Z, Y, **options).predict(Z).min() < -1e-3
    values = koksma.fit(Z, Y, constraints=koksma.Linear(Z, low=0), **options).predict(Z)
    assert values.min() > -1e-6
    assert rms(BLUR @ values - Y) < 0.007


def test_misuse_is_explained():
    with pytest.raises(ValueError, match=r"operator has shape \(120, 50\)"):
        koksma.fit(Z, Y, operator=BLUR.T)
    with pytest.raises(ValueError, match="operator has 50 rows"):
        koksma.fit(Z, TRUTH, operator=BLUR)
    with pytest.raises(ValueError, match="through an operator"):
        koksma.certify(koksma.fit(Z, Y, operator=BLUR), Z, TRUTH)


def test_the_example_separates_its_lines(capsys):
    example = runpy.run_path(ROOT / "examples" / "deconvolution.py")
    assert rms(example["model"].predict(example["wavelengths"]) - example["spectrum"]) < 0.02
    assert "Recovered" in capsys.readouterr().out
