"""Each hot loop beside what one core could do at best."""

import ctypes
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import koksma
from contest import Job
from koksma._large.basis import Basis
from measure import apart
from problems import cube
from scoreboard import LEVELS
from timing import row, table, timed

_FLAGS = {"avx2": "-march=x86-64-v3", "avx512": "-march=x86-64-v4"}
_FMA, _MINIMUM = "multiply_add", "minimum_and_product"


def _loops() -> Iterator[tuple[str, str, str, float, Job]]:
    """Yield a name, what is counted, the probe that limits it, the count and the job."""
    n, d, m = 1200, 8, 4800
    X, Z, y = cube(n, d), cube(m, d, seed=1), np.sin(cube(n, d).sum(axis=1))
    for kernel, more in (koksma.Gaussian(1.0), 14), (koksma.Matern(2.5, 1.5), 17):
        job = partial(koksma.Model(kernel, X, y).predict, Z)
        yield f"Prediction, {kernel.family}", f"d + {more} per pair", _FMA, n * m * (d + more), job

    wide = cube(2000, 64)
    pairs = len(wide) ** 2 / 2 * 64
    job = partial(koksma.prefix_discrepancies, wide)
    yield "Pair loop, anchored", "a minimum and a product per pair and axis", _MINIMUM, pairs, job
    job = partial(koksma.prefix_discrepancies, wide, kind="wraparound")
    yield "Pair loop, wraparound", "3 per pair and axis", _FMA, 3 * pairs, job

    given = partial(koksma.fit, kernel=koksma.Gaussian(0.5))
    job = partial(given, Z, Z[:, 0], solver=koksma.Tikhonov(1e-6))
    yield "Cholesky factorization", "N³/6", _FMA, m**3 / 6, job
    job = partial(given(X, y, solver=koksma.Tikhonov(1e-6)).predict, Z, return_std=True)
    yield "Triangular solves", "N²/2 per point", _FMA, n**2 / 2 * m, job
    job = partial(Basis(koksma.Gaussian(0.5), X).summarize, Z, Z[:, :1], np.ones(m))
    yield "Low-rank sums", "rank² per row", _FMA, m * n**2, job


def _rows(level: str) -> list[tuple[str, ...]]:
    source = Path(__file__).with_name("peaks.c")
    build = ["gcc", "-O2", _FLAGS[level], "-shared", "-fPIC", source, "-o", "peaks.so"]
    subprocess.run(build, check=True)
    probes, rows = ctypes.CDLL("./peaks.so"), []
    with threadpool_limits(1):
        for name, counted, probe, count, job in _loops():
            seconds, done = timed(partial(probes[probe], ctypes.c_long(10**6)), 0.2)
            rate, limit = count / timed(job)[0], done / seconds
            rows.append(
                (name, counted, f"{rate / 1e9:.1f}", f"{limit / 1e9:.1f}", f"{rate / limit:.0%}")
            )
    return rows


def run() -> None:
    for level in (level for level in LEVELS if level in _FLAGS):
        columns = "Loop", "Multiply-adds counted", "Per ns", "Limit", "Share"
        table(f"Hot loops on one core, {level}", *columns)
        for cells in apart(_rows, level, level=level):
            row(*cells)
