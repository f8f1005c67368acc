"""Choose the scale and the witnesses for `dimension_test`, on the training rows. Nothing here affects validity.

The estimate comes first. Without a given scale, shapes of its dimension are fitted, the cheapest first, until one is
expected to pin it; `_dimension_scale` says which scales may be used. With a given scale, shapes are fitted from the
lower end up, until one is expected to pass.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.run import Run
from .._core.types import Floats, Indices
from ..manifolds._dimension import MOST_SMOOTH_DIM, Proposal, Proposer, proposer_for
from ..manifolds.bounds.flatness import Flatness
from ._budget import Budget
from ._dimension_interval import Choice, Scale
from ._dimension_scale import USUAL_SHARE, Aim, Criterion, Plan
from ._flat import affordable_rows, flatness_of, mean_losses
from ._shuffled import Shuffled
from .estimation import DimensionEstimate, estimate

# In deviations of the rows. Flatness proves most against high dimensions at the largest, and nothing beyond.
_REACHES = 2.0 ** np.arange(-7, 4.6, 0.5)
_BAND_REACHES = 2.0 ** np.arange(-6, 3)
_FORECAST_ROWS = 5000  # flatness is forecast at a dozen reaches, and more rows raise it only slowly
_ROOM = 1.5  # a plan with less room is often undone by chance, so the search goes on
_SMOOTHER_FITS = 2  # each with a greater reach than the last
_SEARCHES = 4  # on few rows, a search may start from a graph with a shortcut, where the next one does not
_RETRY_WORK = 3.0  # searches are repeated only while they have cost less than this in all
_SEARCHED_REACH = 2.0  # in deviations of the rows; a fit that may bend only so little is a quadratic graph
_GRAPH_REACH = 4.0  # and beyond this, a graph is hardly better than a flat
_ROUND_GAIN = 0.8  # a sphere that leaves more of the flat's loss than this is only that flat, barely bent
_REPEATED = 0.9  # if so many rows are repeats of a few, the others are strays
_PAST_BEST = 0.7  # beyond its best reach, the bound halves at each step
_HIGHER_FLATS = 8  # between the first that is near and the last


@dataclass(frozen=True)
class ChoiceWithBand(Choice):
    estimate: DimensionEstimate
    scales: Floats
    band: Indices  # the forecast of both ends at each scale
    pieces: int
    has_fit: bool  # whether a shape of the estimate's dimension follows the rows
    is_fallback: bool  # whether no scale suited the estimate, so that the rows' deviation stands in
    cut_short: bool


@dataclass
class _Flatness:
    """The flatness bounds of the training rows, by reach."""

    cells: Flatness
    budget: Budget
    run: Run
    known: dict[float, Floats] = field(default_factory=dict)

    def at(self, reach: float) -> Floats:
        """With cells that suit this reach, as the held-out rows will have, if the budget allows."""
        if reach not in self.known:
            if not (self.run.stopped or self.budget.exhausted(self.cells.tuning_work)):
                self.cells = self.cells.tuned(reach, self.run)
                self.budget.spend(self.cells.work)
            self.known[reach] = self.roughly_at(reach)
        return self.known[reach]

    def roughly_at(self, reach: float) -> Floats:
        if reach in self.known:
            return self.known[reach]
        if self.run.stopped or self.budget.exhausted(self.cells.bounds_work):
            return np.zeros(self.cells.most + 1)
        return mean_losses(self.cells, reach, self.budget, self.run)


@dataclass
class _Search:
    proposer: Proposer
    flatness: _Flatness
    criterion: Criterion
    budget: Budget
    run: Run
    proposals: list[Proposal]

    def add(self, proposal: Proposal | None) -> None:
        if proposal is not None and proposal.reach > 0:
            self.proposals.append(proposal)

    def add_round(self, dim: int, reach: float) -> None:
        proposal = self.proposer.round(dim, reach, self.budget.part(0.3), self.run.part(0.3))
        flats = [np.median(each.squares) for each in self.proposals if (each.dim, each.reach) == (dim, math.inf)]
        if proposal is not None and np.median(proposal.squares) < _ROUND_GAIN * min(flats, default=math.inf):
            self.add(proposal)

    def upper_end(self, scale: Scale) -> int:
        passing = self.criterion.least_passing(self.proposals, *scale)
        return self.proposer.rows.shape[1] if passing is None else passing.dim

    def add_graphs(self, scale: Scale, low: int) -> None:
        """By bisection, down to the least dimension from `low` in which a quadratic graph is likely to pass."""
        high = min(self.upper_end(scale), self.proposer.most + 1)
        dim = high - 1  # if bending does not save one dimension, it saves none
        while max(low, 1) <= dim < high:
            self.add(self.proposer.graph(dim, scale.reach, self.budget, self.run))
            if self.upper_end(scale) <= dim:
                high = dim
            else:
                low = dim + 1
            dim = (max(low, 1) + high) // 2


def choose(
    training: Shuffled, given: Scale | None, criterion: Criterion, budget: Budget, rng: np.random.Generator, run: Run
) -> ChoiceWithBand:
    rows = training[:]
    proposer = proposer_for(rows, budget.part(0.5), rng, run)
    repeated = proposer.points(0.0, budget.part(0.1), run)
    estimated = _estimate(rows, repeated, budget.part(0.2), rng, run.part(0.25, quiet=True))

    deviation = proposer.deviation or 1.0
    largest = given.reach if given else _REACHES[-1] * deviation
    for_cells = budget.part(0.2)
    measured = affordable_rows(training.first(_FORECAST_ROWS), for_cells)
    cells = flatness_of(measured, proposer.most, largest, for_cells, rng, run.part(0.25))
    flatness = _Flatness(cells, budget, run)
    search = _Search(proposer, flatness, criterion, budget, run, [repeated, *proposer.flats()])

    aim = Aim.of(estimated, rows.shape[1])
    plan = None
    if given:
        scale, scales = given, [given.reach]
        witnesses = _at_given_scale(search, given, aim.dim)
    else:
        plan = _plan_about_estimate(search, aim, deviation)
        scale = Scale(deviation, USUAL_SHARE) if plan is None else Scale(plan.reach, plan.share)
        if plan is not None and plan.lower < plan.upper < aim.columns:
            search.add_graphs(scale, aim.dim)
        witnesses = _witnesses([each for each in search.proposals if aim.admits(each)], scale, criterion, aim.dim)
        scales = sorted({*(deviation * _BAND_REACHES), *flatness.known, scale.reach}, reverse=True)
    return ChoiceWithBand(
        scale=scale,
        most=proposer.most,
        witnesses=[each.shape() for each in witnesses],
        estimate=estimated,
        scales=np.array(scales),
        band=np.array([_forecast(search, Scale(reach, scale.share)) for reach in scales], np.intp),
        pieces=proposer.pieces if aim.dim else len(repeated.shape().centers),
        has_fit=any(each.dim == aim.dim and aim.admits(each) for each in search.proposals),
        is_fallback=not given and plan is None,
        cut_short=budget.fell_short or run.stopped,
    )


def _estimate(rows: Any, repeated: Proposal, budget: Budget, rng: np.random.Generator, run: Run) -> DimensionEstimate:
    """An estimate counts each distinct row once, so among repeats of a few rows it would see only the strays."""
    is_repeat = repeated.squares == 0
    if is_repeat.mean() >= _REPEATED:
        rows = rows[np.flatnonzero(is_repeat)]
    result, work = estimate(rows, budget.left, rng, run, local=False)
    budget.spend(work, fell_short=result.cut_short)
    return result


def _forecast(search: _Search, scale: Scale) -> tuple[int, int]:
    upper = search.upper_end(scale)
    return min(search.criterion.lower_end(search.flatness.roughly_at(scale.reach), *scale), upper), upper


def _at_given_scale(search: _Search, scale: Scale, estimated: int) -> list[Proposal]:
    """The witnesses. The budget is shared so that the dimensions which fail leave some for the next."""
    proposer, budget, run = search.proposer, search.budget, search.run
    lower = search.criterion.lower_end(search.flatness.roughly_at(scale.reach), *scale)
    search.add(proposer.points(scale.reach, budget.part(0.1), run))
    for dim in sorted({*range(1, MOST_SMOOTH_DIM + 1), estimated or 1}):
        if lower <= dim < search.upper_end(scale):
            search.add(next(proposer.smooth(dim, [scale.reach], budget.part(0.4), run.part(0.5)), None))
        if lower <= dim < search.upper_end(scale):
            search.add_round(dim, scale.reach)
    search.add_graphs(scale, lower)
    return _witnesses(search.proposals, scale, search.criterion, least=0)


def _plan_about_estimate(search: _Search, aim: Aim, deviation: float) -> Plan | None:
    # Below the radius of the estimate there are too few rows to a cell for flatness to prove anything.
    reaches = [reach for reach in (deviation * _REACHES).tolist() if reach >= min(aim.radius, deviation)]
    plan = None
    for _ in _fitting(search, aim, reaches):
        plan = _best_plan(search, aim, reaches, only_confirmed=True)
        if plan is not None and _pins(plan):
            break
    if plan is None or plan.lower < plan.upper:
        plan = _best_plan(search, aim, reaches, only_confirmed=False)
    return plan


def _fitting(search: _Search, aim: Aim, reaches: list[float]) -> Iterator[None]:
    """Add shapes of the estimate's dimension to the search, and pause before each dearer one."""
    if not 0 < aim.dim <= search.proposer.most:
        return
    if any(map(aim.is_exact, _confirming(search, aim))):
        yield
    # A search finds a round curve or surface itself, and gives it coordinates.
    kinds = [_searches, _rounds] if aim.dim <= 2 else [_rounds, _searches]
    for kind in *kinds, _graphs:
        yield from kind(search, aim, reaches)


