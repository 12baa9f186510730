"""The discrepancy of a point set, its gradient, and how it compares."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_confidence
from .._dask_graphs import is_dask
from .._inputs import Inputs, InputsArgument
from .arguments import checked, prepare, watching
from .cluster_discrepancy import cluster_discrepancy
from .kinds import Kind, finite, in_range, make_space
from .sampling import allowance


def _shortcut(points: object, kind: Kind, anchor: ArrayLike, importance: ArrayLike) -> float | None:
    """Measure a small plain array in the unit cube, which takes less time than converting it.

    Anything else gives None, and the usual route converts it or explains the fault.
    """
    if type(points) is not np.ndarray or points.dtype != np.float64 or points.ndim != 2:
        return None
    if type(kind) is not str or not 0 < points.size <= 10_000 or not points.flags.aligned:
        return None
    space = make_space(Inputs.unit_cube(points.shape[1]), kind, anchor, importance)
    return space.even_discrepancy(points)  # type: ignore[attr-defined]


def discrepancy(
    points: ArrayLike,
    inputs: InputsArgument = None,
    *,
    kind: Kind = "anchored",
    anchor: ArrayLike = 1.0,
    importance: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
) -> float:
    """Return the discrepancy D between points and a distribution, never its square.

    A weighted sum of a function over the points differs from its integral by at most D times the
    function's norm. The default is the L2 discrepancy of Hofinger and Pillichshammer.

    Parameters
    ----------
    points : array_like of shape (n, d)
        One point per row, in the units of `inputs`. Repeats count, and the boundary is allowed.
        A Dask array or frame is summed on the active client.
    inputs : list, dict, int or Samples, optional
        One (low, high) or scipy.stats distribution per axis. The default is the unit cube.
    kind : {"anchored", "centered", "star", "wraparound", "mixture"} or kernel
        A kernel needs lengths. `kernel ** 2` is its square.
    anchor : float or array_like of shape (d,)
        For the anchored kind, in unit-cube coordinates.
    importance : float or array_like of shape (d,)
        How much each axis counts, for all named kinds but "star".
    weights : array_like of shape (n,), optional
        Used as given, and not scaled to a sum of 1. The default is 1/n.

    Examples
    --------
    >>> round(discrepancy([0.25, 0.75]), 6)
    0.144338
    """
    if inputs is weights is None and (value := _shortcut(points, kind, anchor, importance)):
        return value
    if is_dask(points):
        space_for = partial(make_space, kind=kind, anchor=anchor, importance=importance)
        return cluster_discrepancy(
            points, weights, partial(checked, Inputs.parse(inputs)), space_for
        )
    space, x, w = prepare(points, inputs, kind, anchor, importance, weights)
    with in_range(space), watching(len(x)):
        return space.discrepancy(x, w)


def discrepancy_gradient(
    points: ArrayLike,
    inputs: InputsArgument = None,
    *,
    kind: Kind = "anchored",
    anchor: ArrayLike = 1.0,
    importance: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
) -> Array:
    """Return the derivative of `discrepancy` in each coordinate, with shape (n, d).

    It is in the units of the points. Where two points share a coordinate, it is the mean of the
    two one-sided derivatives.
    """
    space, x, w = prepare(points, inputs, kind, anchor, importance, weights)
    with in_range(space), watching(len(x)):
        value = space.discrepancy(x, w)
        if value == 0:
            return np.zeros_like(x)
        return finite(w[:, None] * (space.sum_gradients(x, w, x) - space.mean_gradients(x)) / value)


def _running_sums(terms: Array) -> Array:
    """Return np.cumsum(terms) with the rounding error of each addition added back."""
    sums = np.cumsum(terms)
    before = np.append(0, sums[:-1])
    taken = sums - before
    return sums + np.cumsum((before - (sums - taken)) + (terms - taken))


def prefix_discrepancies(
    points: ArrayLike,
    inputs: InputsArgument = None,
    *,
    kind: Kind = "anchored",
    anchor: ArrayLike = 1.0,
    importance: ArrayLike = 1.0,
) -> Array:
    """Return `discrepancy(points[:k])` for k = 1 to n, in one pass over the pairs.

    Examples
    --------
    >>> prefix_discrepancies([0.5, 0.25, 0.75]).round(4)
    array([0.2887, 0.2282, 0.1179])
    """
    space, x, _ = prepare(points, inputs, kind, anchor, importance)
    counts = np.arange(1, len(x) + 1)
    with in_range(space), watching(len(x)):
        means = space.means(x)
        double = float(space.double_mean)
        # Taking the double mean out of every term keeps the running sums small.
        pairs = space.pair.pair_sum_increments(*space.encode(x)) - (2 * counts - 1) * double
        squares = (_running_sums(pairs) / counts - 2 * _running_sums(means - double)) / counts
        return np.sqrt(np.maximum(finite(squares), 0))


@dataclass(frozen=True)
class Comparison:
    """A point set beside as many independent draws from the inputs.

    Attributes
    ----------
    discrepancy : float
    random : float
        The root mean square discrepancy of the draws.
    ratio : float
        `discrepancy / random`. Below 1 is better than random.
    equivalent_points : float
        How many draws have a root mean square discrepancy of `discrepancy`.
    allowance : float
        For `Samples`: the discrepancy from the true distribution lies within this much of
        `discrepancy`, with the confidence asked for. Otherwise zero.
    """

    discrepancy: float
    random: float
    ratio: float
    equivalent_points: float
    allowance: float

    def __str__(self) -> str:
        lines = [
            f"Discrepancy        {self.discrepancy:.6g}",
            f"Of random points   {self.random:.6g}  (root mean square, for as many points)",
            f"Ratio              {self.ratio:.4g}",
            f"As even as         {self.equivalent_points:,.0f} random points",
        ]
        if self.allowance:
            lines.append(f"Sampling allowance {self.allowance:.3g}  (for knowing only draws)")
        return "\n".join(lines)


def compare_with_random(
    points: ArrayLike,
    inputs: InputsArgument = None,
    *,
    kind: Kind = "anchored",
    anchor: ArrayLike = 1.0,
    importance: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
    confidence: float = 0.95,
) -> Comparison:
    """Return the `discrepancy` beside that of independent draws from the inputs.

    Examples
    --------
    >>> round(compare_with_random([0.25, 0.75]).equivalent_points)
    8
    """
    confidence = as_confidence(confidence)
    space, x, w = prepare(points, inputs, kind, anchor, importance, weights)
    with in_range(space), watching(len(x)):
        value, constant = space.discrepancy(x, w), space.random_constant()
        random = math.sqrt(constant / len(x))
        return Comparison(
            value,
            random,
            value / random if random else math.inf if value else 1.0,
            constant / value / value if value else math.inf,
            allowance(space, confidence),
        )
