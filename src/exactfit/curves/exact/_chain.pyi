from exactfit._core.types import Floats

class Chain:
    def __init__(
        self,
        capacity: int,
        dim: int,
        limit: float,
        start: Floats | None,
        end: Floats | None,
        loop_weight: float,
        newton: bool,
    ) -> None: ...
    def fit(self, points: Floats, weights: Floats, accuracy: float) -> tuple[Floats, float]: ...
    def bound(self, points: Floats, weights: Floats, duals: Floats) -> float: ...
    @property
    def effort(self) -> float: ...
