"""One small sample as a search wants it, without the GIL: its distinct rows, in centred and scaled coordinates.

`_core.rows` and `_core.span` serve every other input, at a fixed cost that is many times a small sample's whole search.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, frexp, ldexp, sqrt
from libc.string cimport memcpy, memmove, memset

from exactfit._core.dense cimport add_scaled, dot, rescale, subtract
from .._vertices cimport Ends

import numpy as np

from exactfit.curves import _problem

cdef double NEGLIGIBLE = _problem.NEGLIGIBLE
cdef double LEAST_TAIL = 1e-200  # of a row's squared norm; a smaller one would not make a reflector of unit length


def count_distinct(const double[:, :, ::1] samples, const double[:, ::1] weights):
    """For each sample, its distinct rows of some weight; or 0 if they are too many. The weights may be None."""
    cdef Py_ssize_t[::1] counts = np.empty(samples.shape[0], np.intp)
    cdef bint weighted = weights is not None
    cdef Distinct distinct
    cdef Py_ssize_t b
    with nogil:
        for b in range(samples.shape[0]):
            list_distinct(&distinct, &samples[b, 0, 0], &weights[b, 0] if weighted else NULL, samples.shape[1],
                          samples.shape[2])
            counts[b] = distinct.count if distinct.count <= MOST_DISTINCT else 0
    return counts.base


cdef void list_distinct(Distinct *distinct, const double *rows, const double *weights, Py_ssize_t s,
                        Py_ssize_t m) noexcept nogil:
    """They are sorted, so that the search sees the same problem however the rows were ordered, repeated or weighted."""
    cdef Py_ssize_t i, place, later
    cdef double heaviest = 0, weight, total = 0
    for i in range(s if weights else 0):
        heaviest = max(heaviest, weights[i])
    distinct.count = 0
    for i in range(s):
        weight = weights[i] if weights else 1
        if weight <= NEGLIGIBLE * heaviest:
            continue
        place = 0
        while place < distinct.count and precedes(distinct.rows[place], rows + i * m, m):
            place += 1
        if place < distinct.count and not precedes(rows + i * m, distinct.rows[place], m):
            distinct.masses[place] += weight
            continue
        later = distinct.count - place
        distinct.count += 1
        if distinct.count > MOST_DISTINCT:
            return
        memmove(&distinct.rows[place] + 1, &distinct.rows[place], later * sizeof(double *))
        memmove(&distinct.masses[place] + 1, &distinct.masses[place], later * sizeof(double))
        distinct.rows[place], distinct.masses[place] = rows + i * m, weight
    for i in range(distinct.count):
        total += distinct.masses[i]
    for i in range(distinct.count):
        distinct.masses[i] /= total


cdef inline bint precedes(const double *a, const double *b, Py_ssize_t m) noexcept nogil:
    cdef Py_ssize_t d
    for d in range(m):
        if a[d] != b[d]:
            return a[d] < b[d]
    return False


@cython.final
cdef class Frame:
    """Coordinates of norm at most 1 for some rows and then their pins, with no more columns than there are points."""

    def __init__(self, Py_ssize_t size, Py_ssize_t m):
        self.size, self.m, self.dim = size, m, min(size, m)
        self.coordinates, self.origin = np.zeros((size, self.dim)), np.zeros(m)
        self.reflectors = np.zeros((size, m)) if self.dim < m else self.coordinates

    cdef void fit(self, const Distinct *distinct, Ends ends) noexcept nogil:
        """A subtraction is correctly rounded, and the scale is a power of two, so an offset costs no digits."""
        cdef Py_ssize_t i, d, heaviest = 0, m = self.m, count = distinct.count
        cdef double *centred = &self.reflectors[0, 0]
        cdef double *origin = &self.origin[0]
        cdef const double *point
        cdef double square, greatest = 0, mean_square = 0, pin_norms = 0
        cdef int exponent
        for i in range(count):
            if distinct.masses[i] > distinct.masses[heaviest]:
                heaviest = i
        memset(origin, 0, m * sizeof(double))
        for i in range(count):
            for d in range(m):
                origin[d] += distinct.masses[i] * (distinct.rows[i][d] - distinct.rows[heaviest][d])
        add_scaled(origin, 1, distinct.rows[heaviest], m)
        for i in range(self.size):
            point = distinct.rows[i] if i < count else ends.start if i == count and ends.start else ends.end
            subtract(centred + i * m, point, origin, m)
            greatest = max(greatest, dot(centred + i * m, centred + i * m, m))
        frexp(sqrt(greatest), &exponent)
        self.scale = ldexp(1, exponent)
        rescale(centred, 1 / self.scale, self.size * m)
        for i in range(self.size):
            square = dot(centred + i * m, centred + i * m, m)
            if i < count:
                mean_square += distinct.masses[i] * square
            else:
                pin_norms += sqrt(square)
        cdef double rounding = DBL_EPSILON * (8 + 4 * sqrt(self.size * m) if self.dim < m else 1)
        self.error, self.pin_error = rounding * sqrt(mean_square), rounding * pin_norms
        if self.dim < m:
            self.triangulate()

    cdef void triangulate(self) noexcept nogil:
        """Householder's QR, which is backward stable point by point. Each centred point turns into its reflector."""
        cdef Py_ssize_t i, j, width
        cdef double *tail
        cdef double square, diagonal
        for j in range(self.size):
            tail, width = &self.reflectors[j, j], self.m - j
            square = dot(tail, tail, width)
            diagonal = -copysign(sqrt(square), tail[0])
            memcpy(&self.coordinates[j, 0], &self.reflectors[j, 0], j * sizeof(double))
            self.coordinates[j, j] = diagonal
            tail[0] -= diagonal
            rescale(tail, 1 / sqrt(dot(tail, tail, width)) if square > LEAST_TAIL else 0, width)
            for i in range(j + 1, self.size):
                reflect(&self.reflectors[i, j], tail, width)

    cdef void lift(self, const double *point, double *row) noexcept nogil:
        cdef Py_ssize_t j, d
        memset(row, 0, self.m * sizeof(double))
        memcpy(row, point, self.dim * sizeof(double))
        for j in reversed(range(self.size if self.dim < self.m else 0)):
            reflect(row + j, &self.reflectors[j, j], self.m - j)
        for d in range(self.m):
            row[d] = self.origin[d] + self.scale * row[d]


cdef inline void reflect(double *vector, const double *normal, Py_ssize_t size) noexcept nogil:
    add_scaled(vector, -2 * dot(vector, normal, size), normal, size)
