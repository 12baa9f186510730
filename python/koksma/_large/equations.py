"""The normal equations of a low-rank fit. Vectors hold a weight per feature, then the constant."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array
from .._native import core
from .._system import smallest_ridge, with_rising_ridge

_LEAST_ALPHA = 1e-17
"""A smaller ridge per unit of weight would let the rounding of the sums decide the solution."""


def least_ridge(gram: Array) -> float:
    return max(smallest_ridge(len(gram)), _LEAST_ALPHA * float(gram[-1, -1]))


class Equations:
    """The factorized matrix Ψ′WΨ + diag(penalties). Without an offset, the constant stays put."""

    def __init__(self, gram: Array, ridge: float, offset: bool) -> None:
        self._is_free = np.append(np.ones(len(gram) - 1), offset)

        def attempt(floor: float) -> None:
            self.ridge = max(ridge, floor, least_ridge(gram))
            # Smooth features span the constant too, so it needs a penalty above the rounding.
            self.penalties = np.append(np.full(len(gram) - 1, self.ridge), floor * gram[-1, -1])
            matrix = gram.copy()
            matrix[np.diag_indices_from(matrix)] += self.penalties
            if not offset:
                matrix[-1, :-1] = 0
            self._native = core.TikhonovSystem(matrix, np.zeros(len(gram)))

        with_rising_ridge(len(gram), attempt)

    def solve(self, pull: Array) -> Array:
        return self._native.solve(pull * self._is_free).weights

    @property
    def log_determinant(self) -> float:
        """That of the matrix, less that of the features' penalties."""
        return self._native.log_determinant() - (len(self.penalties) - 1) * np.log(self.ridge)

    @cached_property
    def inverse_diagonal(self) -> Array:
        return self._native.precision_diagonal()

    @property
    def freedom(self) -> float:
        """The effective number of parameters: the sum of the rows' leverages."""
        return float(self._is_free @ (1 - self.penalties * self.inverse_diagonal))

    def whiten(self, rows: Array) -> Array:
        """Return rows whose products are those of the given ones under the inverse matrix."""
        return self._native.explained(rows * self._is_free).white

    def leverages(self, features: Array) -> Array:
        """Return ψ′A⁻¹ψ for each row of features, which times the ridge is a variance."""
        white = self.whiten(np.column_stack([features, np.ones(len(features))]))
        return np.einsum("ij,ij->i", white, white)


@dataclass(frozen=True)
class Iterate:
    """Some weights, with the sums over all rows of their residuals r."""

    weights: Array
    pull: Array
    """Ψ′Wr."""
    squares: float
    """r′Wr."""

    def slope(self, equations: Equations) -> Array:
        return self.pull - equations.penalties * self.weights

    def objective(self, equations: Equations) -> float:
        return self.squares + float(equations.penalties @ self.weights**2)

    def moved(self, step: Array, pushed: Array) -> "Iterate":
        """`pushed` is Ψ′WΨ times the step."""
        squares = self.squares - float(step @ (2 * self.pull - pushed))
        return Iterate(self.weights + step, self.pull - pushed, max(squares, 0))

    def solved(self, gram: Array, equations: Equations) -> "Iterate":
        """Take the Newton step, which is exact if `gram` is that of all rows."""
        step = equations.solve(self.slope(equations))
        return self.moved(step, gram @ step)
