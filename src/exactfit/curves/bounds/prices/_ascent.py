"""Choose the profiles of one view by cutting planes.

A round takes some steps on the linear programme over a pool of places and directions, and then bounds the true maxima,
which adds their peaks to the pool. Short primal steps keep the profiles from fitting the holes in the pool.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats

from ... import _rates
from ...forks.search import leaves_of
from ._knots import KNOTS, Extent, Knots, first_heights, knots_about, loop_radii_of, margins_of
from ._peaks import Peaks, Profiles, find_peaks
from ._programme import Pool, climb
from ._views import View

_HALVINGS = 7  # into a pricing's tasks, however many threads there are; most of them hold little work
_BOXES = 1 << _HALVINGS
_PLACES_A_TASK = 64
_FIRST_STRIDE, _LONGEST_STRIDE = 0.002, 0.1  # of the heights, which lie between 0 and 1
_PATIENCE = 12  # rounds without progress, which comes in bursts as the pool fills
_NEW_ENTRIES, _NEW_PLACES = 600_000, 2000  # the most that a round adds to a pool, which each step must multiply by
_ROUNDING = 1e-10  # the relative margin on a sum over a view's points, far above its rounding error


class Line(NamedTuple):
    """No curve of length L has a loss below `height - slope * L` in the view."""

    height: float = 0.0
    slope: float = 0.0

    def at(self, length: float) -> float:
        return self.height - self.slope * length


class Verdict(NamedTuple):
    """A line, and the two causes of its gap to the incumbent, as shares of the loss."""

    line: Line
    unsolved: float  # the programme's own gap
    holes: float  # what the places outside the pools add
    work: float


class _Pricing(NamedTuple):
    maximum: float  # a bound on one of the two sums
    level: float  # the pool's factor times the sum's mean under its mass
    peak: float  # the factor times the highest value seen
    work: float


class Ascent:
    """The profiles of one view, and the best line that they have proven. `start_ascent` makes one."""

    def __init__(
        self, view: View, loss: float, knots: Knots, heights: Floats, pools: list[Pool], rng: np.random.Generator
    ) -> None:
        self.view, self.knots, self.heights = view, knots, heights
        self.loss = loss  # of the incumbent, in this view
        self.line = Line()
        self.rounds = 0
        self.cost = _rates.FIRST_CURVE_PRICING(len(view.weights) * 8 ** (view.dim - 2))  # and then the last round's
        self._pools, self._rng = pools, rng
        self._stride = _FIRST_STRIDE
        self._slack = 0.4  # the share of the loss by which a pricing should at most overstate its maximum
        self._last_slack = 0.0  # the share that was really allowed
        self._least_gap = math.inf  # so far, were the maxima known exactly
        self._idle = 0  # rounds since that fell

    @property
    def bound(self) -> float:
        return self.line.at(self.view.shape.length)

    @property
    def stalled(self) -> bool:
        return self._idle >= _PATIENCE

    @functools.cached_property
    def _prices(self) -> Floats:
        """What each height adds to the weighted sum of F(0)."""
        return self._weighted_areas(np.zeros(len(self.view.weights)))

    @functools.cached_property
    def _gains(self) -> Floats:
        """The same, less half of the first sum at each pin."""
        to_pins = [((self.view.points - pin) ** 2).sum(axis=1) for pin in self.view.shape.pins]
        return self._prices - sum(self._weighted_areas(squares) / 2 for squares in to_pins)

    def _weighted_areas(self, squares: Floats) -> Floats:
        return (self.view.weights[:, None] * self.knots.areas(squares)).ravel()

    def round(self, run: Run, allowance: float) -> float:
        """Returns the work spent. A pricing that would take more than `allowance` settles for a looser bound."""
        spent = 0.0
        if self.rounds:
            strides = self._stride / (self._prices + 1e-12 * self._prices.mean())
            self.heights, spent = climb(self.heights, self._gains, strides, self._pools, run)
        if run.stopped:
            return spent
        # A loose pricing that finishes proves more than a close one that is cut short. Work goes about as 1 / slack.
        self._last_slack = max(self._slack, min(self._last_slack * self.cost / allowance, 1.0))
        verdict = self.certify(run, self._last_slack, allowance)
        if verdict.line.at(self.view.shape.length) > self.bound:
            self.line = verdict.line
        self._adapt(verdict.unsolved, verdict.holes)
        self.rounds += 1
        self.cost = spent + verdict.work
        return self.cost

    def certify(self, run: Run, slack: float, allowance: float) -> Verdict:
        """The line that the present heights prove. Each maximum may be overstated by `slack` times the loss."""
        pricings = [self._price(pool, run, slack, allowance) for pool in self._pools]
        rounding = (_ROUNDING + 1e-15 * len(self.heights)) * float(self._prices @ self.heights)
        gain = float(self._gains @ self.heights) - rounding
        along, *at_ends = pricings
        ends = sum(pool.factor * pricing.maximum for pool, pricing in zip(self._pools[1:], at_ends, strict=True))
        level = sum(pricing.level for pricing in pricings)
        return Verdict(
            Line(gain - ends - self.view.spread, along.maximum),
            unsolved=max(1 - (gain - level) / self.loss, 0.0),
            holes=(sum(pricing.peak for pricing in pricings) - level) / self.loss,
            work=sum(pricing.work for pricing in pricings),
        )

    def _adapt(self, unsolved: float, holes: float) -> None:
        """Longer strides solve the programme sooner, and find more holes. So keep the two in balance."""
        if self.rounds and holes < 0.3 * unsolved:
            self._stride = min(2 * self._stride, _LONGEST_STRIDE)
        elif self.rounds and holes > unsolved + 0.02:
            self._stride = max(0.6 * self._stride, _FIRST_STRIDE / 2)
        self._slack = min(max(holes / 2, unsolved / 8, 1e-3), 1.0)
        if unsolved + holes < 0.98 * self._least_gap - 1e-4:
            self._least_gap = unsolved + holes
            self._idle = 0
        else:
            self._idle += 1

    def _price(self, pool: Pool, run: Run, slack: float, allowance: float) -> _Pricing:
        """Bound the pool's sum over all places, and add its peaks to the pool."""
        values = pool.matrix @ self.heights.astype(np.float32)
        level, top = float(pool.mass @ values), float(values.max())
        floor = max(level, 0.9 * top, 0.01 * self.loss)
        accuracy = slack * self.loss / floor
        room = min(_NEW_PLACES, _NEW_ENTRIES * len(values) / (pool.matrix.nnz + 1) + 16)
        if not pool.moving:  # with no directions, accuracy is cheap and peaks are few
            accuracy, allowance, room = accuracy / 4, allowance / 4, room / 8

        profiles = _profiles(self.view, pool.weights, self.knots, self.heights)
        boxes = _covering_boxes(self.view, pool.weights > 0, self.knots.radii, self._rng)
        peaks = _peaks_in(boxes, profiles, pool, floor / pool.factor, accuracy, allowance, run)
        found = np.array(peaks.found).reshape(-1, 7)
        peak = max(float(found[:, 0].max(initial=0)) * pool.factor, top)

        # The highest peaks crowd together, so each one's excess is weighed by chance.
        excess = (found[:, 0] - floor / pool.factor) * self._rng.random(len(found))
        found = found[np.argsort(-excess)[: int(room)]]
        kept = (pool.mass > 0) | (values > top - slack * self.loss / 2)

        def rows_of(part: slice) -> Any:
            directions = found[part, 4:] if pool.moving else None
            return _rows(profiles, len(self.heights), pool.factor, found[part, 1:4], directions)

        pool.renew(kept, run.map(rows_of, chunks(len(found), _PLACES_A_TASK)))
        work = _rates.CURVE_PRICING(peaks.work + 2 * len(found) * len(pool.weights))
        return _Pricing(peaks.bound * (1 + _ROUNDING), level, peak, work)


