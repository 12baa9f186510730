"""Minimizes a costly function of a logarithm from a good start, in about four evaluations."""

import functools
import math
from collections.abc import Callable

import numpy as np

_NEGLIGIBLE = 0.1
"""In units of −2 log likelihood."""


def lowest_point(
    function: Callable[[float], float], start: float, low: float, high: float
) -> float:
    """Walk downhill in steps that grow and then shrink to 1, and end at the low of a cubic."""
    start = min(max(start, low), high)

    @functools.cache
    def at(shift: float) -> float:
        return function(start + shift) if low <= start + shift <= high else math.inf

    here, stride, growth = 0, 1, 2
    while stride:
        sides = (here + side * stride for side in ((1, -1) if here > 0 else (-1, 1)))
        better = next((there for there in sides if at(there) < at(here) - _NEGLIGIBLE), None)
        if better is None:
            stride, growth = stride // 2, 1
        else:
            here, stride = better, stride * growth
    left, right = at(here - 1), at(here + 1)
    if not 1e-6 < left + right - 2 * at(here) < math.inf:
        return start + here
    shifts = [-1, 0, 1, -0.5 if left < right else 0.5]
    cubic = np.polyfit(shifts, [at(here + shift) - at(here) for shift in shifts], 3)
    grid = np.linspace(-1, 1, 201)
    return start + here + float(grid[np.polyval(cubic, grid).argmin()])
