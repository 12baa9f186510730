"""Takes a low-rank fit back to the user's units."""

import math
from dataclasses import replace

import numpy as np

from .._arrays import Array, frozen
from .._contents import Contents
from .._fitting.spectrum import NULL_ALPHA
from .._kernels import Kernel
from .._noise import Noise
from .digest import Assessment
from .low_rank_fit import LowRankFit, OutputFit
from .posterior import MOST_KEPT_ROWS, KeptRows, LowRankPosterior
from .survey import Survey


def kept_noise(survey: Survey, estimates: Array) -> Noise | None:
    """Levels that were stated row by row are kept only with the rows."""
    if survey.source.has_row_noise and survey.digest.rows > MOST_KEPT_ROWS:
        return None
    return (survey.held or survey.sample).noise or Noise(frozen([estimates]), "estimated")


def low_rank_model(fit: LowRankFit, kernel: Kernel) -> Contents:
    """Finish the fit. `kernel` is that of its basis, with the height that the user gave it."""
    fit.finish()
    survey, scaling, outputs = fit.survey, fit.scaling, fit.outputs
    deviations = np.sqrt([output.noise_variance for output in outputs])
    if fit.solver.alpha in ("gcv", "discrepancy"):
        deviations = np.array([output.noise for output in outputs])
    amplitudes = deviations / np.sqrt([output.equations.ridge for output in outputs])
    assessments, missed = [], fit.missed_variance
    for k, output in enumerate(outputs):
        _check_residual(fit, output, scaling.scales[k])
        left_out = output.left_out * output.rows / scaling.totals[k]
        expected = deviations[k] ** 2 * output.equations.freedom / scaling.totals[k]
        expected += min(amplitudes[k] ** 2 * missed, left_out)
        sizes = np.sqrt([left_out, expected]) * scaling.scales[k]
        assessments.append(Assessment(output.rows, *sizes.tolist()))
    solutions = np.array([output.iterate.weights for output in outputs])
    solutions[fit.ridges >= NULL_ALPHA, :-1] = 0
    with np.errstate(over="ignore"):
        solutions *= scaling.scales[:, None]
    solutions[:, -1] += scaling.centers
    held = survey.held if survey.digest.rows <= MOST_KEPT_ROWS else None
    posterior = LowRankPosterior(
        fit.basis,
        fit.grams,
        frozen(solutions),
        frozen(fit.ridges),
        frozen(amplitudes * scaling.scales),
        fit.solver.offset,
        fit.solver.alpha == "likelihood",
        replace(survey.digest, assessments=tuple(assessments)),
        KeptRows(held.X, held.y, frozen(scaling.weights(held))) if held else None,
    )
    return Contents(
        kernel,
        fit.basis.centers,
        frozen(posterior.center_weights() / kernel._height(survey.sample.X.shape[1])),
        frozen(solutions[:, -1]),
        noise=kept_noise(survey, deviations * scaling.scales),
        posterior=posterior,
    )


def _check_residual(fit: LowRankFit, output: OutputFit, scale: float) -> None:
    residual = math.sqrt(output.iterate.squares / output.gram[-1, -1])
    rank = len(output.gram) - 1
    is_above = output.iterate.squares > 1.01 * output.target and residual > 1e-4
    if fit.solver.alpha == "discrepancy" and is_above:
        raise ValueError(
            "The noise is too small for the discrepancy principle: a fit of rank "
            f"{rank:,} leaves a residual of {residual * scale:.4g}. Raise factor × noise "
            f"to {1.01 * residual * scale:.4g} or above, or pass a higher rank."
        )
