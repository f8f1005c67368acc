"""An interval for the dimension of the population behind some rows.

Any set is near some curve, so the question needs a scale. The dimension is the least of a manifold with a given reach
whose mean of min(distance, reach)^2 is at most `max_loss`. The cap bounds the loss, so no ball is needed and outliers
count little.

- **Lower.** If the dimension is d, one manifold of it is near enough. The flatness bound on the rows is at most that
  manifold's loss on them, which Chernoff's bound ties to its loss on the population. So d is ruled out with a chance of
  at most delta / 2.
- **Upper.** Witnesses are scored on held-out rows in a fixed order, from the highest dimension down, until one fails. A
  wrong upper end needs the first witness that is not near enough to pass, which also has a chance of at most delta / 2.
"""

import math
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.betting import Gamblers, mean_at_least
from .._core.results import Result, public
from .._core.run import Run
from .._core.types import Floats, Indices, Matrix, Seed
from ..clustering import solve_kmeans
from ..kernels import nearest_center
from ..manifolds import SmoothManifold
from ..manifolds._dimension import Proposer
from ..manifolds.bounds.flatness import Flatness, measure
from ._confidence import kl_at_least
from ._flat import flatness_of
from ._shuffled import Shuffled
from .witnesses import PointSet

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SHARE = 0.01  # of the squared reach: the default `max_loss`
_LEAST_ROWS, _MOST_TRAINING, _MOST_HELD_OUT = 20, 12_000, 200_000
_EFFORT = 13.0
_SCALES = 2.0 ** np.arange(1, -6.1, -0.5)  # the reaches tried, in deviations of the rows
_GAMBLERS = Gamblers(np.array([0.999, 0.6, 0.15]), np.array([0.85, 0.1, 0.05]))  # most losses are far below the cap
_NEARBY = (-2, -1, 0, 1, 2, 4, 8)  # the dimensions of the graphs that are scored, about the likeliest

