"""Hofinger and Pillichshammer's rates, from Proposition 6 to Theorem 17.

Their Assumption 1 says that the error h has ‖h‖²_ω ≤ C₁δ² and a Sobolev norm of at most C₂.
"""

import math
from typing import NamedTuple

from .._arrays import as_count, as_number

__all__ = [
    "Constants",
    "bootstrapped_error",
    "expected_error",
    "greedy_constants",
    "interpolated_norm",
    "sample_size",
    "smooth_error",
    "square_variation",
    "tikhonov_constants",
]

_SOBOLEV_FACTOR = 3.4038


class Constants(NamedTuple):
    """C₁ and C₂ of Assumption 1."""

    C1: float
    C2: float


def _power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return math.inf


def _positive(value: float, name: str) -> float:
    if as_number(value, name) == 0:
        raise ValueError(f"{name} is 0. Pass a positive number.")
    return float(value)


def _order_ratio(s: float, r: float) -> float:
    if as_number(s, "s") > _positive(r, "r"):
        raise ValueError(f"s is {s}, and r is {r}. Pass the higher order as r.")
    return s / r


def tikhonov_constants(norm: float, factor: float = 1.0) -> Constants:
    """Return Assumption 1's constants for the discrepancy principle: Theorem 17.

    `norm` bounds that of f, δ bounds the weighted RMS of the errors in y, and the residual is
    `factor`·δ.
    """
    if as_number(factor, "factor") < 1:
        raise ValueError(f"factor is {factor}. Pass at least 1.")
    return Constants(_power(1 + factor, 2), 2 * as_number(norm, "norm"))


def greedy_constants(budget: float, atom_norm: float = 1.0, eta: float = 1.0) -> Constants:
    """Return Assumption 1's constants for Algorithm 1: Proposition 14 and Theorem 15.

    f must be a mixture of atoms within `budget`. `atom_norm` bounds the norm of an atom; for kernel
    translates in the kernel's own norm, it is the root of the kernel's height. δ must bound the
    weighted RMS of the errors in y.
    """
    size = as_number(budget, "budget") * as_number(atom_norm, "atom_norm")
    return Constants(_power(3 + 2 / _positive(eta, "eta"), 2), 2 * size)


def square_variation(norm: float, dimension: int, *, sobolev: bool = False) -> float:
    """Bound the 2,d-variation of h², given that of h: Proposition 6.

    With `sobolev`, `norm` is instead the paper's Sobolev norm of an order of at least d.
    """
    norm, d = as_number(norm, "norm"), as_count(dimension, "dimension")
    return _power(_SOBOLEV_FACTOR if sobolev else 2, d) * norm * norm if norm else 0.0


def interpolated_norm(*, error: float, norm: float, s: float, r: float, constant: float) -> float:
    """Bound the Sobolev norm of order s, given the RMS and the norm of order r: Lemma 9.

    The paper does not give `constant`, which depends on the least density of the inputs.
    """
    share = _order_ratio(s, r)
    mixed = as_number(error, "error") ** (1 - share) * as_number(norm, "norm") ** share
    return as_number(constant, "constant") * mixed


def bootstrapped_error(factor: float, power: float, rest: float, *, solve: bool = True) -> float:
    """Bound any A with A² ≤ factor·A^power + rest, for a power below 2: Lemma 11.

    The result is the largest such A. With `solve=False`, it is the lemma's closed form.

    Examples
    --------
    >>> round(bootstrapped_error(1, 1, 6), 9), round(bootstrapped_error(1, 1, 6, solve=False), 3)
    (3.0, 3.606)
    """
    factor, rest = as_number(factor, "factor"), as_number(rest, "rest")
    if (gap := 2 - as_number(power, "power")) <= 0:
        raise ValueError(f"power is {power}. Pass a number below 2.")
    high = math.hypot(_power(factor, 1 / gap), math.sqrt(2 / gap) * math.sqrt(rest))
    if not solve or not 0 < high < math.inf:
        return high
    low = 0.0
    for _ in range(100):
        middle = (low + high) / 2
        is_allowed = factor * _power(middle, -gap) + rest / middle / middle >= 1
        low, high = (middle, high) if is_allowed else (low, middle)
    return high


def _rate(
    discrepancy: float, delta: float, constants: tuple[float, float], dimension: int,
    s: float, r: float, interpolation: float | None, solve: bool,
) -> float:  # fmt: skip
    share, (c1, c2) = _order_ratio(s, r), constants
    if s < as_count(dimension, "dimension", least=1):
        raise ValueError(f"s is {s}. The theorem needs at least the dimension, {dimension}.")
    if interpolation is None and s < r:
        raise ValueError("With r above s, pass interpolation=, the constant of Lemma 9.")
    constant = 1.0 if interpolation is None else interpolation
    norm = interpolated_norm(error=1, norm=c2, s=s, r=r, constant=constant)
    factor = discrepancy * square_variation(norm, dimension, sobolev=True) if discrepancy else 0.0
    rest = as_number(c1, "C1") * as_number(delta, "delta") * delta
    if max(factor, rest) > 1e300:
        return math.inf
    return bootstrapped_error(factor, 2 - 2 * share, rest, solve=solve)


def smooth_error(
    *, discrepancy: float, delta: float, constants: tuple[float, float], dimension: int,
    s: float, r: float, interpolation: float | None = None,
) -> float:  # fmt: skip
    """Bound the RMS error at given points: Corollary 10, and for r = s the paper's Theorem 8.

    `constants` are C₁, and C₂ for the Sobolev order r ≥ s ≥ `dimension`. For r above s,
    `interpolation` must give the constant of Lemma 9.
    """
    size = as_number(discrepancy, "discrepancy")
    return _rate(size, delta, constants, dimension, s, r, interpolation, solve=True)


def expected_error(
    *, n: int, random_constant: float, delta: float, constants: tuple[float, float],
    dimension: int, s: float, r: float, interpolation: float | None = None,
) -> float:  # fmt: skip
    """Bound the root of the expected squared error at n random points: Theorems 8 and 12.

    `random_constant` is Λ, from `discrepancy_constant`. The rest is as for `smooth_error`. An r
    above 2s gains nothing more: it is taken as 2s, which `interpolation` must then be for.
    The points are independent draws, and `delta` and `constants` must hold for every such draw.
    """
    size = math.sqrt(as_number(random_constant, "random_constant") / as_count(n, "n", least=1))
    order = min(as_number(r, "r"), 2 * _positive(s, "s"))
    return _rate(size, delta, constants, dimension, s, order, interpolation, solve=False)


def sample_size(delta: float, s: float = 1.0, r: float | None = None) -> int:
    """Return the N that makes the expected squared error of order δ²: Theorems 8 and 12.

    It is δ^(−4s/r), but no less than δ^−2. The default r is s.

    Examples
    --------
    >>> sample_size(0.1), sample_size(0.1, s=2, r=5)
    (10000, 100)
    """
    share = max(_order_ratio(_positive(s, "s"), s if r is None else r), 0.5)
    size = _power(_positive(delta, "delta"), -4 * share)
    if size == math.inf:
        raise ValueError(f"delta is {delta}, for which the size overflows. Pass a larger one.")
    return max(math.ceil(size * (1 - 1e-14)), 1)
