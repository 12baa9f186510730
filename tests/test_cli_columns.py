"""Which columns become inputs and targets, and what their cells are worth."""

import datetime
import decimal
import io
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import koksma
from koksma._dependence import find_dependent_columns
from koksma.cli._tables import text
from sample_tables import FRAME, NAMES, format_rows, make_workbook, read_fit, table

PLAIN = (["a", "b"], ["f"], 12)
UNORDERED = [31, 24, 27, 22, 30, 21, 29, 25, 32, 23, 28, 26]
SECONDS = [3661.5 + 61 * n for n in UNORDERED]


def insert_first(name, values):
    return pd.concat([pd.DataFrame({name: values}), FRAME], axis=1).to_csv(index=False)


def get_training_rows(path="m"):
    posterior = koksma.load(path)._contents.posterior
    return np.column_stack([posterior.X, posterior.y])


@pytest.mark.parametrize(
    "frame",
    [
        pd.concat([FRAME[:6], FRAME[6:].reset_index(drop=True)]),
        FRAME.set_axis(UNORDERED),
        FRAME.set_index("a"),
        FRAME.set_index(["a", "b"]),
        FRAME.set_axis(pd.date_range("2027-01-01", periods=12, name="day")),
    ],
)
def test_a_parquet_index_is_never_the_target(run, frame):
    assert read_fit(run("fit", "t", "-o", "m", "--json", t=frame.to_parquet())) == PLAIN
    assert np.array_equal(get_training_rows(), FRAME)


def test_a_named_range_index_is_an_input(run):
    frame = FRAME[["f"]].set_axis(pd.RangeIndex(300, 420, 10, name="temp"))
    report = run("fit", "t", "-o", "m", "--json", t=frame.to_parquet())
    assert read_fit(report) == (["temp"], ["f"], 12)
    assert np.array_equal(get_training_rows(), frame.reset_index())


def test_a_directory_of_parquet_files_is_one_table(run, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for i in range(12):
        FRAME[i : i + 1][NAMES[:: -1 if i % 2 else 1]].to_parquet(f"parts/part.{i}.parquet")
    assert read_fit(run("fit", "parts", "-o", "m", "--json")) == PLAIN
    assert np.array_equal(get_training_rows(), FRAME)
    FRAME.to_parquet("hive", partition_cols=["a"])
    assert read_fit(run("fit", "hive", "-o", "m", "--json")) == PLAIN
    assert sorted(get_training_rows().tolist()) == FRAME.values.tolist()
    assert "would change parts" in run("predict", "m", "parts", "-o", "parts/out", fails=True)
    FRAME.assign(g=1).to_parquet("parts/part.12.parquet")
    assert "part.12.parquet has the columns" in run("fit", "parts", fails=True)


@pytest.mark.parametrize(
    ("name", "values", "is_input"),
    [
        ("pipe_ID", UNORDERED, True),
        ("pipe_ID", range(50, 170, 10), True),
        ("NO", UNORDERED, True),
        ("No.", range(1, 13), False),
        ("mesh_id", range(101, 113), False),
        ("run", UNORDERED, False),
        ("Name", [f"DP {i}" for i in range(12)], False),
        ("interface", ["NO_ID"] * 12, False),
        ("comment", ["ok", "rerun"] * 6, False),
        ("day", ["2027-01-02", "2027-01-03"] * 6, False),
        ("clock", [f"09:{i:02}:00" for i in range(12)], False),
        ("cure", [f"1:{n}:00" for n in UNORDERED], True),
    ],
)
def test_only_counters_and_labels_are_left_out(run, name, values, is_input):
    inputs, targets, _ = read_fit(run("fit", "t", "--json", t=insert_first(name, values)))
    assert (inputs, targets) == ([name] * is_input + ["a", "b"], ["f"])


@pytest.mark.parametrize("values", [UNORDERED, range(1, 13)])
@pytest.mark.parametrize("name", ["NO", "pipe_ID"])
def test_whole_numbers_in_the_last_column_are_the_target(run, name, values):
    content = FRAME.assign(**{name: values}).to_csv(index=False)
    assert read_fit(run("fit", "t", "--json", t=content)) == (NAMES, [name], 12)


def test_grouped_thousands_in_the_last_column_are_no_dates(run):
    content = "a;f\n" + "".join(f"{n},5;{n}.250.000\n" for n in UNORDERED)
    run("fit", "t", "-o", "m", "--decimal", "comma", t=content)
    assert get_training_rows().tolist() == [[n + 0.5, n * 1e6 + 250_000] for n in UNORDERED]


@pytest.mark.parametrize("form", ["parquet", "csv", "clock", "xlsx"])
def test_durations_in_the_last_column_are_the_target_in_seconds(run, form):
    frame = FRAME.assign(wall=pd.to_timedelta(SECONDS, "s"))
    rows = [
        [*row, datetime.timedelta(seconds=s)] for row, s in zip(FRAME.values, SECONDS, strict=True)
    ]
    content = {
        "parquet": frame.to_parquet(),
        "csv": frame.to_csv(index=False),
        "clock": frame.to_csv(index=False).replace("0 days 0", ""),
        "xlsx": make_workbook(runs=[[*frame], *rows]),
    }[form]
    assert read_fit(run("fit", "t", "-o", "m", "--json", t=content)) == (NAMES, ["wall"], 12)
    assert get_training_rows()[:, -1] == pytest.approx(SECONDS, rel=1e-15)


@pytest.mark.parametrize(
    ("name", "values"),
    [("job_id", range(12)), ("result", "pending"), ("lap", [f"1:{n}" for n in UNORDERED])],
)
def test_an_unusable_last_column_is_not_replaced_by_another(run, name, values):
    content = FRAME.assign(**{name: values}).to_csv(index=False)
    assert f"last column of t, {name!r}" in run("fit", "t", t=content, fails=True)
    assert read_fit(run("fit", "t", "--target", "f", "--json")) == PLAIN


@pytest.mark.parametrize(
    "values",
    [
        ["steel", "oak"] * 6,
        ["none", "PTFE"] * 6,
        ["", "yes"] * 6,
        ["M1", "M2", "M3"] * 4,
        [True, False] * 6,
    ],
)
def test_categories_are_refused(run, values):
    message = run("fit", "t", t=insert_first("kind", values), fails=True)
    assert "column 'kind' holds categories" in message
    assert "left out" not in message
    assert read_fit(run("fit", "t", "--ignore", "kind", "--json")) == PLAIN


@pytest.mark.parametrize(
    ("early", "late", "message"), [("steel", "oak", "categories"), ("", "2.5", "line 122")]
)
def test_a_column_that_varies_only_in_a_late_chunk_is_not_lost(
    run, monkeypatch, early, late, message
):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 401)
    rows = format_rows(early + ",{a},{b},{f}") * 10 + format_rows(late + ",{a},{b},{f}")
    assert message in run("fit", "t", t="kind,a,b,f\n" + rows, fails=True)


