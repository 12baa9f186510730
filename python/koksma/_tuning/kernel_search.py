"""Runs the likelihood search for a kernel on subsets of the unique points, in the user's units."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._arrays import Array, Indices, counted
from .._kernels import SMOOTHNESSES, Gaussian, Kernel, Stationary, kernel_of_smoothness
from .._machine import require_memory
from .._native import core
from .._sites import centers_and_spreads
from .._system import System
from .autocorrelation import find_autocorrelation
from .problem import Output, Problem, round_absolute, round_relative
from .race import Race
from .restart import PATCH_COUNT, Restart
from .search import MOST_TUNING_SITES, search

MAX_MATRIX_ENTRIES = 2**27
"""The limit on outputs × points² in one search, which holds 16 bytes for each."""

_MAX_AUTOCORRELATION_POINTS = 100_000


@dataclass(frozen=True)
class KernelFit:
    kernel: Stationary
    ratios: Array
    """The noise variance over the signal variance, for each output."""
    is_undersampled: bool
    """Whether the search saw only a subset, too sparse to predict its own points."""


def _find_rounding_noise_axes(points: Array, race: Race) -> list[int]:
    """Return the axes whose variation could be rounding, in single precision or in print, and on
    which the likelihood does not depend. `points` are in the user's units."""
    magnitudes, parameters = np.abs(points).max(axis=0), race.best.parameters.copy()
    is_candidate = (np.ptp(points, axis=0) < 1e-5 * magnitudes) | (magnitudes < 1e-12)
    if not is_candidate.any():
        return []
    max_value = core.Likelihood(race.native, race.leader, parameters).value + min(3, race.size / 10)
    for axis in np.flatnonzero(is_candidate):
        log_length, parameters[axis] = parameters[axis], math.inf
        reduced = core.Likelihood(race.native, race.leader, parameters)
        # The likelihood of a nearly exact fit is dominated by rounding, but its error is not.
        is_exact = math.isfinite(reduced.value) and reduced.leave_one_out_errors().max() < 1e-5
        if not (is_exact or reduced.value < max_value):
            parameters[axis] = log_length
    return np.flatnonzero(parameters == math.inf).tolist()


def _is_undersampled(race: Race) -> bool:
    """Whether the prediction error is large, and mostly not explained by noise."""
    residuals = race.best.residuals
    # The likelihood gives the geometric mean of the errors of one-step-ahead predictions.
    error = math.exp(min(race.best.value / residuals.size - 0.5, 0))
    return error > max(0.2, 2 * math.sqrt((residuals**2).mean()))


