"""Prove the optimum of a few points, or as much of it as the effort allows."""

import math

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from ._orders import OrderSearch
from ._search import Search, Shape

MAX_POINTS = 96


class Tree:
    """Branch and bound on one set of points, which may be run several times."""

    def __init__(self, points: Floats, weights: Floats, shape: Shape, run: Run) -> None:
        if shape.closed:  # the loop's fixed point should be one that matters
            order = np.roll(np.arange(len(points)), -(weights * np.einsum("ij,ij->i", points, points)).argmax())
            points, weights = points[order], weights[order]
        self.chain, points, weights = shape.chain(points, weights)
        self.run = OrderSearch(self.chain, points, weights, shape.loops or not shape.pins, run.stop).run


def solve(search: Search, run: Run, effort: float) -> float:
    """Search the orders for a better curve than the incumbent, or for proof that there is none. Returns the work."""
    tree = Tree(search.points, search.weights, search.shape, run)
    vertices, bound, _ = tree.run(search.loss, search.tol, search.floor, effort)
    if vertices is not None:
        search.offer(vertices)
    search.prove(bound)
    return tree.chain.effort


def raise_bound(search: Search, run: Run, effort: float) -> None:
    """Prove ever higher cutoffs below the incumbent's loss: a search that ends early has proven almost nothing.

    The work grows about exponentially with the cutoff, so each step aims at a few times the last one's.
    """
    tree = Tree(search.points, search.weights, search.shape, run)
    step = (search.loss - search.lower_bound) / 4
    while not (search.done or run.stopped) and (before := tree.chain.effort) < effort:
        cutoff = min(search.lower_bound + step, search.loss)
        vertices, bound, completed = tree.run(cutoff, search.tol, search.floor, effort - before)
        if vertices is not None:
            search.offer(vertices)
        gained = bound > search.lower_bound
        search.prove(bound)
        run.report(search.gap)
        growth = (tree.chain.effort - before) / before if before > 1e-3 else 1.0
        if not (completed and gained) or growth * tree.chain.effort > 4 * (effort - tree.chain.effort):
            return
        step *= min(math.log(3) / math.log1p(growth), 1.5)


def lower_bound(points: Floats, weights: Floats, shape: Shape, tol: float, run: Run, effort: float) -> tuple[float, float]:
    """A lower bound for these points alone, and the work spent."""
    tree = Tree(points, weights, shape, run)
    return tree.run(math.inf, tol, 0.0, effort)[1], tree.chain.effort + 6e-5
