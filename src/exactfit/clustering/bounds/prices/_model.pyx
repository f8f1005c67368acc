"""A smooth model of the price bound over a pool of centres, valid near the current prices.

Both minima of the bound become soft: each point's hinge is rounded off over its temperature, and the best profit
becomes a log-sum-exp. Prices are held within a trust radius, so a point deep inside a centre's reach stays inside. Such
points are stored as runs of the tree order and summed through prefix sums; only the rim is stored point by point.

The points are cut into shards of the tree order, which a team shares. Each has the parts of the centres that reach it.

Nothing here is part of a proof: it only proposes prices.
"""

cimport cython
from libc.math cimport INFINITY, exp, log
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memset

import numpy as np

from exactfit._core.stop cimport StopFlag
from exactfit._core.team cimport Team
from ._box_tree cimport FAN, BoxTree, Found, Reach, above_zero, smooth_hinge, smooth_slope
from ._lbfgs cimport Objective, minimize


cdef double NEGLIGIBLE = 25  # a centre this many pool temperatures below the best has no share

cdef enum:
    BUNDLE = FAN * FAN  # points
    LEAST_BUNDLES = 2  # in a shard: with fewer, most centres would be cut into parts
    MOST_SHARDS = 32  # two for each of 16 threads


cdef struct Point:
    double price
    double temperature
    double steepness    # of the hinge's slope: half of one over the temperature
    double weight


POINT = np.dtype([(name, float) for name in ("price", "temperature", "steepness", "weight")])


cdef struct Entry:  # a point of a rim, or a run from `point` up to `end`
    int point, end
    double distance     # squared, for a rim
    double slope        # of its hinge at the last evaluation


cdef struct Part:  # of one centre in one shard: its rim's entries, and then its runs'
    Py_ssize_t center, rim, runs, end
    double inner_cost


cdef struct Shard:
    Py_ssize_t first, end   # of its points
    Part *parts
    double *profits         # of the parts, packed, since the leader's core must fetch them at each evaluation
    Entry *entries
    Py_ssize_t part_count, room
    double *prefix          # for each of its points, and one more
    double *coverage        # the share of centres that serve each
    double value            # its terms of the objective
    Py_ssize_t work
    bint failed             # for lack of memory
    char padding[64]        # so that no two threads write to one cache line


