"""Kernels of the difference between two points, each axis measured in its own length."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_finite, as_floats, as_number, counted, frozen
from .._native import core
from .base import Kernel

SMOOTHNESSES = (0.5, 1.5, 2.5, math.inf)
"""The values of ν that the default fit tries, roughest first. Infinity is the Gaussian."""

NO_WARPS = frozen(np.empty((0, 3)))
STRONGEST_WARP = 12.0

_SHORTEST_LENGTH = 1e-305
_LEAST_SMOOTHNESS = 0.01


def checked_lengths(lengths: ArrayLike) -> Array:
    array = as_floats(lengths, "lengths")
    if array.ndim > 1 or array.size == 0 or not np.all(array >= _SHORTEST_LENGTH):
        raise ValueError(
            f"lengths is {array.tolist()}. Pass one positive number, one for each axis, "
            "or None to let fit choose."
        )
    return frozen(array)


def per_axis(values: Array, name: str, dimension: int) -> Array:
    if values.size not in (1, dimension):
        raise ValueError(
            f"The kernel has {values.size} {name}, and the points have "
            f"{counted(dimension, 'column')}. Give it one, or one for each column."
        )
    return np.full(dimension, values)


def _checked_warps(warps: ArrayLike) -> Array:
    array = as_finite(warps, "warps")
    if array.ndim != 2 or array.shape[1] != 3 or not (
        np.all((array[:, 0] < array[:, 1]) | (array[:, 2] == 0))
        and np.all(np.abs(array[:, 2]) <= STRONGEST_WARP)
    ):  # fmt: skip
        raise ValueError(
            "warps must hold (low, high, strength) for each axis, with low below high and a "
            f"strength from -{STRONGEST_WARP:g} to {STRONGEST_WARP:g}."
        )
    return frozen(array)


def _checked_smoothness(nu: float) -> float:
    if nu != math.inf and not _LEAST_SMOOTHNESS <= as_number(nu, "nu") <= 1e12:
        raise ValueError(f"nu is {nu}. Pass a number from {_LEAST_SMOOTHNESS} to 1e12, or inf.")
    return float(nu)


def _matern_drop(nu: float, squares: Array) -> Array:
    """Bound 1 − K at these r². It is the mean of 1 − exp(−t), with t = νr²/2U and U ~ Gamma(ν)."""
    if nu >= 1.25:
        return squares / (2 - 2 / nu)
    if nu <= 0.9:  # Leave the factor exp(−U) out of the density.
        return math.gamma(1 - nu) / math.gamma(1 + nu) * (nu * squares / 2) ** nu
    return math.gamma(nu - 0.8) / math.gamma(nu) * (nu * squares / 2) ** 0.8  # 1 − exp(−t) ≤ t^0.8


class Stationary(Kernel):
    """A Matérn kernel or a relative, in terms of r = √Σ((x_j − z_j) / lengths_j)²."""

    is_product = False

    def __init__(self, nu: float, lengths: ArrayLike | None, warps: ArrayLike | None) -> None:
        self._nu = nu
        self._lengths = None if lengths is None else checked_lengths(lengths)
        self._warps = None if warps is None else _checked_warps(warps)
        if lengths is None and warps is not None:
            raise ValueError("A kernel with warps needs lengths too. Give both, or neither.")

    @property
    def nu(self) -> float:
        """The Matérn smoothness; infinite for the Gaussian."""
        return self._nu

    @property
    def lengths(self) -> Array | None:
        """One length, or one per axis, in the units of the inputs. Infinity ignores an axis."""
        return self._lengths

    @property
    def warps(self) -> Array | None:
        """One row (low, high, strength) per axis, if axes are warped before distances are taken."""
        return self._warps

    @property
    def family(self) -> str:
        if math.isinf(self.nu):
            return "Gaussian"
        order = f"{2 * self.nu:g}/2" if self.nu % 1 == 0.5 else f"{self.nu:g}"
        return f"{'product ' if self.is_product else ''}Matérn {order}"

    def axis_lengths(self, dimension: int) -> Array:
        """Return one length for each of `dimension` axes."""
        if self.lengths is None:
            raise ValueError(f"{self!r} has no lengths. Give it some, or use a fitted kernel.")
        return per_axis(self.lengths, "lengths", dimension)

    def _with(self, lengths: ArrayLike) -> "Stationary":
        """Return the same family with other lengths, and no warps."""
        arguments: dict[str, Any] = self._arguments() | {"lengths": lengths, "warps": None}
        return type(self)(**arguments)

    def _shortened(self, limits: Array) -> "Stationary":
        """Shrink all lengths alike until one of them is within its limit."""
        lengths = self.axis_lengths(len(limits))
        reach = float((limits / self._unit(len(limits)).axis_lengths(len(limits))).max())
        return self._with_same_warps(lengths * min(reach or 1, 1))

    def _with_same_warps(self, lengths: Array) -> "Stationary":
        arguments: dict[str, Any] = self._arguments() | {"lengths": lengths}
        return type(self)(**arguments)

    def _from_unit(self, unit: "Stationary", dimension: int) -> "Stationary":
        """Invert `_unit`, for a kernel whose lengths were tuned."""
        return unit

    def _unit(self, dimension: int) -> "Stationary":
        return self

    def _native(self, dimension: int) -> Any:
        if self.warps is not None and len(self.warps) != dimension:
            raise ValueError(f"The kernel has {len(self.warps)} warps, for {dimension} columns.")
        warps = NO_WARPS if self.warps is None else self.warps
        return core.Kernel.matern(self.nu, self.is_product, self.axis_lengths(dimension), warps)

    def _after_map(self, dimension: int) -> tuple[Any, Callable[[], Any]]:
        unit = self._unit(dimension)
        arguments = unit.nu, unit.is_product, unit.axis_lengths(dimension)
        plain = core.Kernel.matern(*arguments, NO_WARPS)
        return plain, lambda: core.ExtendedKernel.matern(*arguments)

    def _drop(self, steps: Array) -> Array:
        unit = self._unit(steps.shape[1])
        with np.errstate(over="ignore"):
            squares = np.minimum(steps / unit.axis_lengths(steps.shape[1]), 1e100) ** 2
        parts = squares if unit.is_product else squares.sum(axis=1, keepdims=True)
        return np.minimum(_matern_drop(unit.nu, parts).sum(axis=1), 1)

    def _arguments(self) -> dict[str, Any]:
        arguments = {"lengths": None if self.lengths is None else self.lengths.tolist()}
        return arguments if self.warps is None else arguments | {"warps": self.warps.tolist()}


class Gaussian(Stationary):
    """The kernel exp(−r²/2), for very smooth functions.

    Parameters
    ----------
    lengths : float or array_like of shape (d,), optional
        In the units of the inputs. `fit` tunes them if they are left out.
    warps : array_like of shape (d, 3), optional
        As a default fit finds them. See docs/kernels.md.

    Examples
    --------
    >>> Gaussian(1.0)([0.0], [0.5]).round(4)
    array([[0.8825]])
    """

    def __init__(self, lengths: ArrayLike | None = None, warps: ArrayLike | None = None) -> None:
        super().__init__(math.inf, lengths, warps)


class Matern(Stationary):
    """The Matérn kernel, whose Bessel function has the argument √(2ν)·r.

    Parameters
    ----------
    nu : float
        At least 0.01. Larger values suit smoother functions, and infinity gives the Gaussian.
        0.5, 1.5 and 2.5 are the fastest.
    lengths, warps
        As for `Gaussian`.

    Examples
    --------
    >>> Matern(0.8, lengths=2.0)([0.0], [1.0]).round(4)
    array([[0.6958]])
    """

    def __init__(
        self, nu: float, lengths: ArrayLike | None = None, warps: ArrayLike | None = None
    ) -> None:
        super().__init__(_checked_smoothness(nu), lengths, warps)

    def _arguments(self) -> dict[str, Any]:
        return {"nu": self.nu, **super()._arguments()}


class ProductMatern(Matern):
    """The product of one-dimensional Matérn kernels. The parameters are as for `Matern`."""

    is_product = True


class Bessel(Stationary):
    """The Bessel potential, whose Fourier transform is (1 + |s|²)^(−order/2) for lengths of 1.

    It is a rescaled Matérn kernel with ν = (order − d)/2, so the order must exceed the dimension.

    Examples
    --------
    >>> Bessel(2, lengths=1.0)([0.0], [0.7]).round(4)
    array([[0.2483]])
    """

    def __init__(self, order: float, lengths: ArrayLike | None = None) -> None:
        super().__init__(math.nan, lengths, None)
        self._order = as_number(order, "order")

    @property
    def nu(self) -> float:
        raise AttributeError(
            "A Bessel kernel's ν is (order − d)/2, which depends on the dimension."
        )

    @property
    def order(self) -> float:
        return self._order

    @property
    def family(self) -> str:
        return f"Bessel of order {self.order:g}"

    def _smoothness(self, dimension: int) -> float:
        least = dimension + 2 * _LEAST_SMOOTHNESS
        if self._order < least:
            raise ValueError(
                f"{self!r} is unbounded in {counted(dimension, 'dimension')}: the Bessel order, "
                f"here {self._order:g}, must exceed the dimension. Use at least {least:g}."
            )
        return max((self._order - dimension) / 2, _LEAST_SMOOTHNESS)

    def _height(self, dimension: int) -> float:
        log_ratio = math.lgamma(self._smoothness(dimension)) - math.lgamma(self._order / 2)
        log_height = log_ratio - dimension / 2 * math.log(4 * math.pi)
        if log_height < -300:
            raise ValueError(f"{self!r} underflows in {dimension} dimensions. Use Matern instead.")
        return math.exp(log_height)

    def _unit(self, dimension: int) -> Stationary:
        nu = self._smoothness(dimension)
        return Matern(nu, None if self.lengths is None else self.lengths * math.sqrt(2 * nu))

    def _from_unit(self, unit: Stationary, dimension: int) -> Stationary:
        return Bessel(self._order, unit.axis_lengths(dimension) / math.sqrt(2 * unit.nu))

    def _native(self, dimension: int) -> Any:
        self.axis_lengths(dimension)
        return self._unit(dimension)._native(dimension)

    def _arguments(self) -> dict[str, Any]:
        return {"order": self._order, **super()._arguments()}


class Sobolev(Bessel):
    """The kernel of H^s(R^d) with its Fourier norm: `Bessel(2 * s, 1)`. It needs s > d/2."""

    def __init__(self, s: float) -> None:
        super().__init__(2 * as_number(s, "s"), 1.0)

    def _arguments(self) -> dict[str, Any]:
        return {"s": self.order / 2}


def kernel_of_smoothness(
    nu: float, lengths: ArrayLike | None, warps: ArrayLike | None = None
) -> Stationary:
    return Gaussian(lengths, warps) if nu == math.inf else Matern(nu, lengths, warps)
