"""A grid of cells with equal probability, and how far a kernel can change within each."""

import numpy as np

from .._arrays import Array
from .._inputs import Inputs
from .._kernels import Kernel
from .._kernels.rounding import EPSILON


class Cells:
    """A grid of at most `most` cells that have equal probability under `inputs`."""

    def __init__(self, kernel: Kernel, inputs: Inputs, most: int, steepness: float) -> None:
        """Halve the axis along which the integrand changes most. `steepness` is the density's
        relative change per unit of distance."""
        d = inputs.dimension
        self._kernel, self._inputs, self.counts = kernel, inputs, np.ones(d, dtype=np.intp)
        spreads = 2 * np.ptp(inputs.quantiles(np.repeat([[0.25], [0.75]], d, axis=1)), axis=0)
        for _ in range(most.bit_length() - 1):
            sides = spreads / self.counts
            changes = np.sqrt(2 * kernel._drop(np.diag(sides))) + steepness * sides
            self.counts[np.lexsort((self.counts, -changes))[0]] *= 2
        self.size = int(self.counts.prod())
        self._places = np.empty((self.size, d), dtype=np.int32)
        rest = np.arange(self.size)
        for j, count in enumerate(self.counts):
            rest, self._places[:, j] = np.divmod(rest, count)

    def points(self, fractions: Array | float) -> Array:
        """Return a point in each cell, these shares of the way through it."""
        levels = (self._places + fractions) / self.counts
        return self._inputs.quantiles(levels.clip(1e-300, 1 - 2.0**-53))

    def feature_radii(self) -> Array:
        """Bound ‖K(t, ·) − K(middle, ·)‖/√τ over each cell, for some middle.

        In a box, that is the cell's own middle.
        """
        d = self._inputs.dimension
        native, steps = self._kernel._native(d), np.empty((self.size, d))
        for j, (axis, count) in enumerate(zip(self._inputs.axes, self.counts, strict=True)):
            inner = axis.quantile(np.arange(1, count) / count)
            edges = np.clip(np.r_[axis.low, inner, axis.high], -1e300, 1e300)
            marks = np.zeros((2 * count + 1, d))
            marks[::2, j], marks[1::2, j] = edges, (edges[:-1] + edges[1:]) / 2
            halves = np.diff(native.mapped(marks)[:, j]).reshape(-1, 2).max(axis=1)
            steps[:, j] = halves[self._places[:, j]]
        return np.sqrt(2 * self._kernel._drop(steps))

    def rounding_radii(self) -> Array:
        """Bound, in the same units, how far rounding to doubles moves a point of each cell."""
        d = self._inputs.dimension
        native, steps = self._kernel._native(d), np.empty((self.size, d))
        for j, (axis, count) in enumerate(zip(self._inputs.axes, self.counts, strict=True)):
            edges = axis.quantile(np.linspace(0, 1, count + 1).clip(EPSILON, 1 - EPSILON))
            sizes = np.abs(edges) + abs(float(axis.quantile(np.array([0.5]))[0]))
            marks = np.zeros((count + 3, d))
            marks[:, j] = np.r_[edges, edges[0], edges[-1]]
            if (warps := getattr(self._kernel, "warps", None)) is not None:
                marks[-2:, j] = warps[j, :2].clip(edges[0], edges[-1])  # It is steepest at an end.
            slope = native.map_slopes(marks)[:, j].max()
            steps[:, j] = (
                4 * EPSILON * slope * np.maximum(sizes[:-1], sizes[1:])[self._places[:, j]]
            )
        return np.sqrt(2 * self._kernel._drop(steps)) + 4 * d * EPSILON
