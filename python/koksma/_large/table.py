"""Rows that are checked and used a chunk at a time, so that they need never fit in memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from .._arrays import Indices, as_floats, counted, row_chunks, rows_from
from .._fitting.rows import NoRowsLeftError, Rows, drop_missing
from .._frames import take_rows
from .._inputs import Inputs
from .._pairing import has_row_axis
from .._progress import Progress, quiet

T = TypeVar("T")

Job = Callable[["Table"], T | None]
"""Reduces a chunk to something that supports +, or to None if it has no rows."""


def add_up(parts: Iterable[Any]) -> Any:
    total = None
    for part in parts:
        if part is not None:
            total = part if total is None else total + part
    return total


def require_same_rows(X_rows: int, rows: int, name: str) -> None:
    if rows != X_rows:
        raise ValueError(
            f"{name} has {counted(rows, 'row')}, and X has {X_rows:,}. Pass one for each row of X."
        )


class Source(Protocol):
    """A table on this machine or on a cluster."""

    def __len__(self) -> int: ...

    @property
    def has_row_noise(self) -> bool: ...

    def total(self, job: Job[T], report: Progress = quiet, step: str = "") -> T:
        """Return the sum of the job over all chunks."""


@dataclass(frozen=True)
class Table:
    """The arguments of `fit`, as yet unchecked."""

    X: Any
    y: Any
    noise: Any
    has_row_noise: bool
    inputs: Inputs | None = None
    missing: str = "error"
    start: int = 0
    """The position of the first row in the whole."""

    @classmethod
    def of(cls, X: Any, y: Any, noise: Any, inputs: Inputs | None, missing: str) -> "Table":
        """The tables are results of `as_table`. X and y have a shape, and at least two rows."""
        require_same_rows(X.shape[0], y.shape[0], "y")
        noise, has_row_noise = with_shape_if_per_row(noise)
        if has_row_noise:
            require_same_rows(X.shape[0], noise.shape[0], "noise")
        return cls(X, y, noise, has_row_noise, inputs, missing)

    @classmethod
    def holding(cls, rows: Rows) -> "Table":
        levels = rows.noise.levels if rows.noise else None
        return cls(rows.X, rows.y, levels, levels is not None and len(levels) > 1)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: slice | Indices) -> "Table":
        noise = take_rows(self.noise, rows) if self.has_row_noise else self.noise
        start = self.start + (rows.start if isinstance(rows, slice) else 0)
        X, y = take_rows(self.X, rows), take_rows(self.y, rows)
        return replace(self, X=X, y=y, noise=noise, start=start)

    def parse(self) -> Rows | None:
        """Return the checked rows, or None if none is complete."""
        noise = self.noise if self.has_row_noise else None
        try:
            with rows_from(self.start):
                X, y, noise = drop_missing(self.missing, self.X, self.y, noise)
                return Rows.parse(X, y, self.noise if noise is None else noise, self.inputs, None)
        except NoRowsLeftError:
            return None

    def total(self, job: Job[T], report: Progress = quiet, step: str = "") -> T:
        def run(rows: slice) -> T | None:
            report(rows.start / len(self), step)
            return job(self.take(rows))

        return add_up(map(run, row_chunks(self.X)))


def with_shape_if_per_row(noise: Any) -> tuple[Any, bool]:
    """Return the noise, and whether it has an entry for each row."""
    if isinstance(noise, list | tuple | range):
        noise = as_floats(noise, "noise")
    return noise, has_row_axis(noise)
