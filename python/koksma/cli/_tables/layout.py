"""Finds the block of numbers in delimited text, its separator, and the line where it starts."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from itertools import filterfalse, islice
from typing import NamedTuple

from .._options import SEPARATORS
from .cells import is_missing, is_number
from .header import Header, NameCountError, find_header, get_stated_header, is_units
from .rows import COMMENT_MARKER, Block, Kind, Row, count_numbers, is_prose, split_sample

_SAMPLE_LINES, _SAMPLE_CHARACTERS, _MAX_NUMERIC_PREAMBLE_LINES = 500, 2**16, 3
_LEADING_COMMENTS = re.compile(r"(?: *(?:[#%!].*)?\n)*+")
_TOKEN_NUMBER = re.compile(
    r'(?<![^\s;|,"(])[-+−]?\.?\d[\d.\'’]*+(?:[deDE]?[-+−]?\d++)?(?![^\s;|,")])'
)
_VECTOR_ROW = re.compile(r"^ *[\d.eE+-]+\s+\(+[\d.eE+-]+ [\d.eE+-]+ ", re.MULTILINE)  # OpenFOAM
_TRAILING_COMMENT = re.compile(
    r"^( *[\d.deDE+-]++(?:[,;\t ]++[\d.deDE+-]++)++) +#(?:[ a-z].*)?$", re.MULTILINE
)


class Layout(NamedTuple):
    block: Block
    header: Header
    preamble: list[Row]
    """The rows above the first data row."""
    first_line: int
    rewrite: Callable[[str], str]
    """Applied to the text before it is split. It keeps the line breaks."""

    @property
    def width(self) -> int:
        return len(self.header.names) if self.header.names else self.block.width

    def find_outputs(self) -> list[int]:
        """Return the columns under "Outputs" in a row of groups, such as "Inputs,,Outputs,"."""
        for row in self.preamble:
            groups = [re.fullmatch(r"(?i)(in|out)(?:puts?)?|", cell) for cell in row.cells]
            if all(groups) and row != self.header.row:
                cells = [cell[:1].lower() for cell in row.cells]
                return [j for j in range(self.width) if "".join(cells[: j + 1]).endswith("o")]
        return []


def make_no_numbers_error(source: str) -> ValueError:
    return ValueError(f"{source} holds no rows of numbers. Give it one row for each point.")


def _find_typical_lines(lines: list[str]) -> list[int]:
    """Return the indices of the lines whose count of numbers accounts for most numbers."""
    counts = [len(_TOKEN_NUMBER.findall(line)) for line in lines]
    numeric = [i for i, count in enumerate(counts) if count]
    numeric = [i for i in numeric if not COMMENT_MARKER.match(lines[i])] or numeric
    scores: defaultdict[int, float] = defaultdict(float)
    for i in reversed(numeric):  # A short table outweighs titles, and pairs of a key and a value.
        scores[counts[i]] += (counts[i] - 0.9) * (0.05 if is_prose(lines[i]) else 1)
    typical_count = max(scores, key=scores.__getitem__, default=0)
    return [i for i in numeric if counts[i] == typical_count]


def _find_separator(lines: list[str], source: str) -> str:
    """Commas may be decimal marks, so they separate only if nothing else does it better."""

    def compute_number_fraction(separator: str) -> float:
        rows = [row.cells for line in lines for row in split_sample([line], separator, source)]
        cells = [cell for row in rows for cell in row if not cell.endswith(",")]
        is_split = 2 * sum(len(row) > 1 and any(map(is_number, row)) for row in rows) >= len(lines)
        return count_numbers(cells) / sum(map(len, rows)) if is_split else 0

    fractions = {separator: compute_number_fraction(separator) for separator in SEPARATORS.values()}
    return next((s for s in "\t;|" if fractions[s]), None) or max(", ", key=fractions.__getitem__)


def _find_block(
    lines: list[str], separator: str | None, header_line: int, source: str
) -> tuple[Block, list[Row]]:
    """Return the shape of the data below `header_line`, and all rows of `lines`."""
    typical = {header_line + i + 1 for i in _find_typical_lines(lines[header_line:])[-20:]}
    if typical:
        separator = separator or _find_separator([lines[line - 1] for line in typical], source)
        rows = split_sample(lines, separator, source)
        shapes = Counter(
            tuple(map(is_number, row.cells))
            for row in reversed(rows)
            if not typical.isdisjoint(range(row.line, row.line + row.text.count("\n")))
        )
        for shape in filter(any, (shape for shape, _ in shapes.most_common())):
            return Block(separator, len(shape), [j for j, x in enumerate(shape) if x]), rows
    if header_line:
        raise ValueError(f"{source} has no numbers below line {header_line}. Correct --header.")
    raise make_no_numbers_error(source)


def _find_first_row(rows: list[Row], block: Block, header: Header, is_stated: bool) -> Row | None:
    """Return the first data row among `rows`, which lie between the header and a complete row."""
    candidates = []
    title = rf"\s*(?:[1-9]\d*(?:[\s,]+{block.width})?|[A-Z]\w\w+ \d+)\s*"  # "20 3" or "NACA 0012"
    if rows and not header.names and re.fullmatch(title, rows[0].text):
        rows = rows[1:]
    for row in filterfalse(is_units, rows):
        kind = block.classify(row)
        if kind is Kind.COMMENT and header.row and block.has_marked_label(row):
            kind = Kind.DATA  # The body's reader decides whether it is a disabled row.
        has_values = any(is_number(cell) or (cell and is_missing(cell)) for cell in row.cells)
        if header.names and not header.names[0] and re.fullmatch(r"[^\W\d]\w* {2,}\n", row.text):
            header.names[0] = row.cells[0]  # pandas prints the name of an index below the others.
        elif kind is Kind.DATA and (has_values or not (is_stated or header.is_declared)):
            candidates.append(row)
        elif kind is Kind.TEXT and not header.row:
            candidates = []  # The preamble goes on.
        elif kind is Kind.TEXT and not (is_stated or "=" in row.text):
            candidates.append(row)  # The body's reader refuses it.
    return next(iter(candidates), None)


def _find_block_layout(
    text: str, separator: str | None, stated: int | None, source: str, rewrite: Callable[[str], str]
) -> Layout:
    lines = [line + "\n" for line in rewrite(text).split("\n")[:-1]]
    block, rows = _find_block(lines, separator, stated or 0, source)
    below = [row for row in rows if row.line > (stated or 0)]
    plain = (row for row in below if block.is_complete(row) and block.classify(row) is Kind.DATA)
    data = [*islice(plain, 50)] or [*filter(block.is_complete, below)]
    # A title can have numbers in the same columns, but seldom the same width.
    first = next((row for row in data if len(row.cells) == block.width), data[0])
    above, data = rows[: rows.index(first)], data[data.index(first) :]
    if stated is None:
        header = find_header(above, block, data, source)
    else:
        header = get_stated_header(above, block, data, stated, source)
    between = above[above.index(header.row) + 1 :] if header.row else above
    first = _find_first_row(between, block, header, stated is not None) or first
    preamble = [row for row in above if row.line < first.line]
    numeric = [
        row
        for row in filterfalse(is_units, preamble)
        if block.classify(row) is Kind.DATA and 2 <= count_numbers(row.cells) >= len(row.cells) - 1
    ]
    is_other_table = any(len(row.cells) == block.width and row != header.row for row in numeric)
    if stated is None and (is_other_table or len(numeric) > _MAX_NUMERIC_PREAMBLE_LINES):
        raise ValueError(
            f"{source} has one table of numbers from line {numeric[0].line} and another from line "
            f"{first.line}. Keep one, or pass --header {header.row.line if header.row else 0}."
        )
    return Layout(block, header, preamble, first.line, rewrite)


def find_layout(text: str, separator: str | None, stated: int | None, source: str) -> Layout:
    """Infer the layout from the start of `text`. `stated` is the value of --header."""
    comment_count = _LEADING_COMMENTS.match(text)[0].count("\n")  # type: ignore[index]
    start = min(max(comment_count, stated or 0), len(text))
    lines = text.split("\n", start + _SAMPLE_LINES)[:-1]
    if not stated:  # Only the last of very many comments can be the header.
        lines[: max(start - _SAMPLE_LINES, 0)] = [""] * max(start - _SAMPLE_LINES, 0)
    line_count = max(_SAMPLE_CHARACTERS // max(map(len, [" ", *lines[start:]])), 50)
    text = "".join(line + "\n" for line in lines[: start + line_count])
    rewrite: Callable[[str], str]
    if separator in (None, " ") and _VECTOR_ROW.search(text):
        return _find_block_layout(text, " ", stated, source, partial(re.sub, "[()]", " "))
    if separator in (None, " ") and re.search(r"[eEdD][-+]\d\d-\d?\.\d", text):
        # A negative number can fill its fixed-width field, as in 1.0E+00-2.0E+00.
        rewrite = partial(re.sub, r"(?<=[eEdD][-+]\d\d)-", " -")
        return _find_block_layout(text, " ", stated, source, rewrite)
    rewrite = partial(_TRAILING_COMMENT.sub, r"\1") if _TRAILING_COMMENT.search(text) else str
    try:
        return _find_block_layout(text, separator, stated, source, rewrite)
    except NameCountError:
        with contextlib.suppress(ValueError):  # Fixed-width labels may hold single spaces.
            rewrite = partial(re.sub, r"(?<=\S) {2,}", "\t")
            layout = _find_block_layout(text, "\t", stated, source, rewrite)
            if layout.header.names and layout.block.width > 1 and separator in (None, " "):
                return layout
        raise
