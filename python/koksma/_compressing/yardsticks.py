"""Kernels whose norm of a signed measure bounds the sup of that measure's sum of translates.

Fine detail adds much to K's own norm and little to the sup. A smoother kernel discounts it, and its
norm of the measure is the sum's norm in the space of a rougher kernel. docs/maths.md has the proof.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._kernels import Gaussian, Kernel, Matern, ProductMatern, Stationary

_GAUSSIAN_WIDENING = 0.5
_SMOOTHEST_MATERN = 1000
_LARGEST_LOG_SQUARE = 20


@dataclass(frozen=True)
class Yardstick:
    """sup |Σ w_i K(·, z_i)| ≤ factor·‖Σ w_i kernel(·, z_i)‖, for mapped centers z."""

    kernel: Kernel
    factor: float


def _gaussian(lengths: Array, axes: int) -> tuple[Kernel, float]:
    log_square = -axes / 2 * math.log(1 - _GAUSSIAN_WIDENING**2)
    return Gaussian(lengths * math.sqrt(1 + _GAUSSIAN_WIDENING)), log_square


def _matern(unit: Stationary, lengths: Array, axes: int, roughness: float) -> tuple[Kernel, float]:
    nu, higher = unit.nu, 2 * unit.nu - roughness
    family, groups, d = (ProductMatern, axes, 1) if unit.is_product else (Matern, 1, axes)
    own, smooth, rough = (
        math.lgamma(v + d / 2) - math.lgamma(v) for v in (nu, higher, 2 * nu - higher)
    )
    return family(higher, lengths * math.sqrt(higher / nu)), groups * (2 * own - smooth - rough)


def smoother_yardsticks(kernel: Kernel, dimension: int) -> list[Yardstick]:
    unit = kernel._unit(dimension)
    if not isinstance(unit, Stationary) or _SMOOTHEST_MATERN < unit.nu < math.inf:
        return []
    lengths = unit.axis_lengths(dimension)
    if np.any(np.isfinite(lengths) & (lengths > 1e300)):
        return []
    axes = int(np.isfinite(lengths).sum())
    if math.isinf(unit.nu):
        options = [_gaussian(lengths, axes)]
    else:
        roughnesses = [unit.nu / 3, 0.2] if unit.nu > 1 else [unit.nu / 3]
        options = [_matern(unit, lengths, axes, roughness) for roughness in roughnesses]
    # The margin covers the rounding of the lengths and of the logarithms.
    return [
        Yardstick(smoother, math.exp(log_square / 2 + 1e-6))
        for smoother, log_square in options
        if log_square < _LARGEST_LOG_SQUARE
    ]
