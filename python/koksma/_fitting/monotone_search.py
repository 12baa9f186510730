"""Searches for pairs of points on one line between which a model violates `Monotone`."""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._contents import Contents
from .._expansion import evaluate
from .._kernels import Stationary
from .._sites import Sites

_MAX_PAIR_COUNT = 300
_LINES_PER_AXIS = 32
_ASCENT_STEPS = 6
_GRID_POINTS_PER_LENGTH, _GRID_SIZE_RANGE = 6, (48, 1024)
_MIN_SEPARATION = 0.05
"""Between the returned pairs, in length scales."""


@dataclass(frozen=True)
class Reversals:
    """The model moves the wrong way, by `sizes`, from each of `starts` to that row of `ends`."""

    starts: Array
    ends: Array
    sizes: Array


@dataclass(frozen=True)
class MonotoneSearch:
    axis: int
    sign: float
    """1 for an increasing function, and -1 for a decreasing one."""
    box: Array
    """The minimum and maximum of each input."""
    anchors: Array
    """The training rows, at which a rough model has its kinks, and any draws of the inputs."""
    is_anchored: bool
    """Whether every line passes through an anchor, because the inputs do not fill the box."""

    def _evaluate(self, model: Contents, points: Array) -> Array:
        return self.sign * evaluate(model.expansion(), points, 1)[:, 0]

    def _scan_lines(
        self, model: Contents, line_count: int, grid_size: int, rng: np.random.Generator
    ) -> Reversals:
        """Return the largest reversal on a grid along each of `line_count` random lines."""
        j, (low, high) = self.axis, self.box
        # A third of the coordinates lie on the boundary, where a fit is least determined.
        bases = low + (high - low) * rng.uniform(-0.25, 1.25, (line_count, len(low))).clip(0, 1)
        anchored_count = line_count if self.is_anchored else line_count // 4
        bases[:anchored_count] = rng.choice(self.anchors, anchored_count)
        if not self.is_anchored:  # Reversals remain between the points of active constraints.
            pairs = rng.choice(model.centers, (2, anchored_count)).clip(low, high)
            is_swapped = rng.random(pairs[0].shape) < 1.5 / len(low)
            bases[line_count - anchored_count :] = np.where(is_swapped, pairs[1], pairs[0])
        levels = (np.arange(grid_size) - rng.random((line_count, 1))) / (grid_size - 2)
        grids = low[j] + (high[j] - low[j]) * levels.clip(0, 1)
        # Every other grid follows the rows, for inputs that are skewed or warped.
        knots = np.sort([low[j], high[j], *rng.choice(self.anchors[:, j], 255)])
        grids[::2] = np.interp(levels[::2], np.linspace(0, 1, len(knots)), knots)
        grids = np.sort(np.column_stack([grids, bases[:, j]]))

        values, expansion = np.empty(grids.shape), model.expansion()
        for k, coordinates in enumerate(grids.T):
            bases[:, j] = coordinates
            values[:, k] = self.sign * evaluate(expansion, bases, 1)[:, 0]
        sizes, lines = np.maximum.accumulate(values, axis=1) - values, np.arange(line_count)
        last = sizes.argmax(axis=1)
        first = np.where(np.arange(grid_size + 1) <= last[:, None], values, -np.inf).argmax(axis=1)
        starts, ends = bases, bases.copy()
        starts[:, j], ends[:, j] = grids[lines, first], grids[lines, last]
        return Reversals(starts, ends, sizes[lines, last])

    def _maximize(self, model: Contents, found: Reversals, scales: Array) -> Reversals:
        """Enlarge the reversals by projected gradient ascent on both points."""
        j, (low, high), weights = self.axis, self.box, model.native_weights[:, 0].copy()
        pairs, sizes = np.array([found.starts, found.ends]), found.sizes.copy()
        step_sizes, is_axis = np.full((len(sizes), 1), 0.05), np.arange(len(low)) == j
        for _ in range(_ASCENT_STEPS + 3 * min(len(low), 20)):
            gradients = model.kernel._gradients(
                pairs.reshape(-1, len(low)), model.parameters, weights
            )
            gradients = gradients.reshape(pairs.shape) * scales * [[[self.sign]], [[-self.sign]]]
            ascent = np.where(is_axis, gradients, gradients.sum(axis=0) * (not self.is_anchored))
            ascent[np.where(ascent > 0, pairs >= high, pairs <= low)] = 0
            ascent /= np.abs(ascent).max(axis=(0, 2))[:, None] + 1e-300
            moved = (pairs + step_sizes * scales * ascent).clip(low, high)
            trial = np.subtract(*self._evaluate(model, moved.reshape(-1, len(low))).reshape(2, -1))
            is_better = (trial > sizes) & (moved[0, :, j] < moved[1, :, j])
            pairs[:, is_better], sizes[is_better] = moved[:, is_better], trial[is_better]
            step_sizes *= np.where(is_better, 1.5, 0.4)[:, None]
        return Reversals(pairs[0], pairs[1], sizes)

    def find_reversals(
        self, model: Contents, min_size: float, line_count: int, rng: np.random.Generator
    ) -> Reversals:
        """Return distinct reversals larger than `min_size`, largest first."""

        def take_largest(found: Reversals, threshold: float) -> Reversals:
            order = np.argsort(-found.sizes)[
                : min((found.sizes > threshold).sum(), _MAX_PAIR_COUNT)
            ]
            return Reversals(found.starts[order], found.ends[order], found.sizes[order])

        j, scales = self.axis, self.box[1] - self.box[0]
        width, line_count = (
            scales[j],
            min(line_count, _LINES_PER_AXIS ** int(np.count_nonzero(scales))),
        )
        if isinstance(model.kernel, Stationary):
            scales = np.minimum(scales, model.kernel.axis_lengths(len(scales)))
        grid_size = math.ceil(
            np.clip(_GRID_POINTS_PER_LENGTH * width / scales[j], *_GRID_SIZE_RANGE)
        )
        found = take_largest(self._scan_lines(model, line_count, grid_size, rng), 0)
        if len(found.sizes):
            found = take_largest(self._maximize(model, found, scales), min_size)
        if not len(found.sizes):
            return found
        units = _MIN_SEPARATION * np.where(scales > 0, scales, 1)
        cells = np.floor(np.hstack([found.starts / units, found.ends / units]))
        distinct = Sites.find(cells).first_rows
        return Reversals(found.starts[distinct], found.ends[distinct], found.sizes[distinct])
