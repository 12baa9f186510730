"""The largest Euclidean norm of gap + C^½ u over |u| ≤ radius.

For any μ above the top eigenvalue of C, its square is at most μ(radius² + gap′(μ − C)⁻¹gap).
"""

import contextlib
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, root_mean_square
from .._native import core
from .krylov import ritz_pairs
from .rounding import EPSILON

_TRIAL_VECTORS, _PROOF_VECTORS = 12, 20
_SHIFTS = 1 + np.geomspace(2e-3, 1e4, 80)


@dataclass(frozen=True)
class Farthest:
    shift: float
    """√μ."""
    shifted_gap: float
    """√(μ gap′(μ − C)⁻¹gap)."""
    gap: float

    def __call__(self, radius: float) -> float:
        stretched = self.shift * radius
        return min(math.hypot(stretched, self.shifted_gap), stretched + self.gap)


def _best_shift(matrix: Any, direction: Array, ratio: float, vectors: int) -> tuple[float, float]:
    """Estimate the best μ and its form of the unit `direction`, for ratio = |gap| / radius."""
    starts = [direction, np.cos(np.arange(len(direction)) ** 2.0)]
    values, directions = ritz_pairs(matrix.times, starts, vectors)
    top = max(float(values[-1]), 1e-200)
    shifts = top * _SHIFTS
    forms = shifts * ((directions @ direction) ** 2 / (shifts[:, None] - values)).sum(axis=1)
    best = int((shifts + min(ratio, 1e100) ** 2 * forms).argmin())
    return float(shifts[best]), float(forms[best])


def farthest(matrix: Any, error: float, gaps: Array, radius: float, prove: bool) -> Farthest:
    """`matrix` is a WeightedCovariance of the core, and `error` bounds that of its spectrum.

    The result is best near `radius`. With `prove`, a Cholesky factorization confirms μ.
    """
    size = len(gaps)
    gap = root_mean_square(gaps) * math.sqrt(size)
    direction = gaps / gap if gap else np.eye(1, size)[0]
    ratio = gap / radius if radius else math.inf
    shift, form = _best_shift(matrix, direction, ratio, _PROOF_VECTORS if prove else _TRIAL_VECTORS)
    if not prove:
        return Farthest(math.sqrt(shift + error), gap * math.sqrt(form), gap)

    for attempt in itertools.count():
        with contextlib.suppress(core.NotPositiveDefinite):
            form = matrix.shifted_form(shift, direction)
            break
        shift = max(shift * (1 + 0.03 * 4**attempt), error)
    # The factor is exact for a matrix within this much, and the solve for one within twice that.
    shift += 3 * EPSILON * size * (size + 8) * (shift + matrix.largest_diagonal()) + error
    return Farthest(math.sqrt(shift), gap * math.sqrt(shift * form), gap * (1 + 1e-12))
