"""The ledger: the best loss and the best bound of one problem, and the only place where the two are compared.

A certain bound that passes a known fit's loss is a fault in this library, and raises. Only what rounding in the loss
explains is clipped. Every change is logged, at the DEBUG level, to the logger "exactfit".
"""

import logging
import math
from typing import Any, NamedTuple

import numpy as np

from .._core.results import Status, public
from .._core.rounding import relative_gap
from .._core.run import Run
from .._core.types import Floats

_log = logging.getLogger("exactfit")
_ROUNDING = 1e-9  # the share by which a computed loss may be below the true one
_UNDERFLOW = 1e-300  # a loss this small has lost its relative precision, so it is allowed for outright


@public()
class UnsoundBound(RuntimeError):
    """A lower bound passed the loss of a known fit."""


class Bound(NamedTuple):
    """A lower bound on the best loss, from which its method has already taken its margin for rounding."""

    value: float = 0.0
    method: str | None = None  # None for the bound of zero, which needs no proof
    delta: float = 0.0  # the chance that it is wrong
    evidence: Any = None  # what the method would show to someone who checks it


class Ledger:
    """Losses are weighted means, and `unit` times them is in the user's units."""

    def __init__(self, name: str, tol: float, *, floor: float = 0.0, noise: float = 0.0, unit: float = 1.0) -> None:
        self.name, self.tol, self.unit = name, tol, unit
        self.floor = floor  # a loss up to this counts as zero
        self.noise = noise  # how far rounding may have lowered the root of a loss
        self.loss = math.inf
        self.target: float | None = None  # the loss of the fit being certified, if that is the job
        self.limit = Status.STALLED  # what has ended the search, unless the clock or a closed gap has
        self._best = self._certain = Bound()

    def record(self, loss: float) -> None:
        """Note the loss of the fit that the caller now holds."""
        self.loss = loss
        self._check("fit")

    def prove(self, bound: Bound) -> None:
        if not bound.delta and bound.value > self._certain.value:
            self._certain = bound
        elif not bound.value > self._best.value:
            return
        if bound.value >= self._best.value:
            self._best = bound
        self._check(bound.method)

    def _check(self, event: str | None) -> None:
        most = (math.sqrt(max(self.loss, 0.0)) + self.noise) ** 2 * (1 + _ROUNDING) + _UNDERFLOW
        if self._certain.value > most:
            raise _unsound(self._certain.method, self._certain.value * self.unit, self.loss * self.unit)
        if self._best.value > most:  # the unlikely case that its delta allows for
            self._best = self._certain
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug(
                "%s, %s: loss %.10g, bound %.10g, gap %.3g",
                self.name,
                event,
                self.loss * self.unit,
                self.lower_bound * self.unit,
                self.gap,
            )

    @property
    def bound(self) -> Bound:
        return self._best._replace(value=self.lower_bound)

    @property
    def bounds(self) -> tuple[Bound, Bound]:
        """The best certain bound and the best of all, unclipped, for another ledger to take over."""
        return self._certain, self._best

    @property
    def lower_bound(self) -> float:
        return float(min(self._best.value, self.loss))

    @property
    def needed(self) -> float:
        """The bound that would end the search. A target that no bound can certify gives way to the best loss."""
        if self.target is not None and (1 - self.tol) * self.target < self.loss:
            return (1 - self.tol) * self.target
        return (1 - self.tol) * self.loss

    @property
    def gap(self) -> float:
        return relative_gap(self.loss if self.target is None else self.target, self.lower_bound, self.floor)

    @property
    def done(self) -> bool:
        return self.loss <= self.floor or (self.loss < math.inf and self.lower_bound >= self.needed)

    def outcome(self, run: Run, *, prove: bool = True) -> dict[str, Any]:
        """The fields that every result has, for a search that ends now."""
        bound = self.bound if prove else Bound()
        loss = self.loss if self.target is None else self.target
        gap = relative_gap(loss, bound.value, self.floor)
        status = run.status(gap, self.tol, prove=prove, otherwise=self.limit)
        return {
            "status": Status.CONFIDENT if status == Status.OPTIMAL and bound.delta else status,
            "loss": loss,
            "lower_bound": bound.value,
            "gap": gap,
            "tol": self.tol,
            "method": bound.method,
        }


def settle(losses: Floats, bounds: Floats, gaps: Floats, method: str) -> None:
    """The ledger for many problems at once: check certain `bounds`, clip their rounding, and write `gaps`."""
    if (bounds > losses).any():
        worst = int((bounds - losses * (1 + _ROUNDING)).argmax())
        if bounds[worst] > losses[worst] * (1 + _ROUNDING) + _UNDERFLOW:
            raise _unsound(method, bounds[worst], losses[worst])
        np.minimum(bounds, losses, out=bounds)
    gaps.fill(1)
    np.subtract(1, np.divide(bounds, losses, out=gaps, where=losses > 0), out=gaps)


def _unsound(method: str | None, bound: float, loss: float) -> UnsoundBound:
    return UnsoundBound(
        f"the bound of {bound:.17g} from the method {method!r} is above the loss of a known fit, "
        f"{loss:.17g}. Unless a kernel is not positive semidefinite, this is a fault in exactfit: "
        "please report it, with the input"
    )
