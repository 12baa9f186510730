"""Proposition 6 to Theorem 17 as functions, and the bounds from validation rows."""

import math
import runpy

import mpmath
import numpy as np
import pytest
from scipy import stats

import koksma
from koksma import bounds
from oracles import ROOT

RNG = np.random.default_rng(3)


def variation_by_definition(model):
    """Integrate the derivatives of a 2-D Gaussian or Matérn 5/2 sum, written out by hand."""
    nodes, weights = np.polynomial.legendre.leggauss(150)
    t, w, length = (nodes + 1) / 2, weights / 2, float(model.kernel.lengths)

    def derivatives(a, b):
        da, db = ((x[..., None] - c) / length for x, c in zip((a, b), model.centers.T, strict=True))
        s = np.sqrt(5 * (da**2 + db**2))
        first, second = 5 / 3 * (1 + s) * np.exp(-s), 25 / 3 * np.exp(-s)
        if model.kernel.nu == math.inf:
            first = second = np.exp(-(s**2) / 10)
        parts = first * da / length, first * db / length, second * da * db / length**2
        return [part @ model.weights for part in parts]

    one = np.ones_like(t)
    edges = w @ derivatives(t, one)[0] ** 2 + w @ derivatives(one, t)[1] ** 2
    return math.sqrt(model([1, 1]) ** 2 + edges + w @ derivatives(*np.meshgrid(t, t))[2] ** 2 @ w)


@pytest.mark.parametrize("kernel", [koksma.Gaussian(0.4), koksma.Matern(2.5, 0.4)])
def test_the_variation_matches_its_definition(kernel):
    model = koksma.Model(kernel, RNG.random((6, 2)), RNG.standard_normal(6), 0.7)
    assert bounds.variation(model) == pytest.approx(variation_by_definition(model), rel=1e-5)
    assert bounds.variation(model) <= bounds.variation_bound(model)


def test_the_variation_is_the_anchored_kernels_norm_on_any_box():
    box = [(2, 5), (-1, 1), (0, 10), (0, 1), (0, 1), (3, 4)]
    centers = RNG.uniform(*np.transpose(box), (9, 6))
    model = koksma.Model(koksma.Anchored(box=box), centers, RNG.standard_normal(9))
    assert bounds.variation(model, box) == pytest.approx(model.norm, rel=1e-9)


def test_the_variation_of_a_fit_whose_weights_cancel(sobol):
    # sin(3u) + v² is 1 + sin 3 at the anchor, and has no mixed derivative.
    exact = math.sqrt((1 + math.sin(3)) ** 2 + 4.5 + 0.75 * math.sin(6) + 4 / 3)
    assert bounds.variation(koksma.fit(*sobol, noise=0)) == pytest.approx(exact, rel=1e-3)


def test_the_variation_names_what_it_cannot_do():
    model = koksma.Model(koksma.Matern(4.0, 1.0), np.zeros((1, 5)), [1.0])
    with pytest.raises(ValueError, match="Use variation_bound"):
        bounds.variation(model)
    with pytest.raises(ValueError, match="bounded inputs"):
        bounds.variation(model, [stats.norm()] * 5)


def test_proposition_6_on_squares_of_gaussians():
    for center in RNG.random((10, 1, 3)):
        h, square = (koksma.Model(koksma.Gaussian(s), center, [1.0]) for s in (0.3, 0.3 / 2**0.5))
        assert bounds.variation(square) <= bounds.square_variation(bounds.variation(h), 3)
    assert bounds.square_variation(2, 2, sobolev=True) == pytest.approx(4 * 3.4038**2)


@pytest.mark.parametrize("power", [0, 0.5, 1, 1.9])
@pytest.mark.parametrize(("factor", "rest"), [(0.3, 2), (2, 1e-6), (1e-9, 1e-30), (0.5, 0)])
def test_lemma_11_is_solved_and_its_closed_form_is_above(power, factor, rest):
    found = bounds.bootstrapped_error(factor, power, rest)
    assert mpmath.mpf(found) ** 2 == pytest.approx(
        factor * mpmath.mpf(found) ** power + rest, abs=0, rel=1e-9
    )
    assert found <= bounds.bootstrapped_error(factor, power, rest, solve=False)


