"""Each limit in docs/limits.md is refused one step past it, and the page states it."""

import importlib

import numpy as np
import openpyxl
import pytest

import koksma
from koksma import _archive, _machine
from koksma._fitting import constrained_fit, updates
from oracles import ROOT

KERNEL = koksma.Gaussian(0.5)
X = np.linspace(0, 1, 8)


def filled(*shape):
    """Return an array that takes no memory."""
    return np.broadcast_to(0.5, shape)


def fit_line(rows, **options):
    x = np.linspace(0, 1, rows)
    return koksma.fit(x, np.sin(3 * x), kernel=KERNEL, noise=0.1, **options)


def by_hand(inputs=1, outputs=1):
    return koksma.Model(KERNEL, np.zeros((1, inputs)), np.ones((1, outputs)))


def long_sum():
    return koksma.Model(KERNEL, np.linspace(0, 1, 10_002), np.ones(10_002))


def integral():
    return koksma.KernelIntegral(KERNEL, lambda t: t[:, 0], [(0, 1)], lipschitz=1)


def relaxed(size):
    return fit_line(8, solver=koksma.Greedy(1e4, step="relaxed", size=size))


LIMITS = {
    "Rows of a fit": (10**10, lambda n: koksma.fit(filled(n, 1), filled(n))),
    "Inputs of a fit": (1000, lambda n: koksma.fit(filled(2, n), [1, 2])),
    "Outputs of a fit": (1000, lambda n: koksma.fit([1, 2], filled(2, n))),
    "Distinct rows of a dense solve": (
        40_000,
        lambda n: fit_line(n, solver=koksma.Tikhonov(rank="full")),
    ),
    "Rank": (20_000, lambda n: fit_line(n + 1, solver=koksma.Tikhonov(rank=n))),
    "Rows of an operator": (10_000, lambda n: koksma.fit(X, filled(n), operator=filled(n, 8))),
    "Columns of an operator": (10_000, lambda n: koksma.fit(filled(n), X, operator=filled(8, n))),
    "Steps of the relaxed greedy method": (100_000, relaxed),
    "Axes of `inputs`": (10_000, lambda n: koksma.design(2, [(0, 1)] * n)),
    "Dimension of a unit cube": (10_000, lambda n: koksma.design(2, n)),
    "Runs that a model places at once": (2000, lambda n: koksma.design(n, 1, model=fit_line(8))),
    "Points of `best_weights`": (40_000, lambda n: koksma.best_weights(np.linspace(0, 1, n))),
    "Terms of an orthogonal compression": (10_000, lambda n: koksma.compress(long_sum(), n=n)),
    "Terms of any other compression": (
        10**6,
        lambda n: koksma.compress(by_hand(), n=n, method="herding"),
    ),
    "Cells × inputs of a `KernelIntegral`": (
        2**27,
        lambda n: koksma.compress(integral(), n=3, cells=n),
    ),
    "Points of `rademacher_complexity`": (
        10**6,
        lambda n: koksma.rademacher_complexity(KERNEL, inputs=1, n=n),
    ),
    "Draws of `rademacher_complexity`": (
        10**7,
        lambda n: koksma.rademacher_complexity(KERNEL, X, draws=n),
    ),
    "Inputs of exported code": (10_000, lambda n: by_hand(inputs=n).export("f.c")),
    "Outputs of exported code": (10_000, lambda n: by_hand(outputs=n).export("f.c")),
    "Inputs or outputs of a model file": (10**6, lambda n: by_hand(inputs=n).save("model")),
}


def require_documented(quantity, limit):
    assert f"| {quantity} | {limit:,} |" in (ROOT / "docs/limits.md").read_text(encoding="utf-8")


def constant(module, name):
    return getattr(importlib.import_module(f"koksma.{module}"), name)


@pytest.mark.parametrize("quantity", LIMITS)
def test_one_past_the_limit_is_refused(quantity, tmp_path, monkeypatch):
    limit, job = LIMITS[quantity]
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=rf"\b{limit:,}\b(?!,\d)"):
        job(limit + 1)
    assert not list(tmp_path.iterdir())
    require_documented(quantity, limit)


@pytest.mark.parametrize(
    ("quantity", "module", "name"),
    [
        ("Numbers in exported code", "_export.constants", "MOST_NUMBERS"),
        ("Bytes of a model file, unpacked", "_archive", "MOST_BYTES"),
        ("Rows of a low-rank model for `leave_one_out`", "_large.posterior", "MOST_KEPT_ROWS"),
        ("Rows and draws of a discrepancy bound", "_certifying.discrepancy_bounds", "MOST_SITES"),
    ],
)
def test_limits_too_costly_to_reach_are_documented(quantity, module, name):
    require_documented(quantity, constant(module, name))


