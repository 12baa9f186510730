"""Evaluates weighted sums of atoms without forming their matrix."""

import math
from typing import Any

import numpy as np

from ._arrays import Array
from ._native import core

UNBOUNDED = (-math.inf, math.inf)


def evaluate(expansion: Any, points: Array, outputs: int) -> Array:
    values = np.empty((len(points), outputs))
    if len(points):
        expansion.evaluate(np.ascontiguousarray(points), values)
    return values


def kernel_sums(native: Any, centers: Array, weights: Array, points: Array) -> Array:
    """Return K(points, centers) @ weights, for a kernel of the core."""
    table = weights.reshape(len(centers), -1) if len(centers) else np.empty((0, 1))
    expansion = core.Expansion(native, centers, table, np.zeros(table.shape[1]), UNBOUNDED)
    return evaluate(expansion, points, table.shape[1]).reshape(len(points), *weights.shape[1:])
