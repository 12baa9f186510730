"""The most likely fit to the rows, whose error anchors the estimate for any predictor."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, root_mean_square
from .._fitting.fit import fit
from .._fitting.residuals import summarize_residuals
from .._fitting.rows import Rows
from .._fitting.verification import ResidualError
from .._inputs import Inputs
from .._kernels import Kernel
from .._large.survey import SAMPLE_ROWS
from .._model import Model
from .._noise import Noise
from .._spacing import Spacing
from .estimate import Probes, posterior_error, with_validation
from .forecast import MOST_ROWS, LearningCurve
from .leave_one_out import LeaveOneOutSolver
from .request import Request
from .sample import Sample
from .subject import Subject
from .validation import Validation

DRAWS = 1000


def _look_uniform(X: Array) -> bool:
    """Return whether every column passes a Kolmogorov–Smirnov test at the level 0.001."""
    ordered = np.sort(X, axis=0)
    width = ordered[-1] - ordered[0]
    levels = (ordered - ordered[0])[:, width > 0] / width[width > 0]
    gaps = levels - np.linspace(0, 1, len(X))[:, None]
    return bool(np.abs(gaps).max(initial=0) < 1.95 / math.sqrt(len(X)))


def _probes(rows: Array, inputs: Inputs | None, rng: np.random.Generator) -> Probes:
    if inputs is not None:
        return Probes(inputs.draw(DRAWS, rng), "inputs")
    if not _look_uniform(rows):
        return Probes(_near_the_rows(rows, rng), "rows")
    # The box that rows are drawn from is a little wider than they are.
    levels = 0.5 + (rng.random((DRAWS, rows.shape[1])) - 0.5) * (1 + 1 / len(rows))
    return Probes(rows.min(axis=0) + levels * np.ptp(rows, axis=0), "box")


def _near_the_rows(X: Array, rng: np.random.Generator) -> Array:
    """Draw points as far from the rows as those are from each other, inside their box."""
    if len(X) == 1:
        return X
    low, width = X.min(axis=0), np.ptp(X, axis=0)
    spacing = Spacing(X, low, X.max(axis=0))
    starts = spacing.rows[rng.integers(len(X), size=DRAWS)]
    gaps = spacing.gaps(starts)[:, None]
    moved = starts + gaps * rng.standard_normal(starts.shape) / math.sqrt(X.shape[1])
    return low + width * np.abs(1 - np.abs(1 - moved)).clip(0, 1)


@dataclass(frozen=True)
class Reference:
    model: Model
    """Its posterior is that fit's."""
    noise: Noise
    is_the_subject: bool
    is_tuned: bool

    @classmethod
    def of(cls, request: Request) -> "Reference":
        model, known = request.model, request.known_noise()
        posterior = model._contents.posterior if model else None
        is_tuned = not (model and model._contents.kernel_was_given)
        is_most_likely = posterior and request.own_rows and posterior.most_likely
        if model and known and is_most_likely and not model.constraints:
            return cls(model, known, model._contents.is_posterior_mean, is_tuned)
        kernel = None
        if model and isinstance(model.kernel, Kernel):
            kernel = model.kernel
        elif posterior:
            kernel = posterior.kernel
        firm = known if known and (known.stated or len(known.levels) > 1) else None
        levels = firm.levels if firm and firm.levels.all() else None
        try:
            refit = fit(request.X, request.y, kernel=kernel, noise=levels)
        except ResidualError as error:  # The certificate reports such residuals as error.
            refit = Model._of(error.contents)
        noise = firm or refit._contents.noise
        assert noise is not None
        return cls(refit, noise, False, is_tuned)

    @property
    def posterior(self) -> Any:
        return self.model._contents.posterior

    @property
    def kernel(self) -> Kernel:
        kernel: Kernel = self.posterior.kernel
        return kernel

    def _measure_residual_signal(self, sample: Sample) -> float:
        """Return the RMS of the autocorrelated part of the residuals. An estimated noise includes
        it, so the posterior does not count it as error."""
        rows = Rows(sample.X, sample.y[:, None], sample.noise)
        if len(sample.y) > SAMPLE_ROWS:
            rows = rows.take(
                np.random.default_rng(0).choice(len(sample.y), SAMPLE_ROWS, replace=False)
            )
        residuals = rows.y - self.model.predict(rows.sites.points)[rows.sites.of_row, None]
        [summary] = summarize_residuals(rows, residuals, self.kernel)
        return summary.scale * math.sqrt(summary.signal_variance)

    def estimate(
        self,
        subject: Subject,
        sample: Sample,
        inputs: Inputs | None,
        validation: Validation | None,
        rng: np.random.Generator,
        solver: LeaveOneOutSolver,
    ) -> tuple[float, LearningCurve]:
        """Return the estimate for the subject, and the learning curve of this fit."""
        sites = sample.sites
        order = rng.choice(len(sites), min(len(sites), 20 * MOST_ROWS), replace=False)
        rows = sites.points[sites.by_position[order]]
        where = _probes(rows, inputs, rng)
        probes = where.points
        error = posterior_error(self.posterior, sample, where, self.is_tuned, solver)

        chosen = sites.by_position[order[:MOST_ROWS]]
        weights = sample.site_weights[chosen] / sample.site_weights[chosen].sum()
        ridges = float(self.posterior.alphas[0]) / weights
        spread = None if where.source == "rows" else probes
        curve = LearningCurve(self.kernel, rows[:MOST_ROWS], ridges, spread, len(sample.y), error)
        if not self.is_the_subject:
            gaps = subject.predictor.predict(probes) - self.posterior.mean(probes)[:, 0]
            error = math.hypot(error, root_mean_square(gaps))
        if not sample.noise.stated:
            error = max(error, self._measure_residual_signal(sample))
        return (with_validation(error, validation, len(sample.y)) if validation else error), curve
