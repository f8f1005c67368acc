"""`fit_manifold`: a manifold near the rows, named only if a template fits, with a proven reach and volume."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.inputs import checked_input
from .._core.names import Names, named
from .._core.results import Status
from .._core.rounding import EPS
from .._core.rows import rows_of
from .._core.run import Run
from .._core.types import Floats, Matrix, Seed
from .._solve.budget import Budget
from . import _rates
from ._members import Limits
from ._proof import proof_of
from ._results import ManifoldResult
from ._survey import DEFAULT_BUDGET, MAX_DIM, Found, Survey, survey, table_for
from .heuristics.quadrics import widened
from .heuristics.sample import least_rows
from .shapes.smooth import SmoothManifold

if TYPE_CHECKING:
    from concurrent.futures import Executor

_ANY, _CURVE, _SURFACE = range(1, MAX_DIM + 1), range(1, 2), range(2, 3)
_DIMS = {
    "sheet": _ANY,
    "sphere": _ANY,
    "circle": _CURVE,
    "cylinder": _SURFACE,
    "mobius": _SURFACE,
    "torus": _SURFACE,
    "klein": _SURFACE,
    "free": _ANY,
}


def fit_manifold(
    X: Matrix,
    dim: int,
    *,
    topology: str | None = None,
    reach: float | None = None,
    volume: float | None = None,
    sample_weight: Any = None,
    prove: bool = True,
    tol: float = 1e-6,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> ManifoldResult:
    """Fit a manifold of any shape to the rows of X, name its topology if it has a clear one, and prove its reach.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
    dim : int
        Below m. `estimate_dimension` suggests one.
    topology : str, optional
        ``"sheet"`` (an arc if `dim` is 1), ``"sphere"`` or ``"free"``; ``"circle"``; or for a surface ``"cylinder"``,
        ``"mobius"``, ``"torus"`` or ``"klein"``. By default, separate pieces give a ``"union"``, and a topology is
        named only if it fits nearly as well as the free fit does.
    reach : float, optional
        The least reach: no bend may be tighter than this radius, and no two parts closer than twice it.
    volume : float, optional
        The greatest length, area or volume. With this or `reach`, only fits that are proven to meet them count.
    sample_weight : array-like of shape (n,), optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    prove : bool, default True
        If false, skip the lower bound for the given `reach`. The fit's own reach and volume are always proven.
    tol : float, default 1e-6
        The gap that counts as optimal.
    time_limit : float, optional
        Seconds for the whole call.
    work_limit : float, optional
        Nominal seconds for the fitting and the proofs, counted from the work done, so that results repeat.
    n_jobs, rng, progress
        As in `kmeans`.
    executor : concurrent.futures.Executor, optional
        Accepted as by every search. This one has no pieces worth sending.

    Returns
    -------
    ManifoldResult

    Raises
    ------
    ValueError
        If there are too few distinct rows, the rows lack the loops of a named topology, no fit meets the limits, or
        a stray row is over 10^15 times farther off than the others spread.
    KeyboardInterrupt
        On Ctrl-C, with the best result so far as its ``result`` attribute.

    See Also
    --------
    dimension_test : Bound the dimension.
    fit_curve : A curve of bounded length, with a much tighter proof.

    Examples
    --------
    >>> import exactfit as ef
    >>> fit = ef.fit_manifold(ef.datasets.sphere(500, 1, noise=0.01), 1)
    >>> fit.topology, round(fit.volume, 1), fit.reach > 0.8
    ('circle', 6.3, True)
    """
    with Run(
        "fit_manifold",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        X, weights, _, names = checked_input(X, sample_weight)
        dim, tol = checks.count(dim, "dim"), checks.tolerance(tol)
        limits = _checked_limits(reach, volume)
        topology = _checked_topology(topology, dim, X.shape[1], limits)
        rows = rows_of(X, weights)
        if rows.size < least_rows(dim):
            raise ValueError(
                f"X has {rows.size} distinct rows (n_samples = {X.shape[0]}), but a manifold of "
                f"dimension {dim} needs at least {least_rows(dim)}"
            )

        # A bound is sought only for a reach that was given, and then gets a quarter of the work and of the time.
        bounded = prove and limits.reach > 0
        generator, budget = np.random.default_rng(rng), Budget(run.effort(DEFAULT_BUDGET))
        finishing = _rates.FINISH_MANIFOLD(X.shape[0], X.size) / run.threads / max(run.remaining, 1e-9)
        fitting = run.part(max((0.75 if bounded else 0.95) - finishing, 0.2))
        for_fit = budget.part(0.75 if bounded else 1.0)
        surveyed = survey(table_for(rows, for_fit, generator, fitting), dim, topology, for_fit, generator, fitting)
        if (found := surveyed.best(limits, fitting)) is None:
            raise _unmet(surveyed, topology, limits, for_fit.fell_short or fitting.stopped, fitting)
        out_of_time = run.timed and (fitting.stopped or (budget.fell_short and work_limit is None))
        if isinstance(found.shape, SmoothManifold) and limits.log_volume == math.inf:
            found = found._replace(shape=widened(found.shape, X, rows.weights, surveyed.whole.yardstick.cap))

        parameters, squares = found.shape.nearest_within(X, run)
        _refuse_fill_values(squares, rows.weights, surveyed)
        ledger = proof_of(
            found, X, rows.weights, squares, limits.reach if bounded else 0.0, tol, budget, generator, run
        )
        outcome = ledger.outcome(run)
        if not ledger.done:
            ended = Status.STALLED if bounded else Status.UNPROVEN
            ended = Status.TIME_LIMIT if out_of_time else Status.WORK_LIMIT if budget.fell_short else ended
            outcome["status"] = run.status(math.inf, tol, otherwise=ended)
            outcome["gap"] = outcome["gap"] if limits.reach else math.nan
        pieces = _pieces(found, parameters[:, 0], squares, rows.weights, outcome, names)
        return run.finish(_result(found, outcome, names, pieces))


def _refuse_fill_values(squares: Floats, weights: Floats, surveyed: Survey) -> None:
    """Beside a row so far off, every other row's distance would be lost in the rounding of the loss."""
    row = int(np.argmax(np.where(weights > 0, squares, 0)))
    deviation = max(search.sample.frame.scale for search in [surveyed.whole, *dict(surveyed.pieces)])
    if math.sqrt(squares[row]) * EPS > deviation:
        raise ValueError(
            f"row {row} of X is {math.sqrt(squares[row]):.3g} from the other rows, which spread over about "
            f"{deviation:.3g}, so the loss would say nothing of them. If it holds a fill value, drop it or give it a "
            "sample_weight of zero"
        )


