"""What the curve fits return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.names import Names, aligned
from .._core.results import Result, Status, public
from .._core.types import Floats, Matrix
from ..kernels import project_to_curve


@public()
@dataclass(frozen=True, repr=False, eq=False)
class CurveResult(Result):
    """A curve, and how far from the best one it can be.

    Attributes
    ----------
    status : Status
        ``"optimal"`` if ``gap <= tol`` is proven, otherwise the reason for stopping.
    loss : float
        The weighted mean squared distance from a row to the curve.
    lower_bound : float
        No curve within `max_length`, with the same pins and closure, has a lower loss.
    gap : float
        ``1 - lower_bound / loss``, or 0 for a loss within rounding of zero.
    length : float
        The curve's own length.
    max_length : float
        The length allowed: the one given, or the default.
    closed : bool
    vertices : ndarray of shape (v, m), or None under a kernel
        The polyline. A closed one repeats its first vertex at the end.
    position : ndarray of shape (n,)
        For each row, the arc length from the first vertex to its nearest point on the curve: its pseudotime.
    coefficients : ndarray of shape (v, n), or None without a kernel
        Each vertex as a combination of the rows. Under a callable kernel, each pin adds a column.
    tol : float
        The gap that was asked for.
    method : str or None
        What proved `lower_bound`; None if that is zero.
    note : str or None
        Says so if one curve is plainly the wrong model, as for branching data.
    columns : tuple or None
        The names of X's columns, if it had any.
    """

    status: Status
    loss: float
    lower_bound: float
    gap: float
    length: float
    max_length: float
    closed: bool
    vertices: Floats | None
    position: Floats
    coefficients: Floats | None
    tol: float
    method: str | None
    note: str | None = None
    columns: Names | None = None

    def predict(self, X: Matrix, *, n_jobs: int | None = None) -> Floats:
        """Each row's position along the curve. A DataFrame's columns are matched by name."""
        if self.vertices is None:
            raise ValueError("a fit under a kernel has no vertices to predict from; see its coefficients")
        return project_to_curve(aligned(X, self.columns), self.vertices, n_jobs=n_jobs)[0]


@public()
@dataclass(frozen=True, repr=False, eq=False)
class CurveBatchResult(Result):
    """The fields of `CurveResult`, with one entry a sample. ``result[i]`` is sample i's `CurveResult`.

    Numbers, statuses and methods come as arrays. `vertices` and `coefficients` are lists, or None. `position` has shape
    (B, s) if all samples have s rows, and is otherwise a list.
    """

    status: np.ndarray
    loss: Floats
    lower_bound: Floats
    gap: Floats
    length: Floats
    max_length: Floats
    closed: bool
    vertices: list[Floats] | None
    position: Floats | list[Floats]
    coefficients: list[Floats] | None
    fits: tuple[CurveResult, ...] = field(repr=False)
    tol: float
    method: np.ndarray

    @classmethod
    def of(cls, fits: Sequence[CurveResult]) -> "CurveBatchResult":
        def listed(name: str) -> list[Floats] | None:
            return None if getattr(fits[0], name) is None else [getattr(fit, name) for fit in fits]

        position = [fit.position for fit in fits]
        return cls(
            **_verdicts(fits),
            **_numbers(fits, "loss", "lower_bound", "gap", "length", "max_length"),
            closed=fits[0].closed,
            vertices=listed("vertices"),
            coefficients=listed("coefficients"),
            position=np.array(position) if len(set(map(len, position))) == 1 else position,
            fits=tuple(fits),
        )

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, index: int) -> CurveResult:
        return self.fits[index]


@public()
@dataclass(frozen=True, repr=False, eq=False)
class CurvePath(Result):
    """Loss against length. Neither the loss nor the bound ever rises with the length.

    Attributes
    ----------
    lengths : ndarray of shape (p,)
        The lengths allowed, in the order given.
    loss, lower_bound, gap, status, method : ndarray of shape (p,)
        As in `CurveResult`.
    fits : tuple of CurveResult
    tol : float
    """

    lengths: Floats
    loss: Floats
    lower_bound: Floats
    gap: Floats
    status: np.ndarray
    fits: tuple[CurveResult, ...] = field(repr=False)
    tol: float
    method: np.ndarray

    @classmethod
    def of(cls, fits: Sequence[CurveResult]) -> "CurvePath":
        return cls(
            np.array([fit.max_length for fit in fits]),
            **_numbers(fits, "loss", "lower_bound", "gap"),
            **_verdicts(fits),
            fits=tuple(fits),
        )


def _numbers(fits: Sequence[CurveResult], *names: str) -> dict[str, Any]:
    return {name: np.array([getattr(fit, name) for fit in fits]) for name in names}


def _verdicts(fits: Sequence[CurveResult]) -> dict[str, Any]:
    return {
        "status": np.array([fit.status for fit in fits], object),
        "tol": fits[0].tol,
        "method": np.array([fit.method for fit in fits], object),
    }
