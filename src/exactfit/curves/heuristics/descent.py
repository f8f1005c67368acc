"""Local descent for a curve on one set of points: remesh, project, relax, and reroute."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget
from exactfit.kernels import project_to_curve

from .. import _rates
from .._search import Shape, arc_positions, edge_lengths
from ._polyline import Polyline
from .ordering import MAX_POINTS, routing_cost, short_order
from .rounds import SHRINK, Rounds, pieces_of_edges

_PIECE_ENTRIES, _MOST_PIECES = 1 << 15, 64  # of the points, for one thread at a time: some tens of microseconds
_ROW_ENTRIES = 8  # a row costs as much as so many entries, besides its own
_CHUNK_ROWS = 1 << 14  # whose segments one thread finds at a time


class Fit(NamedTuple):
    loss: float
    vertices: Floats
    position: Floats
    squares: Floats


@dataclass
class Descent(Rounds[Fit]):
    points: Any  # dense or CSR
    weights: Floats
    shape: Shape
    rng: np.random.Generator
    run: Run
    budget: Budget = field(default_factory=lambda: Budget(math.inf))

    @property
    def work(self) -> float:
        return self.budget.spent

    def measure(self, vertices: Floats) -> Fit:
        position, squares = project_to_curve(self.points, vertices, n_jobs=self.run.threads)
        self.budget.spend(_rates.projecting(self.points, len(vertices)))
        return Fit(float((squares * self.weights).sum()), vertices, position, squares)

    def enter(self, vertices: Floats, count: int) -> Fit:
        """A fit with about `count` vertices, from a curve of any length."""
        fit = self.measure(vertices)
        length = edge_lengths(vertices).sum()
        for _ in range(4):
            length /= SHRINK
            if length > self.shape.length and not self.stopped:
                fit = self.relax(fit, count, 4, replace(self.shape, length=length))
        return self.relax(fit, count, 10)

    def rejoined(self, fit: Fit) -> Fit | None:
        rerouted = self.reroute(fit.vertices)
        return None if rerouted is None else self.measure(rerouted)

    def reroute(self, vertices: Floats, kicks: float = 0.0) -> Floats | None:
        """The same vertices in a clearly shorter order, if one is found."""
        inner = self.shape.inner(vertices)
        if not 2 < len(inner) <= MAX_POINTS:
            return None
        self.budget.spend(routing_cost(inner, kicks))
        route = self.shape.through(inner[short_order(inner, self.shape, self.rng, kicks=kicks, keep=True)])
        return route if edge_lengths(route).sum() < (1 - 1e-4) * edge_lengths(vertices).sum() else None

    def relax(self, fit: Fit, count: int, steps: int, shape: Shape | None = None) -> Fit:
        shape = shape or self.shape
        vertices, segments = self._remesh(fit, count)
        chain = shape.chain(vertices, np.ones(1), newton=False)[0]
        line = Polyline(chain, vertices)
        if isinstance(self.points, np.ndarray):
            pieces = _piece_count(len(self.points), self.points.shape[1], len(vertices))
            with self.run.team(pieces // 2) as team:
                vertices = line.relax(self.points, self.weights, segments, steps, 3e-5, pieces, team, self.run.stop)
        else:
            vertices = line.step(*self._sparse_sums(fit.position, vertices, segments))
        self.budget.spend(_rates.RELAX(len(self.weights)) + chain.effort)
        return self.measure(shape.shortened(vertices)) if np.isfinite(vertices).all() else fit

    def _remesh(self, fit: Fit, count: int) -> tuple[Floats, Indices]:
        """Drop collapsed edges, and cut the long, well-populated ones until there are about `count`.

        Also returns each point's segment.
        """
        arcs = arc_positions(fit.vertices)
        if not arcs[-1] > 0:
            return fit.vertices[[0, 0, 0]], np.zeros(len(self.weights), np.intp)
        kept = np.flatnonzero(np.diff(arcs, append=np.inf) > 0.02 * arcs[-1] / max(count, len(arcs)))
        kept[0] = 0
        arcs = arcs[kept]
        corners = fit.vertices[kept]
        parts = chunks(len(fit.position), _CHUNK_ROWS)
        segments = np.concatenate(self.run.map(lambda part: arcs[1:-1].searchsorted(fit.position[part]), parts))
        spans = np.diff(arcs)
        pieces = pieces_of_edges(spans, np.bincount(segments, self.weights, len(spans)), count)
        first = pieces.cumsum() - pieces
        parent = np.repeat(np.arange(len(spans)), pieces)
        shares = (np.arange(len(parent)) - first[parent]) / pieces[parent]
        vertices = np.vstack([corners[parent] + shares[:, None] * np.diff(corners, axis=0)[parent], corners[-1]])

        def narrow(part: slice) -> None:
            old = segments[part]
            within = ((fit.position[part] - arcs[old]) * (pieces / spans)[old]).astype(np.intp)
            segments[part] = first[old] + np.clip(within, 0, pieces[old] - 1)

        self.run.map(narrow, parts)
        return vertices, segments

    def _sparse_sums(self, position: Floats, vertices: Floats, segments: Indices) -> tuple[Floats, Floats]:
        """What `Polyline` gathers from dense points: each vertex's share of the weighted residuals and weights."""
        from scipy import sparse

        along = np.clip(np.interp(position, arc_positions(vertices), np.arange(len(vertices))) - segments, 0, 1)
        values = np.c_[1 - along, along].ravel()
        columns = np.c_[segments, segments + 1].ravel()
        shares = sparse.csr_array((values, columns, 2 * np.arange(len(along) + 1)), shape=(len(along), len(vertices)))
        weighted = shares.T.multiply(self.weights).tocsr()
        self.budget.spend(_rates.SPARSE_SUMS(self.points.size + vertices.size))
        return (weighted @ self.points).toarray() - (weighted @ shares) @ vertices, weighted.sum(axis=1)

    def kick(self, fit: Fit, count: int) -> Fit:
        """Visit a few badly served points, drop a stretch of the curve, or both; then find a new route and descend."""
        inner = self.shape.inner(fit.vertices)
        move = ("visit", "both", "drop")[self.rng.integers(3)]
        if move != "visit" and len(inner) > 4:
            size = 1 + int(len(inner) / 3 * self.rng.random() ** 2)
            begin = int(np.clip(self.rng.integers(-size, len(inner)), 0, len(inner) - size))
            inner = np.delete(inner, slice(begin, begin + size), axis=0)
        if move != "drop":
            errors = (self.weights * fit.squares**2).cumsum()
            visits = self.rng.integers(1, 3 + len(inner) // 8)
            drawn = errors[:-1].searchsorted(errors[-1] * self.rng.random(visits))
            inner = np.vstack([inner, self.points[np.unique(drawn)]])
        vertices = self.shape.through(inner)
        rerouted = self.reroute(vertices, kicks=1)
        return self.improve(self.enter(vertices if rerouted is None else rerouted, count), count, 15)


def _piece_count(rows: int, columns: int, vertices: int) -> int:
    """Each piece of the rows sums into a copy of the curve, which should be small beside it."""
    return max(min(rows * (columns + _ROW_ENTRIES) // _PIECE_ENTRIES, rows // (8 * vertices), _MOST_PIECES), 1)
