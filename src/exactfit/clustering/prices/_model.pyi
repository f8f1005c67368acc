from ..._core.stop import StopFlag
from ..._core.types import Floats
from ._cloud import Cloud
from ._lbfgs import Objective

class Model(Objective):
    gains: Floats
    shares: Floats
    rise: float
    work: int
    def __init__(self, cloud: Cloud, centers: Floats, prices: Floats, temperatures: Floats, trust: float,
                 softness: float, k: float, stop: StopFlag) -> None: ...
    def ascend(self, evaluations: int, stop: StopFlag) -> Floats: ...
