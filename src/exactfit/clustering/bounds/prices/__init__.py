"""Column generation: lower bounds from prices on the points, for low or moderate dimension or small clusters."""

from ._engine import Prices
from ._evidence import Case, Priced, PriceEvidence

__all__ = ["Case", "PriceEvidence", "Priced", "Prices"]
