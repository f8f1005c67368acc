from .._core.stop import StopFlag
from ._separator import Separator

class Grouping:
    halted: bool
    def __init__(self, separator: Separator, k: int, stop: StopFlag, work_limit: int) -> None: ...
    def groups(self, high: int, low: int) -> list[int] | None: ...
