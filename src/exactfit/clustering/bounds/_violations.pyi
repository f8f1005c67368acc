from typing import Any

from exactfit._core.team import Team

def violated(rows: Any, points: int, partners: int, least: float, seed: int, team: Team) -> Any: ...
