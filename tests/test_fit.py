"""What the default fit achieves, and what it must not depend on."""

import numpy as np
import pandas as pd
import pytest

import koksma
from oracles import SMOOTHNESSES, gram, rms, surface


def test_noise_is_found_and_averaged_out(model, queries):
    assert model.noise == pytest.approx(0.05, rel=0.3)
    assert not model.noise_is_stated
    assert rms(model.predict(queries) - surface(queries)) < 0.03


@pytest.mark.core
@pytest.mark.parametrize("noise", [None, 0])
def test_noise_free_data_reach_full_accuracy(noise, queries):
    X = np.random.default_rng(0).random((400, 2))
    model = koksma.fit(X, surface(X), noise=noise)
    assert model._contents.posterior.ridges.max() <= 1e-13
    assert rms(model.predict(queries) - surface(queries)) < 1e-6


def test_a_smooth_family_is_found_when_the_leader_has_very_long_lengths():
    X, Z = np.random.default_rng(0).random((2, 450, 3))

    def wave(points):
        return np.sin(25 * points[:, 0]) * points[:, 1] + points[:, 2]

    model = koksma.fit(X, wave(X))
    assert model.kernel.family == "Gaussian"
    assert rms(model.predict(Z) - wave(Z)) < 2e-5


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-5])
def test_stated_exactness_is_honoured_on_rough_data(noise):
    rng = np.random.default_rng(0)
    x = rng.random(300)
    y = np.sin(3 * x) + 0.01 * rng.standard_normal(300)
    assert koksma.fit(x, y, noise=noise).predict(x) == pytest.approx(y, abs=5e-5)


def test_a_kernel_that_cannot_interpolate_is_refused(noisy):
    with pytest.raises(ValueError, match=r"cannot interpolate.*shorter lengths"):
        koksma.fit(*noisy, noise=0, kernel=koksma.Gaussian(3))


@pytest.mark.parametrize("nu", SMOOTHNESSES)
def test_the_family_of_a_random_function_is_recovered(nu):
    rng = np.random.default_rng(1)
    X, lengths = rng.random((600, 2)), np.array([0.15, 0.4])
    y = np.linalg.cholesky(gram(nu, lengths, X, X) + 1e-6 * np.eye(600)) @ rng.standard_normal(600)
    kernel = koksma.fit(X, y).kernel
    assert kernel.nu == nu
    assert kernel.lengths[1] / kernel.lengths[0] == pytest.approx(0.4 / 0.15, rel=0.25)


@pytest.mark.parametrize(
    ("function", "d", "n"),
    [
        (lambda X: np.sin(400 * X[:, 0]), 1, 900),
        (lambda X: np.sin(25 * X[:, 3]), 10, 500),
        (lambda X: np.sin(60 * X[:, 0]) + X[:, 1], 6, 800),
        (lambda X: 3 * X[:, 0] + 0.5 * np.sin(30 * X).prod(axis=1), 2, 1200),
    ],
)
def test_fast_oscillations_are_not_taken_for_noise(function, d, n):
    rng = np.random.default_rng(2)
    X, Z = rng.random((n, d)), rng.random((500, d))
    model = koksma.fit(X, function(X) + 0.05 * rng.standard_normal(n))
    assert rms(model.predict(Z) - function(Z)) < 0.06


@pytest.mark.parametrize(
    "copy",
    [
        lambda X, y: (X, y),
        lambda X, y: (X[:25], y[:25]),
        lambda X, y: (X, y.round(6)),
        lambda X, y: (X.round(6), y.round(6)),
        lambda X, y: (X.astype(np.float32), y),
    ],
)
def test_copied_rows_do_not_hide_the_noise(noisy, model, queries, copy):
    X, y = (np.concatenate(parts) for parts in zip(noisy, copy(*noisy), strict=True))
    doubled = koksma.fit(X, y)
    assert doubled.noise == pytest.approx(model.noise, rel=0.35)
    assert rms(doubled.predict(queries) - surface(queries)) < 0.03
    assert 0.01 < koksma.certify(doubled, X, y).estimate < 0.045


