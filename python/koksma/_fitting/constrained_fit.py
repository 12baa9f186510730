"""Imposes constraints on a fit, or on a fallback fit where the first cannot meet them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._arrays import frozen
from .._contents import Contents
from .._interruptible import interruptibly
from .._machine import one_blas_thread
from .._sites import Sites
from .constraint_rows import ConstraintRows, Inequalities
from .quadratic_program import TOLERANCE, InfeasibleError, QuadraticProgram

_MOST_ROWS = 1200
"""The limit on active inequalities."""
_MAX_ACTIVE_STEPS = 400
"""Above this, the steps of `Monotone` get a slack, which makes most of them inactive."""
_MAX_SEARCH_ROUNDS = 60
_QUICK_LINE_COUNT, _FINAL_LINE_COUNT = 400, 4000
_MAX_REVERSAL, _REVERSAL_SLACK = 5e-4, 2.5e-4
"""Fractions of the range of y. The manual promises 1e-3, which allows for an imperfect search."""


def _require_no_contradiction(rules: Inequalities, scale: float) -> None:
    """Find by linear programming how far the limits are from admitting any values at all."""
    from scipy import optimize, sparse

    sites = Sites.find(rules.points)
    to_sites = sparse.csr_array(
        (np.ones(len(sites.of_row)), (np.arange(len(sites.of_row)), sites.of_row))
    )
    matrix = rules.matrix @ to_sites
    limits = np.concatenate([rules.high, -rules.low]) / scale
    system = sparse.hstack(
        [sparse.vstack([matrix, -matrix]), -np.ones((len(limits), 1))], format="csr"
    )
    bounds = [(None, None)] * len(sites) + [(0, None)]
    finite = np.isfinite(limits)
    result = interruptibly(
        optimize.linprog,
        np.append(np.zeros(len(sites)), 1),
        system[finite],
        limits[finite],
        bounds=bounds,
    )
    if result.success and result.fun > TOLERANCE:
        raise ValueError(
            "The constraints contradict each other, so no function meets them. They can be met if "
            f"every limit is widened by {result.fun * scale * 1.001:.4g}."
        )


def _remove_reversals(
    program: QuadraticProgram, constraints: ConstraintRows, strict_count: int, y_range: float
) -> None:
    """Add the largest reversals as inequalities, until a thorough search finds none."""
    rng, line_count, slack = np.random.default_rng(0), _QUICK_LINE_COUNT, _REVERSAL_SLACK * y_range
    searches = [rule.search for rule in constraints.monotone_rules]
    for _ in range(_MAX_SEARCH_ROUNDS):
        results = [s.find_reversals(program.model, slack, line_count, rng) for s in searches]
        largest = max(found.sizes.max(initial=0) for found in results)
        if largest <= _MAX_REVERSAL * y_range:
            if line_count == _FINAL_LINE_COUNT:
                return
            line_count = _FINAL_LINE_COUNT
            continue
        for search, found in zip(searches, results, strict=True):
            program.append(Inequalities.from_differences(found.starts, found.ends, search.sign))
        program.solve(strict_count, slack)
    raise InfeasibleError(largest, program.scale, has_too_many_active=True)


def _constrain(fitted: Contents, constraints: ConstraintRows, has_strict_steps: bool) -> Contents:
    strict_count, max_active = constraints.required_count, _MOST_ROWS
    if has_strict_steps:
        strict_count = len(constraints.all.low)
        if constraints.monotone_rules and fitted.dimension > 1:
            max_active = _MAX_ACTIVE_STEPS
    program = QuadraticProgram(fitted, constraints.all, max_active)
    y_range = max(min(program.free_range, constraints.y_range or np.inf), 1e-3 * program.scale)
    with one_blas_thread():
        program.solve(strict_count, _REVERSAL_SLACK * y_range)
        if constraints.monotone_rules:
            _remove_reversals(program, constraints, strict_count, y_range)
    descriptions = [
        rule.describe(program.model, 2 * TOLERANCE * program.scale, _MAX_REVERSAL * y_range)
        for rule in constraints.monotone_rules
    ]
    return replace(
        program.model,
        kernel=fitted.kernel,
        weights=frozen(program.model.weights / fitted.kernel._height(fitted.dimension)),
        clip=constraints.clip,
        constraints=(*constraints.enforced, *descriptions),
    )


def constrain_fit(
    first: Contents,
    constraints: ConstraintRows,
    flexible_fits: Iterator[Contents],
    smoother_fits: Iterator[Contents],
) -> Contents:
    """Return `first` with the constraints. If they cannot move it in double precision, try
    `flexible_fits`, and if too many of them are active, try `smoother_fits`."""
    failures: list[InfeasibleError] = []
    fitted: Contents | None = first
    while fitted:
        for has_strict_steps in (True, False)[: 1 + bool(constraints.monotone_rules)]:
            try:
                return _constrain(fitted, constraints, has_strict_steps)
            except InfeasibleError as failure:
                if not failures:
                    _require_no_contradiction(constraints.all, failure.scale)
                failures.append(failure)
        fitted = None if failures[-1].has_too_many_active else next(flexible_fits, None)
        fitted = fitted or next(smoother_fits, None)
    if failures[-1].has_too_many_active:
        raise ValueError(
            f"The constraints bind at more than {_MOST_ROWS:,} places, which is the limit. Check "
            "that the data agree with them, state a larger noise, or impose them at fewer points."
        )
    raise ValueError(
        f"The best fit found misses a constraint by {min(f.violation for f in failures):.4g}. "
        "Either the data contradict the constraints by more than their noise, or the kernel is too "
        "smooth to meet them in double precision. Relax the constraints, state a larger noise, or "
        "use shorter lengths."
    )
