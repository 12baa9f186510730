"""Commands from start to exit, beside a script on the fastest peer. The size is the rows."""

import math
import pickle
from pathlib import Path

import numpy as np

import koksma
from contest import Contest, Job, Peer
from measure import Command
from problems import Array, cube, sample

from .predict import kernel_ridge, model

TITLE = "Command line"
D = 6

_DESIGN = """
import sys, numpy
from scipy.stats import qmc
points = qmc.LatinHypercube(6, optimization="random-cd", rng=0).random(int(sys.argv[1]))
numpy.savetxt(sys.stdout, points, delimiter=",")
"""
_DISCREPANCY = """
import numpy
from scipy.stats import qmc
print(qmc.discrepancy(numpy.loadtxt("rows.csv", delimiter=",", skiprows=1), workers=-1))
"""
_FIT = """
import numpy, pylibkriging
rows = numpy.loadtxt("rows.csv", delimiter=",", skiprows=1)
X, y = rows[:, :-1].copy(), rows[:, -1].copy()
pylibkriging.Kriging(y, X, "matern5_2", normalize=True, noise="nugget").save("model.json")
"""
_PREDICT = """
import pickle, sys, numpy, pyarrow.csv as csv
model, rows = pickle.load(open("model.pickle", "rb")), csv.read_csv("rows.csv")
X = numpy.column_stack(rows.columns)
values = numpy.concatenate([model.predict(X[i : i + 1000]) for i in range(0, len(X), 1000)])
csv.write_csv(rows.append_column("predicted", [values]), sys.stdout.buffer)
"""
_CERTIFY = """
import numpy
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import cross_val_predict
rows = numpy.loadtxt("rows.csv", delimiter=",", skiprows=1)
process = GaussianProcessRegressor(kernels.Matern(2, nu=2.5), alpha=1e-3, optimizer=None)
print(numpy.std(cross_val_predict(process, rows[:, :-1], rows[:, -1]) - rows[:, -1]))
"""
_COMPRESS = """
import numpy
from goodpoints.compress import compresspp_kt
centers = numpy.load("centers.npy")
numpy.save("small.npy", centers[compresspp_kt(centers, b"gaussian", numpy.ones(1), g=4, seed=0)])
"""


def _write(rows: Array) -> None:
    names = ",".join(f"x{j}" for j in range(rows.shape[1]))
    np.savetxt("rows.csv", rows, "%.8g", ",", header=names, comments="")


def _koksma(line: str) -> Command:
    return Command("-m", "koksma", *line.split())


def _design(n: int) -> Job:
    Path("inputs.toml").write_text("".join(f"x{j} = [0, 1]\n" for j in range(D)))
    return _koksma(f"design {n} inputs.toml --seed 0")


def _on_points(command: Command, n: int) -> Job:
    _write(cube(n, D))
    return command


def _on_runs(command: Command, n: int) -> Job:
    data = sample("reactor", n, 0.05)
    _write(np.column_stack([data.X, data.y]))
    return command


def _on_fitted(command: Command, n: int) -> Job:
    _on_runs(command, n)
    rows = np.loadtxt("rows.csv", delimiter=",", skiprows=1)
    koksma.fit(rows[:, :-1], rows[:, -1]).save("model.npz")
    return command


def _predict(n: int) -> Job:
    model(math.inf, D).save("model.npz")
    return _on_points(_koksma("predict model.npz rows.csv"), n)


def _predict_by_script(n: int) -> Job:
    Path("model.pickle").write_bytes(pickle.dumps(kernel_ridge(D)))
    return _on_points(Command("-c", _PREDICT), n)


def _on_bumps(command: Command, n: int) -> Job:
    np.save("centers.npy", cube(n, D))
    koksma.Model(koksma.Gaussian(0.5**0.5), cube(n, D), np.full(n, 1 / n)).save("model.npz")
    return command


def _last_column(n: int, output: Path) -> Array:
    return np.loadtxt(output, delimiter=",", skiprows=1, max_rows=100)[:, -1]


CONTESTS = [
    Contest("design", [20, 500], _design, [Peer("SciPy", lambda n: Command("-c", _DESIGN, n))]),
    Contest(
        "discrepancy",
        [20, 20_000],
        lambda n: _on_points(_koksma("discrepancy rows.csv --kind centered"), n),
        [Peer("SciPy", lambda n: _on_points(Command("-c", _DISCREPANCY), n))],
    ),
    Contest(
        "fit, with its estimate",
        [20, 200, 1500],
        lambda n: _on_runs(_koksma("fit rows.csv -o model.npz"), n),
        [Peer("pylibkriging", lambda n: _on_runs(Command("-c", _FIT), n))],
    ),
    Contest(
        "predict",
        [10, 10_000, 1_000_000],
        _predict,
        [Peer("pyarrow, KernelRidge", _predict_by_script)],
        values=_last_column,
    ),
    Contest(
        "certify",
        [20, 1500],
        lambda n: _on_fitted(_koksma("certify model.npz rows.csv"), n),
        [Peer("scikit-learn, 5 folds", lambda n: _on_runs(Command("-c", _CERTIFY), n))],
    ),
    Contest(
        "compress",
        [256, 16_384],
        lambda n: _on_bumps(_koksma(f"compress model.npz -n {math.isqrt(n)} -o small.npz"), n),
        [Peer("Compress++", lambda n: _on_bumps(Command("-c", _COMPRESS), n))],
    ),
    Contest("export", [256, 16_384], lambda n: _on_bumps(_koksma("export model.npz f.c"), n), []),
]
