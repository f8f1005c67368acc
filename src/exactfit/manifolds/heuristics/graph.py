"""A few hundred landmarks, the graph of those that are neighbours, and the coordinates that it suggests."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit.clustering.heuristics.local import LocalSearch

from .. import _rates
from .sample import Sample

_MOST_LANDMARKS, _MOST_ROWS = 400, 8000
_ROWS_PER_LANDMARK = 6, 5, 8, 4, 11
_THIRD = 1.5  # a row's third landmark is a neighbour of its first if at most this much farther than its second
_STRAY = 0.02  # a piece with a smaller share of the weight is left out
_BREAK = 4.0  # in long edges
_PRIME = 47
_LONG_LIVED = 1.8  # a loop's death over its birth


class Graph(NamedTuple):
    """Connected and undirected, with each edge listed once."""

    size: int
    edges: Indices  # (e, 2)
    lengths: Floats

    def matrix(self, values: Floats) -> Any:
        from scipy import sparse

        return sparse.csr_array((values, tuple(self.edges.T)), (self.size, self.size))

    def geodesics(self) -> Floats:
        from scipy.sparse.csgraph import shortest_path

        return shortest_path(self.matrix(self.lengths), "D", directed=False)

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

    def angle(self, geodesics: Floats, *, insist: bool = False) -> tuple[Floats, Floats] | None:
        """Turns round the longest-lived loop, if it is a clear one: each node's, and each edge's winding number.

        Persistent cohomology gives an integer cocycle, which least squares spreads evenly (de Silva, Morozov and
        Vejdemo-Johansson). An edge from a to b turns by turns[b] - turns[a] + winding.
        """
        from ripser import ripser

        found = ripser(geodesics, distance_matrix=True, maxdim=1, coeff=_PRIME, do_cocycles=True)
        births, deaths = found["dgms"][1].T
        births = np.maximum(births, np.median(self.lengths))
        if not len(births) or not (insist or (deaths / births).max() > _LONG_LIVED):
            return None
        first, second, values = found["cocycles"][1][(deaths - births).argmax()].T
        cocycle = np.zeros((self.size, self.size))
        cocycle[first, second] = (values + _PRIME // 2) % _PRIME - _PRIME // 2
        windings = (cocycle - cocycle.T)[tuple(self.edges.T)]
        conductances = 1 / (self.lengths + np.median(self.lengths))
        flows = self.matrix(conductances * windings)
        turns = np.linalg.solve(self.laplacian(conductances) + 1 / self.size, flows.sum(axis=1) - flows.sum(axis=0))
        whole = np.floor(turns)
        return turns - whole, windings + whole[self.edges[:, 1]] - whole[self.edges[:, 0]]


class Landmarks:
    """`pieces` lists the shares of the weight in parts that lie far apart, which the graph joins all the same."""

    def __init__(self, sample: Sample, rng: np.random.Generator, run: Run, each: int = _ROWS_PER_LANDMARK[0]) -> None:
        points, weights = sample.points[:_MOST_ROWS], sample.weights[:_MOST_ROWS] / sample.weights[:_MOST_ROWS].sum()
        count = min(max(len(points) // each, min(len(points) // 3, 24)), _MOST_LANDMARKS)
        search = LocalSearch(points, weights, count, rng, run, 1e-2)
        clusters = search.seed()
        sample.work += search.work + _rates.LANDMARK_GRAPH(len(points) * count, count**3)
        crowded = np.bincount(clusters.labels, minlength=count) >= min(3, len(points) // count - 1)  # not mere outliers
        self.points, self.weights = clusters.centers[crowded], clusters.mass[crowded]
        self.graph = _neighbours(points[crowded[clusters.labels]], self.points)
        self.pieces, self.gap, self._seed = [1.0], 0.0, int(rng.integers(1 << 63))
        self.widest_gap = _BREAK * float(np.quantile(self.graph.lengths, 0.9))  # that is only for want of rows
        self._join(self.graph.components())
        self.geodesics = self.graph.geodesics()
        self.spacing = float(np.median(self.graph.lengths))

    def others(self, sample: Sample, run: Run) -> Iterator["Landmarks"]:
        """With few rows, a coarse graph jumps between sheets and a fine one has false holes, so try several."""
        for each in _ROWS_PER_LANDMARK[1:] if 100 < len(sample.weights) < 8 * _MOST_LANDMARKS else ():
            yield Landmarks(sample, np.random.default_rng([self._seed, each]), run, each)

    def _join(self, labels: Indices) -> None:
        """Link the nearest pieces in turn. A small one that lies far from all others is dropped."""
        from scipy.spatial.distance import cdist

        distances, edges, lengths = cdist(self.points, self.points), self.graph.edges, self.graph.lengths
        kept = None
        while (across := np.where(labels[:, None] != labels, distances, math.inf)).min() < math.inf:
            ends = np.unravel_index(across.argmin(), across.shape)
            if distances[ends] > self.widest_gap and kept is None:
                masses = np.bincount(labels, self.weights)
                kept = masses[labels] >= min(_STRAY, masses.max())
                self.pieces = sorted(
                    (masses[np.unique(labels[kept])] / self.weights[kept].sum()).tolist(), reverse=True
                )
                distances[~kept] = distances[:, ~kept] = math.inf
                continue
            self.gap = self.gap or (float(distances[ends]) if kept is not None else 0.0)
            edges, lengths = np.vstack([edges, ends]), np.append(lengths, distances[ends])
            labels = np.where(labels == labels[ends[0]], labels[ends[1]], labels)
        self.graph = Graph(len(labels), edges, lengths)
        if kept is not None:
            self.graph, self.points, self.weights = self.graph.among(kept), self.points[kept], self.weights[kept]


def _neighbours(points: Floats, landmarks: Floats) -> Graph:
    """Two landmarks are neighbours if they are the nearest to some row, which never jumps a gap between sheets."""
    squares = (landmarks**2).sum(axis=1) - 2 * points @ landmarks.T + (points**2).sum(axis=1)[:, None]
    rows, nearest, least = np.arange(len(points)), [], []
    for _ in range(min(3, len(landmarks))):
        nearest.append(squares.argmin(axis=1))
        least.append(squares[rows, nearest[-1]])
        squares[rows, nearest[-1]] = math.inf
    pairs = np.r_[np.c_[nearest[0], nearest[1]], np.c_[nearest[0], nearest[-1]][least[-1] <= _THIRD * least[1]]]
    edges = np.unique(np.sort(pairs, axis=1), axis=0)
    return Graph(len(landmarks), edges, np.linalg.norm(landmarks[edges[:, 0]] - landmarks[edges[:, 1]], axis=1) + 1e-12)
