"""Lower bounds from prices on the points, for low or moderate effective dimension or small clusters."""

from ._engine import is_midway, tighten

__all__ = ["is_midway", "tighten"]
