"""An estimate of the RMS error against the noise-free function."""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, root_mean_square
from .._kernels import Kernel, Stationary
from .._large.posterior import LowRankPosterior
from .._posterior import Posterior
from .._system import center_and_scale
from .leave_one_out import LeaveOneOutSolver, select_unique_points
from .sample import Sample
from .validation import Validation

# These were chosen on fits of standard test functions. benchmarks/study_estimate.py checks them.
_OPTIMISM_PER_PARAMETER = 3.0
_GAUSSIAN_FACTOR, _OTHER_FACTOR = 1.2, 0.95
_TRUST_IN_RESIDUALS = 0.75

_MOST_BOX_VARIANCE = 8.0


@dataclass(frozen=True)
class Probes:
    """Points at which the error is wanted."""

    points: Array
    source: str
    """"inputs" for draws from them, "box" if the rows look uniform on one, or else "rows"."""

    def variance(self, here: float, at_rows: float) -> float:
        """Choose between the mean variance at the points and that of rows left out."""
        is_like_rows = self.source == "box" and here <= _MOST_BOX_VARIANCE * at_rows
        return max(here if self.source == "inputs" or is_like_rows else at_rows, 1e-16)


def _flattery(kernel: Kernel, is_tuned: bool, dimension: int, rows: int) -> float:
    """Return the usual ratio of the true error to the one that a fit expects of itself."""
    if not isinstance(kernel, Stationary):
        return _OTHER_FACTOR
    parameters = int(np.isfinite(kernel.axis_lengths(dimension)).sum())
    parameters += 0 if kernel.warps is None else int(np.count_nonzero(kernel.warps[:, 2]))
    tuning = 1 + _OPTIMISM_PER_PARAMETER * min(is_tuned * parameters / rows, 1)
    return tuning * (_GAUSSIAN_FACTOR if math.isinf(kernel.nu) else _OTHER_FACTOR)


def _blend(expected: float, residual: float, noise: float, doubt: float) -> float:
    """Weigh an expected error against an RMS residual less its noise, each by its precision.

    `doubt` is the relative standard error of the mean squared residual.
    """
    if not (unit := max(expected, residual, noise)) or unit == math.inf:
        return residual
    prior, square = (expected / unit) ** 2, (residual / unit) ** 2
    seen, spread = max(square - (noise / unit) ** 2, 0), doubt * square
    prior_spread = max(prior, seen - 2 * spread)
    trust = 1 / (1 + min(spread / prior_spread, 1e100) ** 2) if prior_spread else 0.0
    return unit * math.sqrt(prior + trust * (seen - prior))


def _dense_estimate(
    posterior: Posterior, sample: Sample, probes: Probes, is_tuned: bool, solver: LeaveOneOutSolver
) -> float:
    """Rescale the posterior's variance to match the leave-one-out residuals."""
    sites, y = posterior.sites, posterior.y[:, 0]
    kept, means, ridge = select_unique_points(posterior, 0)
    if len(kept) == 1:
        return math.inf
    system = solver.solve(posterior, kept, ridge, probes.points)
    centered = means - center_and_scale(means, posterior.offset)[0]
    scale = root_mean_square(centered) or float(sample.levels.max()) or 1.0
    noise = (np.minimum(sample.levels, 1e30 * min(scale, 1e270)) / scale) ** 2
    if not (sample.noise.stated or sites.has_replicates(y)):
        noise = noise * sites.counts[sites.of_row]  # The estimated level is then a site's.
    noise = sites.merge(y, noise)[1][kept]
    shares = sites.counts[kept] / sites.counts[kept].sum()

    precisions = system.precisions
    residuals = (system.solve_weights(centered / scale) / precisions).clip(-1e30, 1e30)
    variances = (1 / precisions - system.ridge).clip(1e-16, 2)
    at_rows = float(shares @ variances)
    variance = probes.variance(system.probe_variance, at_rows)

    # Rows count by their own uncertainty, since the error is largest where they are lonely.
    amplitude = min(float(posterior.amplitudes[0]) / scale, 1e30)
    seen = root_mean_square(residuals * np.sqrt(precisions), shares * np.sqrt(variances))
    if amplitude and seen:
        amplitude = seen / min(max(seen / amplitude, 1 / 3), 3) ** (1 - _TRUST_IN_RESIDUALS)
    expected = amplitude * _flattery(posterior.kernel, is_tuned, sites.points.shape[1], len(kept))

    # Residuals that are clearly above the noise overrule a kernel which does not suit the data.
    excess = residuals**2 - noise
    mean = float(shares @ excess)
    least = mean - 2 * math.sqrt(float(shares**2 @ (excess - mean) ** 2))
    return scale * math.sqrt(variance) * max(expected, math.sqrt(max(least, 0) / at_rows))


def posterior_error(
    posterior: Posterior | LowRankPosterior,
    sample: Sample,
    probes: Probes,
    is_tuned: bool,
    solver: LeaveOneOutSolver,
) -> float:
    if isinstance(posterior, Posterior) and not posterior.is_large:
        return _dense_estimate(posterior, sample, probes, is_tuned, solver)
    found = posterior.assess(0)
    noise = root_mean_square(sample.levels, sample.weights)
    error = _blend(found.expected, found.left_out, noise, math.sqrt(2 / found.rows))
    if probes.source != "inputs" or not found.expected:
        return error
    return error * (root_mean_square(posterior.std(probes.points)) / found.expected)


def with_validation(error: float, rows: Validation, fitted_rows: int) -> float:
    """Move an estimate toward what the validation rows show."""
    residual = root_mean_square(rows.residuals)
    if rows.noise is None or len(rows.y) < 10 or not residual:
        return error
    doubt = float(np.var((rows.residuals / residual) ** 2)) / len(rows.y)
    noise = root_mean_square(rows.noise.levels)
    if not rows.noise.stated:
        doubt += 2 / fitted_rows * min(noise / residual, 1) ** 4
    return _blend(error, residual, noise, math.sqrt(doubt))
