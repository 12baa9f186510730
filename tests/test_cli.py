import io
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import koksma
from oracles import ROOT
from sample_tables import NAMES, ROWS, table

EXAMPLE = ROOT / "examples" / "pendulum.csv"
NEW = ROOT / "examples" / "pendulum_new.csv"


def test_fit_then_predict_matches_the_library(run):
    report = run("fit", EXAMPLE, "-o", "model.npz")
    assert "Estimated RMS error" in report
    assert "fall_time_s" in report
    runs, new = pd.read_csv(EXAMPLE), pd.read_csv(NEW)
    mean, std = koksma.fit(runs.iloc[:, :-1], runs.iloc[:, -1]).predict(new, return_std=True)
    result = pd.read_csv(io.StringIO(run("predict", "model.npz", NEW, "--std")))
    assert list(result) == [*new, "fall_time_s_std", "fall_time_s_predicted"]
    assert result.iloc[:, -2:].to_numpy() == pytest.approx(np.column_stack([std, mean]), rel=1e-12)
    as_json = json.loads(run("predict", "model.npz", NEW, "--json"))
    assert as_json == {"fall_time_s_predicted": mean.tolist()}


def test_the_json_report_holds_a_bound_when_both_are_stated(run):
    options = ["--kernel", "gaussian", "--lengths", "3,140,8,3.5", "--noise", 0.002, "--norm", 60]
    [target] = json.loads(run("fit", EXAMPLE, "--json", *options))["targets"]
    assert target["error"] == min(bound["value"] for bound in target["bounds"])
    assert 0 < target["estimate"] < target["error"]
    assert 0 < target["min_norm"] < 60


def test_columns_can_be_chosen(run):
    rows = [["F", "note", "b", "sd", "a"], *([f, "ok", b, "0.1", a] for a, b, f in ROWS)]
    options = ["--target", "f", "--use", "a", "--use", "b", "--noise", "sd"]
    chosen = json.loads(run("fit", "t", "--json", *options, t=table(rows=rows)))
    clean = json.loads(run("fit", "t", "--json", "--noise", "0.1", t=table()))
    assert chosen["inputs"] == clean["inputs"]
    assert chosen["targets"][0]["estimate"] == pytest.approx(clean["targets"][0]["estimate"])


def test_several_targets(run):
    run("fit", "t", "-o", "m", "--target", "b", "--target", "f", t=table())
    assert run("predict", "m", "q", q="a\n1.5\n").startswith("a,b_predicted,f_predicted\n1.5,")


def test_queries_are_matched_by_name_or_else_by_position(run):
    run("fit", "t", "-o", "m", t=table())
    expected = run("predict", "m", "q", "--json", q="a,b\n0.7,3\n")
    assert run("predict", "m", "q", "--json", q="B;label;A\n3;x;0,7\n") == expected
    assert run("predict", "m", "q", "--json", q="0.7 3\n") == expected
    assert "no column 'b'" in run("predict", "m", "q", q="a,c\n1,2\n", fails=True)
    assert "3 columns" in run("predict", "m", "q", q="1,2,5\n", fails=True)


