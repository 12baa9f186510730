"""A tolerance in the target's units, and the refusal of one that cannot be met."""

import numpy as np

from .._arrays import Array, counted
from .._digits import rounded_outward
from .target import Result, Target


def rounded_up(value: float) -> str:
    return rounded_outward(value, up=True, digits=3)


def listed(values: Array) -> str:
    return rounded_up(values[0]) if len(values) == 1 else f"[{', '.join(map(rounded_up, values))}]"


def _as_given(tol: Array) -> str:
    return f"{tol[0]:g}" if np.all(tol == tol[0]) else str(tol.tolist())


def scaled_tolerance(target: Target, tol: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.minimum(tol / target.scales, 1e50)


def unreached(target: Target, tol: Array, result: Result, remedy: str = "") -> ValueError:
    reached = listed(np.maximum(1.05 * result.error * target.scales, tol))
    return ValueError(
        f"tol is {_as_given(tol)}, and {counted(len(result), 'term')} only reached {reached}. "
        f"Pass that or more{remedy}."
    )


def require_above_rounding(target: Target, tol: Array) -> None:
    least = (target.discretization + 2 * target.own_rounding) * target.scales * (1 + 1e-9)
    if np.any(tol < least):
        raise ValueError(
            f"tol is {_as_given(tol)}, below what rounding allows for weights whose sizes add up "
            f"to {listed(target.terms.masses * target.scales)}. Pass {listed(least)} or more."
        )
