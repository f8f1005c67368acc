"""One hash a row. Equal rows get equal hashes, whether they are float32 or float64, dense or sparse."""

from cython cimport floating
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np


cdef inline uint64_t mixed(uint64_t state) noexcept nogil:
    """The finaliser of SplitMix64."""
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ (state >> 27)) * 0x94D049BB133111EBULL
    return state ^ (state >> 31)


cdef inline uint64_t entry_hash(double value, uint64_t column) noexcept nogil:
    """Zero for a zero of either sign, so that a row's hash does not depend on how it is stored."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return mixed(bits + column * 0x9E3779B97F4A7C15ULL) if value != 0 else 0


def dense_hashes(const floating[:, ::1] points):
    result = np.empty(points.shape[0], np.uint64)
    cdef uint64_t[::1] out = result
    cdef uint64_t total
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(points.shape[0]):
            total = 0
            for j in range(points.shape[1]):
                total += entry_hash(points[i, j], j)
            out[i] = total
    return result


def sparse_hashes(const double[::1] values, const Py_ssize_t[::1] columns, const Py_ssize_t[::1] starts):
    """For the three arrays of a CSR matrix."""
    result = np.zeros(starts.shape[0] - 1, np.uint64)
    cdef uint64_t[::1] out = result
    cdef Py_ssize_t i, entry
    with nogil:
        for i in range(out.shape[0]):
            for entry in range(starts[i], starts[i + 1]):
                out[i] += entry_hash(values[entry], columns[entry])
    return result
