from ._instance cimport Budget


cdef struct LineFit:
    Py_ssize_t clusters
    double *edge        # cluster c + 1 starts at edge[c]
    double *center
    double best, bound  # sums of squares
    bint underflows     # the range is so much wider than the clusters that their squares are lost
    bint finished


cdef Py_ssize_t line_room(Py_ssize_t n) noexcept nogil
cdef LineFit fit_line(const double *values, const double *weights, double heaviest, Py_ssize_t n, Py_ssize_t k,
                      double slack, double *room, Budget *budget) noexcept nogil
