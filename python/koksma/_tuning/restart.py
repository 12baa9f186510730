"""Directs a hyperparameter search at detail that an earlier search did not resolve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array, Indices

PATCH_COUNT = 4

_MAX_POINT_COUNT = 2048


@dataclass(frozen=True)
class Restart:
    """A random subset of many rows is too sparse to show fine detail, so a restart uses patches of
    neighbouring rows."""

    outputs: Indices
    """The outputs with unresolved detail."""
    radii: Array
    """The scale of that detail along each axis, or 0 along axes that it does not involve."""
    patch_centers: Array
    max_lengths: Array | float = np.inf
    """Upper bounds on the length scales."""

    @classmethod
    def from_radii(
        cls, outputs: Indices, radii: Sequence[Array], patch_centers: Array
    ) -> "Restart":
        """Take the smallest positive entry of `radii` for each axis."""
        smallest = np.where(np.array(radii) > 0, radii, np.inf).min(axis=0)
        return cls(outputs, np.where(np.isfinite(smallest), smallest, 0), patch_centers)

    @property
    def initial_lengths(self) -> Array:
        return 2 * self.radii

    def limit_lengths(self, factor: float) -> "Restart":
        """Bound the length scales of the detail's axes by `factor` times `initial_lengths`."""
        limits = np.where(self.radii > 0, factor * self.initial_lengths, np.inf)
        return replace(self, max_lengths=np.minimum(self.max_lengths, limits))

    def select_points(self, points: Array, order: Indices) -> Indices:
        """Return a part of `order`, which is random. Each prefix of the result holds equally many
        points from each patch and from the whole."""
        axes, priorities = self.radii > 0, np.arange(len(order))
        for center in self.patch_centers:
            with np.errstate(over="ignore"):
                distances = np.abs(points[order][:, axes] - center[axes]) / self.radii[axes]
            nearest = np.argsort(distances.max(axis=1), kind="stable")
            priorities[nearest] = np.minimum(priorities[nearest], np.arange(len(order)))
        return order[np.argsort(priorities, kind="stable")[:_MAX_POINT_COUNT]]
