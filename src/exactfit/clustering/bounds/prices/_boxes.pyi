import numpy as np

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats

class Explorer:
    threshold: float
    work: int
    setup_work: int
    open: list[tuple[float, np.ndarray, np.ndarray, Floats]]
    clusters: list[np.ndarray]
    def __init__(
        self, threshold: float, slack: float, notable: float, leeway: float, work_limit: int, stop: StopFlag
    ) -> None: ...
    @property
    def centers(self) -> Floats: ...
    def search(
        self, points: Floats, weights: Floats, prices: Floats, node: tuple[float, np.ndarray, np.ndarray, Floats]
    ) -> None: ...
