"""Searches on small random and degenerate input, for testing one k-means engine at a time."""

import numpy as np
from labelings import optimal_loss
from small_instances import ROWS, WEIGHTS

from exactfit._core.rows import rows_of
from exactfit._core.run import Run
from exactfit._core.span import working_span
from exactfit.clustering._search import KMeansSearch
from exactfit.clustering.bounds import blocks, partition
from exactfit.clustering.heuristics import first_fit


class StopsAfter(Run):
    """A run that stops once it has been asked so many times, so that an engine can be cut short at any point."""

    def __init__(self, polls):
        super().__init__(n_jobs=1)
        self.polls = [polls]

    @property
    def stopped(self):
        self.polls[0] -= 1
        return self.polls[0] < 0

    def part(self, share=1.0, **_):
        return self


def search_of(X, k, weights=None, *, labels=None, tol=1e-9, seed=0):
    """A search of the rows that holds these labels of them, or good ones. Its `proven()` is in the rows' units."""
    with Run(n_jobs=1) as run:
        rows = rows_of(X, weights)
        span = working_span(rows.points(), rows.masses, run, liftable=False)
        search = KMeansSearch(span.coordinates, rows.masses, k, tol, np.random.default_rng(seed), unit=span.scale**2)
        search.proven = lambda: rows.lower_bound(span.lower_bound(search.bounds[1].value))  # never clipped
        if labels is None:
            first_fit(search, run)
        else:
            search.offer(labels[rows.row_of])
    return search


def small_searches(rng, count):
    """Yield a search and its true optimum. Half the searches hold random labels."""
    while count:
        n, m, k = int(rng.integers(4, 10)), int(rng.choice([1, 2, 3, 6, 30])), int(rng.integers(2, 5))
        X, weights = ROWS[rng.choice(list(ROWS))](rng, (1, n, m))[0], WEIGHTS[rng.choice(list(WEIGHTS))](rng, (1, n))
        weights = None if weights is None else weights[0]
        if rng.random() < 0.3:
            X = X + rng.uniform(0, 6) * X.std() * rng.normal(size=(k, m))[rng.integers(k, size=n)]
        if len(np.unique(X if weights is None else X[weights > 0], axis=0)) > k:
            labels = rng.integers(k, size=n) if rng.random() < 0.5 else None
            yield search_of(X, k, weights, labels=labels), optimal_loss(X, k, weights)
            count -= 1


def blobs(rng, n, m, k, spread):
    return spread * rng.normal(size=(k, m))[rng.integers(k, size=n)] + rng.normal(size=(n, m))


def bound_blocks(search, run, count, steps):
    """The splitting bound for so many blocks, however small."""
    sweep = blocks.Sweep(partition.balanced(search, count, run), steps)
    sweep.advance(count, run)
    return sweep.bound(run, 1.0)
