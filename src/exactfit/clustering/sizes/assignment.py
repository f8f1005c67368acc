"""Assign dense or CSR points to fixed centres within limits: shortlist a few centres for each, and solve the transport.

A point's *anchor* is always on its shortlist. If the anchors meet the limits, a solution therefore exists and is no
worse than they are. It is the best of all once the prices that chose the shortlists are near the ones that come out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactfit._core.narrow import float_type, widened
from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from . import _rates
from ._shortlists import shortlist
from ._transport import Transport
from .limits import Sizes, Units

_CHUNK_ENTRIES = 1 << 17  # of the rows and their products at a time, which stay in the second-level cache
_LEAST_CHUNK = 256  # rows; fewer would spend their time on packing the centres
_PROBES = 256  # rows, which show where the points lie and how widely
_PAIRS_A_CENTER = 16  # points that show most of a centre's neighbours
_OFFSET = 10.0  # times their spread; rows that lie farther out are centred before any product
_SINGLE_RANGE = 1e-10, 1e10  # of distances whose squares single precision holds with room to spare


class Assignment(NamedTuple):
    labels: Indices  # the centre that has most of each point
    prices: Floats
    met: bool  # whether the sizes meet the limits, if points may be split
    split: Indices  # the points that are; none if all weigh the same
    shortlists: NDArray[np.intc]  # (n, length), with the anchors first
    costs: Floats  # the squared distances to those centres, less a constant for each point
    flows: Units  # that go to them
    work: float

    def priced(self, prices: Floats) -> Floats:
        return self.costs + prices[self.shortlists]

    def local_change(self, prices: Floats) -> float:
        """About the most that the prices of two centres that vie for a point have moved apart, from these."""
        some = self.shortlists[:: len(self.labels) // (_PAIRS_A_CENTER * len(prices)) + 1]
        changes = (self.prices - prices)[some[:, :2]]
        return float(np.abs(changes[:, 0] - changes[:, -1]).max())

    def stranded(self, prices: Floats) -> int:
        """How many points had to stay with an anchor that these prices, which chose the shortlists, did not favour."""
        stayed = np.flatnonzero(self.labels == self.shortlists[:, 0])
        first, last = (self.costs[stayed, slot] + prices[self.shortlists[stayed, slot]] for slot in (0, -1))
        return int((first > last).sum()) if self.shortlists.shape[1] < len(prices) else 0


class Frame(NamedTuple):
    """How products of the points with centres are formed. `frame_of` makes one."""

    origin: Floats | None = None
    dtype: type = np.float64


def frame_of(points: Any) -> Frame:
    """Single precision only ranks centres, and only for rows that are stored in it or in less."""
    if not isinstance(points, np.ndarray):
        return Frame()
    probes = widened(points[:: len(points) // _PROBES + 1]).astype(np.float64)
    middle = np.sort(probes, axis=0)[len(probes) // 2]  # a value of each column, so it is exact in the rows' type
    distances = np.sort(np.abs(probes - middle).max(axis=1))
    spread = distances[len(probes) // 2]
    is_tame = _SINGLE_RANGE[0] < spread and distances[-1] < _SINGLE_RANGE[1]
    origin = middle if np.abs(middle).max() > _OFFSET * spread else None
    return Frame(origin, float_type(points.dtype) if is_tame else np.float64)


def width_of(points: Any) -> float:
    """The dense entries that one point costs as much as."""
    return points.size / points.shape[0] * (1 if isinstance(points, np.ndarray) else rates.SPARSE_ENTRY)


def listing_work(n: int, width: float, k: int, length: int) -> float:
    return _rates.SHORTLIST(n * length, n * k, n * width, n * k * width)


def assign(
    points: Any,
    frame: Frame,
    sizes: Sizes,
    centers: Floats,
    prices: Floats,
    anchors: Indices,
    length: int,
    run: Run,
    stop: StopFlag,
    reach: float = math.inf,
) -> Assignment:
    """With shortlists of this `length`. Once `stop` is set, the sizes are left as they are. `Transport` has `reach`."""
    shortlists, costs = _shortlists(points, frame, centers, prices, anchors, length, run)
    prices = prices.copy()
    transport = Transport(shortlists, costs, sizes.units, sizes.least, sizes.most, prices, reach, stop)
    met = transport.solve()
    labels, split, flows = transport.outcome()
    work = listing_work(len(labels), width_of(points), sizes.k, length)
    work += _rates.TRANSPORT(costs.size, transport.offer_count, transport.moves, transport.arcs_seen)
    return Assignment(labels, prices, met, split, shortlists, costs, flows, work)


def _shortlists(
    points: Any, frame: Frame, centers: Floats, prices: Floats, anchors: Indices, length: int, run: Run
) -> tuple[NDArray[np.intc], Floats]:
    (n, m), k = points.shape, len(centers)
    is_dense = isinstance(points, np.ndarray)
    shifted = centers if frame.origin is None else centers - frame.origin
    squares = np.einsum("ij,ij->i", shifted, shifted)
    dtype = frame.dtype if squares.max() < _SINGLE_RANGE[1] ** 2 else np.float64
    factors: np.ndarray = np.asarray(-2 * shifted, dtype, order="C" if is_dense else "F")
    shortlists, costs = np.empty((n, length), np.intc), np.empty((n, length))

    def fill(part: slice) -> None:
        rows = widened(points[part]) if is_dense else points[part]
        if frame.origin is not None:
            rows = rows - frame.origin.astype(dtype)
        with np.errstate(over="ignore", invalid="ignore"):  # a far row that the probes missed keeps a valid shortlist
            products: np.ndarray = np.ascontiguousarray(factors @ rows.T, dtype)
        shortlist(products, squares, prices, anchors[part], shortlists[part], costs[part])

    run.hold_blas()
    # Not a power of two, so that a point's products do not all fall in one set of the cache.
    parts = chunks(n, max(_CHUNK_ENTRIES // (k + m * is_dense) // 64 * 64, _LEAST_CHUNK) + 16)
    run.map(fill, parts)
    return shortlists, costs
