"""Splits, parses and joins many cells at once. Only large tables repay Arrow's import.

`pa.array` and `to_numpy` would import pandas if it is installed, so arrays cross as buffers.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..._arrays import Array
from .cells import Cells, NumberCells


def _strings(texts: Sequence[str]) -> Any:
    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (ends, b"".join(encoded))))


def _ends(strings: Any) -> Any:
    return np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)


def _bytes(strings: Any) -> Any:
    """Return all cells end to end."""
    ends, data = _ends(strings), strings.buffers()[2]
    return data[int(ends[0]) : int(ends[-1])] if data else b""


class ArrowCells(Cells):
    """Text in an Arrow array without nulls."""

    _are_numbers = False

    @cached_property
    def _text(self) -> bytes:
        return bytes(_bytes(self.data))

    def texts(self) -> list[str]:
        return self.data.to_pylist()

    def contains(self, mark: str) -> bool:
        return mark.encode() in self._text

    def _replaced(self, old: str, new: str) -> Cells:
        text = pa.py_buffer(self._text.replace(old.encode(), new.encode()))
        ends = _ends(self.data)  # They stay, as one ASCII character replaces another.
        offsets = pa.py_buffer(ends - ends[0])
        return ArrowCells(pa.StringArray.from_buffers(len(self.data), offsets, text))

    def _floats(self) -> Array | None:
        try:
            values: Any = np.from_dlpack(self.data.cast(pa.float64()))
        except pa.ArrowInvalid:
            return Cells([cell or "nan" for cell in self.texts()])._floats()
        self._are_numbers = bool(np.isfinite(values).all())
        return values

    def csv_fields(self) -> Cells:
        if self._are_numbers or not any(map(self.contains, '=@+-",\n\r')):
            return self
        # Dates and negative numbers hold these characters too, and need nothing.
        odd = pc.and_not(
            pc.match_substring_regex(self.data, r'^[-+=@]|^[^!-~]|[",\n\r]'),
            pc.match_substring_regex(self.data, r"^[-+][\d.]+([eE][-+]?\d+)?$"),
        )
        fields = Cells(self.data.filter(odd).to_pylist()).csv_fields().texts()
        return ArrowCells(pc.replace_with_mask(self.data, odd, _strings(fields)))


def _split_at_spaces(data: bytes, rows: int) -> list[Any] | None:
    text = pa.StringArray.from_buffers(
        1, pa.py_buffer(np.array([0, len(data)], np.int32)), pa.py_buffer(data)
    )
    lines = pc.split_pattern(text, "\n").flatten()[:rows]
    cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    widths = np.from_dlpack(pc.list_value_length(cells))
    if widths.min() < widths.max():
        return None
    flat, width = cells.flatten(), int(widths[0])
    return [flat.take(_array(np.arange(j, len(flat), width))) for j in range(width)]


def _split_at(separator: str, data: bytes, width: int) -> list[Any] | None:
    names = [
        str(j) for j in range(max(width, data.count(separator.encode(), 0, data.find(10)) + 1))
    ]
    for count in {len(names), width}:  # Separators may trail the row, or stand inside quotes.
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(
                    use_threads=False, block_size=len(data), column_names=names[:count]
                ),
                csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data),
                csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            continue
        return [column.combine_chunks() for column in table.columns]
    return None


def split(text: str, rows: int, separator: str, width: int) -> list[Cells] | None:
    """Return the columns if every line is one row of equally many cells, and else None."""
    data = text.encode()
    has_quotes = b'"' in data
    if has_quotes and (b"  " if separator == " " else b' "') in data:  # Arrow skips no padding.
        return None
    is_padded = separator == " " and not has_quotes
    columns = _split_at_spaces(data, rows) if is_padded else _split_at(separator, data, width)
    if columns is None or len(columns) < width or len(columns[0]) != rows:
        return None
    if any("\n" in column[-1].as_py() for column in columns):  # A quote is still open.
        return None
    if not text.isascii() or (not is_padded and (b" " in data or b"\t" in data)):
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    if any(len(_bytes(column)) for column in columns[width:]):
        return None
    return [*map(ArrowCells, columns[:width])]


def are_plain_rows(labels: Cells, numbers: Cells) -> bool:
    """Whether all `numbers` end in a digit and start like a number, and no label like a comment."""
    ends, data = _ends(numbers.data), np.frombuffer(numbers.data.buffers()[2] or b"", np.uint8)
    if not np.diff(ends).all() or (
        labels is not numbers and any(map(labels.contains, ["#", "%", "!", "//"]))
    ):
        return False
    first, last = data[ends[:-1]].tobytes(), data[ends[1:] - 1].tobytes()
    return last.isdigit() and not first.translate(None, b"+-.0123456789")


def _array(values: Any) -> Any:
    values = np.ascontiguousarray(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def convert_column(column: Any) -> Cells:
    """Return the cells of an Arrow array of any type."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_duration(column.type):
        ticks = _array(np.array([1e3 ** ["s", "ms", "us", "ns"].index(column.type.unit)]))[0]
        column = pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), ticks)
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
    if column.null_count == 0 and (column.type == pa.float64() or pa.types.is_integer(column.type)):
        return NumberCells(np.from_dlpack(column))
    try:
        texts = pc.utf8_trim_whitespace(column.cast(pa.string()))
    except pa.ArrowException:
        return Cells(["" if cell is None else str(cell) for cell in column.to_pylist()])
    cells = ArrowCells(texts.fill_null(_strings([""])[0]))
    cells.is_text = not (pa.types.is_floating(column.type) or pa.types.is_decimal(column.type))
    return cells


def _as_strings(cells: Cells) -> Any:
    if isinstance(cells, NumberCells):
        return _array(cells.data).cast(pa.string())
    return cells.data if isinstance(cells, ArrowCells) else _strings(cells.texts())


def joined(columns: Sequence[Cells]) -> Any:
    """Return the bytes of rows whose fields are ready for CSV."""
    comma, nothing, newline = _strings([",", "", "\n"])
    *others, last = map(_as_strings, columns)
    last = pc.binary_join_element_wise(last, nothing, newline)
    return _bytes(pc.binary_join_element_wise(*others, last, comma))
