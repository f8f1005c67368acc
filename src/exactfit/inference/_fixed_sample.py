"""Fit a sample of a fixed size, and bound its excess as in Sections 8.1 and 8.2 of the paper."""

from dataclasses import replace

from .._core.betting import mean_at_most
from .._core.checks import MAX_GRAM_ROWS
from .._core.run import Run
from ..bounds import excess_risk
from ._confidence import Shares
from ._sampling import Outcome, Sampling
from ._solve import TOL
from ._upper import scorer_of_fit


def fit_fixed_sample(sampling: Sampling, n: int, run: Run) -> Outcome:
    """Without a radius, a tenth of the rows fix the ball and are not fitted."""
    if sampling.source.kernel is not None and n > MAX_GRAM_ROWS:
        raise ValueError(f"n_samples is {n:,}, past the limit of {MAX_GRAM_ROWS:,} rows under a kernel")
    n = int(min(n, sampling.supply))
    aside = sampling.draw(max(n // 10, 1)) if sampling.radius is None else None
    if aside is not None and not sampling.enclose(aside, run):
        return sampling.unenclosed(aside, run)
    rows = sampling.draw(n - sampling.drawn)
    size = rows.shape[0]
    ball = sampling.ball_around(rows if aside is None else aside)
    shares = Shares.of(sampling.delta, ball_is_fitted=ball.is_fitted)
    fit = sampling.fit(rows, ball, run, sampling.budget.left, TOL)

    excess = 0.0
    if ball.radius:
        gap = fit.loss - fit.lower_bound
        excess = excess_risk(sampling.family, size, shares.upper + shares.lower, radius=ball.limit, slack=gap)
    losses = scorer_of_fit(fit, rows, ball).losses(rows)
    hidden = max(float((losses.raw - losses.projected).mean()), 0.0)
    outside_share = mean_at_most(losses.outside, 1.0, shares.outside) if ball.is_fitted else 0.0
    if ball.kernel is not None:  # the solver's coefficients are of the projected rows
        fit = replace(fit, coefficients=fit.coefficients * ball.shrinkage(ball.distances(rows)))
    return Outcome(fit, rows, ball, excess + hidden, outside_share=outside_share)
