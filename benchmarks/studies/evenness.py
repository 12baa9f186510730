"""Designs against Sobol' points."""

from functools import partial

import numpy as np
from scipy.stats import qmc

import koksma
from problems import FUNCTIONS, Array, sample
from timing import row, table


def _sobol(n: int, d: int, seed: int) -> Array:
    return qmc.Sobol(d, rng=seed).random_base2(int(np.ceil(np.log2(n))))[:n]


def _even_designs() -> None:
    dimensions = 2, 5, 12
    table(
        "Design: centered discrepancy over that of Sobol' points",
        "n",
        *(f"d = {d}" for d in dimensions),
    )
    centered = partial(koksma.discrepancy, kind="centered")

    def ratio(n: int, d: int) -> float:
        sobol = np.median([centered(_sobol(n, d, seed)) for seed in range(21)])
        return centered(koksma.design(n, d, rng=0)) / sobol

    for n in (50, 256, 1000):
        row(f"{n:,}", *(f"{ratio(n, d):.2f}" for d in dimensions))


def _doubling_gain(name: str, n: int, seed: int) -> float:
    function, d = FUNCTIONS[name]
    sobol, test = _sobol(2 * n, d, seed), sample(name, 1, 0)
    model = koksma.fit(sobol[:n], function(sobol[:n]), noise=0)
    chosen = np.vstack([sobol[:n], koksma.design(n, d, model=model, rng=seed)])
    ours, peer = (test.error(koksma.fit(X, function(X), noise=0).predict) for X in (chosen, sobol))
    return ours / peer


def _model_designs() -> None:
    sizes = (32, 64, 128)
    title = "Doubling n runs with `model=`: error over that with Sobol' points, median of 5"
    table(title, "Function", *(f"n = {n}" for n in sizes))
    ratios = []
    for name in FUNCTIONS:
        ratios.append([np.median([_doubling_gain(name, n, s) for s in range(5)]) for n in sizes])
        row(name, *(f"{ratio:.2f}" for ratio in ratios[-1]))
    row("Median", *(f"{ratio:.2f}" for ratio in np.median(ratios, axis=0)))


def run() -> None:
    _even_designs()
    _model_designs()
