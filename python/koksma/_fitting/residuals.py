"""Measures the size of a fit's residuals, and the part of them that is signal."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array, Indices, root_mean_square
from .._kernels import Atoms, Stationary
from .._tuning.autocorrelation import NEGLIGIBLE_RESIDUAL, Autocorrelation, find_autocorrelation
from .rows import Rows

MAX_NOISE_FACTOR = 3.0
"""By which residuals may exceed a stated noise level, since that is often a rough figure."""

_MIN_RESIDUAL_FOR_THOROUGH_TEST = 0.1
"""From this fraction of the standard deviation of y, the fitted length scales may not show which
axes matter, so more subsets of axes are tested."""


@dataclass(frozen=True)
class ResidualSummary:
    """One output. Variances are weighted as in ‖·‖_ω, and are fractions of that of y."""

    scale: float
    """The standard deviation of y, or 1 if y is constant."""
    variance: float
    signal_variance: float
    """The part of `variance` that nearby rows share."""
    radii: Array | None
    """The distances over which they share it, if they do."""


def compute_variance_limit(row_count: int) -> float:
    """Return a value that the mean square of standard normal errors exceeds with probability below
    1e-5, by the χ² inequality of Laurent and Massart."""
    return 1 + 2 * math.sqrt(12 / row_count) + 24 / row_count


def get_locations(rows: Rows) -> Array:
    """Return the unique points, or for an operator the centroid of each observation."""
    if rows.operator is None:
        return rows.sites.points
    weights = np.abs(rows.operator)
    return weights @ rows.X / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


def _detect_signal(
    rows: Rows, values: Array, kernel: Atoms, is_thorough: bool
) -> list[Autocorrelation | None]:
    """Test each row of `values`, which has one entry per unique point, for autocorrelation."""
    points, d = get_locations(rows), rows.X.shape[1]
    length_scales = np.zeros(d)
    if isinstance(kernel, Stationary):
        with np.errstate(over="ignore", divide="ignore"):
            length_scales = kernel.axis_lengths(d) / np.ptp(points, axis=0)

    def test_points(indices: Indices) -> list[Autocorrelation | None]:
        order = np.random.default_rng(0).permutation(indices)
        subset = np.ascontiguousarray(values[:, order])
        return find_autocorrelation(points[order], subset, length_scales, is_thorough)

    results = test_points(rows.sites.by_position)
    if any(results) and rows.operator is None:  # Rounded copies of a row share its noise too.
        return test_points(rows.sites.without_near_copies(rows.y))
    return results


def summarize_residuals(rows: Rows, residuals: Array, kernel: Atoms) -> list[ResidualSummary]:
    """`residuals` has the shape of `rows.y`, and `kernel` is that of the fit."""
    summaries, tested, point_residuals = [], [], []
    for k, y in enumerate(rows.y.T):
        weights = rows.weights(k)
        scale = root_mean_square(y - y[0] - weights @ (y - y[0]), weights)
        relative = (residuals[:, k] / scale).clip(-1e30, 1e30) if scale else np.zeros(len(y))
        summaries.append(ResidualSummary(scale or 1.0, float(weights @ relative**2), 0.0, None))
        if summaries[k].variance >= NEGLIGIBLE_RESIDUAL**2:
            totals = np.maximum(rows.sites.total(weights), 1e-300)
            tested.append(k)
            point_residuals.append(rows.sites.total(weights * relative) / np.sqrt(totals))
    if not tested:
        return summaries
    is_thorough = (
        max(summary.variance for summary in summaries) >= _MIN_RESIDUAL_FOR_THOROUGH_TEST**2
    )
    results = _detect_signal(rows, np.array(point_residuals), kernel, is_thorough)
    for k, values, found in zip(tested, point_residuals, results, strict=True):
        if found:
            signal_variance = found.correlation * float(values @ values)
            summaries[k] = replace(summaries[k], signal_variance=signal_variance, radii=found.radii)
    return summaries
