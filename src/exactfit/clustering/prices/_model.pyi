from ..._core.stop import StopFlag
from ..._core.types import Floats, Indices
from ._cloud import Cloud
from ._lbfgs import Objective

class Model(Objective):
    best_gains: Floats
    shares: Floats
    rise: float
    work: int
    def __init__(self, cloud: Cloud, centers: Floats, groups: Indices, counts: Floats, prices: Floats,
                 temperatures: Floats, trust: Floats, softness: float, stop: StopFlag) -> None: ...
    def ascend(self, evaluations: int, stop: StopFlag) -> Floats: ...
