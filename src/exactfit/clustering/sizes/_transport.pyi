import numpy as np
from numpy.typing import NDArray

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

class Transport:
    first_reach: float
    offer_count: int
    arcs_seen: int
    moves: int
    def __init__(
        self,
        centers: NDArray[np.intc],
        costs: Floats,
        units: NDArray[np.int64],
        least: int,
        most: int,
        prices: Floats,
        reach: float,
        stop: StopFlag,
    ) -> None: ...
    def solve(self) -> bool: ...
    def label(self, labels: Indices) -> None: ...
    def outcome(self) -> tuple[Indices, Indices, NDArray[np.int64]]: ...
