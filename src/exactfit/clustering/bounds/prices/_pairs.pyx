"""Branch and bound on a cluster's members, which suits small clusters in any dimension.

With W a cluster's mass, Q = W (profit - threshold) is the quadratic form of csrc/pair_form.h, negated and less the
threshold's part. Only close pairs have a positive coefficient in it. A node has members S and candidates, and a
candidate's linear coefficient is the sum of its pair coefficients with S. Then Q(S + T) = Q(S) + Q(T) + the sum of T's
linear coefficients.

If any cluster beats the threshold then a minimal one does, and for it Q(T) <= 0. In a listing no profit is more than
`leeway` above the threshold, so Q(T) <= leeway W(T), which is added to the linear coefficients. Either way Q(S) plus
the positive ones bounds the node, and a candidate whose own would take that bound below zero is dropped. Pruning stays
valid if the threshold rises later.

Rounding: every term is raised by `roundoff` times its magnitude, which is more than any sum of them can lose. The
threshold's terms are raised by shrinking the weights.
"""

cimport cython
from libc.float cimport DBL_EPSILON

import numpy as np

from exactfit._core.stop cimport StopFlag


cdef extern from "pair_form.h" nogil:
    double PAIR_COEFFICIENT(double, double, double, double, double)


cdef enum:
    MAX_DEPTH = 64      # deeper nodes are handed back, like those past the work limit
    POLL_WORK = 200_000  # operations between looks at the stop flag: well under a millisecond


cdef struct Candidate:
    Py_ssize_t point
    double linear         # with the leeway's part


cdef struct Node:
    Py_ssize_t size     # its members are the first entries of `members`
    double value        # their Q, without the threshold's part
    double mass
    Candidate *candidates
    Py_ssize_t count
    Py_ssize_t depth
    double bound


cdef inline double roundoff(Py_ssize_t n, Py_ssize_t r) noexcept nogil:
    return 16 * DBL_EPSILON * (n + r + 8)


def pair_table(const double[:, ::1] points, const double[::1] weights, const double[::1] prices, StopFlag stop):
    """Upper bounds on the pair coefficients, with a zero diagonal. Once stopped, it takes distances as zero."""
    cdef Py_ssize_t i, j, axis, n = points.shape[0], r = points.shape[1]
    cdef double error = roundoff(n, r), offset
    table_array = np.zeros((n, n))
    cdef double[:, ::1] table = table_array
    cdef const double[:, ::1] columns = np.ascontiguousarray(np.transpose(points))
    with nogil:
        for i in range(n):
            for axis in range(0 if stop.poll() else r):
                for j in range(i):
                    offset = columns[axis, j] - columns[axis, i]
                    table[i, j] += offset * offset
            for j in range(i):
                table[i, j] = table[j, i] = -PAIR_COEFFICIENT(
                    weights[i], (1 + error) * weights[i] * prices[i], weights[j], (1 + error) * weights[j] * prices[j],
                    (1 - error) * table[i, j])
    return table_array


