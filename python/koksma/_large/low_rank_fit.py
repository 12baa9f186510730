"""A Tikhonov fit on a given basis.

Summing Ψ′WΨ over all rows costs 2·rank² operations per row, and a product with it only one kernel
value per center. So with many rows the matrix comes from a sample, and serves as the preconditioner
of conjugate gradients over all of them. The solution is that of all rows either way.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._expansion import kernel_sums
from .._fitting.solvers import Tikhonov
from .._fitting.spectrum import NULL_ALPHA
from .._progress import Progress
from .basis import Basis, Summary
from .equations import Equations, Iterate, least_ridge
from .line_search import lowest_point
from .passes import Passes, Scaling
from .posterior import MOST_KEPT_ROWS
from .survey import Survey

_DRAFT, _ROUGH, _FINE = 10.0, 1e-2, 1e-3
"""Tolerances for the squared error of the solve, as shares of that which the noise causes."""

_SAMPLE_PER_CENTER, _DRAFT_SAMPLE_PER_CENTER, _LEAST_SAMPLE_PER_CENTER = 24, 8, 8
_LEAST_PASSES = 12
_LEAST_ALPHA_FOR_PASSES = 3e-16
"""Below this, the rounding of a pass outweighs the penalty."""
_MOST_ROUNDS = 6
_NO_SQUARES = 1e-200


class _SlowConvergenceError(Exception):
    """The sample misses rows that matter, or α is too small for passes."""


@dataclass
class OutputFit:
    """One standardized output. Squares are summed over all rows."""

    gram: Array
    rows: int
    offset: bool
    noise: float
    """The stated noise of a row of weight 1, or zero."""
    ridge: float
    iterate: Iterate
    target: float = 0.0
    """The sum of squares that the discrepancy principle asks for."""

    def __post_init__(self) -> None:
        self.equations = self._equations(self.ridge)

    def _equations(self, ridge: float) -> Equations:
        return Equations(self.gram, ridge, self.offset)

    def _variance(self, objective: float) -> float:
        most_likely = (objective + _NO_SQUARES) / max(self.rows - self.offset, 1)
        # What the basis cannot fit acts as noise, even where less was stated.
        return max(self.noise**2, most_likely / 4) if self.noise else most_likely

    @property
    def noise_variance(self) -> float:
        return self._variance(self.iterate.objective(self.equations))

    def _left_out(self, iterate: Iterate, equations: Equations) -> float:
        spare = max(self.rows - equations.freedom, 1e-9)
        return (iterate.squares + _NO_SQUARES) * self.rows / spare**2

    @property
    def left_out(self) -> float:
        """The mean squared leave-one-out residual, by generalized cross-validation."""
        return self._left_out(self.iterate, self.equations)

    @property
    def error_from_noise(self) -> float:
        """The mean squared error that noise of the residuals' size causes."""
        return self.left_out * max(self.equations.freedom, 1) / self.rows

    def descend(self, tolerance: float) -> Generator[Array, Array, None]:
        """Run conjugate gradients. Yields directions, and must be sent their products."""
        equations, direction, earlier = self.equations, np.zeros(len(self.gram)), math.inf
        while True:
            slope = self.iterate.slope(equations)
            step = equations.solve(slope)
            gain = float(step @ slope)
            if gain <= self.rows * (tolerance * self.error_from_noise + 1e-26):
                return
            direction, earlier = step + direction * (gain / earlier), gain
            pushed = yield direction
            curvature = float(direction @ (pushed + equations.penalties * direction))
            if not curvature > 0:
                return
            length = float(direction @ slope) / curvature
            self.iterate = self.iterate.moved(length * direction, length * pushed)

    def _at(self, log_ridge: float) -> tuple[Iterate, Equations]:
        ridge = math.exp(log_ridge)
        equations = self.equations if math.isclose(ridge, self.ridge) else self._equations(ridge)
        return self.iterate.solved(self.gram, equations), equations

    def _deviance(self, log_ridge: float) -> float:
        iterate, equations = self._at(log_ridge)
        objective = iterate.objective(equations)
        variance = self._variance(objective)
        spread = (self.rows - self.offset) * math.log(variance)
        return equations.log_determinant + objective / variance + spread

    def _gcv(self, log_ridge: float) -> float:
        return self.rows * math.log(self._left_out(*self._at(log_ridge)))

    def _log_ridge_for(self, squares: float, low: float, high: float) -> float:
        from scipy.optimize import brentq

        def excess(log_ridge: float) -> float:
            return self._at(log_ridge)[0].squares - squares

        if excess(low) >= 0:
            return low
        if excess(high) <= 0:
            return math.log(NULL_ALPHA * self.gram[-1, -1])
        return brentq(excess, low, high, xtol=1e-4)

    def choose_ridge(self, rule: str) -> bool:
        """Return whether it has settled."""
        low, high = math.log(least_ridge(self.gram)), math.log(1e9 * self.gram.trace())
        start = math.log(self.equations.ridge)
        if rule == "discrepancy":
            best, close = self._log_ridge_for(self.target, low, high), 0.002
        else:
            best = lowest_point(self._gcv if rule == "gcv" else self._deviance, start, low, high)
            close = 0.2
        self.ridge = math.exp(best)
        self.equations = self._equations(self.ridge)
        return abs(best - start) < close