def test_named_inputs_and_noise_follow_the_frames(noisy, model, queries):
    X, y = pd.DataFrame(noisy[0], columns=["u", "v"]), noisy[1]
    named = koksma.fit(X, y, inputs={"v": (0, 2), "u": (0, 1)})
    assert np.array_equal(named.predict(queries), model.predict(queries))
    assert list(named.inputs.items()) == [("u", (0, 1)), ("v", (0, 2))]
    with pytest.raises(ValueError, match="inputs has no column 'v'"):
        koksma.fit(X, y, inputs={"u": (0, 1)})
    noise = pd.DataFrame({"b": [25.0], "a": [0.05]})
    both = koksma.fit(X, pd.DataFrame({"a": y, "b": 500 * y}), noise=noise)
    assert both.noise.tolist() == [[0.05, 25]]


def test_replicates_match_their_mean_with_half_the_variance():
    kernel, Z = koksma.Matern(2.5, 1.0), np.linspace(-1, 3, 9)
    repeated = koksma.fit([0, 1, 1, 2], [0, 2, 4, 6], noise=0.5, kernel=kernel)
    merged = koksma.fit([0, 1, 2], [0, 3, 6], noise=[0.5, 0.5 / 2**0.5, 0.5], kernel=kernel)
    assert np.array(repeated.predict(Z, True)) == pytest.approx(np.array(merged.predict(Z, True)))


def test_exact_rows_that_conflict_are_named():
    with pytest.raises(ValueError, match=r"Rows 1 and 2 .* 2.0 and 4.0"):
        koksma.fit([0, 1, 1, 2], [0, 2, 4, 6], noise=0)
    assert koksma.fit([0, 1, 1, 2], [0, 2, 2, 6], noise=0)(1) == pytest.approx(2)
    assert koksma.fit([0, 1, 1, 2], [0, 2, 4, 6], noise=[1, 1, 0, 1])(1) == pytest.approx(4)


def test_a_row_with_huge_noise_has_no_influence(noisy, queries):
    X, y = noisy
    model = koksma.fit(X, np.append(y[:-1], 1e4), noise=[0.05] * 63 + [1e6])
    assert rms(model.predict(queries) - surface(queries)) < 0.03


@pytest.mark.parametrize("rows", [1, 2, 64])
@pytest.mark.parametrize("noise", [None, 0, 0.1])
def test_constant_data(sobol, queries, rows, noise):
    model = koksma.fit(sobol[0][:rows], np.full(rows, 4.2), noise=noise)
    mean, std = model.predict(queries, return_std=True)
    assert np.all(mean == 4.2)
    assert np.all(np.isfinite(std) & (std >= 0.99 * (noise or 0) / rows**0.5))


def test_an_input_that_never_varies_is_ignored(noisy, model, queries):
    X, y = noisy
    padded = koksma.fit(np.column_stack([X, np.zeros(64)]), y)
    moved = np.column_stack([queries, np.full(len(queries), 7)])
    assert padded.predict(moved) == pytest.approx(model.predict(queries))


@pytest.mark.parametrize(
    "levels",
    [(0.3, 0.1 + 0.2), (0.3, float(np.float32(0.3))), (1 / 3, 0.333333), (0, 0.1 + 0.2 - 0.3)],
)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_an_input_that_is_constant_up_to_rounding_is_ignored(levels, noise):
    x = np.linspace(0, 1, 60)
    y = np.sin(5 * x) + noise * np.random.default_rng(0).standard_normal(60)
    model = koksma.fit(np.column_stack([x, np.tile(levels, 30)]), y)
    assert model.kernel.lengths[1] == np.inf
    assert model([0.3, levels[0] + 1e-3]) == pytest.approx(np.sin(1.5), abs=noise + 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": koksma.Greedy(atoms="sigmoids"), "noise": 0.002},
        {"solver": koksma.Tikhonov(rank=30)},
        {"kernel": koksma.Anchored()},
        {"operator": np.eye(60)},
    ],
)
def test_every_solver_ignores_rounding_in_an_input(options):
    x = np.linspace(0, 1, 60)
    X = np.column_stack([x, np.tile([0.3, 0.1 + 0.2], 30)])
    model = koksma.fit(X, np.sin(5 * x), **options)
    assert model([0.3, 0.3000001]) == pytest.approx(np.sin(1.5), abs=0.01)


