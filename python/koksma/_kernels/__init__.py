"""The kernels, and the other atoms that a model can be a sum of."""

from typing import Any

from .anchored import Anchored, UnitAnchored
from .atoms import Sigmoids, WideGaussians
from .base import Atoms, Kernel, SquaredKernel, require_kernel
from .stationary import (
    SMOOTHNESSES,
    Bessel,
    Gaussian,
    Matern,
    ProductMatern,
    Sobolev,
    Stationary,
    kernel_of_smoothness,
)

__all__ = [
    "SMOOTHNESSES",
    "Anchored",
    "Atoms",
    "Bessel",
    "Gaussian",
    "Kernel",
    "Matern",
    "ProductMatern",
    "Sigmoids",
    "Sobolev",
    "SquaredKernel",
    "Stationary",
    "WideGaussians",
    "atoms_from_spec",
    "kernel_of_smoothness",
    "require_kernel",
]

_CLASSES: tuple[type[Atoms], ...] = (
    Anchored, UnitAnchored, Bessel, Gaussian, Matern, ProductMatern, Sobolev, Sigmoids,
    WideGaussians,
)  # fmt: skip


def atoms_from_spec(spec: dict[str, Any]) -> Atoms:
    """Invert `Atoms.spec`."""
    arguments = dict(spec)
    return {cls.__name__: cls for cls in _CLASSES}[arguments.pop("name")](**arguments)
