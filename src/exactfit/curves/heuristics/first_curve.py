"""Find a good curve for any number of points. Nothing here proves anything.

Skeletons of about the right length compete on a sketch of the points. The winner gets more vertices and some random
kicks, and is then refined on ever larger samples. Few points end as the vertices of an exactly solved chain.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from .. import _rates
from .._search import CurveSearch, edge_lengths
from .descent import Descent, Fit
from .ordering import MAX_POINTS, long_order, long_routing_cost, routing_cost, short_order
from .rounds import loss_of
from .summary import Summary, sample
from .trials import in_turn

_CHAIN_POINTS = 300  # Newton's method takes cubic time
_VERTEX_ENTRIES = 1 << 20  # a curve in very many dimensions gets no extra vertices
_FIRST_SAMPLE, _SAMPLE_GROWTH = 32_768, 8  # so the smaller samples together cost a seventh of the last
_SPARSE_PASS, _LONGEST_PASS = 0.5, 3.0  # over the rows, in nominal seconds, whatever the budget
_FEW_VERTICES = 24  # a pass over dense rows with so few costs about as much as reading them


class _Entrant(NamedTuple):
    fit: Fit
    vertex_count: int  # that suits it


def visit_all(search: CurveSearch, run: Run, budget: Budget) -> None:
    """Offer a short route through every point. They must be dense, and few enough to order at once."""
    kicks = 0 if run.stopped else 5
    budget.spend(routing_cost(search.points, kicks))
    search.offer_visits(short_order(search.points, search.shape, search.rng, kicks=kicks))


def find_curve(
    search: CurveSearch, summary: Summary, run: Run, budget: Budget, kicking: float, warm: Floats | None = None
) -> bool:
    """Offer a curve, even for no work, and return whether the budget let every stage finish.

    `kicking` is the work for random kicks. `warm` is one more start, of any length.
    """
    sketch = summary.sketch
    is_whole = sketch.points is search.points
    most = _most_affordable_vertices(search, run, budget)
    shaping = budget.part(0.9 if is_whole else 0.5)
    starts = _skeletons(search, summary, run, shaping.part(0.5), most)
    if (
        search.dense
        and edge_lengths(starts[-1]).sum() <= search.shape.length
        and not (run.stopped or budget.exhausted())
    ):
        _use_spare_length(search, run, shaping.part(0.7), sketch.lift(starts[-1]))
        if search.done:
            return True
    if warm is not None and 1 < len(warm) <= MAX_POINTS:
        starts.append(sketch.lower(warm))

    shape = replace(sketch.shape, length=search.shape.length)
    descent = Descent(sketch.points, sketch.weights, shape, search.rng, summary.run, shaping)
    best, count = _race(descent, starts, summary.trials_run)
    best = _kicked(descent, summary, best, count, min(kicking, shaping.left / 2), search.floor)
    count = _finer_count(search, count)
    best = descent.improve(best, count, 25, rounds=6, tolerance=2e-3)
    is_finished = not shaping.exhausted()

    inner = shape.inner(best.vertices)
    if not is_whole and len(inner) > most:
        inner = inner[np.linspace(0, len(inner) - 1, most).astype(np.intp)]
    vertices = search.shape.through(sketch.lift(inner))
    if not is_whole:
        vertices = _refined(search, run, budget, vertices, min(count, most))
    _offer(search, vertices, run, budget)
    if search.dense and search.size <= _CHAIN_POINTS:
        _polish(search, run, budget, rounds=10 if kicking > 0.1 or search.size <= _CHAIN_POINTS // 3 else 1)
    return is_finished and not budget.exhausted()


def _offer(search: CurveSearch, vertices: Floats, run: Run, budget: Budget) -> None:
    budget.spend(_rates.projecting(search.points, len(vertices)))
    search.offer(vertices, run.threads)


def _most_vertices(points: int) -> int:
    """The best curve has at most one for each point, but descent needs some to spare."""
    return min(points + min(points, 100) + 2, MAX_POINTS)


def _finer_count(search: CurveSearch, count: int) -> int:
    wanted = max(2 * count, 2 * math.isqrt(min(search.size, 10_000)) + 16)
    in_memory = max(_VERTEX_ENTRIES // search.points.shape[1], count)
    return min(wanted, _most_vertices(search.size), in_memory)


def _most_affordable_vertices(search: CurveSearch, run: Run, budget: Budget) -> int:
    """A pass over the rows cannot be cut short, and a curve needs several. So each is held to a part of the budget."""
    each = _rates.projecting(search.points, 2) - _rates.projecting(search.points, 1)
    if search.dense:
        return max(int(min(budget.left / 4 / each, MAX_POINTS)), _FEW_VERTICES)
    return max(int(min(_SPARSE_PASS, budget.left / 6, run.remaining / 8) / each), 3)


def _skeletons(search: CurveSearch, summary: Summary, run: Run, budget: Budget, most: int) -> list[Floats]:
    """Those from somewhat shorter than the limit to somewhat longer."""
    starts: list[Floats] = []
    longer = 0
    for k in summary.counts(min(most, MAX_POINTS)):
        skeleton = summary.skeleton(k, budget)
        length = edge_lengths(skeleton).sum()
        starts = [*starts[-4:], skeleton] if length > 0.7 * search.shape.length else [skeleton]
        longer += length > search.shape.length
        if longer == 3 or (longer == 2 and k > 100) or run.stopped or budget.exhausted():
            break
    return starts


def _race(descent: Descent, starts: list[Floats], run: Run) -> _Entrant:
    """The best of the starts. Half of them drop out before each round."""

    def enter(start: Floats, rng: np.random.Generator, budget: Budget) -> _Entrant:
        wanted = max(int(1.5 * len(start)), _FEW_VERTICES)
        count = min(wanted, max(len(start), 128), _most_vertices(len(descent.weights)))
        return _Entrant(replace(descent, rng=rng, budget=budget).enter(start, count), count)

    def improve(entrant: _Entrant, rng: np.random.Generator, budget: Budget) -> _Entrant:
        return entrant._replace(fit=replace(descent, rng=rng, budget=budget).improve(*entrant, 12))

    field = list(in_turn(enter, starts, descent.rng, descent.budget, run))
    while len(field) > 1:
        field = sorted(field, key=lambda entrant: entrant.fit.loss)[: (len(field) + 1) // 2]
        field = list(in_turn(improve, field, descent.rng, descent.budget, run))
    return field[0]


def _kicked(descent: Descent, summary: Summary, best: Fit, count: int, work: float, floor: float) -> Fit:
    """Kick, and now and then start afresh, until the work is spent or nothing has been gained for long."""
    limit = descent.work + work
    patience = min(2 * len(descent.weights), 60)
    if descent.run.timed and work > 1:
        patience *= 10
    kicks = last_gain = 0
    while descent.work < limit and kicks < 2 * last_gain + patience and best.loss > floor and not descent.stopped:
        kicks += 1
        if kicks % 4:
            trial = descent.kick(best, count)
        else:
            k = summary.nearest_count(descent.shape.length * descent.rng.uniform(0.8, 1.5))
            start = descent.enter(summary.skeleton(k, descent.budget, fresh=True), count)
            trial = descent.improve(start, count, 15, rounds=2)
        if trial.loss < (1 - 1e-3) * best.loss:
            last_gain = kicks
        best = min(best, trial, key=loss_of)
    return best


def _refined(search: CurveSearch, run: Run, budget: Budget, vertices: Floats, count: int) -> Floats:
    """Descend on growing samples of the points themselves, and at last on all of them."""
    size = _FIRST_SAMPLE
    while not (run.stopped or budget.exhausted()):
        points, weights = sample(search, size)
        descent = Descent(points, weights, search.shape, search.rng, run, budget)
        fit = descent.measure(search.shape.shortened(vertices))
        steps = int(np.clip(2e7 / points.size, 4, 30))
        rounds = 2 if steps > 10 else 1
        if not search.dense:  # where a round has only one step
            rounds = 6
        for _ in range(rounds):
            if not descent.stopped:
                fit = min(fit, descent.relax(fit, count, steps), key=loss_of)
        vertices = fit.vertices
        if points is search.points:
            break
        size *= _SAMPLE_GROWTH
    return vertices


def _polish(search: CurveSearch, run: Run, budget: Budget, rounds: int) -> None:
    """Solve exactly for the order in which the curve meets the points, until that order settles."""
    for _ in range(rounds):
        if run.stopped or budget.exhausted() or search.done:
            return
        before = search.loss
        order = search.position.argsort(kind="stable")
        chain, points, weights = search.shape.chain(search.points[order], search.weights[order])
        search.offer(chain.fit(points, weights, 1e-10)[0], handicap=1e-9)  # at equal loss, it has fewer vertices
        budget.spend(chain.effort + _rates.projecting(search.points, search.size))
        if search.loss > (1 - 1e-9) * before:
            return


def _use_spare_length(search: CurveSearch, run: Run, budget: Budget, skeleton: Floats) -> None:
    """Even the finest skeleton is short enough: go through all the points, or through as many as the length allows."""
    shape = search.shape
    if search.size <= MAX_POINTS:
        visit_all(search, run, budget)
        return
    if (routing := long_routing_cost(search.points)) > budget.left:
        return
    _offer(search, shape.through(shape.inner(skeleton)), run, budget)
    order = search.position.argsort(kind="stable")
    route = order[long_order(search.points[order], shape, search.rng, run)]
    budget.spend(routing)
    if search.offer_visits(route):
        return
    # The curve is measured several times, and one measurement cannot be cut short.
    one_pass = min(budget.left / 4, _LONGEST_PASS)
    if one_pass < _rates.projecting(search.points, len(skeleton)):
        return
    stride = math.ceil(_rates.projecting(search.points, search.size) / one_pass)
    while edge_lengths(shape.through(search.points[route[:: 2 * stride]])).sum() > shape.length:
        stride *= 2
    descent = Descent(search.points, search.weights, shape, search.rng, run, budget)
    vertices = shape.through(search.points[route[::stride]])
    if not run.stopped:
        vertices = descent.enter(vertices, len(vertices)).vertices
    if not run.stopped:
        _offer(search, vertices, run, budget)
