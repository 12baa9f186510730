"""The paper's expansions, whose weights are all ±L/n: drawn at random, or herded."""

import math
from dataclasses import replace

import numpy as np

from .. import bounds
from .._arrays import Array, Indices
from .._kernels import Stationary
from .._native import core
from .._progress import Progress, part_of
from .arithmetic import BLOCK, Squares, Terms
from .coarsening import coarsen
from .target import Result, Target

MOST_TERMS = 1_000_000

_COARSENING_SHARE = 0.01
_STEPS_PER_REPORT = 64


class SignedExpansions:
    """For a target with one output."""

    def __init__(self, target: Target, rng: np.random.Generator, report: Progress) -> None:
        self._target, self._rng, self._report = target, rng, report
        self._variation = float(target.terms.masses[0])

    def _measure(self, expected_error: float, report: Progress) -> tuple[Terms, Squares, Array]:
        """Return a shorter stand-in for the target, its squared norm, and its distance."""
        plain, budget = self._target.plain, np.array([_COARSENING_SHARE * expected_error])
        f, merged = coarsen(plain, self._target.terms, budget, part_of(report, 0, 0.1))
        return f, plain.square(f, part_of(report, 0.1, 1)), merged

    def _prove(self, measured: tuple[Terms, Squares, Array], rows: Indices, signs: Array) -> Result:
        target, (f, square, merged) = self._target, measured
        weight = self._variation / len(rows)
        distinct, places = np.unique(rows, return_inverse=True)
        counts = np.bincount(places, signs).astype(np.float64)
        g = Terms(target.terms.centers[distinct], weight * counts[:, None])
        # The last term covers the rounding of the weights that were merged.
        distance = target.plain.distance(f, square, g) + merged + 1e-15 * g.masses * target.height
        sup = math.sqrt(target.height) * distance
        return target.result(target.centers[rows], weight * signs[:, None], sup)

    def _draw(self, n: int) -> tuple[Indices, Array]:
        weights = self._target.terms.weights[:, 0]
        rows = self._rng.choice(len(weights), n, p=np.abs(weights) / self._variation)
        return rows, np.sign(weights[rows])

    def draw_error(self, n: int, in_gaussians: bool, confidence: float) -> float:
        """Bound the distance of a draw from the target's exact sum, before it is made."""
        if in_gaussians:
            kernel, h = self._target.plain.kernel, self._target.contents.dimension + 1
            assert isinstance(kernel, Stationary)
            # The core rounds widths below 2^-74 up. This bounds the share of those.
            too_narrow = 2 * 2.0 ** (-148 * min(kernel.nu, 1))
            unit_error = bounds.vc_expansion_error(n, 1, h, confidence=confidence)
            return self._variation * (unit_error + too_narrow)
        return bounds.kernel_expansion_error(
            n, self._variation, height=self._target.height, confidence=confidence
        )

    def sample(self, n: int, confidence: float, tolerance: float) -> Result:
        """Draw again if the error is above `tolerance`, which is rare for the n that it needs."""
        measured = self._measure(self._variation / math.sqrt(n), self._report)
        for _ in range(20):
            result = self._prove(measured, *self._draw(n))
            if result.error[0] <= tolerance:
                break
        likely = np.array([self.draw_error(n, False, confidence)])
        probable = self._target.result(result.centers, result.weights, likely).error
        return replace(result, probable_error=probable)

    def sample_gaussians(self, n: int, confidence: float) -> Result:
        """A Matérn kernel is the mean of Gaussians √(U/ν) times as long, with U ~ Gamma(ν)."""
        target, (rows, signs) = self._target, self._draw(n)
        assert isinstance(target.plain.kernel, Stationary)
        nu = target.plain.kernel.nu
        widths = np.sqrt(self._rng.gamma(nu, size=(n, 1)) / nu).clip(1e-300)
        likely = np.array([self.draw_error(n, True, confidence)])
        result = target.result(target.centers[rows], self._variation / n * signs[:, None], likely)
        return replace(result, probable_error=result.error, widths=widths)

    def herd(self, most: int, tolerance: float | None) -> Result:
        """Take `most` steps, or stop at the first that is proven to be within `tolerance`."""
        target, report = self._target, self._report
        plain, atoms = target.plain, target.terms.centers
        expected = self._variation / most if tolerance is None else tolerance
        f, square, merged = measured = self._measure(expected, part_of(report, 0, 0.3))
        values = np.empty(len(atoms))
        for start in range(0, len(atoms), 10 * BLOCK):
            report(0.3 + 0.6 * start / len(atoms), "Evaluating at the centers")
            rows = slice(start, start + 10 * BLOCK)
            values[rows] = plain.values(f, atoms[rows])[0][:, 0] / self._variation
        diagonal = plain.kernel._diagonal(target.centers)
        herding = core.Herding(
            plain.map, target.centers, values, diagonal, float(square[0]) / self._variation**2
        )
        room = 0.0 if tolerance is None else tolerance - target.fixed_error[0]
        goal = ((room / math.sqrt(target.height) - merged[0]) / self._variation) ** 2
        goal, steps = -math.inf if tolerance is None else 0.999 * goal, 0
        while True:
            report(0.9 + 0.1 * steps / most, "Herding")
            steps = herding.grow(min(steps + _STEPS_PER_REPORT, most), goal)
            if steps == most or herding.squared_distance() <= goal:
                result = self._prove(
                    measured, np.array(herding.chosen()), np.array(herding.signs())
                )
                if steps == most or result.error[0] <= (tolerance or 0):
                    return result
                goal *= 0.8
