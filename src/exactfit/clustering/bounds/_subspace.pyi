from typing import Any

class Subspace:
    n: int
    width: int
    single: bool
    def __init__(self, vectors: Any) -> None: ...
    def basis(self) -> Any: ...
