"""Ctrl-C in the calls that leave the core. test_threads.py has those inside it."""

import signal
import threading

import numpy as np
import pytest

import koksma
from koksma._interruptible import interruptibly
from oracles import run_python


def test_results_errors_and_numpy_settings_pass_through():
    assert interruptibly(int, "11", base=2) == 3
    with pytest.raises(np.linalg.LinAlgError):
        interruptibly(np.linalg.inv, np.zeros((2, 2)))
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        interruptibly(np.divide, 1.0, 0.0)


@pytest.mark.parametrize(
    ("slow_call", "options"),
    [
        ("numpy.linalg.eigh", {"solver": koksma.Tikhonov("gcv")}),
        ("daqp.solve", {"constraints": [koksma.Monotone(0)]}),
        ("scipy.linalg.lu_factor", {"operator": np.eye(64)}),
    ],
)
def test_ctrl_c_does_not_wait_for_another_library(noisy, model, monkeypatch, slow_call, options):
    released, finished = threading.Event(), threading.Event()

    def deaf_call(*args, **kwargs):
        assert threading.current_thread() is not threading.main_thread()
        signal.raise_signal(signal.SIGINT)
        released.wait(100)
        finished.set()

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(slow_call, deaf_call)
            with pytest.raises(KeyboardInterrupt):
                koksma.fit(*noisy, **options)
        assert np.array_equal(koksma.fit(*noisy).weights, model.weights)
        assert not finished.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGINT, handler)


INTERRUPTED = """
import os, signal, time
from koksma._interruptible import exit_if_a_call_is_running, interruptibly
signal.signal(signal.SIGINT, signal.default_int_handler)
def slow(seconds):
    signal.raise_signal(signal.SIGINT)
    time.sleep(seconds)
    print("finished", flush=True)
try:
    interruptibly(slow, {})
except KeyboardInterrupt:
    {}
"""


def test_a_fork_and_an_exit_wait_for_the_interrupted_call():
    assert run_python(INTERRUPTED.format(0.3, "pass")) == "finished"
    fork = "os.fork() or os._exit(0); print('forked')"
    assert run_python(INTERRUPTED.format(0.3, fork)).split() == ["finished", "forked"]


def test_the_command_and_a_script_that_ctrl_c_ends_do_not_wait():
    assert run_python(INTERRUPTED.format(1000, "exit_if_a_call_is_running(0)")) == ""
    with pytest.raises(AssertionError, match="KeyboardInterrupt"):
        run_python(INTERRUPTED.format(1000, "raise"))


def test_ctrl_c_stops_certify_and_leaves_the_model_usable():
    code = """
import signal, numpy as np, koksma
X = np.random.default_rng(0).random((2000, 3))
y, kernel = np.sin(X.sum(axis=1)), koksma.Matern(1.5, 1)
model = koksma.fit(X, y, kernel=kernel, noise=0.05, solver=koksma.Tikhonov(1e-4))
before = model.predict(X[:9], return_std=True)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.5)
try:
    while True:
        koksma.certify(model, X, y, norm=20)
except KeyboardInterrupt:
    print(np.array_equal(model.predict(X[:9], return_std=True), before))
    print(koksma.certify(model, X[:50], y[:50]).estimate < 0.1)
"""
    assert run_python(code).split() == ["True", "True"]


def test_ctrl_c_in_a_threaded_search_for_neighbours_does_not_crash():
    code = """
import signal, numpy as np, koksma
X, Z = np.split(np.random.default_rng(0).random((400_000, 10)), [2000])
model = koksma.fit(X, X[:, 0], kernel=koksma.Gaussian(1), solver=koksma.Tikhonov(1e-4))
before = model.outside(Z[:999])
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(3):
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        while True:
            model.outside(Z)
    except KeyboardInterrupt:
        print(np.array_equal(model.outside(Z[:999]), before))
"""
    assert run_python(code).split() == ["True"] * 3
