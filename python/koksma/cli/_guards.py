"""A command replaces only a file of the kind that it writes, and never one that it reads."""

import argparse
import contextlib
import csv
import io
import itertools
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

_SOURCE_OPTIONS = ("model", "data", "inputs", "existing", "validation", "band")
_CHECKED_ROW_COUNT = 1000


class OutputKind(NamedTuple):
    description: str
    matches: Callable[[BinaryIO], object]
    """Whether an existing file is of this kind, so that replacing it loses nothing else."""


def _is_model(file: BinaryIO) -> bool:
    import zipfile

    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return {"header.npy", "centers.npy", "weights.npy"} <= {*archive.namelist()}
    return False


MODEL = OutputKind("a koksma model", _is_model)


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `csv_field` puts before a formula."""
    return re.sub("^'(?=[-+=@])", "", cell)


def _parse_csv(file: BinaryIO, row_count: int) -> list[list[str]]:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    try:
        rows = itertools.islice(csv.reader(iter(lambda: text.readline(2**24), "")), row_count)
        return [[*map(unescape_formula, row)] for row in rows]
    finally:
        text.detach()


def make_design_kind(input_names: Sequence[str]) -> OutputKind:
    def is_design(file: BinaryIO) -> bool:
        [names] = _parse_csv(file, 1)
        file.seek(0)
        row = re.compile(rb"(?:[-+.\de]++(?:,|$)){1,%d}\s*|\s*" % max(len(names), 1))
        lines = itertools.islice(file, 1, None)
        return {*names} <= {*input_names} and all(row.fullmatch(line.rstrip()) for line in lines)

    return OutputKind("a design of these inputs without results", is_design)


def make_unread_design_kind(piped_rows: Iterable[Iterable[float]]) -> OutputKind:
    """A pipe does not tell its source, so a design that shares a row with it may be that source."""

    def is_unread(file: BinaryIO) -> bool:
        rows = _parse_csv(file, _CHECKED_ROW_COUNT)[1:]
        points = {frozenset(float(cell) for cell in row if cell) for row in rows}
        return points.isdisjoint(map(frozenset, piped_rows))

    return OutputKind("a design without the rows that --existing reads", is_unread)


def make_predictions_kind(copied_names: Sequence[str]) -> OutputKind:
    def is_predictions(file: BinaryIO) -> bool:
        if re.match(rb'\{"(outside_domain|.*_(std|predicted))": \[', file.read(4096)):
            return True
        file.seek(0)
        names, *rows = _parse_csv(file, _CHECKED_ROW_COUNT)
        targets = [name.removesuffix("_predicted") for name in names if name.endswith("_predicted")]
        added = {f"{target}_{kind}" for target in targets for kind in ("predicted", "std", "band")}
        is_reproduced = {*names} <= {*copied_names, *added, "outside_domain"}
        are_predicted = all(len(row) == len(names) and row[-1] for row in filter(any, rows))
        return bool(targets) and is_reproduced and are_predicted

    return OutputKind("earlier predictions for these columns", is_predictions)


def require_replaceable(path: str, kind: OutputKind, force: bool) -> None:
    if force or not os.path.isfile(path) or os.path.getsize(path) == 0:
        return
    with open(path, "rb") as file, contextlib.suppress(UnicodeError, csv.Error):
        if kind.matches(file):
            return
    raise ValueError(
        f"{path} exists, and holds something other than {kind.description}. Choose another path, "
        "or pass --force to replace it."
    )


def _get_file_identity(file: str | TextIO | None) -> tuple[int, int] | None:
    """Return the device and inode of a regular file, given its path or stream."""
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(file if isinstance(file, str) else file.fileno() if file else "")
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None


def is_pipe(source: str) -> bool:
    identity = _get_file_identity(sys.stdin if source == "-" else source)
    return identity is None and not os.path.isdir(source)


def _is_inside(path: str, directory: str) -> bool:
    is_directory = directory != "-" and os.path.isdir(directory)
    return is_directory and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(directory))


def require_not_output(source: str, options: argparse.Namespace) -> None:
    """Refuse an output that is the file `source` by any name, or lies in that directory."""
    identity = _get_file_identity(sys.stdin if source == "-" else source)
    for output in getattr(options, "output", None), getattr(options, "report", None), sys.stdout:
        is_inside = isinstance(output, str) and _is_inside(output, source)
        if is_inside or (identity and identity == _get_file_identity(output)):
            name = "the file on standard input" if source == "-" else source
            raise ValueError(
                f"The output would {'change' if is_inside else 'overwrite'} {name}, which the "
                "command reads. Choose another path."
            )


def require_separate_outputs(options: argparse.Namespace) -> None:
    for source in filter(None, (getattr(options, name, None) for name in _SOURCE_OPTIONS)):
        require_not_output(source, options)
    output, report = getattr(options, "output", None), getattr(options, "report", None)
    if output and report and os.path.realpath(output) == os.path.realpath(report):
        raise ValueError(f"--report and -o both name {report}. Choose another path for one.")
