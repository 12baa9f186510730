"""A progress bar on stderr, for jobs that last and that someone is watching."""

import contextlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

Progress = Callable[[float, str], None]
"""Told the rough share of the work that is done, and the name of the next step."""

_QUIET_SECONDS = 1.0
_one_bar = threading.Lock()


def quiet(share: float, step: str) -> None:
    pass


def part_of(report: Progress, start: float, end: float) -> Progress:
    """Return the callback for a step that covers the shares from `start` to `end`."""
    return lambda share, step: report(start + share * (end - start), step)


def _is_watched() -> bool:
    if "ipykernel" in sys.modules:  # In a notebook, rich draws on a widget.
        return importlib.util.find_spec("ipywidgets") is not None
    return sys.stderr is not None and sys.stderr.isatty()


class _LateBar:
    """Remembers the last report, so that a short job never imports rich."""

    def __init__(self) -> None:
        self._state: dict[str, Any] = {"completed": 0.0, "description": "Working"}
        self._bar: Any = None

    def report(self, share: float, step: str) -> None:
        self._state = {"completed": share, "description": step}
        if self._bar:
            self._bar.update(self._bar.task_ids[0], **self._state)

    def show(self) -> None:
        from rich import console, progress

        bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(total=1, **self._state)
        self._bar = bar
        bar.start()

    def hide(self) -> None:
        if self._bar:
            self._bar.stop()


@contextlib.contextmanager
def progress_bar(callback: Progress | None = None) -> Iterator[Progress]:
    """Yield `callback`, or else one that draws a bar once the job has lasted a second.

    Nothing is drawn unless stderr is a terminal or a notebook, or while another bar is open.
    """
    if not _is_watched() or not _one_bar.acquire(blocking=False):
        yield callback or quiet
        return
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(_one_bar.release)
        if callback:  # It stands in for the bars of inner jobs too.
            yield callback
            return
        bar = _LateBar()
        delay = threading.Timer(_QUIET_SECONDS, bar.show)
        delay.start()
        for step in (bar.hide, delay.join, delay.cancel):
            cleanup.callback(step)
        yield bar.report
