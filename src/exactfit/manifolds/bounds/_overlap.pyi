from exactfit._core.stop import StopFlag
from exactfit._core.team import Team
from exactfit._core.types import Floats, Indices

CELL_ROWS: int

class Sharing:
    def __init__(
        self, points: Floats, weights: Floats, members: Indices, radii: Floats, dim: int, most_axes: int
    ) -> None: ...
    def run(self, steps: Floats, team: Team, stop: StopFlag) -> tuple[Floats, float]: ...
