"""Even points with one in every stratum of every axis, as probability levels."""

import numpy as np

from .._arrays import Array
from .._inputs import Inputs
from .._interruptible import argsort
from .._native import core
from .kinds import make_space

MOST_OPTIMIZED_POINTS = 4096


def sobol_points(count: int, dimension: int, rng: np.random.Generator) -> Array:
    """Return the first scrambled Sobol' points, strictly inside the unit cube."""
    from scipy.stats import qmc

    # SciPy spawns from a generator's seed sequence, which ignores its state and may be missing.
    engine = qmc.Sobol(dimension, rng=int(rng.integers(2**63)))
    # Asking for one point first spares SciPy's warning about sizes that are no power of two.
    return np.vstack([engine.random(1), engine.random(count - 1)]) + 2.0**-31


def _free_levels(count: int, taken: Array, rng: np.random.Generator) -> Array:
    """Return the middles of `count` strata that hold no level of `taken`, spread evenly."""
    strata = count + len(taken)
    is_free = np.ones(strata, dtype=bool)
    is_free[np.minimum(taken * strata, strata - 1).astype(int)] = False
    free = np.flatnonzero(is_free)
    chosen = free[((np.arange(count) + 0.5) * len(free) / count).astype(int)]
    # An exact middle would lie on a boundary of the strata of a later, larger design.
    return (chosen + 0.5 + rng.choice([-1, 1], count) * rng.uniform(1e-3, 2e-3, count)) / strata


def _stratified(pattern: Array, taken: Array, rng: np.random.Generator) -> Array:
    """Move each coordinate of the pattern to a free stratum, keeping its rank on its axis."""
    levels = np.empty_like(pattern)
    for j, column in enumerate(pattern.T):
        order = argsort(column)
        levels[order, j] = _free_levels(len(pattern), taken[:, j], rng)
    return levels


def independent_levels(count: int, taken: Array, rng: np.random.Generator) -> Array:
    """Start from Sobol' points, and lower the centered discrepancy by exchanging coordinates."""
    total, d = count + len(taken), taken.shape[1]
    levels = _stratified(sobol_points(count, d, rng), taken, rng)
    # Past a few hundred axes the kernel is nearly diagonal, and then leaves the range of doubles.
    if total > MOST_OPTIMIZED_POINTS or d > 500:
        return levels
    trials = min(60 * count * d + 5000, 100_000_000 // total)
    seed = int(rng.integers(2**63))
    return core.exchange_coordinates(np.vstack([taken, levels]), len(taken), trials, seed)[
        len(taken) :
    ]


def dependent_levels(count: int, taken: Array, inputs: Inputs, rng: np.random.Generator) -> Array:
    """Pick draws one by one to lower the centered discrepancy from all draws, then stratify."""
    assert inputs.draws is not None
    order = rng.permutation(len(inputs.draws))
    if count + len(taken) > MOST_OPTIMIZED_POINTS or inputs.dimension > 500:
        return _stratified(inputs.levels(inputs.draws[np.resize(order, count)]), taken, rng)
    pool = inputs.levels(inputs.draws[order[:8192]])
    space = make_space(Inputs.unit_cube(inputs.dimension), "centered")
    columns, factors = space.encode(pool)
    means = space.sums(pool, np.full(len(pool), 1 / len(pool)), pool)
    crowding = space.diagonal(pool) / 2
    if len(taken):
        crowding += space.sums(taken, np.ones(len(taken)), pool)
    axes, picks = np.ascontiguousarray(columns.T), []
    for size in range(len(taken) + 1, len(taken) + count + 1):
        picks.append(pick := np.argmin(crowding - size * means))
        crowding += factors[pick] * factors * np.minimum(axes, axes[:, [pick]]).prod(axis=0)
    return _stratified(pool[picks], taken, rng)
