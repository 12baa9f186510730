"""Dask collections, on a cluster of worker processes that these tests start on loopback."""

import os
import signal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats
from threadpoolctl import threadpool_limits

import koksma
from koksma._large.cluster import ClusterTable
from koksma._large.survey import gather
from koksma.sklearn import KoksmaRegressor
from oracles import rms, surface

OPTIONS = {"kernel": koksma.Matern(2.5, 0.7), "solver": koksma.Tikhonov(rank=40)}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=50,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def local():
    rng = np.random.default_rng(0)
    X = rng.random((130_000, 2))
    y = surface(X) + 0.05 * rng.standard_normal(len(X))
    return X, y, koksma.fit(X, y, **OPTIONS)


def assert_same(model, expected, queries):
    assert model.method == expected.method
    assert np.array_equal(model.centers, expected.centers)
    # The sums over the rows are taken in another order.
    found, wanted = (np.array(m.predict(queries, True)) for m in (model, expected))
    assert found == pytest.approx(wanted, abs=1e-9)


@pytest.mark.usefixtures("client")
def test_arrays_give_the_model_of_one_machine(local, queries):
    X, y, expected = local
    model = koksma.fit(da.from_array(X, (30_000, 1)), da.from_array(y, 47_000), **OPTIONS)
    assert_same(model, expected, queries)


@pytest.mark.usefixtures("client")
def test_frames_with_noise_and_an_empty_partition_do_too(local, queries):
    table = pd.DataFrame({"u": local[0][:, 0], "v": local[0][:, 1], "f": local[1]})
    table["sd"] = 0.04 + table.u / 50
    frame = dd.from_pandas(table, npartitions=10)
    frame, table = frame[frame.index.to_series() >= 13_000], table.iloc[13_000:]
    model = koksma.fit(frame[["u", "v"]], frame.f, noise=frame.sd, **OPTIONS)
    assert_same(model, koksma.fit(table[["u", "v"]], table.f, noise=table.sd, **OPTIONS), queries)
    assert (model.columns, model.targets) == (("u", "v"), ("f",))
    lazy = model.predict(frame[["f", "v", "u"]])
    assert np.array_equal(lazy.compute(), model.predict(table))


def test_few_rows_need_no_client_and_get_the_dense_fit(noisy, model, queries):
    found = koksma.fit(da.from_array(noisy[0], (20, 2)), noisy[1])
    assert np.array_equal(found.predict(queries), model.predict(queries))


def test_a_fit_survives_the_death_of_a_worker(client, local, queries, tmp_path):
    X, y, expected = local
    marker = tmp_path / "died"
    marker.touch()

    def arm(share, step):
        if step.startswith("Rank 40, pass 2"):
            marker.unlink()

    # The workers cannot import this module, so the function goes to them by value.
    def read(block, path=str(marker)):
        try:
            Path(path).touch(exist_ok=False)
        except FileExistsError:
            return block
        os.kill(os.getpid(), signal.SIGKILL)

    before = set(client.run(os.getpid).values())
    points = da.from_array(X, (30_000, 2)).map_blocks(read, meta=X[:0])
    assert_same(koksma.fit(points, y, **OPTIONS, progress=arm), expected, queries)
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1


@pytest.mark.usefixtures("client")
def test_predictions_are_lazy_and_keep_the_partitions(local, queries):
    model = local[2]
    mean, std = model.predict(da.from_array(queries, (64, 2)), return_std=True)
    assert mean.chunks == std.chunks == ((64, 64, 64, 8),)
    assert np.array(da.compute(mean, std)) == pytest.approx(np.array(model.predict(queries, True)))


