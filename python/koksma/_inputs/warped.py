"""The distribution of the inputs after a kernel's warps."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._kernels import Gaussian, Stationary
from .axes import Axis, DistributionAxis
from .joint import Inputs


class _WarpedDistribution:
    """Has the methods of a SciPy distribution that an axis uses."""

    def __init__(self, axis: Axis, warp: Array) -> None:
        self._axis, self._map = axis, Gaussian(1, [warp])._native(1)

    def _apply(self, method: str, x: Array) -> Array:
        return getattr(self._map, method)(np.reshape(x, (-1, 1))).reshape(np.shape(x))

    def support(self) -> Array:
        return self._apply("mapped", np.array([self._axis.low, self._axis.high]))

    def cdf(self, y: Array) -> Array:
        return self._axis.cdf(self._apply("unmapped", y))

    def pdf(self, y: Array) -> Array:
        x = self._apply("unmapped", y)
        return self._axis.density(x) / self._apply("map_slopes", x)

    def ppf(self, u: Array) -> Array:
        return self._apply("mapped", self._axis.quantile(u))


def warped_inputs(inputs: Inputs, kernel: Stationary) -> Inputs:
    if kernel.warps is None:
        return inputs
    axes = tuple(
        DistributionAxis(None, f"input {j}", _WarpedDistribution(axis, warp))
        if warp[2] and axis.low < axis.high
        else axis
        for j, (axis, warp) in enumerate(zip(inputs.axes, kernel.warps, strict=True))
    )
    draws = None if inputs.draws is None else kernel._native(len(axes)).mapped(inputs.draws)
    return replace(inputs, axes=axes, draws=draws)
