"""Order points along a k-d tree, so that neighbours in the order are neighbours in space."""

cimport cython
from libc.math cimport INFINITY

import numpy as np

from exactfit._core.stop cimport StopFlag


@cython.final
cdef class _Splitter:
    cdef double[:, ::1] points
    cdef double[::1] weights, cuts, mean, scatter
    cdef Py_ssize_t[::1] order
    cdef StopFlag stop

    cdef Py_ssize_t widest_axis(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        """Fill `mean` and `scatter`. Sums are taken about the first point, so that tight cells cancel nothing."""
        cdef Py_ssize_t i, axis, widest = 0
        cdef double mass, first, second, offset
        for axis in range(self.points.shape[1]):
            mass = first = second = 0
            for i in range(start, end):
                offset = self.points[i, axis] - self.points[start, axis]
                mass += self.weights[i]
                first += self.weights[i] * offset
                second += self.weights[i] * offset * offset
            self.mean[axis] = self.points[start, axis] + first / mass
            self.scatter[axis] = second - first * (first / mass)
            if self.scatter[axis] > self.scatter[widest]:
                widest = axis
        return widest

    cdef Py_ssize_t partition(self, Py_ssize_t start, Py_ssize_t end, Py_ssize_t axis) noexcept nogil:
        cdef Py_ssize_t i, column, middle = start
        for i in range(start, end):
            if self.points[i, axis] < self.mean[axis]:
                for column in range(self.points.shape[1]):
                    self.points[i, column], self.points[middle, column] = (self.points[middle, column],
                                                                           self.points[i, column])
                self.weights[i], self.weights[middle] = self.weights[middle], self.weights[i]
                self.order[i], self.order[middle] = self.order[middle], self.order[i]
                middle += 1
        return middle if start < middle < end else (start + end) // 2

    cdef void split(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        """Recursing only into the smaller half keeps the stack shallow."""
        cdef Py_ssize_t axis, middle
        while end - start > 1 and not (end - start > 256 and self.stop.poll()):
            axis = self.widest_axis(start, end)
            middle = self.partition(start, end, axis)
            self.cuts[middle] = self.scatter[axis]
            if middle - start < end - middle:
                self.split(start, middle)
                start = middle
            else:
                self.split(middle, end)
                end = middle


def sort_into_tree(double[:, ::1] points, double[::1] weights, Py_ssize_t[::1] order, const Py_ssize_t[::1] edges,
                   StopFlag stop):
    """Reorder `points`, `weights` and `order` in place, within each range between consecutive `edges`.

    Returns, for each position, the scatter of the cell that was split just before it, infinite at an edge.
    Cutting at the m largest values gives m compact cells.
    """
    cdef _Splitter splitter = _Splitter()
    cdef Py_ssize_t j
    cuts = np.full(points.shape[0], INFINITY)
    splitter.points, splitter.weights, splitter.order = points, weights, order
    splitter.cuts, splitter.stop = cuts, stop
    splitter.mean, splitter.scatter = np.empty((2, points.shape[1]))
    with nogil:
        for j in range(edges.shape[0] - 1):
            splitter.split(edges[j], edges[j + 1])
    return cuts