@pytest.mark.usefixtures("client")
def test_a_bad_cell_is_named_by_its_position_in_the_whole(local):
    X = local[0].copy()
    X[123_456, 1] = np.inf
    points = da.from_array(X, (30_000, 2))
    for job in (
        lambda: koksma.fit(points, local[1]),
        lambda: local[2].predict(points).compute(),
        lambda: koksma.discrepancy(points),
    ):
        with pytest.raises(ValueError, match="at row 123456, column 1 is inf"):
            job()
    with pytest.raises(ValueError, match=r"at row 700, column 0 is 1\.5, outside"):
        koksma.discrepancy(da.from_array(np.append(np.zeros(700), 1.5), 100))
    with pytest.raises(ValueError, match="y has 5 rows"):
        koksma.fit(points, np.ones(5))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kind": "wraparound", "weights": np.linspace(0, 0.002, 1000)},
        {"kind": koksma.Gaussian(0.3), "inputs": [stats.norm(0.5, 0.3), (0, 1)]},
        {"inputs": koksma.Samples(np.random.default_rng(1).random((300, 2)))},
    ],
)
@pytest.mark.usefixtures("client")
def test_the_discrepancy_is_that_of_one_machine(options):
    X = stats.qmc.Halton(2, rng=0).random(1000)
    found = koksma.discrepancy(da.from_array(X, (130, 2)), **options)
    assert found == pytest.approx(koksma.discrepancy(X, **options), rel=1e-8)


def test_a_task_uses_one_thread_whatever_its_process_allows(local):
    table = ClusterTable(da.from_array(local[0], (30_000, 2)), local[1], None, None, "error")
    with threadpool_limits(3, "openmp"), dask.config.set(scheduler="synchronous"):
        assert set(table.total(lambda chunk: (koksma.thread_count(),))) == {1}
        assert koksma.thread_count() > 1


