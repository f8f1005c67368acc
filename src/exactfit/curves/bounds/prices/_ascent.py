"""Choose the profiles of one view by cutting planes.

With piecewise linear profiles, the bound over a pool of places and directions is a linear programme. A round takes some
steps of restarted primal-dual hybrid gradients on it, and then bounds the true maxima, which adds their peaks to the
pool. Short primal steps keep the profiles from fitting the holes in the pool.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit.kernels import project_to_curve

from ... import _rates
from ..._search import arc_positions, points_at
from ._peaks import Peaks, Profiles
from ._views import View

_KNOTS, _STEPS, _PIECES = 6, 150, 32
_FIRST_STRIDE, _PATIENCE = 0.002, 12
_NEW_ENTRIES, _NEW_ROWS = 600_000, 2000  # for each round
_ROUNDING = 1e-10


class Balls(NamedTuple):
    """How far the profiles reach. Wider ones allow a tighter bound, and cost more."""

    least: float  # a usual margin, as a multiple of the loss
    most: float
    span: float  # in margins
    sway: float  # more for a far point, whose squared distance changes faster


WIDE, NARROW = Balls(3, 30, 2, 0.5), Balls(1, 1.5, 1.5, 0.3)


class Line(NamedTuple):
    """No curve of length L has a loss below `height - slope * L` in the view."""

    height: float = 0.0
    slope: float = 0.0


class _Pool:
    """Places for one of the sums. The bound loses `factor` times its maximum. `mass` is a fractional curve."""

    def __init__(self, weights: Floats, factor: float, moving: bool) -> None:
        self.weights, self.factor, self.moving = weights, factor, moving
        self.matrix: Any = None
        self.mass: Floats = np.zeros(0)

    def add(self, profiles: Profiles, places: Floats, directions: Floats, kept: Any = None) -> None:
        from scipy import sparse

        arrays = profiles.rows(np.ascontiguousarray(places), np.ascontiguousarray(directions) if self.moving else None)
        rows = sparse.csr_array(arrays, (len(places), len(self.weights) * _KNOTS)) * np.float32(self.factor)
        if kept is None:
            self.matrix, self.mass = rows, np.full(len(places), 1 / len(places))
        else:
            self.matrix, self.mass = (
                sparse.vstack([self.matrix[kept], rows], "csr"),
                np.r_[self.mass[kept], 0 * places[:, 0]],
            )


class Ascent:
    """`ceiling` is the loss of a known curve, in all the dimensions. `cost` is the last round's effort."""

    def __init__(self, view: View, ceiling: float, balls: Balls, rng: np.random.Generator) -> None:
        self.view, self._rng, self.line = view, rng, Line()
        position, squares = project_to_curve(view.points, view.vertices, n_jobs=1)
        self.loss, weights, shape = float(view.weights @ squares), view.weights, view.shape
        margins = _margins(view, position, squares, balls)
        sway = balls.sway * np.sqrt(squares * margins)
        self._low = np.maximum(squares - 0.5 * margins - sway, 0)
        tops, roomy = squares + balls.span * margins + sway, _loop_radii(view, ceiling + view.spread)
        if shape.closed:
            tops = np.where(roomy > np.sqrt(squares + 0.8 * margins), np.minimum(tops, (0.999 * roomy) ** 2), tops)
        self._step = np.maximum(tops - self._low, 1e-6 * squares) / _KNOTS
        self._radii = np.sqrt(self._low + _KNOTS * self._step)
        knots = self._low[:, None] + self._step[:, None] * np.arange(_KNOTS)
        self._heights = np.clip(1.2 + (squares[:, None] - knots) / margins[:, None], 0, 1).ravel()
        self._scales = (weights[:, None] * self._areas(0 * squares)).ravel()
        self._gains = self._scales - sum(
            (weights[:, None] * self._areas(((view.points - pin) ** 2).sum(axis=1))).ravel() / 2 for pin in shape.pins
        )
        held = weights * (self._radii >= roomy) if shape.closed else weights
        self._pools = [_Pool(weights, shape.length, True)]
        if len(shape.pins) < 2 and held.any():
            self._pools.append(_Pool(held, 1 - len(shape.pins) / 2, False))
        count = int(min(3 * arc_positions(view.vertices)[-1] / math.sqrt(weights @ margins) + 8, _NEW_ROWS))
        path = points_at(view.vertices, np.linspace(0, arc_positions(view.vertices)[-1], count))
        tangents = np.gradient(path, axis=0)
        for pool in self._pools:
            pool.add(
                self._profiles(pool),
                path[:: 1 if pool.moving else count - 1],
                tangents / (np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-300),
            )
        self._stride, self._slack, self._idle, self.rounds = _FIRST_STRIDE, 0.4, 0, 0
        self._least = math.inf  # of the gaps so far, were the maxima known exactly
        self.cost = _rates.FIRST_CURVE_PRICING(len(weights) * 8 ** (view.dim - 2))

    @property
    def bound(self) -> float:
        return self.line.height - self.line.slope * self.view.shape.length

    @property
    def stalled(self) -> bool:
        return self._idle >= _PATIENCE

    def _areas(self, squares: Floats) -> Floats:
        """What each height adds to the integral of its profile beyond these squared distances."""
        past = ((squares - self._low) / self._step)[:, None] - np.arange(_KNOTS)
        areas = (1 - past.clip(0, 1)) ** 2 / 2 + (1 - (1 + past).clip(0, 1) ** 2) / 2
        areas[:, 0] = (1 - past[:, 0].clip(0, 1)) ** 2 / 2 + np.maximum(-past[:, 0], 0)
        return areas * self._step[:, None]

    def _profiles(self, pool: _Pool) -> Profiles:
        heights = np.pad(self._heights.reshape(-1, _KNOTS), [(0, 0), (0, 1)])
        return Profiles(self.view.points, pool.weights, self._low, self._step, heights, self.view.dim)

    def round(self, run: Run) -> float:
        """Returns the effort spent."""
        spent = self._climb(run) if self.rounds else 0.0
        if run.stopped:
            return spent
        before, maxima, levels, excess = self.bound, [], 0.0, 0.0
        for pool in self._pools:
            maximum, level, peak, work = self._price(pool, run)
            maxima.append(maximum * (1 + _ROUNDING))
            levels, excess, spent = levels + level, excess + peak - level, spent + work
        gain = float(self._gains @ self._heights) - (_ROUNDING + 1e-15 * len(self._gains)) * float(
            self._scales @ self._heights
        )
        ends = sum(pool.factor * maximum for pool, maximum in zip(self._pools[1:], maxima[1:], strict=True))
        line = Line(gain - ends - self.view.spread, maxima[0])
        if line.height - line.slope * self.view.shape.length > before:
            self.line = line
        shortfall, excess = max(1 - (gain - levels) / self.loss, 0.0), excess / self.loss
        if self.rounds:
            self._stride *= 2 if excess < 0.3 * shortfall else 0.6 if excess > shortfall + 0.02 else 1
            self._stride = min(max(self._stride, _FIRST_STRIDE / 2), 0.1)
        self._slack = min(max(excess / 2, shortfall / 8, 1e-3), 1.0)
        self._idle = 0 if shortfall + excess < 0.98 * self._least - 1e-4 else self._idle + 1
        self._least = self._least if self._idle else shortfall + excess
        self.cost, self.rounds = spent, self.rounds + 1
        return spent

    def _price(self, pool: _Pool, run: Run) -> tuple[float, float, float, float]:
        """A bound on the sum; times its factor, its mean on the pool and its highest peak; and the effort."""
        values, profiles = pool.matrix @ self._heights.astype(np.float32), self._profiles(pool)
        level, top = float(pool.mass @ values), float(values.max())
        floor = max(level, 0.9 * top, 0.01 * self.loss)
        slack, most = (
            self._slack * self.loss / floor / (1 if pool.moving else 4),
            20 * self.cost / _rates.CURVE_PRICING(1),
        )
        searches = run.map(
            lambda box: Peaks(profiles, pool.moving, box, floor / pool.factor, slack, most / 4, run.stop),
            self._boxes(pool),
        )
        found = np.array([row for search in searches for row in search.found]).reshape(-1, 7)
        peak = max(float(found[:, 0].max(initial=0)) * pool.factor, top)
        room = int(min(_NEW_ROWS, _NEW_ENTRIES * len(values) / (pool.matrix.nnz + 1) + 16) / (1 if pool.moving else 8))
        found = found[np.argsort((floor / pool.factor - found[:, 0]) * self._rng.random(len(found)))[:room]]
        pool.add(profiles, found[:, 1:4], found[:, 4:], (pool.mass > 0) | (values > top - self._slack * self.loss / 2))
        work = _rates.CURVE_PRICING(sum(search.work for search in searches) + 3 * len(found) * len(self._low))
        return max(search.bound for search in searches), level, peak, work

    def _boxes(self, pool: _Pool) -> list[Floats]:
        """Centres and half sides that cover every point's ball. They shift each round, to find new peaks."""
        radii = (self._radii[:, None] * (np.arange(3) < self.view.dim))[pool.weights > 0] * (1 + 1e-9)
        low, high = (
            (self.view.points[pool.weights > 0] - radii).min(axis=0),
            (self.view.points[pool.weights > 0] + radii).max(axis=0),
        )
        room = (high - low) * self._rng.uniform(0.01, 0.1, (2, 3)) + 1e-14 * np.maximum(-low, high)
        boxes = [np.array([low - room[0], high + room[1]])]
        while len(boxes) < _PIECES:
            first, axis = boxes[0].copy(), np.ptp(boxes[0], axis=0).argmax()
            first[1, axis] = boxes[0][0, axis] = boxes[0][:, axis].mean()
            boxes = [*boxes[1:], first, boxes[0]]
        return [
            np.array([box.mean(axis=0), np.ptp(box, axis=0) / 2 + 1e-15 * np.abs(box).max(axis=0)]) for box in boxes
        ]

    def _climb(self, run: Run) -> float:
        """Reflected steps with Halpern's anchor, scaled by the matrix's sums."""
        from scipy import sparse

        matrix = sparse.vstack([pool.matrix for pool in self._pools], "csr")
        ends = np.cumsum([len(pool.mass) for pool in self._pools])[:-1]
        columns, single = matrix.T, np.float32
        primal = (self._stride / (self._scales + 1e-12 * self._scales.mean())).astype(single)
        sizes = (matrix @ (columns @ np.ones(matrix.shape[0], single) * primal)).astype(np.float64)
        dual, gains = 1 / (sizes + 1e-3 * sizes.mean() + 1e-300), self._gains.astype(single)
        first_heights = heights = new_heights = self._heights.astype(single)
        first_mass = mass = new_mass = np.concatenate([pool.mass for pool in self._pools])
        for step in range(_STEPS):
            if run.stopped:
                break
            new_heights = (heights + primal * (gains - columns @ mass.astype(single))).clip(0, 1)
            heights = 2 * new_heights - heights
            moved = zip(np.split(mass + dual * (matrix @ heights), ends), np.split(dual, ends), strict=True)
            new_mass = np.concatenate([_on_simplex(*pair) for pair in moved])
            heights += (first_heights - heights) / (step + 2)
            mass = (2 * new_mass - mass) * ((step + 1) / (step + 2)) + first_mass / (step + 2)
        if np.isfinite(new_heights).all() and np.isfinite(new_mass).all():
            self._heights = new_heights.astype(np.float64)
            for pool, own in zip(self._pools, np.split(new_mass, ends), strict=True):
                pool.mass = own
        return _STEPS * _rates.PROFILE_STEP(matrix.nnz, len(heights), len(mass))


