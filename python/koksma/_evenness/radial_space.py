"""The discrepancy for a Gaussian or Matérn kernel, or its square.

Each of these is a mixture of Gaussians, and a Gaussian's mean is a product over the axes.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from .._arrays import Array
from .._inputs import Axis, Inputs
from .._inputs.warped import warped_inputs
from .._kernels import Stationary
from .._kernels.rounding import tabulation_error
from .._native import core
from .gaussian_means import GaussianMeans
from .space import Space, products_of_the_others

_BATCH = 2**16
"""Coordinates times Gaussians that are worked out together."""
_MOST_AT_ONCE = 256
"""More Gaussians would run so far past the last one that matters that their lengths underflow."""


def gaussian_mixture(nu: float, squared: bool) -> tuple[Array, Array]:
    """Return falling stretches of the lengths and their shares, exact to rounding.

    The Matérn kernel is the mean of exp(−ν r² / 2U) for U ~ Gamma(ν). In log U, the trapezoidal
    rule converges exponentially. For the square, 1/U is the sum of two such reciprocals.
    """
    if nu < 0.2 and squared:
        raise ValueError(f"The square of a Matérn kernel needs ν of at least 0.2, not {nu:g}.")
    if math.isinf(nu):
        return np.array([math.sqrt(0.5) if squared else 1.0]), np.ones(1)

    def density(log_ratio: Array) -> Array:
        return np.exp(nu * (log_ratio - np.expm1(np.minimum(log_ratio, 50))))

    step, reach = 0.22 / math.sqrt(max(nu / 1.5, 1)), 38 / nu + 9 / math.sqrt(nu)
    logs = np.arange(math.log1p(reach), -reach - 1, -step)
    shares = density(logs)
    if squared:
        splits = np.arange(-reach, reach, step)[:, None]
        first, second = (density(logs + np.logaddexp(0, sign * splits)) for sign in (1, -1))
        shares = (first * second).sum(axis=0)
    kept = shares > 1e-19 * shares.sum()
    return np.exp(logs[kept] / 2), shares[kept] / shares.sum()


def _mixture_means(
    axes: Sequence[Axis],
    lengths: Array,
    mixture: tuple[Array, Array],
    x: Array,
    with_slopes: bool,
    tolerance: float,
) -> tuple[Array, Array, float, float, float]:
    """Return the means at x (one row per axis), their slopes, the double mean, and the estimated
    errors of a mean and of the distribution."""
    rules = [GaussianMeans(axis) for axis in axes]
    total, slopes, doubles, error, size = np.zeros(x.shape[1]), np.zeros_like(x), [], 0.0, 1.0
    squared_distribution_error = 0.0
    most = _MOST_AT_ONCE if all(rule.has_closed_form for rule in rules) else 1
    at_once = min(max(_BATCH // x.size, 1), most)
    for start in range(0, len(mixture[0]), at_once):
        stretches, shares = (column[start : start + at_once, None] for column in mixture)
        # The errors of about a hundred Gaussians add up.
        other_axes = size ** (1 - 1 / len(axes))
        axis_tolerance = 0.01 * tolerance / shares[0, 0] / other_axes
        means = [
            rule(length * stretches, axis_tolerance)
            for rule, length in zip(rules, lengths, strict=True)
        ]
        pairs = list(zip(means, x, strict=True))
        values = np.array([mean.at(row, False) for mean, row in pairs])
        products = values.prod(axis=0)
        total += (shares * products).sum(axis=0)
        if with_slopes:
            own = [mean.at(row, True) for mean, row in pairs]
            slopes += (shares * products_of_the_others(values) * own).sum(axis=1)
        double = np.prod([mean.double for mean in means], axis=0)
        doubles += (shares * double)[:, 0].tolist()
        error += shares[0, 0] * other_axes * sum(mean.error for mean in means)
        distance = sum(mean.distribution_error for mean in means)
        squared_distribution_error += shares[0, 0] * distance**2
        # Shorter lengths give smaller means, so this bounds what each later term can add.
        size = max(double[-1, 0], products[-1].max(), 1e-100)
        if stretches[-1, 0] < 1 and shares[-1, 0] * size < 1e-19:
            break
    return total, slopes, math.fsum(doubles), error, math.sqrt(squared_distribution_error)


class RadialSpace(Space):
    uses_unit_cube = False

    def __init__(
        self, inputs: Inputs, kernel: Stationary, squared: bool, tolerance: float = 1e-12
    ) -> None:
        """`tolerance` is for axes whose means need quadrature."""
        self._tolerance = tolerance
        d = inputs.dimension
        self.inputs, self._kernel, self._squared = inputs, kernel._unit(d), squared
        self._native = self._kernel._native(d)
        self.pair = core.PairKernel.of(self._native, squared)
        self.largest_diagonal = kernel._height(d) ** (1 + squared)
        self.norm_name = f"norm for {kernel!r}{' ** 2' if squared else ''}"
        self._double: float | None = None

    def encode(self, points: Array) -> tuple[Array, Array]:
        return self._native.mapped(points), np.full(len(points), math.sqrt(self.largest_diagonal))

    def diagonal(self, points: Array) -> Array:
        return np.full(len(points), self.largest_diagonal)

    def sum_gradients(self, x: Array, weights: Array, z: Array) -> Array:
        return self.largest_diagonal * self._kernel._gradients(z, x, weights, self._squared)

    def _integrate(self, points: Array, with_gradients: bool) -> Array:
        """Return the means or their gradients. The double mean comes from the same rules."""
        d, axes = self.inputs.dimension, warped_inputs(self.inputs, self._kernel).axes
        coordinates = np.ascontiguousarray(self._native.mapped(points).T)
        lengths, mixture = (
            self._kernel.axis_lengths(d),
            gaussian_mixture(self._kernel.nu, self._squared),
        )
        groups = [slice(j, j + 1) for j in range(d)] if self._kernel.is_product else [slice(d)]
        values, slopes, doubles, errors, distances = zip(
            *(
                _mixture_means(
                    axes[g], lengths[g], mixture, coordinates[g], with_gradients, self._tolerance
                )
                for g in groups
            ),
            strict=True,
        )
        height = self.largest_diagonal
        self._double, self.quadrature_error = height * math.prod(doubles), height * sum(errors)
        self.distribution_error = math.sqrt(height) * sum(distances)
        if not with_gradients:
            return height * np.prod(values, axis=0)
        gradients = np.vstack(slopes) * products_of_the_others(np.array(values))
        return height * gradients.T * self._native.map_slopes(points)

    def _exact_means(self, points: Array) -> Array:
        return self._integrate(points, False)

    def _exact_mean_gradients(self, points: Array) -> Array:
        return self._integrate(points, True)

    def _exact_double_mean(self) -> Fraction:
        if self._double is None:
            self._integrate(self.inputs.quantiles(np.full((1, self.inputs.dimension), 0.5)), False)
        return Fraction(self._double or 0)

    def _exact_diagonal_mean(self) -> Fraction:
        return Fraction(self.largest_diagonal)

    def _rounding(self) -> float:
        table = tabulation_error(self._kernel, self.inputs.dimension)
        return super()._rounding() + (1 + self._squared) * table
