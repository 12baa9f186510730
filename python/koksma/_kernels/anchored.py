"""The kernel whose norm is the 2,d-variation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_finite, frozen
from .._native import core
from .base import Kernel
from .stationary import per_axis


class Anchored(Kernel):
    """The product over the axes of 1 + importance·(|x − a| + |z − a| − |x − z|)/2.

    Parameters
    ----------
    anchor, importance : float or array_like of shape (d,)
        The anchor a is in unit-cube coordinates.
    box : array_like of shape (d, 2), optional
        The (low, high) that each axis has in your units. `fit` and `discrepancy` take it from
        `inputs`; failing that, `fit` uses the data's box. Otherwise it is the unit cube.

    Examples
    --------
    >>> Anchored()([0.25], [0.5])
    array([[1.5]])
    """

    def __init__(
        self, anchor: ArrayLike = 1.0, importance: ArrayLike = 1.0, box: ArrayLike | None = None
    ) -> None:
        self._anchor = frozen(as_finite(anchor, "anchor"))
        self._importance = frozen(as_finite(importance, "importance"))
        self._box = None if box is None else frozen(as_finite(box, "box"))
        if self._anchor.ndim > 1 or not np.all((self._anchor >= 0) & (self._anchor <= 1)):
            raise ValueError(f"anchor is {anchor!r}. Pass a number from 0 to 1, or one per axis.")
        if self._importance.ndim > 1 or not np.all(self._importance >= 0):
            raise ValueError(f"importance is {importance!r}. Pass numbers that are not negative.")
        if self._box is not None and not (
            self._box.shape[1:] == (2,) and np.all(np.diff(self._box) > 0)
        ):
            raise ValueError("box must hold (low, high) for each axis, with low below high.")

    @property
    def anchor(self) -> Array:
        return self._anchor

    @property
    def importance(self) -> Array:
        return self._importance

    @property
    def box(self) -> Array | None:
        return self._box

    @property
    def family(self) -> str:
        return "anchored"

    def _axes(self, dimension: int) -> tuple[Array, Array, float]:
        """Return the anchors and the importances in the user's units, and the largest K(x, x)."""
        anchors = per_axis(self.anchor, "anchors", dimension)
        importances = per_axis(self.importance, "importances", dimension)
        box = np.array([[0.0, 1.0]]) if self.box is None else self.box
        lows, widths = (per_axis(a, "sides", dimension) for a in (box[:, 0], box[:, 1] - box[:, 0]))
        log_height = np.log1p(importances * np.maximum(anchors, 1 - anchors)).sum()
        if log_height > 300:
            raise ValueError(f"{self!r} overflows in {dimension} dimensions. Lower the importance.")
        height = float(np.prod(1 + importances * np.maximum(anchors, 1 - anchors)))
        return lows + anchors * widths, importances / widths, height

    def _height(self, dimension: int) -> float:
        return self._axes(dimension)[2]

    def _unit(self, dimension: int) -> Kernel:
        return UnitAnchored(self.anchor, self.importance, self.box)

    def _native(self, dimension: int) -> Any:
        anchors, slopes, height = self._axes(dimension)
        return core.Kernel.anchored(anchors, slopes, 1 / height)

    def _after_map(self, dimension: int) -> tuple[Any, Callable[[], Any]]:
        _, slopes, height = self._axes(dimension)
        plain = core.Kernel.anchored(np.zeros(dimension), slopes, 1 / height)
        return plain, lambda: core.ExtendedKernel.anchored(slopes, 1 / height)

    def _drop(self, steps: Array) -> Array:
        return np.minimum(steps @ self._axes(steps.shape[1])[1] / 2, 1)

    def _diagonal(self, points: Array) -> Array:
        anchors, slopes, height = self._axes(points.shape[1])
        return np.prod(1 + slopes * np.abs(points - anchors), axis=1) / height

    def _arguments(self) -> dict[str, Any]:
        arguments = {"anchor": self.anchor.tolist(), "importance": self.importance.tolist()}
        return arguments if self.box is None else arguments | {"box": self.box.tolist()}


class UnitAnchored(Anchored):
    """Scaled to be at most 1 in its box."""

    def _height(self, dimension: int) -> float:
        return 1.0
