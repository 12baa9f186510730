"""The rows that a certificate rests on, with the assumption about their noise."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array, root_mean_square
from .._noise import Noise, row_weights
from .._quantiles import noise_quantile
from .._sites import Sites
from .._system import center_and_scale
from .rounding import EPSILON

_MOST_MERGED_ROWS = 200_000
"""Merging replicates saves work at full rank. No proof needs it."""


def root_of_difference(a: float, b: float) -> float:
    """Return √(a² − b²), or zero, without overflow."""
    return math.sqrt(a - b) * math.sqrt(a + b) if a > b else 0.0


@dataclass(frozen=True)
class Sample:
    X: Array
    y: Array
    noise: Noise

    @cached_property
    def sites(self) -> Sites:
        if len(self.y) <= _MOST_MERGED_ROWS:
            return Sites.find(self.X)
        return replace(Sites.distinct(len(self.y)), points=self.X)

    @property
    def levels(self) -> Array:
        return self.noise.per_row(len(self.y))

    @cached_property
    def _floored_levels(self) -> Array:
        """Overstating a level is safe, and keeps the weights within the reach of rounding."""
        levels = self.levels
        if len(self.noise.levels) == 1 or not levels.any():
            return levels
        return np.maximum(levels, max(1e-3 * np.median(levels[levels > 0]), 1e-50 * levels.max()))

    def without_copies(self) -> "Sample":
        """Undo the repetition of a site's rows: copies cannot have independent Gaussian errors.

        Replicates that agree only because y is rounded do not all repeat equally often, and stay.
        """
        if not self.is_random:
            return self
        keys = sum(math.cos(j + 1) * column / self.X.shape[1] for j, column in enumerate(self.X.T))
        _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        if not len(suspects := np.flatnonzero(counts[which] > 1)):
            return self
        twins = Sites.find(np.column_stack([self.X[suspects], self.y[suspects]]))
        site, sizes = Sites.find(twins.points[:, :-1]).of_row, np.bincount(twins.of_row)
        repeats = np.zeros(len(sizes), dtype=np.intp)
        np.gcd.at(repeats, site, sizes)
        order = np.argsort(twins.of_row, kind="stable")
        kept = np.ones(len(self.y), dtype=bool)
        turns = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        kept[suspects[order]] = turns < np.repeat(sizes // repeats[site], sizes)
        if kept.all():
            return self
        return Sample(self.X[kept], self.y[kept], self.noise.of_rows(np.flatnonzero(kept)))

    @cached_property
    def weights(self) -> Array:
        """The weight of each row in ‖·‖_ω."""
        return row_weights(self._floored_levels)

    @property
    def is_random(self) -> bool:
        """Whether δ holds only with some probability."""
        return self.noise.kind != "rms_bound" and bool(self.levels.any())

    @cached_property
    def rounding(self) -> float:
        """A bound on what storing y in doubles, and merging its rows, adds to the errors."""
        sites, size = self.sites, 4 * float(np.abs(self.y).max())
        if len(sites) < len(self.y):  # A site's mean sums the differences from its first row.
            differences = np.abs(self.y - self.y[sites.first_rows][sites.of_row])
            size += 2 * float((sites.counts[sites.of_row] * differences).max())
        return EPSILON * size + 1e-322

    def delta(self, failure: float) -> float:
        """Return a bound on ‖errors‖_ω that fails with at most this probability."""
        if not self.is_random:
            return float(self.levels[0]) + self.rounding
        return noise_quantile(self._floored_levels, failure) + self.rounding

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of Gaussian errors along one direction, in ‖·‖_ω."""
        return float((self._floored_levels * np.sqrt(self.weights)).max())

    def norm(self, per_row: Array) -> float:
        return root_mean_square(per_row, self.weights)

    @cached_property
    def site_weights(self) -> Array:
        return self.sites.total(self.weights)

    @cached_property
    def points_digest(self) -> bytes:
        """A hash of the sites and their weights."""
        digest = hashlib.sha256(np.ascontiguousarray(self.sites.points).data)
        digest.update(self.site_weights.data)
        return digest.digest()

    @cached_property
    def site_means(self) -> Array:
        return self.sites.merge(self.y, 1 / self.weights)[0]

    @cached_property
    def median(self) -> float:
        """That of the sites' means, which a solve takes off first."""
        return center_and_scale(self.site_means, offset=True)[0]

    @cached_property
    def centered_means(self) -> Array:
        means = self.site_means - self.median
        return means - np.average(means, weights=self.site_weights)

    @cached_property
    def spread(self) -> float:
        """What the best constant leaves of the sites' means."""
        return root_mean_square(self.centered_means, self.site_weights)

    @cached_property
    def scatter(self) -> float:
        """The part of every residual's norm that lies between replicates."""
        return self.norm(self.y - self.site_means[self.sites.of_row])

    def site_delta(self, failure: float) -> float:
        """Return the part of δ that the replicates leave for the errors of the sites' means."""
        return root_of_difference(self.delta(failure), self.scatter * (1 - 1e-12))

    def describe_noise(self) -> str:
        low, high = float(self.levels.min()), float(self.levels.max())
        if self.noise.kind == "rms_bound":
            return f"The errors in y have a root mean square of at most {high!r}."
        source = "" if self.noise.stated else " That level is an estimate, and may be too low."
        if high == 0:
            return f"The values of y are exact, up to their rounding to doubles.{source}"
        size = repr(high) if self.noise.stated else f"{high:.4g}"
        if low < high:
            size = f"each row's own level ({low:.4g} to {high:.4g})"
        return (
            "The errors in y are independent and Gaussian, with mean zero and standard deviation "
            f"at most {size}.{source}"
        )
