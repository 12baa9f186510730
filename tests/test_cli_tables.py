"""Tables as people save them, at every size and in every format."""

import contextlib
import csv
import datetime
import gzip
import io
import json
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest

import koksma
from koksma.cli import _output, main
from koksma.cli._tables import binary, spool, text
from sample_tables import FRAME, NAMES, ROWS, make_workbook, table

MODEL = koksma.Model(koksma.Gaussian(1e3), FRAME[["a", "b"]], FRAME["f"])


@pytest.fixture(params=["csv", "arrow"])
def in_small_chunks(request, monkeypatch):
    """Treat a few hundred rows as a file larger than memory, with either way to split text."""
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 401)
    monkeypatch.setattr(binary, "CHUNK_CELLS", 100)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 500)
    if request.param == "arrow":
        monkeypatch.setattr(text, "ARROW_CHARACTERS", 0)
        monkeypatch.setattr(_output, "ARROW_CELLS", 0)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The report of a fit to the plain table."""
    path = tmp_path_factory.mktemp("clean") / "table.csv"
    path.write_text(table())
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as report:
        main(["fit", str(path), "--json"])
    return report.buffer.getvalue().decode()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        table(";"),
        table("\t"),
        table(" , "),
        table(end="\r\n"),
        table(end="\r"),
        table(",,"),
        table(end=",,\n"),
        table(end="\n\n,,\n"),
        table(";").replace(".", ","),
        table("|").replace(".", ","),
        table(" ").replace(".", ","),
        table(", "),
        table(rows=[[f'"{cell.replace(".", ",")}"' for cell in row] for row in (NAMES, *ROWS)]),
        "\ufeff" + table(),
        "Runs of 3 May\n\n" + table(),
        "Runs,,\n,,\n" + table(),
        "Runs of a, b, c, and d\n" + table(),
        "# solver 2.1\n# " + table("   "),
        table(" ", [NAMES, *([f"{float(c):.4E}".replace("E", "D") for c in row] for row in ROWS)]),
        table(rows=[["", *NAMES], *([str(i), *row] for i, row in enumerate(ROWS))]),
        table(rows=[["Run", *NAMES], *([str(i + 1), *row] for i, row in enumerate(ROWS))]),
        table(rows=[["Nr.", *NAMES], *([str(i + 1), *row] for i, row in enumerate(ROWS))]),
        table(rows=[["job_id", *NAMES], *([str(7 * i), *row] for i, row in enumerate(ROWS))]),
        table(rows=[["day", *NAMES, "note"], *(["2027-01-02", *row, "ok"] for row in ROWS)]),
        table(";", [["day", *NAMES], *(["02.01.2027", *row] for row in ROWS)]),
        table(rows=[[*NAMES, "note"], *ROWS[:-1], [*ROWS[-1], '"rerun,\nsee log"']]),
        table().replace("-", "−"),
        table().rstrip(),
        "% Version: solver 6.2\n% " + table("   "),
        table(rows=[["note", *NAMES], ["A &amp;", *ROWS[0]], *(["ok", *row] for row in ROWS[1:])]),
        table(rows=[["note", *NAMES], *(["", *row] for row in ROWS)]),
        "sep=;\n" + table(";"),
        '# a 5" pipe, "wide\n' * 400 + table(),
        table("\t", end="\r\n").encode("utf-16"),
        ("\ufeff" + table()).encode("utf-16-be"),
        table().encode("utf-32"),
        gzip.compress(table().encode()),
    ],
    ids=lambda text: repr(text[:24]),
)
def test_tables_as_people_save_them(run, clean, text):
    assert run("fit", "other", "--json", other=text) == clean


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (FRAME.to_parquet(), []),
        (FRAME.astype({"b": int}).set_axis(FRAME.index[::-1].tolist()).to_parquet(), []),
        (FRAME.assign(when=datetime.datetime(2027, 1, 2), tags=[["x"]] * 12).to_parquet(), []),
        (npy(FRAME.to_records(index=False)), []),
        (make_workbook(runs=[NAMES, *FRAME.values.tolist()], about=[["Made by Ann"]]), []),
        (
            make_workbook(runs=[[], [None, "Runs"], [], *([None, *r] for r in [NAMES, *ROWS])]),
            ["--sheet", "RUNS"],
        ),
        (make_workbook(old=[[1, 2]], new=[NAMES, *FRAME.values.tolist()]), ["--sheet", "new"]),
        (table(" ", [['"a"', '"b"', '"f"'], *([f'"{i}"', *r] for i, r in enumerate(ROWS))]), []),
        (table(rows=[NAMES, ["m", "s", "kg"], *ROWS]), ["--header", 1]),
        (table(rows=[["in", "in", "out"], NAMES, *ROWS]), ["--header", 2]),
        ("# a b f\n# m s kg\n" + table(" ", ROWS), ["--header", 1]),
        (("Läufe bei 20 °C\n" + table()).encode("cp1252"), ["--encoding", "cp1252"]),
        (table().encode("utf-32"), ["--encoding", "utf-32"]),
        (table().encode("utf-16-le"), ["--encoding", "utf-16-le"]),
        (table(rows=[NAMES, ["real", "integer", "double"], *ROWS]), ["--header", 1]),
    ],
    ids=lambda value: repr(value[:8]),
)
def test_other_formats_and_the_options_that_settle_a_layout(run, clean, data, options):
    assert run("fit", "t", "--json", *options, t=data) == clean


def test_a_table_without_names(run):
    expected = run("fit", "clean", "--json", clean=table(rows=ROWS))
    for data in npy(FRAME.values), npy(np.asfortranarray(FRAME.values).astype(">f4")):
        assert run("fit", "t", "--json", t=data) == expected
    assert (
        json.loads(run("fit", "t", "--json", "--header", 0, t="0,1,2\n" + table(rows=ROWS)))["rows"]
        == 13
    )


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (make_workbook(one=[[1, 2]], two=[[3, 4]]), [], "'one', 'two'. Pick one with --sheet"),
        (make_workbook(one=[[1, 2]]), ["--sheet", "two"], "no sheet 'two'"),
        (make_workbook(), [], "no rows of numbers"),
        (
            make_workbook(s=[[], [], ["a", "f"], [1, 2], [], [2, "?"]]),
            [],
            "row 6, column 'f' is '?'",
        ),
        (FRAME.replace(7.0, None).to_parquet(), [], "row 12, column 'f' is empty"),
        (FRAME[:0].to_parquet(), [], "no rows of numbers"),
        (npy(np.array([[1, 2], [3, np.inf]])), [], "row 2, column 'column2' is 'inf'"),
        (npy(np.zeros((2, 2, 2))), [], "shape (2, 2, 2)"),
        (npy(np.array([{}])), [], "cannot be read as an array"),
    ],
    ids=lambda value: repr(value[:8]),
)
def test_bad_binary_files(run, data, options, message):
    assert message in run("fit", "t", *options, t=data, fails=True)


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1,234", "comma", 1.234),
        ("1,234", "point", 1234),
        ("1.234", "comma", 1234),
        ("1.234,5", "comma", 1234.5),
        ("1.234,5", None, 1234.5),
        ("1,234.5", None, 1234.5),
        ("1 234,5", None, 1234.5),
        ("1'234.5", "point", 1234.5),
        ("-1.5d-3", "point", -0.0015),
        ("1,5D+03", "comma", 1500),
        ("0.12345-101", "point", 0.12345e-101),
        ("0.5", "comma", None),
        ("12,34", "point", None),
        ("1_000", "point", None),
        ("2020-101", "point", None),
    ],
)
def test_spellings_of_numbers(run, in_small_chunks, tmp_path, cell, decimal, value):
    MODEL.save(tmp_path / "m")
    data = f"a;b\n1;2\n{cell};3\n"
    options = ["--decimal", decimal] if decimal else []
    output = run("predict", "m", "q", *options, q=data, fails=value is None)
    if value is None:
        assert f"line 3, column 'a' is {cell!r}" in output
    else:
        assert float(output.splitlines()[2].split(",")[0]) == value


@pytest.mark.parametrize("seed", range(12))
def test_predict_returns_what_was_written_however_it_is_chunked(
    run, in_small_chunks, tmp_path, seed
):
    rng = np.random.default_rng(seed)
    separator, mark = [(",", "."), (";", ","), ("\t", "."), (",", ",")][seed % 4]
    X = rng.normal(0, 100, (300, 2))
    odd = ["", "é µ", "x, y", '5" pipe', "two\nlines", "=1+1", "-E1", "@a", "-7", "2027-01-02"]
    notes = [str(rng.choice(odd)) if rng.random() < 0.2 else "ok" for _ in X]
    file = io.StringIO()
    quoting = csv.QUOTE_ALL if seed % 3 == 0 else csv.QUOTE_MINIMAL
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerow(["b", "note", "a"])
    for (a, b), note in zip(X.tolist(), notes, strict=True):
        writer.writerow([repr(b).replace(".", mark), note, repr(a).replace(".", mark)])
        if rng.random() < 0.03:
            file.write(str(rng.choice(["\n", "# remark\n", separator * 2 + "\n", "  \n"])))
    MODEL.save(tmp_path / "m")
    data = file.getvalue().encode("utf-16" if seed > 7 else "utf-8")
    _, *rows = csv.reader(io.StringIO(run("predict", "m", "q", q=data)))
    b, written, a, predicted = zip(*rows, strict=True)
    assert np.array_equal(np.array([a, b], dtype=float).T, X)
    assert list(written) == [f"'{n}" if n in ("=1+1", "-E1", "@a") else n for n in notes]
    assert np.array(predicted, dtype=float) == pytest.approx(MODEL.predict(X), rel=1e-13)
    as_json = json.loads(run("predict", "m", "q", "--json"))
    assert as_json == {"y_predicted": [*map(float, predicted)]}


def test_fit_reads_chunks_into_a_temporary_file(run, in_small_chunks, tmp_path):
    X = np.random.default_rng(0).random((150, 2)).round(6)
    runs = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "sd": 0.125, "f": X.sum(axis=1).round(6)})
    fortran = "# a b sd f\n" + "".join(
        "".join(f"{x:16.7E}" for x in row).replace("E", "D") + "\n" for row in runs.values
    )
    expected = koksma.fit(X, runs.f, noise=runs.sd).predict(X)
    for data in runs.to_csv(index=False), fortran, runs.to_parquet(row_group_size=40):
        run("fit", "t", "--noise", "sd", "-o", "m", t=data)
        assert koksma.load(tmp_path / "m").predict(X) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1;oops", "line 304, column 'b' is 'oops'"),
        ("1;nan", "line 304, column 'b' is 'nan'"),
        ("1;", "line 304, column 'b' is empty"),
        ("1;2;3", "line 304 has 3 cells"),
        ("1;2,5", "line 304, column 'b' is '2,5', where ',' could mark"),
        ('1;"2', "line 304 opens a quote"),
    ],
)
def test_a_bad_row_in_a_late_chunk_is_named(run, in_small_chunks, tmp_path, row, message):
    MODEL.save(tmp_path / "m")
    good = "0.25;1.5\n" * 150
    data = f"Title\na;b\n{good}\n{good}{row}\n{good}"
    assert message in run("fit", "t", t=data, fails=True)
    assert message in run("predict", "m", "t", "-o", "old", "--force", old="kept", fails=True)
    assert (tmp_path / "old").read_text() == "kept"


def test_a_bad_row_in_a_late_row_group_is_named(run, in_small_chunks):
    frame = pd.DataFrame({"a": np.linspace(0, 1, 500), "f": 1.5})
    frame.loc[432, "f"] = np.nan
    data = frame.to_parquet(row_group_size=70)
    assert "row 433, column 'f'" in run("fit", "t", t=data, fails=True)
    assert json.loads(run("fit", "t", "--drop-missing", "--json"))["rows"] == 499


def test_no_room_for_the_rows_names_the_remedy(run, in_small_chunks, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "wb"))  # noqa: SIM115
    assert "Set TMPDIR" in run("fit", "t", t="a,f\n" + "0.5,1.5\n" * 500, fails=True)


@pytest.mark.parametrize(
    ("name", "cells", "used", "note"),
    [
        ("sim_no", range(100, 112), False, "numbers the rows"),
        ("material", ["steel"] * 12, False, "holds text"),
        ("run", [1, 2] * 6, True, "looks like a run number"),
        ("n", range(1, 13), True, "looks like a run number"),
        ("blades", [3, 4, 5] * 4, True, ""),
    ],
)
def test_run_numbers_and_text_are_never_silent_inputs(tmp_path, capfd, name, cells, used, note):
    frame = FRAME.copy()
    frame.insert(0, name, list(cells))
    frame.to_csv(tmp_path / "t", index=False)
    assert main(["fit", str(tmp_path / "t"), "--json"]) == 0
    out, err = capfd.readouterr()
    assert (name in [axis["name"] for axis in json.loads(out)["inputs"]]) == used
    assert f"{name!r} {note}" in err if note else err == ""


@pytest.mark.parametrize(
    "data",
    [table().encode(), FRAME.to_parquet(), npy(FRAME.to_records(index=False))],
    ids=["csv", "parquet", "npy"],
)
def test_standard_input_needs_no_heavy_import(tmp_path, data):
    MODEL.save(tmp_path / "m")
    command = [sys.executable, "-X", "importtime", "-m", "koksma", "predict", tmp_path / "m", "-"]
    done = subprocess.run(command, input=data, capture_output=True, check=True)
    assert pd.read_csv(io.BytesIO(done.stdout)).y_predicted.tolist() == pytest.approx(
        MODEL.predict(FRAME)
    )
    assert b" pandas" not in done.stderr
    assert b" scipy" not in done.stderr
    assert (b" pyarrow" in done.stderr) == data.startswith(b"PAR1")
