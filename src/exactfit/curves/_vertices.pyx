"""Measure a polyline and put it in its final form. The compiled batch and the general search both call these."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memmove, memset

from exactfit._core.dense cimport squared_distance

import numpy as np

cdef double REPEATED = 1e-13  # of the length: a shorter edge is rounding
cdef double SEAM = 1e-9  # of a loop's length: a point so near to where it starts is neither early nor late
cdef double OFF_LINE = 1e-10  # in points whose entries are about 1 at most, a smaller distance from a line is rounding


def shortened(vertices, shape):
    cdef double[:, ::1] result = np.array(vertices, np.float64, order="C")
    cdef double[::1] core = np.empty(result.shape[1])
    cdef Curve curve = curve_of(result)
    cdef Ends ends = ends_of(shape)
    cdef double length = shape.length
    with nogil:
        shorten(&curve, ends, length, &core[0])
    return result.base[: curve.count]


def simplified(vertices, shape):
    cdef double[:, ::1] result = np.array(vertices, np.float64, order="C")
    cdef Curve curve = curve_of(result)
    simplify(&curve, ends_of(shape))
    return result.base[: curve.count]


def direction(vertices, shape, const double[::1] position, const double[::1] weights, const double[::1] mean, shown):
    """As `direct`, whose `shown` may be None. Returns the index."""
    vertices = np.ascontiguousarray(vertices)
    cdef Py_ssize_t[::1] index = np.empty(len(vertices), np.intp)
    cdef Served served = Served(&position[0], &weights[0], weights.shape[0], &mean[0])
    cdef Curve shown_curve
    if shown is not None:
        shown = np.ascontiguousarray(shown)
        shown_curve = curve_of(shown)
    direct(curve_of(vertices), ends_of(shape), served, NULL if shown is None else &shown_curve, &index[0])
    return index.base


def line_through(const double[:, ::1] points):
    """The direction of the line on which all the points lie, or None."""
    cdef double[::1] axis = np.empty(points.shape[1])
    cdef bint found
    with nogil:
        found = find_line(&points[0, 0], points.shape[0], points.shape[1], &axis[0])
    return axis.base if found else None


cdef Curve curve_of(const double[:, ::1] vertices) noexcept:
    return Curve(<double *> &vertices[0, 0], vertices.shape[0], vertices.shape[1])


cdef Ends ends_of(shape) except *:
    """It points into the shape's pins, so the shape must outlive it."""
    cdef const double *start = address_of(shape.start)
    cdef const double *end = address_of(shape.end)
    cdef bint closed = shape.closed, loops = shape.loops
    return Ends(start, end, closed, loops)


cdef inline double *vertex(Curve curve, Py_ssize_t i) noexcept nogil:
    return curve.vertices + i * curve.dim


cdef inline void put(Curve curve, Py_ssize_t i, const double *point) noexcept nogil:
    memmove(vertex(curve, i), point, curve.dim * sizeof(double))


cdef inline double span(Curve curve, Py_ssize_t i) noexcept nogil:
    return sqrt(squared_distance(vertex(curve, i), vertex(curve, i + 1), curve.dim))


cdef inline double chord_of(Ends ends, Py_ssize_t dim) noexcept nogil:
    return sqrt(squared_distance(ends.start, ends.end, dim)) if ends.start and ends.end else 0


cdef double length_of(Curve curve) noexcept nogil:
    """By Kahan's summation, so that its rounding does not grow with the vertices."""
    cdef double total = 0, lost = 0, term, before
    cdef Py_ssize_t i
    for i in range(curve.count - 1):
        term, before = span(curve, i) + lost, total
        total += term
        lost = term - (total - before)
    return total


cdef Foot foot_on(Curve curve, const double *x) noexcept nogil:
    """A tie goes to the lowest position. It suits a few points, where the tiles' packing would cost more."""
    cdef Foot foot = Foot(0, 0)
    cdef double passed = 0, product, square, along, miss
    cdef const double *a
    cdef const double *b
    cdef Py_ssize_t i, d
    for d in range(curve.dim):  # summed as below, so that a loop's last vertex ties with its first
        foot.square += (x[d] - curve.vertices[d]) ** 2
    for i in range(curve.count - 1):
        a, b = vertex(curve, i), vertex(curve, i + 1)
        product = square = miss = 0
        for d in range(curve.dim):
            product += (x[d] - a[d]) * (b[d] - a[d])
            square += (b[d] - a[d]) * (b[d] - a[d])
        if product > 0:
            along = min(product / square, 1.0)
            for d in range(curve.dim):
                miss += (x[d] - b[d] if along == 1 else (x[d] - a[d]) - along * (b[d] - a[d])) ** 2
            if miss < foot.square:
                foot = Foot(passed + along * sqrt(square), miss)
        passed += sqrt(square)
    return foot


cdef void hold_ends(Curve curve, Ends ends) noexcept nogil:
    if ends.start:
        put(curve, 0, ends.start)
    if ends.end or ends.closed:
        put(curve, curve.count - 1, ends.end if ends.end else curve.vertices)


cdef void collapse(Curve *curve, Ends ends, const double *point) noexcept nogil:
    """Make it a shortest curve: its pins, or else this point."""
    curve.count = 2 if ends.start and ends.end else 1
    put(curve[0], 0, point)
    hold_ends(curve[0], ends)


