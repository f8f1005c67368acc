"""Share a budget among engines, for any family.

Effort is in nominal seconds on one thread. It is counted from the work done and never read from a clock, so that
results repeat; under a time limit the budget may be infinite.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from .._core.results import Status
from .._core.rounding import relative_gap
from .._core.run import Run
from .ledger import Ledger

_GROWTH = 2.5  # from one round's effort to the next
_LONGEST_TURN = 1e6
_STALL = 0.75  # a round that leaves more than this share of the gap has stalled
_ROUNDING_GAP = 1e-10  # the margins for rounding keep any engine from doing much better


class Engine(ABC):
    """One way to lower a ledger's loss or raise its bound. It keeps its own state from step to step."""

    share = 1.0  # of a round's effort, while another engine leads
    patience = 0.0  # the effort that it deserves before the gap may be called stalled
    midway = False  # whether its last step left work that will show in the bound only once it is finished
    needs = 0.0  # the effort of a step that it is waiting for
    favoured = False  # whether it expects to lead in the end, so that no other should take the whole budget
    overdraft = 0.0  # what its steps have spent, in all, beyond the effort that they were given

    @abstractmethod
    def step(self, run: Run, effort: float) -> bool:
        """Work until the ledger is done, the run stops or `effort` is spent. Returns whether more effort could help."""


def take_turns(
    ledger: Ledger,
    run: Run,
    effort: float,
    turn: float,
    provers: Sequence[Engine],
    *,
    searcher: Engine | None = None,
    checks: Sequence[Engine] = (),
) -> None:
    """Give turns that grow from `turn`, most of each to the prover whose bound leads, and set `ledger.limit`.

    The `searcher` then looks for a better fit, and the `checks`, which are cheap, see whether they can prove that one.
    Without a time limit the rounds also end when the gap stalls.
    """
    everyone, provers, leader, given, spent = provers, list(provers), None, 0.0, 0.0
    cost = 1 + (searcher.share if searcher else 0.0)  # of a round, in turns
    searching = searcher is not None
    while (provers or searching) and not _settled(ledger, run):
        if spent >= 0.9 * effort:
            ledger.limit = Status.WORK_LIMIT
            return
        turn, gap = min(turn, (effort - spent) / cost, _LONGEST_TURN), _gap(ledger)
        for engine in list(provers):
            if _settled(ledger, run):
                return
            bound, leads = ledger.lower_bound, leader in (None, engine) or len(provers) == 1
            if not engine.step(run, turn if leads else engine.share * turn):
                provers.remove(engine)
            leader = engine if ledger.lower_bound > bound else leader
            run.report(ledger.gap)
        if searcher and (searching or run.timed):
            searching = searcher.step(run, turn * (searcher.share if provers else 1.0))
        run_once(ledger, run, min(effort / 3, 5.0), checks)
        given, turn = given + cost * turn, _GROWTH * turn
        spent = given + sum(engine.overdraft for engine in everyone)
        waiting = any(engine.midway or engine.patience >= spent for engine in provers)
        if _gap(ledger) > _STALL * gap and not (waiting or run.timed):
            if provers and (spent >= 0.9 * effort or any(engine.needs > 0 for engine in provers)):
                ledger.limit = Status.WORK_LIMIT
            return


def run_once(ledger: Ledger, run: Run, effort: float, engines: Sequence[Engine]) -> None:
    for engine in engines:
        if not (ledger.done or run.stopped):
            engine.step(run.part(0.7), effort)
    run.report(ledger.gap)


def _gap(ledger: Ledger) -> float:
    return relative_gap(ledger.loss, ledger.lower_bound)


def _settled(ledger: Ledger, run: Run) -> bool:
    return ledger.done or run.stopped or _gap(ledger) <= _ROUNDING_GAP
