"""The first pass over a table: it checks every row, and draws the sample that tuning works on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._arrays import Array, Indices, frozen
from .._fitting.rows import NoRowsLeftError, Rows
from .._progress import Progress
from .._sites import Sites
from .digest import Digest
from .table import Source, Table

SAMPLE_ROWS = 81_920


def _joined(parts: tuple[Rows, ...], has_row_noise: bool) -> Rows:
    X, y = (frozen(np.vstack([getattr(part, name) for part in parts])) for name in "Xy")
    noise = parts[0].noise
    if noise and has_row_noise:
        levels = np.vstack([part.noise.levels for part in parts if part.noise])
        noise = replace(noise, levels=frozen(levels))
    return replace(parts[0], X=X, y=y, noise=noise)


def _sorted_order(rows: Rows) -> Indices:
    sites = Sites.find(np.hstack([rows.y, rows.X]))
    places = np.empty(len(sites), np.intp)
    places[sites.by_position] = np.arange(len(sites))
    return np.argsort(places[sites.of_row], kind="stable")


def _parsed(chunk: Table) -> tuple[Rows] | None:
    rows = chunk.parse()
    return (rows,) if rows else None


def gather(source: Source) -> Rows:
    """Return all rows, in memory."""
    if not (parts := source.total(_parsed)):
        raise NoRowsLeftError
    return _joined(parts, source.has_row_noise)


@dataclass(frozen=True)
class _Findings:
    digest: Digest
    largest: Array
    """Three rows, with the largest y, −y and noise level of each output."""
    levels_differ: bool
    sampled: tuple[Rows, ...]

    @classmethod
    def of(cls, rows: Rows, sampled: tuple[Rows, ...]) -> "_Findings":
        levels = rows.noise.levels if rows.noise else np.zeros_like(rows.y[:1])
        largest = np.array([rows.y.max(axis=0), -rows.y.min(axis=0), levels.max(axis=0)])
        differ = bool((levels != levels[:, :1]).any())
        return cls(Digest.of(rows.X, rows.y), largest, differ, sampled)

    def __add__(self, other: "_Findings") -> "_Findings":
        return _Findings(
            self.digest + other.digest,
            np.maximum(self.largest, other.largest),
            self.levels_differ or other.levels_differ,
            self.sampled + other.sampled,
        )


def _inspect(positions: Indices, chunk: Table) -> _Findings | None:
    if (rows := chunk.parse()) is None:
        return None
    first, last = np.searchsorted(positions, [chunk.start, chunk.start + len(chunk)])
    sampled = _parsed(chunk.take(positions[first:last] - chunk.start)) if last > first else None
    return _Findings.of(rows, sampled or ())


@dataclass(frozen=True)
class Survey:
    source: Source
    sample: Rows
    """In random order."""
    digest: Digest
    largest: Array
    levels_differ: bool
    """Whether the outputs weight the rows differently."""
    held: Rows | None = None
    """All rows, if they are in memory."""

    @classmethod
    def of(cls, source: Source, report: Progress) -> "Survey":
        """The sample depends on the rows' positions, and not on where the chunks end."""
        rng, count = np.random.default_rng(0), len(source)
        positions = np.sort(rng.choice(count, min(SAMPLE_ROWS, count), replace=False))
        found = source.total(partial(_inspect, positions), report, "Checking the rows")
        if found is None:
            raise NoRowsLeftError
        sample = _joined(found.sampled, source.has_row_noise) if found.sampled else gather(source)
        return cls._with(source, sample.take(rng.permutation(len(sample.y))), found)

    @classmethod
    def of_rows(cls, rows: Rows) -> "Survey":
        """The sample does not depend on the order of the rows."""
        order = np.random.default_rng(0).permutation(_sorted_order(rows))
        sample, found = rows.take(order[:SAMPLE_ROWS]), _Findings.of(rows, ())
        return replace(cls._with(Table.holding(rows), sample, found), held=rows)

    @classmethod
    def _with(cls, source: Source, sample: Rows, found: _Findings) -> "Survey":
        differ = found.levels_differ and source.has_row_noise
        return cls(source, sample, found.digest, found.largest, differ)
