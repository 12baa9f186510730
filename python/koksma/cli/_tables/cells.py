"""One column of a chunk of rows: as numbers, and as CSV fields."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._arrays import Array

SUMMARY_LABEL = re.compile(
    r"(?i)(grand )?(totals?|sum|mean|average|avg|median|std|std?.?dev|m(in|ax)(imum)?)[.:]?"
)
_MISSING = re.compile(
    r"(?i)|-?nan(\((ind|snan)\))?|-?1\.#(ind|[qs]nan)[0e+]*|na|n/a|null|none"
    r"|#(n/a|div/0!|(value|ref|num|null)!|name\?|##+)"
)
_NUMBER = re.compile(
    r"(?i)[-+−]?([.,]*\d[\d.,'’\xa0\u202f]*+([de][-+−]?\d+|(?<=\d{4})[-+]\d{3})?"
    r"|\d{1,3}( \d{3})+([.,]\d*)?|nan|inf)"
)
_DURATION = re.compile(r"(?:(\d{1,9}) days?,? )?(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)")

# A cell that a spreadsheet would run: it starts like a formula and is not a plain number.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]+(?:[deDE][-+]?\d+)?\s*$))")
_NEEDS_QUOTES = re.compile(r'[",\n\r]')


@functools.cache
def _compile_number_pattern(decimal_comma: bool) -> re.Pattern[str]:
    point, group = (",", ".") if decimal_comma else (".", ",")
    return re.compile(
        rf"(?P<sign>[-+]?)(?=[{point}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?:[{group}'’ \xa0\u202f]\d{{3}})+)"
        rf"(?:[{point}](?P<fraction>\d*))?"
        # Fortran leaves out the letter before an exponent of three digits.
        r"(?:(?:[deDE]|(?<=\d{4})(?=[-+]\d{3}$)(?(fraction)|(?!)))(?P<power>[-+]?\d+))?"
    )


def is_number(cell: str) -> bool:
    """Whether the cell looks like a number under either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def parse_duration(cell: str) -> float | None:
    """Return the seconds in a cell such as 1:02:03 or 2 days 01:02:03."""
    if not (match := _DURATION.fullmatch(cell)):
        return None
    days, hours, minutes, seconds = map(float, match.groups("0"))
    return ((24 * days + hours) * 60 + minutes) * 60 + seconds


def normalize_number(cell: str, decimal_comma: bool) -> str | None:
    """Return a number as Python spells it, or None if the cell is not one."""
    match = _compile_number_pattern(decimal_comma).fullmatch(cell.replace("−", "-"))
    if not match:
        return None
    sign, whole, fraction, power = match.groups()
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    return f"{sign}{digits}{'.' + fraction if fraction else ''}{'e' + power if power else ''}"


def csv_field(text: str) -> str:
    """Quote a cell if it needs that. An apostrophe in front keeps a formula from being run."""
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


class Cells:
    """Text without outer spaces, in a list. Subclasses store it in other ways."""

    is_text = True
    """False if the file stores typed values, to which no decimal mark applies."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def texts(self) -> list[str]:
        return self.data

    def get_texts(self, rows: slice) -> list[str]:
        return type(self)(self.data[rows]).texts()

    def contains(self, mark: str) -> bool:
        return mark in "".join(self.data)

    def _replaced(self, old: str, new: str) -> "Cells":
        return Cells([cell.replace(old, new) for cell in self.data])

    def _floats(self) -> Array | None:
        """Return the numbers, if every cell is a plain one."""
        try:
            return None if self.contains("_") else np.array([*map(float, self.data)])
        except ValueError:
            return None

    def parse(self, decimal_comma: bool) -> tuple["Cells", Array]:
        """Return the cells with their numbers spelled plainly, and the values, or NaN for text."""
        decimal_comma &= self.is_text
        if not (decimal_comma and self.contains(".")):
            plain = self._replaced(",", ".") if decimal_comma else self
            for letter in filter(self.contains, "Dd"):
                plain = plain._replaced(letter, "e")
            if (values := plain._floats()) is not None:
                return plain, values
        texts = self.texts()
        spellings = [normalize_number(cell, decimal_comma) for cell in texts]
        pairs = [*zip(spellings, texts, strict=True)]
        numbers = [float(new) if new else parse_duration(old) for new, old in pairs]
        return Cells([new or old for new, old in pairs]), np.array(numbers, dtype=float)

    def csv_fields(self) -> "Cells":
        return Cells([*map(csv_field, self.texts())])


class NumberCells(Cells):
    """Values from a binary file or from a model, in an array."""

    is_text = False

    def texts(self) -> list[str]:
        return [*map(repr, self.data.tolist())]

    def parse(self, decimal_comma: bool) -> tuple[Cells, Array]:
        return self, self.data.astype(np.float64, copy=False)

    def csv_fields(self) -> Cells:
        return self if np.isfinite(self.data).all() else super().csv_fields()


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a table."""

    positions: NDArray[np.int64]
    """The line or row of each in the file, counted from 1."""
    columns: list[Cells]

    def __len__(self) -> int:
        return len(self.positions)
