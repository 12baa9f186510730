"""A table's columns by name, and its cells as numbers."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._arrays import LARGEST_VALUE, Array, counted, find_columns
from ..._inputs import Inputs
from .._terminal import note
from .cells import Chunk, is_missing, is_number
from .layout import make_no_numbers_error
from .spool import spools
from .summary import find_summary_row

_MAX_SETTINGS_ROWS = 6
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ",."}


class Numbers(NamedTuple):
    """One array for each group of columns, and the position of each row in the file."""

    groups: list[Array]
    positions: NDArray[np.int64]


class Table:
    """Named columns, whose rows arrive in chunks. `head` is the first chunk."""

    def __init__(
        self,
        source: str,
        names: list[str] | None,
        outputs: list[int],
        chunks: Iterator[Chunk],
        unit: str,
        decimal: str | None,
        points_may_group: bool,
        get_fraction_read: Callable[[], float],
    ) -> None:
        head = next(chunks, None)
        if head is None:
            raise make_no_numbers_error(source)
        self.source, self.unit, self.head = source, unit, head
        self.chunks = itertools.chain([head], chunks)
        self.get_fraction_read = get_fraction_read
        """Returns how much of the file has been read, or 0 for a pipe."""
        self.has_header = names is not None
        given = names or [""] * len(head.columns)
        self.names = [name or f"column{j}" for j, name in enumerate(given, 1)]
        self.outputs = outputs
        """The columns that the file marks as outputs."""
        self.checks: list[Callable[[Chunk], None]] = []
        """Each is called on every chunk before it is parsed, and raises if it is invalid."""
        self.spacers = [j for j, n in enumerate(given) if not (n or any(head.columns[j].texts()))]
        """The columns without a name or any content."""
        for j in self.spacers:
            self.require_empty(j, "which has no name. Name the column")
        self._mark = {"comma": ",", "point": ".", None: None}[decimal]
        self._mark_is_certain, self._points_may_group = decimal is not None, points_may_group

    def require_empty(self, column: int, detail: str) -> None:
        def check_chunk(chunk: Chunk) -> None:
            if any(cells := chunk.columns[column].texts()):
                row = next(i for i, cell in enumerate(cells) if cell)
                location = self.format_location(chunk.positions[row], column)
                raise ValueError(f"{location} has a value in a column {detail}.")

        self.checks.append(check_chunk)

    @property
    def has_decimal_commas(self) -> bool:
        return self._mark == ","

    def find(self, names: Sequence[str]) -> list[int]:
        for name in names:
            if not self.has(name) and all(map(self.has, name.split(","))):
                raise ValueError(f"{name!r} names several columns. Repeat the option for each.")
        return find_columns(names, self.names, self.source)

    def has(self, name: str) -> bool:
        return name.strip().casefold() in (other.casefold() for other in self.names)

    def list_columns(self, ignored: Sequence[str], may_lack: bool = False) -> list[int]:
        """With `may_lack`, the ignored names can be those of another table."""
        dropped = self.find([*filter(self.has, ignored)] if may_lack else ignored) + self.spacers
        return [j for j in range(len(self.names)) if j not in dropped]

    def match(self, names: Sequence[str] | None, count: int, retained: list[int]) -> list[int]:
        """Find `count` inputs: by name if both sides have names, and else by position."""
        if names and self.has_header:
            return self.find(names)
        if len(retained) != count:
            raise ValueError(
                f"{self.source} has {counted(len(retained), 'column')}, for "
                f"{counted(count, 'input')}. Without names on both sides they are matched by "
                f"position. Use --ignore to drop any of {', '.join(self.names)}."
            )
        return retained

    def format_location(self, position: int, column: int) -> str:
        return f"{self.source}, {self.unit} {position}, column {self.names[column]!r}"

    def require_inside(
        self, inputs: Inputs, columns: list[int], numbers: Numbers, remedy: str | None = None
    ) -> None:
        def format_cell_location(row: int, axis: int) -> str:
            return self.format_location(numbers.positions[row], columns[axis])

        if outsider := inputs.find_outsider(numbers.groups[0], format_cell_location):
            raise ValueError(f"{outsider}. {remedy or 'Correct it, or give inputs that cover it.'}")

    def _settle_decimal_mark(self, chunk: Chunk, columns: Sequence[int]) -> None:
        """Take the mark from the first chunk that has one, and hold later chunks to it."""

        def marked(mark: str) -> Iterator[tuple[int, int, str]]:
            return (
                (i, j, cell)
                for j in columns
                if chunk.columns[j].contains(mark)
                for i, cell in enumerate(chunk.columns[j].texts())
                if mark in cell and is_number(cell)
            )

        def has(mark: str) -> bool:
            if mark == "." and not self._points_may_group and self._mark != ",":
                return any(chunk.columns[j].contains(mark) for j in columns)
            return any(marked(mark))

        marks = [mark for mark in ",." if mark == self._mark or has(mark)]
        if not marks or marks == [self._mark]:
            return
        if len(marks) == 2 and (both := next((c for _, _, c in marked(",") if "." in c), None)):
            last = max(marks, key=both.rfind)  # As in 1,234.5, which leaves no doubt.
            if self._mark in (None, last):
                self._mark, self._mark_is_certain = last, True
                return
        new = next(mark for mark in marks if mark != self._mark)
        may_group = new == "," or self._points_may_group
        if len(marks) == 2 or (
            may_group and all(_GROUPED[new].fullmatch(cell) for _, _, cell in marked(new))
        ):
            i, j, cell = next(marked(new))
            raise ValueError(
                f"{self.format_location(chunk.positions[i], j)} is {cell!r:.40}, where {new!r} "
                "could mark decimals or thousands. Pass --decimal comma or --decimal point."
            )
        self._mark = new

    def _make_cell_error(self, chunk: Chunk, row: int, column: int) -> ValueError:
        cell, position = chunk.columns[column].texts()[row], chunk.positions[row]
        remedy = "Correct it, drop the row, or --ignore the column."
        top = zip(*(c.get_texts(slice(_MAX_SETTINGS_ROWS)) for c in chunk.columns), strict=True)
        text_rows = [i for i, cells in enumerate(top) if i and not any(map(is_number, cells))]
        if chunk is self.head and row in text_rows:
            line = chunk.positions[text_rows[-1]]
            remedy += f" If {self.unit} {line} names the columns, pass --header {line}."
        elif chunk is self.head and row == 0 and cell and not self.has_header:
            remedy += f" If this row names the columns, pass --header {position}."
        elif chunk is self.head and row == 0 and cell and not is_number(cell):
            remedy += " To skip a row of text, pass --header with the line of the names."
        fault = f"is {cell!r:.40}, which is not a finite number" if cell else "is empty"
        return ValueError(f"{self.format_location(position, column)} {fault}. {remedy}")

    def parse(self, chunk: Chunk, columns: Sequence[int], keep_missing: bool = False) -> Array:
        """Return finite numbers, or name the first cell that is not one.

        The chunk's cells get their plain spelling. With `keep_missing`, gaps become NaN.
        """
        for check in self.checks:
            check(chunk)
        if not self._mark_is_certain:
            self._settle_decimal_mark(chunk, [j for j in columns if chunk.columns[j].is_text])
        parsed = [chunk.columns[j].parse(self.has_decimal_commas) for j in columns]
        values = np.column_stack([numbers for _, numbers in parsed])
        if not -LARGEST_VALUE <= values.min() <= values.max() <= LARGEST_VALUE:
            bad = ~(np.abs(values) <= LARGEST_VALUE)
            for k in np.flatnonzero(bad.any(axis=0) & keep_missing).tolist():
                texts = chunk.columns[columns[k]].texts()
                rows = np.flatnonzero(bad[:, k])
                bad[rows, k] = [not is_missing(texts[i]) for i in rows]
            if bad.any():
                row, k = divmod(int(bad.argmax()), len(columns))
                raise self._make_cell_error(chunk, row, columns[k])
        for j, (cells, _) in zip(columns, parsed, strict=True):
            chunk.columns[j] = cells
        return values

    def read(self, *groups: Sequence[int], drop_missing: bool = False) -> Numbers:
        """Read all rows. Large arrays are maps of temporary files."""
        columns, dropped = [j for group in groups for j in group], 0
        cuts = np.cumsum([len(group) for group in groups])[:-1]
        dropped_sums = np.zeros(len(columns))
        with spools(len(groups) + 1) as targets:
            for chunk in self.chunks:
                values, positions = self.parse(chunk, columns, drop_missing), chunk.positions
                if drop_missing:
                    whole = ~np.isnan(values).any(axis=1)
                    dropped_sums += np.nansum(values[~whole], axis=0)
                    values, positions = values[whole], positions[whole]
                    dropped += len(chunk) - len(values)
                for spool, part in zip(targets, [*np.hsplit(values, cuts), positions], strict=True):
                    spool.append(part)
            *arrays, positions = (spool.array() for spool in targets)
        if len(positions) == 0:
            raise ValueError(
                f"Every row of {self.source} lacks a value. --ignore the empty columns."
            )
        if summary := find_summary_row(arrays, positions, dropped_sums):
            raise ValueError(
                f"{self.source}, {self.unit} {summary[0]} holds the {summary[1]} of the rows above "
                "it. Delete the summary rows. If this row is a run, make it the first row."
            )
        if dropped:
            note(f"Left out {counted(dropped, 'row')} with missing values.")
        return Numbers(arrays, positions)
