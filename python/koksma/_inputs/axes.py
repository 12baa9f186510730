"""The distribution of one input, and its description as plain data."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._arrays import LARGEST_VALUE, Array, as_finite
from .laws import UNIFORM, Law, PiecewiseLaw
from .piecewise_cdf import PiecewiseCdf

Spec = dict[str, Any]

_TAIL_LEVELS = np.geomspace(1e-9, 1e-3, 40, endpoint=False)
_TABLE_LEVELS = np.concatenate([_TAIL_LEVELS, np.arange(1, 1000) / 1000, 1 - _TAIL_LEVELS[::-1]])
_TAIL_BREAK_LEVELS = np.geomspace(1e-14, 0.01, 13)


class UniformAxis:
    bounded = True
    normal = None
    law = UNIFORM

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = float(low), float(high)

    @property
    def normal_stretch(self) -> float:
        return (self.high - self.low) / math.sqrt(2 * math.pi)

    def cdf(self, x: Array) -> Array:
        return (x - self.low) / (self.high - self.low)

    def density(self, x: Array) -> Array:
        return ((self.low <= x) & (x <= self.high)) / (self.high - self.low)

    def quantile(self, u: Array) -> Array:
        return np.minimum(self.low + (self.high - self.low) * u, self.high)

    def as_argument(self) -> Any:
        return self.low, self.high

    def spec(self) -> Spec:
        return {"low": self.low, "high": self.high}


class DistributionAxis:
    """A SciPy distribution. Given only its description, it imports SciPy on first use."""

    def __init__(self, spec: Spec | None, label: str, source: Any = None) -> None:
        self._spec, self._label, self._given = spec, label, source

    @functools.cached_property
    def _source(self) -> Any:
        return _build(self._spec or {}, self._label) if self._given is None else self._given

    @functools.cached_property
    def _support(self) -> tuple[float, float]:
        ends = np.asarray(self._source.support(), dtype=float)
        if ends.shape != (2,):
            raise ValueError(f"{self._label} has arrays as parameters. Give one number for each.")
        if not ends[0] < ends[1]:
            raise ValueError(f"{self._label} has invalid parameters. Check its scale and shape.")
        is_table_of_tails = self._spec is not None and self._spec.get("unbounded", False)
        return (-math.inf, math.inf) if is_table_of_tails else (float(ends[0]), float(ends[1]))

    @property
    def low(self) -> float:
        return self._support[0]

    @property
    def high(self) -> float:
        return self._support[1]

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.high - self.low)

    @property
    def normal(self) -> tuple[float, float] | None:
        """The mean and the standard deviation, if this is a normal distribution."""
        if self._spec is None or self._spec.get("distribution") != "norm":
            return None
        return self._spec.get("loc", 0.0), self._spec.get("scale", 1.0)

    @property
    def normal_stretch(self) -> float:
        """A bound on the slope of the rising map that takes a standard normal to this axis."""
        if self._spec is None or self._spec.get("distribution") not in ("norm", "truncnorm"):
            return math.inf
        return float(self._spec.get("scale", 1.0))

    def _evaluate(self, method: str, values: Array) -> Array:
        with np.errstate(all="ignore"):
            result = np.asarray(getattr(self._source, method)(values), dtype=np.float64)
        if not np.isfinite(result).all():
            at = values.flat[np.flatnonzero(~np.isfinite(result))[0]]
            raise ValueError(
                f"The {method} of {self._label} is not finite at {at}. Check its parameters, or "
                "truncate its tails."
            )
        return result

    def cdf(self, x: Array) -> Array:
        return np.clip(self._evaluate("cdf", x), 0, 1)

    def density(self, x: Array) -> Array:
        return self._evaluate("pdf", x)

    def quantile(self, u: Array) -> Array:
        method = "ppf" if hasattr(self._source, "ppf") else "icdf"
        return np.clip(self._evaluate(method, u), self.low, self.high)

    @functools.cached_property
    def law(self) -> Law:
        """The distribution after the map to [0, 1]."""
        if not self.bounded:
            return UNIFORM
        return PiecewiseLaw(lambda u: self.cdf(self.low + (self.high - self.low) * u))

    @functools.cached_property
    def piecewise_cdf(self) -> PiecewiseCdf:
        """In the axis's own units. An unbounded tail is cut off at a mass of 1e-14."""
        levels = [np.arange(1, 16) / 16]
        levels += [_TAIL_BREAK_LEVELS] * math.isinf(self.low)
        levels += [1 - _TAIL_BREAK_LEVELS] * math.isinf(self.high)
        quantiles = self.quantile(np.concatenate(levels))
        ends = [end for end in self._support if math.isfinite(end)]
        # These spare the search: powers of 4 for a heavy tail, and a SciPy histogram's edges.
        sizes = np.abs(quantiles[quantiles != 0])
        powers = 4.0 ** np.arange(-480, 500)
        powers = powers[(sizes.min(initial=np.inf) < powers) & (powers < sizes.max(initial=0))]
        edges = getattr(getattr(self._source, "dist", self._source), "_hbins", ())[:4096]
        breaks = np.concatenate([quantiles, ends])
        hints = np.concatenate([powers, -powers, edges]).clip(breaks.min(), breaks.max())
        breaks = np.union1d(breaks, hints)
        breaks = breaks[np.append(True, np.diff(breaks) > 1e-290)]  # The density must not overflow.
        if len(breaks) < 2:
            raise ValueError(f"{self._label} is constant in doubles. Check its scale.")
        interquartile_range = float(quantiles[11] - quantiles[3])
        scale = max(interquartile_range, float(np.diff(breaks).min()))

        def evaluate_cdf(x: Array) -> Array:
            return np.where(x <= self.low, 0, np.where(x >= self.high, 1, self.cdf(x)))

        return PiecewiseCdf.fit(evaluate_cdf, breaks, scale)

    def as_argument(self) -> Any:
        return self._source

    def spec(self) -> Spec:
        """Name the distribution if SciPy has it by name, and tabulate it otherwise."""
        if self._spec is not None:
            return self._spec
        inner = self.quantile(_TABLE_LEVELS)
        ends = [self.low, self.high] if self.bounded else [inner[0], inner[-1]]
        quantiles, first = np.unique([ends[0], *inner, ends[1]], return_index=True)
        levels = np.concatenate([[0], _TABLE_LEVELS, [1]])[first]
        levels[-1] = 1
        return {
            "quantiles": quantiles.tolist(),
            "levels": levels.tolist(),
            "unbounded": not self.bounded,
        }

    @property
    def is_tabulated(self) -> bool:
        return self._spec is not None and "quantiles" in self._spec


