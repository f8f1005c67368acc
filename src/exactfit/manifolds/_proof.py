"""The lower bound that comes with a fit: on the loss of every manifold with the reach that was asked for."""

import math
from typing import Any

import numpy as np

from .._core.rounding import EPS
from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget
from .._solve.ledger import Bound, Ledger
from ._survey import Found
from .bounds import flatness

_FLAT = 1e6  # a reach of so many deviations of the rows proves as much as an infinite one
_ZERO = 1e-13  # in deviations: a distance that rounding explains


def proof_of(
    found: Found,
    X: Any,
    weights: Floats,
    squares: Floats,
    reach: float,
    tol: float,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
) -> Ledger:
    """The rows' weights sum to 1, and `squares` are their squared distances. A `reach` of zero asks for no bound."""
    parts = [piece.shape for piece in found.pieces] or [found.shape]
    deviation = min(part.scale for part in parts)  # type: ignore[union-attr]
    offset = max(float(np.abs(part.origin).max()) for part in parts)  # type: ignore[union-attr]
    ledger = Ledger("manifold", tol, noise=10 * _ZERO * deviation + EPS * offset)
    ledger.record(float(weights @ squares))
    if math.sqrt(squares[weights > 0].max()) <= _ZERO * deviation:
        ledger.floor = ledger.loss
    if reach and not ledger.done:
        reach = min(reach, _FLAT * deviation)
        cells = flatness.measure(X, weights, found.shape.dim, reach, budget.left, rng, run)
        budget.spend(cells.work + cells.bounds_work, fell_short=cells.spent)
        ledger.prove(Bound(float(cells.bounds(reach, run)[-1]), flatness.METHOD))
    return ledger
