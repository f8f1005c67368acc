import numpy as np
from numpy.typing import NDArray

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

def water_levels(products: Floats, offsets: Floats, weights: Floats, volume: float) -> tuple[Floats, Floats]: ...
def balance(vectors: NDArray[np.float32], members: Indices, tries: int, stop: StopFlag) -> None: ...
