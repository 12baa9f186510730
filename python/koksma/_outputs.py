"""Matches values to a model's outputs, by name where both sides have names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import (
    Array,
    Names,
    as_number,
    as_responses,
    column_names,
    counted,
    find_columns,
    root_mean_square,
    select_columns,
)
from ._evaluator import Evaluator

_MAX_COMPARED_ROWS = 256


def responses_for(
    y: object, rows: int, outputs: int | None, targets: Names | None, source: str = "X"
) -> Array:
    """Return y with one column per output, in the order of `targets`.

    The name of a single column is left to `require_same_target`.
    """
    if targets and len(column_names(y, "y") or ()) > 1:
        y = select_columns(y, targets, "y")
    values = as_responses(y, rows, source)
    outputs = outputs or values.shape[1]
    if values.shape[1] != outputs:
        raise ValueError(
            f"The y of {source} has {counted(values.shape[1], 'column')}, and the model has "
            f"{counted(outputs, 'output')}. Pass one column for each."
        )
    return values


def _is_predicted(evaluator: Evaluator, points: Array, values: Array) -> bool:
    """Return whether the residuals are within the model's uncertainty and half its variation."""
    contents = evaluator.contents
    points, values, centers = (
        array[:: len(array) // _MAX_COMPARED_ROWS + 1]
        for array in (points, values, contents.centers)
    )
    if contents.posterior:
        means, deviations = evaluator.values_and_std(points).swapaxes(0, 1)
    else:
        means, deviations = evaluator.values(points), np.zeros_like(values)
    at_centers = evaluator.values(centers) if len(centers) else means
    noise = root_mean_square(contents.noise.levels) if contents.noise else 0.0
    tolerance = root_mean_square(at_centers - at_centers.mean()) / 2
    tolerance += 3 * (noise + root_mean_square(deviations))
    return root_mean_square(values - means) <= tolerance


def require_same_target(
    evaluator: Evaluator, X_names: Names | None, y_names: Names | None, points: Array, values: Array
) -> None:
    """Refuse a y that is named differently from the model's one target, and is another quantity.

    It is another quantity if X holds both columns, or if the model does not predict its values.
    """
    contents = evaluator.contents
    if not (contents.targets and y_names) or len(y_names) > 1:
        return
    [target], [name] = contents.targets, y_names
    if name == target:
        return
    other_columns = set(X_names or ()) - set(contents.columns or ())
    if {target, name} <= other_columns or not _is_predicted(evaluator, points, values):
        raise ValueError(
            f"y is column {name!r}, and the model predicts {target!r}, which has other values. "
            f"Pass column {target!r}. If the two are one quantity, rename y or pass it as an array."
        )


def per_output(
    values: Any, name: str, outputs: int, targets: Sequence[str | None] = (None,)
) -> list[Any]:
    """Return one number that is not negative, or None, for each output."""
    if values is None:
        return [None] * outputs
    labels = list(values.keys()) if hasattr(values, "keys") else []
    if any(isinstance(label, str) for label in labels):
        if not all(targets):
            raise ValueError(f"{name} has names, and y has none. Pass the numbers in y's order.")
        order = find_columns([*map(str, targets)], [*map(str, labels)], name)
        values = [values[labels[j]] for j in order]
    listed = [values] * outputs if np.ndim(values) == 0 else np.ravel(values).tolist()
    if len(listed) != outputs:
        raise ValueError(
            f"{name} has {counted(len(listed), 'number')}, and y has {counted(outputs, 'column')}. "
            "Pass one number, or one for each."
        )
    return [as_number(value, name) for value in listed]
