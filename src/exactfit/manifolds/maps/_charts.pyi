from typing import Any

from exactfit._core.types import Floats, Indices

class Blender:
    def __init__(self, charts: Any) -> None: ...
    def project(self, rows: Floats, nearest: Indices, tolerance: float) -> tuple[Floats, Floats]: ...
