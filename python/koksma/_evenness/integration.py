"""Integration with the Koksma–Hlawka bound, and the weights that make it least."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_confidence, as_number
from .._inputs import InputsArgument
from .._kernels.rounding import EPSILON
from .._native import core
from .._pairing import pair_rows
from .._sites import Sites
from .._system import require_dense_solve, with_rising_ridge
from ..bounds import integration_error
from .arguments import one_per_point, prepare
from .assumptions import get_quadrature_assumptions, get_quantile_assumptions
from .kinds import Kind, finite, in_range
from .sampling import allowance


def best_weights(
    points: ArrayLike,
    inputs: InputsArgument = None,
    *,
    kind: Kind = "anchored",
    anchor: ArrayLike = 1.0,
    importance: ArrayLike = 1.0,
) -> Array:
    """Return the weights of least discrepancy. They can be negative, and need not sum to 1.

    Repeated points share their weight equally. The cost is that of a dense fit.
    """
    space, x, _ = prepare(points, inputs, kind, anchor, importance)
    sites = Sites.find(x)
    require_dense_solve(len(sites))
    with in_range(space):
        columns, factors = space.encode(sites.points)
        diagonal = finite(space.diagonal(sites.points))
        # Where the kernel vanishes, a point can carry no information.
        used = diagonal > 1e-250
        weights = np.zeros(len(sites))
        if used.any():
            columns, means = columns[used], finite(space.means(sites.points) / factors)[used]
            solved = with_rising_ridge(
                len(means), lambda r: space.pair.solve_gram(columns, means, r)
            )
            weights[used] = solved / factors[used]
        return (weights / sites.counts)[sites.of_row]


@dataclass(frozen=True)
class Integral:
    """A weighted sum, as an estimate of a function's mean over the inputs.

    Attributes
    ----------
    value : float
    discrepancy : float
        The error per unit of norm. For `Samples` it includes the sampling allowance.
    error : float or None
        A proven bound on the error of `value`, if the norm was stated.
    assumptions : tuple of str
        What `error` rests on.
    """

    value: float
    discrepancy: float
    error: float | None
    assumptions: tuple[str, ...]


def integrate(
    points: ArrayLike,
    values: ArrayLike | Callable[[Array], Any],
    inputs: InputsArgument = None,
    *,
    norm: float | None = None,
    kind: Kind = "anchored",
    anchor: ArrayLike = 1.0,
    importance: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Integral:
    """Estimate a function's mean over the inputs, with the Koksma–Hlawka bound on the error.

    Parameters
    ----------
    values : array_like of shape (n,), or callable
        The function's exact values at the points, or a function of all the points at once.
    norm : float, optional
        Your bound on the function's norm for the kernel of `kind`. By default that is its
        2,d-variation, in unit-cube coordinates.
    confidence : float
        For `Samples`, the probability with which the bound holds.

    The other parameters are those of `discrepancy`.

    Examples
    --------
    >>> result = integrate([0.25, 0.75], lambda x: 1 - x[:, 0], norm=1.0)
    >>> result.value, round(result.error, 4)
    (0.5, 0.1443)
    """
    confidence = as_confidence(confidence)
    norm = None if norm is None else as_number(norm, "norm")
    points, values, weights = pair_rows(points=points, values=values, weights=weights)
    space, x, w = prepare(points, inputs, kind, anchor, importance, weights)
    y = one_per_point(values(x.copy()) if callable(values) else values, "values", len(x))
    with in_range(space):
        total = core.compensated_sum(finite(w * y))
        distance = space.discrepancy_bound(x, w) + allowance(space, confidence)
    if norm is None:
        return Integral(total.high + total.low, distance, None, ())
    assumptions = [
        f"{'In unit-cube coordinates, the' if space.uses_unit_cube else 'The'} function's "
        f"{space.norm_name} is at most {norm!r}.",
        "Its values are exact.",
        *get_quantile_assumptions(space.inputs),
        *get_quadrature_assumptions(space.inputs, kind),
    ]
    if space.uses_unit_cube and not space.inputs.support_is_stated:
        assumptions.append(
            "Outside the box around the draws, it has its value at the nearest point of that box."
        )
    if space.inputs.draws is not None:
        assumptions.append(
            "The draws are independent, and their number was fixed beforehand. Their distribution "
            "lies within any bounds given with them. The bound then holds with probability "
            f"{confidence!r}."
        )
    rounding = 2 * EPSILON * float(np.abs(w * y).sum())
    return Integral(
        total.high + total.low,
        distance,
        integration_error(distance, norm) + rounding,
        tuple(assumptions),
    )
