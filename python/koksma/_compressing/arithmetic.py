"""Sums of translates and their norms, in doubles and in double-double."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from .._arrays import Array, Indices
from .._expansion import kernel_sums
from .._kernels import Kernel, Stationary
from .._kernels.rounding import EPSILON, evaluation_error
from .._native import core
from .._progress import Progress, quiet

Pair = tuple[Array, Array]
"""The high and the low parts of double-doubles."""
Squares = list[Fraction]
"""Computed squared norms, one for each output, before the allowance for rounding."""

BLOCK = 480
"""Centers in one plain sum. Shorter sums round less. The core's panels divide it."""


@dataclass(frozen=True)
class Terms:
    """Σ weights[i]·K(·, centers[i]), with mapped centers and a column of weights per output."""

    centers: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.centers)

    def __getitem__(self, rows: slice | Indices) -> "Terms":
        if isinstance(rows, slice):
            return Terms(self.centers[rows], self.weights[rows])
        return Terms(self.centers.take(rows, axis=0), self.weights.take(rows, axis=0))

    def __neg__(self) -> "Terms":
        return Terms(self.centers, -self.weights)

    @staticmethod
    def joined(*parts: "Terms") -> "Terms":
        return Terms(np.vstack([p.centers for p in parts]), np.vstack([p.weights for p in parts]))

    @property
    def masses(self) -> Array:
        return np.abs(self.weights).sum(axis=0)


def powers_of_two(weights: Array) -> Array:
    """Return a scale for each output, by which its weights divide exactly to at most 2."""
    return np.ldexp(1.0, np.frexp(np.abs(weights).max(axis=0, initial=1e-300))[1] - 1)


def as_pair(squares: Squares) -> Pair:
    high = [float(square) for square in squares]
    low = [float(square - Fraction(part)) for square, part in zip(squares, high, strict=True)]
    return np.array([high]), np.array([low])


class Arithmetic(ABC):
    """The operations of a kernel, divided by its height, on the points that it has mapped."""

    ridge: float
    """About the cost of rounding, per squared weight, in a squared distance."""
    pair_cycles: float
    product_cycles: float
    """The rough costs of a kernel value, and of a product that is added to a sum."""
    _core: Any

    def __init__(self, kernel: Kernel, dimension: int) -> None:
        self.kernel, self.dimension = kernel._unit(dimension), dimension
        self.map = kernel._native(dimension)

    @abstractmethod
    def values(self, terms: Terms, points: Array) -> Pair: ...

    @abstractmethod
    def gradients(self, centers: Array, weights: Array, points: Array) -> Array:
        """Return the gradient of one output at each point."""

    @abstractmethod
    def square_error(self, terms: Terms) -> float:
        """Bound the rounding error of `square`, per squared sum of the weights' sizes."""

    @abstractmethod
    def _pair_sums(self, terms: Terms, rows: int) -> Iterator[tuple[int, Pair]]:
        """Yield the parts of `square`, each after the number of rows that are then done."""

    def square(self, terms: Terms, report: Progress = quiet, rows: int | None = None) -> Squares:
        """Return Σ w_i w_l K(x_i, x_l), over the pairs with i or l below `rows` if it is given."""
        totals = [Fraction()] * terms.weights.shape[1]
        for done, (high, low) in self._pair_sums(terms, len(terms) if rows is None else rows):
            parts = zip(totals, high.ravel(), low.ravel(), strict=True)
            totals = [total + Fraction(a) + Fraction(b) for total, a, b in parts]
            report(1 - max(1 - done / len(terms), 0) ** 2, "Measuring the norm")
        return totals

    def allowance(self, terms: Terms) -> Array:
        """Bound the rounding error of `square`."""
        return self.square_error(terms) * terms.masses**2

    def distance(self, f: Terms, square: Squares, g: Terms) -> Array:
        """Bound ‖f − g‖ from above, given the `square` of f."""
        if len(f) + len(g) == 0:
            return np.zeros(len(square))
        spare = -len(g) % 48  # The core takes whole panels.
        padding = Terms(np.repeat(g.centers[:1], spare, axis=0), np.zeros((spare, len(square))))
        both = Terms.joined(-g, padding, f)
        rest = self.square(both, rows=len(g) + spare)
        squares = np.array([float(a + b) for a, b in zip(square, rest, strict=True)])
        return np.sqrt(np.maximum(squares + self.allowance(both), 0)) * (1 + 4 * EPSILON)

    def basis(self, f: Terms, square: Squares, candidates: Array) -> Any:
        """Return an empty Newton basis for f."""
        values = self.values(f, candidates)
        return core.newton_basis(self._core, candidates, values, as_pair(square), self.ridge)

    def reaches(self, centers: Array) -> bool:
        """Return whether the centers are near enough to the origin that nothing overflows."""
        if not isinstance(self.kernel, Stationary):
            return self.largest_diagonal(centers) <= 1e100
        return bool(np.all(np.abs(centers) / 1e100 <= self.kernel.axis_lengths(self.dimension)))

    def largest_diagonal(self, centers: Array) -> float:
        """Return τ, with |h(x)| ≤ √τ‖h‖ at every x for each sum h of translates at these centers.

        Along an axis, an anchored translate is constant beyond its center.
        """
        if isinstance(self.kernel, Stationary) or len(centers) == 0:
            return 1.0
        corner = np.abs(centers).max(axis=0, keepdims=True)
        plain = self.kernel._after_map(self.dimension)[0]
        value = kernel_sums(plain, corner, np.ones(1), corner)[0]
        return float(value * (1 + 4 * self.dimension * EPSILON))


