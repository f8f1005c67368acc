"""Move one point between two clusters, or swap two, at the exact change of the loss with the means following.

That both mends sizes and escapes fixed points of Lloyd's algorithm. If a cluster of mass M gives up a point of weight w
at squared distance d from its mean, and takes one of weight w' at d', then its loss rises by

    w'd' - wd - (w^2 d + w'^2 d' - w w' (d + d' - D)) / (M - w + w'),

where D is the squared distance between the points. A move is a swap with a point of no weight. The triangle inequality
bounds D, which rules out most pairs before it is computed.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from exactfit._core.dense cimport squared_distance
from exactfit._core.stop cimport StopFlag

import numpy as np

cdef enum:
    NONE = -1

cdef double LEAST_GAIN = 1e-9  # of the two points' own costs; less may be rounding


cdef struct Member:
    Py_ssize_t point
    int64_t units
    double weight
    double[2] squares  # to the means of the first cluster and the second
    double[2] roots


cdef struct Exchange:
    double score
    Py_ssize_t partner
    Py_ssize_t[2] points  # the one that leaves the first cluster, and the one that leaves its partner


cdef inline double rise(double mass, const Member *leaving, const Member *coming, int side,
                        double apart) noexcept nogil:
    cdef double w = leaving.weight, d = leaving.squares[side], v = coming.weight, e = coming.squares[side]
    cdef double left = mass - w + v
    if left <= LEAST_GAIN * mass:  # the cluster is emptied
        return v * e - w * d
    return v * e - w * d - (w * w * d + v * v * e - w * v * (d + e - apart)) / left


@cython.final
cdef class Exchanges:
    """`points` are those that may move. Their `labels`, and the whole clusters' `centers`, `mass` and `sizes`, are
    changed in place.
    """
    cdef const double[:, ::1] points
    cdef const double[::1] weights, prices
    cdef const int64_t[::1] units
    cdef Py_ssize_t[::1] labels, first, after, changed
    cdef double[:, ::1] centers
    cdef double[::1] mass
    cdef int64_t[::1] sizes
    cdef int64_t least, most
    cdef unsigned char[:, ::1] members
    cdef StopFlag stop
    cdef readonly Py_ssize_t exchanges, distances, pairs

    def __init__(self, points, weights, units, labels, centers, mass, sizes, prices, int64_t least, int64_t most,
                 StopFlag stop):
        self.points, self.weights, self.units, self.labels = points, weights, units, labels
        self.centers, self.mass, self.sizes, self.prices = centers, mass, sizes, prices
        self.least, self.most, self.stop = least, most, stop
        self.first, self.after = np.full(len(centers), NONE, np.intp), np.empty(len(points), np.intp)
        self.changed = np.zeros(len(centers), np.intp)
        self.members = np.empty((len(points) + 2, sizeof(Member)), np.uint8)
        for point in range(len(points)):
            self.enlist(point, self.labels[point])

    def improve(self, const Py_ssize_t[:, ::1] neighbours, Py_ssize_t most_exchanges):
        """Make exchanges that gain, and keep to the limits, between these pairs of clusters until there is none."""
        cdef Py_ssize_t[::1] tried = np.full(neighbours.shape[0], -1, np.intp)
        cdef Py_ssize_t pair, a, b, before = -1, most = self.exchanges + most_exchanges
        cdef Exchange best
        with nogil:
            while before < self.exchanges:
                before = self.exchanges
                for pair in range(neighbours.shape[0]):
                    a, b = neighbours[pair, 0], neighbours[pair, 1]
                    while tried[pair] < max(self.changed[a], self.changed[b]) and self.exchanges < most:
                        if self.stop.poll():
                            break
                        tried[pair], best.score, best.partner = self.exchanges, 0, NONE
                        self.search(a, b, False, False, &best)
                        if best.partner != NONE:
                            self.make(a, best)

    def relieve(self, Py_ssize_t cluster, const Py_ssize_t[::1] partners, const unsigned char[::1] is_open):
        """Bring a cluster within the limits, as cheaply as may be. Open clusters may be pushed out of them for that."""
        cdef Py_ssize_t place
        cdef Exchange best
        with nogil:
            while self.violation(self.sizes[cluster]) and not self.stop.poll():
                best.score, best.partner = INFINITY, NONE
                for place in range(partners.shape[0]):
                    if partners[place] != cluster:
                        self.search(cluster, partners[place], True, is_open[partners[place]], &best)
                if best.partner == NONE:
                    break
                self.make(cluster, best)

    cdef inline int64_t violation(self, int64_t size) noexcept nogil:
        return max(size - self.most, self.least - size, 0)

    cdef void search(self, Py_ssize_t a, Py_ssize_t b, bint relieving, bint is_open, Exchange *best) noexcept nogil:
        """Put an exchange in `best` if it has a lower score: the loss's rise, or that for each unit of relief.

        What b takes on it must in the end pass on, at its price.
        """
        cdef Member *of_a = <Member *> &self.members[0, 0]
        cdef Member *of_b = of_a + self.gather(a, a, b, of_a)
        cdef Py_ssize_t i, j, count = self.gather(b, a, b, of_b)
        cdef int64_t net, own, other, relief
        cdef double extra, scale = 1, apart, score
        self.pairs += (of_b - of_a) * count
        for i in range(of_b - of_a):
            for j in range(i == 0, count):
                net = of_a[i].units - of_b[j].units
                own, other = self.violation(self.sizes[a] - net), self.violation(self.sizes[b] + net)
                if relieving:
                    relief = self.violation(self.sizes[a]) - own
                    relief += 0 if is_open else self.violation(self.sizes[b]) - other
                    if relief <= 0:
                        continue
                    extra, scale = self.prices[b] * (of_a[i].weight - of_b[j].weight), relief
                elif own or other:
                    continue
                else:
                    extra = LEAST_GAIN * (of_a[i].weight * of_a[i].squares[0] + of_b[j].weight * of_b[j].squares[1])
                apart = min(of_a[i].roots[0] + of_b[j].roots[0], of_a[i].roots[1] + of_b[j].roots[1]) ** 2
                score = self.change(a, b, &of_a[i], &of_b[j], apart) + extra
                if i and j and score < best.score * scale:
                    apart = self.distance(&self.points[of_a[i].point, 0], &self.points[of_b[j].point, 0])
                    score = self.change(a, b, &of_a[i], &of_b[j], apart) + extra
                if score < best.score * scale:
                    best.score, best.partner = score / scale, b
                    best.points[0], best.points[1] = of_a[i].point, of_b[j].point

    cdef inline double change(self, Py_ssize_t a, Py_ssize_t b, const Member *of_a, const Member *of_b,
                              double apart) noexcept nogil:
        return rise(self.mass[a], of_a, of_b, 0, apart) + rise(self.mass[b], of_b, of_a, 1, apart)

    cdef inline double distance(self, const double *x, const double *y) noexcept nogil:
        self.distances += 1
        return squared_distance(x, y, self.points.shape[1])

    cdef Py_ssize_t gather(self, Py_ssize_t cluster, Py_ssize_t a, Py_ssize_t b, Member *members) noexcept nogil:
        """List the point of no weight and then the cluster's own, and return their number."""
        cdef Py_ssize_t side, count = 1, point = self.first[cluster]
        cdef Member *member
        members[0] = Member(NONE, 0, 0, [0, 0], [0, 0])
        while point != NONE:
            member = &members[count]
            member.point, member.units, member.weight = point, self.units[point], self.weights[point]
            for side in range(2):
                member.squares[side] = self.distance(&self.points[point, 0], &self.centers[b if side else a, 0])
                member.roots[side] = sqrt(member.squares[side])
            count, point = count + 1, self.after[point]
        return count

    cdef void make(self, Py_ssize_t a, Exchange exchange) noexcept nogil:
        """Both clusters take before they give, so that neither mean is lost on the way."""
        cdef Py_ssize_t side
        cdef Py_ssize_t[2] clusters = [a, exchange.partner]
        self.exchanges += 1
        for side in range(2):
            self.changed[clusters[side]] = self.exchanges
            if exchange.points[side] != NONE:
                self.join(exchange.points[side], clusters[1 - side], 1)
        for side in range(2):
            if exchange.points[side] != NONE:
                self.join(exchange.points[side], clusters[side], -1)
                self.delist(exchange.points[side], clusters[side])
                self.enlist(exchange.points[side], clusters[1 - side])

    cdef inline void join(self, Py_ssize_t point, Py_ssize_t cluster, int sign) noexcept nogil:
        cdef Py_ssize_t axis
        cdef double weight = sign * self.weights[point]
        self.sizes[cluster] += sign * self.units[point]
        self.mass[cluster] = max(self.mass[cluster] + weight, 0) if self.sizes[cluster] else 0
        if self.mass[cluster] > 0:
            weight /= self.mass[cluster]
            for axis in range(self.points.shape[1]):
                self.centers[cluster, axis] += weight * (self.points[point, axis] - self.centers[cluster, axis])

    cdef inline void enlist(self, Py_ssize_t point, Py_ssize_t cluster) noexcept nogil:
        self.labels[point], self.after[point], self.first[cluster] = cluster, self.first[cluster], point

    cdef inline void delist(self, Py_ssize_t point, Py_ssize_t cluster) noexcept nogil:
        cdef Py_ssize_t *link = &self.first[cluster]
        while link[0] != point:
            link = &self.after[link[0]]
        link[0] = self.after[point]
