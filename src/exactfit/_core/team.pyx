"""Threads that share jobs of some microseconds each, for compiled loops whose steps are too short to hand to a pool.

One thread leads, and calls `share`. The others wait in `serve`. The leader does every piece that nobody else has
claimed, so it never depends on a helper's being awake. A job's pieces must write to separate places, and their number
must not depend on the team's size: then the result does not either.

Each member first takes its own pieces, which are the same from job to job. What they touch then stays in its cache.
"""

cimport cython
from cpython.pythread cimport PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock
from libc.stdlib cimport calloc, free


cdef extern from * nogil:
    const int ORDERED "__ATOMIC_SEQ_CST"
    Py_ssize_t load "__atomic_load_n"(Py_ssize_t *, int)
    void store "__atomic_store_n"(Py_ssize_t *, Py_ssize_t, int)
    Py_ssize_t add "__atomic_add_fetch"(Py_ssize_t *, Py_ssize_t, int)
    Py_ssize_t swap "__atomic_exchange_n"(Py_ssize_t *, Py_ssize_t, int)
    bint exchange "__atomic_compare_exchange_n"(Py_ssize_t *, Py_ssize_t *, Py_ssize_t, bint, int, int)


cdef enum:
    SPINS = 1_000_000  # some hundred microseconds, which outlasts the serial parts between the jobs of one loop


cdef Py_ssize_t wait_for_change(Sleeper *waiter, Counter *counter, Py_ssize_t seen) noexcept nogil:
    """The counter's value, once it is not `seen`. Whoever changes it must then `wake` the waiter.

    It spins at first, and then sleeps, which leaves its core to others. It cannot poll between short naps instead,
    since on Windows the shortest lasts up to 16 ms.
    """
    cdef Py_ssize_t value = seen
    for _ in range(SPINS):
        value = load(&counter.value, ORDERED)
        if value != seen:
            return value
    while value == seen:
        store(&waiter.is_asleep, True, ORDERED)
        value = load(&counter.value, ORDERED)
        if value == seen or not swap(&waiter.is_asleep, False, ORDERED):  # a ring that is on its way must be heard
            PyThread_acquire_lock(waiter.bell, 1)
    return value


cdef inline void wake(Sleeper *waiter) noexcept nogil:
    if load(&waiter.is_asleep, ORDERED) and swap(&waiter.is_asleep, False, ORDERED):
        PyThread_release_lock(waiter.bell)


@cython.final
cdef class Team:
    def __cinit__(self, Py_ssize_t size=1):
        cdef Py_ssize_t member
        self.unclaimed = <Counter *> calloc(size + 2, sizeof(Counter))
        self.sleepers = <Sleeper *> calloc(size, sizeof(Sleeper))
        if not (self.unclaimed and self.sleepers):
            raise MemoryError
        self.size = size
        self.finished, self.serial = self.unclaimed + size, self.unclaimed + size + 1
        for member in range(size):
            self.sleepers[member].bell = PyThread_allocate_lock()
            if not self.sleepers[member].bell:
                raise MemoryError
            PyThread_acquire_lock(self.sleepers[member].bell, 1)

    def __dealloc__(self):
        cdef Py_ssize_t member
        for member in range(self.size):
            if self.sleepers[member].bell:
                PyThread_free_lock(self.sleepers[member].bell)
        free(self.sleepers)
        free(self.unclaimed)

    cdef void share(self, Piece piece, void *job, Py_ssize_t count) noexcept nogil:
        """Return once `piece` has been called for each index below `count`."""
        cdef Py_ssize_t index, finished = 0
        if self.size == 1 or count < 2:
            for index in range(count):
                piece(job, index, 0)
            return
        self.piece, self.job, self.count = piece, job, count
        store(&self.finished.value, 0, ORDERED)
        for index in range(min(self.size, count)):
            store(&self.unclaimed[index].value, (count - index + self.size - 1) // self.size, ORDERED)
        add(&self.serial.value, 1, ORDERED)
        self.wake_helpers()
        self.take_pieces(0)
        while finished < count:
            finished = wait_for_change(&self.sleepers[0], self.finished, finished)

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
            wake(&self.sleepers[0])

    cdef void wake_helpers(self) noexcept nogil:
        cdef Py_ssize_t member
        for member in range(1, self.size):
            wake(&self.sleepers[member])

    def serve(self, Py_ssize_t member):
        """Take pieces until the team is dismissed."""
        cdef Py_ssize_t serial = 0
        with nogil:
            while serial >= 0:
                self.take_pieces(member)
                serial = wait_for_change(&self.sleepers[member], self.serial, serial)

    def dismiss(self):
        store(&self.serial.value, -1, ORDERED)
        self.wake_helpers()
