"""What the error can add on a small share of the inputs, which no draw has reached.

The error is a constant plus `parts`: functions of bounded norm, each for its own kernel. So it
cannot climb far above the level that it keeps on the rest.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._arrays import Array
from .._inputs import Inputs
from .._kernels import Kernel, Stationary
from .._quantiles import normal_quantile
from .rounding import entry_error
from .statements import NotApplicableError


def _largest_diagonal(kernel: Kernel, inputs: Inputs) -> float:
    if isinstance(kernel, Stationary):
        return 1.0
    if not np.isfinite(inputs.widths).all():
        raise NotApplicableError("the anchored kernel needs bounded inputs. Truncate them.")
    # K(x, x) is a product over the axes, so each can take its worse end alone.
    moved = np.where(np.eye(inputs.dimension), inputs.highs, inputs.lows)
    ends = kernel._diagonal(moved) > kernel._diagonal(inputs.lows[None])
    return float(kernel._diagonal(np.where(ends, inputs.highs, inputs.lows)[None])[0])


def _rates(kernel: Stationary, inputs: Inputs) -> Array:
    """Return the most lengths that a unit step along each axis can cover."""
    rates = (inputs.widths > 0) / kernel.axis_lengths(inputs.dimension)
    if kernel.warps is None:
        return rates
    # A warp is steepest at one of its ends, and flattens to both sides.
    ends = kernel.warps[:, :2].T.clip(inputs.lows, inputs.highs)
    return rates * kernel._native(inputs.dimension).map_slopes(ends.copy()).max(axis=0)


def _in_lengths(steps: Array, rates: Array) -> Array:
    return np.where(rates > 0, steps, 0) * rates


def _separation(kernel: Stationary, steps: Array) -> float:
    """Bound ‖K(x, ·) − K(z, ·)‖ for points that are at most `steps` lengths apart on each axis."""
    unit, steps = kernel._with(1.0), np.minimum(steps, 1e100)[None]
    value = float(unit._matrix(np.zeros_like(steps), steps)[0, 0])
    return math.sqrt(2 * (1 - value + entry_error(unit, steps)))


def _cell_widths(inputs: Inputs, reaches: Array, share: float) -> Array:
    """Cut the inputs into boxes of more than this share each, and return their largest sides."""
    counts, weights = np.ones(inputs.dimension), reaches.copy()
    while weights.any():
        j = int((weights / counts).argmax())
        more = math.ceil(1.05 * counts[j])
        if counts.prod() / counts[j] * more * share < 0.99:
            counts[j] = more
        else:
            weights[j] = 0
    return np.array(
        [
            np.diff(axis.quantile(np.linspace(0, 1, int(count) + 1))).max() if count > 1 else width
            for axis, count, width in zip(inputs.axes, counts, inputs.widths, strict=True)
        ]
    )


class Tail:
    def __init__(self, kernels: Sequence[Kernel], inputs: Inputs, share: float) -> None:
        self._share = share
        # Each entry bounds, per unit of each part's norm, the mean and the RMS of the climb.
        anywhere = np.sqrt([2 * _largest_diagonal(kernel, inputs) for kernel in kernels])
        self._climbs = [(anywhere, anywhere)]
        stationary = [kernel for kernel in kernels if isinstance(kernel, Stationary)]
        if inputs.draws is not None or len(stationary) < len(kernels):
            return
        with np.errstate(over="ignore"):
            parts = [(kernel, _rates(kernel, inputs)) for kernel in stationary]
            reaches = np.max([_in_lengths(inputs.widths, rates) for _, rates in parts], axis=0)
            if np.isfinite(reaches).all():
                self._add_cells(parts, inputs, reaches)
                self._add_balls(parts, inputs, int((reaches > 0).sum()))
            self._add_isoperimetry(parts, inputs)

    def _add_cells(
        self, parts: list[tuple[Stationary, Array]], inputs: Inputs, reaches: Array
    ) -> None:
        widths = _cell_widths(inputs, reaches, self._share)
        climb = np.array([_separation(k, _in_lengths(widths, rates)) for k, rates in parts])
        self._climbs.append((climb, climb))

    def _add_balls(self, parts: list[tuple[Stationary, Array]], inputs: Inputs, d: int) -> None:
        if not (d and inputs.is_box) or any(kernel.is_product for kernel, _ in parts):
            return
        radius = 2 * math.exp((math.log(self._share) + math.lgamma(1 + d / 2)) / d) / math.pi**0.5
        if radius <= 1:
            steps = [radius * (inputs.widths * rates).max(keepdims=True) for _, rates in parts]
            climb = np.array([_separation(k, s) for (k, _), s in zip(parts, steps, strict=True)])
            self._climbs.append((climb, climb))

    def _add_isoperimetry(self, parts: list[tuple[Stationary, Array]], inputs: Inputs) -> None:
        if self._share >= 0.5 or any(kernel.nu <= 1 for kernel, _ in parts):
            return
        stretches = np.array([axis.normal_stretch for axis in inputs.axes])
        slopes = np.array(
            [_in_lengths(stretches, rates).max() / math.sqrt(1 - 1 / k.nu) for k, rates in parts]
        )
        start = normal_quantile(self._share) * (1 - 1e-11)  # A lower start has a larger excess.
        mass = math.erfc(start / math.sqrt(2)) / 2
        mean = math.exp(-(start**2) / 2) / math.sqrt(2 * math.pi) / mass - start
        if np.isfinite(slopes).all():
            self._climbs.append((slopes * mean, slopes * math.sqrt(1 - start * mean)))

    def __call__(self, level: float, norms: Sequence[float]) -> float:
        """Bound √∫(h² − θ²)₊ dρ, if |h| exceeds θ ≤ `level` on at most the share."""
        with np.errstate(over="ignore"):
            return math.sqrt(self._share) * min(
                math.hypot(math.sqrt(2 * level) * math.sqrt(mean @ norms), rms @ norms)
                for mean, rms in self._climbs
            )
