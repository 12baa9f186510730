import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import koksma

pytestmark = pytest.mark.core
S = [[0.25, 0.75], [0.75, 0.25]]


def subsets(d):
    return [list(u) for size in range(1, d + 1) for u in itertools.combinations(range(d), size)]


@pytest.mark.parametrize(
    ("points", "square"),
    [
        ([0.5], 1 / 12),
        ([0.25, 0.75], 1 / 48),
        ([[0.5, 0.5]], 71 / 288),
        ([[1, 1]], 7 / 9),
        ([[0.5, 0.5, 0.5]], 3775 / 6912),
        (S, 335 / 4608),
    ],
)
def test_exact_values(points, square):
    assert koksma.discrepancy(points) ** 2 == pytest.approx(square, rel=1e-14)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_matches_the_definition_with_repeats_and_boundary_points(d):
    points = np.random.default_rng(7).integers(5, size=(30, d)) / 4
    # The integrand is quadratic per axis between quarters, so two Gauss nodes are exact there.
    nodes = np.add.outer(np.arange(4), 0.5 + np.array([-1, 1]) / np.sqrt(12)).ravel() / 4
    expected = 0
    for axes in subsets(d):
        corners = np.array(list(itertools.product(nodes, repeat=len(axes))))
        inside = (points[:, axes] < corners[:, None]).all(axis=2).mean(axis=1)
        expected += np.mean((inside - corners.prod(axis=1)) ** 2)
    assert koksma.discrepancy(points) ** 2 == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("n", [1, 11, 96, 97, 500])
def test_is_the_sum_of_scipys_star_discrepancy_over_projections(n):
    points = np.random.default_rng(n).random((n, 4))
    expected = sum(qmc.discrepancy(points[:, u], method="L2-star") ** 2 for u in subsets(4))
    assert koksma.discrepancy(points) ** 2 == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("n", [50_000, 49_999])
def test_midpoints_keep_five_digits(n):
    points = np.random.default_rng(0).permutation((np.arange(n) + 0.5) / n)
    for ordering in (points, np.sort(points)):
        assert koksma.discrepancy(ordering) ** 2 * 12 * n**2 == pytest.approx(1, abs=5e-6)


def test_boxes_are_in_physical_units_and_matched_by_name():
    frame = pd.DataFrame({"b": [700, 300], "note": ["x", "y"], "a": [2.75, 4.25]})
    box = {"a": (2, 5), "b": (100, 900)}
    assert koksma.discrepancy(frame, box) == koksma.discrepancy(S) == koksma.discrepancy(S, 2)


@pytest.mark.parametrize(
    ("points", "inputs", "message"),
    [
        ([[0.5, 1.5]], None, "row 0, column 1 is 1.5, outside"),
        ([[0.5, 0.5], [np.nan, 0]], None, "row 1, column 0 is nan"),
        (np.empty((0, 2)), None, "empty"),
        (S, 3, r"shape \(n, 3\)"),
        (S, [(0, 1), (1, 0)], r"inputs\[1\].*low below high"),
        (S, [(0, 1), (0, np.inf)], r"inputs\[1\].*inf"),
        (S, (0, 1), r"inputs\[0\].*\(low, high\)"),
        (np.zeros((2, 3000)), None, "overflows"),
    ],
)
def test_bad_input_is_explained(points, inputs, message):
    with pytest.raises((ValueError, TypeError), match=message):
        koksma.discrepancy(points, inputs)


def test_small_plain_arrays_give_what_lists_give():
    points = np.random.default_rng(0).random((40, 6))
    for view in (points, points[::2, ::2], points[::-1], np.asfortranarray(points), points[:, :1]):
        assert koksma.discrepancy(view) == koksma.discrepancy(view.tolist())
    for fault, message in ((1 + 2**-52, "outside"), (-1e-300, "outside"), (np.nan, "is nan")):
        points[7, 3] = fault
        with pytest.raises(ValueError, match=f"row 7, column 3.*{message}"):
            koksma.discrepancy(points)
