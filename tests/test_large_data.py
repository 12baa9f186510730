"""The choice of solver by size, the iterative solve, and rows that are read in chunks."""

import importlib
import io
import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import koksma
from koksma import Tikhonov, _progress
from koksma._fitting import greedy_plan
from koksma._large import plan
from koksma._large.iterative import IterativeSystem
from koksma._native import core
from oracles import (
    dense_solve,
    dense_variance,
    gram,
    restricted_likelihood,
    rms,
    run_python,
    surface,
)

SMOOTH = {"kernel": koksma.Gaussian(0.7), "solver": Tikhonov(rank=40)}


def runs(n, noise=0.05, function=surface):
    rng = np.random.default_rng(0)
    X = rng.random((n, 2))
    return X, function(X) + noise * rng.standard_normal(n)


def creased(X):
    return np.abs(np.sin(9 * X[:, 0]) - X[:, 1]) + np.abs(X[:, 1] - 0.5)


@pytest.fixture(scope="module")
def many():
    X, y = runs(300_000)
    return X, y, koksma.fit(X, y, **SMOOTH)


@pytest.fixture
def small_limits(monkeypatch):
    """Move the sizes at which the solver changes to where a dense solve can check the result."""
    monkeypatch.setattr(importlib.import_module("koksma._fitting.fit"), "MOST_DENSE_SITES", 600)
    monkeypatch.setattr(plan, "RANKS", (32, 64, 128, 256))
    monkeypatch.setattr(plan, "MOST_ITERATIVE_SITES", 1500)
    monkeypatch.setattr(plan, "_LEAST_ROWS_TO_COMPARE", 200)


@pytest.mark.core
@pytest.mark.parametrize("only_earlier", [True, False])
def test_neighbours_are_the_nearest(only_earlier):
    X, lengths = runs(131)[0], np.array([0.2, 3])
    found = core.nearest_points(koksma.Gaussian(lengths)._native(2), X, X, 9, only_earlier)
    for i, distances in enumerate(cdist(X / lengths, X / lengths)):
        expected = np.argsort(distances[: i if only_earlier else None])[:9]
        assert found[i].tolist() == [*expected, *[-1] * (9 - len(expected))]


@pytest.mark.core
@pytest.mark.parametrize(
    ("nu", "level", "offset"), [(0.5, 0, True), (1.5, 1e-3, True), (2.5, 1e-7, False)]
)
def test_the_iterative_system_matches_a_dense_one(nu, level, offset, queries):
    X, y = runs(900, np.sqrt(level), creased)
    ridge = level * (1 + 9 * X[:, 0])
    system = IterativeSystem.prepare(koksma.Matern(nu, 0.3), X, ridge, offset)
    matrix, cross = gram(nu, 0.3, X, X) + np.diag(ridge), gram(nu, 0.3, X, queries)
    weights, constant = dense_solve(matrix, y, offset)
    solution, expected = system.solve(y), weights @ cross + constant
    difference = solution.weights @ cross + solution.offset - expected
    assert rms(difference) < 0.01 * rms(expected - creased(queries))
    # These come from the preconditioner, and are only close.
    assert system.variance(queries) == pytest.approx(dense_variance(matrix, cross, offset), rel=0.1)
    ratios = system.precision_diagonal() / np.linalg.inv(matrix).diagonal()
    assert rms(ratios - 1) < 0.1


def test_the_default_fit_turns_to_a_low_rank(queries):
    X, y = runs(10_001)
    model = koksma.fit(X, y, kernel=koksma.Gaussian(0.7))
    assert model.method == "low rank 256 on 10,001 rows"
    assert model.noise == pytest.approx(0.05, rel=0.03)
    assert rms(model.predict(queries) - surface(queries)) < 0.003


@pytest.mark.parametrize(
    ("function", "noise", "kernel", "n", "method"),
    [
        (surface, 0.05, koksma.Gaussian(0.7), 601, "low rank 32 "),
        (surface, 1e-3, koksma.Matern(2.5, 9.0), 1200, "low rank"),
        (creased, 0.0, koksma.Matern(1.5, 0.5), 601, "iterative solve on 601 rows"),
        (creased, 0.02, koksma.Matern(0.5, 2.0), 1200, "iterative solve on 1,200 rows"),
        (creased, 0.0, koksma.Matern(0.5, 2.0), 1501, "iterative solve on 1,500 of 1,501"),
        (creased, 0.0, koksma.Matern(0.5, 2.0), 1750, "iterative solve on 1,500 of 1,750"),
    ],
)
@pytest.mark.usefixtures("small_limits")
def test_accuracy_has_no_cliff_where_the_solver_changes(function, noise, kernel, n, method):
    X, y = runs(n, noise, function)
    tests = np.random.default_rng(1).random((3000, 2))
    model = koksma.fit(X, y, kernel=kernel)
    dense = koksma.fit(X, y, kernel=kernel, solver=Tikhonov(rank="full"))
    assert model.method.startswith(method)
    error, dense_error = (rms(m.predict(tests) - function(tests)) for m in (model, dense))
    assert error < (1.25 if n == 1750 else 1.05) * dense_error


