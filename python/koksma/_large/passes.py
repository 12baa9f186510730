"""The sums over all rows that a low-rank fit is made of."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._arrays import Array
from .._contents import Contents
from .._expansion import evaluate
from .._fitting.rows import Rows
from .._kernels import Kernel
from .._native import core
from .._progress import Progress, part_of
from .basis import Basis
from .equations import Iterate
from .posterior import weights_of
from .survey import Survey
from .table import Source, Table


@dataclass(frozen=True)
class Scaling:
    """Standardizes y and weights the rows, with one entry per output in each array."""

    centers: Array
    scales: Array
    unit_levels: Array
    """The noise of a row of weight 1. Zero if it is nil or unknown."""
    groups: int
    """The number of different weightings: one, or one per output."""
    totals: Array
    """The sum of the weights of all rows."""

    @classmethod
    def of(cls, survey: Survey, offset: bool) -> "Scaling":
        sample, (highs, negated_lows, most_noise) = survey.sample, survey.largest
        centers = np.median(sample.y, axis=0) * offset
        scales = np.maximum(highs - centers, centers + negated_lows)
        units = most_noise.copy()
        for k, levels in enumerate(sample.noise.levels.T if sample.noise else ()):
            if levels.any():
                units[k] = np.median(levels[levels > 0])
        scales = np.where(scales > 0, scales, np.where(units > 0, units, 1))
        totals = np.full(len(units), float(survey.digest.rows))
        scaling = cls(centers, scales, units, len(units) if survey.levels_differ else 1, totals)
        if not survey.source.has_row_noise:
            return scaling
        return replace(scaling, totals=survey.source.total(partial(_chunk_weights, scaling)))

    def values(self, rows: Rows) -> Array:
        return (rows.y - self.centers) / self.scales

    def weights(self, rows: Rows) -> Array:
        if rows.noise is None:
            return np.ones_like(rows.y)
        return weights_of(rows.noise.levels, self.unit_levels) * np.ones_like(rows.y)

    def moments(self, basis: Basis, rows: Rows) -> Array:
        """Return the moments of a `Summary` for each weighting."""
        values, weights = self.values(rows), self.weights(rows).T.copy()
        groups = np.hsplit(values, self.groups)
        return np.array(
            [basis.summarize(rows.X, y, weights[k]).moments for k, y in enumerate(groups)]
        )


def _chunk_weights(scaling: Scaling, chunk: Table) -> Array | None:
    rows = chunk.parse()
    return scaling.weights(rows).sum(axis=0) if rows else None


def _chunk_moments(scaling: Scaling, basis: Basis, chunk: Table) -> Array | None:
    rows = chunk.parse()
    return scaling.moments(basis, rows) if rows else None


def _chunk_residuals(
    scaling: Scaling, kernel: Kernel, centers: Array, functions: Array, share: float, chunk: Table
) -> Array | None:
    if (rows := chunk.parse()) is None:
        return None
    native, values = kernel._native(centers.shape[1]), share * scaling.values(rows)
    return core.residual_sums(native, centers, functions, rows.X, values, scaling.weights(rows))


def _chunk_squares(scaling: Scaling, function: Contents, chunk: Table) -> Array | None:
    if (rows := chunk.parse()) is None:
        return None
    residuals = rows.y - evaluate(function.expansion(), rows.X, function.outputs)
    return (scaling.weights(rows) * (residuals / scaling.scales) ** 2).sum(axis=0)


def weighted_residuals(survey: Survey, model: Contents, report: Progress) -> Array:
    """Return ‖y − model‖_ω over all rows, for each output."""
    scaling, function = Scaling.of(survey, True), replace(model, posterior=None, noise=None)
    job = partial(_chunk_squares, scaling, function)
    squares = survey.source.total(job, part_of(report, 0.95, 1), "Measuring the residual")
    return scaling.scales * np.sqrt(squares / scaling.totals)


@dataclass
class Passes:
    source: Source
    scaling: Scaling
    basis: Basis
    report: Progress
    count: int = 0

    def _total(self, job: partial[Array | None]) -> Array:
        # Each pass takes a fifth of what is left of the bar, since their number is not known.
        left, self.count = 0.8**self.count, self.count + 1
        return self.source.total(
            job,
            lambda share, step: self.report(1 - left * (1 - share / 5), step),
            f"Rank {len(self.basis):,}, pass {self.count} over the rows",
        )

    def moments(self) -> Array:
        """Costs 2·rank² operations per row."""
        return self._total(partial(_chunk_moments, self.scaling, self.basis))

    def _residuals(self, weights: Array, share_of_y: float) -> list[Iterate]:
        basis = self.basis
        functions = np.column_stack([basis.center_weights(weights[:, :-1]), weights[:, -1]])
        sums = self._total(
            partial(
                _chunk_residuals, self.scaling, basis.kernel, basis.centers, functions, share_of_y
            )
        )
        pulls = np.column_stack([basis.whiten(sums[:, :-2]), sums[:, -2]])
        return list(map(Iterate, weights, pulls, sums[:, -1]))

    def iterates(self, weights: Array) -> list[Iterate]:
        """Costs one kernel value per row and center. `weights` has one row per output."""
        return self._residuals(weights, 1)

    def products(self, directions: Array) -> Array:
        """Return Ψ′WΨ times each output's direction, at the same cost."""
        return -np.array([iterate.pull for iterate in self._residuals(directions, 0)])
