"""A Gaussian model of 7 inputs, at 1,000 single points and in files. The size is its centers."""

import ctypes
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import koksma
from compiled import Compiled
from contest import Contest, Job, Peer, first_values
from peers import gaussian_interpolator
from problems import Array, cube

TITLE = "1,000 single calls, and model files"
D, SIZES, OPTIMIZED = 7, [10, 150, 2000], "-O3 -march=native"

# What a user would write by hand. With -ffast-math, GCC calls glibc's vector exponential.
_HAND_WRITTEN = """
#include <math.h>
void each_point(const double *x, const double *centers, const double *weights, double *out) {{
  for (int p = 0; p < 1000; p++, x += {d}) {{
    double total = 0;
    for (int i = 0; i < {n}; i++) {{
      double square = 0;
      for (int j = 0; j < {d}; j++) square += pow(x[j] - centers[j * {n} + i], 2);
      total += weights[i] * exp(-square / 2);
    }}
    out[p] = total;
  }}
}}
"""


def _rows(n: int) -> tuple[Array, Array]:
    X = cube(n, D, seed=1)
    return X, np.sin(X.sum(axis=1))


def _model(n: int) -> koksma.Model:
    solver = koksma.Tikhonov(0.01 / n, offset=False)
    return koksma.fit(*_rows(n), kernel=koksma.Gaussian(1.0), solver=solver)


def _each(f: Callable[[Array], float], X: Array) -> Array:
    values = np.empty(len(X))
    for i in range(len(X)):
        values[i] = f(X[i])
    return values


def _python_loop(f: Callable[[Array], Any], points: Array) -> Job:
    rows = list(points)
    return lambda: [f(x) for x in rows]


def _interpolator(n: int) -> Job:
    return _python_loop(gaussian_interpolator(*_rows(n), 1.0, 0.01), cube(1000, D)[:, None])


def _numba(n: int) -> Job:
    import numba

    loop, X = partial(numba.njit(_each), _model(n).to_numba()), cube(1000, D)
    loop(X)
    return partial(loop, X)


def _numba_by_hand(n: int) -> Job:
    import numba

    @numba.njit(fastmath=True)
    def loop(X: Array, centers: Array, weights: Array) -> Array:
        values = np.zeros(len(X))
        for p in range(len(X)):
            for i in range(len(weights)):
                square = 0.0
                for j in range(D):
                    square += (X[p, j] - centers[i, j]) ** 2
                values[p] += weights[i] * np.exp(-square / 2)
        return values

    model = _model(n)
    job = partial(loop, cube(1000, D), model.centers, model.weights)
    job()
    return job


def _exported(compiler: str, suffix: str, n: int) -> Job:
    code = Compiled(_model(n), Path(f"model{n}.{suffix}").resolve(), f"{compiler} {OPTIMIZED}")
    return partial(code.each_point, cube(1000, D))


def _c_by_hand(n: int) -> Job:
    Path("own.c").write_text(_HAND_WRITTEN.format(n=n, d=D))
    subprocess.run(["gcc", *OPTIMIZED.split(), "-ffast-math", "-fPIC", "-c", "own.c"], check=True)
    subprocess.run(["gcc", "-shared", "own.o", "-lm", "-o", f"own{n}.so"], check=True)
    routine, model = ctypes.CDLL(f"./own{n}.so").each_point, _model(n)
    arrays = cube(1000, D), model.centers.T.copy(), model.weights, np.empty(1000)

    def each_point() -> Array:
        routine(*(array.ctypes for array in arrays))
        return arrays[-1]

    return each_point


def _save_and_load(n: int) -> Job:
    model = _model(n)
    return lambda: (model.save("model.npz"), koksma.load("model.npz"))


def _joblib(n: int) -> Job:
    import joblib
    from sklearn.gaussian_process import GaussianProcessRegressor

    model = GaussianProcessRegressor(alpha=0.01, optimizer=None).fit(*_rows(n))
    return lambda: (joblib.dump(model, "model.joblib"), joblib.load("model.joblib"))


_calls = partial(Contest, sizes=SIZES, values=first_values)
_BY_HAND = [Peer("Hand-written C", _c_by_hand)]

CONTESTS = [
    _calls(
        "From Python",
        prepare=lambda n: _python_loop(_model(n), cube(1000, D)),
        peers=[Peer("RBFInterpolator", _interpolator)],
    ),
    _calls("From Numba", prepare=_numba, peers=[Peer("Hand-written Numba", _numba_by_hand)]),
    _calls("Exported C", prepare=partial(_exported, "gcc", "c"), peers=_BY_HAND),
    _calls("Exported Fortran", prepare=partial(_exported, "gfortran", "f90"), peers=_BY_HAND),
    Contest("Save and load", SIZES, _save_and_load, [Peer("scikit-learn, joblib", _joblib)]),
]
