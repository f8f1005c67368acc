from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats

from ._chain import Chain

class Branching:
    nodes: int
    upper: float
    def __init__(self, chain: Chain, points: Floats, weights: Floats, symmetric: bool, stop: StopFlag) -> None: ...
    def run(self, upper: float, tol: float, floor: float, effort: float) -> tuple[Floats | None, float, bool]: ...
