"""Turn a search's tree into a result: hang it from its root among the user's rows, measure it there, and judge it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.types import Floats
from ..curves._engines import Job
from ..curves._problem import Problem
from ..curves.forks.search import TreeSearch, shortened
from ..curves.forks.tree import Tree
from ..curves.heuristics.summary import Sketch
from ..kernels.segments import Feet
from . import notes
from ._results import TreeResult, placed
from .choice import Choice
from .first_tree import are_beyond
from .rooting import rooted
from .support import support_of

_COLLAPSED = 1e-9  # of the mean edge: a shorter one is dropped from the result
_BLURRED = 1e4  # times the problem's resolution, rounding is as large as the least spacing of some of the rows


class Limits(NamedTuple):
    """Of the family that the bound is for, in the user's units."""

    length: float
    leaves: int


class Assembled(NamedTuple):
    fit: TreeResult  # with no support or note yet
    tree: Tree  # among the rows, or their coordinates under a kernel
    squares: Floats  # each distinct row's squared distance


def assembled(
    problem: Problem, search: TreeSearch, limits: Limits, root: Floats | None, tol: float, job: Job
) -> Assembled:
    """The tree is measured afresh, against the rows or the Gram matrix themselves."""
    tree = search.tree.contracted(search.tree.lengths <= _COLLAPSED * search.tree.lengths.mean())
    tree, edge_branch, paths = rooted(tree.moved(problem.span.lift(tree.vertices)), root)
    tree = shortened(tree, limits.length)
    position, branch, squares = placed(problem.rows.X, tree.vertices, tree.edges, edge_branch, job.run.threads)
    squares = squares[problem.rows.row_of]
    fit = TreeResult(
        **problem.ledger(search, squares, tol).outcome(job.run, prove=job.prove),
        length=tree.length,
        max_length=limits.length,
        leaves=tree.leaves,
        max_leaves=limits.leaves,
        vertices=tree.vertices if problem.features is None else None,
        coefficients=None if problem.features is None else problem.features.coefficients(tree.vertices),
        edges=tree.edges,
        position=position,
        branch=branch,
        edge_branch=edge_branch,
        paths=paths,
        support=np.full(edge_branch.max() + 1, np.nan),
    )
    return Assembled(fit, tree, squares)


def with_support(found: Assembled, problem: Problem, search: TreeSearch, sketch: Sketch, choice: Choice) -> TreeResult:
    """The result with each branch's support, and the notes on its shape."""
    seen = search.tree.moved(sketch.lower(search.tree.vertices))
    shares, more = support_of(seen, choice.resampled)

    # The middle of a rooted branch tells which of the search's it is. A stub behind the root comes last, and has none.
    tree = found.tree
    lengths = np.bincount(tree.branch_of, tree.lengths)
    middles = tree.points(*tree.at(lengths.cumsum() - lengths / 2))[: len(found.fit.support)]
    lifted = search.tree.moved(problem.span.lift(search.tree.vertices))
    support = shares[lifted.branch_of[lifted.project(middles).edge]]

    feet = seen.project(sketch.points)
    in_the_crowd = ~are_beyond(feet.squares, choice.reach)
    crowd = Feet(*(each[in_the_crowd] for each in feet))
    remarks = notes.on_support(support, more, seen.leaves, choice.dropped) + notes.on_shape(seen, crowd, choice.width)
    return noted(replace(found.fit, support=support), remarks)


def on_ignored_rows(found: Assembled, problem: Problem, choice: Choice) -> list[str]:
    rows = problem.rows
    is_stray = are_beyond(found.squares, choice.reach * problem.span.scale + problem.resolution)
    if not is_stray.any():
        return []
    errors = found.squares * rows.masses
    return notes.on_strays(int(is_stray[rows.point_of].sum()), float(errors[is_stray].sum() / errors.sum()))


def on_rounding(problem: Problem) -> list[str]:
    return [notes.BLURRED] if problem.rounding > _BLURRED * problem.resolution > 0 else []


def noted(fit: TreeResult, remarks: list[str]) -> TreeResult:
    return replace(fit, note=" ".join(filter(None, [fit.note, *remarks])) or None)
