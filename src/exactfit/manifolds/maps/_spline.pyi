from collections.abc import Sequence

from exactfit._core.types import Floats

class Projector:
    def __init__(self, net: Floats, periodic: Sequence[bool], flips: bool) -> None: ...
    def descend(self, rows: Floats, parameters: Floats, tolerance: float) -> Floats: ...
