"""Slow, plain ways to measure and to fit curves, which share no code with the library."""

import itertools

import cvxpy as cp
import numpy as np

SHAPES = ["open", "closed", "start", "end", "both", "loop through a pin"]


def options_for(shape, m, rng):
    """The keywords of one of `SHAPES`, with pins less than 1 apart."""
    a, b = rng.uniform(-0.5, 0.5, (2, m)) / np.sqrt(m)
    return {
        "open": {},
        "closed": {"closed": True},
        "start": {"start": a},
        "end": {"end": b},
        "both": {"start": a, "end": b},
        "loop through a pin": {"closed": True, "start": a},
    }[shape]


def project(X, vertices):
    """Each row's arc position and squared distance, one segment at a time."""
    position, best, travelled = np.zeros(len(X)), ((X - vertices[0]) ** 2).sum(axis=1), 0.0
    for corner, edge in zip(vertices, np.diff(vertices, axis=0), strict=False):
        if length := np.linalg.norm(edge):
            along = np.clip((X - corner) @ (edge / length), 0, length)
            squares = ((X - corner - np.outer(along, edge / length)) ** 2).sum(axis=1)
            position, best = np.where(squares < best, travelled + along, position), np.minimum(squares, best)
        travelled += length
    return position, best


def assert_honest(fit, X, length, sample_weight=None, closed=False, start=None, end=None):
    """The curve is allowed, and the result describes it."""
    X, vertices = np.asarray(X, float), fit.vertices
    arcs = np.r_[0, np.linalg.norm(np.diff(vertices, axis=0), axis=1).cumsum()]
    assert arcs[-1] <= length * (1 + 1e-13)
    assert np.isclose(fit.length, arcs[-1], rtol=1e-12, atol=0)
    assert not closed or np.array_equal(vertices[0], vertices[-1])
    assert start is None or np.array_equal(vertices[0], start)
    assert end is None or np.array_equal(vertices[-1], end)
    squares, tiny = project(X, vertices)[1], 1e-24 * X.var(axis=0).sum()
    assert np.isclose(fit.loss, np.average(squares, weights=sample_weight), rtol=1e-9, atol=tiny)
    feet = np.column_stack([np.interp(fit.position, arcs, column) for column in vertices.T])
    assert np.allclose(((X - feet) ** 2).sum(axis=1), squares, rtol=1e-6, atol=1e6 * tiny)
    assert 0 <= fit.lower_bound <= fit.loss


def best_loss(X, length, sample_weight=None, closed=False, start=None, end=None, orders=None):
    """The least loss over all orders, or those given, by cvxpy."""
    weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
    Y, target, root = cp.Variable(X.shape), cp.Parameter(X.shape), cp.Parameter((len(X), 1))
    stops = [*([] if start is None else [start]), *(Y[i] for i in range(len(X))), *([] if end is None else [end])]
    stops += stops[:1] if closed else []
    fits = sum(cp.norm(b - a) for a, b in itertools.pairwise(stops)) <= length
    problem = cp.Problem(cp.Minimize(cp.sum_squares(cp.multiply(root, Y) - target)), [fits])
    best = np.inf
    for order in map(list, orders or itertools.permutations(range(len(X)))):
        root.value = np.sqrt(weights[order] / weights.sum())[:, None]
        target.value = root.value * X[order]
        best = min(best, problem.solve(solver="CLARABEL"))
    return best


def noisy_arc(s, m, rng):
    angle = 4.5 * rng.random(s)
    X = 0.17 / np.sqrt(m) * rng.standard_normal((s, m))
    X[:, :2] += 0.7 * np.c_[np.cos(angle), np.sin(angle)]
    return X


