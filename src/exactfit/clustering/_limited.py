"""k-means within limits on the clusters' sizes, on a user's rows. Equal rows may have to part, so none are merged.

The same problem without limits goes first. Its bound holds within any limits, its fit is a good start, and if that fit
meets the limits then nothing more may be needed.
"""

import math
import time
from typing import Any, Self

import numpy as np

from .._core import moments
from .._core.rows import Rows, rows_of
from .._core.run import Run
from .._core.span import Span
from .._core.types import Floats, Indices
from . import _engines
from ._problem import Clustering, KMeansProblem, explicit_problem
from ._search import KMeansSearch
from .sizes import breeding
from .sizes.assignment import frame_of
from .sizes.descent import Descent, Points
from .sizes.limits import Limits, Sizes, sizes_of, unmet

_FREE_FIT = 0.25  # the share of the budget, and of the time, for the first fit without limits
# The share of what is then left for the bound without limits: by whether that fit meets the limits, and whether there
# is a bound that uses them. Where they bind, a bound without them is some tens of per cent low.
_FREE_PROOF = {(True, False): 1.0, (True, True): 0.5, (False, False): 0.6, (False, True): 0.05}
_ROUGH_TOL = 0.01  # is enough for a bound that another should pass
_DISTORTION = 1e-6  # more than a search's coordinates change a loss by, unless gaps were closed