@cython.final
cdef class PairExplorer:
    """Like `Explorer`, for a centre anywhere. A node's undecided points are its candidates, and it has no vectors.

    The working threshold rises only among clusters with the same first member, so that `centers` has many that beat the
    given threshold and not just the best. `threshold` is the highest that it reached.
    """
    cdef readonly double threshold
    cdef readonly Py_ssize_t work, setup_work
    cdef readonly list open, clusters
    cdef readonly object centers
    cdef const double[:, ::1] pairs
    cdef const double[::1] weights, own     # `own` is w^2 p, less the leeway's part of a linear coefficient
    cdef double slack, leeway, lowest, working, roundoff
    cdef Py_ssize_t work_limit, next_poll
    cdef int[::1] members
    cdef dict best_of_first
    cdef StopFlag stop

    def __init__(self, pairs, double threshold, double slack, double leeway, Py_ssize_t work_limit, StopFlag stop):
        self.pairs, self.slack, self.leeway, self.work_limit, self.stop = pairs, slack, leeway, work_limit, stop
        self.threshold = self.working = self.lowest = threshold
        self.open, self.clusters, self.best_of_first = [], [], {}

    def search(self, points, weights, prices, node):
        bound, undecided, inside, _ = node
        pairs, count = np.asarray(self.pairs), len(undecided)
        self.roundoff, self.members = roundoff(len(weights), points.shape[1]), np.concatenate([inside, undecided])
        alone = (1 + self.roundoff) * weights * (weights * prices)
        self.own, self.weights = alone - (1 - self.roundoff) * self.leeway * weights, (1 - self.roundoff) * weights
        table = np.empty((MAX_DEPTH + 1) * (count + 1), [("point", np.intp), ("linear", float)])
        table["point"][:count] = undecided
        table["linear"][:count] = (pairs[inside].sum(axis=0) + self.leeway * weights)[undecided]
        cdef Candidate[::1] arena = table
        cdef Node root = Node(len(inside), alone[inside].sum() + pairs[np.ix_(inside, inside)].sum(axis=0).sum() / 2,
                              (1 - self.roundoff) * weights[inside].sum(), &arena[0], count, 0, bound)
        self.work = self.setup_work = 300_000
        self.work_limit += self.work
        with nogil:
            self.explore(&root)
        self.centers = np.array([np.average(points[members], 0, weights[members])
                                 for members in self.best_of_first.values()]).reshape(-1, points.shape[1])

    cdef bint must_hand_back(self, const Node *node) noexcept nogil:
        if self.work > self.next_poll:
            self.next_poll = self.work + POLL_WORK
            if self.stop.poll():
                self.work_limit = 0
        return self.work > self.work_limit or node.depth == MAX_DEPTH

    cdef int explore(self, Node *node) except -1 nogil:
        """Branch on the candidate with the greatest linear coefficient: in, and then out."""
        cdef Py_ssize_t j, best
        cdef double excess, most
        cdef Candidate chosen
        while node.count:
            best = node.count - 1
            if node.size == 0:
                self.working = self.lowest
            else:
                excess, most = node.value - self.working * node.mass, node.candidates[best].linear
                for j in range(node.count):
                    excess += max(node.candidates[j].linear, 0.0)
                    if node.candidates[j].linear > most:
                        most, best = node.candidates[j].linear, j
                if excess <= 0:
                    return 0
                node.bound = min(node.bound, (self.working + excess / node.mass) * (1 + self.roundoff))
            if self.must_hand_back(node):
                return self.hand_back(node)
            self.work += 12 * node.count + 150
            chosen, node.candidates[best] = node.candidates[best], node.candidates[node.count - 1]
            node.count -= 1
            self.join(node, chosen)
        return 0

    cdef int join(self, const Node *node, Candidate new) except -1 nogil:
        cdef Node child = Node(node.size + 1, node.value + self.own[new.point] + new.linear,
                               node.mass + self.weights[new.point], node.candidates + node.count, 0, node.depth + 1,
                               node.bound)
        cdef const double *pairs = &self.pairs[new.point, 0]
        cdef Candidate candidate
        cdef Py_ssize_t j
        self.members[node.size] = new.point
        if child.value > self.working * child.mass:
            self.record(&child)
        cdef double excess = child.value - self.working * child.mass
        for j in range(node.count):
            excess += max(node.candidates[j].linear + pairs[node.candidates[j].point], 0.0)
        if excess <= 0:
            return 0
        for j in range(node.count):
            candidate = node.candidates[j]
            candidate.linear += pairs[candidate.point]
            child.candidates[child.count] = candidate
            child.count += excess + candidate.linear > 0
        return self.explore(&child)

    cdef int record(self, const Node *node) except -1 with gil:
        self.work += 8000
        if self.leeway > 0:
            self.clusters.append(np.array(self.members[:node.size]))
        else:
            self.best_of_first[self.members[0]] = np.array(self.members[:node.size])
            self.working = node.value / node.mass * (1 + self.roundoff) + self.slack
            self.threshold = max(self.threshold, self.working)
        return 0

    cdef int hand_back(self, const Node *node) except -1 with gil:
        undecided = np.array([node.candidates[j].point for j in range(node.count)], np.intc)
        self.work += 25_000 + 100 * node.count
        self.open.append((node.bound, undecided, np.array(self.members[:node.size]), None))
        return 0
