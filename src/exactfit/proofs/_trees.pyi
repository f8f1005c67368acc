from typing import Any

import numpy as np

from .._core.stop import StopFlag
from .._core.types import Floats, Indices

class Forest:
    size: int
    def in_levels(self) -> tuple[Indices, np.ndarray]: ...

class BoxForest(Forest):
    tilts: np.ndarray
    def __init__(self, points: Floats, masses: Floats, roots: int, most: int, stop: StopFlag) -> None: ...
    def grow(self, prices: Floats, threshold: float, box: Floats, cuts: Any) -> float: ...

class PairForest(Forest):
    def __init__(self, alone: Floats, pairs: Floats, masses: Floats, most: int, stop: StopFlag) -> None: ...
    def grow(self) -> float: ...

class AssignmentTree(Forest):
    best: float
    def __init__(
        self,
        costs: Floats,
        masses: Floats,
        bounds: Floats,
        k: int,
        first: int,
        labels: Indices,
        cost: float,
        tol: float,
        most: int,
        stop: StopFlag,
        least: float,
        most_mass: float,
        supply: Floats,
    ) -> None: ...
    def grow(self) -> float: ...

def best_starts(x: Floats, masses: Floats, moments: Floats, seconds: Floats, penalty: float) -> Indices: ...
