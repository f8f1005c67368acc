"""The cheapest assignment of points to fixed centres, when each centre must get from `least` to `most` units.

It is a transport problem whose dual has one price for each centre: a point goes where its distance plus the price is
least. A centre with a positive price is full, and one with a negative price has just its least. Any prices give such
an assignment, whose sizes are then mended by successive shortest paths on the graph of the k centres. An arc from one
centre to another stands for the point that is the cheapest to send there. Good prices leave little to mend.

Each point may go only to the few centres on its shortlist, so the memory is in proportion to the points alone.
"""

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memset

from exactfit._core.stop cimport StopFlag

import numpy as np

cdef enum:
    NONE = -1
    POLL_WORK = 1 << 16  # arcs between looks at the stop flag


cdef struct Offer:
    # A point's move between two slots of its shortlist, as a node of a pairing heap. It lapses once the point has left.
    double cost
    int child, sibling
    int point
    short source, target


cdef struct Arc:
    double cost  # of its cheapest offer, which has never lapsed
    int offer
    int[2] ends  # the tail and the head
    int[2] after  # the next arc with the same tail, and with the same head


cdef bint make_room(void **items, Py_ssize_t *room, Py_ssize_t needed, size_t size) noexcept nogil:
    cdef void *moved
    if needed <= room[0]:
        return True
    needed += needed // 2 + 1024
    moved = realloc(items[0], needed * size) if needed < INT_MAX else NULL
    if moved != NULL:
        items[0], room[0] = moved, needed
    return moved != NULL


