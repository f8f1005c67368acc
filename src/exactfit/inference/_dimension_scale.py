"""Forecast the interval at a scale, and find the `max_loss` that makes it narrowest about an estimate.

Nothing here affects validity. Losses are shares of the cap, as in `_dimension_interval`.

Any interval is true at its scale, and some scale gives nearly any interval. These rules keep the chosen one relevant:

- `max_loss` is no less than the noise, which would otherwise count as dimensions.
- The scale must not rule out the estimate, nor what the true dimension may be if the estimate is too high. A witness of
  the estimate's dimension settles a doubt of one dimension.
- A witness must follow the rows to within the radius at which the estimate was read. From farther off, any curve
  looks like a line.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.types import Floats
from ..manifolds._dimension import Proposal
from ._dimension_interval import loss_at_most, losses_at_least
from .estimation import DimensionEstimate

USUAL_SHARE = 0.01  # allows noise of a tenth of the reach
_LEAST_SHARE = 1e-10  # rounding to float32 leaves less, on rows within a hundred reaches of the origin
_MOST_SHARE = 0.1  # noise of a third of the reach; flatness proves little more than this against any dimension
_CHANCE = 1.1  # by about this factor a bound on the held-out rows may be worse than its forecast
_CAUTION = 1.5  # the same for the bound that would rule out the estimate, which is the worse fault
_SURE = 0.95  # the support of an estimate that is taken at its word
_DOUBT = 0.75  # any other may be as much as a third too high


@dataclass(frozen=True)
class Criterion:
    """What the held-out rows will ask of a bound."""

    delta: float  # for each end
    rows: int

    def upper_loss(self, proposal: Proposal, reach: float) -> float:
        return loss_at_most(proposal.squares, reach, self.delta, self.rows) if proposal.reach >= reach else math.inf

    def lower_losses(self, means: Floats, reach: float) -> Floats:
        return losses_at_least(means, reach, self.rows, self.delta)

    def lower_end(self, means: Floats, reach: float, share: float) -> int:
        return int(np.count_nonzero(self.lower_losses(means, reach) > share))

    def least_passing(self, proposals: Sequence[Proposal], reach: float, share: float) -> Proposal | None:
        """The one of least dimension that is likely to pass."""
        for proposal in sorted(proposals, key=lambda each: each.dim):
            could_pass = np.minimum(proposal.squares / reach / reach, 1).mean() <= share
            if could_pass and self.upper_loss(proposal, reach) <= share:
                return proposal
        return None


class Plan(NamedTuple):
    """A scale, and the interval to expect there."""

    reach: float
    share: float
    lower: int
    upper: int
    room: float  # the ratio of the greatest share that gives this interval to the least


@dataclass(frozen=True)
class Aim:
    """What the estimate asks of a scale."""

    dim: int
    safe_dim: int  # the least that the true dimension is likely to be
    radius: float
    noise: float  # the mean squared distance of the rows from their manifold
    columns: int

    @classmethod
    def of(cls, estimate: DimensionEstimate, columns: int) -> "Aim":
        dim = estimate.dimension
        safe_dim = dim
        if estimate.support < _SURE:
            # Curvature raises the estimate, and the growth at the least radius feels it least.
            safe_dim = max(int(_DOUBT * min(dim, estimate.by_scale[0])), 1)
        return cls(dim, safe_dim, estimate.scale, estimate.noise**2 * (columns - dim), columns)

    def admits(self, proposal: Proposal) -> bool:
        return proposal.dim >= self.dim and bool(np.median(proposal.squares) <= self.noise + self.radius**2)

    def is_exact(self, proposal: Proposal) -> bool:
        """Whether it leaves only the noise, so that no other shape can do better."""
        return bool(proposal.squares.mean() <= _CHANCE * self.noise + _LEAST_SHARE * self.radius**2)

    def least_share(self, reach: float) -> float:
        return max(self.noise / reach / reach, _LEAST_SHARE)

    def rank(self, plan: Plan) -> tuple[bool, float]:
        """The least is the best. Each end's distance from the estimate is a ratio, and the lower one's counts twice."""
        below = (self.dim + 1) / (plan.lower + 1)
        above = (plan.upper + 1) / (self.dim + 1)
        return plan.lower < plan.upper, below * below * above

    def plans(self, reach: float, means: Floats, proposals: Sequence[Proposal], criterion: Criterion) -> Iterator[Plan]:
        """One with no witness, and one for each that could pass. `means` are the flatness bounds at this reach."""
        likely = np.append(criterion.lower_losses(means / _CHANCE, reach), 0.0)
        possible = np.append(criterion.lower_losses(means * _CAUTION, reach), 0.0)
        floor = self.least_share(reach)
        ends = [(self.columns, 0.0), *((each.dim, _CHANCE * criterion.upper_loss(each, reach)) for each in proposals)]
        for upper, needed in ends:
            is_confirmed = needed and upper == self.dim <= self.safe_dim + 1
            highest = min(self.dim if is_confirmed else self.safe_dim, len(means))
            least = max(needed, floor, possible[highest])
            if least > _MOST_SHARE:
                continue
            lower = int(np.count_nonzero(likely > least))
            greatest = likely[lower - 1] if lower else _MOST_SHARE
            # Midway leaves both ends room. Far below the greatest, or far above the usual, would gain nothing.
            share = min(max(math.sqrt(least * greatest), greatest / 4), max(USUAL_SHARE, 2 * least))
            yield Plan(reach, float(share), lower, upper, float(greatest / least))
