"""Upper quantiles of Gaussian noise. Importing SciPy's would take longer than a small fit."""

import functools
import math

import numpy as np

from ._arrays import Array


def _log_poisson_sum(mean: float, first: float, step: int) -> float:
    """Sum exp(−mean)·mean^a / Γ(a + 1) from a = `first`, in the direction where the terms fall."""
    count = int(40 + 10 * math.sqrt(mean))
    if step > 0:
        ratios = mean / (first + 1 + np.arange(count))
    else:
        ratios = (first - np.arange(min(count, int(first)))) / mean
    return (
        first * math.log(mean) - mean - math.lgamma(first + 1) + math.log1p(ratios.cumprod().sum())
    )


def _log_tail(shape: float, x: float) -> float:
    """Return ln P[Gamma(shape) > x], for a shape that is a multiple of a half."""
    if x < shape:
        return math.log1p(-math.exp(_log_poisson_sum(x, shape, 1)))
    whole_steps = _log_poisson_sum(x, shape - 1, -1) if shape >= 1 else -math.inf
    half_step = math.erfc(math.sqrt(x)) if shape % 1 else 0
    return float(np.logaddexp(whole_steps, math.log(half_step))) if half_step else whole_steps


@functools.lru_cache
def chi_square_quantile(degrees: int, failure: float) -> float:
    """Return the value that χ² exceeds with probability `failure` (above 1e-100), rounded up."""
    shape, wanted = degrees / 2, math.log(min(failure, 1 - 2.0**-53))
    # Laurent and Massart's bound lies above it.
    low, high = 0.0, shape + math.sqrt(-2 * shape * wanted) - wanted
    # The tail's logarithm cancels, which moves its root by a share of about ε√shape·ln(shape).
    x, upward = high, 1 + 1e-12 * (1 + math.sqrt(shape) / 20)
    while high - low > 1e-13 * high:
        tail = _log_tail(shape, x)
        low, high = (x, high) if tail > wanted else (low, x)
        log_density = (shape - 1) * math.log(x) - x - math.lgamma(shape)
        step = (tail - wanted) * math.exp(min(tail - log_density, 700))
        if abs(step) < 1e-13 * x:
            return 2 * (x + step) * upward
        x = x + step if low < x + step < high else (low + high) / 2
    return 2 * high * upward


def normal_quantile(failure: float) -> float:
    """Return the same for a standard normal, and a `failure` of at most ½."""
    return math.sqrt(chi_square_quantile(1, 2 * failure))


def noise_quantile(deviations: Array, failure: float) -> float:
    """Return the same for the RMS of errors with these deviations, each weighted by precision."""
    least, quantile = deviations.min(), chi_square_quantile(len(deviations), failure)
    return float(least * math.sqrt(quantile / np.sum((least / deviations) ** 2)))
