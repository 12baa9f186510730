"""The steps of a Tikhonov fit: tune, solve, and fall back on other fits if constraints need it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._arrays import frozen, root_mean_square
from .._contents import Contents
from .._kernels import Gaussian, Kernel, Matern, Stationary, require_kernel
from .._noise import Noise
from .._posterior import Posterior
from .._progress import Progress, quiet
from .._system import require_dense_solve
from .._tuning.inverse import tune_inverse
from .._tuning.restart import Restart
from .._tuning.search import MOST_TUNING_SITES
from .._tuning.tune import has_open_lengths, tune
from .rows import Rows
from .solvers import Tikhonov
from .tikhonov_fit import fit_tikhonov, solve

DEFAULT_SOLVER = Tikhonov()


def tuned_tikhonov(
    rows: Rows,
    kernel: Kernel | None = None,
    solver: Tikhonov = DEFAULT_SOLVER,
    report: Progress = quiet,
    restart: Restart | None = None,
) -> Contents:
    sites, tuning_sites = len(rows.sites), min(len(rows.sites), MOST_TUNING_SITES)
    require_dense_solve(sites)
    # Costs grow as the cube of the rows, and a round of tuning costs about four solves.
    work = 4.6 * tuning_sites**3 + sites**3
    if rows.operator is None:
        tuned = tune(
            rows,
            kernel,
            solver,
            lambda n: report(0.55 * n**3 / work, f"Tuning on {n:,} rows"),
            restart,
        )
    else:
        report(0, "Tuning")
        tuned = tune_inverse(rows, kernel, solver.alpha, solver.offset, restart)
    report(1 - sites**3 / work, f"Solving with {sites:,} rows")
    return fit_tikhonov(tuned, rows, solver)


def iterate_flexible_fits(
    first: Contents, rows: Rows, kernel: Kernel | None, solver: Tikhonov
) -> Iterator[Contents]:
    """Yield increasingly flexible fits, as far as the caller left α and the kernel open.

    The most likely free fit can be so rigid that constraints cannot move it in double precision.
    """
    if not isinstance(first.posterior, Posterior):
        return
    if isinstance(first.kernel, Stationary) and has_open_lengths(kernel):
        lengths = first.kernel._unit(first.dimension).axis_lengths(first.dimension)
        for share in (0.3, 0.1):
            yield tuned_tikhonov(
                rows, first.kernel._shortened(share * lengths.clip(max=1e300)), solver
            )
    for nu in (1.5, 0.5) if kernel is None else ():
        yield tuned_tikhonov(rows, Matern(nu), solver)
    # This comes last because it smooths the data away.
    # With a stated noise, a larger ridge means a smaller signal. Exact rows allow neither.
    if isinstance(solver.alpha, str) and (rows.noise is None or rows.noise.levels.all()):
        ridges = first.posterior.ridges
        for least in (1e-11, 1e-9, 1e-7, 1e-5, 1e-3):
            if least > ridges.min():
                raised = ridges * (least / ridges.min())
                yield solve(require_kernel(first.kernel), raised, rows, solver.offset, False)


def iterate_smoother_fits(
    first: Contents, rows: Rows, kernel: Kernel | None, solver: Tikhonov
) -> Iterator[Contents]:
    """Yield fits with fewer degrees of freedom, as far as the caller left noise and kernel open.

    Fewer constraints are then active at once.
    """
    if not (isinstance(first.posterior, Posterior) and first.noise and len(rows.y) > 1):
        return
    is_noise_open = rows.noise is None and isinstance(solver.alpha, str)
    error = root_mean_square(first.posterior.leave_one_out())
    for family, fraction in ((Matern(2.5), 0.7), (Gaussian(), 1.5)):
        if is_noise_open:
            levels = frozen(np.maximum(first.noise.levels, fraction * error))
            rows = replace(rows, noise=Noise(levels, "estimated"))
        if is_noise_open or kernel is None:
            yield tuned_tikhonov(rows, kernel or family, solver)
