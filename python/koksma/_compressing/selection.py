"""Chooses centers among those of a sum, and finds the best weights for given centers."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._interruptible import argsort
from .._machine import require_memory
from .._progress import Progress, quiet
from .arithmetic import Arithmetic, Extended, Squares, Terms

_FEWEST_CANDIDATES = 2048
_CANDIDATES_PER_TERM = 4
_STEPS_PER_REPORT = 256


@dataclass(frozen=True)
class Fit:
    terms: Terms
    losses: Array
    """Row n has each output's squared distance, with its ridge, if the first n terms are kept."""


@dataclass(frozen=True)
class Selector:
    """Approximates f, whose squared norm is `square`. `importances` weigh the outputs' losses."""

    arithmetic: Arithmetic
    f: Terms
    square: Squares
    importances: Array

    def refit(self, centers: Array) -> Fit:
        basis = self.arithmetic.basis(self.f, self.square, centers)
        basis.take_first(len(centers))
        return Fit(Terms(centers, basis.weights(len(centers))), basis.losses())

    def extend(self, centers: Array, count: int, goals: Array, report: Progress = quiet) -> Fit:
        """Add f's centers, in its order of preference, until there are `count` or the losses are
        within `goals`. The pool of candidates grows with the number that are taken."""
        pool = max(_FEWEST_CANDIDATES, 2 * _CANDIDATES_PER_TERM * len(centers))
        while True:
            if is_last := 2 * pool >= min(len(self.f), _CANDIDATES_PER_TERM * count):
                pool = max(pool, _CANDIDATES_PER_TERM * count)
            most = count if is_last else pool // _CANDIDATES_PER_TERM
            candidates = np.vstack([centers, self.f.centers[:pool]])
            size = (16 if isinstance(self.arithmetic, Extended) else 8) * len(candidates) * most
            require_memory(2 * size, "This compression", "Ask for fewer terms or a larger tol.")
            report(len(centers) / max(count, 1), "Choosing centers")
            basis = self.arithmetic.basis(self.f, self.square, candidates)
            basis.take_first(len(centers))
            for step in range(len(centers), most, _STEPS_PER_REPORT):
                report(step / count, "Choosing centers")
                basis.grow(min(step + _STEPS_PER_REPORT, most), goals, self.importances)
            chosen, losses = basis.chosen(), basis.losses()
            if is_last or np.all(losses[-1] <= goals):
                return Fit(Terms(candidates[chosen], basis.weights(len(chosen))), losses)
            pool *= 3


def in_order_of_preference(f: Terms, rng: np.random.Generator) -> Terms:
    """Shuffle the terms so that heavy ones tend to come first."""
    sizes = (np.abs(f.weights) / np.maximum(f.masses, 1e-300)).sum(axis=1)
    return f[argsort(-sizes / (rng.exponential(size=len(f)) + 1e-300))]
