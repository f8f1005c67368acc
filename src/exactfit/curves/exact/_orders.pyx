"""Branch and bound over the orders in which a curve can visit the points.

A node is an order of some of the points. Skipping a vertex never lengthens a path, so the node's best loss bounds that
of every order which contains it, and `Chain` bounds that in turn from any duals. A child puts one more point into one
edge. Its first bound keeps the parent's duals on all other edges, and so costs no more than a few distances. That is
cheap enough to try every waiting point in every edge, and to branch on the point whose children are nearest to being
pruned.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from exactfit._core.dense cimport dot, squared_distance
from exactfit._core.stop cimport StopFlag
from ._branching cimport Branching
from ._chain cimport Chain, Terms, first_edge, last_edge

import numpy as np

cdef double NODE_ACCURACY = 0.01    # good duals sharpen the children's first bounds
cdef double LEAF_ACCURACY = 1e-12  # a leaf's bound is final, so it is solved to near rounding


cdef struct Slot:
    Py_ssize_t edge
    double bound
    double rank                     # the bound, or the detour while the path is shorter than the limit
    double tension, stretch_before, stretch_after   # a warm start, unless the tension is 0


SLOT = np.dtype([("edge", np.intp), ("bound", float), ("rank", float), ("tension", float), ("stretch_before", float),
                 ("stretch_after", float)])


@cython.final
cdef class OrderSearch(Branching):
    cdef Py_ssize_t[::1] order      # order[i] is the point at node i, from 1
    cdef Py_ssize_t[::1] waiting    # at depth d, the points from waiting[d] on are not yet placed
    cdef Slot[:, ::1] slots         # the children at each depth
    cdef double[:, ::1] stretches   # the chain's stretch at each depth
    cdef double[:, ::1] scratch
    cdef double[:, ::1] curve
    cdef bint found

    def __init__(self, Chain chain, const double[:, ::1] points, const double[::1] weights, bint symmetric,
                 StopFlag stop):
        cdef Py_ssize_t count = points.shape[0]
        Branching.__init__(self, chain, points, weights, symmetric, stop)
        self.order, self.waiting = np.zeros(count + 2, np.intp), np.arange(count, dtype=np.intp)
        self.slots, self.stretches = np.zeros((count + 1, count + 2), SLOT), np.zeros((count + 1, count + 2))
        self.scratch = np.zeros((4, chain.dim))
        self.curve = np.zeros((count + chain.start_held + chain.end_held, chain.dim))

    def run(self, double upper, double tol, double floor, double effort):
        """Look for curves with a loss below `upper`, which may be any number, and stop at one of at most `floor`.

        Returns the best curve found or None, a lower bound on every curve, and whether the search was completed.
        """
        self.begin(upper, tol, floor, effort)
        self.found = False
        with nogil:
            self.explore(0, 0)
        return np.array(self.curve) if self.found else None, self.least_closed, not self.halted

    cdef void explore(self, Py_ssize_t depth, double bound) noexcept nogil:
        """Close the node `order[1 : depth + 1]`, given a bound on it and a warm start in the chain."""
        cdef bint leaf = depth == self.points.shape[0]
        self.nodes += 1
        cdef bint diving = self.upper == INFINITY and self.nodes <= self.points.shape[0] + 1  # to the first curve
        if not diving and self.must_halt():
            self.halted = True
        else:
            bound = max(bound, self.solve_node(depth, LEAF_ACCURACY if leaf else NODE_ACCURACY))
            if leaf and bound < self.cutoff and self.chain.estimate < self.upper:
                self.found = True
                self.lower_the_cutoff(self.chain.estimate)
                self.chain.write_curve(&self.curve[0, 0])
        if leaf or self.halted or bound >= self.cutoff:
            self.least_closed = min(self.least_closed, bound)
        else:
            self.branch(depth, bound)

    cdef double solve_node(self, Py_ssize_t depth, double accuracy) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(1, depth + 1):
            self.chain.place(i, &self.points[self.order[i], 0], self.weights[self.order[i]])
        cdef double path = self.chain.prepare(depth)
        self.chain.work += 200
        if path <= self.chain.limit or depth == 0:
            self.chain.tension = self.chain.estimate = 0
            return 0
        return self.chain.solve(path, self.cutoff, accuracy)

    cdef void branch(self, Py_ssize_t depth, double bound) noexcept nogil:
        cdef Py_ssize_t i, e, options = 1 if self.symmetric and depth == 1 else depth + 1
        cdef Py_ssize_t point = self.choose_point(depth, options)
        cdef Slot slot
        qsort(&self.slots[depth, 0], options, sizeof(Slot), by_rank)
        memcpy(&self.stretches[depth, 0], &self.chain.stretch[0], (depth + 1) * sizeof(double))
        for i in range(options):
            slot = self.slots[depth, i]
            slot.bound = max(slot.bound, bound)
            if slot.bound >= self.cutoff or self.halted:
                self.least_closed = min(self.least_closed, slot.bound)
                continue
            memcpy(&self.chain.stretch[0], &self.stretches[depth, 0], slot.edge * sizeof(double))
            for e in range(depth, slot.edge, -1):
                self.order[e + 1], self.chain.stretch[e + 1] = self.order[e], self.stretches[depth, e]
            self.order[slot.edge + 1] = point
            self.chain.stretch[slot.edge], self.chain.stretch[slot.edge + 1] = slot.stretch_before, slot.stretch_after
            self.chain.tension = slot.tension
            self.explore(depth + 1, slot.bound)
            for e in range(slot.edge + 1, depth + 1):
                self.order[e] = self.order[e + 1]

    cdef Py_ssize_t choose_point(self, Py_ssize_t depth, Py_ssize_t options) noexcept nogil:
        """The waiting point whose children promise the least work. They are left in `slots[depth]`.

        A subtree grows steeply with the distance from its bound to the cutoff. Where there is no bound or no cutoff
        yet, take the point whose best edge is worst.
        """
        cdef bint bounded = self.chain.tension > 0 and self.cutoff < INFINITY
        cdef Slot *trial = &self.slots[depth + 1, 0]
        cdef Py_ssize_t i, e, choice = depth
        cdef double cost, deficit, least = INFINITY
        for i in range(depth, self.points.shape[0]):
            cost = 0 if bounded else -INFINITY
            for e in range(options):
                trial[e] = self.try_slot(self.waiting[i], e)
                if bounded:
                    deficit = max(1 - trial[e].bound / self.cutoff, 0.0)
                    cost += (deficit * deficit) * (deficit * deficit)
                else:
                    cost = max(cost, -trial[e].rank)
                if cost >= least and i > depth:
                    break
            else:
                least, choice = cost, i
                memcpy(&self.slots[depth, 0], trial, options * sizeof(Slot))
                if bounded and cost == 0:
                    break
        self.waiting[depth], self.waiting[choice] = self.waiting[choice], self.waiting[depth]
        return self.waiting[depth]

    cdef Slot try_slot(self, Py_ssize_t point, Py_ssize_t e) noexcept nogil:
        """Put x into the edge from a to b, and replace that edge's dual u by p from a to x and q from x to b."""
        cdef Py_ssize_t d, dim = self.chain.dim, size = self.chain.size
        cdef const double *x = &self.points[point, 0]
        cdef const double *a = &self.chain.nodes[e, 0]
        cdef const double *b = &self.chain.nodes[e + 1, 0]
        cdef bint has_a = e >= first_edge(self.chain), has_b = e <= last_edge(self.chain)
        cdef double to_a = sqrt(squared_distance(x, a, dim)) if has_a else 0
        cdef double to_b = sqrt(squared_distance(x, b, dim)) if has_b else 0
        cdef Slot slot = Slot(e, 0, to_a + to_b - (self.chain.span[e] if has_a and has_b else 0), 0, 0, 0)
        self.chain.work += 20 + dim
        if not self.chain.tension:
            return slot

        cdef const double *u = &self.chain.certificate[e, 0]
        cdef const double *u_before = &self.chain.certificate[e - 1 if e else size, 0]
        cdef const double *u_after = &self.chain.certificate[e + 1 if e < size else 0, 0]
        cdef double inverse_a = self.chain.inverse_weight[e] if e else self.chain.loop_inverse
        cdef double inverse_b = self.chain.inverse_weight[e + 1] if e < size else self.chain.loop_inverse
        cdef double inverse_weight = 1 / self.weights[point]
        cdef double *p = &self.scratch[0, 0]
        cdef double *q = &self.scratch[1, 0]
        cdef double *lead_p = &self.scratch[2, 0]
        cdef double *lead_q = &self.scratch[3, 0]
        cdef Terms terms = self.chain.terms
        for d in range(dim):
            p[d] = q[d] = 0
            lead_p[d] = x[d] - a[d] + inverse_a * u_before[d]
            lead_q[d] = b[d] - x[d] + inverse_b * u_after[d]
        for _ in range(3 if has_a and has_b else 1):
            if has_a:
                slot.stretch_before = settle(p, lead_p, q, inverse_weight, inverse_a, terms.reach, dim)
            if has_b:
                slot.stretch_after = settle(q, lead_q, p, inverse_weight, inverse_b, terms.reach, dim)
        for d in range(dim):
            terms.product += p[d] * (x[d] - a[d]) + q[d] * (b[d] - x[d]) - u[d] * (b[d] - a[d])
        terms.magnitude += terms.magnitude + terms.reach * (to_a + to_b)
        terms.energy *= 1 + (size + 4) * (dim + 4) * DBL_EPSILON  # the subtraction below may cancel
        terms.energy -= inverse_a * squared_distance(u, u_before, dim) + inverse_b * squared_distance(u, u_after, dim)
        terms.energy += (inverse_a * squared_distance(p, u_before, dim) + inverse_weight * squared_distance(p, q, dim)
                         + inverse_b * squared_distance(q, u_after, dim))
        slot.rank = slot.bound = self.chain.bound_of(terms)
        cdef double growth = sqrt(slot.bound / terms.energy)  # the best multiple of these duals
        slot.tension = growth * terms.reach if 0.25 < growth < 4 else 0
        self.chain.work += 70 + 4 * dim
        return slot


cdef inline double settle(double *dual, const double *lead, const double *other, double inverse_weight,
                          double far_inverse, double reach, Py_ssize_t dim) noexcept nogil:
    """Set one new edge's dual to the best within `reach`, given the `other` new edge's. Returns its stretch."""
    cdef Py_ssize_t d
    for d in range(dim):
        dual[d] = lead[d] + inverse_weight * other[d]
    cdef double total = max(sqrt(dot(dual, dual, dim)) / reach, inverse_weight + far_inverse), scale = 1 / total
    for d in range(dim):
        dual[d] *= scale
    return total - (inverse_weight + far_inverse)


cdef int by_rank(const void *left, const void *right) noexcept nogil:
    cdef const Slot *a = <const Slot *> left
    cdef const Slot *b = <const Slot *> right
    if a.rank < b.rank or a.rank > b.rank:
        return -1 if a.rank < b.rank else 1
    return -1 if a.edge < b.edge else 1
