"""Replaces a kernel integral by a finite sum that is proven to be close to it."""

import math
from dataclasses import replace

import numpy as np

from .._arrays import Array, as_count
from .._contents import Contents
from .._model import Model
from .cells import Cells
from .integral import KernelIntegral
from .request import Request
from .tolerance import rounded_up

_USUAL_CELLS, _FEWEST_CELLS, _MOST_CELLS = 2**16, 2**12, 2**20

_MOST_COORDINATES = 2**25


class Discretization:
    """About `cells` cells in all. `error` is known before any point is drawn from them."""

    def __init__(self, integral: KernelIntegral, cells: int, failure: float) -> None:
        self._integral, parts = integral, integral._parts
        self._grids = [
            (part, Cells(integral.kernel, part.inputs, max(cells // len(parts), 1), part.steepness))
            for part in parts
        ]
        radii = np.concatenate([[0.0], *(part.radii(grid) for part, grid in self._grids)])
        spread = float(np.hypot.reduce(radii)) * integral._height * (1 + 1e-6)
        # Rounded points bias every term, so these add up and do not average out.
        bias = sum(part.largest_masses(grid) @ grid.rounding_radii() for part, grid in self._grids)
        self.error = (
            spread * (1 + math.sqrt(-2 * math.log(failure))) + float(bias) * integral._height
        )

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the points and the masses of a sum that is within `error` of the integral."""
        points, masses = [self._integral._points], [self._integral._masses]
        for part, grid in self._grids:
            points.append(grid.points(rng.random((grid.size, len(grid.counts)))))
            masses.append(part.masses(grid, points[-1]))
        return np.vstack(points), np.concatenate(masses)


def discretize(
    integral: KernelIntegral, request: Request, cells: int | None
) -> tuple[Contents, float]:
    failure, tol = 1 - request.confidence, request.tol
    most = max(_MOST_COORDINATES // integral._points.shape[1], 1)
    if cells is not None and as_count(cells, "cells", least=1) > 4 * most:
        raise ValueError(f"cells is {cells:,}. Pass at most {4 * most:,}.")
    count = int(cells or min(_USUAL_CELLS if tol is None else _FEWEST_CELLS, most))
    grid = Discretization(integral, count, failure)
    # Three quarters of the tolerance are left for the compression while cells are cheap.
    while cells is None and tol is not None and 2 * count <= min(most, _MOST_CELLS):
        if grid.error <= tol[0] * (0.25 if count < _USUAL_CELLS else 0.5):
            break
        count *= 2
        grid = Discretization(integral, count, failure)
    if tol is not None and grid.error > 0.9 * tol[0]:
        raise ValueError(
            f"tol is {tol[0]:g}, and {count:,} terms may miss this integral by "
            f"{rounded_up(grid.error)}. Pass a tol of {rounded_up(2 * grid.error)} or more, "
            "more cells=, or a tighter lipschitz= or largest= for a density."
        )
    points, masses = grid.draw(request.rng)
    contents = Model(integral.kernel, points, masses)._contents
    return replace(contents, columns=integral.columns), grid.error
