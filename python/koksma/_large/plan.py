"""The steps of a large Tikhonov fit: tune on a sample, raise the rank, and iterate if need be."""

import math
from dataclasses import replace

import numpy as np

from .._arrays import Array, root_mean_square
from .._contents import Contents
from .._expansion import evaluate
from .._fitting.residuals import summarize_residuals
from .._fitting.rows import Rows
from .._fitting.solvers import Tikhonov
from .._fitting.tikhonov_fit import fit_tikhonov
from .._kernels import Kernel, Stationary
from .._machine import memory_limit, one_blas_thread, require_memory
from .._progress import Progress, part_of
from .._system import MOST_SITES
from .._tuning.restart import Restart
from .._tuning.search import MOST_TUNING_SITES
from .._tuning.tune import Tuned, has_open_lengths, tune
from .basis import MAX_DEFAULT_RANK, MOST_RANK, Basis, CenterChooser
from .iterative import MOST_ITERATIVE_SITES
from .iterative_fit import fit_iteratively
from .low_rank_fit import LowRankFit, OutputFit, memory_for
from .low_rank_model import kept_noise, low_rank_model
from .passes import Scaling
from .pruning import most_useful_centers, with_spares
from .survey import Survey

RANKS = (256, 512, 1024, 2048, MAX_DEFAULT_RANK)
"""The last is tried only where an iterative solve cannot take all rows."""

_WORTH_A_DOUBLING, _WORTH_KEEPING = 0.1, 0.02
"""Gains in the squared error, as shares of that which the noise causes."""
_EXACT_ENOUGH = 1e-6
"""A share of the range of y."""
_WIDEST_LENGTH_RATIO, _MOST_RANK_TO_RETRY = 30, 1024
_ROWS_FOR_A_FIRST_RIDGE = 500
_LEAST_ROWS_TO_COMPARE = 8000


def require_rank(rank: int, outputs: int, groups: int = 1) -> None:
    size, job = memory_for(rank, outputs, groups), f"A fit of rank {rank:,}"
    if rank > MOST_RANK:
        raise ValueError(
            f"{job} needs {size / 1e9:,.1f} GB of memory and is past the limit of {MOST_RANK:,}. "
            "Pass a lower rank, or leave it out."
        )
    require_memory(size, job, "Pass a lower rank, or fit fewer outputs at a time.")


def _gain(coarse: OutputFit, fine: OutputFit) -> float:
    return (coarse.left_out - fine.left_out) / fine.error_from_noise


def _is_as_good(coarse: LowRankFit, fine: LowRankFit) -> bool:
    """The gain is noisy, so the further centers must also have gone all but unused."""
    return all(
        max(_gain(a, b), 1 - a.equations.freedom / max(b.equations.freedom, 1)) < _WORTH_KEEPING
        for a, b in zip(coarse.outputs, fine.outputs, strict=True)
    )


def _estimate_unresolved_gains(fit: LowRankFit) -> Array:
    """Return each output's autocorrelated residual variance, in the units of `_gain`."""
    sample = fit.survey.sample
    summaries = summarize_residuals(sample, sample.y - fit.predict(sample.X), fit.basis.kernel)
    fractions = [summary.signal_variance / (summary.variance or 1) for summary in summaries]
    return np.array([out.left_out / out.error_from_noise for out in fit.outputs]) * fractions


def _estimate_remaining_gain(
    coarse: LowRankFit | None, fine: LowRankFit, max_ridges: Array
) -> float:
    """Return the gain to expect from a higher rank, or 0 if the rank of `fine` is enough."""
    missed, gains, limits = fine.missed_variance, [0.0], np.zeros(len(fine.outputs))
    for k, output in enumerate(fine.outputs):
        # The variance that the basis misses according to the kernel, in the units of `_gain`.
        limit = missed * output.gram[-1, -1] / min(output.equations.ridge, max_ridges[k])
        limit /= max(output.equations.freedom, 1)
        if output.left_out < 1e-20 or limit < _WORTH_KEEPING:
            continue
        if coarse is None:
            return math.inf
        if missed < 1e-12 and coarse.outputs[k].left_out < 4 * output.left_out:
            continue  # Only rounding is left.
        gains.append(_gain(coarse.outputs[k], output))
        limits[k] = limit
    # An oscillation gains nothing from a doubling until the centers are dense enough for it.
    if limits.max() > 1:
        unresolved = np.minimum(limits, _estimate_unresolved_gains(fine)).max()
        gains.append(unresolved / 3 if unresolved > 1 else 0)
    return max(gains) if max(gains) > _WORTH_A_DOUBLING else 0


