"""Hartigan's method on CSR rows. Clusters are kept as sums, so that a move touches only the point's own columns."""

cimport cython
from libc.math cimport INFINITY

from exactfit._core.stop cimport StopFlag

import numpy as np

cdef double LEAST_GAIN = 1e-7  # a move that saves a smaller share may be only rounding, and could cycle
cdef double LEAST_REST = 1e-6   # a point stays if it leaves less than this share of its cluster's mass behind


@cython.final
cdef class SparseDescent:
    """The same interface as `Descent`."""
    cdef const double[::1] values, weights
    cdef const Py_ssize_t[::1] columns, starts
    cdef Py_ssize_t[::1] labels
    cdef double[:, ::1] sums            # (m, k)
    cdef double[::1] mass, sum_norms    # of each cluster; the second is the squared norm of its sum
    cdef double[::1] dots               # of the current point with each sum
    cdef StopFlag stop
    cdef readonly Py_ssize_t visits, moves, passes

    def __init__(self, points, weights, labels, centers, mass, StopFlag stop):
        self.values, self.weights, self.labels, self.stop = points.data, weights, labels, stop
        self.columns, self.starts = points.indices.astype(np.intp, copy=False), points.indptr.astype(np.intp)
        sums = np.multiply(centers.T, mass, order="C")
        self.sums, self.mass, self.dots = sums, mass.copy(), np.empty(len(mass))
        self.sum_norms = np.einsum("ij,ij->j", sums, sums)

    def run(self, double least_gain, Py_ssize_t max_passes, double max_visits):
        cdef double gain = INFINITY
        cdef Py_ssize_t i
        with nogil:
            while gain > least_gain and self.passes < max_passes and self.visits < max_visits:
                gain = 0
                self.passes += 1
                for i in range(self.labels.shape[0]):
                    if i % 64 == 0 and self.stop.poll():
                        gain = -INFINITY
                        break
                    gain += self.visit(i)
                    self.visits += 1

    cdef inline double visit(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t c, own = self.labels[i], target = own
        cdef double weight = self.weights[i], norm, saving, cost, least
        if self.mass[own] - weight <= LEAST_REST * self.mass[own]:
            return 0
        norm = self.multiply(i)
        saving = self.distance(own, norm) * self.mass[own] / (self.mass[own] - weight)
        least = (1 - LEAST_GAIN) * saving
        for c in range(self.mass.shape[0]):
            cost = self.distance(c, norm) * self.mass[c] / (self.mass[c] + weight) if self.mass[c] > 0 else 0
            if cost < least and c != own:
                target, least = c, cost
        if target == own:
            return 0
        self.join(own, i, -weight, norm)
        self.join(target, i, weight, norm)
        self.labels[i] = target
        self.moves += 1
        return weight * (saving - least)

    cdef inline double multiply(self, Py_ssize_t i) noexcept nogil:
        """Fill `dots` for one point, and return its squared norm."""
        cdef Py_ssize_t c, entry, k = self.mass.shape[0]
        cdef double value, norm = 0
        cdef double *dots = &self.dots[0]
        cdef const double *row
        for c in range(k):
            dots[c] = 0
        for entry in range(self.starts[i], self.starts[i + 1]):
            value, row = self.values[entry], &self.sums[self.columns[entry], 0]
            norm += value * value
            for c in range(k):
                dots[c] += value * row[c]
        return norm

    cdef inline double distance(self, Py_ssize_t c, double norm) noexcept nogil:
        return max(norm + (self.sum_norms[c] / self.mass[c] - 2 * self.dots[c]) / self.mass[c], 0)

    cdef inline void join(self, Py_ssize_t c, Py_ssize_t i, double weight, double norm) noexcept nogil:
        cdef Py_ssize_t entry
        self.mass[c] += weight
        self.sum_norms[c] += weight * (2 * self.dots[c] + weight * norm)
        for entry in range(self.starts[i], self.starts[i + 1]):
            self.sums[self.columns[entry], c] += weight * self.values[entry]
