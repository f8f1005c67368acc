import numpy as np
from numpy.typing import NDArray

from .types import Floats, Indices

def dense_hashes(points: NDArray[np.floating]) -> NDArray[np.uint64]: ...
def sparse_hashes(values: Floats, columns: Indices, starts: Indices) -> NDArray[np.uint64]: ...
