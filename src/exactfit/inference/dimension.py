"""An interval for the dimension of the population behind some rows.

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
from ..manifolds import SmoothManifold
from ..manifolds.shapes.points import PointSet
from ._budget import Budget, budget_of
from ._dimension_choice import ChoiceWithBand, Criterion, choose
from ._dimension_interval import dimension_interval
from ._draws import draws_in
from ._shuffled import Shuffled

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SHARE = 0.01  # of the squared reach: the default `max_loss`, which allows noise of a tenth of the reach
_LEAST_ROWS = 20  # so that each half can be fitted at all


@public()
@dataclass(frozen=True, repr=False, eq=False)
class DimensionTest(Result):
    """With probability 1 - `delta`, the population's dimension at this scale is between `lower` and `upper`.

    That is the least dimension of a manifold, of any volume and with a reach of at least `reach`, whose mean of
    ``min(distance, reach) ** 2`` over the population is at most `max_loss`.

    Attributes
    ----------
    lower, upper : int
    reach, max_loss : float
        The scale, as given or as the training rows chose it.
    witness : SmoothManifold, PointSet or None
        A manifold of dimension `upper` that is near enough; None if `upper` is the number of columns. It keeps the
        names of X's columns.
    intervals : ndarray of shape (dimensions, 2)
        For each dimension from 0, a lower and an upper bound on its best capped loss. Each row holds with probability
        1 - `delta` by itself.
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
        Whether the time or the work ran out, so that more of it could narrow the interval.
    """

    lower: int
    upper: int
    reach: float
    max_loss: float
    witness: SmoothManifold | PointSet | None
    intervals: Floats
    scales: Floats
    band: Indices
    pieces: int
    delta: float
    n_training: int
    n_held_out: int
    unit: str
    assumption: str
    cut_short: bool

    def __repr__(self) -> str:
        ends = f"{self.lower}" if self.lower == self.upper else f"between {self.lower} and {self.upper}"
        details = [
            f"The scale is a reach of {self.reach:.4g}: a manifold may bend no tighter than that radius, and "
            "come no closer to itself than twice that. It counts as near if its mean squared distance from the "
            f"population, with each distance capped at the reach, is at most {self.max_loss:.4g}.",
            f"At least {self.lower}: no manifold of a lower dimension is near, whatever its shape and size."
            if self.lower
            else "At least 0: these rows rule out no dimension at this scale.",
            f"At most {self.upper}: no manifold of fewer dimensions than the columns was shown to be near."
            if self.witness is None
            else f"At most {self.upper}: {self.witness} is near, by held-out rows.",
            self.assumption,
        ]
        if self.lower < self.upper:
            details.append(f"To narrow it: {self._advice()}.")
        return "\n".join(
            textwrap.fill(line, 100, subsequent_indent="    ")
            for line in [
                f"The dimension is {ends}, with probability {1 - self.delta:.12g}.",
                *(f"  {line}" for line in details),
            ]
        )

    def _advice(self) -> str:
        if self.cut_short:
            return "allow more time, with a larger time_limit or work_limit"
        if (needed := _rows_needed(self.reach, self.max_loss, self.delta)) > self.n_training + self.n_held_out:
            return f"there are too few {self.unit}; at this scale, even an exact manifold takes about {needed:,}"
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
    """Bound the dimension of the population that X was drawn from.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, m)
        A narrow interval takes a thousand independent rows or more. Keep a time series in its order.
    reach : float, optional
        The scale: the least reach of the manifolds that count. By default it is ``10 * sqrt(max_loss)`` or, with
        neither given, the one at which the training rows give the least upper end, and then the greatest lower end.
    max_loss : float, optional
        The mean of ``min(distance, reach) ** 2`` that counts as near. By default ``reach ** 2 / 100``.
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

    Examples
    --------
    >>> import exactfit as ef
    >>> result = ef.dimension_test(ef.datasets.sphere(3000, 1, ambient_dim=10, noise=0.005))
    >>> result.lower, result.upper, result.witness.topology
    (1, 1, 'circle')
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
        reach, share = _checked_scale(reach, max_loss)
        draws = draws_in(X, groups)
        if draws.are_too_few:
            raise ValueError(draws.assumption)
        if draws.count < _LEAST_ROWS:
            raise ValueError(
                f"X has {draws.count} {draws.unit}, but the test needs at least {_LEAST_ROWS}, and about "
                f"{_rows_needed(1.0, share, delta):,} to show an upper end"
            )
        generator = np.random.default_rng(rng)
        budget = budget_of(run)

        def chooser(training: Shuffled, held_out: int, part: Budget, phase: Run) -> ChoiceWithBand:
            choice = choose(training, reach, Criterion(share, delta / 2, held_out), part, generator, phase)
            part.spend(fell_short=phase.stopped)
            return choice

        interval = dimension_interval(X, draws, chooser, reach, share, delta, budget, generator, run)
        choice = interval.choice
        cap = choice.reach * choice.reach
        return run.finish(
            DimensionTest(
                lower=interval.lower,
                upper=interval.upper,
                reach=choice.reach,
                max_loss=share * cap if max_loss is None else float(max_loss),
                witness=None if interval.witness is None else named(interval.witness, names),
                intervals=interval.losses[: interval.upper + 1] * cap,
                scales=choice.scales,
                band=choice.band,
                pieces=choice.pieces,
                delta=delta,
                n_training=interval.n_training,
                n_held_out=interval.n_held_out,
                unit=draws.unit,
                assumption=draws.assumption,
                cut_short=budget.fell_short or run.stopped,
            )
        )


def _checked_scale(reach: Any, max_loss: Any) -> tuple[float | None, float]:
    """The reach, and `max_loss` as a share of its square."""
    reach = None if reach is None else checks.number(reach, "reach", low=1e-150, high=1e150)
    if max_loss is None:
        return reach, _SHARE
    max_loss = checks.number(max_loss, "max_loss", low=0, strict=True)
    if reach is not None and max_loss >= reach * reach:
        raise ValueError(f"max_loss must be below the squared reach, {reach * reach:g}, which caps every row's loss")
    if reach is None:
        return math.sqrt(max_loss / _SHARE), _SHARE
    return reach, max_loss / reach / reach


def _rows_needed(reach: float, max_loss: float, delta: float) -> int:
    """To two digits. Half are held out, and losses of zero take a little over ln(2 / delta) / share of those."""
    return int(float(f"{2.2 * math.log(2 / delta) * reach / max_loss * reach:.2g}")) + 1
