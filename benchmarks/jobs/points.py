"""Discrepancies and designs. The size is the number of points."""

from functools import partial

import koksma
from contest import Contest, Job, Peer
from problems import Array, cube

TITLE = "Discrepancy and design"


def _scipy(n: int, d: int, method: str) -> Job:
    from scipy.stats import qmc

    workers = -1 if n > 300 else 1
    if method == "L2-star":
        return partial(qmc.discrepancy, cube(n, d), method=method, workers=workers)
    points = cube(n, d)
    return lambda: qmc.discrepancy(points, method=method, workers=workers) ** 0.5


def _discrepancy(kind: str, method: str, d: int, sizes: list[int], largest: int) -> Contest:
    return Contest(
        f"{kind.capitalize()} discrepancy, d = {d}",
        sizes,
        lambda n: partial(koksma.discrepancy, cube(n, d), kind=kind),
        [Peer("SciPy", partial(_scipy, d=d, method=method), largest)],
        values=lambda n, value: value,
    )


def _random_cd(n: int) -> Job:
    from scipy.stats import qmc

    return lambda: qmc.LatinHypercube(7, optimization="random-cd", rng=0).random(n)


def _centered(n: int, points: Array) -> float:
    return koksma.discrepancy(points, kind="centered")


CONTESTS = [
    _discrepancy("star", "L2-star", 6, [10, 100, 3000, 30_000, 300_000], 30_000),
    _discrepancy("centered", "CD", 13, [10, 100, 3000, 30_000], 30_000),
    _discrepancy("wraparound", "WD", 6, [100, 3000, 30_000], 30_000),
    Contest(
        "Design, d = 7",
        [15, 150, 1500],
        lambda n: partial(koksma.design, n, 7, rng=0),
        [Peer("SciPy random-cd", _random_cd)],
        error=_centered,
    ),
]
