"""The allowances for rounding, against 60 digits on matrices that are singular in doubles."""

import math
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np
import pytest

import koksma
from koksma._certifying.consistency import smallest_norm
from koksma._certifying.dense import DenseEnclosures
from koksma._certifying.enclosure import NoiseLimit
from koksma._certifying.low_rank import LowRankEnclosures
from koksma._certifying.rounding import distance_bound, entry_error, norm_range, prediction_error
from koksma._certifying.sample import Sample
from koksma._noise import Noise

pytestmark = pytest.mark.core
mp = mpmath.mp.clone()
mp.dps = 60
N = 20


@dataclass(frozen=True)
class Case:
    nu: float
    length: float
    d: int
    origin: float = 0.0
    """Of the points."""
    offset: float = 0.0
    """Of the function."""

    @property
    def kernel(self) -> Any:
        if self.nu == math.inf:
            return koksma.Gaussian(self.length)
        return koksma.Matern(self.nu, self.length)

    def points(self, count: int, seed: int) -> Any:
        """Pairs of them nearly coincide."""
        points = np.random.default_rng(seed).random((count, self.d))
        points[1:6:2] = points[:6:2] + np.array([[1e-3], [1e-6], [1e-9]])
        return self.origin + points

    def exact(self, X: Any, Z: Any) -> Any:
        def value(x: Any, z: Any) -> Any:
            r = mp.norm([mp.mpf(a) - b for a, b in zip(x, z, strict=True)]) / self.length
            if self.nu == math.inf:
                return mp.exp(-(r**2) / 2)
            s = mp.sqrt(2 * self.nu) * r
            return mp.exp(-s) * {0.5: 1, 2.5: 1 + s + s**2 / 3}[self.nu]

        return mp.matrix([[value(x, z) for z in Z] for x in X])

    def solver(self, X: Any, ridge: Any) -> Any:
        """Return the inverse of the bordered matrix, whose last row gives the offset."""
        system = mp.ones(N + 1)
        system[:N, :N], system[N, N] = self.exact(X, X) + ridge * mp.eye(N), 0
        return system**-1


CASES = [
    Case(math.inf, 3.0, 1),
    Case(math.inf, 20.0, 3, offset=1e4),
    Case(2.5, 200.0, 2, origin=1e3),
    Case(0.5, 1e6, 1, offset=-3),
]


def with_ones(matrix):
    return mp.matrix([*matrix.tolist(), [1] * matrix.cols])


@pytest.mark.parametrize("case", CASES)
def test_entries_predictions_and_norms(case):
    X, Z = case.points(N, 0), case.points(8, 1)
    weights = np.linalg.solve(case.kernel(X) + 1e-13 * np.eye(N), np.cos(np.arange(N)))
    gram, c = case.exact(X, X), mp.matrix(weights)
    assert max(map(abs, gram - mp.matrix(case.kernel(X)))) <= entry_error(case.kernel, X)

    model = koksma.Model(case.kernel, X, weights, case.offset)
    misses = case.exact(Z, X) * c + case.offset - mp.matrix(model.predict(Z))
    assert max(map(abs, misses)) <= prediction_error(model, Z)
    low, high = norm_range(model)
    assert low <= mp.sqrt((c.T * gram * c)[0]) <= high
    other = koksma.Model(case.kernel, X[::-1], weights[::-1] * (1 + 1e-9))
    change = c - mp.matrix(other.weights[::-1])
    assert mp.sqrt((change.T * gram * change)[0]) <= distance_bound(model, other)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("alpha", [0, 1e-11, 1e-6, 1e4])
def test_the_dense_ellipsoid_holds_the_exact_one(case, alpha):
    X, Z = case.points(N, 0), case.points(8, 1)
    y, limit = case.offset + case.kernel(X, Z[7:])[:, 0], NoiseLimit(1e-9)
    enclosure = DenseEnclosures(case.kernel, Sample(X, y, Noise.parse(0, N, 1))).at(alpha)
    inverse = case.solver(X, N * mp.mpf(enclosure.alpha))
    right, values = with_ones(case.exact(X, Z)), mp.matrix([*y, 0])
    covariance = case.exact(Z, Z) - right.T * inverse * right
    square = 1 + mp.mpf(limit.delta) ** 2 / enclosure.alpha - (values.T * inverse * values)[0]

    reach = enclosure.reach(Z, np.zeros(8), 0, limit)
    assert reach.size.radius(1) ** 2 >= square
    assert all(reach.spreads[i] ** 2 >= covariance[i, i] for i in range(8))
    matrix, error = enclosure.covariance(Z, np.arange(8), np.ones(8))
    excess = mp.matrix(np.array([*map(matrix.times, np.eye(8))])) - covariance
    # At a large α, the radius carries the allowance for the offset's variance.
    allowance = 8 * error + 8 * reach.size.rounding * matrix.largest_diagonal()
    assert min(mp.eigsy(excess, eigvals_only=True)) >= -allowance


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("low_rank", [False, True])
@pytest.mark.parametrize("ridge", [1e-18, 1e-13, 1e-9])
def test_the_band_holds_the_function_that_is_worst_at_a_point(case, low_rank, ridge):
    X, Z = case.points(N, 0), case.points(8, 1)[7:]
    right = with_ones(case.exact(X, Z))
    solved = case.solver(X, mp.mpf(ridge)) * right
    # This function is ridge·solved on the rows, and its norm is at most √peak.
    peak = 1 - (right.T * solved)[0]
    norm = mp.sqrt(peak - ridge * mp.norm(solved[:N, 0]) ** 2)
    y = np.array([float(case.offset + ridge * solved[i] / norm) for i in range(N)])
    sample = Sample(X, y, Noise.parse(0, N, 1))
    limit = NoiseLimit(sample.delta(0))
    family = (
        LowRankEnclosures(case.kernel, sample, 0)
        if low_rank
        else DenseEnclosures(case.kernel, sample)
    )
    assert smallest_norm(family, limit) <= 1
    for alpha in (0, 1e-11, 1e-6, 1e4):
        reach = family.at(alpha).reach(Z, np.array([case.offset]), 0, limit)
        around_the_center = reach.widths(1)[0] - abs(reach.gaps[0])
        assert abs(peak / norm - reach.gaps[0]) <= around_the_center


@pytest.mark.parametrize("case", CASES)
def test_the_smallest_norm_of_a_translate_is_at_most_one(case):
    X = case.points(N, 0)
    y = np.array([float(case.offset + value) for value in case.exact(X, X[:1])])
    sample = Sample(X, y, Noise.parse(0, N, 1))
    limit = NoiseLimit(sample.delta(0))
    for family in DenseEnclosures(case.kernel, sample), LowRankEnclosures(case.kernel, sample, 0):
        assert smallest_norm(family, limit) <= 1


def test_the_mean_of_many_replicates_is_within_the_allowance():
    y = np.concatenate([[0.0], np.full(100_000, 0.1)])
    sample = Sample(np.zeros((len(y), 1)), y, Noise.parse(koksma.RmsBound(1), len(y), 1))
    assert abs(sample.site_means[0] - mp.mpf(0.1) * 100_000 / len(y)) <= sample.rounding
