"""Allowances that keep bounds true in floating point. Kernels have height 1."""

import numpy as np

from .._arrays import Array
from .._compressing.norms import norm_bounds
from .._kernels import Kernel
from .._kernels.rounding import EPSILON, evaluation_error, map_errors
from .._model import Model
from .._sites import Sites

__all__ = ["EPSILON", "distance_bound", "entry_error", "norm_range", "prediction_error"]

_NORM_SLACK = 1e-4


def entry_error(kernel: Kernel, points: Array) -> float:
    """Bound the error of an entry of the kernel matrix, per unit of √(K(x, x) K(z, z))."""
    # The matrix subtracts points before it scales them, so only a map can move them.
    moved = points if map_errors(kernel, points).any() else points[:1]
    return evaluation_error(kernel, moved, moved, terms=1)


def prediction_error(model: Model, points: Array) -> float:
    """Bound the rounding of `predict` among `points`, for one output."""
    box = np.array([points.min(axis=0), points.max(axis=0)])
    error = evaluation_error(model.kernel, model.centers, box) + 2 * EPSILON
    return float(np.abs(model.weights).sum()) * error + 2 * EPSILON * abs(model.offset)


def norm_range(model: Model) -> tuple[float, float]:
    """Return numbers below and above the exact norm of a model with one output."""
    return norm_bounds(model.kernel, model.centers, model.weights, _NORM_SLACK)


def distance_bound(a: Model, b: Model) -> float:
    """Bound the norm of the difference of two models with the same kernel."""
    centers, weights = np.vstack([a.centers, b.centers]), np.concatenate([a.weights, -b.weights])
    sites = Sites.find(centers)
    merged = sites.total(weights)
    height = float(a.kernel._diagonal(centers).max()) ** 0.5
    merging = EPSILON * float(sites.counts.max() * np.abs(weights).sum()) * height
    return norm_bounds(a.kernel, sites.points, merged, _NORM_SLACK)[1] + merging
