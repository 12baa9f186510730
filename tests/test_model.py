from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import koksma
from oracles import SMOOTHNESSES, gram, make_kernel, run_python

pytestmark = pytest.mark.core


@pytest.mark.parametrize("nu", SMOOTHNESSES)
@pytest.mark.parametrize(
    ("centers", "points", "d", "outputs"),
    [(0, 3, 2, 2), (1, 1, 1, 2), (13, 5000, 3, 2), (500, 101, 17, 3)],
)
def test_predictions_match_the_matrix_product(nu, centers, points, d, outputs):
    rng = np.random.default_rng(0)
    Z, X, lengths = rng.random((centers, d)), rng.random((points, d)), rng.uniform(0.5, 2, d)
    weights, offset = rng.standard_normal((centers, outputs)), rng.random(outputs)
    model = koksma.Model(make_kernel(nu, lengths), Z, weights, offset)
    values = model.predict(X)
    assert values == pytest.approx(offset + gram(nu, lengths, X, Z) @ weights, abs=1e-13)
    assert np.array_equal(model(X[-1]), values[-1])


def test_accuracy_survives_a_far_origin():
    rng = np.random.default_rng(0)
    Z, X = rng.integers(1024, size=(2, 40, 2)) / 1024
    weights, kernel = rng.standard_normal(40), koksma.Gaussian(0.3)
    far = koksma.Model(kernel, Z + 2**40, weights).predict(X + 2**40)
    assert far == pytest.approx(gram(np.inf, 0.3, X, Z) @ weights, abs=1e-13)


def test_far_queries_return_the_offset(model):
    mean, std = model.predict([[1e300, -1e300]], return_std=True)
    assert mean[0] == model.offset
    assert np.isfinite(std[0])


def test_one_point_in_any_form(model, queries):
    x = queries[0]
    forms = [x, x.tolist(), tuple(x), x[None], np.repeat(x, 2)[::2], x.astype(">f8")]
    assert {model(form) for form in forms} == {model.predict(queries)[0]}
    assert type(model(x)) is float
    whole = [[0, 1], (np.float64(0), True), np.array([0, 1]), [np.float32(0), np.int8(1)]]
    assert {model(form) for form in whole} == {model([0.0, 1.0])}
    assert model([2**70, 0]) == model([2.0**70, 0])


@pytest.mark.parametrize(("d", "outputs"), [(1, 1), (129, 1), (700, 2), (2, 1500)])
def test_one_point_of_a_wide_model(d, outputs):
    rng = np.random.default_rng(0)
    model = koksma.Model(koksma.Gaussian(d), rng.random((9, d)), rng.random((9, outputs)))
    x = rng.random(d)
    for form in (x, x.tolist() if d > 1 else float(x[0])):
        assert np.array_equal(model(form), model.predict([x])[0])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones(3), "x has shape"),
        (np.ones((2, 2)), "use predict"),
        (np.array([0, np.nan]), "nan"),
        ([0, np.inf], "inf"),
        ([], "x has shape"),
        (0.5, "x has shape"),
    ],
)
def test_a_bad_point_is_explained(model, x, message):
    with pytest.raises(ValueError, match=message):
        model(x)


def test_bad_queries_are_explained(model):
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        model.predict(np.ones((4, 3)))
    with pytest.raises(ValueError, match="row 1, column 0 is inf"):
        model.predict([[0, 0], [np.inf, 0]])


def test_a_long_table_is_read_in_chunks(model, monkeypatch):
    X = np.asfortranarray(np.random.default_rng(0).random((140_000, 2), dtype=np.float32))
    expected = *model.predict(X, True), model.gradient(X)
    monkeypatch.setattr("koksma._evaluator._MOST_ROWS_AT_ONCE", 1000)
    assert all(map(np.array_equal, (*model.predict(X, True), model.gradient(X)), expected))
    X[139_999, 1] = np.nan
    with pytest.raises(ValueError, match="row 139999, column 1"):
        model.predict(X)
    with pytest.raises(ValueError, match="The result needs"):
        model.predict(np.broadcast_to(0.5, (10**13, 2)))


def test_no_queries_give_no_values(model):
    mean, std = model.predict(np.empty((0, 2)), return_std=True)
    assert mean.shape == std.shape == (0,)


def test_std_at_exact_samples_is_near_zero(sobol):
    X, y = sobol
    std = koksma.fit(X, y, noise=0, kernel=koksma.Gaussian(2)).predict(X, return_std=True)[1]
    assert np.all((std >= 0) & (std < 1e-3))


def test_a_model_made_by_hand_has_no_std():
    model = koksma.Model(koksma.Gaussian(1), [0, 1], [1, 2])
    assert model.noise is None
    with pytest.raises(ValueError, match="not fitted"):
        model.predict([0.5], return_std=True)
    with pytest.raises(ValueError, match="weights has shape"):
        koksma.Model(koksma.Gaussian(1), [0, 1], [1, 2, 3])


def test_models_are_immutable(model):
    with pytest.raises(AttributeError):
        model.offset = 0
    for array in (model.centers, model.weights):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_many_threads_share_one_model(noisy, queries):
    model = koksma.fit(*noisy)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: model.predict(queries, True), range(30)))
    assert all(np.array_equal(result, results[0]) for result in results)


def test_prediction_builds_no_points_by_centers_matrix():
    growth = run_python("""
import resource, numpy as np, koksma
rng = np.random.default_rng(0)
model = koksma.Model(koksma.Gaussian(1), rng.random((2000, 2)), rng.random(2000))
X = rng.random((100_000, 2))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
model.predict(X)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / before)
""")
    assert float(growth) < 2  # The matrix would take 1.6 GB.
