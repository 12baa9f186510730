"""Checks the data of a fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import (
    Array,
    Frame,
    Indices,
    Names,
    as_finite,
    as_floats,
    as_responses,
    column_names,
    counted,
    frozen,
    require_finite,
)
from .._frames import as_table, get_default_labels, make_default_labels, take_rows
from .._inputs import Inputs, points_for
from .._noise import Noise, NoiseArgument, overstate_exact_rows, row_weights
from .._pairing import pair_rows
from .._sites import Sites

MOST_COLUMNS = 1000
MOST_OPERATOR_SIDE = 10_000


class ConflictError(ValueError):
    """Two exact rows disagree."""

    def __init__(self, rows: tuple[int, int], detail: str) -> None:
        super().__init__(rows, detail)
        self.rows, self.detail = rows, detail

    def __str__(self) -> str:
        return f"Rows {self.rows[0]} and {self.rows[1]} (counted from 0) {self.detail}"


class NoRowsLeftError(ValueError):
    def __str__(self) -> str:
        return "Every row has a missing value. Leave out the columns that are empty."


def _kept(table: object, values: Array, keep: NDArray[np.bool_]) -> object:
    if get_default_labels(table):
        return take_rows(table, np.flatnonzero(keep))
    names = column_names(table)
    return Frame(values[keep].reshape(keep.sum(), -1), names) if names else values[keep]


def drop_missing(
    missing: str, X: object, y: object, noise: NoiseArgument
) -> tuple[object, object, NoiseArgument]:
    """With missing="drop", leave out each row that has a NaN in X, y or its noise.

    The tables are results of `as_table`.
    """
    if missing not in ("error", "drop"):
        raise ValueError(f"missing is {missing!r}. Pass 'error' or 'drop'.")
    if missing == "error":
        return X, y, noise
    tables: dict[str, Any] = {"X": X, "y": y, "noise": noise}
    if np.shape(tables["noise"])[:1] != np.shape(tables["y"])[:1]:
        del tables["noise"]
    arrays = {name: as_floats(table, name) for name, table in tables.items()}
    if (
        len({array.shape[:1] for array in arrays.values()}) > 1
        or arrays["X"].size == 0
        or arrays["X"].ndim == 0
    ):
        return X, y, noise  # The usual checks explain the shapes.
    keep = ~np.any([np.isnan(a.reshape(len(a), -1)).any(axis=1) for a in arrays.values()], axis=0)
    for name, array in arrays.items():  # Here the rows still have the caller's numbers.
        require_finite(np.where(np.isnan(array), 0, array), name, column_names(tables[name]))
    if not keep.any():
        raise NoRowsLeftError
    kept = {name: _kept(tables[name], array, keep) for name, array in arrays.items()}
    return kept["X"], kept["y"], kept.get("noise", noise)  # type: ignore[return-value]


def _distinct(names: Names | None, source: str) -> Names | None:
    for j, name in enumerate(names or ()):
        if names and name in names[:j]:
            raise ValueError(f"{source} has two columns named {name!r}. Rename one.")
    return names


def _following_the_frame(X: object, inputs: Inputs | None) -> Inputs | None:
    """Put named inputs in the order of a frame's columns, which must be the same ones."""
    columns = column_names(X)
    if not (inputs and inputs.names and columns):
        return inputs
    return replace(inputs.select(inputs.model_order(columns, len(columns))), names=columns)


def _checked_operator(operator: object, points: int) -> Array:
    matrix = as_finite(operator.toarray() if hasattr(operator, "toarray") else operator, "operator")
    if matrix.ndim != 2 or matrix.shape[1] != points or not matrix.any():
        raise ValueError(
            f"operator has shape {matrix.shape}, and X has {counted(points, 'row')}. Pass a matrix "
            "that is not zero, with one row per observation and one column per row of X."
        )
    if max(matrix.shape) > MOST_OPERATOR_SIDE:
        raise ValueError(
            f"operator has more than {MOST_OPERATOR_SIDE:,} rows or columns. Coarsen it."
        )
    return frozen(matrix)


@np.errstate(over="ignore")
def _compare_in_single_precision(first: Array, second: Array) -> NDArray[np.bool_]:
    """Return where the two are equal, or one is the other after rounding to float32."""
    is_rounded = (first.astype(np.float32) == second) | (first == second.astype(np.float32))
    return (first == second) | is_rounded