def awkward_instance(rng, most):
    """Points, weights, a length and keywords: often tied, collinear, nearly repeated or badly scaled."""
    s, m = rng.integers(1, most + 1), rng.choice([1, 2, 2, 3, 8, 30])
    X = rng.standard_normal((s, m))
    X = [
        X,
        X,
        X.round(),
        X * 10 ** rng.uniform(-4, 0, m),
        X[rng.integers(s, size=s)] + rng.choice([0, 1e-6]) * X,
        np.outer(X[:, 0], X[0]) + rng.choice([0, 1e-9, 1e-2]) * X,
    ][rng.integers(6)]
    weights = [None, rng.random(s) + 0.01, 10 ** rng.uniform(-6, 0, s)][rng.integers(3)]
    options = options_for(rng.choice(SHAPES), m, rng)
    length = np.linalg.norm(np.diff(X, axis=0), axis=1).sum() * rng.choice([0, 1e-5, 1e-2, 0.1, 0.3, 0.5, 0.8, 1, 2])
    if "end" in options and "start" in options:
        length += 1.001 * np.linalg.norm(options["end"] - options["start"])
    return X, weights, length, options


class PriceSums:
    """The two sums of the price bound, for profiles that are linear between `knots` (n, k) and end at zero."""

    def __init__(self, points, knots, heights):
        self.points, self.knots, self.heights = points, knots, heights

    def integrals(self, squares):
        """Each point's F, for squared distances of shape (..., n), as a sum of trapezia."""
        total = self.heights[:, 0] * np.maximum(self.knots[:, 0] - squares, 0)
        for j in range(self.knots.shape[1] - 1):
            (a, b), (first, second) = self.knots[:, j : j + 2].T, self.heights[:, j : j + 2].T
            left = np.clip(squares, a, b)
            total = total + (b - left) * (first + (second - first) * (left - a) / (b - a) + second) / 2
        return total

    def at_ends(self, weights, places):
        return self.integrals(((self.points - places[:, None]) ** 2).sum(axis=2)) @ weights

    def pulls(self, weights, places):
        """Each point's weighted profile times its offset, of shape (places, n, m)."""
        offsets = self.points - places[:, None]
        profiles = [
            np.interp(s, *own) for s, *own in zip((offsets**2).sum(axis=2).T, self.knots, self.heights, strict=True)
        ]
        return (np.transpose(profiles) * weights)[:, :, None] * offsets

    def along(self, weights, places):
        """The greatest value over all directions: that of the best signs, of which it tries every choice."""
        signs = np.array(list(itertools.product([-1.0, 1.0], repeat=len(weights))))[: 2 ** (len(weights) - 1)]
        return np.linalg.norm(signs @ self.pulls(weights, places), axis=2).max(axis=1)


def greatest(function, low, high, rng):
    """Of a function on a box, from below: sample it, and then ever closer about the best places."""
    corners = np.array(list(itertools.product(*zip(low, high, strict=True))))
    places = np.r_[corners, rng.uniform(low, high, (2000, len(low)))]
    for scale in 0.05, 0.02, 0.005, 0.001, 0.0002:
        best = places[np.argsort(-function(places))[:30]]
        moved = np.repeat(best, 20, axis=0) + scale * (high - low) * rng.standard_normal((600, len(low)))
        places = np.r_[best, moved.clip(low, high)]
    return function(places).max()


def core_and_strand(rng):
    """Rows that crowd along one stretch of a random arc and are sparse along the rest; and the arc's length."""
    core, strand, m = rng.choice([500, 2000, 4800]), rng.choice([40, 100, 200]), rng.choice([2, 3, 20])
    share, turn, noise = rng.uniform(0.03, 0.25), rng.uniform(0.01, 4.5), rng.choice([0.001, 0.003, 0.007])
    begin = rng.choice([0, rng.uniform(0, 1 - share)])
    along = np.r_[rng.uniform(begin, begin + share, core), rng.random(strand)]
    X = noise * rng.standard_normal((len(along), m))
    X[:, :2] += np.c_[np.sin(turn * along), 1 - np.cos(turn * along)] / turn
    return X, np.ptp(along)
