"""Where to run the simulation."""

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_count, counted
from .._inputs import Inputs, InputsArgument, points_for
from .._machine import require_memory
from .._model import Model
from .._progress import Progress, progress_bar
from .._sites import Sites
from .latin_design import dependent_levels, independent_levels
from .model_design import MOST_RUNS, informative_runs

_MIN_RUNS_PER_INPUT = 2
"""Length scales fitted to fewer runs guide a design worse than none."""


def _for_model(
    n: int,
    inputs: Inputs,
    existing: Array,
    model: Model,
    rng: np.random.Generator,
    report: Progress,
) -> Array:
    model._contents.require_rows_saved("design(model=)")
    posterior = model._contents.posterior
    if posterior is not None and posterior.operator is not None:
        raise ValueError("model was fitted through an operator, not to runs. Leave out model=.")
    if posterior is None:
        raise ValueError("model was not fitted to runs, so it has no variance. Use koksma.fit.")
    if n > MOST_RUNS:
        raise ValueError(
            f"n is {n:,}, and a model can place up to {MOST_RUNS:,} runs at a time. "
            "Ask for fewer, and fit again before the next batch."
        )
    order = inputs.model_order(model.columns, model.centers.shape[1])
    require_memory(
        4e5 * (len(model.centers) + len(existing) + n), "This design", "Leave out model=."
    )
    inputs, existing, dense = inputs.select(order), existing[:, order], posterior.dense("design")
    is_underdetermined = len(dense.sites) < _MIN_RUNS_PER_INPUT * len(order)
    if is_underdetermined and inputs.draws is None and not model._contents.kernel_was_given:
        taken = inputs.levels(Sites.find(np.vstack([dense.sites.points, existing])).points)
        runs = inputs.quantiles(independent_levels(n, taken.clip(0, 1), rng))
    else:
        runs = informative_runs(n, inputs, dense, existing, rng, report)
    return np.ascontiguousarray(runs[:, np.argsort(order)])


def design(
    n: int,
    inputs: InputsArgument = None,
    *,
    existing: ArrayLike | None = None,
    model: Model | None = None,
    rng: int | np.random.Generator | None = None,
) -> Array:
    """Return n new points at which to run, with shape (n, d), in the order and units of `inputs`.

    Without a model they form a Latin hypercube of low centered discrepancy: each axis is cut into
    strata of equal probability, and each stratum gets one point.

    Parameters
    ----------
    n : int
    inputs : list, dict, int or Samples
        One (low, high) or scipy.stats distribution per axis. The default is the model's.
    existing : array_like of shape (m, d), optional
        Runs that are made or planned. Only new rows are returned. With a noisy model, some may
        repeat a run.
    model : Model, optional
        Choose the runs that most reduce this model's variance, averaged over the inputs. If its
        length scales were fitted to under two runs per input, extend its Latin hypercube instead.
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> np.sort(design(4, [(0, 8)], rng=0)[:, 0]).round(1)
    array([1., 3., 5., 7.])
    """
    n, generator = as_count(n, "n"), np.random.default_rng(rng)
    if model is not None and not isinstance(model, Model):
        raise TypeError(f"model is {model!r:.60}. Pass a koksma.Model.")
    distribution = Inputs.parse(inputs) or (model._contents.inputs if model else None)
    if distribution is None:
        raise TypeError("design needs inputs. Pass one (low, high) or distribution per axis.")
    if model and model.columns and len(model.columns) == distribution.dimension:
        distribution = distribution.named(model.columns)
    d = distribution.dimension
    old = np.empty((0, d))
    if existing is not None:
        old, _ = points_for(existing, "existing", distribution, allow_empty=True)
    require_memory(8 * n * (4 * d + 8), f"A design of {counted(n, 'point')}", "Ask for fewer.")
    if n == 0:
        return np.empty((0, d))
    if model is not None:
        with progress_bar() as report:
            return _for_model(n, distribution, old, model, generator, report)
    if outsider := distribution.find_outsider(old, "existing"):
        raise ValueError(f"{outsider}. Drop that row, or give inputs that cover it.")
    taken = distribution.levels(old)
    with progress_bar() as report:
        report(0, "Spreading the points")
        if distribution.draws is None:
            return distribution.quantiles(independent_levels(n, taken, generator))
        return distribution.quantiles(dependent_levels(n, taken, distribution, generator))
