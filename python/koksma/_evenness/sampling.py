"""How far draws can be from the distribution that they came from."""

import math

from .space import Space


def allowance_for_draws(draws: int, largest_diagonal: float, failure: float) -> float:
    return math.sqrt(largest_diagonal / draws) * (1 + math.sqrt(-math.log(failure)))


def allowance(space: Space, confidence: float) -> float:
    """Bound the change in any discrepancy from replacing ρ by its draws, with `confidence`."""
    inputs, tau = space.inputs, space.largest_diagonal
    if inputs.draws is None:
        return 0.0
    draws, sides, failure = len(inputs.draws), 2 * inputs.dimension, 1 - confidence
    if inputs.support_is_stated or not space.uses_unit_cube:
        return allowance_for_draws(draws, tau, failure)
    # The box depends on the draws. Given those that touch it, the rest are independent draws from
    # the part of ρ inside it; docs/maths.md bounds the mass that this leaves out.
    left_out = sides * (1 + math.log(2 * sides / failure)) / draws
    inside = allowance_for_draws(max(draws - sides, 1), tau, failure / 2)
    return inside + math.sqrt(2 * tau) * left_out