def _loop_radii(view: View, ceiling: float) -> Floats:
    """For each point x, a radius r such that any curve within r of it has a loss above the ceiling.

    Such a curve is no nearer to the rows, in root mean square, than x is, less r.
    """
    points, weights = view.points, view.weights
    squares = ((points - weights @ points / weights.sum()) ** 2).sum(axis=1)
    return np.sqrt(weights @ squares + weights.sum() * squares) * (1 - 1e-6) - math.sqrt(ceiling) * (1 + 1e-6)


def _margins(view: View, position: Floats, squares: Floats, balls: Balls) -> Floats:
    """By how much each point's price is likely to pass its squared distance: the price of its share of length."""
    weights, feet = view.weights, points_at(view.vertices, position)
    loss = float(weights @ squares)
    pull = 2 * float(
        weights @ ((view.points - feet) * (feet - weights @ feet)).sum(axis=1)
    )  # the gain from enlarging it
    usual, length = min(max(pull, balls.least * loss), balls.most * loss), view.shape.length
    order = position.argsort()
    window, masses = min(math.sqrt(usual), length / 2), np.r_[0, weights[order].cumsum()]
    near = (
        masses[position[order].searchsorted(position + window, "right")]
        - masses[position[order].searchsorted(position - window)]
    )
    return usual * np.clip(2 * window / length / (near + 1e-300), 0.1, 10)


def _on_simplex(values: Floats, steps: Floats) -> Floats:
    """The nearest point whose entries are not negative and sum to 1, in the metric of the steps."""
    own, rates_of_own = values, steps
    while True:
        level = (own.sum() - 1) / rates_of_own.sum()
        if (above := own > level * rates_of_own).all() or not above.any():
            return np.maximum(values - level * steps, 0)
        own, rates_of_own = own[above], rates_of_own[above]
