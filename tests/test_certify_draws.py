"""The parts of the optimal-recovery bound that rest on random draws."""

import math

import numpy as np
import pytest
from scipy import stats

import koksma
from koksma._certifying.dense import DenseEnclosures
from koksma._certifying.enclosure import NoiseLimit
from koksma._certifying.lottery import Lottery
from koksma._certifying.recovery import population_rms
from koksma._certifying.sample import Sample
from koksma._native import core
from koksma._noise import Noise
from oracles import gram

LIMIT = NoiseLimit(0.05)


def enclosure_and_points(n):
    rng = np.random.default_rng(0)
    X = rng.random((n, 2))
    sample = Sample(X, np.sin(3 * X[:, 0]) / 2, Noise.parse(koksma.RmsBound(0.05), n, 1))
    return DenseEnclosures(koksma.Matern(2.5, 0.7), sample).at(1e-4), rng.random((3000, 2))


@pytest.mark.core
@pytest.mark.parametrize("size", [1, 11, 48, 250])
@pytest.mark.parametrize("has_kernel", [True, False])
def test_the_weighted_covariance_is_its_formula(size, has_kernel):
    rng = np.random.default_rng(size)
    Z, a, b = (rng.random((size, columns)) for columns in (3, 130, 2))
    weights, x = rng.random((2, size))
    native = koksma.Matern(2.5, 0.7)._native(3) if has_kernel else None
    S = (has_kernel * gram(2.5, 0.7, Z, Z) - a @ a.T / 1e4 + b @ b.T) * np.outer(weights, weights)
    matrix, top = core.WeightedCovariance(native, Z, a / 100, b, weights), np.linalg.eigvalsh(S)[-1]
    assert matrix.times(x) == pytest.approx(S @ x, rel=1e-12)
    assert matrix.largest_diagonal() == pytest.approx(np.abs(S.diagonal()).max(), rel=1e-12)
    expected = x @ np.linalg.solve(1.001 * top * np.eye(size) - S, x)
    assert matrix.shifted_form(1.001 * top, x) == pytest.approx(expected, rel=1e-9)
    with pytest.raises(core.NotPositiveDefinite):
        matrix.shifted_form(0.999 * top, x)


@pytest.mark.parametrize("count", [30, 1000, 50_000])
@pytest.mark.parametrize("failure", [0.2, 0.01, 1e-8])
def test_the_bound_on_a_mean_holds_for_a_variable_of_two_values(count, failure):
    """That variable varies most, and the binomial law gives its exact chance of so low a count."""
    for seen in (0, 1, 7, 20, count // 3):
        mean = (population_rms(3 * math.sqrt(seen / count), 3, count, failure) / 3) ** 2
        assert stats.binom.cdf(seen, count, min(mean, 1)) <= failure
        if mean < 0.01 and seen:
            assert stats.binom.cdf(seen, count, mean) > failure / 50


@pytest.mark.parametrize("design", [0, 1, 30])
@pytest.mark.parametrize("bias", [0, 0.1, 100])
def test_no_term_of_a_lottery_exceeds_its_limit_at_any_norm(design, bias):
    enclosure, Z = enclosure_and_points(40)
    predictions = enclosure.center.predict(Z) + bias * Z[:, 1] ** 8
    lottery = Lottery.like(enclosure.reach(Z[:50], predictions[:50], 0, LIMIT), design, 0.05)
    reach = enclosure.reach(Z, predictions, 0, LIMIT)
    chances = lottery.chances(reach)
    assert 0.02 < chances.mean() < 0.1
    for norm in (0.5, 1, 5, 1000):
        terms = (reach.widths(norm) / np.sqrt(chances))[chances < 1]
        assert terms.max() <= lottery.largest(reach.size.radius(norm), norm) * (1 + 1e-13)


def test_screening_only_overstates_the_spreads_that_were_not_asked_for():
    enclosure, Z = enclosure_and_points(300)
    exact, asked = enclosure.reach(Z, Z[:, 0], 0, LIMIT), Z[:, 1] < 0.2
    screened = enclosure.reach(Z, Z[:, 0], 0, LIMIT, [lambda *_: asked])
    assert screened.spreads[asked] == pytest.approx(exact.spreads[asked], rel=1e-9)
    assert np.all(screened.spreads[~asked] > exact.spreads[~asked])
    assert np.array_equal(screened.gaps, exact.gaps)


@pytest.mark.parametrize("given", [False, True])
def test_the_bound_is_a_little_above_the_worst_function_on_a_fine_grid(given):
    """With y = 0 the worst mean square is r² times the top eigenvalue of C."""
    X, Z = np.random.default_rng(1).random((150, 1)), (np.arange(600)[:, None] + 0.5) / 600
    model = koksma.Model(koksma.Matern(2.5, 0.3), X, np.zeros(150))
    inputs = koksma.Samples(np.repeat(Z, 20, axis=0)) if given else 1
    noise = koksma.RmsBound(0.01)
    certificate = koksma.certify(model, X, np.zeros(150), norm=1, noise=noise, inputs=inputs)
    alpha = certificate.by_norm._recovery.alpha
    system = np.ones((151, 151))
    system[:150, :150], system[150, 150] = gram(2.5, 0.3, X, X) + 150 * alpha * np.eye(150), 0
    right = np.vstack([gram(2.5, 0.3, X, Z), np.ones(600)])
    top = np.linalg.eigvalsh(gram(2.5, 0.3, Z, Z) - right.T @ np.linalg.solve(system, right))[-1]
    assert 1 < certificate.error / math.sqrt((1 + 0.01**2 / alpha) * top / 600) < 1.3
