"""What a benchmark declares: one job at several sizes, done by koksma and by its peers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Job = Callable[[], Any]
Prepare = Callable[[int], Job | list[Job]]
"""Does the untimed work for one size. A list holds settings, of which the fastest counts."""


@dataclass(frozen=True)
class Peer:
    name: str
    prepare: Prepare
    largest: float = math.inf
    """Past this size it is too slow to wait for, or another peer is known to be faster."""


@dataclass(frozen=True)
class Contest:
    name: str
    sizes: Sequence[int]
    prepare: Prepare
    peers: Sequence[Peer]
    error: Callable[[int, Any], float] | None = None
    """Scores a job's result, where entrants approximate the answer."""
    values: Callable[[int, Any], Any] | None = None
    """Takes numbers from a job's result, where entrants must agree."""


def first_values(size: int, result: Any) -> Any:
    return result[:100]
