"""The ellipsoids for many rows, from a Nyström kernel and the part of K that it misses."""

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Array, Indices
from .._interruptible import interruptibly
from .._kernels import Kernel
from .._large.basis import Basis, choose_centers, row_blocks
from .._native import core
from .._quantiles import chi_square_quantile
from .enclosure import Enclosure, Enclosures, Needs, NoiseLimit, Reach, Size
from .rounding import EPSILON, entry_error
from .sample import Sample, root_of_difference
from .shared_cache import SharedCache

_RANKS = (128, 256, 512, 1024, 2048)
_PROBES = 1000


def _choose_basis(kernel: Kernel, sample: Sample, centers: Array) -> tuple[Basis, float]:
    """Return the first basis that misses nothing of note, or else the largest, and its rounding."""
    points = sample.sites.points
    probes = points[:: max(len(points) // _PROBES, 1)]
    box = np.array([points.min(axis=0), points.max(axis=0)])
    height = max(float(kernel._diagonal(centers).max()), 1)
    negligible = 0.1 * min(sample.deviation / (sample.spread or math.inf), 1) ** 2
    for rank in _RANKS:
        error = entry_error(kernel, box) + EPSILON * (rank + 8) / 2
        basis = Basis(kernel, centers[:rank], 3 * rank * error * height)
        missed = basis.missed_variance(probes, basis.features(probes)).mean()
        if rank >= len(centers) or missed <= max(negligible, basis.jitter):
            break
    return basis, error


@dataclass(frozen=True)
class _Moments:
    """The weighted moments of the features, and of each output in units of its spread."""

    mean: Array
    trace: float
    values: Array
    vectors: Array
    """The eigenvectors of the features' covariance, one per row."""
    products: Array
    squares: Array

    @classmethod
    def compute(cls, basis: Basis, samples: Iterable[Sample]) -> "_Moments":
        """The samples must differ only in y."""
        columns = []
        for sample in samples:
            columns.append(sample.centered_means / (sample.spread or 1.0))
        summary = basis.summarize(
            sample.sites.points, np.column_stack(columns), sample.site_weights
        )
        gram, mean = summary.gram[:-1, :-1], summary.gram[-1, :-1].copy()
        values, vectors = interruptibly(np.linalg.eigh, gram - np.outer(mean, mean))
        return cls(
            mean, float(gram.trace()), np.maximum(values, 0), np.ascontiguousarray(vectors.T),
            summary.products[:, :-1].copy(), summary.squares.copy(),
        )  # fmt: skip

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + self.products.nbytes


class LowRankEnclosure(Enclosure):
    def __init__(self, family: "LowRankEnclosures", alpha: float) -> None:
        self.alpha, self._family = alpha, family
        self._kept = alpha / (family.values + alpha)
        """The share of each direction that the data leave open."""
        self._coefficients = family.products / (family.values + alpha)
        square = family.square - float(self._coefficients @ family.products)
        self._misfit = family.scale * math.sqrt(max(square, 0) / alpha)
        residual = square - alpha * float(self._coefficients @ self._coefficients)
        # The best lower bound on the norm lies where this equals δ.
        self.residual = family.scale * math.sqrt(max(residual, 0)) * (1 - family.missed / alpha)

    def size(self, limit: NoiseLimit) -> Size:
        family = self._family
        noise = limit.delta / math.sqrt(self.alpha - family.missed)
        inflation = 32 * family.rounding / min(self.alpha, 1)
        return Size(noise, self._misfit, family.rounding, self._misfit, inflation)

    def least_norm(self, limit: NoiseLimit) -> float:
        size = self.size(limit)
        misfit = size.misfit / (1 + size.inflation) - size.allowance(size.misfit)
        return root_of_difference(misfit, size.noise)

    def reach(
        self, points: Array, given: Array, rounding: float, limit: NoiseLimit, needs: Needs = None
    ) -> Reach:
        family = self._family
        spreads, values, unseen = np.empty((3, len(points)))
        for rows in row_blocks(len(points), len(family.basis)):
            table = family.share_result(
                (family.basis.centers.tobytes(), points[rows].tobytes()),
                partial(family.project, points[rows]),
            )
            coordinates, unseen[rows] = table[:, :-1], table[:, -1]
            values[rows] = coordinates @ self._coefficients
            spreads[rows] = np.sqrt(coordinates**2 @ self._kept + self.alpha)
        squares = family.kernel._diagonal(points)
        return Reach(
            self.size(limit),
            spreads,
            family.offset + family.scale * values - given,
            np.sqrt(squares).clip(1),
            np.sqrt(unseen + 4 * family.entry_error * squares),
            np.full(len(points), rounding + 2 * family.sample.rounding),
        )

    def covariance(self, points: Array, subset: Indices, weights: Array) -> tuple[Any, float]:
        points = points[subset]
        roots = self._family.project(points)[:, :-1] * np.sqrt(self._kept)
        roots = np.column_stack([roots, np.full(len(points), math.sqrt(self.alpha))])
        matrix = core.WeightedCovariance(None, points, np.zeros((len(points), 1)), roots, weights)
        return matrix, 4 * self._family.rounding * max(self.alpha, 1)


class LowRankEnclosures(Enclosures):
    """In the eigenvectors of the centered features' moments, every α is diagonal."""

    most_kept = 8
    assumptions = ("LAPACK's eigenvectors have no more than their usual backward error.",)

    def __init__(
        self,
        kernel: Kernel,
        sample: Sample,
        operations: float,
        most_rank: int = _RANKS[-1],
        cache: SharedCache | None = None,
    ) -> None:
        super().__init__(kernel, sample, cache)
        affordable = min(max(math.sqrt(operations / (2 * len(sample.sites))), _RANKS[1]), most_rank)
        most = max(rank for rank in _RANKS if rank <= affordable)
        points, weights = sample.sites.points, sample.site_weights
        centers = self.share_result(("centers", most), lambda: choose_centers(kernel, points, most))
        self.basis, self.entry_error = _choose_basis(kernel, sample, centers)
        rank = len(self.basis)
        self.scale = sample.spread or 1.0
        self.offset = float(sample.site_means[0] - sample.centered_means[0])
        moments, output = self._compute_moments()
        self.mean, self.values, self.vectors = moments.mean, moments.values, moments.vectors
        height = sum(
            float(weights[rows] @ kernel._diagonal(points[rows]))
            for rows in row_blocks(len(points), points.shape[1])
        )
        self.rounding = EPSILON * (4000 + len(points) / 500 + 8 * rank) * max(height, 1)
        self.missed = height * (1 + 4 * self.entry_error) - moments.trace + self.rounding
        """t, which bounds the mean of P² over the rows."""

        self.products = self.vectors @ moments.products[output]
        self.square = float(moments.squares[output])
        self.least_alpha = 1.05 * self.missed + 100 * self.rounding
        self.point_cost = 3.0 * rank**2

    def _compute_moments(self) -> tuple[_Moments, int]:
        """Return those of all outputs if they have these rows, and the index of this output."""
        sample, y = self.sample, self._cache.y if self._cache else None
        if y is not None and len(sample.noise.levels) == 1 and len(y) == len(sample.y):
            for output in np.flatnonzero((y == sample.y[:, None]).all(axis=0)).tolist():
                samples = (Sample(sample.X, column, sample.noise) for column in y.T)
                key = "moments", self.basis.centers.tobytes()
                return self.share_result(
                    key, partial(_Moments.compute, self.basis, samples)
                ), output
        return _Moments.compute(self.basis, [sample]), 0

    def project(self, points: Array) -> Array:
        """Return each point's coordinates in the eigenvectors, and P² in a last column."""
        features = self.basis.features(points)
        coordinates = core.products(features - self.mean, self.vectors)
        return np.column_stack([coordinates, self.basis.missed_variance(points, features)])

    def _make(self, alpha: float) -> LowRankEnclosure:
        return LowRankEnclosure(self, alpha)

    def narrowed(
        self, limit: NoiseLimit, failure: float, min_norm: float
    ) -> tuple[Enclosures, NoiseLimit]:
        """Keep only the leading directions of the data. The noise along them is χ² too."""
        deviation = self.sample.deviation
        wanted = (deviation / max(min_norm, deviation)) ** 2
        is_kept = self.values > max(wanted, self.missed / 10, 1000 * self.rounding)
        leading = copy.copy(self)
        leading.values, leading.products = self.values * is_kept, self.products * is_kept
        leading.square = float((self.products[is_kept] ** 2 / self.values[is_kept]).sum())
        choices = sum(rank + 1 for rank in _RANKS)
        delta = deviation * math.sqrt(
            chi_square_quantile(int(is_kept.sum()) + 1, failure / choices)
        )
        # Rounding leaks this much of the data into the weakest direction.
        delta += self.rounding * self.scale / math.sqrt(self.values[is_kept].min(initial=1))
        # The directions are orthonormal to within a thousandth.
        leading.missed *= 1.002
        delta = 1.001 * (delta + self.sample.rounding)
        return leading, NoiseLimit(delta, is_narrowed=True, is_partial=True)
