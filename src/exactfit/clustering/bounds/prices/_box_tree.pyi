from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats

class BoxTree:
    n: int
    r: int
    def __init__(self, points: Floats, weights: Floats) -> None: ...

class Reach:
    def __init__(self, tree: BoxTree, reach: Floats, threads: int = 1) -> None: ...

def rim_centers(
    tree: BoxTree, prices: Floats, widths: Floats, centers: Floats, shares: Floats, stop: StopFlag
) -> Floats: ...
