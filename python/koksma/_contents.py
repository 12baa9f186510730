"""Everything that a model holds, as plain data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, Names, as_finite, as_points, column_names, counted, frozen
from ._expansion import UNBOUNDED
from ._fitting.solvers import Tikhonov
from ._inputs import Inputs
from ._kernels import Atoms, Kernel, require_kernel
from ._large.posterior import LowRankPosterior
from ._native import core
from ._noise import Noise
from ._pairing import pair_rows
from ._posterior import Posterior


@dataclass(frozen=True)
class History:
    """The course of a greedy fit.

    Attributes
    ----------
    residuals : ndarray
        The weighted RMS residual after each step.
    sizes : ndarray
        The number of atoms after each step.
    budget : float
        The bound on the sum of the weights' sizes: the one given, or the one found.
    delta : float
        The noise level δ that the fit aimed at.
    M0, M, k_star : float or None
        The constants of Algorithm 1, for `step="relaxed"`. Step k has residual² ≤ M/k.
    """

    residuals: Array
    sizes: Array
    budget: float
    delta: float
    M0: float | None = None
    M: float | None = None
    k_star: int | None = None


@dataclass(frozen=True)
class Enforcement:
    """A constraint, and where the model meets it: at `points`, or everywhere if that is None."""

    description: str
    points: Array | None


@dataclass(frozen=True)
class FitOptions:
    """The arguments of `fit` that `add_runs` needs to fit again."""

    kernel: Kernel | None
    solver: Tikhonov


@dataclass(frozen=True)
class TrainingSummary:
    """What a model that was saved without its training rows retains of its fit."""

    box: Array
    """The minimum and maximum of each input, with shape (2, d)."""
    method: str
    rank: int | None
    has_operator: bool
    centers_show_coverage: bool
    """Whether the saved centers are the points among which `outside` finds coverage gaps."""


@dataclass(frozen=True)
class Contents:
    """The function offset + Σ weights[i]·atom(x; centers[i], shapes[i]), and its origin."""

    kernel: Atoms
    centers: Array
    weights: Array
    """Shape (centers, outputs)."""
    offsets: Array
    shapes: Array | None = None
    clip: tuple[float, float] = UNBOUNDED
    columns: Names | None = None
    targets: Names | None = None
    inputs: Inputs | None = None
    noise: Noise | None = None
    noise_models: "tuple[Contents, ...]" = ()
    """For varying noise, the logarithm of each output's level."""
    posterior: Posterior | LowRankPosterior | None = None
    histories: tuple[History, ...] = ()
    constraints: tuple[Enforcement, ...] = ()
    compression_errors: Array | None = None
    """If compressed: each output's proven sup distance from the model before any compression."""
    compression_assumptions: tuple[str, ...] = ()
    """What that proof rests on, from every compression on the way."""
    kernel_was_given: bool = False
    """Whether the kernel is exactly the caller's, so that it does not depend on y."""
    fit_options: FitOptions | None = None
    """None for greedy fits, and in files that do not record them."""
    training_summary: TrainingSummary | None = None
    """Replaces `posterior` if the model was saved without its training rows."""

    @classmethod
    def parse(
        cls,
        kernel: Atoms,
        centers: ArrayLike,
        weights: ArrayLike,
        offset: ArrayLike,
        shapes: ArrayLike | None,
    ) -> "Contents":
        """Check the arguments of `Model`."""
        centers, weights, shapes = pair_rows(centers=centers, weights=weights, shapes=shapes)
        points = frozen(as_points(centers, "centers", allow_empty=True))
        atoms = kernel if isinstance(kernel, Atoms) else require_kernel(kernel)
        wanted = len(points), atoms._shape_columns(points.shape[1])
        sizes = np.empty((len(points), 0)) if shapes is None else as_finite(shapes, "shapes")
        if sizes.size != wanted[0] * wanted[1]:
            raise ValueError(f"shapes has shape {sizes.shape}, and these atoms need {wanted}.")
        table, offsets = as_finite(weights, "weights"), as_finite(offset, "offset")
        table = table[:, None] if table.ndim == 1 else table
        if table.ndim != 2 or len(table) != len(points) or table.shape[1] == 0:
            raise ValueError(
                f"weights has shape {np.shape(weights)}, for {counted(len(points), 'center')}. "
                "Pass one weight, or one row of weights, for each center."
            )
        if offsets.shape not in ((), table.shape[1:]):
            raise ValueError(f"offset has shape {offsets.shape}. Pass one number per output.")
        offsets = frozen(np.broadcast_to(offsets, table.shape[1]))
        own_shapes = frozen(sizes.reshape(wanted)) if wanted[1] else None
        columns = column_names(centers)
        return cls(atoms, points, frozen(table), offsets, own_shapes, columns=columns)

    @property
    def dimension(self) -> int:
        return int(self.centers.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.offsets)

    @property
    def parameters(self) -> Array:
        """The centers and shapes side by side, as the core takes them."""
        return self.centers if self.shapes is None else np.hstack([self.centers, self.shapes])

    @property
    def native_weights(self) -> Array:
        return self.weights * self.kernel._height(self.dimension)

    @property
    def is_posterior_mean(self) -> bool:
        """Greedy and compressed sums only come near it."""
        return not self.histories and self.compression_errors is None

    def require_rows_saved(self, action: str, remedy: str = "") -> None:
        """Raise if the model was saved without the training rows that `action` needs."""
        if self.training_summary:
            raise ValueError(
                f"{action} needs the training rows, and this model was saved without its training "
                f"rows. {remedy or 'Use the original model, or a file that includes them.'}"
            )

    def expansion(self) -> Any:
        native = self.kernel._native(self.dimension)
        return core.Expansion(native, self.parameters, self.native_weights, self.offsets, self.clip)

    def of_output(self, k: int) -> "Contents":
        errors = self.compression_errors
        return replace(
            self,
            weights=frozen(self.weights[:, [k]]),
            offsets=frozen(self.offsets[[k]]),
            targets=self.targets and (self.targets[k],),
            noise=self.noise and self.noise.of_output(k),
            noise_models=self.noise_models[k : k + 1],
            posterior=self.posterior and self.posterior.of_output(k),
            histories=self.histories[k : k + 1],
            compression_errors=None if errors is None else frozen(errors[[k]]),
        )