class Plain(Arithmetic):
    ridge, product_cycles = 1e-12, 0.3

    def __init__(self, kernel: Kernel, dimension: int) -> None:
        super().__init__(kernel, dimension)
        self._core = kernel._after_map(dimension)[0]
        self.pair_cycles = 5 + dimension / 4

    def values(self, terms: Terms, points: Array) -> Pair:
        high = kernel_sums(self._core, terms.centers, terms.weights, points)
        return high, np.zeros_like(high)

    def gradients(self, centers: Array, weights: Array, points: Array) -> Array:
        return self._core.weighted_gradients(points, centers, weights[None], False)

    def square_error(self, terms: Terms) -> float:
        kernel = self.kernel
        if isinstance(kernel, Stationary):
            unwarped = kernel._with(kernel.axis_lengths(self.dimension))
            error = evaluation_error(unwarped, terms.centers, terms=min(len(terms), BLOCK))
        else:
            error = evaluation_error(kernel, self.map.unmapped(terms.centers), terms=BLOCK)
        return error * (1 + 1e-6)

    def _pair_sums(self, terms: Terms, rows: int) -> Iterator[tuple[int, Pair]]:
        for start in range(0, rows, BLOCK):
            block, later = terms[start : min(start + BLOCK, rows)], terms[start:]
            products = kernel_sums(self._core, block.centers, block.weights, later.centers)
            products *= later.weights
            products[len(block) :] *= 2
            sums = [core.compensated_sum(np.ascontiguousarray(column)) for column in products.T]
            yield start + BLOCK, (np.array([s.high for s in sums]), np.array([s.low for s in sums]))


class Unproven(Plain):
    """Doubles for a search whose result is proven in double-double. It can go much further, as only
    their usual errors matter and not the worst."""

    ridge = 2e-14


class Extended(Arithmetic):
    ridge, product_cycles = 1e-25, 2.0

    def __init__(self, kernel: Kernel, dimension: int) -> None:
        super().__init__(kernel, dimension)
        self._core = kernel._after_map(dimension)[1]()
        self.pair_cycles = self._core.cycles()

    def values(self, terms: Terms, points: Array) -> Pair:
        return self._core.sums(terms.centers, terms.weights, points)

    def gradients(self, centers: Array, weights: Array, points: Array) -> Array:
        return self._core.gradients(centers, weights, points)

    def square_error(self, terms: Terms) -> float:
        error = self._core.error() + (3 * len(terms) + 200) * 2.0**-103
        return error * self.largest_diagonal(terms.centers) * (1 + 1e-6)

    def _pair_sums(self, terms: Terms, rows: int) -> Iterator[tuple[int, Pair]]:
        for start in range(0, rows, 4 * BLOCK):
            end = min(start + 4 * BLOCK, rows)
            yield end, self._core.pair_sums(terms.centers, terms.weights, start, end)
