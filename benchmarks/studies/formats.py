"""The command line on each kind of table, and with its report."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from measure import Command, apart
from problems import cube, sample
from timing import amount, duration, row, table


def _time(*arguments: object) -> tuple[str, str]:
    seconds, memory, _ = Command("-m", "koksma", *arguments)()
    return duration(seconds), amount(memory)


def _forms(points: pd.DataFrame) -> Iterator[tuple[str, bytes]]:
    text = points.to_csv(index=False, float_format="%.7E").encode()
    yield "CSV", text
    yield "semicolons and decimal commas", text.replace(b",", b";").replace(b".", b",")
    yield "CSV with a quoted text column", text.replace(b"\n", b',"mesh 2, fine"\n')
    yield "spaces and 1.0D+03", b"# " + text.replace(b",", b"   ").replace(b"E", b"D")
    yield "Parquet", points.to_parquet()


def _rows() -> list[tuple[str, ...]]:
    runs = sample("borehole", 1000, 0.05)
    np.savetxt("data", np.column_stack([runs.X, runs.y]), "%.8g", ",")
    rows = [
        ("--help", *_time("--help")),
        ("fit, 1,000 rows", *_time("fit", "data", "-o", "model.npz")),
        ("the same with --report", *_time("fit", "data", "--report", "page.html")),
    ]
    for name, content in _forms(pd.DataFrame(cube(1_000_000, 8)).add_prefix("x")):
        Path("data").write_bytes(content)
        ignored = ["--ignore", "mesh 2, fine"] if "text" in name else []
        rows.append((f"predict: {name}", *_time("predict", "model.npz", "data", *ignored)))
    return rows


def run() -> None:
    table("Commands, d = 8; predict reads a million rows", "Command", "Time", "Memory")
    for cells in apart(_rows):
        row(*cells)
