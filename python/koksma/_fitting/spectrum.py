"""Tikhonov fits for every α, from one eigendecomposition."""

import math

import numpy as np

from .._arrays import Array, root_mean_square
from .._interruptible import interruptibly
from .._kernels import Kernel
from .._machine import require_memory
from .._sites import median
from .._system import observed_gram, smallest_ridge
from .rows import Rows

NULL_ALPHA = 1e60
"""Stands for infinity: the fit is the constant alone."""


class Spectrum:
    """For one output, and a kernel of height 1. Methods take an array of α."""

    def __init__(self, kernel: Kernel, rows: Rows, output: int, offset: bool) -> None:
        sites, y, weights = rows.sites, rows.y[:, output], rows.weights(output)
        require_memory(40.0 * len(sites) ** 2, "Trying many α", "Use a subset, or the likelihood.")
        means, roots = sites.merge(y, 1 / weights)[0], np.sqrt(sites.total(weights))
        self.scatter = root_mean_square(y - means[sites.of_row], weights)
        points = sites.points if rows.operator is None else rows.X
        gram = observed_gram(kernel, points, rows.operator)
        self.least_alpha = smallest_ridge(len(sites)) * float(roots.max() ** 2 * gram.max())
        gram *= np.outer(roots, roots)
        self._most_alpha = 1e6 * float(gram.trace())

        constant = roots if rows.operator is None else roots * rows.operator.sum(axis=1)
        self._spare = len(y)
        if offset and rows.operator is None:
            means = means - median(means)
        self._scale = root_mean_square(means) or 1.0
        values = roots * means / self._scale
        if offset and constant.any():
            constant = constant / np.linalg.norm(constant)
            pushed = gram @ constant
            pushed -= constant * (constant @ pushed) / 2
            gram -= np.outer(constant, pushed) + np.outer(pushed, constant)
            values, self._spare = values - constant * (constant @ values), len(y) - 1
        eigenvalues, vectors = interruptibly(np.linalg.eigh, gram)
        self._eigenvalues, self._parts = np.maximum(eigenvalues, 0), values @ vectors
        self._rows = len(y)

    def _kept(self, alphas: Array) -> Array:
        """Return the share of each component that stays in the residual."""
        alphas = np.clip(alphas, self.least_alpha, NULL_ALPHA)[..., None]
        return alphas / (self._eigenvalues + alphas)

    def residual(self, alphas: Array) -> Array:
        lack_of_fit = np.linalg.norm(self._kept(alphas) * self._parts, axis=-1)
        return np.hypot(self._scale * lack_of_fit, self.scatter)

    def norm(self, alphas: Array) -> Array:
        shrunk = self._parts / (self._eigenvalues + np.maximum(alphas, self.least_alpha)[..., None])
        return self._scale * np.sqrt((self._eigenvalues * shrunk**2).sum(axis=-1))

    def gcv(self, alphas: Array) -> Array:
        """Return the root of the generalized cross-validation score."""
        freedom = self._spare - (1 - self._kept(alphas)).sum(axis=-1)
        return self.residual(alphas) * self._rows / np.maximum(freedom, 1e-9)

    def best_gcv_alpha(self) -> float:
        low, high = self.least_alpha, self._most_alpha
        for _ in range(3):
            grid = np.geomspace(low, high, 100)
            best = int(self.gcv(grid).argmin())
            low, high = grid[max(best - 1, 0)], grid[min(best + 1, 99)]
        return float(grid[best])

    def alpha_for_residual(self, target: float) -> float:
        """Return the largest α whose residual is at most `target`."""
        least = float(self.residual(np.array(0.0)))
        if target >= self.residual(np.array(NULL_ALPHA)):
            return NULL_ALPHA
        if target < self.scatter or (target < least and least > 1e-4 * self._scale):
            cause = (
                "repeated rows alone scatter"
                if target < self.scatter
                else "this kernel misses the rows"
            )
            raise ValueError(
                f"The noise is too small for the discrepancy principle: it asks for a residual of "
                f"{target:.4g}, and {cause} by more. Raise factor × noise to {1.001 * least:.4g} "
                "or above."
            )
        low, high = math.log(self.least_alpha), math.log(NULL_ALPHA)
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (low, middle) if self.residual(np.exp(middle)) > target else (middle, high)
        return math.exp(low)
