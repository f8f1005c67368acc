"""Raise the prices: ascend a smooth model over a pool of centres, refresh the pool, and cool as it settles."""

import copy
from typing import NamedTuple, Self

import numpy as np

from exactfit._core.run import Run
from exactfit._core.team import Team
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from ._box_tree import BoxTree
from ._climbs import Climber
from ._model import Model
from ._novelty import are_new
from ._regions import LEAST_SHARE, Regions

_SPREAD = 2.0  # a cluster's mass times its points' temperature, over the pool's temperature
_TRUST = 7.0  # how many of its temperatures a price may move in one round
_EVALUATIONS = 35  # of the model in one round
_CLIMB_STEPS = 12  # from one start; an unfinished climb goes on from the pool in a later round
_CLIMB_PRECISION = 0.02  # in pool temperatures, like the next
_NEARLY_BEST = 4.0  # a centre whose profit is this close to the best joins the model
_PATIENCE = 6  # rounds without a share, after which a centre leaves the model
_MAX_ROUNDS = 40  # at one softness
_SETTLED_RISE = 0.04  # in pool temperatures a cluster: cooling then gains more than another round at this softness
_RISE_ROUNDS = 5  # each so many rounds allow that much more, so that a slow crawl ends
_MISSED = 2  # a centre that beats the model by so many pool temperatures is worth more rounds before cooling
_REACHABLE = 15  # a lead of so many pool temperatures takes the prices about two rounds to undo
_TRUST_GROWTH, _TRUST_DECAY = 3, 0.7  # a price that is far off gets there in a few rounds, and is then reined in slowly
_INHERITED = 20  # centres that a new group copies from its parent's; it needs only one, and climbs to more
_SLEEPERS_PER_CLUSTER, _SLEEPERS = 40, 500  # kept asleep: each must be measured again, but need not be found
_DEEP_SLEEP = 3  # rounds between looks at a centre that has long been asleep, and so seldom wakes
_SURE_SHARE = 0.1  # a centre with this share is climbed from in every round, and one with less in proportion


class Pool(NamedTuple):
    """Candidate centres. Those idle for more than `_PATIENCE` rounds are asleep: kept, but out of the model."""

    centers: Floats
    groups: Indices
    shares: Floats  # of their group's centres
    masses: Floats  # of the points that they serve
    idle: Indices  # rounds since they had a share

    @classmethod
    def of(cls, centers: Floats, groups: Indices, masses: Floats) -> Self:
        return cls(centers, groups, np.zeros(len(groups)), masses, np.zeros_like(groups))

    def take(self, which: np.ndarray) -> "Pool":
        which = np.flatnonzero(which) if which.dtype == bool else which
        return Pool._make(np.take(column, which, axis=0) for column in self)

    def joined(self, other: "Pool") -> "Pool":
        return Pool._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


