"""Plots the published bounds, the proven error and the measured error against the terms kept.

Usage: python compression_rates.py [PICTURE]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import koksma
from koksma import bounds

TERMS = [16, 32, 64, 128, 256]
METHODS = {"sample": "tab:orange", "herding": "tab:green", "orthogonal": "tab:blue"}


def signed_field(d: int, rng: np.random.Generator) -> koksma.Model:
    """Return 3,000 particles of either sign, with a total variation of 1."""
    centers = rng.standard_normal((3000, d))
    signs = np.where(centers[:, 0] > -0.5, 1, -1)
    return koksma.Model(koksma.Matern(2.5, np.sqrt(d)), centers, signs / 3000)


def measured_error(f: koksma.Model, g: koksma.Model, rng: np.random.Generator) -> float:
    """Search at the centers, and then ever closer to the worst places."""
    points = np.vstack([f.centers, g.centers])
    for reach in 0.5 ** np.arange(7):
        gaps = np.abs(f.predict(points) - g.predict(points))
        worst = points[np.argsort(gaps)[-10:]]
        nearby = np.repeat(worst, 50, axis=0)
        points = np.vstack([worst, nearby + reach * rng.standard_normal(nearby.shape) / 2])
    return float(gaps.max())


def main(path: str = "compression_rates.png") -> None:
    rng, figure = np.random.default_rng(0), Figure(figsize=(11, 4.8), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for axes, d in zip(panels, (2, 4, 8), strict=True):
        f = signed_field(d, rng)
        girosi = [bounds.girosi_error(n, 1, d + 1) for n in TERMS]
        theorem = [bounds.vc_expansion_error(n, 1, d + 1) for n in TERMS]
        axes.loglog(TERMS, girosi, color="0.6", label="Girosi's bound")
        axes.loglog(TERMS, theorem, color="black", label="Theorem 4.5")
        for method, color in METHODS.items():
            results = [koksma.compress(f, n=n, method=method, rng=0) for n in TERMS]
            measured = [measured_error(f, result.model, rng) for result in results]
            proven = [result.error for result in results]
            axes.plot(TERMS, proven, "o-", color=color, markersize=4, label=f"{method}, proven")
            axes.plot(TERMS, measured, "--", color=color, label=f"{method}, measured")
        axes.set(title=f"d = {d}", xlabel="Terms n")
        axes.set_xticks(TERMS, labels=map(str, TERMS))
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Largest error at any point")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("A Matérn 5/2 field of 3,000 signed particles, with total variation 1")
    figure.savefig(path, dpi=110)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
