from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices

def sort_into_tree(points: Floats, weights: Floats, order: Indices, edges: Indices, stop: StopFlag) -> Floats: ...
