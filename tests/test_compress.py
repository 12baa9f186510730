"""Compression of models, checked by searching for the largest difference in their predictions."""

import math
import pickle
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import koksma
from koksma._compressing import coarsening, orthogonal
from koksma._compressing.yardsticks import smoother_yardsticks
from largest_gap import largest_gap
from oracles import surface

KERNELS = [
    koksma.Gaussian([0.3, 0.6]),
    koksma.Gaussian([0.2, math.inf]),
    koksma.Gaussian(0.4, [[0, 1, 3.0], [0, 1, -2.0]]),
    koksma.Matern(0.3, 1.0),
    koksma.Matern(0.5, 1.0),
    koksma.Matern(2.5, 0.5),
    koksma.Matern(4.2, 0.5),
    koksma.ProductMatern(1.5, 0.7),
    koksma.Bessel(5, 0.3),
    koksma.Anchored([0.3, 1.0], 2.0),
    koksma.Anchored(0.5, 1.0, box=[[0.2, 0.6], [0.1, 0.4]]),
]


def signed_sum(kernel, terms=150, d=2, seed=0):
    rng = np.random.default_rng(seed)
    centers = rng.random((terms, d))
    weights = np.sin(5 * centers[:, 0]) + 0.3 * rng.standard_normal(terms)
    return koksma.Model(kernel, centers, weights, offset=3.0)


def kernel_distance(f, g):
    weights = np.r_[f.weights, -g.weights]
    return math.sqrt(weights @ f.kernel(np.vstack([f.centers, g.centers])) @ weights)


@pytest.mark.core
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_no_point_exceeds_the_error(kernel):
    f, errors = signed_sum(kernel), {}
    for method in "orthogonal", "herding", "sample":
        options = {"moves": 15} if method == "orthogonal" else {}
        result = koksma.compress(f, n=25, method=method, rng=1, **options)
        assert len(result.model.centers) <= 25
        assert result.assumptions == ()
        # The second inequality shows that the bound says something.
        assert result.error / 30 < largest_gap(f, result.model) + 1e-4
        assert 0 < result.observed <= largest_gap(f, result.model) <= result.error
        errors[method] = result.error
    assert errors["orthogonal"] < errors["herding"] < errors["sample"]


@pytest.mark.parametrize("seed", range(12))
def test_random_measures_meet_their_tolerance(seed):
    rng = np.random.default_rng(seed)
    d, nu = int(rng.integers(1, 6)), [math.inf, 1.5, 2.5][seed % 3]
    scale, size = 10.0 ** rng.integers(-8, 9, size=2)
    kernel = koksma.Matern(nu, scale * 10 ** rng.uniform(-0.3, 1, d))
    centers = scale * (rng.standard_normal((120, d)) + 100 * (seed % 2))
    f = koksma.Model(kernel, centers, size * rng.standard_t(2, 120))
    tol = size * 10 ** rng.uniform(-3, 0.5)
    result = koksma.compress(f, tol=tol, moves=5)
    assert largest_gap(f, result.model) <= result.error <= tol


@pytest.mark.parametrize("kernel", KERNELS[:9], ids=repr)
def test_smoother_kernels_bound_the_sup(kernel):
    """Their factor is the ratio of two spectra, so a lone translate comes close to it."""
    for yardstick in smoother_yardsticks(kernel, 2):
        for terms in 1, 2, 30:
            f = signed_sum(kernel._unit(2), terms)
            mapped = kernel._native(2).mapped(f.centers)
            norm = math.sqrt(f.weights @ yardstick.kernel(mapped) @ f.weights)
            constant = koksma.Model(f.kernel, f.centers, 0 * f.weights, f.offset)
            assert largest_gap(f, constant) <= yardstick.factor * norm


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5, 6.0, math.inf])
@pytest.mark.parametrize("d", [1, 3])
def test_the_factor_is_the_mass_of_the_ratio_of_spectra(nu, d):
    """Cauchy–Schwarz gives factor² = ∫ S²/S′ for the spectral densities S and S′."""
    from scipy.integrate import quad

    def log_spectrum(kernel, radius):
        shape = np.eye(d) / float(kernel.lengths.flat[0]) ** 2
        law = stats.multivariate_normal(cov=shape)
        if kernel.nu < math.inf:
            law = stats.multivariate_t(shape=shape, df=2 * kernel.nu)
        return law.logpdf(radius * np.eye(d)[0])

    kernel = koksma.Matern(nu, 0.7)
    for yardstick in smoother_yardsticks(kernel, d):

        def integrand(s, other=yardstick.kernel):
            ratio = 2 * log_spectrum(kernel, math.exp(s)) - log_spectrum(other, math.exp(s))
            return math.exp(ratio + d * s) * {1: 2, 3: 4 * math.pi}[d]

        mass = quad(integrand, -20, 60, points=[0, 2, 5], epsrel=1e-6)[0]
        assert yardstick.factor**2 == pytest.approx(mass, rel=1e-5)


