"""k-means with `proof=`: count only the bounds that the checker can repeat, and report the one that the file proves."""

import math
import numbers
from pathlib import Path
from typing import Any

import numpy as np

from .._core import moments
from .._core.files import check_writable
from .._core.results import Status
from .._core.rounding import inner_tolerance
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Seed
from .._solve.ledger import Bound, Ledger
from ..proofs import checker, writer
from ..proofs._verify import dense_rows, proof_path
from ..proofs.writer import Argument, Frame, Written
from . import _engines
from ._problem import _FAR_APART, KMeansProblem
from ._search import Search
from .bounds import spectral
from .bounds.prices import Case, Priced, PriceEvidence
from .exact import engine as exact

_SOLVING = 0.6  # the share of a time limit that is not kept for writing
_AIM = 0.98  # of the tolerance, since the checker's margins are wider than the solver's
_NEGLIGIBLE_MASS = 1e-60
_MAX_REDUCED_ROWS = 600  # wide input with at most so many points is searched in their span
_MAX_SPECTRAL_PRODUCTS = 2e10
_FEW_POINTS = 32  # are enumerated first
_FIRST_NODES, _NODES_PER_SECOND, _MOST_NODES = 1 << 18, 1 << 20, 1 << 24
_SINGLE_GAP = 1e-5  # a wider gap does not feel multipliers in single precision


class _CheckableSearch(Search):
    """It ignores a bound with no evidence. The separation bound needs none but the labels, so that is done again."""

    source: tuple[Floats, Floats, Frame]  # the rows, their weights, and the way from them to the points

    def prove(self, bound: Bound) -> None:
        if (
            bound.method == "separation"
            and bound.value > self.lower_bound
            and (found := writer.separation(*self.source, self.k, self.labels))
        ):
            bound = Bound(found.argument.bound, bound.method, evidence=found)
        if bound.evidence:
            super().prove(bound)


