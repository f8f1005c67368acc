from exactfit._core.types import Floats

def screen_alone(
    distances: Floats, weights: Floats, prices: Floats, leeway: float
) -> tuple[float, list[tuple[int, ...]]]: ...
