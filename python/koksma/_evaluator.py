"""Checks a caller's points, and evaluates a model at them. Results keep their axis of outputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import (
    Array,
    Names,
    as_finite,
    as_points,
    counted,
    find_columns,
    row_chunks,
    rows_from,
    select_columns,
)
from ._contents import Contents
from ._expansion import evaluate
from ._frames import as_table, get_index, is_plain, take_rows
from ._machine import require_memory

_MOST_ROWS_AT_ONCE = 2**20


def _select_inputs(x: Any, columns: Names) -> Any:
    """Return the entries of one point that belong to `columns`, if it has labels."""
    if is_plain(x):
        return x
    if hasattr(x, "keys") and getattr(x, "ndim", 1) == 1:  # A mapping or a pandas series.
        entries = x
    else:
        x = as_table(np.atleast_1d(x) if isinstance(x, np.void) else x, "x")
        is_labeled = get_index(x) is not None and len(x.shape) == 1
        entries = dict(zip(x.index, np.asarray(x), strict=True)) if is_labeled else {}
    labels = list(entries.keys())
    names = [*map(str, labels)]
    if any(isinstance(label, str) for label in labels) or set(columns) <= set(names):
        return [entries[labels[j]] for j in find_columns(columns, names, "x")]
    return select_columns(x, columns, "x")


@dataclass(frozen=True)
class Evaluator:
    contents: Contents
    expansion: Any

    def points(self, X: object, name: str = "X", allow_empty: bool = True) -> Array:
        d, columns = self.contents.dimension, self.contents.columns
        return as_points(X, name, dimension=d, columns=columns, allow_empty=allow_empty)

    def one_point(self, x: Any) -> Array:
        d, columns = self.contents.dimension, self.contents.columns
        point = as_finite(_select_inputs(x, columns) if columns else x, "x")
        if point.size != d or point.shape[:-1] not in ((), (1,)):
            raise ValueError(
                f"x has shape {point.shape}. Pass one point of {counted(d, 'number')}, "
                "or use predict for many points."
            )
        return point.reshape(d)

    def values(self, X: Any) -> Array:
        return self._in_chunks(self._values, X, self.contents.outputs)

    def values_and_std(self, X: Any) -> Array:
        return self._in_chunks(self._values_and_std, X, 2, self.contents.outputs)

    def gradients(self, X: Any) -> Array:
        return self._in_chunks(self._gradients, X, self.contents.outputs, self.contents.dimension)

    def _in_chunks(self, job: Callable[[Array], Array], X: Any, *shape: int) -> Array:
        """Return job(X), whose rows have this shape. A large X is never converted whole."""
        X = as_table(X, "X")
        count = (*getattr(X, "shape", ()), 0)[0]
        if count <= _MOST_ROWS_AT_ONCE:
            return job(self.points(X))
        from ._progress import progress_bar

        require_memory(8 * count * math.prod(shape), "The result", "Pass fewer rows at a time.")
        results = np.empty((count, *shape))
        with progress_bar() as report:
            for rows in row_chunks(X):
                report(rows.start / count, "Predicting")
                with rows_from(rows.start):
                    results[rows] = job(self.points(take_rows(X, rows)))
        return results

    def _values(self, points: Array) -> Array:
        return evaluate(self.expansion, points, self.contents.outputs)

    def _values_and_std(self, points: Array) -> Array:
        posterior = self.contents.posterior
        assert posterior is not None
        values, std = self._values(points), posterior.std(points)
        if not self.contents.is_posterior_mean:
            std = np.hypot(std, values - posterior.mean(points))
        return np.stack([values, std], axis=1)

    def _gradients(self, points: Array) -> Array:
        contents = self.contents
        slopes = [
            contents.kernel._gradients(points, contents.parameters, np.ascontiguousarray(weights))
            for weights in contents.native_weights.T
        ]
        gradients = np.stack(slopes, axis=1)
        if np.isfinite(contents.clip).any():
            gradients[np.isin(self._values(points), contents.clip)] = 0
        return gradients