@pytest.mark.parametrize(("origin", "width"), [(1.7e9, 60), (1.7e18, 1e6), (0, 1e-15)])
def test_a_narrow_input_that_matters_is_used(sobol, queries, origin, width):
    X, y = sobol
    model = koksma.fit(X * [width, 1] + [origin, 0], y)
    assert rms(model.predict(queries * [width, 1] + [origin, 0]) - surface(queries)) < 2e-3


@pytest.mark.parametrize("level", [0.0, 0.3])
def test_rounding_in_the_most_common_level_does_not_set_the_scale(level):
    rng = np.random.default_rng(0)
    X, Z = rng.random((200, 2)), rng.uniform(0.1, 0.9, (200, 2))
    X[:140, 1] = np.tile([level, level + (0.1 + 0.2 - 0.3)], 70)
    assert rms(koksma.fit(X, surface(X)).predict(Z) - surface(Z)) < 1e-3


def test_many_outputs_are_tuned_within_a_fixed_memory(monkeypatch, queries):
    rng, shifts = np.random.default_rng(0), np.linspace(0, 3, 40)
    X = rng.random((600, 2))
    levels = np.geomspace(0.01, 0.1, 40)
    y = np.sin(3 * X[:, [0]] + shifts) + X[:, [1]] + levels * rng.standard_normal((600, 40))
    for module in ("tune", "kernel_search"):
        monkeypatch.setattr(f"koksma._tuning.{module}.MAX_MATRIX_ENTRIES", 16 * 300**2)
    monkeypatch.setattr("koksma._machine.memory_limit", lambda: 16 * 16 * 300**2)
    model = koksma.fit(X, y)
    assert model.noise[0] == pytest.approx(levels, rel=0.15)
    errors = model.predict(queries) - np.sin(3 * queries[:, [0]] + shifts) - queries[:, [1]]
    assert np.all(np.sqrt((errors**2).mean(axis=0)) < 0.3 * levels)


def test_one_far_outlier_does_not_spoil_the_rest(noisy, queries):
    X, y = noisy
    model = koksma.fit(np.vstack([X, [1e12, 0.5]]), np.append(y, 1))
    assert rms(model.predict(queries) - surface(queries)) < 0.04


@pytest.mark.parametrize("data", ["sobol", "noisy"])
@pytest.mark.parametrize(
    ("factors", "shifts"), [([1e-6, 1e8], 0), ([1e-150, 1e150], 0), ([1.8, 1], [459.67, 273.15])]
)
def test_units_of_the_inputs_change_nothing(request, queries, data, factors, shifts):
    X, y = request.getfixturevalue(data)
    converted = koksma.fit(X * factors + shifts, y).predict(queries * factors + shifts)
    assert converted == pytest.approx(koksma.fit(X, y).predict(queries), abs=1e-6)


@pytest.mark.parametrize("factor", [1000, 1e-150, 1e150])
@pytest.mark.parametrize("noise", [None, 0.05])
def test_units_of_y_scale_the_results(noisy, queries, factor, noise):
    X, y = noisy
    plain = koksma.fit(X, y, noise=noise)
    scaled = koksma.fit(X, y * factor, noise=noise and noise * factor)
    assert np.array(scaled.predict(queries, True)) / factor == pytest.approx(
        np.array(plain.predict(queries, True)), rel=1e-7
    )
    assert scaled.norm / factor == pytest.approx(plain.norm, rel=1e-6)


