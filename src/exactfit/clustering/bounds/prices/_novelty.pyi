import numpy as np
from numpy.typing import NDArray

from exactfit._core.types import Floats, Indices

def are_new(centers: Floats, groups: Indices, widths: Floats, mixer: Floats) -> NDArray[np.bool_]: ...
