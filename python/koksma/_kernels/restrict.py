"""A kernel on some of its axes."""

from collections.abc import Iterable

import numpy as np

from .base import Kernel

_PER_AXIS = {"lengths": (), "anchor": (), "importance": (), "warps": (3,), "box": (2,)}


def on_axes(kernel: Kernel, axes: Iterable[int], dimension: int) -> Kernel:
    """Return the kernel with the parameters of these axes alone. It must not be a Bessel kernel."""
    arguments, chosen = kernel._arguments(), list(axes)
    for name in arguments.keys() & _PER_AXIS.keys():
        arguments[name] = np.broadcast_to(arguments[name], (dimension, *_PER_AXIS[name]))[chosen]
    return type(kernel)(**arguments)
