"""Restarts of Lloyd's algorithm within limits, for a few points of equal weight, with no Python between the steps.

Every centre is on every point's shortlist, so each assignment is the best one, and meets the limits.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from exactfit._core.dense cimport squared_distance
from exactfit._core.stop cimport StopFlag

import numpy as np

from ._exchanges import Exchanges
from ._transport import Transport

cdef enum:
    MAX_STEPS = 100  # only guards against cycles from rounding
    EXCHANGES = 4    # for each point, which does so too

cdef double SAME = 1e-9  # losses this close, relative to their size, are taken for one clustering's
# Exchanges seldom gain more than this share of the loss over a cluster's points, so a worse trial goes without them.
cdef double EXCHANGE_GAIN = 2
cdef double REACH = 2  # times the prices' last change, which the next seldom passes
cdef double PATIENCE = 20  # a trial ends once so many steps like its last would not bring it to the best loss


cdef Py_ssize_t drawn(const double[::1] shares, double chance) noexcept:
    """The place at which this part of the shares' total is reached."""
    cdef Py_ssize_t i
    cdef double left = 0
    for i in range(shares.shape[0]):
        left += chance * shares[i]
    for i in range(shares.shape[0]):
        left -= shares[i]
        if left < 0:
            return i
    return shares.shape[0] - 1


