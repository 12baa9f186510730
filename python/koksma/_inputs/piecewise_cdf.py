"""A piecewise polynomial approximation of a distribution function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array
from .._native import core

POWERS = np.arange(9)

_NODES = -np.cos(np.pi * POWERS / POWERS[-1])
_TOLERANCE = 1e-11
_MAX_PIECES = 4096
_SPLIT_FRACTIONS = np.arange(9) / 8


@dataclass(frozen=True)
class PiecewiseCdf:
    """It is continuous, and constant outside its breaks."""

    breaks: Array
    coefficients: Array
    """One row of power coefficients per piece, for a variable that runs from −1 to 1 on it."""
    errors: Array
    """The estimated error of each piece."""

    @classmethod
    def fit(cls, cdf: Callable[[Array], Array], breaks: Array, scale: float) -> "PiecewiseCdf":
        """Split the pieces between `breaks` until their L2 error, over √`scale`, is negligible."""
        to_powers = np.linalg.inv(np.vander(_NODES, increasing=True))
        starts, ends = breaks[:-1], breaks[1:]
        accepted: list[Array] = []
        while len(starts):
            widths = ends - starts
            nodes = starts[:, None] + widths[:, None] * (1 + _NODES) / 2
            nodes[:, -1] = ends
            values = cdf(nodes)
            coefficients = np.einsum("kn,pn->pk", to_powers, values - values[:, :1])
            coefficients[:, 0] += values[:, 0]
            # The last two Chebyshev coefficients.
            errors = np.abs(coefficients[:, -1]) / 128 + np.abs(coefficients[:, -2]) / 64
            can_split = widths > 1e-13 * np.maximum(np.abs(starts), scale)
            priorities = errors * np.sqrt(np.minimum(widths, scale) / scale) * can_split
            max_splits = max((_MAX_PIECES - sum(map(len, accepted)) - len(starts)) // 14, 0)
            threshold = np.sort(priorities)[::-1][max_splits:].max(initial=_TOLERANCE)
            split = priorities > threshold
            accepted.append(np.column_stack([starts, errors, coefficients])[~split])
            edges = starts[split, None] + widths[split, None] * _SPLIT_FRACTIONS
            edges[:, -1] = ends[split]
            starts, ends = edges[:, :-1].ravel(), edges[:, 1:].ravel()
        pieces = np.concatenate(accepted)
        pieces = pieces[np.argsort(pieces[:, 0])]
        return cls(np.append(pieces[:, 0], breaks[-1]), pieces[:, 2:].copy(), pieces[:, 1].copy())

    def __call__(self, x: Array) -> Array:
        inside = x.clip(self.breaks[0], self.breaks[-1]).ravel()
        return core.evaluate_piecewise(self.breaks, self.coefficients, inside).reshape(x.shape)

    @cached_property
    def _jumps(self) -> tuple[Array, Array]:
        """Each break's unit of length, and the jumps of the Taylor coefficients in that unit."""
        halves = np.concatenate([[np.inf], np.diff(self.breaks) / 2, [np.inf]])
        units = np.minimum(halves[:-1], halves[1:])
        binomials = np.array([[math.comb(n, k) for k in POWERS] for n in POWERS])
        signs = (-1.0) ** np.add.outer(POWERS, POWERS)
        padded = np.pad(self.coefficients, ((1, 1), (0, 0)))
        left = padded[:-1] @ binomials * (units / halves[:-1])[:, None] ** POWERS
        right = padded[1:] @ (binomials * signs) * (units / halves[1:])[:, None] ** POWERS
        return units, (np.abs(right - left) * (POWERS > 0)).T.copy()

    def bound_break_effects(self, distance: float) -> Array:
        """Bound how far each break takes this function from a polynomial, within `distance`."""
        units, jumps = self._jumps
        ratios = distance / np.maximum(units, 1e-20 * distance)
        masses = np.abs(self(self.breaks + distance) - self(self.breaks - distance))
        return np.minimum(np.polynomial.polynomial.polyval(ratios, jumps, tensor=False), masses)

    def compute_density(self, starts: Array, offsets: Array) -> Array:
        """Return the derivative at `starts[:, None] + offsets`, a sum that is never rounded.

        Each row must lie in the piece of its start.
        """
        indices = np.searchsorted(self.breaks[1:-1], starts, side="right")
        halves = np.diff(self.breaks)[indices, None] / 2
        t = ((starts - self.breaks[indices])[:, None] + offsets) / halves - 1
        derivatives = (self.coefficients[indices] * POWERS)[:, 1:].T[:, :, None]
        values = np.polynomial.polynomial.polyval(t.clip(-1, 1), derivatives, tensor=False)
        is_inside = (self.breaks[0] <= starts) & (starts < self.breaks[-1])
        return values / halves * is_inside[:, None]