def test_corollary_10_solves_the_papers_inequality():
    options = {"discrepancy": 1e-4, "delta": 0.01, "constants": (4, 3), "dimension": 2, "s": 2}
    assert bounds.smooth_error(**options, r=2) ** 2 == pytest.approx(3.4038**2 * 9e-4 + 4e-4)
    error = bounds.smooth_error(**options, r=3, interpolation=1.5)
    sobolev = bounds.interpolated_norm(error=error, norm=3, s=2, r=3, constant=1.5)
    assert sobolev == pytest.approx(1.5 * error ** (1 / 3) * 3 ** (2 / 3))
    assert error**2 == pytest.approx(3.4038**2 * 1e-4 * sobolev**2 + 4e-4)
    with pytest.raises(ValueError, match="constant of Lemma 9"):
        bounds.smooth_error(**options, r=3)


@pytest.mark.parametrize("r", [2, 3, 4, 9])
def test_the_sample_sizes_give_errors_proportional_to_the_noise(r):
    options = {"random_constant": 17 / 36, "constants": (4, 2), "dimension": 2, "interpolation": 2}
    ratios = [
        bounds.expected_error(n=bounds.sample_size(delta, 2, r), delta=delta, s=2, r=r, **options)
        / delta
        for delta in (1e-2, 1e-4)
    ]
    assert ratios[0] == pytest.approx(ratios[1], rel=1e-5)


def test_both_solvers_meet_assumption_1():
    kernel, X = koksma.Gaussian(0.4), RNG.random((150, 2))
    f = koksma.Model(kernel, X[:4], [0.3, -0.2, 0.4, 0.1])
    errors = RNG.standard_normal(150)
    y, noise = f.predict(X) + 0.1 * errors / np.sqrt(np.mean(errors**2)), koksma.RmsBound(0.1)
    for solver, (c1, c2) in [
        (
            koksma.Tikhonov("discrepancy", factor=1.2, offset=False),
            bounds.tikhonov_constants(f.norm, 1.2),
        ),
        (koksma.Greedy(1.0, step="relaxed"), bounds.greedy_constants(1.0)),
    ]:
        g = koksma.fit(X, y, noise=noise, kernel=kernel, solver=solver)
        h = koksma.Model(
            kernel, np.vstack([f.centers, g.centers]), np.append(f.weights, -g.weights)
        )
        assert np.mean(h.predict(X) ** 2) <= c1 * 0.1**2
        assert h.norm <= c2
    assert (bounds.tikhonov_constants(3, 2), bounds.greedy_constants(2, 3, 2)) == ((9, 6), (16, 12))


@pytest.mark.parametrize(("n", "share"), [(100, 0.9), (5, 0.5), (10**6, 0.99)])
def test_wilks_rank_is_the_first_with_enough_confidence(n, share):
    k = bounds.coverage_rank(n, share)
    assert stats.beta.sf(share, k - 1, n - k + 2) < 0.95 <= stats.beta.sf(share, k, n - k + 1)


def test_the_mean_square_bound_holds_for_rare_large_residuals():
    draws = RNG.random((300, 200)) < 0.01
    assert np.mean([bounds.mean_square_bound(row, 1) < 0.1 for row in draws]) <= 0.05
    assert bounds.mean_square_bound(RNG.uniform(-1, 1, 10**5), 1) == pytest.approx(
        3**-0.5, rel=0.01
    )


@pytest.mark.parametrize("d", [1, 3])
def test_the_example_has_squared_errors_of_order_delta_squared(d):
    squared_errors = runpy.run_path(str(ROOT / "examples" / "noise_rate.py"))["squared_errors"]
    for delta in 0.2, 0.05:
        error, bound = squared_errors(d, delta, 0)
        assert error < min(4 * delta**2, bound)
