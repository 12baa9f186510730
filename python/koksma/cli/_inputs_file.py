"""Reads the distribution of the inputs from a TOML file. docs/command-line.md has the format."""

import argparse
import re
from pathlib import Path
from typing import Any

from .._arrays import Frame
from .._inputs import Inputs, Samples
from ._guards import require_not_output
from ._roles import select_measurements
from ._tables.files import open_table

_MAX_BYTES = 2**20
# tomllib's time and memory grow as the square of the number of parts in a dotted key.
_DEEP_KEY = re.compile(rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){16}""")


def _entries(path: str) -> dict[str, Any]:
    import tomllib

    with open(path, "rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise ValueError(f"it is larger than {_MAX_BYTES:,} bytes. Pass the inputs, not the data.")
    if _DEEP_KEY.search(data):
        raise ValueError("it has a name of over 16 parts joined by dots. Use a plainer name.")
    try:
        entries = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"it is not TOML in UTF-8 ({error}). Write one line per input, as in length = [1, 2]."
        ) from None
    only_a_section = list(entries) == ["inputs"] and isinstance(entries["inputs"], dict)
    return entries["inputs"] if only_a_section else entries


def _samples(path: Path, bounds: dict[str, Any], options: argparse.Namespace) -> Samples:
    require_not_output(str(path), options)
    with open_table(str(path), options) as table:
        retained = table.list_columns([])
        columns = (
            table.match(list(bounds), len(bounds), retained)
            if bounds
            else select_measurements(table, retained)
        )
        names = list(bounds) or [table.names[j] for j in columns]
        return Samples(Frame(table.read(columns).groups[0], names), bounds or None)


def read_inputs(path: str, options: argparse.Namespace) -> Inputs:
    try:
        entries = _entries(path)
        if isinstance(entries.get("samples"), str):
            return _samples(Path(path).parent / entries.pop("samples"), entries, options)._inputs
        inputs = Inputs.parse(entries)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None
    assert inputs is not None
    return inputs
