from exactfit._core.types import Floats, Indices

def gather(
    points: Floats, weights: Floats, edge: Indices, share: Floats, vertices: Floats, parents: Indices
) -> tuple[Floats, Floats]: ...

class Springs:
    solves: int
    def __init__(self, targets: Floats, mass: Floats, parents: Indices) -> None: ...
    def settle(self, start: Floats, limit: float, tension: float, reweights: int) -> tuple[Floats, float]: ...
