"""A bound on the error at every point at once."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Names, as_points
from .enclosure import Enclosures, NoiseLimit
from .subject import Subject

_ALPHA_FACTORS = (1.0, 0.1, 10.0)


@dataclass(frozen=True)
class Band:
    family: Enclosures
    subject: Subject
    limit: NoiseLimit
    alpha: float
    """The best one for the RMS error at `design_norm`."""
    design_norm: float
    least_norm: float
    unit: float
    """Turns a norm into one for the kernel of height 1."""
    columns: Names | None
    assumptions: tuple[str, ...]

    def __call__(self, X: object, norm: float) -> Array:
        d = self.family.sample.X.shape[1]
        points = as_points(X, "X", dimension=d, columns=self.columns, allow_empty=True)
        if not len(points):
            return np.empty(0)
        predictions = self.subject.values(points)
        alpha = self.alpha * float(np.clip(self.design_norm / (norm or 1e-300), 1e-9, 1e9)) ** 2
        reaches = (
            self.family.at(alpha * factor).reach(points, predictions, 0.0, self.limit)
            for factor in _ALPHA_FACTORS[: self.family.most_kept]
        )
        return np.min([reach.widths(norm * self.unit) for reach in reaches], axis=0)