@pytest.mark.usefixtures("small_limits")
def test_an_iterative_model_does_what_a_dense_one_does(queries):
    X, y = runs(700, 0.01, creased)
    X, y = np.vstack([X, X[:50]]), np.append(y, y[:50] + 0.01)
    options = {"kernel": koksma.Matern(0.5, 1.0), "noise": 0.01}
    model = pickle.loads(pickle.dumps(koksma.fit(X, y, **options)))
    dense = koksma.fit(X, y, **options, solver=Tikhonov(model.alpha, rank="full"))
    assert model.method == "iterative solve on 750 rows"
    covariances = (gram(0.5, 1.0, X, X) / (750 * model.alpha * f) for f in (1, 0.8, 1.25))
    scores = [restricted_likelihood(1e-4 * (c + np.eye(750)), y) for c in covariances]
    assert scores[0] == min(scores)
    assert model.predict(queries, True)[1] == pytest.approx(dense.predict(queries, True)[1], 0.02)
    assert rms(model.leave_one_out() - dense.leave_one_out()) < 0.02 * rms(dense.leave_one_out())
    grown, expected = (m.add_runs(queries[:9], creased(queries[:9])) for m in (model, dense))
    assert grown.predict(queries) == pytest.approx(expected.predict(queries), abs=1e-4)
    assert koksma.design(2, 2, model=model, rng=0).shape == (2, 2)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("exact", [20, 600])
def test_exact_rows_among_noisy_ones_are_met(exact, queries):
    X, y = runs(700)
    levels = np.where(np.arange(700) < exact, 0, 0.05)
    y[:exact] = surface(X[:exact])
    model = koksma.fit(X, y, noise=levels, kernel=koksma.Matern(2.5, 1.0))
    assert model.predict(X[:20]) == pytest.approx(y[:20], abs=1e-5)
    assert rms(model.predict(queries) - surface(queries)) < 0.01


def test_an_input_too_weak_for_the_tuning_rows_is_found_on_all_rows(monkeypatch):
    monkeypatch.setattr("koksma._tuning.search.MOST_TUNING_SITES", 200)
    monkeypatch.setattr(plan, "RANKS", (64, 128))
    X, y = runs(120_000, 0.1, lambda X: np.sin(5 * X[:, 0]) + 0.01 * X[:, 1])
    model = koksma.fit(X, y, kernel=koksma.Gaussian())
    assert model([0.5, 1]) - model([0.5, 0]) == pytest.approx(0.01, abs=0.003)


def test_many_rows_give_a_small_error_and_a_fair_deviation(many, queries):
    mean, std = many[2].predict(queries, return_std=True)
    assert rms(mean - surface(queries)) < 6e-4
    assert 0.5 < rms((mean - surface(queries)) / std) < 2


def test_a_model_of_many_rows_does_not_carry_them(many, queries, tmp_path):
    X, y, model = many
    model.save(tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < 20_000
    loaded = koksma.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict(queries, True), model.predict(queries, True))
    assert loaded.outside([[0.5, 0.5], [0.5, 1.01]]).tolist() == [False, True]
    with pytest.raises(ValueError, match="Use certify"):
        loaded.leave_one_out()
    with pytest.raises(ValueError, match="random subset"):
        koksma.design(2, 2, model=loaded)

    posterior, changed = loaded._contents.posterior, y.copy()
    changed[[5, 6]] = y[[6, 5]]
    assert posterior.has_rows(X[::-1], y[::-1, None])
    assert not posterior.has_rows(X, changed[:, None])


def test_runs_can_be_added_to_a_model_without_rows(many, queries):
    X, y, model = many
    first = koksma.fit(X[:150_000], y[:150_000], **SMOOTH)
    grown = first.add_runs(X[150_000:], y[150_000:])
    assert grown.method == model.method
    whole = model.predict(queries)
    assert rms(grown.predict(queries) - whole) < 0.3 * rms(first.predict(queries) - whole)


