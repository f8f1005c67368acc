from typing import Any

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

class StackSolver:
    def __init__(self, count: int, m: int, shape: Any, stop: StopFlag) -> None: ...
    def solve(
        self,
        samples: Floats,
        weights: Floats | None,
        lengths: Floats,
        chosen: Indices,
        tol: float,
        effort: float,
        fits: Any,
    ) -> None: ...
