import numpy as np
import pandas as pd
import pytest

import koksma


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_located(sobol, value):
    X, y = (array.copy() for array in sobol)
    y[17] = value
    with pytest.raises(ValueError, match=f"y at row 17 is {value}"):
        koksma.fit(X, y)
    X[17, 1] = value
    with pytest.raises(ValueError, match=f"X at row 17, column 'v' is {value}"):
        koksma.fit(pd.DataFrame(X, columns=["u", "v"]), sobol[1])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([], [], "X is empty"),
        (np.ones((3, 0)), [1, 2, 3], "X is empty"),
        (np.ones((3, 2, 2)), [1, 2, 3], r"X has shape \(3, 2, 2\)"),
        ([[1, 2], [3]], [1, 2], "different lengths"),
        ([1, 2, 3], [1, 2], r"y has shape \(2,\), and X has 3 rows"),
        ([1, 2, 3], None, "y is None"),
        ([1j, 2], [1, 2], "complex"),
        (pd.DataFrame({"a": [1, "two"]}), [1, 2], "row 1, column 'a' is 'two'"),
        (pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": 1.5}), [1, 2], "row 1, column 'a'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], "two columns named 'a'"),
        ([1, 2], np.ma.array([1, 2], mask=[0, 1]), "y at row 1"),
        (np.ones((2, 1001)), [1, 2], "limit is 1,000"),
    ],
)
def test_bad_data_are_explained(X, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        koksma.fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": -1}, "noise is -1"),
        ({"noise": np.nan}, "noise is nan"),
        ({"noise": [1, 2]}, r"noise has shape \(2,\)"),
        ({"kernel": "gaussian"}, "kernel is 'gaussian'"),
        ({"kernel": koksma.Gaussian([1, 2, 3])}, "3 lengths"),
        ({"solver": 0.1}, "solver is 0.1"),
        ({"inputs": 3}, r"shape \(n, 3\)"),
    ],
)
def test_bad_options_are_explained(sobol, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        koksma.fit(*sobol, **options)


@pytest.mark.parametrize("alpha", [-1, np.nan, "best", None])
def test_bad_alpha(alpha):
    with pytest.raises((ValueError, TypeError), match="alpha is"):
        koksma.Tikhonov(alpha)


def test_too_many_rows_are_refused_with_the_memory_they_need():
    X = np.random.default_rng(0).random((100_000, 2))
    with pytest.raises(ValueError, match=r"40\.0 GB"):
        koksma.fit(X, X[:, 0], solver=koksma.Tikhonov(rank="full"))


def test_many_replicates_of_few_points_are_fine():
    rng = np.random.default_rng(0)
    x = rng.integers(20, size=200_000) / 19
    model = koksma.fit(x, np.sin(3 * x) + rng.standard_normal(len(x)))
    assert model.noise == pytest.approx(1, rel=0.01)
    assert model(0.5) == pytest.approx(np.sin(1.5), abs=0.02)
