from exactfit._core.stop import StopFlag
from exactfit._core.team import Team
from exactfit._core.types import Floats, Indices

from ._box_tree import BoxTree
from ._regions import Regions

class Climber:
    def __init__(
        self,
        tree: BoxTree,
        prices: Floats,
        temperatures: Floats,
        reach: Floats,
        regions: Regions,
        precision: float,
        team: Team,
        stop: StopFlag,
    ) -> None: ...
    def climb(self, starts: Floats, groups: Indices, steps: int) -> tuple[Floats, Floats, float]: ...
