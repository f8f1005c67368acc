"""What the two branch-and-bound searches for a curve share: the problem, the incumbent's loss, and the limits."""

from libc.math cimport INFINITY

from exactfit.curves import _rates


cdef class Branching:
    """A search over `points` between the terminals of `chain`. A `symmetric` curve may be reversed."""

    def __init__(self, Chain chain, const double[:, ::1] points, const double[::1] weights, bint symmetric,
                 StopFlag stop):
        self.chain, self.points, self.weights, self.symmetric, self.stop = chain, points, weights, symmetric, stop

    cdef begin(self, double upper, double tol, double floor, double effort):
        self.upper, self.tol, self.floor = upper, tol, floor
        self.cutoff = upper * (1 - tol)
        self.least_closed = INFINITY
        self.work_limit = self.chain.work + effort / _rates.CHAIN(1)
        self.halted = False
        self.nodes = 0
        self.chain.tension = 0

    cdef void lower_the_cutoff(self, double loss) noexcept nogil:
        """A curve with this loss has been found. One that counts as zero closes every node."""
        self.upper = loss
        self.cutoff = loss * (1 - self.tol) if loss > self.floor else 0

    cdef bint must_halt(self) noexcept nogil:
        return self.chain.work > self.work_limit or (self.nodes % 8 == 0 and self.stop.poll())
