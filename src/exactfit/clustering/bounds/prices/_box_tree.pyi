from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

from ._regions import Regions

class BoxTree:
    n: int
    r: int
    def __init__(self, points: Floats, weights: Floats) -> None: ...

class Neighbours:
    def __init__(self, tree: BoxTree, reach: Floats) -> None: ...

def climb(
    tree: BoxTree,
    prices: Floats,
    temperatures: Floats,
    reach: Floats,
    regions: Regions,
    starts: Floats,
    groups: Indices,
    precision: float,
    steps: int,
    stop: StopFlag,
) -> tuple[Floats, Floats, int]: ...
def rim_centers(
    tree: BoxTree, prices: Floats, widths: Floats, centers: Floats, shares: Floats, stop: StopFlag
) -> Floats: ...
