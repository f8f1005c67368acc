"""The test of the manifold hypothesis. `_upper` and `_lower` say why the two ends of its interval hold."""

import copy
import math
import textwrap
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.names import aligned, named, names_of
from .._core.results import Result, public
from .._core.run import Run
from .._core.types import Floats, Matrix, Seed
from .._core.underflow import check_spread
from ..families import Family, IntrinsicManifolds, Manifolds, Points, Solvable, check_family
from ..kernels import nearest_center
from ..manifolds import best_witness
from ..manifolds.shapes.points import PointSet
from . import _advice
from ._ball import Ball
from ._budget import Budget, budget_of
from ._confidence import Shares, consistent
from ._draws import Draws, draws_in
from ._flat import flat_bound
from ._lower import Lower, prove
from ._planning import Planner
from ._shuffled import Shuffled
from ._solve import ROWS_TO_FIT, TOL, solve, witness_work
from ._upper import Scorer, score, scorer_of_fit
from ._witnesses import Shape, Witness

if TYPE_CHECKING:
    from concurrent.futures import Executor


@public("exactfit.inference")
class Verdict(StrEnum):
    """How the family's best loss compares with `max_loss`."""

    NEAR = "near"
    FAR = "far"
    UNDECIDED = "undecided"

    def __repr__(self) -> str:
        return repr(self.value)


@public()
@dataclass(frozen=True, repr=False, eq=False)
class ManifoldTest(Result):
    """With probability 1 - `delta`, the family's best loss on the population is between `lower` and `upper`.

    Attributes
    ----------
    verdict : Verdict
        ``"near"`` if ``upper <= max_loss``, ``"far"`` if ``lower > max_loss``, and otherwise ``"undecided"``.
    lower, upper : float
        Mean squared distances. `upper` is infinite if there is no witness, or if no radius was given and
        `outside_share` is a half or more.
    witness : Shape or None
        The member whose loss `upper` bounds. A built-in one keeps the names of X's columns.
    witness_loss : float
        Its mean loss on the held-out rows, without any projection; NaN if it was not scored.
    center : ndarray of shape (m,)
    radius : float
        The ball that holds the population or, if no radius was given, that the population is projected onto.
    outside_share : float
        A bound on the share of the population outside the ball; 0 if the radius was given.
    family, max_loss, delta
        As given.
    n_training, n_held_out : int
        The draws that chose the ball, the witness and the method, and those that the bounds rest on. Both are 0 if
        the rows are too dependent for any claim.
    unit : str
        What counts as one independent draw: ``"rows"``, ``"stretches"`` or ``"groups"``.
    assumption : str
        What is taken to be independent, in words.
    lower_method : str
        Where `lower` came from.
    needs : tuple of str
        If undecided, which of ``"more rows"``, ``"more time"`` and ``"a better witness"`` could help. A larger
        `work_limit` counts as more time.
    advice : str
        The reason for `needs`.
    """

    verdict: Verdict
    lower: float
    upper: float
    witness: Shape | None
    witness_loss: float
    center: Floats
    radius: float
    outside_share: float
    family: Family
    max_loss: float
    delta: float
    n_training: int
    n_held_out: int
    unit: str
    assumption: str
    lower_method: str
    needs: tuple[str, ...]
    advice: str

    def __repr__(self) -> str:
        within = f"within a mean squared distance of {self.max_loss:g} of the population"
        claim = {
            Verdict.NEAR: f"Near: some member of {self.family} is {within}.",
            Verdict.FAR: f"Far: no member of {self.family} is {within}.",
            Verdict.UNDECIDED: f"Undecided: a member of {self.family} may or may not be {within}.",
        }[self.verdict]
        details = [
            f"With probability {1 - self.delta:.12g}, the best loss is between {self.lower:.4g} and {self.upper:.4g}.",
            f"Upper end: {self._witness_in_words()}.",
            f"Lower end: {self.lower_method}.",
            self.assumption,
            self._ball_in_words(),
        ]
        if self.needs:
            remedies = " or ".join(self.needs).replace("rows", self.unit)
            details.append(f"To decide, try {remedies}: {self.advice}.")
        if not self.n_held_out:
            details = [self.assumption]
        return "\n".join(
            textwrap.fill(line, 100, subsequent_indent="    ")
            for line in [claim, *(f"  {detail}" for detail in details)]
        )

    def _witness_in_words(self) -> str:
        if self.witness is None:
            return "there is no witness"
        kind = type(self.witness)
        name = f"the fitted {kind.__name__}" if kind.__str__ is object.__str__ else str(self.witness)
        if math.isnan(self.witness_loss):
            return f"{name}, which there was no time to score"
        return f"{name}, with a loss of {self.witness_loss:.4g} on held-out rows"

    def _ball_in_words(self) -> str:
        if not self.outside_share:
            return f"The population is taken to lie within {self.radius:.4g} of the centre."
        return (
            f"No radius was given, so the interval is for the population projected onto a ball of "
            f"radius {self.radius:.4g}, which moves at most {100 * self.outside_share:.3g}% of it. The lower end "
            "holds without the projection too."
        )


