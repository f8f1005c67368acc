"""The one budget of a test of a population."""

from .._core.run import Run
from .._solve.budget import Budget

__all__ = ["Budget", "budget_of"]

_DEFAULT = 20.0  # a longer wait suits few calls, and a larger budget can be asked for
_LEAST = 0.05  # what a first fit and its score cost on a few thousand rows


def budget_of(run: Run) -> Budget:
    return Budget(max(run.effort(_DEFAULT), _LEAST))
