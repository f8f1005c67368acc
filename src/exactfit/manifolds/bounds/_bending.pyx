"""Steps 4 and 5 of `bending`, over intervals that cover every offset s."""

from libc.float cimport DBL_MIN
from libc.math cimport sqrt

import numpy as np


cdef enum:
    INTERVALS = 40  # the bound loses up to one interval's rise where step 5 takes over from step 4

cdef double LAST_EDGE = 2.5  # in rms(r): from there on, step 5 gives more than step 4 does at s = 0


cdef struct Cell:  # at the reach 1
    double mean_r
    double mean_square
    double mean_fourth
    double skew
    double top


cdef struct Intervals:  # They run from each edge to the next, and the last has no end. Only step 5 serves it.
    double squares[INTERVALS + 1]    # of the edges
    double by_offset[INTERVALS + 1]  # step 5
    double at_low[INTERVALS]         # what step 4 subtracts at each end
    double at_high[INTERVALS]


def least_losses(cells, const Py_ssize_t[::1] chosen, double t):
    """As `cell_bounds`, for the chosen ones of some `Moments`."""
    cdef const double[::1] mass = cells.mass, mean_r = cells.mean_r, mean_square = cells.mean_square
    cdef const double[::1] rms_square = cells.rms_square, skew = cells.skew, top = cells.top
    cdef const double[:, ::1] tails = cells.tails
    result = np.zeros((chosen.shape[0], tails.shape[1]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i, c, dim
    cdef Intervals intervals
    with nogil:
        for i in range(chosen.shape[0]):
            c = chosen[i]
            cover(&intervals, Cell(mean_r[c] / t, mean_square[c] / t / t, (rms_square[c] / t / t) ** 2,
                                   skew[c] / t / t / t, top[c] / t / t))
            for dim in range(tails.shape[1]):
                out[i, dim] = mass[c] * g_inverse(least_g(&intervals, tails[c, dim] / t / t)) ** 2
                if not out[i, dim]:  # and the later tails are no greater
                    break
    return result


cdef void cover(Intervals *intervals, Cell cell) noexcept nogil:
    cdef double edges[INTERVALS + 1]
    cdef double even_terms[INTERVALS + 1]
    cdef double edge, square, skew_term, b, width = sqrt(cell.mean_square) * LAST_EDGE / <double> INTERVALS
    cdef int i
    for i in range(INTERVALS + 1):
        edges[i] = edge = i * width
        intervals.squares[i] = square = edge * edge
        even_terms[i] = cell.mean_fourth + (2 * cell.mean_square + 4 * cell.top + square) * square
        intervals.by_offset[i] = max(g(min(edge, 1.0)) - cell.mean_square / 2,
                                     g(max(edge - cell.mean_r, 0.0) / max(edge, 1.0)))
    for i in range(INTERVALS):
        skew_term = 4 * cell.skew * edges[i + 1]
        b = sqrt(even_terms[i] + skew_term) + DBL_MIN  # any b above zero will do
        intervals.at_low[i] = b / 2
        intervals.at_high[i] = ((even_terms[i + 1] + skew_term) / b + b) / 4


cdef double least_g(const Intervals *intervals, double tail) noexcept nogil:
    """A bound on g(E)."""
    cdef double least = intervals.by_offset[INTERVALS], high = sqrt(tail), low, by_tail
    cdef int i
    for i in range(INTERVALS):
        low, high = high, sqrt(tail + intervals.squares[i + 1])
        by_tail = min(low - intervals.at_low[i], high - intervals.at_high[i])
        least = min(least, max(intervals.by_offset[i], by_tail))
    return least


cdef inline double g(double e) noexcept nogil:
    return e - e * e / 2


cdef inline double g_inverse(double value) noexcept nogil:
    """Rounded down, and zero for anything that is not a number."""
    value = value * (1 - 1e-12) - 1e-14
    if not value > 0:
        return 0
    value = min(value, 0.5)
    return 2 * value / (1 + sqrt(1 - 2 * value))
