"""A kernel together with the inputs: everything that a discrepancy is made of."""

import math
from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Array
from .._inputs import Inputs
from .._kernels.rounding import EPSILON
from .._native import core


def parts(total: Any) -> list[float]:
    """Unpack one of the core's compensated sums. Raises OverflowError if it is not finite."""
    high, low = total.high, total.low
    if not math.isfinite(high + low):
        raise OverflowError
    return [high, low]


def two_doubles(number: Fraction) -> list[float]:
    return [high := float(number), float(number - Fraction(high))]


def exact_sum(terms: list[float]) -> Fraction:
    return sum(map(Fraction, terms), Fraction(0))


def products_of_the_others(factors: Array) -> Array:
    """Return, for each row, the product of all the other rows."""
    ones = np.ones_like(factors[:1])
    before = np.cumprod(np.vstack([ones, factors[:-1]]), axis=0)
    after = np.cumprod(np.vstack([ones, factors[:0:-1]]), axis=0)[::-1]
    return np.asarray(before * after, dtype=np.float64)


class Space(ABC):
    """Points are in the user's units. With draws, their empirical distribution stands for ρ."""

    inputs: Inputs
    pair: Any
    """The core's kernel."""
    largest_diagonal: float
    """τ = sup K(x, x)."""
    norm_name: str
    uses_unit_cube: bool
    quadrature_error = 0.0
    """That of the means last computed."""
    distribution_error = 0.0
    """The estimated discrepancy between the inputs and their piecewise polynomial approximation."""

    @abstractmethod
    def encode(self, points: Array) -> tuple[Array, Array]:
        """Return the columns that `pair` reads, and a factor for each point's weight."""

    @abstractmethod
    def diagonal(self, points: Array) -> Array: ...

    @abstractmethod
    def sum_gradients(self, x: Array, weights: Array, z: Array) -> Array:
        """Return the gradient of Σ_i weights_i K(x_i, ·) at each row of z."""

    @abstractmethod
    def _exact_means(self, points: Array) -> Array: ...

    @abstractmethod
    def _exact_mean_gradients(self, points: Array) -> Array: ...

    @abstractmethod
    def _exact_double_mean(self) -> Fraction: ...

    @abstractmethod
    def _exact_diagonal_mean(self) -> Fraction: ...

    @cached_property
    def _draw_weights(self) -> Array:
        assert self.inputs.draws is not None
        return np.full(len(self.inputs.draws), 1 / len(self.inputs.draws))

    def sums(self, x: Array, weights: Array, z: Array) -> Array:
        (sources, source_factors), (targets, factors) = self.encode(x), self.encode(z)
        return factors * self.pair.weighted_sums(sources, weights * source_factors, targets)

    def _pair_sum(self, points: Array, weights: Array) -> list[float]:
        columns, factors = self.encode(points)
        return parts(self.pair.pair_sum(columns, weights * factors))

    def means(self, points: Array) -> Array:
        """Return ∫K(x, ·) dρ at each point."""
        if self.inputs.draws is None:
            return self._exact_means(points)
        return self.sums(self.inputs.draws, self._draw_weights, points)

    def mean_gradients(self, points: Array) -> Array:
        if self.inputs.draws is None:
            return self._exact_mean_gradients(points)
        return self.sum_gradients(self.inputs.draws, self._draw_weights, points)

    @cached_property
    def double_mean(self) -> Fraction:
        """∬K dρ dρ."""
        if self.inputs.draws is None:
            return self._exact_double_mean()
        return exact_sum(self._pair_sum(self.inputs.draws, self._draw_weights))

    @cached_property
    def _double_mean_terms(self) -> list[float]:
        return two_doubles(self.double_mean)

    def random_constant(self) -> float:
        """Return Λ, which is n times the mean squared discrepancy of n random points."""
        if self.inputs.draws is None:
            diagonal = self._exact_diagonal_mean()
        else:
            diagonal = Fraction(float(self.diagonal(self.inputs.draws).mean()))
        return max(float(diagonal - self.double_mean), 0)

    def _point_terms(self, points: Array, weights: Array) -> list[float]:
        mixed = parts(core.compensated_sum(-2 * weights * self.means(points)))
        return mixed + self._pair_sum(points, weights)

    def square_terms(self, points: Array, weights: Array) -> list[float]:
        """Return numbers whose exact sum is the squared discrepancy."""
        if self.inputs.draws is None:
            return self._point_terms(points, weights) + self._double_mean_terms
        signed = np.concatenate([weights, -self._draw_weights])
        return self._pair_sum(np.vstack([points, self.inputs.draws]), signed)

    def root(self, square: float) -> float:
        if square < 1e-290 and float(self.double_mean) < 1e-290:
            raise OverflowError
        return math.sqrt(max(square, 0))

    def discrepancy(self, points: Array, weights: Array) -> float:
        """Raises OverflowError if the value is out of range."""
        return self.root(math.fsum(self.square_terms(points, weights)))

    def _rounding(self) -> float:
        """Bound the error of a kernel value or mean and of their sums, as a share of τ."""
        return (8 * self.inputs.dimension + 128) * EPSILON

    def discrepancy_bound(self, points: Array, weights: Array) -> float:
        """Return the discrepancy, raised by an allowance for the errors in its three terms."""
        value = self.discrepancy(points, weights)
        size = (1 + float(np.abs(weights).sum())) * math.sqrt(self.largest_diagonal)
        bound = math.hypot(value, size * math.sqrt(self._rounding() + self.quadrature_error))
        bound += self.distribution_error
        if not math.isfinite(bound):
            raise OverflowError
        return bound
