"""Decides which inputs to warp.

A warp stays only if the likelihood clearly supports it, and the warps together only if they also
lower the leave-one-out error. The likelihood alone can reward a warp for fitting the many small
values more closely, at the cost of the few large ones.
"""

import math

import numpy as np

from .._arrays import Array, Indices
from .._native import core
from .race import Race

_EVIDENCE_PER_WARP = 3.0
"""In units of log likelihood."""
_LEAST_PROMISE, _PROMISE_FOR_ALL_AXES = 2.0, 12.0
"""In the same units. Strong warps can hide weaker ones, so after a large promise all are tried."""
_ERROR_RATIO = 0.99
_PROBES = 24


def _leave_one_out_errors(race: Race) -> Array:
    return core.Likelihood(race.native, race.leader, race.best.parameters).leave_one_out_errors()


def _race_with(race: Race, axes: Indices) -> Race:
    return Race(race.problem, race.size, race.is_last, axes.tolist(), {})


def _warp_covariance(race: Race, curvature: Array) -> Array:
    covariance = np.linalg.inv(curvature + 1e-2 * np.eye(len(curvature)))
    return np.asarray(covariance[race.is_warp][:, race.is_warp], np.float64)


def _unwarped_start(plain: Race, race: Race) -> Array:
    start = np.zeros(len(race.neutral))
    start[~race.is_warp] = plain.best.parameters
    return start


def _promising_axes(plain: Race) -> Indices:
    """Judge by the slopes at no warps, and the Newton step that they suggest."""
    # A warp cannot change an axis with two values.
    points = plain.problem.points[: plain.size]
    is_inner = (points > points.min(axis=0)) & (points < points.max(axis=0))
    varied = np.flatnonzero(is_inner.any(axis=0))
    race = _race_with(plain, varied)
    slopes = core.Likelihood(race.native, plain.leader, _unwarped_start(plain, race)).slopes(
        _PROBES
    )
    pulls, covariance = slopes.gradient[race.is_warp], _warp_covariance(race, slopes.curvature)
    strengths = covariance @ pulls
    promise = pulls @ strengths / 2 - len(varied) / 2  # Chance gives half a unit per axis.
    if promise > (_PROMISE_FOR_ALL_AXES if plain.best.is_smoothing else _LEAST_PROMISE):
        return varied
    evidence = strengths**2 / (2 * covariance.diagonal())
    return varied[(evidence > _EVIDENCE_PER_WARP / 2) & (promise > _LEAST_PROMISE)]


def with_warps(plain: Race) -> Race | None:
    """Return a race that its leader has run with warps, if they help."""
    if not (math.isfinite(plain.best.value) and len(axes := _promising_axes(plain))):
        return None
    race = _race_with(plain, axes)
    race.run(plain.leader, [_unwarped_start(plain, race)])
    parameters = race.best.parameters
    variances = _warp_covariance(race, race.best.curvature).diagonal()
    kept = parameters[race.is_warp] ** 2 / (2 * variances) > _EVIDENCE_PER_WARP
    if not kept.any():
        return None
    if not kept.all():
        start = np.delete(parameters, np.flatnonzero(race.is_warp)[~kept])
        race = _race_with(plain, axes[kept])
        race.run(plain.leader, [start])
    if not plain.best.value - race.best.value > _EVIDENCE_PER_WARP * kept.sum():
        return None
    ratios = _leave_one_out_errors(race) / _leave_one_out_errors(plain)
    return race if np.log(ratios).mean() < math.log(_ERROR_RATIO) else None
