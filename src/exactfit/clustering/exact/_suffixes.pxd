from ._problem cimport Problem


cdef bint search(Problem *problem, double pace) noexcept nogil
