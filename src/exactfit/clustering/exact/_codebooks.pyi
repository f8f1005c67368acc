from typing import Any

from exactfit._core.stop import StopFlag

def keys_of(values: Any) -> Any: ...
def solve(
    values: Any, order: Any, weights: Any, slack: float, stop: StopFlag, codebooks: Any, codes: Any, sums: Any
) -> None: ...