Witness = SmoothManifold | PointSet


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
        A manifold of dimension `upper` that is near enough; None if `upper` is the number of columns.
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
    cut_short : bool
        Whether the time ran out, so that more of it could narrow the interval.
    """

    lower: int
    upper: int
    reach: float
    max_loss: float
    witness: Witness | None
    intervals: Floats
    scales: Floats
    band: Indices
    pieces: int
    delta: float
    n_training: int
    n_held_out: int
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
            f"This assumes that the {self.n_training + self.n_held_out:,} rows are independent draws from one "
            "population.",
        ]
        if self.pieces > 1:
            details.append(
                f"The rows are disconnected, in {self.pieces} pieces. The witnesses are connected, so "
                "test each piece alone: it may have a lower dimension at a smaller scale."
            )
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
            return "allow more time"
        if (needed := _rows_needed(self.reach, self.max_loss, self.delta)) > self.n_training + self.n_held_out:
            return f"there are too few rows; at this scale, even an exact manifold takes about {needed:,}"
        return "try more rows, or another reach; data that is far from every manifold has no one dimension"


def dimension_test(
    X: Matrix,
    *,
    reach: float | None = None,
    max_loss: float | None = None,
    delta: float = 0.05,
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
        Independent draws, in any order. A narrow interval takes a thousand rows or more.
    reach : float, optional
        The scale: the least reach of the manifolds that count. By default it is ``10 * sqrt(max_loss)`` or, with
        neither given, the one at which the training rows give the least upper end, and then the greatest lower end.
    max_loss : float, optional
        The mean of ``min(distance, reach) ** 2`` that counts as near. By default ``reach ** 2 / 100``.
    delta : float, default 0.05
        The chance that the interval is wrong.
    time_limit, work_limit, n_jobs, executor, progress
        As in `fit_manifold`.
    rng : int or numpy.random.Generator, default 0
        Shuffles the rows and seeds the fits. Choose it before you see any result.

    Returns
    -------
    DimensionTest
        It prints in plain words. Ctrl-C raises `KeyboardInterrupt` with the interval so far as its ``.result``.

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
        X, delta, generator = checks.table(X), checks.probability(delta), np.random.default_rng(rng)
        checks.finite(X)
        reach, share = _checked_scale(reach, max_loss)
        if (n := X.shape[0]) < _LEAST_ROWS:
            raise ValueError(
                f"X has {n} rows, but the test needs at least {_LEAST_ROWS}, and about "
                f"{_rows_needed(1.0, share, delta):,} to show an upper end"
            )
        order, size = generator.permutation(n), min(n // 2, _MOST_TRAINING)
        training, held_out = Shuffled(X, order[:size])[:], Shuffled(X, order[size : size + _MOST_HELD_OUT])
        plan = _Plan(training, len(held_out), reach, share, delta / 2, generator, run.part(0.7))
        run.report(note="testing")
        upper_losses, witness, upper = _upper_end(plan, held_out, X.shape[1], run.part(0.5))
        rows = held_out if reach is None else Shuffled(X, order[: size + _MOST_HELD_OUT])  # a given scale saw no rows
        lower_losses = plan.lower_losses(
            flatness_of(rows, plan.most, plan.reach, generator, run), plan.reach, len(rows)
        )
        lower = int(np.count_nonzero(lower_losses > share))
        if lower > upper:  # the unlikely case that delta allows for
            lower, lower_losses = 0, 0 * lower_losses
        intervals = np.c_[lower_losses, upper_losses][: upper + 1] * plan.reach * plan.reach
        return run.finish(
            DimensionTest(
                lower,
                upper,
                plan.reach,
                share * plan.reach * plan.reach if max_loss is None else float(max_loss),
                witness,
                intervals,
                plan.scales,
                plan.band,
                plan.pieces,
                delta,
                size,
                len(held_out),
                plan.cut_short or run.stopped,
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
    return (math.sqrt(max_loss / _SHARE), _SHARE) if reach is None else (reach, max_loss / reach / reach)


def _rows_needed(reach: float, max_loss: float, delta: float) -> int:
    return int(float(f"{2.2 * math.log(2 / delta) * reach / max_loss * reach:.2g}")) + 1


def _upper_loss(squares: Floats, reach: float, delta: float, rows: int | None = None) -> float:
    """As a share of the cap; with `rows`, a forecast from that many such rows."""
    spare = 1 - np.minimum(squares / reach / reach, 1)
    return 1 - mean_at_least(spare, delta, repeat=(rows or len(spare)) / max(len(spare), 1), gamblers=_GAMBLERS)


class _Plan:
    """What the training rows choose: the reach, and witnesses of falling dimension. Losses are shares of the cap."""

    def __init__(
        self,
        training: Any,
        rows: int,
        reach: float | None,
        share: float,
        delta: float,
        rng: np.random.Generator,
        run: Run,
    ) -> None:
        self.share, self.delta, self._rows = share, delta, rows
        self._proposer = proposer = Proposer(training, self._passes, rng, run, run.effort(_EFFORT))
        self.most, self.pieces = proposer.most, len(proposer.landmarks.pieces) if proposer.landmarks else 1
        largest = reach or _SCALES[0] * (proposer.deviation or 1.0)
        self._flatness = measure(
            training,
            np.full(training.shape[0], 1 / training.shape[0]),
            self.most,
            largest,
            math.inf,
            rng,
            run.part(0.25),
        )
        self._points = PointSet(
            solve_kmeans(
                training, None, self.pieces, tol=0.0, prove=False, rng=rng, run=run.part(0.1, quiet=True), effort=0.1
            ).centers  # type: ignore[arg-type]
        )
        self._point_squares = self._points.squared_distance(training)
        if self._known_upper(reach or min(self._points.reach, largest)):
            proposer.fit_free_forms(reach, self._lower(reach)[0] if reach else 0)
        own = [shape.reach for shape, _ in self._known(0.0) if 0 < shape.reach < largest]
        self.scales = np.array([reach] if reach else sorted({*(largest / _SCALES[0] * _SCALES), *own}, reverse=True))
        self.band, margins = self._forecast(training.shape[1])
        chosen = min(range(len(self.scales)), key=lambda i: (self.band[i, 1], -self.band[i, 0], -margins[i]))
        self.reach = float(self.scales[chosen])
        self.witnesses = self._witnesses(*self.band[chosen].tolist())
        self.cut_short = run.stopped

    def _passes(self, squares: Floats, reach: float) -> bool:
        return _upper_loss(squares, reach, self.delta, self._rows) <= self.share

    def lower_losses(self, flatness: Flatness, reach: float, rows: int) -> Floats:
        return np.array([kl_at_least(mean / reach / reach, rows, 1.0, self.delta) for mean in flatness.bounds(reach)])

    def _lower(self, reach: float) -> tuple[int, float]:
        """The lower end to expect, and by what factor it rules out the dimension below."""
        losses = self.lower_losses(self._flatness, reach, self._rows)
        lower = int(np.count_nonzero(losses > self.share))
        return lower, losses[lower - 1] / self.share if lower else math.inf

    def _known(self, reach: float) -> list[tuple[Witness, Floats]]:
        shapes: list[tuple[Witness, Floats]] = [(self._points, self._point_squares), *self._proposer.found]
        return [(shape, squares) for shape, squares in shapes if shape.reach >= reach]

    def _known_upper(self, reach: float) -> float:
        return min(
            (shape.dim for shape, squares in self._known(reach) if self._passes(squares, reach)), default=math.inf
        )

    def _forecast(self, m: int) -> tuple[Indices, list[float]]:
        """Both ends at each scale, and how surely they hold. Graphs are fitted only where they could be the best."""
        lowers, margins = map(list, zip(*map(self._lower, self.scales), strict=True))
        flats = [self._proposer.flat_dimension(reach) for reach in self.scales]
        uppers = [
            int(min(self._known_upper(reach), flat if flat <= self.most else m))
            for reach, flat in zip(self.scales, flats, strict=True)
        ]
        for i, reach in enumerate(self.scales):
            high = min(*uppers, self.most + 1)
            if uppers[i] <= 3 * high + 1 and (dim := self._proposer.graph_dimension(reach, lowers[i], high)) < high:
                uppers[i] = dim
            losses = [
                _upper_loss(squares, reach, self.delta, self._rows)
                for shape, squares in self._known(reach)
                if shape.dim == uppers[i]
            ]
            margins[i] = min(margins[i], self.share / min(losses, default=self.share))
        return np.c_[np.minimum(lowers, uppers), uppers].astype(np.intp), margins

    def _witnesses(self, lower: int, upper: int) -> list[Witness]:
        """If no known shape is likely to pass in the forecast's dimension, graphs fill in about it."""
        known = sorted(self._known(self.reach), key=lambda entry: -np.minimum(entry[1], self.reach**2).mean())
        best: dict[int, Witness] = {shape.dim: shape for shape, _ in known if shape.dim <= upper}
        if self._known_upper(self.reach) != upper:
            dims = (
                {min(upper + step, self.most) for step in _NEARBY} - set(range(-2, max(lower, 1))) if upper else set()
            )
            best = {dim: shape for dim, shape in best.items() if dim < min(dims, default=math.inf)}
            best |= {
                dim: self._proposer.graph(dim, self.reach) for dim in sorted(dims, key=lambda dim: abs(dim - upper))
            }
        return [best[dim] for dim in sorted(best, reverse=True)]


def _upper_end(plan: _Plan, held_out: Shuffled, m: int, run: Run) -> tuple[Floats, Witness | None, int]:
    """Each dimension's upper bound on the loss, and the last witness before the first that fails."""
    losses, witness, failed = np.ones(plan.most + 1), None, False
    rows = held_out[:]
    for shape in plan.witnesses:
        if run.stopped:
            break
        squares = (
            nearest_center(rows, shape.centers, n_jobs=run.threads)
            if isinstance(shape, PointSet)
            else shape.nearest_within(rows, run)
        )[1]
        loss = _upper_loss(squares, plan.reach, plan.delta)
        losses[shape.dim :] = np.minimum(losses[shape.dim :], loss)
        failed = failed or loss > plan.share
        witness = witness if failed else shape
    return losses, witness, m if witness is None else witness.dim
