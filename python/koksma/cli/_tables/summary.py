"""Recognizes a final row that holds the sums or means of the rows above it."""

import numpy as np
from numpy.typing import NDArray

from ..._arrays import Array

MAX_SUMMARY_ROWS = 8
_MIN_DATA_ROWS, _MAX_COINCIDENCE = 4, 1e-6


def _compute_resolution(value: float) -> float:
    """Return the place value of the last nonzero digit, such as 0.01 for 1.25."""
    mantissa, _, exponent = np.format_float_scientific(value).partition("e")
    return float(f"1e{int(exponent) - len(mantissa.partition('.')[2])}")


def _identify_statistic(arrays: list[Array], index: int, sums: Array, has_gap: bool) -> str | None:
    """Return "sums" or "means" if row `index` equals those of the rows above it, up to rounding.

    That can be a coincidence, so it counts only after a gap in the file, or with many digits.
    """
    recent = np.hstack([array[max(index - 100, 0) : index + 1] for array in arrays])
    row, spread, magnitude = recent[-1], recent[:-1].std(axis=0), np.abs(recent[:-1]).mean(axis=0)
    resolution = np.maximum([*map(_compute_resolution, row)], 1e-12 * magnitude)
    is_sum = np.abs(row - sums) <= index * np.minimum(resolution, magnitude / 100)
    is_mean = np.abs(row - sums / index) <= np.clip(resolution, 0, spread / 50) + 1e-12 * magnitude
    if not (is_sum.all() or is_mean.all()) or np.count_nonzero(spread > 1e-12 * magnitude) < 2:
        return None
    if np.allclose(row, 2 * recent[-2], atol=0):  # Each term of 1, 2, 4, 8 is nearly such a sum.
        return None
    low, high = (np.hstack([f(a[:index], axis=0) for a in arrays]) for f in (np.min, np.max))
    if is_sum.all() and (np.abs(row) > 2 * np.maximum(high, -low)).any():
        return "sums"
    # The center point of a symmetric design equals the means of its inputs by construction.
    is_off_center = np.abs(row - (low + high) / 2) > spread / 50
    is_evidence = is_off_center & (resolution < spread)
    coincidence = np.prod(resolution[is_evidence] / spread[is_evidence])
    if (has_gap and is_off_center.any()) or coincidence < _MAX_COINCIDENCE:
        return "means" if is_mean.all() else "sums"
    return None


@np.errstate(over="ignore", invalid="ignore")
def find_summary_row(
    arrays: list[Array], positions: NDArray[np.int64], dropped_sums: Array
) -> tuple[int, str] | None:
    """Return the position of a summary row, and "sums" or "means".

    `dropped_sums` are the column sums of the incomplete rows, which `arrays` do not hold.
    """
    start = max(len(positions) - MAX_SUMMARY_ROWS, _MIN_DATA_ROWS)
    sums = np.hstack([np.einsum("ij->j", array[:start]) for array in arrays])
    for index in range(start, len(positions)):
        previous_step, step = np.diff(positions[index - 2 : index + 1])
        for total in [sums, sums + dropped_sums] if dropped_sums.any() else [sums]:
            if statistic := _identify_statistic(arrays, index, total, step > previous_step):
                return int(positions[index]), statistic
        sums += np.hstack([array[index] for array in arrays])
    return None
