"""Prepares a greedy fit. A Tikhonov fit to some rows supplies what the caller left open."""

from dataclasses import replace

import numpy as np

from .._arrays import frozen
from .._contents import Contents
from .._greedy import fit_greedy
from .._greedy.corrective import MOST_ATOMS, STOP_FACTOR
from .._kernels import Gaussian, Kernel, Stationary
from .._large.passes import weighted_residuals
from .._large.plan import fit_large
from .._large.survey import Survey
from .._machine import require_memory
from .._posterior import Posterior
from .._progress import Progress, part_of
from .._tuning.restart import Restart
from .._tuning.tune import has_open_lengths
from .rows import Rows
from .solvers import Greedy, Tikhonov
from .tikhonov_plan import tuned_tikhonov

MOST_GREEDY_SITES = 32_768
"""With more, the atoms and their weights come from a sample of this many rows."""

_TUNING_SITES = 1000
_REFERENCE_RANK = 1024
_MOST_ATTEMPTS = 3
_BUDGET_LENGTH = 0.25
"""As a share of an axis. The likelihood favours longer lengths, whose weights cancel and so
exhaust any budget."""


def _reference(rows: Rows, kernel: Kernel | None, restart: Restart | None) -> Contents:
    """Return a fit to a subset of the rows, with a noise and a posterior for all of them."""
    order = np.random.default_rng(0).permutation(rows.sites.by_position)
    if restart:
        order = restart.select_points(rows.sites.points, order)
    subset = rows.take(np.flatnonzero(np.isin(rows.sites.of_row, order[:_TUNING_SITES])))
    fitted = tuned_tikhonov(subset, kernel, restart=restart)
    noise, posterior = rows.noise or fitted.noise, fitted.posterior
    assert noise is not None
    assert isinstance(posterior, Posterior)
    ridges = frozen(np.broadcast_to(posterior.ridges_for(noise.levels), rows.y.shape))
    posterior = replace(posterior, X=rows.X, y=rows.y, ridges=ridges, most_likely=False)
    return replace(fitted, noise=noise, posterior=posterior)


def _large_reference(
    survey: Survey, kernel: Kernel | None, report: Progress, restart: Restart | None
) -> Contents:
    fitted = fit_large(survey, kernel, Tikhonov(rank=_REFERENCE_RANK), report, restart)
    assert fitted.posterior is not None
    return replace(fitted, posterior=replace(fitted.posterior, most_likely=False))


def _measured_on_all_rows(contents: Contents, survey: Survey, report: Progress) -> Contents:
    """Make the last residual of each history that of all rows."""
    residuals = weighted_residuals(survey, contents, report)
    histories = (
        replace(history, residuals=frozen([*history.residuals[:-1], residual]))
        if len(history.residuals)
        else history
        for history, residual in zip(contents.histories, residuals, strict=True)
    )
    return replace(contents, histories=tuple(histories))


def _greedy_on_sample(
    reference: Contents, rows: Rows, survey: Survey, solver: Greedy, report: Progress
) -> Contents:
    """A sum fits its sample better than the other rows, so aim lower until all rows are met."""
    margins, has_goal = np.full(rows.y.shape[1], 0.985), solver.step == "corrective"
    for _ in range(_MOST_ATTEMPTS):
        on_sample = fit_greedy(reference, rows, solver, report, margins)
        contents = _measured_on_all_rows(on_sample, survey, report)
        goals = STOP_FACTOR * np.array([history.delta for history in contents.histories])
        reached, actual = (
            np.array([history.residuals[-1:].sum() for history in fitted.histories])
            for fitted in (on_sample, contents)
        )
        is_short = (reached <= goals) & (actual > goals)
        if not (has_goal and is_short.any()):
            return contents
        if (reached > margins * goals)[is_short].all():
            break
        margins[is_short] *= 0.99 * goals[is_short] / actual[is_short]
    return contents


def tuned_greedy(
    data: Rows | Survey,
    kernel: Kernel | None,
    solver: Greedy,
    report: Progress,
    restart: Restart | None,
) -> Contents:
    if solver.atoms == "gaussians":
        kernel = kernel or Gaussian()
        if not isinstance(kernel, Gaussian) or kernel.warps is not None:
            raise ValueError("atoms='gaussians' needs a Gaussian kernel without warps, or none.")
    rows = data if isinstance(data, Rows) else data.held
    if rows is None or len(rows.sites) > MOST_GREEDY_SITES:
        assert isinstance(data, Survey)
        rows = data.sample.take(slice(MOST_GREEDY_SITES))
    sites, is_relaxed = len(rows.sites), solver.step == "relaxed"
    atoms = 64 if is_relaxed else min(solver.size or MOST_ATOMS, sites + 48)
    require_memory(8.0 * sites * (3 * atoms + 400), "This greedy fit", "Pass a smaller size=.")
    report(0, "Tuning")
    if isinstance(data, Rows):
        reference = _reference(data, kernel, restart)
    else:
        reference = _large_reference(data, kernel, part_of(report, 0, 0.3), restart)
        report = part_of(report, 0.3, 1)
    is_tuned = has_open_lengths(kernel)
    if isinstance(reference.kernel, Stationary) and is_tuned and (solver.budget or is_relaxed):
        shorter = reference.kernel._shortened(np.ptp(rows.X, axis=0) * _BUDGET_LENGTH)
        reference = replace(reference, kernel=shorter)
    has_all_rows = isinstance(data, Rows) or rows is data.held
    rows = replace(rows, noise=rows.noise or reference.noise)
    if has_all_rows:
        return fit_greedy(reference, rows, solver, report, np.ones(rows.y.shape[1]))
    assert isinstance(data, Survey)
    return _greedy_on_sample(reference, rows, data, solver, report)
