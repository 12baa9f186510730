"""A set of points, seen along each axis and each pair of axes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import as_points, column_names, counted
from .._names import input_names
from .._pairing import pair_rows
from . import _canvas as canvas
from ._canvas import BLUE, GREY, LITERAL, Choice

if TYPE_CHECKING:
    from ._figure import Figure

_MOST_AXES = 8


def design(
    points: ArrayLike,
    names: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    existing: ArrayLike | None = None,
    columns: Choice = None,
) -> "Figure":
    """Plot the points' projections: a histogram for each axis, and a scatter for each pair.

    Parameters
    ----------
    points : array_like of shape (n, d)
        At most 2,000 of them are drawn.
    names : list of str, or the dict of `inputs`, optional
        The default is a data frame's column names.
    existing : array_like of shape (m, d), optional
        Earlier runs, drawn in grey behind the points.
    columns : list of names or positions, optional
        The axes to draw. The default is the first 8.
    """
    [points], [existing] = pair_rows(points=points), pair_rows(existing=existing)
    every = as_points(points, "points")
    rows, sampling = canvas.some_rows(count := len(every))
    new = every[rows]
    d, given = new.shape[1], column_names(points) if names is None else tuple(names)
    if given and (len(given) != d or not all(isinstance(name, str) for name in given)):
        raise ValueError(f"names is {names!r:.60}. Pass one name for each of the {d} columns.")
    labels = input_names(given, d)
    shown, omission = canvas.choose(columns, labels, "columns", _MOST_AXES)
    layers = [(new, BLUE, "")]
    if existing is not None:
        old = as_points(existing, "existing", dimension=d, columns=given)
        layers = [(canvas.sample(old), GREY, "earlier runs"), (new, BLUE, "new runs")]

    side = max(5.5, 1.35 * len(shown))
    figure = canvas.new_figure(side, side + 0.3 if len(shown) > 1 else 3.5)
    grid = figure.add_gridspec(len(shown), len(shown))
    together = np.vstack([layer for layer, _, _ in layers])
    style, bins = canvas.dots(len(together)), int(np.clip(np.sqrt(len(together)), 4, 20))
    style["s"] *= min(1, 3.5 / len(shown))
    diagonal: list[Any] = []
    for row, i in enumerate(shown):
        for column, j in enumerate(shown[: row + 1]):
            axes = figure.add_subplot(
                grid[row, column], sharex=diagonal[column] if column < row else None
            )
            canvas.tidy(axes)
            axes.locator_params(nbins=3)
            if column == row:
                diagonal.append(axes)
                _histogram(axes, [layer[:, j] for layer, _, _ in layers], layers, bins)
            else:
                for layer, colour, _ in layers:
                    axes.scatter(layer[:, j], layer[:, i], color=colour, **style)
            # Ticks take most of the time to draw, so only the outer panels have any.
            axes.xaxis.set_visible(row == len(shown) - 1)
            axes.yaxis.set_visible(column == 0 < row)
            if axes.xaxis.get_visible():
                axes.set_xlabel(canvas.wrapped(labels[j]), fontsize=8, **LITERAL)
            if axes.yaxis.get_visible():
                axes.set_ylabel(canvas.wrapped(labels[i]), fontsize=8, **LITERAL)
    figure.align_labels()
    return canvas.finish(figure, f"Projections of {counted(count, 'point')}", [sampling, omission])


def _histogram(axes: Any, values: list[Any], layers: list[Any], bins: int) -> None:
    low, high = min(map(np.min, values)), max(map(np.max, values))
    margin = 0 if high - low > 1e-12 * abs(high) else max(abs(high), 1) / 20
    edges, below = np.linspace(low - margin, high + margin, bins + 1), np.zeros(bins)
    for column, (_, colour, text) in zip(values, layers, strict=True):
        top = below + np.histogram(column, edges)[0]
        axes.stairs(top, edges, baseline=below, fill=True, color=colour, alpha=0.45, label=text)
        below = top
    axes.use_sticky_edges = False
    axes.set_ylim(0, 1.1 * below.max())
    axes.spines["left"].set_visible(False)
