"""Threads that share jobs of some microseconds each, for compiled loops whose steps are too short to hand to a pool.

One thread leads, and calls `share`. The others wait in `serve`. The leader does every piece that nobody else has
claimed, so it never depends on a helper's being awake. A job's pieces must write to separate places, and their number
must not depend on the team's size: then the result does not either.

Each member first takes its own pieces, which are the same from job to job. What they touch then stays in its cache.
"""

cimport cython
from cpython.pythread cimport PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock
from libc.stdlib cimport calloc, free


cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible) nogil


cdef extern from * nogil:
    const int ORDERED "__ATOMIC_SEQ_CST"
    Py_ssize_t load "__atomic_load_n"(Py_ssize_t *, int)
    void store "__atomic_store_n"(Py_ssize_t *, Py_ssize_t, int)
    Py_ssize_t add "__atomic_add_fetch"(Py_ssize_t *, Py_ssize_t, int)
    bint exchange "__atomic_compare_exchange_n"(Py_ssize_t *, Py_ssize_t *, Py_ssize_t, bint, int, int)


cdef enum:
    SPINS = 1_000_000  # some hundred microseconds, which outlasts the serial parts between the jobs of one loop
    NAP = 50  # microseconds between looks after that, so that an idle helper leaves its core to others


@cython.final
cdef class Team:
    def __cinit__(self, Py_ssize_t size=1):
        self.size = size
        self.held = PyThread_allocate_lock()
        self.unclaimed = <Counter *> calloc(size + 2, sizeof(Counter))
        if not (self.held and self.unclaimed):
            raise MemoryError
        self.finished, self.serial = self.unclaimed + size, self.unclaimed + size + 1
        PyThread_acquire_lock(self.held, 1)

    def __dealloc__(self):
        free(self.unclaimed)
        if self.held:
            PyThread_free_lock(self.held)

    cdef void share(self, Piece piece, void *job, Py_ssize_t count) noexcept nogil:
        """Return once `piece` has been called for each index below `count`."""
        cdef Py_ssize_t index, tries = 0
        if self.size == 1 or count < 2:
            for index in range(count):
                piece(job, index, 0)
            return
        self.piece, self.job, self.count = piece, job, count
        store(&self.finished.value, 0, ORDERED)
        for index in range(min(self.size, count)):
            store(&self.unclaimed[index].value, (count - index + self.size - 1) // self.size, ORDERED)
        add(&self.serial.value, 1, ORDERED)
        self.take_pieces(0)
        while load(&self.finished.value, ORDERED) < count:
            tries += 1
            self.wait(tries)

    cdef void take_pieces(self, Py_ssize_t member) noexcept nogil:
        """The job is read only after a claim, since it cannot change until that piece is counted as finished."""
        cdef Py_ssize_t turn, owner, left, done = 0
        cdef Py_ssize_t *unclaimed
        for turn in range(self.size):
            owner = (member + turn) % self.size
            unclaimed = &self.unclaimed[owner].value
            left = load(unclaimed, ORDERED)
            while left:
                if exchange(unclaimed, &left, left - 1, False, ORDERED, ORDERED):
                    left -= 1
                    self.piece(self.job, owner + ((self.count - 1 - owner) // self.size - left) * self.size, member)
                    done += 1
        if done:
            add(&self.finished.value, done, ORDERED)

    cdef void wait(self, Py_ssize_t tries) noexcept nogil:
        """Waiting for a lock that is never released is a sleep on every system."""
        if tries > SPINS:
            PyThread_acquire_lock_timed(self.held, NAP, 0)

    def serve(self, Py_ssize_t member):
        """Take pieces until the team is dismissed."""
        cdef Py_ssize_t tries = 0, seen = 0, serial = 0
        with nogil:
            while serial >= 0:
                if serial != seen:
                    seen, tries = serial, 0
                    self.take_pieces(member)
                tries += 1
                self.wait(tries)
                serial = load(&self.serial.value, ORDERED)

    def dismiss(self):
        store(&self.serial.value, -1, ORDERED)
