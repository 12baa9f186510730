"""Results that do not depend on y, which the outputs of one call have in common."""

import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from .._arrays import Array
from .._machine import memory_limit

T = TypeVar("T")

_MIN_BYTES, _MAX_BYTES = 2**27, 2**29


class SharedCache:
    """Evicts the least recently used values. Their `nbytes`, if they have one, may grow."""

    def __init__(self, y: Array) -> None:
        """`y` has a column for each output. There is room for about ten factorizations."""
        self.y = y
        self._max_bytes = min(max(80 * len(y) ** 2, _MIN_BYTES), _MAX_BYTES, memory_limit() // 8)
        self._values: dict[Hashable, Any] = {}

    def get_or_compute(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`key` must hold everything that the result of `compute` depends on."""
        value = self._values.pop(key, None)
        total_bytes = 0
        for other_key, other in reversed(list(self._values.items())):
            total_bytes += getattr(other, "nbytes", sys.getsizeof(other))
            if total_bytes > self._max_bytes:
                del self._values[other_key]
        self._values[key] = value = compute() if value is None else value
        return value