cdef void simplify(Curve *curve, Ends ends) noexcept nogil:
    """Drop repeated vertices, and put in the exact pins."""
    cdef double shortest = REPEATED * length_of(curve[0])
    cdef Py_ssize_t i, kept = 0
    for i in range(curve.count):
        if i == curve.count - 1 or span(curve[0], i) > shortest:
            put(curve[0], kept, vertex(curve[0], i))
            kept += 1
    curve.count = max(kept, 2) if chord_of(ends, curve.dim) else kept
    hold_ends(curve[0], ends)


cdef void shorten(Curve *curve, Ends ends, double length, double *core) noexcept nogil:
    """Contract it, if need be, towards a shortest curve until its computed length is within `length`.

    `core` is room for one point.
    """
    cdef double limit = length * (1 - 4 * DBL_EPSILON)  # room for another order of summation
    cdef double chord = chord_of(ends, curve.dim), margin = 2 * DBL_EPSILON, present = length_of(curve[0])
    while present > limit:
        find_core(curve[0], ends, core)
        if limit <= chord or margin >= 1:
            collapse(curve, ends, core)
            return
        contract(curve[0], core, ends.end if chord else core, present,
                 (limit - chord) / (present - chord) * (1 - margin))
        hold_ends(curve[0], ends)
        margin, present = 4 * margin, length_of(curve[0])


cdef void find_core(Curve curve, Ends ends, double *core) noexcept nogil:
    """The first pin, or else the mean of the vertices."""
    cdef Py_ssize_t i, d
    if ends.start or ends.end:
        memcpy(core, ends.start if ends.start else ends.end, curve.dim * sizeof(double))
        return
    memset(core, 0, curve.dim * sizeof(double))
    for i in range(curve.count):
        for d in range(curve.dim):
            core[d] += vertex(curve, i)[d] - curve.vertices[d]
    for d in range(curve.dim):
        core[d] = curve.vertices[d] + core[d] / curve.count


cdef void contract(Curve curve, const double *first, const double *last, double length, double share) noexcept nogil:
    """Keep this share of each vertex's offset from the point as far along the segment as it is along the curve."""
    cdef double passed = 0, along, target
    cdef Py_ssize_t i, d
    for i in range(curve.count):
        along = passed / length
        if i < curve.count - 1:
            passed += span(curve, i)
        for d in range(curve.dim):
            target = first[d] + along * (last[d] - first[d])
            vertex(curve, i)[d] = target + share * (vertex(curve, i)[d] - target)


cdef void direct(Curve curve, Ends ends, Served served, const Curve *shown, Py_ssize_t *index) noexcept nogil:
    """Write the order in which to list the vertices, by a rule that looks only at the curve and the points.

    An open curve runs up the coordinate in which its ends differ most, as the user is `shown` it. A loop, or a curve
    that is not shown, runs so that the points lie early on it. A free loop starts at its vertex farthest from their
    mean.
    """
    cdef Py_ssize_t i, first = 0, last = curve.count - 1
    cdef bint backward = False, rotates = False
    if not last or ((ends.start or ends.end) and not ends.loops):
        pass
    elif shown and not ends.loops:
        backward = runs_down(shown[0])
    elif length_of(curve) > 0:
        rotates = ends.closed
        first = farthest_from(curve.vertices, last, curve.dim, served.mean) if rotates else 0
        backward = lie_late(curve, first, ends.loops, served)
    for i in range(curve.count):
        index[last - i if backward else i] = (i + first) % last if rotates else i


cdef bint runs_down(Curve curve) noexcept nogil:
    cdef double widest = 0, rise
    cdef Py_ssize_t d
    for d in range(curve.dim):
        rise = vertex(curve, curve.count - 1)[d] - curve.vertices[d]
        if fabs(rise) > fabs(widest):
            widest = rise
    return widest < 0


cdef Py_ssize_t farthest_from(const double *points, Py_ssize_t count, Py_ssize_t dim, const double *x) noexcept nogil:
    cdef Py_ssize_t i, farthest = 0
    cdef double square, greatest = 0
    for i in range(count):
        square = squared_distance(points + i * dim, x, dim)
        if square > greatest:
            greatest, farthest = square, i
    return farthest


cdef bint lie_late(Curve curve, Py_ssize_t first, bint loops, Served served) noexcept nogil:
    """Whether the points' mean position is past the middle, if the curve starts at its vertex `first`."""
    cdef double length = length_of(curve), start = length_of(Curve(curve.vertices, first + 1, curve.dim))
    cdef double total = 0, offset
    cdef Py_ssize_t i
    for i in range(served.count):
        offset = (served.position[i] - start) / length + (0.5 if served.position[i] < start else -0.5)
        if not (loops and fabs(offset) > 0.5 - SEAM):
            total += served.weights[i] * offset
    return total > 0


cdef bint find_line(const double *points, Py_ssize_t count, Py_ssize_t dim, double *axis) noexcept nogil:
    """Whether all the points lie on one line, to rounding. If so, `axis` is its direction."""
    cdef const double *point = points + dim * farthest_from(points, count, dim, points)
    cdef double distance = sqrt(squared_distance(point, points, dim)), along
    cdef Py_ssize_t i, d
    for d in range(dim):
        axis[d] = (point[d] - points[d]) / distance if distance else d == 0
    for i in range(count):
        point, along = points + i * dim, 0
        for d in range(dim):
            along += (point[d] - points[d]) * axis[d]
        for d in range(dim):
            if fabs(point[d] - points[d] - along * axis[d]) > OFF_LINE:
                return False
    return True
