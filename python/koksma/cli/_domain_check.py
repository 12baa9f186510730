"""Counts, marks or refuses the rows of `koksma predict` that lie outside a model's domain."""

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, counted
from .._contents import Contents
from .._domain import compute_training_box
from .._inputs.axes import UniformAxis
from .._native import core
from ._tables.cells import Chunk
from ._tables.table import Table
from ._terminal import note

_MARGIN, _MAX_STATED_MARGIN = 0.1, 0.5
"""Fractions of an input's training range. New draws often fall just beyond a sample's extremes."""


def compute_domain(contents: Contents) -> Array | None:
    """Return the lower and upper limit of each input, or None for a model that was not fitted."""
    box = compute_training_box(contents)
    if box is None:
        return None
    outward = np.array([[-1], [1]]) * np.maximum(box[1] - box[0], 1e-11 * np.abs(box[1]))
    limits, widest = box + _MARGIN * outward, box + _MAX_STATED_MARGIN * outward
    if contents.inputs and contents.inputs.support_is_stated:
        for j, axis in enumerate(contents.inputs.axes):
            if isinstance(axis, UniformAxis):  # The support of any other would import SciPy.
                limits[0, j] = np.clip(axis.low, widest[0, j], box[0, j])
                limits[1, j] = np.clip(axis.high, box[1, j], widest[1, j])
    return limits


class DomainCheck:
    def __init__(self, contents: Contents, action: str) -> None:
        self._limits, self.action = compute_domain(contents), action
        self._row_count = self._outside_count = 0
        self._first_outside = ""
        if self._limits is None and action != "count":
            raise ValueError(
                f"--outside {action} needs the range of the training rows, and this model was not "
                "fitted to any. Leave out --outside."
            )

    def find_outside(
        self, table: Table, chunk: Chunk, columns: list[int], X: Array
    ) -> NDArray[np.bool_]:
        self._row_count += len(X)
        if self._limits is None or core.all_within(X, *self._limits):
            return np.zeros(len(X), bool)
        lows, highs = self._limits
        is_outside = (lows > X) | (highs < X)
        if not self._first_outside:
            i, j = np.argwhere(is_outside)[0]
            self._first_outside = (
                f"{table.format_location(chunk.positions[i], columns[j])} is {X[i, j]}, outside "
                f"[{lows[j]:.6g}, {highs[j]:.6g}]"
            )
        if self.action == "refuse":
            raise ValueError(
                f"{self._first_outside}, the model's domain. Remove the row, or fit runs that "
                "cover it."
            )
        rows = is_outside.any(axis=1)
        self._outside_count += int(rows.sum())
        return rows

    def print_count(self) -> None:
        if self._outside_count:
            note(
                f"{self._outside_count:,} of {counted(self._row_count, 'row')} "
                f"{'lies' if self._outside_count == 1 else 'lie'} outside the model's domain. "
                f"The first: {self._first_outside}. --outside can mark or refuse such rows."
            )
