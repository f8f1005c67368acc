"""A smooth manifold as a transformer."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.results import public
from .._core.types import Floats, Indices, Matrix, Seed
from ..manifolds import fit_manifold
from ._base import ProvenFit, weights_of


@public()
class PrincipalManifold(ProvenFit):
    """Reduce each row to its coordinates on a manifold of any shape, whose topology is named if it is a clear one.

    Parameters
    ----------
    n_components : int, default 1
        The manifold's dimension.
    topology, reach, volume, prove, tol, time_limit, work_limit, n_jobs, progress
        As in `exactfit.fit_manifold`.
    random_state : int, Generator, RandomState or None, default 0

    Attributes
    ----------
    manifold_ : ManifoldResult
    topology_ : str
    explained_ : float
        The share of the variance that it explains on held-out rows.
    reach_, volume_ : float
        A proven lower and a proven upper bound.
    loss_, lower_bound_, gap_, status_, method_
        As in `ManifoldResult`.

    Examples
    --------
    >>> import exactfit as ef
    >>> model = ef.PrincipalManifold().fit(ef.datasets.sphere(500, 1, noise=0.01))
    >>> model.topology_, model.project([[3, 0]]).round(1).tolist()[0][0]
    ('circle', 1.0)
    """

    _n_features_out: int

    def __init__(
        self,
        n_components: int = 1,
        *,
        topology: str | None = None,
        reach: float | None = None,
        volume: float | None = None,
        prove: bool = True,
        tol: float = 1e-6,
        time_limit: float | None = None,
        work_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        progress: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.topology = topology
        self.reach = reach
        self.volume = volume
        self.prove = prove
        self.tol = tol
        self.time_limit = time_limit
        self.work_limit = work_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the manifold to the rows of X. `y` is ignored."""
        with self._all_or_nothing():
            fit = fit_manifold(
                self._rows(X, sample_weight=sample_weight, fitting=True),
                self.n_components,
                topology=self.topology,
                reach=self.reach,
                volume=self.volume,
                sample_weight=sample_weight,
                **self._search_options(),
            )
            self.manifold_ = fit
            self.topology_ = fit.topology
            self.explained_ = fit.explained
            self.reach_ = fit.reach
            self.volume_ = fit.volume
            self._n_features_out = fit.dim
            self._keep_proof(fit)
        return self

    def transform(self, X: Matrix) -> Floats:
        """Each row's coordinates, of shape (n_samples, n_components)."""
        rows = self._rows(X)
        return self.manifold_.transform(rows, n_jobs=self.n_jobs)

    def inverse_transform(self, X: Matrix, pieces: Indices | int | None = None) -> Floats:
        """The manifold's points at these coordinates. A union also needs their pieces, as `piece_of` gives them."""
        check_is_fitted(self)
        return self.manifold_.inverse_transform(X, pieces)

    def piece_of(self, X: Matrix) -> Indices:
        """The number of each row's nearest piece: 0, unless `topology_` is ``"union"``."""
        rows = self._rows(X)
        return self.manifold_.predict(rows, n_jobs=self.n_jobs)

    def project(self, X: Matrix) -> Floats:
        """Each row's nearest point on the manifold."""
        rows = self._rows(X)
        return self.manifold_.project(rows, n_jobs=self.n_jobs)

    def score(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted mean squared distance to the manifold."""
        rows = self._rows(X, sample_weight=sample_weight)
        squared = self.manifold_.squared_distance(rows, n_jobs=self.n_jobs)
        return -float(np.average(squared, weights=weights_of(sample_weight, len(squared))))
