"""Share a budget of work among engines, for any family. All of the policy is here.

A step's gain is the share of the gap, from the loss down to the bound, that it closes: fits and bounds compete alike.
Each engine's steps grow geometrically, which keeps what is lost to a restart or a wrong choice to a fixed share. An
engine's next step is expected to gain what its last one did, and a little more. The step with the highest expected
gain for its work goes first.

A user who names no limit wants an answer soon, so the search then also ends once its gap has all but stopped closing.

Only under a time limit is the clock heeded: each step is then sized to end in time, at its engine's pace so far.
"""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core.results import Status
from .._core.rounding import relative_gap
from .._core.run import Run
from .engine import Engine
from .ledger import Ledger

_log = logging.getLogger("exactfit")

_GROWTH = 2.5  # from one step to the next: faster growth loses less to restarts, and more to a wrong choice
_HEADROOM = 2.0  # times the forecast, which is only the work at which a step begins to pay
_FIRST_STEP = 0.01  # a smaller step would go mostly on Python
_LONGEST_STEP = 1e6  # keeps steps finite when neither work nor time is limited
_HOPE = 0.1  # added to each expected gain: a bound shows none until it passes the best one, so it needs a chance
_FIRST_GAIN = 0.4  # expected of a first step; at 1, costly bounds began before cheap ones had had time to finish
_LEADING_GAIN = 0.03  # an engine whose last step gained less does not get the rest of the budget to itself
_PATIENCE = 1 / 3  # the share of the budget that an engine may have in a row without a gain
_LEAST_GAIN = 1e-3  # less than this counts as none
_SPENT = 0.95  # of the budget: what is then left is too little for a step that matters
_MOSTLY = 2 / 3  # of the budget: a search that ends with less spent was not stopped by it
_STALL_WORK = 4.0  # for a default search to close `_STALL_GAIN` of its gap in; column generation can show nothing for 3
_STALL_GAIN = 0.25  # at a slower pace, a default budget would close little more than half of the gap
_IN_TIME = 0.8  # the share of the time left that one step may plan on, since one that is cut short may prove nothing
_ROUNDING_GAP = 1e-10  # the margins for rounding keep any engine from doing much better


@dataclass
class Account:
    """One engine's row of statistics."""

    engine: Engine
    steps: int = 0
    work: float = 0.0
    gain: float = 0.0  # the sum of its steps' gains
    seconds: float = 0.0  # on the clock
    last_gain: float = 0.0
    has_begun: bool = False  # a first step may do no more than learn that a longer one is needed
    size: float = 0.0  # the work that its last step was given, or zero if that step finished its job
    fruitless: float = 0.0  # the work that it has had since its last gain

    @property
    def expected_gain(self) -> float:
        return min(self.last_gain + _HOPE if self.has_begun else _FIRST_GAIN, self.engine.most_gain())


@dataclass
class _Milestone:
    """The gap when it had last closed by `_STALL_GAIN`, and the work that had been spent by then."""

    gap: float = math.inf
    work: float = 0.0

    def update(self, ledger: Ledger, spent: float) -> None:
        gap = ledger.loss - ledger.lower_bound
        has_no_bound = ledger.lower_bound == 0  # and so no gap to judge by
        if has_no_bound or gap <= (1 - _STALL_GAIN) * self.gap:
            self.gap = gap
            self.work = spent


class _Bid(NamedTuple):
    """An engine's next step."""

    account: Account
    forecast: float
    work: float
    most: float  # that is left for it, of the budget and of the time

    @property
    def expected_rate(self) -> float:
        return self.account.expected_gain / self.work


def schedule(ledger: Ledger, engines: Sequence[Engine], budget: float, run: Run) -> float:
    """Step the engines until the ledger is done, the run stops, or none can use what is left of `budget`.

    Sets `ledger.limit`, and returns the work spent. An infinite budget means all of the run's time.
    """
    accounts = [Account(engine) for engine in engines]
    patience = _PATIENCE * min(budget, _LONGEST_STEP)
    spent = 0.0
    milestone = _Milestone()
    stall_work = _STALL_WORK if run.work_limit is None and not run.timed else math.inf
    ledger.limit = Status.STALLED
    while not _settled(ledger) and not run.stopped:
        left = budget - spent if spent < _SPENT * budget else 0.0
        bids = [_bid(account, left, patience, run) for account in accounts if account.fruitless <= _SPENT * patience]
        useful = [bid for bid in bids if bid.forecast < math.inf]
        affordable = [bid for bid in useful if bid.forecast <= bid.most and bid.most > 0]
        if not affordable:
            ledger.limit = _limit_reached(useful, budget, spent, left, ledger.lower_bound > 0)
            break
        milestone.update(ledger, spent)
        if spent - milestone.work > stall_work:
            affordable = [bid for bid in affordable if not bid.account.has_begun]  # every engine still gets one try
            if not affordable:
                break
        spent += _step(ledger, *_choose(affordable), run)
    if run.timed and run.stopped:
        ledger.limit = Status.TIME_LIMIT
    _log_table(ledger, accounts, budget)
    return spent


