"""The sum that is to be compressed, and what rounding adds to a distance from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, Indices
from .._contents import Contents
from .._kernels import Kernel, Stationary
from .._kernels.rounding import EPSILON, evaluation_error
from .arithmetic import Plain, Terms, powers_of_two


def _as_keys(rows: Array) -> NDArray[np.void]:
    return np.ascontiguousarray(rows).view(f"V{8 * rows.shape[1]}").ravel()


class Target:
    """Holds weights and errors divided by `scales`, for the kernel of height 1."""

    def __init__(self, contents: Contents, kernel: Kernel, discretization: float) -> None:
        self.contents, self.kernel = contents, kernel
        self.plain = Plain(kernel, contents.dimension)
        weights = contents.native_weights
        used = np.flatnonzero(weights.any(axis=1))
        self.scales = powers_of_two(weights)
        self.centers = contents.centers[used]
        """In the user's units."""
        self.terms = Terms(self.plain.map.mapped(self.centers), weights[used] / self.scales)
        if not self.plain.reaches(self.terms.centers):
            raise ValueError(
                "The centers are more than 1e100 of the kernel's lengths from the origin. "
                "Check the lengths and the units."
            )
        self.height = self.plain.largest_diagonal(self.terms.centers)
        self.discretization = discretization / self.scales
        self.own_rounding = self.rounding(contents.centers, self.terms.masses)

    @cached_property
    def _sorted_rows(self) -> tuple[Indices, NDArray[np.void]]:
        keys = _as_keys(self.terms.centers)
        order = np.argsort(keys)
        return order, keys[order]

    def unmapped(self, mapped: Array) -> Array:
        """Return centers in the user's units. Those of the target come back exactly."""
        centers = self.plain.map.unmapped(mapped)
        if isinstance(self.kernel, Stationary) and self.kernel.warps is None:
            return centers
        (order, known), keys = self._sorted_rows, _as_keys(mapped)
        places = np.searchsorted(known, keys).clip(max=len(known) - 1)
        return np.where((known[places] == keys)[:, None], self.centers[order[places]], centers)

    def rounding(self, centers: Array, masses: Array) -> Array:
        """Bound the rounding error of `predict`, for a model with the same offsets."""
        share = evaluation_error(self.kernel, centers) + 2 * EPSILON * self.height
        with np.errstate(over="ignore"):
            offsets = np.abs(self.contents.offsets) / self.scales
        underflow = 4 * len(centers) * 2.0**-1022 / self.scales * (masses > 0)
        return share * masses + underflow + np.minimum(EPSILON * offsets, 2 * self.height * masses)

    @property
    def fixed_error(self) -> Array:
        """The part of the error that no choice of terms lowers."""
        return self.discretization + self.own_rounding

    def result(self, centers: Array, weights: Array, distance: Array) -> "Result":
        """Complete a bound on the sup distance between the exact sums."""
        rounding = self.own_rounding + self.rounding(centers, np.abs(weights).sum(axis=0))
        error = (distance + rounding + self.discretization) * (1 + 8 * EPSILON)
        return Result(centers, weights, error, rounding)


@dataclass(frozen=True)
class Result:
    """A short sum. Its centers are in the user's units, and the rest in the target's."""

    centers: Array
    weights: Array
    error: Array
    rounding: Array
    probable_error: Array | None = None
    widths: Array | None = None

    def __len__(self) -> int:
        return len(self.centers)

    def meets(self, tolerance: Array) -> bool:
        return bool(np.all(self.error <= tolerance))
