"""Single passes over the rows of a clustering: means, distances to them, hashes and the order of appearance."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np

ctypedef fused real:
    float
    double


def means(const real[:, ::1] points, const double[::1] weights, const Py_ssize_t[::1] labels, Py_ssize_t k):
    """Each cluster's mass and weighted mean. Sums are taken about the first member, so no offset costs accuracy."""
    cdef Py_ssize_t i, j, c, r = points.shape[1]
    mass_array, anchor_array, sum_array = np.zeros(k), np.zeros((k, r)), np.zeros((k, r))
    cdef double[::1] mass = mass_array
    cdef double[:, ::1] anchors = anchor_array, sums = sum_array
    cdef double weight
    cdef const real *row
    cdef double *anchor
    cdef double *total
    with nogil:
        for i in range(points.shape[0]):
            c, weight = labels[i], weights[i]
            if weight == 0:
                continue
            row, anchor, total = &points[i, 0], &anchors[c, 0], &sums[c, 0]
            if mass[c] == 0:
                for j in range(r):
                    anchor[j] = row[j]
            mass[c] += weight
            for j in range(r):
                total[j] += weight * (row[j] - anchor[j])
        for c in range(k):
            if mass[c] > 0:
                for j in range(r):
                    anchors[c, j] += sums[c, j] / mass[c]
    return mass_array, anchor_array


cdef inline double squared_distance(const real *x, const double *center, Py_ssize_t r) noexcept nogil:
    cdef double[4] lanes = [0, 0, 0, 0]
    cdef Py_ssize_t j = 0, lane
    while j + 4 <= r:
        for lane in range(4):
            lanes[lane] += (x[j + lane] - center[j + lane]) ** 2
        j += 4
    while j < r:
        lanes[0] += (x[j] - center[j]) ** 2
        j += 1
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


def distances(const real[:, ::1] points, const double[:, ::1] centers, const Py_ssize_t[::1] labels):
    """Each row's squared distance to its own centre."""
    result = np.empty(points.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(points.shape[0]):
            out[i] = squared_distance(&points[i, 0], &centers[labels[i], 0], points.shape[1])
    return result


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


def hashes(const real[:, ::1] points):
    """One hash a row; equal rows get equal hashes."""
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
    """`hashes` for the three arrays of a CSR matrix."""
    result = np.zeros(starts.shape[0] - 1, np.uint64)
    cdef uint64_t[::1] out = result
    cdef Py_ssize_t i, entry
    with nogil:
        for i in range(out.shape[0]):
            for entry in range(starts[i], starts[i + 1]):
                out[i] += entry_hash(values[entry], columns[entry])
    return result


def renumbered(const Py_ssize_t[::1] labels, Py_ssize_t k):
    """Labels numbered by first appearance, and how many are in use."""
    result = np.empty(labels.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = result, number = np.full(k, -1, np.intp)
    cdef Py_ssize_t i, used = 0
    with nogil:
        for i in range(labels.shape[0]):
            if number[labels[i]] < 0:
                number[labels[i]] = used
                used += 1
            out[i] = number[labels[i]]
    return result, used
