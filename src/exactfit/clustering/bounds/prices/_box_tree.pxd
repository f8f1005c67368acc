cimport cython
from libc.math cimport fabs


cdef enum:
    FAN = 8     # points in a block, and blocks in a bundle


@cython.final
cdef class BoxTree:
    cdef readonly Py_ssize_t n, r
    cdef const double[:, ::1] points
    cdef const double[::1] weights
    cdef const double[:, :, ::1] blocks                 # (block, axis, point)
    cdef const double[:, :, :, ::1] block_boxes         # (bundle, axis, low or high, block)
    cdef const double[:, :, :, ::1] bundle_boxes        # the same, one level up


cdef struct Found:  # the points that a centre reaches, in order
    Py_ssize_t count, work
    Py_ssize_t *index
    double *distance    # squared


@cython.final
cdef class Reach:
    cdef BoxTree tree
    cdef Py_ssize_t bundles
    cdef double[::1] of_points, of_blocks, of_bundles
    cdef Py_ssize_t[:, ::1] index       # room for each member of a team, like the next
    cdef double[:, ::1] distance

    cdef Found room_for(self, Py_ssize_t member) noexcept nogil
    cdef void find(self, const double *center, Py_ssize_t first, Py_ssize_t end, Found *found) noexcept nogil
    cdef void search_bundle(self, Py_ssize_t bundle, const double *center, Found *found) noexcept nogil


cdef inline double above_zero(double value) noexcept nogil:
    """Without a branch, since the signs cannot be predicted."""
    return 0.5 * (value + fabs(value))


cdef inline double smooth_slope(double surplus, double steepness) noexcept nogil:
    """The slope of the hinge max(surplus, 0), rounded off within a temperature of 0.5 / steepness from zero."""
    return 1 - above_zero(1 - above_zero(0.5 + surplus * steepness))


cdef inline double smooth_hinge(double surplus, double temperature, double slope) noexcept nogil:
    return slope * (surplus + temperature * (1 - slope))
