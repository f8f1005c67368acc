"""The price bound for one choice of regions: ascend and cool, price exactly when it pays, and refine the summary.

Any prices are valid, so on many points they are learnt on a summary and extended. Only the pricing sees every point.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exactfit._core import moments
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from ._ascent import Ascent, Pool
from ._box_tree import BoxTree, rim_centers
from ._context import Context
from ._evidence import Case, Priced
from ._layout import Summary
from ._pricing import DOUBT, PairPricing, Pricing, price_bound
from ._regions import Regions

# Softnesses, as shares of a cluster's loss.
_FIRST_SOFTNESS = 0.05
_BRANCH_SOFTNESS = 0.003  # a branch starts from its parent's prices, which are nearly right
_LAST_SOFTNESS = 1e-10  # below this, rounding is as large as the smoothing

_STALL = 0.03  # of the gap: the smoothing hides up to five times the softness, and cooling costs less than branching
_BRANCH_SHARE = 0.12  # of the gap, the most softness that a branch starts with, which leaves it two coolings
_EXTENSION_LOSS = 0.2  # about how much of the loss within a summary's cells the extended prices fail to prove
_FINE_ENOUGH = 0.15  # a summary that holds more of the loss within its cells is refined before it is priced
_FIRST_SLICE = 0.03  # nominal seconds, in which the better kind of pricing often finishes
_FIRST_CELLS = 1000  # a round on fewer would go mostly on Python
_CELLS_PER_CLUSTER = 30  # with fewer, the cells would hold much of a cluster's loss
_REFINEMENT = 4  # in cells, from one summary to the next, so that all the earlier ones cost a third of the last
_MAX_CELLS = 200_000  # a round on more would take seconds
_HINT_REACH = 2  # the most by which a hint's k may be smaller; past that its prices are little guide
_COLDEST_START = 0.03  # of the first softness, so that a hint's prices can still move
_SHARP = 0.02  # of the loss: a softer model spreads its shares too widely to round, unless the gap is wider still
_BELOW_CELLS = 0.02  # of the loss within a summary's cells: a finer slack or softness is lost in the summary's error
_SLACK = 0.05  # of the gap or the softness, that a pricing may give away: a looser one prunes sooner
_MUCH = 10  # the factor by which a gap is much smaller, or a pricing much cheaper, than another
_RECENT = 3  # rounds since a centre had a share, within which it is worth carrying to another ascent


class _Proof(NamedTuple):
    """An exact pricing in progress, with one branch and bound for each group of centres."""

    prices: Floats
    slack: float
    pricings: list[Pricing]


class _Hint(NamedTuple):
    """Where an ascent on all the points had got to, in the search's order and coordinates."""

    k: int
    unit: float
    prices: Floats  # over the loss
    centers: Floats
    masses: Floats


