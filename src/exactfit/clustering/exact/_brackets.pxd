from ._penalty cimport Line


cdef struct Copy:       # of a line, with runs of points merged, and measured from `origin`
    const Line *source
    Line *line
    double origin
    Py_ssize_t *start   # line.n + 1: where each run starts in the source
    Py_ssize_t capacity
    double blur         # the sum over runs of mass times width squared


cdef bint coarsen(Copy *coarse, double largest_blur) noexcept nogil
cdef bint narrow(const Copy *coarse, Py_ssize_t k, Copy *narrowed) noexcept nogil
