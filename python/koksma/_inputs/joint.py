"""The joint distribution of the inputs: independent axes, or draws of dependent ones."""

import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import (
    Array,
    Names,
    as_points,
    column_names,
    describe_cell,
    find_columns,
    frozen,
)
from .._frames import as_table
from .._native import core
from .._pairing import pair_rows
from .axes import Axis, DistributionAxis, UniformAxis, axis_from_spec, parse_axis

MOST_AXES = 10_000

InputsArgument: TypeAlias = "int | Iterable[Any] | Mapping[str, Any] | Samples | None"


class Samples:
    """Inputs that are known through independent draws. Their axes may depend on each other.

    Parameters
    ----------
    draws : array_like of shape (m, d)
        One draw per row. A data frame's column names are kept.
    bounds : list or dict of (low, high), optional
        The box that the inputs lie in, which discrepancies map to the unit cube. The default is
        the smallest box around the draws; points outside it then count as on its boundary.
    """

    def __init__(self, draws: ArrayLike, bounds: InputsArgument = None) -> None:
        box = Inputs.parse(bounds)
        if box and (box.draws is not None or not box.is_box):
            raise ValueError("bounds must hold one pair (low, high) for each axis.")
        points, names = points_for(pair_rows(draws=draws)[0], "draws", box)
        if box is None:
            box = Inputs.around(points, names)
            if not box.widths.all():
                j = int(box.widths.argmin())
                column = repr(names[j]) if names else j
                raise ValueError(
                    f"Column {column} of draws never varies. Drop it, or pass bounds=."
                )
        elif outsider := box.find_outsider(points, "draws"):
            raise ValueError(f"{outsider}. Widen the bounds.")
        self._inputs = Inputs(box.axes, names, frozen(points), bounds is not None)

    @property
    def draws(self) -> Array:
        assert self._inputs.draws is not None
        return self._inputs.draws

    def __repr__(self) -> str:
        return f"<koksma.Samples: {len(self.draws):,} draws of {self._inputs.dimension} inputs>"


