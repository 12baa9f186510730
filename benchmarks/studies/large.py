"""Default fits of many rows: their growth, and the sizes at which the solver changes."""

import tempfile
import time
import tracemalloc
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import koksma
from measure import apart
from problems import FUNCTIONS, sample
from timing import duration, row, table, timed

NOISE = 0.05
SWITCHES = [
    ("borehole", NOISE, (10_000, 10_001)),
    ("kink", 0.0, (10_000, 10_001)),
    ("kink", 0.0, (50_000,)),
]


def _fit_mapped(path: Path, n: int) -> tuple[float, float, float, str]:
    rows, tests = np.load(path, mmap_mode="r")[:n], sample("borehole", 1, NOISE)
    tracemalloc.start()  # The resident size would count the file's cached pages too.
    start = time.perf_counter()
    model = koksma.fit(rows[:, :-1], rows[:, -1])
    seconds = time.perf_counter() - start
    return seconds, tests.error(model.predict), tracemalloc.get_traced_memory()[1], model.method


def growth(sizes: tuple[int, ...] = (10**5, 10**6, 10**7)) -> None:
    table("Default fit from a memory map", "Solver", "Time", "Error over the noise", "Arrays held")
    function, d = FUNCTIONS["borehole"]
    rng, noise = np.random.default_rng(1), NOISE * sample("borehole", 1, 0).y_test.std()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npy"
        rows = np.lib.format.open_memmap(path, "w+", np.float64, (max(sizes), d + 1))
        for part in np.array_split(rows, 100):
            part[:, :d] = rng.random((len(part), d))
            part[:, d] = function(part[:, :d]) + noise * rng.standard_normal(len(part))
        rows.flush()
        for n in sizes:
            seconds, error, peak, method = apart(_fit_mapped, path, n)
            row(method, duration(seconds), f"{error / noise:.4f}", f"{peak / 1e6:.0f} MB")


def across_the_switches(cases: Sequence[tuple[str, float, tuple[int, ...]]] = SWITCHES) -> None:
    table("Default fit where the solver changes", "Function", "Noise", "Solver", "Time", "Error")
    for name, noise, sizes in cases:
        data = sample(name, max(sizes), noise)
        for n in sizes:
            seconds, model = timed(partial(koksma.fit, data.X[:n], data.y[:n]))
            error = data.error(model.predict) / data.y_test.std()
            row(name, f"{noise:.0%}", model.method, duration(seconds), f"{error:.2e}")


def run() -> None:
    growth()
    across_the_switches()
