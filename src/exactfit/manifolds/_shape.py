"""A fitted manifold in the user's own space."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core import checks
from .._core.axes import on_axes
from .._core.names import Names, aligned
from .._core.parallel import chunks
from .._core.results import Result, public
from .._core.run import Run
from .._core.types import Floats, Matrix
from ..families import Manifold
from ..kernels import nearest_center
from .maps.polynomial import Polynomial
from .maps.spline import Spline

_CHUNK_ENTRIES, _CHUNK_ROWS = 1 << 20, 8192
_TOLERANCE = 1e-9  # on a step of the parameters
_NAMES = {"circle": "a closed curve", "mobius": "a Möbius band", "klein": "a Klein bottle"}


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SmoothManifold(Result, Manifold):
    """The points ``origin + scale * map(parameters) @ axes``, with a proven reach and volume.

    Attributes
    ----------
    topology : str
        ``"sheet"`` (an arc if `dim` is 1), ``"circle"``, ``"cylinder"``, ``"mobius"``, ``"sphere"``, ``"torus"`` or
        ``"klein"``.
    dim : int
    reach : float
        A lower bound: every point closer to the manifold than this has a single nearest point on it.
    volume : float
        An upper bound on its length, area or volume.
    columns : tuple or None
        The names of the fitted columns, if they had any. Those of new rows are matched to them.
    """

    topology: str
    dim: int = 0  # the defaults stand in the place of the base's properties
    reach: float = 0.0
    volume: float = np.inf
    origin: Floats = field(repr=False)
    axes: Floats = field(repr=False)
    scale: float = field(repr=False)
    map: Spline | Polynomial = field(repr=False)
    columns: Names | None = None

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
        return self.map.coordinates(self._nearest(X, n_jobs)[0]) * self._units

    def inverse_transform(self, coordinates: Matrix) -> Floats:
        """The points with these coordinates. Angles wrap, and anything beyond an edge gives that edge."""
        array = checks.real_array(coordinates, "coordinates")
        array = checks.points(array[:, None] if array.ndim == 1 and self.dim == 1 else array, "coordinates")
        if array.shape[1] != self.dim:
            raise ValueError(f"coordinates must have {self.dim} columns, but has shape {array.shape}")
        return self._placed(self.map.parameters(array / self._units))

    def project(self, X: Matrix, *, n_jobs: int | None = None) -> Floats:
        """Each row's nearest point on the manifold: the row without its noise."""
        return self._placed(self._nearest(X, n_jobs)[0])

    def squared_distance(self, X: Matrix, *, n_jobs: int | None = 1) -> Floats:
        """Each row's squared distance to the manifold."""
        return self._nearest(X, n_jobs)[1]

    def __str__(self) -> str:
        name = _NAMES.get(self.topology, "an arc" if self.dim == 1 else f"a {self.topology}")
        return f"{name}{f' of dimension {self.dim}' * (self.dim > 2)} with a reach of at least {self.reach:.4g}"

    @property
    def _units(self) -> Floats:
        return np.where(self.map.periodic if isinstance(self.map, Spline) else self.closed, 1.0, self.scale)

    def _placed(self, parameters: Floats) -> Floats:
        return self.origin + self.scale * self.map.at(parameters) @ self.axes

    def _nearest(self, X: Matrix, n_jobs: int | None) -> tuple[Floats, Floats]:
        X = checks.table(aligned(X, self.columns))
        if X.shape[1] != len(self.origin):
            raise ValueError(f"X has {X.shape[1]} columns but the manifold has {len(self.origin)}")
        with Run(n_jobs=n_jobs) as run:
            return self.nearest_within(X, run)

    def nearest_within(self, X: Any, run: Run) -> tuple[Floats, Floats]:
        """The nearest points' parameters and squared distances, inside another call's run."""
        run.hold_blas()
        search = self.map.searcher(_TOLERANCE)

        def of_part(part: slice) -> tuple[Floats, Floats]:
            rows = X[part].astype(np.float64)
            checks.finite(rows, first_row=part.start)
            local = on_axes(rows, self.origin, self.axes)
            parameters, squares = search(np.ascontiguousarray(local / self.scale))
            if checks.is_sparse(rows):
                off_axes = np.maximum(nearest_center(rows, self.origin[None], n_jobs=1)[1] - (local**2).sum(axis=1), 0)
            else:
                rows -= self.origin
                rows -= local @ self.axes
                off_axes = np.einsum("ij,ij->i", rows, rows)
            return parameters, squares * self.scale * self.scale + off_axes

        size = min(max(_CHUNK_ENTRIES * X.shape[0] // max(X.size, 1), 16), _CHUNK_ROWS)
        parameters, squares = map(np.concatenate, zip(*run.map(of_part, chunks(X.shape[0], size)), strict=True))
        return parameters, squares
