"""Moves centers downhill, with the weights always at their best."""

import contextlib

import numpy as np

from .._arrays import Array
from .._kernels import Stationary
from .._machine import one_blas_thread
from .._progress import Progress
from .arithmetic import Terms
from .selection import Fit, Selector

_CHEAP_CYCLES, _DEAR_CYCLES = 8e8, 2e10
_MOST_STEPS, _USUAL_STEPS, _FEWEST_STEPS = 300, 30, 8
_MOST_UNITS = 50


def _step_cycles(selector: Selector, n: int) -> float:
    arithmetic, outputs = selector.arithmetic, len(selector.square)
    pairs = n * (len(selector.f) + n) * (1 + 1.5 * outputs)
    return pairs * arithmetic.pair_cycles + n**3 / 6 * arithmetic.product_cycles + 2e6


def can_move(selector: Selector, n: int) -> bool:
    """An anchored kernel is piecewise linear, with its kinks at the centers that it has."""
    return n > 0 and isinstance(selector.arithmetic.kernel, Stationary)


def is_cheap(selector: Selector, n: int) -> bool:
    return _step_cycles(selector, n) * _USUAL_STEPS <= _CHEAP_CYCLES


def affordable_steps(selector: Selector, n: int) -> int:
    """Return many steps for a small job, and none where too few to matter would take long."""
    cycles = _step_cycles(selector, n)
    if is_cheap(selector, n):
        return int(min(_CHEAP_CYCLES / cycles, _MOST_STEPS))
    proof = len(selector.f) ** 2 * selector.arithmetic.pair_cycles / 2
    steps = int(min((_DEAR_CYCLES + proof) / cycles, _USUAL_STEPS))
    return steps if steps >= _FEWEST_STEPS else 0


def _step_units(kernel: Stationary, g: Terms, importances: Array) -> Array:
    """Return a natural step for each coordinate: longer for lonely centers, and for light ones."""
    from scipy.spatial import KDTree

    lengths = kernel.axis_lengths(g.centers.shape[1])
    gaps = KDTree(g.centers / lengths).query(g.centers / lengths, k=[2])[0].clip(1e-12, 1)
    sizes = np.abs(g.weights) @ np.sqrt(importances)[:, None] + 1e-200
    usual = np.median(gaps)
    shares = np.maximum(gaps / usual, 0.25) * (np.median(sizes) / sizes).clip(0.1, 10)
    return usual * np.sqrt(shares) * np.where(np.isfinite(lengths), lengths, 0)


def move(selector: Selector, centers: Array, steps: int, goals: Array, report: Progress) -> Fit:
    """Return the best fit that L-BFGS meets within `steps` evaluations, or the first that is within
    `goals`. The gradient in a center is −2·weight·∇(f − g) there."""
    from scipy.optimize import minimize

    arithmetic, importances = selector.arithmetic, selector.importances
    best, count = selector.refit(centers), 0
    assert isinstance(arithmetic.kernel, Stationary)
    units = _step_units(arithmetic.kernel, best.terms, importances)

    def objective(x: Array) -> tuple[float, Array]:
        nonlocal best, count
        if count == steps or np.all(best.losses[-1] <= goals):
            raise StopIteration
        report(count / steps, "Moving centers")
        shifts = x.reshape(centers.shape).clip(-_MOST_UNITS, _MOST_UNITS)
        fit = selector.refit(centers + units * shifts) if count else best
        count += 1
        loss = max(float(fit.losses[-1] @ importances), 1e-100)
        if loss < best.losses[-1] @ importances:
            best = fit
        g, gradient = fit.terms, np.zeros_like(centers)
        rest = Terms.joined(selector.f, -g)
        for k, weights in enumerate(np.ascontiguousarray(rest.weights.T)):
            slopes = arithmetic.gradients(rest.centers, weights, g.centers)
            gradient -= 2 * importances[k] * g.weights[:, [k]] * slopes
        return np.log(loss), (gradient * units / loss).ravel()

    options = {"maxcor": 30, "ftol": 1e-7, "gtol": 0}
    with one_blas_thread(), contextlib.suppress(StopIteration):
        minimize(objective, np.zeros(centers.size), jac=True, method="L-BFGS-B", options=options)
    return best
