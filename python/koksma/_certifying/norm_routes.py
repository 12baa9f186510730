"""The bounds that follow from a norm: optimal recovery, and those through a discrepancy."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._digits import rounded_outward
from .._evenness.assumptions import get_quadrature_assumptions
from .._inputs import Inputs
from .._kernels import Stationary
from . import recovery, validation
from .case import Case
from .discrepancy_bounds import ROUTES, discrepancy_bound, error_sizes
from .enclosure import ALPHA_STEP, Enclosures
from .findings import Findings
from .recovery import Recovery
from .rounding import distance_bound, norm_range
from .statements import Bound, NotApplicableError
from .validation import fitted_twins

_BEYOND_THE_DRAWS = (
    "The given draws are independent, their number was fixed beforehand, and they had no part in "
    "the fit. The error is averaged over the distribution that they came from, which lies within "
    "any bounds given with them."
)


@dataclass(frozen=True)
class NormRoutes:
    """Each route adds to `found` its bounds, or a note on why it has none."""

    case: Case
    family: Enclosures
    result: Recovery
    norm: float
    """For the kernel of height 1."""
    found: Findings

    def add_recovery(self, assumed: tuple[str, ...], sure: float) -> None:
        case, found, result, norm = self.case, self.found, self.result, self.norm
        inputs, where = case.domain()
        if math.isfinite(value := result(norm)):
            found.bounds.append(Bound(recovery.NAME, value, (*assumed, *where), sure))
        else:
            found.notes.append(
                f"{recovery.NAME} does not apply in full: nothing limits how fast the error can "
                f"change. Except on a share {rounded_outward(result.unreached, True, 2)} of the "
                f"inputs, its RMS is at most {rounded_outward(result.bulk(norm), up=True)}, under "
                "the assumptions of the band."
            )
            return
        for_inputs = inputs.draws is None
        if not for_inputs:
            result, where = replace(result, is_whole=False), (_BEYOND_THE_DRAWS,)
            if not (self._may_go_beyond(inputs) and math.isfinite(value := result(norm))):
                return
            name, assumptions = f"{recovery.NAME} beyond the draws", (*assumed, *where)
            found.bounds.append(Bound(name, value, assumptions, case.confidence, None, False))
        if not case.validation:
            return
        if case.validation.noise is None:
            found.notes.append("To combine it with the norm, pass validation=(X, y, noise).")
        elif case.validates_inputs or not for_inputs:
            unclipped = case.subject.values(case.validation.X)
            value, noise = case.validation.with_norm(result, norm, unclipped)
            name, assumptions = "Validation and norm", (*assumed, *where, validation.DRAWN, noise)
            found.bounds.append(Bound(name, value, assumptions, case.confidence, None, for_inputs))
        else:
            found.notes.append("Validation and norm needs inputs= that hold the validation rows.")

    def _may_go_beyond(self, inputs: Inputs) -> bool:
        """Whether the given draws can stand for the distribution that they came from."""
        draws, expansion = inputs.draws, self.case.subject.expansion
        assert draws is not None
        if len(fitted_twins(self.case.sample.X, draws)[0]):
            self.found.notes.append(
                "Some of the given draws are fitted rows. The error between the draws can be far "
                "larger than the estimate and the bounds, which are for the draws alone."
            )
            return False
        # An anchored kernel grows without limit beyond the box of the draws.
        kernels = self.family.kernel, expansion and expansion.kernel
        is_bounded = inputs.support_is_stated or all(isinstance(k, Stationary) for k in kernels)
        return is_bounded and len(draws) == self.result.count

    def add_discrepancies(self, assumptions: tuple[str, ...]) -> None:
        found, result, norm = self.found, self.result, self.norm
        subject, sample, (inputs, where) = self.case.subject, self.family.sample, self.case.domain()
        if subject.expansion is None or not subject.is_over(self.family.kernel):
            found.notes.append(
                f"{' and '.join(ROUTES)} need a model that is a sum over the kernel of the norm."
            )
            return
        assumptions += (*where, *get_quadrature_assumptions(inputs, self.family.kernel))
        delta = sample.delta(result.failures.get("noise", 1))
        sizes = [error_sizes(subject.expansion, subject.norm_range, sample, norm, delta)]
        if not np.array_equal(subject.expansion.centers, sample.sites.points):
            # These bounds weigh the norm more than optimal recovery does, so a larger α can win.
            for factor in (1, ALPHA_STEP)[: 1 + self.family.is_cheap]:
                if center := self.family.at(result.alpha * factor).center:
                    on_points, v, _ = error_sizes(center, norm_range(center), sample, norm, delta)
                    apart = distance_bound(subject.expansion, center)
                    sizes.append((on_points, v, sizes[0][2] + apart))
        for name in ROUTES:
            try:
                value = discrepancy_bound(name, self.family, inputs, sizes)
                found.bounds.append(
                    Bound(name, value, assumptions, self.case.sureness(sample.is_random))
                )
            except NotApplicableError as reason:
                found.notes.append(f"{name} does not apply: {reason}")
