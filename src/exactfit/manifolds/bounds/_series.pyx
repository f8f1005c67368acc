"""The loops over cells in the proof of a reach: tails of Taylor series, and normal curvatures."""

from libc.math cimport INFINITY, M_PI, cos, fabs, sin, sqrt
from libc.string cimport memcpy

from exactfit._core.dense cimport add_scaled, dot

import numpy as np


cdef enum:
    DIRECTIONS = 24  # the corners of a polygon that is within 1% of its circle


cdef struct Frame:  # of a curve or a surface. A curve leaves every entry for a second axis at zero
    bint is_regular
    double whitening[2][2]  # the inverse of the metric's Cholesky factor
    double inverse[2][2]    # of the metric


cdef double CORNERS[DIRECTIONS][2]
for corner in range(DIRECTIONS):
    CORNERS[corner][0] = cos(2 * M_PI * corner / <double> DIRECTIONS) / cos(M_PI / <double> DIRECTIONS)
    CORNERS[corner][1] = sin(2 * M_PI * corner / <double> DIRECTIONS) / cos(M_PI / <double> DIRECTIONS)


def tails(const double[:, :, :] norms, const double[:, ::1] sides, const Py_ssize_t[:, ::1] wanted):
    """For each cell and each row (i, j, least) of `wanted`, a bound on a tail of the series of a derivative.

    That is taken i times along the first axis and j times along the second, and the tail has the terms of degree
    `least` or more. `norms` are those of all the derivatives at the middle, and `sides` are half the cell's.
    """
    result = np.zeros((norms.shape[0], wanted.shape[0]))
    cdef double[:, ::1] out = result, powers = np.ones((2, max(norms.shape[1], norms.shape[2])))
    cdef Py_ssize_t cell, axis, k, a, b, i, j
    cdef double total
    with nogil:
        for cell in range(norms.shape[0]):
            for axis in range(2):
                for k in range(1, powers.shape[1]):
                    powers[axis, k] = powers[axis, k - 1] * sides[cell, axis] / k
            for k in range(wanted.shape[0]):
                i, j, total = wanted[k, 0], wanted[k, 1], 0
                for a in range(norms.shape[1] - i):
                    for b in range(max(wanted[k, 2] - a, 0), norms.shape[2] - j):
                        total += norms[cell, i + a, j + b] * powers[0, a] * powers[1, b]
                out[cell, k] = total
    return result


def curvatures(tangents, seconds, const double[:, :] tangent_drift, const double[:, :, :] second_drift):
    """Each cell's greatest normal curvature at its middle, and a bound on that over the cell, as two columns.

    For any G, the normal part of H(w, w) is no longer than H(w, w) - J G(w, w). G is the middle's Christoffel symbols.
    """
    cdef const double[:, :, ::1] first = np.ascontiguousarray(tangents)
    cdef const double[:, :, :, ::1] second = np.ascontiguousarray(seconds)
    cdef Py_ssize_t cell, i, j, k, d = first.shape[1], r = first.shape[2]
    result = np.full((first.shape[0], 2), INFINITY)
    cdef double[:, ::1] out = result, normals = np.zeros((4, r)), forms = np.empty((3, r))
    cdef double symbols[2]
    cdef double steps[2]  # the most that each parameter moves for a unit of length
    cdef double kept, drift, total_drift
    cdef double *normal
    cdef Frame frame
    with nogil:
        for cell in range(first.shape[0]):
            frame = frame_of(&first[cell, 0, 0], d, r)
            if not frame.is_regular:
                continue
            kept, total_drift = 1, 0
            for i in range(d):
                steps[i] = sqrt(frame.inverse[i][i])
                kept -= tangent_drift[cell, i] * steps[i]
            for i in range(d):
                for j in range(d):
                    normal = &normals[2 * i + j, 0]
                    normal_part(&frame, &first[cell, 0, 0], &second[cell, i, j, 0], d, r, symbols, normal)
                    drift = second_drift[cell, i, j]
                    for k in range(d):
                        drift += fabs(symbols[k]) * tangent_drift[cell, k]
                    total_drift += drift * steps[i] * steps[j]
            out[cell, 0] = greatest_norm(&frame, &normals[0, 0], d, r, &forms[0, 0])
            if kept > 1e-3:
                out[cell, 1] = (out[cell, 0] + total_drift) / (kept * kept)
    return result


cdef Frame frame_of(const double *tangents, Py_ssize_t d, Py_ssize_t r) noexcept nogil:
    """It is regular if the metric's condition number, with both tangents scaled to 1, is at most about 1e8."""
    cdef Frame frame
    cdef double along = dot(tangents, tangents, r), slant = 0, across = 1, rest = 1
    cdef int i, j
    if d == 2:
        slant, across = dot(tangents, tangents + r, r) / along, dot(tangents + r, tangents + r, r)
        rest = across - slant * slant * along
    frame.is_regular = rest > 1e-8 * across and along > 1e-100 and across > 1e-100
    frame.whitening[0][0], frame.whitening[0][1] = 1 / sqrt(along), 0
    frame.whitening[1][1] = 1 / sqrt(rest) if d == 2 else 0
    frame.whitening[1][0] = -slant * frame.whitening[1][1]
    for i in range(2):
        for j in range(2):
            frame.inverse[i][j] = (frame.whitening[0][i] * frame.whitening[0][j]
                                   + frame.whitening[1][i] * frame.whitening[1][j])
    return frame


cdef void normal_part(const Frame *frame, const double *tangents, const double *second, Py_ssize_t d, Py_ssize_t r,
                      double *symbols, double *normal) noexcept nogil:
    """Split a second derivative into multiples of the tangents, which are its `symbols`, and the rest."""
    cdef double first_product = dot(second, tangents, r), last_product = dot(second, tangents + (d - 1) * r, r)
    cdef Py_ssize_t k
    memcpy(normal, second, r * sizeof(double))
    for k in range(d):
        symbols[k] = first_product * frame.inverse[0][k] + last_product * frame.inverse[1][k]
        add_scaled(normal, -symbols[k], tangents + k * r, r)


cdef double greatest_norm(const Frame *frame, const double *normals, Py_ssize_t d, Py_ssize_t r,
                          double *forms) noexcept nogil:
    """On unit vectors the form runs round an ellipse, and its norm is greatest at a corner of a polygon about that."""
    cdef double a = frame.whitening[0][0], b = frame.whitening[1][0], c = frame.whitening[1][1]
    if d == 1:
        return a * a * sqrt(dot(normals, normals, r))
    cdef double *centre = forms
    cdef double *by_x = forms + r
    cdef double *by_y = forms + 2 * r
    cdef double mixed, first, last, x, y, square, greatest = 0
    cdef Py_ssize_t i
    for i in range(r):
        mixed = (normals[r + i] + normals[2 * r + i]) / 2
        first, last = a * a * normals[i], b * b * normals[i] + 2 * b * c * mixed + c * c * normals[3 * r + i]
        centre[i], by_x[i], by_y[i] = (first + last) / 2, (first - last) / 2, a * (b * normals[i] + c * mixed)
    cdef double middle = dot(centre, centre, r), with_x = dot(centre, by_x, r), with_y = dot(centre, by_y, r)
    cdef double xx = dot(by_x, by_x, r), xy = dot(by_x, by_y, r), yy = dot(by_y, by_y, r)
    for i in range(DIRECTIONS):
        x, y = CORNERS[i][0], CORNERS[i][1]
        square = middle + 2 * (x * with_x + y * with_y + x * y * xy) + x * x * xx + y * y * yy
        if not square <= greatest:
            greatest = square if square == square else INFINITY
    return sqrt(greatest)
