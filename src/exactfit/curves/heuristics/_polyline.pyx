"""Move a polyline of bounded length towards many points: project them, move the vertices, and repeat.

A point that projects to the share t of a segment moves, with the vertices, by (1 - t) da + t db, and the square of
that is at most (1 - t) |da|^2 + t |db|^2. So the loss is at most that of one weighted target for each vertex, and the
step is `Chain`'s problem.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from exactfit._core.dense cimport add_scaled, dot, squared_distance
from exactfit._core.stop cimport StopFlag
from exactfit._core.team cimport Team
from ..exact._chain cimport Chain, first_edge

import numpy as np

cdef double STRIDE = 1.5        # any multiple of the step below 2 still lowers the loss
cdef double MOMENTUM = 0.8  # a cap on Nesterov's weight, since the rows' places shift from step to step
cdef Py_ssize_t PADDING = 16  # doubles, so that no two pieces write to one cache line
cdef int REWEIGHTS = 3  # in one step, which need not be exact since the next begins from it


@cython.final
cdef class Polyline:
    """A curve of at least two `vertices`, which include the held terminals of `chain`."""

    cdef Chain chain
    cdef Py_ssize_t size, dim
    cdef double[:, ::1] vertices, previous, edges, force
    cdef double[::1] mass, inverse_square, offset
    cdef const double[:, ::1] points
    cdef const double[::1] weights
    cdef Py_ssize_t[::1] segments
    cdef double[:, ::1] sums        # for each piece of the points: its force, mass and loss, and room for an offset

    def __init__(self, Chain chain, vertices):
        self.chain, self.size, self.dim = chain, vertices.shape[0], vertices.shape[1]
        self.vertices = np.array(vertices, order="C")
        self.previous, self.edges, self.force = np.zeros((3, self.size, self.dim))
        self.mass, self.inverse_square = np.zeros((2, self.size))
        self.offset = np.zeros(self.dim)
        chain.tension = 1e-2

    def relax(self, const double[:, ::1] points, const double[::1] weights, Py_ssize_t[::1] segments, int steps,
              double tolerance, Py_ssize_t pieces, Team team, StopFlag stop):
        """Take up to `steps` steps, with momentum, or until they gain less than `tolerance` of the loss.

        `segments` holds each point's segment, from which it walks to a locally nearest one. The team shares the
        points in so many `pieces`. Returns the vertices.
        """
        cdef Py_ssize_t j, d
        cdef double loss, last_loss = INFINITY, moved
        cdef int step, streak = 0, stalls = 0
        self.points, self.weights, self.segments = points, weights, segments
        self.sums = np.empty((pieces, (self.size + 1) * (self.dim + 1) + PADDING))
        with nogil:
            memcpy(&self.previous[0, 0], &self.vertices[0, 0], self.size * self.dim * sizeof(double))
            for step in range(steps):
                loss = self.gather(team)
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

    cdef double gather(self, Team team) noexcept nogil:
        """Share each point's weight and residual between the two ends of its segment. Returns the loss."""
        cdef Py_ssize_t piece, j, d, dim = self.dim, entries = self.size * dim
        cdef double square
        cdef double *total = &self.sums[0, 0]
        for j in range(self.size - 1):
            for d in range(dim):
                self.edges[j, d] = self.vertices[j + 1, d] - self.vertices[j, d]
            square = dot(&self.edges[j, 0], &self.edges[j, 0], dim)
            self.inverse_square[j] = 1 / square if square > 1e-200 else 0
        team.share(gather_piece, <void *> self, self.sums.shape[0])
        for piece in range(1, self.sums.shape[0]):
            add_scaled(total, 1, &self.sums[piece, 0], entries + self.size + 1)
        memcpy(&self.force[0, 0], total, entries * sizeof(double))
        memcpy(&self.mass[0], total + entries, self.size * sizeof(double))
        self.chain.work += self.points.shape[0] * (15 + 1.8 * dim)
        return total[entries + self.size]

    cdef void sum_piece(self, Py_ssize_t piece) noexcept nogil:
        cdef Py_ssize_t i, j, d, dim = self.dim, count = self.points.shape[0], pieces = self.sums.shape[0]
        cdef double *forces = &self.sums[piece, 0]
        cdef double *mass = forces + self.size * dim
        cdef double *offset = mass + self.size + 1
        cdef double square, along, loss = 0, near, far
        memset(forces, 0, self.size * (dim + 1) * sizeof(double))
        for i in range(count * piece // pieces, count * (piece + 1) // pieces):
            j = self.segments[i] = self.walk(&self.points[i, 0], self.segments[i], &along, &square, offset)
            loss += self.weights[i] * square
            near, far = self.weights[i] * (1 - along), self.weights[i] * along
            mass[j] += near
            mass[j + 1] += far
            for d in range(dim):
                offset[d] = self.points[i, d] - self.vertices[j, d] - along * self.edges[j, d]
            add_scaled(forces + j * dim, near, offset, dim)
            add_scaled(forces + (j + 1) * dim, far, offset, dim)
        mass[self.size] = loss

    cdef inline double project(self, const double *x, Py_ssize_t j, double *along, double *offset) noexcept nogil:
        """The squared distance to segment j; accurate enough to steer by, and never reported."""
        cdef Py_ssize_t d
        cdef const double *corner = &self.vertices[j, 0]
        for d in range(self.dim):
            offset[d] = x[d] - corner[d]
        cdef double product = dot(offset, &self.edges[j, 0], self.dim)
        along[0] = min(max(product * self.inverse_square[j], 0.0), 1.0)
        if not along[0]:
            return dot(offset, offset, self.dim)
        return dot(offset, offset, self.dim) - along[0] * (2 * product - along[0] / self.inverse_square[j])

    cdef inline Py_ssize_t walk(self, const double *x, Py_ssize_t j, double *along, double *square,
                                double *offset) noexcept nogil:
        square[0] = self.project(x, j, along, offset)
        cdef Py_ssize_t way = 1 if along[0] > 0.5 else -1
        cdef double trial, trial_along
        while 0 <= j + way < self.size - 1:
            trial = self.project(x, j + way, &trial_along, offset)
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


cdef void gather_piece(void *line, Py_ssize_t piece, Py_ssize_t member) noexcept nogil:
    (<Polyline> line).sum_piece(piece)
