import numpy as np

from exactfit._core.types import Floats, Indices

CELL_ROWS: int

def localise(points: Floats, members: Indices, radii: Floats, most: int) -> tuple[np.ndarray, np.ndarray]: ...
def gains(lines: np.ndarray, ranks: np.ndarray, radii: Floats, weights: Floats, dim: int) -> tuple[Floats, Floats]: ...