@dataclass(frozen=True, eq=False)
class Inputs:
    axes: tuple[Axis, ...]
    """With `draws`, these only give the box that is mapped to the unit cube."""
    names: Names | None = None
    draws: Array | None = None
    support_is_stated: bool = True

    @classmethod
    def parse(cls, inputs: InputsArgument) -> "Inputs | None":
        if inputs is None:
            return None
        if isinstance(inputs, Samples):
            return inputs._inputs
        if isinstance(inputs, numbers.Integral) and not isinstance(inputs, bool):
            if not 1 <= int(inputs) <= MOST_AXES:
                raise ValueError(f"inputs is {inputs}. Pass a dimension from 1 to {MOST_AXES:,}.")
            return cls.unit_cube(int(inputs))
        if isinstance(inputs, str) or not isinstance(inputs, Iterable):
            raise TypeError(
                f"inputs is {inputs!r:.60}. Pass a list or dict with one (low, high) or "
                "distribution per axis, the dimension of a unit cube, or koksma.Samples."
            )
        given = dict(inputs if isinstance(inputs, Mapping) else enumerate(inputs))
        if not given:
            raise ValueError("inputs is empty. Give one (low, high) or distribution per axis.")
        if len(given) > MOST_AXES:
            raise ValueError(
                f"inputs has {len(given):,} axes, and the limit is {MOST_AXES:,}. "
                "If its rows are draws, pass koksma.Samples(draws)."
            )
        axes = tuple(parse_axis(axis, f"inputs[{key!r:.60}]") for key, axis in given.items())
        return cls._shared(axes, tuple(map(str, given)) if isinstance(inputs, Mapping) else None)

    @classmethod
    @lru_cache(maxsize=16)
    def _shared(cls, axes: tuple[Axis, ...], names: Names | None) -> "Inputs":
        """Equal arguments give the same axes, and so one object with its cached tables."""
        return cls(axes, names)

    @classmethod
    @lru_cache(maxsize=64)
    def unit_cube(cls, dimension: int) -> "Inputs":
        return cls((UniformAxis(0, 1),) * dimension)

    @classmethod
    def around(cls, points: Array, names: Names | None) -> "Inputs":
        """Return the smallest box that holds the points. An axis may have no width."""
        return cls(tuple(map(UniformAxis, points.min(axis=0), points.max(axis=0))), names)

    @property
    def dimension(self) -> int:
        return len(self.axes)

    @property
    def is_box(self) -> bool:
        return all(isinstance(axis, UniformAxis) for axis in self.axes)

    @cached_property
    def lows(self) -> Array:
        return np.array([axis.low for axis in self.axes])

    @cached_property
    def highs(self) -> Array:
        return np.array([axis.high for axis in self.axes])

    @property
    def widths(self) -> Array:
        return self.highs - self.lows

    def named(self, names: Names | None) -> "Inputs":
        """Use `names` if the axes have none."""
        return replace(self, names=names) if names and not self.names else self

    def as_argument(self) -> InputsArgument:
        if self.draws is not None:
            samples = Samples.__new__(Samples)
            samples._inputs = self
            return samples
        axes = [axis.as_argument() for axis in self.axes]
        return dict(zip(self.names, axes, strict=True)) if self.names else axes

    def as_plain_data(self) -> "Inputs":
        """Return what a model file would give back."""
        axes = (axis_from_spec(axis.spec(), f"input {j}") for j, axis in enumerate(self.axes))
        return replace(self, axes=tuple(axes))

    def select(self, positions: Iterable[int]) -> "Inputs":
        positions = list(positions)
        return replace(
            self,
            axes=tuple(self.axes[j] for j in positions),
            names=self.names and tuple(self.names[j] for j in positions),
            draws=None if self.draws is None else frozen(self.draws[:, positions]),
        )

    def model_order(self, columns: Names | None, dimension: int) -> list[int]:
        """Return the axis that belongs to each of a model's inputs."""
        order = list(range(dimension))
        if self.names and columns:
            order = find_columns(columns, self.names, "inputs")
        if self.dimension != dimension:
            raise ValueError(
                f"inputs has {self.dimension} axes, and the data have {dimension} columns. "
                "Give one axis for each column."
            )
        return order

    def find_outsider(self, points: Array, name: str | Callable[[int, int], str]) -> str | None:
        """Describe the first coordinate outside the support, given its array's or cell's name."""
        lows, highs = self.lows, self.highs
        if not self.support_is_stated or core.all_within(points, lows, highs):
            return None
        i, j = np.argwhere(~((lows <= points) & (points <= highs)))[0]
        cell = describe_cell(name, (i, j), self.names) if isinstance(name, str) else name(i, j)
        return f"{cell} is {points[i, j]}, outside [{lows[j]:.15g}, {highs[j]:.15g}]"

    @cached_property
    def _linear_map(self) -> tuple[Array, Array, list[int]]:
        bounded = np.isfinite(self.widths)
        starts, widths = np.where(bounded, self.lows, 0), np.where(bounded, self.widths, 1)
        return starts[:, None], widths[:, None], np.flatnonzero(~bounded).tolist()

    @cached_property
    def _is_unit_cube(self) -> bool:
        return self.support_is_stated and not self.lows.any() and bool(np.all(self.highs == 1))

    def unit_axes(self, points: Array) -> Array:
        """Map bounded axes to [0, 1] linearly and others by their CDF. Each row is one axis."""
        if self._is_unit_cube:
            return points.T
        starts, widths, unbounded = self._linear_map
        unit = np.subtract(points.T, starts, order="C")
        unit /= widths
        for j in unbounded:
            unit[j] = self.axes[j].cdf(unit[j])
        return unit if self.support_is_stated else unit.clip(0, 1)

    def unit_slopes(self, points: Array) -> Array:
        """Return the derivative of `unit_axes`."""
        return np.array(
            [
                axis.density(x)
                if isinstance(axis, DistributionAxis) and not axis.bounded
                else ((axis.low <= x) & (x <= axis.high)) / (axis.high - axis.low)
                for axis, x in zip(self.axes, points.T, strict=True)
            ]
        )

    def levels(self, points: Array) -> Array:
        """Return each coordinate's probability level on its own axis."""
        if self.draws is None:
            return np.column_stack([a.cdf(x) for a, x in zip(self.axes, points.T, strict=True)])
        grid = np.linspace(0, 1, len(self.draws))
        pairs = zip(points.T, np.sort(self.draws, axis=0).T, strict=True)
        return np.column_stack([np.interp(x, ordered, grid) for x, ordered in pairs])

    def quantiles(self, levels: Array) -> Array:
        """Invert `levels`."""
        if self.draws is None:
            return np.column_stack(
                [a.quantile(u) for a, u in zip(self.axes, levels.T, strict=True)]
            )
        ranks = np.minimum(levels * len(self.draws), len(self.draws) - 1).astype(np.intp)
        return np.take_along_axis(np.sort(self.draws, axis=0), ranks, axis=0)

    def draw(self, count: int, rng: "np.random.Generator") -> Array:
        if self.draws is not None:
            return self.draws[rng.integers(len(self.draws), size=count)]
        return self.quantiles(rng.random((count, self.dimension)).clip(1e-16))


def points_for(
    values: object, name: str, inputs: Inputs | None, allow_empty: bool = False
) -> tuple[Array, Names | None]:
    """Return points whose columns follow `inputs`, and the names of those columns."""
    dimension, names = (inputs.dimension, inputs.names) if inputs else (None, None)
    table = as_table(values, name)
    points = as_points(table, name, dimension=dimension, columns=names, allow_empty=allow_empty)
    return points, names or column_names(table)
