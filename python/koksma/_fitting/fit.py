"""From a table of runs to a model."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from .._contents import Contents, FitOptions
from .._inputs import Inputs, InputsArgument
from .._kernels import Anchored, Kernel, require_kernel
from .._large.reading import read_rows
from .._large.survey import Survey
from .._model import Model
from .._noise import NoiseArgument
from .._progress import Progress, part_of, progress_bar, quiet
from .._sites import is_rounding_error
from .._system import MOST_SITES
from .._tuning.restart import Restart
from .._tuning.tune import has_open_lengths
from .constraints import Constraint
from .rows import Rows
from .solvers import Greedy, Tikhonov
from .tikhonov_plan import (
    DEFAULT_SOLVER,
    iterate_flexible_fits,
    iterate_smoother_fits,
    tuned_tikhonov,
)
from .varying_noise import with_varying_noise
from .verification import CheckedFit, fit_and_verify

MOST_DENSE_SITES = 10_000
"""By default, more distinct rows than this get a low-rank or an iterative solve."""
_OUTLINE_ROWS = 2000


def with_its_box(kernel: Kernel | None, X: Array, inputs: Inputs | None) -> Kernel | None:
    if not isinstance(kernel, Anchored) or kernel.box is not None:
        return kernel
    inputs = inputs or Inputs.around(X, None)
    if not np.isfinite(inputs.widths).all():
        raise ValueError(
            "The anchored kernel needs bounded inputs. Truncate them, or give it a box."
        )
    is_constant = is_rounding_error(inputs.widths, inputs.lows)
    lows = inputs.lows - is_constant * np.maximum(np.abs(inputs.lows), 1)
    return Anchored(kernel.anchor, kernel.importance, np.column_stack([lows, inputs.highs]))


def fit(
    X: ArrayLike,
    y: ArrayLike,
    *,
    inputs: InputsArgument = None,
    noise: NoiseArgument = None,
    kernel: Kernel | None = None,
    solver: Tikhonov | Greedy | None = None,
    constraints: Constraint | Iterable[Constraint] = (),
    operator: ArrayLike | None = None,
    missing: str = "error",
    progress: Progress | None = None,
) -> Model:
    """Learn a function from noisy samples. The same data give the same model on every run.

    Parameters
    ----------
    X : array_like of shape (n, d)
        One run per row, in any units. Repeated rows are merged. Column names are kept.
        Memory maps and Dask collections are read a chunk at a time.
    y : array_like of shape (n,), or (n, k) for k outputs
    inputs : list, dict, int or Samples, optional
        Where the model will be used, as in `discrepancy`. `certify` measures the error there.
    noise : float, array_like, RmsBound or "varying", optional
        The standard deviation of the errors in y: one number, one per row, or one per output
        with shape (1, k). 0 interpolates. The default is to estimate one level, and "varying"
        estimates from replicates how it changes over the inputs.
    kernel : Kernel, optional
        By default the family, the lengths and any warps are chosen by marginal likelihood. A
        kernel without lengths fixes the family; one with lengths is used as given.
    solver : Tikhonov or Greedy, optional
    constraints : Bounds, Monotone, Linear, or several of them
        For the Tikhonov solver. `model.constraints` says where each is enforced.
    operator : array_like of shape (m, n), optional
        If given, y has m rows, and observes this matrix times the function's values at X.
    missing : {"error", "drop"}
        What to do with a row that holds a NaN.
    progress : callable, optional
        Called with the rough share of the work done and the name of the next step. By default
        a long fit draws a bar, if stderr is a terminal.

    Examples
    --------
    >>> x = np.linspace(0, 3, 20)
    >>> round(fit(x, np.sin(x))(1.0), 5)
    0.84147
    """
    solver = DEFAULT_SOLVER if solver is None else solver
    if not isinstance(solver, Tikhonov | Greedy):
        raise TypeError(f"solver is {solver!r:.60}. Pass koksma.Tikhonov() or koksma.Greedy().")
    constraints = list(constraints) if isinstance(constraints, Iterable) else [constraints]
    if isinstance(solver, Greedy) and (constraints or operator is not None):
        raise ValueError("constraints and operator need the Tikhonov solver. Leave out solver=.")
    if operator is not None and missing != "error":
        raise ValueError("missing= does not apply with an operator. Drop those rows of it and y.")
    if operator is not None and isinstance(solver, Tikhonov) and isinstance(solver.rank, int):
        raise ValueError("A fit with an operator has full rank. Leave out rank=.")
    kernel = None if kernel is None else require_kernel(kernel)
    varying = isinstance(noise, str) and noise == "varying"
    stated, distribution = None if varying else noise, Inputs.parse(inputs)
    with progress_bar(progress) as report:
        data: Rows | Survey
        if operator is None:
            must_hold = varying or (isinstance(solver, Tikhonov) and solver.rank == "full")
            reading = part_of(report, 0, 0.02)
            data = read_rows(X, y, stated, distribution, missing, must_hold, reading)
        else:
            data = Rows.parse(X, y, stated, distribution, operator)
        return Model._of(fit_dataset(data, kernel, solver, constraints, varying, report))


def _is_large(rows: Rows, solver: Tikhonov | Greedy, is_constrained: bool) -> bool:
    rank = solver.rank if isinstance(solver, Tikhonov) else None
    if rank is not None or rows.operator is not None:
        return isinstance(rank, int)
    # Constraints can need every center, and have no iterative solve.
    return len(rows.sites) > (MOST_SITES if is_constrained else MOST_DENSE_SITES)


def _fit_once(
    data: Rows | Survey,
    kernel: Kernel | None,
    solver: Tikhonov | Greedy,
    report: Progress,
    may_iterate: bool,
    restart: Restart | None = None,
) -> Contents:
    # Importing the other solvers takes longer than a small fit.
    if isinstance(solver, Greedy):
        from .greedy_plan import tuned_greedy

        return tuned_greedy(data, kernel, solver, report, restart)
    if isinstance(data, Survey):
        from .._large.plan import fit_large

        return fit_large(data, kernel, solver, report, restart, may_iterate)
    return tuned_tikhonov(data, kernel, solver, report, restart)


def _default_fit(rows: Rows) -> Contents:
    data = Survey.of_rows(rows) if _is_large(rows, DEFAULT_SOLVER, False) else rows
    return _fit_once(data, None, DEFAULT_SOLVER, quiet, may_iterate=False)


def _outline(survey: Survey) -> Rows:
    """Return a few rows, and two that stand at the corners of the box of all rows."""
    some = survey.sample.take(slice(_OUTLINE_ROWS))
    X, y = np.vstack([some.X, survey.digest.box]), np.vstack([some.y, some.y[[0, 0]]])
    return replace(some, X=X, y=y, noise=None)


def fit_dataset(
    data: Rows | Survey,
    kernel: Kernel | None,
    solver: Tikhonov | Greedy,
    constraints: list[Constraint],
    varying: bool,
    report: Progress,
) -> Contents:
    noise_models: tuple[Contents, ...] = ()
    if isinstance(data, Rows):
        data.require_consistent_exact_rows()
        if varying:
            data, noise_models = with_varying_noise(data, _default_fit)
        if _is_large(data, solver, bool(constraints)):
            data = Survey.of_rows(data)
    rows = data if isinstance(data, Rows) else _outline(data)
    options = FitOptions(kernel, solver) if isinstance(solver, Tikhonov) else None
    kernel = with_its_box(kernel, rows.X, rows.inputs)
    checked_rows = data if isinstance(data, Rows) else data.sample
    fit_unconstrained = partial(
        fit_and_verify,
        partial(_fit_once, data, kernel, solver, report, not constraints),
        checked_rows,
        kernel,
        solver,
    )
    if constraints and isinstance(solver, Tikhonov):
        from .constrained_fit import constrain_fit
        from .constraint_rows import ConstraintRows

        rules = ConstraintRows(constraints, rows)
        first = fit_unconstrained()
        flexible_fits = iterate_flexible_fits(first, rows, kernel, solver)
        smoother_fits = iterate_smoother_fits(first, rows, kernel, solver)
        contents = constrain_fit(first, rules, flexible_fits, smoother_fits)
        CheckedFit(contents, checked_rows, kernel, solver).require_exact_rows()
    else:
        contents = fit_unconstrained()
    return replace(
        contents,
        columns=rows.columns,
        targets=rows.targets,
        inputs=rows.inputs and rows.inputs.as_plain_data(),
        noise_models=noise_models,
        fit_options=options,
        kernel_was_given=not has_open_lengths(kernel)
        and (contents.kernel is kernel or contents.kernel == kernel),
    )
