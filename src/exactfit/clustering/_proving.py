"""k-means with `proof=`: count only the bounds that the checker can repeat, and report the one that the file proves."""

import math
import numbers
import time
from pathlib import Path
from typing import Any

import numpy as np

from .._core import moments
from .._core.files import write_or_rescue
from .._core.results import Status
from .._core.rounding import inner_tolerance
from .._core.rows import Rows
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Seed
from .._solve.ledger import Bound, Ledger
from ..proofs import checker, writer
from ..proofs._verify import dense_rows, proof_path
from ..proofs.writer import Frame, Written
from . import _engines
from ._limited import LimitedProblem, unmerged_rows
from ._problem import KMeansProblem, kmeans_rows
from ._search import KMeansSearch
from .bounds import spectral
from .bounds.branching import MAX_LIMITED_ROWS
from .bounds.prices import Case, Priced, PriceEvidence
from .exact import engine as exact
from .sizes.limits import Limits

_SOLVING = 0.6  # the share of a time limit that is not kept for writing, which repeats the last pricing on one thread
_FITTING = 0.4  # the share of that, or of the work, for the first clustering
_BEFORE_ENUMERATION = 0.7  # the engines' share of the time left, where enumeration can follow
_AIM = 0.98  # of the tolerance, since the checker's margins are wider than the solver's
_NEGLIGIBLE_MASS = 1e-60  # a lighter point is left out, well before the checker's products of masses underflow
_UNRESOLVED = 1e-24  # a loss below this share of the variance is within the checker's margins, so the search stops
_MAX_REDUCED_ROWS = 600  # wide input with at most so many points is searched in their span, found in n^2 m work
_MAX_SPECTRAL_PRODUCTS = 2e10  # about a second, which no limit can interrupt
_FEW_POINTS = 32  # are enumerated first, since that often ends the search before an engine has set itself up
_FIRST_NODES = 1 << 18  # for that try
_NODES_PER_SECOND = 1 << 20  # of the work limit, for the last try
_MOST_NODES = 1 << 24  # which keeps the checker to some seconds
_SINGLE_GAP = 1e-5  # a wider gap does not feel multipliers in single precision
_LEAST_SINGLE = 1e-20  # smaller multipliers could underflow there


class _CheckableSearch(KMeansSearch):
    """It ignores a bound with no evidence. The separation bound needs none but the labels, so that is done again."""

    source: tuple[Floats, Floats, Frame]  # the rows, their weights, and the way from them to the points

    def prove(self, bound: Bound) -> None:
        if bound.method == "separation" and bound.value > self.lower_bound:
            written = writer.separation(*self.source, self.k, self.labels)
            if written:
                bound = Bound(written.argument.bound, bound.method, evidence=written)
        if bound.evidence:
            super().prove(bound)


def proving_problem(
    X: Any,
    weights: Floats | None,
    k: int,
    tol: float,
    proof: Any,
    *,
    rng: Seed,
    kernel: Kernel = None,
    prove: bool = True,
    delta: float | None = None,
    limits: Limits | None = None,
) -> "ProvingProblem":
    """It refuses at once what no proof can cover."""
    for refused, reason in [
        (kernel is not None, "a kernel: the checker needs the rows' coordinates"),
        (not prove, "prove=False, which leaves no bound to check"),
        (delta is not None, "delta: a bound from a random sample cannot be checked"),
    ]:
        if refused:
            raise ValueError(f"proof cannot be combined with {reason}")
    path = Path(proof_path(proof))
    writer.check_destination(path)
    X = dense_rows(X)
    settings = {
        "k": k,
        "tol": tol,
        "weighted": weights is not None,
        "rng": int(rng) if isinstance(rng, numbers.Integral) else None,
    }
    started = time.perf_counter()
    rows = kmeans_rows(X, weights)
    given_weights = np.ones(len(X)) if weights is None else weights
    options: dict[str, Any] = {"weights": given_weights, "path": path, "settings": settings}
    free = ProvingProblem(rows, k, tol, started, **options)
    if limits is None:
        return free
    return LimitedProvingProblem(unmerged_rows(X, weights), k, tol, started, **options).limit_to(limits, weights, free)


