from typing import Any

import numpy as np

from exactfit._core.stop import StopFlag
from exactfit._core.team import Team
from exactfit._core.types import Floats, Indices

def take_steps(
    matrix: Any,
    profit: np.ndarray,
    primal: np.ndarray,
    dual: Floats,
    anchor: np.ndarray,
    anchor_mass: Floats,
    pools: Indices,
    steps: int,
    team: Team,
    stop: StopFlag,
) -> tuple[np.ndarray, Floats]: ...
