from exactfit._core.types import Floats

from ._branching import Branching

class OrderSearch(Branching):
    def run(self, upper: float, tol: float, floor: float, effort: float) -> tuple[Floats | None, float, bool]: ...
