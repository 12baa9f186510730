"""Loads the build of the C++ core that suits this CPU."""

import importlib
import importlib.util
import os
import threading
from typing import TYPE_CHECKING

from ._machine import default_thread_limit

__all__ = ["LEVEL", "available_levels", "core", "instruction_set", "thread_count"]


def available_levels() -> list[str]:
    """Return the instruction sets that were built and that this CPU has, slowest first."""
    supported = importlib.import_module("koksma._cpu").supported_levels()
    return [level for level in supported if importlib.util.find_spec(f"koksma._core_{level}")]


def _choose_level() -> str:
    levels = available_levels()
    if not levels:
        raise ImportError(
            "koksma was built only for instruction sets that this CPU lacks. "
            "Install it again without KOKSMA_LEVELS."
        )
    level = os.environ.get("KOKSMA_SIMD", "").lower() or levels[-1]
    if level not in levels:
        raise ImportError(
            f"KOKSMA_SIMD is {level!r}, but this CPU and build offer {', '.join(levels)}. "
            "Choose one of those, or unset it."
        )
    return level


LEVEL = _choose_level()
if TYPE_CHECKING:
    from . import _core as core
else:
    core = importlib.import_module(f"koksma._core_{LEVEL}")
core.start_threading(default_thread_limit(), threading.main_thread().ident or 0)


def instruction_set() -> str:
    """Return the vector instructions in use: "baseline", "avx2" or "avx512"."""
    return LEVEL


def thread_count() -> int:
    """Return the number of threads that a large job started from this thread would use."""
    return core.thread_count()
