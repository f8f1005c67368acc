"""What `fit_tree` returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._core import checks
from .._core.names import Names, aligned
from .._core.results import Result, Status, public
from .._core.types import Floats, Indices, Matrix
from ..curves.forks.tree import Tree


@public("exactfit.trees")
class Placement(NamedTuple):
    """Where rows lie on a tree. Each field has shape (n,)."""

    position: Floats
    branch: Indices
    squared_distance: Floats


def placed(X: Matrix, vertices: Floats, edges: Indices, edge_branch: Indices, n_jobs: int | None) -> Placement:
    """`TreeResult.place`, from those of its fields that it needs."""
    tree = Tree(vertices, edges)
    edge, share, squares = tree.project(X, n_jobs)
    return Placement(tree.depth_at(edge, share), edge_branch[edge], squares)


@public()
@dataclass(frozen=True, repr=False, eq=False)
class TreeResult(Result):
    """A tree, each row's place on it, and how far from the best tree it can be.

    Attributes
    ----------
    status : Status
        ``"optimal"`` if ``gap <= tol`` is proven, otherwise the reason for stopping.
    loss : float
        The weighted mean squared distance from a row to the tree.
    lower_bound : float
        No tree with a total length of at most `max_length`, and at most `max_leaves` leaves, has a lower loss on these
        rows. It does not say that those two limits are the right ones.
    gap : float
        ``1 - lower_bound / loss``, or 0 for a loss within rounding of zero.
    length, leaves : float and int
        The tree's own total length, and its number of ends. A root that is an end counts as one.
    max_length, max_leaves : float and int
        Those allowed: the ones given, or the ones chosen from the data.
    vertices : ndarray of shape (v, m), or None under a kernel
        Vertex 0 is the root, and each vertex comes after its parent.
    edges : ndarray of shape (v - 1, 2)
        Pairs of vertex numbers, with the parent first.
    position : ndarray of shape (n,)
        For each row, the distance along the tree from the root to its nearest point: its pseudotime.
    branch : ndarray of shape (n,)
        The branch on which that point lies. A branch runs from the root or a fork to the next fork or leaf. They are
        numbered depth first, beginning with the way to the farthest leaf.
    edge_branch : ndarray of shape (v - 1,)
        Each edge's branch.
    paths : tuple of ndarray
        For each leaf, the numbers of the vertices from the root to it; the longest is first. A leaf just behind the
        root, within a quarter of its branch, has no path, and the way to it belongs to branch 0.
    support : ndarray of shape (b,)
        For each branch, the share of ten bootstrap resamples whose own tree, with default settings, has it too. It is
        a measure of stability, and no proof. It is NaN if the rows were too few, or the work or the time ran out.
    coefficients : ndarray of shape (v, n), or None without a kernel
        Each vertex as a combination of the rows.
    tol : float
        The gap that was asked for.
    method : str or None
        What proved `lower_bound`; None if that is zero.
    note : str or None
        Says so if a branch is doubtful, the tree crosses a gap or cuts a loop, or strays hold much of the loss.
    columns : tuple or None
        The names of X's columns, if it had any.
    """

    status: Status
    loss: float
    lower_bound: float
    gap: float
    length: float
    max_length: float
    leaves: int
    max_leaves: int
    vertices: Floats | None
    edges: Indices
    position: Floats
    branch: Indices
    edge_branch: Indices = field(repr=False)
    paths: tuple[Indices, ...] = field(repr=False)
    support: Floats
    tol: float
    method: str | None
    coefficients: Floats | None = None
    note: str | None = None
    columns: Names | None = None

    def predict(self, X: Matrix, *, n_jobs: int | None = None) -> Floats:
        """Each row's distance from the root, along the tree. A DataFrame's columns are matched by name."""
        return self.place(X, n_jobs=n_jobs).position

    def place(self, X: Matrix, *, n_jobs: int | None = None) -> Placement:
        """Each row's `position`, its `branch`, and its `squared_distance` from the tree."""
        if self.vertices is None:
            raise ValueError("a fit under a kernel has no vertices to predict from; see its coefficients")
        return placed(aligned(X, self.columns), self.vertices, self.edges, self.edge_branch, n_jobs)

    def on_path(self, path: int, branch: Indices | None = None) -> np.ndarray:
        """Which rows lie on ``paths[path]``: one lineage, with its trunk. For new rows, give their `branch`."""
        if checks.count(path, "path", low=0) >= len(self.paths):
            raise ValueError(f"path must be below {len(self.paths)}, the number of paths, not {path!r}")
        return np.isin(self.branch if branch is None else branch, self.edge_branch[self.paths[int(path)][1:] - 1])
