"""Tikhonov regularization over a convex set, as a quadratic program.

The objective exceeds its free minimum by a quadratic form whose inverse is the posterior
covariance. So the constrained fit is the free one plus covariances times multipliers. Only
violated inequalities enter the program, a batch at a time.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array, frozen, root_mean_square
from .._contents import Contents
from .._expansion import evaluate, kernel_sums
from .._interruptible import interruptibly
from .._kernels import Kernel
from .._large.iterative import IterativeSystem
from .._large.posterior import LowRankPosterior
from .._native import core
from .._system import System
from .constraint_rows import Inequalities

TOLERANCE = 1e-6
"""A fraction of the standard deviation of the function."""

_MAX_ROUNDS, _MAX_STALLED_ROUNDS = 60, 12
_BATCH = 100
_MAX_RELATIVE_CHANGE = 30


def _multipliers(covariance: Array, low: Array, high: Array) -> Array:
    """Return μ for the shortest change, covariance @ μ, that lies within the limits."""
    import daqp

    eigenvalues, vectors = interruptibly(np.linalg.eigh, covariance)
    root = vectors * np.sqrt(np.maximum(eigenvalues, 0) + 1e-15 * (len(low) + 10))
    sizes = np.linalg.norm(root, axis=1)
    _, _, status, details = interruptibly(
        daqp.solve,
        np.eye(len(low)),
        np.zeros(len(low)),
        root / sizes[:, None],
        np.minimum(high / sizes, 1e30),
        np.maximum(low / sizes, -1e30),
        primal_tol=1e-8,
        sing_tol=1e-15,
        iter_limit=10 * len(low) + 1000,
    )
    return -details["lam"] / sizes if status > 0 else np.full(len(low), np.nan)


def _corrected(free: Contents, system: System, points: Array, pushes: Array) -> Contents:
    """Add Σ pushes[i]·covariance(·, points[i]) to the free fit, whose kernel has height 1."""
    cross = system.cross(points)
    duals = -(pushes @ system.native.prediction_weights(cross))
    weights = duals if system.operator is None else duals @ system.operator
    centers, change = np.vstack([free.centers, points]), np.concatenate([weights, pushes])
    shift = 0.0
    if system.offset:
        # The change leaves residuals of ridge × duals, which fixes its constant.
        native = system.kernel._native(free.dimension)
        values, ones = (
            kernel_sums(native, centers, change, system.points),
            np.ones(len(system.points)),
        )
        if system.operator is not None:
            values, ones = system.operator @ values, system.operator @ ones
        pull = ones / system.ridge
        shift = -(pull @ (values + system.ridge * duals)) / ((pull @ ones) or 1)
    change[: len(free.centers)] += free.weights[:, 0]
    return replace(
        free, centers=frozen(centers), weights=change[:, None], offsets=frozen(free.offsets + shift)
    )


@dataclass(frozen=True)
class _LowRankSystem:
    """The covariance within the span of a low-rank fit's centers."""

    posterior: LowRankPosterior

    @property
    def kernel(self) -> Kernel:
        return self.posterior.kernel

    def _terms(self, points: Array) -> Array:
        return np.column_stack([self.posterior.basis.features(points), np.ones(len(points))])

    def covariance(self, points: Array) -> Array:
        equations = self.posterior.equations(0)
        white = equations.whiten(self._terms(points))
        return equations.ridge * core.products(white, white)

    def corrected(self, free: Contents, points: Array, pushes: Array) -> Contents:
        equations = self.posterior.equations(0)
        change = equations.ridge * equations.solve(pushes @ self._terms(points))
        weights = free.weights + self.posterior.basis.center_weights(change[None, :-1]).T
        return replace(free, weights=weights, offsets=frozen(free.offsets + change[-1]))


class InfeasibleError(Exception):
    """The inequalities were not met, by `violation` at best, in the units of y."""

    def __init__(self, violation: float, scale: float, has_too_many_active: bool) -> None:
        self.violation, self.scale, self.has_too_many_active = violation, scale, has_too_many_active


