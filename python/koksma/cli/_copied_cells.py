"""Finds a cell of earlier predictions that new predictions do not contain.

A user may type measurements or notes into the columns that `predict` copies from its table.
"""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._guards import unescape_formula
from ._tables import text


class Cell(NamedTuple):
    line: int
    name: str
    value: str


def _read_cells(path: str, names: Sequence[str]) -> Iterator[Cell]:
    """Yield the non-empty cells of the columns `names`, and any beyond the last column."""
    with open(path, "rb") as file, io.TextIOWrapper(file, "utf-8-sig", "replace", "") as lines:
        if file.peek(2).startswith(b'{"'):  # JSON has no copied columns.
            return
        reader = csv.reader(lines)
        header = [*map(unescape_formula, next(reader, []))]
        # A column that predict added can repeat the name of a copied one.
        indices = [j for j, n in enumerate(header) if header[:j].count(n) < names.count(n)]
        try:
            for row in reader:
                for j in *indices, *range(len(header), len(row)):
                    if j < len(row) and row[j]:
                        yield Cell(reader.line_num, header[j] if j < len(header) else "", row[j])
        except csv.Error as error:
            raise ValueError(
                f"{path}, line {reader.line_num}: {error}. Pass --force to replace the file."
            ) from None


def _open_columns(path: str, names: Sequence[str]) -> Any:
    import pyarrow.csv

    return pyarrow.csv.open_csv(
        pyarrow.OSFile(path),
        pyarrow.csv.ReadOptions(use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            include_columns=names, column_types=dict.fromkeys(names, pyarrow.binary())
        ),
    )


def _is_prefix(old_path: str, new_path: str, names: Sequence[str]) -> bool:
    """Whether the columns `names` of the new file start with those of the old file."""
    import pyarrow as pa

    try:
        new_batches = _open_columns(new_path, names)
        pending = pa.Table.from_batches([], new_batches.schema)
        for batch in _open_columns(old_path, names):
            while len(pending) < len(batch):
                pending = pa.Table.from_batches([*pending.to_batches(), next(new_batches)])
            if not pending[: len(batch)].equals(pa.Table.from_batches([batch])):
                return False
            pending = pending[len(batch) :]
    except (pa.ArrowException, StopIteration):
        return False
    return True


def find_lost_cell(old_path: str, new_path: str | None, names: Sequence[str]) -> Cell | None:
    """Return a cell whose value occurs more often in its column of the old file than of the new.

    Rows may be added and reordered. `new_path` is None if the new file has none of the columns.
    """
    if new_path is None:
        return next(_read_cells(old_path, names), None)
    is_large = os.path.getsize(old_path) >= text.ARROW_CHARACTERS
    if is_large and len({*names}) == len(names) and _is_prefix(old_path, new_path, names):
        return None
    old_hashes, new_hashes = (
        np.fromiter((hash(cell[1:]) for cell in _read_cells(path, names)), np.int64)
        for path in (old_path, new_path)
    )
    hashes, counts = np.unique(old_hashes, return_counts=True)
    new_hashes.sort()
    is_lost = counts > new_hashes.searchsorted(hashes, "right") - new_hashes.searchsorted(hashes)
    if not is_lost.any():
        return None
    lost_hash = old_hashes[np.isin(old_hashes, hashes[is_lost]).argmax()]
    return next(cell for cell in _read_cells(old_path, names) if hash(cell[1:]) == lost_hash)
