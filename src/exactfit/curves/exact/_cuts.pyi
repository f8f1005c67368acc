from exactfit._core.types import Floats

from ._branching import Branching

class CutSearch(Branching):
    def run(self, upper: float, tol: float, floor: float, effort: float) -> tuple[Floats | None, float, bool]: ...
