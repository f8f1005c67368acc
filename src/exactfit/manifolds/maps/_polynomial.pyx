"""The parts of the search on a polynomial map that are small for each row. BLAS does the rest for many rows at once.

NumPy would call BLAS for each row's matrices, and OpenBLAS takes one lock for the whole process in each call.
"""

from libc.math cimport fabs
from libc.string cimport memcpy

from exactfit._core.dense cimport add_scaled, dot, rescale

import numpy as np

cdef double STIFFNESS = 1e-12  # of a matrix's size, along the free directions: it keeps the matrix regular


def monomial_values(const double[:, :] parameters, const Py_ssize_t[:, ::1] recipe):
    """Each monomial after the first is the earlier one `recipe[i, 0]` times the variable `recipe[i, 1]`."""
    result = np.empty((parameters.shape[0], recipe.shape[0] + 1))
    cdef double[:, ::1] values = result
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(values.shape[0]):
            values[row, 0] = 1
            for i in range(recipe.shape[0]):
                values[row, i + 1] = values[row, recipe[i, 0]] * parameters[row, recipe[i, 1]]
    return result


def newton_steps(const double[:, ::1] at, const double[:, ::1] residuals, const double[:, :, ::1] tangents,
                 const double[:, :, :] bends, const double[::1] halves):
    """Newton's step for each row, or Gauss-Newton's where that would not descend.

    `bends` are the second derivatives along the residual, for the leading variables. The step keeps to the unit
    sphere's tangent space or, given `halves`, along any side of the box that blocks it.
    """
    cdef Py_ssize_t row, i, j, size = at.shape[1], width = residuals.shape[1]
    result = np.empty((at.shape[0], size))
    cdef double[:, ::1] steps = result, metric = np.empty((size, size)), system = np.empty((size, size + 1))
    cdef double[::1] gradient = np.empty(size), spare = np.empty(size)
    cdef bint on_sphere = halves is None
    cdef int is_newton
    with nogil:
        for row in range(at.shape[0]):
            for i in range(size):
                gradient[i] = dot(&tangents[row, i, 0], &residuals[row, 0], width)
                for j in range(i + 1):
                    metric[i, j] = metric[j, i] = dot(&tangents[row, i, 0], &tangents[row, j, 0], width)
            for is_newton in range(1, -1, -1):
                for i in range(size):
                    memcpy(&system[i, 0], &metric[i, 0], size * sizeof(double))
                    system[i, size] = -gradient[i]
                for i in range(bends.shape[1] if is_newton else 0):
                    for j in range(bends.shape[2]):
                        system[i, j] += bends[row, i, j]
                if on_sphere:
                    keep_to_sphere(&system[0, 0], size, &at[row, 0],
                                   is_newton * dot(&gradient[0], &at[row, 0], size), &spare[0])
                else:
                    keep_to_box(&system[0, 0], size, &at[row, 0], &halves[0], &spare[0])
                solve(&system[0, 0], size, &steps[row, 0])
                if not dot(&steps[row, 0], &gradient[0], size) > 0:
                    break
    return result


cdef double size_of(const double *system, Py_ssize_t size) noexcept nogil:
    """The blocked directions get a stiffness like the matrix's own, which for a far row is huge."""
    cdef double total = 1e-300
    cdef Py_ssize_t i, j
    for i in range(size):
        for j in range(size):
            total += fabs(system[i * (size + 1) + j])
    return total


cdef void keep_to_sphere(double *system, Py_ssize_t size, const double *at, double multiplier,
                         double *image) noexcept nogil:
    """Take Lagrange's multiplier from the diagonal, and project the system onto the directions across `at`."""
    cdef Py_ssize_t i, j, width = size + 1
    cdef double pull = 0
    for i in range(size):
        system[i * width + i] -= multiplier
        image[i] = dot(system + i * width, at, size)
        pull += system[i * width + size] * at[i]
    cdef double stiffness = size_of(system, size), along = dot(image, at, size) + stiffness
    for i in range(size):
        for j in range(size):
            system[i * width + j] += at[i] * (along * at[j] - image[j]) - image[i] * at[j]
        system[i * width + i] += STIFFNESS * stiffness
        system[i * width + size] -= pull * at[i]


cdef void keep_to_box(double *system, Py_ssize_t size, const double *at, const double *halves,
                      double *free) noexcept nogil:
    cdef Py_ssize_t i, j, width = size + 1
    cdef double stiffness = size_of(system, size), downhill
    for i in range(size):
        downhill = system[i * width + size]
        free[i] = ((downhill > 0) - (downhill < 0)) * at[i] < halves[i]
    for i in range(size):
        for j in range(size):
            system[i * width + j] *= free[i] * free[j]
        system[i * width + i] += stiffness * (STIFFNESS if free[i] else 1)
        system[i * width + size] *= free[i]


cdef void solve(double *system, Py_ssize_t size, double *solution) noexcept nogil:
    """Gaussian elimination with partial pivoting. The last column is the right-hand side."""
    cdef Py_ssize_t i, j, pivot, width = size + 1
    cdef double *row
    for j in range(size):
        row, pivot = system + j * width, j
        for i in range(j + 1, size):
            if fabs(system[i * width + j]) > fabs(system[pivot * width + j]):
                pivot = i
        for i in range(j, width):
            row[i], system[pivot * width + i] = system[pivot * width + i], row[i]
        rescale(row + j, 1 / row[j] if row[j] else 0, width - j)
        for i in range(j + 1, size):
            add_scaled(system + i * width + j, -system[i * width + j], row + j, width - j)
    for j in reversed(range(size)):
        row = system + j * width
        solution[j] = row[size] - dot(row + j + 1, solution + j + 1, size - j - 1)