@pytest.mark.core
def test_the_opening_example_compresses_despite_cancelling_weights():
    inputs = {"radius": stats.norm(0.10, 0.016), "length": (1120, 1680), "head": (990, 1110)}
    X = koksma.design(200, inputs, rng=0)
    radius, length, head = X.T
    logs = np.log(25_000 / radius)
    y = 2 * np.pi * 89_000 * (head - 760) / (1001 * logs + 16.26 * length / radius**2)
    model = koksma.fit(X, y, inputs=inputs)
    assert np.abs(model.weights).sum() > 1e6 * np.ptp(y)
    result = koksma.compress(model, tol=0.05, moves=5)
    assert len(result.model.centers) < 170
    assert largest_gap(model, result.model) <= result.error <= 0.05
    assert result.model.columns == ("radius", "length", "head")
    assert result.model.inputs.keys() == inputs.keys()


def test_weights_are_the_projection_and_moving_helps():
    f = signed_sum(koksma.Anchored())
    g = koksma.compress(f, n=20).model
    assert g.predict(g.centers) == pytest.approx(f.predict(g.centers), abs=1e-7)
    f = signed_sum(koksma.Gaussian(0.3))
    fixed, moved = koksma.compress(f, n=15, moves=0), koksma.compress(f, n=15)
    assert set(map(tuple, fixed.model.centers)) <= set(map(tuple, f.centers))
    assert moved.error < fixed.error / 3


def test_a_sum_of_three_translates_is_recovered():
    centers = np.repeat([[0.0, 0.0], [2.0, 1.0], [-1.0, 3.0]], 40, axis=0)
    f = koksma.Model(koksma.Gaussian(1.0), centers, np.random.default_rng(0).normal(size=120))
    result = koksma.compress(f, tol=1e-8)
    assert len(result.model.centers) == 3


@pytest.mark.core
@pytest.mark.parametrize("method", ["herding", "sample"])
def test_signed_expansions_have_the_papers_form(method):
    f = signed_sum(koksma.Bessel(4, 0.5))
    g = koksma.compress(f, n=70, method=method, rng=0).model
    assert np.abs(g.weights) == pytest.approx(np.full(70, np.abs(f.weights).sum() / 70))
    tol = 0.02 * np.abs(f.weights).sum() * f.kernel([[0, 0]])[0, 0]
    result = koksma.compress(f, tol=tol, method=method, rng=0)
    assert largest_gap(f, result.model, starts=300) <= result.error <= tol


@pytest.mark.core
def test_herding_follows_its_definition_and_meets_its_rate():
    f = signed_sum(koksma.Matern(1.5, 0.2), terms=50)
    G, variation, counts = f.kernel(f.centers), np.abs(f.weights).sum(), np.zeros(50)
    steps = np.vstack([np.eye(50), -np.eye(50)])
    for k in range(1, 31):
        gaps = variation * (counts + steps) / k - f.weights
        counts += steps[np.einsum("ki,il,kl->k", gaps, G, gaps).argmin()]
    result = koksma.compress(f, n=30, method="herding")
    expected = koksma.Model(f.kernel, f.centers, variation * counts / 30, f.offset)
    assert result.model.predict(f.centers) == pytest.approx(expected.predict(f.centers))
    assert result.error == pytest.approx(kernel_distance(f, expected))
    assert result.error <= koksma.bounds.kernel_expansion_error(30, variation, norm=f.norm)


