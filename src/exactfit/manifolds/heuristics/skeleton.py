"""A few hundred nodes among the rows, the graph of those that are neighbours, and the pieces that it falls into.

Rows that charts have projected are far cleaner than raw ones, so the nodes are taken from those where there are any.
"""

import math
from typing import NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget
from exactfit.clustering.heuristics.local import LocalSearch
from exactfit.kernels import nearest_centers

from .. import _rates
from ..maps.charts import Charts
from .graph import Graph
from .isolation import are_isolated
from .smoothing import ROUGHLY, nearest
from .voids import coverage_of, is_filled

MOST_ROWS = 8000  # twenty to a node place it well
_ROWS_PER_NODE = 3  # fewer would leave them as uneven as the rows
_MOST_NODES = 400  # cohomology costs about their cube
_MOST_SOLID_NODES = 700  # in three dimensions or more, where no loops are sought
_MOST_DEGREE = 15  # some hundred nodes make no mesh in more dimensions than this serves
_EVERY_ROW = 100  # up to so many rows are all nodes
_NODE_DETAIL, _CHART_DETAIL = 0.8, 0.2  # smoothing lengths that blur as the nodes' spacing and the charts' radius do
_SPUR = 0.006  # of the points: in loud noise, outlying charts gather up to half as many into spurs beside the shape
_SHORTCUT = 0.2  # a chord whose middle is this share of its length from the charts cuts an arc of 90 degrees, or a gap


class Skeleton(NamedTuple):
    """The graph is connected: separate pieces are joined by their shortest links."""

    points: Floats  # that the nodes were placed among
    nodes: Floats
    graph: Graph
    geodesics: Floats
    pieces: Indices  # of each node, numbered from the one with the most rows
    blur: float  # the radius of the charts that projected the points, or zero

    @property
    def detail(self) -> float:
        """A smoothing length that keeps every bend which the skeleton can show."""
        return max(_NODE_DETAIL * self.spacing, _CHART_DETAIL * self.blur)

    @property
    def spacing(self) -> float:
        return float(np.median(self.graph.lengths))


def skeleton_of(
    rows: Floats,
    feet: Floats,
    chosen: Indices,
    dim: int,
    least_gap: float,
    least_piece: float,
    charts: Charts | None,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
) -> Skeleton:
    """`feet` are the rows' projections on any charts, or else the rows again. Nodes go among the `chosen` feet.

    Apart from the largest, a piece with less than the share `least_piece` of the points is left out, as strays.
    """
    points = feet[chosen]
    if charts is not None:
        points = points[~are_isolated(points, dim, max(int(_SPUR * len(points)), 2 * degree(dim) + 10), budget, run)]
    nodes, shares = _nodes(points, dim, budget, rng, run)
    budget.spend(_rates.GRAPH(len(points) * len(nodes), len(nodes) ** 2))
    edges = _edges(points, nodes, dim, charts, budget, run)
    pieces = _graph_of(nodes, edges).components()
    kept = np.ones(len(nodes), bool)
    if pieces.any():
        links = _spanning_links(nodes, pieces)
        are_gaps = coverage_of(points, dim, least_gap, budget).are_void(nodes[links].mean(axis=1), budget)
        are_gaps[are_gaps] = [not is_filled(ends, rows, feet) for ends in nodes[links[are_gaps]]]
        links = links[~are_gaps]
        pieces = Graph(int(pieces.max()) + 1, pieces[links], np.ones(len(links))).components()[pieces]
        sizes = np.bincount(pieces, shares)
        kept = sizes[pieces] >= min(least_piece, sizes.max())
        pieces = np.argsort(np.argsort(-sizes, kind="stable"))[pieces]
        bridges = np.flatnonzero(kept)[_spanning_links(nodes[kept], pieces[kept])]
        edges = np.vstack([edges, links, bridges])
    graph = _graph_of(nodes, edges).among(kept)
    blur = 0.0 if charts is None else float(np.median(charts.radii))
    return Skeleton(points, nodes[kept], graph, graph.geodesics(run), pieces[kept], blur)


def degree(dim: int) -> int:
    """How many nearest nodes are neighbours: about as many as in a regular mesh. More would make shortcuts."""
    return 2 if dim == 1 else min(max(2 * dim + 1, 7), _MOST_DEGREE)


def takes_every_row(rows: int, dim: int) -> bool:
    """Rows so few lie farther apart than their noise, and charts would only blur them."""
    return _node_count(rows, dim) == rows


def work_of(rows: int, width: int, dim: int) -> float:
    """About what a skeleton costs."""
    count = _node_count(rows, dim)
    return 2 * _rates.GRAPH(rows * count * (1 + width / 20), count**2)


def _node_count(rows: int, dim: int) -> int:
    if dim > 2:
        return min(rows, _MOST_SOLID_NODES)
    return min(max(rows // _ROWS_PER_NODE, min(rows, _EVERY_ROW)), _MOST_NODES)


def _nodes(points: Floats, dim: int, budget: Budget, rng: np.random.Generator, run: Run) -> tuple[Floats, Floats]:
    """With their shares of the points. k-means spreads them more evenly than the rows are."""
    count, shares = _node_count(len(points), dim), np.full(len(points), 1 / len(points))
    if count == len(points):
        return points, shares
    search = LocalSearch(points, shares, count, rng, run, 1e-2)
    clusters = search.seed()
    budget.spend(search.work)
    return clusters.centers[clusters.mass > 0], clusters.mass[clusters.mass > 0]


def _graph_of(nodes: Floats, edges: Indices) -> Graph:
    edges = np.column_stack(np.divmod(np.unique(edges.min(axis=1) * len(nodes) + edges.max(axis=1)), len(nodes)))
    return Graph(len(nodes), edges, np.linalg.norm(nodes[edges[:, 0]] - nodes[edges[:, 1]], axis=1) + 1e-12)


def _edges(points: Floats, nodes: Floats, dim: int, charts: Charts | None, budget: Budget, run: Run) -> Indices:
    """Two nodes are neighbours if they are the nearest two to some point, which never jumps a gap between sheets.

    Where rows are few that leaves false holes, so nodes are also joined to their nearest few, short of any shortcut.
    """
    witnessed = nearest_centers(points, nodes, min(len(nodes), 2), n_jobs=run.threads)[0][:, [0, -1]]

    apart = (nodes**2).sum(axis=1) - 2 * nodes @ nodes.T
    np.fill_diagonal(apart, math.inf)
    count = min(degree(dim), len(nodes) - 1)
    closest = np.argpartition(apart, max(count - 1, 0), axis=1)[:, :count]
    near = _graph_of(nodes, np.c_[np.arange(len(nodes)).repeat(count), closest.ravel()])
    if charts is None or not len(near.edges) or budget.exhausted(charts.search_work(len(near.edges))):
        return np.vstack([witnessed, near.edges])
    off = np.sqrt(nearest(charts, nodes[near.edges].mean(axis=1), budget, run, tolerance=ROUGHLY)[1]) / near.lengths
    return np.vstack([witnessed, near.edges[off <= max(_SHORTCUT, 2 * np.median(off))]])


def _spanning_links(nodes: Floats, labels: Indices) -> Indices:
    """The shortest links that join all the labelled groups of nodes."""
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import cdist

    distances = np.where(labels[:, None] == labels, 1.0, 2.0 + cdist(nodes, nodes))  # zero would mean no edge
    ends = np.column_stack(minimum_spanning_tree(distances).nonzero()).astype(np.intp)
    return ends[labels[ends[:, 0]] != labels[ends[:, 1]]]
