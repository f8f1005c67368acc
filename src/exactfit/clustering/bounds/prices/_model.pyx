"""A smooth model of the price bound over a pool of centres, valid near the current prices.

Both minima of the bound become soft: each point's hinge is rounded off over its temperature, and the best profit
becomes a log-sum-exp. Prices are held within a trust radius, so a point deep inside a centre's reach stays inside. Such
points are stored as runs of the tree order and summed through prefix sums; only the rim is stored point by point.

Nothing here is part of a proof: it only proposes prices.
"""

cimport cython
from libc.math cimport INFINITY, exp, log

import numpy as np

from exactfit._core.stop cimport StopFlag
from ._box_tree cimport BoxTree, Neighbours, smooth_hinge, smooth_slope
from ._lbfgs cimport Objective, minimize


cdef double NEGLIGIBLE = 25  # a centre this many pool temperatures below the best has no share


cdef struct Point:
    double price
    double weight
    double temperature
    double coverage     # the share of centres that serve it


@cython.final
cdef class Model(Objective):
    """The variables are the changes of price, scaled so that each has a curvature of about one."""
    cdef readonly object best_profits, shares
    cdef readonly double rise
    cdef readonly Py_ssize_t work
    cdef double softness
    cdef const double[::1] trust, anchor, scale, counts
    cdef const Py_ssize_t[::1] group
    cdef double[::1] best, total  # of each group
    cdef Point[::1] points
    cdef double[::1] profit, share, inner_cost, rim_distance, prefix
    cdef Py_ssize_t[::1] rim_start, run_start
    cdef int[::1] rim_point, run_edge

    def __init__(self, BoxTree tree, const double[:, ::1] centers, groups, counts, prices, temperatures,
                 trust, double softness, StopFlag stop):
        """Group g shares out counts[g] centres, at the temperature `softness`. Prices may move by `trust` of theirs."""
        self.group, self.counts, self.softness, self.trust, self.anchor = groups, counts, softness, trust, prices
        self.best_profits, self.total = np.empty((2, len(counts)))
        self.scale = np.sqrt(temperatures / tree.weights)
        table = np.stack([prices, tree.weights, temperatures, prices], axis=1)
        self.points = table.view([(name, float) for name in ("price", "weight", "temperature", "coverage")])[:, 0]
        self.profit, self.shares, self.inner_cost = np.zeros((3, centers.shape[0]))
        self.best, self.share, self.prefix = self.best_profits, self.shares, np.empty(tree.n + 1)
        self.rim_start, self.run_start = np.zeros((2, centers.shape[0] + 1), np.intp)
        self.rim_point, self.rim_distance, self.run_edge = np.empty(0, np.intc), np.empty(0), np.empty(0, np.intc)
        self.tabulate(Neighbours(tree, prices + (trust + 1) * temperatures), centers, stop)

    cdef tabulate(self, Neighbours found, const double[:, ::1] centers, StopFlag stop):
        cdef Py_ssize_t c, n = self.points.shape[0]
        for c in range(centers.shape[0]):
            found.count = 0
            if not stop.poll():
                found.find(&centers[c, 0])
            if self.rim_start[c] + found.count > self.rim_point.shape[0]:
                self.rim_point = _grown(self.rim_point, n)
                self.rim_distance = _grown(self.rim_distance, n)
            if self.run_start[c] + 2 * found.count > self.run_edge.shape[0]:
                self.run_edge = _grown(self.run_edge, 2 * n)
            self.add_center(c, found)
        self.work = found.work

    cdef void add_center(self, Py_ssize_t c, Neighbours found) noexcept nogil:
        cdef Py_ssize_t i, j, rim = self.rim_start[c], edge = self.run_start[c]
        for j in range(found.count):
            i = found.index[j]
            if self.anchor[i] - found.distance[j] < (self.trust[i] + 1) * self.points[i].temperature:
                self.rim_point[rim], self.rim_distance[rim] = i, found.distance[j]
                rim += 1
                continue
            self.inner_cost[c] += self.points[i].weight * found.distance[j]
            if edge == self.run_start[c] or self.run_edge[edge - 1] != i:
                self.run_edge[edge] = i
                edge += 2
            self.run_edge[edge - 1] = i + 1
        self.rim_start[c + 1], self.run_start[c + 1] = rim, edge
        found.work += 10 * found.count

    cdef double profit_of(self, Py_ssize_t c) noexcept nogil:
        cdef double surplus, profit = -self.inner_cost[c]
        cdef Py_ssize_t j
        cdef Point *point
        for j in range(self.run_start[c], self.run_start[c + 1], 2):
            profit += self.prefix[self.run_edge[j + 1]] - self.prefix[self.run_edge[j]]
        for j in range(self.rim_start[c], self.rim_start[c + 1]):
            point = &self.points[self.rim_point[j]]
            surplus = point.price - self.rim_distance[j]
            profit += point.weight * smooth_hinge(surplus, point.temperature, smooth_slope(surplus, point.temperature))
        return profit

    cdef void cover(self, Py_ssize_t c) noexcept nogil:
        """Add the centre's share to its rim's coverage, and to `prefix` as differences for its runs."""
        cdef Py_ssize_t j
        cdef Point *point
        cdef double share = self.share[c]
        for j in range(self.run_start[c], self.run_start[c + 1], 2):
            self.prefix[self.run_edge[j]] += share
            self.prefix[self.run_edge[j + 1]] -= share
        for j in range(self.rim_start[c], self.rim_start[c + 1]):
            point = &self.points[self.rim_point[j]]
            point.coverage += share * smooth_slope(point.price - self.rim_distance[j], point.temperature)

    cdef inline Py_ssize_t cost_of(self, Py_ssize_t c) noexcept nogil:
        return 7 * (self.rim_start[c + 1] - self.rim_start[c]) + self.run_start[c + 1] - self.run_start[c] + 30

    cdef double soft_profits(self) noexcept nogil:
        """The sum over the k centres of their group's soft best profit. Also shares them out over the pool."""
        cdef Py_ssize_t c, g
        cdef double lag, value = 0
        self.best[:] = -INFINITY
        self.total[:] = 0
        for c in range(self.profit.shape[0]):
            self.profit[c] = self.profit_of(c)
            self.best[self.group[c]] = max(self.best[self.group[c]], self.profit[c])
            self.work += self.cost_of(c)
        for c in range(self.profit.shape[0]):
            lag = (self.best[self.group[c]] - self.profit[c]) / self.softness
            self.share[c] = exp(-lag) if lag < NEGLIGIBLE else 0
            self.total[self.group[c]] += self.share[c]
        for c in range(self.profit.shape[0]):
            self.share[c] *= self.counts[self.group[c]] / self.total[self.group[c]]
        for g in range(self.counts.shape[0]):
            value += self.counts[g] * (self.best[g] + self.softness * log(self.total[g]))
        return value

    cdef double evaluate(self, const double *x, double *gradient) noexcept nogil:
        """Minus the smooth bound, plus a penalty on prices beyond the trust radius."""
        cdef Py_ssize_t i, c, n = self.points.shape[0]
        cdef double value, change, radius, excess, inner_coverage = 0
        cdef Point *point
        self.prefix[0] = 0
        for i in range(n):
            point = &self.points[i]
            point.price, point.coverage = self.anchor[i] + self.scale[i] * x[i], 0
            self.prefix[i + 1] = self.prefix[i] + point.weight * point.price
        value = self.soft_profits() - self.prefix[n]
        self.prefix[:] = 0
        for c in range(self.profit.shape[0]):
            if self.share[c] > 0:
                self.cover(c)
                self.work += self.cost_of(c)
        for i in range(n):
            point = &self.points[i]
            inner_coverage += self.prefix[i]
            change, radius = self.scale[i] * x[i] / point.temperature, self.trust[i]
            excess = change - min(max(change, -radius), radius)
            value += 0.5 * point.weight * point.temperature * excess * excess
            gradient[i] = self.scale[i] * point.weight * (point.coverage + inner_coverage - 1 + excess)
        self.work += 50 * n
        return value

    def ascend(self, Py_ssize_t evaluations, StopFlag stop):
        """Return better prices, and leave there `best_profits`, `shares` and the `rise` of the smooth bound."""
        x = np.zeros(self.points.shape[0])
        self.rise = minimize(self, x, evaluations, stop)
        return self.anchor + x * self.scale


cdef _grown(array, Py_ssize_t extra):
    old = np.asarray(array)
    new = np.empty(2 * len(old) + extra, old.dtype)
    new[:len(old)] = old
    return new
