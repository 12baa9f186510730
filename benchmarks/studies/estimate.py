"""How near `estimate` and `runs_needed` come to the truth, on standard test functions."""

import itertools
import math

import numpy as np

import koksma
from problems import FUNCTIONS, Array
from timing import row, table

NAMES = ("borehole", "piston", "wing weight", "ishigami", "franke", "kink")
NOISES = (0.0, 0.02, 0.1)
SIZES = (100, 200, 500)


def _fit(
    name: str, n: int, noise: float, seed: int, even: bool
) -> tuple[float, koksma.Certificate]:
    """Return the true error and the certificate. Odd seeds state the noise and the inputs."""
    function, d = FUNCTIONS[name]
    rng = np.random.default_rng([seed, n, even])
    X, Z = koksma.design(n, d, rng=rng) if even else rng.random((n, d)), rng.random((20_000, d))
    truth = function(Z)
    level = noise * truth.std()
    y = function(X) + level * rng.standard_normal(n)
    model = koksma.fit(X, y, noise=level, inputs=d) if seed % 2 else koksma.fit(X, y)
    return float(np.sqrt(np.mean((model.predict(Z) - truth) ** 2))), koksma.certify(model, X, y)


def _summary(ratios: Array) -> str:
    return f"{np.mean(np.abs(np.log(ratios)) <= math.log(1.5)):.0%} ({np.median(ratios):.2f})"


def run() -> None:
    table(
        "Estimate over true error: share within a factor 1.5, and median",
        "Function", *(f"Noise {noise:.0%}" for noise in NOISES), "All",
    )  # fmt: skip
    found = np.empty((len(NAMES), len(NOISES), len(SIZES), 2, 2))
    for index in np.ndindex(found.shape):
        name, noise, size, seed, even = index
        error, certificate = _fit(NAMES[name], SIZES[size], NOISES[noise], seed, bool(even))
        found[index] = certificate.estimate / error
    for name, ratios in (*zip(NAMES, found, strict=True), ("All", found.swapaxes(0, 1))):
        row(name, *map(_summary, ratios), _summary(ratios))

    table(
        "Forecast from 150 runs: true error at the runs it names, over the target", "Noise", *NAMES
    )
    for noise in NOISES:
        cells = []
        for name in NAMES:
            ratios = []
            for seed, even in itertools.product((1, 3), (False, True)):
                certificate = _fit(name, 150, noise, seed, even)[1]
                runs = certificate.runs_needed(target := certificate.estimate / 2)
                ratios.append(_fit(name, min(runs, 3000), noise, seed, even)[0] / target)
            cells.append(f"{np.median(ratios):.2f}")
        row(f"{noise:.0%}", *cells)
