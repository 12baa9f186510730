"""Each plot is checked by the numbers that it draws."""

import base64
import io
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import koksma
from koksma import plots
from oracles import surface

ODD = ["<script>alert(1)</script>", "$\\frac{$ & 温度\x1b", '"><img src=x> $_$']


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pictures, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href"):
                kind, _, data = value.partition(",")
                assert kind == "data:image/svg+xml;base64"
                self.pictures.append(
                    "".join(ElementTree.fromstring(base64.b64decode(data)).itertext())
                )

    def handle_data(self, data):
        self.text += data


def line(axes, label):
    [found] = [line for line in axes.lines if line.get_label().startswith(label)]
    return found.get_xydata().T


def upper_edge(band, xs):
    vertices = band.get_paths()[0].vertices
    return np.array([vertices[vertices[:, 0] == x, 1].max() for x in xs])


def test_a_design_shows_every_pair_of_axes():
    points = np.random.default_rng(0).random((30, 3)) * [1, 10, 0]
    figure = plots.design(points, {"a": 0, "b": 0, "c": 0}, existing=points[:7] / 2)
    scatters = [axes.collections for axes in figure.axes if axes.collections]
    for (old, new), pair in zip(scatters, [[0, 1], [0, 2], [1, 2]], strict=True):
        assert np.array_equal(new.get_offsets(), points[:, pair])
        assert np.array_equal(old.get_offsets(), points[:7, pair] / 2)
    assert [axes.get_xlabel() for axes in figure.axes[3:]] == ["a", "b", "c"]
    assert figure.axes[0].patches[-1].get_data().values.sum() == 37
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_title_says_what_was_left_out():
    title = plots.design(np.random.default_rng(0).random((5000, 9))).get_suptitle()
    assert "2,000 of 5,000 rows" in title
    assert "the first 8 of 9" in title


def test_leave_one_out_matches_fits_without_each_row(noisy):
    X, y = noisy[0][:12], noisy[1][:12]

    def fit(rows, alpha):
        return koksma.fit(
            X[rows], y[rows], kernel=koksma.Gaussian(0.5), solver=koksma.Tikhonov(alpha)
        )

    # α multiplies a mean over the rows, so the same ridge is a larger α for one row fewer.
    expected = [fit(np.arange(12) != i, 0.012 / 11)(X[i]) for i in range(12)]
    drawn = plots.leave_one_out(fit(slice(None), 0.001)).axes[0].collections[0].get_offsets()
    assert np.asarray(drawn) == pytest.approx(np.column_stack([y, expected]))


def test_plain_predictions_are_not_called_leave_one_out(model, noisy, queries):
    figure = plots.leave_one_out(model, queries, surface(queries))
    assert "no row was left out" in figure.get_suptitle()
    assert np.array_equal(figure.axes[0].collections[0].get_offsets()[:, 1], model.predict(queries))
    assert "Leave-one-out" in plots.leave_one_out(model, *noisy).get_suptitle()


def test_slices_draw_the_model_its_estimate_and_its_bound(noisy):
    model = koksma.fit(*noisy, inputs=2, noise=0.05, kernel=koksma.Gaussian(0.6))
    certificate = koksma.certify(model, *noisy, norm=10)
    axes = plots.slices(model, certificate, at=[0.3, 0.9]).axes[1]
    v, values = line(axes, "model")
    points = np.column_stack([np.full_like(v, 0.3), v])
    mean, std = model.predict(points, return_std=True)
    assert (v[0], v[-1]) == (0, 1)
    assert values == pytest.approx(mean)
    bound, estimate = (upper_edge(band, v) - mean for band in axes.collections)
    assert estimate == pytest.approx(2 * std)
    assert bound == pytest.approx(certificate.band(points))
    assert len(plots.slices(model, koksma.certify(model, *noisy)).axes[0].collections) == 1


def test_slices_of_many_inputs_keep_those_that_matter():
    lengths = np.linspace(5, 1, 30)
    model = koksma.Model(koksma.Gaussian(lengths), [np.zeros(30), np.ones(30)], [1.0, -1.0])
    assert [axes.get_xlabel() for axes in plots.slices(model).axes] == [
        f"x{j}" for j in range(7, 31)
    ]


