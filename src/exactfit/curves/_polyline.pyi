from .._core.stop import StopFlag
from .._core.types import Floats, Indices
from ._chain import Chain

class Polyline:
    def __init__(self, chain: Chain, vertices: Floats) -> None: ...
    def relax(
        self, points: Floats, weights: Floats, segments: Indices, steps: int, tolerance: float, stop: StopFlag
    ) -> Floats: ...
    def step(self, force: Floats, mass: Floats) -> Floats: ...
