"""Finds the most likely kernel family and parameters, with few full-size factorizations.

The families race on nested random subsets of the sites, each twice the size of the last. A family
starts each round from its last optimum, and leaves the race once it falls far behind.
"""

from collections.abc import Callable, Sequence

from .._native import core
from .problem import Problem
from .race import GAP_TO_STAY, Race
from .warp_search import with_warps

MOST_TUNING_SITES = 4096

_GAP_FOR_LAST_ROUND = 3.0
_MOST_SITES_FOR_CHOOSING_WARPS = 900


def _subset_sizes(sites: int, dimension: int) -> list[int]:
    sizes = [min(sites, MOST_TUNING_SITES)]
    while sizes[0] // 2 >= max(70, 8 * dimension):
        sizes.insert(0, sizes[0] // 2)
    return sizes


def search(
    problem: Problem, families: Sequence[float], may_warp: bool, progress: Callable[[int], None]
) -> Race:
    """Return the last round. `families` are smoothnesses, in order.

    `progress` is told the size of each subset as its round begins.
    """
    sizes = _subset_sizes(*problem.points.shape)
    warp_size = max([size for size in sizes if size <= _MOST_SITES_FOR_CHOOSING_WARPS] or sizes[:1])
    may_warp = may_warp and warp_size >= 10 * problem.lengths + 10
    earlier: dict[float, core.Optimum] = {}
    entrants = [families[len(families) // 2]]
    warped: list[int] = []
    for rounds_left, size in zip(reversed(range(len(sizes))), sizes, strict=True):
        progress(size)
        race = Race(problem, size, not rounds_left, warped, earlier)
        gap = (0.0, _GAP_FOR_LAST_ROUND, GAP_TO_STAY)[min(rounds_left, 2)]
        race.enter(entrants[0], gap)
        race.restart_if_autocorrelated()
        if size == sizes[0]:
            race.enter_neighbours(families, gap)
        if may_warp and size == warp_size and (better := with_warps(race)):
            race, earlier, warped = better, {}, better.warped
            # A warp makes the function smoother, and so gives rougher families no new chance.
            roughest = min(race.leader, *entrants)
            race.enter_neighbours([nu for nu in families if nu >= roughest], gap)
        else:
            for nu in entrants[1:]:
                race.enter(nu, gap)
            if rounds_left == 1:
                race.enter_neighbours(families, gap)
        earlier = earlier | race.results
        entrants = sorted((nu for nu in race.results if race.gap(nu) <= gap), key=race.gap)
    return race
