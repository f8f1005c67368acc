"""Find a good tree of a given length for any number of points. Nothing here proves anything.

Skeletons of about the right length compete on a sketch of the points. The winner gets some random kicks and more
vertices, and is then refined on ever larger samples.
"""

import math

import numpy as np

from .._core.run import Run
from .._solve.budget import Budget
from ..curves import _rates as curve_rates
from ..curves._search import CurveSearch, Shape
from ..curves.forks.search import TreeSearch, shortened
from ..curves.forks.skeleton import Crowd
from ..curves.forks.tree import Tree
from ..curves.heuristics import first_curve
from ..curves.heuristics.rounds import loss_of
from ..curves.heuristics.summary import Summary, sample
from .choice import Choice
from .descent import Descent, Fit

_MOST_CENTERS = 600  # pruning takes a pass over the tree for each twig
_FEW_VERTICES = 24  # a pass over dense rows with so few costs about as much as reading them
_VERTEX_ENTRIES = 1 << 20  # a tree in very many dimensions gets no extra vertices
_FIRST_SAMPLE, _SAMPLE_GROWTH = 32_768, 8  # so the smaller samples together cost a seventh of the last
_PATIENCE = 10  # kicks without a gain; on random trees, ten times as many gained at most 0.5%
_SETTLED = 2e-3  # a round of refinement that gains less than this share of the loss is the last
_SMOOTH_VERTICES = 100  # that many rows get even for a simple tree, whose positions are then smooth
_ROUND_ENTRIES = 1e6  # read in a round of refinement, since larger samples only adjust what smaller ones have found
_WINDING = 0.6  # a skeleton that keeps less of its length when pruned shows that the tree must wind, as a curve does


def follow_choice(search: TreeSearch, summary: Summary, choice: Choice, run: Run, budget: Budget) -> None:
    """Offer the chosen tree, refined on the points that are not strays. Its branches stay as they are."""
    _finish(search, summary, choice.tree, run, budget, choice.reach)


def find_tree(
    search: TreeSearch, summary: Summary, run: Run, budget: Budget, kicking: float, warm: Tree | None
) -> None:
    """Offer a tree, even for no work. `kicking` is the work for random kicks, and `warm` one more start."""
    sketch = summary.sketch
    shaping = budget.part(0.9 if sketch.points is search.points else 0.5)
    crowd = Crowd(sketch.points, sketch.weights, search.rng, summary.run, shaping)
    descent = Descent(sketch.points, sketch.weights, search.shape, summary.run, shaping)
    starts, centers, must_wind = _skeletons(summary, crowd, search)
    if warm is not None:
        starts.append(warm)
    if must_wind and not descent.stopped:
        curve = _curve(search, summary, run, shaping.part(0.5))
        search.offer_tree(curve, run.threads)
        if len(curve.vertices) <= _MOST_CENTERS:
            starts.append(curve.moved(sketch.lower(curve.vertices)))
    if search.done:
        return
    count = max(int(1.5 * centers), min(_FEW_VERTICES, 2 * search.size))
    best = _race(descent, starts, count)
    best = _kicked(descent, crowd, best, centers, count, kicking)
    best = descent.improve(best, count, 15, rounds=4)
    _finish(search, summary, best.tree, run, budget, math.inf)


def _skeletons(summary: Summary, crowd: Crowd, search: TreeSearch) -> tuple[list[Tree], int, bool]:
    """Those from somewhat shorter than the limit to somewhat longer, the centres of the first that is long enough, and
    whether so few leaves cannot use the length without winding."""
    shape = search.shape
    starts: list[Tree] = []
    long_enough: list[int] = []
    for k in summary.counts(_MOST_CENTERS):
        whole = crowd.spanning_skeleton(k)
        skeleton = crowd.pruned(whole, shape.leaves)
        starts = [*starts[-3:], skeleton] if skeleton.length > 0.7 * shape.length else [skeleton]
        if skeleton.length > shape.length and k > shape.leaves:
            long_enough.append(k)
        is_wasteful = skeleton.length < _WINDING * whole.length and whole.length > shape.length
        if len(long_enough) == 3 or is_wasteful or crowd.run.stopped or crowd.budget.exhausted():
            break
    return starts, min(long_enough, default=k), not long_enough


