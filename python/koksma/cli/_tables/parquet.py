"""Reads a Parquet file, or a directory of them. Index and partition columns come first."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from ..._progress import Progress
from . import binary
from .arrow import convert_column
from .cells import Cells, NumberCells
from .layout import make_no_numbers_error


def _list_files(root: Path) -> list[Path]:
    """Return the data files, with part.2 before part.10. Names such as _SUCCESS are metadata."""
    if not root.is_dir():
        return [root]
    files = [
        path
        for path in root.rglob("*")
        if path.is_file() and not re.search(r"(^|/)[._]", str(path.relative_to(root)))
    ]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda m: m[0].zfill(20), str(path)))


class _Part:
    """One file, with the columns that are stored in its path and in pandas' metadata."""

    def __init__(self, path: Path, root: Path, source: str) -> None:
        self.path, self.source = path, source if path == root else str(path)
        with self._open() as file:
            self.row_count, self._stored = file.metadata.num_rows, file.schema_arrow.names
            index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            self._ranges = {str(i["name"]): i for i in index if isinstance(i, dict) and i["name"]}
        pairs = (unquote(name).split("=", 1) for name in path.relative_to(root).parts[:-1])
        self._keys = {p[0]: p[1] for p in pairs if len(p) == 2 and p[0] not in self._stored}
        data = [name for name in self._stored if name not in index]
        index = [name for name in self._stored if name in index]
        self.is_positional = data == [str(j) for j in range(len(data))]
        index = [name for name in index if not (self.is_positional and name.startswith("__"))]
        self.names = [*self._keys, *self._ranges, *index, *data]
        self.is_positional &= self.names == data
        if len({*self.names}) < len(self.names):
            raise ValueError(f"{self.source} has two columns of the same name. Rename one.")

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with open(self.path, "rb") as file:
                yield parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError, KeyError, ValueError, AttributeError) as error:
            raise binary.make_damage_error(self.source, "Parquet", error) from None

    def read_batches(self, names: list[str]) -> Iterator[list[Cells]]:
        done = 0
        with self._open() as file:
            for batch in file.iter_batches(1 + binary.CHUNK_CELLS // max(len(names), 1)):
                cells = dict(zip(self._stored, map(convert_column, batch.columns), strict=True))
                rows, done = done + np.arange(len(batch)), done + len(batch)
                for name, index in self._ranges.items():
                    cells[name] = NumberCells(index["start"] + index["step"] * rows)
                for name, value in self._keys.items():
                    cells[name] = Cells(
                        [value.replace("__HIVE_DEFAULT_PARTITION__", "")] * len(rows)
                    )
                    cells[name].is_text = False
                yield [cells[name] for name in names]


def read_parquet(path: str, source: str, report: Progress) -> binary.Opened:
    parts = [_Part(file, Path(path), source) for file in _list_files(Path(path))]
    parts = [part for part in parts if part.row_count]
    if not parts:
        raise make_no_numbers_error(source)
    # pandas stores an unnamed index only if it is no range, which can differ between files.
    names = [n for n in parts[0].names if n[:2] != "__" or all(n in part.names for part in parts)]
    for part in parts:
        if any(name[:2] != "__" for name in {*names} ^ {*part.names}):
            raise ValueError(
                f"{part.source} has the columns {part.names}, and {parts[0].source} has {names}. "
                "Keep only files with the same columns in the directory."
            )
    batches = (batch for part in parts for batch in part.read_batches(names))
    chunks = binary.number_rows(batches, sum(part.row_count for part in parts), report)
    return None if parts[0].is_positional else names, chunks
