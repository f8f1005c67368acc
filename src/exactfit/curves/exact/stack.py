"""A first try at small dense samples, wholly in compiled code. `fit_curve` passes a stack of one."""

from typing import NamedTuple

import numpy as np

from exactfit._core.results import Status
from exactfit._core.rounding import inner_tolerance
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.ledger import settle
from exactfit._solve.samples import CHUNK_ENTRIES

from .._results import CurveResult
from .._search import Shape
from ._sample import count_distinct
from ._stack import StackSolver
from .tree import RisingCutoffs

_MOST_EFFORT = 1.0  # nominal seconds, which settle nearly every sample of 24 rows near a curve
_EFFORT_SHARE = 0.125  # of a budget: a search that is cut short leaves a good curve, but almost no bound
_UNPROVEN_EFFORT = 0.02  # without a proof, the user wants a curve at once


class Try(NamedTuple):
    """What the first try made of a sample."""

    fit: CurveResult | None = None  # None if the sample does not suit it
    is_settled: bool = False  # whether the search has shown the fit to be within the tolerance
    work: float = 0.0


class _Fits(NamedTuple):
    """One entry a sample in each array."""

    vertex_count: Indices  # zero where there is no fit
    vertices: Floats
    position: Floats
    loss: Floats
    lower_bound: Floats
    length: Floats
    work: Floats


def within_reach(rows: int, columns: int) -> bool:
    """Whether to copy such a sample, and see if it has few distinct rows."""
    return rows * columns <= CHUNK_ENTRIES


def effort_within(budget: float, prove: bool) -> float:
    return min(_EFFORT_SHARE * budget, _MOST_EFFORT if prove else _UNPROVEN_EFFORT)


class Settings(NamedTuple):
    ends: Shape  # with no length
    closed: bool  # as the user asked: `ends` makes a loop through a pin an open curve
    tol: float
    prove: bool
    effort: float  # for each sample

    def solve(self, samples: Floats, weights: Floats | None, lengths: Floats, run: Run) -> list[Try]:
        """The arrays are C-contiguous. No sample's fit depends on the others."""
        count, s, m = samples.shape
        distinct = count_distinct(samples, weights)
        if not (most := int(distinct.max())):
            return [Try()] * count
        arrays = np.empty((count, most + 2, m)), np.empty((count, s)), *np.zeros((4, count))
        fits = _Fits(np.zeros(count, np.intp), *arrays)
        for size in set(distinct.tolist()) - {0}:
            solver = StackSolver(size, m, self.ends, run.stop)
            chosen = np.flatnonzero(distinct == size)
            solver.solve(samples, weights, lengths, chosen, inner_tolerance(self.tol), self.effort, fits)
        return self._tries(fits, lengths, run)

    def _tries(self, fits: _Fits, lengths: Floats, run: Run) -> list[Try]:
        gaps = np.empty(len(lengths))
        settle(fits.loss, fits.lower_bound, gaps, RisingCutoffs.name)
        are_settled = (gaps <= self.tol).tolist()
        bounds = fits.lower_bound
        if not self.prove:
            bounds, gaps = np.zeros(len(lengths)), np.sign(fits.loss)
        ended = run.status(1.0, 0.0)
        numbers = np.array([fits.loss, bounds, gaps, fits.length, lengths, fits.work]).T.tolist()
        tries = []
        for i, count in enumerate(fits.vertex_count.tolist()):
            loss, bound, gap, length, max_length, work = numbers[i]
            if not count:
                tries.append(Try(work=work))
                continue
            fit = CurveResult(
                status=Status.OPTIMAL if gap <= self.tol else Status.UNPROVEN if are_settled[i] else ended,
                loss=loss,
                lower_bound=bound,
                gap=gap,
                length=length,
                max_length=max_length,
                closed=self.closed,
                vertices=fits.vertices[i, :count].copy(),
                position=fits.position[i],
                coefficients=None,
                tol=self.tol,
                method=RisingCutoffs.name if bound else None,
            )
            tries.append(Try(fit, are_settled[i], work))
        return tries
