"""Rows and columns that were paired or chosen wrongly are refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import koksma
from koksma import plots
from koksma.sklearn import KoksmaRegressor
from oracles import surface

KERNEL = koksma.Matern(2.5, 0.7)
ORDER_MESSAGE = r"same labels in different orders.*y\.loc\[X\.index\]"


def make_runs(count, seed=0):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame(rng.random((count, 2)), columns=["a", "b"])
    runs["lift"] = surface(runs.to_numpy()) + 0.02 * rng.standard_normal(count)
    return runs.assign(drag=np.cos(4 * runs.b), sd=0.02 + runs.a / 100)


RUNS, NEW_RUNS, INPUTS = make_runs(60), make_runs(12, seed=1), ["a", "b"]


@pytest.fixture(scope="module")
def lift_model():
    return koksma.fit(RUNS[INPUTS], RUNS.lift, kernel=KERNEL)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(60),
        pd.Index([f"run{i}" for i in range(60)]),
        pd.Index(np.arange(60) % 7),
        pd.Index([np.nan, *range(59)]),
        pd.date_range("2020", periods=60, tz="UTC"),
        pd.MultiIndex.from_product([["x", "y"], np.arange(30) // 2]),
    ],
    ids=["range", "text", "duplicates", "nan", "dates", "multi"],
)
def test_indexes_in_different_orders_are_refused(index):
    runs = RUNS.set_axis(index)
    reordered = runs.sort_values("a")
    with pytest.raises(ValueError, match=f"indexes of X and y hold the {ORDER_MESSAGE}"):
        koksma.fit(reordered[INPUTS], runs.lift)
    assert len(koksma.fit(reordered[INPUTS], reordered.lift, kernel=KERNEL).centers) == 60


def test_the_dtype_of_the_labels_does_not_matter():
    y = RUNS.lift.set_axis(RUNS.index.astype(float))
    with pytest.raises(ValueError, match=ORDER_MESSAGE):
        koksma.fit(RUNS[INPUTS][::-1], y)


@pytest.mark.parametrize(
    "call",
    [
        lambda model, X, y: koksma.fit(X, y, missing="drop"),
        lambda model, X, y: koksma.fit(X, X.a.to_numpy() ** 2, noise=y.abs()),
        lambda model, X, y: koksma.fit(X.to_numpy(), X.a**2, noise=y.abs()),
        lambda model, X, y: koksma.fit(X, X.a**2, noise=y.abs(), operator=np.eye(len(X))),
        lambda model, X, y: koksma.fit(xr.DataArray(X), xr.DataArray(y)),
        lambda model, X, y: koksma.fit(dd.from_pandas(X, npartitions=3, sort=False), y),
        lambda model, X, y: koksma.fit(
            dd.from_pandas(X, npartitions=3, sort=False), dd.from_pandas(y, npartitions=2)
        ),
        lambda model, X, y: model.add_runs(X, y),
        lambda model, X, y: koksma.certify(model, X, y),
        lambda model, X, y: koksma.certify(model, RUNS, RUNS.lift, validation=(X, y)),
        lambda model, X, y: koksma.TikhonovPath(X, y, KERNEL),
        lambda model, X, y: koksma.integrate(X, y),
        lambda model, X, y: koksma.discrepancy(X, weights=y),
        lambda model, X, y: koksma.Model(KERNEL, X, y),
        lambda model, X, y: koksma.KernelIntegral(KERNEL, points=X, masses=y),
        lambda model, X, y: koksma.fit(
            RUNS[INPUTS], RUNS.lift, constraints=koksma.Linear(X, low=y)
        ),
        lambda model, X, y: plots.leave_one_out(model, X, y),
        lambda model, X, y: KoksmaRegressor().fit(X, y),
    ],
)
def test_every_entry_point_compares_the_indexes(call, lift_model):
    with pytest.raises(ValueError, match=ORDER_MESSAGE):
        call(lift_model, NEW_RUNS[INPUTS].sort_values("a"), NEW_RUNS.lift)


def test_tables_that_are_read_in_chunks_are_checked_as_a_whole():
    runs = make_runs(140_000)
    with pytest.raises(ValueError, match=ORDER_MESSAGE):
        koksma.fit(runs[INPUTS][::-1], runs.lift)
    with pytest.raises(ValueError, match="y is column 'lift' of X"):
        koksma.fit(runs, runs.lift)


def test_unrelated_indexes_are_paired_by_position(lift_model):
    for y in (RUNS.lift.set_axis(RUNS.index + 1), RUNS.lift.set_axis(RUNS.index[::-1] + 100)):
        assert np.array_equal(
            koksma.fit(RUNS[INPUTS], y, kernel=KERNEL).weights, lift_model.weights
        )


def convert_to_dask(table):
    return dd.from_pandas(table, npartitions=3, sort=False)


@pytest.mark.parametrize("convert", [lambda table: table, convert_to_dask], ids=["pandas", "dask"])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (RUNS[INPUTS].drop(3), RUNS.lift.drop(50)),
        (RUNS[INPUTS].drop(3), RUNS.lift.drop(4)),
        (RUNS[INPUTS].sample(40, random_state=0), RUNS.lift.sample(40, random_state=1)),
        (RUNS[INPUTS].rename(index=str)[1:], RUNS.lift.rename(index=str)[:-1]),
    ],
    ids=["dropped", "adjacent", "sampled", "text"],
)
def test_indexes_that_share_only_some_labels_are_refused(convert, X, y):
    with pytest.raises(ValueError, match="indexes of X and y share only some of their labels"):
        koksma.fit(convert(X), convert(y))


def test_long_indexes_that_share_only_some_labels_are_refused():
    runs = make_runs(50_000)
    with pytest.raises(ValueError, match="share only some"):
        koksma.fit(
            runs[INPUTS].sample(9000, random_state=0), runs.lift.sample(9000, random_state=1)
        )


def test_a_default_index_is_paired_by_position_with_other_labels():
    train = RUNS.sample(40, random_state=0)
    X, y = train[INPUTS], train.lift
    expected = koksma.fit(X, y, kernel=KERNEL).predict(NEW_RUNS)
    for tables in [
        (X.reset_index(drop=True), y),
        (X, y.reset_index(drop=True)),
        (pd.DataFrame(X.to_numpy(), columns=INPUTS), y),
        (convert_to_dask(X.reset_index(drop=True)), y),
        (convert_to_dask(X).reset_index(drop=True), convert_to_dask(y)),
    ]:
        assert koksma.fit(*tables, kernel=KERNEL).predict(NEW_RUNS) == pytest.approx(expected)


NUMBERED = pd.DataFrame(RUNS[["a", "b", "lift"]].to_numpy())


@pytest.mark.parametrize("missing", ["error", "drop"])
@pytest.mark.parametrize("label", [0, 2])
def test_a_target_among_integer_labels_is_refused(missing, label):
    for y in NUMBERED[label], NUMBERED[label].to_numpy():
        with pytest.raises(ValueError, match=rf"y is column {label} of X.*columns={label}\)"):
            koksma.fit(NUMBERED, y, missing=missing)


@pytest.mark.parametrize("labels", [[0, 1], [1, 0]])
def test_integer_labels_in_another_order_are_refused(labels):
    X, y = NUMBERED[labels], NUMBERED[2]
    model, swapped = koksma.fit(X, y, kernel=KERNEL), NUMBERED[labels[::-1]]
    for call in (
        lambda: model.predict(swapped),
        lambda: model.add_runs(swapped, y),
        lambda: koksma.certify(model, swapped, y),
    ):
        with pytest.raises(ValueError, match=f"where {labels[0]}, {labels[1]} are expected"):
            call()
    assert np.array_equal(model.predict(X), model.predict(X.to_numpy()))
    assert koksma.estimate_error(model, X, y) == koksma.estimate_error(model, X.to_numpy(), y)


def test_integer_labels_select_the_inputs_of_a_wider_frame():
    X = NUMBERED[[2, 1]]
    model = koksma.fit(X, NUMBERED[0], kernel=KERNEL)
    for frame in NUMBERED, NUMBERED[[1, 2]], pd.DataFrame(X.to_numpy()):
        assert np.array_equal(model.predict(frame), model.predict(X.to_numpy()))


@pytest.mark.parametrize(
    "call",
    [
        lambda runs: koksma.fit(runs, runs.lift),
        lambda runs: koksma.fit(runs, runs.lift.astype("f4")),
        lambda runs: koksma.fit(runs.astype("f4"), runs.lift),
        lambda runs: koksma.fit(runs, runs.lift.to_numpy()),
        lambda runs: koksma.fit(runs[["a", "lift"]], runs[["drag", "lift"]]),
        lambda runs: koksma.fit(pl.from_pandas(runs), pl.from_pandas(runs)["lift"]),
        lambda runs: koksma.fit(frame := dd.from_pandas(runs, npartitions=2), frame.lift),
        lambda runs: koksma.TikhonovPath(runs, runs.lift, KERNEL),
        lambda runs: koksma.certify(lambda table: table.a, runs, runs.lift),
        lambda runs: KoksmaRegressor().fit(runs, runs.lift),
    ],
)
def test_a_target_among_the_inputs_is_refused(call):
    with pytest.raises(ValueError, match="y is column 'lift' of X"):
        call(RUNS)


def test_a_target_that_only_inherits_an_inputs_name_is_accepted():
    model = koksma.fit(RUNS.a, np.sin(RUNS.a))
    assert (model.columns, model.targets) == (("a",), ("a",))
    assert model(0.5) == pytest.approx(np.sin(0.5), abs=1e-5)


@pytest.mark.parametrize("convert", [pd.Series, pl.from_pandas, xr.DataArray])
def test_a_series_of_another_column_is_refused(convert):
    model, series = koksma.fit(RUNS[["a"]], np.sin(RUNS.a)), convert(NEW_RUNS.b)
    for call in (
        lambda: model.predict(series),
        lambda: model.gradient(series),
        lambda: model(series[:1]),
        lambda: model.add_runs(series, NEW_RUNS.lift),
        lambda: koksma.certify(model, series, NEW_RUNS.lift),
    ):
        with pytest.raises(ValueError, match=r"has no column 'a'\. Its columns are 'b'"):
            call()
    expected = model.predict(NEW_RUNS.a.to_numpy())
    assert np.array_equal(model.predict(convert(NEW_RUNS.a)), expected)
    assert model(convert(NEW_RUNS.a)[3:4]) == model(NEW_RUNS.iloc[3]) == expected[3]


def test_a_y_of_another_quantity_is_refused(lift_model):
    similar = NEW_RUNS.assign(coarse_lift=NEW_RUNS.lift + 0.01)
    for call, name in (
        (lambda: lift_model.add_runs(NEW_RUNS[INPUTS], NEW_RUNS.drag), "drag"),
        (lambda: lift_model.add_runs(similar, similar.coarse_lift), "coarse_lift"),
        (lambda: koksma.certify(lift_model, RUNS[INPUTS], RUNS[["drag"]]), "drag"),
        (
            lambda: koksma.certify(lift_model, RUNS, RUNS.lift, validation=(NEW_RUNS, NEW_RUNS.a)),
            "a",
        ),
    ):
        with pytest.raises(
            ValueError, match=f"y is column '{name}', and the model predicts 'lift'"
        ):
            call()


def test_a_renamed_y_is_accepted_and_a_table_is_searched_for_the_target(lift_model):
    expected = lift_model.add_runs(NEW_RUNS, NEW_RUNS.lift).weights
    for y in (NEW_RUNS.lift.rename("CL"), NEW_RUNS.assign(label="run")):
        assert np.array_equal(lift_model.add_runs(NEW_RUNS, y).weights, expected)
    estimates = [
        koksma.estimate_error(lift_model, RUNS, y) for y in (RUNS.lift, RUNS.lift.rename("CL"))
    ]
    assert estimates[0] == estimates[1]
