"""What `certify` returns."""

import operator
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, as_finite, as_number, counted, find_columns
from .._digits import json_number
from .._kernels import Kernel
from .._outputs import per_output
from . import report
from .forecast import Forecast
from .statements import Bound, NormCurve, allowed_norm

if TYPE_CHECKING:
    from .band import Band
    from .forecast import LearningCurve


class _PerOutput:
    """Gives the certificate of each output, by position or by name."""

    def _outputs(self) -> tuple["Certificate", ...]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._outputs())

    def __iter__(self) -> Iterator["Certificate"]:
        return iter(self._outputs())

    def __getitem__(self, which: int | str) -> "Certificate":
        if isinstance(which, str):
            [which] = find_columns([which], [c.target or "" for c in self], "The model's y")
        if not -len(self) <= operator.index(which) < len(self):
            raise IndexError(f"There is no output {which}: y has {counted(len(self), 'column')}.")
        return self._outputs()[which]

    def __str__(self) -> str:
        return report.as_text(self._outputs())

    def _repr_html_(self) -> str:
        return report.as_html(self._outputs())

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_json(self) -> str:
        """Return `to_dict()` as JSON text."""
        import json

        return json.dumps(self.to_dict(), indent=2, allow_nan=False)


@dataclass(frozen=True)
class Certificate(_PerOutput):
    """How wrong a model can be, in the units of y. Print it for a report.

    Attributes
    ----------
    estimate : float
        An estimate of the RMS error against the noise-free function. It is not a bound.
    error : float or None
        The least bound on that error, if both the norm and the noise were stated.
    bounds : tuple of Bound
        Those that apply, the least RMS bound first. With an estimated noise, they depend on it.
    min_norm : float
        No function of a smaller norm fits the rows within their noise.
    confidence : float
        The probability that the RMS bounds all hold. Separately, that `min_norm` does.
    kernel : Kernel
        The kernel that every norm refers to.
    notes : tuple of str
        Why a bound is missing, and anything else to know before trusting the numbers.
    norm : float or None
        The stated norm, unless the data refute it.
    by_norm : NormCurve or None
        The bound for any other norm.
    target : str or None
        The name of the output.
    """

    estimate: float
    error: float | None
    bounds: tuple[Bound, ...]
    min_norm: float
    confidence: float
    kernel: Kernel
    notes: tuple[str, ...]
    norm: float | None = None
    by_norm: NormCurve | None = None
    target: str | None = None
    _band: "Band | None" = field(default=None, repr=False, compare=False)
    _curve: "LearningCurve | None" = field(default=None, repr=False, compare=False)

    def _outputs(self) -> tuple["Certificate", ...]:
        return (self,)

    def band(self, X: ArrayLike, norm: float | None = None) -> Array:
        """Return a bound on |f(x) − prediction| for each row of X. It holds at all points at once.

        It rests on the norm, by default the stated one, and on the noise; `band_assumptions`
        words them. Under Gaussian noise it holds with probability `confidence`.
        """
        norm = self.norm if norm is None else norm
        if self._band is None or norm is None:
            raise ValueError(
                "A band needs a kernel, and a norm and a noise that the data do not refute. "
                "Pass norm= to certify, and see the certificate's notes."
            )
        return self._band(X, allowed_norm(norm, self._band.least_norm))

    @property
    def band_assumptions(self) -> tuple[str, ...]:
        return self._band.assumptions if self._band else ()

    @property
    def runs(self) -> int:
        """The number of rows that it rests on."""
        assert self._curve is not None
        return self._curve.runs

    def forecast(self, runs: ArrayLike) -> Array:
        """Estimate the RMS error of a fit to each of these numbers of runs, spread like these."""
        counts = as_finite(runs, "runs")
        if np.any(counts < 1):
            raise ValueError(f"runs holds {counts.min():g}. Pass numbers of at least 1.")
        assert self._curve is not None
        return self._curve.errors(counts)

    def runs_needed(self, target: float) -> Forecast:
        """Estimate how many runs, in all, would bring the RMS error down to `target`."""
        if as_number(target, "target") == 0:
            raise ValueError("target is 0, which no number of runs reaches. Pass a positive error.")
        assert self._curve is not None
        return self._curve.runs_needed(float(target))

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON, with None in place of infinity."""
        curve = self.by_norm
        return {
            "estimate": json_number(self.estimate),
            "error": self.error,
            "bounds": [asdict(bound) for bound in self.bounds],
            "min_norm": json_number(self.min_norm),
            "confidence": self.confidence,
            "kernel": repr(self.kernel),
            "notes": list(self.notes),
            "norm": self.norm,
            "by_norm": curve
            and {
                "table": [{"norm": norm, "error": error} for norm, error in curve.table],
                "assumptions": list(curve.assumptions),
                "confidence": curve.confidence,
            },
        }


@dataclass(frozen=True)
class Certificates(_PerOutput):
    """The certificates of several outputs, whose bounds hold together with `confidence`.

    Index it by position or name for one `Certificate`. Attributes have one entry per output.
    """

    outputs: tuple[Certificate, ...]
    confidence: float

    def _outputs(self) -> tuple[Certificate, ...]:
        return self.outputs

    @property
    def estimate(self) -> Array:
        return np.array([certificate.estimate for certificate in self])

    @property
    def error(self) -> Array | None:
        """None unless every output has a proven bound."""
        errors = [certificate.error for certificate in self]
        return None if None in errors else np.array(errors)

    @property
    def min_norm(self) -> Array:
        return np.array([certificate.min_norm for certificate in self])

    @property
    def bounds(self) -> tuple[tuple[Bound, ...], ...]:
        return tuple(certificate.bounds for certificate in self)

    def band(self, X: ArrayLike, norm: ArrayLike | None = None) -> Array:
        """Return the band of each output, with shape (n, k)."""
        norms = per_output(norm, "norm", len(self), [c.target for c in self])
        return np.column_stack([c.band(X, r) for c, r in zip(self, norms, strict=True)])

    def runs_needed(self, target: ArrayLike) -> Forecast:
        """Return the forecast of the output that needs the most runs."""
        targets = per_output(target, "target", len(self), [c.target for c in self])
        return max(c.runs_needed(t) for c, t in zip(self, targets, strict=True))

    def to_dict(self) -> dict[str, Any]:
        outputs = [{"name": certificate.target, **certificate.to_dict()} for certificate in self]
        return {"confidence": self.confidence, "outputs": outputs}
