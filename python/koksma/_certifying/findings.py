"""What the routes have proven so far about one output."""

from dataclasses import dataclass, field

from .band import Band
from .statements import Bound, NormCurve


@dataclass
class Findings:
    min_norm: float
    norm: float | None = None
    bounds: list[Bound] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    by_norm: NormCurve | None = None
    band: Band | None = None
