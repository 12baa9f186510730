"""Hofinger and Pillichshammer: discrepancy, and the error of learning from noisy samples."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import LARGEST_VALUE, Array, as_confidence, as_count, as_finite, as_number
from .._evenness.kinds import Kind, in_range, make_space
from .._evenness.sampling import allowance_for_draws
from .._inputs import Inputs, InputsArgument
from .._kernels import Kernel, Stationary, require_kernel
from .._quantiles import noise_quantile
from ._rates import square_variation

__all__ = [
    "discrepancy_constant",
    "embedding_constant",
    "expected_discrepancy",
    "generalization_error",
    "integration_error",
    "kernel_generalization_error",
    "noise_level",
    "probable_discrepancy",
    "sampling_allowance",
]


def integration_error(discrepancy: float, norm: float) -> float:
    """Bound the error of a weighted sum as an integral: Proposition 3, after Koksma and Hlawka."""
    return as_number(discrepancy, "discrepancy") * as_number(norm, "norm")


def discrepancy_constant(
    inputs: InputsArgument,
    *,
    kind: Kind = "anchored",
    anchor: ArrayLike = 1.0,
    importance: ArrayLike = 1.0,
) -> float:
    """Return Λ of Proposition 4 and Remark 5: n random points have E D² = Λ/n.

    The parameters are those of `koksma.discrepancy`.

    Examples
    --------
    >>> round(36 * discrepancy_constant(2), 12)
    17.0
    """
    distribution = Inputs.parse(inputs)
    if distribution is None:
        raise TypeError("inputs is None. Pass the inputs, or the dimension of a unit cube.")
    space = make_space(distribution, kind, anchor, importance)
    with in_range(space):
        return space.random_constant()


def expected_discrepancy(n: int, inputs: InputsArgument, **options: Any) -> float:
    """Return √(Λ/n): the root mean square discrepancy of n random points, which bounds its mean.

    `options` are those of `discrepancy_constant`.
    """
    return math.sqrt(discrepancy_constant(inputs, **options) / as_count(n, "n", least=1))


def probable_discrepancy(
    n: int, inputs: InputsArgument, confidence: float = 0.95, **options: Any
) -> float:
    """Return a value that the discrepancy of n random points stays below with `confidence`.

    This is part 2 of Proposition 4. The points are independent draws with equal weights, and n is
    fixed beforehand. `options` are those of `discrepancy_constant`.
    """
    return expected_discrepancy(n, inputs, **options) / math.sqrt(1 - as_confidence(confidence))


def sampling_allowance(draws: int, largest_diagonal: float, confidence: float = 0.95) -> float:
    """Bound how far a discrepancy measured against independent draws is from the true one.

    The kernel and the number of draws must be fixed beforehand, and the kernel must lie between 0
    and `largest_diagonal`.
    """
    tau, failure = as_number(largest_diagonal, "largest_diagonal"), 1 - as_confidence(confidence)
    return allowance_for_draws(as_count(draws, "draws", least=1), tau, failure)


def noise_level(deviations: ArrayLike, confidence: float = 0.95) -> float:
    """Return δ, which bounds the weighted RMS of independent Gaussian errors with `confidence`.

    The errors must have mean zero, and their number must be fixed beforehand. `deviations` has one
    positive standard deviation per row. Rows are weighted by precision.

    Examples
    --------
    >>> round(noise_level([0.1] * 100), 4)
    0.1115
    """
    levels = as_finite(deviations, "deviations")
    if levels.ndim != 1 or levels.size == 0 or not np.all(levels > 0):
        raise ValueError("deviations must hold one positive number for each row.")
    return noise_quantile(levels, 1 - as_confidence(confidence))


def _log_gaussian_embedding(lengths: Array) -> float:
    """Take the better of two bounds on each axis, as the kernel is a product."""
    short = np.minimum(lengths, math.sqrt(2))
    peak = math.log(2) - 2 * np.log(short) + short**2 / 2 - 1
    spectral = math.log(2 * math.pi) / 2 + np.log(lengths) + peak
    return float(np.minimum(spectral, np.logaddexp(0, -2 * np.log(lengths))).sum())


def _log_matern_embedding(nu: float, lengths: Array) -> float:
    d, squares = len(lengths), np.sort(lengths) ** 2
    power = nu + d / 2
    if power < d:
        return math.inf
    spectrum = d * math.log(2 * math.sqrt(math.pi)) + math.lgamma(power) - math.lgamma(nu)
    spectrum += nu * math.log(2 * nu) + np.log(lengths).sum()
    # At the peak, 1 + s_j² = max(1, level / length_j²), and the `active` shortest axes exceed 1.
    for active in range(d + 1):
        if active == power:  # The peak lies at infinity.
            return float(spectrum - np.log(squares).sum() - d * math.log(d))
        level = (2 * nu - squares[:active].sum()) / (power - active)
        if active == d or level <= squares[active]:
            break
    return float(
        spectrum + np.log(level / squares[:active]).sum() - power * math.log(power * level)
    )


def embedding_constant(kernel: Kernel, widths: ArrayLike) -> float:
    """Return E, with ‖v‖_{2,d} ≤ E‖v‖_K on a box of these widths mapped to the unit cube.

    E is infinite for a Matérn kernel with ν < d/2, and for a product of them with ν < 1/2.
    Axes of infinite length do not count.

    Examples
    --------
    >>> from koksma import Gaussian
    >>> round(embedding_constant(Gaussian(1.0), [1.0, 1.0]), 6)
    2.0
    """
    sides = np.atleast_1d(as_finite(widths, "widths"))
    if sides.ndim != 1 or not np.all(sides > 0):
        raise ValueError("widths must hold one positive number for each axis.")
    unit, height = require_kernel(kernel)._unit(len(sides)), kernel._height(len(sides))
    if not isinstance(unit, Stationary) or unit.warps is not None:
        raise ValueError(f"No embedding constant is known for {kernel!r}. Use one without warps.")
    lengths = unit.axis_lengths(len(sides))
    with np.errstate(over="ignore"):
        lengths = (lengths / sides)[np.isfinite(lengths)]
    if not np.all((lengths > 1e-150) & (lengths < 1e150)):
        return math.inf
    if math.isinf(unit.nu):
        log_square = _log_gaussian_embedding(lengths)
    else:
        groups = lengths[:, None] if unit.is_product else [lengths]
        log_square = sum(_log_matern_embedding(unit.nu, group) for group in groups)
    return math.exp(log_square / 2) * math.sqrt(height) if log_square < 1400 else math.inf


def generalization_error(
    *, sample_error: float, norm: float, discrepancy: float, embedding: float, dimension: int
) -> float:
    """Bound the RMS of an error h = c + v over the inputs, by Theorem 8.

    Parameters
    ----------
    sample_error : float
        A bound on the weighted RMS of h over the points. The weights must be non-negative, and sum
        to 1.
    norm : float
        A bound on the norm of v, for a kernel that is 1 on its diagonal.
    discrepancy : float
        That of the points, with the same weights.
    embedding : float
        From `embedding_constant`.
    dimension : int
    """
    d, e = as_number(discrepancy, "discrepancy"), as_number(embedding, "embedding")
    if (square_discrepancy := d * square_variation(e, dimension) if d else 0.0) > LARGEST_VALUE:
        return math.inf
    return kernel_generalization_error(
        sample_error=sample_error,
        norm=norm,
        square_discrepancy=square_discrepancy,
        discrepancy=d * e,
    )


def kernel_generalization_error(
    *, sample_error: float, norm: float, square_discrepancy: float, discrepancy: float
) -> float:
    """Bound the RMS of an error h = c + v by the inequality of Theorem 8 in a kernel's own space.

    The two discrepancies are of `kind=kernel**2` and `kind=kernel`. The rest is as for
    `generalization_error`.
    """
    on_points, v = as_number(sample_error, "sample_error"), as_number(norm, "norm")
    a, b = (
        as_number(square_discrepancy, "square_discrepancy"),
        as_number(discrepancy, "discrepancy"),
    )
    between_points = math.sqrt(v) * math.sqrt(a * v + 2 * b * (on_points + v)) if v else 0.0
    return math.hypot(on_points, between_points)
