"""The mean of exp(−(x − Z)² / 2 length²) over the draws Z of one axis, or its slope in x."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._arrays import Array
from .._inputs.axes import Axis, UniformAxis
from .._inputs.piecewise_cdf import PiecewiseCdf
from .._native import core

if TYPE_CHECKING:
    from .gauss_transform import GaussTransform

Evaluate = Callable[[Array, bool], Array]
"""Takes the points, and whether to return slopes in place of values."""


@dataclass(frozen=True)
class GaussianMean:
    """Arrays have one row per length."""

    at: Evaluate
    double: Array
    """The mean over x as well."""
    error: float = 0.0
    """An estimate, where quadrature was needed."""
    distribution_error: float = 0.0
    """The estimated discrepancy between the axis and the distribution that approximates it."""


def _erf(x: Array) -> Array:
    return core.erf(x.ravel()).reshape(x.shape)


def _uniform(axis: UniformAxis, length: Array) -> GaussianMean:
    # A longer Gaussian is no flatter in doubles, and its squares below would underflow.
    scale = np.minimum(length, 1e50 * (axis.high - axis.low)) * math.sqrt(2)
    width = (axis.high - axis.low) / scale

    def at(x: Array, slopes: bool) -> Array:
        below, above = (x - axis.low) / scale, (axis.high - x) / scale
        if slopes:
            return (np.expm1(-(below**2)) - np.expm1(-(above**2))) / width / scale
        return math.sqrt(math.pi) / 2 * (_erf(below) + _erf(above)) / width

    double = (math.sqrt(math.pi) * _erf(width) + np.expm1(-width * width) / width) / width
    return GaussianMean(at, double)


def _normal(mean: float, deviation: float, length: Array) -> GaussianMean:
    spread = np.hypot(length, deviation)

    def at(x: Array, slopes: bool) -> Array:
        distances = (x - mean) / spread
        values = length / spread * np.exp(-(distances**2) / 2)
        return -values * distances / spread if slopes else values

    return GaussianMean(at, length / np.hypot(spread, deviation))


class GaussianMeans:
    """Closed forms for uniform and normal axes, and a `GaussTransform` for others."""

    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._transform: GaussTransform | None = None
        self.has_closed_form = isinstance(axis, UniformAxis) or axis.normal is not None

    def _approximate(self, cdf: PiecewiseCdf, length: float, tolerance: float) -> GaussianMean:
        from .gauss_transform import GaussTransform

        self._transform = transform = GaussTransform(cdf, length, tolerance, self._transform)
        return GaussianMean(
            lambda x, slopes: transform.evaluate(x, slopes)[None],
            np.full((1, 1), transform.double_mean),
            transform.error,
            transform.distribution_error,
        )

    def __call__(self, lengths: Array, tolerance: float) -> GaussianMean:
        """Take a column of lengths, or without a closed form only one."""
        if np.isinf(lengths).all():
            ones = np.ones_like(lengths)
            return GaussianMean(lambda x, slopes: ones * np.full(len(x), not slopes), ones)
        if isinstance(self._axis, UniformAxis):
            return _uniform(self._axis, lengths)
        if self._axis.normal:
            return _normal(*self._axis.normal, lengths)
        return self._approximate(self._axis.piecewise_cdf, lengths.item(), tolerance)
