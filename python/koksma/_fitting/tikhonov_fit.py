"""The last solve of a Tikhonov fit, once the kernel is known."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._arrays import Array, frozen
from .._contents import Contents
from .._kernels import Kernel
from .._noise import Noise
from .._posterior import AnySystem, Posterior
from .._sites import spread_of
from .._system import Solution, System
from .._tuning.tune import Tuned
from .rows import Rows
from .solvers import Tikhonov
from .spectrum import NULL_ALPHA, Spectrum

_MOST_KEPT_BYTES = 2**26
"""A model keeps its factorizations up to this size. Larger ones are made again when needed."""


def _amplitude_and_noise(
    rows: Rows, output: int, ridges: Array, system: AnySystem, means: Array, solution: Solution
) -> tuple[float, float]:
    """Return the prior standard deviation, and the noise of a row if all rows have the same."""
    y, sites, levels = rows.y[:, output], rows.sites, rows.levels(output)
    if levels is not None and levels.any() and ridges.max() > 1e-200:
        return float(levels[ridges.argmax()] / math.sqrt(ridges.max())), 0.0
    misfit, freedom, row_ridge = solution.misfit, len(sites) - system.offset, system.ridge.max()
    if levels is None and len(sites) < len(y):
        deviations = y - means[sites.of_row]
        scale = spread_of(means, deviations)
        squares, repeats = sites.scatter(deviations / scale)
        if repeats.any():
            row_ridge = max(ridges.min(), system.ridge.min())
        misfit = math.hypot(misfit, scale * math.sqrt(squares.sum() / row_ridge))
        freedom += repeats.sum()
    if not freedom:  # A lone value gives no spread to measure, so its size stands in.
        return abs(solution.offset), 0.0
    amplitude = misfit / math.sqrt(freedom)
    return amplitude, amplitude * math.sqrt(row_ridge)


def solve(kernel: Kernel, ridges: Array, rows: Rows, offset: bool, most_likely: bool) -> Contents:
    """Return the model for these ridges, which refer to the kernel divided by its height."""
    unit = kernel._unit(rows.X.shape[1])
    points = rows.sites.points if rows.operator is None else rows.X

    # Outputs with the same ridges share a factorization.
    is_shared = ridges.shape[1] == 1 or bool((ridges == ridges[:, :1]).all())
    shared: System | None = None

    def solve_output(k: int) -> tuple[System, Array, Solution]:
        nonlocal shared
        means, ridge = rows.sites.merge(rows.y[:, k], ridges[:, k])
        system = shared or System.factorize(unit, points, ridge, offset, rows.operator)
        shared = system if is_shared else None
        return system, means, system.solve(means)

    return assemble(kernel, ridges, rows, most_likely, solve_output)


def assemble(
    kernel: Kernel,
    ridges: Array,
    rows: Rows,
    most_likely: bool,
    solve_output: Callable[[int], tuple[AnySystem, Array, Solution]],
) -> Contents:
    """`solve_output` returns an output's system, its means at the sites, and their solution."""
    d, outputs = rows.X.shape[1], rows.y.shape[1]
    solutions, sizes, kept, least_ridges = [], [], {}, ridges.min(axis=0)
    for k in range(outputs):
        system, means, solution = solve_output(k)
        solutions.append(solution)
        sizes.append(_amplitude_and_noise(rows, k, ridges[:, k], system, means, solution))
        if 4 * outputs * len(means) ** 2 <= _MOST_KEPT_BYTES:
            kept[k] = system, means
    amplitudes, estimates = np.array(sizes).T
    posterior = Posterior(
        system.kernel,
        rows.X,
        rows.y,
        frozen(ridges),
        frozen(amplitudes),
        system.offset,
        most_likely,
        rows.operator,
    )
    posterior.factored.update(kept)
    weights = np.array([solution.weights for solution in solutions]).T / kernel._height(d)
    return Contents(
        kernel,
        frozen(system.points),
        frozen(weights * (least_ridges < NULL_ALPHA)),
        frozen([solution.offset for solution in solutions]),
        noise=rows.noise or Noise(frozen([estimates]), "estimated"),
        posterior=posterior,
    )


def fit_tikhonov(tuned: Tuned, rows: Rows, solver: Tikhonov) -> Contents:
    if solver.alpha not in ("gcv", "discrepancy"):
        return solve(tuned.kernel, tuned.ridges, rows, solver.offset, solver.alpha == "likelihood")
    if rows.noise is None:
        rows = replace(
            rows, noise=solve(tuned.kernel, tuned.ridges, rows, solver.offset, True).noise
        )
    ridges = np.empty_like(tuned.ridges)
    for k in range(rows.y.shape[1]):
        spectrum = Spectrum(tuned.kernel._unit(rows.X.shape[1]), rows, k, solver.offset)
        if solver.alpha == "gcv":
            alpha = spectrum.best_gcv_alpha()
        else:
            alpha = spectrum.alpha_for_residual(solver.factor * rows.delta(k))
        ridges[:, k] = alpha / rows.weights(k)
    return solve(tuned.kernel, ridges, rows, solver.offset, False)
