"""Where the commands' results go."""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from .._atomic import replacing
from ._guards import OutputKind, require_replaceable
from ._tables.cells import Cells, csv_field
from ._terminal import printable

ARROW_CELLS = 100_000


@contextlib.contextmanager
def open_output(path: str | None, kind: OutputKind, force: bool) -> Iterator[BinaryIO]:
    """Yield standard output, or a file that replaces `path` only if the block succeeds."""
    if path is None:
        yield sys.stdout.buffer
        return
    require_replaceable(path, kind, force)
    with replacing(path) as file:
        yield file


def write_header(file: BinaryIO, names: Sequence[str]) -> None:
    file.write((",".join(map(csv_field, names)) + "\n").encode())


def write_rows(file: BinaryIO, columns: Sequence[Cells]) -> None:
    fields = [column.csv_fields() for column in columns]
    if len(fields) * len(fields[0].data) >= ARROW_CELLS:
        from ._tables.arrow import joined

        file.write(joined(fields))
    else:
        rows = zip(*(column.texts() for column in fields), strict=True)
        file.write("".join(",".join(row) + "\n" for row in rows).encode())


def saved_note(path: str | None) -> str:
    return f"Saved the model to {path}." if path else "Add -o MODEL to save the model."


def print_report(options: argparse.Namespace, data: object, text: object) -> None:
    print(json.dumps(data, indent=2) if options.json else printable(str(text)))
