import numpy as np

from ..._core.stop import StopFlag
from ..._core.types import Floats

def bond_table(points: Floats, weights: Floats, prices: Floats, stop: StopFlag) -> Floats: ...

class BondExplorer:
    threshold: float
    work: int
    setup_work: int
    open: list[tuple[float, np.ndarray, np.ndarray, Floats]]
    clusters: list[np.ndarray]
    centers: Floats
    def __init__(self, bonds: Floats, threshold: float, slack: float, leeway: float, work_limit: int,
                 stop: StopFlag) -> None: ...
    def search(self, points: Floats, weights: Floats, prices: Floats,
               node: tuple[float, np.ndarray, np.ndarray, Floats]) -> None: ...
