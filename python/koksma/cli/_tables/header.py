"""Finds the column names in the lines above the block of numbers, from the nearest upward."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from .cells import is_missing
from .rows import (
    COMMENT_MARKER,
    Block,
    Kind,
    Row,
    count_numbers,
    is_prose,
    is_prose_word,
    split_sample,
)

_DECLARED_NAMES = re.compile(
    r'^ *variables *=(.*(?:\n *".*)*)'  # Tecplot
    r'|^\((?:labels )?(".*")\) *$'  # Fluent
    r"|^(?:[#%!]+ *(?:columns *:|fields\b:?)|ITEM: ATOMS)(.*)"  # LAMMPS, PLUMED and others
    r"|\ACurveplot *\n.*\n(.*\n.*)",  # LS-PrePost
    re.IGNORECASE | re.MULTILINE,
)
_SIMPLE_UNIT = (
    r"(?:[fpnuµμmcdhkMG]?(?:m|s|g|A|K|N|Pa|J|W|V|Hz|mol|rad|bar|[lL]|Wh|Nm|eV|[oO]hm|Ω)"
    r"|[mk][FHT]|(?:°|deg ?)?[CF]|°|%|deg(?:rees?)?|secs?|seconds|min|h|hrs?|days?|in|ft|lb[fm]?"
    r"|[pk]si|atm|rpm|RPM|dB|ppm|kts?|mph|percent|dimensionless|[kK]elvin|[cC]elsius|inch(?:es)?"
    r"|(?:kilo|milli)?(?:meter|metre|gram|newton|pascal|joule|watt|volt|minute|hour|count)s?"
    r")(?:\^?-?[2-4]|\^?-1|[²³])?"
)
_UNIT = (  # Compiled on first use, since most tables have no row of units.
    rf'\[[^"]*\]|\([^"]*\)|[-1]|[uU]nits?:?|@Loc \d+|Label|Pt|(?:1/)?{_SIMPLE_UNIT}'
    rf"(?:[-*·./]\(?{_SIMPLE_UNIT}\)?)*"
)
_TITLE = re.compile(r"[A-Z][a-z]{2,}( [a-z]{3,})+\s*")
_QUANTITY = re.compile(
    r"(?i)\w\w?|(.*[ _])?(time|length|width|height|depth|radius|diameter|distance|position|mass"
    r"|displacement|force|load|drag|lift|temp|temperature|voltage|current|power|energy|volume)\d*"
)


class NameCountError(ValueError):
    """The line that should name the columns has another number of cells."""


class Header(NamedTuple):
    names: list[str] | None
    row: Row | None = None
    """None if the names are absent or follow a keyword."""

    @property
    def is_declared(self) -> bool:
        return self.names is not None and self.row is None


def is_units(row: Row) -> bool:
    tokens = re.findall(r'\[[^][]*\]|\([^()]*\)|@Loc \d+|[^\s,;|"]+', row.text.lstrip("#! "))
    units = [token for token in tokens if re.fullmatch(_UNIT, token)]
    is_mostly_units = 2 * len(units) > len(tokens) and {*units} != {"-"}
    is_data = 2 * tokens.count("1") >= len(tokens) and all(len(unit) == 1 for unit in units)
    return is_mostly_units and not is_data and count_numbers(tokens) == tokens.count("1")


def _may_be_symbols(names: list[str] | None, upper_names: list[str]) -> bool:
    """Whether units such as "V A" could be the names, as the line above names no quantities."""
    if not names or len({*names} - {""}) < len(names):
        return False
    are_letters = all(re.fullmatch(r"[A-Za-z]\d?", n) for n in names if re.fullmatch(_UNIT, n))
    quantity_count = sum(bool(_QUANTITY.fullmatch(name)) for name in upper_names)
    return are_letters and 2 * quantity_count <= len(upper_names)


def _split_line(text: str, separator: str) -> list[str]:
    rows = split_sample([text], separator, "The header")
    return [" ".join(cell.splitlines()) for cell in rows[0].cells] if rows else []


def _split_aligned(text: str, data: list[Row], width: int) -> Iterator[list[str]]:
    """Cut `text` at the edges of fixed-width columns, if a name starts or ends at each edge."""
    spans = [[word.span() for word in re.finditer(r"\S+", row.text)] for row in data[:20]]
    columns = [*zip(*(row for row in spans if len(row) == width), strict=True)]
    starts, ends = [min(c)[0] for c in columns], [max(end for _, end in c) for c in columns]
    words = [word.span() for word in re.finditer(r"\S+", text)]
    for cuts, edges, side in (ends[:-1], ends[1:], 1), (starts[1:], starts[1:], 0):
        cuts_word = any(start < cut < end for start, end in words for cut in cuts[:1])
        if edges and not cuts_word and {word[side] for word in words} >= {*edges}:
            yield [text[a:b].strip() for a, b in itertools.pairwise([0, *cuts, len(text)])]


def _list_splits(row: Row, block: Block, data: list[Row]) -> list[list[str]]:
    """Return the ways to split a line into names, the most reliable first."""
    text, separator, splits = row.text.rstrip("\n"), block.separator, []
    marker = COMMENT_MARKER.match(text)
    # In "%Cr,%Ni" and "% Cr,% Ni" the percent sign is part of the names.
    is_percent = re.match(rf"%(\w.*[,;\t|]|.*[{separator}] ?%\W?\w)", text)
    if marker and not is_percent:
        text = " " * marker.end() + text[marker.end() :]
    if separator != " ":
        splits.append(_split_line(text, separator))
    if separator == " " and "  " in row.text and '"' not in text:
        splits += _split_aligned(text, data, block.width)
    if separator in " \t":
        words = [word.rstrip(",") for word in _split_line(text, " ")]
        with_units = re.findall(r"\S+(?: (?:\[[^][]*\]|\([^()]*\)))?", text)
        gapped = re.split(r"\s{2,}|\t", text.strip())
        splits += [words, [name.strip('"') for name in gapped], with_units, _split_line(text, ",")]
    return splits


def _has_row_labels(block: Block, data: list[Row]) -> bool:
    """Whether the first column holds row labels, which R and pandas leave without a name."""
    labels = [row.cells[0] for row in data]
    is_counter = any(labels == [str(i + first) for i in range(len(labels))] for first in (0, 1))
    is_label = 0 not in block.numeric_columns or data[0].text.startswith('"')
    return len({*labels}) == len(labels) and (is_label or (is_counter and block.separator in " \t"))


def _are_values(cells: list[str]) -> bool:
    """Whether the cells of the numeric columns belong to a data row, even a failed one."""
    is_repeated = len(cells) > 1 and len({*cells}) == 1
    are_all_values = all(is_missing(cell) or re.match(r"[-+]?\d*\.\d", cell) for cell in cells)
    return is_repeated or are_all_values or count_numbers(cells) > 0


def _split_names(row: Row, block: Block, data: list[Row]) -> list[str] | None:
    """Return one name for each column, if `row` can be the header of the `data` rows."""
    splits = _list_splits(row, block, data)
    candidates = [names for names in splits if len(names) == block.width]
    if block.separator == " " and not _has_row_labels(block, data) and block.numeric_columns[0]:
        candidates = [names for names in candidates if names[0]]
    if block.separator != " " and not COMMENT_MARKER.match(row.text):
        candidates += [names for names in splits[:1] if len(names) > block.width]
    is_quoted_or_spaced = block.separator in " \t" or row.text.startswith('"')
    if block.width > 2 and is_quoted_or_spaced and _has_row_labels(block, data):
        candidates += [["", *names] for names in splits if len(names) == block.width - 1]
    for names in candidates[:1]:
        cells = block.get_numeric_cells(names)
        if names == ["", *map(str, range(len(names) - 1))] and len(names) > 2:  # From pandas.
            return names
        if _are_values(cells) or row.text.startswith("@ "):  # The latter is a Grace command.
            return None
        is_spaced = block.separator == " " or names != splits[0]
        if not (is_spaced and any(map(is_prose_word, names))):
            return names
    return None


def get_stated_header(
    above: list[Row], block: Block, data: list[Row], line: int, source: str
) -> Header:
    """Return the names in the `line` that --header gives, whatever they look like."""
    if line == 0:
        return Header(None)
    row = next((row for row in above if row.line == line), None)
    if row is None:
        raise ValueError(f"Line {line} of {source} is empty. Correct --header.")
    splits = _list_splits(row, block, data)
    exact = (names for names in splits if len(names) == block.width)
    return Header(_split_names(row, block, data) or next(exact, splits[0]), row)


def _find_declared_names(preamble: str, width: int) -> list[str] | None:
    for match in reversed([*_DECLARED_NAMES.finditer(preamble)]):
        text = match[match.lastindex or 0]
        for pattern in r'"([^"]*)"', r"[^,\s][^,\n]*", r"[^\s,]+":
            if len(names := re.findall(pattern, text)) == width:
                return [name.strip() for name in names]
    return None


def _is_preamble(rows: list[Row], block: Block, names: list[str]) -> bool:
    """Whether the last of `rows`, just above `names`, is something other than a second header."""
    row = rows[-1]
    is_pair = row.cells[0].endswith(":") or (len(rows) > 1 and len(rows[-2].cells) == 2)
    is_title = _TITLE.fullmatch(row.text) or (len(row.cells) > len(names) and is_prose(row.text))
    is_comment = block.classify(row) is Kind.COMMENT
    return bool((is_pair and block.width == 2) or is_title or is_comment or is_units(row))


def find_header(above: list[Row], block: Block, data: list[Row], source: str) -> Header:
    """Return the nearest row of `above` that names the columns. A comment is a last resort."""
    if declared := _find_declared_names("".join(row.text for row in above), block.width):
        return Header(declared)
    rows = [row for row in above if block.classify(row) is not Kind.RULER]
    ranks = {row.line: rank for rank, row in enumerate(above)}  # For counting empty lines.
    commented, spacing = Header(None), data[1].line - data[0].line if len(data) > 1 else 1
    for index, row in reversed([*enumerate(rows)]):
        kind, names = block.classify(row), _split_names(row, block, data)
        upper, upper_names = rows[index - 1], None
        if index and row.line - upper.line - (ranks[row.line] - ranks[upper.line]) < spacing:
            is_lesser = kind is not Kind.COMMENT and block.classify(upper) is Kind.COMMENT
            if not is_lesser or row.cells[-1].endswith(("]", ")")):
                upper_names = _split_names(upper, block, data)
        # A row with repeated or empty names is a row of groups, such as "in,in,out".
        has_rival = upper_names and len({"", *upper_names[1:], upper_names[0] or " "}) > block.width
        if has_rival and is_units(row) and not _may_be_symbols(names, upper_names or []):
            continue
        if kind is Kind.COMMENT:
            commented = commented if commented.row or not names else Header(names, row)
        elif names and not (commented.row and _TITLE.fullmatch(row.text)):
            if has_rival and upper_names != names and not _is_preamble(rows[:index], block, names):
                raise ValueError(
                    f"{source} has two rows of text, in lines {upper.line} and {row.line}, that "
                    "could both name the columns. Pass --header with the line that does."
                )
            return Header(names, row)
        elif not (commented.row or is_prose(row.text) or count_numbers(row.cells)):
            is_skipped = sum(map(bool, row.cells)) == 1 or is_units(row)
            if not is_skipped and not _are_values(block.get_numeric_cells(row.cells)):
                raise NameCountError(
                    f"{source} has {len(row.cells)} cells in line {row.line} and {block.width} in "
                    f"line {data[0].line}. Give each column one name, and quote cells that hold "
                    "the separator. --separator and --header override what was found."
                )
    labels, line = data[0].cells, data[0].line
    if not commented.row and len(labels) > 1 and labels == [*map(str, range(len(labels)))]:
        raise ValueError(
            f"{source} has {', '.join(labels[:3])} in line {line}, which could be column labels or "
            f"a row. Pass --header {line} for labels, or --header 0 for a row."
        )
    return commented
