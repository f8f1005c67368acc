"""Split rows into their separate pieces, search each, and put the answers together."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._core.results import Status
from .._core.rows import Rows
from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget
from .._solve.scheduler import schedule
from ..kernels import nearest_center
from . import _members
from ._engines import ENGINES
from ._members import Limits, Member
from ._search import FLAT, FREE, Search, search_of
from .heuristics import naming, sample, skeleton
from .heuristics.sample import Table, least_rows
from .heuristics.skeleton import Skeleton
from .maps.charts import Charts
from .shapes.smooth import SmoothManifold
from .shapes.union import SmoothUnion

MAX_DIM = 256
DEFAULT_BUDGET = 15.0  # most fits take a tenth of it; wide rows in many pieces may take all
_ROWS_PER_SECOND = 8000  # a small budget buys a whole search of fewer rows, which beats part of a search of all
_LEAST_ROWS = 600
_LEAST_PIECE = 0.01  # of the rows; anything smaller is taken for strays
_POOR_CHARTS = 0.1  # of the variance
_FAR_FIT = 0.1  # far rows are a piece if their fit leaves less than this share of their squared distance from the rest


class Evidence(NamedTuple):
    """Held-out losses in the user's units, by candidate; and for each name that was withheld, the reason."""

    losses: dict[str, float]
    withheld: dict[str, str]
    loss: float  # of the answer
    variance: float  # of the held-out rows that are no strays


class Found(NamedTuple):
    shape: SmoothManifold | SmoothUnion
    evidence: Evidence
    pieces: tuple["Found", ...] = ()


@dataclass(frozen=True)
class Survey:
    """The search of the rows as one piece and, if they fall into several, the search of each."""

    whole: Search
    pieces: tuple[tuple[Search, float], ...]  # each with its share of the weight

    def best(self, limits: Limits, run: Run) -> Found | None:
        """A union of the pieces if it is within the limits, and otherwise one connected manifold."""
        return (self._union(limits, run) if self.pieces else None) or _connected(self.whole, limits, run)

    def _union(self, limits: Limits, run: Run) -> Found | None:
        parts = self._parts([replace(limits, log_volume=math.inf)] * len(self.pieces), limits, run)
        if parts and (excess := _union_of(parts).log_volume - limits.log_volume) > 0:
            shares = [replace(limits, log_volume=part.shape.log_volume - excess - 1e-12) for part in parts]
            parts = self._parts(shares, limits, run)
        if not parts or (limits and not _union_of(parts).reach >= max(limits.reach, 1e-300)):
            return None
        weights = [share for _, share in self.pieces]
        loss = float(np.average([part.evidence.loss for part in parts], weights=weights))
        whole = _evidence(self.whole, FLAT)
        connected = dict.fromkeys(whole.losses, f"the rows fall into {len(parts)} separate pieces")
        evidence = Evidence(whole.losses | {"union": loss}, connected, loss, _variance_of(self.pieces))
        return Found(_union_of(parts), evidence, tuple(parts))

    def _parts(self, each: list[Limits], limits: Limits, run: Run) -> list[Found]:
        """Empty unless every piece has a fit. Under any limits, each needs a proven reach."""
        parts = []
        for number, ((search, _), own) in enumerate(zip(self.pieces, each, strict=True)):
            own = replace(own, reach=own.reach or 1e-300) if limits else own
            if (found := _connected(search, own, run.part(1 / (len(each) - number)))) is None:
                return []
            parts.append(found)
        return parts


def table_for(rows: Rows, budget: Budget, rng: np.random.Generator, run: Run) -> Table:
    """As many of the rows as the budget and the time can search."""
    wanted = min(rows.size, sample.MOST_ROWS)
    affordable = max(_ROWS_PER_SECOND * min(budget.left, run.remaining), _LEAST_ROWS)
    budget.spend(fell_short=affordable < wanted)
    return sample.table_of(rows, int(min(affordable, sample.MOST_ROWS)), rng)


def survey(table: Table, dim: int, topology: str | None, budget: Budget, rng: np.random.Generator, run: Run) -> Survey:
    """Charts and a skeleton for the rows and for each of their pieces. A named topology bridges any gaps."""
    least = max(2 * least_rows(dim), _LEAST_PIECE * len(table.masses))
    far = sample.far_rows(table)
    if np.count_nonzero(~far) < least_rows(dim):
        far[:] = False
    near = table.take(~far)
    whole = _charted(near, dim, topology, least, budget, rng, run)
    if topology is not None or whole.skeleton is None:
        return Survey(whole, ())

    groups = []
    if whole.skeleton.pieces.any():
        labels = whole.skeleton.pieces[nearest_center(whole.sample.points, whole.skeleton.nodes, n_jobs=1)[0]]
        groups = [near.take(labels == label) for label in np.unique(labels)]
    if any(len(group.masses) < least_rows(dim) for group in groups):
        groups = []
    pieces = [piece for group in groups for piece in _pieces_of(group, dim, budget, rng, run)]
    if np.count_nonzero(far) >= least:
        beyond = _pieces_of(table.take(far), dim, budget, rng, run)
        if beyond := [piece for piece in beyond if _stands_apart(piece[0], whole)]:
            pieces = (pieces or [(whole, float(near.masses.sum()))]) + beyond
    return Survey(whole, tuple(sorted(pieces, key=lambda piece: -piece[1])))


