import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest

import koksma
from oracles import SMOOTHNESSES, gram, make_kernel

pytestmark = pytest.mark.core
EPSILON = np.finfo(float).eps


def exact_kernel(nu, lengths, x, z):
    """Return the value from the Bessel-function definition, and the exponent of its decay."""
    with mpmath.workdps(40):
        r = mpmath.norm([(mpmath.mpf(a) - b) / c for a, b, c in zip(x, z, lengths, strict=True)])
        if nu == np.inf:
            return mpmath.exp(-(r**2) / 2), r**2 / 2
        s = mpmath.sqrt(2 * nu) * r
        return mpmath.power(2, 1 - nu) / mpmath.gamma(nu) * s**nu * mpmath.besselk(nu, s), s


@pytest.mark.parametrize("nu", SMOOTHNESSES)
@pytest.mark.parametrize(("size", "shift"), [(1e-7, 0), (1, 0), (1, 1e9), (8, 0)])
def test_values_are_within_a_few_ulps(nu, size, shift):
    rng = np.random.default_rng(0)
    X, Z, lengths = (
        shift + size * rng.random((7, 3)),
        shift + size * rng.random((9, 3)),
        [0.4, 1, 3],
    )
    values = make_kernel(nu, lengths)(X, Z)
    for (i, k), value in np.ndenumerate(values):
        exact, exponent = exact_kernel(nu, lengths, X[i], Z[k])
        # One rounding of a length already changes the value by about `exponent` ulps.
        assert abs(value - exact) <= (3 + 3 * exponent) * EPSILON * exact


@pytest.mark.parametrize("nu", [*SMOOTHNESSES, 0.05, 1.3, 200])
def test_one_at_distance_zero_and_zero_far_away(nu):
    points = [[0.3, 1e300], [0.3, -1e300], [1e4, 1e300]]
    assert np.array_equal(make_kernel(nu, [1e-3, 1e-200])(points), np.eye(3))


@pytest.mark.parametrize("shape", [(1, 1), (5, 49), (97, 13), (300, 250)])
def test_matrices_of_any_size(shape):
    rng = np.random.default_rng(1)
    X, Z = rng.random((shape[0], 4)), rng.random((shape[1], 4))
    assert koksma.Matern(1.5, 0.7)(X, Z) == pytest.approx(gram(1.5, 0.7, X, Z), rel=1e-14)


def test_infinite_smoothness_is_the_gaussian():
    assert koksma.Matern(np.inf, 1)([0], [0.5])[0, 0] == pytest.approx(0.8824969026, abs=1e-10)


@pytest.mark.parametrize("nu", [0, -1, np.nan, "1.5", [1.5]])
def test_unsupported_smoothness_is_refused(nu):
    with pytest.raises((ValueError, TypeError), match="nu is"):
        koksma.Matern(nu)


@pytest.mark.parametrize("lengths", [0, -1, [1, np.nan], [], [[1, 2]]])
def test_bad_lengths_are_refused(lengths):
    with pytest.raises(ValueError, match="lengths is"):
        koksma.Gaussian(lengths)


def test_lengths_must_match_the_points():
    with pytest.raises(ValueError, match="no lengths"):
        koksma.Gaussian()(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"2 lengths.*3 columns"):
        koksma.Gaussian([1, 2])(np.ones((2, 3)))


def test_a_matrix_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="GB of memory"):
        koksma.Gaussian(1)(np.zeros(3_000_000))


def test_frames_are_matched_by_name():
    frame = pd.DataFrame({"a": [0.0, 1.0], "b": [2.0, 5.0]})
    kernel = koksma.Gaussian([1, 3])
    assert np.array_equal(kernel(frame, frame[["b", "a"]]), kernel(frame.to_numpy()))


def test_kernels_are_values():
    kernel = koksma.Matern(2.5, [1, 2])
    assert pickle.loads(pickle.dumps(kernel)) == kernel != koksma.Matern(1.5, [1, 2])
    with pytest.raises(ValueError, match="read-only"):
        kernel.lengths[0] = 3


