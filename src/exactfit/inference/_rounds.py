"""Draw more rows, round by round, until a fit's excess is proven small.

The excess is the fit's population loss less the family's best. Each round fits the rows drawn so far and then draws new
ones, which bound the first from above (`_upper`) and the second from below (`_lower`). Given the past, the new rows are
independent of the fit, the ball and the plan, and each round has its own share of delta. So all rounds hold at once,
and any of them may be returned.
"""

import itertools
import math
import time
from typing import Any, NamedTuple

from .._core.checks import MAX_GRAM_ROWS
from .._core.run import Run
from ._confidence import Shares, consistent
from ._lower import prove
from ._planning import Planner
from ._sampling import Outcome, Sampling
from ._shuffled import Shuffled
from ._solve import first_fit_work, freedom, witness_work
from ._sources import stacked
from ._upper import Upper, score, scorer_of_fit

MAX_ROWS = 1 << 20
_MAX_ENTRIES = 1 << 26  # 512 MB of drawn rows
_FIRST_ROWS = 256  # with fewer, the confidence margin alone is several percent of the greatest loss
_MAX_FIT_ROWS, _MAX_KERNEL_FIT_ROWS = 50_000, 1500  # more would slow each round, and improve its fit very little
_PASSES = 5  # what cannot be cut short in a round takes about this many times as long as drawing its rows


class _Round(NamedTuple):
    outcome: Outcome
    upper: Upper
    row_work: float  # of scoring
    solved_blocks: bool


