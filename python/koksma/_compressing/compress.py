"""The public entry: runs a method and builds the model."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, counted, frozen
from .._contents import Contents
from .._digits import chance_of_failure
from .._expansion import evaluate
from .._kernels import Stationary, WideGaussians
from .._model import Model
from .._progress import Progress, progress_bar
from . import orthogonal
from .discretization import discretize
from .integral import KernelIntegral
from .request import Method, Request, require_gaussian_mixture
from .signed_plan import signed_results
from .target import Result, Target
from .tolerance import require_above_rounding, rounded_up, scaled_tolerance, unreached

_OBSERVED_PAIRS = 10**7


@dataclass(frozen=True)
class Compression:
    """A model with few terms, and a proven bound on its distance from the original.

    Each error is a float, or an array with one entry per output.

    Attributes
    ----------
    model : Model
    error : float
        No prediction of `model` is further than this from the original's, at any point.
    observed : float
        The largest difference at some of the terms' centers. The true sup lies above it.
    rounding, discretization : float
        The parts of `error` that cover evaluation in doubles, and replacing an integral by a sum.
    probable_error : float or None
        For `method="sample"`: the bound that a draw of this size meets with the given confidence.
    assumptions : tuple of str
        What `error` rests on. It is empty if `error` is certain.
    original_terms : int
        The number of terms that were compressed.
    """

    model: Model
    error: Any
    observed: Any
    rounding: Any
    discretization: Any
    probable_error: Any
    assumptions: tuple[str, ...]
    original_terms: int

    def __str__(self) -> str:
        errors = ", ".join(map(rounded_up, np.atleast_1d(self.error)))
        terms = counted(len(self.model.centers), "term")
        headline = f"{terms} in place of {self.original_terms:,}, within {errors} everywhere"
        seen = ", ".join(f"{gap:.3g}" for gap in np.atleast_1d(self.observed))
        conditions = (f"  if {text}" for text in self.assumptions)
        return "\n".join([headline, *conditions, f"The largest difference seen is {seen}."])


def _orthogonal_result(target: Target, request: Request, report: Progress) -> Result | None:
    """Return None if the target is as short as anything that was found."""
    n, tol, size = request.n, request.tol, len(target.terms)
    if size == 0:
        return target.result(target.centers, target.terms.weights, 0 * target.scales)
    if tol is None:
        assert n is not None
        if n >= size:
            return None
        if n > orthogonal.MOST_TERMS:
            raise ValueError(
                f"n is {n:,}. Pass at most {orthogonal.MOST_TERMS:,}, or use method='herding'."
            )
        return orthogonal.with_terms(target, n, request.moves, request.rng, report)
    tolerance = np.maximum(scaled_tolerance(target, tol), target.terms.masses == 0)
    result = orthogonal.within_tolerance(target, tolerance, request.moves, request.rng, report)
    if result.meets(tolerance) and len(result) < size:
        return result
    if size > orthogonal.MOST_TERMS:
        raise unreached(target, tol, result)
    return None


def _shortened(target: Target, result: Result, assumptions: tuple[str, ...]) -> Contents:
    old, d = target.contents, target.contents.dimension
    weights = result.weights * target.scales
    if result.widths is None:
        new = replace(old, weights=frozen(weights / old.kernel._height(d)))
    else:
        assert isinstance(target.plain.kernel, Stationary)
        atoms = WideGaussians(target.plain.kernel.axis_lengths(d))
        new = replace(old, kernel=atoms, weights=frozen(weights), shapes=frozen(result.widths))
    earlier = 0 if old.compression_errors is None else old.compression_errors * (1 + 1e-15)
    return replace(
        new,
        centers=frozen(result.centers),
        histories=(),
        constraints=tuple(rule for rule in old.constraints if rule.points is None),
        compression_errors=frozen(earlier + result.error * target.scales),
        compression_assumptions=old.compression_assumptions + assumptions,
    )


def _observed_gaps(original: Contents, model: Model) -> Array:
    count = max(_OBSERVED_PAIRS // (len(original.centers) + len(model.centers) + 1), 100)
    points = np.vstack([c[:: len(c) // count + 1] for c in (original.centers, model.centers)])
    values = [
        evaluate(e, points, original.outputs) for e in (original.expansion(), model._expansion)
    ]
    return frozen(np.abs(values[0] - values[1]).max(axis=0, initial=0))


def compress(
    f: Model | KernelIntegral,
    *,
    n: int | None = None,
    tol: ArrayLike | None = None,
    method: Method = "orthogonal",
    atoms: Literal["translates", "gaussians"] = "translates",
    moves: int | None = None,
    cells: int | None = None,
    confidence: float = 0.95,
    rng: Any = None,
    progress: Progress | None = None,
) -> Compression:
    """Replace a model or a kernel integral by few terms, and prove how far they are from it.

    Parameters
    ----------
    f : Model or KernelIntegral
    n : int, optional
        The most terms to use. Pass either this or `tol`.
    tol : float, or one per output, optional
        The largest error to allow, in the units of the output.
    method : {"orthogonal", "herding", "sample"}
        "orthogonal" has free weights and moved centers, and needs by far the fewest terms. The
        others give every term the weight ±L/n, where L is the sum of the sizes of f's weights.
    atoms : {"translates", "gaussians"}
        With `method="sample"`, "gaussians" expands a Bessel or Matérn kernel in Gaussians of random
        widths. Its error holds with `confidence`.
    moves : int, optional
        Steps of moving the centers in each attempt. The default suits the size; 0 moves none.
    cells : int, optional
        About how many terms stand in for an integral before they are compressed.
    confidence : float
        The probability with which a bound that depends on random draws holds.
    rng : int or numpy.random.Generator, optional
        Without it, "sample" draws afresh, and the other methods give the same result on every run.
    progress : callable, optional
        Called with the share done and the name of the next step, in place of the progress bar.

    Examples
    --------
    >>> from koksma import Gaussian, Model
    >>> points = np.random.default_rng(0).normal(size=(2000, 2))
    >>> result = compress(Model(Gaussian(1.0), points, np.full(2000, 1 / 2000)), tol=0.001)
    >>> len(result.model.centers) < 60 and result.error <= 0.001
    True
    """
    if not isinstance(f, Model | KernelIntegral):
        raise TypeError(f"f is {f!r:.60}. Pass a koksma.Model or a koksma.KernelIntegral.")
    outputs = f._contents.outputs if isinstance(f, Model) else 1
    request = Request.parse(outputs, n, tol, method, atoms, confidence, moves, rng)
    assumptions: tuple[str, ...] = ()
    is_random = isinstance(f, KernelIntegral) and bool(f._parts)
    if is_random or request.in_gaussians:
        failure = chance_of_failure(confidence)
        assumptions = (f"the random draws were not among the worst {failure} of them",)
    if is_random and method == "sample":
        request = replace(request, confidence=1 - (1 - confidence) / 2)
    if cells is not None and not is_random:
        raise ValueError("cells is for an integral with a density or distributions. Leave it out.")

    with progress_bar(progress) as report:
        if isinstance(f, Model):
            kernel, contents, discretization = f._kernel_for("compress"), f._contents, 0.0
        else:
            report(0, "Discretizing")
            kernel, assumptions = f.kernel, f.assumptions + assumptions
            contents, discretization = discretize(f, request, cells)
        if request.in_gaussians:
            require_gaussian_mixture(kernel, contents.dimension, method)
        target = Target(contents, kernel, discretization)
        if request.tol is not None:
            require_above_rounding(target, request.tol)
        run = _orthogonal_result if method == "orthogonal" else signed_results
        result = run(target, request, report)

    if result is None and isinstance(f, Model) and len(target.terms) == len(f.centers):
        zeros = f._per_output(frozen(0 * target.scales))
        return Compression(f, zeros, zeros, zeros, zeros, None, (), len(f.centers))
    if result is None:
        result = target.result(target.centers, target.terms.weights, 0 * target.scales)
    model = Model._of(_shortened(target, result, assumptions))

    def unscaled(errors: Array) -> Any:
        return model._per_output(frozen(errors * target.scales))

    return Compression(
        model,
        unscaled(result.error),
        model._per_output(_observed_gaps(contents, model)),
        unscaled(result.rounding),
        unscaled(target.discretization),
        None if result.probable_error is None else unscaled(result.probable_error),
        assumptions,
        len(contents.centers),
    )
