"""Kernel integrals, against closed forms and quadrature."""

import math
import re

import numpy as np
import pytest
from scipy import stats

import koksma
from koksma import Gaussian, KernelIntegral
from koksma._compressing.discretization import Discretization
from largest_gap import largest_gap


def smoothed_normal(x, mean, deviation, length):
    """The Gaussian kernel's integral against a normal density, axis by axis."""
    spread = np.hypot(deviation, length)
    return np.prod(length / spread * np.exp(-(((x - mean) / spread) ** 2) / 2), axis=1)


def by_quadrature(kernel, density, box, nodes=60):
    unit, weights = np.polynomial.legendre.leggauss(nodes)
    axes = [low + (high - low) * (unit + 1) / 2 for low, high in box]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(box))
    shares = np.prod(np.meshgrid(*[weights * (high - low) / 2 for low, high in box]), axis=0)
    return koksma.Model(kernel, points, shares.ravel() * density(points))


def ripple(t):
    return np.sin(3 * t[:, 0]) * np.cos(2 * t[:, 1])


@pytest.mark.parametrize("method", ["orthogonal", "herding", "sample"])
def test_a_signed_mixture_with_an_atom(method):
    first, second = [stats.norm(0, 1), stats.norm(0, 0.5)], [stats.norm(1, 0.3)] * 2
    integral = KernelIntegral(
        Gaussian(0.8), distributions=[(2, first), (-1, second)], points=[[-1, 1]], masses=[0.5]
    )

    def truth(x):
        atom = 0.5 * smoothed_normal(x, [-1, 1], 0, 0.8)
        return 2 * smoothed_normal(x, 0, [1, 0.5], 0.8) - smoothed_normal(x, 1, 0.3, 0.8) + atom

    result = koksma.compress(integral, n=60, method=method, cells=4096, rng=0)
    assert largest_gap(truth, result.model) <= result.error
    assert 0 < result.discretization < result.error < {"orthogonal": 0.1}.get(method, 1)
    assert len(result.assumptions) == 2
    assert "quantile functions" in result.assumptions[0]


@pytest.mark.parametrize(
    "kernel",
    [
        Gaussian(0.5),
        Gaussian(0.5, [[0, 2, 2.0], [0, 1, -1.0]]),
        koksma.Bessel(7, 1.0),
        koksma.Anchored(0.5, 0.3),
    ],
    ids=repr,
)
def test_a_signed_density_on_a_box(kernel):
    box = [(0, 2), (0, 1)]
    tol = 0.05 * kernel([[1, 1]])[0, 0]
    result = koksma.compress(KernelIntegral(kernel, ripple, box, lipschitz=3), tol=tol, moves=5)
    assert largest_gap(by_quadrature(kernel, ripple, box), result.model) <= result.error <= tol
    assert "slope is at most 3" in str(result)


def test_a_density_on_the_whole_line():
    def density(t):
        return stats.norm.pdf(t[:, 0], -1, 0.5) - stats.norm.pdf(t[:, 0], 1, 0.5)

    integral = KernelIntegral(Gaussian(1.0), density, {"x": stats.norm(0, 2)}, largest=4.6)
    result = koksma.compress(integral, n=6, cells=16_384, moves=5)

    def truth(x):
        return smoothed_normal(x, -1, 0.5, 1) - smoothed_normal(x, 1, 0.5, 1)

    assert largest_gap(truth, result.model) <= result.error < 0.15
    assert result.model.columns == ("x",)


def test_a_singular_density_with_a_distribution_as_its_domain():
    """∫ exp(−t)/√t over (0, 1) is √π·erf(1)."""
    domain = [stats.beta(0.5, 1)]
    integral = KernelIntegral(koksma.Matern(0.5, 1.0), lambda t: t**-0.5, domain, largest=2)
    result = koksma.compress(integral, n=200, method="herding", cells=4096)
    assert abs(result.model([0]) - math.sqrt(math.pi) * math.erf(1)) <= result.error < 0.15


