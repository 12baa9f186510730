"""What the commands write, and what they refuse to replace."""

import io
import json
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import koksma
from koksma.cli._tables import text
from koksma.plots import _page
from sample_tables import FRAME, table

KOKSMA = [sys.executable, "-m", "koksma"]
WRITERS = [
    "design 5 i -o out",
    "fit t -o out",
    "fit t --report out",
    "predict m t -o out",
    "predict m t --json -o out",
    "certify m t --norm 100 --band t -o out",
    "certify m t --report out",
    "compress m -n 3 -o out",
    "export m out --language c",
    "export m out --language fortran",
]


@pytest.fixture(autouse=True)
def write_files(run):
    Path("i").write_text("a = [0, 2]\nb = [-1, 4]\n")
    Path("t").write_text(table())
    koksma.fit(FRAME[["a", "b"]], FRAME.f, noise=0.1, kernel=koksma.Gaussian(3.0)).save("m")


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_replaces_its_own_output_and_no_table(run, command):
    assert "--force" in run(*command.split(), out=table(), fails=True)
    assert Path("out").read_text() == table()
    run(*command.split(), "--force")
    assert Path("out").read_bytes() != table().encode()
    run(*command.split())


@pytest.mark.parametrize("command", [c for c in WRITERS if not c.startswith(("fit t -o", "compr"))])
def test_only_a_model_replaces_a_model(run, command):
    assert "--force" in run(*command.split(), out=Path("m").read_bytes(), fails=True)


def test_an_empty_file_is_replaced_and_an_archive_of_data_is_not(run):
    run("fit", "t", "-o", "out", out="")
    np.savez("data.npz", X=FRAME.values)
    assert "--force" in run("fit", "t", "-o", "data.npz", fails=True)


@pytest.mark.parametrize("command", ["design 5 i -o out", "predict m t -o out"])
@pytest.mark.parametrize("edited_lines", [range(6), range(1, 6), [5]])
def test_results_that_were_added_to_an_output_are_kept(run, command, edited_lines):
    run(*command.split())
    lines = Path("out").read_text().splitlines()
    edited = "".join(line + ",7" * (i in edited_lines) + "\n" for i, line in enumerate(lines))
    assert "--force" in run(*command.split(), out=edited, fails=True)
    assert Path("out").read_text() == edited


