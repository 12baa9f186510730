"""Decides whether a fit holds its rows in memory, or passes over them where they are."""

from typing import Any

from .._dask_graphs import is_dask
from .._fitting.rows import Rows, drop_missing, require_target_not_input
from .._inputs import Inputs
from .._machine import require_memory
from .._pairing import pair_rows
from .._progress import Progress
from .cluster import ClusterTable
from .posterior import MOST_KEPT_ROWS
from .survey import Survey, gather
from .table import Source, Table

MOST_ROWS = 10**10

_MOST_REPLICATED_VALUES = 2**25


def read_rows(
    X: Any,
    y: Any,
    noise: Any,
    inputs: Inputs | None,
    missing: str,
    must_hold: bool,
    report: Progress,
) -> Rows | Survey:
    """Few rows are held, and so are rows that are mostly replicates, since those merge."""
    data: Rows | Survey
    if any(map(is_dask, (X, y, noise))):
        data = _read_source(ClusterTable(X, y, noise, inputs, missing), must_hold, report)
    else:
        X, y, noise = pair_rows(X=X, y=y, noise=noise)
        if min((*getattr(table, "shape", ()), 0)[0] for table in (X, y)) > MOST_KEPT_ROWS:
            data = _read_source(Table.of(X, y, noise, inputs, missing), must_hold, report)
        else:
            data = Rows.parse(*drop_missing(missing, X, y, noise), inputs, None)
    rows = data if isinstance(data, Rows) else data.sample
    require_target_not_input(rows.X, rows.y, rows.columns, rows.targets)
    return data


def _read_source(source: Source, must_hold: bool, report: Progress) -> Rows | Survey:
    if len(source) > MOST_ROWS:
        raise ValueError(
            f"X has {len(source):,} rows, and the limit is {MOST_ROWS:,}. Use a random subset."
        )
    if len(source) <= MOST_KEPT_ROWS:
        return gather(source)
    survey = Survey.of(source, report)
    sample, rows = survey.sample, survey.digest.rows
    values = rows * (sample.X.shape[1] + sample.y.shape[1])
    is_replicated = values <= _MOST_REPLICATED_VALUES and 2 * len(sample.sites) <= len(sample.y)
    if not (must_hold or is_replicated or rows <= MOST_KEPT_ROWS):
        return survey
    require_memory(
        40.0 * values + 100.0 * rows,
        f"Holding {rows:,} rows",
        "Leave out noise='varying' and rank='full', or use a random subset.",
    )
    return gather(source)
