"""Local ascent of a centre's profit. Nothing here is part of a proof: it only proposes centres."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

import numpy as np

from exactfit._core.stop cimport StopFlag
from exactfit._core.team cimport Team
from ._box_tree cimport FAN, BoxTree, Found, Reach, above_zero, smooth_hinge, smooth_slope

cdef double OVERSHOOT = 1.8  # any factor below 2 still ascends, since the minorant is an isotropic quadratic

cdef enum:
    STARTS = 8  # in one piece of a team's job


cdef struct Peak:
    double smooth_profit
    double profit     # of the points with a surplus, served from here
    double mass


cdef inline Peak weigh(BoxTree tree, const Found *found, const double *prices, const double *temperatures,
                       const double *steepness, double *served, double *total) noexcept nogil:
    """Measure a centre, note how much of each neighbour it serves, and sum those into `total`."""
    cdef Peak peak = Peak(0, 0, 0)
    cdef Py_ssize_t i, j, axis
    cdef double surplus, slope, weight
    for j in range(found.count):
        i = found.index[j]
        surplus, weight = prices[i] - found.distance[j], tree.weights[i]
        slope = smooth_slope(surplus, steepness[i])
        peak.smooth_profit += weight * smooth_hinge(surplus, temperatures[i], slope)
        peak.profit += weight * above_zero(surplus)
        peak.mass += weight * slope
        served[j] = weight * slope
    for axis in range(tree.r):
        weight = 0
        for j in range(found.count):
            weight += served[j] * tree.points[found.index[j], axis]
        total[axis] = weight
    return peak


cdef inline bint swap_one(BoxTree tree, const Found *found, const double *prices, const double *served,
                          double mass, double least_profit, double *center) noexcept nogil:
    """Hartigan's move: take in or drop the one point that adds most, counting the shift of the mean that it causes."""
    cdef Py_ssize_t i, j, axis, best = -1
    cdef double change, profit, shift = 0
    for j in range(found.count):
        i = found.index[j]
        change = tree.weights[i] if served[j] == 0 else -served[j] if served[j] == tree.weights[i] else 0
        if mass + change > 1e-9 * mass:
            profit = change * (prices[i] - found.distance[j] * mass / (mass + change))
            if profit > least_profit:
                least_profit, best, shift = profit, i, change / (mass + change)
    for axis in range(tree.r if best >= 0 else 0):
        center[axis] += shift * (tree.points[best, axis] - center[axis])
    return best >= 0


cdef inline void project(double *point, const double *boxes, Py_ssize_t count, Py_ssize_t r) noexcept nogil:
    """Move the point to the nearest of these boxes."""
    cdef const double *box
    cdef const double *nearest = boxes
    cdef double offset, distance, least = INFINITY
    cdef Py_ssize_t j, axis
    for j in range(count):
        box, distance = boxes + 2 * r * j, 0
        for axis in range(r):
            offset = point[axis] - min(max(point[axis], box[axis]), box[r + axis])
            distance += offset * offset
        if distance == 0:
            return
        if distance < least:
            least, nearest = distance, box
    for axis in range(r):
        point[axis] = min(max(point[axis], nearest[axis]), nearest[r + axis])


cdef struct Climb:
    Found found
    double *served      # how much of each point found
    double *center
    double *move
    double *last_move


