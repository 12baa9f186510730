"""An estimate of how the error falls with more runs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array
from .._kernels import Kernel
from .._system import System

MOST_RUNS = 10**15
MOST_ROWS = 2000
"""The curve's shape is measured on at most this many."""

_LEAST_RATE = 0.02


class Forecast(int):
    """An estimate, not a bound, of the runs that a target needs. It serves as that integer.

    Attributes
    ----------
    runs : int
        In all, those already made included. At most 10**15, which stands for "out of reach".
    target, estimate : float
        The RMS error that is wanted, and that of a fit to today's runs.
    noise_share : float
        The share of today's squared error that is noise in y. The rest is too few runs.
    """

    target: float
    estimate: float
    noise_share: float

    @property
    def runs(self) -> int:
        return int(self)

    def __repr__(self) -> str:
        runs = (
            f"about {self.runs:,} runs in all" if self < MOST_RUNS else "more runs than can be made"
        )
        return (
            f"An RMS error of {self.target:.4g} needs {runs} (an estimate, not a bound). "
            f"It is now about {self.estimate:.4g}: {self.noise_share:.0%} of its square is noise, "
            f"and {1 - self.noise_share:.0%} is too few runs."
        )


@dataclass(frozen=True)
class LearningCurve:
    """The error falls as a power of the runs, and its noisy part no faster than their root."""

    kernel: Kernel
    """Of height 1."""
    points: Array
    """Some of the rows, in random order."""
    ridges: Array
    """Theirs, lowered so that they hold as much information as all rows."""
    probes: Array | None
    """Where the error is measured. Without them, at each row while it is left out."""
    runs: int
    error: float

    def _variance(self, rows: slice, ridge_factor: float = 1) -> float:
        system = System.factorize(
            self.kernel, self.points[rows], self.ridges[rows] * ridge_factor, True
        )
        if self.probes is not None:
            return max(float(system.variance(self.probes).mean()), 1e-16)
        return max(float((1 / system.native.precision_diagonal() - system.ridge).mean()), 1e-16)

    @cached_property
    def _shape(self) -> tuple[float, float]:
        """The power at which the squared error falls, and the share of it that is noise."""
        if len(self.points) < 4:
            raise ValueError("A forecast needs at least 4 rows. Make more runs first.")
        now = self._variance(slice(None))
        halves = math.sqrt(self._variance(slice(0, None, 2)) * self._variance(slice(1, None, 2)))
        # The weights are optimal, so the variance's slope in log noise² is the noise's own part.
        share = math.log(self._variance(slice(None), 1.2) / now) / math.log(1.2)
        return max(math.log2(halves / now), _LEAST_RATE), min(max(share, 0), 1)

    def errors(self, runs: Array) -> Array:
        rate, share = self._shape
        ratio = self.runs / runs
        noisy = np.where(ratio < 1, ratio ** min(rate, 1), ratio**rate)
        return self.error * np.sqrt(share * noisy + (1 - share) * ratio**rate)

    def runs_needed(self, target: float) -> Forecast:
        low, high = 0, MOST_RUNS
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.errors(np.array(middle)) > target else (low, middle)
        # Three digits are more than the forecast knows.
        step = 10 ** max(len(str(high)) - 3, 0)
        forecast = Forecast(-(-high // step) * step)
        forecast.target, forecast.estimate, forecast.noise_share = (
            target,
            self.error,
            self._shape[1],
        )
        return forecast
