from ..._core.stop import StopFlag
from ..._core.types import Floats, Indices
from ._regions import Regions

class Cloud:
    n: int
    r: int
    def __init__(self, points: Floats, weights: Floats) -> None: ...

class Neighbours:
    def __init__(self, cloud: Cloud, reach: Floats) -> None: ...

def climb(cloud: Cloud, prices: Floats, temperatures: Floats, reach: Floats, regions: Regions, starts: Floats,
          groups: Indices, precision: float, steps: int, stop: StopFlag) -> tuple[Floats, Floats, int]: ...
def rim_centers(cloud: Cloud, prices: Floats, widths: Floats, centers: Floats, shares: Floats,
                stop: StopFlag) -> Floats: ...
