"""Tell from the order of the rows whether they are independent, sorted, or dependent like a time series.

Everything rests on the variogram, the mean squared distance between rows that are a given lag apart.

- **Independent** rows are as far from their neighbours as from any other row.
- **Sorted** rows are nearer to their neighbours, but within a class the next row is no nearer than one further on. The
  same goes for rows sorted by one of several columns, at lags that are short beside the file. Shuffling mends both.
- **Dependent** rows draw apart with the lag, even between the cuts that would best part classes. Their span is the lag
  from which they are about as far apart as any two rows, or as two of one class if the file is sorted too.

No test can prove independence. This one sees only what moves the mean squared distance by a tenth. It reads a few
thousand rows, whatever the file's size, unless those show some order.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.parallel import chunks
from .._core.types import Floats, Indices

# The least correlation that counts. Less of it changes the variance of a mean of squares by a few percent if it decays
# geometrically, and a lower limit would cost draws.
_NOTABLE = 0.1
_STANDARD_ERRORS = 4.0  # a normal value exceeds this once in 30,000 trials, and a false alarm takes two
_ANCHORS = 2048  # pairs at each lag: enough to show a notable difference in a single column
_NEAR_LAGS = 8  # so many series may take turns, row by row, and still be seen
_COLUMNS = 64  # a random projection to so many keeps a squared distance to about a fifth
_ENTRIES = 1 << 22  # read at a time
_CLIPPED = 0.05  # the share of the largest distances that is cut down, so that a few far rows decide nothing

# A class and a subject who was measured many times look alike. More or shorter runs than these count as subjects.
_MOST_CLASSES, _CLASS_ROWS = 128, 32
_SORTED_LAG = 1 / 64  # of the file: at this lag, a sorted column has moved by only a few percent of its deviation

# Cut a wandering series into runs, and its span within them is about a fifth of their length, in simulations of walks
# and smooth series, and shrinks with further cuts. A true class holds many more spans, and cutting it changes little.
_CLASS_SPANS = 16
_CLASS_GAIN = 8  # cuts that shorten the span by less may only have fitted a series' noise
_STEADY = 0.65  # of the span within classes, which must be left when they are cut in two: one step of the lags

Reader = Callable[[Indices], Any]  # gives the rows with these increasing numbers, dense or CSR


class Order(NamedTuple):
    span: int = 1  # rows this far apart look independent; all the rows, if none do
    is_sorted: bool = False


@dataclass(frozen=True)
class _Sketch:
    """Some rows of a table, in few columns."""

    numbers: Indices
    points: Floats

    def __getitem__(self, numbers: Indices) -> Floats:
        return self.points[np.searchsorted(self.numbers, numbers)]

    def squares(self, first: Indices, second: Indices) -> Floats:
        differences = self[first] - self[second]
        return np.einsum("ij,ij->i", differences, differences)


class _Classes(NamedTuple):
    """Runs of consecutive rows, as seen from the anchors, which are the first rows of all pairs."""

    anchors: Indices
    labels: Indices  # each anchor's class
    room: Indices  # the longest lag from each anchor that is sure to stay in its class

    @classmethod
    def of(cls, anchors: Indices, cuts: Indices, n: int) -> "_Classes":
        cuts = np.sort(cuts)
        labels = np.searchsorted(cuts, np.arange(len(anchors)), side="right")
        # A class ends somewhere between two anchors, so no pair may reach past the first of them.
        ends = np.r_[anchors[cuts - 1], n - 1]
        return cls(anchors, labels, ends[labels] - anchors)

    @property
    def length(self) -> float:
        """Of a random row's class, on average."""
        return 2 * float(self.room.mean())


