"""The smallest norm that the data allow for a given noise, and the reverse."""

import math
from collections.abc import Callable

from .enclosure import Enclosure, Enclosures, NoiseLimit
from .sample import root_of_difference

_MOST_STEPS = 40
_LONGEST_STEP = 6.0


def _best_along_root(
    family: Enclosures,
    alpha: float,
    excess: Callable[[Enclosure], float],
    value: Callable[[Enclosure], float],
) -> float:
    """Return the largest `value` met on the way to the root of `excess`, which rises with α."""
    low, high, best = -math.inf, math.inf, 0.0
    here, previous = math.log(alpha), None
    # The value is flat at the root, so a miss of this much costs about its square.
    tolerance = 0.01 if len(family.sample.sites) < 1000 else 0.1
    for _ in range(_MOST_STEPS):
        enclosure = family.at(alpha)
        best, height = max(best, value(enclosure)), excess(enclosure)
        del enclosure
        if height == 0:
            break
        low, high = (low, here) if height > 0 else (here, high)
        step = math.copysign(1.5 + math.log(family.span), -height)
        if previous is not None:
            slope = (height - previous[1]) / (here - previous[0])
            step = min(max(-height / max(slope, 1e-9), -_LONGEST_STEP), _LONGEST_STEP)
        following = here + step if low < here + step < high else (low + high) / 2
        alpha = family.in_range(math.exp(following))
        following = math.log(alpha)
        if min(abs(step), abs(following - here)) < tolerance:
            break
        here, previous = following, (here, height)
    return best


def _log_ratio(a: float, b: float) -> float:
    return math.log(max(a, 1e-320)) - math.log(max(b, 1e-320))


def smallest_norm(family: Enclosures, limit: NoiseLimit, guess: float = 0) -> float:
    """Return a proven lower bound on ‖f − constant‖, close to the Tikhonov norm at residual δ."""
    spread = family.sample.spread
    if spread <= limit.delta:
        return 0.0
    found = _best_along_root(
        family,
        family.first_alpha(limit.delta, max(guess, spread) / 2.5),
        lambda enclosure: _log_ratio(enclosure.nearest_residual(limit.delta), limit.delta),
        lambda enclosure: enclosure.least_norm(limit),
    )
    is_nearly_exact = limit.delta < 10 * math.sqrt(family.least_alpha) * found
    return max(found, family.interpolation_norm(limit)) if is_nearly_exact else found


def smallest_delta(family: Enclosures, norm: float) -> float:
    """Return about the least residual at the sites that a function of this norm can have."""

    def delta(enclosure: Enclosure) -> float:
        size = enclosure.size(NoiseLimit(1))
        return root_of_difference(size.misfit, norm) / size.noise

    alpha = family.first_alpha(family.sample.spread, 4 * norm)
    return _best_along_root(family, alpha, lambda e: _log_ratio(norm, e.rough_norm), delta)
