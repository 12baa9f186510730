"""Gives the arrays and data frames of other libraries one interface: a shape, rows and names.

narwhals is imported only for an object that is neither a NumPy array nor a built-in type.
"""

import math
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dask_graphs import compute_alone, is_dask, require_stable_order

Names = tuple[str, ...]

_BUILT_IN_TYPES = (list, tuple, float, int)


@dataclass(frozen=True)
class Frame:
    """A table or a series, with the labels of its columns and rows."""

    values: Any
    """An array, or an object that has its `shape`, its indexing and `__array__`."""
    columns: Sequence[str]
    """Empty if they have no names. A series has at most one."""
    index: Any = None
    """A pandas index, if the rows have labels."""

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        return np.asarray(self.values)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)


def _as_cells(column: Any) -> NDArray[Any]:
    """Return a column as real numbers, objects or text. Dates must not be cast to numbers."""
    cells = np.asarray(column)
    if cells.ndim > 1:
        return np.array([*map(str, cells)])
    return cells if cells.dtype.kind in "fiubOUS" else cells.astype(str)


def _stack_columns(columns: Iterable[tuple[Any, Any]], shape: tuple[int, ...]) -> NDArray[Any]:
    """Stack pairs of a column and its mask of missing entries, which become NaN."""
    table = np.empty((math.prod(shape[1:]), shape[0]))
    for j, (column, is_missing) in enumerate(columns):
        cells = _as_cells(column)
        if cells.dtype.kind in "OUS":
            table = table.astype(object, copy=False)
        table[j] = cells
        table[j, is_missing] = np.nan
    return table.T.reshape(shape)


def _read_series(series: Any) -> tuple[Any, Any]:
    """Return the values of a narwhals Series, and its mask of nulls."""
    import narwhals.stable.v2 as nw

    if isinstance(series.dtype, nw.Int128 | nw.UInt128):  # NumPy has no such type.
        series = series.cast(nw.Float64)
    return series.to_numpy(), series.is_null().to_numpy() if series.null_count() else False


class _NarwhalsValues:
    """The values of a narwhals DataFrame or Series, which are converted only on demand."""

    def __init__(self, table: Any) -> None:
        self.table, self.shape = table, table.shape
        self.size = math.prod(self.shape)

    def __getitem__(self, key: Any) -> "_NarwhalsValues":
        return _NarwhalsValues(self.table[key])

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        table = self.table
        # pandas converts whole blocks, and gives objects instead of casting a date or a null.
        if table.implementation.is_pandas():
            cells = np.asarray(table.to_native())
            if cells.dtype != object:
                return cells
        columns = table.iter_columns() if len(self.shape) == 2 else [table]
        return _stack_columns(map(_read_series, columns), self.shape)


class _RecordValues:
    """Some fields of a structured array or of a compound HDF5 dataset, as columns."""

    def __init__(self, records: Any, fields: Sequence[str]) -> None:
        self.records, self.fields, self.shape = records, fields, (records.shape[0], len(fields))
        self.size = math.prod(self.shape)

    def __getitem__(self, key: Any) -> "_RecordValues":
        if isinstance(key, tuple):
            return _RecordValues(self.records, [self.fields[j] for j in key[1]])
        return _RecordValues(self.records[key], self.fields)

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        records = self.records[:]
        columns = (records[field] for field in self.fields)
        masked = (
            (column, np.ma.getmask(column) if column.ndim == 1 else False) for column in columns
        )
        return _stack_columns(masked, self.shape)


def _as_names(labels: Sequence[Any]) -> Names:
    """Return no names for labels that are absent or only count positions."""
    labels = list(labels)
    return () if labels in ([None], [""], [*range(len(labels))]) else tuple(map(str, labels))


def _wrap_xarray(array: Any) -> Frame:
    """The first dimension labels the rows. Text labels on a second one name the columns."""
    indexes = [array.indexes.get(dimension) for dimension in array.dims]
    labels = [array.name] if array.ndim == 1 else []
    if array.ndim == 2 and indexes[1] is not None and indexes[1].inferred_type == "string":
        labels = indexes[1]
    return Frame(array.variable, _as_names(labels), indexes[0] if indexes else None)