@cython.final
cdef class Transport:
    """`solve` changes `prices` in place. It may be called again once they, or the `costs`, have been changed.

    At first a point is offered only to its anchor, and to centres that cost it at most `reach` more at the given
    prices. That loses nothing if no two prices then move further apart.
    """
    cdef const int[:, ::1] centers
    cdef const double[:, ::1] costs
    cdef const int64_t[::1] units
    cdef double[::1] prices
    cdef int64_t least, most
    cdef public double first_reach
    cdef StopFlag stop
    cdef int64_t[:, ::1] flows
    cdef int64_t[::1] sizes, quotas  # a quota is the size that a centre's price stands for
    cdef Offer *offers
    cdef Arc *arcs
    cdef Py_ssize_t offer_room, arc_count, arc_room, polled
    cdef int[:, ::1] first_arc  # out of each centre, and into it
    cdef int[::1] arc_to  # from the centre in hand
    cdef int[::1] slots, order
    cdef Py_ssize_t[::1] starts
    cdef double[::1] distances
    cdef int[::1] via, queue, places, reached, path
    cdef Py_ssize_t queued, reached_count
    cdef bint out_of_memory
    cdef readonly Py_ssize_t offer_count, arcs_seen, moves

    def __init__(self, centers, costs, units, int64_t least, int64_t most, prices, double reach, StopFlag stop):
        k = len(prices)
        self.centers, self.costs, self.units, self.prices, self.stop = centers, costs, units, prices, stop
        self.least, self.most, self.first_reach = least, most, reach
        self.flows = np.empty(centers.shape, np.int64)
        self.sizes, self.quotas = np.empty((2, k), np.int64)
        self.first_arc, self.starts = np.empty((2, k), np.intc), np.empty(k + 1, np.intp)
        self.slots, self.order = np.empty((2, len(units)), np.intc)
        self.arc_to, self.via, self.queue, self.places, self.reached, self.path = np.full((6, k), NONE, np.intc)
        self.distances = np.full(k, np.inf)

    def __dealloc__(self):
        free(self.offers)
        free(self.arcs)

    def solve(self):
        """Whether the sizes now meet the limits. They may not if the shortlists forbid it, or if it was stopped."""
        cdef Py_ssize_t c
        with nogil:
            memset(&self.flows[0, 0], 0, self.flows.shape[0] * self.flows.strides[0])
            self.sizes[:], self.starts[:], self.first_arc[:, :] = 0, 0, NONE
            self.offer_count = self.arc_count = 0
            if not self.follow_prices(self.slots):
                self.link_all(self.slots, self.order, self.starts)
                self.mend(1)
                self.mend(-1)
        if self.out_of_memory:
            raise MemoryError("there is no room for the assignment of the rows to their centres")
        for c in range(self.sizes.shape[0]):
            if not self.least <= self.sizes[c] <= self.most:
                return False
        return True

    def label(self, Py_ssize_t[::1] labels):
        """Write down the centre that has most of each point."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(labels.shape[0]):
                labels[i] = self.centers[i, self.fullest_slot(i)]

    def outcome(self):
        """The centre that has most of each point, the points that are split, and the units sent to each slot."""
        cdef Py_ssize_t i, best, count = 0, n = self.units.shape[0]
        labels_array, split_array = np.empty(n, np.intp), np.empty(n, np.intp)
        cdef Py_ssize_t[::1] labels = labels_array, split = split_array
        with nogil:
            for i in range(n):
                best = self.fullest_slot(i)
                labels[i], split[count] = self.centers[i, best], i
                count += self.flows[i, best] < self.units[i]
        return labels_array, split_array[:count].copy(), np.asarray(self.flows)

    cdef inline Py_ssize_t fullest_slot(self, Py_ssize_t point) noexcept nogil:
        cdef Py_ssize_t slot, best = 0
        for slot in range(1, self.flows.shape[1]):
            best += (slot - best) * (self.flows[point, slot] > self.flows[point, best])
        return best

    cdef bint follow_prices(self, int[::1] slots) noexcept nogil:
        """Send each point where it is cheapest, and return whether that is the solution."""
        cdef Py_ssize_t i, slot, c, best
        cdef double value, least
        cdef bint balanced = True
        for i in range(self.units.shape[0]):
            best, least = 0, INFINITY
            for slot in range(self.centers.shape[1]):
                value = self.costs[i, slot] + self.prices[self.centers[i, slot]]
                best, least = slot if value < least else best, min(value, least)
            slots[i], self.flows[i, best] = best, self.units[i]
            self.sizes[self.centers[i, best]] += self.units[i]
        for c in range(self.prices.shape[0]):
            if self.prices[c] == 0:
                self.quotas[c] = min(max(self.sizes[c], self.least), self.most)
            else:
                self.quotas[c] = self.most if self.prices[c] > 0 else self.least
            balanced &= self.quotas[c] == self.sizes[c]
        return balanced

    # The graph

    cdef void link_all(self, const int[::1] slots, int[::1] order, Py_ssize_t[::1] starts) noexcept nogil:
        """Centre by centre, so that each one's arcs and offers lie together in memory."""
        cdef Py_ssize_t i, c, place = 0, n = self.units.shape[0], k = self.prices.shape[0]
        for i in range(n):
            starts[self.centers[i, slots[i]] + 1] += 1
        for c in range(k):
            starts[c + 1] += starts[c]
        for i in range(n):
            c = self.centers[i, slots[i]]
            order[starts[c]] = i
            starts[c] += 1
        for c in range(k):
            while place < starts[c]:
                self.link(order[place], slots[order[place]], self.first_reach)
                place += 1
            self.take_in_hand(c, False)

    cdef inline void take_in_hand(self, Py_ssize_t center, bint taken) noexcept nogil:
        """Fill `arc_to` with this centre's arcs, or clear it."""
        cdef int arc = self.first_arc[0, center]
        while arc != NONE:
            self.arc_to[self.arcs[arc].ends[1]] = arc if taken else NONE
            arc = self.arcs[arc].after[0]
            self.arcs_seen += 1

    cdef inline void link(self, int point, short source, double reach) noexcept nogil:
        """Offer a point that has come to the centre in hand to the rest of its shortlist."""
        cdef Py_ssize_t length = self.centers.shape[1]
        cdef int tail = self.centers[point, source], head, offer
        cdef short target
        cdef Arc *arc
        cdef double dearest = self.costs[point, source] + self.prices[tail] + reach
        if self.out_of_memory or not (
            make_room(<void **> &self.offers, &self.offer_room, self.offer_count + length - 1, sizeof(Offer))
            and make_room(<void **> &self.arcs, &self.arc_room, self.arc_count + length, sizeof(Arc))
        ):
            self.out_of_memory = True
            return
        for target in range(length):
            head, offer = self.centers[point, target], self.offer_count
            if target == source or (target and self.costs[point, target] + self.prices[head] > dearest):
                continue
            self.offer_count += 1
            self.offers[offer] = Offer(self.costs[point, target] - self.costs[point, source], NONE, NONE, point, source,
                                       target)
            if self.arc_to[head] == NONE:
                self.add_arc(tail, head)
            arc = &self.arcs[self.arc_to[head]]
            arc.offer = self.meld(arc.offer, offer)
            arc.cost = self.offers[arc.offer].cost

    cdef inline void add_arc(self, int tail, int head) noexcept nogil:
        cdef Arc *arc = &self.arcs[self.arc_count]
        arc.offer, arc.ends[0], arc.ends[1] = NONE, tail, head
        arc.after[0], arc.after[1] = self.first_arc[0, tail], self.first_arc[1, head]
        self.first_arc[0, tail] = self.first_arc[1, head] = self.arc_to[head] = self.arc_count
        self.arc_count += 1

    cdef inline void unlink(self, int point) noexcept nogil:
        """Drop the lapsed offers at the top of the arcs of a point that has left the centre in hand."""
        cdef short target
        cdef Arc *arc
        for target in range(self.centers.shape[1]):
            if self.arc_to[self.centers[point, target]] == NONE:
                continue
            arc = &self.arcs[self.arc_to[self.centers[point, target]]]
            while arc.offer != NONE and not self.flows[self.offers[arc.offer].point, self.offers[arc.offer].source]:
                arc.offer = self.without_top(arc.offer)
            arc.cost = INFINITY if arc.offer == NONE else self.offers[arc.offer].cost

    cdef inline int meld(self, int first, int second) noexcept nogil:
        if first == NONE or second == NONE:
            return max(first, second)
        if self.offers[second].cost < self.offers[first].cost:
            first, second = second, first
        self.offers[second].sibling, self.offers[first].child = self.offers[first].child, second
        return first

    cdef int without_top(self, int top) noexcept nogil:
        """Meld the children in pairs, and then the pairs from the last to the first."""
        cdef int first = self.offers[top].child, second, rest, pairs = NONE, heap = NONE
        while first != NONE:
            second = self.offers[first].sibling
            rest = NONE if second == NONE else self.offers[second].sibling
            first = self.meld(first, second)
            self.offers[first].sibling, pairs = pairs, first
            first = rest
        while pairs != NONE:
            rest = self.offers[pairs].sibling
            heap = self.meld(heap, pairs)
            pairs = rest
        return heap

    # Shortest paths. With a sign of 1 they lead from a centre that has too much, and with -1 to one that lacks some.

    cdef void mend(self, int sign) noexcept nogil:
        """The centres take turns, which keeps the paths short until the end."""
        cdef Py_ssize_t c, end
        cdef bint moved = True
        while moved:
            moved = False
            for c in range(self.prices.shape[0]):
                if self.out_of_memory or self.stopped():
                    return
                if sign * (self.sizes[c] - self.quotas[c]) > 0:
                    end = self.shortest_path(c, sign)
                    if end != NONE:
                        self.augment(c, end, sign)
                        moved = True

    cdef inline bint stopped(self) noexcept nogil:
        if self.arcs_seen >= self.polled + POLL_WORK and not self.stop.poll():
            self.polled = self.arcs_seen
        return self.arcs_seen >= self.polled + POLL_WORK

    cdef inline int64_t spare(self, Py_ssize_t center, int sign) noexcept nogil:
        """By how much its quota could move in this direction."""
        return self.most - self.quotas[center] if sign > 0 else self.quotas[center] - self.least

    cdef Py_ssize_t shortest_path(self, Py_ssize_t start, int sign) noexcept nogil:
        """Dijkstra's algorithm on the priced costs. It moves the prices so that the path is free, and returns its end.

        A path ends at a centre that errs the other way, or at one whose price has gone to zero, which frees its quota.
        """
        cdef Py_ssize_t place, center, end = NONE
        cdef double length = INFINITY, distance
        cdef bint frees_quota = False
        self.queued = self.reached_count = 0
        self.reach(start, 0, NONE)
        while self.queued and self.distances[self.queue[0]] < length:
            center = self.nearest_queued()
            distance = self.distances[center]
            if sign * (self.sizes[center] - self.quotas[center]) < 0:
                length, end, frees_quota = distance, center, False
                break
            if self.spare(center, sign) and distance + max(-sign * self.prices[center], 0) < length:
                length, end, frees_quota = distance + max(-sign * self.prices[center], 0), center, True
            if distance < length:
                self.relax(center, sign, length)
        for place in range(self.reached_count):
            center = self.reached[place]
            if end != NONE and self.distances[center] < length:
                self.prices[center] += sign * (length - self.distances[center])
            self.distances[center], self.places[center] = INFINITY, NONE
        if frees_quota:
            self.prices[end] = 0
        return end

    cdef inline void relax(self, Py_ssize_t center, int sign, double length) noexcept nogil:
        cdef int side = sign < 0, other, index = self.first_arc[side, center]
        cdef double distance
        cdef Arc *arc
        while index != NONE:
            arc = &self.arcs[index]
            other = arc.ends[1 - side]
            distance = self.distances[center] + max(arc.cost + sign * (self.prices[other] - self.prices[center]), 0)
            if distance < min(self.distances[other], length):
                self.reach(other, distance, index)
            index = arc.after[side]
            self.arcs_seen += 1

    cdef inline void reach(self, int center, double distance, int arc) noexcept nogil:
        cdef Py_ssize_t place = self.places[center]
        if place == NONE:
            self.reached[self.reached_count], place = center, self.queued
            self.reached_count += 1
            self.queued += 1
        self.distances[center], self.via[center] = distance, arc
        while place and self.distances[self.queue[(place - 1) // 2]] > distance:
            self.put(self.queue[(place - 1) // 2], place)
            place = (place - 1) // 2
        self.put(center, place)

    cdef inline int nearest_queued(self) noexcept nogil:
        cdef int nearest = self.queue[0], last = self.queue[self.queued - 1]
        cdef Py_ssize_t place = 0, child = 1
        self.queued -= 1
        while child < self.queued:
            if child + 1 < self.queued and self.distances[self.queue[child + 1]] < self.distances[self.queue[child]]:
                child += 1
            if not self.distances[self.queue[child]] < self.distances[last]:
                break
            self.put(self.queue[child], place)
            place, child = child, 2 * child + 1
        self.put(last, place)
        return nearest

    cdef inline void put(self, int center, Py_ssize_t place) noexcept nogil:
        self.queue[place], self.places[center] = center, place

    cdef void augment(self, Py_ssize_t start, Py_ssize_t end, int sign) noexcept nogil:
        """Send as much along the path as its ends want and its points have."""
        cdef int64_t lack = sign * (self.quotas[end] - self.sizes[end])
        cdef int64_t amount = min(sign * (self.sizes[start] - self.quotas[start]),
                                  lack if lack > 0 else self.spare(end, sign))
        cdef Py_ssize_t step, steps = 0, center = end
        cdef Arc *arc
        while center != start:  # moves change the arcs' offers, so those are noted first
            arc = &self.arcs[self.via[center]]
            self.path[steps], center = arc.offer, arc.ends[sign < 0]
            amount = min(amount, self.flows[self.offers[arc.offer].point, self.offers[arc.offer].source])
            steps += 1
        if lack <= 0:
            self.quotas[end] += sign * amount
        for step in range(steps):
            self.move(self.offers[self.path[step]], amount)

    cdef void move(self, Offer offer, int64_t amount) noexcept nogil:
        cdef int tail = self.centers[offer.point, offer.source], head = self.centers[offer.point, offer.target]
        if self.out_of_memory:
            return
        self.sizes[tail] -= amount
        self.sizes[head] += amount
        self.flows[offer.point, offer.source] -= amount
        self.flows[offer.point, offer.target] += amount
        self.moves += 1
        if not self.flows[offer.point, offer.source]:
            self.take_in_hand(tail, True)
            self.unlink(offer.point)
            self.take_in_hand(tail, False)
        if self.flows[offer.point, offer.target] == amount:
            self.take_in_hand(head, True)
            self.link(offer.point, offer.target, INFINITY)
            self.take_in_hand(head, False)
