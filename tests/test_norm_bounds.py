"""The proven kernel norm and the allowances for rounding, against 50-digit arithmetic."""

import math

import mpmath as mp
import numpy as np
import pytest

import koksma
from koksma._compressing.arithmetic import Extended, Plain, Terms
from koksma._compressing.norms import norm_bounds
from koksma._kernels.rounding import EPSILON, evaluation_error
from koksma._kernels.table_error import table_error

pytestmark = pytest.mark.core

WARPS = [[0, 1, 3.0], [0, 1, -2.0]]
KERNELS = [
    koksma.Gaussian([3.0, 7.0]),
    koksma.Gaussian([3.0, math.inf]),
    koksma.Gaussian(5.0, WARPS),
    koksma.Matern(0.3, 2.0),
    koksma.Matern(0.5, 1e3),
    koksma.Matern(2.5, 300.0, WARPS),
    koksma.Matern(4.3, [30.0, 50.0]),
    koksma.ProductMatern(1.5, 1e3),
    koksma.ProductMatern(3.2, 20.0),
    koksma.Bessel(9, 10.0),
    koksma.Anchored([0.3, 1.0], 1e-5),
    koksma.Anchored(0.5, 2.0, box=[[0.2, 0.6], [0.1, 0.4]]),
]


@pytest.fixture(autouse=True)
def _digits():
    with mp.workdps(50):
        yield


def profile(nu, r):
    if nu == math.inf or r == 0:
        return mp.exp(-(r**2) / 2)
    nu = mp.mpf(nu)
    s = mp.sqrt(2 * nu) * r
    return 2 ** (1 - nu) / mp.gamma(nu) * s**nu * mp.besselk(nu, s)


def warped(kernel, x):
    if kernel.warps is None:
        return x
    return [mp.log(1 + mp.expm1(t) * u) / t for u, t in zip(x, kernel.warps[:, 2], strict=True)]


def exact(kernel, x, z):
    x, z = [mp.mpf(a) for a in x], [mp.mpf(b) for b in z]
    if isinstance(kernel, koksma.Anchored):
        anchors, slopes, _ = kernel._axes(2)
        axes = zip(x, z, anchors, slopes, strict=True)
        return mp.fprod(1 + s * (abs(a - c) + abs(b - c) - abs(a - b)) / 2 for a, b, c, s in axes)
    unit = kernel._unit(2)
    axes = zip(warped(unit, x), warped(unit, z), unit.axis_lengths(2), strict=True)
    steps = [abs(a - b) / length for a, b, length in axes]
    parts = steps if unit.is_product else [mp.norm(steps)]
    return kernel._height(2) * mp.fprod(profile(unit.nu, r) for r in parts)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_norm_bounds_enclose_the_norm_of_cancelling_weights(kernel):
    centers = np.random.default_rng(0).random((14, 2))
    weights = 1e9 * np.linalg.eigh(kernel(centers))[1][:, 0]
    square = mp.fsum(
        (1 + (i > k)) * mp.mpf(weights[i]) * weights[k] * exact(kernel, centers[i], centers[k])
        for i in range(14)
        for k in range(i + 1)
    )
    low, high = norm_bounds(kernel, centers, weights, slack=0)
    assert low <= mp.sqrt(square) <= high
    # Rounding an anchored coordinate moves its translate by the root of that rounding.
    floor = 1e-7 if isinstance(kernel, koksma.Anchored) else 1e-13
    assert high - low <= floor * np.abs(weights).sum() * math.sqrt(kernel(centers).max())


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_predictions_stay_within_their_allowance(kernel):
    rng = np.random.default_rng(1)
    centers, weights = rng.random((6, 2)), 1e9 * rng.standard_normal(6)
    points = np.vstack([rng.random((3, 2)), np.nextafter(centers[:2], 1)])
    allowed = evaluation_error(kernel, centers, points) * np.abs(weights).sum() * kernel._height(2)
    for x, value in zip(
        points, koksma.Model(kernel, centers, weights).predict(points), strict=True
    ):
        truth = mp.fsum(w * exact(kernel, x, z) for w, z in zip(weights, centers, strict=True))
        assert abs(value - truth) <= allowed


@pytest.mark.parametrize("nu", [0.05, 0.5, 1.1, 2.5, 7.7, 120.5, math.inf])
def test_extended_values_have_thirty_digits(nu):
    r = np.r_[0, 10.0 ** np.arange(-20, 0, 4), np.random.default_rng(2).uniform(0, 6, 6), 3000]
    high, low = Extended(koksma.Matern(nu, 0.7), 1).values(
        Terms(np.zeros((1, 1)), np.ones((1, 1))), r[:, None]
    )
    for a, b, x in zip(high[:, 0], low[:, 0], r, strict=True):
        assert abs(mp.mpf(a) + b - profile(nu, mp.mpf(x) / 0.7)) < 1e-29


@pytest.mark.parametrize("nu", [0.3, 0.95, 3.7, 40.2, 1e4, 1e12])
def test_plain_table_and_drop_agree_with_the_extended_values(nu):
    kernel, r = koksma.Matern(nu, 1.0), np.geomspace(1e-12, 40, 20_000)[:, None]
    high, low = Extended(kernel, 1).values(Terms(np.zeros((1, 1)), np.ones((1, 1))), r)
    assert np.abs(kernel(r, [0.0]) - high - low).max() < 50 * EPSILON
    assert np.all((1 - high - low)[:, 0] <= kernel._drop(r) * (1 + 1e-12) + 1e-29)


@pytest.mark.parametrize("kernel", [KERNELS[0], KERNELS[6], KERNELS[8]], ids=repr)
def test_both_precisions_agree_on_long_sums(kernel):
    rng = np.random.default_rng(3)
    terms = Terms(50 * rng.random((1000, 2)), rng.standard_normal((1000, 2)))
    plain, extended = Plain(kernel, 2), Extended(kernel, 2)
    expected = np.einsum("ik,il,lk->k", terms.weights, kernel(terms.centers), terms.weights)
    for arithmetic in plain, extended:
        found = np.array(arithmetic.square(terms), dtype=float)
        assert np.all(np.abs(found - expected) <= plain.allowance(terms))
    arguments = terms.centers, terms.weights[:, 0].copy(), terms.centers[:30]
    assert extended.gradients(*arguments) == pytest.approx(plain.gradients(*arguments), abs=1e-11)


def test_extreme_scales_give_finite_bounds():
    centers, weights = np.array([[0.0], [1e-200], [1e200]]), np.array([1e290, -1e290, 0])
    low, high = norm_bounds(koksma.Gaussian(1e-190), centers, weights)
    assert low <= 1e280 <= high < math.inf


@pytest.mark.parametrize("nu", [0.8, 3.7, 120.5])
def test_the_table_is_within_its_proven_error_between_the_nodes(nu):
    r = np.float32(10 ** np.random.default_rng(3).uniform(-6, 1.3, 60)).astype(float)
    values = koksma.Matern(nu, 1)([0], r)[0]
    assert max(
        abs(v - profile(nu, mp.mpf(x))) for v, x in zip(values, r, strict=True)
    ) <= table_error(nu)
    assert table_error(nu) <= 50 * EPSILON
