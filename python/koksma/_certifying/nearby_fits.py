"""The Tikhonov weights for a range of α, from the factorization at one of them.

They are approximate. The smallest norm is proven from whatever weights it is given.
"""

import numpy as np

from .._arrays import Array, root_mean_square
from .._system import System
from .krylov import ritz_pairs
from .sample import Sample

SPAN = 12.0
"""The factor by which α may differ from that of the factorization."""

_KRYLOV_VECTORS = 10


class NearbyFits:
    """With D = diag(1/w), raising α by s turns the weights c into (I + s·P·D)⁻¹c."""

    def __init__(self, system: System, sample: Sample, alpha: float, least_alpha: float) -> None:
        self._solve, self._scale = system.native.solve, sample.spread or 1.0
        self._y, self._roots = sample.centered_means / self._scale, sample.site_weights**-0.5
        start = self._roots * self._solve(self._y).weights
        self._size = root_mean_square(start) or 1.0
        # α with the padding, which no shift can remove.
        total = root_mean_square(system.ridge * sample.site_weights * start) / self._size or alpha
        values, self._vectors = ritz_pairs(
            lambda v: total * self._roots * self._solve(self._roots * v).weights,
            [start / self._size],
            _KRYLOV_VECTORS,
        )
        self._values, self._start = values.clip(0, 1) / total, self._vectors @ start / self._size
        lowest = max(1 / SPAN, 1 + min(least_alpha - alpha, 0) / total)
        self._totals = total * np.geomspace(lowest, SPAN, 100)
        self._shifts = self._totals - total

    def _coordinates(self, shifts: Array | float) -> Array:
        return self._start / (1 + np.multiply.outer(shifts, self._values))

    def nearest(self, delta: float) -> tuple[float, float]:
        """Return the shift of α whose residual is nearest δ, and that residual."""
        sizes = self._size * np.linalg.norm(self._coordinates(self._shifts), axis=1)
        residuals = self._totals * sizes * self._scale
        nearest = min(max(delta, float(residuals[0])), float(residuals[-1]))
        return float(np.interp(nearest, residuals, self._shifts)), nearest

    def weights(self, shift: float) -> Array:
        """Return them up to a factor. A last solve makes their smooth part exact."""
        pulls = self._roots * (self._coordinates(shift) @ self._vectors) * self._size
        return self._solve(self._y - shift * pulls).weights
