"""Exported code beside the library for every kind of kernel, and the time to import."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np
from threadpoolctl import threadpool_limits

import koksma
from compiled import Compiled
from problems import Array
from timing import duration, row, table, timed

_OPTIMIZED = "-O3 -march=native"
_EXPORTED = [
    (koksma.Gaussian(1.0), 100, 8),
    (koksma.Gaussian(1.0), 1000, 8),
    (koksma.Gaussian(0.2), 1000, 8),
    (koksma.Gaussian(2.0), 10_000, 27),
    (koksma.Matern(2.5, 0.5, [(0, 1, 2)] * 5), 300, 5),
    (koksma.Matern(0.5, 1.0), 30, 2),
    (koksma.Matern(3.7, 1.0), 700, 3),
    (koksma.ProductMatern(1.5, 1.0), 500, 6),
    (koksma.Anchored(), 2000, 11),
]


def _each(f, X: Array) -> None:
    for x in X:
        f(x)


def _numba_loop(model: koksma.Model, X: Array):
    loop = partial(numba.njit(_each), model.to_numba())
    loop(X[:1])
    return loop


def _per_point(job, X: Array) -> float:
    return timed(partial(job, X), 0.2)[0] / len(X)


def _exported_code(folder: Path) -> None:
    columns = "Batch", "Single", "C batch", "C single", "Fortran batch", "Fortran single"
    table("Exported code, as multiples of the library's time", "Kernel", "Centers", "d", *columns)
    rng = np.random.default_rng(0)
    for i, (kernel, n, d) in enumerate(_EXPORTED):
        model = koksma.Model(kernel, rng.random((n, d)), rng.standard_normal(n))
        X = rng.random((max(2_000_000 // n, 480), d))
        with threadpool_limits(1):
            library = [_per_point(model.predict, X), _per_point(_numba_loop(model, X), X)]
        ratios = []
        for compiler, suffix in [("gcc", "c"), ("gfortran", "f90")]:
            code = Compiled(model, folder / f"m{i}.{suffix}", f"{compiler} {_OPTIMIZED}")
            np.testing.assert_allclose(code.batch(X), model.predict(X), atol=1e-9)
            ratios += list(
                np.array([_per_point(code.batch, X), _per_point(code.each_point, X)]) / library
            )
        name = kernel.family + ", warped" * (getattr(kernel, "warps", None) is not None)
        name += ", short lengths" * (kernel == koksma.Gaussian(0.2))
        row(name, f"{n:,}", d, *map(duration, library), *(f"{ratio:.2f}" for ratio in ratios))


def _imports(folder: Path) -> None:
    table("Starting, once NumPy is imported", "Job", "Time")
    X = np.random.default_rng(0).random((200, 4))
    koksma.fit(X, X.prod(axis=1), inputs=4).save(folder / "model.npz")
    for job in ["import koksma", "import koksma; koksma.load('model.npz')([0.5] * 4)"]:
        code = f"import numpy, time; t = time.perf_counter(); {job}; print(time.perf_counter() - t)"
        runs = [subprocess.check_output([sys.executable, "-c", code], cwd=folder) for _ in range(7)]
        row(f"`{job}`", duration(min(map(float, runs))))


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for part in (_exported_code, _imports):
            part(Path(folder))
