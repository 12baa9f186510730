"""The commands that work on a saved model, and what all commands share."""

import json
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import koksma
from koksma.cli import _COMMANDS, main
from oracles import surface

KOKSMA = [sys.executable, "-m", "koksma"]


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


@pytest.fixture
def runs(noisy):
    return pd.DataFrame(np.column_stack(noisy), columns=["u", "v", "f"])


@pytest.fixture
def saved(runs, tmp_path):
    model = koksma.fit(runs[["u", "v"]], runs.f, noise=0.05, kernel=koksma.Gaussian(0.6))
    model.save(tmp_path / "m")
    return model


def test_certify_matches_the_library(run, runs, saved, queries):
    other = pd.DataFrame({"v": queries[:, 1], "u": queries[:, 0], "f": surface(queries)})
    X = runs[["u", "v"]]
    expected = koksma.certify(saved, X, runs.f, norm=10, validation=(other[["u", "v"]], other.f))
    options = ["--norm", 10, "--validation", "o", "--runs-for", 0.01, "--band", "o", "-o", "b"]
    shuffled = csv(runs[["f", "v", "u"]].rename(columns=str.upper).assign(note="ok"))
    data = json.loads(run("certify", "m", "t", "--json", *options, t=shuffled, o=csv(other)))
    assert data.pop("runs_needed") == expected.runs_needed(0.01).runs
    assert data == json.loads(expected.to_json())
    bands = pd.read_csv("b")
    assert list(bands) == ["v", "u", "f", "f_band", "f_predicted"]
    assert bands.f_band.to_numpy() == pytest.approx(expected.band(queries))
    assert np.all(abs(bands.f - bands.f_predicted) <= bands.f_band)
    plain = run("certify", "m", "t", t=csv(runs, header=False))
    assert plain == f"{koksma.certify(saved, X, runs.f)}\n"


def test_several_targets_have_their_own_norms(run, runs):
    options = ["--kernel", "gaussian", "--lengths", 0.6, "--noise", "sd", "--norm", "10,20"]
    data = csv(runs.assign(g=-runs.f, sd=0.05))
    fitted = run(
        "fit", "t", "--target", "g", "--target", "f", "-o", "m", "--json", *options, t=data
    )
    targets = json.loads(fitted)["targets"]
    again = json.loads(run("certify", "m", "t", "--json", *options))["outputs"]
    assert [(t["name"], t["norm"]) for t in again] == [("g", 10), ("f", 20)]
    assert [t["error"] for t in targets] == pytest.approx([t["error"] for t in again])


def test_compress_then_export(run, saved, queries, tmp_path):
    data = json.loads(run("compress", "m", "--tol", 0.05, "-o", "small", "--json"))
    small = koksma.load("small")
    assert data["terms"] == len(small.centers) < 64
    assert abs(small.predict(queries) - saved.predict(queries)).max() <= data["error"] <= 0.05
    assert run("compress", "m", "-n", 5).startswith("5 terms in place of 64")
    assert "flow_gradient" in run("export", "small", "out", "--name", "flow", "--language", "C")
    written = (tmp_path / "out").read_text()
    small.export("out", name="flow", language="c")
    assert written == (tmp_path / "out").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("certify m t --norm -1", "--norm is -1"),
        ("certify m t --confidence 1", "between 0 and 1"),
        ("certify m t --validation t", "fitted"),
        ("certify m t --band t", "--band and -o"),
        ("certify m t --band t -o old", "--norm"),
        ("certify m t --band t -o old --norm 0.01", "refute"),
        ("certify m t --target u", "'u' is an input"),
        ("certify m t --report t", "would overwrite t"),
        ("compress m --tol 1e-30 -o old", "what rounding allows"),
        ("compress m -n 5 -o m", "would overwrite m"),
        ("export m old", "language"),
        ("export m m --language c", "would overwrite m"),
        ("export t old --language c", "t is damaged"),
        ("fit t -o old --report ./old", "both name"),
        ("fit t -o old --report no/page", "no/page"),
        ("fit t --solver greedy --rank 5", "--rank belong"),
    ],
)
def test_bad_requests_are_explained(run, runs, saved, tmp_path, arguments, message):
    assert message in run(*arguments.split(), "--force", t=csv(runs), old="kept", fails=True)
    assert (tmp_path / "old").read_text() == "kept"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "old", "t"]


def test_the_rank_can_be_chosen(run, runs):
    data = json.loads(run("fit", "t", "--rank", 20, "--json", t=csv(runs)))
    assert data["terms"] == data["rank"] == 20
    assert json.loads(run("fit", "t", "--rank", "full", "--json"))["terms"] == 64


@pytest.mark.parametrize("command", _COMMANDS)
def test_each_command_has_help_with_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"\n  koksma {command} " in capsys.readouterr().out


def test_help_does_not_load_the_library():
    command = [sys.executable, "-X", "importtime", "-m", "koksma", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in _COMMANDS)
    assert "numpy" not in done.stderr


@pytest.mark.parametrize(
    "arguments", ["predict m t -o old", "fit t -o old", "export m old --language c"]
)
def test_a_full_disk_leaves_the_old_file(runs, saved, tmp_path, arguments):
    (tmp_path / "t").write_text(csv(runs))
    (tmp_path / "old").write_text("kept")
    done = subprocess.run(
        [*KOKSMA, *arguments.split(), "--force"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (done.returncode, done.stderr.partition(": ")[2]) == (1, "old: File too large.\n")
    assert (tmp_path / "old").read_text() == "kept"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "old", "t"]


def test_ctrl_c_ends_a_stream_quietly(saved, tmp_path):
    (tmp_path / "old").write_text("kept")
    with subprocess.Popen(
        [*KOKSMA, "predict", "m", "-", "-o", "old", "--force"],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"u,v\n" + b"0.25,0.5\n" * 600_000)  # Returns once it is being read.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert (process.wait(60), process.stderr.read()) == (130, b"")
    assert (tmp_path / "old").read_text() == "kept"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "old"]
