"""What the parts of the price engine share: the search, its layout, and the account of effort."""

import numpy as np

from ..._core.run import Run
from ..._core.types import Floats
from ...kernels import nearest_center
from .. import _moments, heuristic
from .._search import Search
from ..heuristic._hartigan import merged
from ._layout import Layout, Summary


class Job:
    def __init__(self, search: Search, layout: Layout, run: Run) -> None:
        self.search, self.layout, self.run = search, layout, run
        self.spent = self.limit = 0.0  # nominal seconds
        self.pricing_cost = 0.0  # of the last exact pricing, or its forecast if it was dropped
        self._labels, self._loss = search.labels[:0], 0.0

    def resume(self, run: Run, effort: float) -> None:
        self.run, self.limit = run, self.spent + effort

    @property
    def left(self) -> float:
        return min(self.limit - self.spent, self.run.remaining * self.run.threads)

    @property
    def loss(self) -> float:
        """The incumbent's loss on the layout's axes: no bound there can be higher."""
        if self._labels is not self.search.labels:
            self._labels, self._loss = self.search.labels, self.layout.loss_of(self.search)
        return self._loss

    @property
    def needed(self) -> float:
        """The bound on the layout's points that ends the search, or failing that the highest worth working for."""
        return min(self.layout.needed_for(self.search.needed), self.loss * (1 - max(self.search.tol / 100, 1e-10)))

    def round_off(self, centers: Floats, shares: Floats, masses: Floats, summary: Summary) -> None:
        """Offer the clustering that comes of merging a fractional choice of centres down to k."""
        search, run, used = self.search, self.run, (shares > 1e-3) & (masses > 0)
        if np.count_nonzero(used) < search.k:
            return
        centers, masses = centers[used], (shares * masses)[used]
        owners = merged(centers.copy(), masses.copy(), search.k, run.stop)
        centers = _moments.means(centers, masses, owners, search.k)[1]
        self.spent += 2e-4 + 3e-9 * len(masses) ** 2 + 1e-9 * summary.points.size * search.k
        if summary.points is not self.layout.points:
            distances = nearest_center(summary.points, centers, n_jobs=run.threads)[1]
            if (summary.weights * distances).sum() + 0.9 * summary.lost > self.loss:
                return
            self.spent += 1e-7 * len(search.points)
        labels = nearest_center(search.points, centers @ self.layout.axes.T, n_jobs=run.threads)[0]
        heuristic.polish(search, run, labels)
