"""Enumeration within limits, by the search that proof files use. See `proofs.checker.by_enumeration` for its bound."""

import math
from fractions import Fraction

import numpy as np

from exactfit._core.run import Run
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound
from exactfit.proofs import checker, writer

from .._search import KMeansSearch
from . import _rates
from .rounding import dense_rows

METHOD = "enumeration"
_MOST_NODES = 1 << 25  # about a second, and 200 MB
_LIGHTEST = 1e-60  # the products of lighter masses could underflow


class LimitedEnumeration(Engine):
    """Each step starts afresh, so only one with more work than the last can get further."""

    name = "enumeration within limits"
    suits_limits = True
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._needs = 0.0
        self.is_impossible = False  # whether it has shown that nothing meets the limits

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        is_small = len(search.weights) <= checker.MAX_ENUMERATED and search.weights.min() > _LIGHTEST
        return search.sizes is not None and is_small and not search.keeps_evidence

    def forecast(self) -> float:
        return self._needs

    def step(self, run: Run, work: float) -> float:
        search, n = self.search, len(self.search.weights)
        assert search.sizes is not None
        run.hold_blas()
        coordinates = dense_rows(search.points, np.arange(n))
        order = writer.farthest_first(coordinates)
        points = checker.Points(
            coordinates[order], search.weights[order], 0.0, Fraction(1), search.sizes.masses(search.weights)
        )
        most = int(min(work / _rates.ENUMERATE(1), _MOST_NODES))
        found = writer.enumerated(points, search.k, min(search.tol, 1e-9), most, run.stop, search.loss)
        if found.labels is not None:
            search.offer(found.labels[np.argsort(order)])
        self.is_impossible = found.bound == math.inf
        if not self.is_impossible:
            search.prove(Bound(found.bound, METHOD))
        self._needs = math.inf if found.nodes < most or most == _MOST_NODES else 2 * work
        return _rates.ENUMERATE(found.nodes) + _rates.ENUMERATE_SETUP(n * search.k)
