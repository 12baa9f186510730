"""A model's predictions: against the runs, and along each input."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, root_mean_square
from .._model import Model
from .._names import input_names, target_names
from . import _canvas as canvas
from ._canvas import BLUE, GREY, LITERAL, MOST_PANELS, ORANGE, Choice

if TYPE_CHECKING:
    from .._certifying.certificate import Certificate, Certificates
    from ._figure import Figure

_STEPS = 101


def _residuals(model: Model, X: Any, y: Any) -> tuple[Array, Array, bool, str]:
    """Return a sample of observed values, their residuals, whether left out, and a remark."""
    if (X is None) != (y is None):
        raise ValueError("Only one of X and y was given. Pass both, or neither.")
    posterior, kept = model._contents.posterior, canvas.kept_rows(model)
    runs = None if X is None else canvas.as_runs(model, X, y)
    try:
        if runs is None or (kept and posterior and posterior.has_rows(*runs)):
            residuals = model.leave_one_out()
            rows, remark = canvas.some_rows(len(residuals))
            return kept.y[rows], residuals.reshape(kept.y.shape)[rows], True, remark
    except ValueError as error:
        if runs is None:
            raise ValueError(f"{error} Or pass X and y, to plot plain predictions.") from None
    rows, remark = canvas.some_rows(len(runs[0]))
    points, values = runs[0][rows], runs[1][rows]
    return values, values - model.predict(points).reshape(values.shape), False, remark


def leave_one_out(
    model: Model, X: ArrayLike | None = None, y: ArrayLike | None = None, *, outputs: Choice = None
) -> "Figure":
    """Plot each run's prediction from the other runs against its observed value, and the residual.

    Parameters
    ----------
    model : Model
    X, y : array_like, optional
        Needed where `model.leave_one_out` does not apply, as for greedy, constrained and very large
        fits. For those, and for rows other than the model's own, plain predictions are drawn, and
        the title says so.
    outputs : list of names or positions, optional
        The default is the first 6.
    """
    names = target_names(canvas.require_model(model))
    shown, omission = canvas.choose(outputs, names, "outputs", 6)
    figure, cells = canvas.panels(2 * len(shown), (4.2, 3.3), across=2)
    observed, residuals, is_left_out, sampling = _residuals(model, X, y)
    style = {"color": BLUE, **canvas.dots(len(observed))}
    for k, left, right in zip(shown, cells[::2], cells[1::2], strict=True):
        name, predicted = canvas.label(names[k]), observed[:, k] - residuals[:, k]
        ends = [observed[:, k].min(), observed[:, k].max()]
        left.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)
        left.scatter(observed[:, k], predicted, **style)
        left.set_xlabel(f"observed {name}", **LITERAL)
        left.set_ylabel("predicted")
        right.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        right.scatter(predicted, residuals[:, k], **style)
        right.set_xlabel(f"predicted {name}", **LITERAL)
        right.set_ylabel("observed − predicted")
        spread = root_mean_square(residuals[:, k])
        right.set_title(f"RMS {spread:.3g}, noise included", fontsize=9, loc="right")
    title = "Leave-one-out predictions" if is_left_out else "Predictions"
    caution = "" if is_left_out else "no row was left out, so any that were fitted look too good"
    return canvas.finish(figure, f"{title} against observed values", [caution, sampling, omission])


def _ranges(model: Model, points: Array) -> tuple[Array, Array]:
    """Return the limits of the stated inputs where they are finite, and else of the points."""
    lows, highs, inputs = points.min(axis=0), points.max(axis=0), model._contents.inputs
    if inputs is None:
        return lows, highs
    stated = np.array([inputs.lows, inputs.highs])
    lows, highs = np.where(np.isfinite(stated), stated, [lows, highs])
    return lows, highs


def _line(through: Array, axis: int, steps: Array) -> Array:
    points = np.tile(through, (len(steps), 1))
    points[:, axis] = steps
    return points


def slices(
    model: Model,
    certificate: "Certificate | Certificates | None" = None,
    *,
    X: ArrayLike | None = None,
    at: Any = None,
    output: int | str = 0,
    columns: Choice = None,
) -> "Figure":
    """Plot the model along each input, with the others held fixed.

    A fitted model gets a band of two standard deviations, which is an estimate.

    Parameters
    ----------
    model : Model
    certificate : Certificate, optional
        If it has a norm, its `band` is drawn too, which is a bound.
    X : array_like of shape (n, d), optional
        The runs, which are marked on each axis and give its range unless the model has `inputs`.
        The default is the model's rows, or else its centers.
    at : one point, optional
        Where the other inputs are held. The default is the median of each.
    output : name or position
    columns : list of names or positions, optional
        The inputs to draw. The default is all, or the 24 along which the model changes most.
    """
    targets, d = target_names(canvas.require_model(model)), model._contents.dimension
    [k], _ = canvas.choose([output], targets, "output", 1)
    names, single = input_names(model.columns, d), model.output(k)
    points = canvas.typical_points(model, X)
    middle = (
        np.median(canvas.sample(points, 20_000), axis=0)
        if at is None
        else model._evaluator.one_point(at)
    )
    steps = np.linspace(*_ranges(model, points), _STEPS).T
    shown, omission = canvas.choose(columns, names, "columns", MOST_PANELS)
    if omission:
        swings = [np.ptp(single.predict(_line(middle, j, steps[j, ::10]))) for j in range(d)]
        shown = sorted(np.argsort(swings)[-MOST_PANELS:].tolist())
        omission = f"the {MOST_PANELS} of {d} along which it changes most"
    figure, cells = canvas.panels(len(shown), (2.6, 2.2), across=4, sharey=True)

    queries = np.vstack([_line(middle, j, steps[j]) for j in shown])
    bands = []
    parts = [] if certificate is None else canvas.certificates(certificate)
    if parts and (own := parts[k if len(parts) > 1 else 0]).norm is not None:
        text = "bound, under the certificate's assumptions"
        bands.append((own.band(queries), {"color": ORANGE, "alpha": 0.18, "label": text}))
    if single._contents.posterior is not None:
        text = "± 2 standard deviations (an estimate)"
        std = single.predict(queries, return_std=True)[1]
        bands.append((2 * std, {"color": BLUE, "alpha": 0.25, "label": text}))

    values, marks = single.predict(queries), canvas.sample(points, 300)
    for panel, (axes, j) in enumerate(zip(cells, shown, strict=True)):
        part = slice(panel * _STEPS, (panel + 1) * _STEPS)
        axes.plot(steps[j], values[part], color=BLUE, label="model")
        for widths, style in bands:
            edges = values[part] - widths[part], values[part] + widths[part]
            axes.fill_between(steps[j], *edges, linewidth=0, **style)
        axes.plot(middle[j], single(middle), "o", color=BLUE, markersize=4)
        rug = np.unique(marks[:, j])
        axes.plot(
            rug,
            0 * rug + 0.015,
            "|",
            color=GREY,
            markersize=5,
            markeredgewidth=0.4,
            transform=axes.get_xaxis_transform(),
        )
        axes.locator_params(axis="x", nbins=4)
        axes.set_xlabel(canvas.label(names[j]), fontsize=9, **LITERAL)
        if axes.get_subplotspec().is_first_col():
            axes.set_ylabel(canvas.label(targets[k]), fontsize=9, **LITERAL)
    held = f", with the others at {'their medians' if at is None else 'the dot'}" if d > 1 else ""
    return canvas.finish(figure, f"The model along each input{held}", [omission])
