"""Compression with free weights: greedy selection, and then moved centers."""

import math
from collections.abc import Callable

import numpy as np

from .._arrays import Array
from .._progress import Progress, part_of, quiet
from .arithmetic import Arithmetic, Extended, Plain, Squares, Terms, Unproven
from .coarsening import LONG_SUM, coarsen
from .moves import affordable_steps, can_move, is_cheap, move
from .selection import Fit, Selector, in_order_of_preference
from .target import Result, Target
from .yardsticks import Yardstick, smoother_yardsticks

MOST_TERMS = 10_000

_PILOT_TERMS, _PILOT_STEPS = 1024, 256
_CHEAP_TERMS = 2000
"""Double-double costs little up to here."""
_COARSENING_SHARE = 0.05
_MOST_TRIALS = 6
_USUAL_GAIN = 6.0
"""The factor by which moving the centers tends to lower the loss."""


def _floor(arithmetic: Arithmetic, f: Terms) -> Array:
    """Return about the least loss that a search can resolve."""
    if isinstance(arithmetic, Unproven):
        return arithmetic.ridge * (f.weights**2).sum(axis=0)
    return arithmetic.allowance(f)


def _precisions(f: Terms) -> tuple[type[Plain | Extended], ...]:
    """Return them from the fastest to the finest."""
    return (Plain, Unproven, Extended) if len(f) > _PILOT_TERMS else (Plain, Extended)


class _Job:
    """One attempt: a target, in the norm of one yardstick and in one precision."""

    def __init__(
        self,
        target: Target,
        f: Terms,
        yardstick: Yardstick,
        precision: type[Plain | Extended],
        budget: Callable[[Arithmetic], Array],
        rng: np.random.Generator,
        report: Progress,
    ) -> None:
        self.target, self.factor = target, yardstick.factor
        d = f.centers.shape[1]
        self.arithmetic = precision(yardstick.kernel, d)
        is_unproven = precision is Unproven
        self.prover = Extended(yardstick.kernel, d) if is_unproven else self.arithmetic
        self.merged = np.zeros(f.weights.shape[1])
        if len(f) > LONG_SUM:
            report(0, "Merging nearby terms")
            allowed = _COARSENING_SHARE * budget(self.prover)
            f, self.merged = coarsen(self.prover, f, allowed, part_of(report, 0, 0.1))
            f = in_order_of_preference(f, rng)
        self.f, self.square = f, self.prover.square(f, part_of(report, 0.1, 1))
        self.floor = _floor(self.arithmetic, f)
        if is_unproven:
            self.floor += Unproven.ridge * np.array(self.square, dtype=float)

    def selector(self, sizes: Array) -> Selector:
        """Return one that weighs each output's loss against its entry of `sizes`."""
        return Selector(self.arithmetic, self.f, self.square, 1 / sizes.clip(1e-100, 1e100))

    def prove(self, fit: Fit) -> Result:
        """Return the fit in the user's units, with the error of exactly those centers."""
        centers = self.target.unmapped(fit.terms.centers)
        g = Terms(self.target.plain.map.mapped(centers), fit.terms.weights)
        distance = self.prover.distance(self.f, self.square, g) + self.merged
        return self.target.result(centers, g.weights, self.factor * distance)


def _sizes(arithmetic: Arithmetic, f: Terms, square: Squares) -> Array:
    return np.maximum(np.array(square, dtype=float), arithmetic.allowance(f)) + 1e-100


