"""The checked arguments of `compress`."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import LARGEST_VALUE, Array, as_confidence, as_count, as_floats
from .._kernels import Kernel, Stationary
from . import signed

Method = Literal["orthogonal", "herding", "sample"]


@dataclass(frozen=True)
class Request:
    n: int | None
    tol: Array | None
    method: Method
    in_gaussians: bool
    confidence: float
    moves: int | None
    rng: np.random.Generator

    @classmethod
    def parse(
        cls,
        outputs: int,
        n: int | None,
        tol: ArrayLike | None,
        method: Method,
        atoms: str,
        confidence: float,
        moves: int | None,
        rng: Any,
    ) -> "Request":
        if (n is None) == (tol is None):
            raise ValueError(
                f"{'Neither of n and tol was' if n is None else 'Both of n and tol were'} given. "
                "Pass one: n for the number of terms, or tol for the largest error."
            )
        if method not in ("orthogonal", "herding", "sample"):
            raise ValueError(f"method is {method!r}. Pass 'orthogonal', 'herding' or 'sample'.")
        if atoms not in ("translates", "gaussians"):
            raise ValueError(f"atoms is {atoms!r}. Pass 'translates' or 'gaussians'.")
        if moves is not None and method != "orthogonal":
            raise ValueError(f"method={method!r} moves no centers. Leave out moves.")
        if (
            n is not None
            and as_count(n, "n", least=1) > signed.MOST_TERMS
            and method != "orthogonal"
        ):
            raise ValueError(f"n is {n:,}. Pass at most {signed.MOST_TERMS:,}.")
        return cls(
            None if n is None else int(n),
            None if tol is None else _tolerances(tol, outputs),
            method,
            atoms == "gaussians",
            as_confidence(confidence),
            None if moves is None else as_count(moves, "moves"),
            np.random.default_rng(0 if rng is None and method != "sample" else rng),
        )


def _tolerances(tol: ArrayLike, outputs: int) -> Array:
    values = as_floats(tol, "tol")
    is_usable = np.all((values >= 0) & (values <= LARGEST_VALUE))
    if isinstance(tol, bool) or values.shape not in ((), (outputs,)) or not is_usable:
        raise ValueError(f"tol is {tol!r:.60}. Pass a positive number, or one for each output.")
    return np.broadcast_to(values, outputs)


def require_gaussian_mixture(kernel: Kernel, d: int, method: Method) -> None:
    unit = kernel._unit(d)
    if method != "sample":
        raise ValueError("atoms='gaussians' draws the widths at random. Pass method='sample'.")
    is_radial = isinstance(unit, Stationary) and not unit.is_product and unit.warps is None
    if not (is_radial and isinstance(unit, Stationary) and math.isfinite(unit.nu)):
        raise ValueError(
            f"atoms='gaussians' needs a Bessel or Matérn kernel without warps, not {kernel!r:.80}. "
            "Leave out atoms."
        )
