"""Reads spreadsheets and NumPy arrays."""

import csv
import datetime
import io
import itertools
import tokenize
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._arrays import find_columns
from ..._progress import Progress
from .cells import Cells, Chunk, NumberCells, normalize_number
from .layout import make_no_numbers_error

CHUNK_CELLS = 2**19

Opened = tuple[list[str] | None, Iterator[Chunk]]


def make_damage_error(source: str, kind: str, error: Exception) -> ValueError:
    return ValueError(f"{source} cannot be read as {kind} ({error}). Save it again, or as CSV.")


def number_rows(batches: Iterable[list[Cells]], total: int, report: Progress) -> Iterator[Chunk]:
    done = 0
    for columns in batches:
        if count := len(columns[0].data) if columns else 0:
            report((done + count) / total, "Reading")
            yield Chunk(done + 1 + np.arange(count, dtype=np.int64), columns)
            done += count


def _convert_array(values: Any) -> Cells:
    values = values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values
    if values.dtype.kind not in "fiub":
        return Cells([text.strip() for text in values.astype(str).tolist()])
    return NumberCells(values.astype({"f": "f8", "u": "u8"}.get(values.dtype.kind, "i8")))


def read_npy(path: str, source: str, report: Progress) -> Opened:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, tokenize.TokenError) as error:
        raise make_damage_error(source, "an array of numbers", error) from None
    names = array.dtype.names
    columns = [array[name] for name in names] if names else [*np.atleast_2d(array.T)]
    if array.ndim == 0 or any(column.ndim != 1 for column in columns):
        raise ValueError(f"{source} has shape {array.shape}. Save one row for each point.")
    step = 1 + CHUNK_CELLS // max(len(columns), 1)
    batches = (
        [_convert_array(column[start : start + step]) for column in columns]
        for start in range(0, len(array), step)
    )
    return names and list(names), number_rows(batches, len(array), report)


def _iterate_rows(sheet: Any) -> Iterator[list[Any]]:
    return sheet.iter_rows(preserve_errors=True) if sheet.start else iter(())


def _choose_sheet(workbook: Any, name: str | None, source: str) -> Any:
    """Return the sheet `name`, or the one with numbers. Hidden sheets are a last resort."""
    from python_calamine import SheetVisibleEnum

    names = workbook.sheet_names
    if name is not None:
        try:
            names = [names[find_columns([name], names, source)[0]]]
        except ValueError:
            listed = ", ".join(map(repr, names))
            raise ValueError(f"{source} has no sheet {name!r}. Its sheets are {listed}.") from None
    visible = {s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible}
    for group in [n for n in names if n in visible], [n for n in names if n not in visible]:
        loaded = [workbook.get_sheet_by_name(n, load_merged_cells=False) for n in group]
        sheets = [
            sheet
            for sheet in loaded
            if any(type(cell) in (int, float) for row in _iterate_rows(sheet) for cell in row)
        ] or [sheet for sheet in loaded if sheet.height > 1 and sheet.width > 1][:1]
        if len(sheets) > 1:
            listed = ", ".join(repr(sheet.name) for sheet in sheets)
            raise ValueError(f"{source} has numbers in the sheets {listed}. Pick one with --sheet.")
        if sheets or (loaded and len(names) == 1):
            return (sheets or loaded)[0]
    raise make_no_numbers_error(source)


def _format_cell(value: Any, mark: str) -> str:
    value = value.total_seconds() if isinstance(value, datetime.timedelta) else value
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    # An error such as #DIV/0! has a value. Line breaks are removed so that each row is one line.
    return " ".join(str(getattr(value, "value", value)).splitlines())


def read_sheet(
    path: str, name: str | None, decimal: str | None, source: str, report: Progress
) -> tuple[Iterator[str], str | None]:
    """Return a sheet as blocks of CSV, and the decimal mark that its text cells use.

    Numeric cells are written with the same mark, so that it cannot change their values.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open(path, "rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), name, source)
    except CalamineError as error:
        raise make_damage_error(source, "a spreadsheet", error) from None
    step = 1 + CHUNK_CELLS // max(sheet.width, 1)
    cells = itertools.chain.from_iterable(itertools.islice(_iterate_rows(sheet), step))
    texts = (cell.strip() for cell in cells if type(cell) is str and "," in cell)
    if not decimal and any(
        normalize_number(t, True) and not normalize_number(t, False) for t in texts
    ):
        decimal = "comma"

    def format_blocks() -> Iterator[str]:
        rows, done, mark = _iterate_rows(sheet), 0, "," if decimal == "comma" else "."
        while batch := list(itertools.islice(rows, step)):
            text, done = io.StringIO(), done + len(batch)
            writer = csv.writer(text, lineterminator="\n")
            writer.writerows([_format_cell(cell, mark) for cell in row] for row in batch)
            report(done / (sheet.total_height + 1), "Reading")
            yield text.getvalue()

    return format_blocks(), decimal
