"""What callers state about the errors in y."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import (
    Array,
    CellError,
    Indices,
    Names,
    as_finite,
    as_number,
    column_names,
    counted,
    find_columns,
    frozen,
)
from ._frames import as_table


@dataclass(frozen=True)
class RmsBound:
    """Errors of any kind, whose root mean square over the rows is at most `delta`.

    Use it for errors that are not independent, such as those of a coarse mesh. `fit` treats
    `delta` as a standard deviation.
    """

    delta: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", as_number(self.delta, "delta"))


NoiseArgument = ArrayLike | RmsBound | None


@dataclass(frozen=True)
class Noise:
    """The noise of each row and output."""

    levels: Array
    """Shape (rows or 1, outputs)."""
    kind: str
    """One of KINDS: an estimate, stated standard deviations, or a stated RmsBound."""

    KINDS = ("estimated", "stated", "rms_bound")

    @classmethod
    def parse(
        cls, noise: NoiseArgument, rows: int, outputs: int, targets: Names | None = None
    ) -> "Noise | None":
        if noise is None:
            return None
        if isinstance(noise, RmsBound):
            return cls(frozen(np.full((1, outputs), noise.delta)), "rms_bound")
        if isinstance(noise, bool):
            raise TypeError(f"noise is {noise}. Pass a standard deviation, or None to estimate it.")
        table = as_table(noise, "noise")
        given, names = as_finite(table, "noise"), column_names(table)
        if outputs > 1 and targets and names and len(names) > 1:
            given = given[:, find_columns(targets, names, "noise")]
        if (given < 0).any():
            index = tuple(np.argwhere(given < 0)[0])
            detail = f"is {given[index]}. Pass standard deviations, which are not negative."
            raise CellError("noise", index, None, detail)
        levels = given.reshape(-1, 1) if given.ndim < 2 else given
        if levels.ndim > 2 or len(levels) not in (1, rows) or levels.shape[1] not in (1, outputs):
            per_output = f", or one per output with shape (1, {outputs})" if outputs > 1 else ""
            raise ValueError(
                f"noise has shape {given.shape}, and X has {counted(rows, 'row')}. "
                f"Pass one standard deviation, or one per row{per_output}."
            )
        return cls(frozen(np.broadcast_to(levels, (len(levels), outputs))), "stated")

    @property
    def stated(self) -> bool:
        return self.kind != "estimated"

    def of_output(self, output: int) -> "Noise":
        return Noise(frozen(self.levels[:, [output]]), self.kind)

    def of_rows(self, rows: Indices | slice) -> "Noise":
        return self if len(self.levels) == 1 else Noise(frozen(self.levels[rows]), self.kind)

    def per_row(self, rows: int, output: int = 0) -> Array:
        return np.broadcast_to(self.levels[:, output], rows)


def row_weights(levels: Array) -> Array:
    """Return each row's share of the total precision. Exact rows count as the best noisy one."""
    levels = overstate_exact_rows(levels)
    precisions = (levels.min() / levels) ** 2 if levels.any() else np.ones(len(levels))
    return np.asarray(precisions / precisions.sum())


def overstate_exact_rows(levels: Array) -> Array:
    """Raise levels that are zero, or so small beside the others that weights would underflow."""
    if not levels.any():
        return levels
    return np.maximum(levels, max(levels[levels > 0].min(), 1e-50 * levels.max()))
