"""Lloyd's algorithm within limits, and the moves that lead from one of its local optima to another.

A step assigns the points by transport, starting from the last step's prices. Points of unequal weight may be split
until the centres have settled, and only then are the labels rounded.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core import moments
from exactfit._core.run import Run
from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from . import _rates
from ._shortlists import USUAL_LENGTH
from .assignment import Assignment, Frame, assign, listing_work, width_of
from .limits import Sizes
from .rounding import dense_rows, rounding_of

PRECISION = 2e-5  # a step that gains less than this share of the loss is the last, which ranks local optima
_FIRST_LENGTH = 10  # without prices, a point needs more choice than usual
_REACH = 2.0  # times the prices' last change between neighbours: no point is offered to a centre that costs it more
_FIRST_ROUNDS = 5  # of the first assignment, while it leaves points with random anchors
_STRANDED = 0.002  # so small a share of such points hardly moves the means
_STRETCH = 1.7  # of a step towards the means, which about halves the steps; at 2 it would no longer lower the loss
_MAX_STEPS = 500  # only guards against cycles from rounding
# Exchanges gain about this share of the loss over the square of a cluster's points, since only a point's pull on its
# own mean hides them from the steps. They are tried if that passes the precision, or the usual one.
_EXCHANGE_GAIN = 0.1
_NEAR = 0.3  # of the way from a centre to one of its points, where a second centre starts


class Points(NamedTuple):
    coordinates: Any  # dense of any type, or CSR
    weights: Floats  # positive, summing to 1
    sizes: Sizes
    frame: Frame

    def step_work(self) -> float:
        """About what one step costs."""
        n, width, k = len(self.weights), width_of(self.coordinates), self.sizes.k
        length = min(USUAL_LENGTH, k)
        return listing_work(n, width, k, length) + _rates.TRANSPORT(n * length, n, 0, 0) + rates.MEANS(n, n * width, 0)


class Fit(NamedTuple):
    loss: float
    feasible: bool  # whether the labels meet the limits
    labels: Indices
    centers: Floats
    prices: Floats
    errors: Floats  # each point's squared distance

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.feasible, self.loss


class Descent:
    """One thread's view of the points, with its own random stream and count of work."""

    def __init__(
        self, points: Points, rng: np.random.Generator, run: Run, limit: float, precision: float = PRECISION
    ) -> None:
        self.points, self.rng, self.run = points, rng, run
        self.limit = limit  # a descent ends once the work has reached this, but it always takes one step
        self.precision = precision
        self.k = points.sizes.k
        self.work = 0.0
        self.settled = False  # whether the last descent ended by itself

    def scatter(self) -> Fit:
        """Start from k random points, which lie as the weight does."""
        return self.from_centers(self._draw(self.points.weights, self.k)[1])

    def relocate(self, fit: Fit, count: int) -> Fit:
        """Move centres, mostly ones of low price, to points that pay much in distance and price."""
        payments = fit.errors + (fit.prices - fit.prices.min())[fit.labels]
        drawn, rows = self._draw(self.points.weights * payments, count)
        rivals = self.rng.integers(self.k, size=(2, count))
        moved = np.where(fit.prices[rivals[0]] <= fit.prices[rivals[1]], *rivals)
        centers, prices = fit.centers.copy(), fit.prices.copy()
        own = fit.centers[fit.labels[drawn]]
        centers[moved] = own + self.rng.choice([_NEAR, 1.0]) * (rows - own)
        prices[moved] = fit.prices[fit.labels[drawn]]
        return self.from_centers(centers, prices, fit.labels)

    def graft(self, first: Fit, second: Fit) -> Fit:
        """Near one point take the second fit's centres, and elsewhere the first's."""
        point = self._draw(self.points.weights, 1)[1]
        count = self.rng.integers(1, self.k // 2 + 1)
        own, other = (moments.squared_norms(fit.centers - point).argsort()[:count] for fit in (first, second))
        centers = first.centers.copy()
        centers[own] = second.centers[other]
        return self.from_centers(centers, first.prices, first.labels)

    def from_packing(self) -> Fit:
        """Meet the limits with no regard for the loss, and then lower that by exchanges alone."""
        labels = self.points.sizes.packed()
        self.work += _rates.PACK(len(labels))
        return self._rounded(labels, self.rng.random(len(labels)), None, np.zeros(self.k))

    def from_labels(self, labels: Indices) -> Fit:
        """Labels that meet the limits, and so the result, which is no worse."""
        start = self.measured(labels, np.zeros(self.k), feasible=True)
        return min(self.from_centers(start.centers, anchors=labels), start, key=lambda fit: fit.rank)

    def from_centers(self, centers: Floats, prices: Floats | None = None, anchors: Indices | None = None) -> Fit:
        """The local optimum that these centres lead to. There is a result however little time is left."""
        found = self._first_assignment(centers, prices, anchors)
        mass, means = self._means(found)
        loss = float(self.points.weights @ self._errors(means, found.labels))
        stretch, reach, self.settled = 1.0, math.inf, False
        for step in range(_MAX_STEPS):
            if self.work + found.work / 2 > self.limit or self.run.stopped:
                break
            centers = centers + stretch * (means - centers)
            if not mass.all():
                centers[mass == 0] = self._draw(self.points.weights, int((mass == 0).sum()))[1]
            # Rounded labels may break the limits, and then so may all that the shortlists allow.
            anchors = found.labels if found.met else self.points.sizes.dealt(self.rng)
            following = self._assign(centers, found.prices, anchors, USUAL_LENGTH, self.run.stop, reach)
            if self.run.stopped and not following.met:
                break
            change = following.local_change(found.prices)
            was_exact = change <= reach
            reach = _REACH * change if following.met and change else math.inf
            found, before = following, means
            mass, means = self._means(found)
            is_still = mass @ moments.squared_norms(means - before) <= self.precision * loss
            if is_still and stretch == 1 and was_exact:
                self.settled = True
                break
            stretch = 1.0 if is_still or step == 0 else _STRETCH
        return self._finished(found)

    def _first_assignment(self, centers: Floats, prices: Floats | None, anchors: Indices | None) -> Assignment:
        length = _FIRST_LENGTH if prices is None else USUAL_LENGTH
        prices = np.zeros(self.k) if prices is None else prices
        anchors = self.points.sizes.dealt(self.rng) if anchors is None else anchors
        for _ in range(_FIRST_ROUNDS):
            found = self._assign(centers, prices, anchors, length, StopFlag())
            if self.run.stopped or found.stranded(prices) <= _STRANDED * len(anchors):
                break
            prices, anchors = found.prices, found.labels
        return found

    def _assign(
        self, centers: Floats, prices: Floats, anchors: Indices, length: int, stop: StopFlag, reach: float = math.inf
    ) -> Assignment:
        points = self.points
        found = assign(
            points.coordinates,
            points.frame,
            points.sizes,
            centers,
            prices,
            anchors,
            min(length, self.k),
            self.run,
            stop,
            reach,
        )
        self.work += found.work
        return found

    def _means(self, found: Assignment) -> tuple[Floats, Floats]:
        """Each centre's mass and mean, with its parts of the split points."""
        coordinates, weights, sizes, _ = self.points
        n, split = len(weights), found.split
        self.work += rates.MEANS(n, n * width_of(coordinates), self.k * coordinates.shape[1])
        if not len(split):
            return moments.means(coordinates, weights, found.labels, self.k)
        whole = weights.copy()
        whole[split] = 0
        mass, means = moments.means(coordinates, whole, found.labels, self.k)
        which, slots = np.nonzero(found.flows[split])
        rows = split[which]
        parts = weights[rows] * (found.flows[rows, slots] / sizes.units[rows])
        owners: Indices = np.r_[: self.k, found.shortlists[rows, slots]]
        return moments.means(np.vstack([means, dense_rows(coordinates, rows)]), np.append(mass, parts), owners, self.k)

    def _finished(self, found: Assignment) -> Fit:
        sizes = self.points.sizes
        is_whole = found.met and not len(found.split)
        gain = _EXCHANGE_GAIN * (self.k / len(found.labels)) ** 2
        if is_whole and (gain < min(self.precision, PRECISION) or self.work > self.limit or self.run.stopped):
            return self.measured(found.labels, found.prices, feasible=sizes.allow(found.labels))
        priced = found.priced(found.prices)
        order = priced.argsort(axis=1)[:, :3]
        best, second = np.take_along_axis(priced, order[:, :2], axis=1).T
        rivals = np.take_along_axis(found.shortlists, order, axis=1).astype(np.intp)
        return self._rounded(found.labels, second - best, rivals, found.prices)

    def _rounded(self, labels: Indices, margins: Floats, rivals: Indices | None, prices: Floats) -> Fit:
        """Without `rivals`, each point has some at random."""
        coordinates, weights, sizes, _ = self.points
        stop = self.run.stop if sizes.allow(labels) else StopFlag()  # the limits are met even after the time is up
        rounding = rounding_of(coordinates, weights, sizes, labels, margins, prices, stop)
        feasible = rounding.mend(self.run)
        if feasible and not self.run.stopped:
            rounding.improve(self.rng.integers(self.k, size=(len(labels), 2)) if rivals is None else rivals)
        self.work += rounding.work
        return self.measured(labels, prices, feasible=feasible)

    def measured(self, labels: Indices, prices: Floats, *, feasible: bool) -> Fit:
        coordinates, weights, _, _ = self.points
        centers = moments.means(coordinates, weights, labels, self.k)[1]
        errors = self._errors(centers, labels)
        self.work += rates.MEANS(len(labels), len(labels) * width_of(coordinates), centers.size)
        return Fit(float(weights @ errors), feasible, labels, centers, prices, errors)

    def _errors(self, centers: Floats, labels: Indices) -> Floats:
        coordinates = self.points.coordinates
        self.work += rates.EVALUATE(len(labels), len(labels) * width_of(coordinates))
        return moments.distances(coordinates, centers, labels)

    def _draw(self, shares: Floats, count: int) -> tuple[Indices, Floats]:
        """So many different points, with these chances, and their coordinates."""
        self.work += rates.DRAW(10 * len(shares))
        keys = self.rng.exponential(size=len(shares)) / (shares + math.ulp(1.0) * shares.max() + 1e-290)
        drawn = np.argpartition(keys, count - 1)[:count]
        return drawn, dense_rows(self.points.coordinates, drawn)


def apportioned(points: Points, centers: Floats, labels: Indices, rng: np.random.Generator) -> Floats:
    """k centres from those of a clustering that ignores the limits: several for a large cluster, and none for a small.

    Each cluster is due the same number, unless its size asks for more or allows only fewer.
    """
    sizes, k = points.sizes, points.sizes.k
    held = sizes.of(labels)[: len(centers)].astype(np.float64)
    fewest, most = held / sizes.most, np.minimum(held / max(sizes.least, 1), k)
    fewest = np.minimum(fewest, most)
    # The total of a level that is clipped to these ranges is linear between their ends.
    ends = np.concatenate([fewest, most])
    order = ends.argsort(kind="stable")
    slopes = np.where(order < len(held), 1, -1).cumsum()[:-1]
    totals = fewest.sum() + np.append(0, (slopes * np.diff(ends[order])).cumsum())
    due = np.clip(np.interp(k, totals, ends[order]), fewest, most)
    counts = due.astype(np.intp)
    by_remainder = np.lexsort((-held, counts - due))
    np.add.at(counts, np.resize(by_remainder, max(k - int(counts.sum()), 0)), 1)

    owners = np.repeat(np.arange(len(centers)), counts)[:k]
    members = np.argsort(labels, kind="stable")
    starts, ends = (labels[members].searchsorted(owners, side) for side in ("left", "right"))  # type: ignore[call-overload]
    drawn = members[np.minimum(starts + (rng.random(k) * (ends - starts)).astype(np.intp), len(members) - 1)]
    reach = _NEAR * (counts[owners] > 1)
    return centers[owners] + reach[:, None] * (dense_rows(points.coordinates, drawn) - centers[owners])
