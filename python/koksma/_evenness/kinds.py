"""Turns the arguments that all discrepancy functions share into a space."""

import contextlib
import functools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_finite
from .._inputs import Inputs
from .._kernels import Anchored, Kernel, SquaredKernel, Stationary
from .product_spaces import AnchoredSpace, QuadraticSpace
from .radial_space import RadialSpace
from .space import Space

KINDS = ("anchored", "centered", "star", "wraparound", "mixture")

Kind = str | Kernel | SquaredKernel


def _per_axis(values: ArrayLike, name: str, dimension: int, most: float) -> Array:
    array = as_finite(values, name)
    if array.shape not in ((), (dimension,)) or not 0 <= array.min() <= array.max() <= most:
        limits = "that is not negative" if most == math.inf else f"from 0 to {most:g}"
        raise ValueError(
            f"{name} is {array.tolist()}. Pass a number {limits}, or one for each of the "
            f"{dimension} axes."
        )
    return np.full(dimension, array)


def make_space(
    inputs: Inputs, kind: Kind = "anchored", anchor: ArrayLike = 1.0, importance: ArrayLike = 1.0
) -> Space:
    # For few points the set-up costs more than the sum, and callers often measure many sets.
    reusable = (type(kind), type(anchor), type(importance)) == (str, float, float)
    build = _recent_space if reusable and inputs.draws is None else _new_space
    return build(inputs, kind, anchor, importance)  # type: ignore[arg-type]


def _kernel_space(inputs: Inputs, kind: Kernel | SquaredKernel) -> Space:
    kernel = kind.kernel if isinstance(kind, SquaredKernel) else kind
    if isinstance(kernel, Stationary):
        return RadialSpace(inputs, kernel, squared=kernel is not kind)
    assert isinstance(kernel, Anchored)
    own_box = np.column_stack([inputs.lows, inputs.highs])
    if kernel is not kind or not (kernel.box is None or np.array_equal(kernel.box, own_box)):
        raise ValueError("An anchored kernel as kind must have the box of inputs, and no power.")
    return _new_space(inputs, "anchored", kernel.anchor, kernel.importance)


def _new_space(inputs: Inputs, kind: Kind, anchor: ArrayLike, importance: ArrayLike) -> Space:
    if not isinstance(kind, Kernel | SquaredKernel) and (
        not isinstance(kind, str) or kind not in KINDS
    ):
        raise ValueError(f"kind is {kind!r:.60}. Pass one of {', '.join(KINDS)}, or a kernel.")
    anchors = _per_axis(anchor, "anchor", inputs.dimension, 1)
    importances = _per_axis(importance, "importance", inputs.dimension, math.inf)
    if kind != "anchored" and np.any(anchors != 1):
        raise ValueError(f"anchor has no meaning for kind={kind!r}. Use kind='anchored'.")
    if (kind == "star" or not isinstance(kind, str)) and np.any(importances != 1):
        raise ValueError(f"importance has no meaning for kind={kind!r}. Leave it out.")
    if not isinstance(kind, str):
        return _kernel_space(inputs, kind)
    if kind in ("wraparound", "mixture"):
        return QuadraticSpace(inputs, importances, kind)
    if kind == "centered":
        anchors[:] = 0.5
    return AnchoredSpace(inputs, anchors, importances, base=float(kind != "star"))


_recent_space = functools.lru_cache(maxsize=16)(_new_space)


@contextlib.contextmanager
def in_range(space: Space) -> Iterator[None]:
    """Explain an OverflowError, which stands for any result that doubles cannot hold."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            yield
    except OverflowError:
        raise ValueError(
            f"The discrepancy overflows or underflows in {space.inputs.dimension:,} dimensions. "
            "Use the anchored kind with a smaller importance, smaller weights, or fewer axes."
        ) from None


def finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise OverflowError
    return values
