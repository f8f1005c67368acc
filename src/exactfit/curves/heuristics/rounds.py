"""What the local descents for curves and for trees have in common."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget

SHRINK = 1.3  # a shape that is too long loses at most this factor at a time, so that its points can follow it


class Measured(Protocol):
    @property
    def loss(self) -> float: ...


AnyFit = TypeVar("AnyFit", bound=Measured)


class Rounds(ABC, Generic[AnyFit]):
    """A descent that by turns joins the vertices anew and moves them."""

    run: Run
    budget: Budget

    @abstractmethod
    def rejoined(self, fit: AnyFit) -> AnyFit | None:
        """The fit of the same vertices, joined in a clearly shorter way, if one is found."""

    @abstractmethod
    def relax(self, fit: AnyFit, count: int, steps: int) -> AnyFit:
        """Remesh to about `count` vertices, and take up to so many steps. The result is short enough."""

    @property
    def stopped(self) -> bool:
        return self.run.stopped or self.budget.exhausted()

    def improve(self, fit: AnyFit, count: int, steps: int, rounds: int = 1, tolerance: float = 1e-3) -> AnyFit:
        """Rejoin and relax until a round gains less than `tolerance` of the loss."""
        for _ in range(rounds):
            if self.stopped:
                break
            rejoined = self.rejoined(fit)
            trial = fit if rejoined is None else self.relax(rejoined, count, steps)
            if not trial.loss < fit.loss:
                trial = self.relax(fit, count, steps)
            before = fit.loss
            fit = min(fit, trial, key=loss_of)
            if fit.loss > (1 - tolerance) * before:
                break
        return fit


def loss_of(fit: Measured) -> float:
    return fit.loss


def pieces_of_edges(lengths: Floats, masses: np.ndarray, count: int) -> Indices:
    """Into how many pieces to cut each edge, for about `count` in all. Long, well-populated edges get the most."""
    need = np.sqrt(lengths * np.sqrt(masses))
    if not need.sum() > 0:
        return np.ones(len(need), np.intp)
    pieces = np.maximum((need * (count / need.sum()) + 0.3).astype(np.intp), 1)
    return np.maximum(pieces // 2, 1) if pieces.sum() > 1.3 * max(count, len(pieces)) else pieces