@cython.final
cdef class Model(Objective):
    """The variables are the changes of price, scaled so that each has a curvature of about one."""
    cdef readonly object best_profits, shares
    cdef readonly double rise
    cdef readonly Py_ssize_t work
    cdef double softness
    cdef const double[::1] trust, anchor, scale, counts
    cdef const double[:, ::1] centers
    cdef const Py_ssize_t[::1] group
    cdef double[::1] best, total  # of each group
    cdef double[::1] profit, share, sums
    cdef Point[::1] points
    cdef Shard *shards
    cdef Py_ssize_t shard_count
    cdef Reach reach
    cdef Team team
    cdef StopFlag stop
    cdef const double *x        # of the evaluation in hand
    cdef double *gradient

    def __init__(self, BoxTree tree, centers, groups, counts, prices, temperatures, trust, double softness, Team team,
                 StopFlag stop):
        """Group g shares out counts[g] centres, at the temperature `softness`. Prices may move by `trust` of theirs."""
        self.group, self.counts, self.softness, self.trust, self.anchor = groups, counts, softness, trust, prices
        self.centers, self.team, self.stop = centers, team, stop
        self.best_profits, self.total = np.empty((2, len(counts)))
        self.profit, self.shares = np.zeros((2, len(centers)))
        self.best, self.share = self.best_profits, self.shares
        self.scale = np.sqrt(temperatures / tree.weights)
        table = np.stack([prices, temperatures, 0.5 / temperatures, tree.weights], axis=1)
        self.points = table.view(POINT)[:, 0]
        self.reach = Reach(tree, prices + (trust + 1) * temperatures, team.size)
        self.cut_shards(tree.n)
        with nogil:
            team.share(tabulate, <void *> self, self.shard_count)
        if any([self.shards[s].failed for s in range(self.shard_count)]):
            raise MemoryError

    def __dealloc__(self):
        for s in range(self.shard_count):
            free(self.shards[s].parts)
            free(self.shards[s].profits)
            free(self.shards[s].entries)
        free(self.shards)

    cdef cut_shards(self, Py_ssize_t n):
        cdef Py_ssize_t bundles = (n + BUNDLE - 1) // BUNDLE, s
        cdef Py_ssize_t count = min(max(bundles // LEAST_BUNDLES, 1), <Py_ssize_t> MOST_SHARDS)
        cdef Shard *shard
        self.sums = np.empty(2 * (n + FAN * count))  # a cache line apart
        self.shards = <Shard *> calloc(count, sizeof(Shard))
        if not self.shards:
            raise MemoryError
        self.shard_count = count
        for s in range(count):
            shard = &self.shards[s]
            shard.first, shard.end = bundles * s // count * BUNDLE, min(bundles * (s + 1) // count * BUNDLE, n)
            shard.prefix = &self.sums[2 * (shard.first + FAN * s)]
            shard.coverage = shard.prefix + shard.end - shard.first + 1

    cdef bint add_part(self, Shard *shard, Py_ssize_t c, const Found *found) noexcept nogil:
        """Returns whether there was memory for it."""
        cdef Part *part = &shard.parts[shard.part_count]
        cdef Py_ssize_t used = shard.parts[shard.part_count - 1].end if shard.part_count else 0, i, j
        cdef Entry *entries = shard.entries
        if used + found.count >= shard.room:
            shard.room = 2 * (used + found.count) + 256
            entries = <Entry *> realloc(entries, shard.room * sizeof(Entry))
            if not entries:
                return False
            shard.entries = entries
        part[0] = Part(c, used, 0, 0, 0)
        for j in range(found.count):
            i = found.index[j]
            entries[used] = Entry(i - shard.first, 0, found.distance[j], 0)
            used += not self.is_deep(i, found.distance[j])
        part.runs = used
        for j in range(found.count if used - part.rim < found.count else 0):
            i = found.index[j]
            if self.is_deep(i, found.distance[j]):
                part.inner_cost += self.points[i].weight * found.distance[j]
                if used == part.runs or entries[used - 1].end != i - shard.first:
                    entries[used].point = i - shard.first
                    used += 1
                entries[used - 1].end = i - shard.first + 1
        part.end = used
        shard.part_count += 1
        return True

    cdef inline bint is_deep(self, Py_ssize_t i, double distance) noexcept nogil:
        return self.anchor[i] - distance >= (self.trust[i] + 1) * self.points[i].temperature

    cdef double soft_profits(self) noexcept nogil:
        """The sum over the k centres of their group's soft best profit. Also shares them out over the pool."""
        cdef Py_ssize_t c, g, s
        cdef const Shard *shard
        cdef double lag, value = 0
        self.best[:] = -INFINITY
        self.total[:] = 0
        self.profit[:] = 0
        for s in range(self.shard_count):
            shard = &self.shards[s]
            for c in range(shard.part_count):
                self.profit[shard.parts[c].center] += shard.profits[c]
        for c in range(self.profit.shape[0]):
            self.best[self.group[c]] = max(self.best[self.group[c]], self.profit[c])
        for c in range(self.profit.shape[0]):
            lag = (self.best[self.group[c]] - self.profit[c]) / self.softness
            self.share[c] = exp(-lag) if lag < NEGLIGIBLE else 0
            self.total[self.group[c]] += self.share[c]
        for g in range(self.counts.shape[0]):
            value += self.counts[g] * (self.best[g] + self.softness * log(self.total[g]))
            self.total[g] = self.counts[g] / self.total[g]
        for c in range(self.profit.shape[0]):
            self.share[c] *= self.total[self.group[c]]
        return value

    cdef double evaluate(self, const double *x, double *gradient) noexcept nogil:
        """Minus the smooth bound, plus a penalty on prices beyond the trust radius."""
        cdef Py_ssize_t s
        self.x, self.gradient = x, gradient
        self.team.share(find_profits, <void *> self, self.shard_count)
        cdef double value = self.soft_profits()
        self.team.share(find_gradient, <void *> self, self.shard_count)
        for s in range(self.shard_count):
            value += self.shards[s].value
        self.work += 50 * self.points.shape[0] + 30 * self.profit.shape[0]
        return value

    def ascend(self, Py_ssize_t evaluations):
        """Return better prices, and leave there `best_profits`, `shares` and the `rise` of the smooth bound."""
        x = np.zeros(self.points.shape[0])
        self.rise = minimize(self, x, evaluations, self.stop)
        self.work += sum([self.shards[s].work for s in range(self.shard_count)])
        return self.anchor + x * self.scale


cdef void tabulate(void *shared, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
    cdef Shard *shard = &(<Model> shared).shards[index]
    cdef Py_ssize_t count = (<Model> shared).centers.shape[0], c
    cdef Found found = (<Model> shared).reach.room_for(member)
    shard.parts, shard.profits = <Part *> malloc(count * sizeof(Part)), <double *> malloc(count * sizeof(double))
    shard.failed = not (shard.parts and shard.profits)
    for c in range(count):
        if shard.failed or (c % 16 == 0 and (<Model> shared).stop.poll()):
            break
        (<Model> shared).reach.find(&(<Model> shared).centers[c, 0], shard.first // BUNDLE,
                                    (shard.end + BUNDLE - 1) // BUNDLE, &found)
        shard.failed = found.count and not (<Model> shared).add_part(shard, c, &found)
        found.work += 10 * found.count
    shard.work = found.work


cdef void find_profits(void *shared, Py_ssize_t index, Py_ssize_t _member) noexcept nogil:
    cdef Shard *shard = &(<Model> shared).shards[index]
    cdef Point *points = &(<Model> shared).points[shard.first]
    cdef const double *anchor = &(<Model> shared).anchor[shard.first]
    cdef const double *scale = &(<Model> shared).scale[shard.first]
    cdef const double *x = (<Model> shared).x + shard.first
    cdef const Point *point
    cdef Entry *entry
    cdef Part *part
    cdef Py_ssize_t i, p, j
    cdef double profit, surplus, slope, total = 0
    shard.prefix[0] = 0
    for i in range(shard.end - shard.first):
        points[i].price = anchor[i] + scale[i] * x[i]
        total += points[i].weight * points[i].price
        shard.prefix[i + 1] = total
    shard.value = -total
    for p in range(shard.part_count):
        part = &shard.parts[p]
        profit = -part.inner_cost
        for j in range(part.rim, part.runs):
            entry = &shard.entries[j]
            point = &points[entry.point]
            surplus = point.price - entry.distance
            entry.slope = slope = smooth_slope(surplus, point.steepness)
            profit += point.weight * smooth_hinge(surplus, point.temperature, slope)
        for j in range(part.runs, part.end):
            profit += shard.prefix[shard.entries[j].end] - shard.prefix[shard.entries[j].point]
        shard.profits[p] = profit
    shard.work += 5 * shard.parts[shard.part_count - 1].end + 20 * shard.part_count if shard.part_count else 0


cdef void find_gradient(void *shared, Py_ssize_t index, Py_ssize_t _member) noexcept nogil:
    """Runs add their centres' shares to `prefix` as differences."""
    cdef Shard *shard = &(<Model> shared).shards[index]
    cdef const Point *points = &(<Model> shared).points[shard.first]
    cdef const double *shares = &(<Model> shared).share[0]
    cdef const double *trust = &(<Model> shared).trust[shard.first]
    cdef const double *scale = &(<Model> shared).scale[shard.first]
    cdef const double *x = (<Model> shared).x + shard.first
    cdef double *gradient = (<Model> shared).gradient + shard.first
    cdef const Part *part
    cdef Py_ssize_t size = shard.end - shard.first, i, p, j, work = 0
    cdef double share, change, excess, penalty = 0, inner_coverage = 0
    memset(shard.prefix, 0, (2 * size + 1) * sizeof(double))
    for p in range(shard.part_count):
        part = &shard.parts[p]
        share = shares[part.center]
        if not share > 0:
            continue
        for j in range(part.rim, part.runs):
            shard.coverage[shard.entries[j].point] += share * shard.entries[j].slope
        for j in range(part.runs, part.end):
            shard.prefix[shard.entries[j].point] += share
            shard.prefix[shard.entries[j].end] -= share
        work += 3 * (part.end - part.rim) + 20
    for i in range(size):
        inner_coverage += shard.prefix[i]
        change = 2 * scale[i] * x[i] * points[i].steepness
        excess = above_zero(change - trust[i]) - above_zero(-change - trust[i])
        penalty += points[i].weight * points[i].temperature * excess * excess
        gradient[i] = scale[i] * points[i].weight * (shard.coverage[i] + inner_coverage - 1 + excess)
    shard.value += penalty / 2
    shard.work += work
