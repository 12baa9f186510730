"""The discrepancy of points that lie on a Dask cluster.

The squared discrepancy Q is a quadratic function of the points' weights. So for B blocks of points
it is the sum of Q over all pairs of blocks, less B − 2 times that over single blocks, plus a
multiple of Q for no points. Each term is an ordinary discrepancy, kept as an exact fraction.
"""

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from .._arrays import Array, counted
from .._dask_graphs import dask_module
from .._inputs import Inputs
from .._large.cluster import aligned, on_one_thread, partition_tables, shared, task_slots
from .._progress import progress_bar
from .kinds import in_range
from .space import Space, exact_sum

Part = tuple[Inputs, Array, Array]
"""The distribution, and some checked points with their weights."""

_MOST_BLOCK_ROWS = 2**21


def _term(space_for: Callable[[Inputs], Space], parts: list[Part]) -> Fraction:
    inputs, points, weights = zip(*parts, strict=True)
    with in_range(space := space_for(inputs[0])):
        terms = on_one_thread(space.square_terms, np.vstack(points), np.concatenate(weights))
        return exact_sum(terms)


def _checked(check: Callable[..., Part], count: int, start: int, *arrays: Any) -> Part:
    return check(*arrays, start=start, count=count)


def _combined(
    space_for: Callable[[Inputs], Space],
    first: Part,
    singles: list[Fraction],
    pairs: list[Fraction],
) -> float:
    blocks = len(singles)
    with in_range(space := space_for(first[0])):
        empty = (blocks - 1) * (blocks - 2) // 2 * space.double_mean
        return space.root(float(sum(pairs) - (blocks - 2) * sum(singles) + empty))


def cluster_discrepancy(
    points: Any, weights: Any, check: Callable[..., Part], space_for: Callable[[Inputs], Space]
) -> float:
    """`check` takes a partition's points, its weights if any, its `start` and the total `count`."""
    tables = partition_tables(
        {"points": points} | ({} if weights is None else {"weights": weights})
    )
    if (count := len(tables[0])) == 0:
        raise ValueError("points is empty. Pass at least one point.")
    if len(tables[-1]) != count:
        raise ValueError(
            f"weights has {len(tables[-1]):,} rows, for {counted(count, 'point')}. "
            "Pass one per point."
        )
    # Each point is summed once per block, so use no more blocks than keep the workers busy.
    wanted = max(math.ceil(count / _MOST_BLOCK_ROWS), math.ceil(math.sqrt(2 * task_slots())) + 1)
    delayed, check, space_for = dask_module().delayed, shared(check), shared(space_for)
    blocks = [
        [delayed(_checked)(check, count, start, *parts) for start, parts in group]
        for _, group in itertools.groupby(aligned(tables), lambda cut: cut[0] * wanted // count)
    ]
    singles = [delayed(_term)(space_for, block) for block in blocks]
    pairs = [delayed(_term)(space_for, a + b) for a, b in itertools.combinations(blocks, 2)]
    with progress_bar() as report:
        report(0, f"Summing over the pairs of {count:,} points")
        return float(delayed(_combined)(space_for, blocks[0][0], singles, pairs).compute())
