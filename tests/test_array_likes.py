"""Arrays and data frames of other libraries give the results of plain NumPy arrays."""

import datetime
import decimal

import dask
import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import koksma
from koksma import plots
from koksma.sklearn import KoksmaRegressor
from oracles import surface

KERNEL = koksma.Matern(2.5, [0.5, 0.9])


class ArrayOnly:
    """Has nothing but the array protocol."""

    def __init__(self, values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return self._values


class Tensor(ArrayOnly):
    """Has the attributes of a PyTorch tensor, and a name that is no column name."""

    name = "tensor:0"

    @property
    def shape(self):
        return self._values.shape

    def size(self):
        return self.shape

    def __getitem__(self, key):
        return Tensor(self._values[key])


class UnknownFrame(ArrayOnly):
    """A data frame of a library that narwhals does not support."""

    columns = ("v", "u")


def make_dict(X):
    return {"u": X[:, 0], "v": X[:, 1]}


def make_records(X):
    return np.rec.fromarrays(X.T, names="u,v").view(np.ndarray)


NAMED_KINDS = {
    "pandas": (lambda X: pd.DataFrame(make_dict(X)), pd.Series),
    "pandas_nullable": (
        lambda X: pd.DataFrame(make_dict(X)).astype({"u": "Float64", "v": "double[pyarrow]"}),
        lambda y: pd.Series(y, dtype="Float64"),
    ),
    "polars": (lambda X: pl.DataFrame(make_dict(X)), pl.Series),
    "arrow_table": (lambda X: pa.table(make_dict(X)), lambda y: pa.chunked_array([y[:7], y[7:]])),
    "arrow_batch": (lambda X: pa.record_batch(make_dict(X)), pa.array),
    "dask_frame": (
        lambda X: dd.from_pandas(pd.DataFrame(make_dict(X)), npartitions=3),
        lambda y: dd.from_pandas(pd.Series(y), npartitions=2),
    ),
    "xarray_labeled": (
        lambda X: xr.DataArray(X, dims=["run", "input"], coords={"input": ["u", "v"]}),
        xr.DataArray,
    ),
    "records": (make_records, np.asarray),
}
UNNAMED_KINDS = {
    "dask_array": lambda values: da.from_array(values, chunks=len(values) // 3 + 1),
    "xarray_plain": xr.DataArray,
    "xarray_dask": lambda values: xr.DataArray(values, name="X" * (values.ndim - 1)).chunk(),
    "array_only": ArrayOnly,
    "tensor": Tensor,
}


@pytest.fixture(params=[*NAMED_KINDS, *UNNAMED_KINDS, "hdf5", "hdf5_records", "memory_map"])
def converters(request, tmp_path):
    """Yield functions that convert a table and a vector, and the expected column names."""

    def make_memory_map(values):
        np.save(path := tmp_path / f"{len([*tmp_path.iterdir()])}.npy", values)
        return np.load(path, mmap_mode="r")

    def make_dataset(values):
        return file.create_dataset(f"data{len(file)}", data=values)

    unnamed = UNNAMED_KINDS | {"hdf5": make_dataset, "memory_map": make_memory_map}
    named = NAMED_KINDS | {"hdf5_records": (lambda X: make_dataset(make_records(X)), make_dataset)}
    with h5py.File(tmp_path / "runs.h5", "w") as file:
        if request.param in named:
            yield *named[request.param], ("u", "v")
        else:
            yield unnamed[request.param], unnamed[request.param], None


def test_fit_and_the_methods_of_a_model(converters, noisy, queries, tmp_path):
    (as_table, as_vector, columns), (X, y) = converters, noisy
    noise = np.linspace(0.03, 0.08, len(y))
    expected = koksma.fit(X, y, noise=noise, kernel=KERNEL)
    fitted = koksma.fit(as_table(X), as_vector(y), noise=as_vector(noise), kernel=KERNEL)
    fitted.save(tmp_path / "model.npz")
    model = koksma.load(tmp_path / "model.npz")
    assert (model.columns, model.targets) == (columns, None)
    table = as_table(queries)
    assert np.array_equal(model.predict(table, True), expected.predict(queries, True))
    assert np.array_equal(model.gradient(table), expected.gradient(queries))
    assert np.array_equal(model.outside(table), expected.outside(queries))
    assert model(as_table(queries[:1])) == model(as_vector(queries[0])) == expected(queries[0])
    values = surface(queries)
    larger = model.add_runs(table, as_vector(values), noise=as_vector(values / 9))
    assert np.array_equal(
        larger.predict(X), expected.add_runs(queries, values, noise=values / 9).predict(X)
    )


def test_the_other_entry_points(converters, noisy, queries):
    (X, y), weights = noisy, np.linspace(0, 0.03, 64)

    def compute_results(as_table, as_vector):
        table, values = as_table(X), as_vector(y)
        rule = koksma.Linear(as_table(X[:9]), high=as_vector(y[:9]))
        model = koksma.fit(table, values, kernel=KERNEL, noise=0.05, constraints=rule)
        validation = as_table(queries), as_vector(surface(queries))
        return [
            model.weights,
            koksma.fit(table, values, kernel=KERNEL, missing="drop").weights,
            koksma.estimate_error(model, table, values, validation=validation),
            koksma.discrepancy(table, weights=as_vector(weights)),
            koksma.best_weights(table),
            koksma.integrate(table, values, weights=as_vector(weights)).value,
            koksma.design(4, 2, existing=table, rng=0),
            koksma.Samples(table).draws,
            koksma.TikhonovPath(table, values, KERNEL).gcv(1e-3),
            koksma.Model(KERNEL, table, values).predict(queries),
            KERNEL(table),
            plots.design(table, existing=table).axes[1].collections[0].get_offsets().data,
            plots.leave_one_out(model, table, values).axes[0].collections[0].get_offsets().data,
        ]

    expected = compute_results(np.asarray, np.asarray)
    for actual, reference in zip(compute_results(*converters[:2]), expected, strict=True):
        assert actual == pytest.approx(reference, rel=1e-9)


def test_the_estimator(converters, noisy, queries):
    (as_table, as_vector, _), (X, y) = converters, noisy
    estimator = KoksmaRegressor(kernel=KERNEL).fit(as_table(X), as_vector(y))
    expected = koksma.fit(X, y, kernel=KERNEL).predict(queries)
    assert np.array_equal(estimator.predict(as_table(queries)), expected)


@pytest.fixture(scope="module")
def large_fit():
    rng = np.random.default_rng(0)
    X = rng.random((140_000, 2))
    noise = 0.04 + X[:, 0] / 50
    y = surface(X) + noise * rng.standard_normal(len(X))
    options = {"kernel": KERNEL, "solver": koksma.Tikhonov(rank=20)}
    return X, y, noise, options, koksma.fit(X, y, noise=noise, **options)


def test_tables_that_are_read_in_chunks(converters, large_fit, queries, monkeypatch):
    (as_table, as_vector, columns), (X, y, noise, options, expected) = converters, large_fit
    model = koksma.fit(as_table(X), as_vector(y), noise=as_vector(noise), **options)
    assert model.columns == columns
    # Partitions change the order of the sums over the rows.
    assert model.predict(queries) == pytest.approx(expected.predict(queries), abs=1e-9)
    values = model.predict(X)
    monkeypatch.setattr("koksma._evaluator._MOST_ROWS_AT_ONCE", 1000)
    assert np.array_equal(np.asarray(model.predict(as_table(X))), values)
    damaged = X.copy()
    damaged[139_000, 1] = np.inf
    with pytest.raises(ValueError, match=r"X at row 139000, column ('v'|1) is inf"):
        model.gradient(as_table(damaged))


@pytest.fixture(scope="module")
def named_model(noisy):
    return koksma.fit(pd.DataFrame(make_dict(noisy[0])), noisy[1], kernel=KERNEL)


FRAME_TYPES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


@pytest.mark.parametrize(
    "make_frame", [*FRAME_TYPES, lambda data: pd.DataFrame(data).to_records(index=False)]
)
def test_columns_are_selected_by_name(make_frame, named_model, queries):
    frame = make_frame({"label": ["run"] * len(queries), "V": queries[:, 1], "u": queries[:, 0]})
    assert np.array_equal(named_model.predict(frame), named_model.predict(queries))
    with pytest.raises(ValueError, match="X has no column 'v'"):
        named_model.predict(make_frame({"u": [0.5], "w": [0.5]}))


def test_a_frame_of_an_unknown_library_keeps_its_names(named_model, queries):
    actual = named_model.predict(UnknownFrame(queries[:, ::-1]))
    assert np.array_equal(actual, named_model.predict(queries))


def test_labels_select_the_entries_of_one_point(named_model):
    point = {"label": "run", "v": 0.25, "u": 0.75}
    frame = pd.DataFrame([point], index=["first"])
    labeled = xr.DataArray([0.25, 0.75], coords={"input": ["v", "u"]}, name="x")
    forms = [point, frame, frame.iloc[0], frame.to_records(index=False)[0], labeled]
    assert {named_model(form) for form in forms} == {named_model([0.75, 0.25])}


def test_duplicate_names_matter_only_among_the_used_columns(named_model):
    frame = pd.DataFrame([[9, 0.25, 9, 0.75]], columns=["run", "v", "run", "u"])
    assert named_model.predict(frame)[0] == named_model([0.75, 0.25])
    with pytest.raises(ValueError, match="X has columns with the same name"):
        named_model.predict(pa.table([[0.1], [0.2], [0.3]], names=["u", "v", "u"]))


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, None, 0, 1], "Int64"),
        pd.array([True, None, False, True], "boolean"),
        pd.Categorical([1, None, 0, 1]),
        pd.array(["1", None, "0", "1"], "string"),
        pl.Series([True, None, False, True]),
        pl.Series([1, None, 0, 1], dtype=pl.Int128),
        pl.Series([decimal.Decimal(1), None, decimal.Decimal(0), decimal.Decimal(1)]),
        pa.array([1, None, 0, 1]),
        pa.array([1, None, 0, 1]).dictionary_encode(),
    ],
    ids=lambda column: f"{type(column).__name__}-{getattr(column, 'dtype', '')}",
)
def test_a_null_is_a_missing_value(column):
    library = type(column).__module__.partition(".")[0]
    make_frame = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}[library]
    frame, y = make_frame({"u": [0.1, 0.2, 0.3, 0.4], "v": column}), [1, 2, 3, 5]
    with pytest.raises(ValueError, match="X at row 1, column 'v' is nan"):
        koksma.fit(frame, y)
    model = koksma.fit(frame, y, missing="drop", kernel=KERNEL)
    assert model.centers.tolist() == [[0.1, 1], [0.3, 0], [0.4, 1]]


