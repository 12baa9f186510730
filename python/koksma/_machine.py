"""The processors and memory that this process may use, container limits included."""

import functools
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """Yield the folders whose limits bind this process, for cgroups versions 1 and 2."""
    for line in _words(_OWN_CGROUPS):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers == "" or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            yield from (_CGROUP_ROOT / controllers / part for part in (own, *own.parents))


def default_thread_limit() -> int:
    """Return the container's CPU quota, unless OMP_NUM_THREADS overrides it."""
    limit = os.cpu_count() or 1
    if "OMP_NUM_THREADS" in os.environ:
        return limit
    for folder in _cgroup_folders("cpu"):
        quota = _words(folder / "cpu.max") or [
            *_words(folder / "cpu.cfs_quota_us"),
            *_words(folder / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2 and quota[0].isdigit():
            limit = min(limit, math.ceil(int(quota[0]) / int(quota[1])))
    return limit


@functools.cache
def memory_limit() -> int:
    """Return the bytes of physical memory, or the container's limit if that is lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroup_folders("memory"):
        words = _words(folder / "memory.max") + _words(folder / "memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdigit()]
    return min(limits)


def require_memory(size: float, job: str, remedy: str) -> None:
    """Refuse a job of `size` bytes that cannot fit."""
    if size > memory_limit():
        raise ValueError(
            f"{job} needs {size / 1e9:,.1f} GB of memory, and this process may use "
            f"{memory_limit() / 1e9:,.1f} GB. {remedy}"
        )


@functools.cache
def _find_blas_libraries(has_scipy: bool) -> list[Any]:
    """Return threadpoolctl's controllers. `has_scipy` renews the cache: SciPy has its own BLAS.

    OpenBLAS on OpenMP is left out. It shares the core's threads, so its limit would bind the core.
    """
    from threadpoolctl import ThreadpoolController

    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if (library.internal_api, getattr(library, "threading_layer", "")) != ("openblas", "openmp")
    ]


def _set_thread_count(library: Any, count: int) -> None:
    """From threadpoolctl 3.8, OpenBLAS's public setter ignores all threads but its first caller."""
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _get_count_in_new_thread(library: Any) -> int:
    counts: list[int] = []
    thread = threading.Thread(target=lambda: counts.append(library.get_num_threads()))
    thread.start()
    thread.join()
    return counts[0]


def _restore_thread_counts(original_counts: dict[Any, int]) -> None:
    while original_counts:
        library, count = original_counts.popitem()
        if library.get_num_threads() == 1:  # Any other count was set since by the application.
            _set_thread_count(library, count)


class _BlasLimit:
    """A per-thread limit is lifted by its thread, and a process-wide one by the last thread out."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._active_thread_ids: dict[object, int] = {}
        """The thread of each `with` block that is running."""
        self._process_counts: dict[Any, int] = {}
        self._is_process_wide: dict[Any, bool] = {}
        os.register_at_fork(
            before=self._lock.acquire,
            after_in_parent=self._lock.release,
            after_in_child=self._reset_after_fork,
        )

    def _reset_after_fork(self) -> None:
        """Only the forking thread exists in the child, so the other blocks never end."""
        active, thread_id = self._active_thread_ids, threading.get_ident()
        self._active_thread_ids = {token: i for token, i in active.items() if i == thread_id}
        if not self._active_thread_ids:
            _restore_thread_counts(self._process_counts)
        self._lock.release()

    def _limit_library(self, library: Any, count: int, thread_counts: dict[Any, int]) -> None:
        """The scope depends on the BLAS and on threadpoolctl's version, so it is observed once."""
        if library not in self._is_process_wide:
            count_before = _get_count_in_new_thread(library)
            _set_thread_count(library, 1)
            try:
                self._is_process_wide[library] = _get_count_in_new_thread(library) != count_before
            finally:
                _set_thread_count(library, count)
        (self._process_counts if self._is_process_wide[library] else thread_counts)[library] = count
        _set_thread_count(library, 1)

    @contextmanager
    def apply(self) -> Iterator[None]:
        token = object()
        thread_counts: dict[Any, int] = {}
        try:
            with self._lock:
                self._active_thread_ids[token] = threading.get_ident()
                for library in _find_blas_libraries("scipy.linalg" in sys.modules):
                    if (count := library.get_num_threads() or 1) > 1:
                        self._limit_library(library, count, thread_counts)
            yield
        finally:
            with self._lock:
                self._active_thread_ids.pop(token, None)
                _restore_thread_counts(thread_counts)
                if not self._active_thread_ids:
                    _restore_thread_counts(self._process_counts)


_BLAS_LIMIT = _BlasLimit()


def one_blas_thread() -> AbstractContextManager[None]:
    """Use where NumPy's products alternate with the core, whose threads theirs would starve."""
    return _BLAS_LIMIT.apply()
