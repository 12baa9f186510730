"""How far points are from the nearest of some rows, in units of the sides of a box."""

import math

import numpy as np

from ._arrays import Array
from ._interruptible import interruptibly
from ._native import thread_count

_QUERIES_AT_ONCE = 4096


class Spacing:
    def __init__(self, rows: Array, low: Array, high: Array) -> None:
        from scipy.spatial import KDTree

        self._low, self._width = low, np.where(high > low, high - low, 1)
        self.rows = self.scaled(rows)
        self._tree = KDTree(self.rows)

    def scaled(self, points: Array) -> Array:
        return (points - self._low) / self._width

    def gaps(self, rows: Array) -> Array:
        """Return the distance from each of these scaled rows to the nearest other one."""
        return self.distances(rows, nth=2)

    def distances(self, points: Array, reach: float = math.inf, nth: int = 1) -> Array:
        """Return how far each scaled point is from its nth nearest row, or inf past `reach`."""

        def search(part: Array, workers: int = 1) -> Array:
            found = self._tree.query(part, [nth], distance_upper_bound=reach, workers=workers)
            return np.asarray(found[0])[:, 0]

        if len(points) * len(self.rows) < 10**6:
            return search(points)
        # Ctrl-C inside a threaded query would free arrays that its workers still write to.
        parts = np.array_split(points, math.ceil(len(points) / _QUERIES_AT_ONCE))
        return np.concatenate([interruptibly(search, part, thread_count()) for part in parts])
