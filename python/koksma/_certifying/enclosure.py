"""Ellipsoids that hold every function which the data and the assumptions allow.

Each α gives one, centered on the Tikhonov fit. docs/maths.md has the proofs. The kernel has
height 1 throughout.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, Indices
from .._kernels import Kernel
from .._model import Model
from .sample import Sample, root_of_difference
from .shared_cache import SharedCache

T = TypeVar("T")

LARGEST_ALPHA = 1e9
ALPHA_STEP = 4.0
"""Searches start at its powers, so that they can share factorizations."""

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class NoiseLimit:
    """A bound on the errors of the sites' means, in ‖·‖_ω."""

    delta: float
    is_narrowed: bool = False
    """Whether it assumes that the kernel and the rows were fixed before the noise."""
    is_partial: bool = False
    """Whether it counts only some directions, so that it serves only its own ellipsoids."""


@dataclass(frozen=True)
class Size:
    """The radius of an ellipsoid, √(Q/α), as a function of the norm."""

    noise: float
    """δ/√α."""
    misfit: float
    """√(J/α)."""
    rounding: float
    """The relative error of the triangular solves."""
    whitened: float
    """The size of the data in those solves."""
    inflation: float = 0.0
    """A further relative allowance, for the radius alone."""

    def allowance(self, norm: float) -> float:
        return 4 * self.rounding * (self.whitened + self.noise + norm)

    def radius(self, norm: float) -> float:
        total = (math.hypot(norm, self.noise) + self.allowance(norm)) * (1 + self.inflation)
        return root_of_difference(total, self.misfit)


@dataclass(frozen=True)
class Reach:
    """How far the function can be from a predictor at some points, for any norm."""

    size: Size
    spreads: Array
    """√C(x, x)."""
    gaps: Array
    """The ellipsoid's center less the prediction."""
    heights: Array
    """√K(x, x)."""
    unseen: Array | float
    """What a function of norm 1 can add outside the ellipsoid's own space."""
    rounding: Array
    """That of the center and the prediction."""

    def margins(self, norm: float) -> Array:
        return 2 * self.size.allowance(norm) * self.heights + norm * self.unseen + self.rounding

    def rests(self, norm: float) -> Array:
        """Return the part of the widths that the radius does not multiply."""
        return np.abs(self.gaps) + self.margins(norm)

    def widths(self, norm: float) -> Array:
        return (self.spreads * self.size.radius(norm) + self.rests(norm)) * (1 + 1e-14)


Needs = Sequence[Callable[[Reach, Mask], Mask]] | None
"""In turn, each sees the reach so far and which spreads are final, and asks for more."""


class Enclosure(ABC):
    alpha: float
    residual: float
    """That of the center at the sites, in ‖·‖_ω."""
    center: Model | None = None
    """The center as a sum of kernel translates on the sites, if it is one."""

    @abstractmethod
    def size(self, limit: NoiseLimit) -> Size: ...

    @abstractmethod
    def least_norm(self, limit: NoiseLimit) -> float:
        """Return the lower bound on the function's norm that this α proves."""

    @property
    def rough_norm(self) -> float:
        """That of the center, without an allowance for rounding."""
        misfit = self.size(NoiseLimit(0)).misfit
        return root_of_difference(misfit, self.residual / math.sqrt(self.alpha))

    def nearest_residual(self, delta: float) -> float:
        """Return the residual of the fit that `least_norm` uses for this limit."""
        return self.residual

    @abstractmethod
    def reach(
        self, points: Array, given: Array, rounding: float, limit: NoiseLimit, needs: Needs = None
    ) -> Reach:
        """`given` are the predictions, and `rounding` is theirs.

        With `needs`, the spreads that none of them asks for may be overstated. Pass it, even empty,
        if `covariance` follows for the same points: they then share their solves.
        """

    @abstractmethod
    def covariance(self, points: Array, subset: Indices, weights: Array) -> tuple[Any, float]:
        """Return W·C·W on `points[subset]`, and the error of C per unit of √(K(x, x) K(z, z))."""


class Enclosures(ABC):
    """The ellipsoids of one sample and one kernel, the latest of which are kept."""

    least_alpha: float
    most_kept: int
    point_cost: float
    """The operations that `reach` takes per point."""
    is_cheap = True
    """Whether one more α costs little beside the rest of a certificate."""
    assumptions: tuple[str, ...] = ()
    """What the allowances for rounding assume."""
    span = 1.0
    """`least_norm` finds the best α within this factor of an ellipsoid's own."""

    def __init__(self, kernel: Kernel, sample: Sample, cache: SharedCache | None) -> None:
        self.kernel, self.sample, self._cache = kernel, sample, cache
        self._kept: dict[float, Enclosure] = {}

    def share_result(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, which may depend only on `key`, the kernel and the weighted sites."""
        if self._cache is None:
            return compute()
        return self._cache.get_or_compute((key, self.kernel, self.sample.points_digest), compute)

    @abstractmethod
    def _make(self, alpha: float) -> Enclosure: ...

    @abstractmethod
    def narrowed(
        self, limit: NoiseLimit, failure: float, min_norm: float
    ) -> tuple["Enclosures", NoiseLimit]:
        """Tighten the limit, for Gaussian noise and a kernel and rows fixed before it."""

    def interpolation_norm(self, limit: NoiseLimit) -> float:
        """Return a lower bound on the norm from an α below `least_alpha`, if there is one."""
        return 0.0

    def in_range(self, alpha: float) -> float:
        return min(max(alpha, self.least_alpha), LARGEST_ALPHA)

    def at(self, alpha: float) -> Enclosure:
        alpha = self.in_range(alpha)
        if (found := self._kept.get(alpha)) is None:
            # A search holds its best one while it tries another.
            self._kept = dict(list(self._kept.items())[-max(self.most_kept - 1, 1) :])
            found = self._make(alpha)
        self._kept = {a: other for a, other in self._kept.items() if a != alpha} | {alpha: found}
        return found

    def first_alpha(self, delta: float, norm: float) -> float:
        """Return a guess at the best α: the slack of the noise's limit over that of the norm."""
        ratio = min(delta / norm, 1e100) if norm else 1e100
        guess = self.in_range(12 * ratio**2 / math.sqrt(len(self.sample.y)))
        return self.in_range(ALPHA_STEP ** round(math.log(guess, ALPHA_STEP)))

    def forget(self) -> None:
        self._kept, self._cache = {}, None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}