class ProvingProblem(KMeansProblem):
    """`solve` also writes the file, which records the `weights` as given and the call's `settings`."""

    def __init__(
        self, rows: Rows, k: int, tol: float, started: float, *, weights: Floats, path: Path, settings: dict[str, Any]
    ) -> None:
        super().__init__(rows, k, tol, started)
        self._weights = weights
        self._path = path
        self._settings = settings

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
        seconds = run.remaining
        self._settings |= {
            "call": "kmeans" if given is None else "certify",
            "work_limit": run.work_limit,
            "time_limit": round(seconds, 2) if math.isfinite(seconds) else None,
        }
        run.hold_blas()
        solving = run.part(_SOLVING)
        self._fit(solving, effort, rng, given)
        proof = self.proof(run, solving, effort, rng)
        labels = self.best.labels if given is None else given
        contents = self.rows.X, self._weights, self.k, labels, self._settings, proof, self.limits
        try:
            write_or_rescue(self._path, lambda path: writer.save(path, *contents))
        except OSError as error:
            run.fail_at_finish(error)

    def proof(self, run: Run, solving: Run, effort: float | None, rng: np.random.Generator) -> Written | None:
        """Search, and give the ledger the bound that the file will prove. None is for a bound of zero."""
        kept = self._kept_points()
        if len(kept) <= self.k or self.ledger.loss == 0:
            return None
        frame = self._frame(kept)
        is_wide = len(kept) < self.rows.X.shape[1] and len(kept) <= _MAX_REDUCED_ROWS
        searched = frame.spanned(self.rows.X, self._weights) if is_wide else frame
        search = self._prove(frame, searched, kept, solving, effort, rng)
        self.ledger.limit = Status.TIME_LIMIT if run.timed and solving.stopped else search.limit
        bound = search.bounds[0]
        if not bound.evidence:
            return None
        with Run() as unhurried:  # a run that has stopped still gets its proof
            proof = self._written(bound.evidence, frame, searched, search.gap, unhurried)
        self.ledger.prove(Bound(proof.points.bound_on_rows(proof.argument.bound), bound.method))
        return proof

    def _fit(self, run: Run, effort: float | None, rng: np.random.Generator, given: Indices | None) -> None:
        """A quick clustering, by the means that cope with any rows. A bound met on the way is forgotten."""
        quick = run.part(_FITTING)
        quick.timed = False
        super().solve(quick, effort and effort * _FITTING, rng, prove=False, given=given)
        self.forget_bounds()

    def forget_bounds(self) -> None:
        old = self.ledger
        self.ledger = Ledger(old.name, old.tol)
        self.ledger.target = old.target
        self.ledger.record(old.loss)

    def _kept_points(self) -> Indices:
        """The points that count, shuffled by their places in X.

        `Rows` orders them by a hash of their values. A file that showed that order would tell part of each row's hash.
        """
        kept = np.flatnonzero(self.rows.masses > _NEGLIGIBLE_MASS)
        places = np.arange(len(self.rows.X))[self.rows.row_of][kept]
        return np.random.default_rng(0).permutation(kept[np.argsort(places)])

    def _frame(self, kept: Indices) -> Frame:
        """In the rows' own columns, scaled so that no point is farther than 1 from the origin on any axes."""
        rows = self.rows
        merged = np.full(len(self.rows.X), -1)
        merged[rows.counted] = np.arange(rows.size)[rows.point_of]
        merged = Frame(merged, 0).ordered(kept).merged
        offsets = self.rows.X[merged >= 0] - checker.origin_of(self.rows.X, self._weights, merged)
        exponent = math.frexp(np.abs(offsets).max())[1]  # first this, so that the squares cannot underflow
        radius = math.sqrt(checker.squares(np.ldexp(offsets, -exponent)).max())
        return Frame(merged, exponent + math.frexp(radius)[1])

    def _prove(
        self, frame: Frame, searched: Frame, kept: Indices, run: Run, effort: float | None, rng: np.random.Generator
    ) -> KMeansSearch:
        """The search works in `searched`, which is `frame` on fewer axes if the rows are wide."""
        points, k = self._points_in(searched), self.k
        n, r = points.coordinates.shape
        scale = math.ldexp(1.0, frame.exponent)
        tol = _AIM * inner_tolerance(self.ledger.tol)
        search = _CheckableSearch(points.coordinates, points.masses, k, tol, rng, unit=scale * scale)
        search.keeps_evidence = True
        search.source = self.rows.X, self._weights, frame
        search.target = None if self.ledger.target is None else self.ledger.target / scale / scale
        search.floor = _UNRESOLVED * float(points.masses @ moments.squared_norms(points.coordinates))
        self._prepare(search, kept)
        spectral_is_cheap = r <= checker.MAX_ORDER and r * r * (n + 10 * r) <= _MAX_SPECTRAL_PRODUCTS
        if k == 1 or (k <= r and spectral_is_cheap):
            written = Written(searched, points, writer.spectral(points, k))
            search.prove(Bound(written.argument.bound, "variance" if k == 1 else spectral.METHOD, evidence=written))
        if k > 1 and n <= _FEW_POINTS and not search.done:
            self._enumerate(frame, search, _FIRST_NODES, run)
        if k > 1 and r == 1 and self.limits is None and not search.done:
            self._prove_line(frame, points, search, run)
        elif k > 1 and not search.done:
            small = n <= checker.MAX_ENUMERATED
            self.work += _engines.solve(search, run.part(_BEFORE_ENUMERATION if small else 1.0), effort)
            if small and not (search.done or run.stopped):
                nodes = _MOST_NODES if effort is None else min(effort * _NODES_PER_SECOND, _MOST_NODES)
                self._enumerate(frame, search, int(nodes), run)
        labels = np.zeros(self.rows.size, np.intp)
        labels[kept] = search.labels
        self._offer(labels, run)
        return search

    def _points_in(self, frame: Frame) -> checker.Points:
        return frame.points(self.rows.X, self._weights)

    def _prepare(self, search: KMeansSearch, kept: Indices) -> None:
        search.offer(self.best.labels[self.rows.row_of][kept])

    def _enumerate(self, frame: Frame, search: KMeansSearch, most: int, run: Run) -> None:
        order = writer.farthest_first(search.points)
        frame = frame.ordered(order)
        points = self._points_in(frame)
        known = math.inf if self.limits is None else (1 + 1e-9) * search.loss
        found = writer.enumerated(points, self.k, min(search.tol, 1e-9), most, run.stop, known)
        if found.labels is not None:
            search.offer(found.labels[np.argsort(order)])
        argument = writer.enumeration(found, "enumeration" if self.limits is None else "enumeration within limits")
        search.prove(Bound(argument.bound, "enumeration", evidence=Written(frame, points, argument)))

    def _prove_line(self, frame: Frame, points: checker.Points, search: KMeansSearch, run: Run) -> None:
        """What one more cluster would save is a penalty under which k are best."""
        x, weights, k = search.points, search.weights, self.k
        if search.target is not None or search.tol > 1e-6:  # the first clustering may not be the optimum
            search.offer(exact.solve(x, weights, k, 0.0, run, math.inf)[0])
        with_one_more = exact.solve(x, weights, k + 1, 0.0, run, math.inf)[1].value
        argument = writer.line(points, k, max(search.loss - with_one_more, 0.0))
        search.prove(Bound(argument.bound, "dynamic programming", evidence=Written(frame, points, argument)))

    def _written(self, evidence: Any, frame: Frame, searched: Frame, gap: float, run: Run) -> Written:
        """The arrays for an engine's evidence."""
        if isinstance(evidence, Written):
            return evidence
        if isinstance(evidence, PriceEvidence):
            return self._by_prices(evidence, frame, searched, run)
        points = self._points_in(frame)
        single = gap > _SINGLE_GAP and max(block.multipliers.max() for block in evidence) > _LEAST_SINGLE
        dtype = np.float32 if single else float
        if self.limits is not None:
            return Written(frame, points, writer.limited_semidefinite(points, self.k, evidence[0], dtype))
        return Written(frame, points, writer.semidefinite(points, self.k, evidence, dtype))

    def _by_prices(self, evidence: PriceEvidence, frame: Frame, searched: Frame, run: Run) -> Written:
        """Branch no further than the weakest case needs. The others can then afford higher ceilings and less work."""
        X, weights, k = self.rows.X, self._weights, self.k
        target = _bound_of(evidence.root)
        steps, boxes, leaves = _pruned(evidence.root, target)
        thresholds = [leaf.ceilings + (leaf.bound - target) / k for leaf in leaves]
        order = evidence.layout.order
        if not boxes and leaves[0].by_pairs:  # they need only distances, and prices that hold on some axes hold on all
            frame = frame.ordered(order)
            points = frame.points(X, weights)
            return Written(frame, points, writer.pairs(points, k, leaves[0].prices, float(thresholds[0][0]), run.stop))
        # Boxes do not need the layout's order, which would tell where each row lies.
        frame = searched.ordered(np.sort(order)).turned(X, weights, evidence.layout.strategy.axes)
        points = frame.points(X, weights)
        prices = [leaf.prices[np.argsort(order)] for leaf in leaves]
        return Written(frame, points, writer.boxes(points, k, steps, boxes, prices, thresholds, run.stop))


