"""Compact sets of atoms. An atom is a row: its center in the unit cube, then its shape."""

from abc import ABC, abstractmethod

import numpy as np

from .._arrays import Array, Indices
from .._expansion import kernel_sums
from .._kernels import Atoms, Gaussian, Kernel, Sigmoids, Stationary, WideGaussians
from .._sites import centers_and_spreads

_LOG_WIDTH_RANGE = 3.0
_STEEPEST_SLOPE = 200.0


class Dictionary(ABC):
    """The values of atoms at fixed points, divided by `height` so that none exceeds 1."""

    atoms: Atoms
    lower: Array
    upper: Array
    refinement_steps = 4

    def __init__(self, atoms: Atoms, points: Array, shape_limits: Array) -> None:
        self.atoms, self.points, self.d = atoms, points, points.shape[1]
        self.has_shapes = len(shape_limits) > 0
        self.height = atoms._height(self.d)
        self.low, width = points.min(axis=0), np.ptp(points, axis=0)
        self.width = np.where(width > 0, width, 1)
        self.unit = (points - self.low) / self.width
        self.lower = np.append(np.zeros(self.d), -shape_limits)
        self.upper = np.append(width > 0, shape_limits)

    def _user_shapes(self, shapes: Array) -> Array:
        return shapes

    def _random_shapes(self, count: int, rng: np.random.Generator) -> Array:
        return np.empty((count, 0))

    def in_user_units(self, parameters: Array) -> Array:
        centers = self.low + self.width * parameters[:, : self.d]
        if not self.has_shapes:
            return centers
        return np.hstack([centers, self._user_shapes(parameters[:, self.d :])])

    def at_points(self, rows: Indices, rng: np.random.Generator) -> Array:
        """Return atoms that are centered on these data points."""
        return np.hstack([self.unit[rows], self._random_shapes(len(rows), rng)])

    def values(self, parameters: Array) -> Array:
        """Return one row per atom."""
        return np.ascontiguousarray(
            self.atoms._matrix(self.points, self.in_user_units(parameters)).T
        )

    def largest_product(self, vector: Array) -> float:
        """Bound |Σ vector[i]·atom(points[i])| from above, over all atoms."""
        return float(np.abs(vector).sum())

    @abstractmethod
    def gradients(self, parameters: Array, values: Array, factors: Array) -> Array:
        """Return the gradient of Σ_i factors[a, i]·values[a, i] in the parameters of atom a."""

    @abstractmethod
    def step_sizes(self, parameters: Array) -> Array:
        """Return how far each parameter must move to change its atom by a fair amount."""


class Translates(Dictionary):
    def __init__(self, kernel: Kernel, points: Array) -> None:
        super().__init__(kernel, points, np.empty(0))
        unit = kernel._unit(self.d)
        lengths = unit.axis_lengths(self.d) if isinstance(unit, Stationary) else self.width
        self._steps = np.minimum(lengths / self.width, 1)

    def values(self, parameters: Array) -> Array:
        return self.atoms._matrix(self.in_user_units(parameters), self.points)

    def largest_product(self, vector: Array) -> float:
        plain = super().largest_product(vector)
        square = vector @ kernel_sums(self.atoms._native(self.d), self.points, vector, self.points)
        return min(plain, float(np.sqrt(max(float(square), 0) + 1e-15 * len(vector) * plain**2)))

    def gradients(self, parameters: Array, values: Array, factors: Array) -> Array:
        return (
            self.atoms._gradients(self.in_user_units(parameters), self.points, factors) * self.width
        )

    def step_sizes(self, parameters: Array) -> Array:
        return self._steps


class VariableGaussians(Dictionary):
    """The shape is the logarithm of the width."""

    refinement_steps = 8

    def __init__(self, lengths: Array, points: Array) -> None:
        super().__init__(WideGaussians(lengths), points, np.array([_LOG_WIDTH_RANGE]))
        self._lengths = lengths / self.width

    def _user_shapes(self, shapes: Array) -> Array:
        return np.exp(shapes)

    def _random_shapes(self, count: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-_LOG_WIDTH_RANGE, 1, (count, 1))

    def gradients(self, parameters: Array, values: Array, factors: Array) -> Array:
        centers, terms = parameters[:, :-1], factors * values
        totals, moments = terms.sum(axis=1, keepdims=True), terms @ self.unit
        rates = (self._lengths * np.exp(parameters[:, -1:])) ** -2
        squares = terms @ self.unit**2 - 2 * centers * moments + centers**2 * totals
        return np.column_stack(
            [(moments - centers * totals) * rates, (squares * rates).sum(axis=1)]
        )

    def step_sizes(self, parameters: Array) -> Array:
        moves = np.minimum(self._lengths * np.exp(parameters[:, -1:]), 1)
        return np.column_stack([moves, np.ones(len(parameters))])


class Ridges(Dictionary):
    """The shape is the slope along each axis of the unit cube."""

    refinement_steps = 25

    def __init__(self, points: Array, kernel: Atoms) -> None:
        """Atoms do not depend on the inputs that are constant, or that `kernel` ignores."""
        is_used = centers_and_spreads(points)[1] > 0
        if isinstance(kernel, Stationary):
            is_used &= np.isfinite(kernel.axis_lengths(points.shape[1]))
        super().__init__(Sigmoids(), points, np.where(is_used, _STEEPEST_SLOPE, 0.0))

    def _user_shapes(self, shapes: Array) -> Array:
        return shapes / self.width

    def _random_shapes(self, count: int, rng: np.random.Generator) -> Array:
        slopes = rng.standard_normal((count, self.d)) ** 3
        steepness = np.exp(rng.uniform(0.5, 4, (count, 1)))
        slopes *= steepness / np.linalg.norm(slopes, axis=1, keepdims=True)
        return slopes.clip(self.lower[self.d :], self.upper[self.d :])

    def gradients(self, parameters: Array, values: Array, factors: Array) -> Array:
        centers, slopes = np.hsplit(parameters, 2)
        terms = factors * values * (1 - values)
        totals = terms.sum(axis=1, keepdims=True)
        return np.hstack([-slopes * totals, terms @ self.unit - centers * totals])

    def step_sizes(self, parameters: Array) -> Array:
        steepness = np.linalg.norm(parameters[:, self.d :], axis=1, keepdims=True) + 2
        return np.repeat(np.hstack([2 / steepness, steepness]), self.d, axis=1)


def make_dictionary(name: str, kernel: Atoms, points: Array) -> Dictionary:
    if name == "sigmoids":
        return Ridges(points, kernel)
    if name == "gaussians":
        assert isinstance(kernel, Gaussian)
        return VariableGaussians(kernel.axis_lengths(points.shape[1]), points)
    assert isinstance(kernel, Kernel)
    return Translates(kernel, points)
