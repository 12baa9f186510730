"""The system of all rows, solved by conjugate gradients without its matrix.

The preconditioner is a covariance that is close to the kernel's and has a cheap inverse. Its
smooth part is a low-rank basis. What that leaves, with the noise, is nearly local, so each row is
conditioned on a few earlier neighbours, as in Vecchia's approximation.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array, Indices, root_mean_square
from .._expansion import kernel_sums
from .._kernels import Kernel
from .._machine import one_blas_thread, require_memory
from .._native import core
from .._progress import Progress, quiet
from .._sites import Sites
from .._system import Solution, center_and_scale, scaled_weights, with_rising_ridge
from .basis import Basis, CenterChooser, row_blocks
from .equations import Equations

MOST_ITERATIVE_SITES = 50_000

_RANK, _NEIGHBOURS = 384, 35
_MOST_STEPS, _PATIENCE = 300, 25
_TOLERANCE, _WORST_ACCEPTED = 1e-3, 0.3
"""What is left of the equations, as a share of the leave-one-out residuals."""


class ConvergenceError(ValueError):
    """The ridge is too small for the preconditioner."""


@dataclass(frozen=True)
class Layout:
    """The part of the preconditioner that does not depend on the noise. Points are shuffled."""

    order: Indices
    points: Array
    basis: Basis
    features: Array
    neighbours: Any

    @classmethod
    def of(cls, kernel: Kernel, points: Array) -> "Layout":
        size = 8.0 * len(points) * (5 * _RANK + 4 * points.shape[1])
        require_memory(size, f"An iterative solve with {len(points):,} rows", "Pass a low rank=.")
        order = np.random.default_rng(0).permutation(Sites.find(points).by_position)
        points = points[order]
        basis = Basis(kernel, CenterChooser(kernel, points, _RANK).first(_RANK))
        # Some variance must stay at the centers, or exact rows there would swamp the sums.
        missed = basis.missed_variance(points[-512:], basis.features(points[-512:]))
        basis = replace(basis, least_jitter=float(missed.mean()) / 4)
        native = kernel._native(points.shape[1])
        neighbours = core.nearest_points(native, points, points, _NEIGHBOURS, True)
        return cls(order, points, basis, basis.features(points), neighbours)

    def innovations(
        self, ridge: Array, queries: Array, features: Array, own_ridge: Array, neighbours: Any
    ) -> tuple[Array, Array]:
        native = self.basis.kernel._native(queries.shape[1])
        return core.innovations(
            native, self.points, self.features, ridge, queries, features, own_ridge, neighbours
        )


class IterativeSystem:
    """Stands in for `System`. `solve` is exact up to its tolerance. Variances, the determinant and
    the precisions are those of the preconditioner, and so approximate."""

    @classmethod
    def prepare(
        cls, kernel: Kernel, points: Array, ridge: Array, offset: bool
    ) -> "IterativeSystem":
        return cls(Layout.of(kernel, points), ridge, offset)

    def __init__(self, layout: Layout, ridge: Array, offset: bool) -> None:
        from scipy import sparse

        self._layout, self.kernel, self.offset = layout, layout.basis.kernel, offset
        self._back = np.argsort(layout.order)
        self.points, n = layout.points[self._back], len(ridge)

        def attempt(floor: float) -> tuple[Array, Array]:
            self.ridge = np.maximum(ridge, floor)
            self._ridge = own = self.ridge[layout.order]
            return layout.innovations(own, layout.points, layout.features, own, layout.neighbours)

        # The inverse covariance is B′(I − U(U′U + I)⁻¹U′)B. The last column of U is the constant's.
        coefficients, features = with_rising_ridge(n, attempt)
        columns = np.column_stack([layout.neighbours.clip(0), np.arange(n)])
        starts = np.arange(n + 1) * columns.shape[1]
        self._B = sparse.csr_array((coefficients.ravel(), columns.ravel(), starts), shape=(n, n))
        self._U = np.column_stack([features, coefficients.sum(axis=1) * offset])
        del features
        gram = core.gram(self._U)
        gram[-1, -1] = gram[-1, -1] or 1
        self._equations = Equations(gram, 1.0, offset)
        self.log_determinant = (
            self._equations.log_determinant - 2 * np.log(coefficients[:, -1]).sum()
        )

    def _precondition(self, values: Array) -> tuple[Array, float]:
        """Return the approximate weights and offset for shuffled values."""
        rest, fitted = self._B @ values, np.zeros(self._U.shape[1])
        for _ in range(2):  # The second round removes the rounding errors of the first.
            step = self._equations.solve(rest @ self._U - np.append(fitted[:-1], 0))
            rest, fitted = rest - self._U @ step, fitted + step
        return rest @ self._B, float(fitted[-1])

    def quadratic(self, values: Array) -> float:
        """Return about y′Py."""
        values = values[self._layout.order]
        return max(float(values @ self._precondition(values)[0]), 0)

    def _product(self, weights: Array) -> Array:
        points = self._layout.points
        native = self.kernel._native(points.shape[1])
        return kernel_sums(native, points, weights, points) + self._ridge * weights

    def _descend(self, values: Array, report: Progress) -> tuple[Array, float]:
        """Run conjugate gradients among the weights that sum to zero, if there is an offset."""
        weights, direction, rest = np.zeros(len(values)), np.zeros(len(values)), values
        offset, earlier, best = 0.0, math.inf, (weights, 0.0)
        sharpness, errors = self._B.diagonal(), list[float]()
        while len(errors) < _MOST_STEPS:
            guess, shift = self._precondition(rest)
            rest, offset = rest - shift, offset + shift
            # A weight over the squared sharpness is about its row's leave-one-out residual.
            left_out = root_mean_square((weights if errors else guess) / sharpness)
            errors.append(root_mean_square(rest * sharpness) / (left_out + 1e-9))
            if errors[-1] == min(errors):
                best = weights, offset
            if errors[-1] <= _TOLERANCE or len(errors) - np.argmin(errors) > _PATIENCE:
                break
            done = math.log(min(errors) / errors[0]) / math.log(_TOLERANCE / errors[0])
            report(done, f"Solving with {len(values):,} rows, step {len(errors)}")
            size = float(rest @ guess)
            direction, earlier = guess + direction * (size / earlier), size
            pushed = self._product(direction)
            if not (size > 0 and (curvature := float(direction @ pushed)) > 0):
                break
            length = size / curvature
            weights, rest = weights + length * direction, rest - length * pushed
        # The weights overstate the leave-one-out residuals where the preconditioner is poor, so the
        # result is judged against the prior deviation, which is their size after whitening.
        residuals = values - best[1] - self._product(best[0])
        amplitude = math.sqrt(abs(float(best[0] @ (values - best[1]))) / len(values))
        error = root_mean_square(residuals * sharpness) / (amplitude + 1e-9)
        if error > _WORST_ACCEPTED and root_mean_square(residuals) > 1e-7:
            raise ConvergenceError(
                f"Conjugate gradients on {len(values):,} rows stopped after {len(errors)} "
                f"iterations at relative residual {error:.2g}; the limit is {_WORST_ACCEPTED:g}. "
                "Fit with Tikhonov(rank='full'), or with a number as the rank."
            )
        return best

    def solve(self, values: Array, report: Progress = quiet) -> Solution:
        center, scale = center_and_scale(values, self.offset)
        standard = ((values - center) / scale)[self._layout.order]
        with one_blas_thread():
            weights, offset = self._descend(standard, report)
            misfit = math.sqrt(max(float(weights @ (standard - offset)), 0))
        weights = scaled_weights(weights[self._back], scale)
        return Solution(weights, center + offset * scale, self.ridge * weights, misfit * scale)

    def precision_diagonal(self) -> Array:
        transposed = self._B.T.tocsr()
        diagonal = transposed.multiply(transposed).sum(axis=1)
        for rows in row_blocks(*self._U.shape):
            white = self._equations.whiten(transposed[rows] @ self._U)
            diagonal[rows] -= np.einsum("ij,ij->i", white, white)
        return np.maximum(diagonal, 1 / (self._ridge + 1e6))[self._back]

    def _block_variance(self, queries: Array) -> Array:
        layout, native = self._layout, self.kernel._native(queries.shape[1])
        neighbours = core.nearest_points(native, layout.points, queries, _NEIGHBOURS, False)
        features = layout.basis.features(queries)

        def attempt(floor: float) -> Array:
            ridge, own = np.maximum(self._ridge, floor), np.full(len(queries), floor)
            coefficients, rest = layout.innovations(ridge, queries, features, own, neighbours)
            white = self._equations.whiten(np.column_stack([rest, coefficients.sum(axis=1)]))
            return (1 + np.einsum("ij,ij->i", white, white)) / coefficients[:, -1] ** 2 - floor

        return np.maximum(with_rising_ridge(len(layout.points), attempt), 0)

    def variance(self, queries: Array) -> Array:
        result = np.empty(len(queries))
        for rows in row_blocks(len(queries), _RANK):
            result[rows] = self._block_variance(queries[rows])
        return result
