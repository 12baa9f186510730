import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import qmc

import koksma
from oracles import dense_variance, gram, rms, surface


def is_latin(levels):
    strata = np.sort(np.floor(levels * len(levels)), axis=0)
    return np.array_equal(strata, np.indices(strata.shape)[0])


@pytest.mark.parametrize("n", [1, 2, 7, 100, 5000])
def test_every_axis_is_stratified_and_finite(n):
    laws = [stats.uniform(2, 3), stats.norm(1, 2), stats.cauchy(), stats.beta(0.5, 3)]
    points = koksma.design(n, laws, rng=0)
    assert points.shape == (n, 4)
    assert is_latin(np.column_stack([law.cdf(x) for law, x in zip(laws, points.T, strict=True)]))


def test_a_large_design_stays_inside_the_open_cube():
    points = koksma.design(65_536, 32, rng=0)
    assert 0 < points.min() < points.max() < 1
    assert is_latin(points)


def test_the_seed_decides():
    assert np.array_equal(koksma.design(30, 3, rng=1), koksma.design(30, 3, rng=1))
    assert not np.array_equal(koksma.design(30, 3, rng=1), koksma.design(30, 3, rng=2))


def copy_generator_state(generator):
    """Return a generator with the same state and a fresh seed sequence."""
    bit_generator = type(generator.bit_generator)()
    bit_generator.state = generator.bit_generator.state
    return np.random.Generator(bit_generator)


@pytest.mark.parametrize(
    "bit_generator", [np.random.PCG64(0).jumped(), np.random.Philox(key=1), np.random.MT19937(2)]
)
def test_every_function_with_rng_depends_on_the_generators_state_alone(bit_generator, model, noisy):
    kernel, draws = koksma.Gaussian(0.5), koksma.Samples(noisy[0])
    integral = koksma.KernelIntegral(kernel, distributions=[(1, 2)])
    calls = [
        lambda rng: koksma.design(8, 2, rng=rng),
        lambda rng: koksma.design(8, draws, rng=rng),
        lambda rng: koksma.design(9, 2, model=model, rng=rng),
        lambda rng: koksma.certify(model, *noisy, norm=99, noise=0.05, rng=rng).error,
        lambda rng: koksma.estimate_error(model, *noisy, inputs=2, rng=rng),
        lambda rng: koksma.compress(model, n=9, method="sample", rng=rng).model.centers,
        lambda rng: koksma.compress(integral, n=3, cells=64, rng=rng).model.centers,
        lambda rng: koksma.rademacher_complexity(kernel, inputs=2, n=5, draws=8, rng=rng).estimate,
    ]
    generator = np.random.Generator(bit_generator)
    for call in calls:
        expected = call(copy_generator_state(generator))
        assert np.array_equal(call(generator), expected)
        assert not np.array_equal(call(generator), expected)


@pytest.mark.core
@pytest.mark.parametrize(("n", "d"), [(50, 2), (64, 12), (256, 3), (200, 7)])
def test_beats_sobol_points_and_scipys_optimizer(n, d):
    found = qmc.discrepancy(koksma.design(n, d, rng=0))
    size = 2 ** int(np.ceil(np.log2(n)))
    assert found < np.median(
        [qmc.discrepancy(qmc.Sobol(d, rng=s).random(size)[:n]) for s in range(9)]
    )
    assert found < qmc.discrepancy(qmc.LatinHypercube(d, optimization="random-cd", rng=0).random(n))


@pytest.mark.parametrize("seed", range(4))
def test_an_extended_latin_hypercube_remains_one(seed):
    box, low, width = [(2, 5), (100, 900)], np.array([2, 100]), np.array([3, 800])
    ours = koksma.design(12, box, rng=seed)
    for old in (ours, low + width * qmc.LatinHypercube(2, rng=seed).random(12)):
        kept = old.copy()
        both = np.vstack([old, koksma.design(12, box, existing=old, rng=seed)])
        assert np.array_equal(old, kept)
        assert is_latin((both - low) / width)
        separate = np.vstack([old, koksma.design(12, box, rng=seed + 9)])
        assert koksma.discrepancy(both, box, kind="centered") < koksma.discrepancy(
            separate, box, kind="centered"
        )


def test_new_points_avoid_a_crowded_corner():
    old = pd.DataFrame(np.random.default_rng(0).random((30, 2)) * [0.3, 3], columns=["b", "a"])
    new = koksma.design(20, {"a": (0, 10), "b": (0, 1)}, existing=old, rng=0)
    assert np.sum((new[:, 0] < 3) & (new[:, 1] < 0.3)) == 0


