"""The mean of a Gaussian over a piecewise polynomial distribution, at any length scale.

Away from the breaks, a Gauss–Hermite rule is exact. Near them this is a fast Gauss transform: the
axis is cut into cells a few length scales wide, and the Gaussian between two cells is expanded in
Chebyshev polynomials of both variables.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev, hermite_e, legendre

from .._arrays import Array, Indices
from .._inputs.piecewise_cdf import PiecewiseCdf

_TERM_COUNT = 30
_MIN_CELL_WIDTH = 2.1
"""In length scales. The width is a power of two, so that the cells' edges are exact."""
_OFFSETS = np.arange(-4.0, 5.0)
"""The cells that a cell interacts with. Beyond them the Gaussian is below 1e-15."""

_NODES = chebyshev.chebpts1(_TERM_COUNT)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _TERM_COUNT - 1))
_DIFFERENCES = _OFFSETS[:, None, None] + (_NODES[:, None] - _NODES) / 2
_MOMENT_RULE, _REMAINDER_RULE = legendre.leggauss(19), legendre.leggauss(8)
_HERMITE_NODES, _HERMITE_WEIGHTS = hermite_e.hermegauss(6)


def _add_neighbours(cells: Array) -> Array:
    return np.unique(cells[:, None] + _OFFSETS)


def _discretize(
    cdf: PiecewiseCdf, starts: Array, widths: Array, rule: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Return the offsets from `starts`, and the masses, of a Gauss rule on each interval."""
    halves = widths[:, None] / 2
    offsets = halves * (1 + rule[0])
    return offsets, halves * rule[1] * cdf.compute_density(starts, offsets)


@dataclass(frozen=True)
class _Grid:
    """The distribution near some breaks as Chebyshev moments, and elsewhere as weighted nodes."""

    width: float
    tolerance: float
    error: float
    """The largest effect of an ignored break on a mean."""
    cells: Array
    """The cells within reach of the other breaks. Cell c starts at c·`width`."""
    moments: Array
    """Those of every cell within reach of `cells`."""
    neighbours: Indices
    """For each of `cells` and each offset, a row index of `moments`."""
    nodes: Array
    masses: Array

    @classmethod
    def build(cls, cdf: PiecewiseCdf, width: float, tolerance: float) -> "_Grid":
        effects = cdf.bound_break_effects(width)
        is_resolved = (effects > tolerance) & (np.abs(cdf.breaks) / 2.0**50 < width)
        error = float(effects[~is_resolved].max(initial=0))
        cells = _add_neighbours(np.floor(cdf.breaks[is_resolved] / width))
        sources = _add_neighbours(cells)
        edges = np.unique(np.concatenate([cdf.breaks, sources * width, (sources + 1) * width]))
        starts, widths = edges[:-1], np.diff(edges)
        owners = np.floor(starts / width)

        is_source, moments = np.isin(owners, sources), np.empty((len(sources), _TERM_COUNT))
        offsets, masses = _discretize(cdf, starts[is_source], widths[is_source], _MOMENT_RULE)
        t = 2 * ((starts - owners * width)[is_source, None] + offsets) / width - 1
        first_intervals = np.searchsorted(owners[is_source], sources)
        term, previous = masses, masses * t
        for k in range(_TERM_COUNT):
            moments[:, k] = np.add.reduceat(term.ravel(), first_intervals * term.shape[1])
            term, previous = 2 * t * term - previous, term

        is_far = ~np.isin(owners, cells) & (cdf.breaks[0] <= starts) & (starts < cdf.breaks[-1])
        offsets, masses = _discretize(cdf, starts[is_far], widths[is_far], _REMAINDER_RULE)
        nodes = starts[is_far, None] + offsets
        neighbours = np.searchsorted(sources, cells[:, None] + _OFFSETS)
        return cls(
            width, tolerance, error, cells, moments, neighbours, nodes.ravel(), masses.ravel()
        )


class GaussTransform:
    """The mean of exp(−(x − Z)² / 2 length²) over Z, as a function of x."""

    def __init__(
        self, cdf: PiecewiseCdf, length: float, tolerance: float, previous: "GaussTransform | None"
    ) -> None:
        """Breaks whose effect is below `tolerance` are ignored. `previous` may lend its grid."""
        self._cdf, self._length = cdf, min(max(length, 1e-300), 1e300)
        width = 2.0 ** math.ceil(math.log2(_MIN_CELL_WIDTH * self._length))
        grid = previous._grid if previous else None
        if not (grid and grid.width == width and grid.tolerance <= tolerance):
            grid = _Grid.build(cdf, width, tolerance / 4)
        self._grid: _Grid = grid
        self.error = grid.error
        # For this kernel, a change e in the distribution function has a discrepancy² ≤ 2∫e²/length.
        relative_widths = np.minimum(np.diff(cdf.breaks), 10 * self._length) / self._length
        self.distribution_error = math.sqrt(2 * (relative_widths * cdf.errors**2).sum())

        gaussians = np.exp(-((_DIFFERENCES * (width / self._length)) ** 2) / 2)
        transfer = (_TO_COEFFICIENTS @ gaussians @ _TO_COEFFICIENTS.T).reshape(-1, _TERM_COUNT)
        moments = grid.moments[grid.neighbours]
        self._coefficients = moments.reshape(-1, len(transfer)) @ transfer
        near = (self._coefficients * moments[:, len(_OFFSETS) // 2]).sum()
        self.double_mean = float(near + (grid.masses * self._integrate_locally(grid.nodes)).sum())

    def _integrate_locally(self, x: Array, slopes: bool = False) -> Array:
        """Integrate by parts, which turns the density into the distribution function."""
        nodes = x[:, None] + self._length * _HERMITE_NODES
        if slopes:
            values = self._cdf.compute_density(nodes.ravel(), np.zeros(1)).reshape(nodes.shape)
        else:
            values = self._cdf(nodes)
        return ((values - values[:, :1]) * (_HERMITE_WEIGHTS * _HERMITE_NODES)).sum(axis=1)

    def evaluate(self, x: Array, slopes: bool) -> Array:
        """Return the means at `x`, or their derivatives."""
        grid, results = self._grid, np.empty(len(x))
        cells = np.floor(x / grid.width)
        is_near = np.isin(cells, grid.cells)
        results[~is_near] = self._integrate_locally(x[~is_near], slopes)
        coefficients = self._coefficients.T
        if slopes:
            coefficients = chebyshev.chebder(coefficients, scl=2 / grid.width)
        t = 2 * (x[is_near] / grid.width - cells[is_near]) - 1
        columns = coefficients[:, np.searchsorted(grid.cells, cells[is_near])]
        results[is_near] = chebyshev.chebval(t, columns, tensor=False)
        return results
