"""Principal trees: curves of bounded length that may have more than two ends."""

from ._fit import fit_tree, solve_tree
from ._results import Placement, TreeResult, placed

__all__ = ["Placement", "TreeResult", "fit_tree", "placed", "solve_tree"]
