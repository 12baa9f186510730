import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import koksma
from koksma.sklearn import KoksmaRegressor
from oracles import surface


def test_it_passes_scikit_learns_checks():
    results = check_estimator(KoksmaRegressor(), on_skip=None)
    skipped = {result["check_name"] for result in results if result["status"] != "passed"}
    assert len(results) > 45
    assert skipped <= {"check_array_api_input"}  # It needs a variable set before SciPy's import.


def test_it_is_the_same_fit(noisy, model, queries):
    estimator = KoksmaRegressor().fit(*noisy)
    assert np.array_equal(estimator.predict(queries, True), model.predict(queries, True))


def test_every_parameter_reaches_the_fit(noisy, queries):
    options = {
        "kernel": koksma.Matern(1.5),
        "noise": 0.05,
        "solver": koksma.Tikhonov("gcv"),
        "constraints": koksma.Bounds(0.2, 1.5),
        "inputs": [(0, 1), (-1, 1)],
    }
    estimator = sklearn.clone(KoksmaRegressor(**options)).fit(*noisy)
    expected = koksma.fit(*noisy, **options)
    assert np.array_equal(estimator.predict(queries), expected.predict(queries))
    assert estimator.model_.inputs == expected.inputs


def test_names_reach_the_model(noisy):
    frame = pd.DataFrame(noisy[0], columns=["u", "v"])
    inputs = {"v": (0, 1), "u": (-1, 1)}
    estimator = KoksmaRegressor(inputs=inputs).fit(frame, pd.Series(noisy[1], name="lift"))
    assert (estimator.model_.columns, estimator.model_.targets) == (("u", "v"), ("lift",))
    assert np.array_equal(estimator.predict(frame), estimator.model_.predict(frame[["v", "u"]]))
    with pytest.raises(ValueError, match="same order"):
        estimator.predict(frame[["v", "u"]])


def test_a_grid_search_over_a_pipeline_in_workers(noisy, queries, tmp_path):
    pipeline = make_pipeline(StandardScaler(), KoksmaRegressor(noise=0.05))
    kernels = [koksma.Gaussian(0.01), None]
    search = GridSearchCV(pipeline, {"koksmaregressor__kernel": kernels}, cv=3, n_jobs=2)
    search.fit(*noisy)
    assert search.best_params_ == {"koksmaregressor__kernel": None}
    assert search.score(queries, surface(queries)) > 0.99

    joblib.dump(search.best_estimator_, tmp_path / "pipeline.joblib")
    loaded = joblib.load(tmp_path / "pipeline.joblib")
    assert np.array_equal(loaded.predict(queries, return_std=True)[0], search.predict(queries))


@pytest.mark.parametrize("routing", [False, True])
def test_the_noise_of_each_row_is_split_with_it(noisy, routing):
    (X, y), noise, kernel = noisy, np.geomspace(0.01, 1, 64), koksma.Gaussian(0.5)
    with sklearn.config_context(enable_metadata_routing=routing):
        estimator = KoksmaRegressor(kernel=kernel)
        estimator = estimator.set_fit_request(noise=True) if routing else estimator
        values = cross_val_predict(estimator, X, y, cv=KFold(2), params={"noise": noise})
    first_half = koksma.fit(X[:32], y[:32], noise=noise[:32], kernel=kernel)
    assert np.array_equal(values[32:], first_half.predict(X[32:]))


def test_a_fit_to_arrays_forgets_the_names_of_an_earlier_one(noisy):
    frame = pd.DataFrame(noisy[0], columns=["u", "v"])
    estimator = KoksmaRegressor().fit(frame, noisy[1])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        estimator.predict(noisy[0])
    assert estimator.fit(*noisy).model_.columns is None
    with pytest.warns(UserWarning, match="fitted without feature names"):
        estimator.predict(frame)
