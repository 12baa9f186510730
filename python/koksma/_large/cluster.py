"""Dask arrays and frames. Their partitions go through the same code as one machine's chunks."""

import contextlib
import functools
import itertools
import math
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Array, rows_from
from .._dask_graphs import (
    dask_module,
    is_dask,
    is_dask_array,
    is_dask_frame,
    is_shuffled,
    split_together,
)
from .._frames import as_ndarray, as_table, get_index, take_rows
from .._inputs import Inputs
from .._native import thread_count
from .._pairing import (
    IndexChecksum,
    as_lazy_tables,
    compute_index_checksum,
    require_same_label_order,
)
from .._progress import Progress, quiet
from .table import Job, T, Table, add_up, require_same_rows, with_shape_if_per_row

if TYPE_CHECKING:
    from .._model import Model

_PARTS_PER_SUM = 8


def task_slots() -> int:
    """Return how many tasks the active client, or else this machine, can run at once."""
    if "distributed" in sys.modules:
        with contextlib.suppress(ValueError):  # There is no client.
            return sum(dask_module("distributed").default_client().nthreads().values())
    return thread_count()


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def on_one_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Dask runs a task per core, so a task must not start threads of its own."""
    with _thread_pools().limit(limits=1):
        return function(*arguments)


@dataclass(frozen=True)
class Partitions:
    """The row-wise parts of a Dask collection, or an array in memory as a single part."""

    parts: Sequence[Any]
    ends: Sequence[int]

    def __len__(self) -> int:
        return self.ends[-1]

    def between(self, start: int, end: int) -> Any:
        """Return rows that lie within one part."""
        index = int(np.searchsorted(self.ends, start, side="right"))
        first, part = self.ends[index - 1] if index else 0, self.parts[index]
        if (start, end) == (first, self.ends[index]):
            return part
        take = dask_module().delayed(_take_part_rows) if is_dask(part) else _take_part_rows
        return take(part, slice(start - first, end - first))


def _take_part_rows(part: Any, rows: slice) -> Any:
    return take_rows(as_table(part, "A partition"), rows)


def _chunk_by_rows(values: Any, name: str) -> Any:
    """Return the table as a Dask frame, or as an array whose chunks hold whole rows."""
    if is_dask(values) and not is_dask_array(values):
        return values
    values = values if hasattr(values, "shape") else as_ndarray(values, name)
    if not values.shape:
        raise ValueError(f"{name} is a single number. Pass an array with one entry per row.")
    if is_dask(values):
        if any(math.isnan(size) for sizes in values.chunks[1:] for size in sizes):
            values = values.copy().compute_chunk_sizes()
        if max(values.numblocks[1:], default=1) > 1:
            values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    return values


def _checksum_part_index(part: Any) -> IndexChecksum:
    return compute_index_checksum(as_table(part, "A partition").index)


def partition_tables(tables: Mapping[str, Any]) -> list[Partitions]:
    """Split tables with one entry per row, so that their rows correspond in any one graph."""
    tables = {name: _chunk_by_rows(values, name) for name, values in as_lazy_tables(tables).items()}
    nested_parts, delayed = split_together(tables), dask_module().delayed
    parts, lengths, checksums = {}, {}, {}
    indexed = [name for name, v in tables.items() if is_dask_frame(v) or get_index(v) is not None]
    for name, values in tables.items():
        if is_dask(values):
            parts[name] = [*dask_module("dask.core").flatten(nested_parts[name])]
            is_known = is_dask_array(values) and not math.isnan(values.shape[0])
            lengths[name] = values.chunks[0] if is_known else [*map(delayed(len), parts[name])]
        else:
            parts[name], lengths[name] = [values], [values.shape[0]]
        if name in indexed and len(indexed) > 1:
            checksum = delayed(_checksum_part_index) if is_dask(values) else _checksum_part_index
            checksums[name] = [*map(checksum, parts[name])]
    lengths, checksums = dask_module().compute(lengths, checksums)
    require_same_label_order(
        {name: functools.reduce(IndexChecksum.append, sums) for name, sums in checksums.items()}
    )
    return [Partitions(parts[name], [*itertools.accumulate(lengths[name])]) for name in tables]


def aligned(tables: Sequence[Partitions]) -> Iterator[tuple[int, list[Any]]]:
    """Cut tables of equal length wherever any is cut. Yields the first row and the parts."""
    cuts = sorted({0, *(end for table in tables for end in table.ends)})
    for start, end in itertools.pairwise(cuts):
        yield start, [table.between(start, end) for table in tables]


def shared(value: object) -> Any:
    """Put a value in the graph once, for all tasks to use."""
    return dask_module().delayed(value, traverse=False, name=f"koksma-{uuid.uuid4().hex}")


def _reduce_part(work: tuple[Job[T], Table], start: int, *parts: Any) -> T:
    job, blank = work
    X, y, *noise = map(as_table, parts, ("X", "y", "noise"))
    table = replace(blank, X=X, y=y, noise=noise[0] if noise else blank.noise, start=start)
    return on_one_thread(table.total, job)


class ClusterTable:
    """A `Source` whose rows stay with the workers."""

    def __init__(self, X: Any, y: Any, noise: Any, inputs: Inputs | None, missing: str) -> None:
        noise, self.has_row_noise = with_shape_if_per_row(as_lazy_tables({"noise": noise})["noise"])
        named = {"X": X, "y": y} | ({"noise": noise} if self.has_row_noise else {})
        self._tables = partition_tables(named)
        for name, table in zip(named, self._tables, strict=True):
            require_same_rows(len(self), len(table), name)
        if len(self) == 0:
            raise ValueError("X is empty. Pass at least one point.")
        noise = None if self.has_row_noise else dask_module().compute(noise, traverse=False)[0]
        self._blank = Table(None, None, noise, self.has_row_noise, inputs, missing)

    def __len__(self) -> int:
        return len(self._tables[0])

    def total(self, job: Job[T], report: Progress = quiet, step: str = "") -> T:
        report(0, step)
        work = shared((job, self._blank))
        sums = [
            dask_module().delayed(_reduce_part)(work, start, *parts)
            for start, parts in aligned(self._tables)
        ]
        while len(sums) > 1:
            groups = (sums[i : i + _PARTS_PER_SUM] for i in range(0, len(sums), _PARTS_PER_SUM))
            sums = list(map(dask_module().delayed(add_up), groups))
        return sums[0].compute()


def _predict_part(model: "Model", start: int, part: Any, return_std: bool) -> Array:
    with rows_from(start):
        return np.asarray(on_one_thread(model.predict, part, return_std))


def _predict_frame_part(part: Any, model: "Model", return_std: bool) -> Any:
    """Return a frame with the index of `part`: a column for each mean, then for each std."""
    import pandas as pd

    results = _predict_part(model, 0, part, return_std)
    blocks = results if return_std else [results]
    return pd.DataFrame(np.column_stack([*blocks]), index=part.index).rename(columns=str)


def _predict_shuffled_frame(model: "Model", X: Any, return_std: bool) -> Any:
    """Return Dask series or frames, which Dask computes from the same shuffle as the other columns.

    An array would carry its own shuffle, and so its own row order.
    """
    outputs = model._contents.outputs
    labels = [str(j) for j in range(outputs * (1 + return_std))]
    meta = dict.fromkeys(labels, np.float64)
    table = X.map_partitions(_predict_frame_part, shared(model), return_std, meta=meta)
    names = model.targets or [None if outputs == 1 else k for k in range(outputs)]
    results = [
        table[block[0]].rename(names[0])
        if outputs == 1
        else table[block].rename(columns=dict(zip(block, names, strict=True)))
        for block in (labels[start : start + outputs] for start in range(0, len(labels), outputs))
    ]
    return tuple(results) if return_std else results[0]


def predict_lazily(model: "Model", X: Any, return_std: bool) -> Any:
    """Return Dask collections, with a part for each partition of X."""
    model.predict(np.empty((0, model._contents.dimension)), return_std)  # type: ignore[call-overload]
    if is_dask_frame(X) and is_shuffled(X):
        return _predict_shuffled_frame(model, X, return_std)
    [partitions], outputs = partition_tables({"X": X}), model._contents.outputs
    lead, tail = (2,) * return_std, (outputs,) * (outputs > 1)
    shared_model, spans = shared(model), itertools.pairwise([0, *partitions.ends])
    chunks = [
        dask_module("dask.array").from_delayed(
            dask_module().delayed(_predict_part)(shared_model, start, part, return_std),
            (*lead, end - start, *tail),
            np.float64,
        )
        for (start, end), part in zip(spans, partitions.parts, strict=True)
    ]
    result = dask_module("dask.array").concatenate(chunks, axis=len(lead))
    return (result[0], result[1]) if return_std else result
