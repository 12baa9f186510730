"""Cuts a stream of delimited text into chunks of data rows.

The csv module splits small tables, which Arrow's import would slow by a third. Arrow splits large
ones eight times faster, and leaves irregular blocks to the csv module.
"""

import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._arrays import counted
from .._terminal import note
from .cells import Cells, Chunk
from .layout import Layout
from .rows import Kind, OpenQuoteError, Row, count_numbers, split_rows

BLOCK_CHARACTERS = 2**22
ARROW_CHARACTERS = 2**19
"""From this size on, Arrow's speed repays its import."""
_MAX_LINE_LENGTH = 2**24


def read_blocks(file: Any, encoding: str | None, source: str) -> Iterator[str]:
    """Yield whole lines, which end in a line feed. `encoding` replaces the default of UTF-8."""
    detected = json.detect_encoding(file.peek(4)[:4])  # UTF-8, UTF-16 or UTF-32.
    try:
        stream = io.TextIOWrapper(file, encoding if encoding and detected == "utf-8" else detected)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown. Try utf-16 or cp1252.") from None
    try:
        while block := stream.read(BLOCK_CHARACTERS):
            block += "" if block.endswith("\n") else stream.readline(_MAX_LINE_LENGTH + 1)
            if "\0" in block:
                raise ValueError(
                    f"{source} holds null characters. Pass a table, or name its encoding, as in "
                    "--encoding utf-16-le."
                )
            if len(block) - block.rfind("\n", 0, -1) - block.endswith("\n") > _MAX_LINE_LENGTH + 1:
                raise ValueError(
                    f"{source} has a line of over {_MAX_LINE_LENGTH:,} characters. "
                    "Give it one line for each point."
                )
            yield block if block.endswith("\n") else block + "\n"
    except UnicodeError:
        raise ValueError(
            f"{source} is not {stream.encoding} text. Name its encoding, as in --encoding cp1252 "
            "for a file from Windows, or save it as CSV in UTF-8."
        ) from None
    finally:
        if not file.closed:
            stream.detach()


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r'[^\s,;|"#%!\ufeff]+', text))