def test_a_masked_field_is_a_missing_value():
    records = np.ma.array(make_records(np.eye(3, 2)), mask=[(0, 0), (0, 1), (0, 0)])
    with pytest.raises(ValueError, match="X at row 1, column 'v' is nan"):
        koksma.fit(records, [1, 2, 3])


@pytest.mark.parametrize("make_frame", FRAME_TYPES)
@pytest.mark.parametrize(
    "cell",
    ["steel", datetime.datetime(2020, 1, 2), datetime.timedelta(days=1), [1.0, 2.0]],
    ids=str,
)
def test_a_column_that_holds_no_numbers_is_named(make_frame, cell):
    with pytest.raises(ValueError, match=r"(?s)X at row 0, column 'v' is .*not a number"):
        koksma.fit(make_frame({"u": [0.1, 0.2], "v": [cell, cell]}), [1, 2])


class DeviceTensor(Tensor):
    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("the tensor requires grad")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pl.LazyFrame({"u": [0.1], "v": [0.2]}), r"X is a lazy frame \(LazyFrame\). Collect it"),
        (xr.Dataset({"u": ("run", [0.1])}), "X is of type Dataset, which NumPy cannot convert"),
        (dask.delayed(np.ones((1, 2))), "X is Delayed.*Pass a Dask array, frame or series"),
        (DeviceTensor(np.ones((1, 2))), "X is of type DeviceTensor.*requires grad"),
    ],
)
def test_what_cannot_be_read_is_explained(X, message, named_model):
    for call in (lambda: koksma.fit(X, [1]), lambda: named_model.gradient(X)):
        with pytest.raises(TypeError, match=message):
            call()


@pytest.mark.parametrize("make_frame", FRAME_TYPES[:3])
def test_another_librarys_predictor_gets_the_callers_kind_of_frame(make_frame, noisy):
    frame, received = make_frame(make_dict(noisy[0])), set()

    def predict(table):
        received.add(type(table))
        return surface(np.column_stack([table["u"], table["v"]]))

    assert koksma.estimate_error(predict, frame, noisy[1]) == koksma.estimate_error(surface, *noisy)
    assert received == {type(frame)}


def test_certify_ignores_missing_values_in_unused_columns(named_model, noisy):
    frame = pd.DataFrame(make_dict(noisy[0])).assign(label="run", comment=np.nan)
    actual = koksma.estimate_error(named_model, frame, noisy[1], missing="drop")
    assert actual == koksma.estimate_error(named_model, *noisy)
