"""Nearest points on a uniform cubic B-spline curve or surface, by Newton's method from given starts.

Parameters count knots. `net` has three more control points than knots along each axis, or one along a curve's second.
"""

cimport cython
from libc.math cimport fabs, floor
from libc.string cimport memset

import numpy as np


cdef enum:
    MAX_STEPS = 40
    MAX_HALVINGS = 8


cdef struct Slopes:  # of half the squared distance
    double value
    double gradient[2]
    double metric[3]    # uu, uv, vv
    double hessian[3]


cdef inline Py_ssize_t weigh(double u, Py_ssize_t knots, double *weights) noexcept nogil:
    """Write the four basis functions and their first two derivatives, and return the first control point."""
    if not knots:
        weights[0], weights[4], weights[8] = 1, 0, 0
        return 0
    cdef Py_ssize_t first = min(<Py_ssize_t> u, knots - 1)
    cdef double t = u - first, s = 1 - t
    weights[0], weights[1] = s * s * s / 6, 2.0 / 3 - t * t * (1 - t / 2)
    weights[2], weights[3] = 2.0 / 3 - s * s * (1 - s / 2), t * t * t / 6
    weights[4], weights[5], weights[6], weights[7] = -s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2
    weights[8], weights[9], weights[10], weights[11] = s, 3 * t - 2, 3 * s - 2, t
    return first


@cython.final
cdef class Projector:
    """One thread's workspace. If `flips`, going once round the first axis reflects the second."""

    cdef const double[:, :, ::1] net
    cdef double[:, ::1] jet, strip
    cdef Py_ssize_t knots[2]
    cdef bint periodic[2]
    cdef bint flips

    def __init__(self, const double[:, :, ::1] net, periodic, bint flips):
        self.net, self.flips = net, flips
        self.jet, self.strip = np.empty((6, net.shape[2])), np.empty((3, net.shape[2]))
        self.knots[0], self.knots[1] = net.shape[0] - 3, max(net.shape[1] - 3, 0)
        self.periodic[0], self.periodic[1] = periodic[0], self.knots[1] > 0 and periodic[1]

    def descend(self, const double[:, ::1] rows, double[:, ::1] parameters, double tolerance):
        """Move the (n, 2) parameters to local minima of the distance, and return the squared distances."""
        result = np.empty(rows.shape[0])
        cdef double[::1] squares = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                squares[i] = self.settle(&rows[i, 0], &parameters[i, 0], tolerance)
        return result

    cdef double settle(self, const double *row, double *at, double tolerance) noexcept nogil:
        cdef Slopes here = self.slopes(row, at), there
        cdef double step[2]
        cdef double trial[2]
        cdef int _step, _halving
        for _step in range(MAX_STEPS):
            self.direction(&here, at, step)
            if fabs(step[0]) + fabs(step[1]) < tolerance:
                break
            for _halving in range(MAX_HALVINGS):
                trial[0], trial[1] = at[0] + step[0], at[1] + step[1]
                self.bring_inside(trial)
                there = self.slopes(row, trial)
                if there.value <= here.value * (1 + 1e-13):
                    break
                step[0], step[1] = step[0] / 2, step[1] / 2
            else:
                break
            here, at[0], at[1] = there, trial[0], trial[1]
        return here.value

    cdef void bring_inside(self, double *at) noexcept nogil:
        cdef int axis
        cdef double turns
        for axis in range(2):
            if self.periodic[axis]:
                turns = floor(at[axis] / self.knots[axis])
                at[axis] -= turns * self.knots[axis]
                if axis == 0 and self.flips and turns:
                    at[1] = self.knots[1] - at[1]
            at[axis] = min(max(at[axis], 0), self.knots[axis])

    cdef void direction(self, const Slopes *slopes, const double *at, double *step) noexcept nogil:
        """Newton's step, or Gauss-Newton's where that would not descend, along the axes that an edge does not block."""
        cdef bint free[2]
        cdef int axis
        for axis in range(2):
            free[axis] = self.knots[axis] > 0 and (self.periodic[axis] or (
                at[axis] > 0 if slopes.gradient[axis] > 0 else at[axis] < self.knots[axis]))
        if not (solve(slopes.hessian, slopes.gradient, free, step)
                or solve(slopes.metric, slopes.gradient, free, step)):
            step[0] = step[1] = 0
        cdef double length = max(fabs(step[0]), fabs(step[1]), 1.0)
        step[0], step[1] = step[0] / length, step[1] / length

    cdef Slopes slopes(self, const double *row, const double *at) noexcept nogil:
        cdef double a[12]
        cdef double b[12]
        cdef Py_ssize_t first = weigh(at[0], self.knots[0], a), second = weigh(at[1], self.knots[1], b)
        cdef Py_ssize_t i, j, c, r = self.net.shape[2]
        cdef double *jet = &self.jet[0, 0]  # f, f_u, f_v, f_uu, f_uv, f_vv
        cdef double *strip = &self.strip[0, 0]
        cdef const double *point
        memset(jet, 0, 6 * r * sizeof(double))
        for j in range(4 if self.knots[1] else 1):
            memset(strip, 0, 3 * r * sizeof(double))
            for i in range(4):
                point = &self.net[first + i, second + j, 0]
                add_three(strip, strip + r, strip + 2 * r, point, a[i], a[4 + i], a[8 + i], r)
            add_three(jet, jet + 2 * r, jet + 5 * r, strip, b[j], b[4 + j], b[8 + j], r)
            for c in range(r):
                jet[r + c] += b[j] * strip[r + c]
                jet[4 * r + c] += b[4 + j] * strip[r + c]
                jet[3 * r + c] += b[j] * strip[2 * r + c]
        cdef Slopes out
        cdef double residual, along, across
        memset(&out, 0, sizeof(Slopes))
        for c in range(r):
            residual, along, across = jet[c] - row[c], jet[r + c], jet[2 * r + c]
            out.value += residual * residual
            out.gradient[0] += residual * along
            out.gradient[1] += residual * across
            out.metric[0] += along * along
            out.metric[1] += along * across
            out.metric[2] += across * across
            for i in range(3):
                out.hessian[i] += residual * jet[(3 + i) * r + c]
        for i in range(3):
            out.hessian[i] += out.metric[i]
        return out


cdef inline void add_three(double *x, double *y, double *z, const double *point, double a, double b, double c,
                           Py_ssize_t r) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(r):
        x[i] += a * point[i]
        y[i] += b * point[i]
        z[i] += c * point[i]


cdef inline bint solve(const double *matrix, const double *gradient, const bint *free, double *step) noexcept nogil:
    """Returns whether the matrix is positive definite on the free axes."""
    cdef double uu = matrix[0] if free[0] else 1, vv = matrix[2] if free[1] else 1
    cdef double uv = matrix[1] if free[0] and free[1] else 0, determinant = uu * vv - uv * uv
    cdef double along = gradient[0] * free[0], across = gradient[1] * free[1]
    if not (uu > 0 and determinant > 1e-9 * uu * vv):
        return False
    step[0], step[1] = (uv * across - vv * along) / determinant, (uv * along - uu * across) / determinant
    return True
