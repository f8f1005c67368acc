from typing import Any

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats

class LocalFits:
    coefficients: Any
    tangents: Any
    box: Any
    extent: float
    scatter: float
    scanned: int
    visited: int
    widened: int
    def __init__(self, points: Floats, masses: Floats, dim: int, terms: int, radius: float, least: int) -> None: ...
    def next_chart(self, stop: StopFlag) -> bool: ...
    @property
    def complete(self) -> bool: ...
    def spreads(self, others: Floats) -> tuple[float, float]: ...
