cdef struct Curve:
    double *vertices                # a row for each, with the pins; a closed curve repeats its first at the end
    Py_ssize_t count
    Py_ssize_t dim


cdef struct Ends:
    const double *start             # NULL unless pinned
    const double *end
    bint closed                     # and free: a loop through a pin has it at both ends
    bint loops


cdef struct Foot:                   # a point's nearest on a curve
    double position
    double square


cdef struct Served:                 # the points that a curve serves
    const double *position
    const double *weights
    Py_ssize_t count
    const double *mean


cdef Ends ends_of(shape) except *
cdef double length_of(Curve curve) noexcept nogil
cdef Foot foot_on(Curve curve, const double *x) noexcept nogil
cdef void collapse(Curve *curve, Ends ends, const double *point) noexcept nogil
cdef void simplify(Curve *curve, Ends ends) noexcept nogil
cdef void shorten(Curve *curve, Ends ends, double length, double *core) noexcept nogil
cdef void direct(Curve curve, Ends ends, Served served, const Curve *shown, Py_ssize_t *index) noexcept nogil
cdef bint find_line(const double *points, Py_ssize_t count, Py_ssize_t dim, double *axis) noexcept nogil


cdef inline const double *address_of(const double[::1] point) noexcept:
    """NULL for None."""
    if point is None:
        return NULL
    return &point[0]
