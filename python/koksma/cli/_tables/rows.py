"""Splits lines into cells, and classifies each row against the block of numbers."""

import contextlib
import csv
import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

from .cells import SUMMARY_LABEL, is_missing, is_number

COMMENT_MARKER = re.compile(r" *(?:[#%!]+|//+|[$@](?= +[A-Za-z])|@TYPE)")
_STOP_WORDS = "by|of|the|for|with|and|on|is|was"
_PROSE = re.compile(rf"(?<!\S)(?:{_STOP_WORDS})(?!\S)|=|:(?!\S)")
_RULER = re.compile(r"[\s,;|+:]*+(?:[-=_~─-╿][\s,;|+:]*+){3,}+")


class Row(NamedTuple):
    line: int
    """Counted from 1."""
    text: str
    cells: list[str]
    """Stripped, and without trailing empty cells."""
    cell_count: int
    """With the trailing empty cells."""


class Kind(enum.Enum):
    DATA = enum.auto()
    COMMENT = enum.auto()
    RULER = enum.auto()
    TEXT = enum.auto()
    """A title, a footer or the like."""


class OpenQuoteError(ValueError):
    def __init__(self, source: str, line: int) -> None:
        super().__init__(f"{source}, line {line} opens a quote that is not closed. Remove it.")
        self.line = line


def split_rows(lines: list[str], separator: str, source: str, offset: int = 0) -> Iterator[Row]:
    """Yield the non-empty rows of `lines`, which follow `offset` earlier lines."""
    start = 0

    def feed_lines() -> Iterator[str]:
        for index, line in enumerate(lines):
            if '"' in line and index == start and COMMENT_MARKER.match(line):
                # A quote that is left open in a comment must not take in the next lines.
                probe = csv.reader([line, "\n"], delimiter=separator, skipinitialspace=True)
                line = line.replace('"', "") if len([*probe]) == 1 else line
            elif separator == " " and line.count('"') % 2:
                line = line.replace('"', "")
            yield line.replace("\t", " ").lstrip(" ") if separator == " " else line
        yield "\n"  # A row includes this extra line only if its quote is open.

    reader = csv.reader(feed_lines(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if cells and reader.line_num > len(lines):
                raise OpenQuoteError(source, offset + start + 1)
            cells, cell_count = [*map(str.strip, cells)], len(cells)
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                text = "".join(lines[start : reader.line_num])
                yield Row(offset + start + 1, text, cells, cell_count)
            start = reader.line_num
    except csv.Error as error:
        line = offset + start + 1
        raise ValueError(f"{source}, line {line}: {error}. Look for an unclosed quote.") from None


def split_sample(lines: list[str], separator: str, source: str) -> list[Row]:
    rows: list[Row] = []
    with contextlib.suppress(OpenQuoteError):  # The quote may close below the sample.
        rows.extend(split_rows(lines, separator, source))
    return rows


def count_numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def is_prose(text: str) -> bool:
    return bool(_PROSE.search(text))


def is_prose_word(cell: str) -> bool:
    """Whether a cell is part of a sentence or a setting, such as "of", "Date:" or "n=20"."""
    return bool(re.fullmatch(rf"{_STOP_WORDS}|\w+ ?=.*|[:=].*|.*[:=]", cell))


class Block(NamedTuple):
    """The shape of a typical data row."""

    separator: str
    width: int
    numeric_columns: list[int]

    def get_numeric_cells(self, cells: list[str]) -> list[str]:
        return [cells[j] if j < len(cells) else "" for j in self.numeric_columns]

    def is_complete(self, row: Row) -> bool:
        return all(map(is_number, self.get_numeric_cells(row.cells)))

    def has_marked_label(self, row: Row) -> bool:
        """Whether a row that starts with a comment marker has numbers after its first cell."""
        number_count = count_numbers(self.get_numeric_cells(["", *row.cells[1:]]))
        min_count = 1 if row.cell_count > self.numeric_columns[-1] else 2
        return number_count >= min_count and not COMMENT_MARKER.fullmatch(row.cells[0])

    def classify(self, row: Row) -> Kind:
        """A malformed row is DATA, so that the parser reports it."""
        filled = [cell for cell in row.cells if cell]
        first, is_in_numeric_column = filled[0], row.cells.index(filled[0]) in self.numeric_columns
        if is_number(first) or (is_missing(first) and len(row.cells) >= min(self.width, 2)):
            return Kind.DATA
        if COMMENT_MARKER.match(row.text):
            # "#12", "# 12" and "#A" are labels, and "# run 12" is a disabled row.
            is_label = not is_in_numeric_column and re.match(r"#(\S| \d+$)|[%!/]\S", first)
            return Kind.DATA if is_label and self.has_marked_label(row) else Kind.COMMENT
        if _RULER.fullmatch(row.text):
            return Kind.RULER
        if first.startswith("ZONE ") or (is_in_numeric_column and SUMMARY_LABEL.fullmatch(first)):
            return Kind.TEXT
        if is_missing(first) or 2 * count_numbers(filled) >= len(filled):
            return Kind.DATA
        is_delimited = self.separator != " " and self.separator in row.text
        if len(row.cells) == self.width or (is_delimited and not is_in_numeric_column):
            is_title = is_prose(row.text) and (self.separator == " " or len(filled) == 1)
            return Kind.TEXT if is_title else Kind.DATA
        return Kind.TEXT
