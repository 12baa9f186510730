"""Streams a table through a model, and writes it again with new columns."""

import argparse
import contextlib
import json
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._model import Model
from .._names import target_names
from .._progress import Progress
from ._copied_cells import find_lost_cell
from ._domain_check import DomainCheck
from ._guards import make_predictions_kind
from ._output import open_output, write_header, write_rows
from ._tables.cells import Chunk, NumberCells
from ._tables.files import open_table
from ._tables.spool import spools
from ._tables.table import Table

T = TypeVar("T")

_JSON_NUMBERS_AT_ONCE = 2**16
_SLOW_ROWS_AT_ONCE = 2**12


class NewColumns(NamedTuple):
    kinds: list[str]
    """The endings of their names. Each kind has one column per output."""
    values: Callable[[Array], Array]

    @property
    def is_slow(self) -> bool:
        return len(self.kinds) > 1


def _write_json(file: BinaryIO, names: list[str], parts: Iterable[Array]) -> None:
    with spools(1) as [spool]:
        for part in parts:
            spool.append(part)
        values = spool.array()
    for k, name in enumerate(names):
        file.write(f"{', ' if k else '{'}{json.dumps(name)}: [".encode())
        for start in range(0, len(values), _JSON_NUMBERS_AT_ONCE):
            column = values[start : start + _JSON_NUMBERS_AT_ONCE, k]
            numbers = json.dumps(column.astype(int if name == "outside_domain" else float).tolist())
            numbers = numbers[1:-1]
            file.write(f"{', ' if start else ''}{numbers}".encode())
        file.write(b"]")
    file.write(b"}\n")


def _prefetch(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """Make the next item on another thread while the caller works on this one."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


class ExtendedTable(NamedTuple):
    """The `retained` columns of a table, with new ones that are computed from its `inputs`."""

    table: Table
    retained: list[int]
    inputs: list[int]
    targets: Sequence[str]

    @property
    def copied_names(self) -> list[str]:
        return [self.table.names[j] for j in self.retained]

    def _compute_values(
        self, new: NewColumns, report: Progress, domain: DomainCheck | None
    ) -> Generator[tuple[Chunk, list[NDArray[Any]]], None, None]:
        table = self.table
        parsed = ((c, table.parse(c, self.inputs), table.get_fraction_read()) for c in table.chunks)
        # A thread that waits on a pipe could not be stopped.
        chunks, done = _prefetch(parsed) if 0 < table.get_fraction_read() < 1 else parsed, 0.0
        with contextlib.closing(chunks):
            for chunk, X, fraction in chunks:
                marks = []
                if domain:
                    is_outside = domain.find_outside(table, chunk, self.inputs, X)
                    marks = [is_outside.astype(np.int64)] if domain.action == "mark" else []
                step, parts = _SLOW_ROWS_AT_ONCE if new.is_slow else len(X), []
                for start in range(0, len(X), step):
                    report(done + (fraction - done) * start / len(X), "Predicting")
                    parts.append(new.values(X[start : start + step]))
                done = fraction
                yield chunk, [*marks, *np.vstack(parts).T]

    def _write_csv(
        self, file: BinaryIO, names: list[str], parts: Iterable[tuple[Chunk, list[NDArray[Any]]]]
    ) -> None:
        for chunk, columns in parts:
            if chunk is self.table.head:
                write_header(file, [*self.copied_names, *names])
            copied = [
                chunk.columns[j].parse(True)[0]
                if self.table.has_decimal_commas and j not in self.inputs
                else chunk.columns[j]
                for j in self.retained
            ]
            write_rows(file, [*copied, *map(NumberCells, columns)])

    def write(
        self,
        file: BinaryIO,
        new: NewColumns,
        report: Progress,
        domain: DomainCheck | None = None,
        as_json: bool = False,
    ) -> None:
        """Write all columns as CSV, or only the new ones as JSON."""
        names = ["outside_domain"] if domain and domain.action == "mark" else []
        names += [f"{target}_{kind}" for kind in new.kinds for target in self.targets]
        with contextlib.closing(self._compute_values(new, report, domain)) as parts:
            if as_json:
                _write_json(file, names, (np.column_stack(columns) for _, columns in parts))
            else:
                self._write_csv(file, names, parts)


def _require_no_lost_cell(old_path: str, new_path: str | None, names: list[str]) -> None:
    if cell := find_lost_cell(old_path, new_path, names):
        raise ValueError(
            f"{old_path}, line {cell.line}, column {cell.name!r} is {cell.value!r:.40}, which the "
            "new output would not hold. Choose another path, or pass --force to replace the file."
        )


@contextlib.contextmanager
def open_extended_table(
    path: str, model: Model, options: argparse.Namespace, is_main: bool = True
) -> Iterator[tuple[ExtendedTable, BinaryIO]]:
    """Yield the table at `path`, and the file that -o names or standard output."""
    with open_table(path, options, input_names=model.columns or ()) as table:
        retained = table.list_columns(options.ignore, may_lack=not is_main)
        inputs = table.match(model.columns, model._contents.dimension, retained)
        extended = ExtendedTable(table, retained, inputs, target_names(model))
        kind = make_predictions_kind(extended.copied_names)
        with open_output(options.output, kind, options.force) as file:
            yield extended, file
            names = [table.names[j] for j in retained if j not in inputs]
            if names and options.output and os.path.isfile(options.output) and not options.force:
                file.flush()
                is_json = is_main and options.json
                _require_no_lost_cell(options.output, None if is_json else file.name, names)
