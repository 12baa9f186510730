"""Proves how far the core's table for a general Matérn kernel is from it. See docs/maths.md."""

import functools
import math

import numpy as np

from .._arrays import Array
from .._native import core

_NODES = 20
_LEBESGUE = 3.0
"""Exceeds the Lebesgue constant of that many Chebyshev nodes, 2.87, after they are rounded."""
_REACH = 4.0
"""The long half-axis of an ellipse about each piece, in half widths. It stays within Re r² > 0."""


@functools.lru_cache(64)
def table_error(nu: float) -> float:
    """Bound the error that the table adds to a value of the kernel, at any distance."""
    from numpy.polynomial.polynomial import polyval

    epsilon = math.ulp(1.0)
    first, exponents, _ = core.matern_table(nu)
    edges = (np.arange(first, first + len(exponents) + 1) << 49).view(np.float64)
    middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    nodes = np.cos(np.pi * (np.arange(_NODES) + 0.5) / _NODES)[:, None]
    # Distances of 26 bits have exact squares, and those have exact places in their pieces.
    fractions, powers = np.frexp(np.sqrt(middles + halves * nodes))
    distances = np.ldexp(np.round(fractions * 2**26), powers - 26)
    tabulated = np.exp2(-polyval((distances**2 - middles) / halves, exponents.T, tensor=False))
    exact = core.ExtendedKernel.matern(nu, False, np.ones(1))
    high, low = exact.sums(np.zeros((1, 1)), np.ones((1, 1)), distances.reshape(-1, 1))
    seen = np.abs(tabulated.reshape(-1, 1) - high - low).reshape(_NODES, -1).max(axis=0)

    sizes = np.abs(exponents)

    def largest(reach: float) -> Array:
        """Bound the tabulated kernel within this distance of each piece's middle."""
        return np.exp2(polyval(reach, sizes.T) - sizes[:, 0] - exponents[:, 0])

    # Term k of a polynomial meets at most 2k + 2 roundings of ε/2, here and in the core.
    horner = epsilon * (sizes @ np.arange(1, sizes.shape[1] + 1))
    rounding = 1.01 * largest(1) * (math.log(2) * horner + 2 * epsilon)
    rho = _REACH + math.sqrt(_REACH**2 - 1)
    between_nodes = 2 * (1 + largest(_REACH)) * rho ** (1 - _NODES) / (rho - 1)
    errors = _LEBESGUE * (seen + rounding + exact.error()) + (1 + _LEBESGUE) * between_nodes
    return min(float((errors + rounding).max()), 1.0)
