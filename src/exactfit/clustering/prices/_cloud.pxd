cimport cython


cdef enum:
    BLOCK = 8


cdef struct Neighbours:
    Py_ssize_t count
    Py_ssize_t *index
    double *distance    # squared
    Py_ssize_t work     # arithmetic spent on finding them, summed over calls


@cython.final
cdef class Cloud:
    cdef readonly Py_ssize_t n, r
    cdef const double[:, ::1] points
    cdef const double[::1] weights
    cdef const double[:, :, ::1] blocks     # (block, axis, point)
    cdef const double[:, ::1] low, high     # (axis, block)

    cdef void find(self, const double *center, const double *reach, const double *block_reach, double *scratch,
                   Neighbours *found) noexcept nogil


cdef inline double smooth_slope(double surplus, double temperature) noexcept nogil:
    """The slope of the hinge max(surplus, 0), rounded off between -temperature and temperature."""
    return min(max(0.5 + 0.5 * surplus / temperature, 0.0), 1.0)


cdef inline double smooth_hinge(double surplus, double temperature, double slope) noexcept nogil:
    return slope * (surplus + temperature * (1 - slope))
