"""Calls a model through its C function pointer, from C, SciPy and Numba."""

import ctypes
import gc
import subprocess
import weakref
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from scipy import integrate, special

import koksma

DOUBLES = ctypes.POINTER(ctypes.c_double)


def bell(d=2, outputs=1):
    return koksma.Model(koksma.Gaussian(1), np.zeros((1, d)), [np.arange(1.0, outputs + 1)])


def churn():
    """Reuse whatever memory was freed."""
    gc.collect()
    return [koksma.Model(koksma.Matern(0.5, 9), [[5.0, 5.0]], [-7.0]) for _ in range(100)]


@pytest.mark.parametrize("d", [1, 2])
def test_scipy_integrates_a_model_that_is_gone(d):
    function = bell(d).to_scipy()
    churn()
    exact = (np.sqrt(np.pi / 2) * special.erf(0.5**0.5)) ** d
    assert integrate.nquad(function, [(0, 1)] * d)[0] == pytest.approx(exact, rel=1e-13)
    with pytest.raises(ValueError, match="one output at a time"):
        bell(d, 2).to_scipy()


@pytest.mark.core
def test_c_code_calls_the_pointer_from_many_threads(model, queries, tmp_path):
    (tmp_path / "loop.c").write_text("""
        typedef double Function(int, const double *, void *);
        void loop(Function *f, void *data, int n, double *x, double *y) {
          for (int i = 0; i < n; i++) y[i] = f(2, x + 2 * i, data);
        }""")
    subprocess.run(["gcc", "-shared", "-fPIC", "loop.c", "-o", "loop.so"], cwd=tmp_path, check=True)
    loop, X = ctypes.CDLL(str(tmp_path / "loop.so")).loop, np.tile(queries, (100, 1))

    def values(_):
        y = np.empty(len(X))
        loop(*model.to_c(), len(X), X.ctypes, y.ctypes)
        return y

    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(y, model.predict(X)) for y in pool.map(values, range(8)))


@pytest.mark.core
def test_the_pointer_gives_nan_for_a_bad_point():
    function, data = bell(2, 3).to_c()
    out = np.zeros(3)
    for x, good in [([0.0, 0.0], True), ([0.0], False), ([0.0, np.inf], False)]:
        function(len(x), np.array(x).ctypes.data_as(DOUBLES), out.ctypes.data_as(DOUBLES), data)
        assert out.tolist() == [1, 2, 3] if good else np.isnan(out).all()


def test_the_pointer_holds_the_model_and_then_lets_go():
    model = bell()
    expansion, function = weakref.ref(model._expansion), model.to_c().function
    del model
    gc.collect()
    assert expansion() is not None
    del function
    gc.collect()
    assert expansion() is None


def test_numba_takes_any_form_of_point(model, queries):
    f = model.to_numba()
    assert model.to_numba() is f

    @numba.njit
    def loop(X):
        out = np.empty((2, len(X)))
        for i in range(len(X)):
            out[0, i], out[1, i] = f(X[i]), f((X[i, 0], X[i, 1]))
        return out

    assert np.array_equal(loop(np.asfortranarray(queries)), [model.predict(queries)] * 2)
    assert f(np.array([0, 1])) == model([0, 1])
    for bad in (np.ones((4, 3)), np.full((4, 2), np.nan)):
        assert np.isnan(loop(np.asfortranarray(bad))[0]).all()


@pytest.mark.parametrize("output_count", [1, 3])
def test_an_invalid_row_in_prange_gives_nan_in_that_row_alone(output_count):
    model = bell(2, output_count)
    function = model.to_numba()

    @numba.njit(parallel=True)
    def evaluate_rows(X, lengths):
        out = np.zeros((len(X), output_count))
        for i in numba.prange(len(X)):
            out[i] = function(X[i, : lengths[i]])
        return out

    X, lengths = np.random.default_rng(0).random((30, 3)), np.full(30, 2)
    expected = model.predict(X[:, :2]).reshape(30, -1)
    X[2, 0], X[7, 1], X[11, 0] = np.nan, np.inf, -np.inf
    lengths[[16, 20, 25]] = 0, 1, 3
    expected[[2, 7, 11, 16, 20, 25]] = np.nan
    assert np.array_equal(evaluate_rows(X, lengths), expected, equal_nan=True)
    assert np.isnan(function(((0.0,), (0.0, 0.0)))).all()


def test_compiled_code_outlives_every_python_object():
    namespace = {"f": bell(1, 2).to_numba()}
    caller = numba.njit("float64(float64)")(eval("lambda x: f(x)[1]", namespace))
    del namespace["f"]
    churn()
    assert caller(1.0) == pytest.approx(2 * np.exp(-0.5), rel=1e-15)
