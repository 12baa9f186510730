"""What the plots share: panels, colours, names and samples of rows."""

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Indices, counted, find_columns
from .._model import Model
from .._pairing import pair_rows

if TYPE_CHECKING:
    from .._certifying.certificate import Certificate
    from ._figure import Figure

Choice = Sequence[int | str] | int | str | None

BLUE, ORANGE, GREY = "#1f66a8", "#d1600b", "#6b7280"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Keeps a $ or _ in a user's name from being read as a formula."""
MOST_PANELS = 24
MOST_POINTS = 2000
_LONGEST_NAME = 30


def new_figure(width: float, height: float) -> "Figure":
    from ._figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def tidy(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    for axis in axes.xaxis, axes.yaxis:
        axis.get_offset_text().set_fontsize(8)


def panels(
    count: int, size: tuple[float, float], across: int, sharey: bool = False
) -> tuple["Figure", list[Any]]:
    """Return a figure and `count` panels in even rows. One alone is drawn larger."""
    rows = math.ceil(count / across)
    columns = math.ceil(count / rows)
    width, height = (6.0, 3.6) if count == 1 else size
    figure = new_figure(max(columns * width, 6), rows * height + 0.7)
    cells = [*figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat]
    for unused in cells[count:]:
        unused.remove()
    for axes in cells[:count]:
        tidy(axes)
    return figure, cells[:count]


def finish(figure: "Figure", title: str, remarks: Sequence[str] = ()) -> "Figure":
    """Add the title, and one legend for all panels."""
    heading = "\n".join([title, *(f"({remark})" for remark in remarks if remark)])
    figure.suptitle(heading, fontsize=11, **LITERAL)
    entries = {
        text: handle
        for axes in figure.axes
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        across = 2 if figure.get_figwidth() < 9 else 3
        figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=across,
            frameon=False,
            fontsize=9,
        )
    return figure


def label(name: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= _LONGEST_NAME else f"{text[:17]}…{text[-12:]}"


def wrapped(name: str) -> str:
    """Return a label in up to two lines, for a narrow panel."""
    text = label(name)
    if len(text) <= 18:
        return text
    gaps = [k + 1 for k, letter in enumerate(text[:20]) if letter in " _…" and k > len(text) - 20]
    cut = min(gaps, key=lambda k: abs(2 * k - len(text)), default=len(text) // 2)
    return f"{text[:cut]}\n{text[cut:]}"


def choose(choice: Choice, names: Sequence[str], argument: str, most: int) -> tuple[list[int], str]:
    """Return the positions to draw, and a remark if the default leaves some out."""
    if choice is None:
        remark = f"the first {most} of {len(names)} {argument}" if len(names) > most else ""
        return [*range(min(most, len(names)))], remark
    items = [choice] if isinstance(choice, str | int | np.integer) else list(choice)
    positions = [
        find_columns([item], names, "The data")[0]
        if isinstance(item, str)
        else operator.index(item)
        for item in items
    ]
    if not 0 < len(positions) <= 2 * most or not all(0 <= j < len(names) for j in positions):
        raise ValueError(
            f"{argument} is {choice!r:.60}. Pass up to {2 * most} names, or positions from 0 to "
            f"{len(names) - 1}."
        )
    return positions, ""


def some_rows(count: int, most: int = MOST_POINTS) -> tuple[Indices, str]:
    """Return the same sample of rows on every call, and a remark if it is not all of them."""
    if count <= most:
        return np.arange(count), ""
    rows = np.sort(np.random.default_rng(0).choice(count, most, replace=False))
    return rows, f"{most:,} of {counted(count, 'row')}"


def dots(count: int) -> dict[str, Any]:
    """Return a style for a scatter of this many points."""
    size, alpha = (
        np.interp(np.log(count), np.log([30, MOST_POINTS]), [22, 4]),
        0.5 + (count < 300) / 4,
    )
    return {"s": size, "alpha": alpha, "linewidths": 0, "rasterized": count > 300}


def require_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"model is {model!r:.60}. Pass a koksma.Model.")
    return model


def as_runs(model: Model, X: Any, y: Any) -> tuple[Array, Array]:
    """Return X and y with their columns in the model's order."""
    return model._parse_runs(X, y)[:2]


def kept_rows(model: Model) -> Any:
    """Return what holds the X and y that the model was fitted to, or None."""
    posterior = model._contents.posterior
    return getattr(posterior, "kept", posterior)


def typical_points(model: Model, X: ArrayLike | None) -> Array:
    """Return X, or else the rows that the model keeps, or else its centers."""
    if X is not None:
        return model._points(pair_rows(X=X)[0], allow_empty=False)
    model._contents.require_rows_saved("A plot without X", "Pass X.")
    points = getattr(kept_rows(model), "X", model.centers)
    if len(points) == 0:
        raise ValueError("This model has no rows or centers to take a range from. Pass X.")
    return points


def sample(points: Array, most: int = MOST_POINTS) -> Array:
    return points[some_rows(len(points), most)[0]]


def certificates(certificate: Any) -> "list[Certificate]":
    from .._certifying.certificate import Certificate, Certificates

    if not isinstance(certificate, Certificate | Certificates):
        raise TypeError(f"certificate is {certificate!r:.60}. Pass what koksma.certify returns.")
    return list(certificate)
