cpdef enum:  # negative, so that none is taken for a triangle's third point
    PAIR = -1
    APART = -2
    TOGETHER = -3


cpdef enum:
    NO_POINT = -1  # the fourth of a cut that is no star


cdef enum:
    USUAL_TERMS = 4
    STAR_TERMS = 7


# A cut as <A, Z> <= 0 for a symmetric A: places in its lower triangle, and its entries there. The first is on the
# diagonal.
cdef struct Terms:
    Py_ssize_t count  # of them that belong to it
    Py_ssize_t place[STAR_TERMS]
    double entry[STAR_TERMS]


cdef inline Py_ssize_t place_of(Py_ssize_t i, Py_ssize_t j, Py_ssize_t stride) noexcept nogil:
    return max(i, j) * stride + min(i, j)


cdef inline Terms terms(Py_ssize_t i, Py_ssize_t j, Py_ssize_t kind, Py_ssize_t g, const double *scales,
                        Py_ssize_t stride) noexcept nogil:
    """`scales` are one over the roots of the weights. Entries off the diagonal are halved, as they stand twice."""
    cdef Terms cut
    cdef Py_ssize_t h = j if kind < 0 else kind
    cdef double sign = -1 if kind == TOGETHER else 1, third = 0 if kind < 0 else 0.5
    cut.place[0], cut.entry[0] = place_of(i, i, stride), 0 if kind == APART else -sign * scales[i] * scales[i]
    cut.place[1], cut.entry[1] = place_of(i, j, stride), sign / 2 * scales[i] * scales[j]
    cut.place[2], cut.entry[2] = place_of(i, h, stride), third * scales[i] * scales[h]
    cut.place[3], cut.entry[3] = place_of(j, h, stride), -third * scales[j] * scales[h]
    cut.count = USUAL_TERMS if g == NO_POINT else STAR_TERMS
    g = j if g == NO_POINT else g
    cut.place[4], cut.entry[4] = place_of(i, g, stride), 0.5 * scales[i] * scales[g]
    cut.place[5], cut.entry[5] = place_of(j, g, stride), -0.5 * scales[j] * scales[g]
    cut.place[6], cut.entry[6] = place_of(h, g, stride), -0.5 * scales[h] * scales[g]
    return cut
