"""What all kernels and atoms share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_points, column_names
from .._frames import as_table
from .._machine import require_memory


class Atoms(ABC):
    """An immutable family of functions, each given by a center and perhaps a shape."""

    @property
    @abstractmethod
    def family(self) -> str:
        """The name without the parameters, such as "Matérn 5/2"."""

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments as plain data."""

    @abstractmethod
    def _native(self, dimension: int) -> Any:
        """Return the core's version, which is divided by `_height`."""

    def _height(self, dimension: int) -> float:
        return 1.0

    def _shape_columns(self, dimension: int) -> int:
        return 0

    def _matrix(self, x: Array, z: Array) -> Array:
        """Return the atoms z at the points x, divided by `_height`."""
        native = self._native(x.shape[1])
        require_memory(8 * len(x) * len(z), "This kernel matrix", "Compute it in blocks of rows.")
        matrix = np.empty((len(x), len(z)))
        if matrix.size:
            native.fill_matrix(np.ascontiguousarray(x), np.ascontiguousarray(z), matrix)
        return matrix

    def _gradients(self, x: Array, z: Array, weights: Array, squared: bool = False) -> Array:
        """Return the gradient of Σ_l weights[i, l]·atom_l at each x[i], divided by `_height`."""
        if not (len(x) and len(z)):
            return np.zeros_like(x)
        return self._native(x.shape[1]).weighted_gradients(x, z, np.atleast_2d(weights), squared)

    def spec(self) -> dict[str, Any]:
        return {"name": type(self).__name__, **self._arguments()}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({arguments})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atoms) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return type(self), tuple(self._arguments().values())


class Kernel(Atoms):
    """A positive definite function of two points."""

    def __call__(self, X: ArrayLike, Z: ArrayLike | None = None) -> Array:
        """Return the matrix of K(X[i], Z[l]), for points in rows. Z defaults to X."""
        X = as_table(X, "X")
        x = as_points(X, "X", allow_empty=True)
        columns = column_names(X) if len(getattr(X, "shape", ())) == 2 else None
        z = as_points(
            X if Z is None else Z, "Z", dimension=x.shape[1], columns=columns, allow_empty=True
        )
        matrix = self._matrix(x, z)
        if (height := self._height(x.shape[1])) != 1:
            matrix *= height
        return matrix

    def __pow__(self, power: int) -> "SquaredKernel":
        """Return the kernel's square, which serves as a kind of discrepancy."""
        if power != 2:
            raise ValueError(f"A kernel can be squared, but not raised to the power {power}.")
        return SquaredKernel(self)

    def _unit(self, dimension: int) -> "Kernel":
        """Return this kernel divided by its height. Solvers and bounds work with that one."""
        return self

    @abstractmethod
    def _after_map(self, dimension: int) -> tuple[Any, Callable[[], Any]]:
        """Return the core's version for points that it has already mapped, and a function that
        makes the same in double-double."""

    @abstractmethod
    def _drop(self, steps: Array) -> Array:
        """Bound ‖K(x, ·) − K(z, ·)‖²/2 over the larger diagonal value, for mapped points that
        differ by at most a row of `steps`."""

    def _diagonal(self, points: Array) -> Array:
        """Return K(x, x), divided by `_height`."""
        return np.ones(len(points))


@dataclass(frozen=True)
class SquaredKernel:
    kernel: Kernel

    def __call__(self, X: ArrayLike, Z: ArrayLike | None = None) -> Array:
        return self.kernel(X, Z) ** 2

    def __repr__(self) -> str:
        return f"{self.kernel!r} ** 2"


def require_kernel(kernel: object) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"kernel is {kernel!r:.60}. Pass one such as koksma.Matern(2.5).")
    return kernel
