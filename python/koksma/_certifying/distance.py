"""What the rows prove about the angle between the function and a sum of translates on them."""

import math
from dataclasses import dataclass

import numpy as np

from .._model import Model
from .rounding import EPSILON
from .sample import Sample


@dataclass(frozen=True)
class Distance:
    """Bounds ‖f − g‖ by ‖f‖, given ‖g‖ ≤ size and ⟨f, g⟩ ≥ (overlap − loss·‖f‖)·size."""

    size: float
    overlap: float
    loss: float

    @classmethod
    def of(cls, g: Model, norm: float, sample: Sample, delta: float) -> "Distance":
        """g is centered on the sites and has at most this norm. δ is that of their means."""
        if not (norm and (scale := sample.spread)):
            return cls(norm, 0.0, 1.0)
        c, y = g.weights / norm, sample.centered_means / scale
        delta = min(delta / scale, 1e150)
        height = max(float(g.kernel._diagonal(g.centers).max()), 1) ** 0.5
        imbalance = abs(math.fsum(c))
        imbalance += 8 * EPSILON * float(np.abs(c).sum()) * float(np.abs(y).max() + 1)
        explained = math.fsum(y * c) - delta * math.sqrt(math.fsum(c**2 / sample.site_weights))
        return cls(norm, scale * (explained - (1 + delta) * imbalance), imbalance * height)

    @property
    def least_norm(self) -> float:
        """The lower bound on ‖f‖ that follows."""
        return max(self.overlap, 0) / (1 + self.loss)

    def __call__(self, norm: float) -> float:
        if not (most := norm + self.size):
            return 0.0
        a, b, along = norm / most, self.size / most, (self.overlap - self.loss * norm) / most
        return most * math.sqrt(min(max(a * a + b * b - 2 * b * along, 0) + 1e-14, 1))
