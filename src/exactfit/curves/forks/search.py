"""The search for a tree, which the curves' bounds serve too. They ask here for whatever differs between the two."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfit._core.rounding import EPS
from exactfit.families import Curves, Trees
from exactfit.kernels.segments import Segments

from .._search import CurveSearch, Shape
from .tree import Tree


@dataclass(frozen=True)
class TreeShape(Shape):
    """The trees allowed. They are never closed or pinned."""

    leaves: int = 2


class TreeSearch(CurveSearch):
    """Engines call `offer_tree` in place of `offer`. A point's `position` is along the edges, laid end to end."""

    shape: TreeShape
    tree: Tree  # the best so far

    def offer_tree(self, tree: Tree, threads: int = 1) -> bool:
        """Keep this tree, shortened if need be, if it has no more leaves than allowed and is the best so far."""
        if tree.leaves > self.shape.leaves or not np.isfinite(tree.vertices).all():
            return False
        tree = shortened(tree, self.shape.length)
        feet = tree.project(self.points, threads)
        loss = float((feet.squares * self.weights).sum())
        if not loss < self.loss:
            return False
        self.tree, self.vertices, self.position = tree, tree.vertices, tree.position(feet.edge, feet.share)
        self.record(loss)
        return True


def shortened(tree: Tree, length: float) -> Tree:
    """The tree, contracted if need be until its computed length is within the limit, in any order of summation."""
    limit = length * (1 - (len(tree.edges) + 4) * EPS)
    margin = 2 * EPS
    while tree.length > limit:
        core = tree.vertices[0] + (tree.vertices - tree.vertices[0]).mean(axis=0)
        share = limit / tree.length * max(1 - margin, 0.0)
        tree = tree.moved(core + share * (tree.vertices - core))
        margin *= 4
    return tree


def leaves_of(shape: Shape) -> int:
    return shape.leaves if isinstance(shape, TreeShape) else 2


def family_of(shape: Shape) -> Curves | Trees:
    return Trees(shape.length, shape.leaves) if isinstance(shape, TreeShape) else Curves(shape.length)


def incumbent_of(search: Any) -> Segments:
    return search.tree if isinstance(search, TreeSearch) else Segments.of_curve(search.vertices)