def test_memory_does_not_grow_with_the_rows_of_a_memory_map(tmp_path, queries):
    peaks = []
    for n in (300_000, 1_200_000):
        np.save(tmp_path / f"{n}.npy", np.column_stack(runs(n)).astype(np.float32))
        table = np.load(tmp_path / f"{n}.npy", mmap_mode="r")
        tracemalloc.start()
        model = koksma.fit(table[:, :2], table[:, 2], **SMOOTH)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert rms(model.predict(queries) - surface(queries)) < 6e-4
    assert peaks[1] < 1.2 * peaks[0]


def test_a_bad_cell_in_a_late_chunk_is_named_by_its_position(many):
    frame, y = pd.DataFrame(many[0].copy(), columns=["u", "v"]), many[1]
    frame.iloc[287_654, 1] = np.nan
    with pytest.raises(ValueError, match="X at row 287654, column 'v' is nan"):
        koksma.fit(frame, y, **SMOOTH)
    with pytest.raises(ValueError, match="noise at row 299999 is -1"):
        koksma.fit(many[0], y, noise=np.append(np.ones(len(y) - 1), -1), **SMOOTH)
    with pytest.raises(ValueError, match="y has 299,999 rows"):
        koksma.fit(many[0], y[1:], **SMOOTH)


def test_missing_rows_are_dropped_even_if_they_fill_a_chunk(many, queries):
    X, y = many[0], many[1].copy()
    y[:140_000] = np.nan
    model = koksma.fit(pd.DataFrame(X, columns=["u", "v"]), y, missing="drop", **SMOOTH)
    assert (model.method, model.columns) == ("low rank 40 on 160,000 rows", ("u", "v"))
    assert rms(model.predict(queries) - surface(queries)) < 1e-3
    with pytest.raises(ValueError, match="Every row has a missing value"):
        koksma.fit(X, y * np.nan, missing="drop")


def test_a_greedy_sum_meets_its_goal_on_all_rows(many, monkeypatch):
    monkeypatch.setattr(greedy_plan, "MOST_GREEDY_SITES", 2000)
    monkeypatch.setattr(greedy_plan, "_REFERENCE_RANK", 40)
    X, y, _ = many
    model = koksma.fit(X, y, noise=0.05, kernel=koksma.Gaussian(0.4), solver=koksma.Greedy())
    residual = rms(model.predict(X) - y)
    assert residual <= 0.055
    assert model.history.residuals[-1] == pytest.approx(residual)
    assert len(model.centers) < 30
    assert np.abs(model.weights).sum() <= model.history.budget
    assert np.all(model.predict(X[:5], return_std=True)[1] < 0.1)


def test_progress_is_reported_and_can_stop_a_fit(many):
    shares = []
    koksma.fit(*many[:2], **SMOOTH, progress=lambda share, step: shares.append(share))
    assert len(shares) > 10
    assert 0 <= min(shares) < max(shares) <= 1

    def stop(share, step):
        if "pass 2" in step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        koksma.fit(*many[:2], **SMOOTH, progress=stop)


def test_ctrl_c_stops_a_pass_over_the_rows():
    code = """
import os, signal, threading, numpy as np, koksma
X = np.broadcast_to(np.random.default_rng(0).random(2), (10**9, 2))
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    koksma.fit(X, X[:, 0])
except KeyboardInterrupt:
    print(round(koksma.fit([0, 1, 2], [1, 1, 1], solver=koksma.Tikhonov(rank=2))(0.5)))
"""
    assert run_python(code) == "1"


def test_a_bar_is_drawn_only_on_a_terminal(monkeypatch):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    for is_terminal in (False, True):
        screen = io.StringIO()
        screen.isatty = lambda answer=is_terminal: answer
        monkeypatch.setattr("sys.stderr", screen)
        with _progress.progress_bar() as report:
            for thread in threading.enumerate():
                if isinstance(thread, threading.Timer):
                    thread.join()
            report(0.5, "[Halfway]")
            with _progress.progress_bar() as inner:
                assert inner is _progress.quiet
        assert ("[Halfway]" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda X: koksma.fit(X, X[:, 0]), "the limit is 10,000,000,000"),
        (lambda X: koksma.fit(X, X[:, 0], operator=[[1]]), "GB of memory"),
        (koksma.discrepancy, "GB of memory.*Dask"),
        (koksma.best_weights, "GB of memory"),
        (koksma.Gaussian(1.0), "GB of memory"),
        (koksma.Samples, "GB of memory"),
        (koksma.Model(koksma.Gaussian(1.0), [[0, 0]], [1]).predict, "GB of memory"),
    ],
)
def test_a_request_beyond_the_memory_is_refused_at_once(job, message):
    with pytest.raises(ValueError, match=message):
        job(np.broadcast_to(0.5, (10**12, 2)))