class LimitedProvingProblem(ProvingProblem, LimitedProblem):
    """The file has the better of two proofs: one that ignores the limits, and one that uses them."""

    free: ProvingProblem

    def proof(self, run: Run, solving: Run, effort: float | None, rng: np.random.Generator) -> Written | None:
        free, budget = self.free, _engines.budget_of(effort, solving)
        free.forget_bounds()
        share, before = self._free_share(), free.work
        written = free.proof(run, solving.part(share), share * budget if budget < math.inf else None, rng)
        self._offer(free.best.labels[self.rows.counted], run)
        self.ledger.prove(free.ledger.bound)
        self.ledger.limit = free.ledger.limit
        is_whole = len(self._kept_points()) == self.rows.size  # else the checker could not count the sizes
        if self.ledger.done or not is_whole or (share == 1 and self._free_fit_is_allowed):
            return written
        left = max(budget - (free.work - before), 0.0) if budget < math.inf else None
        own = super().proof(run, solving, left, rng)
        return own if own and self.ledger.lower_bound > free.ledger.lower_bound else written

    def _has_own_bound(self) -> bool:
        return self.rows.size <= MAX_LIMITED_ROWS

    def _points_in(self, frame: Frame) -> checker.Points:
        sizes = checker.allowed_sizes(self._weights, *self.limits)
        return checker.within_limits(super()._points_in(frame), frame.merged, self._weights, self.k, *sizes)

    def _prepare(self, search: KMeansSearch, kept: Indices) -> None:
        search.sizes = self.sizes._replace(units=self.sizes.units[kept])
        super()._prepare(search, kept)


def _bound_of(case: Case) -> float:
    own = case.priced.bound if case.priced else 0.0
    return max(own, min(map(_bound_of, case.children))) if case.children else own


def _pruned(root: Case, target: float) -> tuple[list[int], list[Floats], list[Priced]]:
    """The steps and boxes of the branches, depth first, down to the cases that reach `target`; and those cases."""
    stack = [root]
    steps: list[int] = []
    boxes: list[Floats] = []
    leaves: list[Priced] = []
    while stack:
        case = stack.pop()
        if case.priced and case.priced.bound >= target:
            steps.append(-1)
            leaves.append(case.priced)
        else:
            assert case.branch is not None
            steps.append(case.branch[0])
            boxes.append(case.branch[1])
            stack += case.children[::-1]
    return steps, boxes, leaves
