"""Every kind and distribution against exact values, SciPy, and direct sums and integrals."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.stats import qmc

import koksma
from koksma import bounds
from oracles import SMOOTHNESSES, gram, make_kernel, product_gram

pytestmark = pytest.mark.core
S = [[0.25, 0.75], [0.75, 0.25]]
RAMP = stats.beta(2, 1)
NAMED = ["anchored", "centered", "star", "wraparound", "mixture"]
KINDS = [*NAMED, koksma.Gaussian(0.4), koksma.Matern(1.5, 0.6), koksma.Matern(2.5, 0.5) ** 2]


@pytest.mark.parametrize(
    ("points", "inputs", "options", "square", "constant"),
    [
        ([0.5], 1, {}, 1 / 12, 1 / 6),
        ([[0.5] * 3], 3, {}, 3775 / 6912, 217 / 216),
        (S, 2, {"anchor": 0.5}, 287 / 4608, 7 / 18),
        (S, 2, {"kind": "centered"}, 287 / 4608, 7 / 18),
        (S, 2, {"weights": [1 / 3, 2 / 3], "importance": [1, 0.5]}, 655 / 9216, 23 / 72),
        ([0.5], [RAMP], {}, 7 / 60, 2 / 15),
        (S, [RAMP, (0, 1)], {}, 803 / 7680, 2 / 5),
        (
            S,
            [RAMP, stats.uniform()],
            {"weights": [0.5, 0.25], "importance": [2, 0.5], "anchor": [0.5, 1 / 3]},
            148367 / 552960,
            439 / 1080,
        ),
        ([0.25, 0.75], 1, {"kind": "star"}, 1 / 48, 1 / 6),
        ([0.25, 0.75], 1, {"kind": "centered"}, 1 / 48, 1 / 6),
        ([0.25, 0.75], 1, {"kind": "wraparound"}, 1 / 24, 1 / 6),
        ([[0, 0], [1, 1]], 2, {"kind": "star"}, 1 / 9, 5 / 36),
        ([[0, 0], [1, 1], [0, 0]], 2, {"kind": "star"}, 2 / 9, 5 / 36),
    ],
)
def test_exact_values(points, inputs, options, square, constant):
    assert koksma.discrepancy(points, inputs, **options) ** 2 == pytest.approx(square, rel=1e-13)
    options = {name: value for name, value in options.items() if name != "weights"}
    assert bounds.discrepancy_constant(inputs, **options) == pytest.approx(constant, rel=1e-13)


@pytest.mark.parametrize(
    ("kind", "method", "power"),
    [("centered", "CD", 2), ("wraparound", "WD", 2), ("mixture", "MD", 2), ("star", "L2-star", 1)],
)
@pytest.mark.parametrize("shape", [(1, 1), (37, 2), (300, 7)])
def test_matches_scipy(kind, method, power, shape):
    points = np.random.default_rng(0).random(shape)
    expected = qmc.discrepancy(points, method=method)
    assert koksma.discrepancy(points, kind=kind) ** power == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kind", NAMED)
@pytest.mark.parametrize(("d", "levels"), [*itertools.product([1, 2, 3, 5], [7, 10**6]), (9, 2)])
def test_cells_and_halves_match_the_direct_sum(kind, d, levels):
    """Against draws, D² is one signed sum over pairs. Few levels make many ties."""
    rng = np.random.default_rng(d)
    X, weights = rng.integers(levels + 1, size=(2600, d)) / levels, rng.random(2000) / 1000
    X[:, -1] = np.maximum(X[:, -1], X[:, 0])
    signed = np.append(weights, np.full(600, -1 / 600))
    found = koksma.discrepancy(X[:2000], koksma.Samples(X[2000:], d), kind=kind, weights=weights)
    assert found**2 == pytest.approx(signed @ product_gram(kind, X, X) @ signed, rel=1e-9)


@pytest.mark.parametrize("kind", ["anchored", "mixture"])
@pytest.mark.parametrize("d", [2, 3, 4])
def test_divide_and_conquer_matches_the_pair_loop_on_larger_sets(kind, d):
    points = np.random.default_rng(d).random((20_000, d))
    by_pairs = koksma.prefix_discrepancies(points, kind=kind)[-1]
    assert koksma.discrepancy(points, kind=kind) == pytest.approx(by_pairs, rel=1e-9)


def test_a_million_hammersley_points_keep_six_digits():
    m, n = 20, 2**20
    index = np.arange(n)
    radical_inverse = sum(((index >> bit) & 1) / 2.0 ** (bit + 1) for bit in range(m))
    exact = (
        Fraction(m * m, 64) + Fraction(29 * m, 192) + Fraction(3, 8)
        - Fraction(m, 16 * n) + Fraction(1, 4 * n) - Fraction(1, 72 * n * n)
    )  # fmt: skip
    found = koksma.discrepancy(np.column_stack([index / n, radical_inverse]), kind="star")
    assert (n * found) ** 2 == pytest.approx(float(exact), rel=1e-7)


@pytest.mark.parametrize(("kind", "factor"), [("centered", 12), ("wraparound", 6), ("mixture", 8)])
def test_midpoints_keep_five_digits(kind, factor):
    n = 50_000
    found = koksma.discrepancy((np.arange(n) + 0.5) / n, kind=kind)
    assert found**2 * factor * n**2 == pytest.approx(1, abs=5e-6)


@pytest.mark.parametrize(
    "law",
    [
        stats.beta(0.5, 0.5, loc=3, scale=2),
        stats.triang(0.3),
        stats.truncnorm(-400, 600),
        stats.loguniform(1e-6, 1),
        stats.rv_histogram(([1, 0, 3], [0, 0.3, 0.7, 1]), density=False),
        stats.truncate(stats.Normal(mu=1, sigma=2), 0, 4),
    ],
)
def test_bounded_axes_match_the_definition(law):
    low, high = map(float, law.support())
    quantile = getattr(law, "ppf", None) or law.icdf
    points = np.sort(quantile(np.random.default_rng(0).random(6)))
    edges = np.unique([low, *points, *quantile(np.linspace(1e-9, 1 - 1e-9, 21)), high])
    expected = sum(
        integrate.quad(lambda t, b=b: (law.cdf(t) - np.mean(points < b)) ** 2, a, b, epsabs=1e-14)[
            0
        ]
        for a, b in itertools.pairwise(edges)
    )
    assert koksma.discrepancy(points, [law]) ** 2 == pytest.approx(
        expected / (high - low), rel=1e-7
    )


def test_unbounded_axes_go_through_their_cdf():
    u = np.random.default_rng(0).random((50, 3))
    laws = [stats.norm(3, 2), stats.expon(), stats.Normal(mu=1, sigma=5)]
    points = np.column_stack([laws[0].ppf(u[:, 0]), laws[1].ppf(u[:, 1]), laws[2].icdf(u[:, 2])])
    assert koksma.discrepancy(points, laws) == pytest.approx(koksma.discrepancy(u), rel=1e-12)


@pytest.mark.parametrize("nu", SMOOTHNESSES)
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(
    "law", [stats.uniform(1, 2), stats.norm(1, 0.5), stats.gamma(2, scale=0.4)]
)
def test_kernel_kinds_match_direct_integrals(nu, power, law):
    points, length = law.ppf([0.1, 0.45, 0.8]), 0.7
    nodes, masses = np.polynomial.legendre.leggauss(150)
    low, high = law.ppf([1e-14, 1 - 1e-14])

    def rule(a, b):
        z = (a + b) / 2 + (b - a) / 2 * nodes
        return z, (b - a) / 2 * masses * law.pdf(z)

    def kernel(x, z):
        return gram(nu, length, np.reshape(x, (-1, 1)), np.reshape(z, (-1, 1))) ** power

    def mean(x):  # Split at the kernel's kink.
        return sum(kernel(x, z)[0] @ w for z, w in (rule(low, x), rule(x, high)))

    z, w = rule(low, high)
    expected = (
        w @ [*map(mean, z)] - 2 * np.mean([*map(mean, points)]) + kernel(points, points).mean()
    )
    kind = make_kernel(nu, length) if power == 1 else make_kernel(nu, length) ** 2
    assert koksma.discrepancy(points, [law], kind=kind) ** 2 == pytest.approx(expected, abs=2e-8)


def compute_histogram_means(edges, masses, length, x):
    """Return the single and double means of a Gaussian, from its first two antiderivatives."""
    jumps = np.diff(np.pad(masses / np.diff(edges), 1))
    scale = length * 2**0.5
    single = np.pi**0.5 / 2 * scale * special.erf((x[:, None] - edges) / scale) @ jumps
    t = np.subtract.outer(edges, edges) / scale
    second = scale**2 / 2 * (np.pi**0.5 * t * special.erf(t) + np.expm1(-t * t))
    return single, -jumps @ second @ jumps


@pytest.mark.parametrize("length", [30, 1, 0.03, 1e-3, 1e-6])
@pytest.mark.parametrize("location", [0, 7])
def test_a_histogram_with_gaps_matches_the_closed_form(length, location):
    rng = np.random.default_rng(0)
    edges, masses = np.sort(rng.random(13)), rng.random(12) * (np.arange(12) % 3 != 1)
    masses /= masses.sum()
    law = stats.rv_histogram((masses, edges), density=False)(loc=location)
    x = np.append(koksma.design(200, [law], rng=0), location + edges[1:-1])
    single, double = compute_histogram_means(location + edges, masses, length, x)
    expected = double - 2 * single.mean() + gram(np.inf, length, x[:, None], x[:, None]).mean()
    kernel = koksma.Gaussian(length)
    assert koksma.discrepancy(x, [law], kind=kernel) ** 2 == pytest.approx(expected, abs=1e-11)
    assert bounds.discrepancy_constant([law], kind=kernel) == pytest.approx(1 - double, abs=1e-11)


@pytest.mark.parametrize("length", [1e3, 1, 0.01, 1e-5])
def test_an_exponential_axis_matches_the_closed_form(length):
    """Under Matérn 1/2 with rate r, the mean at x is (e⁻ˣ − e⁻ʳˣ)/(r − 1) + e⁻ˣ/(r + 1)."""
    x, rate = koksma.design(500, [stats.expon()], rng=0), 1.5 / length
    single = (np.exp(-x) - np.exp(-rate * x)) / (rate - 1) + np.exp(-x) / (rate + 1)
    expected = 1 / (1 + rate) - 2 * single.mean() + gram(0.5, 1 / rate, x, x).mean()
    found = koksma.discrepancy(x, [stats.expon()], kind=koksma.Matern(0.5, 1 / rate))
    assert found**2 == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(
    "law", [stats.beta(0.5, 0.5), stats.gamma(0.01), stats.lognorm(3), stats.pareto(0.1)]
)
@pytest.mark.parametrize("length", [1, 1e-3])
def test_singular_and_heavy_tailed_axes_match_a_fine_midpoint_rule(law, length):
    """Isolated nodes of the rule add up to 1/20,000 to a D² of about 1/40."""
    points, kernel = koksma.design(40, [law], rng=0), koksma.Gaussian(length)
    rule = koksma.Samples(law.ppf((np.arange(20_000) + 0.5) / 20_000))
    expected = koksma.discrepancy(points, rule, kind=kernel)
    assert koksma.discrepancy(points, [law], kind=kernel) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_random_points_have_the_expected_square(kind):
    inputs, rng = [stats.beta(2, 4), stats.norm(0, 0.3)], np.random.default_rng(0)
    sets = np.stack([law.rvs((60, 8), random_state=rng) for law in inputs], axis=-1)
    squares = np.array([koksma.discrepancy(points, inputs, kind=kind) ** 2 for points in sets])
    expected = bounds.expected_discrepancy(8, inputs, kind=kind) ** 2
    assert abs(squares.mean() - expected) < 3.5 * squares.std() / 60**0.5
    assert np.mean(squares < bounds.probable_discrepancy(8, inputs, 0.8, kind=kind) ** 2) >= 0.8


@pytest.mark.parametrize("kind", [*KINDS, koksma.Matern(0.5, 0.5)], ids=str)
@pytest.mark.parametrize("sampled", [False, True])
def test_the_gradient_matches_central_differences(kind, sampled):
    rng = np.random.default_rng(1)
    inputs = [stats.beta(2, 3, scale=2), stats.norm(0.5, 0.4), (0, 3)]
    if sampled:
        inputs = koksma.Samples(rng.random((40, 3)) ** 2)
    points, direction = rng.uniform(0.05, 0.95, (30, 3)), rng.standard_normal((30, 3))
    options = {"kind": kind, "weights": rng.random(30) / 15}
    if kind == "anchored":
        options |= {"anchor": [0.2, 1, 0], "importance": [2, 0.5, 1]}
    up, down = (
        koksma.discrepancy(points + h * direction, inputs, **options) for h in (1e-6, -1e-6)
    )
    gradient = koksma.discrepancy_gradient(points, inputs, **options)
    assert np.sum(gradient * direction) == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-8)


def test_the_gradient_is_finite_on_the_boundary_and_zero_at_midpoints():
    for kind in NAMED:
        corners = [[0, 1], [1, 1], [1, 1], [0.5, 0]]
        assert np.isfinite(koksma.discrepancy_gradient(corners, kind=kind)).all()
        gradient = koksma.discrepancy_gradient((np.arange(20) + 0.5) / 20, kind=kind)
        assert gradient == pytest.approx(0, abs=1e-13)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_prefixes_match_one_call_each(kind):
    points, inputs = np.random.default_rng(2).random((130, 2)), [(0, 1), stats.norm(0.5, 0.3)]
    sizes = [1, 2, 47, 48, 49, 130]
    expected = [koksma.discrepancy(points[:n], inputs, kind=kind) for n in sizes]
    found = koksma.prefix_discrepancies(points, inputs, kind=kind)
    assert found[np.subtract(sizes, 1)] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("kind", NAMED)
def test_best_weights_match_a_dense_solve(kind):
    rng = np.random.default_rng(3)
    points, draws = rng.random((70, 3)), rng.random((200, 3)) ** 2
    means = product_gram(kind, points, draws).mean(axis=1)
    expected = np.linalg.solve(product_gram(kind, points, points), means)
    found = koksma.best_weights(points, koksma.Samples(draws, 3), kind=kind)
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_no_weights_beat_the_best(kind):
    rng = np.random.default_rng(4)
    points = np.vstack([rng.random((20, 2)), [[1, 1], [0.5, 0.5], [0.5, 0.5]]])
    best = koksma.best_weights(points, kind=kind)
    assert best[-1] == best[-2]
    least = koksma.discrepancy(points, kind=kind, weights=best)
    for change in 1e-3 * rng.standard_normal((5, 23)):
        assert least < koksma.discrepancy(points, kind=kind, weights=best + change)


def test_the_integration_bound_is_attained_by_the_worst_function():
    points = np.random.default_rng(5).random(9)

    def worst(x):  # ∫K(x, ·) less the mean of K(x, point); its norm is D.
        return (3 - x[:, 0] ** 2) / 2 - product_gram("anchored", x, points[:, None]).mean(axis=1)

    result = koksma.integrate(points, worst, norm=koksma.discrepancy(points))
    true = 4 / 3 - np.mean((3 - points**2) / 2)
    assert abs(result.value - true) <= result.error
    assert abs(result.value - true) == pytest.approx(result.error, rel=1e-9)
    assert koksma.integrate(points, worst).error is None


@pytest.mark.parametrize("kind", ["anchored", "mixture", koksma.Gaussian(0.3)], ids=str)
@pytest.mark.parametrize("box", [None, 2])
def test_draws_give_the_true_discrepancy_within_the_allowance(kind, box):
    rng = np.random.default_rng(6)
    points, laws = rng.random((30, 2)), [RAMP, stats.beta(1, 2)]
    draws = np.column_stack([law.rvs(20_000, random_state=rng) for law in laws])
    found = koksma.compare_with_random(points, koksma.Samples(draws, box), kind=kind)
    exact = koksma.compare_with_random(points, laws, kind=kind)
    assert abs(found.discrepancy - exact.discrepancy) < found.allowance < 0.06
    assert found.random == pytest.approx(exact.random, rel=0.03)
    assert exact.allowance == 0


def test_the_allowance_follows_its_formula():
    samples = koksma.Samples(np.random.default_rng(0).random((400, 2)), 2)
    expected = np.sqrt(4 / 400) * (1 + np.sqrt(np.log(10)))
    assert koksma.compare_with_random(S, samples, confidence=0.9).allowance == pytest.approx(
        expected
    )
    assert bounds.sampling_allowance(400, 4, 0.9) == pytest.approx(expected)


def test_small_importances_reach_high_dimensions():
    points = np.random.default_rng(0).random((200, 3000))
    assert 0.7 < koksma.compare_with_random(points, importance=1 / 3000).ratio < 1.3


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([stats.poisson(3), (0, 1)], {}, r"inputs\[0\] is discrete"),
        ([stats.Binomial(n=3, p=0.5), (0, 1)], {}, "discrete"),
        ({"a": (0, 1), "b": stats.norm(0, -1)}, {}, r"inputs\['b'\] has invalid parameters"),
        ([stats.beta, (0, 1)], {}, "has no parameters"),
        ([stats.norm([0, 1]), (0, 1)], {}, "arrays as parameters"),
        ([stats.multivariate_normal([0, 0])], {}, "continuous distribution"),
        ([stats.expon(0.5), (0, 1)], {}, r"row 0, column 0 is 0.25, outside \[0.5, inf\]"),
        (2, {"weights": [1, 2, 3]}, r"weights has shape \(3,\), for 2 points"),
        (2, {"weights": [1e200, 1e200]}, "overflows"),
        (2, {"kind": "L2"}, "kind is 'L2'"),
        (2, {"anchor": 2}, "anchor is 2"),
        (2, {"importance": [1, 2, 3]}, "importance is"),
        (2, {"kind": "mixture", "anchor": 0.5}, "anchor has no meaning"),
        (2, {"kind": "star", "importance": 2}, "importance has no meaning"),
        (2, {"kind": koksma.Gaussian()}, "no lengths"),
    ],
)
def test_bad_input_is_explained(inputs, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        koksma.discrepancy(S, inputs, **options)


@pytest.mark.parametrize("kind", NAMED)
def test_too_many_dimensions_are_refused(kind):
    with pytest.raises(ValueError, match="overflows or underflows in 9,000 dimensions"):
        koksma.discrepancy(np.random.default_rng(0).random((3, 9000)), kind=kind)


@pytest.mark.parametrize("nu", [0.01, 0.05])
def test_the_roughest_kernels_have_a_discrepancy(nu):
    def kernel(r):
        s = np.sqrt(2 * nu) * r
        return 2 ** (1 - nu) / special.gamma(nu) * s**nu * special.kv(nu, s)

    mean = 2 * integrate.quad(kernel, 0, 0.5)[0]
    double = 2 * integrate.quad(lambda r: (1 - r) * kernel(r), 0, 1)[0]
    found = koksma.discrepancy([0.5], kind=koksma.Matern(nu, 1.0))
    assert found**2 == pytest.approx(1 - 2 * mean + double, rel=1e-10)


@pytest.mark.parametrize("length", [1e100, 1e200, 1e308])
def test_a_huge_length_ignores_its_axis(length):
    points = np.random.default_rng(0).random((9, 2))
    expected = koksma.discrepancy(points[:, 0], kind=koksma.Matern(1.5, 0.4))
    found = koksma.discrepancy(points, kind=koksma.Matern(1.5, [0.4, length]))
    assert found == pytest.approx(expected, rel=1e-10)
