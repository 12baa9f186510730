"""Writes constraints as linear inequalities on the function's values at points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, as_count, as_finite, as_points, counted, find_columns, frozen
from .._contents import Contents, Enforcement
from .._evenness.latin_design import sobol_points
from .._expansion import UNBOUNDED, evaluate
from .._inputs import Inputs
from .constraints import Bounds, Constraint, Linear, Monotone, checked_range
from .monotone_search import MonotoneSearch
from .rows import Rows

_PROBES = 4096


@dataclass(frozen=True)
class Inequalities:
    """low ≤ matrix @ f(points) ≤ high, with a sparse matrix."""

    points: Array
    matrix: Any
    low: Array
    high: Array

    @classmethod
    def join(cls, parts: Sequence["Inequalities"]) -> "Inequalities":
        from scipy import sparse

        return cls(
            np.vstack([part.points for part in parts]),
            sparse.block_diag([part.matrix for part in parts], format="csr"),
            np.concatenate([part.low for part in parts]),
            np.concatenate([part.high for part in parts]),
        )

    @classmethod
    def from_differences(cls, starts: Array, ends: Array, sign: float) -> "Inequalities":
        """Return sign·(f(ends) − f(starts)) ≥ 0."""
        from scipy import sparse

        identity, count = sign * sparse.eye_array(len(starts)), len(starts)
        matrix = sparse.hstack([-identity, identity], format="csr")
        return cls(np.vstack([starts, ends]), matrix, np.zeros(count), np.full(count, np.inf))


@dataclass(frozen=True)
class MonotoneRule:
    """A `Monotone` constraint: a short step from each of `starts`, and a search between them."""

    name: str
    starts: Array
    step: float
    search: MonotoneSearch

    @property
    def ends(self) -> Array:
        return self.starts + self.step * np.eye(self.starts.shape[1])[self.search.axis]

    def describe(self, model: Contents, tolerance: float, max_reversal: float) -> Enforcement:
        """List the starts from which the step is within `tolerance` of monotone."""
        before, after = (evaluate(model.expansion(), x, 1)[:, 0] for x in (self.starts, self.ends))
        starts = self.starts[self.search.sign * (after - before) >= -tolerance]
        verb = "fall" if self.search.sign > 0 else "rise"
        text = (
            f"From {len(starts):,} points, the value does not {verb} as {self.name} grows by "
            f"{self.step:g}. Elsewhere a search found no {verb} above {max_reversal:.2g}."
        )
        return Enforcement(text, frozen(starts))


class ConstraintRows:
    def __init__(self, constraints: Constraint | Iterable[Constraint], rows: Rows) -> None:
        from scipy import sparse

        given = list(constraints) if isinstance(constraints, Iterable) else [constraints]
        for constraint in given:
            if not isinstance(constraint, Constraint):
                raise TypeError(
                    f"constraints holds {constraint!r:.60}. Pass koksma.Bounds, Monotone or Linear."
                )
        if rows.y.shape[1] > 1:
            raise ValueError("A fit with constraints takes one output. Fit each column of y alone.")
        self._rows, self._sparse = rows, sparse
        self._probes = self._spread_points()
        self._box = self._probes.min(axis=0), self._probes.max(axis=0)
        self.clip = UNBOUNDED
        self.enforced: list[Enforcement] = []

        parts = [self._linear(c) for c in given if isinstance(c, Linear)]
        if bounds := [c for c in given if isinstance(c, Bounds)]:
            # Clipping must not undo an equation, so the bounds hold at those points too.
            parts.append(
                self._bounds(bounds, np.vstack([self._probes, *(p.points for p in parts)]))
            )
        self.required_count = sum(len(part.low) for part in parts)
        """The inequalities of `all` after these are the steps of `monotone_rules`."""
        self.monotone_rules = [self._monotone(c) for c in given if isinstance(c, Monotone)]
        parts += [
            Inequalities.from_differences(rule.starts, rule.ends, rule.search.sign)
            for rule in self.monotone_rules
        ]
        self.all = Inequalities.join(parts)
        self.y_range = float(np.ptp(rows.y)) if rows.operator is None else 0.0

    def _spread_points(self) -> Array:
        """Return the rows and even points, some of them on the boundary."""
        X, rng = self._rows.X, np.random.default_rng(0)
        inputs = self._rows.inputs or Inputs.around(X, None)
        if inputs.draws is not None:
            return np.vstack([X, rng.permutation(inputs.draws)[:_PROBES]])
        levels = sobol_points(_PROBES, X.shape[1], rng)
        levels[_PROBES // 2 :] = 1.5 * levels[_PROBES // 2 :] - 0.25
        edge = np.where(np.isfinite(inputs.widths), 0, 1e-4)
        return np.unique(np.vstack([X, inputs.quantiles(levels.clip(edge, 1 - edge))]), axis=0)

    def _axis(self, axis: int | str) -> tuple[int, str]:
        columns, d = self._rows.columns, self._rows.X.shape[1]
        j = (
            find_columns([axis], columns or (), "X")[0]
            if isinstance(axis, str)
            else as_count(axis, "axis")
        )
        if j >= d:
            raise ValueError(f"axis is {axis}, and X has {counted(d, 'column')}, counted from 0.")
        if self._box[0][j] == self._box[1][j]:
            raise ValueError(f"Axis {axis!r} never varies, so it cannot carry a constraint.")
        return j, columns[j] if columns else f"axis {j}"

    def _bounds(self, bounds: list[Bounds], points: Array) -> Inequalities:
        low, high = max(b.low for b in bounds), min(b.high for b in bounds)
        if low > high:
            raise ValueError(f"The Bounds conflict: at least {low}, and at most {high}. Drop one.")
        y, levels = self._rows.y[:, 0], self._rows.levels(0)
        is_exact = self._rows.operator is None and levels is not None and levels == 0
        beyond = np.where(is_exact, np.maximum(low - y, y - high), 0)
        if beyond.max() > 0:
            raise ValueError(
                f"Row {beyond.argmax()} (counted from 0) is exact and lies outside the Bounds. "
                f"Widen them by {beyond.max():.4g}, or state a noise."
            )
        self.clip = float(low), float(high)
        self.enforced.append(
            Enforcement(f"The value lies from {low:g} to {high:g} everywhere.", None)
        )
        ones = np.ones(len(points))
        return Inequalities(points, self._sparse.eye_array(len(points)), low * ones, high * ones)

    def _monotone(self, constraint: Monotone) -> MonotoneRule:
        j, name = self._axis(constraint.axis)
        low, high = self._box[0][j], self._box[1][j]
        step = (high - low) / (1024 if self._probes.shape[1] == 1 else 128)
        starts = self._probes.copy()
        # On a common grid, the steps of one line join into a chain.
        starts[:, j] = low + step * np.minimum(
            (starts[:, j] - low) // step, round((high - low) / step) - 1
        )
        inputs = self._rows.inputs
        is_anchored = inputs is not None and inputs.draws is not None
        anchors = self._probes if is_anchored else np.unique(self._rows.X, axis=0)
        sign = 1.0 if constraint.increasing else -1.0
        search = MonotoneSearch(j, sign, np.array(self._box), anchors, is_anchored)
        return MonotoneRule(name, np.unique(starts, axis=0), step, search)

    def _linear(self, constraint: Linear) -> Inequalities:
        d = self._rows.X.shape[1]
        given = as_points(constraint.points, "points", dimension=d, columns=self._rows.columns)
        points, matrix = given, self._sparse.eye_array(len(given))
        if constraint.matrix is not None:
            matrix = np.atleast_2d(as_finite(constraint.matrix, "matrix"))
        low, high = checked_range(constraint.low, constraint.high)
        if matrix.shape[1:] != (len(given),) or low.shape not in ((), matrix.shape[:1]):
            raise ValueError(
                f"A Linear constraint has {counted(len(given), 'point')}, a matrix of shape "
                f"{matrix.shape} and limits of shape {low.shape}. Give the matrix one column per "
                "point, and one row per limit."
            )
        matrix, subject = self._sparse.csr_array(matrix), "values"
        if constraint.derivative is not None:
            j, name = self._axis(constraint.derivative)
            step = (self._box[1][j] - self._box[0][j]) / 1000
            shift = step / 2 * np.eye(d)[j]
            differences = Inequalities.from_differences(given - shift, given + shift, 1)
            points = differences.points
            matrix, subject = matrix @ differences.matrix / step, f"derivatives in {name}"
        rules = counted(matrix.shape[0], "linear constraint")
        text = f"The {subject} at {counted(len(given), 'point')} meet {rules}."
        self.enforced.append(Enforcement(text, frozen(given)))
        return Inequalities(
            points, matrix, np.full(matrix.shape[0], low), np.full(matrix.shape[0], high)
        )