def test_draws_meet_their_stated_probability_and_their_mean_square():
    f = signed_sum(koksma.Gaussian(0.1), terms=60)
    results = [koksma.compress(f, n=20, method="sample", confidence=0.5, rng=s) for s in range(300)]
    errors = np.array([result.error for result in results])
    assert np.mean(errors <= results[0].probable_error) >= 0.5
    expected = (np.abs(f.weights).sum() ** 2 - f.norm**2) / 20
    assert np.mean(errors**2) == pytest.approx(expected, abs=4 * stats.sem(errors**2))


@pytest.mark.parametrize(
    "kernel", [koksma.Bessel(3.5, 1.0), koksma.Matern(1.5, [0.5, 2])], ids=repr
)
def test_gaussians_of_random_widths_converge_to_the_potential(kernel):
    f = koksma.Model(kernel, [[0.0, 0.0], [1.0, 0.5]], [2.0, -1.0])
    result = koksma.compress(f, n=40_000, method="sample", atoms="gaussians", rng=0)
    height = kernel([[0, 0]])[0, 0]
    assert isinstance(result.model.kernel, koksma.WideGaussians)
    assert np.abs(result.model.weights) == pytest.approx(3 * height / 40_000)
    points = np.random.default_rng(0).normal(size=(200, 2))
    gap = np.abs(result.model.predict(points) - f.predict(points)).max()
    assert gap < 4 * 3 * height / 200 < result.error  # Four standard deviations of a mean.
    assert "0.05" in result.assumptions[0]
    if isinstance(kernel, koksma.Bessel):
        promised = koksma.bounds.gaussian_expansion_error(40_000, 3, 3.5, 2, confidence=0.95)
        assert result.error == pytest.approx(promised)


@pytest.fixture(scope="module")
def two_outputs(noisy):
    X, y = noisy
    targets = pd.DataFrame({"small": y, "large": 500 * np.cos(4 * X[:, 1]) + 20 * y})
    return koksma.fit(pd.DataFrame(X, columns=["u", "v"]), targets, inputs=2)


def test_outputs_share_centers_and_keep_their_own_tolerances(two_outputs, queries):
    result = koksma.compress(two_outputs, tol=[0.01, 2.0], moves=10)
    small = result.model
    assert len(small.centers) < 64
    assert np.all(result.error <= [0.01, 2.0])
    for k in range(2):
        assert largest_gap(two_outputs.output(k), small.output(k)) <= result.error[k]
    assert (small.columns, small.targets) == (("u", "v"), ("small", "large"))
    assert np.array_equal(small.noise, two_outputs.noise)
    for method in "herding", "sample":
        signed = koksma.compress(two_outputs, n=41, method=method, rng=0)
        assert signed.model.weights.shape == (41, 2)
        gaps = np.abs(signed.model.predict(queries) - two_outputs.predict(queries))
        assert np.all(gaps <= signed.error)


def test_a_compressed_model_keeps_its_posterior_and_saves_whole(model, queries, tmp_path):
    result = koksma.compress(model, n=5)
    small = result.model
    mean, std = model.predict(queries, return_std=True)
    values, wider = small.predict(queries, return_std=True)
    assert wider == pytest.approx(np.hypot(std, values - mean), rel=1e-6)
    assert small.alpha is None
    small.save(tmp_path / "small")
    for copy in koksma.load(tmp_path / "small"), pickle.loads(pickle.dumps(small)):
        assert np.array_equal(copy.predict(queries, return_std=True), (values, wider))
        assert copy.compression_error == result.error
    with pytest.raises(ValueError, match="before compression"):
        small.add_runs([[0.5, 0.5]], [1.0])
    again = koksma.compress(small, n=3)
    assert again.model.compression_error == pytest.approx(result.error + again.error)


