"""Gnecco and Sanguineti: how close a sum of n signed translates comes to a kernel integral.

Throughout, `variation` is the total variation L of the signed measure, `height` is τ = sup |K|,
and `complexity` is the Rademacher complexity R_n = E sup_x |Σ ε_i K(x, t_i)| / √n.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import as_confidence, as_count, as_number
from .._kernels import Bessel

__all__ = [
    "bessel_expansion_error",
    "complexity_from_covering",
    "complexity_from_vc",
    "expansion_error",
    "fat_shattering_dimension",
    "gaussian_expansion_error",
    "girosi_error",
    "kernel_expansion_error",
    "level_dimension",
    "log_covering_number",
    "rademacher_deviation",
    "terms_needed",
    "vc_deviation",
    "vc_expansion_error",
]

_CHAINING = 2.55
_MOST_TERMS = 2**200
_MOST_EXACT_PATTERNS = 10**6


def _root(n: int) -> float:
    return math.sqrt(as_count(n, "n", least=1))


def _log_inverse_failure(confidence: float) -> float:
    return -math.log1p(-as_confidence(confidence))


def _luck(confidence: float | None) -> float:
    """Return how far one draw can exceed the mean error, in units of τL/√n."""
    return 0.0 if confidence is None else math.sqrt(2 * _log_inverse_failure(confidence))


def _vc_root(n: int, vc_dimension: int, log_inverse_failure: float) -> float:
    size, h = as_count(n, "n", least=1), as_count(vc_dimension, "vc_dimension", least=1)
    if size < h:
        return math.inf
    return math.sqrt(
        (h * math.log(2 * math.e * size / h) + math.log(4) + log_inverse_failure) / size
    )


def vc_deviation(
    n: int, vc_dimension: int, *, spread: float = 1.0, confidence: float = 0.95
) -> float:
    """Bound how far n draws' means are from the true ones, over a whole family: Theorem 3.1.

    The family's values lie in an interval of length `spread`. The result is infinite for n below
    the VC dimension. The paper quotes this constant, so prove things with `rademacher_deviation`.
    It has the same assumptions about the draws.
    """
    root = _vc_root(n, vc_dimension, _log_inverse_failure(confidence))
    return spread and as_number(spread, "spread") * root


def girosi_error(n: int, variation: float, vc_dimension: int, *, height: float = 1.0) -> float:
    """Bound the sup error of the best ±1 expansion by Girosi's Theorem 3.2.

    The result is infinite for n below the VC dimension.

    Examples
    --------
    >>> round(girosi_error(1000, 1.0, 3), 3)
    0.618
    """
    size = 4 * as_number(height, "height") * as_number(variation, "variation")
    root = _vc_root(n, vc_dimension, 0)
    return size and size * root


def rademacher_deviation(
    n: int,
    complexity: float,
    *,
    spread: float = 1.0,
    confidence: float = 0.95,
    empirical: bool = False,
) -> float:
    """Bound how far n draws' means are from the true ones: Theorems 4.1, 4.2, 7.1 and 7.2.

    The family's values lie in an interval of length `spread`. Pass `empirical=True` if the
    complexity was measured on those same draws. The draws must be independent, and the family and
    n fixed beforehand.
    """
    luck = as_number(spread, "spread") * _luck(as_confidence(confidence)) / 2
    return (2 * as_number(complexity, "complexity") + (3 if empirical else 1) * luck) / _root(n)


def expansion_error(
    n: int,
    variation: float,
    complexity: float,
    *,
    height: float = 1.0,
    confidence: float | None = None,
) -> float:
    """Bound the sup error of a ±1 expansion by the Rademacher complexity: Theorem 4.3.

    Some expansion meets the bound. With `confidence`, a random one does with that probability.
    """
    mean = 2 * as_number(complexity, "complexity")
    luck = as_number(height, "height") * _luck(confidence)
    return as_number(variation, "variation") * (mean + luck) / _root(n)


def kernel_expansion_error(
    n: int,
    variation: float,
    *,
    height: float = 1.0,
    norm: float = 0.0,
    confidence: float | None = None,
) -> float:
    """Bound the sup error of a ±1 expansion in a positive definite kernel, in any dimension.

    Herding meets the bound. With `confidence`, a random draw does with that probability. `norm` is
    the function's kernel norm, or any lower bound on it.

    Examples
    --------
    >>> kernel_expansion_error(400, 2.0)
    0.1
    """
    tau = as_number(height, "height")
    largest, known = (
        tau * as_number(variation, "variation"),
        math.sqrt(tau) * as_number(norm, "norm"),
    )
    if known > largest * (1 + 1e-12):
        raise ValueError(f"norm is {norm}, and cannot exceed variation·√height. Check all three.")
    mean = math.sqrt(max(largest - known, 0)) * math.sqrt(largest + known) if known else largest
    return (mean + largest * _luck(confidence)) / _root(n)


def complexity_from_vc(vc_dimension: int, n: int | None = None) -> float:
    """Bound the Rademacher complexity of a family with values in [0, 1]: Lemma 4.4.

    Without `n`, the bound holds for every number of points.
    """
    from scipy.special import logsumexp

    h = as_count(vc_dimension, "vc_dimension", least=1)
    chained = _CHAINING * math.sqrt(h)
    if n is None:
        return 0.5 + chained
    size = float(as_count(n, "n", least=1))
    if h >= size:
        log_patterns = size * math.log(2)
    elif h > _MOST_EXACT_PATTERNS:
        log_patterns = h * math.log(math.e * size / h)
    else:
        i = np.arange(h)
        log_patterns = logsumexp(np.r_[0, np.cumsum(np.log((size - i) / (i + 1)))])
    return 0.5 + min(math.sqrt((math.log(2) + log_patterns) / 2), chained)


def vc_expansion_error(
    n: int,
    variation: float,
    vc_dimension: int,
    *,
    height: float = 1.0,
    signed: bool = False,
    confidence: float | None = None,
) -> float:
    """Bound the sup error of a ±1 expansion by the VC dimension: Theorem 4.5.

    The kernel lies between 0 and `height`, or between ±`height` if `signed`. Some expansion meets
    the bound. With `confidence`, a random one does with that probability.

    Examples
    --------
    >>> round(vc_expansion_error(1000, 1.0, 3), 3)
    0.307
    """
    mean = (2 * _CHAINING + 0.5) * math.sqrt(as_count(vc_dimension, "vc_dimension", least=1))
    size = as_number(height, "height") * as_number(variation, "variation")
    return size * (mean * (2 if signed else 1) + _luck(confidence)) / _root(n)


def bessel_expansion_error(
    n: int, variation: float, order: float, dimension: int, *, confidence: float | None = None
) -> float:
    """Bound the sup error of a ±1 expansion in Bessel potentials: Corollary 5.1.

    `confidence` is as for `vc_expansion_error`.
    """
    d = as_count(dimension, "dimension", least=1)
    height = Bessel(order)._height(d)
    return vc_expansion_error(n, variation, d + 1, height=height, confidence=confidence)


def gaussian_expansion_error(
    n: int, variation: float, order: float, dimension: int, *, confidence: float | None = None
) -> float:
    """Bound the sup error of a Bessel potential's expansion in Gaussians: Corollary 5.2.

    The widths vary, and the weights are ±variation·β(0)/n. The bound equals that of Corollary 5.1,
    because each level set of either family has VC dimension d + 1.
    """
    return bessel_expansion_error(n, variation, order, dimension, confidence=confidence)


def complexity_from_covering(
    n: int, log_covering: Callable[[float], float], radius: float
) -> float:
    """Bound the Rademacher complexity on n points by Dudley's integral: Theorem 7.3.

    `log_covering(r)` bounds the logarithm of the number of balls of radius r that cover the family,
    in the root mean square over the points. `radius` bounds that size of every member. The integral
    is bounded from above by a sum, within about 1%.
    """
    root, size = _root(n), as_number(radius, "radius")
    if size == 0:
        return 0.0
    radii = np.geomspace(1e-6 * size / root, 2 * size, 4000)
    logs = np.array([as_number(log_covering(r), f"log_covering({r:g})") for r in radii[:-1]])
    return float(size + 12 * np.sqrt(logs) @ np.diff(radii) + 8 * radii[0] * root)


def _scale(value: float, name: str) -> float:
    if as_number(value, name) < 1e-300:
        raise ValueError(f"{name} is {value}. Pass a positive number.")
    return float(value)


def log_covering_number(
    radius: float, fat_shattering: Callable[[float], float], *, c1: float, c2: float
) -> float:
    """Bound the logarithm of a covering number, for a family within ±1: Theorem 7.4.

    `fat_shattering(scale)` bounds the family's dimension at that scale. The paper leaves the
    absolute constants open, so you supply `c1` and `c2`.
    """
    r = min(_scale(radius, "radius"), 2)
    dimension = as_number(fat_shattering(_scale(c2, "c2") * r), "fat_shattering")
    return _scale(c1, "c1") * dimension * math.log(2 / r)


def level_dimension(vc_dimension: int) -> int:
    """Bound the V dimension, and the V_ε dimension at every scale: Proposition 7.5."""
    return as_count(vc_dimension, "vc_dimension")


def fat_shattering_dimension(scale: float, vc_dimension: int) -> int:
    """Bound the fat-shattering dimension of a family with values in [0, 1]: Proposition 7.6.

    The V_ε dimension at half the `scale` can take the place of the VC dimension.
    """
    return (2 * math.ceil(0.5 / _scale(scale, "scale")) - 1) * level_dimension(vc_dimension)


def terms_needed(bound: Callable[..., float], error: float, *args: Any, **options: Any) -> int:
    """Return the least n for which `bound(n, *args, **options)` is at most `error`.

    `bound` is any function of this module that takes n first and falls with it.

    Examples
    --------
    >>> terms_needed(vc_expansion_error, 0.1, variation=1.0, vc_dimension=3)
    9408
    """
    target, low, high = _scale(error, "error"), 0, 1
    while bound(high, *args, **options) > target:
        low, high = high, 2 * high
        if high > _MOST_TERMS:
            raise ValueError(f"No n up to 1e60 brings this bound to {error:g}. Allow more error.")
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if bound(middle, *args, **options) > target else (low, middle)
    return high
