from ._instance cimport MAX_POINTS, Instance


cdef enum:
    COLUMNS = 32  # transposed at a time


cdef struct Sample:
    int rows, stride
    double unit         # `distance` times this, twice, is in the input's units
    double noise        # rounding in a Gram matrix may have added this to a sum of squares,
    double stretch      # and this share of it
    double weight[MAX_POINTS]
    int point[MAX_POINTS]   # each row's place in the instance; -1 for a weight of zero
    double distance[MAX_POINTS * MAX_POINTS]
    double ordered[MAX_POINTS * MAX_POINTS]     # the instance's
    double columns[COLUMNS * MAX_POINTS]


cdef void start_sample(Sample *sample, int rows, const double *weights, double heaviest) noexcept nogil
cdef void from_rows(Sample *sample, const double *rows, Py_ssize_t m) noexcept nogil
cdef bint from_gram(Sample *sample, const double *gram, double rounding) noexcept nogil
cdef double pose(Sample *sample, Instance *instance, bint spread) noexcept nogil
