"""Lower bounds from prices on the points, for low or moderate effective dimension or small clusters."""

from ._engine import tighten

__all__ = ["tighten"]
