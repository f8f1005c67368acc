"""The one protocol of every built-in shape: points, polylines, round shapes, smooth maps and unions.

A shape says how to find the parameters of a row's nearest point, and which point has given parameters. Checks on
input, column names, chunks and threads are written here, once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from exactfit import _volumes
from exactfit._core import checks
from exactfit._core.names import Names, aligned
from exactfit._core.parallel import chunks
from exactfit._core.results import Result
from exactfit._core.run import Run
from exactfit._core.types import Floats, Matrix
from exactfit.families import Manifold

from ..bounds.separation import Cover
from ..frame import Frame

# From float64 rows, dense or CSR, to their nearest points' parameters and their squared distances.
Locator = Callable[[Any], tuple[Floats, Floats]]

_CHUNK_ENTRIES = 1 << 20  # a chunk's float64 copy stays within a few megabytes
_LEAST_CHUNK_ROWS, _MOST_CHUNK_ROWS = 16, 2048  # few enough that some thousands of rows keep several threads busy


@dataclass(frozen=True, repr=False, eq=False)
class FittedShape(Result, ABC):
    """A set of points in the space of the rows.

    Attributes
    ----------
    columns : tuple or None
        The names of the fitted columns, if they had any. Those of new rows are matched to them.
    """

    columns: Names | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns."""

    @abstractmethod
    def locator(self) -> Locator:
        """A function that finds nearest points. Any number of threads may call it."""

    @abstractmethod
    def points_at(self, parameters: Floats) -> Floats:
        """The points that have these parameters, as the locator gives them."""

    def project(self, X: Matrix, *, n_jobs: int | None = None) -> Floats:
        """Each row's nearest point on the shape: the row without its noise."""
        return self.points_at(self.locate(X, n_jobs)[0])

    def squared_distance(self, X: Matrix, *, n_jobs: int | None = 1) -> Floats:
        """Each row's squared distance to the shape."""
        return self.locate(X, n_jobs)[1]

    def locate(self, X: Matrix, n_jobs: int | None) -> tuple[Floats, Floats]:
        """The parameters of each row's nearest point, and its squared distance."""
        X = checks.table(aligned(X, self.columns))
        if X.shape[1] != self.width:
            raise ValueError(f"X has {X.shape[1]} columns but the shape has {self.width}")
        with Run(n_jobs=n_jobs) as run:
            return self.nearest_within(X, run)

    def nearest_within(self, X: Any, run: Run) -> tuple[Floats, Floats]:
        """`locate` for a checked table, inside another call's run."""
        run.hold_blas()
        locate = self.locator()

        def of_chunk(chunk: slice) -> tuple[Floats, Floats]:
            rows = X[chunk].astype(np.float64, copy=False)
            checks.finite(rows, first_row=chunk.start)
            return locate(rows)

        size = _CHUNK_ENTRIES * X.shape[0] // max(X.size, 1)
        found = run.map(of_chunk, chunks(X.shape[0], min(max(size, _LEAST_CHUNK_ROWS), _MOST_CHUNK_ROWS)))
        parameters, squares = map(np.concatenate, zip(*found, strict=True))
        return parameters, squares


class FittedManifold(FittedShape, Manifold):
    """A shape with a dimension, a proven reach and a proven volume.

    In many dimensions a volume can be far outside the range of a float, so its logarithm is what is carried.
    """

    topology: str
    log_volume: float

    @property
    def volume(self) -> float:
        """An upper bound on the length, area or volume. It is never rounded down to zero."""
        return _volumes.exp_rounded_up(self.log_volume)


class FramedManifold(FittedManifold):
    """A connected manifold that is described in a few coordinates of its own, and placed by a frame."""

    @property
    @abstractmethod
    def frame(self) -> Frame: ...

    @abstractmethod
    def local_locator(self) -> Locator:
        """The locator for dense points in the frame's coordinates."""

    @abstractmethod
    def local_points_at(self, parameters: Floats) -> Floats: ...

    @abstractmethod
    def cover(self) -> Cover:
        """What it takes to prove the distance from another manifold, in the frame's coordinates."""

    @property
    def width(self) -> int:
        return len(self.frame.origin)

    def locator(self) -> Locator:
        frame, locate_locally = self.frame, self.local_locator()

        def locate(rows: Any) -> tuple[Floats, Floats]:
            local, off_axes = frame.split(rows)
            parameters, squares = locate_locally(local)
            return parameters, squares * frame.scale * frame.scale + off_axes

        return locate

    def points_at(self, parameters: Floats) -> Floats:
        return self.frame.place(self.local_points_at(parameters))