class Ascent:
    """`softness` is the pool's temperature, in units of a cluster's profit. `masses` is each point's cluster's."""

    def __init__(
        self,
        tree: BoxTree,
        points: Floats,
        weights: Floats,
        regions: Regions,
        prices: Floats,
        masses: Floats,
        pool: Pool,
        softness: float,
        rng: np.random.Generator,
    ) -> None:
        self.points, self.weights, self.regions, self.rng = points, weights, regions, rng
        self.prices, self.masses, self.pool, self.softness = prices, masses, pool, softness
        self.tree = tree  # of the points
        self.k = int(regions.counts.sum())
        self.trust = np.full(len(prices), _TRUST)  # grows for a price that strains against it
        self.profits = np.empty(0)  # each group's greatest found under these prices
        self.smooth_profits = np.empty(0)  # each group's greatest in the model
        self.violation = np.inf  # how far the centres found since then beat those, in pool temperatures
        self.rise = np.inf  # of the smooth bound in the last round, in pool temperatures for each cluster
        self.rounds = 0  # at this softness
        self.spent = 0.0  # nominal seconds

    @property
    def temperatures(self) -> Floats:
        return _SPREAD * self.softness / self.masses

    @property
    def estimate(self) -> float:
        """The bound that these prices would give if the pool missed nothing."""
        return float((self.weights * self.prices).sum() - (self.regions.counts * self.profits).sum())

    @property
    def settled(self) -> bool:
        return (
            self.violation < 1 and self.rise < _SETTLED_RISE * (1 + self.rounds / _RISE_ROUNDS)
        ) or self.rounds > _MAX_ROUNDS

    @property
    def missed_much(self) -> bool:
        return self.violation > _MISSED and self.rounds <= _MAX_ROUNDS

    def reheat(self, most: float) -> None:
        """Prices move by a few temperatures a round, so a centre that was missed by many needs a softer model."""
        if self.violation > 2 * _REACHABLE and self.softness < most:
            self.set_softness(min(self.softness * self.violation / _REACHABLE, most))

    def set_softness(self, softness: float) -> None:
        self.softness = softness
        self.rounds = 0
        self.rise = np.inf

    def within(self, regions: Regions, group: int, softness: float, run: Run, team: Team) -> "Ascent":
        """A warm start for a branch on this group, with the pool moved into the new regions."""
        child, pool = copy.copy(self), self.pool
        child.regions, child.spent = regions, 0.0
        child.set_softness(softness)
        child.trust = np.full(len(self.prices), _TRUST)
        if len(regions.counts) > len(self.regions.counts):
            own, box = pool.take(pool.groups == group), regions.boxes[-1]
            nearest = np.argsort(((own.centers - own.centers.clip(*box)) ** 2).sum(axis=1), kind="stable")[:_INHERITED]
            groups = np.full(len(nearest), len(regions.counts) - 1)
            pool = pool.joined(Pool.of(own.centers[nearest], groups, own.masses[nearest]))
        child.pool = pool._replace(centers=child._climb(child._climber(run, team), pool.centers, pool.groups, 0)[0])
        return child

    def step(self, run: Run, team: Team) -> None:
        """One round, which changes nothing if the run stops before the prices have moved."""
        pool, awake = self.pool, self.pool.idle <= _PATIENCE
        model = Model(
            self.tree,
            pool.centers[awake],
            pool.groups[awake],
            self.regions.counts,
            self.prices,
            self.temperatures,
            self.trust,
            self.softness,
            team,
            run.stop,
        )
        prices = np.maximum(model.ascend(_EVALUATIONS), 0)
        if run.stopped:
            return
        strained = np.abs(prices - self.prices) > 0.5 * self.trust * self.temperatures
        self.trust = np.where(strained, _TRUST_GROWTH * self.trust, np.maximum(_TRUST_DECAY * self.trust, _TRUST))
        self.prices = prices
        self.smooth_profits = model.best_profits
        self.rise = model.rise / (self.k * self.softness)
        self.rounds += 1
        # No centre has yet been tried under the new prices.
        self.profits = np.zeros_like(model.best_profits)
        self.violation = -np.inf
        self.spent += rates.ASCENT_ROUND(model.work)
        shares = np.zeros(len(awake))
        shares[awake] = model.shares
        least_shares = np.minimum(LEAST_SHARE, 0.5 / np.bincount(pool.groups))  # so no group falls asleep
        in_use = shares >= least_shares[pool.groups]
        self.pool = pool._replace(shares=shares, idle=np.where(in_use, 0, pool.idle + 1))
        climber = self._climber(run, team)
        self._wake(climber)
        self._explore(climber, *self._starts())

    def explore(self, starts: Floats, groups: Indices, run: Run, team: Team) -> None:
        """Climb from these centres, and add the peaks to the pool."""
        self._explore(self._climber(run, team), starts, groups)

    def _explore(self, climber: Climber, starts: Floats, groups: Indices) -> None:
        centers, peaks = self._climb(climber, starts, groups, _CLIMB_STEPS)
        leads = self._leads(groups, peaks)
        order = np.argsort(-leads, kind="stable")
        found = Pool.of(centers, groups, peaks[:, 2]).take(order[((leads > -_NEARLY_BEST) & (peaks[:, 2] > 0))[order]])
        self.pool = self.pool.joined(found.take(self._are_new(found)))

    def _climber(self, run: Run, team: Team) -> Climber:
        temperatures, precision = self.temperatures, _CLIMB_PRECISION * self.softness
        reach = self.prices * (1 + 1.5 * self.weights / self.masses) + temperatures  # room for Hartigan's moves
        return Climber(self.tree, self.prices, temperatures, reach, self.regions, precision, team, run.stop)

    def _climb(self, climber: Climber, starts: Floats, groups: Indices, steps: int) -> tuple[Floats, Floats]:
        centers, peaks, work = climber.climb(starts, groups, steps)
        self.spent += rates.PRICING(work + 20 * len(self.prices))
        return centers, peaks

    def _leads(self, groups: Indices, peaks: Floats) -> Floats:
        """Take note of these centres' profits, and return how far each is ahead of the model, in pool temperatures."""
        leads = (peaks[:, 0] - self.smooth_profits[groups]) / self.softness
        np.maximum.at(self.profits, groups, peaks[:, 1])
        self.violation = leads.max(initial=self.violation)
        return leads

    def _wake(self, climber: Climber) -> None:
        """Bring back the sleeping centres that the new prices favour, and forget those idle for longest."""
        capacity = np.count_nonzero(self.pool.idle <= _PATIENCE) + _SLEEPERS_PER_CLUSTER * self.k + _SLEEPERS
        self.pool = pool = self.pool.take(np.argsort(self.pool.idle, kind="stable")[:capacity])
        is_due = (pool.idle <= 2 * _PATIENCE) | (pool.idle % _DEEP_SLEEP == 0)
        asleep = np.flatnonzero((pool.idle > _PATIENCE) & is_due)
        leads = self._leads(pool.groups[asleep], self._climb(climber, pool.centers[asleep], pool.groups[asleep], 0)[1])
        pool.idle[asleep[leads > -_NEARLY_BEST]] = 0

    def _starts(self) -> tuple[Floats, Indices]:
        """The centres in use, some of them shifted at random, and random points."""
        pool, rng = self.pool, self.rng
        count = 2 * self.k + 20  # of each random kind: about two for each cluster, and more if those are few
        in_use = np.flatnonzero(rng.random(len(pool.shares)) * _SURE_SHARE < pool.shares)
        drawn = pool.shares.cumsum()[:-1].searchsorted(self.k * rng.random(count), "right")
        picks, r = rng.integers(len(self.points), size=count), self.points.shape[1]
        jumps = rng.standard_normal((count, r)) * rng.random((count, 1)) * np.sqrt(self.prices[picks, None] / r)
        return (
            np.concatenate([pool.centers[in_use], pool.centers[drawn] + jumps, self.points[picks]]),
            pool.groups[np.concatenate([in_use, drawn, drawn])],
        )

    def _are_new(self, found: Pool) -> np.ndarray:
        """Which are the first in their cell of a grid, across which a profit changes by about the softness."""
        r, pool = self.points.shape[1], self.pool
        awake = pool.idle <= _PATIENCE
        centers = np.concatenate([pool.centers[awake], found.centers])
        groups = np.concatenate([pool.groups[awake], found.groups])
        return are_new(centers, groups, np.sqrt(self.softness / r / found.masses), self.rng.random((r,)))
