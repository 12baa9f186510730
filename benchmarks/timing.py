"""Timing and printing, shared by the benchmarks."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(job: Callable[[], T], budget: float = 1.0) -> tuple[float, T]:
    """Return the shortest time of as many runs as start within `budget` seconds, and a result."""
    time.sleep(0.15)  # The last library's idle threads spin for a while.
    best, deadline = float("inf"), time.perf_counter() + budget
    while time.perf_counter() < deadline:
        result = None  # Frees the last one, which would count in the peak memory.
        start = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - start)
    return best, result


def duration(seconds: float) -> str:
    unit, name = next(
        (u, n)
        for u, n in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
        if seconds >= u or n == "ns"
    )
    return f"{float(f'{seconds / unit:.3g}'):g} {name}"


def amount(size: float) -> str:
    """Show a number of bytes."""
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else "< 1 MB"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
