"""What the likelihood search works on. cpp/koksma/likelihood.h defines the model.

The parameters are the logarithms of the lengths, the strengths of any warps, and the logarithm of
each output's λ: the variance of its noise over s², that of its signal.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array, Indices
from .._kernels import Kernel
from .._kernels.stationary import STRONGEST_WARP
from .._native import core
from .._system import smallest_ridge

_LOG_LENGTH_RANGE = (-9.0, 11.0)
_EXACT_ENOUGH = 1e-5
"""A share of the output's spread."""


def round_absolute(standardized: Array) -> Array:
    """Drop the last bits, so that a change of units does not change the path of the search."""
    return np.rint(standardized * 2.0**30) / 2.0**30


def round_relative(values: Array) -> Array:
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(round_absolute(mantissas), exponents))


@dataclass(frozen=True)
class Output:
    """One output's standardized values, with one entry per site in each array."""

    means: Array
    variances: Array
    """v: the variance of each mean, in units of the noise variance."""
    scatter: Array
    """The sum of squares of the replicates about their mean, where it informs the noise."""
    repeats: Array
    """The degrees of freedom in `scatter`."""
    noise: float | None
    """The known noise, which ties s² to λ. None lets s² take its most likely value."""
    ratio: float | None
    """λ, if it is not to be tuned."""
    exact: bool = False
    """Whether the noise is stated to be nil."""

    def largest_signal(self, floor: float) -> float:
        """Return the s² above which the smallest ridge would act as noise that was ruled out."""
        if self.noise is None and not self.exact:
            return math.inf
        return max(self.noise or 0, _EXACT_ENOUGH) ** 2 / floor

    def subset(self, sites: Indices) -> "Output":
        names = ("means", "variances", "scatter", "repeats")
        return replace(self, **{name: getattr(self, name)[sites] for name in names})

    def native(self, size: int) -> "core.TunedOutput":
        """Return the core's version of the first sites."""
        totals = self.scatter[:size].sum(), self.repeats[:size].sum()
        signal = self.largest_signal(smallest_ridge(size))
        return core.TunedOutput(
            self.means[:size], self.variances[:size], *totals, self.noise, signal
        )


@dataclass(frozen=True)
class Problem:
    """Sites in random order, and what is to be tuned on them."""

    points: Array
    """Standardized, unless the kernel is given."""
    outputs: list[Output]
    offset: bool
    kernel: Kernel | None
    """A kernel that is not to be tuned."""
    is_product: bool
    ends: Array
    """The lowest and highest value of each axis, over all sites."""
    initial_lengths: Array | None = None
    """The length scales from which the search starts, where they are positive."""
    max_lengths: Array | None = None
    """Their upper bounds. It is given with `initial_lengths`."""

    @property
    def lengths(self) -> int:
        return 0 if self.kernel else int(self.points.shape[1])

    def native(self, size: int, warped: list[int]) -> "core.TuningProblem":
        """Return the core's version of the first sites, with warps on these axes."""
        return core.TuningProblem(
            self.points[:size],
            [output.native(size) for output in self.outputs],
            self.offset,
            smallest_ridge(size),
            self.kernel._native(self.points.shape[1]) if self.kernel else None,
            self.is_product,
            self.ends,
            warped,
        )

    def ranges(self, size: int, warps: int) -> Array:
        """Return three rows: the lowest, a neutral and the highest value of each parameter."""
        d, floor = self.points.shape[1], smallest_ridge(size)
        ranges = [(_LOG_LENGTH_RANGE[0], math.log(d) / 2, _LOG_LENGTH_RANGE[1])] * self.lengths
        if self.initial_lengths is not None and self.max_lengths is not None:
            for axis in np.flatnonzero(self.initial_lengths):
                upper = min(math.log(self.max_lengths[axis]), _LOG_LENGTH_RANGE[1])
                start = min(math.log(self.initial_lengths[axis]), upper)
                ranges[axis] = (min(_LOG_LENGTH_RANGE[0], start - 4), start, upper)
        ranges += [(-STRONGEST_WARP, 0, STRONGEST_WARP)] * warps
        for output in self.outputs:
            if output.ratio is not None:
                ranges.append((math.log(output.ratio),) * 3)
            elif output.noise is None:
                ranges.append((math.log(floor), -4.0, 10.0))
            else:
                unit_signal = 2 * math.log(output.noise)
                lowest = unit_signal - math.log(output.largest_signal(floor))
                ranges.append((lowest, unit_signal, unit_signal + 16))
        return np.array(ranges).T.copy()
