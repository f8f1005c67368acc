"""One bound for all the orders that visit some small groups of points in turn, in any order within each group.

Points that share a vertex tie in every order, and a search that told those orders apart would repeat all its work for
each. So a group becomes one node of the chain, at its centre and with its whole weight. The chain's duals put that node
at some y. Give each *gap* within the group, which follows a subset of its members, the dual before the group plus the
sum of w_i (y - x_i) over that subset. If no dual is longer than T, then for every order within the groups

    loss >= 2 sum u_e . (c_(e+1) - c_e) - 2 L T - sum |u_g - u_(g-1)|^2 / w_g + the loss about the centres c.

While the inner duals are no longer than the chain's own, that is the chain's bound plus the last term.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from exactfit._core.dense cimport dot, squared_distance
from ._chain cimport Chain

import numpy as np


@cython.final
cdef class GroupedChain:
    def __init__(self, Chain chain, const double[:, ::1] points, const double[::1] weights):
        cdef Py_ssize_t count = points.shape[0]
        if count > MOST_POINTS:
            raise ValueError(f"the search over orders takes at most {MOST_POINTS} points")
        self.chain, self.points, self.weights = chain, points, weights
        self.duals = np.zeros((min(4 * count + 1, MOST_GAPS), chain.dim))
        self.vertices, self.give = np.zeros((count + 2, chain.dim)), np.zeros(count + 2)

    cdef void measure_extent(self) noexcept nogil:
        cdef Py_ssize_t i, dim = self.chain.dim
        cdef double square = 0
        for i in range(2):
            square = max(square, dot(&self.chain.terminals[i, 0], &self.chain.terminals[i, 0], dim))
        for i in range(self.points.shape[0]):
            square = max(square, dot(&self.points[i, 0], &self.points[i, 0], dim))
        self.extent = sqrt(square)

    cdef double place(self, const Group *groups, Py_ssize_t count) noexcept nogil:
        """Make groups 1 to `count` the chain's nodes. Returns the length of the path through them."""
        cdef Py_ssize_t g, i, d, point, dim = self.chain.dim
        cdef double mass, lightest
        cdef double *center
        self.groups, self.has_ties, self.spread = groups, False, 0
        for g in range(1, count + 1):
            point, center = groups[g].members[0], &self.chain.nodes[g, 0]
            mass = lightest = self.weights[point]
            self.chain.place(g, &self.points[point, 0], mass)
            self.give[g] = self.chain.inverse_weight[g]
            if groups[g].size == 1:
                continue
            for i in range(1, groups[g].size):
                point = groups[g].members[i]
                mass += self.weights[point]
                lightest = min(lightest, self.weights[point])
                for d in range(dim):
                    center[d] += self.weights[point] / mass * (self.points[point, d] - center[d])
            for i in range(groups[g].size):
                point = groups[g].members[i]
                self.spread += self.weights[point] * squared_distance(&self.points[point, 0], center, dim)
            self.chain.inverse_weight[g], self.give[g], self.has_ties = 1 / mass, 1 / lightest, True
        self.give[0] = self.give[count + 1] = self.chain.loop_inverse
        return self.chain.prepare(count)

    cdef double certify(self) noexcept nogil:
        """List the gaps and their duals, from the best multiple of the chain's certificate. Returns the bound.

        Without a certificate, the tension is zero and only the gaps are of use.
        """
        cdef Py_ssize_t d, size = self.chain.size, dim = self.chain.dim
        cdef double bound = self.chain.bound_of(self.chain.terms) if self.chain.tension else 0
        cdef double scale = sqrt(bound / self.chain.terms.energy) if bound else 0
        cdef double reach = scale * self.chain.terms.reach if bound else 0, inverse_weight
        cdef int g
        cdef Py_ssize_t before, after
        for g in range(size + 2):
            before, after, inverse_weight = g - 1, g, self.chain.inverse_weight[g]
            if g == 0 or g == size + 1:
                before, after, inverse_weight = size, 0, self.chain.loop_inverse
            for d in range(dim):
                self.vertices[g, d] = self.chain.nodes[g, d] + inverse_weight * scale * (
                    self.chain.certificate[after, d] - self.chain.certificate[before, d])
        self.rounding = (size + 4) * (dim + 4) * DBL_EPSILON
        self.gap_count, self.strain = 0, 0
        for g in range(size + 1):
            if self.groups[g].size > 1:
                self.list_inner_gaps(g)
            self.gaps[self.gap_count] = Gap(g, all_of(&self.groups[g]))
            for d in range(dim):
                self.duals[self.gap_count, d] = scale * self.chain.certificate[g, d]
            self.gap_count += 1
        self.chain.work += self.gap_count * (8 + 2 * dim)
        if not bound:
            self.tension, self.penalty = 0, INFINITY if self.has_ties else 0
            return 0
        self.strain *= 1 + self.rounding
        self.tension = reach if self.strain <= reach else self.strain
        self.penalty = 2 * self.chain.limit * (self.tension - reach) * (1 + 4 * self.rounding)
        return (bound + self.spread) * (1 - 4 * self.rounding) - self.penalty

    cdef void list_inner_gaps(self, int g) noexcept nogil:
        """The gap of a subset lies as many places after the gap before the group as its bits count."""
        cdef const Group *group = &self.groups[g]
        cdef Py_ssize_t d, point, dim = self.chain.dim, first = self.gap_count - 1
        cdef double norm = sqrt(dot(&self.duals[first, 0], &self.duals[first, 0], dim))
        cdef double noise = 2 * self.rounding * (norm + self.extent / self.chain.inverse_weight[g])
        cdef int subset, last = 0
        cdef double *dual
        for subset in range(1, all_of(group)):
            last += subset >> (last + 1)
            point, dual = group.members[last], &self.duals[first + subset, 0]
            memcpy(dual, &self.duals[first + subset - (1 << last), 0], dim * sizeof(double))
            for d in range(dim):
                dual[d] += self.weights[point] * (self.vertices[g, d] - self.points[point, d])
            self.gaps[first + subset] = Gap(g, subset)
            norm = sqrt(dot(dual, dual, dim)) + noise
            if not norm < self.strain:
                self.strain, self.strained = norm, Gap(g, subset)
        self.gap_count = first + all_of(group)

    cdef double for_points(self, double bound) noexcept nogil:
        """Rounding a group's centre is as if its points had moved. The weights sum to 1 at most."""
        if not bound > 0:
            return 0
        return max(bound - 8 * MOST_TIED * DBL_EPSILON * self.extent * sqrt(bound), 0.0) if self.has_ties else bound
