"""The ball that holds the population under test.

No finite sample bounds the mean of an unbounded loss. Either the caller vouches for a ball, or one is drawn around the
training rows, and the population under test is then the true one projected onto it. Projection shrinks every distance
and length, so a lower bound on a k-means or curve loss for the projected population holds for the true one too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.gram import gram_of
from .._core.parallel import chunks
from .._core.types import Floats, Indices, Kernel
from ..kernels import nearest_center

_ROOM = 1 + 1e-6  # rows that were scaled to the radius in float32 overshoot it by less than this
_DIAGONAL_ROWS = 64  # a kernel gives whole squares, so larger ones waste entries and smaller ones calls


@dataclass(frozen=True)
class Ball:
    center: Any  # of shape (m,); None under a kernel, where the ball is about the feature space's origin
    radius: float
    is_fitted: bool
    kernel: Callable[[Any, Any], Any] | None = None

    @classmethod
    def around(
        cls, rows: Any, radius: float | None, center: Any, kernel: Callable[[Any, Any], Any] | None = None
    ) -> "Ball":
        """The caller's ball or, without a radius, the least one about the centre or the mean that holds these rows."""
        m = rows.shape[1]
        if kernel is not None and center is not None:
            raise ValueError("center cannot be given with a kernel: the ball is about the origin of the feature space")
        if center is not None:
            center = checks.point(center, m, "center")
        elif kernel is None:
            center = np.zeros(m) if radius is not None else np.asarray(rows.mean(axis=0)).ravel()
        if radius is not None:
            return cls(center, checks.number(radius, "radius", low=0, high=checks.LARGEST, strict=True), False, kernel)
        ball = cls(center, math.inf, True, kernel)
        return replace(ball, radius=float(ball.distances(rows).max()))

    @property
    def limit(self) -> float:
        """The radius that the bounds use."""
        return self.radius * _ROOM

    @property
    def diameter(self) -> float:
        return 2 * self.limit

    @property
    def solver_kernel(self) -> Kernel:
        """How a solver is to read what `for_solver` returns."""
        return None if self.kernel is None else "precomputed"

    def distances(self, rows: Any, n_jobs: int = 1) -> Floats:
        """From the centre."""
        if self.center is not None:
            return np.sqrt(nearest_center(rows, self.center[None], n_jobs=n_jobs)[1])
        parts = chunks(rows.shape[0], _DIAGONAL_ROWS)
        return np.sqrt(np.abs(np.concatenate([gram_of(rows[part], self.kernel).diagonal for part in parts])))

    def check(self, rows: Any, numbers: Indices | range | None, n_jobs: int = 1) -> None:
        """Refuse a row outside a ball that the caller vouched for. `numbers` names the rows, if they have names."""
        if self.is_fitted:
            return
        distances = self.distances(rows, n_jobs)
        if distances[worst := int(distances.argmax())] > self.limit:
            row = "a drawn row" if numbers is None else f"row {numbers[worst]}"
            raise ValueError(
                f"{row} is {distances[worst]:.7g} from the centre, outside the radius of "
                f"{self.radius:.7g}; give a radius and a center that hold the whole population, or "
                "leave both out"
            )

    def shrinkage(self, distances: Floats) -> Floats:
        """The factor that brings each row, at this distance from the centre, into the ball."""
        return np.divide(self.limit, distances, out=np.ones(len(distances)), where=distances > self.limit)

    def project(self, rows: Any) -> Any:
        """Explicit rows, moved into the ball. Sparse rows stay sparse, and `rows` is not changed."""
        factors = self.shrinkage(self.distances(rows)) if self.is_fitted else np.ones(1)
        if not len(outside := np.flatnonzero(factors < 1)):
            return rows
        if checks.is_sparse(rows):
            from scipy import sparse

            pull = sparse.csr_array(1 - factors[:, None]) @ sparse.csr_array(self.center[None])
            return checks.points(sparse.diags_array(factors) @ rows + pull)
        moved = rows.copy()
        moved[outside] = self.center + factors[outside, None] * (rows[outside] - self.center)
        return moved

    def for_solver(self, rows: Any) -> Any:
        """The projected rows or, under a kernel, their Gram matrix."""
        if self.kernel is None:
            return self.project(rows)
        gram = gram_of(rows, self.kernel)
        matrix = gram.square(np.arange(gram.size))
        factors = self.shrinkage(np.sqrt(np.abs(matrix.diagonal())))
        return (matrix * np.outer(factors, factors)).astype(gram.dtype)  # the type tells how much to trust it
