"""The factorized linear system of Tikhonov regularization."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ._arrays import Array, counted, root_mean_square
from ._kernels import Kernel
from ._kernels.rounding import EPSILON
from ._machine import require_memory
from ._native import core
from ._sites import median

MOST_SITES = 40_000

T = TypeVar("T")


def smallest_ridge(sites: int) -> float:
    """Return a ridge just above the rounding errors of a Gram matrix of this size.

    It rises in steps, so that a few more rows leave a factorization valid.
    """
    return EPSILON * (8 + 4 * math.sqrt(1 << (sites - 1).bit_length()))


def require_dense_solve(sites: int) -> None:
    job = f"A dense solve with {counted(sites, 'distinct row')}"
    size = 4.0 * sites**2
    if sites > MOST_SITES:
        raise ValueError(
            f"{job} needs {size / 1e9:,.1f} GB of memory and is past the limit of "
            f"{MOST_SITES:,} rows. Use a random subset."
        )
    require_memory(size, job, "Use a random subset of the rows.")


def with_rising_ridge(size: int, solve: Callable[[float], T]) -> T:
    """Call `solve` with the smallest ridge for which its factorization succeeds."""
    floor = smallest_ridge(size)
    while floor < 1:
        with contextlib.suppress(core.NotPositiveDefinite):
            return solve(floor)
        floor *= 4
    return solve(floor)


def observed_gram(kernel: Kernel, points: Array, operator: Array | None) -> Array:
    gram = kernel._matrix(points, points)
    return gram if operator is None else core.products(core.products(operator, gram), operator)


def center_and_scale(values: Array, offset: bool) -> tuple[float, float]:
    center = median(values) if offset else 0.0
    return center, root_mean_square(values - center) or 1.0


def scaled_weights(weights: Array, scale: float) -> Array:
    if not float(np.abs(weights).max()) * float(scale) <= 1e300 / len(weights):
        raise ValueError("y is so large that the weights overflow. Use larger units for y.")
    return weights * scale


@dataclass(frozen=True)
class Solution:
    weights: Array
    """One per point."""
    offset: float
    residuals: Array
    """One per observation."""
    misfit: float
    """√(y′Py), in the units of y."""


@dataclass(frozen=True)
class System:
    """The observations are the values at `points`, or `operator` times those values."""

    kernel: Kernel
    """Of height 1."""
    points: Array
    ridge: Array
    """Raised where rounding requires it."""
    offset: bool
    operator: Array | None
    native: Any

    @classmethod
    def factorize(
        cls,
        kernel: Kernel,
        points: Array,
        ridge: Array,
        offset: bool,
        operator: Array | None = None,
        earlier: "System | None" = None,
    ) -> "System":
        """`earlier`, the system of the first rows, spares most of the work."""
        require_dense_solve(len(ridge))
        gram = None if operator is None else observed_gram(kernel, points, operator)
        native = kernel._native(points.shape[1])

        def attempt(floor: float) -> System:
            if gram is not None and operator is not None:
                raised = np.maximum(ridge, floor * (gram.diagonal().max() or 1))
                solver = core.TikhonovSystem(gram + np.diag(raised), operator.sum(axis=1) * offset)
            else:
                raised = np.maximum(ridge, floor)
                same = earlier and np.array_equal(earlier.ridge, raised[: len(earlier.ridge)])
                known = earlier.native if earlier and same else None
                solver = core.TikhonovSystem(native, points, raised, offset, known)
            return cls(kernel, points, raised, offset, operator, solver)

        return with_rising_ridge(len(ridge), attempt)

    def solve(self, values: Array) -> Solution:
        center, scale = center_and_scale(values, self.offset and self.operator is None)
        result = self.native.solve((values - center) / scale)
        duals = scaled_weights(result.weights, scale)
        return Solution(
            duals if self.operator is None else duals @ self.operator,
            center + result.offset * scale,
            self.ridge * result.weights * scale,
            math.sqrt(result.quadratic) * scale,
        )

    def precision_diagonal(self) -> Array:
        """Return the diagonal of P, the matrix that takes the values to the weights."""
        return self.native.precision_diagonal()

    def cross(self, queries: Array) -> Array:
        """Return the kernel between each query and each observation."""
        matrix = self.kernel._matrix(queries, self.points)
        return matrix if self.operator is None else core.products(matrix, self.operator)

    def variance(self, queries: Array) -> Array:
        """Return the posterior variance, for a prior covariance of the kernel itself."""
        prior = self.kernel._diagonal(queries)
        if self.operator is None:
            return self.native.variance(queries, prior)
        for start in range(0, len(queries), 1024):
            parts = self.native.explained(self.cross(queries[start : start + 1024]))
            prior[start : start + 1024] += parts.offset_share**2 - (parts.white**2).sum(axis=1)
        return np.maximum(prior, 0)

    def covariance(self, queries: Array) -> Array:
        parts = self.native.explained(self.cross(queries))
        matrix = self.kernel._matrix(queries, queries)
        core.subtract_row_products(matrix, parts.white, parts.offset_share)
        return matrix