@pytest.mark.parametrize("bound", [{"largest": 1}, {"lipschitz": 3}])
def test_the_discretization_meets_its_probability(bound):
    kernel, box, rng = Gaussian(0.3), [(0, 2), (0, 1)], np.random.default_rng(0)
    truth = by_quadrature(kernel, ripple, box, nodes=20)
    grid, squares = Discretization(KernelIntegral(kernel, ripple, box, **bound), 64, 0.5), []
    for _ in range(40):
        points, masses = grid.draw(rng)
        weights = np.r_[masses, -truth.weights]
        squares.append(weights @ kernel(np.vstack([points, truth.centers])) @ weights)
    assert math.sqrt(np.mean(squares)) <= grid.error / (1 + math.sqrt(2 * math.log(2)))


def test_point_masses_alone_are_certain():
    points = np.random.default_rng(0).random((100, 1))
    result = koksma.compress(KernelIntegral(Gaussian(1.0), points=points, masses=np.ones(100)), n=3)
    assert (result.assumptions, result.discretization) == ((), 0)
    assert (
        largest_gap(koksma.Model(Gaussian(1.0), points, np.ones(100)), result.model) <= result.error
    )


@pytest.mark.parametrize(
    ("density", "domain"),
    [
        (lambda t: 1 / t[:, 0], [(0, 1)]),
        (lambda t: 1 / (t[:, 0] - 0.3), [(0, 1), (0, 1)]),
        (lambda t: 1 / (t**2).sum(axis=1), [(-1, 1), (-1, 2)]),
        (lambda t: np.ones(len(t)), [stats.norm()]),
        (lambda t: 1 / (1 + np.abs(t[:, 0])), [stats.cauchy()]),
    ],
)
def test_a_density_that_is_not_integrable_is_refused(density, domain):
    with pytest.raises(ValueError, match="not integrable"):
        KernelIntegral(Gaussian(1.0), density, domain, largest=1e30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "seen to reach 1"),
        ({"largest": 0.5}, "above largest=0.5"),
        ({"lipschitz": 1}, "above lipschitz=1"),
        ({"largest": 1, "density": lambda t: 1.0}, "return m values"),
        ({"largest": 1, "density": lambda t: np.sqrt(t[:, 0] - 1)}, "density is nan"),
        ({"largest": 1, "domain": [(0, math.inf), (0, 1)]}, "give a distribution"),
        ({"lipschitz": 9, "domain": [stats.norm(), (0, 1)]}, "Pass largest instead"),
        ({"largest": 1, "points": [[0, 0]], "masses": [1, 2]}, "one for each point"),
        ({"largest": 1, "distributions": [(1, 3)]}, "3 axes"),
        ({"largest": 1, "kernel": Gaussian()}, "has no lengths"),
    ],
)
def test_bad_integrals_say_what_to_do(options, message):
    arguments = {"kernel": Gaussian(1.0), "density": ripple, "domain": [(0, 2), (0, 1)]} | options
    with pytest.raises(ValueError, match=message):
        koksma.compress(KernelIntegral(**arguments), n=5, cells=256)


def test_a_tolerance_below_the_discretization_names_one_that_works():
    integral = KernelIntegral(Gaussian(1.0), ripple, [(0, 2), (0, 1)], largest=1)
    with pytest.raises(ValueError, match="may miss this integral by") as refusal:
        koksma.compress(integral, tol=1e-6, cells=256)
    reachable = float(re.search(r"a tol of (\S+) or more", str(refusal.value))[1])
    assert koksma.compress(integral, tol=reachable, cells=256).error <= reachable


def test_the_error_covers_points_that_doubles_cannot_tell_apart():
    start, steps = 1e15, np.arange(9) / 8
    integral = KernelIntegral(Gaussian(0.1), distributions=[(1, [(start, start + 1)])])
    result = koksma.compress(integral, n=30, cells=4096)
    exact = (
        0.1
        * math.sqrt(2 * math.pi)
        * (stats.norm.cdf(10 * steps) - stats.norm.cdf(10 * steps - 10))
    )
    assert 0.005 < np.abs(result.model.predict(start + steps) - exact).max() <= result.error


def test_the_model_keeps_the_assumptions_of_every_compression(tmp_path):
    wave = koksma.KernelIntegral(
        koksma.Gaussian(0.5), lambda t: np.sin(t[:, 0]), [(0, 6)], lipschitz=1
    )
    first = koksma.compress(wave, n=8, cells=256)
    second = koksma.compress(first.model, n=4)
    assert (len(first.assumptions), second.assumptions) == (2, ())
    second.model.save(tmp_path / "model")
    assert koksma.load(tmp_path / "model").compression_assumptions == first.assumptions
