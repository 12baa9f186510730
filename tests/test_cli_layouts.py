"""Tables in the layouts of other programs need no option, and lose no row."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

import koksma
from koksma.cli import main
from koksma.cli._tables import text
from oracles import ROOT
from sample_tables import FRAME, NAMES, ROWS, format_rows, read_fit, table

SHARED_TABLES = ROOT.parent / "shared" / "cases" / "tables"
CSV_BODY, SPACED_BODY = table(rows=ROWS), table(" ", ROWS)
WIDE_NAMES = ["fin height", "inlet speed (m/s)", "drag force"]

LAYOUTS = {
    "Abaqus field report": (
        f"{'*' * 80}\nField Output Report, written Mon Mar  4 09:12:00 2024\n\nSource 1\n---------"
        "\n\n   ODB: /runs/beam.odb\n   Frame: Increment      6: Step Time =    1.000\n\n"
        'Loc 1 : Nodal values from source 1\n\nOutput sorted by column "Node Label".\n\n'
        "      Node Label     COORD.COOR1     COORD.COOR2         S.Mises\n"
        f"                          @Loc 1          @Loc 1          @Loc 1\n{'-' * 65}\n"
        + format_rows("{n:16}{a:16}{b:16}{f:16.5E}")
        + "\n\n  Minimum                   0.25             -1.           -1.75\n"
        "         At Node               3              10              10\n"
        "           Total            10.5             20.            17.5\n",
        ["COORD.COOR1", "COORD.COOR2", "S.Mises"],
    ),
    "Abaqus names on two lines": (
        "            Node              U1              U2             RF1\n"
        f"           Label          @Loc 1          @Loc 1          @Loc 1\n{'-' * 65}\n"
        + format_rows("{n:16}{a:16}{b:16}{f:16}"),
        ["U1", "U2", "RF1"],
    ),
    "OpenFOAM coefficients": (
        "# Force coefficients\n# dragDir       : (1.0e+00 0.0e+00 0.0e+00)\n# magUInf       : 20\n"
        "#\n# Time          \tCd              \tCl\n" + format_rows("{a:<16}\t{b:e}\t{f:e}"),
        ["Time", "Cd", "Cl"],
    ),
    "OpenFOAM vectors": (
        "# CofR : (0 0 0)\n# Time \t(fx fy fz)\n" + format_rows("{a}\t({b} 0 {f})"),
        ["Time", "fx", "fy", "fz"],
    ),
    "OpenFOAM probes": (
        "# Probe 0 (0.1 0 0)\n# Probe 1 (0.2 0 0)\n#   Probe       0       1\n#    Time\n"
        + format_rows("{a:9}{b:8}{f:8}"),
        None,
    ),
    "Tecplot": (
        'TITLE = "a b"\nVARIABLES = "X [m]", "Y", "P"\nZONE I=12, F=POINT\n' + SPACED_BODY,
        ["X [m]", "Y", "P"],
    ),
    "Tecplot with a name on each line": (
        'VARIABLES = "a"\n"b"\n"f"\nZONE T="ZONE 1"\n STRANDID=0, SOLUTIONTIME=0\n'
        " I=12, J=1, K=1, ZONETYPE=Ordered\n DT=(SINGLE SINGLE SINGLE )\n" + SPACED_BODY,
        NAMES,
    ),
    "Tecplot without quotes": ("variables=a,b,f\nzone i= 12 j= 1\n" + SPACED_BODY, NAMES),
    "Tecplot with commas": ("VARIABLES = a b f\nZONE I=12, J=1, F=POINT\n" + CSV_BODY, NAMES),
    "LS-DYNA": (
        " ls-dyna smp.1 d           date 03/04/2024\n\n$ node 7\n     a         b         f\n"
        + format_rows("{a:10.3E}{b:11.3E}{f:11.3E}"),
        NAMES,
    ),
    "fields that touch": ("a b f\n" + format_rows("{a:10.3E}{b:10.3E}{f:10.3E}"), NAMES),
    "LS-PrePost CSV": ("Drop test\n" + table(end=",\n"), NAMES),
    "LAMMPS log": (
        "LAMMPS (2 Aug 2023)\nunits lj\nregion box block 0 10 0 10 0 10\nCreated 4000 atoms\n"
        "Per MPI rank memory allocation (min/avg/max) = 3.2 | 3.2 | 3.2 Mbytes\n"
        "   Temp         E_pair         Press\n"
        + format_rows(" {a:<13} {b:<14} {f:<10}", stop=6)
        + "Loop time of 0.5 on 1 procs for 250 steps with 4000 atoms\n\n"
        "Pair    | 0.4 | 0.4 | 0.4 |   0.0 | 80.1\nHistogram: 1 0 0 0 0 0 0 0 0 0\nrun 250\n"
        "   Temp         E_pair         Press\n"
        + format_rows(" {a:<13} {b:<14} {f:<10}", start=6)
        + "Loop time of 0.6 on 1 procs for 250 steps with 4000 atoms\nTotal wall time: 0:00:01\n",
        ["Temp", "E_pair", "Press"],
    ),
    "LAMMPS averages": ("# Chunk-averaged fix output\n# a b f\n" + SPACED_BODY, NAMES),
    "LAMMPS dump": (
        "ITEM: TIMESTEP\n100\nITEM: NUMBER OF ATOMS\n12\nITEM: BOX BOUNDS pp pp pp\n"
        + "0.0 9.5\n" * 3
        + "ITEM: ATOMS id a b f\n"
        + format_rows("{n} {a} {b} {f}"),
        NAMES,
    ),
    "gnuplot": (
        '\n# Surface 0 of 1 surfaces\n\n# Curve title: "x*y"\n\n# IsoCurve 0, 6 points\n'
        "# x y z type\n"
        + format_rows("{a} {b} {f}  i", stop=6)
        + "\n# IsoCurve 1, 6 points\n# x y z type\n"
        + format_rows("{a} {b} {f}  i", start=6),
        ["x", "y", "z"],
    ),
    "SU2 history": (
        '"Inner_Iter",     "rms[Rho]"    ,       "CD"       \n'
        + format_rows("{a:12},{b:17},{f:17}"),
        ["Inner_Iter", "rms[Rho]", "CD"],
    ),
    "SU2 screen": (
        "".join(
            f"+{'-' * 26}+\n|       a|       b|       f|\n+{'-' * 26}+\n"
            + format_rows("|{a:8}|{b:8}|{f:8}|", start, start + 6)
            for start in (0, 6)
        )
        + f"+{'-' * 26}+\n",
        NAMES,
    ),
    "STAR-CCM+": (
        '"X (m)","Y (m)","Cd Monitor: Cd Monitor"\n' + CSV_BODY,
        ["X (m)", "Y (m)", "Cd Monitor: Cd Monitor"],
    ),
    "Fluent": (
        '"report"\n"Time Step" "drag etc.."\n("Time Step" "lift" "drag")\n' + SPACED_BODY,
        ["Time Step", "lift", "drag"],
    ),
    "COMSOL": (
        "% Model:         a.mph\n% Version:       COMSOL 6.2\n"
        "% fin height       inlet speed (m/s) drag force\n" + format_rows("{a:<19}{b:<18}{f}"),
        WIDE_NAMES,
    ),
    "COMSOL without names": ("% Version:       COMSOL 6.2.0.1\n" + SPACED_BODY, None),
    "savetxt": ("# a b f\n" + format_rows("{a:.18e} {b:.18e} {f:.18e}") + "# end\n", NAMES),
    "savetxt with tabs": ("# a b f\n" + table("\t", ROWS), NAMES),
    "savetxt with commas in the names": ("# a, b, f\n" + SPACED_BODY, NAMES),
    "savetxt with a sentence": ("# written by solver\n" + SPACED_BODY, None),
    "R write.table": ('"a" "b" "f"\n' + format_rows('"{n}" {a} {b} {f}'), NAMES),
    "R write.table with commas": ('"a","b","f"\n' + format_rows('"{n}",{a},{b},{f}'), NAMES),
    "R write.table without quotes": ("a b f\n" + format_rows("{n} {a} {b} {f}"), NAMES),
    "R write.csv": ('"","a","b","f"\n' + format_rows('"{n}",{a},{b},{f}'), NAMES),
    "pandas concat": (pd.concat([FRAME[:6], FRAME[6:].reset_index(drop=True)]).to_csv(), NAMES),
    "pandas to_string": (FRAME.to_string(), NAMES),
    "pandas to_string with spaces": (FRAME.set_axis(WIDE_NAMES, axis=1).to_string(), WIDE_NAMES),
    "pandas to_string with one space": (
        FRAME.set_axis(["fin height", "b", "f"], axis=1).to_string(),
        ["fin height", "b", "f"],
    ),
    "pandas to_string without an index": (
        FRAME.set_axis(WIDE_NAMES, axis=1).to_string(index=False),
        WIDE_NAMES,
    ),
    "pandas to_string with a named index": (FRAME.set_index("a").to_string(), NAMES),
    "pandas without names": (pd.DataFrame(FRAME.values).to_csv(), ["0", "1", "2"]),
    "MATLAB disp": (
        "     a       b       f  \n    ____    ___    _____\n\n"
        + format_rows("    {a:4}    {b:3}    {f:5}"),
        NAMES,
    ),
    "MATLAB comment": ("% a,b,f\n" + CSV_BODY, NAMES),
    "Markdown": (
        "## Results\n\n| a | b | f |\n|:--|:-:|--:|\n"
        + format_rows("| {a} | {b} | {f} |")
        + "\nSee the log for details.\n",
        NAMES,
    ),
    "spreadsheet with a title and a footer": (
        "Rig 2,,\nOperator,Ann,\n,,\na,b,f\nmm,m/s,kN\n" + CSV_BODY + ",,\nSource: lab,,\n",
        NAMES,
    ),
    "percent signs in names": ("%Cr,%Ni,f\n" + CSV_BODY, ["%Cr", "%Ni", "f"]),
    "names that start with digits": ("10m,20m,2nd\n" + CSV_BODY, ["10m", "20m", "2nd"]),
    "names that look like units": ("m,s,N\n" + CSV_BODY, ["m", "s", "N"]),
    "names that look like missing values": ("Na,NA2,f\n" + CSV_BODY, ["Na", "NA2", "f"]),
    "units after the names": ("a (m) b [m s^-1] f\n" + SPACED_BODY, ["a (m)", "b [m s^-1]", "f"]),
    "units in brackets": ("a b f\n[m] [m s^-1] [-]\n" + SPACED_BODY, NAMES),
    "units with gaps": ("a;b;f\n°C;;kg/m^3\n" + table(";", ROWS), NAMES),
    "units in words": ("a,b,f\nmeters,counts,newtons\n" + CSV_BODY, NAMES),
    "units above the names": ("s,kW,C\n" + table(), NAMES),
    "Grace": ('@    title "E"\n@TYPE xy\n@ s0 legend "Pot"\n' + SPACED_BODY, None),
    "units with a one": ("a,b,f\nm,1,kg\n" + CSV_BODY, NAMES),
    "units with two ones": ("a,b,f\n1,deg,1\n" + CSV_BODY, NAMES),
    "letters as the units of symbols": ("a,b,f\nm,s,N\n" + CSV_BODY, NAMES),
    "letters as the units of quantities": (
        "Length,Time,Thrust\nm,s,N\n" + CSV_BODY,
        ["Length", "Time", "Thrust"],
    ),
    "letters as repeated units": ("gap,span,sag\nm,m,m\n" + CSV_BODY, ["gap", "span", "sag"]),
    "a title above letters": ("Heat loss data\nh A W\n" + SPACED_BODY, ["h", "A", "W"]),
    "a title above letters in comments": (
        "# Spring mass test\n# L g theta\n" + SPACED_BODY,
        ["L", "g", "theta"],
    ),
    "a row count": ("12\n" + SPACED_BODY, None),
    "a row count and a column count": ("12 3\n" + SPACED_BODY, None),
    "trailing comments": ("a b f\n" + format_rows("{a} {b} {f}  # run {n}, ok"), NAMES),
    "a trailing comment in CSV": (table()[:-1] + " #rerun\n", NAMES),
    "labels that start with # and few notes": (
        "id,a,b,f,note\n"
        + format_rows("#{n},{a},{b},{f},", stop=3)
        + format_rows("#{n},{a},{b},{f},rerun", 3, 10)
        + format_rows("#{n},{a},{b},{f}", 10),
        NAMES,
    ),
    "units in a comment": ("# a b f\n# m s kg\n" + SPACED_BODY, NAMES),
    "units below a ruler": ("a b f\n-- -- --\nm s kg\n" + SPACED_BODY, NAMES),
    "units and double spacing": (table(rows=[NAMES, ["m", "s", "kg"], *ROWS], end="\n\n"), NAMES),
    "a title of three words": ("Pendulum drop test\n" + table(" "), NAMES),
    "a comment below the names": ("a b f\n# first batch here\n" + SPACED_BODY, NAMES),
    "groups above the names": ("in,in,out\n" + table(), NAMES),
    "parameters above the table": ("Re,1e6\nMach,0.3\n" * 10 + table(), NAMES),
    "labels with spaces": (
        "Name      a       b       f\n" + format_rows("DP {n:<7}{a:<8}{b:<8}{f}"),
        NAMES,
    ),
    "labels that start with #": ("case,a,b,f\n" + format_rows("# {n},{a},{b},{f}"), NAMES),
    "disabled rows": (table() + "# 9,9,9\n#8,8,8\n% 7,7,7\n", NAMES),
    "concatenated files": (
        "".join(
            f"\ufeffExported at {hour} h\n" + table(rows=[NAMES, ["m", "s", "kg"], *rows])
            for hour, rows in [("nine", ROWS[:5]), ("ten", ROWS[5:])]
        ),
        NAMES,
    ),
}


@pytest.fixture(params=["csv", "arrow"], autouse=True)
def choose_tokenizer(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(text, "ARROW_CHARACTERS", 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_its_names_and_every_row(run, layout):
    content, names = LAYOUTS[layout]
    inputs, targets, row_count = read_fit(run("fit", "t", "-o", "m", "--json", t=content))
    assert ([*inputs, *targets], row_count) == (names or ["column1", "column2", "column3"], 12)
    posterior = koksma.load("m")._contents.posterior
    assert np.array_equal(np.column_stack([posterior.X[:, :2], posterior.y]), FRAME)


@pytest.mark.parametrize(
    ("preamble", "footer"),
    [
        (
            "Curveplot\ndeck\nx\ny\nNode Ids\nA 7 #pts=12\n* Minval= 1.0 at time= 0.0\n",
            "endcurve\n",
        ),
        ('(title "y")\n(labels "x" "y")\n\n((xy/key/label "line")\n', ")\n"),
        ("Operator Ann\nRig north\nx y\n", ""),
        ("% Model: a.mph\n% Table: one\n% x y\n", ""),
    ],
    ids=["LS-PrePost", "Fluent", "keys and values", "COMSOL"],
)
def test_layouts_of_two_columns(run, preamble, footer):
    content = preamble + format_rows("{n}.5 {f}") + footer
    assert read_fit(run("fit", "t", "--json", t=content)) == (["x"], ["y"], 12)


@pytest.mark.parametrize(
    ("preamble", "x", "y"),
    [
        ("Diode sweep\nV A\n", "V", "A"),
        ("Beam test\nL F\n", "L", "F"),
        ("Voltage sweep\nV2 A2\n", "V2", "A2"),
        ("Time voltage\ns V\n", "Time", "voltage"),
        ("NACA 0012\n", "column1", "column2"),
    ],
)
def test_a_title_of_two_words_is_no_header(run, preamble, x, y):
    content = preamble + format_rows("{n}.5 {f}")
    assert read_fit(run("fit", "t", "--json", t=content)) == ([x], [y], 12)


@pytest.mark.parametrize(
    ("preamble", "header_line"),
    [
        ("Re,Mach,Ncrit\n1e6,0.3,9\n\na,b,f\n", 4),
        ("1,2,3\nversion,mass,z\n15140,1.0,0.02\n\n1,2,3\na,b,f\n", 6),
    ],
    ids=["settings", "MESA"],
)
def test_settings_above_the_names_give_the_line_for_the_header_option(run, preamble, header_line):
    assert f"pass --header {header_line}." in run("fit", "t", t=preamble + CSV_BODY, fails=True)
    assert read_fit(run("fit", "t", "--json", "--header", header_line)) == (["a", "b"], ["f"], 12)


@pytest.mark.parametrize("cell", ["-nan(ind)", "nan(snan)", "1.#QNAN", "-1.#IND00e+000"])
def test_the_nan_spellings_of_msvc_are_missing_values(run, cell):
    content = table(" ", [NAMES, ["1", cell, cell], *ROWS, ["1", "2", cell]])
    assert read_fit(run("fit", "t", "--json", "--drop-missing", t=content))[2] == 12


RUNS = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (20, 3)), columns=NAMES)


@pytest.mark.parametrize("statistic", ["sum", "mean"])
@pytest.mark.parametrize(
    ("gap", "label", "number_format"),
    [
        ("", "Ergebnis", "%.17g"),
        ("", "", "%.4f"),
        ("", "", "%g"),
        ("\n", "", "%.2f"),
        ("-----\n", "", "%.3f"),
        ("# summary\n", "", "%.3e"),
    ],
)
@pytest.mark.parametrize("later_rows", ["", "Streuung,0.3,0.3,0.3\n"])
def test_a_row_of_sums_or_means_is_refused(run, statistic, gap, label, number_format, later_rows):
    summary = RUNS.agg([statistic]).set_axis([label])
    content = RUNS.rename(index="r{}".format).to_csv(float_format=number_format) + gap
    content += summary.to_csv(header=False, float_format=number_format) + later_rows
    assert f"line {22 + bool(gap)} holds the {statistic}s" in run("fit", "t", t=content, fails=True)


def test_sums_that_include_dropped_rows_are_refused(run):
    content = table() + "1,,2\n11.5,20,19.5\n"
    assert "line 15 holds the sums" in run("fit", "t", "--drop-missing", t=content, fails=True)


@pytest.mark.parametrize("labels", [["Mean", "Min", "Max"], ["Min", "Max", "Range"], ["Std dev"]])
def test_labeled_summary_rows_are_refused(run, labels):
    content = "case,a,b,f\n" + format_rows("r{n},{a},{b},{f}")
    content += "".join(f"{label},1,2,3\n" for label in labels)
    assert f"line 14, column 'case' is {labels[0]!r}" in run("fit", "t", t=content, fails=True)


@pytest.mark.parametrize(
    "rows",
    [
        "30,150,39.3 30,160,40.0 40,150,40.9 40,160,41.5 35,155,40.4",
        "-1,-1,-3 -1,1,1 1,-1,-1 1,1,3  0,0,0",
        "1.125,2,2.25 1.125,3,3.375 1.375,2,2.75 1.375,3,4.125 1.25,2.5,3.125",
        " ".join(f"{2**k / 10},{3 * 2**k}" for k in range(14)),
        "0,0,0 0,10,1.234567 10,0,2.345678 10,10,3.580245",
        "1,1 2,4 3,9 4,16 5,25 6,36 7,49 8,64 9,81 10,100 100,10000",
    ],
    ids=[
        "center point",
        "center point after a gap",
        "bilinear",
        "doubling",
        "additive",
        "round numbers",
    ],
)
def test_a_last_run_that_resembles_a_summary_is_fitted(run, rows):
    report = run("fit", "t", "--json", t=rows.replace(" ", "\n"))
    assert read_fit(report)[2] == len(rows.split())


@pytest.mark.parametrize("first_row", ["r1,1,2,5", "A,1,1,", "# 0,1,2,"])
def test_predict_writes_a_row_whose_last_cells_are_empty(run, first_row):
    koksma.Model(koksma.Gaussian(1.0), FRAME[["a", "b"]], FRAME.f).save("m")
    rows = [first_row, "r2,1,2,5", "# 1,1.5,12,", "#2,1.5,12", "r3,1.6,12,6", "r4,1.6,12,7"]
    output = run("predict", "m", "t", t="\n".join(["id,a,b,c", *rows]))
    assert pd.read_csv(io.StringIO(output)).id.tolist() == [row.split(",")[0] for row in rows]


@pytest.mark.parametrize("separator", [",", " ", "\t"])
@pytest.mark.parametrize("index", [0, 6, 12])
@pytest.mark.parametrize("header", [[], [NAMES], [["#a", "b", "f"]], [NAMES, ["m", "s", "kg"]]])
@pytest.mark.parametrize(
    "row",
    ["1 2", "1 oops 2", "oops 1 2", "NA NA NA", "1 2 3 4", "#N/A #N/A #N/A", "**** **** ****"],
)
def test_a_malformed_row_is_named_wherever_it_is(run, separator, index, header, row):
    content = table(separator, [*header, *ROWS[:index], row.split(), *ROWS[index:]])
    message = run("fit", "t", t=content, fails=True)
    assert str(len(header) + index + 1) in message.replace(",", " ").split()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,f\nfailed,crashed,none\n" + CSV_BODY, "lines 1 and 2"),
        ("Operator,Smith\nV,A\n" + format_rows("{a},{f}"), "lines 1 and 2"),
        ("Date,2024-01-01\nh,N\n" + format_rows("{a},{f}"), "lines 1 and 2"),
        ("a,b,f\nfloat,int,double\n" + CSV_BODY, "Pass --header"),
        ("a b\n" + table(" ", ROWS), "2 cells in line 1 and 3 in line 2"),
        ("a,b,f\nsteel\n" + CSV_BODY, "line 2 is text among the rows"),
        (table() + "zinc\n" + CSV_BODY, "line 14 is text among the rows"),
        (table() + "b,a,f\n" + CSV_BODY, "line 14, column 'a' is 'b'"),
        ("# " + table() + "# b,a,f\n" + CSV_BODY, "line 14 names other columns"),
        ("a,b,f\nm,s,kg\n" + CSV_BODY + "a,b,f\nmm,s,kg\n" + CSV_BODY, "line 16, column 'a'"),
        ("x,y\n" + "1,2\n" * 5 + "\n" + table(), "from line 2 and another from line 9"),
        ("a,b,f\n1,,2\nfailed,crashed,x\n" + CSV_BODY, "from line 2 and another from line 4"),
        (table() + "\nx,y\n1,2\n", "line 15 is text among the rows"),
        (FRAME.to_string(max_rows=6), "is '..'"),
    ],
)
def test_an_ambiguous_layout_names_the_line(run, content, message):
    assert message in run("fit", "t", t=content, fails=True)


@pytest.mark.parametrize("last_line", ["# 9,9,9", "Total,10.5,20", "finished"])
def test_a_skipped_line_that_could_be_a_row_is_reported(tmp_path, capfd, last_line):
    (tmp_path / "t").write_text(table() + last_line)
    assert main(["fit", str(tmp_path / "t"), "--json"]) == 0
    out, err = capfd.readouterr()
    assert read_fit(out)[2] == 12
    assert "Skipped 1 line" in err
    assert "line 14" in err


def test_a_header_is_repeated_in_later_chunks(run, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 301)
    koksma.Model(koksma.Gaussian(1.0), FRAME[["a", "b"]], FRAME.f).save("m")
    part = "# log\nName,a,b\n,m,s\n" + format_rows("DP {n},{a},{b}")
    _, *rows = csv.reader(io.StringIO(run("predict", "m", "t", t=part * 30)))
    assert [row[:3] for row in rows] == [line.split(",") for line in part.splitlines()[3:]] * 30
    assert "line 451, column 'b'" in run("predict", "m", "t", t=part * 30 + "x,1,?\n", fails=True)


@pytest.mark.parametrize(
    "labels", [["# 1", "b"], ["# 1", "# 2"], ["a", "# run 2"], ["# run 1", "b"], ["# 7", "8"]]
)
def test_predict_writes_a_row_whose_label_starts_like_a_comment(run, labels):
    koksma.Model(koksma.Gaussian(1.0), FRAME[["a", "b"]], FRAME.f).save("m")
    content = "case,a,b\n# a remark\n" + "".join(f"{label},1,2\n" for label in labels)
    _, *rows = csv.reader(io.StringIO(run("predict", "m", "t", t=content)))
    assert [row[0] for row in rows] == labels
    assert (
        len(json.loads(run("predict", "m", "t", "--json", t="a,b\n# 1,2\n3,4"))["y_predicted"]) == 1
    )


@pytest.mark.skipif(not SHARED_TABLES.is_dir(), reason="needs the shared tables")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("comsol_table.txt", (["width (mm)", "power (W)"], ["Temperature (degC), hot spot"], 16)),
        ("comsol_table.csv", (["width (mm)", "power (W)"], ["Temperature (degC), hot spot"], 16)),
        ("comsol_field.txt", (["x", "y"], ["q (W/m^2) @ t=0"], 20)),
        ("dakota_two_responses.dat", (["gap", "speed"], ["response_fn_1", "response_fn_2"], 24)),
        ("xfoil_polar.txt --use alpha --target CL", (["alpha"], ["CL"], 16)),
        ("ansys_design_point_log.csv", (["P1", "P2"], ["P3"], 16)),
        ("fluent_report.out", (["Iteration"], ["outlet-temp"], 20)),
        ("openfast_units_row.out", (["Time"], ["ShaftLoad"], 20)),
    ],
)
def test_the_shared_tables(run, arguments, expected):
    name, *options = arguments.split()
    assert read_fit(run("fit", SHARED_TABLES / name, "--json", *options)) == expected