@pytest.fixture(params=["csv", "arrow"])
def choose_tokenizer(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(text, "ARROW_CHARACTERS", 0)


@pytest.mark.usefixtures("choose_tokenizer")
@pytest.mark.parametrize(
    "command",
    ["predict m q -o out", "predict m q --json -o out", "certify m t --norm 100 --band q -o out"],
)
@pytest.mark.parametrize("old_cell", ["", "4.5"])
def test_a_value_that_was_typed_into_a_copied_column_is_kept(run, command, old_cell):
    queries = "a,b,c\n" + "1,2,\n" * 1500 + f"1,3,{old_cell}\n"
    run(*command.replace("--json", "").split(), q=queries)
    edited = Path("out").read_text().replace(f"1,3,{old_cell},", "1,3,5.1,")
    assert "out, line 1502, column 'c' is '5.1'" in run(*command.split(), out=edited, fails=True)
    assert Path("out").read_text() == edited
    assert sorted(os.listdir()) == ["i", "m", "out", "q", "t"]
    run(*command.split(), "--force")
    assert ",5.1," not in Path("out").read_text()


@pytest.mark.usefixtures("choose_tokenizer")
@pytest.mark.parametrize(
    ("new_rows", "is_replaced"),
    [
        ("r1,1,2,7 r2,1,3,7 r3,1,4,", True),
        ("r1,1,2,7 r2,1,3,7 r3,1,4, r4,1,0,", True),
        ("r4,1,0, r3,1,4, r2,1,3,7 r1,1,2,7", True),
        ("r1,0.5,2,7 r2,1,3,7 r3,1,4,8", True),
        ("r1,1,2,7 r2,1,3, r3,1,4,", False),
        ("r1,1,2,7 r2,1,3,7", False),
    ],
    ids=["same", "appended", "reordered", "corrected", "emptied", "removed"],
)
def test_predictions_are_replaced_if_their_copied_values_remain(run, new_rows, is_replaced):
    command = ["predict", "m", "q", "-o", "out"]
    run(*command, q="id,a,b,c\nr1,1,2,7\nr2,1,3,7\nr3,1,4,\n")
    old = Path("out").read_text()
    run(*command, q="id,a,b,c\n" + new_rows.replace(" ", "\n"), fails=not is_replaced)
    assert Path("out").read_text() == (run("predict", "m", "q") if is_replaced else old)


def test_predictions_for_other_points_and_of_another_model_are_replaced(run):
    run("predict", "m", "q", "-o", "out", q="a,b,c\n1,2,\n1,3,\n")
    run("predict", "m", "q", "-o", "out", q="a,b,c\n0.5,0,\n")
    assert len(pd.read_csv("out")) == 1
    run("predict", "m", "out", "-o", "both")
    run("fit", "t", "-o", "m")
    run("predict", "m", "out", "-o", "both")
    assert Path("both").read_text() == run("predict", "m", "out")
    edited = Path("out").read_text() + "1,1,,\n"
    assert "--force" in run("predict", "m", "q", "-o", "out", out=edited, fails=True)


@pytest.mark.parametrize("path", ["f.c", "f.f90"])
def test_exported_code_is_kept_once_it_was_edited(run, path):
    run("export", "m", path)
    code = Path(path).read_text()
    for edited in code + "int main(void) {}\n", code.replace("\n\n", "\nx = 1;\n", 1), code[:300]:
        assert "--force" in run("export", "m", path, **{path: edited}, fails=True)
        assert Path(path).read_text() == edited
    run("export", "m", path, **{path: code.replace("\n", "\r\n")})
    assert Path(path).read_bytes() == code.encode()


@pytest.mark.parametrize("source", ["-", "/dev/stdin"])
def test_a_design_that_is_read_through_a_pipe_is_kept(run, source):
    run("design", 20, "i", "-o", "out")
    design = Path("out").read_text()
    command = [*KOKSMA, "design", "3", "i", "--existing", source, "-o", "out"]
    done = subprocess.run(command, input=design, capture_output=True, text=True)
    assert "--force" in done.stderr
    assert Path("out").read_text() == design
    subprocess.run(command, input=table(), text=True, check=True)
    assert len(pd.read_csv("out")) == 3
    run("design", 4, "i", "--existing", "runs", "-o", "out", runs=Path("out").read_text())
    assert len(pd.read_csv("out")) == 4


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("fit t -o out", "t"),
        ("fit t --inputs i --report out", "i"),
        ("fit t --inputs s -o out", "draws"),
        ("design 5 s -o out", "draws"),
        ("design 5 i --existing draws -o out", "draws"),
        ("predict m t -o out", "m"),
        ("certify m t --norm 100 --band draws -o out", "draws"),
        ("compress m -n 3 -o out", "m"),
        ("export m out --language c", "m"),
    ],
)
def test_a_file_that_is_read_is_not_replaced_even_with_force(run, link, command, source):
    Path("draws").write_text(FRAME[["a", "b"]].to_csv(index=False))
    link(source, "out")
    content = Path(source).read_bytes()
    message = run(*command.split(), "--force", s='samples = "draws"', fails=True)
    assert f"would overwrite {source}" in message
    assert Path(source).read_bytes() == content


def test_redirected_streams_count_as_files():
    with open("t") as stdin, open("t", "a") as stdout:
        for command, streams in [
            ("fit - -o t --force", {"stdin": stdin}),
            ("predict m t", {"stdout": stdout}),
        ]:
            done = subprocess.run([*KOKSMA, *command.split()], stderr=subprocess.PIPE, **streams)
            assert b"would overwrite" in done.stderr
    assert Path("t").read_text() == table()


