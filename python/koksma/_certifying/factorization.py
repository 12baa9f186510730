"""The part of a dense ellipsoid that does not depend on y: its system, and solves with it."""

from functools import cached_property

import numpy as np

from .._arrays import Array, Indices
from .._system import System

_MAX_PROJECTED_POINTS, _MAX_PROJECTED_VALUES = 4096, 2**23
"""Past these, a variance is computed without keeping the solve behind it."""


class PointSolves:
    """Computes the posterior at some points on demand, and keeps it. Indices refer to `points`."""

    def __init__(self, system: System, points: Array) -> None:
        self._system, self.points = system, points[:0]
        self._variances, self._upper_variances, self._offset_shares = np.empty((3, 0))
        self._blocks: list[Array] = []
        self._block_indices, self._row_indices = np.empty((2, 0), dtype=np.int32)
        """Each point's block and its row in that, or −1 if its solve is not kept."""
        self.extend(points)

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + 40 * len(self.points) + sum(b.nbytes for b in self._blocks)

    def extend(self, points: Array) -> None:
        """`points` and `self.points` must agree as far as both go."""
        if (new_count := len(points) - len(self.points)) > 0:
            self.points = points
            self._variances = np.append(self._variances, np.full(new_count, np.nan))
            self._offset_shares = np.append(self._offset_shares, np.empty(new_count))
            unsolved = np.full(new_count, -1, dtype=np.int32)
            self._block_indices = np.append(self._block_indices, unsolved)
            self._row_indices = np.append(self._row_indices, unsolved)

    def _add_block(self, indices: Indices, white: Array) -> None:
        self._block_indices[indices] = len(self._blocks)
        self._row_indices[indices] = np.arange(len(indices))
        self._blocks.append(white)

    def _solve(self, indices: Indices) -> None:
        if not len(indices := indices[self._block_indices[indices] < 0]):
            return
        points = self.points[indices]
        parts = self._system.native.explained(self._system.cross(points))
        self._add_block(indices, white := parts.white)
        self._offset_shares[indices] = parts.offset_share
        variances = self._system.kernel._diagonal(points) - np.einsum("ij,ij->i", white, white)
        self._variances[indices] = np.maximum(variances + parts.offset_share**2, 0)

    def project(self, indices: Indices) -> tuple[Array, Array]:
        """Return the core's `white` and `offset_share` for these points."""
        self._solve(indices)
        block_indices, rows = self._block_indices[indices], self._row_indices[indices]
        white = self._blocks[-1]
        if len(self._blocks) > 1 or not np.array_equal(rows, np.arange(len(white))):
            white = np.empty((len(indices), white.shape[1]))
            for index, block in enumerate(self._blocks):
                white[block_indices == index] = block[rows[block_indices == index]]
        # The next output needs nearly the same points, and few of the other rows.
        self._blocks, self._block_indices[:] = [], -1
        self._add_block(indices, white)
        return white, self._offset_shares[indices]

    def compute_variances(self, indices: Indices) -> Array:
        missing = indices[np.isnan(self._variances[indices])]
        max_count = min(_MAX_PROJECTED_POINTS, _MAX_PROJECTED_VALUES // len(self._system.points))
        if len(missing) <= max_count:
            self._solve(missing)
        else:
            self._variances[missing] = self._system.variance(self.points[missing])
        return self._variances[indices]

    def bound_variances(self, screen: System, count: int) -> Array:
        """Return the variances under `screen` at the first `count` points."""
        if len(points := self.points[len(self._upper_variances) : count]):
            self._upper_variances = np.append(self._upper_variances, screen.variance(points))
        return self._upper_variances[:count]


class Factorization:
    def __init__(self, system: System, padding: Array, point_order: Indices) -> None:
        self.system, self._padding, self._point_order = system, padding, point_order
        self._point_solves: list[PointSolves] = []

    @property
    def nbytes(self) -> int:
        return 5 * len(self.system.points) ** 2 + sum(s.nbytes for s in self._point_solves)

    @cached_property
    def offset_deviation(self) -> float:
        zeros = np.zeros((1, len(self.system.points)))
        return float(self.system.native.explained(zeros).offset_share[0])

    @cached_property
    def screen(self) -> System:
        """The system of a quarter of the rows, whose variance bounds the full one from above."""
        sites, ridge = self.system.points, self.system.ridge + self._padding
        rows = np.random.default_rng(0).permutation(self._point_order)[: len(sites) // 4]
        return System.factorize(self.system.kernel, sites[rows], ridge[rows], True)

    def get_point_solves(self, points: Array) -> PointSolves:
        """Outputs draw different numbers of points from one sequence, so a prefix matches too."""
        for solves in self._point_solves:
            if np.array_equal(solves.points[: len(points)], points[: len(solves.points)]):
                solves.extend(points)
                return solves
        self._point_solves.append(PointSolves(self.system, points))
        return self._point_solves[-1]
