"""A dense solve for matrices so small that the overhead of calling LAPACK would dominate."""

from libc.math cimport sqrt

from ._vectors cimport dot


cdef inline bint cholesky_solve(double *matrix, Py_ssize_t stride, Py_ssize_t size, double *a,
                                double *b) noexcept nogil:
    """Solve for two right-hand sides in place, from the lower triangle. Returns False if it is singular."""
    cdef Py_ssize_t i, j
    cdef double *row
    cdef double pivot
    for i in range(size):
        row = matrix + i * stride
        for j in range(i):
            row[j] = (row[j] - dot(row, matrix + j * stride, j)) * matrix[j * stride + j]
        pivot = row[i] * (1 + 1e-13) - dot(row, row, i)
        if not pivot > 0:
            return False
        row[i] = 1 / sqrt(pivot)
        a[i] = (a[i] - dot(row, a, i)) * row[i]
        b[i] = (b[i] - dot(row, b, i)) * row[i]
    for i in range(size - 1, -1, -1):
        row = matrix + i * stride
        a[i] *= row[i]
        b[i] *= row[i]
        for j in range(i):
            a[j] -= row[j] * a[i]
            b[j] -= row[j] * b[i]
    return True
