"""The proven routes, against their definitions and against the worst functions that they allow."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import koksma
from known_functions import hidden_function, random_function, trial, typical_fit
from koksma._certifying import proofs
from koksma._certifying.dense import DenseEnclosures
from koksma._certifying.enclosure import NoiseLimit
from koksma._certifying.farthest import farthest
from koksma._certifying.low_rank import LowRankEnclosures
from koksma._certifying.sample import Sample
from koksma._certifying.tails import Tail
from koksma._inputs import Inputs
from koksma._native import core
from koksma._noise import Noise
from oracles import dense_solve, dense_variance, gram, rms

KERNEL = koksma.Matern(2.5, 0.7)


def named(certificate, name):
    [bound] = [bound for bound in certificate.bounds if bound.name == name]
    return bound


def noisy_rows(n, level, kernel=KERNEL, d=2, seed=0):
    rng = np.random.default_rng(seed)
    f, X = random_function(kernel, rng.random((30, d)), rng), rng.random((n, d))
    return f, X, f.predict(X) + level * rng.standard_normal(n), rng.random((4000, d))


@pytest.mark.filterwarnings("ignore:The model misses an exact row")
@pytest.mark.parametrize("seed", range(36))
def test_no_bound_fails_at_the_true_norm_and_noise(seed):
    found = trial(seed)
    assert found.certificate.min_norm <= 1 + 1e-6
    assert max(found.ratios, default=0) <= 1
    assert found.band_ratio <= 1


@pytest.mark.parametrize(("nu", "d"), [(math.inf, 2), (math.inf, 8), (2.5, 4)])
def test_the_bound_is_a_few_times_the_true_error(nu, d):
    fits = [typical_fit(nu, 200, d, seed) for seed in range(3)]
    for norm, most in (1.05, 5), (2, 9):
        ratios = [koksma.certify(m, X, y, norm=norm).error / error for m, X, y, error in fits]
        assert 1 < np.median(ratios) < most


def test_the_band_follows_its_formula():
    _, X, y, Z = noisy_rows(50, 0.04)
    model = koksma.fit(X, y, kernel=KERNEL)
    certificate = koksma.certify(model, X, y, norm=1.5, noise=koksma.RmsBound(0.05))

    def width(alpha):
        A, cross = gram(2.5, 0.7, X, X) + 50 * alpha * np.eye(50), gram(2.5, 0.7, Z[:40], X)
        weights, offset = dense_solve(A, y)
        q = 0.05**2 + alpha * 1.5**2 - alpha * y @ weights
        gap = np.abs(cross @ weights + offset - model.predict(Z[:40]))
        return np.sqrt(dense_variance(A, cross.T) * q / alpha) + gap

    best = np.min([width(alpha) for alpha in np.geomspace(1e-7, 1, 200)], axis=0)
    assert np.all(certificate.band(Z[:40]) >= 0.999 * best)
    assert np.all(certificate.band(Z[:40]) <= 1.3 * best)


def test_the_worst_function_reaches_the_band_and_nearly_the_bound():
    X, Z = np.linspace(0, 1, 7)[:, None], np.linspace(0, 1, 301)[:, None]
    model = koksma.fit(X, np.zeros(7), noise=0, kernel=KERNEL, inputs=1)
    certificate = koksma.certify(model, X, np.zeros(7), norm=1)
    spike = hidden_function(KERNEL, X, Z[[20]], 1e-14)
    assert 0.999 < abs(spike(Z[20])) / certificate.band(Z[[20]])[0] <= 1
    assert 0.6 < rms(hidden_function(KERNEL, X, Z, 1e-14).predict(Z)) / certificate.error <= 1


def test_the_kernel_discrepancy_bound_follows_its_formula():
    _, X, y, _ = noisy_rows(80, 0.04)
    alpha, R, delta = 1e-2, 1.3, 0.05
    model = koksma.fit(X, y, kernel=KERNEL, solver=koksma.Tikhonov(alpha))
    certificate = koksma.certify(model, X, y, norm=R, noise=koksma.RmsBound(delta), inputs=2)
    weights, _ = dense_solve(gram(2.5, 0.7, X, X) + 80 * alpha * np.eye(80), y)
    Q = delta**2 + alpha * R**2 - alpha * y @ weights
    h, v = min(Q**0.5, delta + rms(y - model.predict(X))), min((Q / alpha) ** 0.5, R + model.norm)
    square, plain = (koksma.discrepancy(X, kind=kind) for kind in (KERNEL**2, KERNEL))
    bound = named(certificate, "Kernel discrepancy")
    assert bound.value == pytest.approx(math.sqrt(h * h + square * v * v + 2 * (h + v) * plain * v))
    assert bound.confidence == 1


def test_the_anchored_kernel_has_both_discrepancy_bounds():
    kernel = koksma.Anchored()
    f, X, y, Z = noisy_rows(100, 0, kernel)
    model = koksma.fit(X, y, noise=0, kernel=kernel, inputs=2)
    certificate = koksma.certify(model, X, y, norm=1.01)
    paper, own = (named(certificate, name).value for name in ("Theorem 8", "Kernel discrepancy"))
    assert rms(model.predict(Z) - f.predict(Z)) < certificate.error < own <= paper * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_the_farthest_point_of_an_ellipsoid(seed):
    rng = np.random.default_rng(seed)
    root, gaps = rng.standard_normal((40, 5)), rng.standard_normal(40) * seed
    best = max(
        -optimize.minimize(
            lambda u: -np.linalg.norm(gaps + root @ u / np.linalg.norm(u) * 2), start
        ).fun
        for start in rng.standard_normal((6, 5))
    )
    matrix = core.WeightedCovariance(None, root, np.zeros((40, 1)), root, np.ones(40))
    assert best <= farthest(matrix, 0, gaps, 2, prove=True)(2) <= 1.01 * best


@pytest.mark.parametrize(
    "kernel",
    [
        koksma.Gaussian(0.05),
        koksma.Matern(0.5, 0.1),
        koksma.Matern(1.5, 0.3, [[0, 1, 5]]),
        koksma.Anchored(),
    ],
)
@pytest.mark.parametrize(
    "law", [stats.uniform(), stats.beta(2, 5), stats.truncnorm(-2, 2, 0.5, 0.25)]
)
@pytest.mark.parametrize("center", [0, 0.5, 1])
def test_the_tail_covers_a_peak(kernel, law, center):
    x, share = law.ppf((np.arange(100_000) + 0.5) / 100_000), 0.01
    peak = random_function(kernel, np.array([[center], [0.3]]), np.random.default_rng(0))
    h = np.abs(peak.predict(x) - np.median(peak.predict(x)))
    level = np.quantile(h, 1 - share)
    unit = math.sqrt(kernel._height(1))
    bound = Tail([kernel._unit(1)], Inputs.parse([law]), share)(level, [unit])
    assert np.mean(np.maximum(h**2 - level**2, 0)) <= bound**2


def test_the_narrowed_noise_fails_no_more_often_than_stated():
    f, X, _, _ = noisy_rows(150, 0, koksma.Gaussian(1.0), d=1)
    rng, noise, failed = np.random.default_rng(1), Noise.parse(0.1, 150, 1), 0
    for _ in range(200):
        errors = 0.1 * rng.standard_normal(150)
        family = DenseEnclosures(koksma.Gaussian(1.0), Sample(X, f.predict(X) + errors, noise))
        limit = family.narrowed(NoiseLimit(math.inf), 0.1, 1.0)[1]
        failed += limit.delta < rms(errors)
        assert limit.delta < 1.2 * rms(errors)
    assert failed <= 20


def test_an_overstated_noise_costs_little_only_if_the_kernel_came_first():
    _, X, y, _ = noisy_rows(600, 0.01, koksma.Gaussian(0.7))
    fixed = koksma.fit(X, y, noise=0.02, kernel=koksma.Gaussian(0.7), inputs=2)
    unknown = koksma.Model(fixed.kernel, fixed.centers, fixed.weights, fixed.offset)
    first, second = (
        koksma.certify(m, X, y, norm=1.5, noise=0.02, inputs=2) for m in (fixed, unknown)
    )
    assert first.error < 0.6 * second.error
    assert "without looking" in " ".join(first.bounds[0].assumptions)
    tuned = koksma.fit(X, y, noise=0.02)
    for kernel in None, tuned.kernel:
        assert "without looking" not in str(koksma.certify(tuned, X, y, norm=50, kernel=kernel))


def test_draws_do_not_repeat_rows_made_from_the_same_seed():
    kernel, X = koksma.Matern(0.5, 0.01), np.random.default_rng(0).random((300, 3))
    model = koksma.fit(X, np.zeros(300), noise=0, kernel=kernel, inputs=3)
    assert (
        koksma.certify(model, X, np.zeros(300), norm=1).by_norm._recovery.reach.spreads.min() > 0.1
    )


def test_a_norm_may_belong_to_another_kernel_than_the_models():
    f, X, y, Z = noisy_rows(200, 0.01)
    model = koksma.fit(X, y, noise=0.01, inputs=2)
    certificate = koksma.certify(model, X, y, norm=1.2, kernel=KERNEL)
    errors = np.abs(model.predict(Z) - f.predict(Z))
    assert certificate.kernel == KERNEL
    assert rms(errors) < certificate.error < 10 * rms(errors)
    assert np.all(errors <= certificate.band(Z))


def test_a_compressed_model_answers_for_its_compression():
    f, X, y, Z = noisy_rows(300, 0.002)
    model = koksma.fit(X, y, noise=0.002, kernel=KERNEL, inputs=2)
    small = koksma.compress(model, n=4, rng=0).model
    whole, cut = (koksma.certify(m, X, y, norm=1.1) for m in (model, small))
    errors = np.abs(small.predict(Z) - f.predict(Z))
    assert whole.error < rms(errors) < cut.error < 2 * rms(errors)
    assert cut.estimate == pytest.approx(rms(errors), rel=0.15)
    assert np.all(errors <= cut.band(Z))


@pytest.mark.filterwarnings("ignore:The rows are exact")
@pytest.mark.parametrize("noise", [0.01, koksma.RmsBound(0.0105), 0])
@pytest.mark.parametrize("kernel", [koksma.Gaussian(0.5), koksma.Matern(0.5, 2.0)])
def test_low_rank_bounds_hold_and_refute_nothing(monkeypatch, kernel, noise):
    f, X, y, Z = noisy_rows(1200, 0.01 if noise else 0, kernel)
    model = koksma.fit(X, y, noise=noise, kernel=kernel, inputs=2, solver=koksma.Tikhonov(rank=60))
    dense = koksma.certify(model, X, y, norm=1.02)
    monkeypatch.setattr(proofs, "MOST_DENSE_SITES", 100)
    monkeypatch.setattr(proofs, "LOW_RANK_OPERATIONS", 0)
    low = koksma.certify(model, X, y, norm=1.02)
    errors = np.abs(model.predict(Z) - f.predict(Z))
    assert low.min_norm <= dense.min_norm * 1.001 <= 1.001
    assert rms(errors) < low.error
    assert np.all(errors <= low.band(Z))
    if noise and kernel.nu == math.inf:
        assert low.error < 1.5 * dense.error


def test_the_low_rank_band_covers_a_function_that_the_centers_cannot_see():
    kernel, X = koksma.Matern(0.5, 0.3), np.random.default_rng(0).random((700, 2))
    noise = Noise.parse(0, 700, 1)
    centers = LowRankEnclosures(kernel, Sample(X, X[:, 0], noise), 0).basis.centers
    f = hidden_function(kernel, centers, X[:300], 1e-14)
    family = LowRankEnclosures(kernel, Sample(X, f.predict(X), noise), 0)
    for alpha in 0, 0.1, 10:
        enclosure = family.at(alpha)
        assert enclosure.least_norm(NoiseLimit(0)) <= 1
        reach = enclosure.reach(X, np.zeros(700), 0, NoiseLimit(0))
        assert np.all(np.abs(f.predict(X) - reach.gaps) <= reach.widths(1) - np.abs(reach.gaps))


def test_many_rows_take_the_low_rank_form():
    f, X, y, Z = noisy_rows(30_000, 0.1, koksma.Gaussian(0.5))
    model = koksma.fit(X, y, noise=0.1, kernel=koksma.Gaussian(0.5), inputs=2)
    certificate = koksma.certify(model, X, y, norm=1.5)
    true = rms(model.predict(Z) - f.predict(Z))
    assert true < certificate.error < 8 * true
    assert 0.5 < certificate.estimate / true < 2


@pytest.mark.parametrize("most_dense", [100, 10_000])
def test_the_tail_assumes_no_less_than_the_true_norm_of_the_error(monkeypatch, most_dense):
    kernel = koksma.Matern(1.5, 0.5)
    f, X, y, _ = noisy_rows(600, 0.1, kernel)
    model = koksma.fit(X, y, noise=0.1, kernel=kernel, inputs=2)
    monkeypatch.setattr(proofs, "MOST_DENSE_SITES", most_dense)
    modulus = koksma.certify(model, X, y, norm=1.001).by_norm._recovery.modulus
    centers, weights = np.vstack([f.centers, X]), np.concatenate([f.weights, -model.weights])
    true = math.sqrt(weights @ kernel(centers) @ weights)
    assert modulus(0.1, 1.001) >= modulus.tail(0.1, [true])