def fit_in_rounds(sampling: Sampling, max_samples: int | None, run: Run) -> Outcome:
    """Run ever larger rounds until one reaches eps, the budget ends, or it is cheaper to read the whole array."""
    source, budget = sampling.source, sampling.budget
    first = max(_FIRST_ROWS, 10 * freedom(sampling.family))
    whole_rows = min(max_samples or MAX_ROWS, MAX_GRAM_ROWS // 2 if source.kernel else math.inf)
    if sampling.population_rows <= min(3 * first, whole_rows):
        return _fit_whole(sampling, run)
    allowed = min(max_samples or math.inf, sampling.supply)
    training = sampling.draw(max(int(min(first, allowed / 3)), 1))
    if not sampling.enclose(training, run):
        return sampling.unenclosed(training, run)
    most = max_samples or max(min(MAX_ROWS, _MAX_ENTRIES // Shuffled.already(training).width), 2048, 3 * first)
    most = int(min(most, allowed))

    size = _round_size(2 * first, most - sampling.drawn)
    last: _Round | None = None
    best: Outcome | None = None
    for look in itertools.count():
        shares = Shares.of(sampling.delta, ball_is_fitted=sampling.ball_is_fitted, look=look)
        started = time.perf_counter()
        fresh = sampling.draw(size)
        seconds_a_row = _PASSES * (time.perf_counter() - started + 1e-6) / max(size, 1)
        last = _round(sampling, training, fresh, last, shares, sampling.drawn >= most, run)
        best = _better(best, last.outcome, sampling, run)
        run.report(done=sampling.drawn, total=most, note=f"excess at most {best.excess_bound:.4g}")
        if sampling.is_enough(best) or sampling.drawn >= most or run.stopped:
            break

        # Solving blocks is dear, so it is not tried again on only a few more rows.
        growth = max(_growth(last.upper, sampling.eps, shares), 4 if last.solved_blocks else 2)
        within_time = run.remaining / seconds_a_row
        within_work = budget.left / 3 / last.row_work  # the fit and the lower bound need the rest
        size = int(min(_round_size(size * growth, most - sampling.drawn), within_time, within_work))
        training = stacked(training, fresh)
        if sampling.population_rows <= min(sampling.drawn + size, whole_rows, within_time) and _can_fit_whole(
            sampling, training
        ):
            return _better(best, _fit_whole(sampling, run), sampling, run)
        sampling.out_of_time = within_time < fresh.shape[0] / 2
        if sampling.out_of_time or within_work < fresh.shape[0]:
            break
    assert best is not None
    return best


def _round_size(wanted: int, left: int) -> int:
    """A smaller round after this one would prove less, so its rows go to this one."""
    return wanted if left >= 2 * wanted else left


def _round(
    sampling: Sampling, training: Any, fresh: Any, previous: _Round | None, shares: Shares, is_last: bool, run: Run
) -> _Round:
    """Fit the training rows and bound the excess on the fresh ones. Only a last round proves what cannot reach eps."""
    budget, eps = sampling.budget, sampling.eps
    to_fit = sampling.to_fit(training)
    ball = sampling.ball_around(to_fit)
    seen, held_out = Shuffled.already(training), Shuffled.already(fresh)
    sample = to_fit[: _rows_to_fit(sampling, seen)]
    fit = sampling.fit(sample, ball, run.part(0.3), min(witness_work(sampling.family), budget.left / 4))
    scorer = scorer_of_fit(fit, sample, ball)
    row_work = scorer.row_work(seen.width)
    upper = score(scorer, held_out, shares, row_work, budget, run.part(0.5))

    plan, lower = None, 0.0
    if upper.bound > eps and (is_last or upper.bound - upper.mean < eps):
        # The plan must not depend on the fresh rows, so it aims at a forecast of their upper bound.
        expected = fit.loss + eps / 2
        if previous is not None and len(previous.upper.losses):
            expected = previous.upper.forecast(len(held_out) / len(previous.upper.losses), shares.upper)
        # A round that is not the last leaves work for two more attempts, with more rows.
        for_lower = budget.part(1.0, most=budget.total if is_last else budget.total / 3)
        phase = run.part(1.0 if is_last else 0.5)
        planner = Planner(sampling.family, seen, ball, len(held_out), shares.lower, sampling.rng)
        plan = planner.choose(expected - eps, for_lower, phase, insist=is_last)
        lower = prove(plan, held_out, ball, shares.lower, upper.bound - eps, for_lower, sampling.rng, phase).bound
    lower = consistent(lower, "blocks", upper.bound - upper.hidden, shares)
    outcome = Outcome(fit, sample, ball, upper.bound - lower, lower, upper.bound, upper.outside_share)
    return _Round(outcome, upper, row_work, solved_blocks=plan is not None)


def _fit_work(sampling: Sampling, like: Shuffled, rows: int) -> float:
    columns = like.table.shape[1] if sampling.source.kernel is None else rows
    return first_fit_work(sampling.family, rows, columns, like.width)


def _rows_to_fit(sampling: Sampling, training: Shuffled) -> int:
    most = _MAX_FIT_ROWS if sampling.source.kernel is None else _MAX_KERNEL_FIT_ROWS
    affordable = sampling.budget.part(0.25).affordable(most, lambda rows: _fit_work(sampling, training, rows))
    return max(affordable, min(_FIRST_ROWS, most), freedom(sampling.family))


def _can_fit_whole(sampling: Sampling, drawn: Any) -> bool:
    """It takes two fits: one to learn the loss, and one that is proven."""
    return 2 * _fit_work(sampling, Shuffled.already(drawn), int(sampling.source.n_rows)) <= sampling.budget.left


def _better(old: Outcome | None, new: Outcome, sampling: Sampling, run: Run) -> Outcome:
    """With a fitted ball, a finished round always replaces the last: its rows may show what the old ball had hidden."""
    if old is None or new.excess_bound < old.excess_bound or (sampling.ball_is_fitted and not run.stopped):
        return new
    return old


def _growth(upper: Upper, eps: float, shares: Shares) -> int:
    """How many times as many rows would leave at least half of eps for the lower bound, or need none at all."""
    target = max(upper.mean + eps / 2, 0.9 * eps)
    return next((factor for factor in (2, 3, 4, 6) if upper.forecast(factor, shares.upper / 2) <= target), 8)


def _fit_whole(sampling: Sampling, run: Run) -> Outcome:
    """With every row in hand nothing is left to chance: the excess is at most the solver's gap."""
    rows = sampling.read_all()
    ball = sampling.ball_around(rows)
    loss = sampling.fit(rows, ball, run.part(0.2), 0.0).loss
    tol = min(0.9 * sampling.eps / loss, 1.0) if loss else 1.0
    fit = sampling.fit(rows, ball, run, sampling.budget.left, tol)
    return Outcome(fit, rows, ball, fit.loss - fit.lower_bound, fit.lower_bound, fit.loss, is_certain=True)
