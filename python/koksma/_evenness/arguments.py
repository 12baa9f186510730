"""Checks the points and weights that all discrepancy functions take."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_finite, counted, describe_cell, rows_from
from .._dask_graphs import is_dask, require_stable_order
from .._frames import as_table
from .._inputs import Inputs, InputsArgument, points_for
from .._machine import require_memory
from .._pairing import pair_rows
from .._progress import progress_bar
from .kinds import Kind, make_space
from .space import Space


def one_per_point(values: object, name: str, count: int) -> Array:
    array = as_finite(values, name)
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} has shape {array.shape}, for {counted(count, 'point')}. Pass one per point."
        )
    return array.reshape(count)


@contextlib.contextmanager
def _long_sum(points: int) -> Iterator[None]:
    with progress_bar() as report:
        report(0, f"Summing over the pairs of {points:,} points")
        yield


def watching(points: int) -> contextlib.AbstractContextManager[None]:
    return _long_sum(points) if points > 10_000 else contextlib.nullcontext()


def checked(
    distribution: Inputs | None,
    points: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    start: int = 0,
    count: int | None = None,
) -> tuple[Inputs, Array, Array]:
    """The points may be those from row `start` on, of `count` in all."""
    points = as_table(points, "points")
    if (size := math.prod(getattr(points, "shape", ()))) > 2**20:
        remedy = "Use fewer points, or give `discrepancy` a Dask array."
        require_memory(64.0 * size, f"A discrepancy of {size:,} coordinates", remedy)
    with rows_from(start):
        x, names = points_for(points, "points", distribution)
        w = np.full(len(x), 1 / (count or len(x)))
        w = w if weights is None else one_per_point(weights, "weights", len(x))
    inputs = (distribution or Inputs.unit_cube(x.shape[1])).named(names)
    outsider = inputs.find_outsider(
        x, lambda i, j: describe_cell("points", (start + i, j), inputs.names)
    )
    if outsider:
        raise ValueError(f"{outsider}. Correct it, or give inputs that cover it.")
    return inputs, x, w


def prepare(
    points: ArrayLike,
    inputs: InputsArgument,
    kind: Kind,
    anchor: ArrayLike,
    importance: ArrayLike,
    weights: ArrayLike | None = None,
) -> tuple[Space, Array, Array]:
    if weights is not None:
        if is_dask(points):  # Results with a row per point need a reproducible order.
            require_stable_order(points, "points")
        points, weights = pair_rows(points=points, weights=weights)
    distribution, x, w = checked(Inputs.parse(inputs), points, weights)
    return make_space(distribution, kind, anchor, importance), x, w