class _Plan:
    def __init__(
        self,
        survey: Survey,
        kernel: Kernel | None,
        solver: Tikhonov,
        report: Progress,
        restart: Restart | None,
    ) -> None:
        self.survey, self.solver, self.report = survey, solver, report
        self.scaling = Scaling.of(survey, solver.offset)
        self.dimension, self.outputs = survey.sample.X.shape[1], survey.sample.y.shape[1]
        self.sites = len(survey.held.sites) if survey.held else math.inf
        first_rank = min(solver.rank if isinstance(solver.rank, int) else RANKS[0], self.sites)
        require_rank(int(first_rank), self.outputs, self.scaling.groups)
        self.is_tuned = has_open_lengths(kernel)
        self.kernel, self.ridges = self._tune(kernel, restart)
        self.unit = self.kernel._unit(self.dimension)
        self.max_ridges = self.ridges.clip(1e-16, 1) if restart else np.ones(self.outputs)
        """A basis that is far too small finds no signal, so its own ridge can be far too large."""

    def _tune(self, kernel: Kernel | None, restart: Restart | None) -> tuple[Kernel, Array]:
        """Return the kernel, and for each output the ridge of a row of weight 1."""
        rows, alpha = self.survey.held or self.survey.sample, self.solver.alpha
        if not (self.is_tuned or restart):
            rows = self.survey.sample.take(slice(_ROWS_FOR_A_FIRST_RIDGE))
        weights, solver = self.scaling.weights(rows), self.solver
        if not isinstance(alpha, str):
            growth = float((self.scaling.totals / weights.sum(axis=0)).mean())
            solver = replace(solver, alpha=min(alpha * growth, 1e300))

        def announce(size: int) -> None:
            self.report(0.1 * (size / MOST_TUNING_SITES) ** 2, f"Tuning on {size:,} rows")

        max_ratio_points = MOST_TUNING_SITES if restart else _ROWS_FOR_A_FIRST_RIDGE
        tuned = tune(rows, kernel, solver, announce, restart, max_ratio_points)
        if isinstance(alpha, str):
            # Exact rows say nothing about the ridge of the noisy ones.
            ridges = np.minimum(self.scaling.unit_levels / self.scaling.scales, 1e50) ** 2
            for k, column in enumerate((tuned.ridges * weights).T):
                if (column > 1e-200).any():
                    ridges[k] = np.median(column[column > 1e-200])
            return tuned.kernel, ridges.clip(1e-250, 1e250)
        alpha = min(max(alpha / tuned.kernel._height(self.dimension), 1e-250), 1e200)
        return tuned.kernel, alpha * self.scaling.totals

    def _fit(
        self, basis: Basis, ridges: Array, report: Progress, earlier: LowRankFit | None
    ) -> LowRankFit:
        return LowRankFit(self.survey, self.scaling, basis, self.solver, ridges, report, earlier)

    def given_rank(self, rank: int) -> Contents:
        self.report(0.1, f"Choosing {rank:,} centers")
        most = with_spares(rank)
        basis = Basis(self.unit, CenterChooser(self.unit, self.survey.sample.X, most).first(most))
        ridges, draft = self.ridges, None
        if len(basis) > rank:
            report = part_of(self.report, 0.15, 0.5)
            draft = LowRankFit(
                self.survey, self.scaling, basis, self.solver, ridges, report, is_draft=True
            )
            basis, ridges = Basis(self.unit, most_useful_centers(draft, rank)), draft.ridges
        return self.contents(self._fit(basis, ridges, part_of(self.report, 0.5, 1), draft))

    def low_rank(self, ranks: list[int]) -> tuple[LowRankFit, float]:
        """Return the fit at the first rank that is enough and 0, or the last fit and its gain."""
        chooser = CenterChooser(self.unit, self.survey.sample.X, ranks[-1])
        coarse, gain, ends = None, math.inf, np.linspace(0.25, 0.7, len(ranks) + 1)
        for step, rank in enumerate(ranks):
            self.report(ends[step], f"Choosing {min(rank, chooser.most):,} centers")
            basis, is_last = Basis(self.unit, chooser.first(rank)), rank >= chooser.most
            if is_last:
                del chooser
            ridges = coarse.ridges if coarse else self.ridges
            report = part_of(self.report, ends[step], ends[step + 1])
            fine = self._fit(basis, ridges, report, coarse)
            if len(basis) < rank or not (
                gain := _estimate_remaining_gain(coarse, fine, self.max_ridges)
            ):
                return (coarse if coarse and _is_as_good(coarse, fine) else fine), 0
            if is_last:
                break
            coarse = fine
        return fine, gain

    def contents(self, fit: LowRankFit) -> Contents:
        return low_rank_model(fit, self.kernel)

    def with_weak_inputs(self, fit: LowRankFit) -> LowRankFit:
        """Give shorter lengths to inputs that the tuning rows could not tell from idle ones, if all
        rows show that they matter. Otherwise their effect would be a floor under the error."""
        kernel, rank = self.kernel, len(fit.basis)
        if not (self.is_tuned and isinstance(kernel, Stationary) and rank <= _MOST_RANK_TO_RETRY):
            return fit
        lengths = kernel.axis_lengths(self.dimension)
        spreads = np.ptp(self.survey.digest.box, axis=0)
        varies = np.isfinite(lengths) & (spreads > 0)
        limits = (
            _WIDEST_LENGTH_RATIO * spreads * (lengths[varies] / spreads[varies]).min(initial=1e9)
        )
        if not (lengths > 3 * limits)[varies].any():
            return fit
        kernel = kernel._with_same_warps(np.where(varies, np.minimum(lengths, limits), lengths))
        unit = kernel._unit(self.dimension)
        basis = Basis(unit, CenterChooser(unit, self.survey.sample.X, rank).first(rank))
        trial = self._fit(basis, fit.ridges, part_of(self.report, 0.7, 0.9), fit)
        if np.mean([*map(_gain, fit.outputs, trial.outputs)]) < _WORTH_A_DOUBLING:
            return fit
        self.kernel, self.unit = kernel, unit
        return trial

    def row_ridges(self, rows: Rows) -> Array:
        if rows.noise is None or not isinstance(self.solver.alpha, str):
            return self.ridges / self.scaling.weights(rows)
        units = np.where(self.scaling.unit_levels > 0, self.scaling.unit_levels, 1)
        return self.ridges * np.minimum(rows.noise.levels / units, 1e50) ** 2 * np.ones_like(rows.y)

    def iterative(self, rows: Rows) -> Contents:
        fitted = fit_iteratively(
            self.kernel,
            self.row_ridges(rows),
            rows,
            self.solver.offset,
            self.solver.alpha == "likelihood",
            self.survey.digest,
            part_of(self.report, 0.7, 1),
        )
        assert fitted.noise is not None
        if fitted.posterior and not fitted.posterior.is_large:
            return fitted
        return replace(fitted, noise=kept_noise(self.survey, fitted.noise.levels[0]))

    def _ranks(self, most: int) -> list[int]:
        return [RANKS[0]] + [
            rank
            for rank in RANKS[1:]
            if rank <= most
            and memory_for(rank, self.outputs, self.scaling.groups) < memory_limit() / 2
        ]

    def middle_size(self, rows: Rows) -> Contents:
        """All rows can be centers, so a low rank must be as accurate as that would be."""
        is_exact = np.zeros(1, dtype=bool) if rows.noise is None else rows.noise.levels == 0
        if (is_exact == is_exact[0]).all():
            fit, gain = self.low_rank(self._ranks(RANKS[-2]))
            misses = np.sqrt([output.left_out for output in fit.outputs])
            if gain == 0 and not (is_exact[0] & (misses > _EXACT_ENOUGH)).any():
                return self.contents(fit)
            del fit
        if self.solver.alpha not in ("gcv", "discrepancy"):
            return self.iterative(rows)
        # These rules need the spectrum.
        if self.sites > MOST_SITES or 40.0 * self.sites**2 > memory_limit():
            return self.contents(self.low_rank(self._ranks(RANKS[-1]))[0])
        return fit_tikhonov(Tuned(self.kernel, self.row_ridges(rows)), rows, self.solver)

    def largest_size(self, may_iterate: bool) -> Contents:
        """A rough function can need more centers than any rank, and more than it needs rows."""
        fit, gain = self.low_rank(self._ranks(RANKS[-1]))
        sample, rows = self.survey.sample, self.survey.digest.rows
        # Fewer rows let in more noise, which the centers that are missing must outweigh.
        may_iterate &= 3 * gain > (rows / MOST_ITERATIVE_SITES - 1) / 2
        if not may_iterate or self.solver.alpha in ("gcv", "discrepancy"):
            return self.contents(self.with_weak_inputs(fit))
        is_used = sample.sites.of_row < MOST_ITERATIVE_SITES
        if is_used.sum() >= rows - _LEAST_ROWS_TO_COMPARE:
            return self.iterative(sample.take(np.flatnonzero(is_used)))
        if (~is_used).sum() < _LEAST_ROWS_TO_COMPARE / 8:
            return self.contents(fit)
        others = sample.take(np.flatnonzero(~is_used))
        leverage = np.array([output.equations.freedom for output in fit.outputs]) / rows
        low = self.contents(fit)
        del fit
        full = self.iterative(sample.take(np.flatnonzero(is_used)))
        ratios = self._errors(full, others) / (self._errors(low, others) / (1 - leverage))
        return full if np.log(ratios).mean() < 0 else low

    def _errors(self, contents: Contents, rows: Rows) -> Array:
        misses = rows.y - evaluate(contents.expansion(), rows.X, self.outputs)
        return np.array([*map(root_mean_square, misses.T, self.scaling.weights(rows).T)]) + 1e-300


def fit_large(
    survey: Survey,
    kernel: Kernel | None,
    solver: Tikhonov,
    report: Progress,
    restart: Restart | None,
    may_iterate: bool = True,
) -> Contents:
    """Without `may_iterate` the result has a low rank, whatever the function."""
    with one_blas_thread():
        plan = _Plan(survey, kernel, solver, report, restart)
        if isinstance(solver.rank, int):
            return plan.given_rank(solver.rank)
        if may_iterate and survey.held and plan.sites <= MOST_ITERATIVE_SITES:
            return plan.middle_size(survey.held)
        return plan.largest_size(may_iterate)
