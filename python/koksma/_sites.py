"""Merges replicates: rows that share their inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Indices, root_mean_square
from ._kernels.rounding import EPSILON
from ._native import core


def median(values: Array) -> float:
    """As `np.median` of a vector, which costs as much as a small fit."""
    ordered = np.sort(values)
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def spread_of(means: Array, deviations: Array) -> float:
    """Return a positive scale for values that have these means at the sites."""
    return root_mean_square(means - median(means)) or root_mean_square(deviations) or 1.0


def is_rounding_error(differences: Array, values: Array) -> NDArray[np.bool_]:
    """Return where a few double-precision operations on `values` can cause these differences."""
    return differences <= 16 * EPSILON * np.abs(values)


def centers_and_spreads(points: Array) -> tuple[Array, Array]:
    """Return each column's median, and a spread that outliers cannot inflate.

    The spread is 0 for a column that is constant up to rounding.
    """
    ordered = np.sort(points, axis=0)
    middle, quarter, tail = ordered[len(points) // 2], len(points) // 4, len(points) // 20
    width = ordered[-1] - ordered[0]
    width[is_rounding_error(width, middle)] = 0
    fractions = (ordered - middle) / np.where(width > 0, width, np.inf)
    fractions -= fractions.sum(axis=0) / len(points)
    deviation = width * np.sqrt((fractions * fractions).sum(axis=0) / len(points))
    interquartile = ordered[-1 - quarter] - ordered[quarter]
    # Where most rows share one value up to rounding, the quartiles do not give the scale.
    is_tied = is_rounding_error(interquartile, middle)
    is_tied |= interquartile <= 1e-6 * (ordered[-1 - tail] - ordered[tail])
    return middle, np.where(is_tied, deviation, np.minimum(deviation, interquartile))


@dataclass(frozen=True)
class Sites:
    """The distinct points among some rows, in the order in which they first appear."""

    points: Array
    first_rows: Indices
    of_row: Indices
    """The site of each row."""
    by_position: Indices
    """The sites in lexicographic order, which the order of the rows cannot change."""

    @classmethod
    def find(cls, X: Array) -> "Sites":
        first_rows, of_row, by_position = core.find_sites(X)
        return cls(X[first_rows], first_rows, of_row, by_position)

    @classmethod
    def distinct(cls, count: int) -> "Sites":
        """Return one site per row, for rows that have no position."""
        rows = np.arange(count)
        return cls(np.empty((count, 0)), rows, rows, rows)

    def __len__(self) -> int:
        return len(self.points)

    def total(self, per_row: NDArray[Any]) -> Array:
        return np.asarray(np.bincount(self.of_row, per_row), dtype=np.float64)

    @property
    def counts(self) -> Array:
        return self.total(np.ones(len(self.of_row)))

    def scatter(self, deviations: Array) -> tuple[Array, Array]:
        """Return each site's sum of squares and its degrees of freedom, for standardized rows.

        Copies of a row, even rounded ones, get no freedom: they say nothing about the noise.
        """
        squares = self.total(deviations**2)
        return squares, np.where(squares > 1e-8, self.counts - 1, 0)

    def has_replicates(self, y: Array) -> bool:
        """Return whether rows at some site differ by more than rounding.

        If not, all repeats are copies, and a site's mean is no more precise than one of its rows.
        """
        means = self.merge(y, np.ones(len(y)))[0]
        deviations = y - means[self.of_row]
        return bool(self.scatter(deviations / spread_of(means, deviations))[1].any())

    def merge(self, y: Array, variances: Array) -> tuple[Array, Array]:
        """Return each site's weighted mean and its variance. Exact rows outweigh all others."""
        if len(self) == len(y):
            return y, variances
        least = np.full(len(self), np.inf)
        np.minimum.at(least, self.of_row, variances)
        weights = np.divide(least[self.of_row], variances, np.ones(len(y)), where=variances > 0)
        # Averaging differences keeps the mean of equal values exact.
        first = y[self.first_rows]
        total = self.total(weights)
        return first + self.total(weights * (y - first[self.of_row])) / total, least / total

    def without_near_copies(self, y: Array) -> Indices:
        """Return `by_position`, less sites that repeat another up to rounding in X and in y.

        Such a twin predicts its partner perfectly, which would pass for an absence of noise.
        """
        d = self.points.shape[1]
        table = np.column_stack([self.points, y[self.first_rows]])[self.by_position]
        medians, spreads = centers_and_spreads(table)
        cells = np.where(np.arange(table.shape[1]) < d, 0.02 * len(self) ** (-1 / d), 0.002)
        with np.errstate(over="ignore"):
            # An odd shift keeps points on a lattice away from the cells' edges.
            keys = np.floor((table - medians) / np.where(spreads > 0, spreads, 1) / cells + 0.371)
        return self.by_position[core.find_sites(keys)[0]]

    def conflict(self, y: Array, exact: Indices) -> tuple[int, int] | None:
        """Return two of the `exact` rows that share a site and differ by more than rounding."""
        first_exact = np.full(len(self), len(y))
        np.minimum.at(first_exact, self.of_row[exact], exact)
        partners = first_exact[self.of_row[exact]]
        differing = np.flatnonzero(np.abs(y[exact] - y[partners]) > 4 * EPSILON * np.abs(y[exact]))
        return (int(partners[differing[0]]), int(exact[differing[0]])) if len(differing) else None
