"""The two exact searches on one set of points, and the choice between them."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from exactfit._core.dense cimport add_scaled, dot
from exactfit._core.stop cimport StopFlag
from .._vertices cimport Curve, foot_on
from ._branching cimport Branching
from ._chain cimport Chain
from ._groups cimport MOST_POINTS

import numpy as np

from exactfit.curves import _rates

from ._cuts import CutSearch
from ._orders import OrderSearch

MAX_POINTS = MOST_POINTS

cdef Py_ssize_t MOST_CUT_POINTS = 22  # about 90 MB of tables
# Cuts beat orders for a curve that leaves more than this share of the shortest curve's loss, on random samples.
cdef double SHORT_IN_PLANE = 0.4, SHORT_IN_SPACE = 0.52
cdef double FIRST_TRY = 1e-4  # enough to settle a handful of points, or to find a curve whose loss chooses the search
cdef double FAVOURITE_SHARE = 0.8  # of the work; the choice is sometimes wrong


@cython.final
cdef class Tree:
    """Branch and bound on the points between the terminals of `chain`, which may be run several times."""

    def __init__(self, Chain chain, points, weights, bint symmetric, StopFlag stop):
        self.chain, self.orders = chain, OrderSearch(chain, points, weights, symmetric, stop)
        self.core = np.zeros(chain.dim)

    @property
    def work(self):
        return self.chain.effort + _rates.ORDER_SEARCH()

    def searches(self, double loss):
        """The searches that apply, the likelier first, given roughly the optimal loss."""
        if not (self.has_cuts() and self.make_cuts()):
            return [self.orders]
        return [self.cuts, self.orders] if self.favours_cuts(loss) else [self.orders, self.cuts]

    def solve(self, double tol, double floor, double work):
        """The best curve found with no incumbent to start from, and a lower bound."""
        with nogil:
            self.search(tol, floor, work)
        if not self.best.count:
            return None, self.bound
        return np.array(<double[:self.best.count, :self.best.dim]> self.best.vertices), self.bound

    cdef bint search(self, double tol, double floor, double work) noexcept nogil:
        """As `solve`, for whatever the points and terminals now are. Returns whether it was completed."""
        self.orders.forget()
        self.best.count, self.loss, self.bound = 0, INFINITY, 0
        if self.attempt(self.orders, tol, floor, min(work, FIRST_TRY)):
            return True
        if self.orders.stop.poll():
            return False
        if not self.has_cuts():
            return self.attempt(self.orders, tol, floor, work)
        cdef double most = FAVOURITE_SHARE * work
        if self.favours_cuts(self.loss) and self.make_cuts():
            return self.attempt(self.cuts, tol, floor, most) or self.attempt(self.orders, tol, floor, work - most)
        if self.attempt(self.orders, tol, floor, most):
            return True
        return not self.orders.stop.poll() and self.make_cuts() and self.attempt(self.cuts, tol, floor, work - most)

    cdef bint attempt(self, Branching branching, double tol, double floor, double work) noexcept nogil:
        """A search's curve stays where it is until that search finds a better one."""
        branching.begin(self.loss, tol, floor, work)
        self.bound = max(self.bound, branching.search())
        if branching.curve_size:
            self.best, self.loss = Curve(&branching.curve[0, 0], branching.curve_size, self.chain.dim), branching.upper
        return not branching.halted

    cdef bint has_cuts(self) noexcept nogil:
        return 2 <= self.orders.points.shape[0] <= MOST_CUT_POINTS

    cdef bint make_cuts(self) noexcept with gil:
        """Returns whether there was memory for its tables. The search over orders needs none."""
        try:
            self.cuts = self.cuts or CutSearch(
                self.chain, self.orders.points, self.orders.weights, self.orders.symmetric, self.orders.stop)
        except MemoryError:
            return False
        return True

    cdef bint favours_cuts(self, double loss) noexcept nogil:
        cdef Py_ssize_t i, dim = self.chain.dim, count = self.orders.points.shape[0]
        cdef Curve core = Curve(&self.chain.terminals[not self.chain.start_held, 0],
                                self.chain.start_held + self.chain.end_held, dim)
        cdef double without_length = 0
        if self.chain.loop_inverse or not core.count:  # the weights, with the loop's own, sum to 1
            core = Curve(&self.core[0], 1, dim)
            memset(core.vertices, 0, dim * sizeof(double))
            for i in range(count):
                add_scaled(core.vertices, self.orders.weights[i], &self.orders.points[i, 0], dim)
        if self.chain.loop_inverse:
            add_scaled(core.vertices, 1 / self.chain.loop_inverse, &self.chain.terminals[0, 0], dim)
            without_length = foot_on(core, &self.chain.terminals[0, 0]).square / self.chain.loop_inverse
        for i in range(count):
            without_length += self.orders.weights[i] * foot_on(core, &self.orders.points[i, 0]).square
        return loss > (SHORT_IN_PLANE if dim <= 2 else SHORT_IN_SPACE) * without_length


def loop_start(const double[:, ::1] points, const double[::1] weights):
    return most_telling(&points[0, 0], &weights[0], points.shape[0], points.shape[1])


cdef Py_ssize_t most_telling(const double *points, const double *weights, Py_ssize_t count,
                             Py_ssize_t dim) noexcept nogil:
    """The centred point that adds most to the variance. A loop's fixed point should be one that matters."""
    cdef Py_ssize_t i, choice = 0
    cdef double share, greatest = 0
    for i in range(count):
        share = weights[i] * dot(points + i * dim, points + i * dim, dim)
        if share > greatest:
            greatest, choice = share, i
    return choice
