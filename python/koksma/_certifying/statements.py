"""The proven statements that a certificate holds."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .._arrays import as_number
from .._digits import rounded_outward


class NotApplicableError(Exception):
    """A bound's conditions fail. The message continues "... does not apply:"."""


@dataclass(frozen=True)
class Bound:
    """A proven bound, with the assumptions that it rests on.

    Attributes
    ----------
    name : str
    value : float
        A bound on the RMS error against the noise-free function, unless `share` is given.
    assumptions : tuple of str
    confidence : float
        The probability that it holds. It is 1 if nothing is left to chance.
    share : float or None
        If given, this share of new runs lies within `value` of the prediction, noise included.
    for_inputs : bool
        Whether it bounds the RMS error over the inputs, as `error` does. Otherwise its assumptions
        name the distribution that it is about.
    """

    name: str
    value: float
    assumptions: tuple[str, ...]
    confidence: float = 1.0
    share: float | None = None
    for_inputs: bool = True


@dataclass(frozen=True)
class NormCurve:
    """The bound on the RMS error as a function of the norm. Call it with a norm.

    Attributes
    ----------
    table : tuple of (norm, bound)
    least : float
        The data refute any smaller norm.
    assumptions : tuple of str
    confidence : float
    """

    table: tuple[tuple[float, float], ...]
    least: float
    assumptions: tuple[str, ...]
    confidence: float
    _recovery: Callable[[float], float] = field(repr=False, compare=False)
    _unit: float = field(repr=False)

    def __call__(self, norm: float) -> float:
        return self._recovery(allowed_norm(norm, self.least) * self._unit)


def allowed_norm(norm: float, least: float) -> float:
    if as_number(norm, "norm") < least:
        raise ValueError(
            f"norm is {norm!r}, and the data show that it is at least "
            f"{rounded_outward(least, up=False)}. State a larger norm or noise."
        )
    return float(norm)
