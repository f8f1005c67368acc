"""An estimate of the dimension of the population behind some rows, inside a proven interval.

Any set is near some curve, so the question needs a scale. The dimension is the least of a manifold with a given reach
whose mean of min(distance, reach)^2 is at most `max_loss`. The cap bounds the loss, so no ball is needed and outliers
count little. `_dimension_choice` chooses the scale and the witnesses, and `_dimension_interval` proves the interval.
"""

import math
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.names import named, names_of
from .._core.results import Result, public
from .._core.run import Run
from .._core.types import Floats, Indices, Matrix, Seed
from .._core.underflow import check_spread
from ..manifolds.shapes.base import FittedManifold
from ..manifolds.shapes.points import PointSet
from ._budget import Budget, budget_of
from ._dimension_choice import ChoiceWithBand, choose
from ._dimension_interval import Interval, Scale, dimension_interval
from ._dimension_scale import USUAL_SHARE, Criterion
from ._draws import draws_in
from ._shuffled import Shuffled
from .estimation import DimensionEstimate

if TYPE_CHECKING:
    from concurrent.futures import Executor

_LEAST_ROWS = 20  # so that each half can be fitted at all


@public()
@dataclass(frozen=True, repr=False, eq=False)
class DimensionTest(Result):
    """An estimate of the dimension, and an interval that holds the population's with probability 1 - `delta`.

    The interval is for the least dimension of a manifold, of any volume and with a reach of at least `reach`, whose
    mean of ``min(distance, reach) ** 2`` over the population is at most `max_loss`.

    Attributes
    ----------
    estimate : int
        From the training rows. It is no guarantee, and it does not depend on a given scale.
    lower, upper : int
        If no upper end is proven, `upper` is the number of columns.
    reach, max_loss : float
        The scale, as given or as the training rows chose it.
    witness : SmoothManifold, SmoothUnion, Sphere, RingTorus, FlatTorus, Union, PointSet or None
        A manifold of dimension `upper` that is near enough; None if `upper` is the number of columns. It keeps the
        names of X's columns.
    intervals : ndarray of shape (dimensions, 2)
        For each dimension from 0 to `upper`, a lower and an upper bound on its best capped loss. Each row holds with
        probability 1 - `delta` by itself. The rows end below the number of columns, and at dimension 160.
    estimation : DimensionEstimate
        The details of `estimate`, with the estimate against scale. Its `local` is empty.
    scales : ndarray of shape (p,)
    band : ndarray of shape (p, 2)
        The reaches that were tried, and the lower and upper end that the training rows forecast at each. These are no
        guarantee.
    pieces : int
        How many separate pieces the training rows fall into.
    delta : float
    n_training, n_held_out : int
        Counted in `unit`.
    unit : str
        What counts as one independent draw: ``"rows"``, ``"stretches"`` or ``"groups"``.
    assumption : str
        What is taken to be independent, in words.
    cut_short : bool
        Whether the time or the work ran out, so that more of it could narrow the interval or change a chosen scale.
    note : str
        How the scale was chosen, in words; empty if it was given.
    """

    estimate: int
    lower: int
    upper: int
    reach: float
    max_loss: float
    witness: FittedManifold | PointSet | None
    intervals: Floats
    estimation: DimensionEstimate
    scales: Floats
    band: Indices
    pieces: int
    delta: float
    n_training: int
    n_held_out: int
    unit: str
    assumption: str
    cut_short: bool
    note: str

    def __repr__(self) -> str:
        details = [
            f"At least {self.lower}: no manifold of a lower dimension is near, whatever its shape and size."
            if self.lower
            else "At least 0: these rows rule out no dimension at this scale.",
            f"At most {self.upper}, the number of columns: no manifold of fewer dimensions was shown to be near."
            if self.witness is None
            else f"At most {self.upper}: {self.witness} is near, by held-out rows.",
            f"The scale is a reach of {self.reach:.4g}: a manifold may bend no tighter than that radius, and "
            "come no closer to itself than twice that. It counts as near if its mean squared distance from the "
            f"population, with each distance capped at the reach, is at most {self.max_loss:.4g}. {self.note}",
            *self._caveats(),
            self.assumption,
        ]
        if self.lower < self.upper:
            details.append(f"To narrow it: {self._advice()}.")
        lines = [self._headline(), *(f"  {line}" for line in details)]
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="    ") for line in lines)

    def _headline(self) -> str:
        chance = f"with probability {1 - self.delta:.12g}"
        if self.lower == self.upper:
            proven = f"is {self.lower}, {chance}."
        elif self.witness is not None:
            proven = f"is between {self.lower} and {self.upper}, {chance}."
        elif self.lower:
            proven = f"is at least {self.lower}, {chance}. No upper end is proven."
        else:
            proven = "could be anything. No upper end is proven, and no lower end."
        if self.estimate is None:  # stored by a release that made none
            return f"The dimension {proven}"
        return f"The dimension is about {self.estimate}. At the scale given below, it {proven}"

    def _caveats(self) -> list[str]:
        caveats = []
        if self.estimate is not None and not self.lower <= self.estimate <= self.upper:
            caveats.append("The estimate lies outside the interval, so the dimension depends on the scale.")
        if self.estimate is not None and self.estimation.note:
            caveats.append(f"On the estimate: {self.estimation.note}")
        if self.pieces > 1:
            caveats.append(f"The rows fall into {self.pieces} separate pieces.")
        return caveats

    def _advice(self) -> str:
        if self.cut_short:
            return "allow more time, with a larger time_limit or work_limit"
        share = USUAL_SHARE if self.note else self.max_loss / self.reach / self.reach
        if (needed := _rows_needed(share, self.delta)) > self.n_training + self.n_held_out:
            return f"there are too few {self.unit}; an upper end takes about {needed:,}, even for an exact manifold"
        return f"try more {self.unit}, or another reach; data that is far from every manifold has no one dimension"


