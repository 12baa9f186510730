"""What a model remembers of rows that are too many to keep."""

from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array, frozen, row_chunks

_ODD = np.uint64(0x9E3779B97F4A7C15)


def _absorb(state: np.ndarray, values: Array) -> np.ndarray:
    state = (state ^ (values + 0.0).view(np.uint64)) * _ODD  # Adding 0 turns -0 into 0.
    return state ^ (state >> np.uint64(29))


@dataclass(frozen=True)
class Assessment:
    """How well one output is fitted, as weighted root mean squares in the units of y."""

    rows: int
    left_out: float
    """The leave-one-out residual, which includes the noise."""
    expected: float
    """The error that the posterior expects at the rows, without the noise."""


@dataclass(frozen=True)
class Digest:
    """Digests of parts add up to that of the whole, in any order."""

    rows: int
    checksums: tuple[int, ...]
    """One per output. They tell rows apart that differ by accident, not by design."""
    box: Array
    """The lowest and the highest value of each input."""
    assessments: tuple[Assessment, ...] = ()

    @classmethod
    def of(cls, X: Array, y: Array) -> "Digest":
        parts = (cls._of_chunk(X[rows], y[rows]) for rows in row_chunks(X))
        return sum(parts, next(parts))

    @classmethod
    def _of_chunk(cls, X: Array, y: Array) -> "Digest":
        state, columns = np.full(len(X), _ODD), np.ascontiguousarray(X.T)
        for column in columns:
            state = _absorb(state, column)
        sums = (_absorb(state, y.T) * _ODD).sum(axis=1)
        return cls(len(X), tuple(sums.tolist()), frozen([columns.min(axis=1), columns.max(axis=1)]))

    def __add__(self, other: "Digest") -> "Digest":
        sums = tuple((a + b) % 2**64 for a, b in zip(self.checksums, other.checksums, strict=True))
        box = np.minimum(self.box[0], other.box[0]), np.maximum(self.box[1], other.box[1])
        return replace(self, rows=self.rows + other.rows, checksums=sums, box=frozen(box))

    def describes(self, X: Array, y: Array) -> bool:
        return len(X) == self.rows and Digest.of(X, y).checksums == self.checksums

    def of_output(self, k: int) -> "Digest":
        return replace(
            self, checksums=self.checksums[k : k + 1], assessments=self.assessments[k : k + 1]
        )