def test_text_stays_text(run):
    run("fit", "t", "-o", "m", t=table(rows=[["a", "b", "=f\x1b[2J"], *ROWS]))
    assert "\x1b" not in run("fit", "t")
    output = run("predict", "m", "q", q='a,b,@note\n1,-2,=1+1\n1,+2,"x,y"\n1,2,-1+2\n')
    cells = pd.read_csv(io.StringIO(output))
    assert list(cells)[2:] == ["'@note", "'=f\x1b[2J_predicted"]
    assert cells["b"].tolist() == [-2, 2, 2]
    assert cells["'@note"].tolist() == ["'=1+1", "x,y", "'-1+2"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "no rows of numbers"),
        ("a,b\n", [], "no rows of numbers"),
        ("a\n1\n2\n", [], "at least one input"),
        (table() + "\n1,oops,2\n", [], "line 15, column 'b' is 'oops'"),
        (table() + "1,2,NaN\n", [], "line 14, column 'f' is 'NaN'"),
        (table() + "1,inf,2\n", [], "line 14, column 'b' is 'inf'"),
        (table() + "#N/A,1,2\n", [], "line 14, column 'a' is '#N/A'"),
        (table() + "1,2\n", [], "line 14, column 'f' is empty"),
        (table(rows=[NAMES, ["1", "2"], *ROWS]), [], "line 2, column 'f' is empty"),
        (table() + "1,2,3,4\n", [], "line 14 has 4 cells"),
        (table() + "####,1,2\n", [], "line 14, column 'a' is '####'"),
        ("a;f\n900;1\n1,050;2\n", [], "--decimal"),
        ("a;f\n900;1\n1.050;2\n", [], "--decimal"),
        ("a,f\n1,2\n\n1,3\n", ["--noise", "0"], "lines 2 and 4 have the same inputs"),
        (table().replace(".", ","), [], "3 cells in line 1 and 6 in line 2"),
        ('a,f\n1,"1,234"\n2,"2,500"\n', [], "--decimal"),
        ("0,1,2\n" + table(rows=ROWS), [], "could be column labels"),
        (table().replace("a", "°").encode("cp1252"), [], "--encoding cp1252"),
        (table() + "\0", [], "null characters"),
        (table(), ["--encoding", "hex"], "--encoding hex is unknown"),
        (table() + '1,2,"3\n1,2,3\n', [], "line 14 opens a quote"),
        (table(rows=[NAMES, *([f"{a} m", b, f] for a, b, f in ROWS)]), [], "is '0.25 m'"),
        (table(rows=[["a", "b", "2020"], *ROWS]), [], "pass --header 1"),
        ("who,a,f\nx,1,2\ny,3,5\nTotal,4,7\n", [], "line 4, column 'who' is 'Total'"),
        ("who,a,f\nx,1,2\ny,3,5\nTotal,4,7\n", ["--use", "a"], "is 'Total'"),
        (table(), ["--header", "40"], "Correct --header"),
        (b"PAR1\x15 cut short", [], "cannot be read as Parquet"),
        (b"PK\x03\x04 cut short", [], "cannot be read as a spreadsheet"),
        (b"\x93NUMPY cut short", [], "cannot be read as an array"),
        (b"\x1f\x8b cut short", [], "damaged gzip"),
        (table(), ["--target", "g"], "no column 'g'"),
        (table(), ["--noise", "-1"], "noise is -1"),
        (table(), ["--noise", "0,1"], "Pass a number such as 0.01"),
        (table(), ["--ignore", "a,b"], "Repeat the option"),
        (table(), ["--norm", "-1"], "norm is -1"),
        (table(), ["--lengths", "1,2"], "--kernel"),
        (table(rows=[["a", "a", "f"], *ROWS]), [], "two columns named 'a'"),
    ],
)
def test_bad_input_is_explained_and_the_old_output_stays(run, tmp_path, text, options, message):
    error = run("fit", "t", "-o", "old", "--force", *options, fails=True, t=text, old="kept")
    assert message in error
    assert (tmp_path / "old").read_text() == "kept"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old", "t"]


def test_file_problems_name_the_file(run, tmp_path):
    assert "absent.csv" in run("fit", "absent.csv", fails=True)
    assert "no/model" in run("fit", "t", "-o", "no/model", t=table(), fails=True)
    assert "would overwrite t" in run("fit", "t", "-o", "t", fails=True)
    assert "t is damaged" in run(
        "predict", "t", "t", "-o", "old", "--force", old="kept", fails=True
    )
    assert (tmp_path / "old").read_text() == "kept"


def test_a_model_in_the_place_of_a_table_is_named_as_such(run):
    run("fit", "t", "-o", "m.npz", t=table())
    assert "such as a model" in run("fit", "m.npz", fails=True)
    for command in ("predict", "certify"):
        assert "Put m.npz before t" in run(command, "t", "m.npz", fails=True)


def test_the_command_alone_lists_the_commands(run, capfd):
    with pytest.raises(SystemExit, match="2"):
        run()
    assert "a whole study" in capfd.readouterr().err


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(tmp_path):
    code = "from koksma import _progress as p, cli; p._QUIET_SECONDS = 0; exit(cli.main())"
    command = [sys.executable, "-c", code, "fit", EXAMPLE, "--json"]
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    shown = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    os.close(terminal)
    assert "━" in os.read(screen, 65536).decode(errors="replace")
    os.close(screen)
    piped = subprocess.run(command, capture_output=True)
    assert (piped.stdout, piped.stderr) == (shown.stdout, b"")


def test_solvers_and_constraints(run):
    report = json.loads(run("fit", EXAMPLE, "--json", "--solver", "greedy", "--atoms", "sigmoids"))
    assert report["terms"] < report["rows"]
    assert report["targets"][0]["estimate"] < 0.02
    options = ["--alpha", "gcv", "--min", 0, "--increasing", "A", "-o", "m", "--noise", 0.1]
    assert "from 0 to inf everywhere" in run("fit", "t", *options, t=table())
    assert koksma.load("m").predict([[1, -1]])[0] == pytest.approx(0, abs=1e-3)
    assert "--size to greedy" in run("fit", "t", "--size", 3, fails=True)


def test_missing_rows_are_dropped_on_request(run):
    gaps = table(rows=[NAMES, ["1", "", "2"], *ROWS, ["NaN", "1", "1"], ["1", "2"]])
    assert run("fit", "g", "--drop-missing", "--json", g=gaps) == run(
        "fit", "t", "--json", t=table()
    )
