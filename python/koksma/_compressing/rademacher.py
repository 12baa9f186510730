"""The Rademacher complexity of a kernel's translates, measured with random signs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_confidence, as_count, as_points
from .._expansion import kernel_sums
from .._inputs import Inputs, InputsArgument
from .._kernels import Kernel, Stationary, require_kernel
from .._kernels.rounding import evaluation_error
from .._progress import progress_bar
from .arithmetic import Plain

_MOST_POINTS, _MOST_DRAWS = 10**6, 10**7
_SIGNS_AT_ONCE = 2**22
_DRAWS_PER_SAMPLE = 4
_CLIMBING_STEPS = 12


@dataclass(frozen=True)
class Complexity:
    """A bracket that holds the Rademacher complexity with the given confidence.

    Attributes
    ----------
    lower, upper : float
    estimate : float
        The mean of the suprema that the search found. It tends to err low.
    confidence : float
    """

    lower: float
    upper: float
    estimate: float
    confidence: float


def _suprema(plain: Plain, points: Array, signs: Array) -> tuple[Array, Array]:
    """Bracket sup |Σ signs[i]·K(·, points[i])| for each row of signs."""
    kernel, d = plain.kernel, plain.dimension
    values = kernel_sums(plain.map, points, np.ascontiguousarray(signs.T), points).T
    rounding = len(points) * evaluation_error(kernel, points)
    squares = np.einsum("ki,ki->k", values, signs) + 2 * len(points) * rounding
    upper = np.sqrt(plain.largest_diagonal(plain.map.mapped(points)) * squares)

    # Climb from the highest and from the lowest of the values at the points.
    signs, values = np.vstack([signs, -signs]), np.vstack([values, -values])
    x, best = points[values.argmax(axis=1)], values.max(axis=1)
    lengths, reach = np.ptp(points, axis=0), np.full((len(x), 1), 0.25)
    if isinstance(kernel, Stationary):
        lengths = np.nan_to_num(kernel.axis_lengths(d), posinf=0)
    for _ in range(_CLIMBING_STEPS):
        slopes = kernel._gradients(x, points, signs) * lengths
        trial = x + reach * lengths * slopes / (np.linalg.norm(slopes, axis=1)[:, None] + 1e-300)
        found = np.einsum("ki,ki->k", kernel._matrix(trial, points), signs)
        rose = found > best
        x[rose], best[rose] = trial[rose], found[rose]
        reach *= np.where(rose, 1.3, 0.4)[:, None]
    return best.reshape(2, -1).max(axis=0) - 2 * rounding, upper


def rademacher_complexity(
    kernel: Kernel,
    points: ArrayLike | None = None,
    *,
    inputs: InputsArgument = None,
    n: int | None = None,
    draws: int = 2000,
    confidence: float = 0.95,
    rng: Any = 0,
) -> Complexity:
    """Bracket the Rademacher complexity E sup_x |Σ ε_i K(x, t_i)| / √n, for random signs ε.

    Parameters
    ----------
    kernel : Kernel
        With lengths.
    points : array_like of shape (n, d), optional
        The t_i. This gives the empirical complexity.
    inputs, n : optional
        In place of `points`: the mean is also taken over n independent draws from `inputs`.
    draws : int
        The number of sign vectors. The allowance for their randomness falls as 1/√draws.
    confidence : float
    rng : int or numpy.random.Generator

    Examples
    --------
    >>> from koksma import Gaussian
    >>> bracket = rademacher_complexity(Gaussian(1.0), [[0.0], [0.0]])
    >>> bracket.lower < 0.5**0.5 < bracket.upper
    True
    """
    generator, law = np.random.default_rng(rng), Inputs.parse(inputs)
    if (points is None) == (law is None) or (law is None) != (n is None):
        raise ValueError("Pass either points, or both inputs and n.")
    if law is None:
        given = extremes = as_points(points, "points")
    else:
        extremes = np.clip([law.lows, law.highs], -1e300, 1e300)
    size, d = len(extremes) if n is None else as_count(n, "n", least=1), extremes.shape[1]
    count = as_count(draws, "draws", least=1)
    if size > _MOST_POINTS or count > _MOST_DRAWS:
        raise ValueError(f"Use at most {_MOST_POINTS:,} points and {_MOST_DRAWS:,} draws.")
    plain, log_odds = (
        Plain(require_kernel(kernel), d),
        math.log(2 / (1 - as_confidence(confidence))),
    )
    mapped = plain.map.mapped(extremes)
    if (law is None or not isinstance(kernel, Stationary)) and not plain.reaches(mapped):
        raise ValueError(f"{kernel!r} overflows on these points. Use bounded axes, or other units.")
    tau = plain.largest_diagonal(mapped)

    # Sign vectors share their points in groups, so that one kernel value serves several.
    group = min(max(_SIGNS_AT_ONCE // size, 1), 256 if law is None else _DRAWS_PER_SAMPLE, count)
    groups, totals = -(-count // group), np.zeros(2)
    with progress_bar() as report:
        for i in range(groups):
            report(i / groups, "Drawing signs")
            own = given if law is None else law.draw(size, generator)
            totals += np.sum(_suprema(plain, own, generator.choice([-1.0, 1.0], (group, size))), 1)
    lower, upper = totals / (groups * group * math.sqrt(size))
    # McDiarmid's inequality: a sign moves one supremum by 2τ, and a point its whole group by τ.
    allowance = tau * math.sqrt(log_odds / 2 * (4 / group + (law is not None)) / groups)
    height = kernel._height(d)
    return Complexity(
        float(height * max(lower - allowance, 0)),
        float(height * min(upper + allowance, tau)),
        float(height * max(lower, 0)),
        confidence,
    )
