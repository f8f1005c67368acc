from exactfit._core.stop import StopFlag
from exactfit._core.team import Team
from exactfit._core.types import Floats, Indices

from ._box_tree import BoxTree
from ._lbfgs import Objective

class Model(Objective):
    best_profits: Floats
    shares: Floats
    rise: float
    work: int
    def __init__(
        self,
        tree: BoxTree,
        centers: Floats,
        groups: Indices,
        counts: Floats,
        prices: Floats,
        temperatures: Floats,
        trust: Floats,
        softness: float,
        team: Team,
        stop: StopFlag,
    ) -> None: ...
    def ascend(self, evaluations: int) -> Floats: ...
