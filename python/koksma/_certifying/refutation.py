"""Words a conflict between the data and what was stated, with the least values that would do."""

import math

import numpy as np

from .._digits import rounded_outward
from .consistency import smallest_delta
from .enclosure import Enclosures
from .sample import Sample


def _sureness(sample: Sample, confidence: float) -> str:
    return f", with confidence {confidence:.6g}" if sample.is_random else ""


def _least_noise(sample: Sample, confidence: float, site_delta: float) -> str:
    """Word the smallest noise, of the kind stated, that leaves this much to the sites."""
    needed, top = math.hypot(sample.scatter, site_delta), float(sample.levels.max())
    if sample.is_random:
        needed *= top / sample.delta(1 - confidence)
    if np.ptp(sample.levels) > 0:
        return f"at least {rounded_outward(1.001 * needed / top, up=True)} times this noise"
    size = rounded_outward(1.001 * needed, up=True)
    return f"a noise of at least {size if sample.is_random else f'RmsBound({size})'}"


def refuted_noise(sample: Sample, confidence: float) -> str | None:
    if sample.scatter <= (delta := sample.delta(1 - confidence)):
        return None
    return (
        f"The data refute the noise{_sureness(sample, confidence)}: it allows an RMS of "
        f"{delta:.4g}, and repeated rows alone scatter by {sample.scatter:.4g}. "
        f"State {_least_noise(sample, confidence, 0)}."
    )


def refuted_norm(
    family: Enclosures, confidence: float, norm: float, unit: float, least: float, by_ball: bool
) -> str:
    """The least noise is known only if the plain limit on it refutes the norm: `by_ball`."""
    sample, other = family.sample, "a larger noise"
    if by_ball:
        other = _least_noise(sample, confidence, smallest_delta(family, norm * unit))
    return (
        f"The data refute the assumptions{_sureness(sample, confidence)}: with the "
        f"{'stated' if sample.noise.stated else 'estimated'} noise the norm is at least "
        f"{rounded_outward(least, up=False)}, not {norm!r}. State a larger norm, or {other}."
    )
