from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

class Descent:
    visits: int
    moves: int
    passes: int
    def __init__(
        self, points: Floats, weights: Floats, labels: Indices, centers: Floats, mass: Floats, stop: StopFlag
    ) -> None: ...
    def run(self, least_gain: float, max_passes: int, max_visits: float) -> None: ...

def merged(centers: Floats, mass: Floats, k: int, stop: StopFlag) -> Indices: ...