def _best_yardstick(target: Target, f: Terms, count: int, tolerance: Array | None) -> Yardstick:
    """Compress some of the terms by each yardstick, and keep the one that proves most."""
    d = target.contents.dimension
    options = [Yardstick(target.kernel, math.sqrt(target.height))]
    options += smoother_yardsticks(target.kernel, d)
    if len(options) == 1:
        return options[0]
    some = f[:_PILOT_TERMS]
    steps = max(min(count, _PILOT_STEPS, len(some) // 2), 1)
    allowed = 0 if tolerance is None else tolerance * (some.masses / np.maximum(f.masses, 1e-300))
    curves, importances = [], None
    for yardstick in options:
        arithmetic = (Extended if len(f) <= _CHEAP_TERMS else Plain)(yardstick.kernel, d)
        square, floor = arithmetic.square(some), arithmetic.allowance(some)
        importances = 1 / _sizes(arithmetic, some, square) if importances is None else importances
        goals = np.maximum((allowed / yardstick.factor) ** 2, 1e3 * floor)
        fit = Selector(arithmetic, some, square, importances).extend(some.centers[:0], steps, goals)
        curves.append(yardstick.factor**2 * fit.losses @ importances)
    last = min(map(len, curves)) - 1
    return options[int(np.argmin([curve[last] for curve in curves]))]


def _reachable_distance(arithmetic: Arithmetic, f: Terms, n: int) -> Array:
    """Guess from below the distance that n terms leave, by what as many again would remove."""
    unknown = arithmetic.square(f[:0])
    importances = 1 / np.maximum(f.masses, 1e-100) ** 2
    selector = Selector(arithmetic, f, unknown, importances)
    n = min(n, 1000)
    losses = selector.extend(f.centers[:0], 2 * n, np.full(len(unknown), -np.inf)).losses
    removed = np.maximum(losses[min(n, len(losses) - 1)] - losses[-1], 0)
    # Moving the centers gains a little more, and a piece needs room for its own rounding.
    return np.maximum(
        np.sqrt(removed) / 2, 10 * np.sqrt(arithmetic.allowance(f)) / _COARSENING_SHARE
    )


def with_terms(
    target: Target, n: int, moves: int | None, rng: np.random.Generator, report: Progress
) -> Result:
    """Return at most n terms. Fewer come back if rounding hides what more would gain."""
    f = in_order_of_preference(target.terms, rng)
    yardstick = _best_yardstick(target, f, n, None)
    for precision in _precisions(f):
        job = _Job(
            target, f, yardstick, precision, lambda a: _reachable_distance(a, f, n), rng,
            part_of(report, 0, 0.5),
        )  # fmt: skip
        sizes = _sizes(job.arithmetic, job.f, job.square)
        selector = job.selector(sizes)
        fit = selector.extend(f.centers[:0], n, job.floor, part_of(report, 0.5, 0.6))
        # Doubles will do if their floor is far below the loss, or slight beside a long sum's norm.
        is_slight = (job.floor <= 1e-10 * sizes) & (len(f) > _CHEAP_TERMS)
        if np.all((1000 * job.floor <= fit.losses[-1]) | is_slight):
            break
    steps = affordable_steps(selector, len(fit.terms)) if moves is None else moves
    if steps == 0 or not can_move(selector, len(fit.terms)):
        return job.prove(fit)
    moved = move(selector, fit.terms.centers, steps, job.floor, part_of(report, 0.6, 1))
    return min(map(job.prove, (fit, moved)), key=lambda result: (result.error**2 / sizes).sum())


def _shrink(job: _Job, tolerance: Array, most: int, moves: int | None, report: Progress) -> Result:
    """Return the fewest terms found within `tolerance`, or else an attempt that is not."""
    room = (tolerance - job.target.fixed_error) / job.factor - job.merged
    # The short sum will round about as much as the target does.
    goals = 0.98 * np.maximum(room - job.target.own_rounding / job.factor, room / 2) ** 2
    selector = job.selector(goals)

    def complete(centers: Array, count: int, report: Progress = quiet) -> tuple[Fit, Result]:
        """Add terms until the proof succeeds. Their own rounding can call for a lower goal."""
        aim = goals
        for _ in range(4):
            fit = selector.extend(centers, count, aim, report)
            result = job.prove(fit)
            if result.meets(tolerance) or np.any(fit.losses[-1] > aim):
                break
            excess = np.maximum(result.error - tolerance, 0) / job.factor
            left = np.sqrt(np.maximum(fit.losses[-1], 0))
            centers, aim = fit.terms.centers, np.maximum(left - 1.2 * excess, left / 2) ** 2
        return fit, result

    fit, best = complete(job.f.centers[:0], most, part_of(report, 0, 0.3))
    # Each trial moves as many centers as the greedy losses and the last gain suggest.
    shortfalls, gain, too_few = (fit.losses / goals).max(axis=1), _USUAL_GAIN, 0
    for trial in range(_MOST_TRIALS):
        enough = len(best) + (not best.meets(tolerance))
        n = min(max(int((shortfalls > gain).sum()), too_few + 1), enough - 1)
        steps = affordable_steps(selector, n) if moves is None else moves
        worthwhile = 0.02 if is_cheap(selector, n) or moves else 0.1
        if steps == 0 or not can_move(selector, n):
            break
        if n <= too_few or enough - n < worthwhile * enough:
            break
        own_report = part_of(report, 1 - 0.7 * 0.6**trial, 1 - 0.7 * 0.6 ** (trial + 1))
        moved = move(selector, fit.terms.centers[:n], steps, 0.9 * goals, own_report)
        longer, result = complete(moved.terms.centers, enough - 1)
        if succeeded := result.meets(tolerance):
            fit, best = longer, result
        if succeeded and len(result) == n:
            gain = _USUAL_GAIN * max(gain, shortfalls[n])
        else:
            too_few, gain = n, shortfalls[n] / max((moved.losses[-1] / goals).max(), 1e-100)
    return best


def within_tolerance(
    target: Target, tolerance: Array, moves: int | None, rng: np.random.Generator, report: Progress
) -> Result:
    """Return few terms within `tolerance`. If none are found, the result's error is above it."""
    f = in_order_of_preference(target.terms, rng)
    yardstick = _best_yardstick(target, f, len(f), tolerance)
    room = (tolerance - target.fixed_error) / yardstick.factor
    for precision in _precisions(f):
        floor = _floor(precision(yardstick.kernel, target.contents.dimension), f)
        if precision is not Extended and np.any(
            room**2 < (100 if precision is Plain else 10) * floor
        ):
            continue
        job = _Job(target, f, yardstick, precision, lambda _: room, rng, part_of(report, 0, 0.4))
        best = _shrink(job, tolerance, min(len(job.f), MOST_TERMS), moves, part_of(report, 0.4, 1))
        if best.meets(tolerance) or len(best) == MOST_TERMS or np.all(room**2 >= 1e4 * floor):
            break
    return best
