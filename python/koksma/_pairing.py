"""Checks that arguments with one entry per row, such as X and y, can be paired by position."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._dask_graphs import compute_together, is_dask
from ._frames import as_table, get_index, is_plain

_SAMPLED_LABEL_COUNT = 4096


class IndexChecksum(NamedTuple):
    """Checksums of a pandas index, modulo 2⁶⁴, which can be computed a partition at a time."""

    row_count: int
    unordered: int
    """The sum of the labels' hashes."""
    ordered: int
    """The sum of each label's hash times its position."""
    smallest_hashes: NDArray[np.uint64]
    """A sample of the labels, which overlaps that of an index with many of the same labels."""
    counter_ends: tuple[int, int] | None
    """The first and last label, if each label after the first is 0 or follows the previous one."""

    @property
    def is_default(self) -> bool:
        """Whether the labels count rows from 0. Dask's `reset_index` restarts in each partition."""
        return self.counter_ends is not None and self.counter_ends[0] == 0

    def append(self, other: "IndexChecksum") -> "IndexChecksum":
        if not (self.row_count and other.row_count):
            return self if self.row_count else other
        ordered = self.ordered + other.ordered + self.row_count * other.unordered
        left, right = self.counter_ends, other.counter_ends
        return IndexChecksum(
            self.row_count + other.row_count,
            (self.unordered + other.unordered) % 2**64,
            ordered % 2**64,
            _select_smallest(np.concatenate([self.smallest_hashes, other.smallest_hashes])),
            (left[0], right[1]) if left and right and right[0] in (0, left[1] + 1) else None,
        )


def _select_smallest(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    if len(hashes) <= _SAMPLED_LABEL_COUNT:
        return hashes
    return np.partition(hashes, _SAMPLED_LABEL_COUNT)[:_SAMPLED_LABEL_COUNT].copy()


def compute_index_checksum(index: Any) -> IndexChecksum:
    import pandas as pd

    counter_ends = None
    if index.dtype.kind in "iu" and len(index) and not index.hasnans:
        labels = index.to_numpy(np.int64)
        if ((np.diff(labels) == 1) | (labels[1:] == 0)).all():
            counter_ends = int(labels[0]), int(labels[-1])
    # Equal labels must have equal hashes, whatever their dtype.
    if index.dtype.kind in "iuf":
        index = index.astype(np.float64)
    elif isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        index = index.as_unit("us")
    hashes = pd.util.hash_pandas_object(index, index=False).to_numpy()
    ordered = int(hashes @ np.arange(len(hashes), dtype=np.uint64))
    sample = _select_smallest(hashes)
    return IndexChecksum(len(hashes), int(hashes.sum()), ordered, sample, counter_ends)


def require_same_label_order(checksums: Mapping[str, IndexChecksum]) -> None:
    """Refuse two indexes that share labels and differ. A default index shares all or none."""
    for (first_name, first), (name, second) in itertools.combinations(checksums.items(), 2):
        if first.row_count != second.row_count or first[:3] == second[:3]:
            continue
        if first.unordered == second.unordered:
            raise ValueError(
                f"The indexes of {first_name} and {name} hold the same labels in different orders, "
                "and rows are paired by position. Select both from one frame, or reorder one, as "
                f"in y.loc[X.index]. If the positions are right, pass {name} as a NumPy array."
            )
        has_shared_labels = np.isin(first.smallest_hashes, second.smallest_hashes).any()
        if has_shared_labels and not (first.is_default or second.is_default):
            raise ValueError(
                f"The indexes of {first_name} and {name} share only some of their labels, and rows "
                "are paired by position. Drop or sample rows in one frame, and select both from "
                f"it. If the positions are right, pass {name} as a NumPy array."
            )


def has_row_axis(values: Any) -> bool:
    """Return whether a Dask collection or a result of `as_table` has an entry for each row."""
    if isinstance(values, list | tuple | range):
        return len(values) != 1
    shape: tuple[Any, ...] = getattr(values, "shape", ())
    return (
        isinstance(shape, tuple) and bool(shape) and not (type(shape[0]) is int and shape[0] == 1)
    )


def as_lazy_tables(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Apply `as_table` to all but the Dask collections."""
    return {name: v if is_dask(v) else as_table(v, name) for name, v in tables.items()}


def compute_dask_tables(tables: Mapping[str, Any]) -> Mapping[str, Any]:
    """Replace the Dask collections by their values, which all have the same row order."""
    if not any(map(is_dask, tables.values())):
        return tables
    per_row = {name: v for name, v in as_lazy_tables(tables).items() if has_row_axis(v)}
    return {**tables, **compute_together(per_row)}


def pair_rows(**tables: Any) -> list[Any]:
    """Return `as_table` of each argument, after checking that their rows correspond."""
    if all(map(is_plain, tables.values())):
        return [*tables.values()]
    results = {name: as_table(values, name) for name, values in compute_dask_tables(tables).items()}
    indexes = {name: i for name, table in results.items() if (i := get_index(table)) is not None}
    pairs = itertools.combinations(indexes.values(), 2)
    if any(len(first) == len(second) and not first.equals(second) for first, second in pairs):
        require_same_label_order({n: compute_index_checksum(i) for n, i in indexes.items()})
    return [*results.values()]
