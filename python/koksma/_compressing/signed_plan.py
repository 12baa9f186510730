"""Chooses how many terms the ±1 expansions take, for one output or several."""

import math
from dataclasses import replace

import numpy as np

from .. import bounds
from .._progress import Progress, part_of
from . import signed
from .request import Request
from .target import Result, Target
from .tolerance import listed, scaled_tolerance, unreached

_HERDING_STEPS = 2**16
"""How far herding goes in search of a tolerance, unless the target has more terms."""


def _signed_result(target: Target, request: Request, report: Progress) -> Result:
    """Expand a target with one output."""
    n, tol, confidence = request.n, request.tol, request.confidence
    if len(target.terms) == 0:
        return target.result(target.centers, target.terms.weights, np.zeros(1))
    expansions = signed.SignedExpansions(target, request.rng, report)
    tolerance = None if tol is None else float(scaled_tolerance(target, tol)[0])
    remedy = ", or use method='orthogonal'"
    if request.method == "herding":
        most = n or min(max(len(target.terms), _HERDING_STEPS), signed.MOST_TERMS)
        result = expansions.herd(most, tolerance)
    else:
        options = request.in_gaussians, confidence
        if n is None:
            assert tol is not None and tolerance is not None  # noqa: PT018
            room = 0.999 * (tolerance - target.fixed_error[0])
            least = expansions.draw_error(signed.MOST_TERMS, *options)
            if least > room:
                reachable = 1.01 * (least + target.fixed_error) * target.scales
                raise ValueError(
                    f"tol is {tol[0]:g}, and a draw of {signed.MOST_TERMS:,} terms only promises "
                    f"{listed(reachable)}. Pass that or more{remedy}."
                )
            n = bounds.terms_needed(expansions.draw_error, room, *options)
        if request.in_gaussians:
            result = expansions.sample_gaussians(n, confidence)
        else:
            result = expansions.sample(n, confidence, math.inf if tolerance is None else tolerance)
    if tol is not None and not result.meets(np.array(tolerance)):
        raise unreached(target, tol, result, remedy)
    return result


def signed_results(target: Target, request: Request, report: Progress) -> Result:
    """Give each output its own terms, with zero weight in the others."""
    outputs, n, tol = target.contents.outputs, request.n, request.tol
    if outputs == 1:
        return _signed_result(target, request, report)
    if n is not None and n < outputs:
        raise ValueError(f"n is {n}, and each of the {outputs} outputs needs a term of its own.")
    parts = []
    for k in range(outputs):
        single = Target(target.contents.of_output(k), target.kernel, 0)
        own = replace(
            request,
            n=n and (n + k) // outputs,
            tol=None if tol is None else 0.999 * tol[[k]],
            confidence=1 - (1 - request.confidence) / outputs,
        )
        parts.append(_signed_result(single, own, part_of(report, k / outputs, (k + 1) / outputs)))
    weights = np.vstack([part.weights * np.eye(outputs)[k] for k, part in enumerate(parts)])
    distances = np.concatenate([part.error - part.rounding for part in parts])
    result = target.result(np.vstack([part.centers for part in parts]), weights, distances)
    if request.method == "sample":
        likely = [p.error if p.probable_error is None else p.probable_error for p in parts]
        result = replace(result, probable_error=np.concatenate(likely) + result.rounding)
    if widths := [part.widths for part in parts if part.widths is not None]:
        result = replace(result, widths=np.vstack(widths))
    if tol is not None and not result.meets(scaled_tolerance(target, tol)):
        raise unreached(target, tol, result)
    return result
