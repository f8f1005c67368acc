"""The scan of `_subsets` for larger clusters: it keeps a list of candidates, and prunes in single precision.

For a threshold T let F(S) = W(S) (f(S) - T), which has the pair coefficients Q and the linear ones
c_l = -w_l (P_l + T). A node has members A and candidates C. With the pulls h_l = the sum over A of Q_il, each subset B
of C has

    F(A + B) = F(A) + sum over B of h_l + F(B).

There are two linear bounds on F(B), and each gives the node one, by taking every candidate whose term is negative.

    F(B) >= sum over B of w_l (m - T),    for m the least f of any set of points from C's first on, as in `_subsets`;
    F(B) >= sum over B of u_l,            for u_l = c_l + half of the sum over C of min(Q_jl, 0).

The second is tight for a whole cluster, and so spares the search its many parts. A candidate is dropped if its own term
would lift either bound to zero. It is dropped too if h_l + 2 u_l - c_l, the least that it can add to F, is positive,
since the set with the least f would then be better without it. In a listing it may add up to the mass of the set times
the leeway, T less the least f.

Rounding: every number that is stored as a float is first lowered by `margin` times its size, which is more than any sum
of them can gain by rounding. So each sum is below the true one. Whatever is not pruned is measured in double precision.
"""

from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, fabs, pow
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

import numpy as np

from ._instance cimport MAX_MEMBERS, Budget, Column, Members, exhausted, list_members, single
from ._subsets cimport begin_listing, begin_minimising, record, set_prices


cdef extern from "screen/screen.h" nogil:
    enum: SCREEN_PADDING
    const float SCREEN_OUT

    ctypedef struct ScreenNode:
        float *pull
        float *share
        int first
        float value, room, leeway, dropped

    ctypedef struct ScreenTiles:
        int (*branch)(const ScreenForm *, ScreenNode *, float *) noexcept nogil

    const ScreenTiles *screen_tiles()


cdef const ScreenTiles *tiles = screen_tiles()

cdef double LIGHTEST = 1e-6  # of the heaviest weight: the margins would hide what lighter points add
cdef double HUGE = 1e20, TINY = 1e-30  # well within a float's range, for entries in units of the incumbent's cost
# A minimising pass gives up once it falls behind the pace that would end within its limit. On real rows its work grew
# about threefold with each tenth of the points, after a start that takes a small share.
cdef double GROWTH = 3.0 ** 10, START_SHARE = 0.1


cdef bint can_screen(const Instance *instance) noexcept nogil:
    cdef double heaviest = 0, lightest = instance.weight[0]
    cdef int i
    for i in range(instance.n):
        heaviest, lightest = max(heaviest, instance.weight[i]), min(lightest, instance.weight[i])
    return lightest >= LIGHTEST * heaviest and instance.best > 1e-200


cdef inline double lowered(const Screen *screen, double value) noexcept nogil:
    return min(value - screen.margin * fabs(value) - TINY, HUGE)


cdef void set_screen(Screen *screen, Subsets *subsets) noexcept nogil:
    """After `set_prices`. No price may be near a float's range, in units of the incumbent's cost."""
    cdef Instance *instance = subsets.instance
    cdef int n = instance.n, stride = (n + SCREEN_PADDING - 1) & -SCREEN_PADDING, j, i
    cdef const double *pairs
    cdef double pair
    screen.subsets, screen.scale, screen.margin = subsets, 1 / instance.best, (n + 16) * FLT_EPSILON
    screen.form = ScreenForm(n, stride, 1 - screen.margin, &screen.weight[0], &screen.alone[0], &screen.pair[0],
                             &screen.release[0])
    for j in range(n):
        pairs = subsets.after + j * instance.stride
        for i in range(n):
            pair = screen.scale * pairs[i]
            screen.pair[j * stride + i] = lowered(screen, pair)
            screen.release[j * stride + i] = lowered(screen, (fabs(pair) - pair) / 4)
        for i in range(n, stride):
            screen.pair[j * stride + i] = screen.release[j * stride + i] = 0
    for i in range(stride):
        screen.weight[i], screen.alone[i] = instance.weight[i] if i < n else 0, 0
    instance.budget.spent += 0.8 * n * n


