from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .types import Floats, Indices

def means(pieces: Iterable[np.ndarray], weights: Floats, labels: Indices, k: int, r: int) -> tuple[Floats, Floats]: ...
def distances(points: NDArray[np.floating], centers: Floats, labels: Indices) -> Floats: ...
def renumbered(labels: Indices, k: int) -> tuple[Indices, int]: ...
