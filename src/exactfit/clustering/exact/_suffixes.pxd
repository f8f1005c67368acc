from ._problem cimport Problem


cdef bint search(Problem *problem) noexcept nogil