def test_a_compressed_model_is_certified_and_exported(model, noisy, queries, tmp_path):
    small = koksma.compress(model, n=8).model
    certificate = koksma.certify(small, *noisy, norm=3 * model.norm, noise=0.05)
    assert np.sqrt(np.mean((small.predict(queries) - surface(queries)) ** 2)) < certificate.error
    small.export(tmp_path / "small.c")
    assert "double small(const double" in (tmp_path / "small.c").read_text()


def test_the_example_draws_its_picture(tmp_path):
    pytest.importorskip("matplotlib")
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "compression_rates.py"))
    example["TERMS"][1:] = []
    example["main"](tmp_path / "rates.png")
    assert (tmp_path / "rates.png").stat().st_size > 10_000


def test_clipping_is_kept(noisy, queries):
    model = koksma.fit(*noisy, constraints=[koksma.Bounds(0.3, 1.5)])
    result = koksma.compress(model, n=12, moves=5)
    values = result.model.predict(4 * queries - 2)
    assert values.min() >= 0.3
    assert values.max() <= 1.5
    assert largest_gap(model, result.model) <= result.error


@pytest.mark.parametrize("options", [{"tol": 1e-3}, {"n": 30}, {"n": 300, "method": "herding"}])
def test_a_long_field_is_merged_piece_by_piece(options, monkeypatch):
    monkeypatch.setattr(coarsening, "LONG_SUM", 1000)
    monkeypatch.setattr(orthogonal, "LONG_SUM", 1000)
    monkeypatch.setattr(coarsening, "_PIECE", 400)
    points, steps = np.random.default_rng(0).normal(size=(3000, 2)), []
    f = koksma.Model(koksma.Gaussian(1.0), points, np.sign(points[:, 0] + 0.5) / 3000)
    result = koksma.compress(f, **options, progress=lambda *step: steps.append(step))
    assert "Merging nearby terms" in {name for _, name in steps}
    assert all(0 <= share <= 1 for share, _ in steps)
    assert largest_gap(f, result.model, starts=300) <= result.error <= options.get("tol", 0.01)


def test_the_pool_of_candidates_grows_with_the_terms():
    f = signed_sum(koksma.Gaussian(0.04), terms=2500)
    result = koksma.compress(f, tol=0.3, moves=0)
    assert 512 < len(result.model.centers) < 1200
    assert largest_gap(f, result.model, starts=500) <= result.error <= 0.3


def test_a_search_in_doubles_is_proven_in_double_double():
    rng = np.random.default_rng(0)
    X = rng.random((1100, 2))
    kernel = koksma.Matern(0.5, 30.0, [[0, 1, 2.0], [0, 1, -1.0]])
    model = koksma.fit(X, surface(X) + 0.1 * rng.standard_normal(1100), kernel=kernel, noise=0.01)
    tol = 2e-6 * np.abs(model.weights).sum()
    result = koksma.compress(model, tol=tol, moves=0)
    assert set(map(tuple, result.model.centers)) < set(map(tuple, X))
    assert largest_gap(model, result.model, starts=1100) <= result.error <= tol


def test_too_many_terms_name_the_tolerance_that_was_reached(monkeypatch):
    monkeypatch.setattr(orthogonal, "MOST_TERMS", 20)
    f = signed_sum(koksma.Gaussian(0.1))
    with pytest.raises(ValueError, match="20 terms only reached") as refusal:
        koksma.compress(f, tol=0.01, moves=0)
    reached = float(re.search(r"reached (\S+)\. ", str(refusal.value))[1])
    assert koksma.compress(f, tol=reached, moves=0).error <= reached
    with pytest.raises(ValueError, match="at most 20"):
        koksma.compress(f, n=21)


def test_results_repeat_and_do_not_depend_on_threads():
    from threadpoolctl import threadpool_limits

    f = signed_sum(koksma.Gaussian(0.3), terms=2100)
    first = koksma.compress(f, n=60, moves=3)
    with threadpool_limits(1):
        second = koksma.compress(f, n=60, moves=3)
    assert np.array_equal(first.model.weights, second.model.weights)


