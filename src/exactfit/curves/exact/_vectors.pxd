"""Products of short vectors. Four partial sums let the compiler overlap additions that it may not reorder."""


cdef inline double dot(const double *a, const double *b, Py_ssize_t size) noexcept nogil:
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