def start_ascent(view: View, ceiling: float, extent: Extent, rng: np.random.Generator) -> Ascent:
    """Profiles and pools that follow the incumbent. `ceiling` is its loss in all the dimensions."""
    shape, weights = view.shape, view.weights
    feet = view.incumbent.project(view.points)
    squares = feet.squares
    margins = margins_of(view, feet, extent)
    loop_radii = loop_radii_of(view, ceiling + view.spread) if shape.closed else None
    knots = knots_about(squares, margins, extent, loop_radii)
    heights = first_heights(knots, squares, margins)

    def pool(counted: Floats, factor: float, places: Floats, directions: Floats | None) -> Pool:
        matrix = _rows(_profiles(view, counted, knots, heights), len(heights), factor, places, directions)
        mass = np.full(len(places), 1 / len(places))
        return Pool(counted, factor, directions is not None, matrix, mass, box_work=np.ones(_BOXES))

    path, tangents = _along_the_incumbent(view, spacing=math.sqrt(weights @ margins) / 3)
    pools = [pool(weights, shape.length, path, tangents)]
    # A loop has no ends. It needs their term only for a ball that it may never leave.
    at_ends = weights if loop_radii is None else weights * (knots.radii >= loop_radii)
    free_ends = leaves_of(shape) - len(shape.pins)
    if free_ends and at_ends.any():
        pools.append(pool(at_ends, free_ends / 2, view.incumbent.vertices[view.incumbent.tips], None))
    return Ascent(view, float(weights @ squares), knots, heights, pools, rng)


