"""Chooses α and the draws for the optimal-recovery bound, and measures it."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array, Indices, root_mean_square
from .._inputs import Inputs
from .._progress import Progress
from .distance import Distance
from .enclosure import ALPHA_STEP, LARGEST_ALPHA, Enclosure, Enclosures, Mask, NoiseLimit, Reach
from .farthest import farthest
from .lottery import Lottery
from .recovery import Modulus, Recovery
from .rounding import distance_bound, norm_range
from .statements import NotApplicableError
from .subject import Subject
from .tails import Tail

_PROBES = 256
_MOST_GIVEN_DRAWS = 200_000
_USUAL_TAIL = 0.15
"""As a share of the squared bound."""


@dataclass(frozen=True)
class Effort:
    draw_operations: float
    least_draws: int
    usual_draws: int
    most_draws: int
    subset: int
    given_subset: int
    """For draws that the user gave. If they are no more than this, all are used."""

    def sizes(self, family: Enclosures, given: Array | None) -> tuple[int, int, float]:
        """Return the usual and the largest number of draws, and the size of the subset."""
        if given is not None:
            count = min(len(given), _MOST_GIVEN_DRAWS)
            return count, count, self.given_subset
        # More rows leave a smaller error in more directions, which takes more draws to measure.
        growth = min(max(len(family.sample.sites) / 320, 1), 3)
        affordable = max(self.draw_operations / family.point_cost, self.least_draws)
        most = int(min(affordable, self.most_draws))
        count = int(min(self.usual_draws * growth, 0.7 * most))
        return count, most, min(self.subset * math.sqrt(growth), count / 8)


THOROUGH = Effort(4e10, 10_000, 16_000, 50_000, 900, 2000)
QUICK = Effort(1e10, 8000, 10_000, 20_000, 500, 1000)
"""For a curve that only guides the choice of a norm."""


class Plan:
    def __init__(
        self,
        family: Enclosures,
        subject: Subject,
        inputs: Inputs,
        limit: NoiseLimit,
        norm: float,
        failures: Mapping[str, float],
        effort: Effort,
    ) -> None:
        self.family, self.subject, self.inputs, self.limit = family, subject, inputs, limit
        self.norm, self.failures = norm, failures
        self.count, self.most_draws, self.picks = effort.sizes(family, inputs.draws)
        self.is_whole = inputs.draws is not None and len(inputs.draws) == self.count
        self.modulus = self._plain_modulus()

    def _plain_modulus(self) -> Modulus | None:
        """Return the part that does not depend on α."""
        subject, sample = self.subject, self.family.sample
        if subject.expansion is None:
            return None
        kernels = list(dict.fromkeys([self.family.kernel, subject.expansion.kernel]))
        try:
            tail = Tail(kernels, self.inputs, math.log(1 / self.failures["level"]) / self.count)
        except NotApplicableError:
            return None
        if self.limit.is_partial or not (on_rows := subject.centered_on(sample.sites)):
            return Modulus(tail, subject.norm, len(kernels) == 1)
        direct = Distance.of(on_rows, subject.norm, sample, self.limit.delta)
        return Modulus(tail, subject.norm, len(kernels) == 1, ((direct, 0.0),))

    def _modulus(self, enclosure: Enclosure, is_trial: bool) -> Modulus | None:
        center, own = enclosure.center, self.subject.expansion
        if not (self.modulus and self.modulus.same_kernel and center and own):
            return self.modulus
        norm = enclosure.rough_norm if is_trial else norm_range(center)[1]
        to_center = Distance.of(center, norm, self.family.sample, self.limit.delta)
        apart = 0.0 if is_trial else distance_bound(own, center)
        return replace(self.modulus, detours=(*self.modulus.detours, (to_center, apart)))

    def _recovery(
        self,
        enclosure: Enclosure,
        points: Array,
        reach: Reach,
        lottery: Lottery | None,
        subset: Indices,
        weights: Array,
        is_trial: bool,
    ) -> Recovery:
        matrix, error = enclosure.covariance(points, subset, weights)
        error *= float(((weights * reach.heights[subset]) ** 2).sum())
        gaps, radius = weights * reach.gaps[subset], reach.size.radius(self.norm)
        return Recovery(
            alpha=enclosure.alpha,
            reach=reach,
            count=self.count,
            are_given=self.is_whole,
            is_whole=self.is_whole,
            lottery=lottery,
            subset=subset,
            weights=weights,
            worst=farthest(matrix, error, gaps, radius, prove=not is_trial),
            failures=self.failures,
            modulus=self._modulus(enclosure, is_trial),
            rounding=self.subject.rounding,
        )

    def _lottery(self, probes: Reach) -> Lottery | None:
        rate = self.picks / self.count
        return Lottery.like(probes, self.norm, rate) if rate < 1 else None

    def _on_all(self, alpha: float, points: Array, predictions: Array, is_trial: bool) -> Recovery:
        """In a trial, a few points stand in for all the draws."""
        enclosure, n = self.family.at(alpha), len(points)
        reach = enclosure.reach(points, predictions, self.subject.rounding, self.limit, needs=())
        lottery, weights = self._lottery(reach), np.full(n, n**-0.5)
        return self._recovery(enclosure, points, reach, lottery, np.arange(n), weights, is_trial)

    def _by_lot(self, alpha: float, points: Array, lottery: Lottery, lots: Array) -> Recovery:
        def may_enter(reach: Reach, _: Mask) -> Mask:
            return lots < lottery.chances(reach)

        def may_be_widest(reach: Reach, is_final: Mask) -> Mask:
            widths = reach.widths(self.norm)
            return widths > widths[is_final].max(initial=0)

        enclosure, predictions = self.family.at(alpha), self.subject.values(points)
        reach = enclosure.reach(
            points, predictions, self.subject.rounding, self.limit, [may_enter, may_be_widest]
        )
        chances = lottery.chances(reach)
        enters = lots < chances
        enters[chances.argmax()] = True  # One more term only raises the bound.
        subset = np.flatnonzero(enters)
        weights = 1 / np.sqrt(chances[subset] * len(points))
        return self._recovery(enclosure, points, reach, lottery, subset, weights, is_trial=False)

    def _best_alpha(self, trial_at: Callable[[float], Recovery]) -> float:
        @functools.cache
        def score(alpha: float) -> float:
            trial = trial_at(alpha)
            return trial(self.norm) if trial.modulus else trial.bulk(self.norm)

        best = self.family.first_alpha(self.limit.delta, self.norm)
        for step in (ALPHA_STEP, 1 / ALPHA_STEP):
            start, least = best, score(best)
            while score(alpha := self.family.in_range(best * step)) < 0.99 * least:
                best, least = alpha, score(alpha)
            self.family.at(best)
            if best != start:
                break
        lower, higher = best / ALPHA_STEP, best * ALPHA_STEP
        if not (
            self.family.is_cheap and self.family.least_alpha <= lower < higher <= LARGEST_ALPHA
        ):
            return best
        # The lowest point of the parabola through the three, to a quarter step.
        left, right = score(lower) - least, score(higher) - least
        offset = (left - right) / (left + right) / 2 if 0 < left + right < math.inf else 0
        return best * ALPHA_STEP ** (round(4 * min(max(offset, -1), 1)) / 4)

    def _draw_more_if_needed(self, trial: Recovery) -> None:
        """More draws shrink the tail, and make up for an error that is large in few places."""
        widths, whole = trial.reach.widths(self.norm), trial(self.norm)
        peak = float(widths.max()) / (root_mean_square(widths) or 1)
        tail = 1 - (trial.bulk(self.norm) / whole) ** 2 if 0 < whole < math.inf else 0
        wanted = max(self.count * tail / _USUAL_TAIL, 2 * self.picks * peak**2)
        if (count := int(min(wanted, self.most_draws))) > self.count:
            self.count = count
            self.modulus = self._plain_modulus()

    def run(self, rng: np.random.Generator, report: Progress) -> Recovery:
        report(0, "Choosing α for the bound")
        probes = self.inputs.draw(_PROBES, rng)
        predictions = self.subject.values(probes)
        trial_at = functools.cache(lambda a: self._on_all(a, probes, predictions, is_trial=True))
        trial = trial_at(self._best_alpha(trial_at))
        self._draw_more_if_needed(trial)

        report(0.4, "Bounding the error at random inputs")
        # With a stream of their own, the first lots do not depend on the number of draws.
        lot_rng = np.random.default_rng(rng.integers(2**63, size=2))
        draws = self.inputs.draws if self.is_whole else self.inputs.draw(self.count, rng)
        assert draws is not None
        if lottery := self._lottery(trial.reach):
            return self._by_lot(trial.alpha, draws, lottery, lot_rng.random(len(draws)))
        return self._on_all(trial.alpha, draws, self.subject.values(draws), is_trial=False)
