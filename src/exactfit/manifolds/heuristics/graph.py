"""A graph of neighbours, its geodesics and its loops."""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget

from .. import _rates
from ._paths import distances_from

_SOURCES = 24  # of shortest paths, for one thread at a time: about a millisecond
_PRIME = 47  # of the coefficients: large enough that a cocycle's small whole values can be read back
_HORIZON = 2.9  # in spacings: a loop that lives so long is nine round, and to follow it further takes seconds
_LONG_LIVED = 2.0  # a loop's death over its birth; the holes between random points seldom reach it


class Angle(NamedTuple):
    """An edge from a to b turns by ``turns[b] - turns[a] + winding``."""

    turns: Floats  # of each node, from 0 to 1
    windings: Floats  # of each edge, whole


class Graph(NamedTuple):
    """Undirected, with each edge listed once."""

    size: int
    edges: Indices  # (e, 2)
    lengths: Floats

    def matrix(self, values: Floats) -> Any:
        from scipy import sparse

        return sparse.csr_array((values, tuple(self.edges.T)), (self.size, self.size))

    def geodesics(self, run: Run, limit: float = math.inf) -> Floats:
        """Those beyond the limit are infinite."""
        links = self.matrix(self.lengths)
        links = links.maximum(links.T).tocsr()
        graph = links.indptr.astype(np.intp), links.indices.astype(np.intp), links.data
        distances = np.empty((self.size, self.size))
        run.map(lambda part: distances_from(part.start, distances[part], *graph, limit), chunks(self.size, _SOURCES))
        return distances

    def laplacian(self, conductances: Floats) -> Floats:
        links = self.matrix(conductances).toarray()
        links += links.T
        return np.diag(links.sum(axis=1)) - links

    def components(self) -> Indices:
        from scipy.sparse.csgraph import connected_components

        return connected_components(self.matrix(self.lengths), directed=False)[1]

    def among(self, kept: np.ndarray) -> "Graph":
        inside = kept[self.edges].all(axis=1)
        return Graph(int(kept.sum()), (kept.cumsum() - 1)[self.edges[inside]], self.lengths[inside])

    def angle(self, budget: Budget, run: Run, *, insist: bool = False) -> Angle | None:
        """The turns round the longest-lived loop, if that is a clear one. The graph must be connected.

        Persistent cohomology gives an integer cocycle, which least squares spreads evenly (de Silva, Morozov and
        Vejdemo-Johansson). Distances count the local spacing as 1, so that the wide meshes of sparse parts are no
        loops.
        """
        from ripser import ripser

        ends = self.edges.ravel()
        spacings = np.bincount(ends, self.lengths.repeat(2), self.size) / np.maximum(
            np.bincount(ends, None, self.size), 1
        )
        steps = self._replace(lengths=self.lengths / spacings[self.edges].mean(axis=1))
        distances = np.minimum(steps.geodesics(run, _HORIZON), 2 * _HORIZON)
        budget.spend(_rates.COHOMOLOGY(self.size, np.count_nonzero(distances <= _HORIZON) ** 2 / self.size))
        found = ripser(distances, thresh=_HORIZON, distance_matrix=True, maxdim=1, coeff=_PRIME, do_cocycles=True)
        births, deaths = np.clip(found["dgms"][1], 1, 2 * _HORIZON).T
        clear = np.flatnonzero((deaths > _LONG_LIVED * births) | insist)
        if not len(clear):
            return None
        first, second, values = found["cocycles"][1][clear[(deaths - births)[clear].argmax()]].T
        cocycle = np.zeros((self.size, self.size))
        cocycle[first, second] = (values + _PRIME // 2) % _PRIME - _PRIME // 2
        windings = (cocycle - cocycle.T)[tuple(self.edges.T)]
        conductances = 1 / (self.lengths + np.median(self.lengths))
        flows = self.matrix(conductances * windings)
        turns = np.linalg.solve(self.laplacian(conductances) + 1 / self.size, flows.sum(axis=1) - flows.sum(axis=0))
        whole = np.floor(turns)
        return Angle(turns - whole, windings + whole[self.edges[:, 1]] - whole[self.edges[:, 0]])