def _curve(search: TreeSearch, summary: Summary, run: Run, budget: Budget) -> Tree:
    curve = CurveSearch(search.points, search.weights, Shape(search.shape.length), search.tol, search.rng)
    first_curve.find_curve(curve, summary, run, budget, kicking=0.0)
    return Tree.along(curve.vertices)


def _race(descent: Descent, starts: list[Tree], count: int) -> Fit:
    """The best of the starts. Half of them drop out before each round."""
    field: list[Fit] = []
    for start in starts[::-1]:
        if not (field and descent.stopped):
            field.append(descent.enter(start, count))
    while len(field) > 1:
        field = [descent.improve(fit, count, 10) for fit in sorted(field, key=loss_of)[: (len(field) + 1) // 2]]
    return field[0]


def _kicked(descent: Descent, crowd: Crowd, best: Fit, centers: int, count: int, work: float) -> Fit:
    """Move a twig, and now and then start afresh, until the work is spent or nothing has been gained for long."""
    limit = descent.budget.spent + work
    kicks = last_gain = 0
    while descent.budget.spent < limit and kicks < 2 * last_gain + _PATIENCE and best.loss > 0 and not descent.stopped:
        kicks += 1
        if kicks % 3:
            start = _regrown(descent, best, crowd.rng)
        else:
            k = max(round(centers * crowd.rng.uniform(0.7, 2)), 2)
            start = crowd.pruned(crowd.spanning_skeleton(k), descent.shape.leaves)
        trial = descent.improve(descent.enter(start, count), count, 12, rounds=2)
        if trial.loss < (1 - 1e-3) * best.loss:
            last_gain = kicks
        best = min(best, trial, key=loss_of)
    return best


def _regrown(descent: Descent, fit: Fit, rng: np.random.Generator) -> Tree:
    """With a new twig to a badly served point, in place of another if no leaf is to spare. Short ones go first."""
    errors = (descent.weights * fit.feet.squares**2).cumsum()
    target = descent.points[errors[:-1].searchsorted(errors[-1] * rng.random())]
    tree = fit.tree
    if tree.leaves >= descent.shape.leaves and tree.twigs:
        lengths = np.bincount(tree.branch_of, tree.lengths)
        tree = tree.without([min(tree.twigs, key=lambda twig: lengths[twig.branch] * rng.exponential())])
    foot = tree.project(target[None])
    vertices, edges, fork = tree.split_at(int(foot.edge[0]), float(foot.share[0]))
    grown = Tree.joining(np.vstack([vertices, target]), np.vstack([edges, [fork, len(vertices)]]))
    return grown if grown.leaves <= descent.shape.leaves else tree


def _finish(search: TreeSearch, summary: Summary, tree: Tree, run: Run, budget: Budget, reach: float) -> None:
    """Descend from a tree of the sketch, on growing samples of the points themselves, and at last on all of them."""
    smooth = min(math.isqrt(search.size) // 2, _SMOOTH_VERTICES)
    wanted = max(2 * len(tree.edges), smooth) if search.size > _FEW_VERTICES else 2 * search.size
    count = min(wanted, max(_VERTEX_ENTRIES // search.points.shape[1], len(tree.edges)))
    tree = shortened(tree.moved(summary.sketch.lift(tree.vertices)), search.shape.length)
    size = _FIRST_SAMPLE
    while not (run.stopped or budget.exhausted()):
        points, weights = sample(search, size)
        descent = Descent(points, weights, search.shape, run, budget, opens_forks=reach == math.inf)
        fit = descent.measure(tree)
        descent.weights = weights * ~are_beyond(fit.feet.squares, reach)
        fit = fit._replace(loss=float((descent.weights * fit.feet.squares).sum()))
        steps = int(np.clip(_ROUND_ENTRIES / points.size, 3, 30))
        for _ in range(3 if steps > 10 else 1):
            before = fit.loss
            fit = min(fit, descent.relax(fit, count, steps), key=loss_of)
            if fit.loss > (1 - _SETTLED) * before:
                break
        tree = fit.tree
        if points is search.points:
            break
        size *= _SAMPLE_GROWTH
    budget.spend(curve_rates.projecting(search.points, len(tree.vertices)))
    search.offer_tree(tree, run.threads)


def are_beyond(squares: np.ndarray, reach: float) -> np.ndarray:
    """Which points are strays. The median stands for the columns that a sketch of wide rows leaves out."""
    if reach == math.inf:
        return np.zeros(len(squares), bool)
    return squares > reach * reach + 4 * np.median(squares)
