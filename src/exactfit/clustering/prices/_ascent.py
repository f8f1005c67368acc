"""Raise the prices: ascend a smooth model over a pool of centres, refresh the pool, and cool as it settles."""

import numpy as np

from ..._core.parallel import chunks
from ..._core.run import Run
from ..._core.types import Floats
from ._cloud import Cloud, climb
from ._model import Model
from ._work import SECONDS_PER_WORK

_SPREAD = 2.0  # a cluster's mass times its points' temperature, over the pool's temperature
_TRUST = 7.0  # how many of its temperatures a price may move in one round
_EVALUATIONS = 35  # of the model in one round
_CLIMB_STEPS = 12
_CLIMB_PRECISION = 0.02  # in pool temperatures, like the next
_NEARLY_BEST = 4.0  # a centre whose gain is this close to the best joins the model
_PATIENCE = 6  # rounds without a share, after which a centre leaves the model
_MAX_ROUNDS = 40  # at one softness


class Ascent:
    """`softness` is the pool's temperature, in units of a cluster's gain. `masses` is that of each point's cluster."""

    def __init__(self, points: Floats, weights: Floats, k: int, prices: Floats, masses: Floats, centers: Floats,
                 softness: float, rng: np.random.Generator) -> None:
        self.points, self.weights, self.k, self.rng = points, weights, k, rng
        self.prices, self.masses, self.softness = prices, masses, softness
        self.cloud = Cloud(points, weights)
        self.centers = centers
        self.shares = np.ones(len(centers))  # the k centres, shared out over the pool
        self.idle = np.zeros(len(centers), np.intp)  # rounds since each centre had a share
        self.gain = np.inf  # the greatest found under these prices
        self.smooth_gain = -np.inf  # the pool's greatest, before it was refreshed
        self.violation = np.inf  # how far the new centres beat that, in pool temperatures
        self.rise = np.inf  # of the smooth bound in the last round, in pool temperatures for each cluster
        self.rounds = 0  # at this softness
        self.spent = 0.0  # nominal seconds

    @property
    def temperatures(self) -> Floats:
        return _SPREAD * self.softness / self.masses

    @property
    def estimate(self) -> float:
        """The bound that these prices would give if the pool missed nothing."""
        return float((self.weights * self.prices).sum()) - self.k * self.gain

    @property
    def settled(self) -> bool:
        return (self.violation < 1 and self.rise < 0.04 * (1 + self.rounds / 5)) or self.rounds > _MAX_ROUNDS

    def cool(self, factor: float) -> None:
        self.softness, self.rounds, self.rise = self.softness * factor, 0, np.inf

    def step(self, run: Run) -> None:
        """One round, which changes nothing if the run stops."""
        awake = self.idle <= _PATIENCE
        model = Model(self.cloud, self.centers[awake], self.prices, self.temperatures, _TRUST, self.softness, self.k,
                      run.stop)
        prices = np.maximum(model.ascend(_EVALUATIONS, run.stop), 0)
        if run.stopped:
            return
        self.prices, self.gain, self.smooth_gain = prices, -np.inf, float(model.gains.max())
        self.rise, self.rounds = model.rise / (self.k * self.softness), self.rounds + 1
        self.spent += 2 * SECONDS_PER_WORK * model.work + 3e-4
        self.shares = np.zeros(len(awake))
        self.shares[awake] = model.shares
        self.idle = np.where(self.shares > 1e-3, 0, self.idle + 1)
        self.violation = -np.inf
        self._wake(run)
        self.explore(self._starts(), run)

    def explore(self, starts: Floats, run: Run) -> None:
        """Climb from these centres, and add the peaks to the pool."""
        centers, smooth_gains, masses = self._climb(starts, _CLIMB_STEPS, run)
        order = np.argsort(-smooth_gains, kind="stable")
        order = order[(smooth_gains[order] > self.smooth_gain - _NEARLY_BEST * self.softness) & (masses[order] > 0)]
        fresh = centers[order][self._are_new(centers[order], masses[order])]
        self.centers = np.concatenate([self.centers, fresh])
        self.shares = np.concatenate([self.shares, np.zeros(len(fresh))])
        self.idle = np.concatenate([self.idle, np.zeros(len(fresh), np.intp)])

    def _climb(self, starts: Floats, steps: int, run: Run) -> tuple[Floats, Floats, Floats]:
        if not len(starts):
            return starts, np.empty(0), np.empty(0)
        temperatures, precision = self.temperatures, _CLIMB_PRECISION * self.softness
        parts = chunks(len(starts), max(20_000_000 // (self.points.size * (steps + 1)), 4))
        climbs = run.map(lambda part: climb(self.cloud, self.prices, temperatures, starts[part], precision, steps,
                                            run.stop), parts)
        centers, peaks = (np.concatenate([done[j] for done in climbs]) for j in range(2))
        self.spent += SECONDS_PER_WORK * sum(done[2] for done in climbs)
        smooth_gains, gains, masses = peaks.T
        self.gain = max(self.gain, float(gains.max()))
        self.violation = max(self.violation, (smooth_gains.max() - self.smooth_gain) / self.softness)
        return centers, smooth_gains, masses

    def _wake(self, run: Run) -> None:
        """Bring back the idle centres that the new prices favour, and forget those idle for longest."""
        capacity = np.count_nonzero(self.idle <= _PATIENCE) + 40 * self.k + 500
        kept = np.sort(np.argsort(self.idle, kind="stable")[:capacity])
        self.centers, self.shares, self.idle = self.centers[kept], self.shares[kept], self.idle[kept]
        asleep = np.flatnonzero(self.idle > _PATIENCE)
        smooth_gains = self._climb(self.centers[asleep], 0, run)[1]
        self.idle[asleep[smooth_gains > self.smooth_gain - _NEARLY_BEST * self.softness]] = 0

    def _starts(self) -> Floats:
        """The centres in use, some of them shifted at random, and random points."""
        rng, count = self.rng, 2 * self.k + 20
        in_use = self.centers[rng.random(len(self.shares)) * 0.1 < self.shares]
        origins = self.centers[rng.choice(len(self.shares), count, p=self.shares / self.shares.sum())]
        picks = rng.integers(len(self.points), size=count)
        jumps = rng.standard_normal(origins.shape) * np.sqrt(self.prices[picks, None] / origins.shape[1])
        return np.concatenate([in_use, origins + jumps * rng.random((count, 1)), self.points[picks]])

    def _are_new(self, centers: Floats, masses: Floats) -> np.ndarray:
        """Which are the first in their cell of a grid, across which a gain changes by about the softness."""
        exponents = np.round(np.log2(self.softness / masses / centers.shape[1]) / 2)
        awake, mixer = self.centers[self.idle <= _PATIENCE], self.rng.random(centers.shape[1])
        fresh = np.zeros(len(centers), bool)
        for exponent in np.unique(exponents):
            group = np.flatnonzero(exponents == exponent)
            cells = np.floor(np.concatenate([awake, centers[group]]) * 2.0**-exponent + mixer)
            first = np.unique((cells * mixer).sum(axis=1), return_index=True)[1] - len(awake)
            fresh[group[first[first >= 0]]] = True
        return fresh
