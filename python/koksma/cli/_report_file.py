"""The --report option of fit and certify."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from .._model import Model
from .._progress import Progress
from ._guards import OutputKind
from ._output import open_output
from ._runs import Runs

WritePage = Callable[[Model, Runs, Any, dict[str, Any], Progress], None]


@contextlib.contextmanager
def report_file(path: str | None, force: bool) -> Iterator[WritePage]:
    """Yield a function that writes the page. What would stop it is reported before any work."""
    if path is None:
        yield lambda *_: None
        return
    from ..plots import _figure, _page  # noqa: F401

    kind = OutputKind("a koksma report", lambda file: _page.is_page(file.read(1000)))
    with open_output(path, kind, force) as file:

        def write(
            model: Model, runs: Runs, certificate: Any, data: dict[str, Any], report: Progress
        ) -> None:
            title = f"Fit of {os.path.basename(runs.table.source)}"
            file.write(_page.page(model, runs.X, runs.y, certificate, data, title, report))

        yield write
