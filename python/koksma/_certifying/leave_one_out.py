"""Leave-one-out quantities of a dense posterior, by Cholesky or by one eigendecomposition."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Indices
from .._interruptible import interruptibly
from .._machine import memory_limit
from .._native import core
from .._posterior import Posterior
from .._system import System
from .shared_cache import SharedCache

_MIN_DISTINCT_RIDGES = 16
"""An eigendecomposition costs about as much as ten factorizations with their solves."""
_MIN_POINTS, _MAX_POINTS = 200, 6000
_MAX_CONDITION = 1e10


@dataclass(frozen=True)
class LeaveOneOut:
    ridge: Array
    precisions: Array
    """The diagonal of P, the matrix that takes the values to the weights."""
    probe_variance: float
    """The mean posterior variance at the probes."""
    solve_weights: Callable[[Array], Array]
    nbytes: int = 0


def select_unique_points(posterior: Posterior, output: int) -> tuple[Indices, Array, Array]:
    """Return the indices of the unique points less near copies, and their means and ridges."""
    sites = posterior.sites
    indices = sites.without_near_copies(posterior.y[:, [output]])
    if len(indices) == len(sites):
        indices = np.arange(len(sites))
    means, ridge = sites.merge(posterior.y[:, output], posterior.ridges[:, output])
    return indices, means[indices], ridge[indices]


def _get_spectrum_key(posterior: Posterior, indices: Indices, ridge: Array) -> Hashable:
    """Equal keys mean systems that differ only by a factor on the ridge. None matches nothing."""
    if ridge.min() * _MAX_CONDITION < len(ridge) or not _MIN_POINTS <= len(ridge) <= _MAX_POINTS:
        return None
    ratios = (ridge / ridge.min()).clip(max=1e30).astype(np.float32)
    points = posterior.sites.points[indices]
    return posterior.kernel, posterior.offset, points.tobytes(), ratios.tobytes()


class _Spectrum:
    """(G + t·diag(ratios))⁻¹ = V·diag(1 / (eigenvalues + t))·V′ for every t."""

    def __init__(self, posterior: Posterior, indices: Indices, ridge: Array) -> None:
        self._kernel, self._points = posterior.kernel, posterior.sites.points[indices]
        scales = np.sqrt(ridge.min() / ridge)
        gram = self._kernel._matrix(self._points, self._points)
        gram *= np.outer(scales, scales)
        self._eigenvalues, vectors = interruptibly(np.linalg.eigh, gram)
        self._vectors = np.ascontiguousarray(vectors.T * scales)
        """V′."""
        self._squares = self._vectors**2
        self._ones = self._vectors.sum(axis=1) if posterior.offset else None

    def project(self, probes: Array) -> Array:
        return core.products(self._kernel._matrix(probes, self._points), self._vectors)

    def compute_leave_one_out(self, ridge: Array, probes: Array, projections: Array) -> LeaveOneOut:
        inverses = 1 / (self._eigenvalues + ridge.min())
        precisions, variances = inverses @ self._squares, self._kernel._diagonal(probes)
        variances -= projections**2 @ inverses
        offset_weights = np.zeros(len(ridge))
        if self._ones is not None:
            deviation = float(inverses @ self._ones**2) ** -0.5
            coefficients = deviation * inverses * self._ones
            offset_weights = coefficients @ self._vectors
            variances += (deviation - projections @ coefficients) ** 2

        def solve_weights(values: Array) -> Array:
            weights = (inverses * (self._vectors @ values)) @ self._vectors
            return weights - offset_weights * (offset_weights @ values)

        variance = float(np.maximum(variances, 0).mean())
        return LeaveOneOut(ridge, precisions - offset_weights**2, variance, solve_weights)


class LeaveOneOutSolver:
    """Serves each output of `posterior`, and any other posterior without sharing."""

    def __init__(self, posterior: object, cache: SharedCache | None) -> None:
        """Call this outside `one_blas_thread`, so that LAPACK can use every core."""
        self._cache = cache
        self._spectra: dict[Hashable, _Spectrum] = {}
        if not isinstance(posterior, Posterior) or posterior.is_large:
            return
        output_count = posterior.y.shape[1]
        if output_count < _MIN_DISTINCT_RIDGES or 200 * len(posterior.sites) ** 2 > memory_limit():
            return
        groups: dict[Hashable, dict[float, tuple[Indices, Array]]] = defaultdict(dict)
        for output in range(output_count):
            indices, _, ridge = select_unique_points(posterior, output)
            if key := _get_spectrum_key(posterior, indices, ridge):
                groups[key][float(ridge.min())] = indices, ridge
        key = max(groups, key=lambda key: len(groups[key]), default=None)
        if len(groups[key]) >= _MIN_DISTINCT_RIDGES:
            self._spectra[key] = _Spectrum(posterior, *groups[key].popitem()[1])

    def solve(
        self, posterior: Posterior, indices: Indices, ridge: Array, probes: Array
    ) -> LeaveOneOut:
        """`posterior` has one output. `select_unique_points` gives `indices` and `ridge`."""
        cache, points = self._cache, posterior.sites.points[indices]
        if cache and (spectrum := self._spectra.get(_get_spectrum_key(posterior, indices, ridge))):
            key: Hashable = spectrum, probes.tobytes()
            projections = cache.get_or_compute(key, lambda: spectrum.project(probes))
            return spectrum.compute_leave_one_out(ridge, probes, projections)

        def compute_by_cholesky() -> LeaveOneOut:
            system, means = posterior.factored.get(0, (None, ridge))
            if not (
                isinstance(system, System) and len(means) == len(posterior.sites) == len(ridge)
            ):
                system = System.factorize(posterior.kernel, points, ridge, posterior.offset)
            return LeaveOneOut(
                system.ridge,
                system.precision_diagonal(),
                float(system.variance(probes).mean()),
                lambda values: system.solve(values).weights,
                4 * len(ridge) ** 2,
            )

        if cache is None:
            return compute_by_cholesky()
        key = (
            posterior.kernel,
            posterior.offset,
            points.tobytes(),
            ridge.tobytes(),
            probes.tobytes(),
        )
        return cache.get_or_compute(key, compute_by_cholesky)
