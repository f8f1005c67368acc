"""Cut a cell of points in two across its longest axis."""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from exactfit._core.dense cimport add_scaled, dot, rescale, subtract

import numpy as np

cdef Py_ssize_t SPLITTING_ROWS = 256  # about so many of a cell's rows choose its cut, so that it costs one pass
cdef int POWER_STEPS = 3
cdef int MEANS_STEPS = 2


def halves(const double[:, ::1] points, const Py_ssize_t[::1] rows):
    """The rows on each side, after a few steps of power iteration and of 2-means on some of them. One may be empty."""
    cdef Py_ssize_t i, count = rows.shape[0], dim = points.shape[1], stride = count // SPLITTING_ROWS + 1, above = 0
    cdef double[:, ::1] some = np.empty(((count - 1) // stride + 1, dim)), room = np.empty((2, dim))
    cdef double[::1] heights = np.empty(count)
    result = np.empty(count, np.intp)
    cdef Py_ssize_t[::1] sides = result
    cdef Py_ssize_t below = 0  # where the next row below goes: after all those above
    cdef double cut
    with nogil:
        for i in range(some.shape[0]):
            memcpy(&some[i, 0], &points[rows[i * stride], 0], dim * sizeof(double))
        standardise(some, &room[0, 0])
        longest_axis(some, &room[0, 0], &room[1, 0])
        for i in range(count):
            heights[i] = dot(&points[rows[i], 0], &room[0, 0], dim)
        cut = two_means(heights, stride)
        for i in range(count):
            below += heights[i] > cut
        for i in range(count):
            if heights[i] > cut:
                sides[above], above = rows[i], above + 1
            else:
                sides[below], below = rows[i], below + 1
    return result[:above], result[above:]


cdef void standardise(double[:, ::1] some, double *mean) noexcept nogil:
    """Centre them, and scale their entries to at most 1, so that their powers neither vanish nor overflow."""
    cdef Py_ssize_t i, d, dim = some.shape[1]
    cdef double largest = 0
    memset(mean, 0, dim * sizeof(double))
    for i in range(some.shape[0]):
        add_scaled(mean, 1.0 / some.shape[0], &some[i, 0], dim)
    for i in range(some.shape[0]):
        subtract(&some[i, 0], &some[i, 0], mean, dim)
        for d in range(dim):
            largest = max(largest, fabs(some[i, d]))
    rescale(&some[0, 0], 1 / largest if largest > 1e-300 else 0, some.shape[0] * dim)


cdef void longest_axis(const double[:, ::1] some, double *axis, double *spare) noexcept nogil:
    """From the farthest point."""
    cdef Py_ssize_t i, farthest = 0, dim = some.shape[1]
    cdef double square, greatest = 0
    for i in range(some.shape[0]):
        square = dot(&some[i, 0], &some[i, 0], dim)
        if square > greatest:
            greatest, farthest = square, i
    memcpy(axis, &some[farthest, 0], dim * sizeof(double))
    for _ in range(POWER_STEPS):
        memset(spare, 0, dim * sizeof(double))
        for i in range(some.shape[0]):
            add_scaled(spare, dot(&some[i, 0], axis, dim), &some[i, 0], dim)
        memcpy(axis, spare, dim * sizeof(double))


cdef double two_means(const double[::1] heights, Py_ssize_t stride) noexcept nogil:
    """Where to cut every `stride`-th height, from their mean."""
    cdef Py_ssize_t i, above, count = (heights.shape[0] - 1) // stride + 1
    cdef double cut = 0, high, low
    for i in range(count):
        cut += heights[i * stride] / count
    for _ in range(MEANS_STEPS):
        high = low = above = 0
        for i in range(count):
            if heights[i * stride] > cut:
                high, above = high + heights[i * stride], above + 1
            else:
                low += heights[i * stride]
        if 0 < above < count:
            cut = (high / above + low / (count - above)) / 2
    return cut
