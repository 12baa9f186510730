"""Distributions on [0, 1], with the integrals that discrepancies need. Z and Z' are draws."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from .._arrays import Array
from .piecewise_cdf import POWERS, PiecewiseCdf


class Law(Protocol):
    mean: float
    variance: float
    mean_distance: tuple[int, int]
    """E|Z − Z'|, as a ratio."""
    integral: tuple[Array, Array]
    """The breaks and coefficients of ∫F. The core needs none for the uniform law."""
    error: float
    """The estimated L2 error of F."""

    def cdf(self, x: Array) -> Array: ...


class UniformLaw:
    mean, variance, mean_distance = 0.5, 1 / 12, (1, 3)
    error = 0.0
    integral = np.empty(0), np.empty((0, 0))

    def cdf(self, x: Array) -> Array:
        return x.copy()


UNIFORM: Law = UniformLaw()


class PiecewiseLaw:
    """A piecewise polynomial in place of the distribution function F.

    Every integral is exact for that polynomial, so their errors cancel in a discrepancy.
    """

    def __init__(self, cdf: Callable[[Array], Array]) -> None:
        self._pieces = pieces = PiecewiseCdf.fit(cdf, np.arange(33) / 32, 1.0)
        breaks, coefficients = pieces.breaks, pieces.coefficients
        halves, middles = np.diff(breaks) / 2, (breaks[1:] + breaks[:-1]) / 2
        moments = np.array([2 / (k + 1) * (k % 2 == 0) for k in range(2 * len(POWERS))])
        areas = halves * (coefficients * moments[POWERS]).sum(axis=1)
        tilts = halves**2 * (coefficients * moments[POWERS + 1]).sum(axis=1)
        products = moments[np.add.outer(POWERS, POWERS)]
        squares = halves * np.einsum("pk,kl,pl->p", coefficients, products, coefficients)

        self.error = float(np.sqrt((2 * halves * pieces.errors**2).sum()))
        self.mean = float(1 - areas.sum())
        self.variance = float(1 - 2 * (middles * areas + tilts).sum() - self.mean**2)
        self.mean_distance = (2 * float((areas - squares).sum())).as_integer_ratio()
        rising = halves[:, None] * coefficients / (POWERS + 1)
        constants = np.cumsum(areas) - rising.sum(axis=1)
        self.integral = breaks, np.column_stack([constants, rising])

    def cdf(self, x: Array) -> Array:
        return self._pieces(x)