def test_an_interrupt_stops_it_and_leaves_it_usable():
    def interrupt(share, step):
        if step == "Moving centers":
            raise KeyboardInterrupt

    f = signed_sum(koksma.Gaussian(0.3))
    with pytest.raises(KeyboardInterrupt):
        koksma.compress(f, n=10, progress=interrupt)
    assert koksma.compress(f, n=10, moves=1).error > 0


@pytest.mark.parametrize("method", ["orthogonal", "herding", "sample"])
def test_sums_with_nothing_to_remove(method):
    f = signed_sum(koksma.Gaussian(0.01), terms=5)
    constant = koksma.Model(f.kernel, f.centers, np.zeros(5), 4.2)
    for options in {"n": 2}, {"tol": 0.1}:
        result = koksma.compress(constant, method=method, **options)
        assert (len(result.model.centers), result.model([0, 0]), result.error) == (0, 4.2, 0)
        if method == "orthogonal":
            assert len(koksma.compress(result.model, **options).model.centers) == 0
    for options in {"n": 5}, {"tol": 1e-6}:
        result = koksma.compress(f, **options)
        assert result.model is f
        assert result.error == 0
    assert len(koksma.compress(f, tol=100).model.centers) == 0


@pytest.mark.parametrize("size", [1e-305, 1e290])
def test_the_error_holds_at_the_ends_of_the_range_of_doubles(size):
    f = signed_sum(koksma.Gaussian(0.5))
    f = koksma.Model(f.kernel, f.centers, size * f.weights)
    result = koksma.compress(f, n=30, moves=2)
    assert largest_gap(f, result.model) <= result.error < 10 * size


def test_one_output_may_be_constant():
    f = signed_sum(koksma.Gaussian(0.5))
    both = koksma.Model(f.kernel, f.centers, np.c_[f.weights, 0 * f.weights], [0, 7])
    for options in {"n": 20, "moves": 3}, {"tol": 0.1, "moves": 3}, {"n": 20, "method": "sample"}:
        result = koksma.compress(both, **options)
        assert len(result.model.centers) <= 30
        assert result.model([0.3, 0.3])[1] == 7


def test_a_tolerance_below_rounding_names_one_that_works():
    f = signed_sum(koksma.Gaussian(2.0))
    with pytest.raises(ValueError, match="below what rounding allows") as refusal:
        koksma.compress(f, tol=1e-20)
    reachable = float(re.search(r"Pass (\S+) or more", str(refusal.value))[1])
    assert koksma.compress(f, tol=reachable, moves=0).error <= reachable


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Neither of n and tol"),
        ({"n": 5, "tol": 1}, "Both of n and tol"),
        ({"n": 0}, "whole number of at least 1"),
        ({"n": 2.5}, "whole number"),
        ({"n": 10**9, "method": "sample"}, "at most 1,000,000"),
        ({"tol": -1}, "positive number"),
        ({"tol": math.nan}, "tol is nan"),
        ({"tol": [1, 2]}, "one for each output"),
        ({"tol": 1e-4, "method": "sample"}, "only promises"),
        ({"tol": 1e-7, "method": "herding"}, "only reached"),
        ({"n": 5, "method": "best"}, "'orthogonal', 'herding' or 'sample'"),
        ({"n": 5, "atoms": "gaussians"}, "method='sample'"),
        ({"n": 5, "atoms": "gaussians", "method": "sample"}, "Bessel or Matérn"),
        ({"n": 5, "method": "herding", "moves": 3}, "moves no centers"),
        ({"n": 5, "cells": 100}, "cells is for an integral"),
        ({"n": 5, "confidence": 1}, "between 0 and 1"),
    ],
)
def test_bad_requests_say_what_to_do(options, message):
    with pytest.raises(ValueError, match=message):
        koksma.compress(signed_sum(koksma.Gaussian(0.3), terms=20), **options)


def test_other_things_than_kernel_sums_are_refused():
    with pytest.raises(TypeError, match="KernelIntegral"):
        koksma.compress(np.sin, n=3)
    network = koksma.Model(koksma.Sigmoids(), [[0.0]], [1.0], shapes=[[1.0]])
    with pytest.raises(TypeError, match="sum of kernel translates"):
        koksma.compress(network, n=1)
