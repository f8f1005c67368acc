"""Tell centres that add something to a pool from those that nearly repeat one."""

from libc.math cimport floor, ldexp, log2, round
from libc.stdint cimport int64_t, uint64_t

import numpy as np


def are_new(const double[:, ::1] centers, const Py_ssize_t[::1] groups, const double[::1] widths,
            const double[::1] mixer):
    """Which of the last centres, one for each width, are the first of their group in their cell of a grid.

    A centre's grid has the power of two nearest to its width, and is shifted by `mixer`. The other centres come first.
    """
    cdef Py_ssize_t known = centers.shape[0] - widths.shape[0], c, f, place
    cdef Py_ssize_t mask = (4 << int(centers.shape[0]).bit_length()) - 1
    fresh_array = np.zeros(widths.shape[0], bool)
    cdef unsigned char[::1] fresh = fresh_array.view(np.uint8)
    cdef int[::1] exponents = np.empty(widths.shape[0], np.intc)
    cdef uint64_t[::1] seen = np.empty(mask + 1, np.uint64)
    cdef uint64_t key
    cdef int exponent
    for f in range(widths.shape[0]):
        exponents[f] = <int> round(min(max(log2(widths[f]), -1000.0), 1000.0))
    for exponent in set(exponents):
        seen[:] = 0
        for c in range(centers.shape[0]):
            if c >= known and exponents[c - known] != exponent:
                continue
            key = cell_of(&centers[c, 0], groups[c], ldexp(1, -exponent), &mixer[0], mixer.shape[0])
            place = (key >> 32) & mask
            while seen[place] and seen[place] != key:
                place = (place + 1) & mask
            if c >= known:
                fresh[c - known] = not seen[place]
            seen[place] = key
    return fresh_array


cdef inline uint64_t cell_of(const double *center, Py_ssize_t group, double scale, const double *mixer,
                             Py_ssize_t r) noexcept nogil:
    """A hash that is not zero. A chance match only leaves a centre out for a round."""
    cdef uint64_t key = group
    cdef Py_ssize_t axis
    cdef double cell
    for axis in range(r):
        cell = min(max(floor(center[axis] * scale + mixer[axis]), -1e18), 1e18)
        key = ((key ^ key >> 29) * 0xBF58476D1CE4E5B9ULL + <uint64_t> <int64_t> cell) * 0x9E3779B97F4A7C15ULL
    return key | 1
