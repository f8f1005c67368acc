"""Where each point's profile may vary: a range of squared distances about its squared distance to the incumbent.

Any choice is sound. A wider range allows a tighter bound, and makes each point act on more places.
"""

import math
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats
from exactfit.kernels.segments import Feet

from ._views import View

KNOTS = 6  # of each profile, besides the last, where it is zero


class Extent(NamedTuple):
    """How far the profiles reach. A point's *margin* is by how much its price may pass its squared distance."""

    least_margin: float  # of a typical point, as a multiple of the loss
    most_margin: float
    margins: float  # from the point's squared distance to its profile's end
    far_share: float  # more on both sides for a far point, whose squared distance changes faster along the curve


WIDE = Extent(3, 30, 2, 0.5)  # for a view that holds the whole problem
NARROW = Extent(1, 1.5, 1.5, 0.3)  # for one of many views, each of which must be cheap


class Knots(NamedTuple):
    """Point i's knots are at the squared distances `low[i] + j * step[i]`. Its profile is zero outside its *ball*."""

    low: Floats
    step: Floats

    @property
    def radii(self) -> Floats:
        return np.sqrt(self.low + KNOTS * self.step)

    def areas(self, squares: Floats) -> Floats:
        """What a unit height at each knot adds to the integral of its profile beyond these squared distances."""
        past = ((squares - self.low) / self.step)[:, None] - np.arange(KNOTS)
        falling = (1 - past.clip(0, 1)) ** 2 / 2
        rising = (1 - (1 + past).clip(0, 1) ** 2) / 2
        rising[:, 0] = np.maximum(-past[:, 0], 0)  # a profile is constant before its first knot
        return (falling + rising) * self.step[:, None]


def knots_about(squares: Floats, margins: Floats, extent: Extent, loop_radii: Floats | None) -> Knots:
    """For a loop, a ball that can spare the room stays within its loop radius, and so needs no end term."""
    extra = extent.far_share * np.sqrt(squares * margins)
    low = np.maximum(squares - 0.5 * margins - extra, 0)
    high = squares + extent.margins * margins + extra
    if loop_radii is not None:
        has_room = loop_radii > np.sqrt(squares + 0.8 * margins)
        high = np.where(has_room, np.minimum(high, (0.999 * loop_radii) ** 2), high)
    return Knots(low, np.maximum(high - low, 1e-6 * squares) / KNOTS)


def first_heights(knots: Knots, squares: Floats, margins: Floats) -> Floats:
    """Profiles that fall from 1 to 0 over one margin, from just beyond each point's squared distance."""
    places = knots.low[:, None] + knots.step[:, None] * np.arange(KNOTS)
    return np.clip(1.2 + (squares[:, None] - places) / margins[:, None], 0, 1).ravel()


def loop_radii_of(view: View, ceiling: float) -> Floats:
    """For each point x, a radius r such that any curve within r of it has a loss above the ceiling.

    Such a curve is no nearer to the rows, in root mean square, than x is, less r.
    """
    points, weights = view.points, view.weights
    squares = ((points - weights @ points / weights.sum()) ** 2).sum(axis=1)
    to_the_rows = np.sqrt(weights @ squares + weights.sum() * squares)
    return to_the_rows * (1 - 1e-6) - math.sqrt(ceiling) * (1 + 1e-6)


def margins_of(view: View, found: Feet, extent: Extent) -> Floats:
    """Each point's likely margin: the price of its share of the length, which is small where points are crowded."""
    weights, length = view.weights, view.shape.length
    feet = view.incumbent.points(found.edge, found.share)
    position = view.incumbent.position(found.edge, found.share)
    loss = float(weights @ found.squares)
    gain_from_enlarging = 2 * float(weights @ ((view.points - feet) * (feet - weights @ feet)).sum(axis=1))
    typical = min(max(gain_from_enlarging, extent.least_margin * loss), extent.most_margin * loss)

    order = position.argsort()
    window = min(math.sqrt(typical), length / 2)
    mass_before = np.r_[0, weights[order].cumsum()]
    first = position[order].searchsorted(position - window)
    last = position[order].searchsorted(position + window, "right")
    sparseness = 2 * window / length / (mass_before[last] - mass_before[first] + 1e-300)
    return typical * np.clip(sparseness, 0.1, 10)
