"""Uniform cubic B-splines on a unit cube of up to four dimensions. A curve's or a surface's sides may be glued."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from exactfit._core.results import public
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget
from exactfit.kernels import nearest_center

from .. import _rates
from ..bounds import reach, sheets
from ..bounds.cells import Cells, Jets
from ..bounds.separation import Cover
from . import control_net
from ._spline import Net
from .base import Searcher, Template

MAX_DIM = 4
_KNOT_SPACING = 2.2  # in smoothing lengths: about three knots to the shortest wave that the penalty lets through
_LEAST_PERIODIC_KNOTS = 8  # a circle's curvature is then even to 5%
# The penalty on curvature itself, beside that on its change. It straightens a box's empty corners: at a tenth of this
# they curl, and a hemisphere has no reach.
_BENDING = 0.15
_STARTS_PER_KNOT, _LEAST_STARTS = 3, 400  # of a search, which then begins within Newton's reach of the nearest point
_LOOP_SMOOTHING = 0.55  # of a loop's radius: that shrinks it by 4%, and from 0.67 on it shrinks without end
_EDGE_ROWS = 5  # the last so many show how sparse the rows are at an edge
_EDGE_ROOM = 0.03  # an edge lies this share of the length beyond the last rows, or a smoothing length if that is less


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False)
class Spline(Template):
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
        return control_net.periodic_axes(self.topology, self.dim)

    @property
    def flips(self) -> bool:
        return self.topology in control_net.FLIPPING

    @property
    def angular(self) -> np.ndarray:
        return np.array(self.periodic)

    @property
    def closed(self) -> bool:
        return all(self.periodic)

    @property
    def size(self) -> int:
        return math.prod(control_net.shape(self.topology, self.knots))

    @property
    def _layout(self) -> control_net.Layout:
        return control_net.layout(self.topology, self.knots)

    def _net(self) -> Net:
        return Net(self._layout.acting, self.knots, self.periodic, self.flips)

    def at(self, parameters: Floats) -> Floats:
        return self.derivative(parameters, [0] * self.dim)

    def derivative(self, parameters: Floats, orders: Sequence[int]) -> Floats:
        """Taken at most twice along each axis."""
        values = self._net().values(self.coefficients, np.ascontiguousarray(parameters * self.knots), orders)
        return values * np.prod(np.power(self.knots, orders, dtype=np.float64))

    def grid(self, each: int) -> Floats:
        """So many parameters to a knot along each axis, with the ends."""
        axes = [np.linspace(0, 1, each * knots + 1) for knots in self.knots]
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    def spread(self, count: int) -> Floats:
        each = math.ceil((count / math.prod(self.knots)) ** (1 / self.dim))
        return self.grid(each).reshape(-1, self.dim)

    def searcher(self, tolerance: float) -> Searcher:
        each = _STARTS_PER_KNOT if self.dim <= 2 else 2
        starts = self.spread(max(_LEAST_STARTS, each**self.dim * math.prod(self.knots)))
        images = self.at(starts)

        def search(points: Floats) -> tuple[Floats, Floats]:
            in_knots = starts[nearest_center(points, images, n_jobs=1)[0]] * self.knots
            squares = self._net().descend(self.coefficients, points, in_knots, tolerance)
            return in_knots / self.knots, squares

        return search

    def search_work(self, rows: int) -> float:
        starts = max(_LEAST_STARTS, 9 * math.prod(self.knots))
        return _rates.SPLINE_SEARCH(rows, rows * 4**self.dim * self.width, rows * starts * self.width)

    @property
    def extents(self) -> Floats:
        return np.where(self.periodic, 2 * math.pi, self.lengths)

    def coordinates(self, parameters: Floats) -> Floats:
        """An angle along a periodic axis, and otherwise about the distance from the edge."""
        return parameters * self.extents

    def parameters(self, coordinates: Floats) -> Floats:
        parameters = coordinates / self.extents
        if self.flips:
            parameters[:, 1] = np.where(np.floor(parameters[:, 0]) % 2, 1 - parameters[:, 1], parameters[:, 1])
        return np.where(self.periodic, parameters % 1, parameters.clip(0, 1))

    def scaled(self, factor: float, center: Floats) -> Self:
        lengths = tuple(factor * length for length in self.lengths)
        return replace(self, lengths=lengths, coefficients=center + factor * (self.coefficients - center))

    # Fitting.

    @property
    def longest_smoothing(self) -> float:
        loops = [
            length / (2 * math.pi) for length, periodic in zip(self.lengths, self.periodic, strict=True) if periodic
        ]
        return _LOOP_SMOOTHING * min(loops) if loops else 3 * max(self.lengths)

    def resolving(self, smoothing: float) -> Self:
        knots = tuple(
            max(math.ceil(length / (_KNOT_SPACING * smoothing)), _LEAST_PERIODIC_KNOTS if periodic else 1)
            for length, periodic in zip(self.lengths, self.periodic, strict=True)
        )
        lengths = tuple(max(length, smoothing / 5) for length in self.lengths)  # a collapsed shape would be too stiff
        return replace(self, knots=knots, lengths=lengths, coefficients=None)

    def regression(self, parameters: Floats, targets: Floats, weights: Floats, smoothing: float) -> Floats:
        """The penalty is on the mean squared third derivatives, which unlike the second hardly shrinks a bend."""
        from scipy.linalg import solveh_banded

        spacing = np.divide(self.lengths, self.knots) / smoothing
        penalty = control_net.roughness(spacing, 3) + _BENDING * control_net.roughness(spacing, 2)
        _, _, places, bandwidth = self._layout
        band, right = self._net().normal_equations(
            np.ascontiguousarray(parameters * self.knots),
            targets,
            weights,
            penalty / math.prod(self.knots),
            places,
            bandwidth,
        )
        band[:, 0] += 1e-12 * band[:, 0].max()  # rounding could otherwise leave it indefinite
        return solveh_banded(band.T, right, overwrite_ab=True, lower=True, check_finite=False)[places]

    def regression_work(self, rows: int, width: int) -> float:
        acting = 4**self.dim
        products = acting * (rows * (acting / 2 + width) + 8 * acting * math.prod(self.knots))
        return _rates.REGRESSION(rows, products, self.size * self._layout.bandwidth**2)

    def regauged(self, parameters: Floats, counted: np.ndarray, smoothing: float) -> tuple[Self, Floats]:
        """Space the parameters evenly by length, and put each edge just beyond the last rows."""
        grid = self.grid(2)
        points = self.at(grid.reshape(-1, self.dim)).reshape(*grid.shape[:-1], -1)
        result, lengths = np.empty_like(parameters), []
        for axis, periodic in enumerate(self.periodic):
            steps = np.moveaxis(np.linalg.norm(np.diff(points, axis=axis), axis=-1), axis, 0)
            steps = steps.reshape(len(steps), -1).mean(axis=1) + 1e-12
            # Where no row holds it, a stretch that was given more length would bulge further, and so on without end.
            in_steps = parameters[:, axis] * len(steps)
            step_of = in_steps.astype(np.intp).clip(0, len(steps) - 1)
            held = np.bincount(step_of, counted, len(steps)) > 0
            steps = np.where(held, steps, np.minimum(steps, self.lengths[axis] / len(steps)))
            mirrored = axis == 1 and self.flips
            arcs = np.r_[0, ((steps + steps[::-1]) / 2 if mirrored else steps).cumsum()]
            places = arcs[step_of] + (in_steps - step_of) * np.diff(arcs)[step_of]
            low, high = 0.0, float(arcs[-1])
            if not periodic:
                used = np.r_[places[counted], high - places[counted]] if mirrored else places[counted]
                low, high = -_edge(-used, smoothing), _edge(used, smoothing)
            result[:, axis] = np.clip((places - low) / (high - low), 0, 1)
            lengths.append(float(high - low))
        return replace(self, lengths=tuple(lengths)), result

    def ways(self, parameters: Floats) -> Floats:
        squares = [
            sum((step * length) ** 2 for step, length in zip(steps, self.lengths, strict=True))
            for steps in self._steps(parameters.T[:, :, None], parameters.T[:, None])
        ]
        return np.sqrt(functools.reduce(np.minimum, squares))

    def _steps(self, first: Floats, second: Floats) -> list[list[Floats]]:
        """How far apart parameters are along each axis, for each way round the first. The axes come first."""
        apart = [np.abs(one - other) for one, other in zip(first, second, strict=True)]
        ways = [apart]
        if self.periodic[0]:
            across = [np.abs(1 - first[1] - second[1])] if self.flips else apart[1:]
            ways.append([1 - apart[0], *across])
        if self.dim == 2 and self.periodic[1]:
            return [[along, np.minimum(across, 1 - across)] for along, across in ways]
        return ways

    # Proofs. Curves and surfaces are an atlas for `bounds.reach`, and sheets of more dimensions use `bounds.sheets`.

    def reach(self, budget: Budget, run: Run, least: float = 0.0) -> float:
        return reach.proven_reach(self, budget, run, least) if self.dim <= 2 else sheets.proven_reach(self, budget)

    def log_volume(self, *, quick: bool = False) -> float:
        return reach.log_volume(self, quick=quick) if self.dim <= 2 else sheets.log_volume(self)

    def cover(self) -> Cover:
        speeds = [self.derivative_bounds(orders).max() for orders in np.eye(self.dim, dtype=np.intp)]
        return Cover.by_net(self.at, math.sqrt(self.dim) * np.array(speeds))

    def derivative_bounds(self, orders: Indices) -> Floats:
        """On each cell, a bound on the norm of a derivative: that is a mean of differences of the control points."""
        differences = self.coefficients[self._layout.points]
        for axis, order in enumerate(orders):
            differences = np.diff(differences, order, axis) * float(self.knots[axis]) ** order
        windows = np.lib.stride_tricks.sliding_window_view(np.linalg.norm(differences, axis=-1), tuple(4 - orders))
        return windows.reshape(*self.knots, -1).max(axis=-1)

    @property
    def terms(self) -> int:
        return 4**self.dim

    def cells(self, *, disjoint: bool = False) -> Cells:
        half = 0.5 / np.array(self.knots)
        middles = self.grid(1)[(slice(-1),) * self.dim].reshape(-1, self.dim) + half
        return Cells(np.zeros(len(middles), np.intp), middles, np.tile(half, (len(middles), 1)))

    def jets(self, cells: Cells) -> Jets:
        """A cell lies within one polynomial piece, so its Taylor series ends."""
        derivatives, norms = self._net().jets(self.coefficients, cells.middles * self.knots)
        rounding = 1e-14 * np.abs(self.coefficients).max() * math.sqrt(self.coefficients.shape[1])
        return Jets.of(derivatives, norms, cells.halves, rounding, 4 * np.array(self.knots))

    def edges(self, cells: Cells) -> np.ndarray:
        """For each cell, side and axis, whether it touches the boundary there."""
        sides = np.stack([cells.middles < 1.5 * cells.halves, 1 - cells.middles < 1.5 * cells.halves], axis=1)
        return sides & ~self.angular

    def path_lengths(self, first: Cells, second: Cells, speeds: Floats) -> Floats:
        """Upper bounds on the way between two cells' middles, along straight lines of parameters."""
        return np.min([speeds @ np.array(steps) for steps in self._steps(first.middles.T, second.middles.T)], axis=0)


def _edge(places: Floats, smoothing: float) -> float:
    """Beyond the greatest of these, by about as much as further rows would lie."""
    last = np.sort(places)[-_EDGE_ROWS:]
    return float(last[-1] + min(_EDGE_ROOM * np.ptp(places), smoothing) + np.ptp(last) / 3 + 1e-9)