def test_dependent_inputs_keep_their_dependence():
    draws = np.random.default_rng(0).multivariate_normal([0, 5], [[1, 0.9], [0.9, 1]], 5000)
    samples = koksma.Samples(draws)
    points = koksma.design(60, samples, rng=0)
    assert np.corrcoef(points.T)[0, 1] == pytest.approx(0.9, abs=0.03)
    assert is_latin((draws[:, None] < points).mean(axis=0))
    assert koksma.compare_with_random(points, samples).ratio < 0.35
    more = np.vstack([points, koksma.design(60, samples, existing=points, rng=0)])
    assert koksma.discrepancy(more, samples) < koksma.discrepancy(points, samples)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_models_runs_reduce_its_variance_most(noise, queries):
    X = koksma.design(20, 2, rng=0)
    model = koksma.fit(X, surface(X), noise=noise, kernel=koksma.Matern(2.5, 0.4), inputs=2)
    ridge = max(model._contents.posterior.ridges.max(), 1e-12)

    def variance_after(new):
        Z = np.vstack([X, new])
        A = gram(2.5, 0.4, Z, Z) + ridge * np.eye(len(Z))
        return dense_variance(A, gram(2.5, 0.4, Z, qmc.Sobol(2, rng=5).random(2048))).mean()

    [first] = koksma.design(1, model=model, rng=0)
    assert variance_after(first) < 1.005 * min(map(variance_after, queries[:60]))
    batch = koksma.design(70, model=model, rng=0)
    assert variance_after(batch) < variance_after(koksma.design(70, 2, existing=X, rng=0))
    following = koksma.design(1, model=model, existing=np.vstack([X, first]), rng=0)
    assert np.linalg.norm(following - first) > 0.1


def test_doubling_with_a_model_beats_more_sobol_points(queries):
    sobol = qmc.Sobol(2, rng=0).random(64)
    first = koksma.fit(sobol[:32], surface(sobol[:32]), noise=0)
    chosen = np.vstack([sobol[:32], koksma.design(32, 2, model=first, rng=0)])
    errors = [
        rms(koksma.fit(X, surface(X), noise=0).predict(queries) - surface(queries))
        for X in (chosen, sobol)
    ]
    assert errors[0] < 0.75 * errors[1]


def test_length_scales_from_too_few_runs_do_not_guide_the_design():
    X = koksma.design(7, 6, rng=0)
    for kernel, is_ignored in ((None, True), (koksma.Gaussian(1.0), False)):
        model = koksma.fit(X, surface(X), kernel=kernel, inputs=6)
        assert is_latin(np.vstack([X, koksma.design(7, model=model, rng=0)])) == is_ignored
    outside = koksma.design(7, [(0.4, 0.6)] * 6, model=koksma.fit(X, surface(X)), rng=0)
    assert np.abs(outside - 0.5).max() < 0.1


def test_a_models_design_has_the_order_of_the_inputs(noisy):
    model = koksma.fit(pd.DataFrame(noisy[0] * [1, 100], columns=["u", "v"]), noisy[1])
    points = koksma.design(8, {"v": (50, 100), "u": (0, 1)}, model=model, rng=0)
    assert points[:, 0].min() >= 50
    assert points[:, 1].max() <= 1


@pytest.mark.parametrize(
    "inputs",
    [
        [stats.beta(2, 2), stats.truncnorm(-3, b=3, loc=0.5, scale=0.2)],
        [stats.Uniform(a=0, b=1), stats.truncate(stats.Normal(mu=0.5, sigma=0.3), 0, 1)],
        koksma.Samples(np.random.default_rng(0).random((300, 2)) ** 2),
    ],
)
def test_a_model_keeps_its_inputs_as_plain_data(noisy, inputs):
    model = koksma.fit(*noisy, inputs=inputs, noise=0.05, kernel=koksma.Gaussian())
    copy = pickle.loads(pickle.dumps(model))
    expected = koksma.discrepancy(noisy[0], inputs)
    assert koksma.discrepancy(noisy[0], copy.inputs) == pytest.approx(expected, rel=1e-4)
    certificate = koksma.certify(copy, *noisy, norm=50)
    assert certificate == koksma.certify(model, *noisy, norm=50)
    assert certificate.estimate < certificate.error


@pytest.mark.parametrize("law", [stats.norm(0.5, 0.2), stats.Normal(mu=0.5, sigma=0.2)])
def test_theorem_8_needs_bounded_inputs(noisy, law):
    model = koksma.fit(*noisy, inputs=[law, (0, 1)], noise=0.05, kernel=koksma.Gaussian())
    assert "needs bounded inputs" in " ".join(koksma.certify(model, *noisy, norm=50).notes)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((-1, 2), {}, "n is -1"),
        ((2.5, 2), {}, "whole number"),
        ((5,), {}, "needs inputs"),
        ((10**12, 2), {}, "GB of memory"),
        ((5, 2), {"existing": [[0.5, 2]]}, "existing at row 0, column 1"),
        ((5, 1), {"model": koksma.Model(koksma.Gaussian(1), [0], [1])}, "not fitted"),
    ],
)
def test_bad_input_is_explained(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        koksma.design(*arguments, **options)


def test_a_model_of_pure_noise_still_spreads_its_runs(noisy):
    model = koksma.fit(
        *noisy, noise=5, kernel=koksma.Gaussian(0.3), solver=koksma.Tikhonov("discrepancy")
    )
    assert len(np.unique(koksma.design(4, 2, model=model, rng=0).round(2), axis=0)) == 4
