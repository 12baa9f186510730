"""What was stated about one output, and the rows and inputs that its proofs may use."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Names
from .._evenness.assumptions import get_quantile_assumptions
from .._inputs import Inputs
from .._kernels import Kernel
from .._noise import Noise
from .sample import Sample
from .subject import Subject
from .validation import Validation

_POOLED_ROWS = 1500
_MOST_POOLED_NOISE = 10.0
"""In units of the fitted rows' noise. Noisier rows would add more slack than knowledge."""


@dataclass(frozen=True)
class Case:
    subject: Subject
    sample: Sample
    kernel: Kernel
    has_kernel: bool
    """False if `kernel` only stands in for one, to give the smallest norm."""
    kernel_is_fixed: bool
    norm: float | None
    inputs: Inputs | None
    columns: Names | None
    validation: Validation | None
    residual_range: float | None
    confidence: float

    def sureness(self, is_random: bool) -> float:
        return self.confidence if is_random else 1.0

    def domain(self) -> tuple[Inputs, tuple[str, ...]]:
        """Return the distribution that the bounds refer to, and the assumptions that say so."""
        if self.inputs is None:
            box = Inputs.around(self.sample.X, self.columns)
            return box, ("The inputs are uniform on the smallest box that holds the rows.",)
        statement = "The inputs have the stated distribution."
        if self.inputs.draws is not None:
            statement = "The error is averaged over the given draws."
        elif any(getattr(axis, "is_tabulated", False) for axis in self.inputs.axes):
            statement = "The inputs have the distribution that model.inputs tabulates."
        return self.inputs, (statement, *get_quantile_assumptions(self.inputs))

    @property
    def validates_inputs(self) -> bool:
        """Whether the validation rows can be draws from the distribution of `domain`."""
        rows, inputs = self.validation, self.inputs
        return bool(
            rows and inputs and inputs.draws is None and not inputs.find_outsider(rows.X, "")
        )

    def pooled(self, most_sites: int) -> Sample:
        """Add validation rows, which narrow the ellipsoids, while the cost stays in proportion."""
        sample, rows = self.sample, self.validation
        room = max(len(sample.y), _POOLED_ROWS)
        if len(sample.sites) <= most_sites:
            room = min(room, most_sites - len(sample.sites))
        if not (room and rows and rows.noise and rows.noise.kind == sample.noise.kind):
            return sample
        X, y, levels = rows.X[:room], rows.y[:room], rows.noise.per_row(len(rows.y))[:room]
        if self.domain()[0].find_outsider(X, "") and self.inputs is not None:
            return sample
        if sample.noise.kind == "rms_bound":
            # Such a bound says nothing of the mean over a part of its rows.
            noise, is_fit = sample.noise, len(y) == len(rows.y) and levels[0] <= sample.levels[0]
        else:
            noise = Noise(np.concatenate([sample.levels, levels])[:, None], sample.noise.kind)
            is_fit = levels.max() <= _MOST_POOLED_NOISE * sample.levels.max()
        pooled = Sample(np.vstack([sample.X, X]), np.concatenate([sample.y, y]), noise)
        return pooled.without_copies() if is_fit else sample
