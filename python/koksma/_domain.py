"""The region of the inputs that a model's training rows cover."""

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array
from ._contents import Contents
from ._large.posterior import LowRankPosterior
from ._sites import Sites

_MAX_ROWS_FOR_GAPS = 10_000


def get_coverage_points(contents: Contents) -> Array:
    """Return the training inputs, or the centers if the model does not store them."""
    posterior = contents.posterior
    if isinstance(posterior, LowRankPosterior):
        return posterior.kept.X if posterior.kept else posterior.basis.centers
    return posterior.X if posterior else contents.centers


def compute_training_box(contents: Contents) -> Array | None:
    """Return the minimum and maximum of each input, with shape (2, d). None if not fitted."""
    if contents.posterior is None:
        return contents.training_summary.box if contents.training_summary else None
    if contents.posterior.digest:
        return contents.posterior.digest.box
    points = get_coverage_points(contents)
    return np.array([points.min(axis=0), points.max(axis=0)])


def find_outside(contents: Contents, queries: Array) -> NDArray[np.bool_]:
    """Return which queries lie outside the training box, or in a coverage gap within it."""
    points, box = get_coverage_points(contents), compute_training_box(contents)
    if box is None and len(points) == 0:
        return np.ones(len(queries), dtype=bool)
    low, high = (points.min(axis=0), points.max(axis=0)) if box is None else box
    result = ((queries < low) | (queries > high)).any(axis=1)
    summary = contents.training_summary
    if summary and not (summary.centers_show_coverage and contents.compression_errors is None):
        return result
    unique = Sites.find(points)
    rows = unique.points[unique.by_position]
    if len(rows) > 1:
        from ._spacing import Spacing  # Late, since koksma predict needs only the box.

        spacing = Spacing(rows, low, high)
        subset = spacing.rows[:: max(len(rows) // _MAX_ROWS_FOR_GAPS, 1)]
        # Random rows leave some coverage gaps wider than any distance between neighbours.
        radius = float(np.quantile(spacing.gaps(subset), 0.99)) * 3 ** (1 / rows.shape[1])
        result[~result] = spacing.distances(spacing.scaled(queries[~result]), radius) > radius
    return result
