"""The ellipsoids at full rank.

Rounding makes the factorization that of a slightly different matrix. A ridge above the
difference makes that matrix a kernel's too, and one whose unit ball holds the true kernel's.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Array, Indices, root_mean_square
from .._kernels import Kernel
from .._model import Model
from .._native import core
from .._system import System
from .distance import Distance
from .enclosure import Enclosure, Enclosures, Needs, NoiseLimit, Reach, Size
from .factorization import Factorization
from .nearby_fits import SPAN, NearbyFits
from .rounding import EPSILON, entry_error, norm_range, prediction_error
from .sample import Sample
from .shared_cache import SharedCache

_MOST_KEPT_BYTES = 2**27
_FEWEST_SCREENED_SITES = 128
_TEST_ALPHAS = 8.0 ** -np.arange(16)
"""`narrowed` may pick any of these after seeing the data, and pays for the choice."""


class DenseEnclosure(Enclosure):
    center: Model

    def __init__(self, family: "DenseEnclosures", alpha: float, padded: bool = True) -> None:
        """Without padding, only `norm_proven_by` holds."""
        sample, error = family.sample, family.entry_error
        self.alpha, self._kernel, self._sample, self._error = alpha, family.kernel, sample, error
        self._least_alpha = family.least_alpha
        self._factorization = family.factorize(alpha, padded)
        self.system = self._factorization.system
        solution = self.system.solve(sample.site_means)
        self.center = self._expansion(solution.weights, solution.offset)
        self.residual = root_mean_square(solution.residuals, sample.site_weights)
        self._misfit, sizes = solution.misfit, family.diagonal(alpha)
        self._rounding = 2 * error * math.sqrt(float((sizes / self.system.ridge).sum()))
        shift = abs(solution.offset - sample.median)
        self._whitened = solution.misfit + shift / self._factorization.offset_deviation

    def _expansion(self, weights: Array, offset: float = 0) -> Model:
        return Model(self._kernel, self._sample.sites.points, weights, offset)

    def size(self, limit: NoiseLimit) -> Size:
        noise = limit.delta / math.sqrt(self.alpha)
        return Size(noise, self._misfit, self._rounding, self._whitened)

    @cached_property
    def _nearby(self) -> NearbyFits:
        return NearbyFits(self.system, self._sample, self.alpha, self._least_alpha)

    def nearest_residual(self, delta: float) -> float:
        return self._nearby.nearest(delta)[1]

    def norm_proven_by(self, fit: Model, limit: NoiseLimit) -> float:
        return Distance.of(fit, norm_range(fit)[1], self._sample, limit.delta).least_norm

    def least_norm(self, limit: NoiseLimit) -> float:
        shift = self._nearby.nearest(limit.delta)[0]
        return self.norm_proven_by(self._expansion(self._nearby.weights(shift)), limit)

    def reach(
        self, points: Array, given: Array, rounding: float, limit: NoiseLimit, needs: Needs = None
    ) -> Reach:
        diagonal = self._kernel._diagonal(points)

        def compute_spreads(variances: Array, rows: Indices | slice = slice(None)) -> Array:
            return np.sqrt(variances * (1 + 8 * self._rounding) + 4 * self._error * diagonal[rows])

        if needs is None or (needs and len(self.system.points) < _FEWEST_SCREENED_SITES):
            variances, needs = self.system.variance(points), ()
        elif needs:
            solves = self._factorization.get_point_solves(points)
            variances = solves.bound_variances(self._factorization.screen, len(points))
        else:
            solves = self._factorization.get_point_solves(points)
            variances = solves.compute_variances(np.arange(len(points)))
        spreads, heights = compute_spreads(variances), np.sqrt(diagonal)
        gaps = self.center.predict(points) - given
        rounding += prediction_error(self.center, self.system.points)
        reach = Reach(self.size(limit), spreads, gaps, heights, 0.0, rounding * heights.clip(1))
        is_final = np.zeros(len(points), dtype=bool)
        for need in needs:
            rows = np.flatnonzero(need(reach, is_final) & ~is_final)
            exact = compute_spreads(solves.compute_variances(rows), rows)
            spreads[rows], is_final[rows] = np.minimum(spreads[rows], exact), True
        return reach

    def covariance(self, points: Array, subset: Indices, weights: Array) -> tuple[Any, float]:
        white, shares = self._factorization.get_point_solves(points).project(subset)
        native, points = self._kernel._native(points.shape[1]), points[subset]
        matrix = core.WeightedCovariance(native, points, white, shares[:, None], weights)
        return matrix, 4 * (self._error + entry_error(self._kernel, points))


class DenseEnclosures(Enclosures):
    span = SPAN

    def __init__(self, kernel: Kernel, sample: Sample, cache: SharedCache | None = None) -> None:
        super().__init__(kernel, sample, cache)
        n = len(sample.sites)
        self.entry_error = entry_error(kernel, sample.sites.points) + EPSILON * (n + 8) / 2
        self.least_alpha = self.entry_error * n * float(sample.site_weights.max()) / 8
        self.most_kept = max(_MOST_KEPT_BYTES // (4 * n**2), 1)
        self.point_cost, self.is_cheap = float(n) * (n + 200), n <= 1500

    def diagonal(self, alpha: float) -> Array:
        return self.kernel._diagonal(self.sample.sites.points) + alpha / self.sample.site_weights

    def padding(self, alpha: float) -> Array:
        """Return three times what rounding can take from the matrix, as a ridge."""
        return 3 * len(self.sample.sites) * self.entry_error * self.diagonal(alpha)

    def factorize(self, alpha: float, padded: bool = True) -> Factorization:
        def compute_factorization() -> Factorization:
            sites, padding = self.sample.sites, self.padding(alpha)
            ridge = alpha / self.sample.site_weights + padding * padded
            system = System.factorize(self.kernel, sites.points, ridge, True)
            return Factorization(system, padding, sites.by_position)

        return self.share_result((alpha, padded), compute_factorization)

    def _make(self, alpha: float) -> DenseEnclosure:
        return DenseEnclosure(self, alpha)

    def interpolation_norm(self, limit: NoiseLimit) -> float:
        enclosure = DenseEnclosure(self, 1e-3 * self.least_alpha, padded=False)
        return enclosure.norm_proven_by(enclosure.center, limit)

    def narrowed(
        self, limit: NoiseLimit, failure: float, min_norm: float
    ) -> tuple[Enclosures, NoiseLimit]:
        sample, deviation = self.sample, self.sample.deviation
        wanted = 2 * math.log(deviation / max(min_norm, deviation))
        alpha = float(_TEST_ALPHAS[np.abs(np.log(_TEST_ALPHAS) - wanted).argmin()])
        if alpha < self.least_alpha:
            return self, limit
        doubled = self.factorize(2 * alpha).system.native.log_determinant()
        test = self._make(alpha)
        freedom = len(sample.sites) * math.log(2) - doubled + test.system.native.log_determinant()
        freedom += 2 * float(self.padding(alpha) @ sample.site_weights) / alpha
        surplus = deviation * math.sqrt(2 * freedom + 4 * math.log(len(_TEST_ALPHAS) / failure))
        size = test.size(NoiseLimit(0))
        fitted = math.sqrt(alpha) * (size.misfit + size.allowance(0)) + sample.rounding
        delta = math.hypot(fitted, surplus) + sample.rounding
        return self, NoiseLimit(delta, is_narrowed=True) if delta < limit.delta else limit
