"""Checks a fit's residuals against the noise that it reports, and refits or raises."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Array, root_mean_square
from .._contents import Contents
from .._expansion import evaluate
from .._kernels import Kernel, Stationary
from .._large.basis import MAX_DEFAULT_RANK
from .._sites import median
from .._tuning.restart import PATCH_COUNT, Restart
from .._tuning.tune import has_open_lengths
from .residuals import (
    MAX_NOISE_FACTOR,
    ResidualSummary,
    compute_variance_limit,
    get_locations,
    summarize_residuals,
)
from .rows import Rows
from .solvers import Greedy, Tikhonov

_MAX_RESTARTS = 3
_MIN_FRACTION_FOR_RESTART = 0.05
"""Of the residual variance. Less unresolved signal than this is not worth another fit."""

_MAX_EXCESS = 0.01
"""Residuals up to this fraction of the standard deviation of y are accepted whatever the noise."""


class ResidualError(ValueError):
    """The residuals of the best fit found, `contents`, are inconsistent with its noise."""

    def __init__(self, contents: Contents, message: str) -> None:
        super().__init__(message)
        self.contents = contents

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueError, self.args  # A factorization cannot be pickled.


@dataclass(frozen=True)
class _OutputCheck:
    """Variances are fractions of the variance of y."""

    residuals: ResidualSummary
    approximation_variance: float
    """The error that a large fit expects at its rows, and reports beside the noise."""
    unresolved_variance: float
    """The part of the residual variance that is not noise."""
    hidden_variance: float
    """The part of that which an estimated noise includes, or all of it if the noise is known."""

    @property
    def is_unaccounted(self) -> bool:
        """Whether the residuals hold a signal that the model's error figures leave out."""
        threshold = _MIN_FRACTION_FOR_RESTART * self.residuals.variance
        return self.residuals.radii is not None and self.hidden_variance > max(
            threshold, 2 * self.approximation_variance
        )