@dataclass
class Relaxation:
    summary: Summary
    ascent: Ascent
    bound: float = 0.0  # on the layout's points, for clusterings with their centres in the ascent's regions
    ceilings: Floats | None = None  # on each group's profits under the ascent's prices, if those are for all points
    proof: _Proof | None = None
    stalled: bool = False  # then only listing or branching can raise the bound
    unpriced: float = 0.0  # effort spent since the last pricing
    case: Case | None = None  # where to keep the evidence, if it is wanted

    @staticmethod
    def first(context: Context) -> "Relaxation":
        """Start from prices under which the incumbent's clusters have about equal profits.

        Those for a slightly smaller k are nearer still, so the ascent from them starts colder.
        """
        search, k = context.search, context.search.k
        summary = context.layout.summary(max(_FIRST_CELLS, _CELLS_PER_CLUSTER * k))
        labels = search.labels[context.layout.order[summary.starts]]
        masses, centers = moments.means(summary.points, summary.weights, labels, k)
        prices = moments.distances(summary.points, centers, labels) + 0.5 * search.loss / k / masses[labels]
        pool = Pool.of(centers, np.zeros(k, np.intp), masses).take(masses > 0)
        softness = _FIRST_SOFTNESS * search.loss / k
        layout = context.layout
        hint = (search.hints or {}).get("prices")
        if (
            hint
            and 0 < k - hint.k <= _HINT_REACH
            and summary.points is layout.points
            and hint.unit == search.unit
            and (len(hint.prices), hint.centers.shape[1]) == search.points.shape
        ):
            prices = search.loss * hint.prices[layout.order]
            softness *= max(1 - hint.k / k, _COLDEST_START)
            pool = pool.joined(
                Pool.of(hint.centers @ layout.strategy.axes, np.zeros(len(hint.masses), np.intp), hint.masses)
            )
        regions = Regions.anywhere(k, centers.shape[1])
        tree = BoxTree(summary.points, summary.weights)
        return Relaxation(
            summary,
            Ascent(tree, summary.points, summary.weights, regions, prices, masses[labels], pool, softness, search.rng),
        )

    @property
    def current_bound(self) -> float:
        assert self.ceilings is not None
        return price_bound(self.ascent.weights, self.ascent.prices, self.ascent.regions.counts, self.ceilings)

    def pricing_left(self, context: Context) -> float:
        """The forecast work of the pricing that is in progress, or of the one on all points that is to follow it."""
        if self.proof is None:
            return 0.0
        return sum(pricing.cost - pricing.spent for pricing in self.proof.pricings) or context.pricing_cost

    def within(self, regions: Regions, group: int, context: Context) -> "Relaxation":
        softness = min(_BRANCH_SOFTNESS * context.loss, _BRANCH_SHARE * (context.loss - self.bound)) / context.search.k
        return replace(
            self,
            ascent=self.ascent.within(regions, group, softness, context.run, context.team),
            ceilings=None,
            stalled=False,
            case=self.case and Case(),
        )

    def has_stalled(self, context: Context) -> bool:
        """A better incumbent can undo a stall, by leaving a gap that the smoothing explains."""
        self.stalled = self.stalled and self._stalls(context)
        return self.stalled

    def advance(self, context: Context) -> bool:
        """Take one step. Returns False if the next one needs more effort than is left."""
        if self.proof is not None:
            return self._prove(self.proof, context)
        if self.ascent.settled:
            self._take_stock(context)
        else:
            self.ascent.step(context.run, context.team)
            self.ceilings = None
            self.unpriced += self.ascent.spent
            context.spent += self.ascent.spent
            self.ascent.spent = 0.0
        return True

    def _take_stock(self, context: Context) -> None:
        """The ascent has settled: round its centres to a clustering, and price exactly if that is worthwhile."""
        ascent, lost = self.ascent, self.summary.lost
        self._leave_hint(context)
        softness = ascent.k * ascent.softness
        expected = ascent.estimate + (1 - _EXTENSION_LOSS) * lost  # the bound that an exact pricing should give
        if expected < context.needed and softness < max(_SHARP * context.loss, 0.5 * (context.loss - expected)):
            context.round_off(
                ascent.pool.centers,
                ascent.pool.shares,
                ascent.pool.masses,
                self.summary,
                optional=not self._stalls(context),
            )
        gap = context.loss - expected
        if (
            expected > context.needed
            or (self._stalls(context) and not self._too_coarse(context))
            or self._worth_pricing(gap, context)
        ):
            to_spare = (expected - context.needed) / 2  # the other half is for clusters that the pool has missed
            unnoticed = max(_SLACK * min(softness, gap), _BELOW_CELLS * lost, 1e-12 * context.loss)
            slack = max(to_spare, unnoticed)
            self.proof = self._proof(
                ascent.points, ascent.weights, ascent.prices, ascent.profits, slack / ascent.k, context
            )
        else:
            self._move_on(context)

    def _leave_hint(self, context: Context) -> None:
        search, layout, ascent = context.search, context.layout, self.ascent
        if search.hints is not None and ascent.regions.unconfined and ascent.points is layout.points:
            prices, pool = np.zeros(len(search.weights)), ascent.pool.take(ascent.pool.idle <= _RECENT)
            prices[layout.order] = ascent.prices / search.loss
            search.hints["prices"] = _Hint(
                search.k, search.unit, prices, pool.centers @ layout.strategy.axes.T, pool.masses
            )

    def _gap(self, context: Context) -> float:
        return context.loss - self.ascent.estimate - self.summary.lost

    def _stalls(self, context: Context) -> bool:
        return self.ascent.k * self.ascent.softness < max(
            min(_STALL * self._gap(context), _BRANCH_SOFTNESS * context.loss),
            _LAST_SOFTNESS * context.loss,
            _BELOW_CELLS * self.summary.lost,
        )

    def _too_coarse(self, context: Context) -> bool:
        """Whether the summary, more than the smoothing, explains the gap, and at least half of it."""
        return (
            self.summary.lost > max(2 * self.ascent.k * self.ascent.softness, 0.5 * self._gap(context))
            and len(self.summary.points) < _MAX_CELLS
        )

    def _worth_pricing(self, gap: float, context: Context) -> bool:
        """A bound on the way is worth having if it is cheap beside the ascent, or much better and not premature."""
        cost = context.pricing_cost or rates.FIRST_PRICING(context.layout.points.size)
        is_much_better = gap < (context.loss - self.bound) / _MUCH
        is_timely = self.unpriced > cost / _MUCH or cost < context.left / _MUCH
        is_cheap = self.unpriced > 2 * cost  # so that such pricings take at most a third of the work
        return ((is_much_better and is_timely) or is_cheap) and self.summary.lost < _FINE_ENOUGH * context.loss

    def _move_on(self, context: Context) -> None:
        if self._too_coarse(context):
            self._refine(context)
        elif self._stalls(context):
            self.stalled = True
        else:
            self.ascent.set_softness(self.ascent.softness / 2)

    def _proof(
        self, points: Floats, weights: Floats, prices: Floats, profits: Floats, slack: float, context: Context
    ) -> _Proof:
        regions, kind = self.ascent.regions, context.pricing_for(self.ascent.regions)
        return _Proof(
            prices,
            slack,
            [
                kind.within(points, weights, prices, boxes, profit, slack=slack)
                for (_, boxes), profit in zip(regions.groups(), profits, strict=True)
            ],
        )

    def _prove(self, proof: _Proof, context: Context) -> bool:
        """Price the summary, which shows the ascent the clusters that it missed; if those are few, all the points.

        Where both kinds of pricing apply, the one in hand runs in growing slices, and gives way once it is far dearer.
        """
        ascent, layout = self.ascent, context.layout
        # How many times as much as this pricing the one of all points should cost.
        growth = 1.0 if len(proof.prices) == len(layout.points) else 2 * len(layout.points) / len(proof.prices)
        spent = context.spent
        racing = len(context.costs) > 1 and ascent.points is layout.points and ascent.regions.unconfined
        for pricing in proof.pricings:
            before, horizon = pricing.spent, context.horizon / growth
            effort = math.inf if growth == 1 else 2 * horizon - before
            if racing:
                effort = _FIRST_SLICE + before
            context.spent += pricing.run(context.run, min(effort, context.left), horizon=horizon).spent - before
        ceilings = np.array([pricing.ceiling for pricing in proof.pricings])
        if growth == 1:
            bound = price_bound(layout.weights, proof.prices, ascent.regions.counts, ceilings)
            if self.case and bound > self.bound:
                self.case.priced = Priced(proof.prices, ceilings, isinstance(proof.pricings[0], PairPricing), bound)
            self.bound = max(self.bound, bound)
        first = proof.pricings[0]
        if racing:
            context.costs[type(first)] = first.cost
        if not all(pricing.complete for pricing in proof.pricings):
            if racing and first.cost > DOUBT * min(context.costs.values()):
                context.costs[type(first)] *= 2  # it was not finished
                self.proof = self._proof(
                    ascent.points, ascent.weights, ascent.prices, ascent.profits, proof.slack, context
                )
                return True
            return racing and context.spent > spent
        context.pricing_cost = growth * sum(pricing.spent for pricing in proof.pricings)
        if growth > 1 and context.pricing_cost > 2 * context.horizon:
            return False
        self.proof = None
        self.unpriced = 0.0
        if proof.prices is ascent.prices:
            self.ceilings = ceilings if growth == 1 else None
            found = [np.concatenate(pricing.centers) for pricing in proof.pricings]
            groups = np.repeat(np.arange(len(found)), list(map(len, found)))
            ascent.explore(np.concatenate(found), groups, context.run, context.team)
            if ascent.missed_much:
                ascent.reheat(_FIRST_SOFTNESS * context.loss / ascent.k)
                return True
        if growth > 1:
            prices = self._extended(layout.points, np.arange(len(layout.points)), context)
            self.proof = self._proof(
                layout.points, layout.weights, prices, ceilings - proof.slack, proof.slack, context
            )
        elif self.bound < context.needed:
            self._move_on(context)
        return True

    def _cells_of(self, starts: Indices) -> Indices:
        return np.searchsorted(self.summary.starts, starts, side="right") - 1

    def _extended(self, points: Floats, starts: Indices, context: Context) -> Floats:
        """Prices for a finer summary. Within a cell they follow the distance to the centres whose reach ends there."""
        ascent, cells = self.ascent, self._cells_of(starts)
        pool = ascent.pool.take(ascent.pool.shares > 1e-6)
        widths = ascent.temperatures + np.sqrt(ascent.prices * self.summary.scatters)
        rims = rim_centers(ascent.tree, ascent.prices, widths, pool.centers, pool.shares, context.run.stop)
        offsets = ascent.prices - ((ascent.points - rims) ** 2).sum(axis=1)
        context.spent += rates.EXTEND_PRICES(points.size)
        return np.maximum(offsets[cells] + moments.distances(points, rims, cells), 0)

    def _refine(self, context: Context) -> None:
        old, finer = self.ascent, context.layout.summary(_REFINEMENT * len(self.summary.points))
        prices, masses = self._extended(finer.points, finer.starts, context), old.masses[self._cells_of(finer.starts)]
        if not context.run.stopped:
            pool = old.pool.take(old.pool.idle < _RECENT)
            self.summary = finer
            tree = BoxTree(finer.points, finer.weights)
            self.ascent = Ascent(
                tree, finer.points, finer.weights, old.regions, prices, masses, pool, old.softness, old.rng
            )
