"""The results of Gnecco and Sanguineti, against enumeration and simulation."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import koksma
from koksma import bounds


def exact_complexity(values):
    """For a family given by its values at n points, one member per row."""
    n = values.shape[1]
    signs = np.array(list(itertools.product([-1, 1], repeat=n)))
    return np.abs(signs @ values.T).max(axis=1).mean() / math.sqrt(n)


def test_the_formulas_at_known_values():
    log_term = 3 * math.log(2 * math.e * 1000 / 3)
    assert bounds.vc_deviation(1000, 3, spread=2) == pytest.approx(
        2 * math.sqrt((log_term + math.log(80)) / 1000)
    )
    assert bounds.girosi_error(1000, 5, 3, height=2) == pytest.approx(
        40 * math.sqrt((log_term + math.log(4)) / 1000)
    )
    assert bounds.girosi_error(2, 5, 3) == math.inf
    luck = math.sqrt(math.log(20) / 200)
    assert bounds.rademacher_deviation(100, 0.5) == pytest.approx(0.1 + luck)
    assert bounds.rademacher_deviation(100, 0.5, empirical=True) == pytest.approx(0.1 + 3 * luck)
    assert bounds.expansion_error(100, 3, 0.5, confidence=0.95) == pytest.approx(0.3 + 6 * luck)
    assert bounds.vc_expansion_error(400, 1, 4, height=3, signed=True) == pytest.approx(3.36)
    assert bounds.kernel_expansion_error(4, 5, norm=3) == pytest.approx(2)
    assert bounds.complexity_from_vc(4) == pytest.approx(3.05 * 2 - 0.5)
    assert bounds.complexity_from_vc(2, 10) == pytest.approx(0.5 + math.sqrt(math.log(112) / 2))
    # The Bessel potential of order 2 on a line is exp(−|x|)/2.
    assert bounds.bessel_expansion_error(50, 1, 2, 1) == pytest.approx(0.56)
    assert bounds.gaussian_expansion_error(50, 1, 2, 1) == pytest.approx(0.56)
    assert bounds.fat_shattering_dimension(0.1, 3) == 27
    assert bounds.level_dimension(3) == 3
    assert bounds.log_covering_number(0.5, lambda s: 1 / s, c1=2, c2=0.5) == 8 * math.log(4)


def test_the_chaining_constant():
    def log_net(r, h):
        return math.log(2 * math.e * (h + 1)) + h * math.log(2 * math.e / r**2)

    for h in 1, 2, 5, 100:
        links = sum(20.0**-j * math.sqrt(2 * log_net(20.0 ** -(j + 1), h)) for j in range(1, 20))
        assert math.sqrt(2 * log_net(0.05, h)) / 2 + links <= bounds.complexity_from_vc(h) - 0.5


@pytest.mark.parametrize("n", [1, 4, 12])
def test_lemma_4_4_holds_for_intervals(n):
    ends = itertools.combinations(range(n + 1), 2)
    intervals = np.array([[a <= i < b for i in range(n)] for a, b in ends], dtype=float)
    assert exact_complexity(intervals) <= bounds.complexity_from_vc(2, n)


def test_dudleys_integral():
    constant = np.ones((1, 8))  # The integral vanishes, and the complexity does not.
    assert exact_complexity(constant) <= bounds.complexity_from_covering(8, lambda r: 0, 1)
    found = bounds.complexity_from_covering(100, lambda r: max(-math.log(r), 0), 1)
    assert 1 <= found / (1 + 6 * math.sqrt(math.pi)) < 1.01


def test_deviation_bounds_hold_for_half_lines():
    """Their largest deviation is the Kolmogorov–Smirnov statistic."""
    quantile = stats.kstwo(200).ppf(0.95)
    assert quantile < bounds.rademacher_deviation(200, bounds.complexity_from_vc(1, 200))
    assert quantile < bounds.vc_deviation(200, 1)


@pytest.mark.parametrize(
    ("bound", "arguments"),
    [
        (bounds.girosi_error, (2.0, 30)),
        (bounds.vc_deviation, (3,)),
        (bounds.rademacher_deviation, (0.7,)),
        (bounds.expansion_error, (2.0, 0.7)),
        (bounds.kernel_expansion_error, (2.0,)),
        (bounds.gaussian_expansion_error, (50.0, 4, 2)),
    ],
)
def test_terms_needed_is_the_least_that_suffices(bound, arguments):
    n = bounds.terms_needed(bound, 0.03, *arguments)
    assert bound(n, *arguments) <= 0.03 < bound(n - 1, *arguments)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="positive number"):
        bounds.terms_needed(bounds.kernel_expansion_error, 0, 1.0)
    with pytest.raises(ValueError, match="Allow more error"):
        bounds.terms_needed(bounds.kernel_expansion_error, 1e-100, 1.0)
    with pytest.raises(ValueError, match="must exceed the dimension"):
        bounds.bessel_expansion_error(10, 1, 2, 2)
    with pytest.raises(ValueError, match="cannot exceed"):
        bounds.kernel_expansion_error(10, 1, norm=2)
    with pytest.raises(ValueError, match="either points, or both inputs and n"):
        koksma.rademacher_complexity(koksma.Gaussian(1.0), inputs=2)


@pytest.mark.parametrize(
    "kernel",
    [koksma.Gaussian(0.15), koksma.Matern(0.5, 2.0), koksma.Bessel(4, 0.2), koksma.Anchored()],
    ids=repr,
)
def test_the_bracket_holds_the_enumerated_complexity(kernel):
    points = np.random.default_rng(0).random(10)
    exact = exact_complexity(kernel(np.r_[np.linspace(-1, 2, 1500), points], points))
    bracket = koksma.rademacher_complexity(kernel, points)
    assert bracket.lower <= exact <= bracket.upper
    # Four standard errors of 2,000 draws.
    assert bracket.estimate == pytest.approx(exact, rel=0.06)


def test_the_bracket_for_random_points():
    kernel, rng, grid = koksma.Gaussian(0.5), np.random.default_rng(1), np.linspace(-5, 5, 200)
    exact = np.mean([exact_complexity(kernel(grid, rng.normal(size=6))) for _ in range(300)])
    bracket = koksma.rademacher_complexity(kernel, inputs=[stats.norm()], n=6, draws=600)
    assert 0.3 < bracket.lower <= exact <= bracket.upper <= 1
    assert bracket.estimate == pytest.approx(exact, rel=0.06)
