"""Move a polyline of bounded length towards many points: project them, move the vertices, and repeat.

A point that projects to the share t of a segment moves, with the vertices, by (1 - t) da + t db, and the square of
that is at most (1 - t) |da|^2 + t |db|^2. So the loss is at most that of one weighted target for each vertex, and the
step is `Chain`'s problem.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from exactfit._core.dense cimport dot, squared_distance
from exactfit._core.stop cimport StopFlag
from ..exact._chain cimport Chain, first_edge

import numpy as np

cdef double STRIDE = 1.5        # any multiple of the step below 2 still lowers the loss
cdef double MOMENTUM = 0.8  # a cap on Nesterov's weight, since the rows' places shift from step to step
cdef int REWEIGHTS = 3  # in one step, which need not be exact since the next begins from it


@cython.final
cdef class Polyline:
    """A curve of at least two `vertices`, which include the held terminals of `chain`."""

    cdef Chain chain
    cdef Py_ssize_t size, dim
    cdef double[:, ::1] vertices, previous, edges, force
    cdef double[::1] mass, inverse_square, offset

    def __init__(self, Chain chain, vertices):
        self.chain, self.size, self.dim = chain, vertices.shape[0], vertices.shape[1]
        self.vertices = np.array(vertices, order="C")
        self.previous, self.edges, self.force = np.zeros((3, self.size, self.dim))
        self.mass, self.inverse_square = np.zeros((2, self.size))
        self.offset = np.zeros(self.dim)
        chain.tension = 1e-2

    def relax(self, const double[:, ::1] points, const double[::1] weights, Py_ssize_t[::1] segments, int steps,
              double tolerance, StopFlag stop):
        """Take up to `steps` steps, with momentum, or until they gain less than `tolerance` of the loss.

        `segments` holds each point's segment, from which it walks to a locally nearest one. Returns the vertices.
        """
        cdef Py_ssize_t j, d
        cdef double loss, last_loss = INFINITY, moved
        cdef int step, streak = 0, stalls = 0
        with nogil:
            memcpy(&self.previous[0, 0], &self.vertices[0, 0], self.size * self.dim * sizeof(double))
            for step in range(steps):
                loss = self.gather(points, weights, segments)
                self.move()
                streak = streak + 1 if loss <= last_loss else 0
                stalls = stalls + 1 if abs(last_loss - loss) <= tolerance * loss else 0
                last_loss = loss
                if step + 1 == steps or stalls == 3 or stop.poll():
                    break
                for j in range(self.size):
                    for d in range(self.dim):
                        moved = self.vertices[j, d] - self.previous[j, d]
                        self.previous[j, d] = self.vertices[j, d]
                        self.vertices[j, d] += min(streak / (streak + 3.0), MOMENTUM) * moved
        return np.array(self.vertices)

    def step(self, const double[:, ::1] force, const double[::1] mass):
        """One step from sums that the caller made, as `gather` does. Returns the vertices."""
        self.force[:, :], self.mass[:] = force, mass
        with nogil:
            self.move()
        return np.array(self.vertices)

    cdef double gather(self, const double[:, ::1] points, const double[::1] weights,
                       Py_ssize_t[::1] segments) noexcept nogil:
        """Share each point's weight and residual between the two ends of its segment. Returns the loss."""
        cdef Py_ssize_t i, j, d, dim = self.dim
        cdef double square, along, loss = 0, near, far
        cdef double *force
        for j in range(self.size - 1):
            for d in range(dim):
                self.edges[j, d] = self.vertices[j + 1, d] - self.vertices[j, d]
            square = dot(&self.edges[j, 0], &self.edges[j, 0], dim)
            self.inverse_square[j] = 1 / square if square > 1e-200 else 0
        memset(&self.force[0, 0], 0, self.size * dim * sizeof(double))
        memset(&self.mass[0], 0, self.size * sizeof(double))
        for i in range(points.shape[0]):
            j = segments[i] = self.walk(&points[i, 0], segments[i], &along, &square)
            loss += weights[i] * square
            near, far, force = weights[i] * (1 - along), weights[i] * along, &self.force[j, 0]
            self.mass[j] += near
            self.mass[j + 1] += far
            for d in range(dim):
                self.offset[d] = points[i, d] - self.vertices[j, d] - along * self.edges[j, d]
            for d in range(dim):
                force[d] += near * self.offset[d]
            for d in range(dim):
                force[dim + d] += far * self.offset[d]
        self.chain.work += points.shape[0] * (15 + 1.8 * dim)
        return loss

    cdef inline double project(self, const double *x, Py_ssize_t j, double *along) noexcept nogil:
        """The squared distance to segment j; accurate enough to steer by, and never reported."""
        cdef Py_ssize_t d
        cdef double *offset = &self.offset[0]
        cdef const double *corner = &self.vertices[j, 0]
        for d in range(self.dim):
            offset[d] = x[d] - corner[d]
        cdef double product = dot(offset, &self.edges[j, 0], self.dim)
        along[0] = min(max(product * self.inverse_square[j], 0.0), 1.0)
        if not along[0]:
            return dot(offset, offset, self.dim)
        return dot(offset, offset, self.dim) - along[0] * (2 * product - along[0] / self.inverse_square[j])

    cdef inline Py_ssize_t walk(self, const double *x, Py_ssize_t j, double *along, double *square) noexcept nogil:
        square[0] = self.project(x, j, along)
        cdef Py_ssize_t way = 1 if along[0] > 0.5 else -1
        cdef double trial, trial_along
        while 0 <= j + way < self.size - 1:
            trial = self.project(x, j + way, &trial_along)
            if not trial < square[0]:
                break
            j, along[0], square[0] = j + way, trial_along, trial
        return j

    cdef void move(self) noexcept nogil:
        """Move the vertices to near the best curve for their targets."""
        cdef Py_ssize_t j, d, first = first_edge(self.chain), last = self.size - 1
        cdef double least_mass = 1e-3 / self.size, shortest = 1e-4 * self.chain.limit / self.size, mass, length
        if self.chain.loop_inverse:
            mass = (self.mass[0] + self.mass[last] + least_mass) / STRIDE
            self.chain.loop_inverse = 1 / mass
            for d in range(self.dim):
                self.chain.terminals[0, d] = self.vertices[0, d] + (self.force[0, d] + self.force[last, d]) / mass
                self.chain.terminals[1, d] = self.chain.terminals[0, d]
        for j in range(self.chain.start_held, self.size - self.chain.end_held):
            mass = (self.mass[j] + least_mass) / STRIDE
            for d in range(self.dim):
                self.offset[d] = self.vertices[j, d] + self.force[j, d] / mass
            self.chain.place(j + first, &self.offset[0], mass)
        if self.chain.prepare(self.size - self.chain.start_held - self.chain.end_held) <= self.chain.limit:
            memcpy(&self.vertices[0, 0], &self.chain.nodes[first, 0], self.size * self.dim * sizeof(double))
            return
        for _ in range(REWEIGHTS):
            for j in range(last):
                length = sqrt(squared_distance(&self.vertices[j, 0], &self.vertices[j + 1, 0], self.dim))
                self.chain.stretch[j + first] = max(length, shortest) / self.chain.tension
            self.chain.reweight(1e-6)
            self.chain.write_curve(&self.vertices[0, 0])
