from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

class Restarts:
    best_labels: Indices
    best_prices: Floats
    best_loss: float
    steps: int
    pairs: int
    repeats: int
    def __init__(
        self, points: Floats, k: int, least: int, most: int, precision: float, exchanging: bool, stop: StopFlag
    ) -> None: ...
    def from_centers(self, centers: Floats) -> None: ...
    def scatter(self, chances: Floats, spread: bool) -> None: ...
    def relocate(self, chances: Floats) -> None: ...
