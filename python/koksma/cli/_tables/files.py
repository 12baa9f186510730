"""Opens a table in any of the formats, which its first bytes tell apart."""

import argparse
import contextlib
import io
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any

from ..._progress import Progress, quiet
from .._options import SEPARATORS
from . import binary
from .layout import find_layout
from .table import Table
from .text import BodyReader, read_blocks

_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET, _NPY, _GZIP = b"PAR1\x15", b"\x93NUMPY", b"\x1f\x8b"


def _make_seekable(file: IO[bytes], path: str, stack: contextlib.ExitStack) -> str:
    """Return the path of a regular file. A pipe is copied to an anonymous temporary file."""
    if path != "-" and os.path.isfile(path):
        return path
    import shutil
    import tempfile

    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.flush()
    return f"/dev/fd/{copy.fileno()}"


def _read_text(
    file: IO[bytes], is_gzip: bool, encoding: str | None, source: str, report: Progress
) -> Iterator[str]:
    import gzip

    size = os.fstat(file.fileno()).st_size if file.seekable() else 0
    try:
        for block in read_blocks(gzip.open(file) if is_gzip else file, encoding, source):  # noqa: SIM115
            report(file.tell() / size if size else 0, "Reading")
            yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{source} is a damaged gzip file ({error}). Copy it again.") from None


@contextlib.contextmanager
def open_table(
    path: str,
    options: argparse.Namespace,
    progress: Progress = quiet,
    input_names: Sequence[str] | None = None,
) -> Iterator[Table]:
    """Yield the table at `path`, or on standard input for -. Its rows can be read once.

    `input_names` are given if every row is to be copied, as `BodyReader` describes.
    """
    source, decimal = "standard input" if path == "-" else path, options.decimal
    fraction_read = 0.0

    def report(fraction: float, step: str) -> None:
        nonlocal fraction_read
        fraction_read = fraction
        progress(fraction, step)

    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == "-" else None
        if file is None and not os.path.isdir(path):
            file = stack.enter_context(open(path, "rb"))
        start = file.peek(io.DEFAULT_BUFFER_SIZE) if file else _PARQUET
        separator, unit, outputs = SEPARATORS.get(options.separator), "row", []
        if start.startswith(_SPREADSHEETS) and b".npy" in start[:100]:
            raise ValueError(f"{source} is an .npz file, such as a model. Pass a table instead.")
        if file and start.startswith((_PARQUET, _NPY, *_SPREADSHEETS)):
            path = _make_seekable(file, path, stack)
        if start.startswith(_PARQUET):
            from .parquet import read_parquet

            names, chunks = read_parquet(path, source, report)
        elif start.startswith(_NPY):
            names, chunks = binary.read_npy(path, source, report)
        else:
            if start.startswith(_SPREADSHEETS):
                blocks, decimal = binary.read_sheet(path, options.sheet, decimal, source, report)
                separator = ","
            else:
                blocks = _read_text(file, start.startswith(_GZIP), options.encoding, source, report)
                unit = "line"
            first_block = next(blocks, "")
            layout = find_layout(first_block, separator, options.header, source)
            chunks = BodyReader(layout, source, input_names).read_chunks(first_block, blocks)
            names, outputs = layout.header.names, layout.find_outputs()
            separator = layout.block.separator
        yield Table(
            source, names, outputs, chunks, unit, decimal, separator == ";", lambda: fraction_read
        )
