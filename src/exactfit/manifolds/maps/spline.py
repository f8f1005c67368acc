"""Curves and surfaces as uniform cubic B-splines on a unit interval or square, whose sides may be glued."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from exactfit._core.results import public
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit.kernels import nearest_center

from ..bounds import reach
from ..bounds.cells import Cells, Jets
from ..bounds.separation import Cover
from ._spline import Projector
from .base import Map

# For each topology, whether its axes are periodic, and whether going round the first reflects the second.
GLUINGS = {
    "sheet": (False, False, False),
    "circle": (True, False, False),
    "cylinder": (True, False, False),
    "mobius": (True, False, True),
    "torus": (True, True, False),
    "klein": (True, True, True),
}
_POWERS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6  # of the four basis functions
_KNOT_SPACING = 2.5  # in smoothing lengths
_LEAST_PERIODIC_KNOTS = 6
_STARTS_PER_KNOT, _LEAST_STARTS = 3, 400


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False)
class Spline(Map):
    """Parameters lie in [0, 1]. `lengths` are about the manifold's own along each axis."""

    topology: str
    lengths: tuple[float, ...]
    knots: tuple[int, ...] = ()
    coefficients: Any = None  # (control points, r)

    @property
    def dim(self) -> int:  # type: ignore[override]
        return len(self.lengths)

    @property
    def periodic(self) -> tuple[bool, ...]:
        return GLUINGS[self.topology][: self.dim]

    @property
    def angular(self) -> np.ndarray:
        return np.array(self.periodic)

    @property
    def closed(self) -> bool:
        return all(self.periodic)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def _shape(self) -> list[int]:
        return [knots + 3 * (not periodic) for knots, periodic in zip(self.knots, self.periodic, strict=True)]

    def resolving(self, smoothing: float) -> Self:
        """The template with enough knots for this smoothing length."""
        knots = tuple(
            max(math.ceil(length / (_KNOT_SPACING * smoothing)), _LEAST_PERIODIC_KNOTS if periodic else 1)
            for length, periodic in zip(self.lengths, self.periodic, strict=True)
        )
        lengths = tuple(max(length, smoothing / 20) for length in self.lengths)  # a collapsed shape is too stiff
        return replace(self, knots=knots, lengths=lengths, coefficients=None)

    def _index(self) -> Indices:
        """The control point at each place of the net, whose last three lines repeat the first along a glued axis."""
        rows, columns = [*self._shape, 1][:2]
        i, j = np.ogrid[: self.knots[0] + 3, : self.knots[1] + 3 if self.dim == 2 else 1]
        if GLUINGS[self.topology][2]:
            j = np.where(i >= rows, self.knots[1] + 2 - j, j)
        return i % rows * columns + j % columns

    def _local(self, parameters: Floats, orders: int) -> tuple[Indices, list[Floats]]:
        """The control points that act at each place, and along each axis their weights in the first derivatives."""
        scaled = parameters * self.knots
        first = np.minimum(scaled.astype(np.intp), np.subtract(self.knots, 1))
        weights = [
            np.stack(
                [
                    np.vander(t, 4 - order, increasing=True) @ (_derivative(order) * float(knots) ** order)
                    for order in range(orders)
                ],
                axis=1,
            )
            for t, knots in zip((scaled - first).T, self.knots, strict=True)
        ]
        places = first[:, :, None] + np.arange(4)
        if self.dim == 1:
            return self._index()[places[:, 0]], [weights[0], np.ones((len(first), 1, 1))]
        return self._index()[places[:, 0, :, None], places[:, 1, None]], weights

    def basis(self, parameters: Floats) -> Any:
        from scipy import sparse

        index, (along, across) = self._local(parameters, 1)
        return sparse.csr_array(
            ((along.mT * across).ravel(), index.ravel(), np.arange(len(index) + 1) * 4**self.dim),
            shape=(len(index), self.size),
        )

    def bending(self) -> Any:
        """The quadratic form of the mean squared second derivatives, by differences of control points."""
        from scipy import sparse

        index, spacing, total = self._index(), np.divide(self.lengths, self.knots), 0
        stencils = [[1], [-1, 1], [1, -2, 1]]
        for orders in [(2, 0), (1, 1), (0, 2)] if self.dim == 2 else [(2, 0)]:
            stencil = np.outer(stencils[orders[0]], stencils[orders[1]]) / np.prod(spacing ** orders[: self.dim])
            windows = np.lib.stride_tricks.sliding_window_view(index, stencil.shape)
            windows = windows[tuple(slice(size) for size in self._shape)].reshape(-1, stencil.size)
            differences = sparse.csr_array(
                (np.tile(stencil.ravel(), len(windows)), windows.ravel(), np.arange(len(windows) + 1) * stencil.size),
                (len(windows), self.size),
            )
            total = total + (1 + (orders == (1, 1))) * (differences.T @ differences)
        return total / math.prod(self.knots)

    def at(self, parameters: Floats) -> Floats:
        return self.basis(parameters) @ self.coefficients

    def grid(self, each: int) -> Floats:
        """So many parameters to a knot along each axis, with the ends."""
        axes = [np.linspace(0, 1, each * knots + 1) for knots in self.knots]
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    def searcher(self, tolerance: float) -> Any:
        """A function from rows to their nearest points' parameters and squared distances."""
        each = max(_STARTS_PER_KNOT, math.ceil((_LEAST_STARTS / math.prod(self.knots)) ** (1 / self.dim)))
        starts = self.grid(each).reshape(-1, self.dim)
        return functools.partial(self._nearest, self.coefficients[self._index()], starts, self.at(starts), tolerance)

    def _nearest(
        self, net: Floats, starts: Floats, points: Floats, tolerance: float, rows: Floats
    ) -> tuple[Floats, Floats]:
        scaled = np.zeros((len(rows), 2))
        scaled[:, : self.dim] = starts[nearest_center(rows, points, n_jobs=1)[0]] * self.knots
        squares = Projector(net, self.periodic, GLUINGS[self.topology][2]).descend(rows, scaled, tolerance)
        return scaled[:, : self.dim] / self.knots, squares

    @property
    def extents(self) -> Floats:
        return np.where(self.periodic, 2 * math.pi, self.lengths)

    def coordinates(self, parameters: Floats) -> Floats:
        """An angle along a periodic axis, and otherwise about the distance from the edge."""
        return parameters * self.extents

    def parameters(self, coordinates: Floats) -> Floats:
        """Angles wrap, and anything beyond an edge gives that edge."""
        parameters = coordinates / self.extents
        if GLUINGS[self.topology][2]:
            parameters[:, 1] = np.where(np.floor(parameters[:, 0]) % 2, 1 - parameters[:, 1], parameters[:, 1])
        return np.where(self.periodic, parameters % 1, parameters.clip(0, 1))

    def scaled(self, factor: float, center: Floats) -> Self:
        return replace(
            self,
            lengths=tuple(factor * length for length in self.lengths),
            coefficients=center + factor * (self.coefficients - center),
        )

    # What `bounds` needs of an atlas.

    def cells(self, *, disjoint: bool = False) -> Cells:
        half = 0.5 / np.array(self.knots)
        middles = self.grid(1)[(slice(-1),) * self.dim].reshape(-1, self.dim) + half
        return Cells(np.zeros(len(middles), np.intp), middles, np.tile(half, (len(middles), 1)))

    def jets(self, cells: Cells) -> Jets:
        """A cell lies within one polynomial piece, so its Taylor series ends."""
        index, (along, across) = self._local(cells.middles, 4)
        points = self.coefficients[index.reshape(len(index), 4, -1)]
        partial = (along @ points.reshape(len(index), 4, -1)).reshape(points.shape)
        derivatives = across[:, None] @ partial
        rounding = 1e-14 * np.abs(self.coefficients).max() * math.sqrt(points.shape[-1])
        return Jets.of(
            derivatives, np.linalg.norm(derivatives, axis=-1), cells.halves, rounding, 4 * np.array(self.knots)
        )

    def edges(self, cells: Cells) -> np.ndarray:
        """For each cell, side and axis, whether it touches the boundary there."""
        return np.stack(
            [cells.middles < 1.5 * cells.halves, 1 - cells.middles < 1.5 * cells.halves], axis=1
        ) & ~np.array(self.periodic)

    def path_lengths(self, first: Cells, second: Cells, speeds: Floats) -> Floats:
        """Upper bounds on the way between two cells' middles, along straight lines of parameters."""
        lengths = []
        for turns in (-1, 0, 1) if self.periodic[0] else (0,):
            other = second.middles + turns * np.eye(self.dim)[0]
            if turns and GLUINGS[self.topology][2]:
                other[:, 1] = 1 - other[:, 1]
            steps = np.abs(other - first.middles)
            if self.dim == 2 and self.periodic[1]:
                steps[:, 1] = np.minimum(steps[:, 1], 1 - steps[:, 1])
            lengths.append(steps @ speeds)
        return np.min(lengths, axis=0)

    def reach(self, run: Run, least: float = 0.0) -> float:
        return reach.proven_reach(self, run, least)

    def log_volume(self, *, quick: bool = False) -> float:
        return reach.log_volume(self, quick=quick)

    def cover(self) -> Cover:
        """A derivative is a mean of the differences of neighbouring control points."""
        net = self.coefficients[self._index()]
        steps = [np.linalg.norm(np.diff(net, axis=axis), axis=-1).max() for axis in range(self.dim)]
        return Cover.by_net(self.at, math.sqrt(self.dim) * np.multiply(steps, self.knots))


@functools.cache
def _derivative(order: int) -> Floats:
    return np.polynomial.polynomial.polyder(_POWERS, order)
