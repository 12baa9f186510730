"""Estimates and bounds a predictor's error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import as_confidence, counted
from .._inputs import InputsArgument
from .._kernels import Kernel
from .._machine import one_blas_thread
from .._noise import NoiseArgument
from .._progress import Progress, part_of, progress_bar
from .case import Case
from .certificate import Certificate, Certificates
from .forecast import LearningCurve
from .leave_one_out import LeaveOneOutSolver
from .proofs import Prover
from .reference import Reference
from .request import Request
from .sample import Sample
from .shared_cache import SharedCache
from .subject import Subject
from .validation import Validation

T = TypeVar("T")


def _caveats(request: Request, sample: Sample, copies: int) -> list[str]:
    model, own_rows = request.model, request.own_rows
    kernel, columns = (model.kernel, model.columns) if model else (None, None)
    lengths = np.full(sample.X.shape[1], getattr(kernel, "lengths", 1))
    names = columns or [f"column {j}" for j in range(len(lengths))]
    ignored = [name for name, length in zip(names, lengths, strict=True) if length == math.inf]
    provenance = "The model was not fitted to exactly these rows."
    if model and model._contents.training_summary:
        provenance = "The model was saved without its training rows."
    caveats = {
        f"The bounds leave out {counted(copies, 'identical row')}, since copies have no errors of "
        "their own.": copies,
        "One distinct row is too few to estimate an error.": len(sample.sites) == 1,
        f"The model ignores {', '.join(ignored)}. Its error where these vary is unknown.": ignored,
        f"{provenance} The estimate combines the error of a "
        "fit to them with the model's distance from that fit, and tends to be high.": not own_rows,
        "The estimate treats the errors in y as independent, so it misses any bias that they "
        "share.": sample.noise.kind == "rms_bound",
    }
    return [text for text, applies in caveats.items() if applies]


@dataclass(frozen=True)
class _OutputTask:
    """The request for one output, and the resources that it shares with the others."""

    request: Request
    rng: np.random.Generator
    report: Progress
    cache: SharedCache | None
    solver: LeaveOneOutSolver


@dataclass(frozen=True)
class _Estimated:
    """One output's estimate, with the parts that its proofs share."""

    subject: Subject
    reference: Reference
    sample: Sample
    validation: Validation | None
    value: float
    curve: LearningCurve

    @classmethod
    def of(cls, task: _OutputTask) -> "_Estimated":
        request = task.request
        task.report(0, "Estimating the error")
        subject, reference = request.subject(), Reference.of(request)
        sample = Sample(request.X, request.y[:, 0], reference.noise)
        validation = request.validation_rows(subject, reference.noise)
        found = reference.estimate(
            subject, sample, request.inputs, validation, task.rng, task.solver
        )
        return cls(subject, reference, sample, validation, *found)


def _for_each_output(
    job: Callable[[_OutputTask], T],
    request: Request,
    rng: int | np.random.Generator | None,
    progress: Progress | None,
) -> tuple[T, ...]:
    # Rows often come from the same seed, and the draws must not repeat them.
    seed, count = np.random.default_rng(rng).integers(2**63, size=2), request.y.shape[1]
    posterior = request.model._contents.posterior if request.model else None
    # Outputs of similar α need the same factorizations, so they follow each other.
    order = np.argsort(posterior.alphas).tolist() if posterior else range(count)
    cache, results = SharedCache(request.y) if count > 1 else None, {}
    with progress_bar(progress) as report:
        solver = LeaveOneOutSolver(posterior if cache and request.own_rows else None, cache)
        with one_blas_thread():
            for index, k in enumerate(order):
                part = part_of(report, index / count, (index + 1) / count)
                generator = np.random.default_rng(seed)
                results[k] = job(_OutputTask(request.of_output(k), generator, part, cache, solver))
    return tuple(results[k] for k in range(count))


def _confidence_of_each(confidence: float, count: int) -> float:
    """Share the probability of failure among the outputs, without rounding it up."""
    each = 1 - (1 - confidence) / count
    if (1 - each) * count > 1 - confidence:
        each = math.nextafter(each, 1)
    if each == 1:
        raise ValueError(
            f"confidence is {confidence!r}, too near 1 to share among {count:,} outputs. "
            "Pass a lower one."
        )
    return each


