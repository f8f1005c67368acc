"""Column generation: lower bounds from prices on the points, for low or moderate dimension or small clusters."""

from ._engine import Prices

__all__ = ["Prices"]