@pytest.mark.parametrize(
    ("content", "outputs"),
    [
        (
            "%eval_id interface a b obj_fn nln_ineq_con_1\n"
            + format_rows("{n} NO_ID {a} {b} {f} {n}.5"),
            ["obj_fn", "nln_ineq_con_1"],
        ),
        ("Inputs,,Outputs,\na,b,f,g\n" + format_rows("{a},{b},{f},{n}.5"), ["f", "g"]),
    ],
    ids=["Dakota", "groups"],
)
def test_outputs_that_the_file_marks_are_never_inputs(run, content, outputs):
    assert read_fit(run("fit", "t", "--json", t=content)) == (["a", "b"], outputs, 12)
    for name in outputs:
        assert read_fit(run("fit", "t", "--json", "--target", name)) == (["a", "b"], [name], 12)


def test_the_report_names_an_input_that_is_a_function_of_the_others(run):
    alpha, mach = qmc.Sobol(2, rng=0).random(32).T * [[12], [0.7]]
    lift = np.sin(alpha / 8) / np.sqrt(1 - mach**2)
    frame = pd.DataFrame({"alpha": alpha, "mach": mach, "lift": lift, "drag": 0.01 + lift**2 / 20})
    report = run("fit", "t", "--target", "drag", t=frame.to_csv(index=False))
    assert report.startswith("Input")
    assert "'lift' is a function of the other inputs" in report
    inputs = json.loads(run("fit", "t", "--json"))["inputs"]
    assert [axis["is_function_of_others"] for axis in inputs] == [False, False, True]
    assert "function of" not in run("fit", "t", "--ignore", "lift")


@pytest.mark.parametrize("dimension", [2, 3, 8])
def test_independent_inputs_are_no_functions_of_each_other(dimension):
    rng = np.random.default_rng(dimension)
    samples = [rng.random((n, dimension)) for n in (1, 3, 8, 12, 16, 40, 3000) for _ in range(10)]
    samples += [koksma.design(n, dimension, rng=0) for n in (13, 21, 34)]
    samples += [np.repeat(samples[-1], 5, axis=0), np.ones((30, dimension))]
    samples += [np.array([*itertools.product(range(15), repeat=min(dimension, 3))], dtype=float)]
    samples += [np.kron(np.eye(dimension), np.linspace(0, 1, 20)[:, None])]  # One axis at a time.
    assert not any(map(find_dependent_columns, samples))


@pytest.mark.parametrize("options", [[], ["--decimal", "comma"]])
def test_the_decimal_mark_applies_only_to_text_cells(run, options):
    expected = [[1.637, 1234.5, 2.125], [2.5, 2.5, 1.5]]
    frame = pd.DataFrame(
        {
            "a": [decimal.Decimal(value) for value in ("1.637", "2.500", "3.125")],
            "b": ["1.234,5", "2,5", "3,5"],
            "f": [2.125, 1.5, None],
        }
    )
    rows = [NAMES, [1.637, "1.234,5", 2.125], [2.5, "2,5", 1.5], [3.125, "3,5", "#DIV/0!"]]
    for content in frame.to_parquet(), make_workbook(runs=rows):
        run("fit", "t", "-o", "m", "--drop-missing", *options, t=content)
        assert get_training_rows().tolist() == expected
        copied = pd.read_csv(io.StringIO(run("predict", "m", "t", *options)))
        assert copied[NAMES][:2].astype(float).values.tolist() == expected


def test_predict_copies_error_cells(run):
    run("fit", "t", "-o", "m", t=table())
    rows = [["ratio", "a", "b"], ["#DIV/0!", 1, 2], [0.5, 1, 3], ["#N/A", 1, 4]]
    for content in make_workbook(runs=rows), table(rows=[[*map(str, row)] for row in rows]):
        lines = run("predict", "m", "q", q=content).splitlines()
        assert [line.split(",")[0] for line in lines] == ["ratio", "#DIV/0!", "0.5", "#N/A"]


def test_a_hidden_sheet_is_read_only_on_request(run):
    runs = [NAMES, *FRAME.values.tolist()]
    content = make_workbook(hidden=["cache"], cache=runs[:7], runs=runs)
    assert read_fit(run("fit", "t", "--json", t=content)) == PLAIN
    assert read_fit(run("fit", "t", "--json", "--sheet", "cache"))[2] == 6
