import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import koksma

TOML = 'length = [2, 5]\nradius = { distribution = "norm", loc = 0.1, scale = 0.016 }\n'
INPUTS = {"length": (2, 5), "radius": stats.norm(0.1, 0.016)}


def frame(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    "toml",
    [
        TOML,
        "\ufeff[inputs]\r\n" + TOML.replace("\n", "\r\n"),
        '[length]\nlow = 2\nhigh = 5\n[radius]\ndistribution = "norm"\nloc = 0.1\nscale = 0.016',
    ],
)
def test_design_matches_the_library(run, toml):
    points = frame(run("design", 20, "i", "--seed", 3, i=toml))
    assert list(points) == ["length", "radius"]
    assert points.to_numpy() == pytest.approx(koksma.design(20, INPUTS, rng=3), rel=1e-12)


def test_design_measure_fit_and_extend(run):
    first = frame(run("design", 30, "i", "--seed", 0, i=TOML))
    runs = first[["radius", "length"]].assign(flow=first.radius**2 / first.length)
    report = json.loads(run("discrepancy", "r", "--inputs", "i", "--json", r=runs.to_csv()))
    assert report["discrepancy"] == pytest.approx(koksma.discrepancy(first, INPUTS))
    assert report["ratio"] < 0.4
    more = frame(run("design", 10, "i", "--existing", "r", "--seed", 1))
    assert more.to_numpy() == pytest.approx(koksma.design(10, INPUTS, existing=first, rng=1))
    run("fit", "r", "--inputs", "i", "-o", "m")
    assert frame(run("design", 5, "i", "--model", "m")).length.between(2, 5).all()


def test_options_of_discrepancy(run):
    options = ["--weights", "w", "--importance", "1,0.5", "--json"]
    rows = f"a,w,b\n0.25,{1 / 3},0.75\n0.75,{2 / 3},0.25\n"
    assert json.loads(run("discrepancy", "p", *options, p=rows))[
        "discrepancy"
    ] ** 2 == pytest.approx(655 / 9216)
    text = run("discrepancy", "p", "--kind", "gaussian", "--lengths", "0.5", p="x\n0.2\n0.7\n")
    assert f"{koksma.discrepancy([0.2, 0.7], kind=koksma.Gaussian(0.5)):.6g}" in text


def test_samples_come_from_a_table(run):
    draws = pd.DataFrame(
        np.random.default_rng(0).random((500, 2)).cumsum(axis=1), columns=["a", "b"]
    )
    run("design", 20, "i", "-o", "p", i='samples = "d"', d=draws.to_csv(index=False))
    assert "Sampling allowance" in run("discrepancy", "p", "--inputs", "i")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("", "empty"),
        ("a: 1, 2", "not TOML"),
        ("a = [5, 2]", "low below high"),
        ("a = 3", "(low, high)"),
        ('a = { distribution = "poisson", mu = 2 }', "not a continuous distribution"),
        ('a = { distribution = "norm", mean = 2 }', "['loc', 'scale']"),
        ('a = { distribution = "norm", scale = -2 }', "invalid parameters"),
        ('a = { distribution = "beta", a = "x", b = 1 }', "Give a number"),
        ('samples = "absent"', "absent"),
    ],
)
def test_a_bad_inputs_file_is_explained(run, toml, message):
    assert message in run("design", 5, "i", i=toml, fails=True)


def test_a_point_outside_is_named_by_its_line(run):
    error = run("discrepancy", "p", p="a,b\n0.1,0.2\n\n0.3,7\n", fails=True)
    assert "line 4, column 'b' is 7.0, outside [0, 1]" in error
