"""Turn a search's candidates into manifolds with proven measures, within any limits on those."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from .._core.run import Run
from ._search import FREE, Candidate, Search
from .heuristics import free, naming
from .heuristics.coordinates import unfolding_of
from .heuristics.sample import Sample
from .heuristics.smoothing import Fit
from .maps.base import Map
from .shapes.smooth import SmoothManifold

_MOST_GROWTH = 1.5  # a closed shape is enlarged by at most this factor to meet a reach
_HOPELESS_REACH = 1e-3  # in deviations of the rows: a proof gives up below this, as the map all but crosses itself
_REACH_WORTH = 0.05  # of the loss; about what held-out rows can tell apart
_REACH_TRIES = 3  # a fit that truly crosses itself does so at every smoothing length
_SHRINKING_STEPS = 8  # alternations for a shape that must be held to a volume; others take two


@dataclass(frozen=True)
class Limits:
    """In the user's units."""

    reach: float = 0.0
    log_volume: float = math.inf
    closed: bool = False

    def __bool__(self) -> bool:
        return self != Limits()


class Member(NamedTuple):
    shape: SmoothManifold
    name: str  # of its candidate
    loss: float  # about its held-out one, in the sample's units


def placed(shape: Map, reach: float, log_volume: float, sample: Sample) -> SmoothManifold:
    """A map and its measures, from the sample's coordinates to the user's."""
    origin, axes, scale = sample.frame
    return SmoothManifold(
        topology=shape.topology,
        dim=shape.dim,
        reach=float(reach * scale),
        log_volume=log_volume + shape.dim * math.log(scale),
        origin=origin,
        axes=axes,
        scale=scale,
        map=shape,
    )


def answer(search: Search, run: Run) -> Member | None:
    """The search's winner or else the free fit, fitted to every row. None if the named topology has no fit.

    If a limit has left no time for the free fit's coordinates, the answer is the flat.
    """
    if (winner := search.winner()) is not None:
        return _with_reach(winner, search, run)
    if search.topology not in (None, FREE):
        return None
    member = _free(search, run)
    return member or (None if search.topology else _with_reach(search.candidates[0], search, run))


def _with_reach(candidate: Candidate, search: Search, run: Run) -> Member:
    """A fit with no proven reach gives way to a smoother one that has one, if that loses hardly more."""
    hopeless = _HOPELESS_REACH * math.sqrt(search.sample.variance)
    most_loss = (1 + _REACH_WORTH) * search.held_out_loss(candidate.fit.squares)
    first = None
    for fit in itertools.islice(_ever_smoother(candidate, search, run), _REACH_TRIES):
        if (loss := search.held_out_loss(fit.squares)) > most_loss:
            break
        shape = _on_every_row(fit, search, math.inf, run).map
        reach = shape.reach(search.budget, run, hopeless)
        member = Member(placed(shape, reach, shape.log_volume(), search.sample), candidate.name, loss)
        if reach:
            return member
        first = first or member
    assert first is not None
    return first


def _free(search: Search, run: Run) -> Member | None:
    if search.skeleton is None:
        return None
    charts = free.charts_of(search.sample, search.dim, search.free, search.budget, run)
    if charts is None and search.free is None:
        return None
    charts = charts or search.free.charts  # type: ignore[union-attr]
    charts = replace(charts, unfolding=unfolding_of(search.skeleton, charts, search.budget, run))
    return Member(placed(charts, 0.0, math.inf, search.sample), FREE, search.held_out_loss(search.yardstick.squares))


def best_within(search: Search, limits: Limits, run: Run) -> Member | None:
    """The best fit whose proven measures are within the limits.

    One whose name was withheld counts as a little worse.
    """
    scale = search.sample.frame.scale
    local = replace(limits, reach=limits.reach / scale, log_volume=limits.log_volume - search.dim * math.log(scale))
    best, least = None, math.inf
    for candidate in search.eligible():
        penalty = 1 + naming.NEAR * (candidate.objection is not None and search.topology is None)
        for fit in _ever_smoother(candidate, search, run) if candidate.fit.map.closed or not limits.closed else ():
            if penalty * search.held_out_loss(fit.squares) >= least:
                break
            member = _within(fit, candidate.name, search, local, run)
            if member is not None and penalty * member.loss < least:
                best, least = member, penalty * member.loss
    return best


def _ever_smoother(candidate: Candidate, search: Search, run: Run) -> Iterator[Fit]:
    fit: Fit | None = candidate.fit
    while fit is not None:
        yield fit
        fit = search.smoother(run).smoother(fit)


def _on_every_row(fit: Fit, search: Search, log_volume: float, run: Run) -> Fit:
    """Flats and quadrics, whose smoothing length is infinite, have so few coefficients that more rows add little."""
    if fit.smoothing == math.inf or run.stopped or search.budget.exhausted():
        return fit
    too_large = log_volume < math.inf and fit.map.log_volume(quick=True) > log_volume
    steps = _SHRINKING_STEPS if too_large else 1
    return search.smoother(run, every_row=True).settled(fit, fit.smoothing, steps, log_volume=log_volume)


def _within(fit: Fit, name: str, search: Search, limits: Limits, run: Run) -> Member | None:
    """The fit on every row, scaled into the limits, which are in the sample's units."""
    sample, loss = search.sample, search.held_out_loss(fit.squares)
    shape = _on_every_row(fit, search, limits.log_volume, run).map
    least = limits.reach / (_MOST_GROWTH if shape.closed else 1) or _HOPELESS_REACH * math.sqrt(sample.variance)
    reach = shape.reach(search.budget, run, least)
    if not reach >= least > 0:
        return None
    log_volume = shape.log_volume()
    shrinking = math.exp(min((limits.log_volume - log_volume) / shape.dim - 1e-12, 0))
    factor = max(limits.reach / reach * (1 + 1e-12), shrinking)
    if not factor > 0 or log_volume + shape.dim * math.log(factor) + 1e-13 > limits.log_volume:
        return None
    if factor != 1:
        shape = shape.scaled(factor, sample.weights @ sample.points)
        reach, log_volume = reach * factor * (1 - 1e-13), log_volume + shape.dim * math.log(factor) + 1e-13
    if factor != 1 or limits.log_volume < math.inf:
        loss = max(loss, search.held_out_loss(search.smoother(run).measured(shape, fit.smoothing).squares))
    return Member(placed(shape, reach, log_volume, sample), name, loss)
