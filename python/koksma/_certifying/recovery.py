"""The optimal-recovery bound: the worst function in an ellipsoid, measured on random draws."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from .._arrays import Array, Indices, root_mean_square
from .distance import Distance
from .enclosure import Reach
from .farthest import Farthest
from .lottery import Lottery
from .tails import Tail

NAME = "Optimal recovery"
EVENTS = {"level": 0.75, "draws": 0.75, "subset": 2.5}
"""What can go wrong with the draws, and each one's share of the probability of failure."""


def population_rms(rms: float, largest: float, count: float, failure: float) -> float:
    """Bound the RMS of a variable of size at most `largest`, given that of `count` draws: √Ψ."""
    spread = largest * math.sqrt(math.log(1 / failure) / (2 * count))
    above = math.hypot(rms, spread) + spread
    if not 1e-6 * above < min(rms, spread):
        return above
    # In units of that first bound, Newton's steps fall to the root of Chernoff's exponent.
    seen, exponent, mean = (rms / above) ** 2, 2 * (spread / above) ** 2, 1.0
    for _ in range(3):
        excess = mean - seen
        mean -= (excess - seen * math.log1p(excess / seen) - exponent) * mean / excess
    return above * math.sqrt(mean) * (1 + 1e-14)


@dataclass(frozen=True)
class Modulus:
    """The norms that limit how fast the error can change."""

    tail: Tail
    subject_norm: float
    same_kernel: bool
    detours: tuple[tuple[Distance, float], ...] = ()
    """The function's distance from some sums on the rows, and each one's from the subject."""

    def __call__(self, level: float, norm: float) -> float:
        if not self.same_kernel:
            return self.tail(level, [norm, self.subject_norm])
        ways = [norm + self.subject_norm, *(first(norm) + rest for first, rest in self.detours)]
        return self.tail(level, [min(ways)])


@dataclass(frozen=True)
class Recovery:
    """The bound as a function of the norm. It is tightest near the norm it was made for."""

    alpha: float
    reach: Reach
    """At the draws, or at the probes that stand in for them."""
    count: int
    """Of the draws."""
    are_given: bool
    """Whether the user gave the draws. The lottery then depends on them."""
    is_whole: bool
    """Whether they are the whole distribution."""
    lottery: Lottery | None
    """How `subset` was chosen, unless it is all the draws."""
    subset: Indices
    weights: Array
    """W, for the subset."""
    worst: Farthest
    failures: Mapping[str, float]
    modulus: Modulus | None
    rounding: float

    @property
    def is_random(self) -> bool:
        return self.lottery is not None or not self.is_whole

    @property
    def unreached(self) -> float:
        """The share of the inputs on which the error may exceed its level at the draws."""
        return 0 if self.is_whole else math.log(1 / self.failures["level"]) / self.count

    def level(self, norm: float) -> float:
        return float(self.reach.widths(norm).max())

    def bulk(self, norm: float) -> float:
        """Bound the RMS of the error cut off at its level."""
        widths, radius = self.reach.widths(norm), self.reach.size.radius(norm)
        level, margins = float(widths.max()), self.reach.margins(norm)[self.subset]
        found = self.worst(radius)
        found += root_mean_square(self.weights * margins) * math.sqrt(len(margins))
        if self.lottery:
            largest = max(self.lottery.largest(radius, norm), 0 if self.are_given else level)
            found = population_rms(found, largest, self.count, self.failures["subset"])
        # Fresh draws and their lottery are one experiment, so `found` is for the inputs already.
        on_draws = min(root_mean_square(widths), found if self.are_given else math.inf)
        if self.is_whole:
            return on_draws
        from_draws = population_rms(on_draws, level, self.count, self.failures["draws"])
        return min(from_draws, math.inf if self.are_given else found, level)

    def with_tail(self, bulk: float, norm: float) -> float:
        if not self.is_whole:
            bulk = math.hypot(
                bulk, self.modulus(self.level(norm), norm) if self.modulus else math.inf
            )
        return (bulk + self.rounding) * (1 + 1e-12)

    def __call__(self, norm: float) -> float:
        return self.with_tail(self.bulk(norm), norm)
