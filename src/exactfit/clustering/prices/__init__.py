"""Lower bounds from prices on the points, for data of low or moderate effective dimension."""

from ._engine import tighten

__all__ = ["tighten"]
