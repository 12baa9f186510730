import itertools
import pickle
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import koksma
from koksma import _machine, _native
from oracles import run_python, surface


@pytest.mark.core
def test_results_do_not_depend_on_the_thread_count():
    rng = np.random.default_rng(0)
    X = rng.random((700, 3))
    y = surface(X) + 0.01 * rng.standard_normal(700)
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads, "openmp"):
            assert koksma.thread_count() == threads
            results.append([*np.ravel(koksma.fit(X, y).predict(X, True)), koksma.discrepancy(X)])
    assert results[0] == results[1]


@pytest.mark.core
def test_the_callers_subnormal_numbers_survive(model, queries):
    model.predict(np.tile(queries, (50, 1)))
    assert sys.float_info.min / len(queries) > 0


def test_forked_workers_finish_and_agree():
    code = """
import multiprocessing, numpy as np, koksma
X = np.random.default_rng(0).random((500, 2))
def job(_):
    return koksma.fit(X, np.sin(3 * X[:, 0])).predict(X).tolist()
first = job(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(job, [0, 1]).get(200) == [first, first] and job(0) == first)
"""
    assert run_python(code, OMP_NUM_THREADS="4") == "True"


def test_a_fork_while_another_thread_is_inside_the_core():
    code = """
import os, signal, threading, numpy as np, koksma
X = np.random.default_rng(0).random((2000, 2))
model = koksma.Model(koksma.Matern(3.7, 1), X, X[:, 0])
expected, stop = model.predict(X), threading.Event()
def keep_busy():
    while not stop.is_set():
        assert np.array_equal(model.predict(X), expected)
thread = threading.Thread(target=keep_busy)
thread.start()
statuses = []
for _ in range(5):
    if os.fork() == 0:
        signal.alarm(100)
        os._exit(not np.array_equal(model.predict(X), expected))
    statuses.append(os.wait()[1])
print(thread.is_alive(), *statuses)
stop.set()
"""
    assert run_python(code, OMP_NUM_THREADS="3") == "True 0 0 0 0 0"


@pytest.mark.core
def test_threads_fit_at_once_and_share_a_loaded_model(noisy, model, queries):
    loaded = pickle.loads(pickle.dumps(model))  # Its factorization is still to be made.

    def job(_):
        values = [loaded(x) for x in queries], koksma.fit(*noisy).predict(queries)
        return *loaded.predict(queries, True), *values, *loaded.gradient(queries).T

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(job, range(12)))
    assert all(np.array_equal(result, job(0)) for result in results)


@pytest.mark.parametrize("order", ["koksma, sklearn.cluster", "sklearn.cluster, koksma"])
def test_scikit_learn_can_be_imported_before_or_after(order):
    code = f"""
import {order}, numpy as np, threadpoolctl
X = np.random.default_rng(0).random((3000, 3))
first = koksma.discrepancy(X)
sklearn.cluster.KMeans(3, n_init=1).fit(X)
with threadpoolctl.threadpool_limits(1):
    print(koksma.thread_count(), koksma.discrepancy(X) == first)
"""
    assert run_python(code, OMP_NUM_THREADS="2") == "1 True"


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
@pytest.mark.parametrize("order", ["koksma, torch", "torch, koksma"])
def test_pytorch_can_be_imported_before_or_after(order):
    code = f"""
import {order}, numpy as np, threadpoolctl
X = np.random.default_rng(0).random((3000, 3))
first = koksma.discrepancy(X)
assert torch.ones(10**6).exp().log().sum().round() == 10**6
assert koksma.discrepancy(X) == first
with threadpoolctl.threadpool_limits(1):
    print(koksma.thread_count(), koksma.discrepancy(X) == first)
"""
    assert run_python(code, OMP_NUM_THREADS="2") == "1 True"


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def run_overlapping_limits(exit_order, get_counts):
    """Enter the limit on this thread and on two others, and leave it in `exit_order`."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:

        def run_on(index, function, *arguments):
            if index == 0:
                return function(*arguments)
            return (first, second)[index - 1].submit(function, *arguments).result()

        original_counts = [run_on(index, get_counts) for index in range(3)]
        limits = {index: _machine.one_blas_thread() for index in range(3)}
        for index, limit in limits.items():
            run_on(index, limit.__enter__)
        for index in exit_order:
            assert all(run_on(active, get_counts) == {1} for active in limits)
            run_on(index, limits.pop(index).__exit__, None, None, None)
        assert [run_on(index, get_counts) for index in range(3)] == original_counts


@pytest.mark.parametrize("exit_order", list(itertools.permutations(range(3))))
def test_overlapping_threads_restore_the_blas_thread_count(exit_order):
    run_overlapping_limits(exit_order, get_blas_thread_counts)
    with threadpool_limits(3, "blas"):
        run_overlapping_limits(exit_order, get_blas_thread_counts)
        assert get_blas_thread_counts() == {3}


@pytest.mark.parametrize("exit_order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("default_count", [1, 4])
def test_each_thread_restores_a_per_thread_blas_limit(exit_order, default_count, monkeypatch):
    class PerThreadBlas(threading.local):
        count = default_count

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    library = PerThreadBlas()
    library.set_num_threads(3)
    monkeypatch.setattr(_machine, "_find_blas_libraries", lambda _: [library])
    run_overlapping_limits(exit_order, lambda: {library.count})


def test_a_forked_child_lifts_the_blas_limit_of_another_thread():
    code = """
