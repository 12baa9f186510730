"""Decides whether the rows given to `add_runs` refute a model's kernel, noise or centers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Array, root_mean_square
from .._contents import Contents
from .._domain import compute_training_box, get_coverage_points
from .._expansion import evaluate
from .._kernels import Stationary
from .._posterior import Posterior
from .._sites import is_rounding_error
from .._tuning.autocorrelation import MIN_POINT_COUNT, NEGLIGIBLE_RESIDUAL
from .residuals import compute_variance_limit, summarize_residuals
from .rows import Rows

_MAX_ROW_Z_SCORE, MAX_PREDICTION_Z_SCORE = 8.0, 20.0
_NEGLIGIBLE_PREDICTION_ERROR = 0.01
"""A fraction of the standard deviation of y."""
_MAX_PROBED_ROWS, _MAX_TESTED_ROWS = 64, 20_000


@dataclass(frozen=True)
class NewRows:
    """Rows that are added to the model `previous`, with one noise level per entry of y."""

    previous: Contents
    X: Array
    y: Array
    levels: Array

    def compute_residuals(self, contents: Contents) -> Array:
        return np.abs(self.y - evaluate(contents.expansion(), self.X, contents.outputs))

    @cached_property
    def _scales(self) -> Array:
        """About the standard deviation of each output, or the range of the new rows if larger."""
        previous, points = self.previous, get_coverage_points(self.previous)
        points = points[:: max(len(points) // _MAX_PROBED_ROWS, 1)]
        values = np.vstack([evaluate(previous.expansion(), points, previous.outputs), self.y])
        scales = [root_mean_square(column) for column in (values - np.median(values, axis=0)).T]
        return np.maximum(scales, 1e-9 * np.abs(values).max(axis=0))

    def has_new_level_of_ignored_input(self) -> bool:
        """Return whether an input with an infinite length scale leaves the training range."""
        kernel, d = self.previous.kernel, self.X.shape[1]
        if (
            not isinstance(kernel, Stationary)
            or np.isfinite(lengths := kernel.axis_lengths(d)).all()
        ):
            return False
        box = compute_training_box(self.previous)
        assert box is not None
        distances = np.abs(self.X - box[0]).max(axis=0)
        is_new = (distances > 10 * (box[1] - box[0])) & ~is_rounding_error(distances, box[0])
        return bool(is_new[np.isinf(lengths)].any())

    def has_residuals_above_noise(self, updated: Contents, noise_factor: float = 1.5) -> bool:
        """Return whether `updated` failed to learn these rows, singly or on average."""
        posterior, residuals = updated.posterior, self.compute_residuals(updated)
        assert posterior is not None
        levels = noise_factor * self.levels
        if posterior.is_large:
            expected = [posterior.assess(k).expected for k in range(updated.outputs)]
            levels = np.hypot(levels, noise_factor * np.array(expected))

        def is_above(levels: Array) -> bool:
            with np.errstate(over="ignore"):
                squares = (residuals / np.maximum(levels, 1e-300)) ** 2
                limit = compute_variance_limit(len(squares))
                return bool(
                    squares.max() > _MAX_ROW_Z_SCORE**2 or squares.mean(axis=0).max() > limit
                )

        floors = NEGLIGIBLE_RESIDUAL / _MAX_ROW_Z_SCORE
        return is_above(levels) and is_above(np.maximum(levels, floors * self._scales))

    def has_signal_in_residuals(self, updated: Contents) -> bool:
        """Return whether the noise that the model estimated is largely signal. The test needs many
        rows, so it takes all rows of a dense model whenever they have grown by a fixed factor."""
        posterior, X, y = updated.posterior, self.X, self.y
        assert posterior is not None
        counts = posterior.rows - len(y), posterior.rows
        has_grown = len({int(2 * math.log2(count)) for count in counts}) > 1
        if has_grown and isinstance(posterior, Posterior) and not posterior.is_large:
            X, y = posterior.X, posterior.y
        if len(y) < MIN_POINT_COUNT:
            return False
        rows = Rows(X, y, None).take(slice(None, None, -(-len(y) // _MAX_TESTED_ROWS)))
        residuals = rows.y - evaluate(updated.expansion(), rows.X, updated.outputs)
        for k, summary in enumerate(summarize_residuals(rows, residuals, updated.kernel)):
            expected = posterior.assess(k).expected / summary.scale if posterior.is_large else 0
            if summary.signal_variance > max(summary.variance / 4, 2 * min(expected, 1e30) ** 2):
                return True
        return False

    def has_implausible_value(self) -> bool:
        """Return whether a row is far outside the interval that the previous model predicted. A
        model that is forced through such a row oscillates around it."""
        errors, posterior = self.compute_residuals(self.previous), self.previous.posterior
        assert posterior is not None
        is_large = errors > MAX_PREDICTION_Z_SCORE * self.levels
        if is_large.any():
            is_large &= errors > _NEGLIGIBLE_PREDICTION_ERROR * self._scales
        indices = np.flatnonzero(is_large.any(axis=1))
        if not len(indices):
            return False
        indices = indices[:: -(-len(indices) // _MAX_PROBED_ROWS)]
        limits = MAX_PREDICTION_Z_SCORE * posterior.std(self.X[indices])
        return bool((is_large[indices] & (errors[indices] > limits)).any())
