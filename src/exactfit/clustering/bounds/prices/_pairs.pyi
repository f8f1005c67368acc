import numpy as np

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats

def pair_table(points: Floats, weights: Floats, prices: Floats, stop: StopFlag) -> Floats: ...

class PairExplorer:
    threshold: float
    work: int
    setup_work: int
    open: list[tuple[float, np.ndarray, np.ndarray, Floats]]
    clusters: list[np.ndarray]
    centers: Floats
    def __init__(
        self, pairs: Floats, threshold: float, slack: float, leeway: float, work_limit: int, stop: StopFlag
    ) -> None: ...
    def search(
        self, points: Floats, weights: Floats, prices: Floats, node: tuple[float, np.ndarray, np.ndarray, Floats]
    ) -> None: ...
