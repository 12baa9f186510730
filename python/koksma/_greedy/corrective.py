"""Greedy approximation that refits all weights, inside the ℓ1 ball, as atoms arrive.

Candidates come in batches: a sample of data points is scored, and the best are refined. While the
free least-squares weights stay in the ball, atoms are picked by their exact gain. After that they
are picked by their product with the residual, which is the condition for optimality on the ball.
"""

import copy
import math

import numpy as np

from .._arrays import Array
from .._fitting.solvers import Greedy
from .._native import core
from .._progress import Progress
from .problem import Criterion, GreedySum, Problem

STOP_FACTOR = 1.1
MOST_ATOMS = 2000

_SAMPLES, _SAMPLE_VALUES = (96, 384), 1_000_000
_REFINED, _UNREFINED, _BATCH = 32, 8, 16
_CHEAP_BASIS = 200_000
_MOST_SLACK, _BLOCK = 1.2, 1024
_PATIENCE, _TRIES = 4, 12


def _correlation(products: Array, squares: Array) -> tuple[Array, Array, Array]:
    scores = products**2 / squares
    return scores, 2 * products / squares, -scores / squares


def _product(products: Array, squares: Array) -> tuple[Array, Array, Array]:
    return products**2, 2 * products, np.zeros(len(products))


