"""The convex step for a tree: the curves' own, with a tree's elimination in place of a chain's.

As for a polyline, the loss is at most that of one weighted target for each vertex. So a step minimises
sum m_i |y_i - t_i|^2 subject to sum |y_i - y_parent(i)| <= L. Reweighted least squares makes each edge a spring whose
compliance is its present length over a common tension. A vertex of mass m on a spring of compliance c weighs
m / (1 + c m) on its parent, so one pass from the leaves and one back solve the system.

Every vertex comes after its parent, and edge e leads to vertex e + 1.
"""

from libc.math cimport fabs, sqrt

from exactfit._core.dense cimport add_scaled, rescale, squared_distance

import numpy as np

cdef int MOST_SECANTS = 30  # two or three usually find the tension
cdef double SHORTEST = 1e-9  # of the mean edge: a spring of no compliance could never open again


def gather(const double[:, ::1] points, const double[::1] weights, const Py_ssize_t[::1] edge, const double[::1] share,
           const double[:, ::1] vertices, const Py_ssize_t[::1] parents):
    """Share each point's weight and residual between the two ends of its edge. Returns the forces and the masses."""
    cdef Py_ssize_t i, d, near, far, dim = vertices.shape[1]
    cdef double[:, ::1] force = np.zeros((vertices.shape[0], dim))
    cdef double[::1] mass = np.zeros(vertices.shape[0]), residual = np.empty(dim)
    cdef double t
    with nogil:
        for i in range(points.shape[0]):
            far, t = edge[i] + 1, share[i]
            near = parents[far]
            for d in range(dim):
                residual[d] = points[i, d] - vertices[near, d] - t * (vertices[far, d] - vertices[near, d])
            add_scaled(&force[near, 0], weights[i] * (1 - t), &residual[0], dim)
            add_scaled(&force[far, 0], weights[i] * t, &residual[0], dim)
            mass[near] += weights[i] * (1 - t)
            mass[far] += weights[i] * t
    return np.asarray(force), np.asarray(mass)


cdef class Springs:
    """Vertices with these parents, drawn to targets by masses that must be positive at the leaves."""

    cdef const double[:, ::1] targets
    cdef const double[::1] mass
    cdef const Py_ssize_t[::1] parents
    cdef double[:, ::1] vertices
    cdef double[::1] spans, carried
    cdef Py_ssize_t size, dim
    cdef readonly Py_ssize_t solves

    def __init__(self, targets, mass, parents):
        self.targets, self.mass, self.parents = targets, mass, parents
        self.size, self.dim = targets.shape
        self.spans, self.carried = np.zeros((2, self.size))

    def settle(self, start, double limit, double tension, int reweights):
        """The vertices after so many reweightings from `start`, within about the limit; and their tension."""
        cdef Py_ssize_t i
        self.vertices = np.array(start, order="C")
        with nogil:
            for _ in range(reweights):
                for i in range(1, self.size):
                    self.spans[i] = self.span(i) + SHORTEST * limit / self.size
                tension = self.tighten(limit, tension)
        return np.asarray(self.vertices), tension

    cdef inline double span(self, Py_ssize_t i) noexcept nogil:
        return sqrt(squared_distance(&self.vertices[i, 0], &self.vertices[self.parents[i], 0], self.dim))

    cdef double tighten(self, double limit, double tension) noexcept nogil:
        """The reciprocal of the length is nearly linear in the tension, which suits the secant method."""
        cdef double miss, after, before = 0, miss_before = limit / self.solve(0) - 1
        if not miss_before < 0:
            return tension
        for _ in range(MOST_SECANTS):
            miss = limit / self.solve(tension) - 1
            if not fabs(miss) > 1e-11:
                break
            after = tension * (4 if miss < 0 else 0.25)
            if (miss - miss_before) * (tension - before) > 0:
                after = tension - miss * (tension - before) / (miss - miss_before)
            before, miss_before = tension, miss
            tension = min(max(after, tension / 64), tension * 64)
        return min(max(tension, 1e-100), 1e100)

    cdef double solve(self, double tension) noexcept nogil:
        """Place the vertices, and return the length. On the way down, each holds its subtree's weighted target."""
        cdef Py_ssize_t i, d, parent
        cdef double passed, length = 0
        for i in range(self.size):
            self.carried[i] = self.mass[i]
            for d in range(self.dim):
                self.vertices[i, d] = self.mass[i] * self.targets[i, d]
        tension = max(tension, 1e-200)
        for i in range(self.size - 1, 0, -1):
            parent = self.parents[i]
            passed = tension / (tension + self.spans[i] * self.carried[i])
            self.carried[parent] += passed * self.carried[i]
            add_scaled(&self.vertices[parent, 0], passed, &self.vertices[i, 0], self.dim)
        rescale(&self.vertices[0, 0], 1 / self.carried[0], self.dim)
        for i in range(1, self.size):
            passed = 1 / (tension + self.spans[i] * self.carried[i])
            rescale(&self.vertices[i, 0], passed * self.spans[i], self.dim)
            add_scaled(&self.vertices[i, 0], passed * tension, &self.vertices[self.parents[i], 0], self.dim)
            length += self.span(i)
        self.solves += 1
        return length
