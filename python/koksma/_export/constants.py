"""The numbers and tables of a model, as the routines name them."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from .._arrays import Array
from .._contents import Contents
from .._kernels import Anchored, Sigmoids, Stationary, WideGaussians
from .._native import core
from .forms import has_closed_form, unit_atoms
from .program import Constants

if TYPE_CHECKING:
    from .._model import Model

MOST_AXES = 10_000
"""Inputs, or outputs. The routines keep a few numbers for each on the stack."""
MOST_NUMBERS = 20_000_000

_CHECKS = 4
_GROUP_DOUBLES = 2048
_EPSILON = float(np.finfo(float).eps)


def _polynomial(coefficients: list[str], x: str) -> str:
    """Return Horner's rule in x², for the even and the odd terms side by side."""

    def horner(terms: list[str]) -> str:
        return terms[0] + (f" + ({x} * {x}) * ({horner(terms[1:])})" if terms[1:] else "")

    odd, even = horner(coefficients[1::2]), horner(coefficients[2::2])
    return f"{coefficients[0]} + {x} * ({odd} + {x} * ({even}))"


@functools.cache
def _power_of_two() -> str:
    """Return 2^s on [-1/2, 1/2]: Taylor's series, with its tail folded into degree 11."""
    taylor = np.array([math.log(2) ** k / math.factorial(k) for k in range(20)])
    tail = Polynomial(np.append(np.zeros(11), taylor[12:])).convert([-0.5, 0.5], Chebyshev)
    folded = taylor[1:12] + tail.truncate(11).convert(kind=Polynomial).coef
    return _polynomial([repr(c) for c in [1.0, *folded.tolist()]], "s")


