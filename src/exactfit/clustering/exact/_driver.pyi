from enum import IntEnum

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats

from ._choice import Engine
from .stack import Fits

class Outcome(IntEnum):
    FINISHED = 0
    UNFINISHED = 1
    SKIPPED = 2

class Driver:
    operations: float
    forecast: float
    def __init__(
        self,
        s: int,
        m: int,
        k: int,
        rounding: float,
        tol: float,
        effort: float,
        pass_effort: float,
        stop: StopFlag,
        engine: Engine,
    ) -> None: ...
    def solve(
        self,
        samples: Floats,
        weights: Floats | None,
        sorted_values: Floats | None,
        sorted_weights: Floats | None,
        fits: Fits,
    ) -> None: ...
