from typing import Any

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

class SparseDescent:
    visits: int
    moves: int
    passes: int
    def __init__(
        self, points: Any, weights: Floats, labels: Indices, centers: Floats, mass: Floats, stop: StopFlag
    ) -> None: ...
    def run(self, least_gain: float, max_passes: int, max_visits: float) -> None: ...
