"""Single passes over the rows of a clustering: means, distances to them and the order of appearance."""

import numpy as np

ctypedef fused real:
    float
    double


cdef void add_rows(const real[:, ::1] points, const double *weights, const Py_ssize_t *labels, double *mass,
                   double *anchors, double *sums) noexcept nogil:
    """Sums are taken about a heavy member of each cluster, its anchor, so no offset costs accuracy."""
    cdef Py_ssize_t i, j, c, r = points.shape[1]
    cdef double weight
    cdef const real *row
    cdef double *anchor
    cdef double *total
    for i in range(points.shape[0]):
        c, weight = labels[i], weights[i]
        if weight == 0:
            continue
        row, anchor, total = &points[i, 0], anchors + c * r, sums + c * r
        if weight > 1024 * mass[c]:
            for j in range(r):
                total[j] += mass[c] * (anchor[j] - row[j])
                anchor[j] = row[j]
        mass[c] += weight
        for j in range(r):
            total[j] += weight * (row[j] - anchor[j])


def means(pieces, const double[::1] weights, const Py_ssize_t[::1] labels, Py_ssize_t k, Py_ssize_t r):
    """Each cluster's mass and weighted mean. The rows come in consecutive pieces of float32 or float64."""
    cdef Py_ssize_t j, c, first = 0
    mass_array, anchor_array = np.zeros(k), np.zeros((k, r))
    cdef double[::1] mass = mass_array
    cdef double[:, ::1] anchors = anchor_array, sums = np.zeros((k, r))
    cdef const float[:, ::1] singles
    cdef const double[:, ::1] doubles
    for piece in pieces:
        if piece.itemsize == 4:
            singles = piece
            with nogil:
                add_rows(singles, &weights[first], &labels[first], &mass[0], &anchors[0, 0], &sums[0, 0])
        else:
            doubles = piece
            with nogil:
                add_rows(doubles, &weights[first], &labels[first], &mass[0], &anchors[0, 0], &sums[0, 0])
        first += len(piece)
    with nogil:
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
