from typing import Any

from exactfit._core.types import Floats, Indices

def least_losses(cells: Any, chosen: Indices, t: float) -> Floats: ...
