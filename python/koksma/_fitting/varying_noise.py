"""Estimates how the noise varies over the inputs, from the scatter of replicates."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._arrays import Array, frozen, root_mean_square
from .._contents import Contents
from .._expansion import evaluate
from .._noise import Noise
from .rows import Rows


def levels_at(noise_models: tuple[Contents, ...], points: Array) -> Array:
    return np.exp(np.hstack([evaluate(model.expansion(), points, 1) for model in noise_models]))


def _log_level_model(rows: Rows, y: Array, fit: Callable[[Rows], Contents]) -> Contents:
    """Smooth the logarithms of the sites' standard deviations, whose errors are known."""
    from scipy.special import digamma, polygamma

    sites = rows.sites
    deviations = y - sites.merge(y, np.ones(len(y)))[0][sites.of_row]
    scale = root_mean_square(deviations) or 1.0
    squares, freedom = sites.scatter(deviations / scale)
    used = freedom > 0
    if used.sum() < 3:
        raise ValueError(
            f"noise='varying' needs replicates that differ at 3 points or more, and there are "
            f"{used.sum()}. Repeat some runs, or leave the noise out to estimate one level."
        )
    halves = freedom[used] / 2
    logs = np.log(scale) + (np.log(squares[used] / 2) - digamma(halves)) / 2
    errors = Noise(frozen(np.sqrt(polygamma(1, halves))[:, None] / 2), "stated")
    model = fit(Rows(sites.points[used], logs[:, None], errors))
    # Far from the replicates, the level stays within what they showed.
    return replace(model, noise=None, posterior=None, clip=(float(logs.min()), float(logs.max())))


def with_varying_noise(
    rows: Rows, fit: Callable[[Rows], Contents]
) -> tuple[Rows, tuple[Contents, ...]]:
    models = tuple(_log_level_model(rows, y, fit) for y in rows.y.T)
    return replace(rows, noise=Noise(frozen(levels_at(models, rows.X)), "estimated")), models