def test_a_model_that_could_not_be_opened_is_not_saved(model, tmp_path, monkeypatch):
    model.save(tmp_path / "model")
    whole = (tmp_path / "model").read_bytes()
    monkeypatch.setattr(_archive, "MOST_BYTES", 3000)
    with pytest.raises(ValueError, match="3,000 bytes"):
        koksma.load(tmp_path / "model")
    with pytest.raises(ValueError, match="3,000 bytes"):
        model.save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == whole


def test_binding_constraints_have_a_limit(noisy, monkeypatch):
    require_documented("Places where constraints bind at once", constrained_fit._MOST_ROWS)
    monkeypatch.setattr(constrained_fit, "_MOST_ROWS", 2)
    with pytest.raises(ValueError, match="bind at more than 2 places"):
        koksma.fit(*noisy, kernel=koksma.Matern(1.5, 0.2), constraints=[koksma.Monotone(0)])


def test_added_runs_have_a_limit(model, monkeypatch):
    require_documented("Centers of an iterative model after `add_runs`", 100_000)
    assert 2 * updates.MOST_ITERATIVE_SITES == 100_000
    iterative = koksma.load(ROOT / "tests/saved/format2_iterative.npz")
    monkeypatch.setattr(updates, "MOST_ITERATIVE_SITES", 15)
    with pytest.raises(ValueError, match="31 centers, and the limit is 30"):
        iterative.add_runs([[0.5, 0.5]], [1], noise=0.1)


def test_a_model_without_its_rows_has_no_leave_one_out():
    with pytest.raises(ValueError, match="needs the training rows"):
        koksma.load(ROOT / "tests/saved/format2_low_rank.npz").leave_one_out()


def test_a_certificate_leaves_out_the_discrepancy_bound_past_its_limit(noisy, monkeypatch):
    monkeypatch.setattr("koksma._certifying.discrepancy_bounds.MOST_SITES", 63)
    model = koksma.fit(*noisy, kernel=KERNEL, noise=0.06, inputs=2)
    certificate = koksma.certify(model, *noisy, norm=20)
    assert certificate.error < 1
    assert "at most 63 rows and draws" in " ".join(certificate.notes)


def test_a_variation_on_a_grid_has_a_limit():
    require_documented("Inputs of a `bounds.variation` that needs a grid", 4)
    model = koksma.Model(koksma.Matern(7.5, 1), np.zeros((1, 5)), [1])
    with pytest.raises(ValueError, match="at most 4 inputs"):
        koksma.bounds.variation(model, 5)


def test_values_have_a_largest_magnitude():
    assert by_hand().predict([1e300, -1e300]).tolist() == [0, 0]
    with pytest.raises(ValueError, match="row 1"):
        koksma.fit([0, 1.1e300], [0, 1])


@pytest.mark.parametrize(
    ("quantity", "limit", "command", "start"),
    [
        ("Bytes of an inputs file", 2**20, ["design", 2], ""),
        ("Characters in a line of a table", 2**24, ["discrepancy"], "a,b\n0,1\n"),
    ],
)
def test_the_command_refuses_oversized_files(run, quantity, limit, command, start):
    assert f"{limit:,}" in run(*command, "f", f=start + "1" * (limit + 1), fails=True)
    require_documented(quantity, limit)


def test_the_command_refuses_an_oversized_spreadsheet(run):
    require_documented("Cells of a spreadsheet", 10**8)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["CV1000001"] = 0, 1
    book.save("f.xlsx")
    assert str(10**8) in run("discrepancy", "f.xlsx", fails=True)


def test_the_command_refuses_an_oversized_cell(run):
    require_documented("Characters in a cell of a table", 131_072)
    assert "131" in run("discrepancy", "f", f=f'a,b\n0,1\n0,"{"x" * 131_073}"\n', fails=True)


@pytest.mark.parametrize(
    "job",
    [
        lambda: fit_line(3000, solver=koksma.Tikhonov(1e-3)),
        lambda: fit_line(1000, solver=koksma.Tikhonov("gcv")),
        lambda: fit_line(5000, solver=koksma.Greedy()),
        lambda: koksma.design(10**6, 3),
        lambda: koksma.design(100, 1, model=fit_line(8)),
        lambda: koksma.discrepancy(filled(10**6, 2)),
        lambda: by_hand().predict(filled(10**7, 1)),
        lambda: KERNEL(filled(2000, 1)),
    ],
)
def test_a_job_past_the_memory_is_refused_with_what_it_needs(job, monkeypatch):
    monkeypatch.setattr(_machine, "memory_limit", lambda: 2 * 10**7)
    with pytest.raises(ValueError, match=r"needs [\d.]+ GB of memory"):
        job()
