"""The runs that most reduce a model's posterior variance, averaged over the inputs."""

import numpy as np

from .._arrays import Array
from .._inputs import Inputs
from .._posterior import Posterior
from .._progress import Progress
from .._sites import Sites
from .._system import System, smallest_ridge
from .latin_design import sobol_points
from .refinement import MOST_ROWS, refine

MOST_RUNS = 2000

_RUNS_PER_UPDATE = 32
_EDGE = 1e-4
"""No run lies further into a tail than this probability."""


def _probes_and_candidates(
    rows: int, inputs: Inputs, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return points that stand for the inputs, and points to choose from."""
    probes, candidates = (2048, 4096) if rows <= 400 else (4096, 8192)
    if inputs.draws is not None:
        return rng.permutation(inputs.draws)[:probes], rng.permutation(inputs.draws)[:candidates]
    levels = sobol_points(candidates, inputs.dimension, rng)
    # A model is least sure near the edges, so most candidates are drawn toward them.
    for start in (candidates // 4, candidates // 2):
        levels[start:] = np.sin(np.pi / 2 * levels[start:]) ** 2
    return (
        inputs.quantiles(sobol_points(probes, inputs.dimension, rng)),
        inputs.quantiles(levels.clip(_EDGE, 1 - _EDGE)),
    )


def informative_runs(
    count: int,
    inputs: Inputs,
    posterior: Posterior,
    pending: Array,
    rng: np.random.Generator,
    report: Progress,
) -> Array:
    """Choose greedily, then refine. `pending` runs that the model lacks count as made."""
    report(0, "Choosing runs")
    kernel, sites = posterior.kernel, posterior.sites
    row_ridges = posterior.ridges.mean(axis=1)
    # A model that is nearly all noise would put every run in one place.
    row_ridges /= max(float(np.median(row_ridges)), 1)
    new_ridge = float(np.median(row_ridges))
    merged = Sites.find(np.vstack([sites.points, pending]))
    ridge = np.full(len(merged), new_ridge)
    ridge[: len(sites)] = sites.merge(row_ridges, row_ridges)[1]
    system = System.factorize(kernel, merged.points, ridge, posterior.offset)
    new_ridge = max(new_ridge, 4 * smallest_ridge(len(merged) + count))

    probes, candidates = _probes_and_candidates(count + len(merged), inputs, rng)
    runs = candidates[_choose(count, system, new_ridge, probes, candidates)]
    # Draws stay as they are: the space between them may hold no valid input.
    if inputs.draws is not None or len(merged) + count > MOST_ROWS:
        return runs
    report(0.5, "Refining the runs")
    box = inputs.quantiles(np.tile([[_EDGE], [1 - _EDGE]], inputs.dimension))
    return refine(runs, box, system, new_ridge, probes)


def _choose(
    count: int, system: System, new_ridge: float, probes: Array, candidates: Array
) -> list[int]:
    """Return the candidates that, one after another, take most variance from the probes."""
    at_probes, at_candidates = (
        system.native.explained(system.cross(x)) for x in (probes, candidates)
    )
    kernel = system.kernel
    # Covariances are the kernel plus left @ right.T. Each chosen run adds a column to both.
    known = at_candidates.white.shape[1] + 1
    left = np.zeros((known + count, len(candidates)))
    left[:known] = np.vstack([at_candidates.white.T, at_candidates.offset_share])
    signs = np.full(known + count, -1.0)
    signs[known - 1] = 1
    across = kernel(candidates, probes)
    across += left[:known].T @ np.vstack([-at_probes.white.T, at_probes.offset_share])
    variances = kernel._diagonal(candidates) + signs[:known] @ left[:known] ** 2

    picks: list[int] = []
    for first in range(0, count, _RUNS_PER_UPDATE):
        spreads = np.einsum("cp,cp->c", across, across)
        steps = np.zeros((min(_RUNS_PER_UPDATE, count - first), len(probes)))
        recent = left[known + first :][: len(steps)]
        for k in range(len(steps)):
            gains = spreads / (np.maximum(variances, 0) + new_ridge)
            if new_ridge < 1e-8 and len(picks) < len(candidates):  # An exact run needs no repeat.
                gains[picks] = -np.inf
            picks.append(pick := int(gains.argmax()))
            scale = np.sqrt(max(variances[pick], 0) + new_ridge)
            used = left[: known + first + k]
            covariances = (
                kernel(candidates[[pick]], candidates)[0]
                + (signs[: len(used)] * used[:, pick]) @ used
            )
            step = (across[pick] - recent[:, pick] @ steps) / scale
            overlaps = across @ step - (steps @ step) @ recent
            steps[k], recent[k] = step, covariances / scale
            spreads += recent[k] * (recent[k] * (step @ step) - 2 * overlaps)
            variances -= recent[k] ** 2
        across -= recent.T @ steps
    return picks
