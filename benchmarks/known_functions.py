"""Seeded trials of `certify` on functions of known norm, some built to be the worst case."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

import koksma
from problems import Array

SHAPES = ("random", "hidden", "spike")
NOISES = ("exact", "gaussian", "uneven", "conspiring")


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def of_norm_one(kernel: koksma.Kernel, centers: Array, weights: Array) -> koksma.Model:
    return koksma.Model(kernel, centers, weights / math.sqrt(weights @ kernel(centers) @ weights))


def random_function(kernel: koksma.Kernel, points: Array, rng: np.random.Generator) -> koksma.Model:
    return of_norm_one(kernel, points, rng.standard_normal(len(points)))


def hidden_function(kernel: koksma.Kernel, X: Array, Z: Array, alpha: float) -> koksma.Model:
    """Return the function that is largest on Z for its norm and its size on X, offset included."""
    n, cross = len(X), kernel(X, Z)
    system = np.ones((n + 1, n + 1))
    system[:n, :n], system[n, n] = kernel(X) + n * alpha * np.eye(n), 0
    right = np.vstack([cross, np.ones(len(Z))])
    solved = np.linalg.solve(system, right)
    top = np.linalg.eigh(kernel(Z) - right.T @ solved)[1][:, -1]
    weights, centers = np.concatenate([top, -solved[:n] @ top]), np.vstack([Z, X])
    norm = math.sqrt(weights @ kernel(centers) @ weights)
    return koksma.Model(kernel, centers, weights / norm, -(solved[n] @ top) / norm)


def _kernel(d: int, rng: np.random.Generator) -> koksma.Kernel:
    lengths = rng.uniform(0.15, 0.8, d) * math.sqrt(d)
    warps = np.column_stack([np.zeros(d), np.ones(d), rng.uniform(-3, 3, d)])
    kernels = [
        koksma.Gaussian(lengths),
        koksma.Matern(2.5, lengths),
        koksma.Matern(1.5, lengths, warps),
        koksma.Matern(0.5, lengths),
        koksma.Matern(1.2, lengths),
        koksma.ProductMatern(1.5, lengths),
        koksma.Gaussian(lengths, warps),
        koksma.Anchored(box=[(0, 1)] * d),
    ]
    return kernels[rng.integers(len(kernels))]


def _inputs(d: int, rng: np.random.Generator) -> tuple[Any, Array]:
    """Return inputs, and the points on which the true error is measured."""
    kind = rng.integers(5)
    if kind == 0:
        draws = rng.random((9000, d)) * rng.random((9000, 1)) ** 0.3
        return koksma.Samples(draws[:1500], [(0, 1)] * d), draws[1500:]
    law = (stats.uniform(), stats.uniform(), stats.beta(2, 3), stats.norm(0.5, 0.2))[kind - 1]
    return [law] * d, law.ppf(stats.qmc.Sobol(d, rng=rng).random(2**13))


@dataclass(frozen=True)
class Trial:
    shape: str
    noise: str
    certificate: koksma.Certificate
    ratios: list[float]
    """The true error over each bound."""
    band_ratio: float
    """The largest error over the band's width. It is NaN if the data refuted the assumptions."""


def trial(seed: int) -> Trial:
    """State the true norm and noise, with no room to spare."""
    rng = np.random.default_rng(seed)
    shape, noise = SHAPES[seed % 3], NOISES[seed // 3 % 4]
    d, n = int(rng.choice([1, 2, 3, 5])), int(rng.choice([8, 30, 100]))
    kernel, (inputs, Z) = _kernel(d, rng), _inputs(d, rng)
    X, level = Z[rng.choice(len(Z), n, replace=False)].clip(0, 1), 10 ** rng.uniform(-3, -1)
    if shape == "random":
        f = random_function(kernel, rng.random((20, d)), rng)
    else:
        lonely = Z[[np.argmax(((Z[:, None] - X) ** 2).sum(axis=2).min(axis=1))]]
        alpha = 1e-8 if noise == "exact" else level**2 / (1 if noise == "conspiring" else n)
        f = hidden_function(kernel, X, Z[:200] if shape == "hidden" else lonely, alpha)

    y, levels = f.predict(X), level * rng.uniform(0.5, 2, n) ** (noise == "uneven")
    stated: Any = levels
    if noise == "exact":  # The function's own rounding is all the noise there is.
        stated = koksma.RmsBound(1e-14 * np.abs(f.weights).sum()) if shape != "random" else 0
    elif noise == "conspiring":
        errors = -y * min(level / rms(y), 1) if shape == "random" else -y
        y, stated = y + errors, koksma.RmsBound(rms(errors) * (1 + 1e-6))
    else:
        y = y + levels * rng.standard_normal(n)

    is_greedy = seed % 7 == 0 and noise != "exact"
    solver = koksma.Greedy() if is_greedy else koksma.Tikhonov(max(level**2, 1e-9) / n)
    model = koksma.fit(X, y + 3, kernel=kernel, noise=stated, solver=solver)
    certificate = koksma.certify(model, X, y + 3, norm=1 + 1e-6, inputs=inputs, rng=seed)
    errors = np.abs(model.predict(Z) - f.predict(Z) - 3)
    ratio = math.nan if certificate.norm is None else float((errors / certificate.band(Z)).max())
    on_draws = rms(errors)
    if isinstance(inputs, koksma.Samples):
        on_draws = rms(model.predict(inputs.draws) - f.predict(inputs.draws) - 3)
    ratios = [
        (rms(errors) if "beyond" in bound.name else on_draws) / bound.value
        for bound in certificate.bounds
    ]
    return Trial(shape, noise, certificate, ratios, ratio)


def typical_fit(nu: float, n: int, d: int, seed: int) -> tuple[koksma.Model, Array, Array, float]:
    """Fit 50 random translates of norm 1, with noise 0.01. Also return the rows and the error."""
    rng, length = np.random.default_rng(seed), 0.5 * math.sqrt(d)
    kernel = koksma.Gaussian(length) if nu == math.inf else koksma.Matern(nu, length)
    f, X, Z = (
        random_function(kernel, rng.random((50, d)), rng),
        rng.random((n, d)),
        rng.random((10**4, d)),
    )
    y = f.predict(X) + 0.01 * rng.standard_normal(n)
    model = koksma.fit(X, y, kernel=kernel, noise=0.01, inputs=d)
    return model, X, y, rms(model.predict(Z) - f.predict(Z))
