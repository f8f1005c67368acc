cimport cython
from cpython.pythread cimport PyThread_type_lock


# One piece of a job. `member` is below the team's size, and names the thread, for scratch space.
ctypedef void (*Piece)(void *job, Py_ssize_t index, Py_ssize_t member) noexcept nogil


@cython.final
cdef class Team:
    cdef readonly Py_ssize_t size
    cdef Piece piece
    cdef void *job
    cdef Py_ssize_t count
    cdef Py_ssize_t unclaimed, finished, dismissed  # only ever touched atomically
    cdef PyThread_type_lock held

    cdef void share(self, Piece piece, void *job, Py_ssize_t count) noexcept nogil
    cdef bint take_piece(self, Py_ssize_t member) noexcept nogil
    cdef void wait(self, Py_ssize_t tries) noexcept nogil
