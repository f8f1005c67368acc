from typing import Any, NamedTuple

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats

class Profiles:
    def __init__(
        self, points: Floats, weights: Floats, low: Floats, step: Floats, heights: Floats, dim: int
    ) -> None: ...
    def rows(self, places: Floats, directions: Floats | None) -> tuple[Any, Any, Any]: ...

class Peaks(NamedTuple):
    bound: float
    work: float
    found: list[list[float]]

def find_peaks(
    profiles: Profiles, moving: bool, box: Floats, floor: float, slack: float, most_work: float, stop: StopFlag
) -> Peaks: ...