Axis = UniformAxis | DistributionAxis


def _build(spec: Spec, label: str) -> Any:
    from scipy import stats

    if "quantiles" in spec:
        return stats.rv_histogram((np.diff(spec["levels"]), spec["quantiles"]), density=False)()
    parameters = dict(spec)
    name = parameters.pop("distribution")
    family = vars(stats).get(name)
    if not isinstance(family, stats.rv_continuous):
        raise ValueError(
            f"{label} names {name!r:.60}, which is not a continuous distribution in scipy.stats. "
            "Use a name such as norm, lognorm, beta, triang or truncnorm."
        )
    shapes = _shape_names(family)
    if not set(shapes) <= set(parameters) <= {*shapes, "loc", "scale"}:
        raise ValueError(
            f"{label} has the parameters {sorted(parameters)}, and {name} takes "
            f"{[*shapes, 'loc', 'scale']}. Only loc and scale may be left out."
        )
    return family(**parameters)


def _shape_names(family: Any) -> list[str]:
    return (family.shapes or "").replace(",", " ").split()


def _uniform_axis(ends: object, label: str) -> UniformAxis:
    low, high = as_finite(ends, label)
    if not low < high:
        raise ValueError(f"{label} is ({low:g}, {high:g}). Give (low, high), with low below high.")
    return UniformAxis(low, high)


