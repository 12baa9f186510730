import itertools

import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import koksma
from koksma import bounds
from koksma._quantiles import chi_square_quantile
from oracles import make_kernel


def test_noise_level_holds_as_often_as_stated():
    rng = np.random.default_rng(0)
    levels = rng.uniform(0.1, 2, 30)
    errors = levels * rng.standard_normal((40_000, 30))
    sizes = np.sqrt(np.average(errors**2, axis=1, weights=levels**-2))
    assert np.mean(sizes <= bounds.noise_level(levels, 0.9)) == pytest.approx(0.9, abs=0.006)


def matern_spectrum(nu, lengths, s):
    """The Fourier transform, through the kernel's form as a mixture of Gaussians."""
    d, squared = len(lengths), np.sum((lengths * s) ** 2)
    power, rate = nu + d / 2, 1 + squared / (2 * nu)
    moment = integrate.quad(lambda u: u ** (power - 1) * np.exp(-u), 0, np.inf)[0] / rate**power
    return np.prod(lengths) * (2 * np.pi / nu) ** (d / 2) * moment / special.gamma(nu)


@pytest.mark.parametrize(
    ("nu", "lengths"),
    [
        (0.5, [0.2]),
        (0.5, [3]),
        (1.5, [0.3, 5]),
        (1.5, [0.1, 0.5, 1]),
        (1.5, [0.2, 1, 4]),
        (2.5, [2, 3]),
        (2.5, [0.1, 0.5, 0.9, 6]),
    ],
)
def test_matern_embedding_is_the_peak_of_the_weighted_spectrum(nu, lengths):
    lengths = np.array(lengths, dtype=float)

    def negative_log(t):
        return -np.log(matern_spectrum(nu, lengths, np.sqrt(np.expm1(t)))) - t.sum()

    start, box = np.ones(len(lengths)), [(0, 25)] * len(lengths)
    peak = np.exp(-optimize.minimize(negative_log, start, bounds=box, tol=1e-12).fun)
    constant = bounds.embedding_constant(koksma.Matern(nu, 2 * lengths), [2] * len(lengths))
    assert constant**2 == pytest.approx(peak, rel=1e-4)
    assert constant**2 >= peak * (1 - 1e-9)


@pytest.mark.parametrize("nu", [1.5, 2.5, np.inf])
@pytest.mark.parametrize("lengths", [[0.15, 0.3], [0.5, 4], [3, 3]])
def test_no_function_has_more_variation_than_the_embedding_allows(nu, lengths):
    # Increments over a grid's cells give the variation from below, as a quadratic form.
    steps = 24
    grid = np.array(list(itertools.product(np.linspace(0, 1, steps + 1), repeat=2)))
    one_axis = np.vstack([np.diff(np.eye(steps + 1), axis=0) * steps**0.5, np.eye(steps + 1)[-1]])
    variation, kernel = np.kron(one_axis, one_axis), make_kernel(nu, lengths)
    worst = np.sqrt(np.linalg.eigvalsh(variation @ kernel(grid) @ variation.T)[-1])
    assert worst <= bounds.embedding_constant(kernel, [1, 1]) <= 8 * worst


def test_rough_kernels_have_no_embedding():
    assert bounds.embedding_constant(koksma.Matern(1.5, 1), np.ones(4)) == np.inf


def test_generalization_error_has_the_stated_constants():
    value = bounds.generalization_error(
        sample_error=0.1, norm=2, discrepancy=0.01, embedding=3, dimension=2
    )
    assert value**2 == pytest.approx(0.1**2 + 0.01 * (4 * 9 * 4 + 2 * 2.1 * 3 * 2))


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 7, 30, 201, 5000, 1_000_001])
def test_the_noise_level_is_the_chi_square_quantile(rows):
    for confidence in (1e-9, 0.01, 0.5, 0.6, 0.95, 1 - 1e-6, 1 - 1e-15):
        expected = np.sqrt(stats.chi2.isf(1 - confidence, rows) / rows)
        # At a million rows, SciPy's lower tail is the less accurate side.
        tolerance = 1e-11 if rows < 1e6 else 1e-8
        found = bounds.noise_level(np.ones(rows), confidence)
        assert found == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("degrees", [1, 2, 3, 30, 201, 2049, 100_000])
def test_the_chi_square_quantile_errs_upward(degrees):
    for failure in (1e-22, 1e-9, 0.019, 0.05, 0.5, 0.7, 0.99):
        with mpmath.workdps(30):
            half = chi_square_quantile(degrees, failure) / 2
            share = mpmath.gammainc(degrees / 2, half, regularized=True) / failure
            assert 1 - 1e-6 < share <= 1


def test_the_integration_bound_covers_the_error_of_the_matern_table():
    """The table takes these two points for one. The worst function tells them apart."""
    nu, step, weight = 0.03, 1e-160, 1e6
    drop = special.gamma(1 - nu) / special.gamma(1 + nu) * (nu / 2) ** nu * step ** (2 * nu)
    kind, weights = koksma.Matern(nu, 1.0), [weight, -weight]
    found = koksma.integrate([0, step], [0, 0], 1, kind=kind, weights=weights, norm=1)
    assert found.error >= weight * np.sqrt(2 * drop)
