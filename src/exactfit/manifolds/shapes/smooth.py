"""A fitted manifold in the user's own space."""

from dataclasses import dataclass, field

import numpy as np

from exactfit._core import checks
from exactfit._core.results import public
from exactfit._core.types import Floats, Indices, Matrix

from ..bounds.separation import Cover
from ..frame import Frame
from ..maps.base import Map
from .base import FramedManifold, Locator

_TOLERANCE = 1e-9  # on a step of the parameters; Newton's method leaves about its square
_NAMES = {"circle": "a closed curve", "mobius": "a Möbius band", "klein": "a Klein bottle", "free": "a free fit"}


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SmoothManifold(FramedManifold):
    """The points ``origin + scale * map(parameters) @ axes``, with a proven reach and volume.

    Attributes
    ----------
    topology : str
        ``"sheet"`` (an arc if `dim` is 1), ``"circle"``, ``"cylinder"``, ``"mobius"``, ``"sphere"``, ``"torus"``,
        ``"klein"`` or ``"free"``.
    dim : int
    reach : float
        A lower bound: every point closer to the manifold than this has a single nearest point on it.
    volume, log_volume : float
        An upper bound on its length, area or volume, and its natural logarithm.
    columns : tuple or None
        The names of the fitted columns, if they had any. Those of new rows are matched to them.
    """

    topology: str
    dim: int = 0  # the defaults stand in the place of the base's properties
    reach: float = 0.0
    log_volume: float
    origin: Floats = field(repr=False)
    axes: Floats = field(repr=False)
    scale: float = field(repr=False)
    map: Map = field(repr=False)

    @property
    def closed(self) -> bool:
        """Whether it has no boundary."""
        return self.map.closed

    @property
    def coordinate_limits(self) -> Floats:
        """The least and the greatest value of each coordinate, with shape (dim, 2)."""
        return np.c_[np.zeros(self.dim), self.map.extents * self._units]

    def transform(self, X: Matrix, *, n_jobs: int | None = None) -> Floats:
        """The coordinates of each row's nearest point, with shape (n, dim).

        Round a loop they are angles, from 0 to 2 pi. Otherwise they are about the distance from an edge, in the units
        of X. A sphere has polar angles, from 0 to pi, and then one angle round its axis.
        """
        return self.coordinates_at(self.locate(X, n_jobs)[0])

    def predict(self, X: Matrix, *, n_jobs: int | None = None) -> Indices:
        """Each row's piece, of which there is only one."""
        return np.zeros(len(self.locate(X, n_jobs)[1]), np.intp)

    def coordinates_at(self, parameters: Floats) -> Floats:
        return self.map.coordinates(parameters) * self._units

    def inverse_transform(self, coordinates: Matrix, pieces: Indices | int | None = None) -> Floats:
        """The points with these coordinates. Angles wrap, and anything beyond an edge gives that edge."""
        array = checks.real_array(coordinates, "coordinates")
        array = checks.points(array[:, None] if array.ndim == 1 and self.dim == 1 else array, "coordinates")
        if array.shape[1] != self.dim:
            raise ValueError(f"coordinates must have {self.dim} columns, but has shape {array.shape}")
        return self.points_at(self.map.parameters(array / self._units))

    @property
    def frame(self) -> Frame:
        return Frame(self.origin, self.axes, self.scale)

    def local_locator(self) -> Locator:
        return self.map.searcher(_TOLERANCE)

    def local_points_at(self, parameters: Floats) -> Floats:
        return self.map.at(parameters)

    def cover(self) -> Cover:
        return self.map.cover()

    def __str__(self) -> str:
        name = (
            "an arc" if (self.topology, self.dim) == ("sheet", 1) else _NAMES.get(self.topology, f"a {self.topology}")
        )
        size = f" of dimension {self.dim}" if self.dim > 2 or self.topology == "free" else ""
        if self.reach == np.inf:
            return f"a flat sheet of dimension {self.dim}"
        return name + size + (f" with a reach of at least {self.reach:.4g}" if self.reach else " with no proven reach")

    @property
    def _units(self) -> Floats:
        return np.where(self.map.angular, 1.0, self.scale)
