"""Other libraries' ways to do the kernels' jobs, each set up outside the timed call."""

from importlib.util import find_spec

import numpy as np
from scipy.cluster.vq import vq
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import exactfit as ef


def kernel_calls(kernel, X, targets):
    """Calls that return each row's index, by library."""
    calls = {"exactfit": lambda: getattr(ef, kernel)(X, targets, n_jobs=1)[0]}
    dense = isinstance(X, np.ndarray)
    if kernel == "min_dot":
        calls["numpy"] = lambda: (X @ targets.T).argmin(axis=1)
    else:
        with threadpool_limits(1):  # predict uses as many threads as fit did
            model = KMeans(len(targets), init=targets, n_init=1, max_iter=1).fit(targets)
        model.cluster_centers_ = targets
        halves = (targets**2).sum(axis=1) / 2

        def expanded():
            products = X @ targets.T
            products -= halves
            return products.argmax(axis=1)

        calls |= {"numpy": expanded, "scikit-learn": lambda: model.predict(X)}
        if dense and X.dtype == targets.dtype:
            calls["scipy"] = lambda: vq(X, targets, check_finite=False)[0]
    if dense and X.dtype == np.float32 and find_spec("faiss"):
        import faiss

        metric, stored = (faiss.METRIC_INNER_PRODUCT, -targets) if kernel == "min_dot" else (faiss.METRIC_L2, targets)
        calls["faiss"] = lambda: faiss.knn(X, stored, 1, metric)[1]
    return calls


def numpy_projection(X, vertices):
    return numpy_segments(X, vertices[:-1], vertices[1:])


def numpy_segments(X, corners, ends):
    """Every row against every segment, through two matrix products."""
    edges = ends - corners
    lengths = np.linalg.norm(edges, axis=1)
    directions = edges / lengths[:, None]
    along = X @ directions.T - (corners * directions).sum(axis=1)
    clipped = np.clip(along, 0, lengths)
    values = (corners**2).sum(axis=1) - 2 * X @ corners.T + clipped * (clipped - 2 * along)
    rows, best = np.arange(len(X)), values.argmin(axis=1)
    return np.r_[0, lengths.cumsum()][best] + clipped[rows, best], values[rows, best] + (X * X).sum(axis=1)
