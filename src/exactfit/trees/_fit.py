"""`fit_tree`: the best tree found within a length and a number of leaves, with a bound that no such tree can beat."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.inputs import checked_input
from .._core.names import aligned, named
from .._core.results import Status
from .._core.rounding import SPACED_POINTS
from .._core.run import Run
from .._core.types import Floats, Kernel, Matrix, Seed
from .._solve.budget import Solved
from ..curves._fit import chosen_length, job_of, leaving_time
from ..curves._problem import Problem, problem_of
from ..curves._search import CurveSearch
from ..curves.exact import line
from ..curves.forks.search import TreeSearch, TreeShape, shortened
from ..curves.forks.tree import Tree
from ..curves.heuristics.summary import Summary
from . import notes
from ._engines import solve
from ._results import Placement, TreeResult, placed
from .choice import Choice, choose
from .first_tree import are_beyond
from .rooting import Rooted, rooted
from .support import support_of

if TYPE_CHECKING:
    from concurrent.futures import Executor


_LEAST_POINTS = 40  # to find a fork: each of three twigs needs five on its outer half, in most resamples
_STRAIGHT = 1e-3  # the greatest width of a line, for its extent
_BLURRED = 1e4  # times the problem's resolution, rounding is as large as the least spacing of some of the rows
_COLLAPSED = 1e-9  # of the length: such an edge is dropped from the result


def fit_tree(
    X: Matrix,
    length: float | None = None,
    *,
    leaves: int | None = None,
    root: Any = None,
    sample_weight: Any = None,
    kernel: Kernel = None,
    prove: bool = True,
    tol: float = 1e-6,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> TreeResult:
    """Fit a tree of bounded total length to the rows of X, and prove how close to the optimum it is.

    It gives pseudotime for data that branches. Up to about ten distinct rows, the result is usually proven optimal. For
    more, the gap is some per cent in the plane, and wide in many dimensions.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
        One point a row, or their Gram matrix if ``kernel="precomputed"``.
    length : float, optional
        The greatest sum of the edges' lengths, in the units of X. By default, the length beyond which a tree would gain
        no more than it does by wandering within noise. The tree then ignores stray rows, though its loss counts them.
    leaves : int, optional
        The most ends, at least 2. A root that is an end counts as one, so a single fork has three. By default, as many
        as stand clear of the noise in most resamples of the rows.
    root : array-like of shape (m,), or int, optional
        A point, or the number of a row; under a kernel, only the latter. Positions are measured from the tree's
        nearest point to it, and it has no effect on the fit. By default, an end of the longest path, which says
        nothing of the direction of time.
    sample_weight : array-like of shape (n,), optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    prove : bool, default True
        If false, skip the lower bound.
    kernel, tol, time_limit, work_limit, n_jobs, executor, rng, progress
        As in `fit_curve`.

    Returns
    -------
    TreeResult
        Its bound is for the trees within its ``max_length`` and ``max_leaves``, whether given or chosen.

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C, with the best result so far as its ``result`` attribute.

    See Also
    --------
    fit_curve : Two leaves, with pins and loops.

    Examples
    --------
    >>> import exactfit as ef
    >>> fit = ef.fit_tree([[0, 0], [4, 3], [4, -3]], 9.0, leaves=3, root=0)
    >>> fit.position.round(2).tolist(), fit.branch.tolist(), fit.status
    ([0.0, 5.6, 5.6], [0, 1, 2], 'optimal')
    """
    with Run(
        "fit_tree", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, executor=executor, progress=progress
    ) as run:
        length = None if length is None else checks.number(length, "length", low=0)
        leaves = None if leaves is None else checks.count(leaves, "leaves", low=2)
        tol = checks.tolerance(tol)
        X, weights, kernel, names = checked_input(X, sample_weight, kernel)
        root = _checked_root(aligned(root, names, "root"), X, kernel)
        fit, _ = solve_tree(
            X, weights, length, leaves, tol=tol, prove=prove, rng=rng, run=run, kernel=kernel, root=root, strict=True
        )
        return run.finish(named(fit, names))


def _checked_root(root: Any, X: Any, kernel: Kernel) -> Floats | int | None:
    if root is None:
        return None
    if isinstance(root, int | np.integer) and not isinstance(root, bool):
        if not 0 <= root < X.shape[0]:
            raise ValueError(f"root must be a point, or the number of a row from 0 to {X.shape[0] - 1}, not {root!r}")
        return int(root)
    if kernel is not None:
        raise ValueError("under a kernel, root must be the number of a row")
    return checks.point(root, X.shape[1], "root")


def solve_tree(
    X: Any,
    weights: Floats | None,
    length: float | None,
    leaves: int | None,
    *,
    tol: float,
    prove: bool,
    rng: Seed,
    run: Run,
    kernel: Kernel = None,
    root: Floats | int | None = None,
    strict: bool = False,
    work_limit: float | None = None,
) -> Solved[TreeResult]:
    """`fit_tree` for checked input, inside another call's run.

    `work_limit` is by default the run's own. If `strict`, a Gram matrix whose rounding hides the loss is refused, and
    the result has its support and notes even when both limits are given.
    """
    problem = problem_of(X, weights, run, kernel=kernel, strict=strict)
    if isinstance(root, int):
        root = checks.points(problem.rows.X[[root]], dense=True)[0]
    job = leaving_time(job_of(length, prove, run, work_limit), problem)
    free = problem.search(math.inf, tol, np.random.default_rng(rng))
    summary = Summary(free, job.run, job.budget)
    is_straight = _is_straight(free)
    can_judge = free.size >= _LEAST_POINTS and not is_straight
    needs_a_length = length is None and (leaves or 2) > 2 and not is_straight
    choice = None
    if needs_a_length or (can_judge and (strict or length is None or leaves is None)):
        choice = choose(summary, leaves, free.floor, job.run, job.budget.part(0.5))
    remarks = [notes.TOO_FEW] if leaves is None and not (can_judge or is_straight) else []

    is_chosen = length is None
    if leaves is None:
        leaves = 2 if choice is None else choice.tree.leaves
    if length is None:
        length = chosen_length(problem, free, summary)[0] if choice is None else choice.tree.length * problem.span.scale
    is_rough = job.budget.fell_short
    search = _tree_search(problem.search(length, tol, free.rng), leaves)
    solve(search, summary, job, choice, is_chosen=is_chosen)
    if is_rough and search.limit != Status.TIME_LIMIT:
        search.limit = Status.WORK_LIMIT

    hung = _hung(problem, search.tree, length, root)
    placement = placed(problem.rows.X, hung.tree.vertices, hung.tree.edges, hung.edge_branch, job.run.threads)
    support = np.full(hung.edge_branch.max() + 1, np.nan)
    if choice is not None and can_judge:
        support, remarks = _judged(problem, search, summary, choice, hung)
    if choice is not None and is_chosen:
        remarks += _on_strays(problem, placement, choice)
    if problem.rounding > _BLURRED * problem.resolution > 0:
        remarks.append(notes.BLURRED)
    ledger = problem.ledger(search, placement.squared_distance[problem.rows.row_of], tol)
    fit = TreeResult(
        **ledger.outcome(job.run, prove=prove),
        length=hung.tree.length,
        max_length=length,
        leaves=hung.tree.leaves,
        max_leaves=leaves,
        vertices=hung.tree.vertices if problem.features is None else None,
        coefficients=None if problem.features is None else problem.features.coefficients(hung.tree.vertices),
        edges=hung.tree.edges,
        position=placement.position,
        branch=placement.branch,
        edge_branch=hung.edge_branch,
        paths=hung.paths,
        support=support,
        note=" ".join(remarks) or None,
    )
    return Solved(fit, job.budget.spent)


def _is_straight(search: CurveSearch) -> bool:
    """Whether the points lie on a line, and do not only seem to beside one that is very far away."""
    if line.axis_of(search) is None:
        return False
    near = search.points[:SPACED_POINTS] - np.median(search.points[:SPACED_POINTS], axis=0)
    near = near[np.linalg.norm(near, axis=1).argsort()[: SPACED_POINTS // 2]]
    widths = np.linalg.svd(near - near.mean(axis=0), compute_uv=False)
    return not widths[1:].sum() > _STRAIGHT * widths[0]


def _tree_search(curve: CurveSearch, leaves: int) -> TreeSearch:
    # The feet of n points are joined by a subtree with at most n leaves, so more are of no use.
    shape = TreeShape(curve.shape.length, leaves=min(leaves, max(curve.size, 2)))
    return TreeSearch(curve.points, curve.weights, shape, curve.tol, curve.rng, floor=curve.floor, unit=curve.unit)


def _hung(problem: Problem, tree: Tree, length: float, root: Floats | None) -> Rooted:
    """The search's tree among the user's rows."""
    tree = tree.contracted(tree.lengths <= _COLLAPSED * tree.lengths.mean())
    hung = rooted(tree.moved(problem.span.lift(tree.vertices)), root)
    return hung._replace(tree=shortened(hung.tree, length))


def _judged(
    problem: Problem, search: TreeSearch, summary: Summary, choice: Choice, hung: Rooted
) -> tuple[Floats, list[str]]:
    """Each rooted branch's support, and the notes on the tree's shape."""
    sketch = summary.sketch
    seen = search.tree.moved(sketch.lower(search.tree.vertices))
    shares, more = support_of(seen, choice.resampled)
    # The middle of a rooted branch tells which of the search's it is.
    lengths = np.bincount(hung.tree.branch_of, hung.tree.lengths)
    middles = hung.tree.points(*hung.tree.at(lengths.cumsum() - lengths / 2))[: hung.edge_branch.max() + 1]
    lifted = search.tree.moved(problem.span.lift(search.tree.vertices))
    support = shares[lifted.branch_of[lifted.project(middles).edge]]
    feet = seen.project(sketch.points)
    crowd = type(feet)(*(each[~are_beyond(feet.squares, choice.reach)] for each in feet))
    return support, notes.on_support(support, more, seen.leaves, choice.dropped) + notes.on_shape(
        seen, crowd, choice.width
    )


def _on_strays(problem: Problem, placement: Placement, choice: Choice) -> list[str]:
    squares, weights = placement.squared_distance, problem.rows.weights
    is_stray = are_beyond(squares, choice.reach * problem.span.scale + problem.resolution) & (weights > 0)
    if not is_stray.any():
        return []
    errors = squares * weights
    return notes.on_strays(int(is_stray.sum()), float(errors[is_stray].sum() / errors.sum()))