def _rounds(search: _Search, aim: Aim, reaches: list[float]) -> Iterator[None]:
    search.add_round(aim.dim, 0.0)
    yield


def _searches(search: _Search, aim: Aim, reaches: list[float]) -> Iterator[None]:
    """Fits as by `fit_manifold`: each at its own reach, and then at greater ones."""
    largest = _SEARCHED_REACH * search.proposer.deviation
    reaches = [reach for reach in reaches if reach < largest]
    before = search.budget.spent
    for attempt in range(_SEARCHES):
        wanted = itertools.chain([0.0], itertools.islice(_greater_reaches(search, aim, reaches), _SMOOTHER_FITS))
        is_followed = False  # by any fit, even one with no proven reach
        budget, run = search.budget.part(0.75), search.run.part(0.7)
        for proposal in search.proposer.smooth(aim.dim, wanted, budget, run, again=attempt > 0):
            if not aim.admits(proposal):
                break
            is_followed = True
            search.add(proposal)
            yield
        is_promising = is_followed and next(_greater_reaches(search, aim, reaches), None) is not None
        if not is_promising or search.budget.spent - before > _RETRY_WORK:
            return


def _graphs(search: _Search, aim: Aim, reaches: list[float]) -> Iterator[None]:
    """Ever flatter quadratic graphs. They serve where flatness proves most, which is far above a fit's own reach."""
    largest = _GRAPH_REACH * search.proposer.deviation
    for reach in _greater_reaches(search, aim, [reach for reach in reaches if reach <= largest]):
        proposal = search.proposer.graph(aim.dim, reach, search.budget, search.run)
        if proposal is None or not aim.admits(proposal):
            return
        search.add(proposal)
        yield