def test_row_order_changes_nothing(queries):
    rng = np.random.default_rng(3)
    X = rng.random((400, 2))
    y, order = surface(X) + 0.1 * rng.standard_normal(400), rng.permutation(400)
    shuffled = koksma.fit(X[order], y[order])
    assert shuffled.predict(queries) == pytest.approx(koksma.fit(X, y).predict(queries), abs=1e-9)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(">f8"),
        lambda a: a.tolist(),
        pd.DataFrame,
    ],
)
def test_layouts_give_the_same_model(noisy, model, queries, layout):
    other = koksma.fit(*map(layout, noisy))
    assert np.array_equal(other.predict(layout(queries)), model.predict(queries))


@pytest.mark.parametrize("x_shape", [(15,), (15, 1)])
@pytest.mark.parametrize("y_shape", [(15,), (15, 1)])
def test_one_input_in_any_shape(x_shape, y_shape):
    x, z = np.linspace(0, 1, 15), np.linspace(0, 1, 7)
    values = koksma.fit(x.reshape(x_shape), np.sin(3 * x).reshape(y_shape)).predict(z)
    assert values.shape == (7,)
    assert np.array_equal(values, koksma.fit(x, np.sin(3 * x)).predict(z[:, None]))


def test_outputs_scale_separately(noisy, queries):
    X, y = noisy
    mean, std = koksma.fit(X, np.column_stack([y, 500 * y])).predict(queries[:5], return_std=True)
    assert mean.shape == std.shape == (5, 2)
    assert mean[:, 1] == pytest.approx(500 * mean[:, 0], rel=1e-6)
    assert std[:, 1] == pytest.approx(500 * std[:, 0], rel=1e-6)


def test_each_output_has_its_own_noise(sobol, noisy, queries):
    model = koksma.fit(sobol[0], pd.DataFrame({"clean": sobol[1], "noisy": noisy[1]}))
    assert model.noise[0, 0] < 1e-4
    assert model.output("noisy").noise == pytest.approx(0.05, rel=0.3)
    assert np.array_equal(model.output(0).predict(queries), model.predict(queries)[:, 0])


def test_frames_are_matched_by_name(noisy, model, queries):
    named = koksma.fit(pd.DataFrame(noisy[0], columns=["u", "v"]), pd.Series(noisy[1], name="f"))
    frame = pd.DataFrame({"V": queries[:, 1], "label": "run", "u": queries[:, 0]})
    assert (named.columns, named.targets) == (("u", "v"), ("f",))
    assert np.array_equal(named.predict(frame), model.predict(queries))
    assert (
        named(frame.iloc[3])
        == named(dict(frame.iloc[3]))
        == named(frame.iloc[[3]])
        == model(queries[3])
    )
    with pytest.raises(ValueError, match="no column 'v'"):
        named.predict(frame[["u", "label"]])


def test_a_given_kernel_is_respected(noisy):
    assert koksma.fit(*noisy, kernel=koksma.Matern(1.5, 0.3)).kernel == koksma.Matern(1.5, 0.3)
    assert koksma.fit(*noisy, kernel=koksma.Matern(0.5)).kernel.nu == 0.5


def test_the_callers_arrays_are_not_shared(noisy, queries):
    X, y = (array.copy() for array in noisy)
    model = koksma.fit(X, y)
    X[:], y[:] = 0, 0
    assert np.array_equal(model.predict(queries, True), koksma.fit(*noisy).predict(queries, True))


def test_progress_rises():
    X, shares = np.random.default_rng(0).random((600, 2)), []
    koksma.fit(X, surface(X), progress=lambda share, step: shares.append(share))
    assert len(shares) > 2
    assert shares == sorted(shares)
    assert 0 <= shares[0] < shares[-1] <= 1
