"""Vectors and matrices so small that the overhead of calling BLAS or LAPACK would dominate."""

from libc.math cimport sqrt


cdef inline double dot(const double *a, const double *b, Py_ssize_t size) noexcept nogil:
    """Four partial sums let the compiler overlap additions that it may not reorder."""
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef Py_ssize_t d = 0
    while d + 4 <= size:
        s0 += a[d] * b[d]
        s1 += a[d + 1] * b[d + 1]
        s2 += a[d + 2] * b[d + 2]
        s3 += a[d + 3] * b[d + 3]
        d += 4
    while d < size:
        s0 += a[d] * b[d]
        d += 1
    return (s0 + s2) + (s1 + s3)


cdef inline double squared_distance(const double *a, const double *b, Py_ssize_t size) noexcept nogil:
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef Py_ssize_t d = 0
    while d + 4 <= size:
        s0 += (a[d] - b[d]) * (a[d] - b[d])
        s1 += (a[d + 1] - b[d + 1]) * (a[d + 1] - b[d + 1])
        s2 += (a[d + 2] - b[d + 2]) * (a[d + 2] - b[d + 2])
        s3 += (a[d + 3] - b[d + 3]) * (a[d + 3] - b[d + 3])
        d += 4
    while d < size:
        s0 += (a[d] - b[d]) * (a[d] - b[d])
        d += 1
    return (s0 + s2) + (s1 + s3)


cdef inline void add_scaled(double *total, double factor, const double *a, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t d
    for d in range(size):
        total[d] += factor * a[d]


cdef inline void subtract(double *difference, const double *a, const double *b, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t d
    for d in range(size):
        difference[d] = a[d] - b[d]


cdef inline void rescale(double *a, double factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t d
    for d in range(size):
        a[d] *= factor


cdef inline bint cholesky(double *matrix, Py_ssize_t stride, Py_ssize_t size) noexcept nogil:
    """Factor the lower triangle in place, with reciprocals on the diagonal. Returns whether it is positive definite."""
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
    return True


cdef inline void solve_factored(const double *factor, Py_ssize_t stride, Py_ssize_t size, double *right,
                                Py_ssize_t columns) noexcept nogil:
    """Solve in place for a (size, columns) right-hand side, with a factor from `cholesky`."""
    cdef Py_ssize_t i, j
    for i in range(size):
        for j in range(i):
            add_scaled(right + i * columns, -factor[i * stride + j], right + j * columns, columns)
        rescale(right + i * columns, factor[i * stride + i], columns)
    for i in range(size - 1, -1, -1):
        rescale(right + i * columns, factor[i * stride + i], columns)
        for j in range(i):
            add_scaled(right + j * columns, -factor[i * stride + j], right + i * columns, columns)