@cython.final
cdef class Restarts:
    """`best_labels` and `best_prices` are those of the least loss so far, which is a sum of squares.

    A descent ends at a step that gains less than the share `precision`. With `exchanging`, moves and swaps follow.
    """
    cdef const double[:, ::1] points
    cdef double[:, ::1] centers, costs, best_centers
    cdef double[::1] prices, earlier_prices, mass, errors, best_errors
    cdef Py_ssize_t[::1] labels
    cdef int64_t[::1] sizes
    cdef int64_t least, most
    cdef Py_ssize_t n, m, k
    cdef double precision
    cdef bint exchanging
    cdef StopFlag stop
    cdef object transport, units, weights
    cdef readonly object best_labels, best_prices
    cdef readonly double best_loss
    cdef readonly Py_ssize_t steps, pairs
    cdef readonly Py_ssize_t repeats  # trials that have ended at the best loss again

    def __init__(self, points, Py_ssize_t k, int64_t least, int64_t most, double precision, bint exchanging,
                 StopFlag stop):
        n, m = points.shape
        self.points, self.n, self.m, self.k = points, n, m, k
        self.least, self.most, self.precision, self.exchanging, self.stop = least, most, precision, exchanging, stop
        self.centers, self.best_centers = np.zeros((2, k, m))
        self.prices, self.earlier_prices, self.mass = np.zeros((3, k))
        self.errors, self.best_errors = np.zeros((2, n))
        self.costs, self.best_loss = np.empty((n, k)), INFINITY
        self.labels, self.sizes = np.empty(n, np.intp), np.empty(k, np.int64)
        self.units, self.weights = np.ones(n, np.int64), np.ones(n)
        everyone = np.tile(np.arange(k, dtype=np.intc), (n, 1))
        self.transport = Transport(everyone, self.costs, self.units, least, most, self.prices, INFINITY, StopFlag())

    def from_centers(self, const double[:, ::1] centers):
        """There is a result however little time is left."""
        self.centers[:, :], self.prices[:] = centers, 0
        self.descend()

    def scatter(self, const double[::1] chances, bint spread):
        """Start from k points, which these numbers from 0 to 1 choose: evenly, or if `spread` as in k-means++."""
        cdef Py_ssize_t c, i
        self.errors[:], self.prices[:] = 1, 0
        for c in range(self.k):
            self.centers[c, :] = self.points[drawn(self.errors, chances[c]), :]
            for i in range(self.n if spread else 0):
                self.errors[i] = min(self.distance(i, c), self.errors[i] if c else INFINITY)
        self.descend()

    def relocate(self, const double[::1] chances):
        """Move one of the best centres to a point that is drawn by its squared distance."""
        cdef const double[::1] prices = self.best_prices
        cdef const Py_ssize_t[::1] labels = self.best_labels
        cdef Py_ssize_t moved = <Py_ssize_t> (chances[0] * self.k), point = drawn(self.best_errors, chances[1])
        self.centers[:, :], self.prices[:] = self.best_centers, prices
        self.centers[moved, :], self.prices[moved] = self.points[point, :], prices[labels[point]]
        self.descend()

    cdef descend(self):
        cdef double loss = INFINITY, gain, reach = INFINITY
        for _ in range(MAX_STEPS):
            reach = REACH * self.assign(reach)
            gain = loss
            loss = self.recenter()
            gain -= loss
            if gain <= self.precision * loss or loss - PATIENCE * gain > self.best_loss or self.stop.poll():
                break
        is_new = abs(loss - self.best_loss) > SAME * loss
        if self.exchanging and is_new and loss < (1 + EXCHANGE_GAIN * self.k / self.n) * self.best_loss:
            exchanges = Exchanges(self.points, self.weights, self.units, self.labels, self.centers, self.mass,
                                  self.sizes, self.prices, self.least, self.most, self.stop)
            exchanges.improve(self.rivals(), EXCHANGES * self.n)
            self.pairs += exchanges.pairs
            loss = self.recenter()
        self.admit(loss)

    cdef double assign(self, double reach) except? -1:
        """Return how far the prices moved apart. If that passes `reach`, which `Transport` has, it is done again."""
        cdef Py_ssize_t i, c
        cdef double lowest = INFINITY, highest = -INFINITY
        with nogil:
            for i in range(self.n):
                for c in range(self.k):
                    self.costs[i, c] = self.distance(i, c)
        self.steps += 1
        self.earlier_prices[:], self.transport.first_reach = self.prices, reach
        is_met = self.transport.solve()
        for c in range(self.k):
            lowest = min(lowest, self.prices[c] - self.earlier_prices[c])
            highest = max(highest, self.prices[c] - self.earlier_prices[c])
        if not is_met or highest - lowest > reach:
            self.transport.first_reach = INFINITY
            self.transport.solve()
        self.transport.label(self.labels)
        return highest - lowest

    cdef rivals(self):
        """The pairs of clusters that are some point's own and its next cheapest."""
        cdef unsigned char[:, ::1] vie = np.zeros((self.k, self.k), np.uint8)
        cdef Py_ssize_t i, c, own, other
        cdef double least
        for i in range(self.n):
            own = other = self.labels[i]
            least = INFINITY
            for c in range(self.k):
                if c != own and self.costs[i, c] + self.prices[c] < least:
                    other, least = c, self.costs[i, c] + self.prices[c]
            vie[min(own, other), max(own, other)] = other != own
        return np.column_stack(np.nonzero(vie))

    cdef double recenter(self) noexcept nogil:
        """Move the centres to their means, and return the loss. An empty cluster's goes to the farthest point."""
        cdef Py_ssize_t i, c, axis, farthest = 0
        cdef double loss = 0
        cdef double *center
        cdef const double *point
        self.centers[:, :], self.sizes[:] = 0, 0
        for i in range(self.n):
            center, point = &self.centers[self.labels[i], 0], &self.points[i, 0]
            self.sizes[self.labels[i]] += 1
            for axis in range(self.m):
                center[axis] += point[axis]
        for c in range(self.k):
            self.mass[c] = self.sizes[c]
            for axis in range(self.m):
                self.centers[c, axis] /= max(self.mass[c], 1)
        for i in range(self.n):
            self.errors[i] = self.distance(i, self.labels[i])
            loss += self.errors[i]
            if self.errors[i] > self.errors[farthest]:
                farthest = i
        for c in range(self.k):
            if not self.sizes[c]:
                self.centers[c, :] = self.points[farthest, :]
        return loss

    cdef inline double distance(self, Py_ssize_t point, Py_ssize_t center) noexcept nogil:
        return squared_distance(&self.points[point, 0], &self.centers[center, 0], self.m)

    cdef admit(self, double loss):
        if self.best_labels is None or loss < (1 - SAME) * self.best_loss:
            self.best_labels, self.best_prices = np.array(self.labels), np.array(self.prices)
            self.best_centers[:, :], self.best_loss, self.repeats = self.centers, loss, 0
            self.best_errors[:] = self.errors
        elif loss <= (1 + SAME) * self.best_loss:
            self.repeats += 1