def order_of(read: Reader, n: int, width: int) -> Order:
    """For n rows that store `width` entries each. The answer depends on the rows alone, and on no caller's seed."""
    if n <= 2 * _NEAR_LAGS:  # too few for any difference to be significant
        return Order()
    rng = np.random.default_rng(0)
    step = _first_near_lag(read, n, width, rng)  # above 1 if several series take turns
    if step is None:
        return Order()

    anchors = _spread_over(n, _ANCHORS, rng)

    def sketch_at(lags: Indices) -> _Sketch:
        partners = np.add.outer(anchors, np.r_[0, lags])
        return _sketch(read, partners[partners < n], width)

    short_lags = step * 2 ** np.arange(max(int(_SORTED_LAG * n / step), _NEAR_LAGS).bit_length())
    sketch = sketch_at(short_lags)
    cuts = _cuts(sketch[anchors], min(max(n // _CLASS_ROWS, 4), _MOST_CLASSES) - 1)
    if not _draw_apart(sketch, _Classes.of(anchors, cuts, n), short_lags):
        return Order(is_sorted=True)

    lags = step * np.unique(np.geomspace(1, n / 2 / step, 2 * n.bit_length()).round().astype(np.intp))
    sketch = sketch_at(lags)
    span = _span(sketch, _Classes.of(anchors, cuts[:0], n), lags, n, rng)
    if span < _SORTED_LAG * n:
        return Order(span)

    # So long a span may be the length of sorted classes, each of which is a series or a run of subjects.
    counts = 2 ** np.arange(1, len(cuts).bit_length() + 1)
    partitions = [_Classes.of(anchors, cuts[: count - 1], n) for count in counts]
    spans = [_span(sketch, classes, lags, n, rng) for classes in partitions]
    for classes, within, finer in zip(partitions, spans, spans[1:], strict=False):
        is_short = step < within <= min(classes.length / _CLASS_SPANS, span / _CLASS_GAIN)
        if is_short and finer >= _STEADY * within:
            return Order(within, is_sorted=True)
    return Order(span)


def _first_near_lag(read: Reader, n: int, width: int, rng: np.random.Generator) -> int | None:
    """A short lag at which rows are nearer than random pairs, or None. The pairs lie in runs, so few rows are read."""
    run_starts = _NEAR_LAGS * _spread_over(n // _NEAR_LAGS - 1, _ANCHORS // _NEAR_LAGS, rng)
    anchors = np.add.outer(run_starts, np.arange(_NEAR_LAGS)).ravel()
    sketch = _sketch(read, np.add.outer(run_starts, np.arange(2 * _NEAR_LAGS)), width)
    far = sketch.squares(anchors, rng.permutation(anchors))
    near = {lag: sketch.squares(anchors, anchors + lag) for lag in range(1, _NEAR_LAGS + 1)}
    return next((lag for lag, squares in near.items() if _is_nearer(squares, far)), None)


def _draw_apart(sketch: _Sketch, classes: _Classes, lags: Indices) -> bool:
    """Whether rows of one class are nearer at the first lag than at a later one."""
    for lag in lags[1:]:
        first = classes.anchors[classes.room >= lag]
        if _is_nearer(sketch.squares(first, first + lags[0]), sketch.squares(first, first + lag)):
            return True
    return False


def _span(sketch: _Sketch, classes: _Classes, lags: Indices, n: int, rng: np.random.Generator) -> int:
    """The first lag at which the correlation within classes is gone, and stays within its noise at longer ones."""
    anchors = classes.anchors
    shuffled_within = np.lexsort((rng.random(len(anchors)), classes.labels))
    far = sketch.squares(anchors, anchors[shuffled_within])
    lags = lags[lags <= np.median(classes.room)]  # longer ones have few pairs
    correlations = []
    for lag in lags:
        has_partner = classes.room >= lag
        first = anchors[has_partner]
        near, paired_far = _clipped(sketch.squares(first, first + lag), far[has_partner])
        correlations.append(abs(1 - near.mean() / paired_far.mean()) if paired_far.any() else 1.0)
    for i, lag in enumerate(lags.tolist()):
        # About Bartlett's standard error, for a series that forgets its past in this many rows, with that of the pairs.
        noise = math.sqrt(lag / n + 4 / len(anchors))
        if correlations[i] <= _NOTABLE and max(correlations[i:]) <= _NOTABLE + _STANDARD_ERRORS * noise:
            return lag
    return n


def _is_nearer(near: Floats, far: Floats) -> bool:
    """Whether the first of these paired squared distances are smaller, both notably and beyond chance."""
    if len(near) < _NEAR_LAGS:
        return False
    near, far = _clipped(near, far)
    gains = far - near
    chance = _STANDARD_ERRORS * gains.std(ddof=1) / math.sqrt(len(gains))
    return bool(gains.mean() > max(_NOTABLE * far.mean(), chance))


def _clipped(near: Floats, far: Floats) -> tuple[Floats, Floats]:
    """As shares of one cap, which treats both alike."""
    cap = float(np.quantile(np.r_[near, far], 1 - _CLIPPED)) or 1.0
    return np.minimum(near, cap) / cap, np.minimum(far, cap) / cap


def _cuts(points: Floats, count: int) -> Indices:
    """The places before which to cut the rows into runs of like means, in the order of binary segmentation."""
    points = np.clip(points, *np.quantile(points, [0.005, 0.995], axis=0))  # far rows would take the cuts
    points = points - points.mean(axis=0)
    sums = np.cumsum(np.r_[np.zeros_like(points[:1]), points / (np.abs(points).max() or 1.0)], axis=0)

    def best_cut(start: int, stop: int) -> tuple[float, int, int, int]:
        shares = np.arange(1, stop - start) / (stop - start)
        excess = sums[start + 1 : stop] - sums[start] - np.outer(shares, sums[stop] - sums[start])
        gains = np.einsum("ij,ij->i", excess, excess) / (shares * (1 - shares) * (stop - start))
        return -gains.max(), start, start + 1 + int(gains.argmax()), stop

    cuts: list[int] = []
    heap = [best_cut(0, len(points))]
    while heap and len(cuts) < count:
        _, start, cut, stop = heapq.heappop(heap)
        cuts.append(cut)
        for ends in (start, cut), (cut, stop):
            if ends[1] - ends[0] > 1:
                heapq.heappush(heap, best_cut(*ends))
    return np.array(cuts)


def _spread_over(n: int, count: int, rng: np.random.Generator) -> Indices:
    """All numbers below n, or one from each of so many equal parts. Even steps could keep time with a period."""
    count = min(count, n)
    edges = np.arange(count + 1) * n // count
    return rng.integers(edges[:-1], edges[1:])


def _sketch(read: Reader, numbers: Indices, width: int) -> _Sketch:
    numbers = np.unique(numbers)
    parts = chunks(len(numbers), max(_ENTRIES // width, 1))
    return _Sketch(numbers, np.concatenate([_narrowed(read(numbers[part])) for part in parts]))


def _narrowed(rows: Any) -> Floats:
    """Each column is added, with a random sign, to one of a few. That keeps the mean of a squared distance."""
    m = rows.shape[1]
    if m <= _COLUMNS:
        return checks.points(rows, dense=True)
    from scipy import sparse

    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], m)
    projection = sparse.csr_array((signs, rng.permutation(m) % _COLUMNS, np.arange(m + 1)), shape=(m, _COLUMNS))
    narrow = checks.points(rows) @ projection
    return narrow.toarray() if checks.is_sparse(narrow) else narrow