def _certify_output(task: _OutputTask) -> Certificate:
    request, estimated = task.request, _Estimated.of(task)
    sample = estimated.sample
    kernel = request.kernel or estimated.reference.kernel
    case = Case(
        subject=estimated.subject,
        sample=sample.without_copies(),
        kernel=kernel,
        has_kernel=request.kernel is not None,
        kernel_is_fixed=request.kernel_is_fixed
        and (sample.noise.stated or len(sample.noise.levels) == 1),
        norm=request.norms[0],
        inputs=request.inputs,
        columns=request.columns,
        validation=estimated.validation,
        residual_range=request.residual_ranges[0],
        confidence=request.confidence,
    )
    found = Prover(case, task.rng, part_of(task.report, 0.15, 1), task.cache).run()
    errors = [bound.value for bound in found.bounds if bound.for_inputs]
    is_proven = errors and found.norm is not None and sample.noise.stated
    is_random = sample.is_random or any(bound.confidence < 1 for bound in found.bounds)
    return Certificate(
        estimate=estimated.value,
        error=min(errors) if is_proven else None,
        bounds=tuple(found.bounds),
        min_norm=found.min_norm,
        confidence=request.confidence if is_random else 1.0,
        kernel=kernel,
        notes=(*found.notes, *_caveats(request, sample, len(sample.y) - len(case.sample.y))),
        norm=found.norm,
        by_norm=found.by_norm,
        target=request.targets[0] if request.targets else None,
        _band=found.band,
        _curve=estimated.curve,
    )


def certify(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    norm: ArrayLike | None = None,
    noise: NoiseArgument = None,
    inputs: InputsArgument = None,
    kernel: Kernel | None = None,
    validation: tuple[Any, ...] | None = None,
    residual_range: ArrayLike | None = None,
    confidence: float = 0.95,
    missing: str = "error",
    rng: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> Any:
    """Estimate the model's RMS error against the noise-free function f, and bound it if possible.

    Parameters
    ----------
    model : Model, or any predictor
        Another predictor has a `predict` method, or is called with an array of points.
    X, y : array_like
        The rows that the model was fitted to.
    norm : float, or one per output, optional
        Your bound on the norm of f less a constant, for the kernel, in the units of y.
    noise : float, array_like or RmsBound, optional
        As in `fit`. The default is the model's, which may be a varying one. A standard deviation
        stands for independent Gaussian errors of mean zero. For biased errors, pass an RmsBound.
    inputs : list, dict, int or Samples, optional
        Where the error is measured. The default is the model's. Failing that, the estimate
        refers to the distribution that the rows came from, and bounds to the box around them.
    kernel : Kernel, optional
        The one that the norm refers to, with lengths. The default is the model's.
    validation : (X, y) or (X, y, noise), optional
        Runs at independent draws from the inputs, which had no part in the fit. Their number must
        be fixed beforehand.
    residual_range : float, or one per output, optional
        Your bound on |y − prediction| for any run. With `validation`, it stands in for a norm.
    confidence : float
        The probability with which the bounds hold.
    missing : {"error", "drop"}
        As in `fit`.
    rng : int or numpy.random.Generator
        For the draws from `inputs`.
    progress : callable, optional
        As in `fit`.

    Returns
    -------
    Certificate, or Certificates for several outputs

    Examples
    --------
    >>> from koksma import fit
    >>> x = np.linspace(0, 3, 20)
    >>> certificate = certify(fit(x, np.sin(x)), x, np.sin(x))
    >>> certificate.estimate < 1e-4, certificate.error
    (True, None)
    """
    request = Request.parse(
        model, X, y, norm, noise, inputs, kernel, validation, residual_range,
        as_confidence(confidence), missing,
    )  # fmt: skip
    if (count := request.y.shape[1]) == 1:
        return _for_each_output(_certify_output, request, rng, progress)[0]
    each = replace(request, confidence=_confidence_of_each(request.confidence, count))
    return Certificates(_for_each_output(_certify_output, each, rng, progress), request.confidence)


def estimate_error(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    noise: NoiseArgument = None,
    inputs: InputsArgument = None,
    validation: tuple[Any, ...] | None = None,
    missing: str = "error",
    rng: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> Any:
    """Return `certify(...).estimate` several times sooner, without any bound or note.

    The parameters are those of `certify`.

    Returns
    -------
    float, or an array with one for each of several outputs

    Examples
    --------
    >>> from koksma import fit
    >>> x = np.linspace(0, 3, 20)
    >>> estimate_error(fit(x, np.sin(x)), x, np.sin(x)) < 1e-4
    True
    """
    request = Request.parse(model, X, y, None, noise, inputs, None, validation, None, 0, missing)
    values = _for_each_output(lambda task: _Estimated.of(task).value, request, rng, progress)
    return values[0] if len(values) == 1 else np.array(values)
