"""The parts of a signed measure that have no atoms: distributions and densities."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_floats, as_number, counted
from .._inputs import Inputs
from .._inputs.axes import UniformAxis
from .cells import Cells

_ZOOMS, _ZOOM_POINTS = 44, 128

_SLACK = 1 + 1e-9
"""Forgives a stated constant the rounding of the density."""


class Part(ABC):
    """A measure without atoms. One independent draw from each cell estimates its integral."""

    inputs: Inputs
    assumptions: tuple[str, ...] = ()
    steepness = 0.0

    @abstractmethod
    def radii(self, cells: Cells) -> Array:
        """Bound, over √τ, how far each cell's term can be from a fixed function, in K's norm."""

    @abstractmethod
    def largest_masses(self, cells: Cells) -> Array: ...

    @abstractmethod
    def masses(self, cells: Cells, points: Array) -> Array: ...


@dataclass
class Distribution(Part):
    mass: float
    inputs: Inputs

    def radii(self, cells: Cells) -> Array:
        return abs(self.mass) / cells.size * np.minimum(cells.feature_radii(), 1)

    def largest_masses(self, cells: Cells) -> Array:
        return np.full(cells.size, abs(self.mass) / cells.size)

    def masses(self, cells: Cells, points: Array) -> Array:
        return np.full(cells.size, self.mass / cells.size)


class Density(Part):
    def __init__(
        self,
        function: Callable[[Array], ArrayLike],
        inputs: Inputs,
        largest: float | None,
        lipschitz: float | None,
    ) -> None:
        if not callable(function):
            raise TypeError("density must be a function of an (m, d) array that returns m values.")
        self._function, self.inputs = function, inputs
        self._largest = math.inf if largest is None else as_number(largest, "largest")
        self._lipschitz = None if lipschitz is None else as_number(lipschitz, "lipschitz")
        self._is_uniform = np.array([isinstance(axis, UniformAxis) for axis in inputs.axes])
        self._volume = math.prod(inputs.widths[self._is_uniform].tolist())
        if not 1e-300 < self._volume < 1e300:
            raise ValueError(f"The domain's volume is {self._volume:g}. Use other units.")
        if lipschitz is not None and not inputs.is_box:
            raise ValueError("lipschitz needs a domain of (low, high) pairs. Pass largest instead.")
        self._name = "|density|" if inputs.is_box else "|density| over the domain's own density"
        peak = self._find_peak()
        if largest is None and lipschitz is None:
            raise ValueError(
                "No values of a density can prove its integral, so state a bound: lipschitz= on "
                f"its slope, or largest= on {self._name}, which was seen to reach {peak:.6g}."
            )
        if largest is not None:
            self.assumptions += (f"{self._name} is at most {self._largest:.15g}",)
        if self._lipschitz is not None:
            self.assumptions += (f"the density's slope is at most {self._lipschitz:.15g}",)
            self.steepness = self._lipschitz / max(peak, 1e-100 * self._lipschitz, 1e-300)

    def _ratios(self, points: Array) -> Array:
        """Return the density over that of the axes that are distributions."""
        with np.errstate(all="ignore"):
            values = as_floats(self._function(points.copy()), "The density's result")
            if values.shape not in ((len(points),), (len(points), 1)):
                raise ValueError(
                    f"density returned shape {values.shape} for {counted(len(points), 'point')}. "
                    "It must take an (m, d) array and return m values."
                )
            values = values.ravel()
            for j in np.flatnonzero(~self._is_uniform):
                values = np.where(
                    values == 0, 0, values / self.inputs.axes[j].density(points[:, j])
                )
        if not (is_finite := np.abs(values) <= 1e300).all():
            i = int(is_finite.argmin())
            if np.isnan(values[i]):
                raise ValueError(f"density is nan at {points[i]}. Correct it or shrink the domain.")
            raise self._unbounded(points[i])
        return values

    def _unbounded(self, point: Array) -> ValueError:
        return ValueError(
            f"{self._name} grows without limit near {point}, so the density is not integrable, or "
            "cannot be sampled from this domain. If it is integrable, give that axis a "
            "distribution with as sharp a peak or as heavy a tail."
        )

    def _require_within_largest(self, points: Array, ratios: Array) -> None:
        i = int(np.abs(ratios).argmax())
        if abs(ratios[i]) > self._largest * _SLACK:
            raise ValueError(
                f"{self._name} is {abs(ratios[i]):.6g} at {points[i]}, above largest="
                f"{self._largest:g}. Raise it."
            )

    def _find_peak(self) -> float:
        """Close in on the largest value, and refuse a density that keeps growing there."""
        rng, d = np.random.default_rng(0), self.inputs.dimension
        best, peaks, point = np.full(d, 0.5), [0.0], np.zeros(d)
        for zoom in range(_ZOOMS):
            steps = rng.uniform(-1, 1, (_ZOOM_POINTS * (1 if zoom else 32), d))
            low, high = np.maximum(best - 0.5**zoom, 0), np.minimum(best + 0.5**zoom, 1)
            levels = ((low + high + steps * (high - low)) / 2).clip(1e-15, 1 - 1e-15)
            points = self.inputs.quantiles(levels)
            sizes = np.abs(self._ratios(points))
            if sizes.max() > peaks[-1]:
                best, point = levels[sizes.argmax()], points[sizes.argmax()]
            peaks.append(max(peaks[-1], float(sizes.max())))
        if peaks[-1] > 3 * peaks[-20] > 0:
            raise self._unbounded(point)
        self._require_within_largest(point[None], np.array(peaks[-1:]))
        return peaks[-1]

    def _sizes(self, cells: Cells, share_of_middle: Array | float) -> Array:
        sizes = np.full(cells.size, self._largest)
        if self._lipschitz is not None:
            change = self._lipschitz * math.hypot(*self.inputs.widths / cells.counts) / 2
            middles = np.abs(self._ratios(cells.points(0.5)))
            sizes = np.minimum(sizes, change + middles * share_of_middle)
        return self._volume / cells.size * sizes

    def radii(self, cells: Cells) -> Array:
        return self._sizes(cells, np.minimum(cells.feature_radii(), 1))

    def largest_masses(self, cells: Cells) -> Array:
        return self._sizes(cells, 1.0)

    def masses(self, cells: Cells, points: Array) -> Array:
        ratios = self._ratios(points)
        self._require_within_largest(points, ratios)
        if self._lipschitz is not None:
            middles = cells.points(0.5)
            distances = np.linalg.norm(points - middles, axis=1)
            changes = np.abs(ratios - self._ratios(middles))
            excess = changes - self._lipschitz * _SLACK * distances - 1e-12 * np.abs(ratios).max()
            if excess[i := int(excess.argmax())] > 0:
                raise ValueError(
                    f"The density's slope is {changes[i] / distances[i]:.6g} near {points[i]}, "
                    f"above lipschitz={self._lipschitz:g}. Raise it, or use largest= for a jump."
                )
        return self._volume / cells.size * ratios
