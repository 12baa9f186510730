"""Chooses the draws on which the worst function is measured: those where it can be large."""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, root_mean_square
from .enclosure import Reach


@dataclass(frozen=True)
class Lottery:
    """Each draw enters by a chance that depends on it alone, so the terms stay independent.

    A width is the radius times the spread, plus a rest. The chance grows as the square of both.
    """

    rate: float
    """About the share of the draws that enter."""
    norm: float
    """The one at which the rest is taken. It is positive."""
    spread: float
    rest: float
    """The usual sizes of the two."""
    balance: float
    """The spread's share in a usual width."""

    @classmethod
    def like(cls, probes: Reach, norm: float, rate: float) -> "Lottery":
        """The probes must not be among the draws, unless those are the whole distribution."""
        norm = norm or max(probes.size.noise, 1e-300)
        spread, rest = (
            max(root_mean_square(a), 1e-300) for a in (probes.spreads, probes.rests(norm))
        )
        balance = 1 - rest / (rest + spread * probes.size.radius(norm))
        return cls(rate, norm, spread, rest, min(max(balance, 1e-3), 1 - 1e-3))

    def chances(self, reach: Reach) -> Array:
        with np.errstate(over="ignore"):
            sizes = self.balance * (reach.spreads / self.spread) ** 2
            sizes += (1 - self.balance) * (reach.rests(self.norm) / self.rest) ** 2
        return (self.rate * sizes).clip(1e-100, 1)

    def largest(self, radius: float, norm: float) -> float:
        """Bound width/√chance wherever the chance is below 1, by Cauchy–Schwarz."""
        from_spread = radius * self.spread / math.sqrt(self.balance)
        from_rest = max(norm / self.norm, 1) * self.rest / math.sqrt(1 - self.balance)
        return math.hypot(from_spread, from_rest) / math.sqrt(self.rate)
