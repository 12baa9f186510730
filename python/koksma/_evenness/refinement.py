"""Moves a batch of runs together, down the gradient of the model's average variance."""

import numpy as np

from .._arrays import Array
from .._machine import one_blas_thread
from .._native import core
from .._system import System

MOST_ROWS = 1200
"""Known and new together. Each step costs their square times the probes."""

_STEPS = 30


def _log_variance(known: System, runs: Array, ridge: float, probes: Array) -> tuple[float, Array]:
    """Return the log of the mean variance at the probes after the runs, and its gradient."""
    kernel, points = known.kernel, np.vstack([known.points, runs])
    ridges = np.append(known.ridge, np.full(len(runs), ridge))
    system = System.factorize(kernel, points, ridges, known.offset, earlier=known)
    weights = system.native.prediction_weights(system.cross(probes))
    variance = max(float(system.variance(probes).mean()), 1e-16)
    own = np.ascontiguousarray(weights[:, -len(runs) :].T)
    gradient = kernel._gradients(runs, points, core.products(own, weights.T))
    gradient -= kernel._gradients(runs, probes, own)
    return np.log(variance), gradient * (2 / len(probes) / variance)


def refine(runs: Array, box: Array, known: System, ridge: float, probes: Array) -> Array:
    """`box` has the rows low and high, and `ridge` is that of each run."""
    from scipy.optimize import minimize

    def objective(unit: Array) -> tuple[float, Array]:
        moved = box[0] + (box[1] - box[0]) * unit.reshape(runs.shape)
        value, gradient = _log_variance(known, moved, ridge, probes)
        return value, (gradient * (box[1] - box[0])).ravel()

    start = ((runs - box[0]) / (box[1] - box[0])).ravel()
    options = {"maxiter": _STEPS, "maxfun": _STEPS + 10}
    with one_blas_thread():
        best = minimize(objective, start, jac=True, bounds=[(0, 1)] * len(start), options=options)
    return np.clip(box[0] + (box[1] - box[0]) * best.x.reshape(runs.shape), *box)
