"""`fit_manifold`: a smooth manifold near the rows, with a proven reach and volume and a bound for its family."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.names import named, names_of
from .._core.results import Result, Status, public
from .._core.rounding import EPS
from .._core.run import Run
from .._core.types import Floats, Matrix, Seed
from .._solve.ledger import Bound, Ledger
from . import _rates
from ._engines import DEFAULT_EFFORT, MAX_DIM, Fitter, Limits
from .bounds import flatness
from .heuristics.graph import Landmarks
from .heuristics.sample import Sample, least_rows
from .shapes.smooth import SmoothManifold

if TYPE_CHECKING:
    from concurrent.futures import Executor

_DIMS = {
    "sheet": (1, MAX_DIM),
    "sphere": (1, MAX_DIM),
    "circle": (1, 1),
    "cylinder": (2, 2),
    "mobius": (2, 2),
    "torus": (2, 2),
    "klein": (2, 2),
}
_FLAT = 1e6  # a reach of so many deviations of the rows proves as much as an infinite one


@public()
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ManifoldResult(SmoothManifold):
    """A fitted manifold, and how far from the best one of its reach it can be.

    `transform` gives coordinates, `inverse_transform` the points that have them, and `project` the nearest points.

    Attributes
    ----------
    topology, dim, reach, volume
        As in `SmoothManifold`. The reach is a proven lower bound, and the volume a proven upper bound.
    status : Status
        ``"optimal"`` if ``gap <= tol`` is proven, otherwise the reason for stopping.
    loss : float
        The weighted mean squared distance from a row to the manifold.
    lower_bound : float
        No manifold of this dimension has a lower loss, of any topology and volume, if its reach is at least the one
        asked for or, if none was, `reach`.
    gap : float
        ``1 - lower_bound / loss``.
    tol : float
    method : str or None
        What proved `lower_bound`; None if that is zero.
    """

    status: Status
    loss: float
    lower_bound: float
    gap: float
    tol: float
    method: str | None

    __str__ = Result.__repr__

    def predict(self, X: Matrix, *, n_jobs: int | None = None) -> Floats:
        """Each row's coordinates, as by `transform`."""
        return self.transform(X, n_jobs=n_jobs)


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
    """Fit a smooth manifold to the rows of X, find its topology, and prove its reach and volume.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
    dim : int
        Below m. Curves and surfaces may have any shape. In three or more dimensions, sheets and spheres are quadratic.
    topology : str, optional
        ``"sheet"`` (an arc if `dim` is 1) or ``"sphere"``; ``"circle"``; or for a surface ``"cylinder"``, ``"mobius"``,
        ``"torus"`` or ``"klein"``. By default, held-out rows choose.
    reach : float, optional
        The least reach: no bend may be tighter than this radius, and no two parts closer than twice it.
    volume : float, optional
        The greatest length, area or volume.
    sample_weight : array-like of shape (n,), optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    prove : bool, default True
        If false, skip the lower bound. The reach and volume are always proven.
    tol : float, default 1e-6
        The gap that counts as optimal.
    time_limit : float, optional
        Seconds for the whole call.
    work_limit : float, optional
        Nominal seconds for the fitting, counted from the work done, so that results repeat.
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
        If there are too few distinct rows, they fall into separate pieces and no topology is named, or no fit
        meets the limits.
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
        checks.same_index(X, sample_weight=sample_weight)
        names = names_of(X)
        X, dim, tol = checks.rows(X, None), checks.count(dim, "dim"), checks.tolerance(tol)
        weights, topology = checks.weights(sample_weight, X.shape[0]), _checked_topology(topology, dim, X.shape[1])
        reach = None if reach is None else checks.number(reach, "reach", low=0, strict=True)
        volume = None if volume is None else checks.number(volume, "volume", low=0, strict=True)
        generator = np.random.default_rng(rng)
        sample = Sample(X, weights, 2 * dim + 2, generator, run)
        if sample.distinct < least_rows(dim):
            raise ValueError(
                f"X has {sample.distinct} distinct rows (n_samples = {X.shape[0]}), but a manifold of "
                f"dimension {dim} needs at least {least_rows(dim)}"
            )
        landmarks = Landmarks(sample, generator, run.part(0.3))
        if topology is None:
            _refuse_pieces(landmarks, sample)
        finishing = _rates.FINISH_MANIFOLD(X.shape[0], X.size) / run.threads if run.timed else 0.0
        fitting = run.part(max(0.8 - finishing / max(run.remaining, 1e-9), 0.2))
        fitter = Fitter(sample, landmarks, dim, topology, fitting, run.effort(DEFAULT_EFFORT))
        shape = fitter.best(Limits.of(sample, dim, reach, volume))
        if shape is None:
            raise _unmet(topology, reach, volume, fitter)
        ledger = _proof(shape, X, weights, reach or shape.reach, tol, sample, generator, run, prove)
        ledger.limit = Status.WORK_LIMIT if fitter.spent else Status.TIME_LIMIT if fitter.cut_short else ledger.limit
        return run.finish(ManifoldResult(**vars(named(shape, names)), **ledger.outcome(run, prove=prove)))


def _checked_topology(topology: Any, dim: int, m: int) -> str | None:
    if dim >= m or dim > MAX_DIM:
        raise ValueError(f"dim must be below the columns of X (n_features = {m}) and at most {MAX_DIM}, not {dim}")
    if topology is None:
        return None
    if not isinstance(topology, str) or topology not in _DIMS:
        raise ValueError(f"topology must be one of {', '.join(map(repr, _DIMS))}, not {topology!r}")
    if not _DIMS[topology][0] <= dim <= _DIMS[topology][1]:
        raise ValueError(f"a {topology} has dimension {_DIMS[topology][0]}, not {dim}")
    if m < (least := {"klein": 4}.get(topology, 0)):
        raise ValueError(f"a Klein bottle needs {least} columns to miss itself, but X has {m}")
    return "circle" if (topology, dim) == ("sphere", 1) else topology


def _refuse_pieces(landmarks: Landmarks, sample: Sample) -> None:
    if len(landmarks.pieces) > 1:
        shares = ", ".join(f"{share:.0%}" for share in landmarks.pieces[:6])
        raise ValueError(
            f"X is disconnected: it falls into {len(landmarks.pieces)} pieces ({shares} of the rows), "
            f"about {landmarks.gap * sample.scale:.3g} or more apart. Separate them, as "
            "sklearn.cluster.HDBSCAN does, and fit each piece; or name a topology, to bridge the gaps"
        )


def _unmet(topology: str | None, reach: float | None, volume: float | None, fitter: Fitter) -> ValueError:
    limits = {"reach": reach, "volume": volume}
    asked = " and ".join(f"a {name} of {value:g}" for name, value in limits.items() if value) or "any reach"
    free = fitter.best(Limits()) if reach or volume else None
    hint = (
        "there was no time to find one"
        if fitter.cut_short
        else "every fit crosses itself; leave topology out"
        if free is None
        else f"with no limits, the fit has a reach of {free.reach:.3g} and a volume of {free.volume:.3g}"
    )
    return ValueError(f"no {topology or 'manifold'} near these rows was found with {asked}: {hint}")


def _proof(
    shape: SmoothManifold,
    X: Any,
    weights: Floats | None,
    reach: float,
    tol: float,
    sample: Sample,
    rng: np.random.Generator,
    run: Run,
    prove: bool,
) -> Ledger:
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    deviation = sample.scale * math.sqrt(sample.variance)
    ledger = Ledger("manifold", tol, noise=1e-12 * deviation + EPS * float(np.abs(shape.origin).max()))
    squares = shape.nearest_within(X, run)[1]
    ledger.record(float(shares @ squares))
    ledger.floor = ledger.loss if squares[shares > 0].max() <= (1e-13 * deviation) ** 2 else 0.0
    if prove and not ledger.done:
        reach = min(reach, _FLAT * deviation)
        bounds = flatness.measure(X, shares, shape.dim, reach, math.inf, rng, run).bounds(reach)
        ledger.prove(Bound(float(bounds[-1]), flatness.METHOD))
    return ledger