class QuadraticProgram:
    """Starts from one unconstrained fit. Inequalities may be appended between calls of `solve`."""

    def __init__(self, fitted: Contents, rules: Inequalities, max_active: int) -> None:
        posterior = fitted.posterior
        assert posterior is not None
        system = (
            _LowRankSystem(posterior)
            if isinstance(posterior, LowRankPosterior)
            else posterior.system(0)[0]
        )
        assert not isinstance(system, IterativeSystem)
        self._system, self._max_active = system, max_active
        self._free = self.model = replace(
            fitted, kernel=system.kernel, weights=fitted.native_weights
        )
        """The current solution, over the kernel of height 1."""
        self._rules, self._active = rules, np.empty(0, dtype=np.intp)
        self._free_values = values = self._evaluate(self._free, rules.points)
        self.free_range = float(np.ptp(values))
        sizes, gaps = self._compute_gaps(values)
        self._initial_violation = float((gaps * sizes).max())
        spread = root_mean_square(values - values.mean())
        self.scale = max(spread, gaps.max(), 1e-9 * abs(fitted.offsets[0])) or 1.0

    @staticmethod
    def _evaluate(model: Contents, points: Array) -> Array:
        return evaluate(model.expansion(), points, 1)[:, 0]

    def _compute_gaps(self, values: Array) -> tuple[Array, Array]:
        """Return the 1-norm of each inequality, and its violation divided by that."""
        rules = self._rules
        sizes, products = np.maximum(abs(rules.matrix).sum(axis=1), 1e-300), rules.matrix @ values
        return sizes, np.maximum(rules.low - products, products - rules.high) / sizes

    def append(self, rules: Inequalities) -> None:
        self._rules = Inequalities.join([self._rules, rules])
        self._free_values = np.append(self._free_values, self._evaluate(self._free, rules.points))

    def _solve_active(self, sizes: Array, defects: Array) -> Array:
        """Update `model` to meet the active inequalities, and return their Lagrange multipliers."""
        rules, active, system = self._rules, self._active, self._system
        matrix = (rules.matrix[active] / sizes[active, None]).tocsr()
        baseline = matrix @ self._free_values + defects[active]
        used = np.unique(matrix.indices)
        points, matrix = rules.points[used], matrix[:, used]
        covariance = matrix @ (matrix @ system.covariance(points)).T
        limits = (
            (limit[active] / sizes[active] - baseline) / self.scale
            for limit in (rules.low, rules.high)
        )
        multipliers = self.scale * _multipliers(covariance, *limits)
        if not np.isnan(multipliers).any():
            coefficients = multipliers @ matrix
            points, coefficients = points[coefficients != 0], coefficients[coefficients != 0]
            if isinstance(system, _LowRankSystem):
                self.model = system.corrected(self._free, points, coefficients)
            else:
                self.model = _corrected(self._free, system, points, coefficients)
        return multipliers

    def solve(self, strict_count: int, slack: float) -> None:
        """Meet the first `strict_count` inequalities to rounding, and the others to `slack`."""
        rules, values = self._rules, self._evaluate(self.model, self._rules.points)
        sizes, gaps = self._compute_gaps(values)
        slacks = np.where(np.arange(len(gaps)) < strict_count, 0, slack / sizes)
        # Differences of near points are small, so their tolerance is too.
        is_difference = np.abs(rules.matrix.sum(axis=1)) < 1e-9 * sizes
        tolerances = TOLERANCE * self.scale * np.where(is_difference, 0.01, 1)
        rng, violations, refinements = np.random.default_rng(0), [(gaps * sizes).max()], 0
        # The rounding error of each inequality in one round is compensated in the next.
        defects = np.zeros(len(gaps))
        for _ in range(_MAX_ROUNDS):
            is_violated = gaps > tolerances + slacks
            violated = np.setdiff1d(np.flatnonzero(is_violated), self._active)
            refinements = 0 if len(violated) else refinements + 1
            if not is_violated.any() or refinements > 4 or len(self._active) > self._max_active:
                break
            # The worst inequalities are often neighbours, so most of a batch is drawn at random.
            worst = violated[np.argsort(-gaps[violated])[: _BATCH // 10]]
            batch = rng.permutation(violated)[: max(_BATCH, len(self._active))]
            self._active = active = np.unique(np.concatenate([self._active, worst, batch]))
            multipliers = self._solve_active(sizes, defects)
            if np.isnan(multipliers).any():
                break
            values = self._evaluate(self.model, rules.points)
            gaps = self._compute_gaps(values)[1]
            violations.append((gaps * sizes).max())
            recent, previous = violations[-_MAX_STALLED_ROUNDS:], violations[1:-_MAX_STALLED_ROUNDS]
            if previous and min(recent) > min(previous) / 2:
                break
            limits = np.where(multipliers > 0, rules.low[active], rules.high[active])
            errors = ((rules.matrix @ values)[active] - limits) / sizes[active]
            defects[active] += np.where(multipliers != 0, errors, 0)
            self._active = active[(multipliers != 0) | (gaps[active] > -100 * tolerances[active])]
        # A rigid fit can be forced to comply by oscillating elsewhere.
        max_change = _MAX_RELATIVE_CHANGE * max(self.scale, self._initial_violation)
        if not (
            np.all(gaps <= 100 * tolerances + slacks)
            and np.abs(values - self._free_values).max() <= max_change
        ):
            raise InfeasibleError(min(violations), self.scale, len(self._active) > self._max_active)
