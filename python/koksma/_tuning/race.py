"""One round of the likelihood search: kernel families compete on one subset of the sites."""

import math
from collections.abc import Sequence

import numpy as np

from .._arrays import Array
from .._native import core
from .autocorrelation import NEGLIGIBLE_RESIDUAL, find_autocorrelation
from .problem import Problem

GAP_TO_STAY = 10.0
"""How far a family may trail, in units of log likelihood."""

_MIN_CORRELATION_FOR_RESTART = 0.1
"""A weaker one can come from an outlier, which short length scales would interpolate."""
_RESTART_SPANS = np.array([[1], [3], [9]])
"""The length scales of a restart, as multiples of the radius of the residual autocorrelation."""
_RESTART_FRACTIONS = np.array([[0], [0.15], [0.4], [0.8]])
"""The log ratios of a restart, as fractions of the distance from `neutral` to `lower`."""
_MOST_SITES_FOR_MORE_STARTS = 300
_SHORTENINGS = (1.2, 2.4)
"""Of the log lengths. If the leader's are very long, a smoother family needs far shorter."""


class Race:
    """On the first `size` sites, with warps on the axes `warped`.

    `earlier` holds the optima of the rounds before.
    """

    leader: float
    best: core.Optimum

    def __init__(
        self,
        problem: Problem,
        size: int,
        is_last: bool,
        warped: list[int],
        earlier: dict[float, core.Optimum],
    ) -> None:
        self.problem, self.size, self.is_last = problem, size, is_last
        self.warped, self.earlier, self.native = warped, earlier, problem.native(size, warped)
        self.results: dict[float, core.Optimum] = {}
        self.lower, self.neutral, self.upper = problem.ranges(size, len(warped))
        positions = np.arange(len(self.neutral))
        self.is_length = positions < problem.lengths
        self.is_ratio = positions >= problem.lengths + len(warped)
        self.is_warp = ~(self.is_length | self.is_ratio)
        self._revival = self.is_length / 4 + self.is_ratio / 2

    def gap(self, nu: float) -> float:
        return self.results[nu].value - self.best.value

    def run(self, nu: float, starts: Sequence[Array], goal: float = math.inf) -> None:
        """Descend from the best of `starts`, while the value `goal` seems within reach."""
        found = core.descend(
            self.native, nu, np.array(starts), self.lower, self.upper, goal, self.is_last
        )
        if not self.results or found.value < self.best.value:
            self.leader, self.best = nu, found
        if nu not in self.results or found.value < self.results[nu].value:
            self.results[nu] = found

    def _revived(self, result: core.Optimum) -> Array:
        """Bring parameters back from plateaus, to where more data could make them matter."""
        reach = np.log(result.curvature.diagonal().clip(1e-300, 1)) * -self._revival
        parameters = result.parameters
        return np.minimum(np.maximum(self.neutral, parameters - reach), parameters + reach)

    def _fresh(self, leading: Array) -> Array:
        """Return neutral parameters, with the leader's warps and ratios between lengths."""
        excess = max(leading[self.is_length].min() - self.neutral[0], 0)
        return np.where(self.is_ratio, self.neutral, leading - excess * self.is_length)

    def _list_low_ratio_starts(self) -> list[Array]:
        return list(self.neutral + _RESTART_FRACTIONS * (self.lower - self.neutral))

    def enter(self, nu: float, gap: float) -> None:
        own = self._revived(self.earlier[nu]) if nu in self.earlier else None
        if not self.results:
            starts = [self.neutral if own is None else own]
            if self.problem.kernel and (own is None or self.size <= _MOST_SITES_FOR_MORE_STARTS):
                # With very long lengths, all of y passes for noise until the ratio is tiny.
                starts += self._list_low_ratio_starts()[own is None :]
            self.run(nu, starts)
            return
        leading = self._revived(self.best)
        # The smoother kernel describes the same function with shorter lengths.
        borrowed = leading + 2 * (1 / max(nu, 1) - 1 / max(self.leader, 1)) * self.is_length
        starts = [borrowed, self._fresh(leading)] if own is None else [own, borrowed]
        if nu > self.leader and self.size <= _MOST_SITES_FOR_MORE_STARTS:
            starts += [borrowed - shortening * self.is_length for shortening in _SHORTENINGS]
        self.run(nu, starts, self.best.value + gap)

    def enter_neighbours(self, families: Sequence[float], gap: float) -> None:
        """The likelihood has one peak in the smoothness, so only neighbours need trying."""
        while True:
            near = {
                i for i, nu in enumerate(families) if nu in self.results and self.gap(nu) <= gap
            }
            untried = [
                nu
                for i, nu in enumerate(families)
                if nu not in self.results and near & {i - 1, i + 1}
            ]
            if not untried:
                return
            self.enter(untried[-1], gap)

    def restart_if_autocorrelated(self) -> None:
        """Restart the best family from short length scales, or a given kernel from small noise
        ratios, if its residuals still hold a signal."""
        nu, points, residuals = self.leader, self.problem.points[: self.size], self.best.residuals
        residuals = residuals[(residuals**2).sum(axis=1) >= NEGLIGIBLE_RESIDUAL**2 * self.size]
        log_lengths = np.zeros(points.shape[1]) if self.problem.kernel else self.best.parameters
        for found in find_autocorrelation(points, residuals, log_lengths[: points.shape[1]]):
            if found is None or found.correlation < _MIN_CORRELATION_FOR_RESTART:
                continue
            if self.problem.kernel:
                starts = np.array(self._list_low_ratio_starts())
            else:
                starts, axes = (
                    np.tile(self.neutral, (len(_RESTART_SPANS), 1)),
                    found.radii.nonzero()[0],
                )
                starts[:, axes] = np.log(found.radii[axes] * _RESTART_SPANS)
            self.run(nu, list(starts), self.best.value + GAP_TO_STAY)