def test_error_against_runs_passes_through_the_estimate(model, noisy):
    certificate = koksma.certify(model, *noisy)
    [axes] = plots.error_against_runs(certificate).axes
    runs, errors = line(axes, "forecast")
    assert line(axes, "estimate").ravel().tolist() == [64, certificate.estimate]
    assert np.interp(64, runs, errors) == pytest.approx(certificate.estimate, rel=0.01)


def test_error_against_terms_is_that_of_compress(model):
    [axes] = plots.error_against_terms(model, [12, 5]).axes
    terms, proven = line(axes, "proven")
    assert terms.tolist() == [5, 12]
    assert proven.tolist() == [koksma.compress(model, n=n, moves=0).error for n in (5, 12)]
    assert np.all(line(axes, "largest")[1] <= proven)


def test_names_stay_text_in_the_page_and_its_pictures(noisy, tmp_path):
    X, y = pd.DataFrame(noisy[0], columns=ODD[:2]), pd.DataFrame({ODD[2]: noisy[1], "g": 4.2})
    model = koksma.fit(X, y)
    plots.report(tmp_path / "page", model, X[ODD[1::-1]], y, title=ODD[0])
    page = Page(tmp_path / "page")
    assert "script" not in page.tags
    assert all(name in page.text for name in [*ODD, "Estimated RMS error"])
    assert len(page.pictures) == 6
    assert all(name.replace("\x1b", "") in page.pictures[0] for name in ODD)


@pytest.mark.parametrize(
    "options",
    [
        ["--solver", "greedy", "--atoms", "sigmoids", "--size", 6],
        ["--min", 0, "--use", "u", "--noise", 0.3, "--norm", 20],
        ["--rank", 20],
    ],
)
def test_the_report_of_each_kind_of_fit(run, noisy, tmp_path, options):
    data = pd.DataFrame(np.column_stack(noisy), columns=["u", "v", "f"]).to_csv(index=False)
    run("fit", "<b>", "--report", "page", *options, **{"<b>": data})
    page = Page(tmp_path / "page")
    assert "Fit of <b>" in page.text
    assert len(page.pictures) == 5
    assert ("Leave-one-out" in page.pictures[1]) == ("--rank" in options)


def test_a_model_made_by_hand_and_a_single_run_can_be_drawn(tmp_path):
    by_hand = koksma.Model(koksma.Gaussian(1.0), [[0.0], [1.0], [3.0]], [2.0, -1.0, 1.0])
    for plot in plots.slices, plots.error_against_terms:
        plot(by_hand).savefig(io.BytesIO())
    plots.report(tmp_path / "page", koksma.fit([1.0], [4.2]), [1.0], [4.2])
    assert "1 row" in Page(tmp_path / "page").text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: plots.design([[0, np.nan]]), "points at row 0, column 1 is nan"),
        (lambda m: plots.design([[0, 1]], ["a"]), "one name for each of the 2"),
        (lambda m: plots.slices(m, columns=[2]), "positions from 0 to 1"),
        (lambda m: plots.slices(m, output="g"), "no column 'g'"),
        (lambda m: plots.slices(m, at=[1]), "one point of 2 numbers"),
        (lambda m: plots.slices("model"), "Pass a koksma.Model"),
        (lambda m: plots.leave_one_out(m, m.centers), "Pass both"),
        (
            lambda m: plots.leave_one_out(koksma.Model(m.kernel, m.centers, m.weights)),
            "pass X and y",
        ),
        (lambda m: plots.error_against_runs(m), "what koksma.certify returns"),
        (lambda m: plots.error_against_terms(m, [0]), "at least 1"),
    ],
)
def test_bad_input_is_explained(model, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(model)


def test_without_matplotlib_the_command_says_so_before_it_reads(tmp_path):
    code = "import sys; sys.modules['matplotlib'] = None; import koksma.cli as c; exit(c.main())"
    command = [sys.executable, "-c", code, "fit", "absent.csv", "--report", "page"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.stderr.startswith("koksma fit: Plots need matplotlib.")
    assert not any(tmp_path.iterdir())
