from exactfit._core.types import Floats, Indices

def distances_from(
    first: int, out: Floats, starts: Indices, neighbours: Indices, lengths: Floats, limit: float
) -> None: ...