@pytest.mark.parametrize("command", ["fit t -o out", "certify m t --norm 100 --band t -o out"])
def test_the_output_is_checked_before_the_work(run, monkeypatch, command):
    monkeypatch.setattr("koksma.cli._fit.fit", pytest.fail)
    monkeypatch.setattr("koksma.cli._certify.certify", pytest.fail)
    assert "--force" in run(*command.split(), out="notes", fails=True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_a_write_leaves_no_temporary_file(number):
    with subprocess.Popen(
        [*KOKSMA, "predict", "m", "-", "-o", "out"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"a,b\n" + b"0.25,0.5\n" * 600_000)  # Returns once it is being read.
        process.stdin.flush()
        assert len(os.listdir()) == 4
        process.send_signal(number)
        assert process.wait(60) == -number
    assert sorted(os.listdir()) == ["i", "m", "t"]


def test_a_call_from_python_installs_no_signal_handler(run):
    handler = signal.getsignal(signal.SIGTERM)
    run("fit", "t", "-o", "out")
    assert signal.getsignal(signal.SIGTERM) is handler


def test_rows_outside_the_domain_are_counted_marked_or_refused(run):
    # a is trained on [0.25, 1.75], so its domain is [0.1, 1.9].
    Path("q").write_text("a,b\n1,2\n1.89,4\n100,2\n0.09,0\n")
    done = subprocess.run([*KOKSMA, "predict", "m", "q"], capture_output=True, text=True)
    assert "2 of 4 rows lie outside" in done.stderr
    assert "q, line 4, column 'a' is 100.0, outside [0.1, 1.9]" in done.stderr
    marked = pd.read_csv(io.StringIO(run("predict", "m", "q", "--outside", "mark")))
    assert marked.pop("outside_domain").tolist() == [0, 0, 1, 1]
    assert marked.equals(pd.read_csv(io.StringIO(done.stdout)))
    as_json = run("predict", "m", "q", "--outside", "mark", "--json")
    assert as_json.startswith('{"outside_domain": [0, 0, 1, 1], ')
    assert "line 4" in run("predict", "m", "q", "--outside", "refuse", "-o", "out", fails=True)
    assert not Path("out").exists()
    assert subprocess.run([*KOKSMA, "predict", "m", "t"], capture_output=True).stderr == b""


def test_stated_ranges_set_the_domain_as_far_as_the_runs_support_them(run):
    run("fit", "t", "--inputs", "i", "-o", "m", i="b = [-1, 400]\na = [0, 2]")
    queries = "a,b\n0,2\n2.01,2\n1,-1.01\n1,6.4\n1,6.6\n"
    output = json.loads(run("predict", "m", "q", "--outside", "mark", "--json", q=queries))
    assert output["outside_domain"] == [0, 1, 1, 0, 1]


def test_a_model_that_was_not_fitted_has_no_domain(run):
    koksma.Model(koksma.Gaussian(1.0), FRAME[["a", "b"]], FRAME.f).save("m")
    assert "not fitted" in run("predict", "m", "t", "--outside", "refuse", fails=True)


def test_compress_saves_the_training_rows_only_on_request(run):
    run("compress", "m", "-n", 4, "-o", "small")
    run("compress", "m", "-n", 4, "-o", "full", "--include-training-rows")
    targets = FRAME.f.to_numpy().tobytes()
    assert targets in Path("full").read_bytes()
    assert targets not in Path("small").read_bytes()
    for command in "predict {} t", "predict {} q --outside mark", "export {} f.c":
        small, full = (run(*command.format(m).split(), q="a,b\n9,1") for m in ("small", "full"))
        assert small == full
    assert "RMS error" in run("certify", "small", "t", "--report", "page")
    assert run("compress", "small", "-n", 2).startswith("2 terms")
    for command in "predict {} t --std", "design 3 i --model {}":
        assert "--include-training-rows" in run(*command.format("small").split(), fails=True)
        run(*command.format("full").split())


@pytest.mark.parametrize("value", ["-2e0", "-2.", "-.2E+1"])
def test_an_option_takes_any_negative_number(run, value):
    assert "from -2 to inf" in run("fit", "t", "--min", value)
    assert "norm is -2" in run("fit", "t", "--norm", value, fails=True)


def test_drawing_a_report_leaves_other_warnings_and_filters_alone():
    with _page._use_browser_fonts():
        with pytest.raises(UserWarning):
            warnings.warn("Glyph 1 missing from font", stacklevel=1)
        warnings.filterwarnings("ignore", "added meanwhile")
        filter_count = len(warnings.filters)
    assert len(warnings.filters) == filter_count - 1
    assert warnings.filters[0][1].pattern == "added meanwhile"
