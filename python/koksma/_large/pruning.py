"""Drops the centers that a fit needs least.

Pivoting knows only the kernel. When the rank is fixed, starting with more centers and dropping some
lets y have a say too.
"""

import numpy as np

from .._arrays import Array, frozen
from .._native import core
from .low_rank_fit import LowRankFit


def with_spares(rank: int) -> int:
    return rank + min(rank // 4, 512)


def most_useful_centers(fit: LowRankFit, count: int) -> Array:
    """Remove, one at a time, the center whose loss raises the objective least."""
    basis, size = fit.basis, len(fit.basis)
    # Holding a weight at zero costs its square over its variance, and moves the other weights.
    roots = fit.outputs[0].equations.whiten(np.pad(basis.whiten(np.eye(size)), ((0, 0), (0, 1))))
    deviations = np.linalg.norm(roots, axis=1)
    roots = roots / deviations[:, None]
    correlations = core.products(roots, roots)
    scaled = [out.iterate.weights[:-1] / np.sqrt(out.left_out) for out in fit.outputs]
    weights = basis.center_weights(np.array(scaled)) / deviations
    variances, is_kept, factor = np.ones(size), np.ones(size, bool), np.empty((size - count, size))
    for step in range(size - count):
        costs = (weights**2).sum(axis=0) / variances
        j = np.flatnonzero(is_kept)[costs[is_kept].argmin()]
        column = (correlations[j] - factor[:step, j] @ factor[:step]) / np.sqrt(variances[j])
        limit = np.sqrt(variances)  # Rounding must not make a correlation exceed 1.
        factor[step], is_kept[j] = column.clip(-limit, limit), False
        weights -= np.outer(weights[:, j] / limit[j], factor[step])
        variances = np.maximum(variances - factor[step] ** 2, 1e-12)
    return frozen(basis.centers[is_kept])