@dataclass(frozen=True)
class KernelSearch:
    points: Array
    outputs: list[Output]
    family: Kernel | None
    """A kernel without lengths, or None to choose among the default families."""
    offset: bool
    progress: Callable[[int], None]

    @cached_property
    def _standardization(self) -> tuple[Array, Array]:
        medians, spreads = centers_and_spreads(self.points)
        return medians, spreads if spreads.any() else np.where(medians == 0, 1, np.abs(medians))

    def _run(self, order: Indices, restart: Restart | None) -> KernelFit:
        """Maximize the likelihood on the first points of `order`."""
        (medians, spreads), d, count = (
            self._standardization,
            self.points.shape[1],
            len(self.outputs),
        )
        size = min(len(order), MOST_TUNING_SITES, math.isqrt(MAX_MATRIX_ENTRIES // count))
        job = f"Tuning {counted(count, 'output')} on {size:,} rows"
        require_memory(16.0 * count * size**2, job, "Fit fewer outputs at a time.")
        axes, box = np.flatnonzero(spreads), [self.points.min(axis=0), self.points.max(axis=0)]
        points = (np.vstack([*box, self.points[order[:size]]]) - medians)[:, axes] / spreads[axes]
        points = np.ascontiguousarray(round_absolute(np.clip(points, -1e100, 1e100)))
        template = self.family._unit(d) if isinstance(self.family, Stationary) else None
        problem = Problem(
            points[2:],
            [output.subset(order[:size]) for output in self.outputs],
            self.offset,
            None,
            template is not None and template.is_product,
            points[:2].T.copy(),
            round_relative(restart.initial_lengths[axes] / spreads[axes]) if restart else None,
            np.broadcast_to(restart.max_lengths, d)[axes] / spreads[axes] if restart else None,
        )
        families = [template.nu] if template else SMOOTHNESSES
        race = search(problem, families, not (template or restart), self.progress)
        parameters = race.best.parameters

        # The data say nothing about an input that never varies, so the model ignores it.
        lengths, warps = np.full(d, np.inf), None
        lengths[axes] = np.exp(parameters[race.is_length]) * spreads[axes]
        lengths[axes[_find_rounding_noise_axes(np.array(box)[:, axes], race)]] = np.inf
        if race.warped:
            warps = np.column_stack([*box, np.zeros(d)])
            warps[axes[race.warped], 2] = parameters[race.is_warp]
        return KernelFit(
            template._with(lengths)
            if template
            else kernel_of_smoothness(race.leader, lengths, warps),
            np.exp(parameters[race.is_ratio]),
            size < len(order) and _is_undersampled(race),
        )

    def _plan_restart(self, order: Indices) -> Restart | None:
        """Return a restart at the scale of y itself, if neighbouring values are correlated."""
        order = order[:_MAX_AUTOCORRELATION_POINTS]
        values = np.array([output.means[order] for output in self.outputs])
        values -= values.mean(axis=1, keepdims=True)
        results = find_autocorrelation(
            self.points[order], values, np.zeros(self.points.shape[1]), True
        )
        radii = [found.radii for found in results if found]
        outputs = np.arange(len(self.outputs))
        return (
            Restart.from_radii(outputs, radii, self.points[order[:PATCH_COUNT]]) if radii else None
        )

    def _resolve_each_output(self, order: Indices, restart: Restart) -> Restart:
        """Start from the shortest length scale that any output needs when it is tuned alone. A
        joint search can otherwise converge where one output counts as noise."""
        fits = (
            replace(self, outputs=[output], family=Gaussian())._run(order, restart)
            for output in self.outputs
        )
        radii = [
            fit.kernel.axis_lengths(len(restart.radii)) / 2 for fit in fits if fit.ratios[0] < 1
        ]
        return (
            Restart.from_radii(restart.outputs, radii, restart.patch_centers) if radii else restart
        )

    def _compute_patch_error(self, fit: KernelFit, indices: Indices) -> float:
        """Return the squared leave-one-out error within the patches. The largest quarter of the
        errors is dropped, because it comes from their edges and from the sparse points between."""
        total = 0.0
        for output, ratio in zip(self.outputs, fit.ratios, strict=True):
            ridge = ratio * output.variances[indices]
            system = System.factorize(fit.kernel, self.points[indices], ridge, self.offset)
            errors = system.solve(output.means[indices]).weights / system.precision_diagonal()
            total += np.sort(errors**2)[: 3 * len(errors) // 4].mean()
        return total

    def select(self, order: Indices, restart: Restart | None) -> KernelFit:
        """Return the best kernel of height 1. `order` is a random order of the points."""
        candidates = []
        if restart is None:
            first = self._run(order, None)
            if not (first.is_undersampled and (restart := self._plan_restart(order))):
                return first
            candidates.append(first)
        order = restart.select_points(self.points, order)
        if len(self.outputs) > 1:
            restart = self._resolve_each_output(order, restart)
        candidates.append(self._run(order, restart))
        # Beside a large trend or a smoother output, the likelihood can prefer to treat predictable
        # detail as noise.
        for factor in (4, 1) if len(self.outputs) > 1 else (1,):
            limited, lengths = (
                restart.limit_lengths(factor),
                candidates[-1].kernel.axis_lengths(len(restart.radii)),
            )
            if np.any((lengths > 1.5 * limited.max_lengths)[restart.radii > 0]):
                candidates.append(self._run(order, limited))
        if len(candidates) == 1:
            return candidates[0]
        errors = np.array([self._compute_patch_error(fit, order) for fit in candidates])
        errors[0] *= 0.8  # A later candidate must be clearly better.
        return candidates[int(errors.argmin())]
