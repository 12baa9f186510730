"""Shortens a long sum piece by piece, in time linear in its terms.

A piece of nearby centers needs few terms, and its error is proven by a small double sum. The
pieces' errors add.
"""

from collections.abc import Iterator

import numpy as np

from .._arrays import Array, Indices
from .._kernels import Stationary
from .._progress import Progress, part_of
from .arithmetic import Arithmetic, Terms
from .selection import Selector

LONG_SUM = 20_000
"""Up to here, the double sum over all terms is quick."""
_PIECE = 2048
_LEAST_SHRINKING = 4
_TRIAL_PIECES = 6


def _pieces(points: Array, rows: Indices) -> Iterator[Indices]:
    """Halve the widest axis until the pieces are small."""
    if len(rows) <= _PIECE:
        yield rows
        return
    own = points[rows]
    order = np.argpartition(own[:, own.std(axis=0).argmax()], len(rows) // 2)
    for half in np.split(rows[order], [len(rows) // 2]):
        yield from _pieces(points, half)


def _shorten(arithmetic: Arithmetic, piece: Terms, budget: Array) -> tuple[Terms, Array]:
    """Return fewer terms and their distance, or else the piece itself."""
    square = arithmetic.square(piece)
    selector = Selector(arithmetic, piece, square, 1 / budget**2)
    goals = 0.7 * budget**2
    fit = selector.extend(piece.centers[:0], len(piece) // _LEAST_SHRINKING, goals)
    distance = arithmetic.distance(piece, square, fit.terms)
    return (fit.terms, distance) if np.all(distance <= budget) else (piece, 0 * budget)


def coarsen(
    arithmetic: Arithmetic, f: Terms, budget: Array, report: Progress
) -> tuple[Terms, Array]:
    """Return a sum with no more terms, and a bound of at most `budget` on its kernel distance."""
    spent, start, kernel = np.zeros_like(budget), 0.0, arithmetic.kernel
    while len(f) > LONG_SUM:
        lengths = kernel.axis_lengths(f.centers.shape[1]) if isinstance(kernel, Stationary) else 1
        pieces = list(_pieces(f.centers / lengths, np.arange(len(f))))
        # A pass may spend most of what is left, as the next one has far fewer terms to remove.
        allowed, masses = np.maximum(0.7 * (budget - spent), 1e-100), np.maximum(f.masses, 1e-300)
        own_report, parts = part_of(report, start, start := 0.8 + 0.2 * start), []
        for i, index in enumerate(np.random.default_rng(0).permutation(len(pieces))):
            own_report(i / len(pieces), "Merging nearby terms")
            piece = f[pieces[index]]
            share = (piece.masses / masses + 1 / len(pieces)) / 2
            parts.append(_shorten(arithmetic, piece, allowed * share))
            if i + 1 == _TRIAL_PIECES and not any(distance.any() for _, distance in parts):
                return f, spent
        before, f = len(f), Terms.joined(*(terms for terms, _ in parts))
        spent = (spent + sum(distance for _, distance in parts)) * (1 + 1e-9)
        if len(f) > 0.7 * before:
            break
    return f, spent
