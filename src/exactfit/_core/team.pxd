cimport cython
from cpython.pythread cimport PyThread_type_lock


# One piece of a job. `member` is below the team's size, and names the thread, for scratch space.
ctypedef void (*Piece)(void *job, Py_ssize_t index, Py_ssize_t member) noexcept nogil


cdef struct Counter:  # on a cache line of its own, and only ever touched atomically
    Py_ssize_t value
    char padding[120]


cdef struct Sleeper:
    Py_ssize_t is_asleep     # only ever touched atomically; whoever clears it for another thread must ring
    PyThread_type_lock bell  # held, and released to ring it


@cython.final
cdef class Team:
    cdef readonly Py_ssize_t size
    cdef Piece piece
    cdef void *job
    cdef Py_ssize_t count
    cdef Counter *unclaimed     # of each member's own pieces
    cdef Counter *finished
    cdef Counter *serial        # of the job, or -1 once the team is dismissed
    cdef Sleeper *sleepers      # one for each member

    cdef void share(self, Piece piece, void *job, Py_ssize_t count) noexcept nogil
    cdef void take_pieces(self, Py_ssize_t member) noexcept nogil
    cdef void wake_helpers(self) noexcept nogil
