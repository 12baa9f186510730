"""Finds input columns that are functions of the others, such as an output taken for an input."""

import numpy as np

from ._arrays import Array

_MIN_ROWS, _MAX_ROWS, _MAX_SCANNED_ROWS, _MAX_TESTED_COLUMNS = 12, 100, 2000, 20
_MAX_RELATIVE_ERROR, _SCREENING_ERROR = 0.1, 0.75
"""Leave-one-out RMS errors, as fractions of the column's standard deviation."""


def _fit_ridge(X: Array, y: Array, length_scale: float, ridge: float) -> tuple[float, Array]:
    """Return the leave-one-out RMS error of a Gaussian kernel fit, and its RMS gradient."""
    gram, squares = X @ X.T, (X * X).sum(axis=1)
    kernel = np.exp((2 * gram - squares - squares[:, None]) / (2 * length_scale**2))
    inverse = np.linalg.inv(kernel + ridge * np.eye(len(y)))
    weights = inverse @ y
    gradients = (kernel * weights) @ X - (kernel @ weights)[:, None] * X
    error = np.sqrt(np.mean((weights / inverse.diagonal()) ** 2))
    return float(error), np.sqrt(np.mean(gradients**2, axis=0))


def _is_predictable(X: Array, y: Array) -> bool:
    """X and y are standardized. One fit rejects the independent columns of a design."""
    scales = np.ones(X.shape[1])
    for iteration in range(3):
        scaled = X * scales / np.linalg.norm(scales)
        fits = [_fit_ridge(scaled, y, 2, 1e-3)]
        if fits[0][0] > _SCREENING_ERROR and iteration == 0:
            return False
        fits += [_fit_ridge(scaled, y, *options) for options in ((4, 1e-7), (1, 1e-6), (0.4, 1e-4))]
        error, gradients = min(fits, key=lambda fit: fit[0])
        if error <= _MAX_RELATIVE_ERROR:
            return True
        scales = scales * gradients + 1e-12  # Shrink the axes on which y depends little.
    return False


def find_dependent_columns(X: Array) -> list[int]:
    """Return the columns that the remaining ones predict, testing the last column first."""
    rng = np.random.default_rng(0)
    sample = X[rng.choice(len(X), min(len(X), _MAX_SCANNED_ROWS), replace=False)]
    sample = sample / np.abs(sample).max(axis=0, initial=1e-300)
    remaining = [*range(X.shape[1])]
    for j in remaining[::-1][:_MAX_TESTED_COLUMNS]:
        # With one row for each value, replicates and the levels of a grid cannot be looked up.
        rows = sample[np.sort(np.unique(sample[:, j], return_index=True)[1])[:_MAX_ROWS]]
        spreads = rows.std(axis=0)
        others = [k for k in remaining if k != j and spreads[k] > 1e-12]
        if others and spreads[j] > 1e-12 and len(rows) >= max(_MIN_ROWS, 2 * len(others)):
            standardized = (rows - rows.mean(axis=0)) / np.maximum(spreads, 1e-12)
            if _is_predictable(standardized[:, others], standardized[:, j]):
                remaining.remove(j)
    return [j for j in range(X.shape[1]) if j not in remaining]
