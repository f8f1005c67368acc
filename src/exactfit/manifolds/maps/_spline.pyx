"""Uniform cubic B-splines of up to four parameters: their points, their normal equations, and nearest points on them.

Parameters count knots. A *cell* lies between neighbouring knots, and 4 ** dim control points act on it.
"""

cimport cython
from libc.math cimport fabs, floor, sqrt
from libc.string cimport memcpy, memset

from exactfit._core.dense cimport add_scaled, cholesky, dot, rescale, solve_factored

import numpy as np


cdef enum:
    MAX_DIM = 4
    MAX_ACTING = 256
    MAX_STEPS = 40
    MAX_HALVINGS = 8


cdef struct Slopes:  # of half the squared distance; only the lower triangles are set
    double square
    double gradient[MAX_DIM]
    double metric[MAX_DIM * MAX_DIM]
    double hessian[MAX_DIM * MAX_DIM]


@cython.final
cdef class Net:
    """One thread's workspace. `acting` lists each cell's control points, with cells and points in C order.

    If `flips`, going once round the first axis reflects the second.
    """

    cdef const Py_ssize_t[:, ::1] acting
    cdef Py_ssize_t dim, count
    cdef Py_ssize_t knots[MAX_DIM]
    cdef bint periodic[MAX_DIM]
    cdef bint flips
    cdef double basis[MAX_DIM][4][4]  # for each axis, the four functions and their three derivatives
    cdef double weights[MAX_ACTING]
    cdef double heights[MAX_ACTING]
    cdef const double[:, ::1] coefficients
    cdef double[:, ::1] jet  # the residual, and then the derivatives

    def __init__(self, const Py_ssize_t[:, ::1] acting, knots, periodic, bint flips):
        self.acting, self.dim, self.count, self.flips = acting, len(knots), acting.shape[1], flips
        for axis in range(self.dim):
            self.knots[axis], self.periodic[axis] = knots[axis], periodic[axis]
            self.basis[axis][3] = [-1, 3, -3, 1]

    def values(self, const double[:, ::1] coefficients, const double[:, ::1] parameters, orders):
        """The derivative of these orders, each at most 2, along the axes."""
        result = np.zeros((parameters.shape[0], coefficients.shape[1]))
        cdef double[:, ::1] points = result
        cdef Py_ssize_t i, j, cell
        cdef int own[MAX_DIM]
        for i in range(self.dim):
            own[i] = orders[i]
        with nogil:
            for i in range(parameters.shape[0]):
                cell = self.enter(&parameters[i, 0])
                self.weigh(own)
                for j in range(self.count):
                    add_scaled(&points[i, 0], self.weights[j], &coefficients[self.acting[cell, j], 0], points.shape[1])
        return result

    def jets(self, const double[:, ::1] coefficients, const double[:, ::1] parameters):
        """Of a curve or surface: every derivative, by its order along each of two axes, and their norms.

        The derivatives are by parameters that run from 0 to 1, although these are in knots.
        """
        cdef Py_ssize_t i, a, b, j, width = coefficients.shape[1], across = 4 if self.dim == 2 else 1
        derivatives = np.zeros((parameters.shape[0], 4, across, width))
        norms = np.empty((parameters.shape[0], 4, across))
        cdef double[:, :, :, ::1] out = derivatives
        cdef double[:, :, ::1] out_norms = norms
        cdef double[::1] line = np.empty(width)
        cdef const Py_ssize_t *acting
        cdef double rate_a, rate_b
        with nogil:
            for i in range(parameters.shape[0]):
                acting, rate_a = &self.acting[self.enter(&parameters[i, 0]), 0], 1
                for a in range(4):
                    for j in range(across):
                        line[:] = 0
                        for b in range(4):
                            add_scaled(&line[0], rate_a * self.basis[0][a][b], &coefficients[acting[b * across + j], 0],
                                       width)
                        rate_b = 1
                        for b in range(across):
                            add_scaled(&out[i, a, b, 0], rate_b * self.basis[1][b][j] if across > 1 else 1, &line[0],
                                       width)
                            rate_b *= self.knots[1]
                    for b in range(across):
                        out_norms[i, a, b] = sqrt(dot(&out[i, a, b, 0], &out[i, a, b, 0], width))
                    rate_a *= self.knots[0]
        return derivatives, norms

    def normal_equations(self, const double[:, ::1] parameters, const double[:, ::1] targets, const double[::1] masses,
                         const double[:, ::1] penalty, const Py_ssize_t[::1] places, Py_ssize_t bandwidth):
        """Of weighted least squares with a penalty on each cell, with control point i as unknown `places[i]`.

        The matrix is LAPACK's lower band, transposed.
        """
        cells = np.ravel_multi_index(
            np.asarray(parameters).astype(np.intp).T, [self.knots[axis] for axis in range(self.dim)], mode="clip")
        cells = cells.astype(np.min_scalar_type(self.acting.shape[0]))  # NumPy sorts narrow integers by radix
        cdef const Py_ssize_t[::1] rows = np.argsort(cells, kind="stable")
        cdef const Py_ssize_t[::1] ends = np.bincount(cells, minlength=self.acting.shape[0]).cumsum()
        banded, right_sides = np.zeros((len(places), bandwidth + 1)), np.zeros((len(places), targets.shape[1]))
        cdef double[:, ::1] band = banded, right = right_sides, local = np.empty((self.count, self.count))
        cdef Py_ssize_t cell, row, j, k, first, second, position = 0
        cdef double weight
        cdef int orders[MAX_DIM]
        memset(orders, 0, sizeof(orders))
        with nogil:
            for cell in range(self.acting.shape[0]):
                memcpy(&local[0, 0], &penalty[0, 0], self.count * self.count * sizeof(double))
                while position < ends[cell]:
                    row = rows[position]
                    position += 1
                    self.enter(&parameters[row, 0])
                    self.weigh(orders)
                    for j in range(self.count if masses[row] else 0):
                        weight = masses[row] * self.weights[j]
                        add_scaled(&local[j, 0], weight, self.weights, j + 1)
                        add_scaled(&right[places[self.acting[cell, j]], 0], weight, &targets[row, 0], right.shape[1])
                for j in range(self.count):
                    for k in range(j + 1):
                        first, second = places[self.acting[cell, j]], places[self.acting[cell, k]]
                        band[min(first, second), max(first, second) - min(first, second)] += local[j, k]
        return banded, right_sides

    def descend(self, const double[:, ::1] coefficients, const double[:, ::1] rows, double[:, ::1] parameters,
                double tolerance):
        """Move the parameters to local minima of the distance by Newton's method, and return the squared distances."""
        self.coefficients, self.jet = coefficients, np.empty((1 + self.dim, rows.shape[1]))
        result = np.empty(rows.shape[0])
        cdef double[::1] squares = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.shape[0]):
                squares[i] = self.settle(&rows[i, 0], &parameters[i, 0], tolerance)
        return result

    cdef Py_ssize_t enter(self, const double *at) noexcept nogil:
        """Set `basis` for these parameters, and return their cell."""
        cdef Py_ssize_t axis, knot, cell = 0
        cdef double t, s
        for axis in range(self.dim):
            knot = min(max(<Py_ssize_t> at[axis], 0), self.knots[axis] - 1)
            cell = cell * self.knots[axis] + knot
            t = at[axis] - knot
            s = 1 - t
            self.basis[axis][0] = [s * s * s / 6, 2.0 / 3 - t * t * (1 - t / 2), 2.0 / 3 - s * s * (1 - s / 2),
                                   t * t * t / 6]
            self.basis[axis][1] = [-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2]
            self.basis[axis][2] = [s, 3 * t - 2, 3 * s - 2, t]
        return cell

    cdef void weigh(self, const int *orders) noexcept nogil:
        """Set the acting points' `weights` in the derivative of these orders."""
        cdef Py_ssize_t axis, i, k, size = 1
        cdef double weight
        self.weights[0] = 1
        for axis in range(self.dim):
            for i in range(size - 1, -1, -1):
                weight = self.weights[i]
                for k in range(4):
                    self.weights[4 * i + k] = weight * self.basis[axis][orders[axis]][k]
            size *= 4

    cdef double settle(self, const double *row, double *at, double tolerance) noexcept nogil:
        cdef Slopes here = self.slopes(row, at), there
        cdef double step[MAX_DIM]
        cdef double trial[MAX_DIM]
        cdef int _step, _halving
        for _step in range(MAX_STEPS):
            if self.direction(&here, at, step) < tolerance:
                break
            for _halving in range(MAX_HALVINGS):
                memcpy(trial, at, self.dim * sizeof(double))
                add_scaled(trial, 1, step, self.dim)
                self.bring_inside(trial)
                there = self.slopes(row, trial)
                if there.square <= here.square * (1 + 1e-13):
                    break
                rescale(step, 0.5, self.dim)
            else:
                break
            here = there
            memcpy(at, trial, self.dim * sizeof(double))
        return here.square

    cdef void bring_inside(self, double *at) noexcept nogil:
        cdef int axis
        cdef double turns
        for axis in range(self.dim):
            if self.periodic[axis]:
                turns = floor(at[axis] / self.knots[axis])
                at[axis] -= turns * self.knots[axis]
                if axis == 0 and self.flips and turns:
                    at[1] = self.knots[1] - at[1]
            at[axis] = min(max(at[axis], 0), self.knots[axis])

    cdef double direction(self, const Slopes *slopes, const double *at, double *step) noexcept nogil:
        """Newton's step, or Gauss-Newton's where that would not descend, of at most one knot. Returns its size."""
        cdef int axis
        cdef double size = 0
        if not (self.solve(slopes.hessian, slopes.gradient, at, step)
                or self.solve(slopes.metric, slopes.gradient, at, step)):
            memset(step, 0, self.dim * sizeof(double))
        for axis in range(self.dim):
            size = max(size, fabs(step[axis]))
        rescale(step, 1 / max(size, 1.0), self.dim)
        return size

    cdef bint solve(self, const double *matrix, const double *gradient, const double *at, double *step) noexcept nogil:
        """Along the axes that an edge does not block. Returns whether the matrix is positive definite on those."""
        cdef double factor[MAX_DIM * MAX_DIM]
        cdef bint free[MAX_DIM]
        cdef int a, b
        for a in range(self.dim):
            free[a] = self.periodic[a] or (at[a] > 0 if gradient[a] > 0 else at[a] < self.knots[a])
            step[a] = -gradient[a] if free[a] else 0
            for b in range(a + 1):
                factor[a * MAX_DIM + b] = matrix[a * MAX_DIM + b] if free[a] and free[b] else a == b
        if not cholesky(factor, MAX_DIM, self.dim):
            return False
        solve_factored(factor, MAX_DIM, self.dim, step, 1)
        return True

    cdef Slopes slopes(self, const double *row, const double *at) noexcept nogil:
        cdef Py_ssize_t a, b, j, width = self.jet.shape[1]
        cdef const Py_ssize_t *acting = &self.acting[self.enter(at), 0]
        cdef double *residual = &self.jet[0, 0]
        cdef int orders[MAX_DIM]
        cdef Slopes out
        memset(residual, 0, (1 + self.dim) * width * sizeof(double))
        for a in range(1 + self.dim):
            for b in range(self.dim):
                orders[b] = b + 1 == a
            self.weigh(orders)
            self.combine(acting, &self.jet[a, 0], width)
        add_scaled(residual, -1, row, width)
        out.square = dot(residual, residual, width)
        for j in range(self.count):
            self.heights[j] = dot(residual, &self.coefficients[acting[j], 0], width)
        for a in range(self.dim):
            out.gradient[a] = dot(residual, &self.jet[1 + a, 0], width)
            for b in range(a + 1):
                for j in range(self.dim):
                    orders[j] = (j == a) + (j == b)
                self.weigh(orders)
                out.metric[a * MAX_DIM + b] = dot(&self.jet[1 + a, 0], &self.jet[1 + b, 0], width)
                out.hessian[a * MAX_DIM + b] = out.metric[a * MAX_DIM + b] + dot(self.weights, self.heights, self.count)
        return out

    cdef inline void combine(self, const Py_ssize_t *acting, double *total, Py_ssize_t width) noexcept nogil:
        """Add up the weighted control points four at a time, which spares three stores in four."""
        cdef Py_ssize_t j, c
        cdef const double *w
        cdef const double *p[4]
        for j in range(0, self.count, 4):
            w = &self.weights[j]
            for c in range(4):
                p[c] = &self.coefficients[acting[j + c], 0]
            for c in range(width):
                total[c] += (w[0] * p[0][c] + w[1] * p[1][c]) + (w[2] * p[2][c] + w[3] * p[3][c])
