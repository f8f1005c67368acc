"""Hang a tree from its root, and name its branches and paths from there."""

from typing import NamedTuple

import numpy as np

from .._core.types import Floats, Indices
from ..curves.forks.tree import Tree

_STUB = 0.25  # of its branch: a leaf so near the root is the root's own end, and not one that anything leads to


class Rooted(NamedTuple):
    tree: Tree
    edge_branch: Indices
    paths: tuple[Indices, ...]


def rooted(tree: Tree, root: Floats | None) -> Rooted:
    """At the point nearest to `root`. Of the branches at a fork, the one that leads farthest comes first."""
    if root is None:
        vertices, edges, vertex = tree.vertices, tree.edges, _first_end(tree)
    else:
        foot = tree.project(root[None])
        vertices, edges, vertex = tree.split_at(int(foot.edge[0]), float(foot.share[0]))
    tree = Tree.joining(vertices, edges, vertex)
    tree = Tree.joining(tree.vertices, tree.edges[np.argsort(-_farthest_beyond(tree)[1:], kind="stable")], 0)

    edge_branch, ends = tree.branch_of, tree.tips[tree.tips > 0]
    if _has_a_stub(tree):
        edge_branch = np.where(edge_branch == edge_branch[-1], 0, edge_branch)
        ends = ends[:-1]
    return Rooted(tree, edge_branch, tuple(tree.path_to(int(end)) for end in ends))


def _first_end(tree: Tree) -> int:
    """Of the longest path, which like a curve runs up the coordinate in which its ends differ most."""
    one = int(tree.depths.argmax())
    other = int(tree.distances_from(one).argmax())
    chord = tree.vertices[other] - tree.vertices[one]
    return one if chord[np.abs(chord).argmax()] > 0 else other


def _farthest_beyond(tree: Tree) -> Floats:
    """For each vertex, the depth of the deepest leaf to which it leads."""
    farthest = tree.depths.copy()
    for parent, child in tree.edges[::-1].tolist():
        farthest[parent] = max(farthest[parent], farthest[child])
    return farthest


def _has_a_stub(tree: Tree) -> bool:
    """Whether the root lies inside a twig and near its leaf, which is then the last vertex."""
    if tree.degrees[0] != 2 or tree.branches[-1][0] != 0:
        return False
    stub, onward = tree.depths[-1], tree.depths[tree.branches[0][-1]]
    return bool(stub <= _STUB * (stub + onward))
