"""The 2,d-variation of a model: the norm that goes with the anchored discrepancy."""

import math

import numpy as np

from .._arrays import Array, root_mean_square
from .._compressing.norms import norm_bounds
from .._inputs import Inputs, InputsArgument
from .._kernels import Anchored, Kernel, Stationary
from .._kernels.restrict import on_axes
from .._machine import require_memory
from .._model import Model
from ._learning import embedding_constant

__all__ = ["variation", "variation_bound"]

_AXIS_STEPS = 4096
_GRID_POINTS = 2**20
_MOST_GRID_AXES = 4


def _box(model: Model, inputs: InputsArgument) -> Inputs:
    if not isinstance(model, Model) or model._contents.outputs > 1:
        raise TypeError(
            "model must be a koksma.Model of one output. Pick one with model.output(k)."
        )
    d, box = model._contents.dimension, Inputs.parse(inputs)
    box = box.select(box.model_order(model.columns, d)) if box else model._contents.inputs
    if box and not np.isfinite(box.widths).all():
        raise ValueError("The 2,d-variation needs bounded inputs. Truncate them.")
    if np.isfinite(model._contents.clip).any():
        raise ValueError("A clipped model has kinks of infinite variation. Fit it without Bounds.")
    return box or Inputs.unit_cube(d)


def _increments(values: Array, knots: Array) -> Array:
    """Map the last axis to coordinates in which the variation along it is the Euclidean norm."""
    slopes = np.diff(values) / np.sqrt(np.diff(knots) / (knots[-1] - knots[0]))
    return np.concatenate([slopes, values[..., -1:]], axis=-1)


def _of_product(model: Model, box: Inputs) -> float | None:
    """Return None if the kernel is no product over the axes, or if its weights cancel too much."""
    d, kernel, n = box.dimension, model.kernel, len(model.centers)
    if isinstance(kernel, Stationary):
        kernel = kernel._unit(d)
        if not (d == 1 or kernel.is_product or math.isinf(kernel.nu)):
            return None
    elif not isinstance(kernel, Anchored):
        return None
    require_memory(24.0 * n * (2 * n + _AXIS_STEPS), "This variation", "Compress the model first.")
    gram = np.ones((n + 1, n + 1))
    for j, (low, high) in enumerate(zip(box.lows, box.highs, strict=True)):
        knots = np.union1d(np.linspace(low, high, _AXIS_STEPS), model.centers[:, j].clip(low, high))
        knots = knots[np.append(np.diff(knots) > 1e-9 * (high - low), True)]
        factors = on_axes(kernel, [j], d)(model.centers[:, [j]], knots)
        features = _increments(np.vstack([factors, np.ones(len(knots))]), knots)
        gram *= features @ features.T
    height = model.kernel._height(d) / kernel._height(d)
    weights = np.append(height * model.weights, model.offset)
    scale = float(np.abs(weights).max()) or 1.0
    square = float(weights / scale @ gram @ (weights / scale))
    size = float(np.abs(weights / scale) @ np.sqrt(gram.diagonal()))
    return scale * math.sqrt(square) if square >= 1e-11 * size**2 else None


def _on_grid(model: Model, box: Inputs) -> float:
    d = box.dimension
    steps = min(round(_GRID_POINTS ** (1 / d)), _AXIS_STEPS) // 2 * 2
    knots = np.linspace(box.lows, box.highs, steps + 1).T
    grid = np.stack(np.meshgrid(*knots, indexing="ij"), axis=-1)
    values = model.predict(grid.reshape(-1, d)).reshape(grid.shape[:-1])

    def at_every(stride: int) -> float:
        table = values[(slice(None, None, stride),) * d]
        for axis in knots:
            table = _increments(np.moveaxis(table, 0, -1), axis[::stride])
        return root_mean_square(table) * math.sqrt(table.size)

    fine = at_every(1)
    return fine + (fine - at_every(2)) / 3


def variation(model: Model, inputs: InputsArgument = None) -> float:
    """Estimate the model's 2,d-variation, offset included, from differences on a grid.

    The box is that of `inputs`, or else the model's, or else the unit cube. For a kernel that is a
    product over the axes, such as the Gaussian, it has about five correct digits in any dimension.
    Other models, and those whose weights cancel heavily, need a full grid: at most four inputs.

    Examples
    --------
    >>> from koksma import Anchored
    >>> round(variation(Model(Anchored(), [[0.0, 0.0]], [1.0])), 9)
    2.0
    """
    box = _box(model, inputs)
    if (found := _of_product(model, box)) is not None:
        return found
    if box.dimension > _MOST_GRID_AXES:
        raise ValueError(
            f"This model's variation needs a full grid, and so at most {_MOST_GRID_AXES} inputs. "
            "Use variation_bound."
        )
    return _on_grid(model, box)


def variation_bound(model: Model, inputs: InputsArgument = None) -> float:
    """Bound the model's 2,d-variation by its offset, its norm and `embedding_constant`."""
    box = _box(model, inputs)
    kernel: Kernel = model._kernel_for("A bound on the variation")
    embedding = embedding_constant(kernel, box.widths)
    norm = norm_bounds(kernel, model.centers, model.weights)[1]
    return abs(model.offset) + (embedding * norm if norm else 0.0)
