"""Small instances with limits on the sizes, their optima by enumeration, and searches for one engine at a time."""

import itertools
import math

import numpy as np
from labelings import losses_of
from small_instances import ROWS, WEIGHTS

from exactfit._core.rows import rows_of
from exactfit._core.run import Run
from exactfit._core.span import working_span
from exactfit.clustering._search import KMeansSearch
from exactfit.clustering.sizes import breeding
from exactfit.clustering.sizes.limits import Limits, sizes_of


def sizes(labels, k, weights=None):
    weights = np.ones(len(labels)) if weights is None else np.asarray(weights, float)
    return np.array([math.fsum(weights[np.asarray(labels) == cluster]) for cluster in range(k)])


def meets(labels, k, least, most, weights=None):
    found = sizes(labels, k, weights)
    return bool(max(labels) < k and least * (1 - 1e-9) <= found.min() and found.max() <= most * (1 + 1e-9))


def allowed_labelings(n, k, least, most, weights=None):
    labelings = np.array(list(itertools.product([0], *[range(k)] * (n - 1))))
    held = np.einsum("lic,i->lc", np.eye(k)[labelings], np.ones(n) if weights is None else weights)
    return labelings[((least * (1 - 1e-9) <= held) & (held <= most * (1 + 1e-9))).all(axis=1)]


def limited_optimum(X, k, least, most, weights=None):
    """Infinity if nothing meets the limits."""
    labelings = allowed_labelings(len(X), k, least, most, weights)
    if not len(labelings):
        return math.inf
    copies = (len(labelings),)
    weights = None if weights is None else np.broadcast_to(weights, copies + weights.shape)
    return float(losses_of(np.broadcast_to(X, copies + X.shape), labelings, weights).min())


def draw_limits(rng, total, k):
    least = rng.choice([0, rng.uniform(0.3, 1), 1]) * total / k
    most = rng.choice([math.inf, rng.uniform(1, 1.7), 1]) * total / k
    least, most = (np.floor(least), np.ceil(most)) if rng.random() < 0.6 else (least, most)
    return float(least), float(most if least or most < math.inf else 0.7 * total)


def draw(rng):
    """Rows, weights, k, the two limits and a description. The limits often bind, and some cannot be met."""
    n, m, k = int(rng.integers(4, 9)), int(rng.choice([1, 2, 3, 6, 30])), int(rng.integers(2, 4))
    rows, weighting = rng.choice(list(ROWS)), rng.choice([*WEIGHTS, "equal", "whole"])
    X, weights = ROWS[rows](rng, (1, n, m))[0], WEIGHTS[weighting](rng, (1, n))
    weights = None if weights is None else weights[0]
    least, most = draw_limits(rng, n if weights is None else weights.sum(), k)
    return X, weights, k, least, most, f"{rows}, {weighting} weights, {X.shape}, {k=}, {least} to {most}"


def limited_search(X, k, least, most, weights=None, *, labels=None, tol=1e-9):
    """As `searches.search_of`."""
    with Run(n_jobs=1) as run:
        rows = rows_of(X, weights, merge=False)
        span = working_span(rows.points(), rows.masses, run, liftable=False)
        search = KMeansSearch(span.coordinates, rows.masses, k, tol, np.random.default_rng(0), unit=span.scale**2)
        search.sizes = sizes_of(Limits(least, most), np.ones(len(X)) if weights is None else weights[rows.counted], k)
        search.proven = lambda: rows.lower_bound(span.lower_bound(search.bounds[1].value))
        if labels is None:
            breeding.fit_search(search, run, 1.0)
        else:
            assert search.offer(labels[rows.counted])
    return search
