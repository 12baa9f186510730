"""Runs every route that applies to one output, and shares the probability of failure among them."""

import math
from functools import cached_property, partial

import numpy as np

from .._digits import rounded_outward
from .._progress import Progress, part_of
from . import recovery, validation
from .band import Band
from .case import Case
from .consistency import smallest_norm
from .dense import DenseEnclosures
from .enclosure import Enclosures, NoiseLimit
from .findings import Findings
from .plan import QUICK, THOROUGH, Plan
from .refutation import refuted_noise, refuted_norm
from .shared_cache import SharedCache
from .statements import Bound, NormCurve
from .validation import Validation

MOST_DENSE_SITES = 10_000
LOW_RANK_OPERATIONS = 2.5e12

_MOST_QUICK_SITES = 3000
"""Without a norm, the curve of more rows than this has a low rank."""
_TABLE_FACTORS = (1.5, 3.0, 10.0)
_FIXED_BEFORE = "The kernel and the rows' positions were chosen without looking at these y."
_FIXED_ROW_COUNT = "The number of rows was fixed beforehand, and none was left out for its y."


class Prover:
    def __init__(
        self, case: Case, rng: np.random.Generator, report: Progress, cache: SharedCache | None
    ) -> None:
        self.case, self.rng, self.report, self.cache = case, rng, report, cache
        self.sample = case.pooled(MOST_DENSE_SITES)
        d = case.sample.X.shape[1]
        self.unit_kernel, self.unit = case.kernel._unit(d), math.sqrt(case.kernel._height(d))
        self.inputs, self.where = case.domain()
        self.failure = 1 - case.confidence

    @cached_property
    def family(self) -> Enclosures:
        if len(self.sample.sites) <= MOST_DENSE_SITES:
            return DenseEnclosures(self.unit_kernel, self.sample, self.cache)
        return self._low_rank()

    def _low_rank(self) -> Enclosures:
        from .low_rank import LowRankEnclosures

        make_family = partial(LowRankEnclosures, self.unit_kernel, self.sample, cache=self.cache)
        if self.case.norm is None:
            return make_family(LOW_RANK_OPERATIONS / 12, 1024)
        return make_family(LOW_RANK_OPERATIONS)

    @cached_property
    def failures(self) -> dict[str, float]:
        case, events = self.case, dict(recovery.EVENTS)
        if self.sample.is_random:
            events |= (
                {"noise": 1.5, "narrowed noise": 1.5} if case.kernel_is_fixed else {"noise": 3}
            )
        if case.validation:
            events |= validation.EVENTS | ({} if case.residual_range is None else {"range": 2.0})
        return {name: self.failure * size / sum(events.values()) for name, size in events.items()}

    def _limit(self, min_norm: float) -> NoiseLimit:
        limit = NoiseLimit(self.sample.site_delta(self.failures.get("noise", 1)))
        if "narrowed noise" in self.failures:
            failure = self.failures["narrowed noise"]
            self.family, limit = self.family.narrowed(limit, failure, min_norm * self.unit)
        return limit

    def run(self) -> Findings:
        self.report(0, "Finding the smallest norm")
        case = self.case
        if note := refuted_noise(self.sample, case.confidence):
            found = Findings(math.inf, notes=[note])
        else:
            ball = NoiseLimit(self.sample.site_delta(self.failure))
            guess = case.subject.norm if case.subject.is_over(self.unit_kernel) else 0
            found = Findings(smallest_norm(self.family, ball, guess) / self.unit)
            if case.has_kernel:
                self._add_norm_routes(found)
                self.family.forget()
            else:
                found.notes.append(
                    "A bound from a norm does not apply: the predictor has no kernel. Pass kernel= "
                    "and norm= for a band, or validation= for bounds that need neither."
                )
        if case.validation:
            self._add_norm_free_routes(found, case.validation)
        found.bounds.sort(key=lambda bound: (bound.share or 0, not bound.for_inputs, bound.value))
        return found

    def _add_norm_routes(self, found: Findings) -> None:
        case, whole, least = self.case, self.family, found.min_norm
        if case.norm is None and _MOST_QUICK_SITES < len(self.sample.sites) <= MOST_DENSE_SITES:
            self.family = self._low_rank()
        if (limit := self._limit(found.min_norm)).is_narrowed:
            least = max(least, smallest_norm(self.family, limit, least * self.unit) / self.unit)
        if case.norm is not None and case.norm < least:
            by_ball = least == found.min_norm
            found.notes.append(
                refuted_norm(whole, case.confidence, case.norm, self.unit, least, by_ball)
            )
        else:
            found.norm = case.norm
            missing = ["norm"] * (case.norm is None) + ["noise"] * (not self.sample.noise.stated)
            if missing:
                found.notes.append(
                    f"A proven bound needs you to state the {' and the '.join(missing)}. "
                    "Data can refute such a statement, but cannot supply it."
                )

        base = least or (self.sample.spread or limit.delta) / self.unit
        norms = [float(rounded_outward(base * k, up=True, digits=2)) for k in _TABLE_FACTORS]
        design = norms[1] if found.norm is None else found.norm
        result = Plan(
            self.family, case.subject, self.inputs, limit, design * self.unit, self.failures,
            QUICK if found.norm is None else THOROUGH,
        ).run(self.rng, part_of(self.report, 0.25, 0.9))  # fmt: skip
        pooled = "" if self.sample is case.sample else " That includes the validation rows."
        shared = (*case.subject.assumptions, self.sample.describe_noise() + pooled)
        shared += (_FIXED_ROW_COUNT,) * self.sample.is_random
        assumed = (*shared, *[_FIXED_BEFORE] * limit.is_narrowed, *self.family.assumptions)
        of_kernel = f"The norm is that of the function, less a constant, for {case.kernel!r}."
        found.band = Band(
            self.family, case.subject, limit, result.alpha, design, least, self.unit,
            case.columns, (of_kernel, *assumed),
        )  # fmt: skip
        sureness = case.sureness(self.sample.is_random or result.is_random)
        table = tuple((norm, result(norm * self.unit)) for norm in norms)
        has_scale = base * self.unit > 100 * self.sample.rounding or found.norm is not None
        if has_scale and all(math.isfinite(error) for _, error in table):
            curve = (of_kernel, *assumed, *self.where)
            found.by_norm = NormCurve(table, least, curve, sureness, result, self.unit)
        if found.norm is None:
            return
        from .norm_routes import NormRoutes

        stated = f"The function, less a constant, has norm at most {design!r} for {case.kernel!r}."
        routes = NormRoutes(case, self.family, result, design * self.unit, found)
        routes.add_recovery((stated, *assumed), sureness)
        self.report(0.9, "Measuring discrepancies")
        routes.add_discrepancies((stated, *shared))

    def _add_norm_free_routes(self, found: Findings, rows: Validation) -> None:
        bounds, notes = rows.coverages(self.case.confidence)
        found.bounds += bounds
        found.notes += notes
        if (limit := self.case.residual_range) is None:
            return
        if (largest := float(np.abs(rows.residuals).max())) > limit:
            found.notes.append(
                f"The data refute residual_range: a validation row is {largest!r} from its "
                f"prediction, not at most {limit!r}."
            )
            return
        value, assumptions = rows.mean_square(limit, self.failures["range"])
        for_inputs = self.case.validates_inputs
        assumptions += (validation.DRAWN if for_inputs else validation.DRAWN_ELSEWHERE,)
        found.bounds.append(
            Bound(
                "Validation and range", value, assumptions, self.case.confidence, None, for_inputs
            )
        )