def _along_the_incumbent(view: View, spacing: float) -> tuple[Floats, Floats]:
    """Evenly spaced places, and the unit tangents there."""
    incumbent = view.incumbent
    count = int(min(incumbent.length / spacing + 8, _NEW_PLACES))
    edge, share = incumbent.at(np.linspace(0, incumbent.length, count))
    return incumbent.points(edge, share), incumbent.vectors[edge] / (incumbent.lengths[edge, None] + 1e-300)


def _profiles(view: View, weights: Floats, knots: Knots, heights: Floats) -> Profiles:
    ending_at_zero = np.pad(heights.reshape(-1, KNOTS), [(0, 0), (0, 1)])
    return Profiles(view.points, weights, knots.low, knots.step, ending_at_zero, view.dim)


def _rows(profiles: Profiles, columns: int, factor: float, places: Floats, directions: Floats | None) -> Any:
    from scipy import sparse

    if directions is not None:
        directions = np.ascontiguousarray(directions)
    values, *indices = profiles.rows(np.ascontiguousarray(places), directions)
    return sparse.csr_array((values * np.float32(factor), *indices), (len(places), columns))


def _covering_boxes(view: View, counted: np.ndarray, radii: Floats, rng: np.random.Generator) -> list[Floats]:
    """Centres and half sides that cover every counted point's ball. They shift each round, to find new peaks."""
    reach = radii[counted, None] * (np.arange(3) < view.dim) * (1 + 1e-9)
    low = (view.points[counted] - reach).min(axis=0)
    high = (view.points[counted] + reach).max(axis=0)
    below, above = (high - low) * rng.uniform(0.01, 0.1, (2, 3)) + 1e-14 * np.maximum(-low, high)
    low, sides = low - below, high + above - (low - below)
    counts = np.ones(3, np.intp)
    for _ in range(_HALVINGS):
        counts[(sides / counts).argmax()] *= 2
    centers = low + (np.indices(counts.tolist()).reshape(3, -1).T + 0.5) * (sides / counts)
    halves = sides / counts / 2 + 4e-15 * (np.abs(low) + sides)
    return [np.array([center, halves]) for center in centers]


def _peaks_in(
    boxes: list[Floats], profiles: Profiles, pool: Pool, floor: float, slack: float, allowance: float, run: Run
) -> Peaks:
    """The boxes share the allowance about as they last did. Any that it cuts short start again with what is left."""

    def search(i: int) -> Peaks:
        return find_peaks(profiles, pool.moving, boxes[i], floor, slack, shares[i], run.stop)

    operations = allowance / _rates.CURVE_PRICING(1)
    needs = pool.box_work + pool.box_work.mean() / 4
    shares = operations * needs / needs.sum()
    longest_first = np.argsort(-needs, kind="stable").tolist()
    by_box = dict(zip(longest_first, run.map(search, longest_first), strict=True))
    results = [by_box[i] for i in range(len(boxes))]
    work = sum(result.work for result in results)
    unfinished = [i for i, result in enumerate(results) if result.work > shares[i]]
    if unfinished and (growth := (operations - work) / (shares[unfinished].sum() + 1)) > 1 and not run.stopped:
        shares *= growth
        for i, result in zip(unfinished, run.map(search, unfinished), strict=True):
            results[i] = result
            work += result.work
    pool.box_work = np.array([result.work for result in results])
    return Peaks(max(result.bound for result in results), work, [row for result in results for row in result.found])
