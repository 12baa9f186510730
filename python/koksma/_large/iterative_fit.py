"""A Tikhonov fit with a center at every row, for more rows than a dense solve suits."""

import math
from dataclasses import replace

import numpy as np

from .._arrays import Array, root_mean_square
from .._contents import Contents
from .._fitting.rows import Rows
from .._fitting.tikhonov_fit import assemble, solve
from .._kernels import Kernel
from .._machine import memory_limit
from .._posterior import Posterior
from .._progress import Progress, part_of
from .._system import MOST_SITES, Solution, center_and_scale, smallest_ridge
from .digest import Assessment, Digest
from .iterative import ConvergenceError, IterativeSystem, Layout
from .line_search import lowest_point

_MAX_FALLBACK_RIDGE = 1e-4


def _most_likely_ridges(layout: Layout, rows: Rows, k: int, guess: Array, offset: bool) -> Array:
    """Scale the ridges to the peak of the preconditioner's likelihood on all rows."""
    sites, y, levels = rows.sites, rows.y[:, k], rows.levels(k)
    if guess.max() < 1e-200:
        return guess
    means, ridge = sites.merge(y, guess)
    center, scale = center_and_scale(means, offset)
    scatter = repeats = tied = 0.0
    if levels is None:
        squares, freedoms = sites.scatter((y - means[sites.of_row]) / scale)
        scatter, repeats = squares.sum() / guess.min(), freedoms.sum()
    else:
        tied = min(levels[guess.argmax()] / scale, 1e50) ** 2 / guess.max()
    freedom = len(sites) - offset + repeats

    def deviance(log_factor: float) -> float:
        factor = math.exp(log_factor)
        system = IterativeSystem(layout, ridge * factor, offset)
        misfit = system.quadratic((means - center) / scale) + scatter / factor + 1e-100
        signal = tied / factor or misfit / freedom
        spread = repeats * log_factor + freedom * math.log(signal)
        return system.log_determinant + spread + misfit / signal

    typical = float(np.median(guess[guess > 1e-200]))
    low, high = (math.log(limit / typical) for limit in (smallest_ridge(len(sites)), 1e6))
    return guess * math.exp(lowest_point(deviance, 0, min(low, 0), max(high, 0)))


def fit_iteratively(
    kernel: Kernel,
    ridges: Array,
    rows: Rows,
    offset: bool,
    most_likely: bool,
    digest: Digest,
    report: Progress,
) -> Contents:
    """With `most_likely`, the ridges are first guesses. `digest` may cover further rows.

    If conjugate gradients stall, it falls back on a dense solve, or else on a larger ridge.
    """
    sites, outputs = rows.sites, rows.y.shape[1]
    report(0, f"Finding the neighbours of {len(sites):,} rows")
    layout = Layout.of(kernel._unit(rows.X.shape[1]), sites.points)
    if most_likely:
        report(0.05, f"Choosing α on {len(sites):,} rows")
        ridges = np.transpose(
            [_most_likely_ridges(layout, rows, k, ridges[:, k], offset) for k in range(outputs)]
        )
    unit_assessments: list[tuple[float, float]] = []

    def solve_output(k: int) -> tuple[IterativeSystem, Array, Solution]:
        means, ridge = sites.merge(rows.y[:, k], ridges[:, k])
        system = IterativeSystem(layout, ridge, offset)
        solution = system.solve(
            means, part_of(report, *np.interp([k, k + 1], [0, outputs], [0.3, 1]))
        )
        precisions, weights = system.precision_diagonal(), rows.weights(k)
        misses = rows.y[:, k] + (solution.weights / precisions - means)[sites.of_row]
        variance = sites.total(weights) @ np.maximum(1 / precisions - system.ridge, 0)
        unit_assessments.append((root_mean_square(misses, weights), math.sqrt(variance)))
        return system, means, solution

    while True:
        try:
            contents = assemble(kernel, ridges, rows, most_likely, solve_output)
            break
        except ConvergenceError:
            has_all_rows = digest.rows == len(rows.y)
            if has_all_rows and len(sites) <= MOST_SITES and 8.0 * len(sites) ** 2 < memory_limit():
                report(0.5, f"Solving with {len(sites):,} rows")
                return solve(kernel, ridges, rows, offset, most_likely)
            # The caller checks the residuals that the larger ridge leaves.
            k = len(unit_assessments)
            floor = 100 * max(ridges[:, k].min(), smallest_ridge(len(sites)))
            if floor > _MAX_FALLBACK_RIDGE:
                raise
            ridges = np.where(np.arange(outputs) == k, np.maximum(ridges, floor), ridges)
            unit_assessments.clear()
    assert isinstance(contents.posterior, Posterior)
    assessments = tuple(
        Assessment(len(rows.y), left_out, float(amplitude * spread))
        for (left_out, spread), amplitude in zip(
            unit_assessments, contents.posterior.amplitudes, strict=True
        )
    )
    digest = replace(digest, assessments=assessments)
    return replace(contents, posterior=replace(contents.posterior, digest=digest))
