"""Detects signal that a fit has treated as noise.

A search that starts from long length scales, or runs on a sparse subset, can converge where an
oscillation counts as noise. The likelihood is flat there, but nearby residuals are correlated.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._native import core

NEGLIGIBLE_RESIDUAL = 1e-3
"""RMS residuals below this fraction of the standard deviation of y are not examined."""

_MIN_Z_SCORE = 5.0
_MIN_ANTICORRELATION = 0.6
MIN_POINT_COUNT = 32
_MAX_SUBSET_SIZE = 6
_MAX_PAIRED_AXES = 12


@dataclass(frozen=True)
class Autocorrelation:
    correlation: float
    """An estimate of the fraction of the residual variance that is a function of the inputs."""
    radii: Array
    """Per axis, the distance over which residuals are correlated, or 0 if it plays no part."""


def _list_axis_subsets(length_scales: Array, is_thorough: bool) -> list[list[int]]:
    """Return each axis alone, and groups of the axes with the shortest length scales."""
    axes = np.argsort(length_scales, kind="stable").tolist()
    subsets = [[axis] for axis in axes]
    subsets += [
        axes[:size] for size in range(2, min(len(axes), _MAX_SUBSET_SIZE if is_thorough else 3) + 1)
    ]
    if is_thorough:
        subsets += map(list, list(itertools.combinations(axes[:_MAX_PAIRED_AXES], 2))[1:])
    return subsets


def _raise_to_resolution(radii: Array, points: Array) -> Array:
    """Return radii of at least the smallest step of each axis. Tied coordinates alone give 0."""
    result = radii.copy()
    for axis in np.flatnonzero(radii):
        result[axis] = max(radii[axis], np.diff(np.unique(points[:, axis])).min())
    return result


def find_autocorrelation(
    points: Array, residuals: Array, length_scales: Array, is_thorough: bool = False
) -> list[Autocorrelation | None]:
    """Test each row of `residuals`, whose RMS must be at most about 1, at points in random order.

    `length_scales`, relative to the spreads of the axes, decide which axes are tested together.
    A thorough test adds larger groups and pairs of axes, and accepts negative correlation. It suits
    large residuals only, since those of a fit that nearly interpolates alternate in sign.
    """
    if len(points) < MIN_POINT_COUNT or not len(residuals):
        return [None] * len(residuals)
    subsets = _list_axis_subsets(length_scales, is_thorough)
    min_anticorrelation = _MIN_ANTICORRELATION if is_thorough else np.inf
    return [
        Autocorrelation(found.correlation, _raise_to_resolution(found.radii, points))
        if found
        else None
        for found in core.find_autocorrelation(
            points, residuals, subsets, _MIN_Z_SCORE, min_anticorrelation
        )
    ]
