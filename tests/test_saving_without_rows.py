"""`Model.save(path, include_training_rows=False)`."""

import pickle

import numpy as np
import pandas as pd
import pytest

import koksma
from koksma import plots
from koksma._domain import compute_training_box
from oracles import ROOT, surface

KERNEL = koksma.Matern(2.5, 0.7)
MESSAGE = "saved without its training rows"

X = np.repeat(np.random.default_rng(0).random((40, 2)), 3, axis=0)
Y = surface(X) + 0.05 * np.random.default_rng(1).standard_normal(len(X))
ROW_NOISE = np.random.default_rng(2).uniform(0.04, 0.06, len(X))
OPERATOR = np.random.default_rng(3).random((len(X), len(X))) / len(X)

FIT_OPTIONS = {
    "dense": {},
    "row_noise": {"noise": ROW_NOISE},
    "varying_noise": {"noise": "varying"},
    "samples": {"inputs": koksma.Samples(X[::-1])},
    "monotone": {"constraints": koksma.Monotone(1)},
    "linear": {"constraints": [koksma.Linear(X, high=9), koksma.Bounds(-9, 9)]},
    "low_rank": {"solver": koksma.Tikhonov(rank=12), "noise": ROW_NOISE},
    "greedy": {"solver": koksma.Greedy(), "noise": 0.05},
    "operator": {"operator": OPERATOR},
}


@pytest.fixture
def reload_without_rows(tmp_path):
    def reload_model(model):
        model.save(tmp_path / "model.npz", include_training_rows=False)
        return koksma.load(tmp_path / "model.npz")

    return reload_model


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("kind", FIT_OPTIONS)
def test_file_has_no_row_beyond_the_function(kind, is_compressed, reload_without_rows, tmp_path):
    model = koksma.fit(X, Y, kernel=KERNEL, **FIT_OPTIONS[kind])
    model = koksma.compress(model, n=4).model if is_compressed else model
    reload_without_rows(model)
    with np.load(tmp_path / "model.npz") as archive:
        members = dict(archive)
    header = members.pop("header").tobytes().decode()
    stored = np.concatenate([array.ravel() for array in members.values()])
    allowed = [*model.centers.ravel(), *X.min(axis=0), *X.max(axis=0)]
    private = np.setdiff1d([*X.ravel(), *Y, *ROW_NOISE], allowed)
    assert not np.isin(private, stored).any()
    assert not any(repr(value) in header for value in private.tolist())
    assert not {"grams", "solutions", "ridges", "basis", "operator"} & set(members)
    assert "checksums" not in header


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/saved/*.npz")), ids=lambda p: p.stem)
def test_every_kind_of_model_is_the_same_function(path, reload_without_rows, tmp_path):
    model = koksma.load(path)
    loaded, points = reload_without_rows(model), 1.01 * model.centers
    for copy in (loaded, pickle.loads(pickle.dumps(loaded)), reload_without_rows(loaded)):
        assert np.array_equal(copy.predict(points), model.predict(points))
        assert np.array_equal(copy.gradient(points), model.gradient(points))
        for name in ("columns", "targets", "method", "rank", "compression_error"):
            assert np.array_equal(getattr(copy, name), getattr(model, name))
        assert np.array_equal(*(compute_training_box(m._contents) for m in (copy, model)))
    sources = []
    for version in (model, loaded):
        version.export(tmp_path / "surrogate.c")
        sources.append((tmp_path / "surrogate.c").read_text())
    assert sources[0] == sources[1]


def test_compression_is_identical(model, reload_without_rows):
    expected, actual = (koksma.compress(m, n=8) for m in (model, reload_without_rows(model)))
    assert actual.error == expected.error
    assert np.array_equal(actual.model.weights, expected.model.weights)


def test_scalar_noise_and_distributions_are_retained(reload_without_rows):
    inputs, outputs = {"u": (0, 1), "v": (-1, 2)}, pd.DataFrame({"f": Y, "g": -Y})
    noise = np.tile([0.05, 0.07], (len(X), 1))
    loaded = reload_without_rows(koksma.fit(X, outputs, inputs=inputs, noise=noise, kernel=KERNEL))
    assert loaded.inputs == inputs
    assert loaded.noise_is_stated
    assert loaded.output("g").noise == 0.07
    bounded = koksma.fit(X, Y, noise=koksma.RmsBound(0.1), kernel=KERNEL)
    assert reload_without_rows(bounded).noise == koksma.RmsBound(0.1)


def test_varying_noise_is_retained_only_if_it_reveals_no_row(reload_without_rows, queries):
    model = koksma.fit(X, Y, noise="varying", kernel=KERNEL)
    loaded = reload_without_rows(model)
    assert np.array_equal(loaded.noise_at(queries), model.noise_at(queries))
    expected = koksma.estimate_error(model, X, Y)
    assert koksma.estimate_error(loaded, X, Y) == pytest.approx(expected, rel=0.05)
    assert koksma.estimate_error(model, X[::-1], Y[::-1]) == pytest.approx(expected, rel=0.05)
    with pytest.raises(ValueError, match=MESSAGE):
        reload_without_rows(koksma.compress(model, n=4).model).noise_at(queries)


def test_coverage_gaps_are_never_inferred_from_compressed_centers(reload_without_rows):
    rng = np.random.default_rng(0)
    points, queries = rng.random((300, 2)), rng.uniform(-0.2, 1.2, (2000, 2))
    points = points[np.abs(points[:, 0] - 0.5) > 0.25]
    model = koksma.fit(points, surface(points), kernel=KERNEL)
    beyond_box = ((queries < points.min(axis=0)) | (queries > points.max(axis=0))).any(axis=1)
    loaded = reload_without_rows(model)
    assert (model.outside(queries) & ~beyond_box).any()
    assert np.array_equal(loaded.outside(queries), model.outside(queries))
    compressed_first = reload_without_rows(koksma.compress(model, n=10).model)
    for small in (compressed_first, koksma.compress(loaded, n=10).model):
        assert np.array_equal(small.outside(queries), beyond_box)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.predict(X, return_std=True),
        lambda model: model.leave_one_out(),
        lambda model: model.add_runs(X, Y),
        lambda model: koksma.design(3, 2, model=model),
        lambda model: koksma.certify(model, X, Y),
        plots.leave_one_out,
        plots.slices,
        plots.error_against_terms,
    ],
)
def test_a_call_that_needs_the_rows_says_so(call, reload_without_rows):
    loaded = reload_without_rows(koksma.fit(X, Y, noise=ROW_NOISE, kernel=KERNEL))
    with pytest.raises(ValueError, match=MESSAGE):
        call(loaded)


def test_certify_and_report_work_with_the_callers_rows(reload_without_rows, tmp_path):
    model = koksma.fit(X, Y, noise=0.05, kernel=KERNEL, inputs=2)
    loaded = reload_without_rows(model)
    expected, actual = (koksma.certify(m, X, Y, norm=10) for m in (model, loaded))
    assert actual.estimate == pytest.approx(expected.estimate, rel=1e-6)
    assert actual.error == pytest.approx(expected.error, rel=1e-6)
    plots.report(tmp_path / "report.html", loaded, X, Y, actual)
    assert "Fitted 120 rows" in (tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="through an operator"):
        koksma.certify(reload_without_rows(koksma.fit(X, Y, operator=OPERATOR)), X, Y)


def test_the_option_is_a_boolean(model, tmp_path):
    with pytest.raises(TypeError, match="include_training_rows is 'no'"):
        model.save(tmp_path / "model.npz", include_training_rows="no")