cdef inline double threshold_of(const Subsets *subsets) noexcept nogil:
    return subsets.minimum if subsets.minimising else subsets.wanted


cdef void measure(Screen *screen, int size) noexcept nogil:
    """Take account of the set of the first `size` members, if it is below the threshold."""
    cdef Subsets *subsets = screen.subsets
    cdef const Instance *instance = subsets.instance
    cdef double form = 0, mass = 0, price = 0
    cdef Members members = 0
    cdef int a, b, i
    for a in range(size):
        i = screen.member[a]
        for b in range(a):
            form += subsets.after[i * instance.stride + screen.member[b]]
        form -= instance.weight[i] * subsets.price[i]
        mass += instance.weight[i]
        price += subsets.price[i]
        members |= single(i) if i < MAX_MEMBERS else 0
    subsets.instance.budget.spent += 10 + 0.4 * size * size
    if not form < mass * threshold_of(subsets):
        return
    if subsets.minimising:
        screen.lowest_size = size
        memcpy(screen.lowest, screen.member, size * sizeof(int))
    record(subsets, members, form / mass, price)


cdef void visit(Screen *screen, int size, int first, double form, double mass, double reach) noexcept nogil:
    """Scan the sets that start with the members, whose q is at least `form`. `reach` bounds their mass."""
    cdef Subsets *subsets = screen.subsets
    cdef Instance *instance = subsets.instance
    cdef int n = instance.n, stride = screen.form.stride, taken
    cdef double threshold = screen.scale * threshold_of(subsets), weight, joined_form
    cdef float pull
    cdef ScreenNode node
    if form < mass * threshold:
        measure(screen, size)
    node.pull, node.first = screen.nodes + 2 * (size - 1) * stride, first
    node.share = node.pull + stride
    while node.first < n:
        if exhausted(&instance.budget, 22 + 0.45 * (n - node.first)) or instance.budget.spent > subsets.limit:
            subsets.abandoned = True
        if subsets.abandoned:
            return
        threshold = screen.scale * threshold_of(subsets)
        node.value = lowered(screen, form - mass * threshold)
        node.room = lowered(screen, screen.scale * subsets.least[node.first - 1] - threshold)
        node.leeway, node.dropped = screen.leeway * reach, 0
        taken = tiles.branch(&screen.form, &node, &pull)
        if taken < 0:
            return
        weight, screen.member[size] = instance.weight[taken], taken
        reach -= (1 - screen.margin) * node.dropped
        joined_form = form + pull - screen.scale * weight * subsets.price[taken]
        visit(screen, size + 1, node.first, joined_form, mass + weight, reach)
        reach -= (1 - screen.margin) * weight


cdef void try_tail(Screen *screen, int first) noexcept nogil:
    """The part of the incumbent's cluster in the suffix is often its minimum, and knowing that prunes its rivals."""
    cdef const Instance *instance = screen.subsets.instance
    cdef int size = 0, i
    for i in range(first, instance.n):
        screen.member[size] = i
        size += instance.label[i] == instance.label[first]
    measure(screen, size)


