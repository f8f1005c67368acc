"""Fit a curve to each of a stack of small samples without the GIL, from the user's rows to the measured result.

It leaves to the general solver whatever needs special care: no length to spare, many rows on a line, and a loss so
small that rounding shows.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcmp, memcpy

from exactfit._core.stop cimport StopFlag
from .._vertices cimport (Curve, Ends, Served, collapse, direct, ends_of, find_line, foot_on, length_of, shorten,
                          simplify)
from ._chain cimport Chain
from ._sample cimport MOST_DISTINCT, Distinct, Frame, list_distinct
from ._tree cimport Tree, most_telling

import numpy as np

from exactfit.curves import _rates

cdef double OPERATION = _rates.CHAIN(1)
cdef double LEAST_SPARE = 1e-7  # of the scale; a curve with less length than that to spare has no edges to speak of
cdef double LEAST_DISTANCE = 1e-5  # of the scale; a loss above its square is measured to nine digits
cdef double LEAST_SCALE = 1e-140  # so that such a loss does not underflow
cdef Py_ssize_t MOST_ON_A_LINE = 8  # points; more tie in so many orders that the line's own method is quicker


@cython.final
cdef class StackSolver:
    """One thread's workspace for samples with `count` distinct rows of m columns, and these ends."""

    cdef object shape               # keeps the pins that `ends` points to
    cdef Ends ends
    cdef StopFlag stop
    cdef Distinct distinct
    cdef Frame frame
    cdef Chain chain
    cdef Tree tree
    cdef double[:, ::1] points, lifted
    cdef double[::1] masses, spare

    def __init__(self, Py_ssize_t count, Py_ssize_t m, shape, StopFlag stop):
        self.shape, self.ends, self.stop = shape, ends_of(shape), stop
        self.frame = Frame(count + len(shape.pins), m)
        points, masses = np.zeros((count, self.frame.dim)), np.ones(count)
        self.chain, *nodes = shape.with_pins(points).chain(points, masses)
        self.tree = Tree(self.chain, *nodes, shape.reversible, stop)
        self.points, self.masses = points, masses
        self.lifted, self.spare = np.zeros((count + 2, m)), np.zeros(m)

    def solve(self, const double[:, :, ::1] samples, const double[:, ::1] weights, const double[::1] lengths,
              const Py_ssize_t[::1] chosen, double tol, double effort, fits):
        """Fill the `chosen` entries of `fits`, spending at most `effort` on each. The weights may be None."""
        cdef double[:, :, ::1] vertices = fits.vertices
        cdef double[:, ::1] position = fits.position
        cdef double[::1] loss = fits.loss, lower_bound = fits.lower_bound, length = fits.length, work = fits.work
        cdef Py_ssize_t[::1] vertex_count = fits.vertex_count
        cdef Py_ssize_t b, i, row, s = samples.shape[1], m = samples.shape[2]
        cdef bint weighted = weights is not None
        cdef Curve curve
        cdef double measured
        with nogil:
            for i in range(chosen.shape[0]):
                b = chosen[i]
                list_distinct(&self.distinct, &samples[b, 0, 0], &weights[b, 0] if weighted else NULL, s, m)
                if not self.pose(lengths[b]):
                    continue
                curve = self.directed(self.search(tol, effort, lengths[b]), &vertices[b, 0, 0])
                measured = self.loss_of(curve)
                work[b] = self.chain.work * OPERATION
                if 0 < measured < (LEAST_DISTANCE * self.frame.scale) ** 2 or not measured >= 0:
                    continue
                vertex_count[b], length[b] = curve.count, length_of(curve)
                loss[b], lower_bound[b] = measured, self.bound_for(s)
                for row in range(s):
                    position[b, row] = foot_on(curve, &samples[b, row, 0]).position

    cdef bint pose(self, double length) noexcept nogil:
        """Give the search the sample in hand. Returns whether it suits it."""
        cdef Py_ssize_t i, first = 0, count = self.distinct.count, dim = self.frame.dim, size = dim * sizeof(double)
        self.frame.fit(&self.distinct, self.ends)
        cdef const double *coordinates = &self.frame.coordinates[0, 0]
        if self.ends.closed:
            first = most_telling(coordinates, self.distinct.masses, count, dim)
        for i in range(count):
            memcpy(&self.points[i, 0], coordinates + (first + i) % count * dim, size)
            self.masses[i] = self.distinct.masses[(first + i) % count]
        if self.ends.closed:
            self.chain.hold(&self.points[0, 0], &self.points[0, 0], self.masses[0])
        else:
            self.chain.hold(coordinates + count * dim if self.ends.start else NULL,
                            coordinates + (self.frame.size - 1) * dim if self.ends.end else NULL, 0)
        self.chain.limit = min(length / self.frame.scale, 1e30) + self.frame.pin_error
        self.chain.work = 0
        if self.chain.limit - self.chain.chord < LEAST_SPARE or self.frame.scale < LEAST_SCALE:
            return False
        if count > 1 and not self.frame.error > 0:  # the rows' differences have underflowed
            return False
        return count <= MOST_ON_A_LINE or not find_line(coordinates, self.frame.size, dim, &self.spare[0])

    cdef Curve search(self, double tol, double effort, double length) noexcept nogil:
        """The best curve found, among the user's rows. Once the run has stopped, it is the shortest."""
        cdef Curve curve = Curve(&self.lifted[0, 0], 0, self.frame.m)
        cdef Py_ssize_t i
        self.tree.best.count, self.tree.bound = 0, 0
        if not self.stop.poll():
            self.tree.search(tol, 0, effort)
        if not self.tree.best.count:
            collapse(&curve, self.ends, &self.frame.origin[0])
            return curve
        curve.count = self.tree.best.count
        for i in range(curve.count):
            self.lift(self.tree.best.vertices + i * self.frame.dim, &self.lifted[i, 0])
        simplify(&curve, self.ends)
        shorten(&curve, self.ends, length, &self.spare[0])
        return curve

    cdef void lift(self, const double *point, double *row) noexcept nogil:
        """A vertex that is one of the points becomes that row itself, with no rounding."""
        cdef Py_ssize_t i
        for i in range(self.distinct.count):
            if memcmp(point, &self.frame.coordinates[i, 0], self.frame.dim * sizeof(double)) == 0:
                memcpy(row, self.distinct.rows[i], self.frame.m * sizeof(double))
                return
        self.frame.lift(point, row)

    cdef Curve directed(self, Curve curve, double *vertices) noexcept nogil:
        """A copy of the curve in `vertices`, which runs the way that results do."""
        cdef double position[MOST_DISTINCT]
        cdef Py_ssize_t index[MOST_DISTINCT + 2]
        cdef Py_ssize_t i, count = self.distinct.count if self.ends.loops else 0
        for i in range(count):
            position[i] = foot_on(curve, self.distinct.rows[i]).position
        cdef Served served = Served(&position[0], &self.distinct.masses[0], count, &self.frame.origin[0])
        direct(curve, self.ends, served, &curve, index)
        for i in range(curve.count):
            memcpy(vertices + i * curve.dim, curve.vertices + index[i] * curve.dim, curve.dim * sizeof(double))
        return Curve(vertices, curve.count, curve.dim)

    cdef double loss_of(self, Curve curve) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.distinct.count):
            total += self.distinct.masses[i] * foot_on(curve, self.distinct.rows[i]).square
        return total

    cdef double bound_for(self, Py_ssize_t rows) noexcept nogil:
        """The search's bound, less the rounding of the coordinates and of the masses, in the user's units."""
        cdef double root = max(sqrt(self.tree.bound) - self.frame.error, 0.0) * self.frame.scale
        return root * root * (1 - (2 * rows + 8) * DBL_EPSILON)
