"""The low-rank kernel that some centers span, and the summary of rows in its features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Array, frozen
from .._kernels import Kernel
from .._machine import require_memory
from .._native import core
from .._sites import Sites
from .._system import with_rising_ridge

MOST_RANK = 20_000
MAX_DEFAULT_RANK = 4096

_LEAST_CANDIDATES = 8192
_CANDIDATES_PER_CENTER = 3
_REMOTE_CANDIDATES = 128
_VALUES_AT_ONCE = 2**22


def row_blocks(rows: int, width: int) -> list[slice]:
    """Cut rows into blocks whose matrices of this width take about 32 MB."""
    step = max(_VALUES_AT_ONCE // width, 384)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _require_room(rank: int, matrices: float = 8) -> None:
    """Refuse a rank whose square matrices cannot fit."""
    require_memory(8.0 * matrices * rank**2, f"A rank of {rank:,}", "Pass a lower rank.")


def _most_remote(kernel: Kernel, points: Array, start: int) -> Array:
    """Return the few points from `start` on that are least like the first ones."""
    rest = points[start:]
    if len(rest) <= _REMOTE_CANDIDATES:
        return rest
    basis = Basis(kernel, points[:_REMOTE_CANDIDATES])
    missed = [
        basis.missed_variance(rest[rows], basis.features(rest[rows]))
        for rows in row_blocks(len(rest), len(basis))
    ]
    return rest[np.argsort(-np.concatenate(missed), kind="stable")[:_REMOTE_CANDIDATES]]


class CenterChooser:
    """Draws centers by randomly pivoted Cholesky from the first and the most remote rows.

    `sample` must be in random order. Lower ranks give the first centers of higher ones.
    """

    def __init__(self, kernel: Kernel, sample: Array, most: int) -> None:
        count = max(_LEAST_CANDIDATES, _CANDIDATES_PER_CENTER * most)
        points = Sites.find(sample).points
        self._candidates = np.vstack([points[:count], _most_remote(kernel, points, count)])
        self.most = min(most, len(self._candidates))
        _require_room(self.most)
        diagonal = kernel._diagonal(self._candidates)
        native = kernel._native(sample.shape[1])
        self._native = core.Pivoting(native, self._candidates, diagonal, self.most)

    def first(self, rank: int) -> Array:
        return frozen(self._candidates[self._native.first(min(rank, self.most))])


def choose_centers(kernel: Kernel, X: Array, rank: int) -> Array:
    """Return `rank` rows of X, or fewer if a large sample of X has fewer distinct ones."""
    count = min(len(X), max(2**16, _CANDIDATES_PER_CENTER * rank))
    sample = X[np.random.default_rng(0).choice(len(X), count, replace=False)]
    return CenterChooser(kernel, sample, rank).first(rank)


@dataclass(frozen=True)
class Summary:
    """Σ w·t·t′ over some rows, where t holds a row's features, then 1, then its outputs."""

    moments: Array
    rank: int

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.moments + other.moments, self.rank)

    @property
    def gram(self) -> Array:
        """Ψ′WΨ, where Ψ is the features and then a column of ones."""
        return self.moments[: self.rank + 1, : self.rank + 1]

    @property
    def products(self) -> Array:
        """y′WΨ, with one row per output."""
        return self.moments[self.rank + 1 :, : self.rank + 1]

    @property
    def squares(self) -> Array:
        """y′Wy for each output."""
        return self.moments.diagonal()[self.rank + 1 :]


@dataclass(frozen=True)
class Basis:
    """The features φ(x) = L⁻¹K(centers, x), where LL′ = K(centers, centers) + jitter·I.

    K(x, z) − φ(x)·φ(z) is a positive semi-definite kernel. The function φ·v is a sum of kernel
    translates whose norm is at most |v|.
    """

    kernel: Kernel
    """Of height 1."""
    centers: Array
    least_jitter: float = 0.0

    def __len__(self) -> int:
        return len(self.centers)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return Basis, (self.kernel, self.centers, self.jitter)

    @cached_property
    def _factored(self) -> tuple[Any, float]:
        _require_room(len(self), matrices=0.5)
        native = self.kernel._native(self.centers.shape[1])
        height = max(float(self.kernel._diagonal(self.centers).max()), 1)

        def attempt(floor: float) -> tuple[Any, float]:
            jitter = max(floor * height, self.least_jitter)
            return core.NystromBasis(native, self.centers, jitter), jitter

        return with_rising_ridge(len(self), attempt)

    @property
    def jitter(self) -> float:
        """The least that lets the factorization succeed, and at least `least_jitter`."""
        return self._factored[1]

    def features(self, points: Array) -> Array:
        return self._factored[0].features(points)

    def missed_variance(self, points: Array, features: Array) -> Array:
        """Return P(x)² = K(x, x) − |φ(x)|²."""
        return np.maximum(
            self.kernel._diagonal(points) - np.einsum("ij,ij->i", features, features), 0
        )

    def whiten(self, rows: Array) -> Array:
        """Turn sums of K(centers, x), one per row, into the same sums of φ(x)."""
        return self._factored[0].whiten(rows)

    def center_weights(self, rows: Array) -> Array:
        """Turn weights of the features, one set per row, into weights of the centers."""
        return self._factored[0].center_weights(rows)

    def summarize(self, X: Array, y: Array, weights: Array) -> Summary:
        """Costs 2·rank² operations per row, in tiles. y has shape (rows, outputs)."""
        _require_room(len(self), matrices=3)
        return Summary(self._factored[0].summarize(X, y, weights), len(self))
