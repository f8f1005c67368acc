"""Hartigan's method and Ward's merging on dense rows, which share one question: what does it cost to join a cluster?

A point of weight w adds w d m / (m + w) to the loss of a cluster of mass m at squared distance d, and saves
w d m / (m - w) by leaving its own. Hartigan's method makes every move that gains. Its fixed points are among Lloyd's.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from exactfit._core.stop cimport StopFlag

import numpy as np


cdef extern from "hartigan/moves.h" nogil:
    enum: MOVES_PADDING, MOVES_BY_ROWS

    ctypedef struct Clusters:
        Py_ssize_t count, padded, width
        double *rows
        double *columns
        double *mass
        double *distances

    ctypedef struct Move:
        Py_ssize_t target
        double cost

    ctypedef Move (*cheapest_move_tile)(const Clusters *, const double *, double, Py_ssize_t) noexcept
    cheapest_move_tile chosen_cheapest_move()


cdef cheapest_move_tile cheapest_move = chosen_cheapest_move()

cdef enum:
    BUCKETS = 256               # clusters are remembered as rivals modulo this
    POLL_WORK = 1 << 20  # operations between looks at the stop flag: about a millisecond

cdef double LEAST_GAIN = 1e-7   # relative; above the tile's precision, so that no move is undone
cdef double LEAST_REST = 1e-9   # a point stays if it leaves less than this share of its cluster's mass behind


cdef object lay_out(Clusters *clusters, centers, mass):
    """Copy the centres and masses into the tile's layout; return the array that owns the memory."""
    cdef Py_ssize_t k = centers.shape[0], r = centers.shape[1], c
    cdef Py_ssize_t padded = (k + MOVES_PADDING - 1) // MOVES_PADDING * MOVES_PADDING
    cdef Py_ssize_t transposed = padded * r if r < MOVES_BY_ROWS else 0
    memory = np.zeros(2 * padded + transposed + k * r + MOVES_PADDING)
    cdef double[::1] view = memory
    cdef Py_ssize_t first = (-(<Py_ssize_t> &view[0]) & 63) // 8
    cdef double *base = &view[first]
    clusters[0] = Clusters(k, padded, r, base + 2 * padded + transposed, base + 2 * padded, base, base + padded)
    memory[first:first + k] = mass
    memory[first + 2 * padded + transposed:][:k * r] = centers.ravel()
    for c in range(k):
        transpose(clusters, c)
    return memory


cdef inline void transpose(Clusters *clusters, Py_ssize_t c) noexcept nogil:
    cdef Py_ssize_t j
    if clusters.width < MOVES_BY_ROWS:
        for j in range(clusters.width):
            clusters.columns[j * clusters.padded + c] = clusters.rows[c * clusters.width + j]


cdef inline void join(Clusters *clusters, Py_ssize_t c, const double *point, double weight) noexcept nogil:
    """Add a point to a cluster, or remove it if the weight is negative."""
    cdef double *center = clusters.rows + c * clusters.width
    cdef Py_ssize_t j
    clusters.mass[c] += weight
    cdef double share = weight / clusters.mass[c]
    for j in range(clusters.width):
        center[j] += share * (point[j] - center[j])
    transpose(clusters, c)


