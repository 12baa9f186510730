"""Reads a table of runs: inputs, targets and perhaps a column of noise."""

import argparse
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, Frame, counted
from .._fitting.rows import ConflictError
from .._model import Model
from .._progress import Progress
from .._summary import describe_fit
from ._options import number_or_text
from ._roles import choose_columns, refuse_summary_rows
from ._tables.files import open_table
from ._tables.table import Table


@dataclass(frozen=True)
class Runs:
    table: Table
    X: Array
    y: Array
    noise: Any
    inputs: list[str]
    targets: list[str]
    positions: NDArray[np.int64]

    @property
    def arguments(self) -> tuple[Any, Any]:
        """X and y for the library, with their names if the table has any."""
        if not self.table.has_header:
            return self.X, self.y
        return Frame(self.X, self.inputs), Frame(self.y, self.targets)

    @property
    def stated_noise(self) -> Any:
        return None if isinstance(self.noise, str) else self.noise

    def describe(self, model: Model, certificate: Any) -> dict[str, Any]:
        rows = self.X, self.y, self.inputs, self.targets
        return describe_fit(model, [*certificate], *rows, self.stated_noise)

    @contextlib.contextmanager
    def conflicts_by_position(self) -> Iterator[None]:
        try:
            yield
        except ConflictError as conflict:
            first, second = self.positions[list(conflict.rows)]
            rows = f"{self.table.source}, {self.table.unit}s {first} and {second}"
            raise ValueError(f"{rows} {conflict.detail}") from None


def _noise_columns(table: Table, noise: str | None) -> list[int]:
    is_name = noise not in (None, "varying") and isinstance(number_or_text(str(noise)), str)
    if is_name and not table.has(str(noise)):
        raise ValueError(
            f"--noise is {noise!r}. Pass a number such as 0.01, or one of the columns of "
            f"{table.source}: {', '.join(map(repr, table.names))}."
        )
    return table.find([str(noise)]) if is_name else []


def _read(
    table: Table, inputs: list[int], targets: list[int], noise: str | None, drop_missing: bool
) -> Runs:
    noise_columns = _noise_columns(table, noise)
    numbers = table.read(inputs, targets, noise_columns, drop_missing=drop_missing)
    X, y, levels = numbers.groups
    if noise_columns and levels.min() < 0:
        location = table.format_location(numbers.positions[levels.argmin()], *noise_columns)
        raise ValueError(f"{location} is negative. Noise is a standard deviation.")
    stated = levels[:, 0] if noise_columns else noise and number_or_text(noise)
    input_names, names = ([table.names[j] for j in group] for group in (inputs, targets))
    return Runs(table, X, y, stated, input_names, names, numbers.positions)


def read_runs(options: argparse.Namespace, named: Sequence[str], report: Progress) -> Runs:
    """Read the runs to fit. `named` are the inputs, unless the options or the table overrule it."""
    with open_table(options.data, options, report) as table:
        taken = _noise_columns(table, options.noise) + table.find(options.ignore)
        refuse_summary_rows(table, table.list_columns(options.ignore))
        used = options.use or (named if table.has_header else ())
        inputs, targets = choose_columns(table, used, options.target or (), taken)
        return _read(table, inputs, targets, options.noise, options.drop_missing)


def read_runs_of(
    model: Model, path: str, options: argparse.Namespace, report: Progress, is_main: bool = True
) -> Runs:
    """Read runs with a model's columns: by name, or else the inputs and then the targets."""
    with open_table(path, options, report) as table:
        noise_columns = _noise_columns(table, options.noise)
        retained = [
            j for j in table.list_columns(options.ignore, not is_main) if j not in noise_columns
        ]
        refuse_summary_rows(table, retained)
        outputs, named = (
            model._contents.outputs,
            options.target or (table.has_header and model.targets),
        )
        targets = table.find(named) if named else retained[-outputs:]
        if len(targets) != outputs:
            raise ValueError(
                f"The model has {counted(outputs, 'output')}. Pass one --target for each."
            )
        inputs = table.match(
            model.columns, model._contents.dimension, [j for j in retained if j not in targets]
        )
        if both := set(inputs) & set(targets):
            raise ValueError(
                f"{table.names[both.pop()]!r} is an input. Name the output with --target."
            )
        return _read(table, inputs, targets, options.noise, options.drop_missing)
