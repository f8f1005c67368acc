"""The price bound within limits, for few columns and any number of rows.

Give each point any price p. A cluster's *reduced cost* is its cost less the sum of w p over its points, so

    loss >= sum of w p + k (the least reduced cost of a set whose mass is within the limits).

If a set's mean lies in a box with middle v and half diagonal h, then its cost is at least the sum of
w (|x - v|^2 - h^2). So `_pricing.Boxes` bounds the least reduced cost by the values |x - v|^2 - h^2 - p, on boxes that
cover the points' range. Nothing there assumes that a point goes to its nearest centre.

The prices are only proposed. They maximise a smoothed bound on cells of the points and a pool of candidate centres,
which the boxes replenish. Each point then has its cell's price.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactfit._core import moments, sums
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound
from exactfit.kernels import nearest_center

from .._search import KMeansSearch
from . import _rates
from ._pricing import Boxes, coverage, smoothed
from .breeding import points_of
from .descent import Descent

METHOD = "prices within limits"
MAX_COLUMNS = 3  # the boxes that cover a cluster grow tenfold with each column
_CELLS, _LEAST_CELLS = 80, 1500  # for each cluster, and in all, at first; the bound loses about their own spread
_FINER, _MOST_CELLS = 3, 40_000  # times as many once that spread is most of the gap, up to lists of 200 MB
_CANDIDATES = 40  # for each cluster at first; the pool may grow to three times that
_LISTED = 3.0  # times the cells of the largest cluster that is likely, on a candidate's list
_LARGEST = 4.0  # times the mean; a larger cluster is not likely, whatever the limits allow
_ITERATIONS = 40  # in a round; the lists go stale as the prices move
# The smoothing's first and last share of the loss, and how it falls from round to round.
_FIRST_BLUR, _LAST_BLUR, _COOLING = 0.2, 0.01, 0.6
_FINER_BLUR = 0.03  # at which finer cells begin
_TEMPERATURE = 0.15  # of the soft minimum over the candidates, as a share of the smoothing
_SLACK = 0.1  # of the gap that the prices leave, which the boxes may add
_IDLE_ROUNDS = 4  # at the last smoothing that gain nothing, after which the prices are final


class Cells(NamedTuple):
    points: Floats
    weights: Floats
    of_point: Indices
    offsets: Floats  # each point's squared distance to its cell's mean, which its price makes up for
    spread: float  # the mean of those


class Lists(NamedTuple):
    """For each candidate centre, the cells that it is most likely to take."""

    members: NDArray[np.intc]
    squares: Floats
    levels: Floats  # the thresholds of the last evaluation


class LimitedPrices(Engine):
    name = METHOD
    suits_limits = True
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._cells: Cells | None = None
        self._prices = self._best_prices = self._candidates = np.empty(0)
        self._blur = _FIRST_BLUR
        self._promised = (
            self._proven
        ) = -math.inf  # by the best prices on the cells, and when they were last proven in full
        self._visits = 0  # of the boxes, on the cells and for those prices
        self._idle = 0
        self._asked = 0  # for cells, of which equal points may make fewer

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        is_narrow = search.dense and search.points.shape[1] <= MAX_COLUMNS
        return search.sizes is not None and is_narrow and not search.keeps_evidence

    @property
    def _limits(self) -> tuple[float, float]:
        assert self.search.sizes is not None
        return self.search.sizes.masses(self.search.weights)

    @property
    def _cell_count(self) -> int:
        if self._cells:
            return len(self._cells.weights)
        return min(max(_CELLS * self.search.k, _LEAST_CELLS), len(self.search.weights))

    @property
    def _round_work(self) -> float:
        k, cells = self.search.k, self._cell_count
        candidates = len(self._candidates) or _CANDIDATES * k
        return _rates.PRICE_LISTS(candidates * cells) + _ITERATIONS * _rates.SMOOTH(candidates * self._length(cells))

    def _length(self, cells: int) -> int:
        assert self.search.sizes is not None
        largest = min(self.search.sizes.most / self.search.sizes.total, _LARGEST / self.search.k)
        return min(int(_LISTED * largest * cells) + 8, cells)

    def _proof_work(self) -> float:
        """Before any boxes have been searched, a point is guessed to be in a hundred."""
        n = len(self.search.weights)
        return _rates.BOX_VISIT(self._visits * n / self._cell_count or 100 * n)

    @property
    def _wants_finer_cells(self) -> bool:
        if self._cells is None or self._blur > _FINER_BLUR or self._asked >= min(len(self.search.weights), _MOST_CELLS):
            return False
        return 2 * self._cells.spread > self.search.loss - self._promised

    @property
    def _awaits_proof(self) -> bool:
        may_lead = self._cells is not None and self._promised + self._cells.spread > self.search.lower_bound
        return may_lead and self._promised > self._proven

    def forecast(self) -> float:
        if self._wants_finer_cells:
            return 3 * _FINER * self._round_work
        if self._idle >= _IDLE_ROUNDS:
            return self._proof_work() if self._awaits_proof else math.inf
        return (1 if self._cells else 3) * self._round_work + self._proof_work() / 4

    def step(self, run: Run, work: float) -> float:
        if self.search.done:
            return 0.0
        run.hold_blas()
        spent = 0.0 if self._cells else self._start(run)
        if self._wants_finer_cells:
            self._blur = _FINER_BLUR
            spent += self._divide(self._point_prices(), _FINER * self._asked, run)
        while self._idle < _IDLE_ROUNDS and not run.stopped:
            spent += self._round(run)
            is_final = self._promised >= self.search.needed
            is_final |= self._wants_finer_cells and self._blur == _LAST_BLUR
            if is_final or spent + self._round_work + self._proof_work() > work:
                break
        if self._awaits_proof and not run.stopped:
            spent += self._prove(run, max(work - spent, self._proof_work() / 4))
        return spent

    def _start(self, run: Run) -> float:
        """Each point first pays its distance and its centre's price, and the candidates lie about the centres."""
        search, rng = self.search, self.search.rng
        n = len(search.weights)
        centers = search.centers_of(search.labels)
        descent = Descent(points_of(search), rng, run, 0.0)
        fit = descent.from_centers(centers, anchors=search.labels)
        work = self._divide(fit.errors + fit.prices[fit.labels] + search.loss, self._cell_count, run)
        drawn = rng.choice(n, _CANDIDATES * search.k, p=search.weights / search.weights.sum())
        own = centers[search.labels[drawn]]
        self._candidates = np.vstack([centers, own + rng.random((len(drawn), 1)) ** 0.5 * (search.points[drawn] - own)])
        return work + descent.work

    def _divide(self, prices: Floats, count: int, run: Run) -> float:
        """Make about so many cells, which start from these prices of the points. Returns the work."""
        search, n = self.search, len(self.search.weights)
        self._asked = min(n if 1.3 * count > n else count, _MOST_CELLS)
        cells = self._cells = _cells_of(search, self._asked, run)
        self._prices = np.bincount(cells.of_point, search.weights * (prices - cells.offsets)) / cells.weights
        self._promised = self._proven = -math.inf
        self._best_prices, self._visits, self._idle = self._prices, 0, 0
        return rates.ASSIGN(n, search.points.size, search.points.size * self._asked)

    def _point_prices(self) -> Floats:
        assert self._cells is not None
        return self._best_prices[self._cells.of_point] + self._cells.offsets

    def _round(self, run: Run) -> float:
        """Raise the smoothed bound, and look in the boxes for the centres that the pool lacks."""
        search, cells, k = self.search, self._cells, self.search.k
        assert cells is not None
        work = self._round_work
        costs = self._ascend(_lists(cells, self._prices, self._candidates, self._length(len(cells.weights))), run)
        paid = float(cells.weights @ self._prices)
        # The smoothing lowers the costs, so a candidate that matters may be above their least by as much.
        known = float(costs.min()) + self._blur * search.loss / k
        boxes = Boxes(cells.points, cells.weights, self._prices, *self._limits, run.stop)
        notes = boxes.search(known, self._slack(paid + k * known), int(work / _rates.BOX_VISIT(1)), 1 << 17)

        promised = paid + k * boxes.bound
        gained = promised > self._promised + 0.02 * (search.loss - promised)
        self._idle = 0 if gained or self._blur > _LAST_BLUR else self._idle + 1
        if promised > self._promised:
            self._promised, self._best_prices, self._visits = promised, self._prices, boxes.visits
        kept = self._candidates[np.argsort(costs, kind="stable")[: 2 * _CANDIDATES * k]]
        fresh = notes[search.rng.permutation(len(notes))[: _CANDIDATES * k], 1:]
        self._candidates = np.vstack([kept, fresh, notes[np.argsort(notes[:, 0], kind="stable")[:k], 1:]])
        self._blur = max(_COOLING * self._blur, _LAST_BLUR)
        return work + _rates.BOX_VISIT(boxes.visits)

    def _slack(self, bound: float) -> float:
        search = self.search
        return _SLACK * max(search.loss - bound, self._blur * search.loss) / search.k

    def _ascend(self, lists: Lists, run: Run) -> Floats:
        """Some steps of L-BFGS, in units of the loss. Returns the candidates' smoothed reduced costs."""
        from scipy.optimize import minimize

        search, cells, k = self.search, self._cells, self.search.k
        assert cells is not None
        blur = self._blur * search.loss
        temperature = _TEMPERATURE * blur / k
        scales = blur / np.sqrt(np.maximum(cells.weights, 1e-3 / len(cells.weights)))
        limits, start = self._limits, self._prices
        best: tuple[float, Floats, Floats] = -math.inf, start, np.zeros(len(lists.levels))

        def negated(steps: Floats) -> tuple[float, Floats]:
            nonlocal best
            if run.stopped:
                return math.inf, np.zeros_like(steps)
            prices = start + scales * steps
            costs, taken = smoothed(lists.members, lists.squares, cells.weights, prices, *limits, blur, lists.levels)
            counts = np.exp((costs.min() - costs) / temperature)
            value = float(cells.weights @ prices + k * (costs.min() - temperature * math.log(counts.sum())))
            best = max(best, (value, prices, costs), key=lambda each: each[0])
            slopes = cells.weights - coverage(lists.members, taken, counts * (k / counts.sum()), len(prices))
            return -value / blur, -slopes * scales / blur

        options = {"maxfun": _ITERATIONS, "maxcor": 20, "ftol": 0.0, "gtol": 0.0}
        minimize(negated, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
        _, self._prices, costs = best
        return costs

    def _prove(self, run: Run, work: float) -> float:
        """On the points themselves, with as much slack as it takes to end within `work`."""
        search, cells, k = self.search, self._cells, self.search.k
        assert cells is not None
        prices = self._point_prices()
        terms = search.weights * prices
        paid = float(terms.sum() - (len(terms) + 4) * EPS * np.abs(terms).sum())
        slack = self._slack(self._promised) * max(self._proof_work() / work, 1) ** (2 / search.points.shape[1])
        boxes = Boxes(search.points, search.weights, prices, *self._limits, run.stop)
        known = (self._promised + cells.spread - paid) / k + self._slack(self._promised)
        boxes.search(known, slack, int(4 * work / _rates.BOX_VISIT(1)), 0)
        if work >= self._proof_work():
            self._proven = self._promised
        search.prove(Bound(paid + k * boxes.bound - 4 * EPS * (abs(paid) + k * abs(boxes.bound)), METHOD))
        return _rates.BOX_VISIT(boxes.visits)


def _cells_of(search: KMeansSearch, count: int, run: Run) -> Cells:
    """About those of some random points, of which half are drawn by weight and half by their share of the loss."""
    points, weights = search.points, search.weights
    if count == len(weights):
        return Cells(points, weights, np.arange(count), np.zeros(count), 0.0)
    errors = weights * moments.distances(points, search.centers_of(search.labels), search.labels)
    keys = search.rng.exponential(size=len(weights)) / (weights + errors / search.loss + 1e-290)
    nearest = nearest_center(points, points[np.argpartition(keys, count)[:count]], n_jobs=run.threads)[0]
    labels, used = sums.renumbered(nearest, count)
    mass, means = moments.means(points, weights, labels, used)
    offsets = moments.distances(points, means, labels)
    return Cells(means, mass, labels, offsets, float(weights @ offsets))


def _lists(cells: Cells, prices: Floats, candidates: Floats, length: int) -> Lists:
    from scipy.spatial.distance import cdist

    members, squares = np.empty((len(candidates), length), np.intc), np.empty((len(candidates), length))
    for part in chunks(len(candidates), max((1 << 18) // len(prices), 1)):
        distances = cdist(candidates[part], cells.points, "sqeuclidean")
        members[part] = np.argpartition(distances - prices, length - 1, axis=1)[:, :length]
        squares[part] = np.take_along_axis(distances, members[part], axis=1)
    return Lists(members, squares, np.zeros(len(candidates)))
