"""A principal tree as a transformer."""

from typing import Any, Self

import numpy as np

from .._core.names import aligned, names_of
from .._core.results import public
from .._core.types import Floats, Indices, Matrix, Seed
from ..trees import Placement, fit_tree
from ._base import ProvenFit, weights_of


@public()
class PrincipalTree(ProvenFit):
    """Reduce each row to its distance from the root of the best tree of bounded length, and predict its branch.

    Parameters
    ----------
    length : float, optional
        The greatest total length, in the units of X. By default it is chosen from the data.
    leaves : int, optional
        The most ends, with the root if it is one. By default they are chosen from the data.
    root : array-like of shape (n_features,), or int, optional
        A point, or the number of a row. In cross-validation give a point, since each fold numbers its rows afresh.
    prove, tol, time_limit, work_limit, n_jobs, progress
        As in `exactfit.fit_tree`.
    random_state : int, Generator, RandomState or None, default 0

    Attributes
    ----------
    tree_ : TreeResult
        The whole result, with the fitted rows' places, the paths, each branch's support and any note.
    vertices_ : ndarray of shape (n_vertices, n_features)
        The first is the root.
    edges_ : ndarray of shape (n_vertices - 1, 2)
    length_, leaves_ : float and int
        The tree's own.
    loss_, lower_bound_, gap_, status_, method_
        As in `PrincipalCurve`. The bound is for trees within ``tree_.max_length`` and ``tree_.max_leaves``.

    Examples
    --------
    >>> import exactfit as ef
    >>> X = [[-2, 0], [0, 0], [3, 4], [0.6, -0.8]]
    >>> model = ef.PrincipalTree(8, leaves=3, root=0).fit(X)
    >>> model.predict([[-1, 0], [3, 3], [1, -1]]).tolist()
    [0, 1, 2]
    """

    _n_features_out: int

    def __init__(
        self,
        length: float | None = None,
        *,
        leaves: int | None = None,
        root: Any = None,
        prove: bool = True,
        tol: float = 1e-6,
        time_limit: float | None = None,
        work_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        progress: bool | None = None,
    ) -> None:
        self.length = length
        self.leaves = leaves
        self.root = root
        self.prove = prove
        self.tol = tol
        self.time_limit = time_limit
        self.work_limit = work_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the tree to the rows of X. `y` is ignored."""
        names = names_of(X)
        with self._all_or_nothing():
            fit = fit_tree(
                self._rows(X, sample_weight=sample_weight, fitting=True),
                self.length,
                leaves=self.leaves,
                root=aligned(self.root, names, "root"),
                sample_weight=sample_weight,
                **self._search_options(),
            )
            self.tree_ = fit
            self.vertices_, self.edges_ = fit.vertices, fit.edges
            self.length_, self.leaves_ = fit.length, fit.leaves
            self._n_features_out = 1
            self._keep_proof(fit)
        return self

    def transform(self, X: Matrix) -> Floats:
        """Each row's distance from the root along the tree, of shape (n_samples, 1)."""
        return self._placed(X).position[:, None]

    def predict(self, X: Matrix) -> Indices:
        """Each row's branch."""
        return self._placed(X).branch

    def score(self, X: Matrix, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted mean squared distance to the tree. It tends to keep rising with the length."""
        squared = self._placed(X, sample_weight).squared_distance
        return -float(np.average(squared, weights=weights_of(sample_weight, len(squared))))

    def _placed(self, X: Matrix, sample_weight: Any = None) -> Placement:
        rows = self._rows(X, sample_weight=sample_weight)
        return self.tree_.place(rows, n_jobs=self.n_jobs)
