"""Keeps the rows of Dask collections in one order.

A shuffle, as in `merge` or `sort_values`, orders its rows differently on each computation, and
Dask's optimizer gives each selection of columns its own shuffle. Collections can therefore be
paired by position only if they are computed in one graph, from the same shuffle tasks.
"""

import importlib
import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ._machine import require_memory

_SHUFFLE_TASK = re.compile(r"(disk|p2p|simple|task)shuffle|hashjoinp2p|broadcastjoin")


def is_dask(values: object) -> bool:
    """Return whether this is a Dask collection, and not a wrapper such as an xarray array."""
    return hasattr(values, "__dask_graph__") and hasattr(values, "to_delayed")


def dask_module(module: str = "dask") -> Any:
    return importlib.import_module(module)


def is_dask_array(values: object) -> bool:
    return is_dask(values) and isinstance(values, dask_module("dask.array").Array)


def is_dask_frame(values: object) -> bool:
    """Return whether this is a Dask frame, series or index."""
    return is_dask(values) and hasattr(type(values), "expr") and getattr(values, "ndim", 0) > 0


def _find_shuffles(keys: Iterable[Any]) -> frozenset[str]:
    """Return the names of the tasks that determine the order of the rows."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    return frozenset(filter(_SHUFFLE_TASK.search, names))


def is_shuffled(collection: Any) -> bool:
    return bool(_find_shuffles(collection.__dask_graph__() or ()))


def require_stable_order(collection: Any, name: str) -> None:
    if is_shuffled(collection):
        raise ValueError(
            f"{name} comes from a Dask shuffle, such as merge or sort_values, so its row order "
            "changes between computations. Call persist() or compute() on the frame before "
            "selecting its columns."
        )


def _split_frames(
    frames: Mapping[str, Any], optimize: bool
) -> tuple[dict[str, Any], dict[str, frozenset[str]]]:
    """Return each frame's delayed partitions, which share one graph, and its shuffles."""
    if not frames:
        return {}, {}
    joint = dask_module("dask.base").collections_to_expr([*frames.values()])
    joint = joint.optimize() if optimize else joint.lower_completely()
    tasks, layer = joint.__dask_graph__(), f"koksma-{os.urandom(16).hex()}"
    graph = dask_module("dask.highlevelgraph").HighLevelGraph.from_collections(layer, tasks)
    Delayed, cull = dask_module("dask.delayed").Delayed, dask_module("dask.optimization").cull
    partitions, shuffles = {}, {}
    for name, keys in zip(frames, joint.__dask_keys__(), strict=True):
        partitions[name] = [Delayed(key, graph, layer=layer) for key in keys]
        shuffles[name] = _find_shuffles(cull(tasks, keys)[0])
    return partitions, shuffles


def split_together(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the delayed partitions of each Dask collection, with one row order in any one graph.

    Each table has one entry per row. Those in memory are only checked. An array's partitions are
    nested lists, with one level per axis.
    """
    frames, partitions, shuffles = {}, {}, dict.fromkeys(tables, frozenset[str]())
    for name, values in tables.items():
        if is_dask_frame(values):
            frames[name] = values
        elif is_dask_array(values):
            # Optimizing each array alone would duplicate the tasks that they share.
            partitions[name] = values.to_delayed(optimize_graph=False).tolist()
            shuffles[name] = _find_shuffles(values.__dask_graph__())
        elif is_dask(values):
            raise TypeError(f"{name} is {values!r:.60}. Pass a Dask array, frame or series.")
    # Optimized frames read only the columns that they use, but may get separate shuffles.
    for optimize in (True, False):
        frame_partitions, frame_shuffles = _split_frames(frames, optimize)
        shuffles |= frame_shuffles
        if len({*shuffles.values()}) <= 1:
            return partitions | frame_partitions
    shuffled = max(shuffles, key=lambda name: len(shuffles[name]))
    other = next(name for name in shuffles if shuffles[name] != shuffles[shuffled])
    raise ValueError(
        f"{shuffled} comes from a Dask shuffle, such as merge or sort_values, that {other} does "
        "not share, so their rows cannot be paired. Pass columns of one Dask frame, without "
        ".values or to_dask_array(), or call persist() on that frame before selecting them."
    )


def compute_together(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Return the Dask collections among the tables, computed in memory with one row order."""
    results = {}
    for name, partitions in split_together(tables).items():
        values = tables[name]
        if is_dask_array(values) and not math.isnan(values.nbytes):
            require_memory(2 * values.nbytes, f"Computing {name}", "Pass fewer rows at a time.")
        concatenate, arguments = values.__dask_postcompute__()
        results[name] = dask_module().delayed(concatenate)(partitions, *arguments)
    return dict(zip(results, dask_module().compute(*results.values()), strict=True))


def compute_alone(collection: Any, name: str) -> Any:
    """Compute a collection whose rows may be paired later, which needs a reproducible order."""
    if isinstance(ndim := getattr(collection, "ndim", None), int) and ndim == 0:
        return collection.compute()
    require_stable_order(collection, name)
    return compute_together({name: collection})[name]
