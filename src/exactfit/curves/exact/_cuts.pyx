"""Branch and bound over cuts: the sets of points that a curve has visited so far. It suits short curves.

A short curve serves many points from each vertex, and every order of those points ties, so a search over orders drowns.
But `Chain`'s inequality depends on the order only through max |u_e|, and each dual u_e is the sum of the residuals of
the points before that edge. So one set of residuals bounds every order whose cuts all have short enough duals.

A node stands for the orders that have some given cuts, which split the points into consecutive groups, and none of the
cuts that earlier nodes have dealt with. Serving each group from one vertex gives a curve and its residuals. Every cut
that splits a group and whose dual is too long for those to reach the cutoff becomes a child; the other orders are
bounded. Where the node's own loss is above the cutoff, most of that spare is spent on damping the residuals within the
groups, which shortens those duals.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint32_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from exactfit._core.dense cimport dot, squared_distance
from exactfit._core.stop cimport StopFlag
from ._branching cimport Branching
from ._chain cimport Chain, Terms

import numpy as np

cdef double NODE_ACCURACY = 1e-3    # enough for a node that only needs a bound
cdef double LEAF_ACCURACY = 1e-12   # for one that may hold the best curve
cdef double SPARE_SHARE = 0.95      # spent on damping; the rest keeps the node's own bound above the cutoff
cdef Py_ssize_t MAX_CHILDREN = 1 << 20  # 16 MB


cdef struct Cut:
    double square                   # of its dual
    uint32_t points                 # one bit a point
    uint32_t group                  # the group that it splits


CUT = np.dtype([("square", float), ("points", np.uint32), ("group", np.uint32)])


@cython.final
cdef class CutSearch(Branching):
    """It takes memory in proportion to 2 ** len(points)."""

    cdef uint32_t[::1] cuts         # group j is cuts[j] less cuts[j - 1], from j = 1
    cdef unsigned char[::1] barred  # for each set, whether it is dealt with
    cdef Cut[::1] children          # a stack
    cdef double[::1] squares, crosses, center
    cdef uint32_t[::1] sets
    cdef double[:, ::1] residuals, stretches
    cdef Py_ssize_t stacked
    cdef double damping             # of the residuals within groups, at the present node

    def __init__(self, Chain chain, const double[:, ::1] points, const double[::1] weights, bint symmetric,
                 StopFlag stop):
        cdef Py_ssize_t count = points.shape[0], subsets = (<Py_ssize_t> 1) << count
        Branching.__init__(self, chain, points, weights, symmetric, stop)
        self.cuts, self.barred = np.zeros(count + 2, np.uint32), np.zeros(subsets, np.uint8)
        self.children = np.empty(min(4 * subsets, MAX_CHILDREN), CUT)
        self.squares, self.crosses, self.sets = np.empty(subsets), np.empty(subsets), np.empty(subsets, np.uint32)
        self.center, self.stretches = np.zeros(chain.dim), np.zeros((count + 2, count + 2))
        self.residuals = np.zeros((count + 2, chain.dim))

    cdef double search(self) noexcept nogil:
        self.cuts[1] = self.barred.shape[0] - 1  # one group of all the points
        self.explore(1, 0)
        # Rounding a group's centre is as if its points, whose entries are about 1 at most, had moved.
        return max(sqrt(self.least_closed) - 4 * self.points.shape[0] * sqrt(self.chain.dim) * DBL_EPSILON, 0.0) ** 2

    cdef void explore(self, Py_ssize_t groups, double bound) noexcept nogil:
        """Close the node `cuts[: groups + 1]`, given a bound on it and a warm start in the chain."""
        cdef Py_ssize_t i, j, first = self.stacked
        cdef Cut cut
        self.nodes += 1
        cdef Terms terms = self.solve_node(groups)
        cdef double tension = self.chain.tension, allowed = self.allowed_square(terms), strongest = terms.reach ** 2
        for j in range(1, groups + 1):
            strongest = max(strongest, self.list_cuts(j, allowed))
        self.least_closed = min(self.least_closed, max(bound, self.bound_with(terms, strongest)))
        qsort(&self.children[first], self.stacked - first, sizeof(Cut), by_strength)
        memcpy(&self.stretches[groups, 0], &self.chain.stretch[0], (groups + 1) * sizeof(double))
        self.chain.work += 60 * (self.stacked - first)

        for i in range(first, self.stacked):
            cut = self.children[i]
            bound = max(bound, self.bound_with(terms, cut.square))  # every stronger cut is barred by now
            self.halted |= self.must_halt()
            if bound >= self.cutoff or self.halted:
                self.least_closed = min(self.least_closed, bound)
                break
            if self.barred[cut.points]:
                continue
            memcpy(&self.chain.stretch[0], &self.stretches[groups, 0], cut.group * sizeof(double))
            for j in range(groups, <Py_ssize_t> cut.group - 1, -1):
                self.cuts[j + 1], self.chain.stretch[j + 1] = self.cuts[j], self.stretches[groups, j]
            self.cuts[cut.group], self.chain.stretch[cut.group], self.chain.tension = cut.points, 0, tension
            self.explore(groups + 1, bound)
            for j in range(cut.group, groups + 1):
                self.cuts[j] = self.cuts[j + 1]
            self.bar(cut.points, groups, True)
        for i in range(first, self.stacked):
            self.bar(self.children[i].points, groups, False)
        self.stacked = first

    cdef inline void bar(self, uint32_t points, Py_ssize_t groups, bint value) noexcept nogil:
        self.barred[points] = value
        if groups == 1 and self.symmetric:  # reversing an order turns its cuts into their complements
            self.barred[self.barred.shape[0] - 1 - points] = value

    cdef Terms solve_node(self, Py_ssize_t groups) noexcept nogil:
        """Fit one vertex to each group, and keep the curve if it is the best. Returns the sums for all the points."""
        cdef Py_ssize_t j
        cdef double spread = 0, path
        for j in range(1, groups + 1):
            spread += self.place_group(j)
        path = self.chain.prepare(groups)
        if path <= self.chain.limit:
            self.chain.tension = self.chain.estimate = 0
            self.chain.terms = Terms(0, 0, 0, 0)
            memset(&self.chain.certificate[0, 0], 0, (groups + 1) * self.chain.dim * sizeof(double))
        elif self.chain.solve(path, INFINITY, NODE_ACCURACY) + spread < self.upper * (1 + 4 * NODE_ACCURACY):
            self.chain.solve(path, INFINITY, LEAF_ACCURACY)
        if self.chain.estimate + spread < self.upper:
            self.keep_curve(self.chain.estimate + spread)
        self.chain.work += 200 + self.points.shape[0] * (20 + 4 * self.chain.dim)
        cdef Terms terms = self.chain.terms
        cdef double spare = max(self.chain.bound_of(terms) + spread - self.upper, 0.0)
        self.damping = max(1 - sqrt(SPARE_SHARE * spare / spread), 0.0) if spread else 1
        spread *= self.damping
        return Terms(terms.product + spread, terms.energy + self.damping * spread, terms.reach,
                     terms.magnitude + self.points.shape[0] * spread)

    cdef double place_group(self, Py_ssize_t j) noexcept nogil:
        """Make the group's centre node j. Returns the group's loss about it."""
        cdef uint32_t members = self.cuts[j] ^ self.cuts[j - 1]
        cdef Py_ssize_t i, d, dim = self.chain.dim
        cdef double mass = 0, spread = 0
        memset(&self.center[0], 0, dim * sizeof(double))
        for i in range(self.points.shape[0]):
            if members >> i & 1:
                mass += self.weights[i]
                for d in range(dim):
                    self.center[d] += self.weights[i] / mass * (self.points[i, d] - self.center[d])
        for i in range(self.points.shape[0]):
            if members >> i & 1:
                spread += self.weights[i] * squared_distance(&self.points[i, 0], &self.center[0], dim)
        self.chain.place(j, &self.center[0], mass)
        return spread

    cdef inline double bound_with(self, Terms terms, double square) noexcept nogil:
        terms.reach = max(terms.reach, sqrt(square))
        return self.chain.bound_of(terms)

    cdef double allowed_square(self, Terms terms) noexcept nogil:
        """The squared dual up to which a cut needs no child."""
        cdef double dual = (terms.product - sqrt(self.cutoff * terms.energy)) / self.chain.limit
        return max(dual, terms.reach * (1 + 1e-12)) ** 2

    cdef double list_cuts(self, Py_ssize_t j, double allowed) noexcept nogil:
        """Stack the cuts through group j whose squared dual is above `allowed`. Returns the greatest of the others."""
        cdef uint32_t members = self.cuts[j] ^ self.cuts[j - 1]
        cdef Py_ssize_t i, d, a, t, count = 0, size = 1, dim = self.chain.dim
        cdef const double *before = &self.chain.certificate[j - 1, 0]
        cdef const double *after = &self.chain.certificate[j, 0]
        cdef double *squares = &self.squares[0]
        cdef double *crosses = &self.crosses[0]
        cdef uint32_t *sets = &self.sets[0]
        cdef double *residual
        cdef double product, strongest = 0
        if not members & (members - 1):
            return 0
        squares[0], sets[0] = dot(before, before, dim), self.cuts[j - 1]
        cdef double total = sqrt(squares[0])
        for i in range(self.points.shape[0]):  # each member doubles the table of subsets
            if not members >> i & 1:
                continue
            residual = &self.residuals[count, 0]
            for d in range(dim):
                residual[d] = self.weights[i] * (self.chain.inverse_weight[j] * (after[d] - before[d])
                                                 + self.damping * (self.chain.nodes[j, d] - self.points[i, d]))
            product = dot(residual, residual, dim)
            total += sqrt(product)
            crosses[0] = product + 2 * dot(residual, before, dim)
            for a in range(count):
                product = 2 * dot(residual, &self.residuals[a, 0], dim)
                for t in range(1 << a):
                    crosses[(1 << a) + t] = crosses[t] + product
            for t in range(size):
                squares[size + t], sets[size + t] = squares[t] + crosses[t], sets[t] | (<uint32_t> 1) << i
            count, size = count + 1, 2 * size
        cdef double margin = (2 * count + dim + 8) * DBL_EPSILON * total * total
        for t in range(1, size - 1):
            if squares[t] <= strongest or self.barred[sets[t]]:
                continue
            if squares[t] + margin > allowed and self.stacked < self.children.shape[0]:
                self.children[self.stacked] = Cut(squares[t] + margin, sets[t], j)
                self.stacked += 1
            else:
                self.halted |= squares[t] + margin > allowed
                strongest = squares[t]
        self.chain.work += 2 * size + count * count * (4 + 0.3 * dim)
        return strongest + margin


cdef int by_strength(const void *left, const void *right) noexcept nogil:
    cdef const Cut *a = <const Cut *> left
    cdef const Cut *b = <const Cut *> right
    if a.square != b.square:
        return -1 if a.square > b.square else 1
    return -1 if a.points < b.points else 1