class LowRankFit:
    """Solves roughly when it is made, which is enough to compare ranks. `finish` does the rest."""

    outputs: list[OutputFit]

    def __init__(
        self,
        survey: Survey,
        scaling: Scaling,
        basis: Basis,
        solver: Tikhonov,
        ridges: Array,
        report: Progress,
        earlier: "LowRankFit | None" = None,
        is_draft: bool = False,
    ) -> None:
        """`ridges` are first guesses, unless α is a number. `earlier` is a fit on another basis.

        A draft is cheaper and rougher still, and is never finished.
        """
        self.survey, self.scaling, self.basis, self.solver = survey, scaling, basis, solver
        self.passes = Passes(survey.source, scaling, basis, report)
        self._sample_failed: bool = earlier is not None and earlier._sample_failed
        per_center = _DRAFT_SAMPLE_PER_CENTER if is_draft else _SAMPLE_PER_CENTER
        sampled = min(per_center * max(len(basis), 256), len(survey.sample.y))
        is_few = survey.digest.rows <= max(2 * sampled, 0 if is_draft else MOST_KEPT_ROWS)
        if is_few or self._sample_failed or sampled < _LEAST_SAMPLE_PER_CENTER * len(basis):
            sampled = 0
        self._start(ridges, sampled, earlier)
        rule = "likelihood" if isinstance(solver.alpha, str) else None
        self._settle(rule, _DRAFT if is_draft else _ROUGH)

    def _start(self, ridges: Array, sampled: int, guide: "LowRankFit | None" = None) -> None:
        """Solve for the first `sampled` rows of the sample, or for all rows if that is zero."""
        survey, scaling, solver, rank = self.survey, self.scaling, self.solver, len(self.basis)
        self._is_sampled, growth = sampled > 0, 1.0
        if sampled:
            rows = survey.sample.take(slice(sampled))
            # A guide has seen all rows, so its values give a start without the sample's noise.
            rows = replace(rows, y=guide.predict(rows.X)) if guide else rows
            moments = scaling.moments(self.basis, rows)
            moments *= (scaling.totals[: len(moments)] / moments[:, rank, rank])[:, None, None]
            growth = 1 if guide else survey.digest.rows / sampled
        else:
            moments = self.passes.moments()
        self.grams = np.array([Summary(matrix, rank).gram for matrix in moments])
        pulls = np.vstack([Summary(matrix, rank).products for matrix in moments])
        del moments
        if sampled:
            # Every center is a row. Where rows are sparse, the sample may hold no other near it.
            centers = self.basis.centers
            own = self.basis.summarize(centers, np.empty((rank, 0)), np.ones(rank)).gram
            self.grams += own
            self.grams *= (1 - rank / self.grams[:, -1, -1])[:, None, None]
        noises = np.minimum(scaling.unit_levels / scaling.scales, 1e50)
        grams = [self.grams[k % len(self.grams)] for k in range(len(ridges))]
        guesses = [
            Equations(gram, ridge * growth, solver.offset).solve(pull)
            for gram, ridge, pull in zip(grams, ridges, pulls, strict=True)
        ]
        self.outputs = [
            OutputFit(gram, survey.digest.rows, solver.offset, noise, ridge, first)
            for gram, noise, ridge, first in zip(
                grams, noises, ridges, self.passes.iterates(np.array(guesses)), strict=True
            )
        ]

    def _descend(self, tolerance: float) -> None:
        """Advance all outputs together, so that they share each pass."""
        runs = {k: output.descend(tolerance) for k, output in enumerate(self.outputs)}
        pushed: list[Array | None] = [None] * len(runs)
        alphas = [output.equations.ridge / output.gram[-1, -1] for output in self.outputs]
        if self._is_sampled and min(alphas) < _LEAST_ALPHA_FOR_PASSES:
            raise _SlowConvergenceError
        # Summing the equations over all rows costs about a pass for every 30 centers.
        for _ in range(max(len(self.basis) // 30, _LEAST_PASSES)):
            directions = np.zeros((len(pushed), len(self.basis) + 1))
            for k, run in list(runs.items()):
                try:
                    directions[k] = run.send(pushed[k])  # type: ignore[arg-type]
                except StopIteration:
                    del runs[k]
            if not runs:
                return
            if self._is_sampled:
                pushed = list(self.passes.products(directions))
            else:
                pushed = [fit.gram @ p for fit, p in zip(self.outputs, directions, strict=True)]
        if self._is_sampled:
            raise _SlowConvergenceError

    def _settle(self, rule: str | None, tolerance: float) -> None:
        """Alternate between the weights and the ridges that `rule` chooses, if there is one."""
        try:
            for _ in range(_MOST_ROUNDS if rule else 0):
                self._descend(max(tolerance, _ROUGH))
                if all([output.choose_ridge(str(rule)) for output in self.outputs]):
                    break
            self._descend(tolerance)
        except _SlowConvergenceError:
            earlier, self._sample_failed = self.outputs, True
            self._start(self.ridges, 0)
            for output, old in zip(self.outputs, earlier, strict=True):
                output.noise, output.target = old.noise, old.target
            self._settle(rule, tolerance)

    @property
    def ridges(self) -> Array:
        return np.array([output.ridge for output in self.outputs])

    @property
    def missed_variance(self) -> float:
        """The mean of P(x)² over some rows that could not become centers, if there are any."""
        points = self.survey.sample.X[-1024:]
        return float(self.basis.missed_variance(points, self.basis.features(points)).mean())

    def predict(self, points: Array) -> Array:
        """Return values in the units of y."""
        solutions, basis = np.array([output.iterate.weights for output in self.outputs]), self.basis
        weights = basis.center_weights(solutions[:, :-1]).T
        sums = kernel_sums(basis.kernel._native(points.shape[1]), basis.centers, weights, points)
        return (sums + solutions[:, -1]) * self.scaling.scales + self.scaling.centers

    def finish(self) -> None:
        """Apply the rule for α, and solve precisely."""
        rule = self.solver.alpha
        for output in self.outputs if rule in ("gcv", "discrepancy") else ():
            output.noise = output.noise or math.sqrt(output.noise_variance)
            output.target = output.rows * (self.solver.factor * output.noise) ** 2
        self._settle(str(rule) if rule in ("gcv", "discrepancy") else None, _FINE)


def memory_for(rank: int, outputs: int, groups: int) -> float:
    """Return the most bytes that a fit of this rank holds at once."""
    return 8.0 * (rank + outputs) ** 2 * (7 + outputs + 4 * groups)
