import numpy as np
from numpy.typing import NDArray

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

class Exchanges:
    exchanges: int
    distances: int
    pairs: int
    def __init__(
        self,
        points: Floats,
        weights: Floats,
        units: NDArray[np.int64],
        labels: Indices,
        centers: Floats,
        mass: Floats,
        sizes: NDArray[np.int64],
        prices: Floats,
        least: int,
        most: int,
        stop: StopFlag,
    ) -> None: ...
    def improve(self, neighbours: Indices, most_exchanges: int) -> None: ...
    def relieve(self, cluster: int, partners: Indices, is_open: NDArray[np.uint8]) -> None: ...
