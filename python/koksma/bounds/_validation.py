"""What independent draws prove without any assumption of smoothness."""

import bisect
import math

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import as_confidence, as_count, as_finite, as_number

__all__ = ["coverage_rank", "mean_square_bound"]


def coverage_rank(n: int, share: float, confidence: float = 0.95) -> int | None:
    """Return the least k for which the k-th smallest of n draws covers `share` of all (Wilks).

    The draws must be independent, and n fixed beforehand. The result is None if n draws are too few
    for that confidence.

    Examples
    --------
    >>> coverage_rank(59, 0.95), coverage_rank(58, 0.95)
    (59, None)
    """
    from scipy.special import bdtr

    n, confidence = as_count(n, "n"), as_confidence(confidence)
    if not 0 < as_number(share, "share") < 1:
        raise ValueError(f"share is {share}. Pass a number between 0 and 1, such as 0.9.")
    below = bisect.bisect_left(range(n), confidence, key=lambda k: bdtr(k, n, share))
    return below + 1 if below < n else None


def mean_square_bound(residuals: ArrayLike, limit: float, confidence: float = 0.95) -> float:
    """Bound the RMS of a variable that never exceeds `limit` in size, from independent draws.

    This is the empirical Bernstein bound of Maurer and Pontil, applied to the squares. `limit` and
    the number of draws must be fixed beforehand. Residuals bound a model's error against the
    noise-free function only if the noise has mean zero at every input.
    """
    values, limit = as_finite(residuals, "residuals").ravel(), as_number(limit, "limit")
    log_odds = math.log(2 / (1 - as_confidence(confidence)))
    if np.any(np.abs(values) > limit):
        raise ValueError(f"residuals reach {np.abs(values).max()}, above limit. Raise the limit.")
    if len(values) < 2 or limit == 0:
        return limit
    squares, n = (values / limit) ** 2, len(values)
    spread = math.sqrt(2 * squares.var(ddof=1) * log_odds / n) + 7 * log_odds / (3 * (n - 1))
    return limit * math.sqrt(min(squares.mean() + spread, 1))
