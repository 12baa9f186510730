"""Turns callers' arrays and data frames into finite float64 arrays, or says what is wrong."""

import contextlib
import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._frames import Frame as Frame
from ._frames import Names as Names
from ._frames import as_ndarray, as_table, get_default_labels, make_default_labels, take_columns
from ._frames import column_names as column_names
from ._machine import require_memory

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

LARGEST_VALUE = 1e300
"""Sums and differences of larger numbers can overflow."""


def frozen(values: ArrayLike) -> Array:
    """Return a read-only, C-ordered copy."""
    array = np.array(values, dtype=np.float64, order="C")
    array.flags.writeable = False
    return array


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_number(value: object, name: str) -> float:
    """Return one finite number that is not negative."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}. Pass one number.")
    if not 0 <= float(value) <= LARGEST_VALUE:
        raise ValueError(f"{name} is {value}. Pass a finite number that is not negative.")
    return float(value)


def as_count(value: object, name: str, least: int = 0) -> int:
    number = as_number(value, name)
    if number < least or not number.is_integer():
        raise ValueError(f"{name} is {value}. Pass a whole number of at least {least}.")
    return int(number)


def as_confidence(confidence: float) -> float:
    if not 0 < as_number(confidence, "confidence") < 1:
        raise ValueError(
            f"confidence is {confidence}. Pass a number between 0 and 1, such as 0.95."
        )
    return float(confidence)


def find_columns(wanted: Sequence[str], present: Sequence[str], source: str) -> list[int]:
    """Locate each wanted name. Letter case and outer spaces count only where they must."""
    positions = []
    for name in wanted:
        found = [j for j, other in enumerate(present) if other == name] or [
            j
            for j, other in enumerate(present)
            if other.strip().casefold() == name.strip().casefold() and other not in wanted
        ]
        if not found:
            raise ValueError(
                f"{source} has no column {name!r}. Its columns are "
                f"{', '.join(map(repr, present))}. Add or rename one, or correct the name."
            )
        if len(found) > 1:
            raise ValueError(f"{source} has {len(found)} columns named {name!r}. Rename one.")
        positions += found
    return positions


def describe_cell(name: str, index: Sequence[int], columns: Names | None) -> str:
    if len(index) not in (1, 2):
        return name
    place = f"row {index[0]}"
    if len(index) == 2:
        place += f", column {columns[index[1]]!r}" if columns else f", column {index[1]}"
    return f"{name} at {place}"


class CellError(ValueError):
    """One entry of an array is at fault. `detail` follows its description."""

    def __init__(self, name: str, index: Sequence[int], columns: Names | None, detail: str) -> None:
        self.name, self.index = name, tuple(map(int, index))
        self.columns, self.detail = columns, detail
        super().__init__(f"{describe_cell(name, self.index, columns)} {detail}")

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return CellError, (self.name, self.index, self.columns, self.detail)


@contextlib.contextmanager
def rows_from(start: int) -> Iterator[None]:
    """Within this, errors count rows as if the first were row `start`."""
    try:
        yield
    except CellError as error:
        index = [i + start for i in error.index[:1]] + list(error.index[1:])
        raise CellError(error.name, index, error.columns, error.detail) from None


def row_chunks(table: Any) -> list[slice]:
    """Cut the rows of an array or frame into chunks of a few megabytes."""
    step = max(2**19 // max(math.prod(table.shape[1:]), 4), 4096)
    return [slice(start, start + step) for start in range(0, table.shape[0], step)]


def _convert_cells(cells: NDArray[Any], name: str, columns: Names | None) -> Array:
    if cells.dtype.kind in "OUS":
        try:
            return cells.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            if cells.ndim == 0:
                detail = f"is {cells.item()!r:.60}. Pass numbers, a dense array or a data frame."
                raise CellError(name, (), None, detail) from None
            for index, cell in np.ndenumerate(cells.astype(object)):
                try:
                    float(cell)
                except (TypeError, ValueError, OverflowError):
                    detail = (
                        f"is {cell!r:.60}, which is not a number. "
                        "Correct it, or leave out that row or column."
                    )
                    raise CellError(name, index, columns, detail) from None
    raise TypeError(f"{name} holds values of type {cells.dtype}. Convert them to real numbers.")


def _require_room_to_convert(values: object, size: int, name: str) -> None:
    is_ready = isinstance(values, np.ndarray) and values.dtype == np.float64
    if not (is_ready and values.flags.c_contiguous):  # type: ignore[attr-defined]
        require_memory(8.0 * size, f"Holding {name} as an array", "Pass fewer rows at a time.")


def as_floats(values: object, name: str) -> Array:
    """Return a C-ordered float64 array of any shape, which may share the caller's memory.

    Masked entries and a data frame's nulls become NaN.
    """
    if values is None:
        raise TypeError(f"{name} is None. Pass an array of numbers.")
    table = as_table(values, name)
    values = table.values if isinstance(table, Frame) else table
    if isinstance(size := getattr(values, "size", 0), int) and size > 2**24:
        _require_room_to_convert(values, size, name)
    cells = as_ndarray(values, name)
    if cells.dtype.kind not in "fiub":
        cells = _convert_cells(cells, name, column_names(table))
    if hasattr(values, "_mask") and np.ma.isMaskedArray(values):
        cells = np.where(np.ma.getmaskarray(values), np.nan, cells)
    floats = np.asarray(cells, dtype=np.float64, order="C")
    return floats if floats.flags.aligned else floats.copy()


def require_finite(array: Array, name: str, columns: Names | None = None) -> Array:
    if array.size and not -LARGEST_VALUE <= array.min() <= array.max() <= LARGEST_VALUE:
        index = tuple(np.argwhere(~(np.abs(array) <= LARGEST_VALUE))[0])
        remedy = "Correct it or drop the row."
        if np.isfinite(array[index]):
            remedy = f"Use units that keep values below {LARGEST_VALUE:g}."
        raise CellError(name, index, columns, f"is {array[index]}. {remedy}")
    return array


def as_finite(values: object, name: str) -> Array:
    table = as_table(values, name)
    columns = column_names(table) if isinstance(table, Frame) else None
    return require_finite(as_floats(table, name), name, columns)


def _require_same_default_order(labels: Sequence[str], columns: Names | None, name: str) -> None:
    """Refuse the labels 0, 1, ... in an unexpected order: they may be names or positions."""
    expected = columns or make_default_labels(len(labels))
    if sorted(labels) == sorted(expected) and tuple(labels) != expected:
        raise ValueError(
            f"{name} has the column labels {', '.join(labels)}, where {', '.join(expected)} are "
            "expected. Reorder the columns. If their positions are right, pass a NumPy array."
        )


def select_columns(values: object, columns: Names | None, name: str) -> Any:
    """Return a frame's `columns`, in that order. Values without names are returned whole.

    A series counts as a frame of one column, unless several are expected.
    """
    table = as_table(values, name)
    if not isinstance(table, Frame):
        return table
    labels = table.columns or get_default_labels(table)
    if not (columns and table.columns):
        _require_same_default_order(labels, columns, name)
        if not (columns and {*columns} < {*labels}):
            return table
        table = Frame(table.values, labels, table.index)
    if len(table.shape) == 1 and len(columns) > 1:
        return table
    return take_columns(table, find_columns(columns, table.columns, name))


def as_points(
    values: object,
    name: str,
    *,
    dimension: int | None = None,
    columns: Names | None = (),
    allow_empty: bool = False,
) -> Array:
    """Return an (n, d) array. A flat sequence is n points on one axis.

    With `columns`, a data frame's columns are picked by name and the others are left out. With
    None, they are matched by position to `dimension` inputs that have no names.
    """
    if columns or (columns is None and dimension):
        values = select_columns(values, columns, name)
    points = as_finite(values, name)
    if points.ndim == 1 and dimension in (None, 1):
        points = points[:, None]
    if points.ndim != 2 or dimension not in (None, points.shape[1]):
        raise ValueError(
            f"{name} has shape {points.shape}. Pass one point per row, "
            f"as an array of shape (n, {dimension or 'd'})."
        )
    if points.shape[1] == 0 or (len(points) == 0 and not allow_empty):
        raise ValueError(f"{name} is empty: its shape is {points.shape}. Pass at least one point.")
    return points


def as_responses(values: object, rows: int, source: str = "X") -> Array:
    """Return y with shape (rows, outputs)."""
    y = as_finite(values, "y")
    if y.ndim not in (1, 2) or len(y) != rows or y.size == 0:
        raise ValueError(
            f"y has shape {y.shape}, and {source} has {counted(rows, 'row')}. "
            f"Pass one value of y, or one row of outputs, for each row of {source}."
        )
    return y.reshape(rows, -1)


def root_mean_square(values: Array, weights: Array | None = None) -> float:
    """Return the root mean square, without overflow or underflow in the squares."""
    largest = float(np.abs(values).max())
    if largest == 0:
        return 0.0
    squares = (values / largest) ** 2
    mean = squares.sum() / squares.size if weights is None else np.average(squares, weights=weights)
    return largest * math.sqrt(mean)