def _limit_reached(useful: list[_Bid], budget: float, spent: float, left: float, has_bound: bool) -> Status:
    """Why no step can be taken, though the engines with these bids have something left to do."""
    if not left:
        return Status.WORK_LIMIT
    if any(bid.forecast <= left for bid in useful):
        return Status.TIME_LIMIT
    # An engine that needs far more than the budget is no reason to say that it was spent, unless there is no bound.
    if useful and (spent == 0 or not has_bound or spent >= _MOSTLY * budget):
        return Status.WORK_LIMIT
    return Status.STALLED


def _bid(account: Account, left: float, patience: float, run: Run) -> _Bid:
    forecast = account.engine.forecast()
    grown = max(_GROWTH * account.size, _FIRST_STEP)
    if account.fruitless:
        grown = min(grown, patience - account.fruitless)
    most = min(left, _work_in_time(account, run), _LONGEST_STEP)
    return _Bid(account, forecast, min(max(grown, _HEADROOM * forecast), most), most)


def _work_in_time(account: Account, run: Run) -> float:
    """The work that this engine can plan on before the time limit."""
    if not run.timed:
        return math.inf
    timed_enough = account.work > _FIRST_STEP and account.seconds > 0
    pace = account.work / account.seconds if timed_enough else 1.0
    return _IN_TIME * run.remaining * pace


def _choose(bids: list[_Bid]) -> tuple[Account, float]:
    """Whose turn it is, and the work to give it."""
    chosen = max(bids, key=lambda bid: bid.expected_rate)
    leader = max(bids, key=lambda bid: bid.account.expected_gain)
    if leader.account.expected_gain < _HOPE + _LEADING_GAIN:
        return chosen.account, chosen.work
    # Some engines start afresh at each step, so the leader's last step takes all that is left.
    is_last = chosen is leader and (1 + _GROWTH) * leader.work > leader.most
    is_squeezed = 2 * leader.work > leader.most and chosen.work > (1 - _SPENT) * chosen.most
    if is_last or is_squeezed:
        return leader.account, leader.most
    return chosen.account, chosen.work


def _step(ledger: Ledger, account: Account, work: float, run: Run) -> float:
    before = ledger.loss - ledger.lower_bound
    started = time.perf_counter()
    spent = account.engine.step(run, work)
    account.seconds += time.perf_counter() - started
    after = ledger.loss - ledger.lower_bound
    gain = 1 - after / before if after < before else 0.0

    account.steps += 1
    account.work += spent
    account.gain += gain
    account.last_gain = gain
    forecast = account.engine.forecast()
    has_tried = account.steps > 1 or spent > work / 2 or forecast <= work
    account.has_begun |= gain > 0 or (has_tried and not account.engine.is_warming_up())
    account.size = work if forecast < math.inf else 0.0
    # Work that it was given and did not use counts too, or an engine that always declines would be asked for ever.
    account.fruitless = 0.0 if gain >= _LEAST_GAIN else account.fruitless + max(spent, account.size)
    run.report(ledger.gap)
    return spent


def _settled(ledger: Ledger) -> bool:
    if ledger.loss == math.inf:
        return False
    return ledger.done or relative_gap(ledger.loss, ledger.lower_bound) <= _ROUNDING_GAP


def _log_table(ledger: Ledger, accounts: list[Account], budget: float) -> None:
    if not _log.isEnabledFor(logging.DEBUG):
        return
    lines = [f"{ledger.name}, with a budget of {budget:.3g}:"]
    lines.append(f"{'engine':<24}{'steps':>6}{'work':>10}{'seconds':>10}{'gain':>10}")
    lines += [
        f"{row.engine.name:<24}{row.steps:>6}{row.work:>10.3f}{row.seconds:>10.3f}{row.gain:>10.3g}" for row in accounts
    ]
    _log.debug("\n".join(lines), extra={"accounts": accounts})