@dataclass(frozen=True)
class CheckedFit:
    """A fit with its residuals at `rows`, which are all of its rows or a random sample."""

    contents: Contents
    rows: Rows
    kernel: Kernel | None
    """As the caller gave it."""
    solver: Tikhonov | Greedy

    @cached_property
    def residuals(self) -> Array:
        rows, expansion = self.rows, self.contents.expansion()
        if rows.operator is not None:
            return rows.y - rows.operator @ evaluate(expansion, rows.X, 1)
        return rows.y - evaluate(expansion, rows.sites.points, rows.y.shape[1])[rows.sites.of_row]

    @property
    def _has_converged_rank(self) -> bool:
        """Whether the fit chose a rank at which more centers brought no gain."""
        posterior = self.contents.posterior
        is_chosen = isinstance(self.solver, Tikhonov) and self.solver.rank is None
        return bool(
            is_chosen and posterior and posterior.rank and posterior.rank < MAX_DEFAULT_RANK
        )

    def _check_output(self, k: int, residuals: ResidualSummary) -> _OutputCheck:
        rows, noise, posterior = self.rows, self.contents.noise, self.contents.posterior
        assert posterior is not None
        level = rows.delta(k) if rows.noise or noise is None else float(noise.levels[0, k])
        expected = posterior.assess(k).expected if posterior.is_large else 0.0
        if self._has_converged_rank and not residuals.signal_variance:
            expected = 0.0
        noise_variance, approximation_variance = (
            min(value / residuals.scale, 1e30) ** 2 for value in (level, expected)
        )
        excess = max(residuals.variance - noise_variance * compute_variance_limit(len(rows.y)), 0)
        if rows.noise:
            unresolved = hidden = excess * self.solver._is_noise_targeted
        else:  # A large fit can estimate its noise on other rows, or before it approximates.
            unresolved = max(residuals.signal_variance, excess * posterior.is_large)
            hidden = residuals.signal_variance - max(residuals.variance - noise_variance, 0)
        return _OutputCheck(residuals, approximation_variance, unresolved, hidden)

    @cached_property
    def checks(self) -> list[_OutputCheck]:
        assert self.contents.posterior is not None
        summaries = summarize_residuals(self.rows, self.residuals, self.contents.posterior.kernel)
        return [self._check_output(k, summary) for k, summary in enumerate(summaries)]

    @cached_property
    def validation_variances(self) -> Array:
        """Each output's mean squared leave-one-out residual, as a fraction of the variance of y."""
        posterior, outputs = self.contents.posterior, range(len(self.checks))
        assert posterior is not None
        if isinstance(self.solver, Greedy):  # It stops at the noise level, so it cannot overfit.
            return np.array([check.residuals.variance for check in self.checks])
        if posterior.is_large:
            errors = [posterior.assess(k).left_out for k in outputs]
        else:
            residuals = posterior.leave_one_out()
            errors = [root_mean_square(residuals[:, k], self.rows.weights(k)) for k in outputs]
        return np.minimum(np.divide(errors, [c.residuals.scale for c in self.checks]), 1e30) ** 2

    def plan_restart(self, previous: Restart | None) -> Restart | None:
        """Return where another search should start, or None if the residuals give no reason."""
        radii = {
            k: check.residuals.radii
            for k, check in enumerate(self.checks)
            if check.residuals.radii is not None and check.is_unaccounted
        }
        if not radii:
            return None
        rows, outputs, rng = self.rows, np.array(list(radii)), np.random.default_rng(0)
        # Patches are drawn where the residuals are large.
        order = rows.sites.by_position
        sizes = np.abs(rows.sites.total(self.residuals[:, outputs[0]]))[order]
        keys = 2 * np.log(sizes + 1e-300) + rng.gumbel(size=len(order))
        centers = get_locations(rows)[order[np.argsort(-keys)[:PATCH_COUNT]]]
        all_radii = [*radii.values(), *([previous.radii] if previous else [])]
        restart = Restart.from_radii(outputs, all_radii, centers)
        assert self.contents.posterior is not None
        kernel = self.contents.posterior.kernel
        if previous and isinstance(kernel, Stationary):  # Retain what the last restart resolved.
            lengths = kernel.axis_lengths(rows.X.shape[1])
            return replace(restart, max_lengths=np.where(previous.radii > 0, lengths, np.inf))
        return restart

    def _describe_remedy(self) -> str:
        posterior = self.contents.posterior
        assert posterior is not None
        if isinstance(self.solver, Greedy):
            return "Use the Tikhonov solver"
        if self.contents.constraints:
            return "Relax the constraints"
        if isinstance(self.solver.rank, int):
            return "Pass a higher rank or none"
        if not has_open_lengths(self.kernel):
            return "Pass a kernel with shorter lengths or none"
        if posterior.is_large:
            return "Fit smaller regions of the inputs separately"
        if self.rows.y.shape[1] > 1:
            return "Fit the outputs separately"
        return "Check the rows with nearly equal inputs, or add runs between the rows"

    def _describe_output(self, k: int) -> str:
        if self.rows.targets:
            return repr(self.rows.targets[k])
        return "y" if len(self.checks) == 1 else f"column {k} of y"

    def require_exact_rows(self) -> None:
        """Raise if the model does not interpolate the rows whose noise is stated as 0."""
        posterior, solver = self.contents.posterior, self.solver
        assert posterior is not None
        if not (isinstance(solver, Tikhonov) and solver.alpha in ("likelihood", 0)):
            return
        for k, y in enumerate(self.rows.y.T):
            if (levels := self.rows.levels(k)) is None or levels.all():
                continue
            residuals = np.abs(self.residuals[levels == 0, k])
            size = root_mean_square(residuals) if posterior.is_large else residuals.max()
            if size > _MAX_EXCESS * root_mean_square(y - median(y)) > 0:
                raise ResidualError(
                    self.contents,
                    f"The noise of {self._describe_output(k)} is stated as 0, but the fit "
                    f"({posterior.method}) cannot interpolate: it leaves residuals of {size:.3g}. "
                    f"{self._describe_remedy()}, or leave out the noise to have it estimated.",
                )

    def _compute_tolerance(self, check: _OutputCheck) -> float:
        """Return the unresolved variance that is accepted, as a fraction of the variance of y."""
        tolerance = 1 - check.residuals.variance  # The variance that the model explains.
        if self.rows.noise and isinstance(self.solver, Tikhonov):
            tolerance = min(tolerance, MAX_NOISE_FACTOR**2 * check.approximation_variance)
        return max(tolerance, _MAX_EXCESS**2)

    def require_consistent_noise(self) -> None:
        rows = self.rows
        for k, check in enumerate(self.checks if self.solver._is_noise_targeted else []):
            variance, scale = check.residuals.variance, check.residuals.scale
            if check.unresolved_variance <= self._compute_tolerance(check):
                continue
            fraction, residual = check.unresolved_variance / variance, scale * math.sqrt(variance)
            if rows.noise is None and fraction > 0.5:
                raise ResidualError(
                    self.contents,
                    f"The fit leaves residuals of {residual:.3g} in {self._describe_output(k)}, "
                    f"whose standard deviation is {scale:.3g}. {fraction:.0%} of their variance is "
                    f"not noise, but detail that it cannot resolve. {self._describe_remedy()}. "
                    f"To treat this detail as noise, state a noise of {residual:.3g}.",
                )
            if rows.noise and rows.noise.stated and fraction > 1 - MAX_NOISE_FACTOR**-2:
                remedy = (
                    f"{self._describe_remedy()}, state"
                    if check.residuals.signal_variance
                    else "State"
                )
                raise ResidualError(
                    self.contents,
                    f"The noise of {self._describe_output(k)} is stated as {rows.delta(k):.3g}, "
                    f"but the fit leaves residuals of {residual:.3g}. {remedy} a larger noise, "
                    "or leave out the noise to have it estimated.",
                )


def fit_and_verify(
    fit: Callable[[Restart | None], Contents],
    rows: Rows,
    kernel: Kernel | None,
    solver: Tikhonov | Greedy,
) -> Contents:
    """Call `fit` until its residuals at `rows` hold no signal, or a restart brings no gain."""
    best, restart = CheckedFit(fit(None), rows, kernel, solver), None
    if not (solver._is_noise_targeted or has_open_lengths(kernel)):
        best.require_exact_rows()
        return best.contents
    for _ in range(_MAX_RESTARTS):
        if (restart := best.plan_restart(restart)) is None:
            break
        candidate = CheckedFit(fit(restart), rows, kernel, solver)
        if not candidate.validation_variances.sum() < 0.98 * best.validation_variances.sum():
            break
        best = candidate
    best.require_exact_rows()
    best.require_consistent_noise()
    return best.contents