def manifold_test(
    X: Matrix,
    family: Family,
    *,
    max_loss: float,
    delta: float = 0.05,
    groups: Any = None,
    radius: float | None = None,
    center: Any = None,
    witness: Witness | None = None,
    stop_early: bool = True,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> ManifoldTest:
    """Test whether the population that X was drawn from lies near some member of a family.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, m)
        Draws from the population. They need not be centred or scaled. Keep a time series in its order.
    family : Points, Curves, Trees, Manifolds, IntrinsicManifolds or Covered
        Its members may lie anywhere, not only in the ball.
    max_loss : float
        The mean squared distance that counts as near.
    delta : float, default 0.05
        The chance that the interval, and so the verdict, is wrong.
    groups : array of shape (n,) or "rows", optional
        A label for each row. Rows with one label may depend on each other, and the groups count as the sample, each
        with the same weight. ``"rows"`` declares every row independent. By default the order of the rows is checked,
        and if they look like a time series, stretches of them count as the sample.
    radius : float, optional
        The radius of a ball about `center` that holds the whole population, not only these rows. Without it, a ball is
        drawn around the training rows, and the result is about the population projected onto that ball.
    center : array of shape (m,), optional
        By default the origin if `radius` is given, and otherwise the training rows' mean. A Series is matched to
        X's columns by name.
    witness : Witness, optional
        An unfitted object whose ``fit(X, family)`` returns a shape with ``squared_distance(X)`` and
        ``belongs_to(family)``. A copy of it is fitted to the training rows, in place of the built-in witnesses.
    stop_early : bool, default True
        Stop once the verdict is clear. False narrows both ends of the interval as far as the budget allows.
    time_limit : float, optional
        Seconds for the whole call. Without it, the call gets a fixed amount of work, and results repeat.
    work_limit : float, optional
        That amount, in nominal seconds, for the witness and both bounds together. By default 20.
    n_jobs : int, optional
        Threads; every available core by default.
    executor : concurrent.futures.Executor, optional
        Solves the blocks of the lower bound. The result is the same.
    rng : int or numpy.random.Generator, default 0
        Shuffles the rows and seeds the solvers. Choose it before you see any result.
    progress : bool, optional
        Show a progress bar; by default, for long calls on a terminal or in a notebook.

    Returns
    -------
    ManifoldTest
        It prints in plain words. Ctrl-C raises `KeyboardInterrupt` with the interval so far as its ``.result``.

    Raises
    ------
    ValueError
        If a row is outside a given radius, or a witness does not belong to the family.
    """
    names = names_of(X)
    checks.same_index(X, groups=groups)
    X = checks.table(X)
    check_spread(X)
    family = check_family(family)
    delta = checks.probability(delta)
    max_loss = checks.number(max_loss, "max_loss", low=0)
    center = aligned(center, names, "center")
    rng = np.random.default_rng(rng)
    _check_question(X, family, witness)
    with Run(
        "manifold_test",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        given_ball = _checked_ball(X, radius, center, run)
        draws = draws_in(X, groups)
        if draws.are_too_few:
            return run.finish(_no_claim(draws, given_ball or Ball.around(X, None, center), family, max_loss, delta))
        training, held_out = _split(X, draws, family, rng)
        to_fit = training.mixed(ROWS_TO_FIT, rng)
        ball = given_ball or Ball.around(to_fit[:], None, center)
        shares = Shares.of(delta, ball_is_fitted=ball.is_fitted)

        budget = budget_of(run)
        enough = max_loss / 2 if stop_early else 0.0
        shape = _fit_witness(witness, family, to_fit, ball, enough, budget.part(0.4), rng, run.part(0.4))
        # Without a witness, the centre is scored instead, for the sake of the share outside the ball.
        scorer = Scorer(PointSet(ball.center[None]) if shape is None else shape, ball)
        upper = score(scorer, held_out, shares, scorer.row_work(training.width), budget.part(0.5), run.part(0.5))
        upper_bound = math.inf if shape is None else upper.bound

        # Manifolds with a reach and a volume have two ways to a lower bound, which share its delta.
        ways = 2 if isinstance(family, Manifolds) and family.volume is not None else 1
        planner = Planner(family, training, ball, len(held_out), shares.lower / ways, rng)
        lower = Lower()
        if upper_bound > max_loss or not stop_early:
            lower = _lower_end(planner, held_out, max_loss if stop_early else math.inf, budget, rng, run)
        lower_bound = consistent(lower.bound, str(lower), upper_bound, shares)

        verdict = _verdict(lower_bound, upper_bound, max_loss)
        needs: tuple[str, ...] = ()
        advice = ""
        if verdict == Verdict.UNDECIDED:
            cut_short = run.stopped or budget.fell_short
            needs, advice = _advice.advise(
                max_loss, None if shape is None else upper, lower, planner, shares, cut_short
            )
        return run.finish(
            ManifoldTest(
                verdict=verdict,
                lower=lower_bound,
                upper=upper_bound,
                witness=named(shape, names) if witness is None and shape is not None else shape,
                witness_loss=math.nan if shape is None else upper.mean,
                center=ball.center,
                radius=ball.radius,
                outside_share=upper.outside_share,
                family=family,
                max_loss=max_loss,
                delta=delta,
                n_training=len(training),
                n_held_out=len(held_out),
                unit=draws.unit,
                assumption=draws.assumption,
                lower_method=str(lower),
                needs=needs,
                advice=advice,
            )
        )


def _checked_ball(X: Any, radius: float | None, center: Any, run: Run) -> Ball | None:
    """The caller's ball, if there is one. Either way, a row with a bad value is refused by its number."""
    if radius is None:
        nearest_center(X, np.zeros((1, X.shape[1])), n_jobs=run.threads)
        return None
    ball = Ball.around(X, radius, center)
    ball.check(X, range(X.shape[0]), run.threads)
    return ball


def _no_claim(draws: Draws, ball: Ball, family: Family, max_loss: float, delta: float) -> ManifoldTest:
    return ManifoldTest(
        verdict=Verdict.UNDECIDED,
        lower=0.0,
        upper=math.inf,
        witness=None,
        witness_loss=math.nan,
        center=ball.center,
        radius=ball.radius,
        outside_share=float(ball.is_fitted),
        family=family,
        max_loss=max_loss,
        delta=delta,
        n_training=0,
        n_held_out=0,
        unit=draws.unit,
        assumption=draws.assumption,
        lower_method=str(Lower()),
        needs=(_advice.ROWS,),
        advice="the rows hold too few independent stretches",
    )


def _verdict(lower: float, upper: float, max_loss: float) -> Verdict:
    if upper <= max_loss:
        return Verdict.NEAR
    return Verdict.FAR if lower > max_loss else Verdict.UNDECIDED


def _lower_end(
    planner: Planner, held_out: Shuffled, goal: float, budget: Budget, rng: np.random.Generator, run: Run
) -> Lower:
    """The better of the bounds from flatness and from blocks. Each may fail with the planner's delta."""
    family, training, ball, delta = planner.family, planner.training, planner.ball, planner.delta
    flat = Lower()
    if isinstance(family, Manifolds):
        if family.volume is None:
            return flat_bound(family, training, held_out, ball, delta, budget, rng, run)
        # Flatness reads the held-out rows, so it gets work and random numbers of its own: the plan must not feel them.
        for_flatness, budget = budget.part(0.25), budget.part(0.75)
        flat = flat_bound(family, training, held_out, ball, delta, for_flatness, rng.spawn(1)[0], run.part(0.4))
        if flat.bound > goal:
            return flat
    plan = planner.choose(goal, budget, run)
    by_blocks = prove(plan, held_out, ball, delta, goal, budget, rng, run)
    return by_blocks if by_blocks.bound >= flat.bound else replace(flat, ceiling=max(flat.ceiling, by_blocks.ceiling))


def _check_question(X: Any, family: Family, witness: Any) -> None:
    if X.shape[0] < 2:
        raise ValueError("X needs at least 2 rows, so that one can be held out; a verdict usually takes hundreds")
    if isinstance(family, Manifolds | IntrinsicManifolds) and family.dim >= X.shape[1]:
        raise ValueError(
            f"a manifold of dimension {family.dim} needs more than {family.dim} coordinates, but X has {X.shape[1]}"
        )
    if witness is not None and (not isinstance(witness, Witness) or isinstance(witness, type)):
        raise ValueError(
            "witness must be an unfitted object with a method fit(X, family): a shape that has already "
            "seen the rows cannot be scored on them"
        )


def _split(X: Any, draws: Draws, family: Family, rng: np.random.Generator) -> tuple[Shuffled, Shuffled]:
    """A third of the draws for training, or fewer where that is plenty. Files are often sorted, so shuffle first."""
    n = draws.count
    plenty = max(min(n // 10, 30_000), ROWS_TO_FIT, 100 * family.k if isinstance(family, Points) else 0)
    size = max(min(n // 3, plenty), 1)
    rows = Shuffled.of(X, draws, rng)
    return rows.first(size), rows.after(size)


def _fit_witness(
    witness: Witness | None,
    family: Family,
    training: Shuffled,
    ball: Ball,
    enough: float,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
) -> Shape | None:
    if witness is not None:
        shape = copy.deepcopy(witness).fit(training[:], family)
        if not isinstance(shape, Shape):
            raise ValueError(
                "the witness's fit must return a shape with methods squared_distance(X) and "
                f"belongs_to(family), not {shape!r}"
            )
        if not shape.belongs_to(family):
            raise ValueError(f"the fitted witness does not belong to {family}")
        return shape
    if isinstance(family, Solvable):
        needed = Points(min(family.k, len(training))) if isinstance(family, Points) else family
        effort = min(witness_work(family), budget.left)
        fit, work = solve(
            training[:], needed, None, tol=TOL, prove=False, rng=rng, run=run.part(quiet=True), effort=effort
        )
        budget.spend(work)
        return scorer_of_fit(fit, None, ball).shape
    if isinstance(family, Manifolds | IntrinsicManifolds):
        return best_witness(training[:], family, enough, budget, rng, run.part(quiet=True))
    return None
