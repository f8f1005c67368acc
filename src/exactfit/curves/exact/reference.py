"""CurvFit as Narayanan and Mitter state it: one convex programme for each order of the points."""

import itertools
import math

import numpy as np

from exactfit._core.run import Run
from exactfit._solve.ledger import Bound

from .._search import CurveSearch

MAX_ORDERS = 200_000  # about ten minutes


def solve(search: CurveSearch, run: Run) -> None:
    """The solver's answers only suggest curves and dual vectors; each order's bound is `Chain`'s inequality."""
    shape, size = search.shape, search.size
    fixed = int(shape.closed)
    reversible = shape.reversible and size - fixed > 1
    if size > 20 or (total := math.factorial(size - fixed) // (1 + reversible)) > MAX_ORDERS:
        raise ValueError(
            f'method="cvxpy" would solve more than {MAX_ORDERS:,} convex programmes for {size:,} distinct '
            'rows; use method="auto"'
        )
    if size == 1 and search.offer_visits(np.zeros(1, np.intp)):  # a curve with no edge makes no programme
        return
    import cvxpy as cp

    ordered = cp.Parameter(search.points.shape)
    roots = cp.Parameter((size, 1), nonneg=True)
    inner = cp.Variable(search.points.shape)
    head = [] if shape.start is None else [shape.start[None]]
    tail = [] if shape.end is None else [shape.end[None]]
    curve = cp.vstack([*head, inner, *([inner[:1]] if shape.closed else tail)])
    edges = cp.Variable((curve.shape[0] - 1, curve.shape[1]))
    linked = edges == curve[1:] - curve[:-1]
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(cp.multiply(roots, inner) - ordered)),
        [linked, cp.sum(cp.norm(edges, axis=1)) <= shape.length],
    )
    orders = (order for order in itertools.permutations(range(fixed, size)) if not reversible or order[0] < order[-1])
    bound = math.inf
    for done, rest in enumerate(orders):
        if done and run.stopped:
            return
        order = [*range(fixed), *rest]
        if search.offer_visits(np.array(order)):
            return
        roots.value = np.sqrt(search.weights[order])[:, None]
        ordered.value = roots.value * search.points[order]
        loss = problem.solve(solver="CLARABEL", tol_gap_abs=1e-12)
        if loss < search.loss:
            search.offer(shape.through(np.asarray(inner.value, float)))
        chain, points, weights = shape.chain(search.points[order], search.weights[order], newton=False)
        bound = min(bound, chain.bound(points, weights, np.ascontiguousarray(-linked.dual_value)))
        run.report(done=done + 1, total=total)
    search.prove(Bound(bound, "every order"))