def make_merged_frame(row_count, method=None):
    """Return a table of runs, and a Dask frame that rebuilds it by a merge."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((row_count, 2)), columns=["u", "v"])
    table["sd"] = np.where(table.u < 0.5, 0.01, 0.1)
    table["f"] = surface(table.to_numpy()) + table.sd * rng.standard_normal(row_count)
    table["run"] = np.arange(row_count)
    inputs = dd.from_pandas(table[["run", "u", "v"]], npartitions=7)
    results = table[["run", "f", "sd"]].sample(frac=1, random_state=0)
    results = dd.from_pandas(results, npartitions=5, sort=False)
    return table, inputs.merge(results, on="run", shuffle_method=method)


def permute_on_every_computation(frame):
    return frame.map_partitions(lambda part: part.sample(frac=1, ignore_index=True))


@pytest.fixture(params=["threads", "distributed"])
def scheduler(request):
    choice = request.getfixturevalue("client") if request.param == "distributed" else "threads"
    with dask.config.set(scheduler=choice):
        yield "p2p" if request.param == "distributed" else "disk"


@pytest.mark.parametrize("is_permuted", [False, True])
@pytest.mark.parametrize("row_count", [3000, 110_000])
def test_columns_of_a_merged_frame_stay_paired(scheduler, row_count, is_permuted, queries):
    table, frame = make_merged_frame(row_count, scheduler)
    frame = permute_on_every_computation(frame) if is_permuted else frame
    model = koksma.fit(frame[["u", "v"]], frame.f, noise=frame.sd, **OPTIONS)
    # The checksum covers each row's X and y, in any order.
    assert model._contents.posterior.has_rows(table[["u", "v"]].to_numpy(), table[["f"]].to_numpy())
    # Mispaired rows in any later pass give an error above 0.1.
    assert rms(model.predict(queries) - surface(queries)) < 0.01


def test_the_noise_of_a_merged_frame_stays_with_its_rows(scheduler):
    table, frame = make_merged_frame(3000, scheduler)
    frame = permute_on_every_computation(frame)
    rows = gather(ClusterTable(frame[["u", "v"]], frame.f, frame.sd, None, "error"))
    actual = np.hstack([rows.X, rows.y, rows.noise.levels])
    expected = table.sort_values("u")[["u", "v", "f", "sd"]]
    assert np.array_equal(actual[actual[:, 0].argsort()], expected)


def test_other_entry_points_keep_a_merged_frame_paired(scheduler, queries):
    table, frame = make_merged_frame(300, scheduler)
    first = koksma.fit(queries, surface(queries), kernel=OPTIONS["kernel"], noise=0.05)

    def compute_results(runs):
        X, y = runs[["u", "v"]], runs.f
        return [
            first.add_runs(X, y, noise=runs.sd).predict(queries),
            koksma.estimate_error(first, queries, surface(queries), validation=(X, y, runs.sd)),
            koksma.estimate_error(first, X, y, noise=runs.sd.mean()),
            koksma.discrepancy(X, weights=runs.sd / 16),
            koksma.integrate(X, y, weights=runs.sd).value,
            koksma.TikhonovPath(X, y, OPTIONS["kernel"], noise=runs.sd).gcv(1e-3),
            KoksmaRegressor(kernel=OPTIONS["kernel"]).fit(X, y).model_.predict(queries),
            koksma.Samples(X).draws.mean(axis=0),
        ]

    expected = compute_results(table)
    actual = compute_results(permute_on_every_computation(frame))
    for result, reference in zip(actual, expected, strict=True):
        assert result == pytest.approx(reference, rel=1e-6)


@pytest.mark.parametrize("outputs", [["f"], ["f", "sd"]])
def test_predictions_belong_to_the_rows_of_a_merged_frame(scheduler, outputs):
    table, frame = make_merged_frame(500, scheduler)
    model = koksma.fit(table[["u", "v"]], table[outputs], kernel=OPTIONS["kernel"])
    mean, std = model.predict(frame[["v", "u"]], return_std=True)
    if len(outputs) > 1:
        mean, std = mean["sd"], std["sd"]
    result = frame.assign(mean=mean, std=std).compute()
    expected = model.output(outputs[-1]).predict(result, return_std=True)
    assert pytest.approx(np.array(expected), rel=1e-9) == result[["mean", "std"]].to_numpy().T


def test_slices_of_one_array_from_a_merged_frame_stay_paired(scheduler, queries):
    table, frame = make_merged_frame(300, scheduler)
    array = permute_on_every_computation(frame)[["u", "v", "f"]].to_dask_array(lengths=True)
    model = koksma.fit(array[:, :2], array[:, 2], kernel=OPTIONS["kernel"])
    expected = koksma.fit(table[["u", "v"]], table.f, kernel=OPTIONS["kernel"])
    assert model.predict(queries) == pytest.approx(expected.predict(queries), abs=1e-9)
    values, points = dask.compute(model.predict(array[:, :2]), array[:, :2])
    assert np.array_equal(values, model.predict(points))


def test_what_cannot_be_paired_is_refused_until_it_is_persisted(scheduler, model, queries):
    table, frame = make_merged_frame(300, scheduler)
    X, y = frame[["u", "v"]], frame.f
    for call in (
        lambda: koksma.fit(X.values, y.values),
        lambda: koksma.fit(X.to_dask_array(lengths=True), y),
        lambda: koksma.fit(X, table.f.to_numpy()),
        lambda: koksma.fit(X, y, noise=table.sd.tolist()),
        lambda: koksma.certify(model, X.values, y.values),
        lambda: koksma.discrepancy(X.values, weights=frame.sd.values),
        lambda: koksma.discrepancy_gradient(X, weights=frame.sd),
        lambda: koksma.best_weights(X),
        lambda: model.gradient(X),
    ):
        with pytest.raises(ValueError, match=r"comes from a Dask shuffle.*persist\(\)"):
            call()
    frame = frame.persist()
    fitted = koksma.fit(frame[["u", "v"]].values, frame.f.values, kernel=OPTIONS["kernel"])
    expected = koksma.fit(table[["u", "v"]], table.f, kernel=OPTIONS["kernel"])
    assert fitted.predict(queries) == pytest.approx(expected.predict(queries), abs=1e-9)


def test_a_fit_reads_only_the_columns_that_it_uses(noisy, model, queries):
    table = pd.DataFrame(noisy[0], columns=["u", "v"]).assign(f=noisy[1], unused=0.0)
    requested = set()

    def read_partition(start, columns=None):
        requested.add(frozenset(columns or table.columns))
        return table[start : start + 16][columns or table.columns]

    frame = dd.from_map(read_partition, range(0, 64, 16), meta=table[:0])
    with dask.config.set(scheduler="synchronous"):
        fitted = koksma.fit(frame[["u", "v"]], frame.f)
    assert requested == {frozenset("uvf")}
    assert np.array_equal(fitted.predict(queries), model.predict(queries))


def test_arrays_indexed_by_one_permutation_are_not_taken_for_a_shuffle(noisy, model, queries):
    order = np.random.default_rng(0).permutation(64)
    X, y = (da.from_array(array, chunks=20)[order] for array in noisy)
    assert koksma.fit(X, y).predict(queries) == pytest.approx(model.predict(queries), abs=1e-9)
