"""How the error would change with more runs, or with fewer terms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import as_count, root_mean_square
from .._kernels import Kernel
from .._model import Model
from .._names import target_names
from .._progress import Progress, part_of, progress_bar
from . import _canvas as canvas
from ._canvas import BLUE, GREY, LITERAL, MOST_PANELS, ORANGE, Choice

if TYPE_CHECKING:
    from .._certifying.certificate import Certificate, Certificates
    from ._figure import Figure

_MOST_TERMS = 512


def _logarithmic(axes: Any, counted: str, error: str, name: str | None) -> None:
    """Use logarithmic axes, unless every error is zero."""
    from matplotlib import ticker

    axes.set(xscale="log", xlabel=counted, ylabel=error)
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    if any(np.any(np.asarray(line.get_ydata()) > 0) for line in axes.lines):
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    is_wide = axes.get_gridspec().ncols == 1
    for axis, span in (axes.xaxis, 300 if is_wide else 30), (axes.yaxis, 300):
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and high < span * low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.grid(alpha=0.25)
    if name:
        axes.set_title(canvas.label(name), fontsize=10, **LITERAL)


def error_against_runs(
    certificate: "Certificate | Certificates", *, outputs: Choice = None
) -> "Figure":
    """Plot the certificate's `forecast` of the RMS error, up to 30 times the present runs.

    Parameters
    ----------
    certificate : Certificate
        Its estimate and any proven bound are marked at the present number of runs.
    outputs : list of names or positions, optional
        The default is the first 24.
    """
    parts = canvas.certificates(certificate)
    names = [part.target or f"y{k + 1}" * (len(parts) > 1) for k, part in enumerate(parts)]
    shown, omission = canvas.choose(outputs, names, "outputs", MOST_PANELS)
    figure, cells = canvas.panels(len(shown), (3.5, 2.8), across=3)
    for axes, k in zip(cells, shown, strict=True):
        part, now = parts[k], parts[k].runs
        runs = np.geomspace(max(now / 4, 1), 30 * now, 40)
        axes.plot(
            runs,
            part.forecast(runs),
            "--",
            color=BLUE,
            label="forecast for a kernel fit (an estimate)",
        )
        axes.plot([now], [part.estimate], "o", color=BLUE, label="estimate now")
        if part.error is not None:
            axes.plot([now], [part.error], "v", color=ORANGE, label="proven bound now")
        _logarithmic(axes, "runs", "RMS error", names[k])
    return canvas.finish(figure, "Error against the number of runs", [omission])


def _compressed_errors(
    model: Model, sizes: list[int], moves: int | None, X: Any, report: Progress
) -> Any:
    """Return the terms that each size came to, its proven errors, and those seen at the rows."""
    from .._compressing.compress import compress

    points = canvas.sample(canvas.typical_points(model, X))
    exact, shares = model.predict(points), np.cumsum([0, *sizes]) / sum(sizes)
    found = {}
    for step, n in enumerate(sizes):
        result = compress(
            model, n=n, moves=moves, progress=part_of(report, shares[step], shares[step + 1])
        )
        seen = np.abs(result.model.predict(points) - exact).max(axis=0)
        found[len(result.model.centers)] = np.atleast_1d(result.error), np.atleast_1d(seen)
    return list(found), *np.swapaxes([*found.values()], 0, 1)


def _sizes(sizes: Sequence[int] | None, terms: int) -> list[int]:
    if sizes is None:
        most = max(min(terms * 4 // 5, _MOST_TERMS), 1)
        return np.unique(np.geomspace(max(most / 32, 1), most, 7).round().astype(int)).tolist()
    if np.ndim(sizes) != 1 or len(sizes) == 0:
        raise ValueError(f"sizes is {sizes!r:.60}. Pass a list of numbers of terms.")
    return sorted({as_count(n, "An entry of sizes", least=1) for n in sizes})


def error_against_terms(
    model: Model,
    sizes: Sequence[int] | None = None,
    *,
    moves: int | None = 0,
    X: ArrayLike | None = None,
    outputs: Choice = None,
    progress: Progress | None = None,
) -> "Figure":
    """Plot how far `compress` would move the model, against the number of terms that it keeps.

    A greedy network cannot be compressed, so it gets the least residual of its fit by size.

    Parameters
    ----------
    model : Model
    sizes : list of int, optional
        Each costs one call of `compress`. The default is seven sizes, up to 512.
    moves : int or None
        As in `compress`. None, its default, is several times slower and has smaller errors.
    X : array_like of shape (n, d), optional
        Where the distance is also measured. The default is the model's rows, or else its centers.
    outputs : list of names or positions, optional
        The default is the first 24.
    progress : callable, optional
        As in `compress`.
    """
    names, contents = target_names(canvas.require_model(model)), model._contents
    shown, omission = canvas.choose(outputs, names, "outputs", MOST_PANELS)
    figure, cells = canvas.panels(len(shown), (3.5, 2.8), across=3)
    remarks = [omission]
    if not isinstance(model.kernel, Kernel) and contents.histories:
        title, error = "Residual against the terms of the greedy fit", "RMS residual"
        for axes, k in zip(cells, shown, strict=True):
            history = contents.histories[k]
            terms = np.unique(history.sizes[history.sizes > 0])  # Steps can also drop terms.
            least = [history.residuals[history.sizes <= n].min() for n in terms]
            axes.plot(terms, least, ".-", color=BLUE, label="least reached, at the runs")
    else:
        title, error = "Error of compression against the number of terms", "distance from the model"
        if moves == 0:
            remarks.append("centers not moved; compress moves them, which helps")
        with progress_bar(progress) as report:
            terms, proven, seen = _compressed_errors(
                model, _sizes(sizes, len(model.centers)), moves, X, report
            )
        for axes, k in zip(cells, shown, strict=True):
            axes.plot(terms, proven[:, k], "v-", color=ORANGE, label="proven bound, everywhere")
            axes.plot(terms, seen[:, k], "o-", color=BLUE, label="largest measured, at the runs")
    for axes, k in zip(cells, shown, strict=True):
        if contents.noise and (noise := root_mean_square(contents.noise.of_output(k).levels)) > 0:
            axes.axhline(noise, color=GREY, linestyle=":", label="noise of a run")
        _logarithmic(axes, "terms", error, names[k])
    return canvas.finish(figure, title, remarks)
