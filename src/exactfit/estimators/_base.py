"""What the estimators share."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core import checks
from .._core.types import Floats, Matrix
from .._migration import upgraded


class ProvenFit(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose fit comes with a lower bound. Subclasses set the search's parameters as attributes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo a fit that fails or is interrupted. scikit-learn records the columns before the search can refuse."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _rows(self, X: Matrix, *, sample_weight: Any = None, fitting: bool = False) -> Any:
        """Values are left to the solvers and kernels, which name the row of a bad one."""
        checks.same_index(X, sample_weight=sample_weight)
        if not fitting:
            check_is_fitted(self)
        return validate_data(
            self,
            checks.unmasked(X, "X"),
            reset=fitting,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
        )

    def _search_options(self) -> dict[str, Any]:
        return {
            "prove": self.prove,
            "tol": self.tol,
            "time_limit": self.time_limit,
            "work_limit": self.work_limit,
            "n_jobs": self.n_jobs,
            "rng": self.random_state,
            "progress": self.progress,
        }

    def _keep_proof(self, fit: Any) -> None:
        self.loss_ = fit.loss
        self.lower_bound_ = fit.lower_bound
        self.gap_ = fit.gap
        self.status_ = fit.status
        self.method_ = fit.method

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Parameters that are newer than the pickle get their defaults."""
        defaults = {name: each.default for name, each in inspect.signature(type(self)).parameters.items()}
        super().__setstate__(defaults | upgraded("estimator", state))


def weights_of(sample_weight: Any, n: int) -> Floats:
    weights = checks.weights(sample_weight, n)
    return np.ones(n) if weights is None else weights