cdef void plant_root(Screen *screen, int first) noexcept nogil:
    """The node whose one member is `first`, which then joins the suffix. A threshold that falls later only raises c."""
    cdef const Subsets *subsets = screen.subsets
    cdef const Instance *instance = subsets.instance
    cdef const double *pairs = subsets.after + first * instance.stride
    cdef int stride = screen.form.stride, i
    cdef double threshold = screen.scale * threshold_of(subsets), price, alone, error, half
    screen.member[0], screen.attraction[first] = first, 0
    for i in range(first & -SCREEN_PADDING, stride):
        screen.nodes[i], screen.nodes[stride + i] = SCREEN_OUT, 0
    for i in range(first + 1, instance.n):
        price = screen.scale * subsets.price[i]
        alone = -instance.weight[i] * (price + threshold)
        error = screen.margin * instance.weight[i] * (fabs(price) + fabs(threshold)) + TINY
        screen.alone[i] = alone + error
        screen.nodes[i] = screen.pair[first * stride + i]
        screen.nodes[stride + i] = min(alone - error + lowered(screen, screen.attraction[i]), HUGE)
        half = screen.scale * min(pairs[i], 0.0) / 2
        screen.attraction[i] += half
        screen.attraction[first] += half


cdef inline double share_by(const Instance *instance, int first) noexcept nogil:
    """Of a pass's work, the most that it should have spent by the end of this suffix."""
    return START_SHARE + (1 - START_SHARE) * pow(GROWTH, -first / <double> instance.n)


cdef bint screen_subsets(Screen *screen) noexcept nogil:
    """Do the pass that `begin_minimising` or `begin_listing` has set up, and return whether it was finished."""
    cdef Subsets *subsets = screen.subsets
    cdef Instance *instance = subsets.instance
    cdef double reach = 0, start = instance.budget.spent
    cdef int first
    screen.leeway = 0
    if not subsets.minimising:  # with room for the rounding of the minimum
        screen.leeway = screen.scale * (subsets.wanted - subsets.minimum + 1e-8 * fabs(subsets.minimum))
        screen.leeway *= 1 + screen.margin
    for first in range(instance.n - 1, -1, -1):
        if subsets.minimising:
            subsets.limit = start + share_by(instance, first) * instance.pass_limit
            try_tail(screen, first)
        plant_root(screen, first)
        reach += (1 + screen.margin) * instance.weight[first]
        instance.budget.spent += 20 + 3 * (instance.n - first)
        visit(screen, 1, first + 1, -screen.scale * instance.weight[first] * subsets.price[first],
              instance.weight[first], reach)
        if subsets.abandoned:
            if subsets.minimising:
                instance.forecast = (instance.budget.spent - start) * pow(GROWTH, first / <double> instance.n)
            return False
        if subsets.minimising and first:
            subsets.least[first - 1] = subsets.minimum
    return True


cdef struct Alone:
    Instance instance
    Subsets subsets
    Screen screen
    Column listed[1 << 16]


def screen_alone(distances, weights, const double[::1] prices, double leeway):
    """The least f, and the subsets within a positive `leeway` of it. For tests, which no incumbent may help."""
    cdef int n = len(weights), i, c
    cdef double[:, ::1] padded = np.pad(distances, (0, -n & 7))
    cdef int point[MAX_MEMBERS]
    cdef Alone *room = <Alone *> calloc(1, sizeof(Alone))
    if not room:
        raise MemoryError
    try:
        room.instance.n, room.instance.stride, room.instance.distance = n, padded.shape[1], &padded[0, 0]
        room.instance.best, room.instance.pass_limit = np.abs(prices).sum(), INFINITY
        room.instance.budget = Budget(0, INFINITY, INFINITY, False, NULL)
        for i in range(n):
            room.instance.weight[i], room.instance.label[i] = weights[i], i
        set_prices(&room.subsets, &room.instance, &prices[0])
        set_screen(&room.screen, &room.subsets)
        begin_minimising(&room.subsets, -INFINITY, room.listed, 0)
        screen_subsets(&room.screen)
        if leeway:
            begin_listing(&room.subsets, room.subsets.minimum + leeway, room.listed, 1 << 16, INFINITY)
            screen_subsets(&room.screen)
        listed = []
        for c in range(room.subsets.count):
            listed.append(tuple([i for i in point[:list_members(room.listed[c].members, point)]]))
        return room.subsets.minimum, listed
    finally:
        free(room)
