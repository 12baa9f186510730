"""Lets Ctrl-C through during a long call into LAPACK or another compiled library."""

import atexit
import contextvars
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, ParamSpec, TypeVar

from ._arrays import Array, Indices

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_POLL_SECONDS = 0.1
_QUICK_SORT = 10**6
_running: set[Future[Any]] = set()


def _finish_running_calls() -> None:
    """OpenBLAS shuts down at a fork and at exit, and hangs or crashes if a call is inside it."""
    wait(_running.copy())


@atexit.register
def _finish_at_exit() -> None:
    # A script that Ctrl-C ended dies of the signal, with no shutdown of OpenBLAS.
    if hasattr(sys, "ps1") or getattr(sys, "last_type", None) is not KeyboardInterrupt:
        _finish_running_calls()


os.register_at_fork(before=_finish_running_calls, after_in_child=_running.clear)


def exit_if_a_call_is_running(status: int) -> None:
    """For the command line, which has nothing to gain by waiting for an interrupted call."""
    if _running:
        sys.stdout.flush()
        os._exit(status)


def interruptibly(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Call `function` on a thread of its own, which costs about 0.1 ms, and wait for it.

    It must release the GIL and change nothing that it is given, because after Ctrl-C it runs on
    to its end in the background.
    """
    if threading.current_thread() is not threading.main_thread():
        return function(*args, **kwargs)
    outcome: Future[_Result] = Future()

    def run() -> None:
        _running.add(outcome)
        outcome.add_done_callback(_running.discard)
        try:
            outcome.set_result(function(*args, **kwargs))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    while not outcome.done():  # A signal that reaches another thread does not end a wait.
        wait([outcome], _POLL_SECONDS)
    return outcome.result()


def argsort(values: Array) -> Indices:
    return interruptibly(values.argsort) if values.size > _QUICK_SORT else values.argsort()
