"""Standard test functions on the unit cube, and seeded samples of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def _in_box(u: Array, *box: tuple[float, float]) -> Array:
    low, high = np.transpose(box)
    return (low + u * (high - low)).T


def borehole(u: Array) -> Array:
    rw, r, tu, hu, tl, hl, length, kw = _in_box(
        u, (0.05, 0.15), (100, 50_000), (63_070, 115_600), (990, 1110),
        (63.1, 116), (700, 820), (1120, 1680), (9855, 12_045),
    )  # fmt: skip
    log_ratio = np.log(r / rw)
    resistance = 1 + 2 * length * tu / (log_ratio * rw**2 * kw) + tu / tl
    return 2 * np.pi * tu * (hu - hl) / (log_ratio * resistance)


def piston(u: Array) -> Array:
    mass, area, v0, spring, p0, ambient, t0 = _in_box(
        u, (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000),
        (90_000, 110_000), (290, 296), (340, 360),
    )  # fmt: skip
    force = p0 * area + 19.62 * mass - spring * v0 / area
    gas = p0 * v0 * ambient / t0
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * gas) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * gas / volume**2))


def ishigami(u: Array) -> Array:
    a, b, c = np.pi * (2 * u.T - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def franke(u: Array) -> Array:
    a, b = 9 * u.T
    return (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def friedman(u: Array) -> Array:
    """Five of the ten inputs have no effect."""
    a, b, c, d, e = u.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def wing_weight(u: Array) -> Array:
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = _in_box(
        u, (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45),
        (0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08),
    )  # fmt: skip
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    loads = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loads + area * paint


def branin(u: Array) -> Array:
    a, b = _in_box(u, (-5, 10), (0, 15))
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def kink(u: Array) -> Array:
    a, b, c = u.T
    return np.abs(a - b) + np.maximum(c - 0.6, 0)


def reactor(u: Array) -> Array:
    """The concentration of B in a batch reaction A → B → C, with Arrhenius rates."""
    kelvin, hours, first_energy, second_energy, catalyst, feed = _in_box(
        u, (320, 360), (0.5, 3), (4000, 6000), (6000, 9000), (1.5, 3), (0.8, 1.2)
    )
    heat = 1 / 340 - 1 / kelvin
    first, second = catalyst * np.exp(first_energy * heat), 0.3 * np.exp(second_energy * heat)
    return feed * first / (first - second) * (np.exp(-second * hours) - np.exp(-first * hours))


def two_link_arm(u: Array) -> Array:
    """The reach of a two-link arm, plus half the height of its tip."""
    upper, lower, shoulder, elbow = _in_box(u, (0.2, 1), (0.2, 1), (0, np.pi), (0, 2 * np.pi))
    tip = upper * np.exp(1j * shoulder) + lower * np.exp(1j * (shoulder + elbow))
    return np.abs(tip) + tip.imag / 2


FUNCTIONS: dict[str, tuple[Callable[[Array], Array], int]] = {
    "borehole": (borehole, 8),
    "piston": (piston, 7),
    "ishigami": (ishigami, 3),
    "franke": (franke, 2),
    "friedman": (friedman, 10),
    "wing weight": (wing_weight, 10),
    "branin": (branin, 2),
    "kink": (kink, 3),
}
HELD_OUT = {"reactor": (reactor, 6), "arm": (two_link_arm, 4)}
"""For the contests alone. No default may be tuned on these."""


@dataclass(frozen=True)
class Split:
    """Rows to fit, and rows to measure the error on."""

    X: Array
    y: Array
    X_test: Array
    y_test: Array

    def error(self, predict: Callable[[Array], Array]) -> float:
        return float(np.sqrt(np.mean((predict(self.X_test) - self.y_test) ** 2)))


def cube(n: int, d: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).random((n, d))


def cloud(n: int, d: int) -> Array:
    """Draw from a mixture of eight normal distributions."""
    rng = np.random.default_rng(d)
    return (
        rng.standard_normal((n, d)) / 2 + 1.5 * rng.standard_normal((8, d))[rng.integers(8, size=n)]
    )


def sample(name: str, n: int, noise: float, seed: int = 0) -> Split:
    """Draw n random runs. `noise` is a share of the function's standard deviation."""
    function, d = (FUNCTIONS | HELD_OUT)[name]
    rng = np.random.default_rng(seed)
    X, X_test = rng.random((n, d)), rng.random((5000, d))
    y_test = function(X_test)
    y = function(X) + noise * y_test.std() * rng.standard_normal(n)
    return Split(X, y, X_test, y_test)
