"""The predictor that a certificate is about, seen as one function of an array of points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Array, as_finite
from .._contents import Contents
from .._expansion import UNBOUNDED
from .._kernels import Kernel
from .._model import Model
from .._sites import Sites
from .rounding import norm_range, prediction_error


@dataclass(frozen=True)
class Foreign:
    """One output of a predictor that is not a Model."""

    predictor: Any
    output: int
    outputs: int
    frame: tuple[type, tuple[Any, ...]] | None
    """The type and the labels of X, if it was a data frame. The predictor gets the same."""

    def predict(self, points: Array) -> Array:
        table: Any = points.copy()
        if self.frame:
            table = self.frame[0](dict(zip(self.frame[1], table.T, strict=True)))
        method = getattr(self.predictor, "predict", self.predictor)
        values = as_finite(method(table), "The prediction")
        if values.shape[:1] != points.shape[:1] or values.size != len(points) * self.outputs:
            raise ValueError(
                f"The predictor gave shape {values.shape} for {len(points):,} points. It must take "
                f"one point per row, and give {self.outputs} number(s) for each, like y."
            )
        return values.reshape(len(points), -1)[:, self.output]


@dataclass(frozen=True)
class Subject:
    predictor: Model | Foreign
    rows: Array
    """Points that show where it is used."""

    @cached_property
    def expansion(self) -> Model | None:
        """The same function, unclipped, as a sum over a kernel of height 1, if it is one."""
        model = self.predictor
        if not (isinstance(model, Model) and isinstance(model.kernel, Kernel)):
            return None
        contents, unit = model._contents, model.kernel._unit(self.rows.shape[1])
        return Model._of(
            Contents(unit, contents.centers, contents.native_weights, contents.offsets)
        )

    def is_over(self, kernel: Kernel) -> bool:
        """Whether it is a sum over this kernel of height 1."""
        return self.expansion is not None and self.expansion.kernel == kernel

    def centered_on(self, sites: Sites) -> Model | None:
        """Return `expansion` with its terms in the order of the sites, if those are its centers."""
        model = self.expansion
        if model is None or len(model.centers) != len(sites):
            return None
        places = Sites.find(np.vstack([sites.points, model.centers])).of_row[len(sites) :]
        order = np.argsort(places)
        if not np.array_equal(model.centers[order], sites.points):
            return None
        return Model(model.kernel, sites.points, model.weights[order], model.offset)

    def values(self, points: Array) -> Array:
        """Return the predictions before clipping, which only brings them nearer the function."""
        return np.asarray((self.expansion or self.predictor).predict(points))

    @cached_property
    def rounding(self) -> float:
        """How far `values` can be from the exact expansion."""
        return prediction_error(self.expansion, self.rows) if self.expansion else 0.0

    @cached_property
    def norm_range(self) -> tuple[float, float]:
        assert self.expansion is not None
        return norm_range(self.expansion)

    @property
    def norm(self) -> float:
        return self.norm_range[1]

    @property
    def assumptions(self) -> tuple[str, ...]:
        clip = self.predictor._contents.clip if isinstance(self.predictor, Model) else UNBOUNDED
        if self.expansion is None or clip == UNBOUNDED:
            return ()
        return ("The function lies from {!r} to {!r}.".format(*clip),)
