from typing import Any

from exactfit._core.stop import StopFlag
from exactfit._core.team import Team
from exactfit._core.types import Floats

class LocalFit:
    coefficients: Any
    tangents: Any
    box: Any
    extent: float
    scatter: float
    tangential: float
    normal_spread: float

class Covering:
    scanned: int
    visited: int
    widened: int
    def __init__(
        self, points: Floats, masses: Floats, dim: int, terms: int, radius: float, least: int, team: Team
    ) -> None: ...
    def next_chart(self, stop: StopFlag, others: Floats | None, wanted: int) -> LocalFit | None: ...
    @property
    def complete(self) -> bool: ...

MOST_THREADS: int