class BodyReader:
    """Reads the rows below the header, without comments, rulers, repeated headers and a footer.

    With `input_names`, the rows are to be copied, so a first cell that starts with # is a label
    unless it is one of these inputs.
    """

    def __init__(self, layout: Layout, source: str, input_names: Sequence[str] | None) -> None:
        self._layout, self._block, self._source = layout, layout.block, source
        self._header_words = _split_words(layout.header.row.text) if layout.header.row else ()
        self._preamble_words = {_split_words(row.text) for row in layout.preamble}
        first_name = (layout.header.names or [""])[0].casefold()
        self._keeps_marked_labels = input_names is not None and (
            0 not in self._block.numeric_columns
            or bool(input_names and first_name not in ["", *map(str.casefold, input_names)])
        )
        self._pending_text: list[int] = []
        """The lines of text since the last data row, which a header or the end must follow."""
        self._skipped: set[int] = set()
        self._has_unusual_lines = False
        separator = re.escape(self._block.separator)
        cell = r"\S++[ \t]++" if separator == r"\ " else rf"[^{separator}\n]*+{separator} *+"
        padding = r"[ \t]*+" if separator == r"\ " else " *+"
        number = rf'{padding}(?![#%!/])(?:{cell}){{{self._block.numeric_columns[0]}}}"?[-+]?\.?\d'
        self._starts_like_data = re.compile(number).match
        self._unusual_line = re.compile(rf"\n(?!{number})(?=(.*\n))")

    def _classify(self, row: Row) -> Kind:
        """COMMENT is a disabled data row. Other comments and repeated headers count as RULER."""
        kind, words = self._block.classify(row), _split_words(row.text)
        if kind is Kind.DATA and self._block.is_complete(row):
            return kind
        if words in self._preamble_words and words:
            return Kind.RULER
        if kind is not Kind.COMMENT:
            return kind
        shared = {*words} & {*self._header_words}
        if 2 * len(shared) > len(words) == len(self._header_words) and not count_numbers([*words]):
            raise ValueError(
                f"{self._source}, line {row.line} names other columns than the header, or the same "
                "in another order. Give all rows the same columns, and delete that line."
            )
        if not self._block.has_marked_label(row):
            return Kind.RULER
        return Kind.DATA if self._keeps_marked_labels else Kind.COMMENT

    def _is_data(self, row: Row) -> bool:
        kind = Kind.DATA if self._starts_like_data(row.text) else self._classify(row)
        if kind is Kind.RULER:
            if self._pending_text and _split_words(row.text) == self._header_words != ():
                self._skipped, self._pending_text = self._skipped | {*self._pending_text}, []
        elif kind is Kind.COMMENT:
            self._skipped.add(row.line)
        elif kind is Kind.DATA and not self._pending_text:
            return True
        elif self._block.is_complete(row) or count_numbers(row.cells) == len(row.cells) > 1:
            raise ValueError(
                f"{self._source}, line {self._pending_text[0]} is text among the rows of numbers, "
                f"which go on in line {row.line}. Delete it or start it with #. If it starts "
                "another table, keep only one."
            )
        else:
            self._pending_text.append(row.line)
        return False

    def _split_with_csv(self, text: str, offset: int) -> tuple[Chunk, str]:
        """Return the complete rows, and the text of a last row whose quote is still open."""
        lines, width, unfinished = io.StringIO(text).readlines(), self._layout.width, ""
        positions, flat = [], []
        try:
            rows = split_rows(lines, self._block.separator, self._source, offset)
            for line, _, cells, _ in filter(self._is_data, rows):
                if len(cells) > width:
                    raise ValueError(
                        f"{self._source}, line {line} has {len(cells)} cells, and the table has "
                        f"{width} columns. Look for a stray separator, or pass --separator or "
                        "--header."
                    )
                positions.append(line)
                flat += cells + [""] * (width - len(cells))
        except OpenQuoteError as error:
            unfinished = "".join(lines[error.line - offset - 1 :])
        columns = [Cells(flat[j::width]) for j in range(width)]
        return Chunk(np.array(positions, np.int64), columns), unfinished

    def _split_with_arrow(self, text: str, line_count: int, offset: int) -> Chunk | None:
        """Return None unless each line is a whole data row, a comment, a ruler or empty."""
        from .arrow import are_plain_rows, split

        separator, width = self._block.separator, self._layout.width
        if not self._has_unusual_lines:
            columns = split(text, line_count, separator, width)
            if columns and are_plain_rows(columns[0], columns[self._block.numeric_columns[0]]):
                return Chunk(offset + 1 + np.arange(line_count), columns)
            self._has_unusual_lines = True
        is_data, parts, index, position, end = np.ones(line_count, bool), [], 0, 0, 0
        for match in self._unusual_line.finditer("\n" + text):
            index, position = index + text.count("\n", position, match.start()), match.start()
            if match[1].count('"') % 2:
                return None
            rows = split_rows([match[1]], separator, self._source, offset + index)
            kind = next(map(self._classify, rows), Kind.RULER)
            if kind is Kind.TEXT:
                return None
            if kind is Kind.COMMENT:
                self._skipped.add(offset + index + 1)
            if kind is not Kind.DATA:
                parts.append(text[end:position])
                is_data[index], end = False, position + len(match[1])
        positions = offset + 1 + np.flatnonzero(is_data)
        text = "".join([*parts, text[end:]])
        columns = split(text, len(positions), separator, width) if text else None
        return Chunk(positions, columns) if columns else None

    def read_chunks(self, first_block: str, blocks: Iterable[str]) -> Iterator[Chunk]:
        offset, unfinished, is_large = self._layout.first_line - 1, "", False
        for block in itertools.chain([first_block.split("\n", offset)[-1]], blocks):
            text, unfinished, chunk = unfinished + self._layout.rewrite(block), "", None
            line_count, is_large = text.count("\n"), is_large or len(text) >= ARROW_CHARACTERS
            if is_large and text and not self._pending_text:
                chunk = self._split_with_arrow(text, line_count, offset)
            if chunk is None:
                chunk, unfinished = self._split_with_csv(text, offset)
            offset += line_count - unfinished.count("\n")
            if len(chunk):
                yield chunk
        if unfinished:
            raise OpenQuoteError(self._source, offset + 1)
        if skipped := self._skipped | {*self._pending_text}:
            lines = counted(len(skipped), "line")
            note(f"Skipped {lines} of {self._source} as not data, starting at line {min(skipped)}.")
