"""k-means with a proof, in the place of `sklearn.cluster.KMeans`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from .._core import checks
from .._core.moments import squared_norms
from .._core.names import aligned, names_of
from .._core.results import Status, public
from .._core.types import Floats, Indices, Matrix, Seed
from .._solve.ledger import Bound, Ledger
from ..clustering import KMeansResult, kmeans
from ..kernels import nearest_center
from ._base import ProvenFit, weights_of

_CANCELLED = 1e-4  # the expanded formula loses digits below this share of the squared norms


@public()
class ExactKMeans(ClusterMixin, ProvenFit):
    """k-means that also proves how close to the optimum it is.

    Parameters
    ----------
    n_clusters : int, default 8
    min_size, max_size : float, optional
        Limits on each cluster's size, as in `exactfit.kmeans`. `labels_`, `inertia_` and `fit_predict` keep to them,
        while `predict` and `score` take each row's nearest centre.
    init : "k-means++", "random", array of shape (n_clusters, n_features), or callable
        Centres to start from, or a function ``init(X, n_clusters, random_state)`` that gives them. Without limits on
        the sizes, the result is never worse than they are. Its centres come in their order. Both strings mean the
        search's own seeding.
    n_init, max_iter, verbose, copy_x, algorithm
        Accepted from code written for `KMeans`, and without effect: the search makes as many starts and steps as its
        budget allows, and never modifies X.
    prove, tol, time_limit, work_limit, n_jobs, progress
        As in `exactfit.kmeans`.
    random_state : int, Generator, RandomState or None, default 0

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Without `init`, in lexicographic order, so that the labels do not depend on the order of the rows.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    loss_, lower_bound_ : float
        The weighted *mean* of those distances, and a mean that no `n_clusters` centres can beat.
    inertia_lower_bound_ : float
        The same bound as a sum, to set beside `inertia_`.
    gap_ : float
        ``1 - lower_bound_ / loss_``.
    status_ : Status
        ``"optimal"`` if ``gap_ <= tol`` is proven, otherwise the reason for stopping.
    method_ : str or None
        What proved the bound.
    n_iter_ : int
        Always 1, for the one search.

    Examples
    --------
    >>> import exactfit as ef
    >>> model = ef.ExactKMeans(2).fit([[9, 0], [9, 2], [0, 0], [0, 2]])
    >>> model.labels_.tolist(), model.inertia_, model.status_
    ([1, 1, 0, 0], 4.0, 'optimal')
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        min_size: float | None = None,
        max_size: float | None = None,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        prove: bool = True,
        tol: float = 1e-6,
        time_limit: float | None = None,
        work_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        progress: bool | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.min_size = min_size
        self.max_size = max_size
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.work_limit = work_limit
        self.prove = prove
        self.tol = tol
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        names = names_of(X)
        k = checks.count(self.n_clusters, "n_clusters")
        with self._all_or_nothing():
            X = self._rows(X, sample_weight=sample_weight, fitting=True)
            init = aligned(self._start(X, k), names, "init")
            limits: dict[str, Any] = {"min_size": self.min_size, "max_size": self.max_size}
            fit = kmeans(X, k, sample_weight=sample_weight, init=init, **limits, **self._search_options())
            centers = np.asarray(fit.centers)
            order = _sorted(centers) if init is None else _matched(centers, checks.points(init, dense=True))

            self.cluster_centers_ = centers[order]
            if fit.min_size is None and fit.max_size is None:
                self.labels_, squared = nearest_center(X, self.cluster_centers_, n_jobs=self.n_jobs)
                weights = weights_of(sample_weight, len(squared))
                self.inertia_ = float((weights * squared).sum())
                fit = _with_loss(fit, self.inertia_ / float(weights.sum()))
            else:
                self.labels_, self.inertia_ = np.argsort(order)[fit.labels], fit.inertia
            self._keep_proof(fit)
            self.inertia_lower_bound_ = self.inertia_ * (1 - self.gap_)
            self.n_iter_ = 1
            self._n_features_out = k
        return self

    def _start(self, X: Any, k: int) -> Any:
        if isinstance(self.init, str):
            if self.init not in ("k-means++", "random"):
                raise ValueError(f'init must be "k-means++", "random", an array or a callable, not {self.init!r}')
            return None
        if not callable(self.init):
            return self.init
        seed = np.random.default_rng(self.random_state).integers(1 << 32)
        return self.init(X, k, random_state=np.random.RandomState(seed))

    def predict(self, X: Matrix) -> Indices:
        """The index of each row's nearest centre, whatever the limits on sizes."""
        return nearest_center(self._rows(X), self.cluster_centers_, n_jobs=self.n_jobs)[0]

    def transform(self, X: Matrix) -> np.ndarray:
        """The distance from each row to each centre."""
        X = self._rows(X)
        squared = _squared_distances(X, self.cluster_centers_, self.n_jobs)
        return np.sqrt(squared, out=squared).astype(X.dtype, copy=False)

    def score(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centre, as for `KMeans`."""
        rows = self._rows(X, sample_weight=sample_weight)
        _, squared = nearest_center(rows, self.cluster_centers_, n_jobs=self.n_jobs)
        return -float(weights_of(sample_weight, len(squared)) @ squared)


def _squared_distances(X: Any, centers: Floats, n_jobs: int | None) -> Floats:
    """From each row to each centre: by |x|^2 + |c|^2 - 2 x.c, and again from differences where that cancels."""
    labels, nearest = nearest_center(X, centers, n_jobs=n_jobs)
    if checks.is_sparse(X):
        rows, shifted = X.astype(np.float64), centers
    else:
        origin = centers[np.bincount(labels).argmax()]  # about the fullest cluster, the fewest rows cancel
        rows, shifted = X - origin, centers - origin
    sizes = squared_norms(rows)[:, None] + squared_norms(shifted)
    squared = sizes - 2 * (rows @ shifted.T)
    cancelled = squared < _CANCELLED * sizes

    own_center = np.arange(len(labels)), labels
    squared[own_center] = nearest
    cancelled[own_center] = False
    for center in np.flatnonzero(cancelled.any(axis=0)):
        again = np.flatnonzero(cancelled[:, center])
        squared[again, center] = nearest_center(X[again], centers[center, None], n_jobs=n_jobs)[1]
    return np.maximum(squared, nearest[:, None], out=squared)  # so that rounding never contradicts `predict`


def _with_loss(fit: KMeansResult, loss: float) -> KMeansResult:
    """The fit's gap and status for the loss that `score` measures, so that the attributes agree with each other."""
    ledger = Ledger("ExactKMeans", fit.tol)
    ledger.record(loss)
    ledger.prove(Bound(fit.lower_bound, fit.method))
    unproven = Status.STALLED if fit.status == Status.OPTIMAL else fit.status  # the centres' own rounding shows
    return replace(
        fit,
        loss=loss,
        lower_bound=ledger.lower_bound,
        gap=ledger.gap,
        status=Status.OPTIMAL if ledger.gap <= fit.tol else unproven,
    )


def _matched(centers: Floats, start: Floats) -> Indices:
    """The order that puts each centre nearest to its start."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    return linear_sum_assignment(cdist(start, centers, "sqeuclidean"))[1]


def _sorted(centers: Floats) -> Indices:
    """The centres' order. Coordinates that differ only by rounding count as equal, and repeats go last."""
    low = centers.min(axis=0)
    # A step of the keys is 2^-30 of a column's spread, and never under 1e-14 of its size, which is some 40 ulps.
    unit = np.ptp(centers, axis=0) + 1e-5 * np.abs(low) + np.finfo(float).tiny
    keys = np.round((centers - low) / unit * 2**30).astype(">u4")  # big-endian bytes compare as the numbers do
    is_repeat = np.r_[False, (centers[1:] == centers[:-1]).all(axis=1)]
    return np.array(sorted(range(len(centers)), key=lambda j: (is_repeat[j], keys[j].tobytes())))