def dimension_test(
    X: Matrix,
    *,
    reach: float | None = None,
    max_loss: float | None = None,
    delta: float = 0.05,
    groups: Any = None,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> DimensionTest:
    """Estimate the dimension of the population that X was drawn from, and prove an interval for it.

    Half of the rows give the estimate, and choose the scale that makes the interval narrowest about it. The other half
    prove the interval. Give `reach` or `max_loss` to ask at a scale of your own.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, m)
        A narrow interval takes a thousand independent rows or more. Keep a time series in its order.
    reach : float, optional
        The scale: the least reach of the manifolds that count. With only `max_loss` given, it is
        ``10 * sqrt(max_loss)``.
    max_loss : float, optional
        The mean of ``min(distance, reach) ** 2`` that counts as near. With only `reach` given, it is
        ``reach ** 2 / 100``.
    delta : float, default 0.05
        The chance that the interval is wrong.
    groups, time_limit, work_limit
        As in `manifold_test`.
    n_jobs, executor, progress
        As in `fit_manifold`.
    rng : int or numpy.random.Generator, default 0
        Shuffles the rows and seeds the fits. Choose it before you see any result.

    Returns
    -------
    DimensionTest
        It prints in plain words. Ctrl-C raises `KeyboardInterrupt` with the interval so far as its ``.result``.

    Raises
    ------
    ValueError
        If there are fewer than 20 independent rows, stretches or groups.

    See Also
    --------
    estimate_dimension : The estimate alone, from all the rows, and one for each row.

    Examples
    --------
    >>> import exactfit as ef
    >>> result = ef.dimension_test(ef.datasets.sphere(3000, 1, ambient_dim=10, noise=0.005))
    >>> result.estimate, result.lower, result.upper, result.witness.topology
    (1, 1, 1, 'circle')
    """
    with Run(
        "dimension_test",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        names = names_of(X)
        checks.same_index(X, groups=groups)
        X = checks.table(X)
        checks.finite(X)
        check_spread(X)
        delta = checks.probability(delta)
        given = _checked_scale(reach, max_loss)
        draws = draws_in(X, groups)
        if draws.are_too_few:
            raise ValueError(draws.assumption)
        if draws.count < _LEAST_ROWS:
            raise ValueError(
                f"X has {draws.count} {draws.unit}, but the test needs at least {_LEAST_ROWS}, and about "
                f"{_rows_needed(given.share if given else USUAL_SHARE, delta):,} to show an upper end"
            )
        generator = np.random.default_rng(rng)
        budget = budget_of(run)

        def chooser(training: Shuffled, held_out: int, part: Budget, phase: Run) -> ChoiceWithBand:
            return choose(training, given, Criterion(delta / 2, held_out), part, generator, phase)

        interval = dimension_interval(X, draws, chooser, given, delta, budget, generator, run)
        choice = interval.choice
        scale = choice.scale
        cap = scale.reach * scale.reach
        return run.finish(
            DimensionTest(
                estimate=choice.estimate.dimension,
                lower=interval.lower,
                upper=interval.upper,
                reach=float(scale.reach),
                max_loss=scale.share * cap if max_loss is None else float(max_loss),
                witness=None if interval.witness is None else named(interval.witness, names),
                intervals=interval.losses[: interval.upper + 1] * cap,
                estimation=choice.estimate,
                scales=choice.scales,
                band=choice.band,
                pieces=choice.pieces,
                delta=delta,
                n_training=interval.n_training,
                n_held_out=interval.n_held_out,
                unit=draws.unit,
                assumption=draws.assumption,
                cut_short=choice.cut_short or budget.fell_short or run.stopped,
                note="" if given else _how_chosen(interval),
            )
        )


def _how_chosen(interval: Interval[ChoiceWithBand]) -> str:
    choice = interval.choice
    dim = choice.estimate.dimension
    if choice.cut_short:
        return "The search for this scale was cut short, so a larger time_limit or work_limit may choose another."
    if choice.is_fallback:
        return "No scale that was tried agrees with the estimate, so the reach is the rows' own deviation."
    if interval.lower == interval.upper or choice.has_fit or dim > choice.most:
        return "This scale was chosen for the narrowest interval about the estimate."
    return (
        f"No fit of dimension {dim} with a proven reach was found, so this scale was chosen only to agree with the "
        "estimate."
    )


def _checked_scale(reach: Any, max_loss: Any) -> Scale | None:
    if reach is not None:
        reach = checks.number(reach, "reach", low=1e-150, high=1e150)
    if max_loss is None:
        return None if reach is None else Scale(reach, USUAL_SHARE)
    max_loss = checks.number(max_loss, "max_loss", low=0, strict=True)
    if reach is None:
        return Scale(math.sqrt(max_loss / USUAL_SHARE), USUAL_SHARE)
    if max_loss >= reach * reach:
        raise ValueError(f"max_loss must be below the squared reach, {reach * reach:g}, which caps every row's loss")
    return Scale(reach, max_loss / reach / reach)


def _rows_needed(share: float, delta: float) -> int:
    """To two digits. Half are held out, and losses of zero take a little over ln(2 / delta) / share of those."""
    return int(float(f"{2.2 * math.log(2 / delta) / share:.2g}")) + 1
