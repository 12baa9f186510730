"""A damaged model file or inputs file is refused in little memory, or else does no harm."""

import contextlib
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import koksma
import mutations
from koksma.cli import main
from oracles import ROOT

SAVED = sorted((ROOT / "tests/saved").glob("*.npz"))
INPUTS = b"""
length = [1120, 1680]
head = { low = 990, high = 1110 }
radius = { distribution = "norm", loc = 0.10, scale = 0.016 }
"""


@contextlib.contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def load_or_none(path, data):
    path.write_bytes(data)
    try:
        with little_memory():
            return koksma.load(path)
    except ValueError as error:
        message, cause = str(error), error.__cause__
    assert str(path) in message
    assert "Restore it" in message or "Upgrade" in message
    assert not isinstance(cause, MemoryError | Warning)
    return None


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.stem)
def test_a_mutated_model_is_refused_or_predicts(saved, tmp_path):
    data, rng = saved.read_bytes(), np.random.default_rng(list(saved.stem.encode()))
    X = json.loads(saved.with_suffix(".json").read_text())["X"]
    expected = koksma.load(saved).predict(X)
    for mutate in 5 * (mutations.ACCIDENTS + mutations.EDITS + 3 * [mutations.alter_header]):
        if model := load_or_none(tmp_path / "model", mutate(data, rng)):
            assert np.isfinite(model.predict(X)).all()
            assert mutate in mutations.EDITS or np.array_equal(model.predict(X), expected)
            model.save(tmp_path / "again")


@pytest.mark.parametrize("name", ["header.npy", "centers.npy"])
@pytest.mark.parametrize("declared_size", [None, 1000])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_that_expands_hugely_is_not_unpacked(tmp_path, name, declared_size, method):
    path = tmp_path / "model"
    path.write_bytes(mutations.expanding_file(SAVED[0].read_bytes(), name, method, declared_size))
    with little_memory(), pytest.raises(ValueError, match="damaged"):
        koksma.load(path)


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.stem)
def test_a_model_that_was_zipped_again_still_opens(saved, tmp_path):
    data = mutations.zipped(mutations.members_of(saved.read_bytes()), zipfile.ZIP_DEFLATED)
    assert np.array_equal(load_or_none(tmp_path / "m", data).weights, koksma.load(saved).weights)


def test_every_kind_of_model_has_a_fixture():
    models = [koksma.load(path) for path in SAVED]
    atoms = [*koksma._kernels._CLASSES]
    atoms.remove(koksma._kernels.UnitAnchored)  # Only posteriors hold it.
    assert {type(model.kernel) for model in models} == set(atoms)
    methods = {model.method and model.method.split()[0] for model in models}
    assert methods == {None, "dense", "low", "iterative"}
    for feature in ("history", "constraints", "compression_error", "inputs"):
        assert any(getattr(model, feature) for model in models)


def check_inputs_file(data, capfd):
    Path("inputs").write_bytes(data)
    status = main(["design", "5", "inputs", "-o", "points.csv", "--force"])
    message = capfd.readouterr().err
    if status == 0:
        assert np.isfinite(np.loadtxt("points.csv", delimiter=",", skiprows=1)).all()
    else:
        assert message.startswith("koksma design: inputs: ") or "inputs[" in message
        assert len(message) < 400


@pytest.mark.parametrize("mutate", mutations.ACCIDENTS)
def test_a_mutated_inputs_file_is_refused_or_gives_a_design(mutate, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for _ in range(60):
        check_inputs_file(mutate(INPUTS, rng), capfd)


@pytest.mark.parametrize(
    "entry",
    [
        "@",
        "[0, @]",
        "{ low = @, high = 3 }",
        "{ distribution = @ }",
        '{ distribution = "norm", loc = @ }',
        '{ distribution = "uniform", scale = @ }',
        '{ distribution = "truncnorm", a = -1, b = @ }',
        "{ quantiles = [0, 1], levels = [0, @], unbounded = false }",
    ],
)
def test_odd_values_in_an_inputs_file(entry, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    numbers = ["0", "-1", "1e-320", "1e308", "nan", "inf", str(10**30), str(10**400)]
    for value in [*numbers, "true", "[[1, 2], [3]]", "{}", "1979-05-27", f'"{"x" * 1000}"']:
        check_inputs_file(f"a = {entry.replace('@', value)}".encode(), capfd)


@pytest.mark.parametrize(
    ("start", "repeated", "end", "message"),
    [
        ("", "a.", "a = 1", "joined by dots"),
        ("[", '"a," . ', "a]", "joined by dots"),
        ("a = ", "[", "", "not TOML"),
        ("a = ", "{a = ", "", "not TOML"),
    ],
)
def test_a_deeply_nested_inputs_file_is_refused(run, start, repeated, end, message):
    run("design", 2, "i", i="a = [0, 1]")  # So that imports do not count as memory.
    with little_memory():
        assert message in run("design", 2, "i", i=start + repeated * 10**5 + end, fails=True)
