from typing import Any

from exactfit._core.stop import StopFlag
from exactfit._core.team import Team
from exactfit._core.types import Floats, Indices

from ._pool import Pool

BAND_ROWS: int

class Admm:
    penalty: float
    pool: Pool
    stars: Pool
    spare: int
    def __init__(
        self,
        gram: Floats,
        weights: Floats,
        k: int,
        penalty: float,
        box: tuple[float, float],
        state: Any,
        vectors: Any,
    ) -> None: ...
    @property
    def single(self) -> bool: ...
    @property
    def width(self) -> int: ...
    @property
    def cut_count(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    def widened(self) -> Admm: ...
    def branch(self, cuts: Indices) -> Admm: ...
    def renew_vectors(self, count: int, team: Team) -> None: ...
    def advance(self, steps: int, team: Team, stop: StopFlag) -> int: ...
    def estimate(self, team: Team) -> float: ...
    def multipliers(self) -> tuple[Floats, Indices, Floats]: ...
    def embedding(self) -> Any: ...
