"""How far results differ between runs, thread counts and instruction sets. See docs/limits.md."""

import json

import numpy as np
import pytest

from koksma import _native
from oracles import run_python

JOBS = """
import json, numpy as np, koksma
from koksma import Tikhonov, fit
rng = np.random.default_rng(0)
X, Z = rng.random((300, 3)), rng.random((50, 3))
exact = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
y, kernel = exact + 0.05 * rng.standard_normal(300), koksma.Matern(2.5, 0.7)
given = {"kernel": kernel, "noise": 0.05}
model, by_hand = fit(X, y, **given, solver=Tikhonov(1e-4)), koksma.Model(kernel, X, y)
compressed = koksma.compress(by_hand, n=10, rng=0)
results = {
    "prediction": by_hand.predict(Z) / np.abs(y).sum(),
    "discrepancy": np.log(koksma.discrepancy(X)),
    "fixed fit": model.predict(Z, return_std=True),
    "default fit": fit(X, y).predict(Z),
    "exact fit": fit(X, exact).predict(Z),
    "low rank": fit(X, y, solver=Tikhonov(rank=60)).predict(Z),
    "gcv": fit(X, y, **given, solver=Tikhonov("gcv")).predict(Z),
    "greedy": fit(X, y, **given, solver=koksma.Greedy()).predict(Z),
    "certificate": np.log(koksma.certify(model, X, y, norm=20).error),
    "design": koksma.design(64, 3, rng=0),
    "compression": (compressed.model.predict(Z) - by_hand.predict(Z)) / compressed.error,
}
print(json.dumps({name: np.ravel(values).tolist() for name, values in results.items()}))
"""
TOLERANCES = {
    "prediction": 1e-14,
    "discrepancy": 1e-12,
    "fixed fit": 1e-11,
    "certificate": 1e-9,
    **dict.fromkeys(["default fit", "low rank", "gcv", "greedy"], 1e-7),
    "exact fit": 1e-5,
}


def results(**environment):
    settings = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "KOKSMA_SIMD": ""}
    return json.loads(run_python(JOBS, **settings | environment))


@pytest.fixture(scope="module")
def expected():
    return results(PYTHONHASHSEED="1")


def require_close(found, expected):
    for name, tolerance in TOLERANCES.items():
        assert found[name] == pytest.approx(expected[name], rel=0, abs=tolerance), name
    assert np.abs(found["compression"]).max() <= 1


def test_another_run_with_more_threads_changes_no_bit(expected):
    assert results(PYTHONHASHSEED="2", OMP_NUM_THREADS="3") == expected


def test_more_blas_threads_change_only_rounding(expected):
    require_close(results(OPENBLAS_NUM_THREADS="2"), expected)


@pytest.mark.parametrize("level", _native.available_levels()[:-1])
def test_another_instruction_set_changes_only_rounding(expected, level):
    require_close(results(KOKSMA_SIMD=level), expected)
