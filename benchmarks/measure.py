"""Measures one entrant of a contest in a process of its own. Memory is read from Linux's /proc."""

import ctypes
import importlib
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from contest import Contest, Job
from timing import timed

_BUDGET = 0.3
_LONGEST_ON_ONE_THREAD = {"koksma": 15.0, "peer": 1.0}
"""Seconds on all threads. A peer is also tried on one, as that is often its best on small jobs."""

# A child's peak starts at its parent's size, so commands are started by a small process.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, stdout=open(sys.argv[1], "wb"))
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
print(json.dumps([time.perf_counter() - start, peak]))
"""


@dataclass(frozen=True)
class Record:
    seconds: float
    """On all threads."""
    one_thread: float | None
    memory: float
    """The peak in bytes, over what the prepared process held. For a command, its whole peak."""
    score: Any


class Command:
    """A job that runs Python with these arguments. Its result is the file of its output."""

    def __init__(self, *arguments: object) -> None:
        self._arguments = [sys.executable, *map(str, arguments)]

    def __call__(self, threads: int | None = None) -> tuple[float, float, Path]:
        limit = {"OMP_NUM_THREADS": str(threads)} if threads else {}
        launch = [sys.executable, "-S", "-c", _LAUNCHER, "output", *self._arguments]
        runs: list[list[float]] = []
        while len(runs) < 5 and sum(seconds for seconds, _ in runs) < 1:
            runs.append(json.loads(subprocess.check_output(launch, env=os.environ | limit)))
        seconds, peak = min(runs)
        return seconds, peak, Path("output")


def _status(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def time_and_memory(job: Job, threads: int | None = None) -> tuple[float, float, Any]:
    if isinstance(job, Command):
        return job(threads)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _status("VmRSS")
    with threadpool_limits(threads):
        seconds, result = timed(job, _BUDGET)
    return seconds, max(_status("VmHWM") - before, 0), result


def _record(contest: Contest, size: int, jobs: list[Job], longest: float) -> Record:
    runs = [(*time_and_memory(job), job) for job in jobs]
    seconds, memory, result, job = min(runs, key=lambda run: run[0])
    score = contest.error or contest.values
    outcome = score(size, result) if score else None
    one_thread = time_and_memory(job, 1)[0] if seconds < longest else None
    return Record(seconds, one_thread, memory, outcome)


def _records(module: str, index: int, peer: int | None) -> dict[int, Record]:
    warnings.simplefilter("ignore")
    contest: Contest = importlib.import_module(module).CONTESTS[index]
    entrant = contest if peer is None else contest.peers[peer]
    longest = _LONGEST_ON_ONE_THREAD["koksma" if peer is None else "peer"]
    records = {}
    for size in contest.sizes:
        if peer is None or size <= contest.peers[peer].largest:
            prepared = entrant.prepare(size)
            jobs = prepared if isinstance(prepared, list) else [prepared]
            for job in jobs if not records else []:
                job()  # Imports and compiles what is needed.
            records[size] = _record(contest, size, jobs, longest)
    return records


def _enter(folder: str, level: str | None) -> None:
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Some peers talk as they work.
    if level:
        os.environ["KOKSMA_SIMD"] = level


def apart(function: Callable[..., Any], *arguments: object, level: str | None = None) -> Any:
    """Call a function in a new process and an empty folder, at one of koksma's instruction sets."""
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, _enter, (folder, level)) as pool,
    ):
        return pool.submit(function, *arguments).result()


def measure(
    module: str, index: int, *, peer: int | None = None, level: str | None = None
) -> dict[int, Record]:
    """Return the record at each size, of a peer or else of koksma."""
    return apart(_records, module, index, peer, level=level)