def axis_from_spec(spec: Mapping[str, Any], label: str) -> Axis:
    """Rebuild an axis from plain data, without importing SciPy."""
    if set(spec) == {"low", "high"}:
        return _uniform_axis([spec["low"], spec["high"]], label)
    if set(spec) == {"quantiles", "levels", "unbounded"}:
        table = as_finite([spec["quantiles"], spec["levels"]], label)
        if table.ndim != 2 or table.shape[1] < 2 or not np.all(np.diff(table) > 0):
            raise ValueError(f"{label} has quantiles that do not rise.")
        spec = {**spec, "quantiles": table[0].tolist(), "levels": table[1].tolist()}
    elif not isinstance(spec.get("distribution"), str):
        raise ValueError(f"{label} needs either low and high, or the name of a distribution.")
    else:
        for name, value in spec.items():
            if name == "distribution":
                continue
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            # A shape may be infinite, as the ends of truncnorm are.
            is_open_end = value in (-math.inf, math.inf) and name not in ("loc", "scale")
            if not (is_open_end or (is_number and abs(value) <= LARGEST_VALUE)):
                raise ValueError(
                    f"{label} has {name} = {value!r:.40}. Give a number within ±1e300."
                )
        spec = {name: v if name == "distribution" else float(v) for name, v in spec.items()}
    return DistributionAxis(dict(spec), label)


@functools.lru_cache(maxsize=256)
def _named_axis(label: str, *items: tuple[str, Any]) -> Axis:
    """Shared between calls, so that each distribution is tabulated once."""
    spec = dict(items)
    axis = DistributionAxis(spec, label)
    return UniformAxis(axis.low, axis.high) if spec["distribution"] == "uniform" else axis


def _distribution_axis(source: Any, label: str) -> Axis:
    from scipy import stats

    family = getattr(source, "dist", source)
    ancestors = {ancestor.__name__ for ancestor in type(family).__mro__}
    if ancestors & {"rv_discrete", "DiscreteDistribution"}:
        raise ValueError(f"{label} is discrete. Use a continuous distribution, or koksma.Samples.")
    if not isinstance(family, stats.rv_continuous):
        return DistributionAxis(None, label, source)
    if family is source and family.shapes:
        raise ValueError(f"{label} has no parameters. Call it with its {family.shapes}.")
    values = dict(
        zip([*_shape_names(family), "loc", "scale"], getattr(source, "args", ()), strict=False)
    )
    values |= getattr(source, "kwds", {})
    if type(vars(stats).get(family.name)) is not type(family) or any(map(np.ndim, values.values())):
        return DistributionAxis(None, label, source)
    numbers = [(name, float(value)) for name, value in values.items()]
    return _named_axis(label, ("distribution", family.name), *numbers)


@functools.lru_cache(maxsize=1024)
def _plain_axis(low: float, high: float, label: str) -> UniformAxis:
    return _uniform_axis(as_finite([low, high], label) + 0.0, label)  # The cache takes -0.0 for 0.


def parse_axis(given: Any, label: str) -> Axis:
    if type(given) in (tuple, list) and len(given) == 2 and {*map(type, given)} <= {int, float}:
        return _plain_axis(given[0], given[1], label)
    if isinstance(given, Mapping):
        axis = axis_from_spec(given, label)
    elif hasattr(given, "support") and hasattr(given, "cdf"):
        axis = _distribution_axis(given, label)
    elif isinstance(given, tuple | list | np.ndarray) and np.shape(given) == (2,):
        axis = _uniform_axis(given, label)
    else:
        raise TypeError(
            f"{label} is {given!r:.60}. Give each axis as a pair (low, high) or as a continuous "
            "distribution from scipy.stats."
        )
    _ = axis.bounded  # Reading the support checks the parameters.
    return axis