def _pieces_of(
    table: Table, dim: int, budget: Budget, rng: np.random.Generator, run: Run
) -> list[tuple[Search, float]]:
    """Seen alone, a piece may fall apart again."""
    found = survey(table, dim, None, budget, rng, run)
    return list(found.pieces) or [(found.whole, float(table.masses.sum()))]


def _stands_apart(piece: Search, rest: Search) -> bool:
    """Whether far rows are a shape of their own, and not merely scattered about."""
    frame = piece.sample.frame
    offset = float(((frame.origin - rest.sample.frame.origin) ** 2).sum())
    return _evidence(piece, FREE).loss < _FAR_FIT * (offset + piece.sample.variance * frame.scale**2)


def _charted(
    table: Table, dim: int, topology: str | None, least_piece: float, budget: Budget, rng: np.random.Generator, run: Run
) -> Search:
    """A search whose templates are still to be tried. It has no skeleton if the budget or the time has ended."""
    rows = sample.sample_of(table, 2 * dim + 2, budget.part(0.25), rng, run)
    rows = replace(rows, optimism=sample.optimism(table, rows, dim, budget, rng.spawn(1)[0]))
    search = search_of(rows, dim, topology, budget, rng, run)
    _schedule(search, run)
    search.skeleton = _skeleton(search, least_piece / len(rows.weights), run)
    return search


def _skeleton(search: Search, least_piece: float, run: Run) -> Skeleton | None:
    """Among the projected rows if there are charts. Poor charts may join pieces, so the raw rows get a look first."""
    rows, yardstick, budget = search.sample, search.yardstick, search.budget
    kept = np.flatnonzero(yardstick.squares <= yardstick.cap)[: skeleton.MOST_ROWS]

    def among(points: Floats, charts: Charts | None) -> Skeleton | None:
        if run.stopped or budget.exhausted(skeleton.work_of(len(kept), points.shape[1], search.dim)):
            return None
        least_gap = search.least_gap(projected=charts is not None)
        return skeleton.skeleton_of(
            rows.points, points, kept, search.dim, least_gap, least_piece, charts, budget, search.rng, run
        )

    if search.free is None or skeleton.takes_every_row(len(kept), search.dim):
        return among(rows.points, None)
    if search.topology is None and search.held_out_loss(yardstick.squares) > _POOR_CHARTS * rows.variance:
        raw = among(rows.points, None)
        if raw is not None and raw.pieces.any():
            return raw
    return among(yardstick.feet, search.free.charts)


def _schedule(search: Search, run: Run) -> None:
    schedule(search, ENGINES.engines_for(search), search.budget.left, run)
    search.budget.spend(fell_short=search.limit != Status.STALLED)


def _connected(search: Search, limits: Limits, run: Run) -> Found | None:
    """Under limits, the search goes on past the first name if that has no member which is nearly as good."""
    _schedule(search, run.part(0.7))
    if not limits:
        member = _members.answer(search, run)
    else:
        member = _members.best_within(search, limits, run)
        if not search.exhaustive and (member is None or member.loss > (1 + naming.NEAR) * search.loss):
            search.exhaustive, before = True, len(search.candidates)
            _schedule(search, run.part(0.6))
            member = member if len(search.candidates) == before else _members.best_within(search, limits, run)
    return None if member is None else Found(member.shape, _evidence(search, member))


def _union_of(parts: list[Found]) -> SmoothUnion:
    return SmoothUnion(tuple(part.shape for part in parts))  # type: ignore[misc]


def _variance_of(pieces: tuple[tuple[Search, float], ...]) -> float:
    """Within the pieces and between them."""
    shares = np.array([share for _, share in pieces]) / sum(share for _, share in pieces)
    origins = np.array([search.sample.frame.origin for search, _ in pieces])
    within = [_evidence(search, FLAT).variance for search, _ in pieces]
    return float(shares @ (within + ((origins - shares @ origins) ** 2).sum(axis=1)))


def _evidence(search: Search, answer: Member | str) -> Evidence:
    """The rows' parts that lie off the sample's axes add the same to every loss.

    Strays count in none of the variance.
    """
    rows = search.sample
    unit = rows.frame.scale**2
    counted = rows.testing_weights * (search.yardstick.squares <= search.yardstick.cap)
    counted = counted / counted.sum() if counted.any() else rows.weights
    lost = float(counted @ rows.lost)
    losses = {FREE: search.held_out_loss(search.yardstick.squares)}
    withheld = {}
    eligible = search.eligible()
    for candidate in [search.candidates[0], *reversed(eligible)]:  # the best of each name comes last
        losses[candidate.name] = search.held_out_loss(candidate.fit.squares)
        withheld[candidate.name] = candidate.objection
    name, loss = (answer, losses[answer]) if isinstance(answer, str) else answer[1:]
    spread = float(counted @ ((rows.points - counted @ rows.points) ** 2).sum(axis=1))
    return Evidence(
        {each: (value + lost) * rows.optimism * unit for each, value in losses.items()},
        {each: reason for each, reason in withheld.items() if reason and each != name},
        (loss + lost) * rows.optimism * unit,
        (spread + lost) * unit,
    )
