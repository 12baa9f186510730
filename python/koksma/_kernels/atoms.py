"""The atoms of greedy networks. They are no kernels, so their models have no norm."""

from typing import Any

from numpy.typing import ArrayLike

from .._arrays import Array
from .._native import core
from .base import Atoms
from .stationary import checked_lengths, per_axis


class Sigmoids(Atoms):
    """Ridge units 1 / (1 + exp(−shape·(x − center))). A shape has one slope per axis."""

    @property
    def family(self) -> str:
        return "sigmoid"

    def _shape_columns(self, dimension: int) -> int:
        return dimension

    def _native(self, dimension: int) -> Any:
        return core.Kernel.sigmoids(dimension)

    def _arguments(self) -> dict[str, Any]:
        return {}


class WideGaussians(Atoms):
    """Gaussians whose `lengths` are multiplied by a shape: one positive width per atom."""

    def __init__(self, lengths: ArrayLike) -> None:
        self._lengths = checked_lengths(lengths)

    @property
    def lengths(self) -> Array:
        return self._lengths

    @property
    def family(self) -> str:
        return "variable-width Gaussian"

    def _shape_columns(self, dimension: int) -> int:
        return 1

    def _native(self, dimension: int) -> Any:
        return core.Kernel.wide_gaussians(per_axis(self.lengths, "lengths", dimension))

    def _arguments(self) -> dict[str, Any]:
        return {"lengths": self.lengths.tolist()}