@pytest.mark.parametrize("nu", [0.02, 0.3, 0.8, 1, 1.3, 2, 3.7, 25.5, 200])
def test_any_smoothness_matches_mpmath(nu):
    distances = np.append(np.geomspace(1e-12, 30, 40), 1e-100)
    for r, value in zip(distances, koksma.Matern(nu, 1)(distances, [0])[:, 0], strict=True):
        exact, _ = exact_kernel(nu, [1], [r], [0])
        assert abs(value - exact) <= 1e-14 * (1 - mpmath.log(exact)) * exact


@pytest.mark.parametrize(
    ("nu", "value"),
    [(0.8, 0.6957665793), (3.7, 0.8485856817), (200, 0.8819778648), (1e9, 0.8824969025)],
)
def test_known_matern_values(nu, value):
    assert koksma.Matern(nu, 1)([0], [0.5])[0, 0] == pytest.approx(value, abs=1e-10)


@pytest.mark.parametrize(
    ("d", "order", "value"),
    [
        (1, 2, 0.248292651896),
        (2, 3.5, 0.067815008019),
        (3, 4, 0.0197585014413),
        (5, 8, 0.000222746974717),
    ],
)
def test_known_bessel_values(d, order, value):
    x, z = np.zeros((1, d)), 0.7 * np.eye(d)[:1]
    assert koksma.Bessel(order, 1)(x, z)[0, 0] == pytest.approx(value, rel=1e-11)
    assert koksma.Sobolev(order / 2)(x, z) == koksma.Bessel(order, 2)(x, 2 * z)


def test_a_bessel_order_must_exceed_the_dimension():
    with pytest.raises(ValueError, match=r"must exceed the dimension. Use at least 3.02"):
        koksma.fit(np.eye(3), [1, 2, 3], kernel=koksma.Bessel(3))


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5, 1.3, np.inf])
def test_products_multiply_one_dimensional_kernels(nu):
    X, lengths = np.random.default_rng(0).random((20, 3)), [0.3, 1, 2]
    factors = [koksma.Matern(nu, length)(x) for x, length in zip(X.T, lengths, strict=True)]
    assert koksma.ProductMatern(nu, lengths)(X) == pytest.approx(
        np.prod(factors, axis=0), rel=1e-14
    )


def test_the_anchored_kernel_follows_its_formula():
    X, a, g = np.random.default_rng(0).uniform(-0.2, 1.2, (20, 3)), [0, 0.3, 1], [1, 2, 0.5]
    x, z = X[:, None], X[None]
    expected = np.prod(1 + g * (abs(x - a) + abs(z - a) - abs(x - z)) / 2, axis=2)
    assert koksma.Anchored(a, g)(X) == pytest.approx(expected, rel=1e-14)
    assert koksma.Anchored(a, g, [(2, 6)] * 3)(2 + 4 * X) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("strength", [-5, 1e-9, 3])
def test_a_warp_is_logarithmic_inside_and_mild_outside(strength):
    x = np.array([0, 0.1, 0.6, 1])
    warped = np.log1p(np.expm1(strength) * x) / strength
    native, line = (
        koksma.Gaussian(1, [(0, 1, strength)])._native(1),
        np.linspace(-3, 4, 701)[:, None],
    )
    mapped = native.mapped(line)
    assert np.all(np.diff(mapped, axis=0) > 0)
    assert np.all(abs(mapped - mapped.clip(0, 1)) <= abs(line - line.clip(0, 1)) + 0.05)
    assert native.unmapped(mapped) == pytest.approx(line, abs=1e-11)
    found = koksma.Matern(1.5, 6, [(10, 13, strength)])(10 + 3 * x)
    assert found == pytest.approx(gram(1.5, 2, warped[:, None], warped[:, None]), rel=1e-12)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
@pytest.mark.parametrize(("d", "length"), [(16, 1), (17, 0.02), (3000, 3), (40, 1e-9)])
def test_products_over_many_axes_match_their_factors(nu, d, length):
    X = np.random.default_rng(d).random((5, d))
    factor = koksma.Matern(nu, length)
    expected = np.prod([factor(x, x) for x in X.T], axis=0)
    assert koksma.ProductMatern(nu, length)(X, X) == pytest.approx(expected, rel=1e-11, abs=1e-250)
