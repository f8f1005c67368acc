"""Share a budget of work among engines, for any family. All of the policy is here.

A step's gain is the share of the gap, from the loss down to the bound, that it closes. So fits and bounds compete
alike. Each engine's steps grow geometrically, which keeps what is lost to a restart or a wrong choice to a fixed share.
The next step goes to the engine that would then have had the least work for its weight, and the weights follow the gain
for work of each engine's latest steps.
"""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .._core.results import Status
from .._core.rounding import relative_gap
from .._core.run import Run
from .engine import Engine
from .ledger import Ledger

_log = logging.getLogger("exactfit")

_GROWTH = 2.5  # from one step to the next: faster growth loses less to restarts, and more to a wrong choice
_FIRST_STEP = 0.01  # a smaller step would go mostly on Python
_LONGEST_STEP = 1e6  # keeps steps finite when neither work nor time is limited
_LEAST_WEIGHT = 0.15  # beside the leader's 1: a bound shows no gain until it passes the best one, so it needs a chance
_PATIENCE = 0.15  # the share of the budget that an engine may spend in a row without a gain
_SPENT = 0.95  # of the budget: what is then left is too little for a step that matters
_LEAST_GAIN = 1e-4  # less than this counts as none
_ROUNDING_GAP = 1e-10  # the margins for rounding keep any engine from doing much better


@dataclass
class Account:
    """One engine's row of statistics."""

    engine: Engine
    steps: int = 0
    work: float = 0.0
    gain: float = 0.0  # the sum of its steps' gains
    offered: float = 0.0  # the work that its last step was given
    rate: float = 0.0  # its last step's gain for work
    fruitless: float = 0.0  # the work that it has been given since its last gain
    seconds: float = 0.0  # on the clock, which only a run with a time limit may heed

    def record(self, offered: float, work: float, gain: float, seconds: float) -> None:
        self.steps += 1
        self.work += work
        self.gain += gain
        self.seconds += seconds
        self.offered = offered
        self.rate = gain / max(work, _FIRST_STEP)
        self.fruitless = 0.0 if gain >= _LEAST_GAIN else self.fruitless + max(offered, _FIRST_STEP)


def schedule(ledger: Ledger, engines: Sequence[Engine], budget: float, run: Run) -> float:
    """Step the engines until the ledger is done, the run stops, or none can use what is left of `budget`.

    Sets `ledger.limit`, and returns the work spent. An infinite budget means all of the run's time.
    """
    accounts = [Account(engine) for engine in engines]
    spent = 0.0
    ledger.limit = Status.STALLED
    while not _settled(ledger) and not run.stopped:
        fed = [account for account in accounts if account.fruitless <= _PATIENCE * min(budget, _LONGEST_STEP)]
        forecasts = [(account, account.engine.forecast()) for account in fed]
        useful = [(account, forecast) for account, forecast in forecasts if forecast < math.inf]
        affordable = [(account, forecast) for account, forecast in useful if forecast <= budget - spent]
        if not affordable or spent >= _SPENT * budget:
            if useful:
                ledger.limit = Status.WORK_LIMIT
            break
        account, work = _next_step(affordable)
        spent += _step(ledger, account, min(work, budget - spent), run)
    if run.timed and run.stopped:
        ledger.limit = Status.TIME_LIMIT
    _log_table(ledger, accounts, budget)
    return spent


def _next_step(candidates: list[tuple[Account, float]]) -> tuple[Account, float]:
    """Of these accounts, each with its forecast, the one whose turn it is, and the work to give it."""
    best_rate = max(account.rate for account, _ in candidates)

    def due(step: tuple[Account, float]) -> float:
        account, work = step
        weight = max(account.rate / best_rate, _LEAST_WEIGHT) if account.steps and best_rate else 1.0
        return (account.work + work) / weight

    steps = [
        (account, max(forecast, _FIRST_STEP, min(_GROWTH * account.offered, _LONGEST_STEP)))
        for account, forecast in candidates
    ]
    return min(steps, key=due)


def _step(ledger: Ledger, account: Account, work: float, run: Run) -> float:
    before = ledger.loss - ledger.lower_bound
    started = time.monotonic()
    spent = account.engine.step(run, work)
    after = ledger.loss - ledger.lower_bound
    gain = 1 - after / before if after < before else 0.0
    account.record(work, spent, gain, time.monotonic() - started)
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
