"""The Gaussian-process view of a low-rank fit, which needs none of its rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._arrays import Array, counted, frozen
from .._expansion import kernel_sums
from .._kernels import Kernel
from .._posterior import Posterior, require_leave_one_out_rows, too_many_rows_for
from .._sites import Sites
from .._system import MOST_SITES, scaled_weights
from .basis import MOST_RANK, Basis, choose_centers, row_blocks
from .digest import Assessment, Digest
from .equations import Equations

MOST_KEPT_ROWS = 100_000

_MAX_CENTER_CANDIDATES = 8192
_LEAST_RELATIVE_LEVEL = 1e-5
"""Heavier rows would leave the others below the rounding of the sums."""


def weights_of(levels: Array, unit_levels: Array) -> Array:
    """Return weights that are 1 at the unit level, or everywhere if that is zero."""
    relative = levels / np.where(unit_levels > 0, unit_levels, 1)
    return np.where(unit_levels > 0, relative.clip(_LEAST_RELATIVE_LEVEL, 1e50) ** -2.0, 1)


@dataclass(frozen=True)
class KeptRows:
    X: Array
    y: Array
    weights: Array
    """Of the same shape as y."""


@dataclass(frozen=True)
class LowRankPosterior:
    """Each output is a Gaussian process of covariance amplitude²·K, of which the rows inform the
    part that the features span. A row of weight w has the noise variance amplitude²·ridge/w."""

    basis: Basis
    grams: Array
    """Ψ′WΨ for each output, or once if all weight the rows alike. It may come from a sample."""
    solutions: Array
    """One row per output: the weights of the features, then the constant."""
    ridges: Array
    amplitudes: Array
    offset: bool
    most_likely: bool
    digest: Digest
    kept: KeptRows | None
    """The rows, unless there are more than MOST_KEPT_ROWS."""
    _equations: dict[int, Equations] = field(default_factory=dict, init=False, repr=False)

    operator = None
    is_large = True
    iterative = False

    @property
    def kernel(self) -> Kernel:
        return self.basis.kernel

    @property
    def rank(self) -> int:
        return len(self.basis)

    @property
    def rows(self) -> int:
        return self.digest.rows

    @property
    def method(self) -> str:
        return f"low rank {self.rank:,} on {counted(self.digest.rows, 'row')}"

    @property
    def alphas(self) -> Array:
        return self.ridges / self.grams[:, -1, -1]

    def gram(self, output: int) -> Array:
        return self.grams[output % len(self.grams)]

    def equations(self, output: int) -> Equations:
        if output not in self._equations:
            self._equations[output] = Equations(self.gram(output), self.ridges[output], self.offset)
        return self._equations[output]

    def center_weights(self) -> Array:
        """Return the weights of the mean, with one column per output."""
        scales = np.abs(self.solutions[:, :-1]).max(axis=1, initial=1e-300)
        weights = self.basis.center_weights(self.solutions[:, :-1] / scales[:, None])
        return np.transpose([*map(scaled_weights, weights, scales)])

    def mean(self, points: Array) -> Array:
        native = self.kernel._native(points.shape[1])
        sums = kernel_sums(native, self.basis.centers, self.center_weights(), points)
        return sums + self.solutions[:, -1]

    def leverages(self, points: Array) -> tuple[Array, Array]:
        """Return the leverage of a row of weight 1 for each point and output, and P(x)²."""
        leverages, missed = np.empty((len(points), len(self.ridges))), np.empty(len(points))
        for rows in row_blocks(len(points), self.rank):
            features = self.basis.features(points[rows])
            missed[rows] = self.basis.missed_variance(points[rows], features)
            for k in range(len(self.ridges)):
                leverages[rows, k] = self.equations(k).leverages(features)
        return leverages, missed

    def std(self, points: Array) -> Array:
        leverages, missed = self.leverages(points)
        ridges = [self.equations(k).ridge for k in range(len(self.ridges))]
        return np.sqrt(missed[:, None] + leverages * ridges) * self.amplitudes

    def leave_one_out(self) -> Array:
        require_leave_one_out_rows(self.rows, len(self.kept.y) if self.kept else 0)
        assert self.kept is not None
        own_shares = self.kept.weights * self.leverages(self.kept.X)[0]
        return (self.kept.y - self.mean(self.kept.X)) / np.maximum(1 - own_shares, 1e-15)

    def add_centers(self, X: Array) -> "LowRankPosterior":
        """Append up to `rank` centers from X. The previous rows count as uninformative about their
        features, which are as small at those rows as the variance that the basis misses there."""
        known, old = self.basis, self.rank
        candidates = X[:: -(-len(X) // _MAX_CENTER_CANDIDATES)]
        missed = known.missed_variance(candidates, known.features(candidates))
        centers = choose_centers(
            self.kernel, candidates[missed >= np.max(missed) / 1e4], max(old, 256)
        )
        centers = frozen(Sites.find(np.vstack([known.centers, centers])).points[:MOST_RANK])
        indices = np.append(np.arange(old), len(centers))
        grams = np.zeros((len(self.grams), len(centers) + 1, len(centers) + 1))
        grams[:, indices[:, None], indices] = self.grams
        solutions = np.zeros((len(self.solutions), len(centers) + 1))
        solutions[:, indices] = self.solutions
        basis = Basis(self.kernel, centers, known.jitter)
        return replace(self, basis=basis, grams=grams, solutions=frozen(solutions))

    def with_rows(self, X: Array, y: Array, levels: Array | None) -> "LowRankPosterior":
        """Add rows, on the same centers. Without noise levels, they have weight 1."""
        outputs, weights = range(len(self.ridges)), np.ones_like(y)
        if levels is not None:
            ridges = [self.equations(k).ridge for k in outputs]
            weights = weights_of(levels, self.amplitudes * np.sqrt(ridges))
        residuals = y - self.mean(X)
        scales = np.abs(residuals).max(axis=0, initial=1e-300)
        groups = len(self.grams) if (weights == weights[:, :1]).all() else len(outputs)
        summaries = [
            self.basis.summarize(X, part, weights[:, k].copy())
            for k, part in enumerate(np.hsplit(residuals / scales, groups))
        ]
        grams = np.array([self.gram(k) + summary.gram for k, summary in enumerate(summaries)])
        digest, kept = self.digest + Digest.of(X, y), None
        if self.kept and digest.rows <= MOST_KEPT_ROWS:
            pairs = zip((self.kept.X, self.kept.y, self.kept.weights), (X, y, weights), strict=True)
            kept = KeptRows(*(frozen(np.vstack(pair)) for pair in pairs))
        grown = replace(self, grams=grams, digest=digest, kept=kept)
        # The earlier rows are in balance with the penalty, so only the new ones pull.
        pulls = np.vstack([summary.products for summary in summaries])
        steps = np.array([grown.equations(k).solve(pulls[k]) for k in outputs])
        result = replace(grown, solutions=frozen(self.solutions + steps * scales[:, None]))
        result._equations.update(grown._equations)
        return result

    def of_output(self, k: int) -> "LowRankPosterior":
        kept = self.kept
        return replace(
            self,
            grams=self.gram(k)[None],
            solutions=self.solutions[k : k + 1],
            ridges=self.ridges[k : k + 1],
            amplitudes=self.amplitudes[k : k + 1],
            digest=self.digest.of_output(k),
            kept=kept and KeptRows(kept.X, frozen(kept.y[:, [k]]), frozen(kept.weights[:, [k]])),
        )

    def has_rows(self, X: Array, y: Array) -> bool:
        return self.digest.describes(X, y)

    def assess(self, output: int) -> Assessment:
        return self.digest.assessments[output]

    def dense(self, action: str) -> Posterior:
        """Return the full-rank posterior of the rows, or explain why `action` cannot have it."""
        if self.kept is None:
            raise too_many_rows_for(action, MOST_SITES)
        ridges = frozen(np.minimum(self.ridges / np.maximum(self.kept.weights, 1e-100), 1e250))
        full = Posterior(
            self.kernel, self.kept.X, self.kept.y, ridges, self.amplitudes, self.offset, False
        )
        return replace(full, digest=self.digest).dense(action)