class ProvingProblem(KMeansProblem):
    """It refuses at once what no proof can cover. `solve` also writes the file."""

    def __init__(
        self,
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
    ) -> None:
        for refused, reason in [
            (kernel is not None, "a kernel: the checker needs the rows' coordinates"),
            (not prove, "prove=False, which leaves no bound to check"),
            (delta is not None, "delta: a bound from a random sample cannot be checked"),
        ]:
            if refused:
                raise ValueError(f"proof cannot be combined with {reason}")
        self._path = Path(proof_path(proof))
        check_writable(self._path)
        self._X, self._weights = dense_rows(X), np.ones(X.shape[0]) if weights is None else weights
        self._settings: dict[str, Any] = {
            "k": k,
            "tol": tol,
            "weighted": weights is not None,
            "rng": int(rng) if isinstance(rng, numbers.Integral) else None,
        }
        super().__init__(self._X, weights, k, tol)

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
        proof, kept = None, np.flatnonzero(self.rows.masses > _NEGLIGIBLE_MASS)
        if len(kept) > self.k and self.ledger.loss > 0:
            frame = self._frame(kept)
            search = self._prove(frame, kept, solving, effort, rng)
            self.ledger.limit = Status.TIME_LIMIT if run.timed and solving.stopped else search.limit
            if (bound := search.bounds[0]).evidence:
                with Run() as unhurried:  # a run that has stopped still gets its proof
                    proof = self._written(bound, frame, search, unhurried)
                self.ledger.prove(Bound(proof.points.bound_on_rows(proof.argument.bound), bound.method))
        writer.save(
            self._path,
            self._X,
            self._weights,
            self.k,
            self.best.labels if given is None else given,
            self._settings,
            proof,
        )

    def _fit(self, run: Run, effort: float | None, rng: np.random.Generator, given: Indices | None) -> None:
        """A quick clustering, by the means that cope with any rows. A bound met on the way is forgotten."""
        quick = run.part(0.4)
        quick.timed = False
        super().solve(quick, effort and effort / 3, rng, prove=False, given=given)
        old, self.ledger = self.ledger, Ledger(self.ledger.name, self.ledger.tol)
        self.ledger.target = old.target
        self.ledger.record(old.loss)

    def _frame(self, kept: Indices) -> Frame:
        rows, merged = self.rows, np.full(len(self._X), -1)
        merged[rows.counted] = np.arange(rows.size)[rows.point_of]
        distinct = self._X[rows.row_of][kept]
        origin = distinct[0] + rows.masses[kept] @ (distinct - distinct[0])
        distinct -= origin
        exponent = math.frexp(np.abs(distinct).max())[1]
        wide = len(kept) < distinct.shape[1] and len(kept) <= _MAX_REDUCED_ROWS
        axes = np.linalg.qr(np.ldexp(distinct, -exponent).T)[0] if wide else np.empty((len(origin), 0))
        if wide:
            exponent += math.frexp(np.abs(np.ldexp(distinct, -exponent) @ axes).max())[1]
        return Frame(merged, origin, exponent, axes).ordered(kept)

    def _prove(self, frame: Frame, kept: Indices, run: Run, effort: float | None, rng: np.random.Generator) -> Search:
        points, k = frame.points(self._X, self._weights), self.k
        (n, r), scale = points.coordinates.shape, math.ldexp(1.0, frame.exponent)
        search = _CheckableSearch(
            points.coordinates, points.masses, k, _AIM * inner_tolerance(self.ledger.tol), rng, unit=scale * scale
        )
        search.keeps_evidence, search.source = True, (self._X, self._weights, frame)
        search.target = None if self.ledger.target is None else self.ledger.target / scale / scale
        search.floor = _FAR_APART**4 * float(points.masses @ moments.squared_norms(points.coordinates))
        search.offer(self.best.labels[self.rows.row_of][kept])
        if k == 1 or (k <= r <= checker.MAX_ORDER and r * r * (n + 10 * r) <= _MAX_SPECTRAL_PRODUCTS):
            argument = writer.spectral(points, k)
            search.prove(
                Bound(
                    argument.bound, "variance" if k == 1 else spectral.METHOD, evidence=Written(frame, points, argument)
                )
            )
        if k > 1 and n <= _FEW_POINTS and not search.done:
            self._enumerate(frame, search, _FIRST_NODES, run)
        if k > 1 and r == 1 and not search.done:
            self._prove_line(frame, search, run)
        elif k > 1 and not search.done:
            small = n <= checker.MAX_ENUMERATED
            _engines.solve(search, run.part(0.7 if small else 1.0), effort)
            if small and not (search.done or run.stopped):
                nodes = _MOST_NODES if effort is None else min(effort * _NODES_PER_SECOND, _MOST_NODES)
                self._enumerate(frame, search, int(nodes), run)
        labels = np.zeros(self.rows.size, np.intp)
        labels[kept] = search.labels
        self._offer(labels, run)
        return search

    def _enumerate(self, frame: Frame, search: Search, most: int, run: Run) -> None:
        """The points that are farthest apart go first, where they prune the most."""
        order = [int(moments.squared_norms(search.points).argmax())]
        distances = np.full(len(search.points), np.inf)
        while len(order) < len(distances):
            distances = np.minimum(distances, moments.squared_norms(search.points - search.points[order[-1]]))
            distances[order] = -1
            order.append(int(distances.argmax()))
        frame = frame.ordered(np.array(order))
        points = frame.points(self._X, self._weights)
        argument, labels = writer.enumeration(points, self.k, min(search.tol, 1e-9), most, run.stop)
        search.offer(labels[np.argsort(order)])
        search.prove(Bound(argument.bound, "enumeration", evidence=Written(frame, points, argument)))

    def _prove_line(self, frame: Frame, search: Search, run: Run) -> None:
        """What one more cluster would save is a penalty under which k are best."""
        points, weights, k = search.points, search.weights, self.k
        if search.target is not None or search.tol > 1e-6:
            search.offer(exact.solve(points, weights, k, 0.0, run, math.inf)[0])
        order = np.argsort(points[:, 0])
        more = exact.solve(points[order], weights[order], k + 1, 0.0, run, math.inf)[1].value
        frame = frame.ordered(order)
        ascending = frame.points(self._X, self._weights)
        argument = writer.line(ascending, k, max(search.loss - more, 0.0))
        search.prove(Bound(argument.bound, "dynamic programming", evidence=Written(frame, ascending, argument)))

    def _written(self, bound: Bound, frame: Frame, search: Search, run: Run) -> Written:
        """The arrays for an engine's evidence."""
        evidence = bound.evidence
        if isinstance(evidence, PriceEvidence):
            frame = frame.ordered(evidence.layout.order).turned(evidence.layout.plan.axes)
            points = frame.points(self._X, self._weights)
            return Written(frame, points, _by_prices(evidence.root, points, self.k, run))
        if isinstance(evidence, Written):
            return evidence
        points = frame.points(self._X, self._weights)
        single = search.gap > _SINGLE_GAP and max(block.multipliers.max() for block in evidence) > 1e-20
        return Written(frame, points, writer.semidefinite(points, self.k, evidence, np.float32 if single else float))


def _bound_of(case: Case) -> float:
    own = case.priced.bound if case.priced else 0.0
    return max(own, min(map(_bound_of, case.children))) if case.children else own


def _by_prices(root: Case, points: checker.Points, k: int, run: Run) -> Argument:
    """Branch no further than the weakest case needs. The others can then afford higher ceilings, and smaller trees."""
    target, stack = _bound_of(root), [root]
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
    thresholds = [leaf.ceilings + (leaf.bound - target) / k for leaf in leaves]
    if not boxes and leaves[0].by_pairs:
        return writer.pairs(points, k, leaves[0].prices, float(thresholds[0][0]), run.stop)
    return writer.boxes(points, k, steps, boxes, [leaf.prices for leaf in leaves], thresholds, run.stop)