def _greater_reaches(search: _Search, aim: Aim, reaches: list[float]) -> Iterator[float]:
    """Those above the reach of the fits so far, at which an exact fit would pin the estimate."""
    exact = Proposal(aim.dim, math.inf, np.zeros(1), lambda: None)
    for reach in reaches:
        own = max((each.reach for each in _confirming(search, aim) if each.reach < math.inf), default=0.0)
        if own < reach and any(map(_pins, _plans(search, aim, reach, [exact]))):
            yield reach


def _confirming(search: _Search, aim: Aim) -> list[Proposal]:
    return [each for each in search.proposals if each.dim == aim.dim and aim.admits(each)]


def _plans(search: _Search, aim: Aim, reach: float, proposals: list[Proposal]) -> list[Plan]:
    return list(aim.plans(reach, search.flatness.at(reach), proposals, search.criterion))


def _pins(plan: Plan) -> bool:
    return plan.lower == plan.upper and plan.room >= _ROOM


def _best_plan(search: _Search, aim: Aim, reaches: list[float], *, only_confirmed: bool) -> Plan | None:
    """The fits' own reaches are tried first, and then the others from the least up, which is the safest."""
    proposals = _confirming(search, aim)
    own = [each.reach for each in proposals if each.reach <= _GRAPH_REACH * search.proposer.deviation]
    if only_confirmed:
        reaches = [reach for reach in reaches if any(reach <= each.reach for each in proposals)]
    else:
        higher = [each for each in search.proposals if each.dim > aim.dim and aim.admits(each)]
        spread = np.geomspace(1, len(higher), _HIGHER_FLATS).round().astype(int) - 1 if higher else []
        proposals += [higher[i] for i in np.unique(spread)]
    plans: list[Plan] = []
    for reach in own + reaches:
        found = _plans(search, aim, reach, proposals)
        plans += found
        if any(map(_pins, found)) or (plans and reach not in own and _is_too_large(search, aim, reach)):
            break
    return min(plans, key=lambda plan: (*aim.rank(plan), -min(plan.room, _ROOM)), default=None)


def _is_too_large(search: _Search, aim: Aim, reach: float) -> bool:
    """Whether this reach rules out the estimate, or flatness is past its best against the dimension below."""
    means = search.flatness.at(reach)
    if search.criterion.lower_end(means, reach, max(USUAL_SHARE, aim.least_share(reach))) > aim.dim:
        return True
    below = min(max(aim.dim - 1, 0), len(means) - 1)
    best = max((known[below] / other**2 for other, known in search.flatness.known.items() if other < reach), default=0)
    return reach > search.proposer.deviation and means[below] / reach**2 < _PAST_BEST * best


def _witnesses(proposals: list[Proposal], scale: Scale, criterion: Criterion, least: int) -> list[Proposal]:
    """The best of each of a few dimensions about the least that is likely to pass.

    Those above it are there in case it fails. They are scored first, so each must be better than the last.
    """
    reach = scale.reach
    worst_first = sorted(proposals, key=lambda each: -np.minimum(each.squares, reach * reach).mean())
    best = {each.dim: each for each in worst_first if each.reach >= reach}
    likeliest = criterion.least_passing(list(best.values()), *scale)
    if likeliest is None:
        return [best[dim] for dim in sorted(best) if dim <= least + MOST_SMOOTH_DIM]
    dim = likeliest.dim
    witnesses = [
        best[each] for each in sorted(best) if each <= least + MOST_SMOOTH_DIM or each >= dim - 2 if each <= dim
    ]
    for higher in (dim + 1, dim + 2, dim + 4, dim + 8):
        if higher in best and criterion.upper_loss(best[higher], reach) < 0.9 * criterion.upper_loss(
            witnesses[-1], reach
        ):
            witnesses.append(best[higher])
    return witnesses
