"""Takes a fit from the user's units to the likelihood search, and its result back."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Indices, root_mean_square
from .._fitting.rows import Rows
from .._fitting.solvers import Tikhonov
from .._kernels import Kernel, Stationary
from .._sites import median
from .kernel_search import MAX_MATRIX_ENTRIES, KernelSearch
from .problem import Output, Problem, round_absolute, round_relative
from .restart import Restart
from .search import MOST_TUNING_SITES, search

_NO_RIDGE = 1e-250
_NEGLIGIBLE_NOISE = 1e-7
"""Relative to the spread of y. The smallest ridge already covers less noise than this."""
_MIN_TUNED_OUTPUTS = 16
_SYNTHETIC_NOISE = 0.03
"""Relative to the spread of y."""


@dataclass(frozen=True)
class Tuned:
    kernel: Kernel
    ridges: Array
    """The noise variance over the signal's, for each row and output."""


def has_open_lengths(kernel: Kernel | None) -> bool:
    return kernel is None or (isinstance(kernel, Stationary) and kernel.lengths is None)


def fixed_ridges(rows: Rows, kernel: Kernel | None, alpha: float | str) -> Array | None:
    """Return the ridges that a numeric α stands for."""
    if isinstance(alpha, str):
        return None
    height = kernel._height(rows.X.shape[1]) if kernel else 1
    if rows.noise is None:
        return np.full(rows.y.shape, min(max(alpha / height * len(rows.y), _NO_RIDGE), 1e250))
    weights = np.transpose([rows.weights(k) for k in range(rows.y.shape[1])])
    return np.clip(alpha / height / weights, _NO_RIDGE, 1e250)


def _standardize_output(
    rows: Rows, k: int, ridges: Array | None, offset: bool
) -> tuple[Output, Array]:
    """Return the output, and the relative variances of its rows."""
    sites, y, levels = rows.sites, rows.y[:, k], rows.levels(k)
    typical = median(levels[levels > 0]) if levels is not None and levels.any() else 0.0
    if ridges is not None:
        variances = ridges[:, k] / ridges[:, k].min()
    elif levels is None:
        variances = np.ones(len(y))
    else:
        variances = np.minimum(levels / (typical or 1), 1e100) ** 2
    means, site_variances = sites.merge(y, variances)
    centered = means - median(means) if offset else means
    deviations = y - means[sites.of_row]
    scale = root_mean_square(centered) or typical or root_mean_square(deviations) or 1.0

    scatter = repeats = np.zeros(len(sites))
    if levels is None and len(sites) < len(y):
        scatter, repeats = sites.scatter(round_absolute(deviations / scale))
        if ridges is None and not sites.has_replicates(y):
            variances, site_variances = sites.counts[sites.of_row], np.ones(len(sites))

    noise, ratio, exact = None, None, False
    if ridges is not None:
        ratio = float(ridges[:, k].min())
    elif typical * np.sqrt(variances.max()) > _NEGLIGIBLE_NOISE * scale:
        noise = float(round_relative(np.clip(np.array(typical / scale), 1e-100, 1e100)))
    elif levels is not None:
        ratio, exact = _NO_RIDGE, True
    arrays = round_absolute(centered / scale), round_relative(site_variances), scatter, repeats
    return Output(*arrays, noise, ratio, exact), variances


def _search_ratio(
    points: Array, output: Output, kernel: Kernel, offset: bool, progress: Callable[[int], None]
) -> float:
    """Return the most likely ratio of noise to signal variance for a given kernel."""
    problem = Problem(points, [output], offset, kernel, False, np.zeros((points.shape[1], 2)))
    return math.exp(search(problem, [math.inf], False, progress).best.parameters[0])


def _select_outputs(output_count: int, point_count: int, restart: Restart | None) -> Indices:
    """Return evenly spaced outputs, as many as the search's memory limit allows, and a few of those
    that `restart` names."""
    max_count = MAX_MATRIX_ENTRIES // min(point_count, MOST_TUNING_SITES) ** 2
    count = min(output_count, max(max_count, _MIN_TUNED_OUTPUTS))
    indices = np.arange(count) * output_count // count
    return np.union1d(indices, restart.outputs[:4]) if restart else indices


def _add_synthetic_noise(outputs: list[Output], order: Indices) -> list[Output]:
    """Return the outputs with a little noise at the points of `order`. Without it, the likelihood
    gains more by fitting a smooth output to ten digits than by fitting another at all."""
    rng, zeros, results = np.random.default_rng(0), np.zeros(len(outputs[0].means)), []
    for output in outputs:
        means = output.means.copy()
        means[order] += round_absolute(_SYNTHETIC_NOISE * rng.standard_normal(len(order)))
        results.append(Output(means, output.variances.clip(min=1), zeros, zeros, None, None))
    return results


def tune(
    rows: Rows,
    kernel: Kernel | None,
    solver: Tikhonov,
    progress: Callable[[int], None],
    restart: Restart | None = None,
    max_ratio_points: int = MOST_TUNING_SITES,
) -> Tuned:
    """Choose whatever the caller left open: the family, the lengths, the warps and the ridge.

    Outputs that take no part in the search for the kernel get their ridge from at most
    `max_ratio_points` unique points.
    """
    sites, ridges = rows.sites, fixed_ridges(rows, kernel, solver.alpha)
    given = None if has_open_lengths(kernel) else kernel
    if given and ridges is not None:
        return Tuned(given, ridges)
    outputs, variances = zip(
        *(_standardize_output(rows, k, ridges, solver.offset) for k in range(rows.y.shape[1])),
        strict=True,
    )
    ratios = [output.ratio for output in outputs]
    if given and all(ratios):
        return Tuned(given, np.transpose(variances) * ratios)

    order = np.random.default_rng(0).permutation(sites.without_near_copies(rows.y))
    if given is None:
        indices = _select_outputs(len(outputs), len(order), restart)
        selected, is_perturbed = [outputs[k] for k in indices], bool(restart) and len(outputs) > 1
        if is_perturbed:
            selected = _add_synthetic_noise(selected, order)
        found = KernelSearch(sites.points, selected, kernel, solver.offset, progress).select(
            order, restart
        )
        for k, ratio in zip(indices, found.ratios, strict=True):
            ratios[k] = ratios[k] or (None if is_perturbed else ratio)
        given = found.kernel
        if isinstance(kernel, Stationary):
            given = kernel._from_unit(found.kernel, rows.X.shape[1])
    order = (restart.select_points(sites.points, order) if restart else order)[:max_ratio_points]
    for k, output in enumerate(outputs):
        ratios[k] = ratios[k] or _search_ratio(
            sites.points[order], output.subset(order), given, solver.offset, progress
        )
    return Tuned(given, np.transpose(variances) * ratios)
