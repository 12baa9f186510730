import json
import os
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import koksma
from koksma._domain import compute_training_box
from oracles import ROOT, run_python


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, header=None, **arrays):
    with np.load(path) as archive:
        members = dict(archive)
    text = json.dumps(json.loads(members["header"].tobytes()) | (header or {}))
    np.savez(path, **members | {"header": np.frombuffer(text.encode(), np.uint8)} | arrays)


@pytest.mark.parametrize("noise", [None, 0.05, np.linspace(0.03, 0.08, 64), koksma.RmsBound(0.1)])
@pytest.mark.parametrize("outputs", [1, 2])
def test_everything_survives_a_round_trip(noisy, queries, tmp_path, noise, outputs):
    X = pd.DataFrame(noisy[0], columns=["μ", 'v"\n'])
    y = pd.DataFrame({f"f{k}": noisy[1] * (k + 1) for k in range(outputs)})
    model = koksma.fit(X, y, noise=noise, inputs={"μ": (0, 1), 'v"\n': (-1, 2)})
    model.save(tmp_path / "no_suffix")
    for copy in (koksma.load(tmp_path / "no_suffix"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict(queries, True), model.predict(queries, True))
        for name in ("kernel", "columns", "targets", "inputs", "noise", "noise_is_stated", "norm"):
            assert np.array_equal(getattr(copy, name), getattr(model, name))


def test_a_new_process_needs_only_numpy(model, path):
    code = """
import pickle, sys, koksma
for model in (koksma.load(sys.argv[1]), pickle.loads(open(sys.argv[2], "rb").read())):
    print([values.tolist() for values in model.predict([[0.3, 0.6]], return_std=True)])
assert not {"scipy", "pandas", "rich"} & set(sys.modules)
"""
    pickled = path.with_suffix(".pickle")
    pickled.write_bytes(pickle.dumps(model))
    expected = str([values.tolist() for values in model.predict([[0.3, 0.6]], return_std=True)])
    assert run_python(code, path, pickled).splitlines() == [expected] * 2


@pytest.mark.parametrize(
    "saved",
    sorted(path for path in (ROOT / "tests/saved").iterdir() if path.suffix != ".json"),
    ids=lambda p: p.stem,
)
def test_models_of_every_released_format_open(saved):
    expected = json.loads(saved.with_suffix(".json").read_text())
    model = pickle.loads(saved.read_bytes()) if saved.suffix == ".pickle" else koksma.load(saved)
    assert model.predict(expected["X"]) == pytest.approx(np.array(expected["mean"]), rel=1e-9)
    assert list(model.columns) == expected["columns"]
    if "assumptions" in expected:
        assert list(model.compression_assumptions) == expected["assumptions"]
    if "box" in expected:
        assert compute_training_box(model._contents).tolist() == expected["box"]
        assert model.noise == expected["noise"]
    if "std" in expected:
        std = model.predict(expected["X"], return_std=True)[1]
        assert std == pytest.approx(np.array(expected["std"]), rel=1e-6)


def test_a_newer_format_is_named(path):
    rewrite(path, {"version": 99})
    with pytest.raises(ValueError, match=r"model\.npz has model format 99.*Upgrade"):
        koksma.load(path)


def test_damage_is_refused_or_harmless(model, path, queries):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"model\.npz is damaged"):
            koksma.load(path)
    for position in rng.integers(len(whole), size=300):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
        try:
            loaded = koksma.load(path)
        except ValueError:
            continue
        assert np.array_equal(loaded.predict(queries, True), model.predict(queries, True))


@pytest.mark.parametrize(
    "arrays",
    [
        {"weights": np.ones((3, 1))},
        {"offsets": np.array([np.nan])},
        {"header": {"kernel": {"name": "Gaussian", "lengths": [1, -1]}}},
        {"header": {"kernel": {"name": "Gaussian", "lengths": [1] * 5}}},
        {"header": {"kernel": {"name": "eval"}}},
        {"header": {"clip": [1, 0]}},
        {"X": np.ones((64, 7))},
        {"ridges": -np.ones((64, 1))},
        {"noise": np.ones((5, 1))},
        {"centers": np.ones((0, 2**40)), "weights": np.ones((0, 1))},
    ],
    ids=lambda arrays: next(iter(arrays)),
)
def test_arrays_that_disagree_are_refused(path, arrays):
    rewrite(path, **arrays)
    with pytest.raises(ValueError, match="damaged"):
        koksma.load(path)


def test_opening_a_file_runs_no_code(path, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    rewrite(path, weights=np.array([MakesAFolder()]))
    with pytest.raises(ValueError, match="damaged"):
        koksma.load(path)
    assert not (tmp_path / "made").exists()


def test_a_file_that_unpacks_too_far_is_refused(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("padding", b"")
        archive.getinfo("padding").file_size = 2**40
    with pytest.raises(ValueError, match="unpacks"):
        koksma.load(path)


def test_a_failed_save_leaves_the_old_file(model, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.npz"):
        model.save(path)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


class DerivedKernel(koksma.Gaussian):
    pass


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"columns": ("/X",)}, "column names"),
        ({"weights": np.full((64, 1), np.inf)}, "weights at row 0"),
        ({"centers": np.full((64, 2), 2e300)}, "centers at row 0"),
        ({"kernel": DerivedKernel(1)}, "DerivedKernel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_save_never_writes_what_load_refuses(model, path, changes, cause):
    invalid, original = koksma.Model._of(replace(model._contents, **changes)), path.read_bytes()
    for write in (lambda: invalid.save(path), lambda: pickle.dumps(invalid)):
        with pytest.raises(ValueError, match=f"cannot be saved.*{cause}"):
            write()
    assert path.read_bytes() == original


def test_saving_keeps_permissions_and_links(model, path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o600)
    model.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_older_compressed_model_says_that_its_assumptions_were_not_saved():
    [text] = koksma.load(ROOT / "tests/saved/format1_compressed.npz").compression_assumptions
    assert "did not save" in text


def test_arrays_of_many_chunks_and_either_order_open(tmp_path):
    centers = np.random.default_rng(0).random((750_000, 3))
    koksma.Model(koksma.Gaussian(1), centers, centers[:, 0]).save(path := tmp_path / "model.npz")
    assert np.array_equal(koksma.load(path).centers, centers)
    rewrite(path, centers=np.asfortranarray(centers))
    assert np.array_equal(koksma.load(path).centers, centers)


def test_an_unpickled_model_outlives_the_buffers_that_it_came_in(model):
    views = []
    data = pickle.dumps(model, protocol=5, buffer_callback=views.append)
    buffers = [bytearray(view.raw()) for view in views]
    copy = pickle.loads(data, buffers=buffers)
    for buffer in buffers:
        buffer[:] = bytes(len(buffer))
    assert np.array_equal(copy.weights, model.weights)
