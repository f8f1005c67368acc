"""The exact engines on a stack of dense samples of one shape."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.ledger import settle

from ._choice import MAX_ROWS, Engine
from ._driver import Driver, Outcome

METHOD = "exact search"
_LOOK_EFFORT, _LOOK_SHARE = 1.0, 0.25  # nominal seconds, and of a budget: most of it is kept for what they cannot do
_GLANCE = 3e-4  # nominal seconds if no proof is wanted, in which they solve what is tiny
# Nominal seconds for one pass over the subsets at a first look with k = 3. It is a third of what the semidefinite bound
# takes on 100 real rows, which grows about with k cubed, since it must then branch.
_PASS_EFFORT = 0.006


class Searched(NamedTuple):
    work: float  # of all the searches
    forecast: float  # for one pass over the last sample's subsets, if that was given up; otherwise zero


class Fits(NamedTuple):
    """One entry a sample in each array."""

    model: Floats  # centres, or coefficients for Gram matrices
    labels: Indices
    loss: Floats
    inertia: Floats
    lower_bound: Floats
    gap: Floats
    outcome: NDArray[np.uint8]

    @classmethod
    def empty(cls, count: int, s: int, k: int, width: int) -> "Fits":
        return cls(
            np.empty((count, k, width)),
            np.empty((count, s), np.intp),
            np.empty(count),
            np.empty(count),
            np.empty(count),
            np.empty(count),
            np.empty(count, np.uint8),
        )

    def view(self, part: slice) -> "Fits":
        return Fits._make(array[part] for array in self)

    def assign(self, where: int | slice, values: Any) -> None:
        array: Any
        for array, value in zip(self, values, strict=True):
            array[where] = value


def within_reach(s: int, m: int) -> bool:
    return s <= MAX_ROWS or m == 1


def look_effort(budget: float, prove: bool) -> float:
    """The work that these engines get out of a sample's budget, before any other."""
    return min(max(_LOOK_SHARE * budget, _GLANCE), _LOOK_EFFORT) if prove else _GLANCE


def solve_stack(
    samples: Floats,
    weights: Floats | None,
    fits: Fits,
    *,
    rounding: float = 0.0,
    tol: float,
    effort: float,
    stop: StopFlag,
    engine: Engine = Engine.AUTO,
    first_look: bool = False,
) -> Searched:
    """Fill `fits`, spending at most `effort` nominal seconds on each sample.

    A `first_look` gives up on a sample that the semidefinite bound should prove sooner.
    The arrays are C-contiguous. With `rounding`, the samples are Gram matrices whose entries have that relative error.
    """
    _, s, m = samples.shape
    gram = rounding > 0
    values = sorted_weights = None
    if m == 1 and not gram and weights is None:
        values = np.sort(samples[:, :, 0])
    elif m == 1 and not gram and weights is not None:
        order = samples[:, :, 0].argsort()
        values, sorted_weights = np.take_along_axis(samples[:, :, 0], order, 1), np.take_along_axis(weights, order, 1)
    k = fits.model.shape[1]
    pass_effort = min(effort, _PASS_EFFORT * (k / 3) ** 3) if first_look else effort
    driver = Driver(s, m, k, rounding, tol, effort, pass_effort, stop, engine)
    driver.solve(samples, weights, values, sorted_weights, fits)
    settle(fits.loss, fits.lower_bound, fits.gap, METHOD)
    return Searched(rates.EXACT(driver.operations), rates.EXACT(driver.forecast))


def lump_stack(samples: Floats | None, weights: Floats | None, fits: Fits, *, gram: bool) -> None:
    """Fill `fits` with one cluster and no bound: a valid answer that costs only a look at the input.

    With no samples, which stand for Gram matrices that there was no time to compute, the loss is infinite.
    """
    given = np.ones(fits.labels.shape) if weights is None else weights
    total = given.sum(axis=1)
    shares = given / total[:, None]
    if samples is None:
        model, loss = shares, np.full(len(shares), np.inf)
    elif gram:
        model = shares
        loss = np.einsum("bi,bii->b", shares, samples) - np.einsum("bi,bij,bj->b", shares, samples, shares)
    else:
        anchor = samples[np.arange(len(samples)), shares.argmax(axis=1)]
        residuals = samples - anchor[:, None]
        mean = np.einsum("bi,bij->bj", shares, residuals)
        model = anchor + mean
        residuals -= (model - anchor)[:, None]  # the centre as it is rounded
        loss = np.einsum("bi,bij,bij->b", shares, residuals, residuals)
    loss = np.maximum(loss, 0)
    with np.errstate(over="ignore"):
        fits.assign(slice(None), (model[:, None], 0, loss, loss * total, 0, loss > 0, Outcome.UNFINISHED))
