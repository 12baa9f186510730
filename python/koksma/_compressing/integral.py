"""The kernel integral of a signed measure, as the user states it."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Names, as_finite, counted, frozen
from .._inputs import Inputs, InputsArgument
from .._inputs.joint import points_for
from .._kernels import Kernel, Stationary, require_kernel
from .._pairing import pair_rows
from .measures import Density, Distribution, Part


def _independent_axes(argument: InputsArgument, name: str) -> Inputs:
    try:
        inputs = Inputs.parse(argument)
    except ValueError as error:
        raise ValueError(
            f"{name} is not valid: {error} For an unbounded axis, give a distribution."
        ) from None
    if inputs is None or inputs.draws is not None:
        raise TypeError(f"{name} needs one (low, high) or one distribution for each axis.")
    return inputs


class KernelIntegral:
    """The function ∫ kernel(x, t) dλ(t) of a signed measure λ, as an argument for `compress`.

    λ is the sum of the parts that you give: a density, distributions and point masses.

    Parameters
    ----------
    kernel : Kernel
        With lengths.
    density : callable, optional
        Takes an (m, d) array and returns m values of any sign. It needs `domain`, and one of
        `largest` and `lipschitz`.
    domain : list or dict
        One (low, high) per axis. For an unbounded axis or a singular density, give a `scipy.stats`
        distribution whose tails and peaks are at least as heavy.
    largest : float, optional
        A bound on |density|, divided by the densities of any distributions in `domain` that are
        not uniform.
    lipschitz : float, optional
        A bound on the length of the density's gradient. It proves far more than `largest`.
    distributions : list of (mass, inputs), optional
        Each adds `mass` times a distribution with independent axes. These need no stated bound.
    points : array_like of shape (m, d), optional
    masses : array_like of shape (m,), optional
        One for each of `points`.

    Examples
    --------
    >>> from koksma import Gaussian, compress
    >>> wave = KernelIntegral(Gaussian(0.5), lambda t: np.sin(t[:, 0]), [(0, 6)], lipschitz=1)
    >>> compress(wave, tol=0.001).error <= 0.001
    True
    """

    def __init__(
        self,
        kernel: Kernel,
        density: Callable[[Array], ArrayLike] | None = None,
        domain: InputsArgument = None,
        *,
        largest: float | None = None,
        lipschitz: float | None = None,
        distributions: Iterable[tuple[float, InputsArgument]] = (),
        points: ArrayLike | None = None,
        masses: ArrayLike | None = None,
    ) -> None:
        self._kernel = require_kernel(kernel)
        self._parts: list[Part] = []
        if density is not None:
            inputs = _independent_axes(domain, "domain")
            self._parts.append(Density(density, inputs, largest, lipschitz))
        elif not (domain is None and largest is None and lipschitz is None):
            raise TypeError("domain, largest and lipschitz describe a density. Pass one too.")
        for i, pair in enumerate(distributions):
            if not isinstance(pair, tuple | list) or len(pair) != 2 or np.ndim(pair[0]):
                raise TypeError(f"distributions[{i}] is {pair!r:.60}. Pass a pair (mass, inputs).")
            mass = float(as_finite(pair[0], f"The mass of distributions[{i}]"))
            self._parts.append(
                Distribution(mass, _independent_axes(pair[1], f"distributions[{i}]"))
            )
        if (points is None) != (masses is None) or (points is None and not self._parts):
            raise TypeError("Pass a density, distributions, or both points and masses.")

        first = self._parts[0].inputs if self._parts else None
        for part in self._parts:
            assert first is not None
            part.inputs = part.inputs.select(part.inputs.model_order(first.names, first.dimension))
        points, masses = pair_rows(points=points, masses=masses)
        given = np.empty((0, first.dimension)) if first and points is None else points
        atoms, self._columns = points_for(given, "points", first, allow_empty=True)
        self._points = frozen(atoms)
        self._masses = frozen(as_finite([] if masses is None else masses, "masses"))
        if self._masses.shape != (len(atoms),):
            raise ValueError(f"masses has shape {self._masses.shape}. Pass one for each point.")
        self._height = self._largest_diagonal(atoms.shape[1])

    def _largest_diagonal(self, d: int) -> float:
        """Bound K(t, t) over the parts, and K(x, x) wherever the error can be largest."""
        self._kernel._native(d)
        if isinstance(self._kernel, Stationary) or not self._parts:
            return self._kernel._height(d)
        ends = np.vstack([[part.inputs.lows, part.inputs.highs] for part in self._parts])
        if not np.isfinite(ends).all():
            raise ValueError("An anchored kernel grows without limit. Use bounded axes.")
        native = self._kernel._native(d)
        corner = native.unmapped(np.abs(native.mapped(ends)).max(axis=0, keepdims=True))
        return float(self._kernel._diagonal(corner)[0]) * self._kernel._height(d)

    @property
    def kernel(self) -> Kernel:
        return self._kernel

    @property
    def columns(self) -> Names | None:
        return self._columns

    @property
    def assumptions(self) -> tuple[str, ...]:
        stated = tuple(text for part in self._parts for text in part.assumptions)
        if all(part.inputs.is_box for part in self._parts):
            return stated
        return (
            *stated,
            "the distributions' quantile functions and densities are accurate as computed",
        )

    def __repr__(self) -> str:
        inputs = counted(self._points.shape[1], "input")
        return f"<koksma.KernelIntegral: {self._kernel.family}, {inputs}>"