def _wrap_data_frame(values: Any, name: str) -> Frame | None:
    """Return None if narwhals does not know the object as a data frame or series."""
    import narwhals.stable.v2 as nw

    pandas, pyarrow, labels = sys.modules.get("pandas"), sys.modules.get("pyarrow"), None
    if pyarrow and isinstance(values, pyarrow.RecordBatch):
        values = pyarrow.Table.from_batches([values])
    elif pandas and isinstance(values, pandas.Index):
        values = values.to_series()
    elif pandas and isinstance(values, pandas.DataFrame) and not values.columns.is_unique:
        # narwhals refuses duplicate names, which do no harm among the unused columns.
        labels, values = values.columns, values.set_axis(range(values.shape[1]), axis=1)
    try:
        table = nw.from_native(values, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{name} has columns with the same name. Rename one. {error}") from None
    if isinstance(table, nw.LazyFrame):
        raise TypeError(
            f"{name} is a lazy frame ({type(values).__name__}). Collect it into one data frame "
            "first, as with collect(), and pass columns of that."
        )
    if not isinstance(table, nw.DataFrame | nw.Series):
        return None
    if labels is None:
        labels = [table.name] if isinstance(table, nw.Series) else table.columns
    index = nw.maybe_get_index(table) if table.implementation.is_pandas() else None
    return Frame(_NarwhalsValues(table), _as_names(labels), index)


def as_ndarray(values: object, name: str) -> NDArray[Any]:
    """Return `np.asarray(values)`, or raise an error that names the argument."""
    try:
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        if isinstance(values, list | tuple) and isinstance(error, ValueError):
            raise ValueError(f"{name} has rows of different lengths. Make them equal.") from None
        raise TypeError(
            f"{name} is of type {type(values).__name__}, which NumPy cannot convert ({error}). "
            "Pass an array of numbers or a data frame."
        ) from error


def _wrap_array(array: Any, labels: Any = None) -> Any:
    """Name the columns by the array's fields, or by `labels` if there is one for each column."""
    fields, shape = getattr(getattr(array, "dtype", None), "names", None), tuple(array.shape)
    if fields and len(shape) == 1:
        return Frame(_RecordValues(array, fields), fields)
    if isinstance(labels, Collection) and shape[1:] == (len(labels),):
        return Frame(np.asarray(array), _as_names([*labels]))
    return array


def _wrap_array_like(values: Any, name: str) -> Any:
    if is_dask(values):
        return as_table(compute_alone(values, name), name)
    if (xarray := sys.modules.get("xarray")) and isinstance(values, xarray.DataArray):
        if values.ndim:
            require_stable_order(values, name)
        return _wrap_xarray(values)
    if frame := _wrap_data_frame(values, name):
        return frame
    is_indexable = hasattr(values, "shape") and hasattr(values, "__getitem__")
    # A frame that narwhals does not know must not lose its names, and be matched by position.
    labels = getattr(values, "columns", None)
    return _wrap_array(values if is_indexable else as_ndarray(values, name), labels)


def is_plain(values: object) -> bool:
    """Return whether this is a built-in value or an unstructured NumPy array: it has no labels."""
    if isinstance(values, np.ndarray):
        return values.dtype.names is None
    return values is None or isinstance(values, _BUILT_IN_TYPES)


def as_table(values: Any, name: str) -> Any:
    """Return a `Frame` if the values have labels, and otherwise the values or an array of them.

    A result that has a `shape` supports `take_rows`. Only Dask collections and objects without
    indexing are read whole. Calling this on its own result costs nothing.
    """
    if is_plain(values) or isinstance(values, Frame | np.generic):
        return values
    if isinstance(values, np.ndarray):
        return _wrap_array(values)
    if hasattr(type(values), "__array__") or hasattr(type(values), "columns") or is_dask(values):
        return _wrap_array_like(values, name)
    return values


def column_names(values: object, name: str = "X") -> Names | None:
    """Return the names of a frame's columns, or the name of a series."""
    table = as_table(values, name)
    return tuple(table.columns) or None if isinstance(table, Frame) else None


def make_default_labels(count: int) -> Names:
    return tuple(map(str, range(count)))


def get_default_labels(table: object) -> Names:
    """Return "0", "1" and so on if these label a data frame's columns. They count as no names."""
    if isinstance(table, Frame) and isinstance(table.values, _NarwhalsValues) and not table.columns:
        return make_default_labels(table.shape[1]) if len(table.shape) == 2 else ()
    return ()


def get_index(table: object) -> Any:
    """Return the pandas index of a result of `as_table`, or None."""
    return table.index if isinstance(table, Frame) else None


def take_rows(table: Any, rows: slice | NDArray[np.intp]) -> Any:
    """Return some rows of a result of `as_table`, by position."""
    if not isinstance(table, Frame):
        return table[rows]
    if isinstance(rows, slice) and rows.indices(table.shape[0]) == (0, table.shape[0], 1):
        return table  # Slicing a data frame costs more than converting a small one.
    return Frame(table.values[rows], table.columns)


def take_columns(frame: Frame, positions: list[int]) -> Frame:
    if positions == [*range(len(frame.columns))]:
        return frame
    return Frame(frame.values[:, positions], [frame.columns[j] for j in positions], frame.index)


def get_frame_factory(table: object) -> tuple[Any, tuple[Any, ...]] | None:
    """Return a function from a dict of columns to a data frame like this one, and its labels."""
    if not (isinstance(table, Frame) and isinstance(table.values, _NarwhalsValues)):
        return None
    if len(table.shape) == 1:
        return None
    import narwhals.stable.v2 as nw

    backend, labels = table.values.table.implementation, tuple(table.values.table.columns)
    return lambda columns: nw.from_dict(columns, backend=backend).to_native(), labels