class _Fit:
    """Atoms with a QR factorization of their weighted, centered values."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng, self.roots = problem, np.random.default_rng(0), np.sqrt(problem.w)
        self.mean = float(problem.w @ problem.y)
        self.target = self.roots * (problem.y - self.mean)
        self.atoms, self.atom_means = np.empty((0, len(problem.dictionary.lower))), np.empty(0)
        self.basis, self.columns = np.empty((0, len(self.target))), np.empty((0, 0))
        self.weights, self.residuals = np.empty(0), self.target
        self._storage = self.basis  # Room for the basis to grow without being copied.
        self.steps: list[tuple[int, float]] = []

    def size(self, residuals: Array | None = None) -> float:
        residuals = self.residuals if residuals is None else residuals
        return math.hypot(float(np.linalg.norm(residuals)), self.problem.scatter)

    def _candidates(self, criterion: Criterion) -> tuple[Array, Array]:
        problem, n = self.problem, len(self.target)
        pulls = self.roots * self.residuals
        # Points are drawn where the residual is large.
        keys = np.log(np.abs(self.residuals) + 1e-300) + self.rng.gumbel(size=n)
        count = min(max(_SAMPLE_VALUES // n, _SAMPLES[0]), _SAMPLES[1], 4 * n)
        rows = np.sort(np.argpartition(-keys, min(count, n) - 1)[:count])
        rows = np.resize(rows, count) if problem.dictionary.has_shapes else rows
        sample = problem.dictionary.at_points(rows, self.rng)
        values = problem.dictionary.values(sample)
        products, means = values @ pulls, values @ problem.w
        squares = np.maximum(np.square(values, out=values) @ problem.w - means**2, 1e-14)
        ranked = np.argsort(-criterion(products, squares)[0])
        others = self.rng.permutation(ranked[_REFINED // 2 :])[: _REFINED // 2]
        starts = sample[np.append(ranked[: _REFINED // 2], others)]
        steps = problem.dictionary.refinement_steps
        # Where it is cheap, refinement allows for the atoms already chosen.
        is_cheap = criterion is _correlation and self.basis.size <= _CHEAP_BASIS
        basis = np.vstack([self.roots, self.basis]) if is_cheap else self.roots[None]
        target = self.residuals / self.roots
        atoms, values, _ = problem.refine(starts, target, criterion, steps, basis)
        # Refined atoms can coincide, so some of the sample competes as it is.
        plain = sample[self.rng.permutation(len(sample))[:_UNREFINED]]
        return np.vstack([atoms, plain]), np.vstack([values, problem.dictionary.values(plain)])

    def _project(self, values: Array) -> tuple[Array, Array, Array]:
        """Return the means of the values, their coordinates in the basis, and what is left."""
        means = values @ self.problem.w
        rest = (values - means[:, None]) * self.roots
        coordinates = rest @ self.basis.T
        rest -= coordinates @ self.basis
        return means, coordinates, rest

    def _append(self, atoms: Array, means: Array, coordinates: Array, rest: Array) -> None:
        again = rest @ self.basis.T
        directions, corner = np.linalg.qr((rest - again @ self.basis).T)
        below = np.zeros((len(corner), self.columns.shape[1]))
        self.columns = np.block([[self.columns, (coordinates + again).T], [below, corner]])
        old, new = len(self.basis), len(self.basis) + len(corner)
        if self.basis.base is not self._storage or new > len(self._storage):
            self._storage = np.empty((2 * new, len(self.target)))
            self._storage[:old] = self.basis
        self._storage[old:new] = directions.T
        self.basis = self._storage[:new]
        self.atoms, self.atom_means = (
            np.vstack([self.atoms, atoms]),
            np.append(self.atom_means, means),
        )

    def add_by_gain(self, room: int, goal: float) -> None:
        from scipy.linalg import solve_triangular

        atoms, values = self._candidates(_correlation)
        means, coordinates, rest = self._project(values)
        gram, products = rest @ rest.T, rest @ self.residuals
        least = np.maximum(1e-10 * gram.diagonal(), 1e-20)
        square, picks, sizes = self.size() ** 2, [], []
        for _ in range(min(room, _BATCH, len(self.atoms) // 2 + 1)):
            gains = np.where(
                gram.diagonal() > least, products**2 / np.maximum(gram.diagonal(), least), 0
            )
            if square <= goal**2 or gains.max() <= 1e-12 * square:
                break
            picks.append(pick := int(gains.argmax()))
            along = gram[pick] / gram[pick, pick]
            products, gram = products - along * products[pick], gram - np.outer(along, gram[pick])
            square = max(square - gains[pick], 0)
            sizes.append((len(self.atoms) + len(picks), math.sqrt(square)))
        if picks:
            self._append(atoms[picks], means[picks], coordinates[picks], rest[picks])
            projected = self.basis @ self.target
            self.weights = solve_triangular(self.columns, projected, check_finite=False)
            self.residuals = self.target - projected @ self.basis
            self.steps += sizes

    def confine(self, budget: float) -> None:
        """Refit inside the ball, and drop the atoms that get no weight."""
        start = np.append(self.weights, np.zeros(len(self.atoms) - len(self.weights)))
        projected, inside = self.basis @ self.target, budget * (1 - 1e-13)
        weights = core.nearest_in_ball(self.columns, projected, inside, start)
        residuals = self.target - (self.columns @ weights) @ self.basis
        used = weights != 0
        self.columns = np.ascontiguousarray(self.columns[:, used])
        self.weights, self.residuals = weights[used], residuals
        self.atoms, self.atom_means = self.atoms[used], self.atom_means[used]
        self.steps.append((len(self.atoms), self.size()))
        if len(self.basis) > min(_MOST_SLACK * len(self.atoms), len(self.target) / 2 - _REFINED):
            self._trim_basis()

    def _trim_basis(self) -> None:
        """Keep only the directions that the atoms span. Ctrl-C is answered between the blocks."""
        rotation, self.columns = np.linalg.qr(self.columns)
        basis = np.empty((len(self.columns), len(self.target)))
        for start in range(0, len(self.target), _BLOCK):
            basis[:, start : start + _BLOCK] = rotation.T @ self.basis[:, start : start + _BLOCK]
        self.basis = basis

    def add_by_product(self, room: int, budget: float) -> None:
        atoms, values = self._candidates(_product)
        best = np.argsort(-np.abs(values @ (self.roots * self.residuals)))[: min(room, _REFINED)]
        self._append(atoms[best], *self._project(values[best]))
        self.confine(budget)


def _grow(problem: Problem, most: int, budget: float, report: Progress) -> _Fit:
    fit, goal = _Fit(problem), STOP_FACTOR * problem.delta * problem.margin
    first, confined, idle = fit.size(), False, 0
    while fit.size() > max(goal, 1e-9 * first) and len(fit.atoms) < most and idle < _PATIENCE:
        before, count = fit.size(), len(fit.steps)
        done = math.log(first / before) / math.log(first / max(goal, 1e-9 * first))
        report(max(done, len(fit.atoms) / most), f"{len(fit.atoms):,} atoms")
        if confined:
            fit.add_by_product(most - len(fit.atoms), budget)
        else:
            fit.add_by_gain(most - len(fit.atoms), goal)
            if confined := bool(np.abs(fit.weights).sum() > budget):
                del fit.steps[count:]
                fit.confine(budget)
        idle = idle + 1 if fit.size() > (1 - (1e-3 if confined else 1e-6)) * before else 0
    return fit


def _find_budget(fit: _Fit, goal: float, most: int) -> tuple[_Fit, float]:
    """Return a fit within the least budget that meets the goal, among doublings of y's spread.

    A smaller budget counts as failing if it takes more than about twice the atoms.
    """
    spread, total = fit.size(fit.target), float(np.abs(fit.weights).sum())
    if total == 0:
        return fit, 0.0
    high = math.ceil(math.log2(total / spread))
    low, most = -1, min(most, 2 * len(fit.atoms) + 8)
    while high - low > 1 and fit.size() <= goal:
        middle = (low + high) // 2
        trial = copy.copy(fit)
        trial.steps = list(fit.steps)
        trial.confine(spread * 2.0**middle)
        for _ in range(_TRIES):
            before = trial.size()
            if before <= goal or len(trial.atoms) >= most:
                break
            trial.add_by_product(most - len(trial.atoms), spread * 2.0**middle)
            if trial.size() - goal > 0.9 * (before - goal):
                break
        if trial.size() <= goal:
            fit, high = trial, middle
        else:
            low = middle
    return fit, spread * 2.0**high


def _refutation(fit: _Fit, budget: float, most: int, report: Progress) -> ValueError:
    problem, goal = fit.problem, STOP_FACTOR * fit.problem.delta
    scale, unit = problem.scale, problem.budget_unit
    stalled = f"The residual stops at {fit.size() * scale:.4g}, above 1.1 δ = {goal * scale:.4g}."
    free = fit if budget == math.inf else _grow(problem, most, math.inf, report)
    if free.size() > goal:
        return ValueError(
            f"{stalled} The noise is too small for these atoms, whatever the budget: state at "
            f"least {free.size() / STOP_FACTOR * scale * 1.01:.4g}, or pass size= to stop early."
        )
    least = problem.least_budget(fit.residuals / fit.roots, problem.delta)
    proof = f" The data prove that it must be at least {0.999 * least * unit:.4g}."
    return ValueError(
        f"{stalled} The budget {budget * unit:.4g} is too small for this noise."
        f"{proof if least > budget else ''} "
        f"A budget of {_find_budget(free, goal, most)[1] * unit * 1.001:.4g} works."
    )


def fit_corrective(problem: Problem, solver: Greedy, report: Progress) -> GreedySum:
    problem.require_delta_above_scatter(STOP_FACTOR)
    budget = math.inf if solver.budget is None else solver.budget / problem.budget_unit
    most, goal = solver.size or MOST_ATOMS, STOP_FACTOR * problem.delta
    fit = _grow(problem, most, budget, report)
    # With no noise to aim at, or only an estimate, the closest fit is the answer.
    has_aim = problem.delta > 0 and (problem.noise_is_stated or solver.budget is not None)
    if has_aim and solver.size is None and fit.size() > max(goal, 1e-9 * fit.size(fit.target)):
        raise _refutation(fit, budget, most, report)
    if solver.budget is None:
        fit, budget = _find_budget(fit, goal * problem.margin, most)
    offset = fit.mean - float(fit.weights @ fit.atom_means)
    return problem.result(fit.atoms, fit.weights, offset, fit.steps, budget)
