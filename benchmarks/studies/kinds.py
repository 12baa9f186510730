"""Every kind of discrepancy by dimension, and the cost of other inputs and kernels."""

from functools import partial

from scipy import stats
from scipy.stats import qmc

import koksma
from problems import Array, cube
from timing import duration, row, table, timed

METHODS = {
    "anchored": "L2-star",
    "star": "L2-star",
    "centered": "CD",
    "wraparound": "WD",
    "mixture": "MD",
}


def _ours(points: Array, *inputs: object, **options: object) -> float:
    return timed(partial(koksma.discrepancy, points, *inputs, **options), 0.2)[0]


def _scipy(points: Array, method: str) -> float:
    return timed(partial(qmc.discrepancy, points, method=method, workers=-1), 0.2)[0]


def run() -> None:
    dimensions = (1, 2, 3, 4, 5, 7, 12, 24, 50)
    table("Discrepancy, N = 6,000: times SciPy's speed", "Kind", *(f"d = {d}" for d in dimensions))
    for kind, method in METHODS.items():
        sets = [cube(6000, d) for d in dimensions]
        row(kind, *(f"{_scipy(x, method) / _ours(x, kind=kind):.0f}" for x in sets))

    table("Discrepancy of 2²⁰ points", "d", "Time")
    for d in (2, 3, 4):
        row(d, duration(_ours(cube(2**20, d))))

    table(
        "Other inputs and kernels, N = 6,000",
        "d",
        "Uniform",
        "Beta(2, 5)",
        "Normal",
        "Gaussian",
        "Matérn 5/2",
    )
    for d in (2, 8):
        x = cube(6000, d)
        laws = [_ours(x, [law] * d) for law in ((0, 1), stats.beta(2, 5), stats.norm())]
        kernels = [_ours(x, kind=k) for k in (koksma.Gaussian(0.5), koksma.Matern(2.5, 0.5))]
        row(d, *map(duration, laws + kernels))
