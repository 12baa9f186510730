"""What runs that the fit has not seen can prove."""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Indices, root_mean_square
from .._inputs import Inputs
from .._noise import Noise
from .._quantiles import normal_quantile
from .._sites import Sites
from .recovery import Recovery, population_rms
from .sample import Sample
from .statements import Bound

EVENTS = {"validation draws": 1.5, "validation noise": 0.5}
_UNSEEN = (
    "The validation rows had no part in fitting or choosing the model. Their number was fixed "
    "beforehand, and none was left out for its y."
)
DRAWN = f"{_UNSEEN} They are independent draws from the inputs."
DRAWN_ELSEWHERE = (
    f"{_UNSEEN} They are independent draws from one distribution, and the statement is about that "
    "one."
)

_SHARES = (0.5, 0.9, 0.99)


def fitted_twins(old: Array, new: Array) -> tuple[Indices, Indices]:
    """Return the new rows that equal an old one, and those old ones."""
    suspects = np.flatnonzero(np.isin(old[:, 0], new[:, 0]))
    sites = Sites.find(np.vstack([old[suspects], new]))
    twins = sites.first_rows[sites.of_row[len(suspects) :]]
    seen = np.flatnonzero(twins < len(suspects))
    return seen, suspects[twins[seen]]


def require_unseen(X: Array, y: Array, fitted: tuple[Array, Array], inputs: Inputs | None) -> None:
    """Refuse a fitted row. Continuous inputs never give the same point twice, whatever its y."""
    by_position = inputs is not None and inputs.draws is None
    old, new = (a if by_position else np.hstack([a, b]) for a, b in (fitted, (X, y)))
    seen, twins = fitted_twins(old, new)
    if len(seen):
        raise ValueError(
            f"Row {seen[0]} of validation was also fitted, as row {twins[0]}; "
            f"{len(seen):,} of its {len(X):,} rows were. Validate on runs that the fit never saw."
        )


@dataclass(frozen=True)
class Validation:
    X: Array
    y: Array
    noise: Noise | None
    residuals: Array

    def coverages(self, confidence: float) -> tuple[list[Bound], list[str]]:
        """Return Wilks's statements, each of which holds with `confidence` on its own."""
        from ..bounds import coverage_rank

        ordered = np.sort(np.abs(self.residuals))
        found: list[Bound] = []
        for share in _SHARES:
            if (rank := coverage_rank(len(ordered), share, confidence)) is None:
                needed = math.ceil(math.log(1 - confidence) / math.log(share))
                return found, [f"Covering {share:.0%} of new runs needs {needed} validation rows."]
            name = f"Validation, {share:.0%} of runs"
            found.append(
                Bound(name, float(ordered[rank - 1]), (DRAWN_ELSEWHERE,), confidence, share, False)
            )
        return found, []

    def mean_square(self, limit: float, failure: float) -> tuple[float, tuple[str, ...]]:
        from ..bounds import mean_square_bound

        assumptions = (
            f"No run can differ from its prediction by more than {limit!r}.",
            "The errors in y have mean zero at every input.",
        )
        return mean_square_bound(self.residuals, limit, 1 - failure), assumptions

    def with_norm(self, recovery: Recovery, norm: float, unclipped: Array) -> tuple[float, str]:
        """Measure the error's bulk here, and take its level and its tail from `recovery`."""
        assert self.noise is not None
        rows, failures = Sample(self.X, self.y, self.noise), recovery.failures
        noise = float(rows.levels.max())
        if rows.is_random:  # Only the noise along the error itself can hide it.
            noise *= normal_quantile(failures["validation noise"]) / math.sqrt(len(self.y))
        seen = root_mean_square(self.y - unclipped) + noise + rows.rounding + recovery.rounding
        bulk = population_rms(seen, recovery.level(norm), len(self.y), failures["validation draws"])
        assumption = rows.describe_noise().replace(" y ", " the validation y ", 1)
        return recovery.with_tail(bulk, norm), assumption
