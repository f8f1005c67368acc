import numpy as np
from numpy.typing import NDArray

from exactfit._core.types import Floats

def folded(rows: Floats, targets: NDArray[np.intc], signs: Floats, width: int) -> Floats: ...
