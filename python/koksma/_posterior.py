"""The rows that a model was fitted to, and the Gaussian-process view of them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ._arrays import Array, counted, frozen
from ._expansion import kernel_sums
from ._kernels import Kernel
from ._large.digest import Assessment, Digest
from ._large.iterative import IterativeSystem
from ._sites import Sites
from ._system import MOST_SITES, System

AnySystem = System | IterativeSystem


@dataclass(frozen=True)
class Posterior:
    """Each output is a Gaussian process of covariance amplitude²·K, seen through noise."""

    kernel: Kernel
    """Of height 1."""
    X: Array
    y: Array
    ridges: Array
    """The noise variance over amplitude², for each row of y and each output."""
    amplitudes: Array
    offset: bool
    most_likely: bool
    """Whether the ridges maximize the likelihood, so that the variances describe the data."""
    operator: Array | None = None
    """If given, y observes this matrix times the values at X."""
    digest: Digest | None = None
    """Given if the systems are solved iteratively. X may then be only some of the fit's rows."""
    factored: dict[int, tuple[AnySystem, Array]] = field(
        default_factory=dict, init=False, repr=False
    )
    """The systems that exist already, each with the values that it fits."""

    rank = None

    @property
    def iterative(self) -> bool:
        return self.digest is not None

    is_large = iterative

    @property
    def rows(self) -> int:
        """The number of rows that the fit was given."""
        return self.digest.rows if self.digest else len(self.y)

    @property
    def method(self) -> str:
        rows = counted(len(self.y), "row")
        if self.digest is None:
            return f"dense solve on {rows}"
        if self.digest.rows > len(self.y):
            rows = f"{len(self.y):,} of {self.digest.rows:,} rows"
        return f"iterative solve on {rows}"

    @property
    def alphas(self) -> Array:
        return 1 / (1 / np.maximum(self.ridges, 1e-250)).sum(axis=0)

    @cached_property
    def sites(self) -> Sites:
        """Observations through an operator are never replicates."""
        return Sites.find(self.X) if self.operator is None else Sites.distinct(len(self.y))

    def factorize(self, output: int) -> tuple[AnySystem, Array]:
        """Return a new system for the merged rows, and their means."""
        means, ridge = self.sites.merge(self.y[:, output], self.ridges[:, output])
        points = self.sites.points if self.operator is None else self.X
        if self.iterative:
            return IterativeSystem.prepare(self.kernel, points, ridge, self.offset), means
        return System.factorize(self.kernel, points, ridge, self.offset, self.operator), means

    def system(self, output: int) -> tuple[AnySystem, Array]:
        if output not in self.factored:
            self.factored[output] = self.factorize(output)
        return self.factored[output]

    def ridges_for(self, levels: Array) -> Array:
        """Return the ridges of rows with these noise levels, one column per output."""
        amplitudes = np.where(self.amplitudes > 0, self.amplitudes, np.inf)
        return np.minimum(levels / amplitudes, 1e50) ** 2

    def mean(self, points: Array) -> Array:
        native, columns = self.kernel._native(points.shape[1]), []
        for system, values in map(self.system, range(len(self.amplitudes))):
            solution = system.solve(values)
            columns.append(
                solution.offset + kernel_sums(native, system.points, solution.weights, points)
            )
        return np.transpose(columns)

    def std(self, points: Array) -> Array:
        variances = [self.system(k)[0].variance(points) for k in range(len(self.amplitudes))]
        return np.sqrt(np.transpose(variances)) * self.amplitudes

    def leave_one_out(self) -> Array:
        require_leave_one_out_rows(self.rows, len(self.y))
        sites, columns = self.sites, []
        for k, y in enumerate(self.y.T):
            known = self.factored.get(k)
            system, means = known if known and len(known[1]) == len(sites) else self.factorize(k)
            ridges = np.maximum(self.ridges[:, k], 1e-250)
            fractions = sites.merge(y, ridges)[1][sites.of_row] / ridges
            residuals = y - means[sites.of_row] + system.solve(means).residuals[sites.of_row]
            unexplained = (system.ridge * system.precision_diagonal())[sites.of_row]
            columns.append(residuals / (np.maximum(1 - fractions, 0) + fractions * unexplained))
        return np.transpose(columns)

    def of_output(self, k: int) -> "Posterior":
        y, ridges, amplitudes = (
            frozen(a[..., [k]]) for a in (self.y, self.ridges, self.amplitudes)
        )
        digest = self.digest and self.digest.of_output(k)
        single = replace(self, y=y, ridges=ridges, amplitudes=amplitudes, digest=digest)
        if k in self.factored:
            single.factored[0] = self.factored[k]
        return single

    def has_rows(self, X: Array, y: Array) -> bool:
        if self.digest:
            return self.digest.describes(X, y)
        return np.array_equal(self.X, X) and np.array_equal(self.y, y)

    def assess(self, output: int) -> Assessment:
        assert self.digest is not None
        return self.digest.assessments[output]

    def dense(self, action: str) -> "Posterior":
        """Return the posterior with dense systems, or explain why `action` cannot have it."""
        if not self.iterative:
            return self
        if len(self.sites) > MOST_SITES:
            raise too_many_rows_for(action, MOST_SITES)
        return replace(self, digest=None)


def require_leave_one_out_rows(row_count: int, stored_count: int) -> None:
    if stored_count < row_count:
        raise ValueError(
            "leave_one_out needs the training rows, and this model is of too many to keep them. "
            "Use certify for an estimate of the error, or predict rows that the fit has not seen."
        )
    if row_count == 1:
        raise ValueError("leave_one_out needs at least two rows.")


def too_many_rows_for(action: str, limit: int) -> ValueError:
    return ValueError(
        f"{action} needs a model of at most {limit:,} rows. "
        "Fit one to a random subset, with kernel=model.kernel."
    )
