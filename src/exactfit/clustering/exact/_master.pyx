"""The best prices for a pool of subsets, within a box about the best prices so far:

    maximise sum(p) + k t  subject to  price(S) + t <= cost(S) for S in the pool,  |(p, t) - center| <= radius.

This is a dense revised simplex method on the dual, a fractional partition with two slacks a row. Moving the box or
growing the pool keeps the basis feasible, so each call takes a few pivots of well under a microsecond each, less than
a call to a general solver would cost. Any prices give a valid bound, so its rounding can cost time and nothing else.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from ._instance cimport everyone, exhausted, first_member, member_count, paint, single, sum_over


cdef enum:
    SHORTLIST = 12  # candidates kept from one scan of the pool


cdef void start_master(Master *master, const Instance *instance) noexcept nogil:
    """A basis of slacks. The right-hand side is perturbed, since partitions are extremely degenerate."""
    cdef int rows = instance.n + 1, r
    cdef double total = 0
    master.rows = rows
    for r in range(instance.n):
        master.reach[r] = sqrt(instance.weight[r])
        total += master.reach[r]
    for r in range(instance.n):
        master.reach[r] *= instance.n / total
    master.reach[instance.n] = rows  # t may follow the prices of a whole cluster
    memset(master.inverse, 0, rows * rows * sizeof(double))
    for r in range(rows):
        master.inverse[r * rows + r] = 1
        master.basis[r] = Basic(Column(0, 0), r, 1, 1 + 1e-7 * ((r * 37) % 131 - 65) if r < instance.n else instance.k)


cdef inline double reduced_cost(const Master *master, Column column) noexcept nogil:
    return column.cost - sum_over(column.members, master.dual) - master.dual[master.rows - 1]


cdef void trim_pool(Master *master, int size) noexcept nogil:
    """Keep at most `size` subsets, dropping those that are dearest at the last prices."""
    cdef double reduced[POOL]
    cdef double cutoff
    cdef int i, kept
    if master.count <= size:
        return
    for i in range(master.count):
        reduced[i] = reduced_cost(master, master.pool[i])
    while master.count > size:
        cutoff, kept = 0, 0
        for i in range(master.count):
            cutoff += reduced[i] / master.count
        for i in range(master.count):
            master.pool[kept], reduced[kept] = master.pool[i], reduced[i]
            kept += reduced[kept] < cutoff
        master.count = kept if kept < master.count else size


cdef void set_duals(Master *master, double radius) noexcept nogil:
    cdef double cost[MAX_ROWS]
    cdef int r, b
    cdef Basic *basic
    for b in range(master.rows):
        basic = &master.basis[b]
        cost[b] = (basic.sign * master.center[basic.row] + radius * master.reach[basic.row] if basic.sign
                   else basic.column.cost)
    for r in range(master.rows):
        master.dual[r] = 0
        for b in range(master.rows):
            master.dual[r] += cost[b] * master.inverse[r * master.rows + b]


cdef int shortlist(const Master *master, double tolerance, Column *chosen) noexcept nogil:
    """The most negative subset of each of a few interleaved parts of the pool. Prices are summed four at a time."""
    cdef double sums[32][16]  # MAX_MEMBERS / 4 groups
    cdef int groups = (master.rows + 2) // 4, group, bit, i, part, best, count = 0
    cdef double reduced, least
    cdef Members members
    for group in range(groups):
        sums[group][0] = 0
        for bit in range(4):
            for i in range(1 << bit):
                sums[group][(1 << bit) + i] = sums[group][i] + master.dual[4 * group + bit]
    for part in range(SHORTLIST):
        least, best, i = master.dual[master.rows - 1] - tolerance, -1, part
        while i < master.count:
            reduced, members = master.pool[i].cost, master.pool[i].members
            for group in range(groups):
                reduced -= sums[group][members & 15]
                members >>= 4
            if reduced < least:
                least, best = reduced, i
            i += SHORTLIST
        if best >= 0:
            chosen[count] = master.pool[best]
            count += 1
    return count


cdef double choose_entering(const Master *master, const Column *columns, int count, double radius,
                            Basic *entering) noexcept nogil:
    """The most negative reduced cost among `columns` and the slacks."""
    cdef double least = 0, reduced, offset
    cdef int i
    for i in range(count):
        reduced = reduced_cost(master, columns[i])
        if reduced < least:
            least, entering[0] = reduced, Basic(columns[i], 0, 0, 0)
    for i in range(master.rows):
        offset = master.dual[i] - master.center[i]
        reduced = radius * master.reach[i] - abs(offset)
        if reduced < least:
            least, entering[0] = reduced, Basic(Column(0, 0), i, 1 if offset > 0 else -1, 0)
    return least


cdef bint pivot(Master *master, Basic entering, double reduced) noexcept nogil:
    cdef double direction[MAX_ROWS]
    cdef int rows = master.rows, leaving = -1, b, r
    cdef Members members = entering.column.members
    cdef double *row = master.inverse + (entering.row if entering.sign else rows - 1) * rows
    cdef double step = INFINITY, factor = entering.sign if entering.sign else 1
    for b in range(rows):
        direction[b] = factor * row[b]
    while members:
        row = master.inverse + first_member(members) * rows
        members &= members - 1
        for b in range(rows):
            direction[b] += row[b]
    for b in range(rows):
        if (direction[b] > 1e-7) & (master.basis[b].amount < step * direction[b]):
            step, leaving = master.basis[b].amount / direction[b], b
    if leaving < 0:
        return False
    for b in range(rows):
        master.basis[b].amount = max(master.basis[b].amount - step * direction[b], 0)
    entering.amount = step
    master.basis[leaving] = entering
    for r in range(rows):
        row = master.inverse + r * rows
        if abs(row[leaving]) > 1e-12:
            factor = row[leaving] / direction[leaving]
            master.dual[r] += reduced * factor
            for b in range(rows):
                row[b] -= factor * direction[b]
            row[leaving] = factor
    return True


cdef double solve_master(Master *master, Instance *instance, double radius) noexcept nogil:
    """Set `dual` to the best prices in the box, and return the bound that the pool predicts for them."""
    cdef Column candidates[SHORTLIST]
    cdef Basic entering
    cdef int rows = master.rows, count = 0, r, _
    cdef double tolerance = 1e-4 * radius, reduced, value, side
    set_duals(master, radius)
    for _ in range(30 * rows):
        reduced = choose_entering(master, candidates, count, radius, &entering)
        if reduced >= -tolerance:
            count = shortlist(master, tolerance, candidates)
            instance.budget.spent += (master.count + 16) * (1 + 0.12 * rows)
            reduced = choose_entering(master, candidates, count, radius, &entering)
        if (reduced >= -tolerance or exhausted(&instance.budget, 100 + rows * (4 + 0.12 * rows))
                or not pivot(master, entering, reduced)):
            break
    for r in range(rows - 1):
        # Also turns a NaN, should the basis have become singular, into a price in the box.
        value, side = master.dual[r] - master.center[r], radius * master.reach[r]
        master.dual[r] = master.center[r] + (value if abs(value) <= side else side if value > 0 else -side)
    value = instance.k * master.dual[rows - 1]
    for r in range(rows - 1):
        value += master.dual[r]
    return value


cdef double slack_in_use(const Master *master) noexcept nogil:
    """How fast the prediction would rise with the radius."""
    cdef double total = 0
    cdef int b
    for b in range(master.rows):
        total += master.basis[b].amount * master.reach[master.basis[b].row] if master.basis[b].sign else 0
    return total


cdef bint round_master(const Master *master, const Instance *instance, int *label) noexcept nogil:
    """Turn the fractional partition into labels, if it has k subsets that each add a point."""
    cdef Members uncovered = everyone(instance.n), members, chosen
    cdef double best, share
    cdef const double *row
    cdef int c, b, i, j, nearest
    for c in range(instance.k):
        best, chosen = 0, 0
        for b in range(master.rows):
            members = master.basis[b].column.members
            if members & uncovered:
                share = member_count(members & uncovered) / <double> member_count(members)
                share *= share * (master.basis[b].amount + 0.01)
                if share > best:
                    best, chosen = share, members & uncovered
        if not chosen:
            return False
        paint(label, chosen, c)
        uncovered ^= chosen
    for i in range(instance.n):
        if uncovered & single(i):
            row, nearest = instance.distance + i * instance.stride, first_member(~uncovered)
            for j in range(instance.n):
                nearest = j if row[j] < row[nearest] and not uncovered & single(j) else nearest
            label[i] = label[nearest]
    return True