def _in_blocks(table: Array, lanes: int) -> Array:
    """Return the shape (blocks, columns, lanes), filled up with zeros."""
    padded = np.zeros((max(-(-len(table) // lanes), 1) * lanes, table.shape[1]))
    padded[: len(table)] = table
    return padded.reshape(-1, lanes, table.shape[1]).transpose(0, 2, 1)


def _warps(warps: Array) -> Constants:
    low, high, signed = warps.T
    strengths = np.where(np.abs(signed) < 1e-100, 0, np.abs(signed))
    gains = np.expm1(strengths)
    return {
        "WARPED": bool(strengths.any()),
        "OVERSHOOT": 0.05,
        "STEEP_ENDS": np.where(signed > 0, low, high),
        "SPANS": np.where(signed > 0, high - low, low - high),
        "STRENGTHS": strengths,
        "GAINS": gains,
        "EXCESSES": np.maximum(gains / np.maximum(strengths, 1e-100) - 1, 0),
    }


def _matern_table(nu: float) -> Constants:
    first, exponents, log_slopes = core.matern_table(nu)
    squares = (np.array([first, first + len(exponents) - 1]) << 49).view(np.float64).tolist()
    terms = range(exponents.shape[1])
    return {
        "FIRST_PIECE": first,
        "LAST_PIECE": len(exponents) - 1,
        "FIRST_SQUARE": squares[0],
        "LAST_SQUARE": squares[1],
        "EXPONENTS": exponents,
        "LOG_SLOPES": log_slopes,
        "EXPONENT": _polynomial([f"EXPONENTS[piece, {k}]" for k in terms], "a"),
        "LOG_SLOPE": _polynomial([f"LOG_SLOPES[piece, {k}]" for k in terms], "a"),
    }


def _atoms(contents: Contents, lanes: int) -> Constants:
    """Return the map of the inputs, the centers after it, and what else these atoms need."""
    atoms, d = unit_atoms(contents), contents.dimension
    native, shapes = atoms._native(d), contents.parameters[:, d:]
    centers, weights = contents.centers, contents.native_weights
    own: dict[str, Any] = {"WARPED": False}
    if isinstance(atoms, Anchored):
        origin, _, height = atoms._axes(d)
        weights = weights / height
    else:
        centers = native.mapped(centers) if len(centers) else centers
        origin = np.sort(centers, axis=0)[len(centers) // 2] if len(centers) else np.zeros(d)
    if isinstance(atoms, Stationary):
        own |= {} if atoms.warps is None else _warps(atoms.warps)
        own |= {} if has_closed_form(atoms.nu) else _matern_table(atoms.nu)
    elif isinstance(atoms, Sigmoids):
        own["SLOPES"] = _in_blocks(shapes, lanes)
    elif isinstance(atoms, WideGaussians):
        own["RATES"] = 1 / (_in_blocks(shapes, lanes) ** 2 + 2.0**-200)
    centers = (centers - origin) * native.scales
    return own | {
        "HALF_SQUARES": _in_blocks((centers**2).sum(axis=1, keepdims=True) / 2, lanes),
        "ORIGIN": origin,
        "SCALES": native.scales,
        "CENTERS": _in_blocks(centers, lanes),
        "WEIGHTS": _in_blocks(weights, lanes),
    }


def _checks(model: "Model", scales: Array) -> Constants:
    """Return a few results of the model, from among its centers but off every kink."""
    contents = model._contents
    d, k, rng = contents.dimension, contents.outputs, np.random.default_rng(0)
    centers = contents.centers if len(contents.centers) else np.zeros((1, d))
    spans = np.ptp(centers, axis=0)
    spans = np.where(spans > 0, spans, 1 / np.where(scales > 0, scales, 1))
    points = rng.choice(centers, _CHECKS) + spans * rng.uniform(-0.05, 0.05, (_CHECKS, d))
    values = model.predict(points).reshape(_CHECKS, k)
    slopes = model.gradient(points).reshape(_CHECKS, k, d)
    rounding = 32 * _EPSILON * np.abs(contents.native_weights).sum(axis=0)
    steepness = np.maximum(scales, 1 / spans)
    if isinstance(contents.kernel, Sigmoids):
        steepness = np.abs(contents.parameters[:, d:]).max(axis=0, initial=0)
    variation = np.abs(values - contents.offsets).max(axis=0)
    return {
        "CHECKS": _CHECKS,
        "CHECK_POINTS": points,
        "CHECK_VALUES": values,
        "CHECK_SLOPES": slopes,
        "VALUE_TOLERANCES": 1e-10 * variation + rounding + 4 * _EPSILON * np.abs(contents.offsets),
        "SLOPE_TOLERANCES": 1e-9 * np.abs(slopes).max(axis=0) + 100 * np.outer(rounding, steepness),
    }


def constants_of(model: "Model") -> Constants:
    contents = model._contents
    n, d, k = len(contents.centers), contents.dimension, contents.outputs
    numbers = contents.parameters.size + contents.weights.size + (_CHECKS + 1) * k * d
    if max(d, k) > MOST_AXES or numbers > MOST_NUMBERS:
        raise ValueError(
            f"{model!r} is too large for a source file: the limits are {MOST_AXES:,} inputs or "
            f"outputs and {MOST_NUMBERS:,} numbers. Compress it, or export one output at a time."
        )
    # Compilers unroll shorter loops before they can vectorize them.
    lanes = min(32, 24, key=lambda size: -n % size) if max(d, k) <= 1000 else 8
    with np.errstate(over="ignore", invalid="ignore"):
        atoms: dict[str, Any] = dict(_atoms(contents, lanes))
        tables = atoms | dict(_checks(model, atoms["SCALES"]))
    if not all(np.isfinite(t).all() for t in tables.values() if isinstance(t, np.ndarray)):
        raise ValueError("The model's numbers overflow once scaled. Fit it in other units.")
    low, high = map(float, contents.clip)
    return tables | {
        "D": d,
        "K": k,
        "LANES": lanes,
        "BLOCKS": len(atoms["CENTERS"]),
        "GROUP": min(max(_GROUP_DOUBLES // (d + k * lanes), 1), 16),
        "OFFSETS": contents.offsets,
        "HAS_LOW": math.isfinite(low),
        "HAS_HIGH": math.isfinite(high),
        "LOW": low,
        "HIGH": high,
        "BY_PRODUCTS": model._expansion.by_products,
        "FARTHEST": 1e100 if model._expansion.by_products else 1e300,
        "LN_2": math.log(2),
        "LOG2_E": 1 / math.log(2),
        "POWER_OF_TWO": _power_of_two(),
    }