class LimitedProblem(KMeansProblem):
    """`problem_within` makes one. Its labels meet the limits, and need not be the rows' nearest centres."""

    limits: Limits
    sizes: Sizes  # of the rows that count
    free: KMeansProblem  # without the limits
    _counted_weights: Floats  # as given

    def limit_to(self, limits: Limits, weights: Floats | None, free: KMeansProblem) -> Self:
        self.limits, self.free = limits, free
        self._counted_weights = np.ones(self.rows.size) if weights is None else weights[self.rows.counted]
        self.sizes = sizes_of(limits, self._counted_weights, self.k)
        return self

    def with_k(self, k: int) -> Self:
        other = super().with_k(k)
        other.free = self.free.with_k(k)
        other.sizes = sizes_of(self.limits, self._counted_weights, k)
        return other

    def solve(
        self,
        run: Run,
        effort: float | None,
        rng: np.random.Generator,
        *,
        prove: bool = True,
        given: Indices | None = None,
        delta: float | None = None,
    ) -> None:
        limit = self.work + _engines.budget_of(effort, run)
        if given is not None:
            self._refuse_unless_met(given)
            self._take_given(given, run)
        glance = run.part(_FREE_FIT)
        glance.timed = False
        self._solve_free(glance, _FREE_FIT * min(limit - self.work, run.remaining), rng, prove=False)
        share = self._free_share() if prove else float(self._free_fit_is_allowed)
        if (prove or (run.timed and share)) and not self.ledger.done:
            self._solve_free(run.part(share), share * max(limit - self.work, 0.0), rng, prove=prove, delta=delta)
        if share == 1 and self._free_fit_is_allowed:
            self.ledger.limit = self.free.ledger.limit
            return
        try:
            super().solve(run, max(limit - self.work, 0.0), rng, prove=prove)
        except _engines.NothingFound as failure:
            raise self._failure(run, proven=failure.proven) from None

    def descend(self, run: Run, effort: float, rng: np.random.Generator, centers: Floats | None) -> None:
        if self.k == 1 or self.k >= self.rows.size:  # there is nothing to choose
            self._offer(np.arange(self.rows.size) % self.k, run)
            return
        free = self.free
        free.descend(run.part(_FREE_FIT), _FREE_FIT * effort, rng, centers)
        self.work += free.work
        start = breeding.Start(free.best.model, free.best.labels[self.rows.counted])
        found = breeding.first_fit(self._points(), [start], rng, run, max(effort - free.work, 0.0), thorough=run.timed)
        self.work += found.work
        self._offer(found.fit.labels, run)
        if self.ledger.loss == math.inf:
            raise self._failure(run, proven=False)
        self.ledger.limit = _engines.limit_of(found, run)

    def start_from(self, centers: Floats, run: Run) -> None:
        centers = centers[np.minimum(np.arange(self.k), len(centers) - 1)]
        if 1 < self.k < self.rows.size:
            descent = Descent(self._points(), np.random.default_rng(0), run, 0.0)
            self._offer(descent.from_centers(centers).labels, run)
            self.work += descent.work

    def _points(self) -> Points:
        """The rows as they are."""
        X = self.rows.X if isinstance(self.rows.counted, slice) else self.rows.X[self.rows.counted]
        return Points(X, self.rows.masses, self.sizes, frame_of(X))

    @property
    def _free_fit_is_allowed(self) -> bool:
        return self.sizes.allow(self.free.best.labels[self.rows.counted])

    def _free_share(self) -> float:
        """Also sets how tight the bound without limits need be."""
        is_allowed, has_bound = self._free_fit_is_allowed, self._has_own_bound()
        self.free.ledger.tol = max(self.ledger.tol, _ROUGH_TOL if has_bound and not is_allowed else 0.0)
        return _FREE_PROOF[is_allowed, has_bound]

    def _has_own_bound(self) -> bool:
        return _engines.can_use_limits(self.rows.size, self.rows.X.shape[1])

    def _solve_free(self, run: Run, effort: float, rng: np.random.Generator, **options: Any) -> None:
        free, before = self.free, self.free.work
        free.hints = self.hints
        KMeansProblem.solve(free, run, effort, rng, **options)
        self.work += free.work - before
        self._offer(free.best.labels[self.rows.counted], run)
        for bound in free.ledger.bounds:
            self.ledger.prove(bound)

    def _refuse_unless_met(self, labels: Indices) -> None:
        counted = labels[self.rows.counted]
        violations = self.sizes.violations(self.sizes.of(counted))
        if violations.any():
            held = np.bincount(counted, self._counted_weights, self.k)
            raise ValueError(
                f"labels breaks {self.limits}: the sizes of its {self.k:,} clusters are from {held.min():.12g} "
                f"to {held.max():.12g}"
            )

    def _failure(self, run: Run, *, proven: bool) -> BaseException:
        if run.stop.error is not None:
            return run.stop.error
        if proven:
            return unmet(self.limits, self.k, "every way to share out the rows was tried, and a row is never split")
        return ValueError(
            f"the search found no {self.k:,} clusters that meet {self.limits}, though some may exist. A row is never "
            "split, so unequal weights need some room: widen the limits, or raise work_limit or time_limit"
        )

    def _solve_exactly(self, run: Run, effort: float) -> None:
        """Those engines know no limits."""

    def _gap_width(self) -> float:
        """A row may have to go past nearer centres, so the gaps are too wide for even the lightest to cross."""
        return 4 * math.sqrt(self.best.loss) / math.sqrt(self.rows.masses.min())

    def _new_search(self, span: Span, rng: np.random.Generator, *, gaps_closed: bool) -> KMeansSearch:
        search = super()._new_search(span, rng, gaps_closed=gaps_closed)
        search.sizes = self.sizes
        search.free_labels = self.free.best.labels[self.rows.counted]
        search.hints = None
        if not gaps_closed:  # so that the engines know what there is to beat
            known = self.ledger.bounds[0]
            search.prove(known._replace(value=span.distortion.bound(known.value / search.unit) * (1 - _DISTORTION)))
        return search

    def _offer(self, point_labels: Indices, run: Run) -> None:
        if self.sizes.allow(point_labels):
            super()._offer(point_labels, run)

    def _as_returned(self, found: Clustering, run: Run) -> Clustering:
        return found._replace(loss=moments.cost(self.rows.X, self.rows.weights, found.labels, found.model))


def unmerged_rows(X: Any, weights: Floats | None) -> Rows:
    """It refuses a weight that is too light to be a share of the total, since a size must count it."""
    rows = rows_of(X, weights, merge=False)
    if weights is not None and rows.size < np.count_nonzero(weights):
        raise ValueError("the weights range too widely for limits on sizes: some are lost beside their sum")
    return rows


def problem_within(
    limits: Limits | None, X: Any, weights: Floats | None, k: int, tol: float, *, merge: bool = True
) -> KMeansProblem:
    """`explicit_problem`, within these limits if there are any."""
    started = time.perf_counter()
    free = explicit_problem(X, weights, k, tol, merge=merge)
    if limits is None:
        return free
    return LimitedProblem(unmerged_rows(X, weights), k, tol, started).limit_to(limits, weights, free)
