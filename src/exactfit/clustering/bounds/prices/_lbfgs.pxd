from exactfit._core.stop cimport StopFlag


cdef class Objective:
    cdef double evaluate(self, const double *x, double *gradient) noexcept nogil


cdef double minimize(Objective objective, double[::1] x, Py_ssize_t evaluations, StopFlag stop) except? -1
