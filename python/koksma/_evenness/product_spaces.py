"""The kinds of discrepancy whose kernel is a product over the axes of the unit cube.

Arrays in unit coordinates have one row per axis.
"""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._inputs import Inputs
from .._native import core
from .space import Space, exact_sum, parts, products_of_the_others, two_doubles


class Factors(NamedTuple):
    """Each axis's factor is own(x) + own(z) + linear·|x − z| + quadratic·(x − z)².

    own(x) is constant + kink·|x − anchor|. Every field is a column with one entry per axis.
    """

    constant: Array
    kink: Array
    anchor: Array
    linear: Array
    quadratic: Array

    def own_slope(self, unit: Array) -> Array:
        return np.where(unit > self.anchor, self.kink, -self.kink)


def _product(fractions: Iterable[Fraction]) -> Fraction:
    """Round each partial product to two doubles, which keeps the numbers short."""
    product = Fraction(1)
    for fraction in fractions:
        product = exact_sum(two_doubles(product * fraction))
    return product


class ProductSpace(Space):
    uses_unit_cube = True

    def __init__(self, inputs: Inputs, factors: Factors, norm_name: str, anchored: bool) -> None:
        self.inputs, self.factors, self.norm_name = inputs, factors, norm_name
        self._laws = [axis.law for axis in inputs.axes]
        laws = [core.AxisLaw(law.mean, law.variance, *law.integral) for law in self._laws]
        self._native = core.CubeKernel(np.hstack(factors), anchored, laws)
        self.pair = self._native.pair
        farthest = np.where(factors.anchor < 0.5, 1.0, 0.0)
        highest = np.where(factors.kink > 0, farthest, factors.anchor)
        self.largest_diagonal = float(self._native.diagonal(highest)[0])
        # A change e in an axis's distribution function has a discrepancy² ≤ 2|linear|·∫e².
        errors = np.sqrt(2 * np.abs(factors.linear[:, 0])) * [law.error for law in self._laws]
        self.distribution_error = math.sqrt(self.largest_diagonal) * float(errors.sum())

    def encode(self, points: Array) -> tuple[Array, Array]:
        return self._native.encode(self.inputs.unit_axes(points))

    def diagonal(self, points: Array) -> Array:
        return self._native.diagonal(self.inputs.unit_axes(points))

    def _exact_means(self, points: Array) -> Array:
        return self._native.means(self.inputs.unit_axes(points))

    def _point_terms(self, points: Array, weights: Array) -> list[float]:
        return parts(self._native.point_terms(self.inputs.unit_axes(points), weights))

    def even_discrepancy(self, unit_points: Array) -> float | None:
        """Weigh the points equally. Return None if one is outside the cube, or on overflow."""
        terms = self._native.even_point_terms(unit_points)
        try:
            return terms and self.root(math.fsum([*terms, *self._double_mean_terms]))
        except OverflowError:
            return None

    def _exact_mean_gradients(self, points: Array) -> Array:
        factors, unit = self.factors, self.inputs.unit_axes(points)
        levels = np.array([law.cdf(x) for law, x in zip(self._laws, unit, strict=True)])
        slopes = factors.own_slope(unit) + factors.linear * (2 * levels - 1)
        slopes += 2 * factors.quadratic * (unit - [[law.mean] for law in self._laws])
        others = products_of_the_others(self._native.axis_means(unit))
        return (others * slopes * self.inputs.unit_slopes(points)).T

    def _exact_double_mean(self) -> Fraction:
        # Exact in the rounded numbers that the single means use, so that their roundings cancel.
        columns = self._native.own_means, self.factors.quadratic[:, 0], self.factors.linear[:, 0]
        axes = Counter(zip(*(column.tolist() for column in columns), self._laws, strict=True))
        return _product(
            (
                2 * (Fraction(own) + Fraction(quadratic * law.variance))
                + Fraction(linear) * Fraction(*law.mean_distance)
            )
            ** count
            for (own, quadratic, linear, law), count in axes.items()
        )

    def _exact_diagonal_mean(self) -> Fraction:
        axes = Counter(self._native.own_means.tolist())
        return _product((2 * Fraction(own)) ** count for own, count in axes.items())

    def sum_gradients(self, x: Array, weights: Array, z: Array) -> Array:
        (sources, source_factors), (targets, factors) = self.encode(x), self.encode(z)
        arguments = sources, weights * source_factors, targets
        by_column = self.pair.weighted_sum_gradients(*arguments).T
        by_axis = self._chain(self.inputs.unit_axes(z), by_column, arguments)
        return (factors * by_axis * self.inputs.unit_slopes(z)).T

    @abstractmethod
    def _chain(self, unit: Array, by_column: Array, arguments: tuple[Array, Array, Array]) -> Array:
        """Turn derivatives in the core's columns into derivatives in unit coordinates."""


class AnchoredSpace(ProductSpace):
    """For x ≤ z each factor is rising(x)·falling(z), so it is rising(x)·rising(z)·min(ratios)."""

    def __init__(self, inputs: Inputs, anchors: Array, importances: Array, base: float) -> None:
        """`base` is 1 for the anchored kernel. 0 keeps only its full-dimensional term."""
        self._importances = g = importances[:, None]
        name = "2,d-variation"
        if not base:
            name = "norm, given that it is zero wherever a coordinate is 1,"
        elif np.any(anchors != 1) or np.any(importances != 1):
            name = "norm for the anchored kernel with this anchor and importance"
        factors = Factors(0 * g + base / 2, g / 2, anchors[:, None], -g / 2, 0 * g)
        super().__init__(inputs, factors, name, anchored=True)

    def _chain(self, unit: Array, by_column: Array, arguments: tuple[Array, Array, Array]) -> Array:
        rising = np.maximum(1 + self._importances * (unit - self.factors.anchor), 1)
        above = unit > self.factors.anchor
        sums = self.pair.weighted_sums(*arguments) if above.any() else 0
        return self._importances * (above * sums / rising - by_column / rising**2)


class QuadraticSpace(ProductSpace):
    def __init__(self, inputs: Inputs, importances: Array, kind: str) -> None:
        g = importances[:, None]
        if kind == "wraparound":
            factors = Factors(1 / 2 + g / 4, 0 * g, 0 * g + 1 / 2, -g, g)
        else:
            factors = Factors(1 / 2 + g * 7 / 16, -g / 4, 0 * g + 1 / 2, -g * 3 / 4, g / 2)
        name = f"norm for the {kind} kernel{' with this importance' * bool(np.any(g != 1))}"
        super().__init__(inputs, factors, name, anchored=False)

    def _chain(self, unit: Array, by_column: Array, arguments: tuple[Array, Array, Array]) -> Array:
        return by_column[::2] + by_column[1::2] * self.factors.own_slope(unit)
