from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactfit._core.types import Floats, Indices

USUAL_LENGTH: int
MAX_CENTERS: int

def shortlist(
    products: Any, norms: Floats, prices: Floats, anchors: Indices, centers: NDArray[np.intc], costs: Floats
) -> None: ...