@cython.final
cdef class Descent:
    """Passes of Hartigan's method that skip the points far from a boundary.

    A point's slack is how much farther its best other cluster was than its own. Each pass takes off it an estimate of
    how far its cluster and that cluster's rivals have moved. The estimate is no bound, so the last pass skips nothing.
    """
    cdef Clusters clusters
    cdef object memory
    cdef const double[:, ::1] points
    cdef const double[::1] weights
    cdef Py_ssize_t[::1] labels
    cdef float[::1] slack, decay
    cdef double[:, ::1] before
    cdef unsigned char[:, ::1] rivals
    cdef StopFlag stop
    cdef readonly Py_ssize_t visits, moves, passes
    cdef bint stopped

    def __init__(self, points, weights, labels, centers, mass, StopFlag stop):
        self.points, self.weights, self.labels, self.stop = points, weights, labels, stop
        self.memory = lay_out(&self.clusters, centers, mass)
        self.slack, self.decay = np.zeros(len(points), np.float32), np.zeros(len(centers), np.float32)
        self.before = centers.copy()
        self.rivals = np.zeros((len(centers), min(len(centers), BUCKETS)), np.uint8)

    def run(self, double least_gain, Py_ssize_t max_passes, double max_visits):
        """Move points, changing the labels in place, until a full pass gains at most `least_gain`."""
        cdef bint full = True, settled
        cdef Py_ssize_t since_full = 0, n = self.points.shape[0]
        with nogil:
            while self.passes < max_passes and self.visits < max_visits and not self.stopped:
                if full:
                    since_full = self.visits
                settled = self.sweep(full) <= least_gain
                if settled and full:
                    break
                self.estimate_decay()
                full = settled or self.visits - since_full > 6 * n

    cdef double sweep(self, bint full) noexcept nogil:
        cdef Py_ssize_t start = 0, count, i, n = self.points.shape[0], work = 0
        cdef Py_ssize_t[256] due
        cdef double gain = 0
        self.passes += 1
        while start < n and not self.stopped:
            count = 0
            for i in range(start, min(start + 256, n)):
                self.slack[i] -= self.decay[self.labels[i]]
                due[count] = i
                count += full | (self.slack[i] <= 0)
            for i in range(count):
                gain += self.visit(due[i])
            self.visits += count
            start += 256
            work += 1024 + count * self.clusters.count * self.clusters.width
            if work > POLL_WORK or start >= n:
                self.stopped, work = self.stop.poll(), 0
        return gain

    cdef inline double visit(self, Py_ssize_t i) noexcept nogil:
        """Move one point if that gains; return the gain."""
        cdef Py_ssize_t own = self.labels[i]
        cdef double weight = self.weights[i], mass = self.clusters.mass[own]
        if mass - weight <= LEAST_REST * mass:
            return 0
        cdef Move move = cheapest_move(&self.clusters, &self.points[i, 0], weight, own)
        cdef double saving = self.clusters.distances[own] * mass / (mass - weight)
        self.slack[i] = sqrt(move.cost) - sqrt(saving)
        self.rivals[own, move.target % BUCKETS] = True
        if not move.cost < (1 - LEAST_GAIN) * saving:
            return 0
        join(&self.clusters, own, &self.points[i, 0], -weight)
        join(&self.clusters, move.target, &self.points[i, 0], weight)
        self.labels[i] = move.target
        self.moves += 1
        return weight * (saving - move.cost)

    cdef void estimate_decay(self) noexcept nogil:
        """In high dimension a centre's shift is nearly orthogonal to most points, so only a share of it counts."""
        cdef Py_ssize_t c, j, r = self.clusters.width
        cdef float[BUCKETS] largest
        cdef float threat, share = min(0.8, max(1.2 / sqrt(r), 0.15))
        cdef double total
        for j in range(self.rivals.shape[1]):
            largest[j] = 0
        for c in range(self.clusters.count):
            total = 0
            for j in range(r):
                total += (self.clusters.rows[c * r + j] - self.before[c, j]) ** 2
                self.before[c, j] = self.clusters.rows[c * r + j]
            self.decay[c] = sqrt(total)
            largest[c % BUCKETS] = max(largest[c % BUCKETS], self.decay[c])
        for c in range(self.clusters.count):
            threat = 0
            for j in range(self.rivals.shape[1]):
                threat = max(threat, self.rivals[c, j] * largest[j])
            self.decay[c] = share * (self.decay[c] + threat)


cdef struct Partner:
    Py_ssize_t index
    double cost
    bint stale      # then the cost is only a lower bound: a merger never brings a cluster nearer than both its parts


cdef inline Partner partner_of(Clusters *clusters, Py_ssize_t c) noexcept nogil:
    if clusters.mass[c] == 0:
        return Partner(0 if c else 1, 0, False)
    cdef Move move = cheapest_move(clusters, clusters.rows + c * clusters.width, clusters.mass[c], c)
    return Partner(move.target, clusters.mass[c] * move.cost, False)


cdef inline void relocate(Clusters *clusters, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(clusters.width):
        clusters.rows[target * clusters.width + j] = clusters.rows[source * clusters.width + j]
    clusters.mass[target] = clusters.mass[source]
    transpose(clusters, target)


def merged(centers, mass, Py_ssize_t k, StopFlag stop):
    """Merge the cheapest pair until k remain; return each cluster's group. A long job, if stopped, merges any."""
    cdef Clusters clusters
    _memory = lay_out(&clusters, centers, mass)
    cdef Py_ssize_t total = clusters.count, c, gone, kept, last
    result = np.arange(total, dtype=np.intp)
    cdef Py_ssize_t[::1] group = result
    cdef unsigned char[::1] storage = np.empty(total * sizeof(Partner), np.uint8)
    cdef Partner *partners = <Partner *> &storage[0]
    with nogil:
        for c in range(total):
            partners[c] = Partner(0, -INFINITY, True)
        while clusters.count > k and not (total * total * clusters.width > 64 * POLL_WORK and stop.poll()):
            gone = 0
            for c in range(clusters.count):
                if partners[c].cost < partners[gone].cost:
                    gone = c
            if partners[gone].stale:
                partners[gone] = partner_of(&clusters, gone)
                continue
            kept, last = partners[gone].index, clusters.count - 1
            if clusters.mass[gone] > 0:
                join(&clusters, kept, clusters.rows + gone * clusters.width, clusters.mass[gone])
            partners[kept].stale = True
            for c in range(clusters.count):
                partners[c].stale |= partners[c].index == gone or partners[c].index == kept
                if partners[c].index == last:
                    partners[c].index = gone
            relocate(&clusters, last, gone)
            partners[gone] = partners[last]
            for c in range(total):
                if group[c] == gone:
                    group[c] = kept
                if group[c] == last:
                    group[c] = gone
            clusters.count = last
    return result % k
