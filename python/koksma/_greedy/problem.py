"""What both greedy methods share: the scaled data, and the search for good atoms."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, frozen, root_mean_square
from .._contents import History
from .._fitting.rows import Rows
from .dictionaries import Dictionary

Criterion = Callable[[Array, Array], tuple[Array, Array, Array]]
"""From ⟨target, atom⟩ and ‖atom‖², a score and its derivatives in those two."""


@dataclass(frozen=True)
class GreedySum:
    atoms: Array
    weights: Array
    offset: float
    history: History


@dataclass(frozen=True)
class Problem:
    """One output at the distinct points. y, δ and the scatter are divided by `scale`."""

    dictionary: Dictionary
    y: Array
    w: Array
    delta: float
    scatter: float
    scale: float
    noise_is_stated: bool
    margin: float

    @classmethod
    def of(cls, rows: Rows, output: int, dictionary: Dictionary, margin: float = 1) -> "Problem":
        assert rows.noise is not None
        y, weights, sites = rows.y[:, output], rows.weights(output), rows.sites
        means = sites.merge(y, 1 / weights)[0]
        scale = root_mean_square(y - np.median(y)) or root_mean_square(y) or 1.0
        scatter = root_mean_square(y - means[sites.of_row], weights)
        delta, stated = rows.delta(output), rows.noise.stated
        delta = delta if stated else max(delta, scatter)
        return cls(
            dictionary,
            means / scale,
            sites.total(weights),
            delta / scale,
            scatter / scale,
            scale,
            stated,
            margin,
        )

    @property
    def budget_unit(self) -> float:
        """The user's weight for a weight of 1 here."""
        return self.scale / self.dictionary.height

    def size(self, residuals: Array) -> float:
        """Return ‖·‖_ω over all rows, for these residuals at the distinct points."""
        return math.sqrt(float(self.w @ residuals**2) + self.scatter**2)

    def require_delta_above_scatter(self, factor: float) -> None:
        if factor * self.delta < self.scatter:
            raise ValueError(
                f"The data refute the noise: δ is {self.delta * self.scale:.4g}, and repeated rows "
                f"alone scatter by {self.scatter * self.scale:.4g}. State at least that much."
            )

    def least_budget(self, residuals: Array, target: float) -> float:
        """Return a proven lower bound on the budget of any sum within `target` of y.

        With a constant in the fit, `residuals` must have weighted mean zero.
        """
        pulls, left = self.w * residuals, math.sqrt(max(target**2 - self.scatter**2, 0))
        needed = float(pulls @ self.y) - left * math.sqrt(float(pulls @ residuals))
        return max(needed, 0) / (self.dictionary.largest_product(pulls) or 1)

    def refine(
        self,
        atoms: Array,
        target: Array,
        criterion: Criterion,
        steps: int,
        basis: Array | None = None,
    ) -> tuple[Array, Array, Array]:
        """Climb the criterion from each atom. Returns the atoms, their values and their scores.

        An atom's norm leaves out its part along `basis`, whose rows are orthonormal once the
        values are weighted.
        """
        dictionary, pulls = self.dictionary, self.w * target
        weighted_basis = np.empty((0, len(pulls))) if basis is None else basis * np.sqrt(self.w)
        directions = np.vstack([pulls, weighted_basis])

        def assess(parameters: Array) -> tuple[Array, Array, Array, Array, Array]:
            values = dictionary.values(parameters)
            parts = values @ weighted_basis.T
            squares = np.einsum("ai,ai,i->a", values, values, self.w)
            # The last term outweighs the rounding of the difference.
            squares = np.maximum(squares - (parts**2).sum(axis=1), 0) + 1e-12 * squares + 1e-14
            return values, parts, *criterion(values @ pulls, squares)

        atoms, state, reach = atoms.copy(), assess(atoms), np.full((len(atoms), 1), 0.25)
        for _ in range(steps):
            values, parts, scores, by_product, by_square = state
            factors = values * self.w
            factors *= 2 * by_square[:, None]
            factors += np.column_stack([by_product, -2 * by_square[:, None] * parts]) @ directions
            sizes = dictionary.step_sizes(atoms)
            ascent = dictionary.gradients(atoms, values, factors) * sizes
            ascent[np.where(ascent > 0, atoms >= dictionary.upper, atoms <= dictionary.lower)] = 0
            ascent /= np.linalg.norm(ascent, axis=1, keepdims=True) + 1e-300
            moved = np.clip(atoms + reach * sizes * ascent, dictionary.lower, dictionary.upper)
            trial = assess(moved)
            better = trial[2] > scores
            for old, new in zip((atoms, *state), (moved, *trial), strict=True):
                old[better] = new[better]
            reach *= np.where(better, 1.5, 0.35)[:, None]
        return atoms, state[0], state[2]

    def result(
        self,
        atoms: Array,
        weights: Array,
        offset: float,
        steps: list[tuple[int, float]],
        budget: float,
    ) -> GreedySum:
        """Return to the user's units. `steps` holds the size and the residual after each step."""
        sizes, residuals = np.reshape(steps, (-1, 2)).T
        history = History(
            frozen(residuals * self.scale),
            frozen(sizes),
            budget * self.budget_unit,
            self.delta * self.scale,
        )
        return GreedySum(atoms, weights * self.budget_unit, offset * self.scale, history)
