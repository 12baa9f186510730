"""One HTML file with a fit's certificate and pictures. It has no scripts and loads nothing."""

import base64
import contextlib
import io
import re
import threading
import warnings
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .._atomic import FilePath, replacing
from .._kernels import Kernel
from .._model import Model
from .._names import input_names, target_names
from .._progress import Progress, part_of, progress_bar
from .._summary import describe_fit, input_rows, list_statements, target_facts
from . import _canvas as canvas
from ._design import design
from ._errors import error_against_runs, error_against_terms
from ._predictions import leave_one_out, slices

if TYPE_CHECKING:
    from .._certifying.certificate import Certificate, Certificates
    from ._figure import Figure

_MAX_SLICED_OUTPUTS = 12
_settings_lock = threading.Lock()
_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2937; background: white;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem }
h2 { font-size: 1.3rem; margin-top: 2.5rem; border-bottom: 1px solid #d1d5db }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
.numbers { overflow-x: auto; margin: 1rem 0 }
.numbers :is(th, td) { padding: 0.2rem 0.8rem; text-align: right; border-bottom: 1px solid #e5e7eb }
.numbers :is(th, td):first-child { text-align: left; padding-left: 0 }
figure { margin: 1.5rem 0; break-inside: avoid }
img { display: block; max-width: 100%; margin: auto }
figcaption { color: #4b5563; font-size: 0.9rem; max-width: 46rem; margin: 0.5rem auto }
</style>"""
_CAPTIONS = {
    "slices": "The dot is where the other inputs are held, and the ticks on each axis are runs. A "
    "wide band means that few runs lie near this line; a narrow one may hide behind it.",
    "runs": "Points on the diagonal are predicted well. A pattern in the residuals is structure "
    "that the model misses; a funnel is noise that varies.",
    "forecast": "What more runs, spread like the present ones, are likely to gain.",
    "terms": "Fewer terms make the model faster. Below the dotted line, they cost less than the "
    "noise of one run.",
    "design": "Gaps are places where the model has to guess. Stripes and diagonals mean that "
    "inputs took few values, or varied together.",
}


def is_page(start: bytes) -> bool:
    """Whether a file that begins with these bytes was written by `page`."""
    return start.startswith(_HEAD[: _HEAD.index("<style>")].encode())


@contextlib.contextmanager
def _use_browser_fonts() -> Iterator[None]:
    """Leave the text of an SVG to the browser, which has the glyphs that matplotlib lacks.

    `catch_warnings` and `rc_context` would restore all filters and settings, and so undo those
    that other threads change meanwhile. This restores only its own, and its filter matches only
    warnings from calls in this module.
    """
    import matplotlib

    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "koksma"}
    pattern = re.compile("Glyph .* missing from|Matplotlib currently does not")
    entry = ("ignore", pattern, UserWarning, re.compile(re.escape(__name__) + "$"), 0)
    with _settings_lock:
        filters: Any = warnings.filters
        previous = {name: matplotlib.rcParams[name] for name in settings}
        try:
            filters.insert(0, entry)
            matplotlib.rcParams.update(settings)
            yield
        finally:
            matplotlib.rcParams.update(previous)
            with contextlib.suppress(ValueError):  # Another thread may have reset the filters.
                filters.remove(entry)


def _picture(figure: "Figure", kind: str) -> str:
    file = io.BytesIO()
    with _use_browser_fonts():
        # Left to savefig, the layout would cost a second drawing of the whole figure.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(file, format="svg", dpi=160, metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    image = f'<img alt="{escape(figure.get_suptitle())}" src="{source}">'
    return f"<figure>{image}<figcaption>{_CAPTIONS[kind]}</figcaption></figure>"


def _table(rows: list[list[str]]) -> str:
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th", *["td"] * (len(rows) - 1)], strict=True)
    )
    return f'<div class="numbers"><table><tr>{"</tr><tr>".join(lines)}</tr></table></div>'


def _sections(
    model: Model, X: Any, y: Any, certificate: Any, data: dict[str, Any], report: Progress
) -> Iterator[str]:
    yield _table(input_rows(data))
    yield from (f"<p>{escape(line)}</p>" for line in list_statements(data))
    parts = canvas.certificates(certificate)
    for k, (target, part) in enumerate(zip(data["targets"], parts, strict=True)):
        report(0.3 * k / len(parts), "Drawing")
        yield f"<h2>Target: {escape(target['name'])}</h2>"
        facts = (f"{label}: {text}" for label, text in target_facts(target))
        yield f"<p>{'<br>'.join(map(escape, facts))}</p>"
        yield part._repr_html_()
        if k < _MAX_SLICED_OUTPUTS:
            yield _picture(slices(model, certificate, X=X, output=k), "slices")
    report(0.3, "Drawing")
    yield "<h2>How well it predicts the runs</h2>"
    yield _picture(leave_one_out(model, X, y), "runs")
    yield "<h2>With more runs</h2>"
    try:
        yield _picture(error_against_runs(certificate), "forecast")
    except ValueError as too_few_runs:
        yield f"<p>{escape(str(too_few_runs))}</p>"
    if len(model.centers) > 1 and (isinstance(model.kernel, Kernel) or model.history):
        yield "<h2>With fewer terms</h2>"
        yield _picture(error_against_terms(model, X=X, progress=part_of(report, 0.4, 0.8)), "terms")
    report(0.8, "Drawing")
    yield "<h2>Where the runs are</h2>"
    yield _picture(design(X, [axis["name"] for axis in data["inputs"]]), "design")


def page(
    model: Model,
    X: Any,
    y: Any,
    certificate: Any,
    data: dict[str, Any],
    title: str,
    report: Progress,
) -> bytes:
    """Return the page, given the rows as arrays in the model's order and their `describe_fit`."""
    heading = f"<title>{escape(title)}</title>\n<h1>{escape(title)}</h1>"
    parts = [_HEAD, heading, *_sections(model, X, y, certificate, data, report), "</html>\n"]
    return "\n".join(parts).encode(errors="replace")


def report(
    path: FilePath,
    model: Model,
    X: ArrayLike,
    y: ArrayLike,
    certificate: "Certificate | Certificates | None" = None,
    *,
    title: str = "Report of a fit",
) -> None:
    """Write the certificate and every plot to one self-contained HTML page.

    If writing fails, an existing file stays as it was.

    Parameters
    ----------
    path : str or path
    model : Model
    X, y : array_like
        The rows that the model was fitted to.
    certificate : Certificate, optional
        The default is `certify(model, X, y)`.
    title : str
    """
    from .._certifying.certify import certify
    from . import _figure  # noqa: F401  A missing matplotlib is reported before any work.

    points, values = canvas.as_runs(canvas.require_model(model), X, y)
    with replacing(path) as file, progress_bar() as progress:
        certificate = certify(model, X, y) if certificate is None else certificate
        names = input_names(model.columns, points.shape[1]), target_names(model)
        data = describe_fit(model, canvas.certificates(certificate), points, values, *names)
        file.write(page(model, points, values, certificate, data, title, progress))
