"""How far the core's sums of translates can be from the exact ones. See docs/maths.md."""

import numpy as np

from .._arrays import Array
from .base import Kernel
from .stationary import SMOOTHNESSES, Stationary
from .table_error import table_error

EPSILON = 2.0**-52


def map_errors(kernel: Kernel, points: Array) -> Array:
    """Bound, for each axis, the rounding of the points' warped or anchored coordinates."""
    d = points.shape[1]
    if isinstance(kernel, Stationary) and kernel.warps is None:
        return np.zeros(d)
    sizes = np.abs(kernel._native(d).mapped(points)).max(axis=0, initial=0)
    if not isinstance(kernel, Stationary) or kernel.warps is None:
        return EPSILON * sizes
    ends, strengths = kernel.warps[:, :2], kernel.warps[:, 2]
    # The distance from the steep end has a relative error, and adding it to that end one more.
    farthest = np.abs(kernel._native(d).mapped(points)[:, :, None] - ends).max((0, 2), initial=0)
    return EPSILON * (sizes + 16 * farthest) * (strengths != 0)


def tabulation_error(kernel: Stationary, dimension: int) -> float:
    """Bound what the core's table adds to a value of a kernel of height 1, if it has one."""
    if kernel.nu in SMOOTHNESSES:
        return 0.0
    return table_error(kernel.nu) * (dimension if kernel.is_product else 1)


def evaluation_error(
    kernel: Kernel, centers: Array, points: Array | None = None, terms: int | None = None
) -> float:
    """Bound the rounding error of an expansion per unit of Σ|weights|, for a kernel of height 1.

    It holds at every point if the kernel is taken to use the warped coordinates as computed, and at
    `points` for the exact warps too. It leaves out the addition of an offset. Pass `terms` if a sum
    has only that many of the centers.
    """
    if len(centers) == 0:
        return 0.0
    d, shift, table = centers.shape[1], 0.0, 0.0
    unit = kernel._unit(d)
    if isinstance(unit, Stationary):
        steps = 2 * map_errors(unit, centers if points is None else np.vstack([centers, points]))
        if not unit.is_product:  # The core subtracts the median and scales before it compares.
            steps += 2 * EPSILON * np.ptp(unit._native(d).mapped(centers), axis=0)
        with np.errstate(over="ignore"):
            lengths = float(np.minimum(steps / unit.axis_lengths(d), 1).sum())
        # Below ν = 1/2 the kernel is convex, so it is steepest at its center.
        shift = 1.5 * lengths if unit.nu >= 0.5 else float(unit._drop(steps[None])[0])
        table = tabulation_error(unit, d)
    height = max(float(unit._diagonal(centers).max()), 1)  # K(x, z) ≤ K(z, z) for every x.
    return height * (EPSILON * ((terms or len(centers)) / 4 + 14 * d + 50) + table + shift)
