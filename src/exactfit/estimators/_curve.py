"""A principal curve of bounded length as a transformer."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core import checks
from .._core.names import aligned, names_of
from .._core.results import public
from .._core.types import Floats, Matrix, Seed
from ..curves import fit_curve, points_at
from ..kernels import project_to_curve
from ._base import ProvenFit, weights_of


@public()
class PrincipalCurve(ProvenFit):
    """Reduce each row to its position along the best curve of bounded length.

    Parameters
    ----------
    length : float, optional
        The greatest length, in the units of X. By default it is chosen from the data, as in `exactfit.fit_curve`.
    closed, start, end, prove, tol, time_limit, work_limit, n_jobs, progress
        As in `exactfit.fit_curve`.
    random_state : int, Generator, RandomState or None, default 0

    Attributes
    ----------
    vertices_ : ndarray of shape (n_vertices, n_features)
        A closed curve repeats its first vertex at the end.
    length_ : float
        The curve's own length.
    loss_, lower_bound_ : float
        The weighted mean squared distance to the curve, and a mean that no curve within the length can beat.
    gap_ : float
        ``1 - lower_bound_ / loss_``.
    status_ : Status
        ``"optimal"`` if ``gap_ <= tol`` is proven, otherwise the reason for stopping.
    method_ : str or None
        What proved the bound.

    Examples
    --------
    >>> import exactfit as ef
    >>> model = ef.PrincipalCurve(length=4).fit([[0, 0], [1, 0], [4, 0]])
    >>> model.transform([[3, 5]]).round(6).tolist(), model.inverse_transform([[2]]).round(6).tolist()
    ([[3.0]], [[2.0, 0.0]])
    """

    _n_features_out: int

    def __init__(
        self,
        length: float | None = None,
        *,
        closed: bool = False,
        start: Any = None,
        end: Any = None,
        prove: bool = True,
        tol: float = 1e-6,
        time_limit: float | None = None,
        work_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        progress: bool | None = None,
    ) -> None:
        self.length = length
        self.closed = closed
        self.start = start
        self.end = end
        self.prove = prove
        self.tol = tol
        self.time_limit = time_limit
        self.work_limit = work_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the curve to the rows of X. `y` is ignored."""
        names = names_of(X)
        with self._all_or_nothing():
            fit = fit_curve(
                self._rows(X, sample_weight=sample_weight, fitting=True),
                self.length,
                sample_weight=sample_weight,
                closed=self.closed,
                start=aligned(self.start, names, "start"),
                end=aligned(self.end, names, "end"),
                **self._search_options(),
            )
            self.vertices_ = np.asarray(fit.vertices)
            self.length_ = fit.length
            self._loops = fit.closed
            self._n_features_out = 1
            self._keep_proof(fit)
        return self

    def transform(self, X: Matrix) -> Floats:
        """Each row's arc position, of shape (n_samples, 1)."""
        return project_to_curve(self._rows(X), self.vertices_, n_jobs=self.n_jobs)[0][:, None]

    def inverse_transform(self, X: Matrix) -> Floats:
        """The curve's points at these positions. Past an end, an open curve gives that end and a closed one wraps."""
        check_is_fitted(self)
        position = checks.real_array(X, "X")
        if position.ndim == 0 or position.shape[1:] not in ((), (1,)):
            raise ValueError(f"X must hold one position a row, but has shape {position.shape}")
        checks.finite(position)
        if self._loops and self.length_:
            position = position % self.length_
        return points_at(self.vertices_, position.ravel())

    def score(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted mean squared distance to the curve. It tends to keep rising with the length."""
        squared = project_to_curve(self._rows(X, sample_weight=sample_weight), self.vertices_, n_jobs=self.n_jobs)[1]
        return -float(np.average(squared, weights=weights_of(sample_weight, len(squared))))
