"""What a caller can require of the fitted function."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_floats
from .._pairing import pair_rows


def checked_range(low: ArrayLike, high: ArrayLike) -> tuple[Array, Array]:
    lows, highs = np.broadcast_arrays(as_floats(low, "low"), as_floats(high, "high"))
    bad = ~((lows <= highs) & (lows < math.inf) & (highs > -math.inf))
    if bad.any():
        raise ValueError(
            f"No value lies from {lows[bad][0]} to {highs[bad][0]}. Put low below high."
        )
    return lows, highs


@dataclass(frozen=True)
class Bounds:
    """The function lies from `low` to `high`. The model meets this everywhere, by clipping."""

    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        if checked_range(self.low, self.high)[0].ndim:
            raise ValueError("Bounds takes one low and one high. Use Linear for bounds that vary.")


@dataclass(frozen=True)
class Monotone:
    """The function rises, or falls, along one axis, given by position or name.

    The fit searches the inputs for reversals, and adds constraints until the largest is under 0.1%
    of the range of y.
    """

    axis: int | str
    increasing: bool = True


@dataclass(frozen=True, eq=False)
class Linear:
    """low ≤ matrix @ f(points) ≤ high. The model meets this at those points.

    Parameters
    ----------
    points : array_like of shape (p, d)
    matrix : array_like of shape (m, p), optional
        The default is the identity.
    low, high : float or array_like of shape (m,)
        Equal values make an equation.
    derivative : int or str, optional
        Use the derivative along this axis in place of f, as a central difference over a
        thousandth of the axis.
    """

    points: ArrayLike
    matrix: ArrayLike | None = None
    low: ArrayLike = -math.inf
    high: ArrayLike = math.inf
    derivative: int | str | None = None

    def __post_init__(self) -> None:
        rows = {"points": self.points} if self.matrix is None else {"matrix": self.matrix}
        pair_rows(**rows, low=self.low, high=self.high)
        checked_range(self.low, self.high)


Constraint = Bounds | Monotone | Linear
