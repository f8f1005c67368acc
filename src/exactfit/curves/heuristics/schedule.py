"""Find a good curve for any number of points. Nothing here proves anything.

Skeletons of about the right length compete on a summary of the points. The winner gets more vertices and some random
kicks, and is then refined on ever larger samples. Few points end as the vertices of an exactly solved chain.
"""

import math
from dataclasses import replace

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats

from .. import _rates
from .._search import Search, edge_lengths
from .descent import Descent, Fit, loss_of
from .ordering import MAX_POINTS, long_order, short_order
from .summary import Summary, sample

_CHAIN_POINTS = 300  # Newton's method takes cubic time
_VERTEX_ENTRIES = 1 << 20  # a curve in very many dimensions gets no extra vertices
_SAMPLE_GROWTH = 8
_SPARSE_PASS = 0.5  # nominal seconds


def visit_all(search: Search, run: Run) -> None:
    """Offer a short route through every point, if there are few enough to order at once."""
    if search.dense and search.size <= MAX_POINTS:
        search.offer_visits(short_order(search.points, search.shape, search.rng, kicks=0 if run.stopped else 5))


def improve(search: Search, run: Run, effort: float, summary: Summary, warm: Floats | None = None) -> None:
    """Always offers a curve, even for no effort. `warm` is one more start, of any length."""
    descent = Descent(
        summary.points, summary.weights, replace(summary.shape, length=search.shape.length), search.rng, summary.run
    )
    starts = _skeletons(search, run, summary)
    if search.dense and edge_lengths(starts[-1]).sum() <= search.shape.length and not run.stopped:
        _use_spare_length(search, run, summary.lift(starts[-1]))
        if search.done:
            return
    if warm is not None and 1 < len(warm) <= MAX_POINTS:
        starts.append(summary.lower(warm))
    best, count = _race(descent, starts)
    best = _kicked(descent, summary, best, count, effort, search.floor)
    finer = max(2 * count, 2 * math.isqrt(min(search.size, 10_000)) + 16)
    count = min(finer, _most_vertices(search.size), max(_VERTEX_ENTRIES // search.points.shape[1], count))
    best = descent.improve(best, count, 25, rounds=6, tolerance=2e-3)
    inner = summary.shape.inner(best.vertices)
    if not search.dense and len(inner) > (most := _most_sparse_vertices(search, run)):
        inner, count = inner[np.linspace(0, len(inner) - 1, most).astype(np.intp)], most
    vertices = search.shape.through(summary.lift(inner))
    search.offer(vertices if summary.complete else _refined(search, run, vertices, count), run.threads)
    if search.dense and search.size <= _CHAIN_POINTS:
        _polish(search, run, rounds=10 if effort > 0.1 or search.size <= _CHAIN_POINTS // 3 else 1)


def _most_vertices(points: int) -> int:
    """The best curve has at most one for each point, but descent needs some to spare."""
    return min(points + min(points, 100) + 2, MAX_POINTS)


def _most_sparse_vertices(search: Search, run: Run) -> int:
    """Vertices are dense, and a pass over the rows cannot be cut short, so each pass is held to a short time."""
    seconds = min(_SPARSE_PASS, run.remaining / 8)
    return max(int(seconds / _rates.SPARSE_VERTEX(search.size, search.points.size, search.points.shape[1])), 3)


def _skeletons(search: Search, run: Run, summary: Summary) -> list[Floats]:
    """Those from somewhat shorter than the limit to somewhat longer."""
    starts: list[Floats] = []
    longer = 0
    for k in summary.counts(MAX_POINTS if search.dense else _most_sparse_vertices(search, run)):
        skeleton = summary.skeleton(k)
        length = edge_lengths(skeleton).sum()
        starts = [*starts[-4:], skeleton] if length > 0.7 * search.shape.length else [skeleton]
        longer += length > search.shape.length
        if longer == 3 or (longer == 2 and k > 100) or run.stopped:
            break
    return starts


def _race(descent: Descent, starts: list[Floats]) -> tuple[Fit, int]:
    """The best of the starts, and a number of vertices that suits it. Half of them drop out before each round."""
    field: list[tuple[Fit, int]] = []
    for start in starts:
        count = min(max(int(1.5 * len(start)), 24), max(len(start), 128), _most_vertices(len(descent.weights)))
        if not (field and descent.run.stopped):
            field.append((descent.enter(start, count), count))
    while len(field) > 1:
        field = sorted(field, key=lambda entry: entry[0].loss)[: (len(field) + 1) // 2]
        field = [(descent.improve(fit, count, 12), count) for fit, count in field]
    return field[0]


def _kicked(descent: Descent, summary: Summary, best: Fit, count: int, effort: float, floor: float) -> Fit:
    """Kick, and now and then start afresh, until the effort is spent or nothing has been gained for long."""
    limit, kicks, last_gain = descent.work + effort, 0, 0
    patience = min(2 * len(descent.weights), 60) * (10 if descent.run.timed and effort > 1 else 1)
    while descent.work < limit and kicks < 2 * last_gain + patience and best.loss > floor and not descent.run.stopped:
        kicks += 1
        if kicks % 4:
            trial = descent.kick(best, count)
        else:
            k = summary.nearest_count(descent.shape.length * descent.rng.uniform(0.8, 1.5))
            descent.work += _rates.SKELETON(k, k * descent.points.size)
            trial = descent.improve(descent.enter(summary.skeleton(k, fresh=True), count), count, 15, rounds=2)
        if trial.loss < (1 - 1e-3) * best.loss:
            last_gain = kicks
        best = min(best, trial, key=loss_of)
    return best


def _refined(search: Search, run: Run, vertices: Floats, count: int) -> Floats:
    """Descend on growing samples of the points themselves, and at last on all of them."""
    size, last = 4096, False
    while not (last or run.stopped):
        size *= _SAMPLE_GROWTH
        points, weights = sample(search, size)
        last = points is search.points
        descent = Descent(points, weights, search.shape, search.rng, run)
        fit = descent.measure(search.shape.shortened(vertices))
        steps = int(np.clip(2e7 / points.size, 4, 30))
        for _ in range(6 if not search.dense else 2 if steps > 10 else 1):
            if not run.stopped:
                fit = min(fit, descent.relax(fit, count, steps), key=loss_of)
        vertices = fit.vertices
    return vertices


def _polish(search: Search, run: Run, rounds: int) -> None:
    """Solve exactly for the order in which the curve meets the points, until that order settles."""
    for _ in range(rounds):
        if run.stopped or search.done:
            return
        order, before = search.position.argsort(kind="stable"), search.loss
        chain, points, weights = search.shape.chain(search.points[order], search.weights[order])
        search.offer(chain.fit(points, weights, 1e-10)[0], handicap=1e-9)  # at equal loss, it has fewer vertices
        if search.loss > (1 - 1e-9) * before:
            return


def _use_spare_length(search: Search, run: Run, skeleton: Floats) -> None:
    """Even the finest skeleton is short enough: go through all the points, or through as many as the length allows."""
    if search.size <= MAX_POINTS:
        visit_all(search, run)
    if search.done or search.size <= MAX_POINTS:
        return
    search.offer(search.shape.through(search.shape.inner(skeleton)), run.threads)
    order = search.position.argsort(kind="stable")
    if search.offer_visits(route := order[long_order(search.points[order], search.shape, search.rng, run)]):
        return
    stride = max(search.size * search.points.size // 10**11, 1)  # projecting costs n r for each vertex
    while edge_lengths(search.shape.through(search.points[route[:: 2 * stride]])).sum() > search.shape.length:
        stride *= 2
    descent = Descent(search.points, search.weights, search.shape, search.rng, run)
    vertices = search.shape.through(search.points[route[::stride]])
    if not run.stopped:
        vertices = descent.enter(vertices, len(vertices)).vertices
    if not run.stopped:  # measuring so many vertices takes long
        search.offer(vertices, run.threads)