def _result(
    found: Found, outcome: dict[str, Any], names: Names | None, pieces: tuple[ManifoldResult, ...] | None = None
) -> ManifoldResult:
    shape, evidence = named(found.shape, names), found.evidence
    return ManifoldResult(
        topology=shape.topology,
        dim=shape.dim,
        reach=shape.reach,
        log_volume=shape.log_volume,
        explained=max(1 - evidence.loss / evidence.variance, 0.0) if evidence.variance else 1.0,
        candidates=evidence.losses,
        withheld=evidence.withheld,
        shape=shape,
        union_pieces=pieces,
        columns=names,
        **outcome,
    )


def _pieces(
    found: Found, labels: Floats, squares: Floats, weights: Floats, outcome: dict[str, Any], names: Names | None
) -> tuple[ManifoldResult, ...] | None:
    """A bound on the whole says nothing of one piece's rows, so a piece is optimal only if the whole has no loss."""
    own = outcome | {"lower_bound": 0.0, "method": None}
    if outcome["gap"] != 0:
        proven = outcome["status"] in (Status.OPTIMAL, Status.STALLED)
        own |= {"gap": math.nan, "status": Status.UNPROVEN if proven else outcome["status"]}
    pieces = []
    for number, piece in enumerate(found.pieces):
        shares = weights * (labels == number)
        pieces.append(_result(piece, own | {"loss": float(shares @ squares / (shares.sum() or 1.0))}, names))
    return tuple(pieces) or None


def _checked_limits(reach: Any, volume: Any) -> Limits:
    limits = Limits()
    if reach is not None:
        limits = replace(limits, reach=checks.number(reach, "reach", low=0, strict=True))
    if volume is not None:
        limits = replace(limits, log_volume=math.log(checks.number(volume, "volume", low=0, strict=True)))
    return limits


def _checked_topology(topology: Any, dim: int, m: int, limits: Limits) -> str | None:
    if dim >= m or dim > MAX_DIM:
        raise ValueError(f"dim must be below the columns of X (n_features = {m}) and at most {MAX_DIM}, not {dim}")
    if topology is None:
        return None
    if not isinstance(topology, str) or topology not in _DIMS:
        raise ValueError(f"topology must be one of {', '.join(map(repr, _DIMS))}, not {topology!r}")
    if dim not in _DIMS[topology]:
        raise ValueError(f"a {topology} has dimension {_DIMS[topology][0]}, not {dim}")
    if topology == "free" and limits:
        raise ValueError("a free fit has no proven reach or volume, so it cannot be held to either")
    return "circle" if (topology, dim) == ("sphere", 1) else topology


def _unmet(surveyed: Survey, topology: str | None, limits: Limits, cut_short: bool, run: Run) -> ValueError:
    asked = [f"a reach of {limits.reach:g}"] if limits.reach else []
    asked += [f"a volume of {math.exp(limits.log_volume):g}"] if limits.log_volume < math.inf else []
    wanted = f"no {topology or 'manifold'} near these rows was found" + (
        f" with {' and '.join(asked)}" if asked else ""
    )
    if cut_short:
        return ValueError(f"{wanted}: there was no time to find one; raise time_limit or work_limit")
    if (unlimited := surveyed.best(Limits(), run) if limits else None) is None:
        return ValueError(f"{wanted}: the rows do not hold the loops for it to follow; leave topology out")
    shape = unlimited.shape
    if not shape.reach:
        return ValueError(f"{wanted}: with no limits, the fit is {shape}")
    return ValueError(
        f"{wanted}: with no limits, the fit has a reach of {shape.reach:.3g} and a volume of {shape.volume:.3g}"
    )
