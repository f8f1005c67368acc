"""What the two branch-and-bound searches for a curve share: the problem, the incumbent, and the limits."""

from libc.math cimport INFINITY

import numpy as np

from exactfit.curves import _rates

cdef double OPERATION = _rates.CHAIN(1)


cdef class Branching:
    """A search over `points` between the terminals of `chain`. A `symmetric` curve may be reversed."""

    def __init__(self, Chain chain, const double[:, ::1] points, const double[::1] weights, bint symmetric,
                 StopFlag stop):
        self.chain, self.points, self.weights, self.symmetric, self.stop = chain, points, weights, symmetric, stop
        self.curve = np.zeros((points.shape[0] + 2, chain.dim))

    def run(self, double upper, double tol, double floor, double effort):
        """Look for curves with a loss below `upper`, which may be any number, and stop at one of at most `floor`.

        Returns the best curve found or None, a lower bound on every curve, and whether the search was completed.
        """
        cdef double bound
        with nogil:
            self.begin(upper, tol, floor, effort)
            bound = self.search()
        return np.array(self.curve[: self.curve_size]) if self.curve_size else None, bound, not self.halted

    cdef void forget(self) noexcept nogil:
        """Drop whatever earlier runs have left, since the points have been overwritten."""

    cdef void begin(self, double upper, double tol, double floor, double effort) noexcept nogil:
        self.upper, self.tol, self.floor = upper, tol, floor
        self.cutoff = upper * (1 - tol)
        self.least_closed = INFINITY
        self.work_limit = self.chain.work + effort / OPERATION
        self.halted = False
        self.nodes = self.curve_size = 0
        self.chain.tension = 0

    cdef double search(self) noexcept nogil:
        """Explore from the root, and return the bound."""
        return 0

    cdef void keep_curve(self, double loss) noexcept nogil:
        """The chain holds the best curve so far."""
        self.curve_size = self.chain.size + self.chain.start_held + self.chain.end_held
        self.chain.write_curve(&self.curve[0, 0])
        self.lower_the_cutoff(loss)

    cdef void lower_the_cutoff(self, double loss) noexcept nogil:
        """A curve with this loss has been found. One that counts as zero closes every node."""
        self.upper = loss
        self.cutoff = loss * (1 - self.tol) if loss > self.floor else 0

    cdef bint must_halt(self) noexcept nogil:
        return self.chain.work > self.work_limit or (self.nodes % 8 == 0 and self.stop.poll())
