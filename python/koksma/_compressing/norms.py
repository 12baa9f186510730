"""Proven bounds on the kernel norm of a sum of translates, however its weights cancel."""

import math

from .._arrays import Array
from .._kernels import Kernel
from .._kernels.rounding import EPSILON, map_errors
from .._progress import Progress, quiet
from .arithmetic import Arithmetic, Extended, Plain, Terms, powers_of_two


def norm_bounds(
    kernel: Kernel, centers: Array, weights: Array, slack: float = 1e-3, report: Progress = quiet
) -> tuple[float, float]:
    """Return numbers below and above the exact norm of Σ weights[i]·kernel(·, centers[i]).

    Double-double arithmetic, which is about 20 times slower, is used if doubles leave the two
    further apart than the share `slack`. Its floor is about 2e-14·Σ|weights|.
    """
    if not weights.any():
        return 0.0, 0.0
    d, scale = centers.shape[1], powers_of_two(weights[:, None])[0]
    plain = Plain(kernel, d)
    terms = Terms(plain.map.mapped(centers), weights[:, None] / scale)

    def measure(arithmetic: Arithmetic) -> tuple[float, float]:
        square, allowance = float(arithmetic.square(terms, report)[0]), arithmetic.allowance(terms)
        return math.sqrt(max(square - allowance[0], 0)), math.sqrt(max(square + allowance[0], 0))

    low, high = 0.0, float(terms.masses[0]) * math.sqrt(plain.largest_diagonal(terms.centers))
    if reached := plain.reaches(terms.centers):
        low, high = measure(plain)
    if reached and high - low > slack * high:
        finer = measure(Extended(kernel, d))
        low, high = max(low, finer[0]), min(high, finer[1])
    drop = kernel._drop(map_errors(kernel, centers)[None])[0] * plain.largest_diagonal(
        terms.centers
    )
    shift = float(terms.masses[0]) * math.sqrt(2 * drop)
    unit = float(scale) * math.sqrt(kernel._height(d))
    return unit * max(low - shift, 0) * (1 - 8 * EPSILON), unit * (high + shift) * (1 + 8 * EPSILON)
