"""Checks the arguments of `certify`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import (
    Array,
    Names,
    as_points,
    column_names,
    frozen,
    select_columns,
)
from .._fitting.fit import with_its_box
from .._fitting.rows import drop_missing, require_target_not_input
from .._frames import get_frame_factory
from .._inputs import Inputs, InputsArgument
from .._kernels import Anchored, Kernel, require_kernel
from .._model import Model
from .._noise import Noise, NoiseArgument
from .._outputs import per_output, require_same_target, responses_for
from .._pairing import pair_rows
from .subject import Foreign, Subject
from .validation import Validation, require_unseen


@dataclass(frozen=True)
class _Table:
    X: Array
    y: Array
    noise: Noise | None

    @classmethod
    def parse(
        cls, rows: list[Any], model: Model | None, like: "_Layout", name: str, missing: str
    ) -> "_Table":
        """`rows` is X, y and the noise, as `pair_rows` returns them."""
        X, y, noise = drop_missing(missing, select_columns(rows[0], like.columns, name), *rows[1:])
        points = as_points(X, name, dimension=like.dimension)
        values = responses_for(y, len(points), like.outputs, like.targets, name)
        if model:
            names = column_names(rows[0]), column_names(y)
            require_same_target(model._evaluator, *names, points, values)
        return cls(points, values, Noise.parse(noise, len(points), values.shape[1], like.targets))

    def of_output(self, k: int) -> "_Table":
        return _Table(self.X, self.y[:, k : k + 1], self.noise and self.noise.of_output(k))


@dataclass(frozen=True)
class _Layout:
    dimension: int | None
    columns: Names | None
    outputs: int | None
    targets: Names | None


def _own_model(predictor: Any) -> Model | None:
    if isinstance(getattr(predictor, "model_", None), Model):  # A fitted KoksmaRegressor.
        predictor = predictor.model_
    if not isinstance(predictor, Model):
        if not callable(getattr(predictor, "predict", predictor)):
            raise TypeError(
                f"model is {predictor!r:.60}. Pass a koksma.Model, an object with a predict "
                "method, or a function of an array of points."
            )
        return None
    posterior, summary = predictor._contents.posterior, predictor._contents.training_summary
    if (posterior and posterior.operator is not None) or (summary and summary.has_operator):
        raise ValueError(
            "certify needs values of the function, and this model was fitted through an operator. "
            "Use predict(X, return_std=True) for an estimate."
        )
    return predictor


def _kernel_of_the_norm(
    given: Kernel | None, model: Model | None, X: Array, inputs: Inputs | None
) -> tuple[Kernel | None, bool]:
    """Return it, and whether it was fixed before y was seen."""
    own = model.kernel if model and isinstance(model.kernel, Kernel) else None
    kernel = own if given is None else require_kernel(given)
    if isinstance(kernel, Anchored) and given is not None:
        kernel = with_its_box(kernel, X, inputs)
    if kernel is not None:
        kernel._native(X.shape[1])
    if model and kernel == own:
        return kernel, model._contents.kernel_was_given
    return kernel, kernel is not None


@dataclass(frozen=True)
class Request:
    model: Model | None
    foreign: Foreign | None
    rows: _Table
    validation: _Table | None
    columns: Names | None
    targets: Names | None
    inputs: Inputs | None
    kernel: Kernel | None
    kernel_is_fixed: bool
    norms: list[float | None]
    residual_ranges: list[float | None]
    confidence: float

    @classmethod
    def parse(
        cls, predictor: Any, X: Any, y: Any, norm: Any, noise: NoiseArgument,
        inputs: InputsArgument, kernel: Kernel | None, validation: Any, residual_range: Any,
        confidence: float, missing: str,
    ) -> "Request":  # fmt: skip
        model, tables = _own_model(predictor), pair_rows(X=X, y=y, noise=noise)
        layout = _Layout(None, column_names(tables[0]), None, column_names(tables[1]))
        if model:
            contents = model._contents
            layout = _Layout(contents.dimension, model.columns, contents.outputs, model.targets)
        if isinstance(noise, str):
            raise ValueError(
                f"noise is {noise!r}. Pass levels, or leave it out to use the model's."
            )
        rows = _Table.parse(tables, model, layout, "X", missing)
        if not model:
            require_target_not_input(rows.X, rows.y, layout.columns, layout.targets)
        layout = replace(layout, dimension=rows.X.shape[1], outputs=rows.y.shape[1])
        outputs = rows.y.shape[1]
        targets = layout.targets or [None] * outputs

        distribution = model._contents.inputs if model else None
        if (given := Inputs.parse(inputs)) is not None:
            distribution = given.select(given.model_order(layout.columns, rows.X.shape[1]))
        norms = per_output(norm, "norm", outputs, targets)
        if not model and kernel is None and norm is not None:
            raise ValueError(
                "A norm belongs to a kernel, and this predictor has none. Pass kernel=."
            )
        if validation is None and residual_range is not None:
            raise ValueError("residual_range needs runs to measure. Pass validation=(X, y) too.")

        unseen = None
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
                raise TypeError(f"validation is {validation!r:.60}. Pass (X, y), or (X, y, noise).")
            names = ("validation X", "validation y", "validation noise")
            parts = pair_rows(**dict(zip(names, (*validation, None), strict=False)))
            unseen = _Table.parse(parts, model, layout, "validation", missing)
            require_unseen(unseen.X, unseen.y, (rows.X, rows.y), distribution)
            posterior: Any = model and model._contents.posterior
            if hasattr(posterior, "X"):
                require_unseen(unseen.X, unseen.y, (posterior.X, posterior.y), distribution)

        frame = None if model else get_frame_factory(tables[0])
        return cls(
            model, None if model else Foreign(predictor, 0, outputs, frame), rows, unseen,
            layout.columns, layout.targets, distribution,
            *_kernel_of_the_norm(kernel, model, rows.X, distribution),
            norms, per_output(residual_range, "residual_range", outputs, targets), confidence,
        )  # fmt: skip

    @property
    def X(self) -> Array:
        return self.rows.X

    @property
    def y(self) -> Array:
        return self.rows.y

    def of_output(self, k: int) -> "Request":
        if self.y.shape[1] == 1:
            return self
        return replace(
            self,
            model=self.model and self.model.output(k),
            foreign=self.foreign and replace(self.foreign, output=k),
            rows=self.rows.of_output(k),
            validation=self.validation and self.validation.of_output(k),
            targets=self.targets and (self.targets[k],),
            norms=self.norms[k : k + 1],
            residual_ranges=self.residual_ranges[k : k + 1],
        )

    @cached_property
    def own_rows(self) -> bool:
        posterior = self.model and self.model._contents.posterior
        return bool(posterior and posterior.has_rows(self.X, self.y))

    def known_noise(self) -> Noise | None:
        if self.rows.noise or not self.model:
            return self.rows.noise
        contents = self.model._contents
        noise = contents.noise
        if contents.noise_models and not (noise and self.own_rows):
            return Noise(frozen(self.model.noise_at(self.X)[:, None]), "estimated")
        if noise is None:
            contents.require_rows_saved("Noise that differs between rows", "Pass noise=.")
        if noise is None and contents.posterior:
            raise ValueError(
                "The model had a noise level per row, and too many rows to keep them. Pass noise=."
            )
        if noise and len(noise.levels) > 1 and noise.kind == "rms_bound":
            raise ValueError(
                "The model's rows came with different noises. Pass noise= for them all."
            )
        if noise and len(noise.levels) > 1 and not self.own_rows:
            raise ValueError(
                "The model has one noise level per training row, and these are other rows or in "
                "another order. Pass noise= for them."
            )
        return noise

    def subject(self) -> Subject:
        predictor = self.model or self.foreign
        assert predictor is not None
        return Subject(predictor, np.array([self.X.min(axis=0), self.X.max(axis=0)]))

    def validation_rows(self, subject: Subject, noise: Noise) -> Validation | None:
        """Without a noise of their own, they take that of the fitted rows if it carries over."""
        if (rows := self.validation) is None:
            return None
        own = rows.noise or (noise if len(noise.levels) == 1 else None)
        if own is None and self.model and self.model._contents.noise_models and not noise.stated:
            own = Noise(frozen(self.model.noise_at(rows.X)[:, None]), "estimated")
        return Validation(
            rows.X, rows.y[:, 0], own, rows.y[:, 0] - subject.predictor.predict(rows.X)
        )
