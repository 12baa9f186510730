"""Bounds through a discrepancy: Theorem 8, and the same inequality in the kernel's own space."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Indices
from .._evenness.kinds import make_space
from .._evenness.radial_space import RadialSpace
from .._inputs import Inputs
from .._inputs.warped import warped_inputs
from .._kernels import Anchored, Kernel, Stationary
from .._kernels.restrict import on_axes
from .._model import Model
from ..bounds import embedding_constant, kernel_generalization_error, square_variation
from .enclosure import Enclosures
from .rounding import EPSILON, prediction_error
from .sample import Sample
from .statements import NotApplicableError

MOST_SITES = 100_000
"""A discrepancy takes time in the square of this."""

_TOLERANCE = 1e-7

Constants = tuple[float, float]
"""a and b in ‖h‖²_ρ ≤ ‖h‖²_ω + a‖v‖² + 2b|c|‖v‖, for h = c + v."""


def error_sizes(
    model: Model, own_norms: tuple[float, float], sample: Sample, norm: float, delta: float
) -> tuple[float, float, float]:
    """For h = f − model = c + v, bound ‖h‖_ω and ‖v‖_K, and the rounding of a prediction."""
    weights = model.weights
    rounding = prediction_error(model, sample.X) + 2 * EPSILON * abs(model.offset) + sample.rounding
    residuals = sample.y - model.predict(sample.X)
    least_norm, most_norm = own_norms
    on_points, v = delta + sample.norm(residuals) + rounding, norm + most_norm
    if v == 0 or on_points == 0 or not np.array_equal(model.centers, sample.sites.points):
        return on_points, v, rounding

    # A Tikhonov minimizer has residuals α·weights / w. Any defect from that is paid for below.
    w = sample.site_weights
    site_residuals = sample.sites.total(sample.weights * residuals) / w / on_points
    with np.errstate(over="ignore"):
        pulls = np.clip(weights / w / v, -1e150, 1e150)
    balance = float((w * site_residuals * pulls).sum()) / (float((w * pulls**2).sum()) or 1)
    # From here ‖h‖_ω is in units of `on_points` and ‖v‖_K in units of `v`, so nothing overflows.
    alpha = balance * v / on_points
    if not (1e-100 < alpha < 1e100 and balance < 1e100):
        return on_points, v, rounding
    defect = math.sqrt((w * (site_residuals - balance * pulls) ** 2).sum()) + rounding / on_points
    least_residual = max(sample.norm(residuals) - rounding, 0)
    q = (delta / on_points) ** 2 - (least_residual / on_points) ** 2
    q += alpha * ((norm / v) ** 2 - (least_norm / v) ** 2)
    q += 2 * defect + 2 * alpha * (1 + on_points / v) * abs(math.fsum(weights)) / v
    q = max(q, 0) + 1e-13 * (1 + alpha)
    return on_points * min(math.sqrt(q), 1), v * min(math.sqrt(q / alpha), 1), rounding


def _cell(row: int, column: int) -> str:
    """Rows have no positions here, since copies are dropped and validation rows added."""
    return f"a value in column {column}"


def _on_its_box(inputs: Inputs, sample: Sample) -> Inputs:
    if inputs.draws is not None:
        return replace(Inputs.around(np.vstack([sample.X, inputs.draws]), None), draws=inputs.draws)
    if outsider := inputs.find_outsider(sample.X, _cell):
        raise NotApplicableError(f"it needs every row inside the inputs, and {outsider}.")
    return inputs


def _anchored_discrepancy(kernel: Anchored, sample: Sample, inputs: Inputs, squared: bool) -> float:
    """Bound that of the kernel, or of its square, before it is scaled to height 1."""
    d = inputs.dimension
    box = Inputs.parse(d if kernel.box is None else np.broadcast_to(kernel.box, (d, 2)))
    assert box is not None
    if inputs.draws is not None and not box.find_outsider(inputs.draws, "draws"):
        inputs = replace(box, draws=inputs.draws)
    if not np.array_equal([inputs.lows, inputs.highs], [box.lows, box.highs]):
        raise NotApplicableError(
            "it needs the box of the anchored kernel to be that of the inputs."
        )
    if outsider := box.find_outsider(sample.X, _cell):
        raise NotApplicableError(f"it needs every row inside the kernel's box, and {outsider}.")
    importance = kernel.importance
    if squared:
        importance = (
            2 * importance * (1 + importance * np.maximum(kernel.anchor, 1 - kernel.anchor))
        )
    space = make_space(inputs, "anchored", kernel.anchor, importance)
    return space.discrepancy_bound(sample.sites.points, sample.site_weights)


def _anchored_height(kernel: Anchored, dimension: int) -> float:
    return kernel._axes(dimension)[2]


def _varying_axes(kernel: Stationary, inputs: Inputs, sample: Sample) -> Indices:
    """The error is constant along an axis that the kernel ignores or that has no width."""
    widths = inputs.widths if inputs.draws is None else np.ptp(inputs.draws, axis=0)
    corner = inputs.lows if inputs.draws is None else inputs.draws[0]
    is_flat = (widths == 0) & (corner == sample.X).all(axis=0)
    if inputs.draws is None and ((widths == 0) & ~is_flat).any():
        raise NotApplicableError("the rows vary along an input that has no width.")
    return np.flatnonzero(np.isfinite(kernel.axis_lengths(inputs.dimension)) & ~is_flat)


def _paper_constants(kernel: Kernel, sample: Sample, inputs: Inputs) -> Constants:
    d = inputs.dimension
    if isinstance(kernel, Anchored):
        if np.any(kernel.anchor != 1) or np.any(kernel.importance != 1):
            raise NotApplicableError("it needs an anchor and an importance of 1.")
        discrepancy = _anchored_discrepancy(kernel, sample, inputs, False)
        return discrepancy, discrepancy / math.sqrt(_anchored_height(kernel, d))
    assert isinstance(kernel, Stationary)
    axes = _varying_axes(kernel, inputs, sample)
    if not len(axes):
        return 0.0, 0.0
    if kernel.nu < (least := 0.5 if kernel.is_product else len(axes) / 2):
        raise NotApplicableError(
            f"it needs a Matérn ν of at least d/2 = {least:g}, and this kernel is {kernel.family}."
        )
    # The theorem applies in the coordinates in which the kernel is stationary.
    inputs = warped_inputs(_on_its_box(inputs, sample), kernel).select(axes)
    if not np.isfinite(inputs.widths).all():
        raise NotApplicableError("it needs bounded inputs. Truncate the unbounded ones.")
    points = kernel._native(d).mapped(sample.sites.points)[:, axes].clip(inputs.lows, inputs.highs)
    discrepancy = make_space(inputs).discrepancy_bound(points, sample.site_weights)
    embedding = embedding_constant(kernel._with(kernel.axis_lengths(d)[axes]), inputs.widths)
    return discrepancy * square_variation(min(embedding, 1e300), len(axes)), discrepancy * embedding


def _own_constants(kernel: Kernel, sample: Sample, inputs: Inputs) -> Constants:
    d = inputs.dimension
    if isinstance(kernel, Anchored):
        a, b = (_anchored_discrepancy(kernel, sample, inputs, s) for s in (True, False))
        return a / _anchored_height(kernel, d), b / math.sqrt(_anchored_height(kernel, d))
    assert isinstance(kernel, Stationary)
    if kernel.nu < 0.2:
        raise NotApplicableError("it needs a Matérn ν of at least 0.2.")
    axes = _varying_axes(kernel, inputs, sample)
    if not len(axes):
        return 0.0, 0.0
    inputs, points = inputs.select(axes), sample.sites.points[:, axes]
    kernel = on_axes(kernel, axes, d)
    assert isinstance(kernel, Stationary)
    spaces = (RadialSpace(inputs, kernel, squared, _TOLERANCE) for squared in (True, False))
    a, b = (space.discrepancy_bound(points, sample.site_weights) for space in spaces)
    return a, b


ROUTES: dict[str, Callable[[Kernel, Sample, Inputs], Constants]] = {
    "Kernel discrepancy": _own_constants,
    "Theorem 8": _paper_constants,
}


def discrepancy_bound(
    name: str, family: Enclosures, inputs: Inputs, sizes: Sequence[tuple[float, ...]]
) -> float:
    """Return the least bound over `sizes`, each of which has H, V and a term to add.

    `inputs` must be the same for all outputs that have the same sites.
    """
    kernel, sample = family.kernel, family.sample
    if len(sample.sites) + len(inputs.draws if inputs.draws is not None else ()) > MOST_SITES:
        raise NotApplicableError(f"it is computed for at most {MOST_SITES:,} rows and draws.")
    value = math.inf
    with contextlib.suppress(OverflowError):
        a, b = family.share_result(name, lambda: ROUTES[name](kernel, sample, inputs))
        for h, v, extra in sizes:
            if max(a, b, h, v) < 1e300:
                found = kernel_generalization_error(
                    sample_error=h, norm=v, square_discrepancy=a, discrepancy=b
                )
                value = min(value, found + extra)
    if not value < math.inf:
        raise NotApplicableError("its constants overflow for this dimension and these lengths.")
    return value * (1 + 1e-12)
