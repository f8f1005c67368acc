cimport cython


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


@cython.final
cdef class Neighbours:
    cdef BoxTree tree
    cdef const double[::1] reach, block_reach, bundle_reach
    cdef Py_ssize_t count, work
    cdef Py_ssize_t[::1] index
    cdef double[::1] distance   # squared

    cdef void find(self, const double *center) noexcept nogil
    cdef void search_bundle(self, Py_ssize_t bundle, const double *center) noexcept nogil


cdef inline double smooth_slope(double surplus, double temperature) noexcept nogil:
    """The slope of the hinge max(surplus, 0), rounded off between -temperature and temperature."""
    return min(max(0.5 + 0.5 * surplus / temperature, 0.0), 1.0)


cdef inline double smooth_hinge(double surplus, double temperature, double slope) noexcept nogil:
    return slope * (surplus + temperature * (1 - slope))