@cython.final
cdef class Climber:
    """Climbs under one set of prices. Only points within their `reach` are looked at."""
    cdef BoxTree tree
    cdef Reach reach
    cdef const double[::1] prices, temperatures, steepness
    cdef const double[:, :, ::1] boxes
    cdef const Py_ssize_t[::1] first_box
    cdef double[:, ::1] room
    cdef double precision
    cdef Team team
    cdef StopFlag stop
    # Of the call in hand.
    cdef double[:, ::1] centers, peaks
    cdef const Py_ssize_t[::1] groups
    cdef Py_ssize_t steps

    def __init__(self, BoxTree tree, prices, temperatures, reach, regions, double precision, Team team, StopFlag stop):
        self.tree, self.reach, self.precision = tree, Reach(tree, reach, team.size), precision
        self.prices, self.temperatures, self.steepness = prices, temperatures, 0.5 / temperatures
        self.boxes, self.first_box, self.team, self.stop = regions.boxes, regions.starts, team, stop
        self.room = np.empty((team.size, tree.n + 3 * tree.r + FAN))

    def climb(self, starts, groups, Py_ssize_t steps):
        """Move each start uphill within its group's region, for at most so many steps, while a step adds `precision`.

        Returns the centres; their smooth profits, profits and masses as three columns; and the work done.
        """
        centers, peaks = np.array(starts, order="C"), np.zeros((len(starts), 4))
        self.centers, self.peaks, self.groups, self.steps = centers, peaks, groups, steps
        with nogil:
            self.team.share(climb_some, <void *> self, (self.centers.shape[0] + STARTS - 1) // STARTS)
        return centers, peaks[:, :3], peaks[:, 3].sum()

    cdef void climb_from(self, Py_ssize_t first, Py_ssize_t member) noexcept nogil:
        cdef double *room = &self.room[member, 0]
        cdef Py_ssize_t r = self.tree.r, c, g
        cdef Climb climb = Climb(self.reach.room_for(member), room + 3 * r, room, room + r, room + 2 * r)
        cdef Peak peak
        for c in range(first, min(first + STARTS, self.centers.shape[0])):
            if self.stop.poll():
                return
            g, climb.found.work = self.groups[c], 0
            peak = self.ascend(&climb, &self.centers[c, 0], &self.boxes[self.first_box[g], 0, 0],
                               self.first_box[g + 1] - self.first_box[g])
            self.peaks[c, 0], self.peaks[c, 1], self.peaks[c, 2] = peak.smooth_profit, peak.profit, peak.mass
            self.peaks[c, 3] = climb.found.work

    cdef Peak ascend(self, Climb *climb, double *best, const double *region, Py_ssize_t pieces) noexcept nogil:
        """Near a region's edge a move may descend, so the best centre visited is the one left in `best`."""
        cdef Py_ssize_t step, r = self.tree.r
        cdef Found *found = &climb.found
        cdef Peak peak, highest = Peak(-1, 0, 0)
        memcpy(climb.center, best, r * sizeof(double))
        memset(climb.last_move, 0, r * sizeof(double))
        for step in range(self.steps + 1):
            project(climb.center, region, pieces, r)
            self.reach.find(climb.center, 0, self.reach.bundles, found)
            peak = weigh(self.tree, found, &self.prices[0], &self.temperatures[0], &self.steepness[0], climb.served,
                         climb.move)
            found.work += found.count * (2 * r + 10) + 2 * pieces * r + 200
            if peak.smooth_profit <= highest.smooth_profit:
                break
            highest = peak
            memcpy(best, climb.center, r * sizeof(double))
            if peak.mass == 0 or step == self.steps or not (
                self.move_to_mean(climb, peak.mass, region, pieces)
                or swap_one(self.tree, found, &self.prices[0], climb.served, peak.mass, self.precision, climb.center)
            ):
                break
        return highest

    cdef bint move_to_mean(self, Climb *climb, double mass, const double *region, Py_ssize_t pieces) noexcept nogil:
        """Unless that adds too little. On entry, `move` holds the sum of the points served."""
        cdef double length = 0, agreement = 0
        cdef Py_ssize_t axis
        for axis in range(self.tree.r):
            climb.move[axis] /= mass
        project(climb.move, region, pieces, self.tree.r)
        for axis in range(self.tree.r):
            climb.move[axis] -= climb.center[axis]
            length += climb.move[axis] * climb.move[axis]
            agreement += climb.move[axis] * climb.last_move[axis]
        if mass * length <= self.precision:
            return False
        for axis in range(self.tree.r):
            climb.center[axis] += climb.move[axis] * (OVERSHOOT if 0 < agreement < 2 * length else 1)
            climb.last_move[axis] = climb.move[axis]
        return True


cdef void climb_some(void *climber, Py_ssize_t index, Py_ssize_t member) noexcept nogil:
    (<Climber> climber).climb_from(index * STARTS, member)
