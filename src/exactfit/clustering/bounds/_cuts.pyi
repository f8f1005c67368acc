from exactfit._core.types import Floats, Indices

PAIR: int
APART: int
TOGETHER: int
NO_POINT: int
NO_CUTS: Indices

def combination(cuts: Indices, multipliers: Floats, weights: Floats) -> tuple[Floats, float]: ...
