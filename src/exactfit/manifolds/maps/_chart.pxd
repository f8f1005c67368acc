"""One chart: a linear or quadratic graph over a tangent space."""

from libc.math cimport sqrt
from libc.string cimport memcpy

from exactfit._core.dense cimport add_scaled, dot, rescale


cdef struct Sizes:
    Py_ssize_t dim
    Py_ssize_t width  # of a point
    Py_ssize_t terms  # 1, the coordinates and, in a quadratic chart, their products


cdef inline void along(Sizes sizes, const double *tangents, const double *offset, double *u) noexcept nogil:
    """The coordinates of a vector along orthonormal tangents."""
    cdef Py_ssize_t a
    for a in range(sizes.dim):
        u[a] = dot(tangents + a * sizes.width, offset, sizes.width)


cdef inline void monomials(Sizes sizes, const double *u, double *terms) noexcept nogil:
    cdef Py_ssize_t a, b, term = 1 + sizes.dim
    terms[0] = 1
    for a in range(sizes.dim):
        terms[1 + a] = u[a]
    for a in range(sizes.dim if sizes.terms > term else 0):
        for b in range(a + 1):
            terms[term] = u[a] * u[b]
            term += 1


cdef inline void point_at(Sizes sizes, const double *coefficients, const double *u, double *terms,
                          double *point) noexcept nogil:
    """`terms` is scratch space."""
    cdef Py_ssize_t term
    monomials(sizes, u, terms)
    memcpy(point, coefficients, sizes.width * sizeof(double))
    for term in range(1, sizes.terms):
        add_scaled(point, terms[term], coefficients + term * sizes.width, sizes.width)


cdef inline void derivatives_at(Sizes sizes, const double *coefficients, const double *u,
                                double *derivatives) noexcept nogil:
    """One row for each coordinate."""
    cdef Py_ssize_t a, b, width = sizes.width
    cdef const double *bend = coefficients + (1 + sizes.dim) * width
    memcpy(derivatives, coefficients + width, sizes.dim * width * sizeof(double))
    for a in range(sizes.dim if sizes.terms > 1 + sizes.dim else 0):
        for b in range(a + 1):
            add_scaled(derivatives + a * width, u[b], bend, width)
            add_scaled(derivatives + b * width, u[a], bend, width)
            bend += width


cdef inline bint orthonormalise(Sizes sizes, double *vectors) noexcept nogil:
    """By Gram and Schmidt's method. Returns whether the vectors were independent."""
    cdef Py_ssize_t a, b, width = sizes.width
    cdef double *vector
    cdef double before, after
    for a in range(sizes.dim):
        vector = vectors + a * width
        before = dot(vector, vector, width)
        for b in range(a):
            add_scaled(vector, -dot(vector, vectors + b * width, width), vectors + b * width, width)
        after = dot(vector, vector, width)
        if not after > 1e-14 * before:
            return False
        rescale(vector, 1 / sqrt(after), width)
    return True
