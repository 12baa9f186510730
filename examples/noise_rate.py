"""Plots the claim of Hofinger and Pillichshammer: the squared error is of order δ².

As the noise δ falls, the number of random runs grows as Theorem 12 asks. The errors are a fixed
wave of RMS δ, so that no number of runs can average them away.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import koksma

DELTAS = (0.2, 0.1, 0.05, 0.025)
DIMENSIONS = (1, 2, 3, 4)


def squared_errors(d: int, delta: float, seed: int) -> tuple[float, float]:
    """Return the true squared error and the proven bound on it."""
    # A Matérn kernel has the Sobolev order ν + d/2. Here that is r = 2s, for s = d.
    kernel, shape = koksma.Matern(1.5 * d, 0.5 * d**0.5), np.random.default_rng(d)
    f = koksma.Model(kernel, shape.random((20, d)), shape.standard_normal(20))
    f = koksma.Model(kernel, f.centers, 3 * f.weights / f.norm)

    rng = np.random.default_rng([d, seed])
    X, Z = rng.random((koksma.bounds.sample_size(delta, s=d, r=2 * d), d)), rng.random((5000, d))
    wave = np.sin(9 * X.sum(axis=1) / d**0.5)
    y = f.predict(X) + delta * wave / np.sqrt(np.mean(wave**2))
    solver, noise = koksma.Tikhonov("discrepancy"), koksma.RmsBound(delta)
    model = koksma.fit(X, y, kernel=kernel, noise=noise, solver=solver, inputs=d)
    bound = koksma.certify(model, X, y, norm=3.0001).error
    return float(np.mean((model.predict(Z) - f.predict(Z)) ** 2)), bound**2


def main(path: str = "noise_rate.png") -> None:
    figure = Figure(figsize=(6.5, 4.8), layout="constrained")
    axes = figure.subplots(subplot_kw={"xscale": "log", "yscale": "log"})
    for d in DIMENSIONS:
        found = np.mean(
            [[squared_errors(d, delta, k) for delta in DELTAS] for k in range(3)], axis=0
        )
        [line] = axes.plot(DELTAS, found[:, 0], "o-", label=f"d = {d}")
        axes.plot(DELTAS, found[:, 1], "--", color=line.get_color())
        print(f"d = {d}: squared error / δ² =", np.round(found[:, 0] / np.square(DELTAS), 2))
    axes.plot([], [], "--", color="gray", label="proven bounds")
    axes.plot(DELTAS, np.square(DELTAS), ":", color="black", label="δ²")
    axes.set_xticks([], minor=True)
    axes.set_xticks(DELTAS, [f"{delta}\nN = {round(delta**-2):,}" for delta in DELTAS])
    axes.set(xlabel="Noise δ", ylabel="Squared error, mean of 3 fits")
    axes.legend()
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    main(*sys.argv[1:])
