"""Removes the training rows from a model, along with every array that could reveal them."""

from dataclasses import replace

import numpy as np

from ._arrays import Array, frozen
from ._contents import Contents, TrainingSummary
from ._domain import compute_training_box, get_coverage_points
from ._sites import Sites


def _is_subset(points: Array, superset: Array) -> bool:
    """Return whether each row of `points` is also a row of `superset`."""
    first_rows = Sites.find(np.vstack([superset, points])).first_rows
    return bool(first_rows.max(initial=-1) < len(superset))


def remove_training_rows(contents: Contents) -> Contents:
    """Return the same function, with a `TrainingSummary` instead of its posterior."""
    posterior, box = contents.posterior, compute_training_box(contents)
    if posterior is None or box is None:
        return contents
    centers, points = contents.centers, get_coverage_points(contents)
    summary = TrainingSummary(
        frozen(box),
        posterior.method,
        posterior.rank,
        has_operator=posterior.operator is not None,
        centers_show_coverage=_is_subset(points, centers) and _is_subset(centers, points),
    )
    noise, inputs, noise_models = contents.noise, contents.inputs, contents.noise_models
    if noise:
        noise = noise.of_rows(slice(1)) if (noise.levels == noise.levels[0]).all() else None
    if not all(_is_subset(model.centers, centers) for model in noise_models):
        noise_models = ()
    return replace(
        contents,
        posterior=None,
        training_summary=summary,
        noise=noise,
        noise_models=noise_models,
        # Draws can be the training rows in another order or precision, so none are retained.
        inputs=inputs if inputs and inputs.draws is None else None,
        # An empty array, since None means that the constraint holds everywhere.
        constraints=tuple(
            rule if rule.points is None else replace(rule, points=frozen(rule.points[:0]))
            for rule in contents.constraints
        ),
    )
