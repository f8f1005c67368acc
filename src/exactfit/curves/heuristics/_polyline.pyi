from exactfit._core.stop import StopFlag
from exactfit._core.team import Team
from exactfit._core.types import Floats, Indices

from ..exact._chain import Chain

class Polyline:
    def __init__(self, chain: Chain, vertices: Floats) -> None: ...
    def relax(
        self,
        points: Floats,
        weights: Floats,
        segments: Indices,
        steps: int,
        tolerance: float,
        pieces: int,
        team: Team,
        stop: StopFlag,
    ) -> Floats: ...
    def step(self, force: Floats, mass: Floats) -> Floats: ...
