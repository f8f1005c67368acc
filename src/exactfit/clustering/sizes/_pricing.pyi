import numpy as np
from numpy.typing import NDArray

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats

class Boxes:
    bound: float
    best: float
    visits: int
    def __init__(
        self, points: Floats, weights: Floats, prices: Floats, least: float, most: float, stop: StopFlag
    ) -> None: ...
    def search(self, known: float, slack: float, most_visits: int, most_notes: int) -> Floats: ...

def smoothed(
    members: NDArray[np.intc],
    squares: Floats,
    weights: Floats,
    prices: Floats,
    least: float,
    most: float,
    blur: float,
    levels: Floats,
) -> tuple[Floats, NDArray[np.float32]]: ...
def coverage(members: NDArray[np.intc], taken: NDArray[np.float32], counts: Floats, n: int) -> Floats: ...