def require_target_not_input(
    X: Array, y: Array, columns: Names | None, targets: Names | None
) -> None:
    """Refuse a y that is one of the labeled columns of X, as in `fit(df, df.y)`.

    An equal name is not enough, since a series such as `np.sin(df.a)` inherits the name "a".
    """
    if not (columns or targets):
        return
    columns, subset = (
        columns or make_default_labels(X.shape[1]),
        slice(None, None, len(X) // 16 + 1),
    )
    for k, values in enumerate(y.T):
        if not targets and (len(columns) == 1 or values.min() == values.max()):
            continue
        is_candidate = _compare_in_single_precision(X[subset], values[subset, None]).all(axis=0)
        for j in np.flatnonzero(is_candidate):
            is_same_name = not targets or targets[k] == columns[j]
            if is_same_name and _compare_in_single_precision(X[:, j], values).all():
                label = columns[j] if columns[j].isdecimal() else repr(columns[j])
                raise ValueError(
                    f"y is column {label} of X, so the target is among the inputs. "
                    f"Leave that column out of X, as in X.drop(columns={label})."
                )


@dataclass(frozen=True)
class Rows:
    X: Array
    y: Array
    """Shape (rows, outputs)."""
    noise: Noise | None
    """None if it is still to be estimated."""
    columns: Names | None = None
    targets: Names | None = None
    inputs: Inputs | None = None
    operator: Array | None = None

    @classmethod
    def parse(
        cls, X: object, y: object, noise: NoiseArgument, inputs: Inputs | None, operator: object
    ) -> "Rows":
        """Check the arguments of `fit`. Without an operator, the caller has paired their rows."""
        if operator is not None:
            y, noise, operator = pair_rows(y=y, noise=noise, operator=operator)
        X, y = as_table(X, "X"), as_table(y, "y")
        inputs = _following_the_frame(X, inputs)
        points, columns = points_for(X, "X", inputs)
        columns, targets = _distinct(columns, "X"), _distinct(column_names(y), "y")
        matrix = None if operator is None else _checked_operator(operator, len(points))
        count, source = (len(points), "X") if matrix is None else (len(matrix), "operator")
        values = as_responses(y, count, source)
        for table, name in ((points, "X"), (values, "y")):
            if table.shape[1] > MOST_COLUMNS:
                raise ValueError(
                    f"{name} has {table.shape[1]:,} columns, and the limit is {MOST_COLUMNS:,}. "
                    "Check that each run is a row, or reduce the columns first."
                )
        if not (columns or targets) and matrix is None:  # The result does not keep these labels.
            require_target_not_input(points, values, get_default_labels(X), None)
        stated = Noise.parse(noise, count, values.shape[1], targets)
        return cls(frozen(points), frozen(values), stated, columns, targets, inputs, matrix)

    def take(self, rows: Indices | slice) -> "Rows":
        noise = self.noise and self.noise.of_rows(rows)
        return replace(self, X=frozen(self.X[rows]), y=frozen(self.y[rows]), noise=noise)

    @cached_property
    def sites(self) -> Sites:
        return Sites.find(self.X) if self.operator is None else Sites.distinct(len(self.y))

    def levels(self, output: int) -> Array | None:
        return self.noise.per_row(len(self.y), output) if self.noise else None

    def weights(self, output: int) -> Array:
        """Return the weight of each row in ‖·‖_ω."""
        levels = self.levels(output)
        return row_weights(np.ones(len(self.y)) if levels is None else levels)

    def delta(self, output: int) -> float:
        """Return the root mean square of ‖errors‖_ω."""
        levels = self.levels(output)
        assert levels is not None
        return float(
            overstate_exact_rows(levels).min() * np.sqrt(len(levels) * self.weights(output).max())
        )

    def require_consistent_exact_rows(self) -> None:
        for k, column in enumerate(self.y.T if self.noise else ()):
            if rows := self.sites.conflict(column, np.flatnonzero(self.levels(k) == 0)):
                first, second = column[list(rows)]
                raise ConflictError(
                    rows,
                    f"have the same inputs and no noise, but y is {first} and {second}. They "
                    f"suggest a noise of {abs(first - second) / 2**0.5:.3g}. State a noise, leave "
                    "it to be estimated, or correct the rows.",
                )
