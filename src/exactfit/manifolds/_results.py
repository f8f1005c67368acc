"""What `fit_manifold` returns."""

import math
from dataclasses import dataclass, field

import numpy as np

from .._core.results import Result, Status, public
from .._core.types import Floats, Indices, Matrix
from .shapes.base import FittedManifold, Locator
from .shapes.smooth import SmoothManifold
from .shapes.union import SmoothUnion


@public()
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ManifoldResult(FittedManifold):
    """A fitted manifold, the evidence for its topology, and what is proven about it.

    `project` gives the nearest points, `transform` their coordinates, and `predict` their pieces.

    Attributes
    ----------
    topology : str
        ``"sheet"`` (an arc if `dim` is 1), ``"circle"``, ``"cylinder"``, ``"mobius"``, ``"sphere"``, ``"torus"`` or
        ``"klein"``; ``"free"`` if no name was earned; or ``"union"`` for separate pieces.
    dim : int
    reach : float
        A proven lower bound. It is 0 for a free fit, and for one that crosses itself.
    volume, log_volume : float
        A proven upper bound on the length, area or volume, and its natural logarithm. Infinite for a free fit.
    explained : float or None
        The share of the variance that it explains, on held-out rows that are no strays.
    candidates : dict or None
        The held-out loss of each topology that was tried, with ``"flat"`` and ``"free"``. Strays' losses are capped.
    withheld : dict or None
        For each of those that was refused its name, the reason. These three are None in a result of release 0.2.
    status : Status
        ``"optimal"`` if the loss is zero, or `reach` was given and ``gap <= tol`` is proven. ``"unproven"`` if no
        `reach` was given and the search came to its own end. Otherwise the reason for stopping.
    loss : float
        The weighted mean squared distance from a row to the manifold.
    lower_bound : float
        No manifold of this dimension with the `reach` that was given has a lower loss, whatever its topology and
        volume. Zero if none was given.
    gap : float
        ``1 - lower_bound / loss``. NaN if no `reach` was given, unless the loss is zero.
    tol : float
    method : str or None
        What proved `lower_bound`; None if that is zero.
    pieces : tuple of ManifoldResult
        The fits of the connected pieces, the heaviest first. Each one's loss is on the rows that are nearest to it.
    shape : SmoothManifold or SmoothUnion
        The manifold alone.
    columns : tuple or None
        The names of the fitted columns, if they had any. Those of new rows are matched to them.
    """

    topology: str
    dim: int = 0  # the defaults stand in the place of the base's properties
    reach: float = 0.0
    log_volume: float = field(repr=False)
    explained: float | None = None
    candidates: dict[str, float] | None = None
    withheld: dict[str, str] | None = None
    status: Status
    loss: float
    lower_bound: float
    gap: float
    tol: float
    method: str | None
    shape: SmoothManifold | SmoothUnion = field(repr=False)
    union_pieces: tuple["ManifoldResult", ...] | None = field(default=None, repr=False)

    @property
    def pieces(self) -> tuple["ManifoldResult", ...]:
        return self.union_pieces or (self,)

    @property
    def closed(self) -> bool:
        """Whether it is known to have no boundary."""
        return self.shape.closed

    @property
    def coordinate_limits(self) -> Floats:
        """The least and the greatest value of each coordinate, with shape (dim, 2)."""
        return self.shape.coordinate_limits

    @property
    def width(self) -> int:
        return self.shape.width

    def locator(self) -> Locator:
        return self.shape.locator()

    def points_at(self, parameters: Floats) -> Floats:
        return self.shape.points_at(parameters)

    def transform(self, X: Matrix, *, n_jobs: int | None = None) -> Floats:
        """The coordinates of each row's nearest point, with shape (n, dim). In a union they are its own piece's.

        Round a loop they are angles, from 0 to 2 pi. Otherwise they are about the distance from an edge, in the units
        of X. A sphere has polar angles, from 0 to pi, and then one angle round its axis. Those of a free fit keep
        geodesic distances as well as flat coordinates can, so on a closed shape they overlap.
        """
        return self.shape.transform(X, n_jobs=n_jobs)

    def inverse_transform(self, coordinates: Matrix, pieces: Indices | int | None = None) -> Floats:
        """The points with these coordinates. Angles wrap, and anything beyond an edge gives that edge.

        A union also needs each row's piece, as `predict` gives it.
        """
        return self.shape.inverse_transform(coordinates, pieces)

    def predict(self, X: Matrix, *, n_jobs: int | None = None) -> Indices:
        """The number of each row's nearest piece."""
        return self.shape.predict(X, n_jobs=n_jobs)

    def _shown(self) -> dict[str, str]:
        shown = super()._shown()
        head = {name: shown.pop(name) for name in ("topology", "dim", "reach")}
        if self.union_pieces:
            head["topology"] += f" of {', '.join(piece.topology for piece in self.union_pieces)}"
        head |= {"reach": head["reach"] if self.reach else "none proven"}
        head |= {"volume": f"{self.volume:.7g}" if self.log_volume < math.inf else "none proven"}
        if self.candidates is not None and self.withheld is not None:
            shown["candidates"] = ", ".join(f"{name} {loss:.3g}" for name, loss in self.candidates.items())
            shown["withheld"] = "; ".join(f"{name}, as {reason}" for name, reason in self.withheld.items())
        unbounded = ("lower_bound", "gap", "tol", "method") if np.isnan(self.gap) else ()
        return head | {name: text for name, text in shown.items() if text and name not in unbounded}

    __str__ = Result.__repr__
