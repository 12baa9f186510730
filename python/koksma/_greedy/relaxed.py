"""Algorithm 1 of Hofinger and Pillichshammer."""

import math
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._fitting.solvers import Greedy
from .._progress import Progress
from .problem import Criterion, GreedySum, Problem

MOST_STEPS = 100_000

_MOST_CANDIDATE_VALUES = 4_000_000


class _RefutedError(Exception):
    """The budget, with this δ, allows no acceptable step."""

    def __init__(self, reason: str, residuals: Array) -> None:
        self.reason, self.residuals = reason, residuals


def _gain_within(budget: float) -> Criterion:
    """How much of the target's square the best coefficient within the budget removes."""

    def criterion(products: Array, squares: Array) -> tuple[Array, Array, Array]:
        coefficients = np.clip(products / squares, -budget, budget)
        return (
            coefficients * (2 * products - coefficients * squares),
            2 * coefficients,
            -(coefficients**2),
        )

    return criterion


class _Search:
    """The data points first, then a climb from the best of them."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng, n = problem, np.random.default_rng(0), len(problem.y)
        count = max(_MOST_CANDIDATE_VALUES // n, 64)
        has_shapes = problem.dictionary.has_shapes
        rows = np.resize(self.rng.permutation(n), min(count, max(n, 1000) if has_shapes else n))
        self.atoms = problem.dictionary.at_points(rows, self.rng)
        self.values = problem.dictionary.values(self.atoms)
        self.squares = np.maximum(self.values**2 @ problem.w, 1e-14)

    def best(
        self, target: Array, criterion: Criterion, thorough: bool
    ) -> tuple[Array, Array, float]:
        scores = criterion(self.values @ (self.problem.w * target), self.squares)[0]
        starts, steps = self.atoms[[scores.argmax()]], 3
        if thorough:
            others = self.problem.dictionary.at_points(
                self.rng.integers(len(target), size=16), self.rng
            )
            starts, steps = np.vstack([self.atoms[np.argsort(-scores)[:16]], others]), 40
        atoms, values, scores = self.problem.refine(starts, target, criterion, steps)
        return atoms[scores.argmax()], values[scores.argmax()], float(scores.max())


def _run(
    search: _Search, largest: float, budget: float, solver: Greedy, report: Progress
) -> GreedySum:
    """`largest` is the largest squared norm of an atom."""
    problem, eta, delta = search.problem, solver.eta, search.problem.delta
    size = problem.size(problem.y)
    m0 = budget**2 * largest - size**2 + 2 * delta * size
    if m0 < 0:
        raise _RefutedError(f"M₀ is {m0 * problem.scale**2:.4g}, below zero", problem.y)
    m = (1 + eta) * m0
    wanted = eta**2 * m0 / (4 * delta**2 * (1 + eta)) if delta > 1e-100 else math.inf
    k_star = max(math.ceil(wanted), 1) if wanted < math.inf else None
    count: int = min(k_star or MOST_STEPS + 1, solver.size or MOST_STEPS + 1)
    if count > MOST_STEPS:
        raise ValueError(
            f"Algorithm 1 needs k* = {wanted:.3g} steps for a budget of "
            f"{budget * problem.budget_unit:.4g} and δ = {delta * problem.scale:.4g}; the "
            f"limit is {MOST_STEPS:,}. Pass size=, state a larger noise, or use step='corrective'."
        )
    total, criterion = np.zeros(len(problem.y)), _gain_within(budget)
    atoms, coefficients, steps = [], [], []
    for k in range(1, count + 1):
        report(k / count, f"Step {k:,} of {count:,}")
        target = k * problem.y - total
        for thorough in (False, True):
            atom, values, _ = search.best(target, criterion, thorough)
            weighted = problem.w * values
            coefficient = np.clip(
                weighted @ target / max(float(weighted @ values), 1e-14), -budget, budget
            )
            residuals = (target - coefficient * values) / k
            if problem.size(residuals) ** 2 <= m / k:
                break
        else:
            raise _RefutedError(f"no atom passes the acceptance test at step {k}", residuals)
        total += coefficient * values
        atoms.append(atom)
        coefficients.append(coefficient)
        steps.append((k, problem.size(residuals)))
    found = problem.result(np.array(atoms), np.array(coefficients) / count, 0, steps, budget)
    square = problem.scale * problem.scale
    return replace(
        found, history=replace(found.history, M0=m0 * square, M=m * square, k_star=k_star)
    )


def fit_relaxed(problem: Problem, solver: Greedy, report: Progress) -> GreedySum:
    given = None if solver.budget is None else solver.budget / problem.budget_unit
    if problem.size(problem.y) <= problem.delta:
        return problem.result(
            np.empty((0, len(problem.dictionary.lower))), np.empty(0), 0, [], given or 0
        )
    problem.require_delta_above_scatter(1)
    search = _Search(problem)
    largest = search.best(problem.y, lambda p, squares: (squares, 0 * p, 1 + 0 * p), True)[2]
    if given is not None:
        try:
            return _run(search, largest, given, solver, report)
        except _RefutedError as failure:
            least = max(
                problem.least_budget(v, problem.delta) for v in (failure.residuals, problem.y)
            )
            verdict = "too small, or the search too narrow" if least <= given else "too small"
            raise ValueError(
                f"The budget {solver.budget:.4g} with δ = {problem.delta * problem.scale:.4g} is "
                f"{verdict}: {failure.reason}. The data need a budget of at least "
                f"{least * problem.budget_unit:.4g}. Raise either, or leave the budget out."
            ) from None
    budget = max(problem.least_budget(problem.y, problem.delta), problem.size(problem.y) / 4)
    for _ in range(60):
        try:
            return _run(search, largest, budget, solver, report)
        except _RefutedError:
            budget *= 2
    raise ValueError("No budget lets these atoms fit the data. State a larger noise.")