import os, numpy, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
from koksma._machine import one_blas_thread
threadpoolctl.threadpool_limits(3, "blas")
limit = one_blas_thread()
ThreadPoolExecutor(1).submit(limit.__enter__).result()
if os.fork() == 0:
    os._exit(threadpoolctl.ThreadpoolController().select(user_api="blas").info()[0]["num_threads"])
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(code) == "3"


def test_threaded_calls_leave_the_warning_filters_and_blas_unchanged(noisy, monkeypatch):
    inputs, kernel = [stats.beta(2, 2), stats.lognorm(0.5)], koksma.Gaussian(0.5)
    model = koksma.fit(*noisy, kernel=kernel, noise=0.05, inputs=[stats.beta(2, 2)] * 2)

    def compute_bounds(_):
        error = koksma.certify(model, *noisy, norm=50).error
        return error, koksma.discrepancy(noisy[0], inputs, kind=kernel)

    expected, filters, counts = compute_bounds(0), warnings.filters[:], get_blas_thread_counts()
    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.delattr(warnings, "catch_warnings")  # A race would fail only now and then.
        assert list(pool.map(compute_bounds, range(8))) == [expected] * 8
    assert (warnings.filters, get_blas_thread_counts()) == (filters, counts)


def test_a_limit_holds_from_the_first_use():
    code = """
import koksma, threadpoolctl
with threadpoolctl.threadpool_limits(1):
    koksma.fit([0, 1, 2], [0, 1, 4])
    print(koksma.thread_count())
"""
    assert run_python(code, OMP_NUM_THREADS="3") == "1"


@pytest.mark.parametrize(
    "call",
    [
        "koksma.discrepancy(rng.random((2_000_000, 12)))",
        "koksma.Model(koksma.Gaussian(1), X, X[:, 0]).predict(rng.random((10**7, 2)))",
        "koksma.fit(X[:12_000], X[:12_000, 0], kernel=koksma.Gaussian(1), noise=0)",
        "koksma.Model(koksma.Gaussian(1), X, X[:, 0]).gradient(X)",
        "koksma.compress(koksma.Model(koksma.Matern(0.5, 1), X, X[:, 0]), n=1000)",
        "core.nearest_in_ball(rng.random((3000, 3000)), X[:3000, 0].copy(), 1, X[:3000, 1].copy())",
    ],
    ids=["discrepancy", "predict", "fit", "gradient", "compress", "greedy budget"],
)
def test_ctrl_c_stops_a_long_call_inside_the_core(call):
    # The signal is raised once the core has run; uninterrupted, each call takes far longer.
    code = f"""
import signal, numpy as np, koksma
from koksma._native import core
rng = np.random.default_rng(0)
X = rng.random((1_000_000, 2))
def handler(number, frame):
    raise KeyboardInterrupt
signal.signal(signal.SIGALRM, handler)
signal.signal(signal.SIGINT, handler)
signal.setitimer(signal.ITIMER_REAL, 1.5)
try:
    while True:
        {call}
except KeyboardInterrupt:
    print(signal.getsignal(signal.SIGINT) is handler, koksma.discrepancy([0.5]))
"""
    untouched, value = run_python(code).split()
    assert untouched == "True"
    assert float(value) == pytest.approx(12**-0.5)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/a/b",
            {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000", "memory.max": "999"},
        ),
        (
            "4:cpu,cpuacct:/a\n3:memory:/",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "999",
            },
        ),
    ],
    ids=["v2", "v1"],
)
def test_container_limits_are_read(tmp_path, monkeypatch, own, files):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_machine, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(_machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert _machine.default_thread_limit() == 2
    assert _machine.memory_limit.__wrapped__() == 999
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    assert _machine.default_thread_limit() == 64


def test_a_quota_caps_the_default_but_not_an_explicit_setting():
    code = """
import os, threadpoolctl
os.environ.pop("OMP_NUM_THREADS", None)
os.cpu_count = lambda: 1
import koksma
print(koksma.thread_count())
wanted = len(os.sched_getaffinity(0)) + 1
with threadpoolctl.threadpool_limits(wanted):
    print(koksma.thread_count() == wanted)
"""
    assert run_python(code).split() == ["1", "True"]


def test_the_instruction_set_can_be_chosen():
    code = "import koksma; print(koksma.instruction_set())"
    levels = _native.available_levels()
    assert [run_python(code, KOKSMA_SIMD=level) for level in levels] == levels
    assert run_python(code, KOKSMA_SIMD="") == levels[-1]
    with pytest.raises(AssertionError, match="KOKSMA_SIMD is 'mmx'"):
        run_python(code, KOKSMA_SIMD="mmx")
